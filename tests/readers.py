"""The command-line programs of HiGHS, CBC and GLPK, as a user would run them on a written file."""

import functools
import os
import re
import shutil
import subprocess
from pathlib import Path

import cbcbox
import highsbox
import pytest

READERS = ("highs", "cbc", "stable-cbc", "glpk")  # The first two come with python-mip.


@functools.cache
def _installed(name, version):
    """Look along the whole PATH, where python-mip's own `cbc` comes before the stable one."""
    for found in filter(None, (shutil.which(name, path=folder) for folder in os.get_exec_path())):
        banner = subprocess.run([found, "--version"], input="", capture_output=True, text=True, timeout=60).stdout
        if re.search(version, banner):
            return found
    reason = f"no stable {name} on the PATH; install coinor-cbc and glpk-utils, or conda-forge's coin-or-cbc and glpk"
    return pytest.fail(reason) if os.environ.get("CI") == "true" else pytest.skip(reason)


def solve_file(path, solver):
    """Return the program's optimum, or None if it is infeasible, and the solution file."""
    solution, is_mps = Path(f"{path}.{solver}.sol"), path.suffix == ".mps"
    environment = None
    if solver == "highs":
        command = [highsbox.highs_bin_path(), "--solution_file", solution, path]
        environment = os.environ | {"LD_LIBRARY_PATH": highsbox.highs_lib_dir()}  # `highs` does not find it alone.
    elif solver == "glpk":
        command = [_installed("glpsol", "GLPK"), "--freemps" if is_mps else "--lp", path, "-o", solution]
    else:
        program = cbcbox.cbc_bin_path() if solver == "cbc" else _installed("cbc", r"Version: 2\.10\.")
        command = [program, path, "-solve", "-solution", solution]
    subprocess.run(command, check=True, capture_output=True, cwd=solution.parent, env=environment, timeout=60)
    text = solution.read_text()
    status = re.search(r"Status:.*", text)[0] if solver == "glpk" else text[:40]
    if re.search("infeasible|empty|undefined", status, re.IGNORECASE):
        return None, solution
    assert "optimal" in status.lower()
    optimum = float(re.search(r"bjective(?: value|: +obj =)? +(\S+)", text)[1])
    return -optimum if is_mps else optimum, solution
