"""The command under a full disk, closed streams, Ctrl-C and hostile names."""

import csv
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

resource = pytest.importorskip("resource", reason="these conditions are set up in POSIX's way")

ENVIRONMENT = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[3]), "PYTHONUNBUFFERED": ""}
ENVIRONMENT["PYTHONDONTWRITEBYTECODE"] = "1"  # Under a limit on file size, Python would cache cut-off code.
NAMES = ['a"b', "=cmd|x", "<b>x</b>", "two\nlines", "esc\x1b[2J", "Ж名前", "L" * 600, "a,b", "x=y", "@SUM(1)"]

# Each sends Ctrl-C from a place where Python would drop it, or raise something else.
FRAGILE = """
import ctypes, importlib, signal, time
from spn.cli import main

def interrupt():
    signal.raise_signal(signal.SIGINT)

class Finalized:
    def __del__(self):
        interrupt()

@main.command()
def work():
    {}
    for _ in range(500):
        time.sleep(0.01)

main(["work"])
"""
PLACES = {
    "plain code": "interrupt()",
    "a finalizer": "Finalized()",
    "an import": "importlib.import_module('converts')",
    "a callback of LLVM": (
        "ctypes.CFUNCTYPE(None)(eval('lambda: stop()', {'__name__': 'llvmlite', 'stop': interrupt}))()"
    ),
}
CONVERTS = """
import signal
try:
    signal.raise_signal(signal.SIGINT)
except KeyboardInterrupt:
    raise ImportError("as NumPy's extension does")
"""


def start(*words, program="from spn.cli import main; main()", prepare=None, environment=(), **options):
    def prepare_child():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # A test run in the background ignores it.
        if prepare:
            prepare()

    return subprocess.Popen(
        [sys.executable, "-c", program, *map(str, words)],
        env=ENVIRONMENT | dict(environment),
        preexec_fn=prepare_child,
        text=True,
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options,
    )


def finish(process):
    """Return the exit status, the output and the lines of standard error."""
    try:
        output, errors = process.communicate(timeout=120)
    finally:
        process.kill()
    lines = [line for line in (errors or "").splitlines() if not line.startswith("Compiling")]
    return process.returncode, output, lines


