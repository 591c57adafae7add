"""The kernel cache, and files that are written whole or not at all."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from padd.plumbing.files import replacing

ENVIRONMENT = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[3]), "PYTHONDONTWRITEBYTECODE": "1"}
CALLER = """
from callee import number
from padd.plumbing.jit import kernel

@kernel
def twice():
    return 2 * number()

print(twice(), sum(twice.stats.cache_hits.values()))
"""


def start(folder, number, **environment):
    (folder / "callee.py").write_text(
        f"from padd.plumbing.jit import inner\n@inner\ndef number():\n    return {number}\n"
    )
    (folder / "caller.py").write_text(CALLER)
    command = [sys.executable, "caller.py"]
    return lambda: subprocess.Popen(
        command, cwd=folder, env=ENVIRONMENT | environment, stdout=subprocess.PIPE, text=True
    )


def output(process):
    return process.communicate()[0].split()


def test_the_cache_survives_a_race_and_follows_a_callee_in_another_file(tmp_path):
    launch = start(tmp_path, 1)
    assert [output(process)[0] for process in [launch(), launch()]] == ["2", "2"]
    assert output(launch()) == ["2", "1"]
    assert output(start(tmp_path, 5)()) == ["10", "0"]


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    blocked = tmp_path / "__pycache__"  # A file in a folder's place stops even root.
    blocked.touch()
    launch = start(tmp_path, 1, HOME=str(blocked), XDG_CACHE_HOME=str(blocked), NUMBA_CACHE_DIR=str(blocked))
    assert output(launch()) == output(launch()) == ["2", "0"]


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, failure):
    target = tmp_path / "out.csv"
    target.write_text("old")
    with pytest.raises(type(failure)), replacing(target) as scratch:
        scratch.write_text("half")
        raise failure
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.csv", "old")]


def test_a_write_keeps_links_and_permissions(tmp_path):
    target, link = tmp_path / "private.csv", tmp_path / "link.csv"
    target.touch(0o600)
    link.symlink_to(target)
    with replacing(link) as scratch:
        scratch.write_text("new")
    assert (link.is_symlink(), target.read_text(), target.stat().st_mode & 0o777) == (True, "new", 0o600)
