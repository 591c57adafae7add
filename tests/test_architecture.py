"""Imports run one way, through public names, and heavy libraries load only when they are needed."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import milp
import padd

ROOT = Path(__file__).parents[1]
LAYERS = [
    {"base"},
    {"model"},
    {"compilers"},
    {"inference", "constraints", "tables"},
    {"map", "learning", "formats"},
    {"editing"},
    {"api", "semirings", "graphs"},
    {"cli"},
]
PADD_LAYERS = [
    {"plumbing", "errors"},
    {"expression"},
    {"core"},
    {"diagram"},
    {"categorical"},
    {"manager"},
    {"operations"},
    {"structure"},
    {"numerics"},
    {"choosing", "rewriting", "formats"},
]
LEARNING_FROM_FRAMES = "spn/semirings/learners/examples.py", "spn.api.frames"  # The one reader of DataFrames.


def imports(package):
    """Yield (file, module, name) for every import and every use of `padd.NAME` or `milp.NAME`."""
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            file = path.relative_to(ROOT).as_posix()
            if isinstance(node, ast.Import):
                yield from ((file, alias.name, None) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((file, node.module or "", alias.name) for alias in node.names)
            elif isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in ("padd", "milp"):
                yield file, node.value.id, node.attr


@pytest.mark.parametrize(("package", "above"), [("padd", {"milp", "spn"}), ("milp", {"spn"})])
def test_imports_run_one_way(package, above):
    assert [found for found in imports(package) if found[1].split(".")[0] in above] == []


def test_spn_imports_only_its_own_package_and_lower_layers():
    layer = {package: number for number, packages in enumerate(LAYERS) for package in packages}
    for file, module, name in imports("spn"):
        own, (top, below, *_) = Path(file).with_suffix("").parts[1], f"{module}.{name}".split(".")
        if top == "spn" and below != own and (file, module) != LEARNING_FROM_FRAMES:
            assert layer[below] < layer[own], (file, module)


def test_padd_loads_only_its_own_package_and_lower_layers():
    layer = {package: number for number, packages in enumerate(PADD_LAYERS) for package in packages}
    for path in (ROOT / "padd").rglob("[!_]*.py"):
        own = path.relative_to(ROOT).with_suffix("").parts[1]
        for node in ast.parse(path.read_text(encoding="utf-8")).body:
            if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "padd":
                below = f"{node.module}.{node.names[0].name}".split(".")[1]
                assert below == own or layer[below] < layer[own], (path, below)


@pytest.mark.parametrize(("package", "below"), [("milp", padd), ("spn", padd), ("spn", milp)])
def test_only_public_names_cross(package, below):
    used = [found for found in imports(package) if found[1].split(".")[0] == below.__name__]
    assert used
    for file, module, name in used:
        assert module.startswith("padd.plumbing") or (module == below.__name__ and name in (None, *below.__all__)), file


@pytest.mark.parametrize(
    ("library", "file"),
    [
        ("dd", "padd/formats/bdds.py"),
        ("mip", "milp/backends.py"),
        ("pandas", "spn/api/frames.py"),
        ("narwhals", "spn/api/frames.py"),
    ],
)
def test_a_library_has_one_importer(library, file):
    everything = [found for package in ("padd", "milp", "spn") for found in imports(package)]
    assert {path for path, module, _ in everything if module.split(".")[0] == library} == {file}


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import padd; padd.Manager()", "mip sklearn pandas sympy milp spn"),
        ("import spn.cli", "numba numpy mip dd sklearn pandas scipy"),
        ("import spn; spn.maximize; spn.load", "mip dd sklearn pandas lark joblib"),
    ],
)
def test_imports_are_light(code, absent):
    report = f"{code}; import sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", report], cwd=ROOT, capture_output=True, text=True, check=True)
    assert set(absent.split()) & set(loaded.stdout.split()) == set()
