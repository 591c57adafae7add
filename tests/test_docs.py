"""Every example in the README and the manual runs, in a scratch folder that holds a copy of `docs/`."""

import importlib
import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_page(page, run):
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for link in re.findall(r"\]\((?!http|#)([^)#]+)", text):
        assert (page.parent / link).exists(), link
    for language, block in re.findall(r"^```(python|console)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        if language == "python":
            exec(compile(block, page.name, "exec"), namespace)
            continue
        for command, shown in re.findall(r"^\$ spn (.*)\n((?:[^$\n].*\n)*)", block, re.MULTILINE):
            result = run(*shlex.split(command, comments=True))
            assert result.exit_code == (2 if shown.startswith("Error") else 0), (command, result.stderr)
            printed = [line.split() for line in result.output.splitlines()]
            for line in shown.splitlines():
                assert "..." in line or line.split() in printed, (command, line, result.output)


@pytest.mark.parametrize("example", sorted(ROOT.glob("docs/examples/*.py")), ids=lambda path: path.name)
def test_example(example, monkeypatch, capsys):
    copy = Path("docs/examples", example.name)
    monkeypatch.setattr(sys, "argv", [str(copy)])
    runpy.run_path(str(copy), run_name="__main__")
    assert capsys.readouterr().out


@pytest.mark.parametrize("module", ["spn", "spn.semirings", "milp", "padd"])
def test_the_page_of_names_is_complete(module):
    section = (ROOT / "docs" / "names.md").read_text(encoding="utf-8").split(f"## `{module}`\n")[1].split("##")[0]
    assert sorted(re.findall(r"`(\w+)`", section)) == sorted(importlib.import_module(module).__all__)
