import csv
import itertools
import math
import random
from decimal import Decimal

import pytest

import spn
from spn import semirings as sr
from spn.compilers.cnf import clauses as compiler
from tests.spn.semirings import formulas

C2D = "nnf 7 6 2\nL -1\nL -2\nL 1\nL 2\nA 2 0 1\nA 2 2 3\nO 1 2 4 5\n"
D4 = "o 1 0\nt 2 0\n1 2 -1 -2 0\n1 2 1 2 0\n"
CNF = "c equal\np cnf 2 2\n1 -2 0\n-1 2 0\n"
PWMC = "c t pwmc\nc p show 1 0\nc p weight 1 1/4 0\nc weights 0.25 3e-1 1 2\nc MUST MULTIPLY BY 2^3\n"
WCNF = "p wcnf 2 3 9\n1 1 0\n1 2 0\n9 -1 -2 0\n"


@pytest.fixture
def answer(run, tmp_path):
    def last_line(source, semiring="count", *options, name="formula"):
        if isinstance(source, str):
            (tmp_path / name).write_bytes(source.encode())
        result = run("sum", tmp_path / name if isinstance(source, str) else source, "--semiring", semiring, *options)
        assert result.exit_code == 0, result.stderr
        return result.stdout.splitlines()[-1]

    return last_line


@pytest.mark.parametrize(
    ("file", "options", "expected"),
    [
        ("nnf/VP9_d4.nnf", ["count", "--variables", 42], 216000),
        ("nnf/berkeleydb_dsharp.nnf", [], 4080389785),
        ("nnf/sandwich.nnf", ["count", "--variables", 19], 2808),
        ("nnf/small_ex_c2d.nnf", [], 4),
        ("nnf/small_ex_d4.nnf", ["count", "--variables", 4], 4),
        ("nnf/small_ex_d4.nnf", ["sat"], "true"),
        ("dimacs/C17_mince.cnf", [], 32),
        ("dimacs/b1_mince.cnf", [], 8),
        ("dimacs/cm152a_mince.cnf", [], 2048),
        ("dimacs/majority_mince.cnf", [], 32),
        ("dimacs/ssa0432-003.cnf", [], 0),
        ("dimacs/ssa0432-003.cnf", ["sat"], "false"),
        ("dimacs/MANN_a9.clq.wcnf", ["min-cost"], 29),
    ],
)
def test_known_answers(data, answer, file, options, expected):
    assert answer(data / "models" / file, *options) == str(expected)


def test_both_forms_of_a_large_model_agree(data, answer):
    count = answer(data / "models/nnf/auto1_c2d.nnf")
    assert count == answer(data / "models/nnf/auto1_d4.nnf", "count", "--variables", 2513)
    assert float(count) == pytest.approx(5.4337953889526645e217)


def test_counts_per_variable(data, run):
    output = run(
        "sum", data / "models/nnf/VP9_d4.nnf", "--semiring", "count", "--variables", 42, "--per-variable"
    ).stdout
    expected = csv.reader((data / "models/nnf/VP9_sb_fs.csv").read_text().splitlines())
    assert [line.split() for line in output.splitlines()[1:]] == [*(row[:2] for row in expected), ["216000"]]


@pytest.mark.parametrize(("graph", "largest"), [("johnson8-2-4", 4), ("hamming6-2", 32), ("johnson8-4-4", 14)])
def test_largest_cliques(data, answer, tmp_path, graph, largest):
    problem = formulas.clique(data / f"models/dimacs/{graph}.clq")
    assert int(answer(formulas.write_wcnf(tmp_path / "f", *problem), "min-cost")) == problem[0] - largest


def test_a_hard_formula_is_refused_at_its_limit(data, run):
    result = run("sum", data / "models/dimacs/brock200_4.clq.wcnf", "--semiring", "min-cost", "--limit", 10_000)
    assert (result.exit_code, result.stdout) == (2, "")
    assert "brock200_4.clq.wcnf: the formula is too hard" in result.stderr


