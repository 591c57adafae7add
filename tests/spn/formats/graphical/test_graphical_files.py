import csv
import gzip
import re
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest

import spn
from spn.model.graphical import bayesian_network
from tests import graphical_models as toys

BIF = """network n { }
variable a { type discrete [ 2 ] { no, yes }; }
variable b { type discrete [ 2 ] { low, high }; }
probability ( a ) { table 0.25, 0.75; }
probability ( b | a ) {
  (no) 0.5, 0.5;
  (yes) 0.1, 0.9;
}
"""
HUGIN = """net { }
node a { states = ("no" "yes"); }
node b { states = ("low" "high"); }
potential (a) { data = (0.25 0.75); }
potential (b | a) { data = ((0.5 0.5) (0.1 0.9)); }
"""
XDSL = """<smile><nodes>
<cpt id="a"><state id="no"/><state id="yes"/><probabilities>0.25 0.75</probabilities></cpt>
<cpt id="b"><state id="low"/><state id="high"/><parents>a</parents><probabilities>0.5 0.5 0.1 0.9</probabilities></cpt>
</nodes></smile>
"""
UAI = "BAYES\n2\n2 2\n2\n1 0\n2 0 1\n2\n0.25 0.75\n4\n0.5 0.5 0.1 0.9\n"


@pytest.fixture
def load(tmp_path):
    def from_content(content):
        (tmp_path / "f").write_bytes(content.encode() if isinstance(content, str) else content)
        return spn.load(tmp_path / "f")

    return from_content


def joint(model):
    worlds = np.array([*np.ndindex(*model.sizes)])
    states = [np.array(v.states, dtype=object)[column] for v, column in zip(model.variables, worlds.T, strict=True)]
    return np.exp(spn.log_probability(model, np.column_stack(states), raw=True))


@pytest.mark.parametrize("suffix", ["bif", "uai"])
def test_what_is_saved_comes_back(tmp_path, suffix):
    rng = np.random.default_rng(0)
    for _ in range(20):
        toy = toys.random_toy(rng, 5, is_bayesian=suffix == "bif" or None)
        spn.save(toy.model(), path := tmp_path / f"m.{suffix}")
        assert joint(spn.load(path)) == pytest.approx(np.exp(toy.log_joint()).ravel())


def test_saving_keeps_odd_names_or_refuses(tmp_path):
    def pair(*names):
        return bayesian_network([spn.Variable(name, names) for name in names], [[], [0]], [np.eye(2)[0], np.eye(2)])

    for name in "a b", "x//y", "/*", "property", "table", "{a};", "(a, b)", " é ", "<5", "%":
        spn.save(model := pair(name, "other"), tmp_path / "m.bif")
        assert spn.load(tmp_path / "m.bif").variables == model.variables
    with pytest.warns(spn.LossWarning):
        spn.save(model, tmp_path / "m.uai")
    refused = [pair('"', "b"), toys.grid(np.random.default_rng(0), 2).model(), spn.compile_network(model)]
    for other, cause in zip(refused, ["no way to write", "only Bayesian", "not a sum-product"], strict=True):
        with pytest.raises(spn.InputError, match=cause):
            spn.save(other, tmp_path / "m.bif")
    assert spn.load(tmp_path / "m.bif").variables == model.variables


@pytest.mark.parametrize("write", toys.WRITERS)
def test_random_models_come_back(load, write):
    rng = np.random.default_rng(0)
    for _ in range(20):
        toy = toys.random_toy(rng, 5, is_bayesian=None if write is toys.to_uai else True)
        text = write(toy, rng)
        for content in text, gzip.compress(("\ufeff" + text.replace("\n", "\r\n")).encode()):
            assert joint(load(content)) == pytest.approx(np.exp(toy.log_joint()).ravel())


