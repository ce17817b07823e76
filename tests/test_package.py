"""The shape of the package: imports run one way, and the API is whole and starts light."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import partopt

PACKAGE = Path(partopt.__file__).parent
# A part imports only from itself and the parts after it.
ORDER = [
    *("__main__", "cli", "mig", "__init__", "reporting", "datasets", "methods"),
    *("formulations", "heuristics", "relaxation", "problem", "version"),
]
HEAVY = {"matplotlib", "numba", "onnx", "ortools", "pandas", "pulp", "torch", "partopt.mig"}


def imported(path):
    """Yield every module that a file imports, at its top or inside a function."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_imports_run_one_way():
    backwards = []
    for path in PACKAGE.rglob("*.py"):
        rank = ORDER.index(path.relative_to(PACKAGE).parts[0].removesuffix(".py"))
        for module in imported(path):
            package, _, rest = module.partition(".")
            part = rest.partition(".")[0]
            if package == "partopt" and ORDER.index(part if part in ORDER else "__init__") < rank:
                backwards.append(f"{path.relative_to(PACKAGE)} imports {module}")
    assert backwards == []


def test_help_imports_nothing_heavy():
    done = python(
        "import atexit, sys; from partopt.cli.main import main;"
        "atexit.register(lambda: print(*sys.modules)); main(['--help'])"
    )
    assert "partopt.cli.main" in done.stdout.split()
    assert HEAVY.isdisjoint(done.stdout.splitlines()[-1].split())


def test_every_public_name_exists():
    assert set(partopt.__all__) <= set(dir(partopt))
    assert all(getattr(partopt, name) for name in partopt.__all__)
    with pytest.raises(AttributeError, match="sovle"):
        _ = partopt.sovle


def test_a_function_without_its_extra_imports_and_says_what_to_install():
    done = python(
        "import sys; sys.modules['onnx'] = None; from partopt import *; print('imported');"
        "profile_onnx('net.onnx')"
    )
    assert done.stdout == "imported\n"
    assert "pip install 'partopt[onnx]'" in done.stderr