@pytest.mark.parametrize("turns", [(0,), (1,), (2,)])
def test_each_plan_matches_enumeration(tmp_path, monkeypatch, turns):
    monkeypatch.setattr(compiler, "_TURNS", turns)
    rng = random.Random(turns[0])
    for _ in range(120):
        monkeypatch.setattr(compiler, "_LONGEST_CLAUSE", rng.choice([1, 2, 1000]))
        count = rng.randint(1, 9)
        lengths = rng.choices([0, 1, 2, 3, 4], [0.1, 1, 8, 8, 2], k=rng.randint(0, 3 * count))
        clauses = [formulas.signed(rng, rng.choices(range(1, count + 1), k=length)) for length in lengths]
        models, path = formulas.models(count, clauses), formulas.write_cnf(tmp_path / "f", count, clauses)
        counts = sr.by_state(sr.load(path, sr.COUNT), sr.COUNT)
        assert [row[1] for row in counts.values()] == [sum(m[v] for m in models) for v in range(count)]
        assert sum(counts["x0"].values()) == len(models)
        found = sr.total(sr.load(path, sr.BOOLEAN, best_only=True), sr.BOOLEAN).witness
        assert tuple(found.values()) in models if models else found is None

        weights = [rng.choice([None, 0, 1, 1, 2, 7]) for _ in clauses]
        costs = {world: formulas.cost(clauses, weights, world) for world in formulas.models(count, [])}
        formulas.write_wcnf(path, count, clauses, weights)
        best = sr.total(sr.load(path, sr.MIN_SUM, best_only=True), sr.MIN_SUM)
        assert best.value == min(costs.values()) == (costs[tuple(best.witness.values())] if best.witness else math.inf)
        world = rng.choice(list(costs))
        given = {f"x{v}": state for v, state in enumerate(world)}
        assert sr.total(sr.load(path, sr.MIN_SUM), sr.MIN_SUM, given).value == costs[world]


def test_the_plans_agree_on_formulas_too_large_to_enumerate(tmp_path, monkeypatch):
    rng = random.Random(0)
    for _ in range(15):
        count, clauses = formulas.banded(rng, 40, rng.randint(40, 160), rng.randint(4, 9), rng.randint(2, 3))
        weights = [rng.choice([None] + [1, 2, 3] * 5) for _ in clauses]
        path, found = formulas.write_wcnf(tmp_path / "f", count, clauses, weights), set()
        for turn, best_only in itertools.product(range(3), (False, True)):
            monkeypatch.setattr(compiler, "_TURNS", (turn,))
            least = sr.total(sr.load(path, sr.MIN_SUM, best_only=best_only), sr.MIN_SUM).value
            found.add((least, sr.total(sr.load(path, sr.COUNT), sr.COUNT).value))
        assert len(found) == 1