@pytest.mark.parametrize(
    "content",
    [
        BIF.upper(),
        BIF.replace(", ", ",").replace(" ", "\t"),
        BIF.replace(",", " ").replace("|", " "),
        re.sub(r"\b(a|b|no|yes|low|high)\b", r'"\1 (x, y)"', BIF),
        BIF.replace("yes", "yes indeed"),
        "// one\n/* two { */\n" + BIF.replace("{ type", '{ property "a; b" = (1, 2) http://x ; // {\n type'),
        BIF.replace("  (no)", "  property weight = None ;\n default"),
        BIF.replace("(no) 0.5, 0.5;\n  (yes) 0.1, 0.9;", "table 0.5 0.1 0.5 0.9;"),
        BIF.replace("0.5, 0.5", "0.497, 0.497"),
        "% Made by hand\n" + HUGIN.replace("node", "discrete node").replace("{", "\n{\n"),
        HUGIN.replace('("no" "yes");', '("" ""); subtype = interval; state_values = (0 1 5);'),
        XDSL.replace("<smile>", '<?xml version="1.0" encoding="ISO-8859-1"?><smile>')
        .replace('no"', 'né"')
        .encode("latin-1"),
        HUGIN.replace('"', ""),
        HUGIN.replace('"no" "yes"', "[0;1.5[ [1.5;3]"),
        '\n  <?xml version="1.0"?>' + XDSL.replace("<state", "<!- OUTCOME are not used ->\n<state", 1),
        "# A comment\n" + UAI.lower().replace("\n", " "),
    ],
)
def test_files_as_people_save_them(load, content):
    assert joint(load(content)) == pytest.approx([0.125, 0.125, 0.075, 0.675])


def test_genie_nodes_without_a_table(load):
    two = '<state id="on"/><state id="off"/>'
    model = load(
        f"""<smile><nodes>
        <cpt id="a">{two}<probabilities>0.5 0.5</probabilities></cpt>
        <deterministic id="b">{two}<parents>a</parents><resultingstates>off on</resultingstates></deterministic>
        <cpt id="c"><state id="u"/><state id="v"/><state id="w"/><probabilities>0.2 0.3 0.5</probabilities></cpt>
        <noisymax id="d">{two}<parents>b c</parents><strengths>0 1 1 2 0</strengths>
          <parameters>0.8 0.2 0 1 0.5 0.5 0.25 0.75 0 1 0.1 0.9</parameters></noisymax>
        </nodes></smile>"""
    )
    off = [spn.marginals(model, {"a": a, "c": c})["d"][0, 1] for a in ("on", "off") for c in "uvw"]
    assert off == pytest.approx([0.9 * b * c for b in (1, 0.2) for c in (1, 0.5, 0.75)])


