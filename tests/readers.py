"""The command-line programs of HiGHS and CBC, as a user would run them on a written file."""

import os
import re
import subprocess
from pathlib import Path

import cbcbox
import highsbox


def solve_file(path, solver):
    """Return the optimum, or None if the program is infeasible, and the solution file."""
    solution = Path(f"{path}.{solver}.sol")
    if solver == "highs":
        command = [highsbox.highs_bin_path(), "--solution_file", solution, path]
    else:
        command = [cbcbox.cbc_bin_path(), path, "-solve", "-solution", solution]
    environment = os.environ | {"LD_LIBRARY_PATH": highsbox.highs_lib_dir()}  # `highs` does not find it alone.
    subprocess.run(command, check=True, capture_output=True, cwd=solution.parent, env=environment, timeout=60)
    text = solution.read_text()
    if "nfeasible" in text[:40]:
        return None, solution
    assert "Optimal" in text[:40]
    return float(re.search(r"bjective(?: value)? +(\S+)", text)[1]), solution