def limit_files(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.fixture
def example(docs, run):
    assert run("sample", docs / "example.spn").exit_code == 0  # The processes find its kernels compiled.
    return docs / "example.spn"


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_output_that_fits_only_in_part_is_one_error(example, tmp_path, unbuffered):
    with (tmp_path / "out").open("w") as out:
        environment = {"PYTHONUNBUFFERED": unbuffered}
        process = start("sample", example, "-n", 500, stdout=out, prepare=limit_files(1000), environment=environment)
        assert finish(process) == (2, None, ["Error: File too large"])


def test_help_on_a_full_disk_is_one_error(tmp_path):
    with (tmp_path / "out").open("w") as out:
        assert finish(start("--help", stdout=out, prepare=limit_files(10))) == (2, None, ["Error: File too large"])


def test_a_full_disk_keeps_the_old_file(example, tmp_path):
    (old := tmp_path / "out.csv").write_text("old")
    process = start("sample", example, "-n", 500, "-o", old, prepare=limit_files(1000))
    assert finish(process) == (2, "", [f"Error: {old}: File too large"])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_closed_pipe_ends_quietly(example):
    process = start("sample", example, "-n", 10**9)
    assert process.stdout.readline() == "x0,x1\n"
    process.stdout.close()
    assert (process.wait(60), process.stderr.read()) == (1, "")


def test_closed_streams_do_not_stop_the_work(example, tmp_path):
    assert finish(start("sample", example, prepare=lambda: os.close(1))) == (0, "", [])
    status, output, _ = finish(start("sample", example, prepare=lambda: os.close(2)))
    assert (status, output.split()[0]) == (0, "x0,x1")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_while_writing_keeps_the_old_file(example, tmp_path, stop):
    (old := tmp_path / "out.csv").write_text("old")
    process = start("sample", example, "-n", 10**9, "-o", old)
    while process.poll() is None and not list(tmp_path.glob(".*/out.csv")):
        time.sleep(0.01)
    process.send_signal(stop)
    assert finish(process) == (128 + stop, "", ["Interrupted."])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("place", ["_take_modes", "write_filled"])
def test_a_signal_while_filling_keeps_the_finished_rows(example, tmp_path, stop, place):
    program = (
        "import signal, spn.editing.filling as filling, spn.cli.table_files as files\n"
        f"module = filling if hasattr(filling, '{place}') else files\n"
        f"work, filling._VALUES_AT_ONCE = module.{place}, 1\n"
        f"module.{place} = lambda *arguments: (work(*arguments), signal.raise_signal({int(stop)}))\n"
        "from spn.cli import main; main()"
    )
    (table := tmp_path / "table.csv").write_text("x0,x1\n1,\n1,?\n")
    status, _, errors = finish(
        start("impute", table, "--model", example, "--rule", "each", "-o", table, program=program)
    )
    assert (status, errors[-1], list(tmp_path.iterdir())) == (128 + stop, "Interrupted.", [table])
    assert table.read_text() == "x0,x1\n1,0\n1," + ("?\n" if place == "_take_modes" else "0\n")


@pytest.mark.parametrize("place", PLACES)
def test_ctrl_c_is_heard_anywhere(tmp_path, place):
    (tmp_path / "converts.py").write_text(CONVERTS)
    process = start(program=FRAGILE.format(PLACES[place]), cwd=tmp_path)
    assert finish(process) == (130, "", ["Interrupted."])


@pytest.fixture
def hostile(tmp_path, run):
    """A network in which each of NAMES is a variable, whose states are two of the others."""
    rows = [NAMES, *[NAMES[shift:] + NAMES[:shift] for shift in (1, 1, 2) * 9]]
    with (tmp_path / "table.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    result = run("learn", tmp_path / "table.csv", "-o", tmp_path / "model.json")
    assert result.exit_code == 0 and "\x1b" not in result.stderr
    return tmp_path / "model.json"


def test_sampled_rows_read_back_under_any_names(run, hostile, tmp_path):
    assert run("sample", hostile, "-n", 1, "--seed", 0, "-o", tmp_path / "drawn.csv").exit_code == 0
    with (tmp_path / "drawn.csv").open(newline="", encoding="utf-8") as file:
        header, row = csv.reader(file)
    assert not any(cell.startswith(("=", "@")) for cell in header + row)
    with (tmp_path / "plain.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([NAMES, [cell.removeprefix("'") for cell in row]])
    drawn, plain = (run("score", hostile, tmp_path / name) for name in ("drawn.csv", "plain.csv"))
    assert drawn.stdout == plain.stdout != "" and "no column" not in drawn.stderr


def test_any_name_and_state_can_be_given(run, hostile):
    states = NAMES[2:] + NAMES[:2]
    items = [f"{name}={state}".replace('"', '""') for name, state in zip(NAMES, states, strict=True)]
    result = run("sample", hostile, "--no-header", "--given", ",".join(f'"{item}"' for item in items))
    drawn = next(csv.reader(result.stdout.splitlines(keepends=True)))
    assert [cell.removeprefix("'") for cell in drawn] == states
    result = run("sample", hostile, "--given", "x" * 200_000)
    assert result.exit_code == 2 and "past 131,072 characters" in result.stderr


def test_names_print_in_any_encoding_and_do_not_widen_every_line(hostile):
    status, output, errors = finish(start("info", hostile, environment={"PYTHONIOENCODING": "cp1252"}))
    assert (status, errors) == (0, [])
    assert "\\u0416\\u540d\\u524d" in output and "\x1b" not in output and " " * 100 not in output


def test_an_output_never_replaces_the_model_or_the_table_it_is_learned_from(run, hostile, tmp_path):
    table = tmp_path / "table.csv"
    before = hostile.read_bytes(), table.read_bytes()
    for words in (
        ["learn", table, "-o", table],
        ["sample", hostile, "-o", hostile],
        ["impute", table, "--model", hostile, "-o", hostile],
    ):
        result = run(*words)
        assert result.exit_code == 2 and "would be lost" in result.stderr
    assert (hostile.read_bytes(), table.read_bytes()) == before


@pytest.mark.parametrize("name", ["model", "model.spn"])
def test_a_learned_network_is_kept_whole_under_any_file_name(run, docs, tmp_path, name):
    assert run("learn", docs / "survey.csv", "-o", tmp_path / name).exit_code == 0
    assert json.loads((tmp_path / name).read_text())["variables"][0] == {"name": "age", "states": 0}


def test_the_bar_tells_the_time_left_after_a_first_pass_has_reached_its_end():
    program = (
        "import time\n"
        "from spn.cli.terminal import progress_bar\n"
        "with progress_bar('Filling') as report:\n"
        "    report(1.0, '')\n"
        "    report(0.0, '')\n"
        "    time.sleep(1.1)\n"
        "    report(0.5, '[red]half')\n"
    )
    screen, terminal = os.openpty()
    status, _, _ = finish(start(program=program, stderr=terminal, environment={"TERM": "xterm"}))
    shown = os.read(screen, 2**16).decode()
    os.close(screen), os.close(terminal)
    assert status == 0 and "[red]half" in shown and "0:00:00" not in shown and "about 0:00:0" in shown


@pytest.mark.parametrize("is_cached", [True, False])
def test_the_notice_of_compiling_promises_only_what_is_true(monkeypatch, capsys, is_cached):
    from numba.core import event

    from spn.cli.terminal import compile_notice

    monkeypatch.setattr("padd.plumbing.kernel_cache.can_cache", lambda: is_cached)
    with compile_notice(), event.trigger_event("numba:compile"):
        assert ("later runs start at once" in capsys.readouterr().err) == is_cached