def test_a_bayes_file_with_evidence_in_its_tables_is_a_plain_product(load):
    assert joint(load(UAI.replace("0.25 0.75", "0 0.75"))) == pytest.approx([0, 0, 0.075, 0.675])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (BIF.replace("  (no) 0.5, 0.5;\n", ""), "f:5: the row of b given a=no is missing"),
        (BIF.replace("(yes)", "(no)"), "f:7: this row of b was given before"),
        (BIF.replace("(yes)", "(maybe)"), "f:7: a has no state 'maybe'"),
        (BIF.replace("0.5, 0.5;\n  (yes) 0.1,", "0.5, 0.5, 0.1;\n  (yes)"), "f:6: this row of b has 3 numbers, not 2"),
        (BIF.replace("0.1, 0.9", "0.1, 0.7"), "f:5: the probabilities of b given a=yes add up to 0.8"),
        (BIF.replace("0.1, 0.9", "-0.1, 1.1"), "f:5: the table holds -0.1"),
        (BIF.replace("0.1,", "0.1x,"), "'0.1x' is not a number"),
        (BIF.replace("( a ) { table", "( a | b ) { default"), r"f:\d: the arcs . -> . -> . form a cycle"),
        (BIF.replace("b | a", "b | c"), "f:5: the variable 'c' is not declared"),
        (BIF.replace("variable b", "variable a"), "f:3: a is declared twice"),
        (BIF.replace("[ 2 ] { no", "[ 3 ] { no"), "f:2: a promises 3 states, but lists 2"),
        (BIF.replace("discrete [ 2 ] { no, yes }", "continuous"), "f:2: a is a node of the kind `continuous`"),
        (BIF[:-3], "f:5: this declaration never ends"),
        (BIF[: BIF.index("probability ( b")], "f:3: b has no table"),
        (BIF + "probability ( a ) { table 1, 0; }", "f:9: a has a second table"),
        (HUGIN.replace("node a", "decision a"), "f:2: a is a node of the kind `decision`"),
        (HUGIN.replace("node a", "continuous node a"), "kind `continuous node`"),
        (HUGIN.replace("(0.1 0.9)", ""), "f:5: the table over a, b has 2 numbers, not 4"),
        (HUGIN.replace("0.5) (0.1", "0.5 0.1) ("), "f:5: a row of b has"),
        (HUGIN.replace("data = (0.25 0.75)", "model_data = (Distribution(1, 3))"), "f:4: .* expressions are not read"),
        ("class c { }", "Hugin class"),
        (XDSL.replace("</nodes>", '<utility id="gain"/></nodes>'), "f:4: gain is a node of the kind `utility`"),
        (XDSL.replace(" 0.1 0.9", ""), "f:3: the table over a, b has 2 numbers, not 4"),
        (XDSL[:-12], "f:4: this is not well-formed XML"),
        ('<!DOCTYPE a [<!ENTITY e "x">]>' + XDSL, "the XML entity 'e' is not read"),
        ("<ProbModelXML/>", "OpenMarkov"),
        (UAI[:-5], "f:10: the file ends within table 1"),
        (UAI + "1\n", "f:11: numbers go on"),
        (UAI.replace("\n4\n", "\n3\n"), "f:9: table 1 starts with the count 3"),
        (UAI.replace("2 0 1", "2 0 2"), "f:6: 2 in a scope is not a whole number from 0 to 1"),
        (UAI.replace("1 0\n", "2 1 0\n").replace("2\n0.25", "4\n1 0 0.25"), "form a cycle"),
        (UAI.replace("0.5 0.5 0.1", "0.5 0.1 0.5"), "as pgmpy writes it"),
        ("<!-- created by pyAgrum -->" + XDSL.replace(">a<", ">a c<"), "pyAgrum orders"),
        ("BAYES 3 1 1 1 3\n1 0   # a\n1 1   # b\n3 0 1 2   # c\n1 1 1 1 1 1", "pyAgrum's"),
        ("// ~->[DNET-1]->~\nbnet n { }", "Netica"),
        ('belief network "n"\n', "Microsoft .dsc"),
    ],
)
def test_faults_are_named(load, content, message):
    with pytest.raises(spn.InputError, match=message):
        load(content)


MANY = "network n {}" + "".join(f"variable v{i} {{ type discrete [2] {{a, b}}; }}" for i in range(27))
NOISY = f'<noisymax id="c"><state id="on"/><parents>{"a " * 30}</parents></noisymax></nodes>'
HUGE = {
    "numbers that the file does not list": MANY
    + f"probability ({' '.join(f'v{i}' for i in range(27))}) {{default 1 0;}}",
    "f:4: the table of c passes the limit": XDSL.replace("</nodes>", NOISY),
    "the table has 20,001 variables": HUGIN.replace("b | a", "b |" + " a" * 20_000),
    "the file ends within table 0": "MARKOV 3 100000 100000 100000 1 3 0 1 2 1e15 1",
    "states in no table": "MARKOV 2000 " + "100000 " * 2000 + "0",
    "expands over 200 times": gzip.compress(b"MARKOV " + b"0 " * 2**21) * 1000,
    "the XML entity 'a'": '<!DOCTYPE bif [<!ENTITY a "x"><!ENTITY b "&a;&a;">]><bif>&b;</bif>',
    "has no variables": f'<!DOCTYPE bif [<!ATTLIST a x CDATA "{"x" * 10**5}">]><bif>{"<a/>" * 10**4}</bif>',
    "limit of 100 attributes": f"<!DOCTYPE bif [<!ATTLIST a {'x CDATA #IMPLIED ' * 999}>]><bif/>",
}


