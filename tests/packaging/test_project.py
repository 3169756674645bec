"""pyproject.toml names every folder that must ship, and every library that is imported."""

import ast
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
SETUPTOOLS = PROJECT["tool"]["setuptools"]
RUNNING, TESTING = PROJECT["project"]["dependencies"], PROJECT["project"]["optional-dependencies"]["test"]


def distribution(requirement):
    return re.sub(r"[-_.]+", "-", requirement.partition(">")[0]).lower()


def imported(folder):
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_every_file_of_every_folder_ships():
    folders = {
        ".".join((package, *path.parent.relative_to(ROOT / top).parts))
        for package, top in SETUPTOOLS["package-dir"].items()
        for path in (ROOT / top).rglob("[!.]*")
        if path.is_file() and path.parent.name != "__pycache__"
    }
    assert folders == set(SETUPTOOLS["packages"])
    assert SETUPTOOLS["package-data"] == {"*": ["*"]}
    assert (ROOT / "borrowspec" / "py.typed").is_file()


@pytest.mark.parametrize(("folder", "declared"), [("borrowspec", RUNNING), ("tests", RUNNING + TESTING)])
def test_every_library_that_is_imported_is_declared(folder, declared):
    own = {"borrowspec", *(path.stem for path in (ROOT / "tests").rglob("*") if folder == "tests")}
    providers, names = packages_distributions(), set(map(distribution, declared))
    libraries = set(imported(folder)) - sys.stdlib_module_names - own
    assert "numpy" in libraries
    assert {name for name in libraries if not names & set(map(distribution, providers.get(name, ())))} == set()


def test_every_requirement_has_a_lower_bound_that_the_script_can_pin():
    assert [own for own in RUNNING + TESTING if not re.fullmatch(r"[\w.-]+>=[\d.]+([,;].+)?", own)] == []


@pytest.mark.parametrize(
    ("system", "machine", "lacking"),
    [
        ("linux", "x86_64", set()),
        ("linux", "aarch64", set()),
        ("darwin", "arm64", set()),
        ("darwin", "x86_64", set()),
        ("win32", "AMD64", set()),
        ("win32", "ARM64", {"pypandoc-binary", "typst"}),
        ("linux", "ppc64le", {"pypandoc-binary"}),
    ],
)
def test_a_program_is_not_required_where_it_has_no_wheel(system, machine, lacking):
    platform = {"sys_platform": system, "platform_machine": machine}
    conditional = [own for own in map(Requirement, RUNNING) if own.marker]
    assert {own.name for own in conditional if not own.marker.evaluate(platform)} == lacking


def test_python_started_in_a_checkout_finds_that_checkouts_data(tmp_path):
    for folder in SETUPTOOLS["package-dir"].values():
        shutil.copytree(ROOT / folder, tmp_path / folder)
    code = "import borrowspec.specs as s, borrowspec.templates as t; print(*s.__path__, *t.__path__, sep='\\n')"
    found = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).splitlines()
    assert [Path(own).resolve() for own in found] == [tmp_path.resolve() / "specs", tmp_path.resolve() / "templates"]
