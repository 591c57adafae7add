"""The kernel cache never runs stale code, and never stops a run."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ENVIRONMENT = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[3]), "PYTHONDONTWRITEBYTECODE": "1"}
CALLEE = """
from padd.plumbing.jit import inner

@inner
def number():
    return {}
"""
CALLER = """
from callee import number
from constants import FACTOR
from padd.plumbing.jit import kernel
from padd.plumbing.kernel_cache import can_cache

@kernel
def product():
    return FACTOR * number()

print(product(), sum(product.stats.cache_hits.values()), can_cache())
"""
WITHOUT_HOOK = "from numba.core import caching; del caching.IndexDataCacheFile._load_index"


@pytest.fixture
def launch(tmp_path):
    def start(number=1, factor=2, preamble="", **environment):
        (tmp_path / "callee.py").write_text(CALLEE.format(number))
        (tmp_path / "constants.py").write_text(f"FACTOR = {factor}\n{preamble}")
        environment = ENVIRONMENT | {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")} | environment
        command = [sys.executable, "caller.py"]
        return subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True)

    (tmp_path / "caller.py").write_text(CALLER)
    return start


def output(process):
    return process.communicate()[0].strip()


def test_the_cache_follows_callees_and_constants_in_other_files(launch):
    assert output(launch()) == "2 0 True"
    assert output(launch()) == "2 1 True"
    assert output(launch(number=5)) == "10 0 True"
    assert output(launch(number=5, factor=3)) == "15 0 True"


@pytest.mark.parametrize(("suffix", "kept_bytes"), [("nbi", 0), ("nbi", 30), ("nbc", 1000)])
def test_a_damaged_entry_is_compiled_and_cached_again(launch, tmp_path, suffix, kept_bytes):
    output(launch())
    [file] = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[:kept_bytes])
    assert [output(launch()), output(launch())] == ["2 0 True", "2 1 True"]


def test_nothing_is_cached_without_numbas_private_hook(launch, tmp_path):
    assert output(launch(preamble=WITHOUT_HOOK)) == "2 0 False"
    assert not list(tmp_path.rglob("*.nb?"))


def test_kernels_run_where_no_cache_can_be_written(launch, tmp_path):
    blocked = tmp_path / "__pycache__"  # A file in a folder's place stops even root.
    blocked.touch()
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    assert [output(launch(**folders))[:3] for _ in range(2)] == ["2 0", "2 0"]