@pytest.mark.parametrize("message", HUGE)
def test_a_small_file_that_stands_for_something_huge_takes_no_memory(load, message):
    load(BIF), load(UAI)
    tracemalloc.start()
    try:
        with pytest.raises(spn.InputError, match=message):
            load(HUGE[message])
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()


XMLBIF = toys.to_xmlbif(toys.random_toy(np.random.default_rng(0), 3, is_bayesian=True), None)
NODES = """<deterministic id="c"><state id="x"/><state id="y"/><parents>a</parents>
<resultingstates>y x</resultingstates></deterministic><noisymax id="d"><state id="x"/><state id="y"/>
<parents>b</parents><strengths>0 1</strengths><parameters>0.8 0.2 0 1 0.1 0.9</parameters></noisymax></nodes>"""


@pytest.mark.parametrize(
    "sample", [BIF, HUGIN, XDSL.replace("</nodes>", NODES), XMLBIF, UAI], ids=["bif", "hugin", "xdsl", "xmlbif", "uai"]
)
def test_mutated_files_give_a_model_or_one_message(load, sample):
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(400):
        tokens = re.findall(r"[\w.]+|.", sample, re.DOTALL)
        for _ in range(rng.integers(1, 3)):
            at = rng.integers(len(tokens))
            tokens[at : at + rng.choice([0, 1, 1, 5])] = [rng.choice([*tokens, "", "nan", "9" * 12, "-1", '"', "0"])]
        try:
            outcomes.add(spn.maximize(load("".join(tokens))).status)
        except spn.InputError:
            outcomes.add("refused")
    assert {"optimal", "refused"} <= outcomes


def test_published_marginals(data):
    with (data / "graphical/other/marginals.tsv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            model = spn.load(data / "graphical/other" / row["file"])
            assert model.variables[model.index(row["variable"])].states == tuple(row["states"].split(";"))
            expected = [float(word) for word in row["probabilities"].split(";")]
            assert spn.marginals(model)[row["variable"]][0] == pytest.approx(expected, abs=2e-6)


def test_other_libraries_objects():
    """These stand-ins have the attributes of the real ones."""
    given = np.array([[0.5, 0.5], [0.1, 0.9]])
    a = SimpleNamespace(variables=["a"], values=np.array([0.25, 0.75]), state_names={"a": ["no", "yes"]})
    b = SimpleNamespace(variables=["b", "a"], values=given[::-1].T, state_names={"b": [0, 1], "a": ["yes", "no"]})
    pgmpy = SimpleNamespace(get_cpds=lambda: [a, b], nodes=lambda: "ab", get_parents={"a": [], "b": ["a"]}.get)
    tensors = [SimpleNamespace(names=names, toarray=t.copy) for names, t in [(("a",), a.values), (("b", "a"), given)]]
    variables = [SimpleNamespace(name=name.lower, labels=lambda: ("no", "yes")) for name in "ab"]
    pyagrum = SimpleNamespace(
        cpt=tensors.__getitem__, variable=variables.__getitem__, nodes=lambda: {0, 1}, idFromName=0
    )
    for model in spn.from_pgmpy(pgmpy), spn.from_pyagrum(pyagrum):
        assert joint(model) == pytest.approx([0.125, 0.125, 0.075, 0.675])
    for convert in spn.from_pgmpy, spn.from_pyagrum:
        with pytest.raises(spn.InputError, match="not a str"):
            convert("asia.bif")