def test_families_with_known_counts(answer, tmp_path):
    rng, path = random.Random(0), tmp_path / "f"
    fibonacci = 1, 2
    for _ in range(25_000):
        fibonacci = fibonacci[1], sum(fibonacci)
    for formula, count in [
        (formulas.grid(1, 25_000), fibonacci[0]),
        (formulas.shuffled(rng, *formulas.grid(8, 8)), 660647962955),
        ((20_000, [[-v, v + 1] for v in range(1, 20_000)]), 20_001),
        (formulas.queens(8), 92),
        (formulas.pigeons(6, 7), math.factorial(7) + 6 * math.factorial(7) // 2),
        (formulas.pigeons(8, 7), 0),
        (formulas.shuffled(rng, *formulas.gates(rng, 80, 400, 20)), 2**80),
        ((300, [list(range(1, 301))]), 2**300 - 1),
    ]:
        assert answer(formulas.write_cnf(path, *formula)) == str(Decimal(count))


def test_any_nnf_is_counted_right_or_refused(run, answer, tmp_path):
    rng, refused = random.Random(0), 0
    worlds = list(itertools.product((0, 1), repeat=4))
    for _ in range(150):
        literals = [-4, -3, -2, -1, 1, 2, 3, 4]
        c2d, d4 = [f"L {literal}" for literal in literals], ["t 99 0"]
        holds = [{world for world in worlds if formulas.holds([literal], world)} for literal in literals]
        for left in reversed(range(rng.randint(1, 6))):
            kind, children = rng.choice("OOA"), rng.sample(range(len(holds)), rng.randint(1, 3))
            c2d.append(f"{kind} {'0 ' * (kind == 'O')}{len(children)} {' '.join(map(str, children))}")
            d4.append(f"{kind.lower()} {left + 1} 0")
            d4 += [f"{left + 1} {f'99 {literals[c]}' if c < 8 else left + 1 + len(holds) - c} 0" for c in children]
            holds.append((set.union if kind == "O" else set.intersection)(*(holds[c] for c in children)))
        rng.shuffle(d4)
        for text in "\n".join([f"nnf {len(c2d)} 0 4", *c2d]), "\n".join(d4):
            assert answer(text, "count", "--compile", "--variables", 4) == str(len(holds[-1]))
            plain = run("sum", tmp_path / "formula", "--semiring", "count", "--variables", 4)
            refused += "not decomposable" in plain.stderr
            assert plain.stdout == ("" if "not decomposable" in plain.stderr else f"{len(holds[-1])}\n")
    assert 20 < refused < 280


@pytest.mark.parametrize(
    ("text", "semiring", "expected"), [(C2D, "count", 2), (D4, "count", 2), (CNF, "count", 2), (WCNF, "min-cost", 1)]
)
def test_files_as_people_save_them(answer, text, semiring, expected):
    for variant in (
        text.replace("\n", "\r\n"),
        text.replace("\n", "\r"),
        "\ufeff" + text.replace(" ", "\t"),
        "\n\nc p cnf 9 9\n" + text.replace("\n", "  \n\nc note\n "),
        text.upper(),
        text.rstrip(),
    ):
        assert answer(variant, semiring) == str(expected)


@pytest.mark.parametrize(
    ("text", "semiring", "expected"),
    [
        ("p cnf 3 2\n1\n2 0 -1 0\n%\n0\n", "count", 2),
        ("p cnf 0 0\n", "count", 1),
        ("p cnf 3 1\n0\n", "sat", "false"),
        ("p cnf 1 3\n1 0\n-1 0\n-1 0\n", "min-cost", 1),
        (CNF, "min-cost", 0),
        (C2D, "min-cost", 0),
        (WCNF, "count", 3),
        ("h 1 0\n5 -1 0\n0 1 0\n2 0\n", "min-cost", 7),
        ("h 1 0\nh -1 0\n", "min-cost", "inf"),
        ("p wcnf 1 2\n4 1 0\n6 -1 0\n", "min-cost", 4),
        (f"p wcnf 1 2 {2**64 - 1}\n{2**64 - 1} 1 0\n{10**18 + 1} -1 0\n", "min-cost", 10**18 + 1),
        ("nnf 1 0 3\nA 0\n", "count", 8),
        ("nnf 1 0 3\nO 0 0\n", "count", 0),
        (C2D.replace("nnf 7 6", "nnf 9 1"), "count", 2),
        ("f 1 0\n", "sat", "false"),
    ],
)
def test_corners_of_the_formats(answer, text, semiring, expected):
    assert answer(text, semiring) == str(expected)


def test_a_witness_is_printed_above_the_answer(run, tmp_path):
    (tmp_path / "f.wcnf").write_text("3 1 0\n1 -1 0\n2 -2 0\n")
    assert run("sum", tmp_path / "f.wcnf", "--semiring", "min-cost", "--witness").stdout == "v 1 -2 0\n1\n"


def test_counting_d4_without_the_number_of_variables_says_what_it_assumed(run, tmp_path):
    (tmp_path / "f").write_text(D4)
    assert "2 variables" in run("sum", tmp_path / "f", "--semiring", "count").stderr
    assert not run("sum", tmp_path / "f", "--semiring", "count", "--variables", 2).stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "f: the file holds no formula"),
        ("1 2 0\n", "f: there is no `p cnf`"),
        ("p edge 3 2\ne 1 2\n", "f:1: expected `p cnf"),
        ("p cnf 2 1\n1 x 0\n", "f:2: 'x' is not a number"),
        ("p cnf 2 1\n1 1.5 0\n", "f:2: 1.5 is not a literal"),
        ("p cnf 2 1\n\n1 3 0\n", "f:3: the literal 3 is past the 2 declared"),
        ("p cnf 2 2\n1 0\n1 2\n", "f:3: the last clause does not end"),
        ("p cnf 2 99999999999\n1 0\n", "f:1: the header promises 99,999,999,999 clauses"),
        ("p cnf 99999999999 1\n1 0\n", "f:1: 99,999,999,999 variables are outside the limit"),
        ("1 0\np cnf 1 1\n", "f:1: a clause comes before"),
        ("p wcnf 1 1 9\n-2 1 0\n", "f:2: the weight -2 is not"),
        (f"p wcnf 1 1\n{2**62} 1 0\n", r"limit of 2\^61"),
        ("nnf 1 2\nL 1\n", "f:1: expected `nnf"),
        ("nnf 1 0 99999999999\nL 1\n", "f:1: 99,999,999,999 variables"),
        ("nnf 99999999999 0 1\nL 1\n", "f:1: the header promises"),
        (C2D[: C2D.index("O 1")], "f:1: the header promises 7 nodes"),
        ("nnf 2 1 1\nL 1\nA 1 1\n", "f:3: the child 1 is not among"),
        ("nnf 2 1 1\nL 1\nA 99999999999 0\n", "f:3: the count differs"),
        ("nnf 3 2 1\nL 1\nL -1\nA 2 0 1\n", "f:4: this conjunction is not decomposable.* variable 1; .*--compile"),
        ("o 1 0\n1 2 1 0\n", "f:2: node 2 is not declared"),
        ("o 1 0\nt 1 0\n", "f:2: node 1 is declared twice"),
        ("t 2 0\n", "the root, node 1, is not declared"),
        ("o 1 0\nt 2 0\n", "f:1: this node has no child"),
        ("o 1 0\no 2 0\n1 2 0\n2 1 0\n", "f:1: this node is its own descendant"),
        ("o 1 0\nt 2 0\n1 2 1\n", "f:3: this line does not end with 0"),
        ("o 1 0\nt 2 0\n1 2 99999999999 0\n", "f:3: the literal 99999999999 is past the limit"),
    ],
)
def test_broken_files_are_named(tmp_path, text, message):
    (tmp_path / "f").write_text(text)
    with pytest.raises(spn.InputError, match=message):
        sr.load(tmp_path / "f", sr.COUNT)


@pytest.mark.parametrize("sample", [C2D, D4, CNF, WCNF, "h 1 2 0\n3 -1 0\n", PWMC + CNF])
def test_mutated_files_give_an_answer_or_one_message(run, tmp_path, sample):
    rng, outcomes = random.Random(sample), set()
    vocabulary = f"0 1 2 3 -1 -0 7 1e3 1e999 {'9' * 30} nan inf 0.5 p c h o a t f L A O nnf cnf wcnf % é \n "
    words = vocabulary.split(" ")
    for _ in range(250):
        tokens = sample.replace("\n", " \n ").split(" ")
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(tokens) + 1)
            tokens[at : at + rng.choice([0, 1, 1, 1, 4])] = [rng.choice(rng.choice([words, tokens]))]
        (tmp_path / "f").write_text(" ".join(tokens), encoding="utf-8")
        result = run("sum", tmp_path / "f", "--semiring", rng.choice(["sat", "count", "min-cost"]))
        outcomes.add(result.exit_code)
        assert result.exit_code == 0 or result.stderr.splitlines()[-1].startswith(f"Error: {tmp_path / 'f'}:")
    assert outcomes == {0, 2}
