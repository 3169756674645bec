"""The commands in the C locale, with another system's paths, and with nobody reading."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typed_specs import NORMAL, saved

import borrowspec
from borrowspec.presentation.report.options import BUILT_IN, FORMATS
from borrowspec.spec.library import EXAMPLES

SPEC = f"""{NORMAL}title: Étude à Zürich, θ ≥ 0
constants: {{écart: 1}}
prior: {{structure: {{use: modèle.yaml, with: {{s: écart}}}}}}
"""
STRUCTURE = "borrowspec: 1\nstructure: Modèle\ninputs: {s: Écart type}\nprior: {normal: {mean: 0, sd: s}}\n"
ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": ""}


def run(folder, *arguments, stdout=subprocess.PIPE):
    command = [sys.executable, "-m", "borrowspec", *arguments]
    environment = os.environ | ASCII | {"PYTHONUNBUFFERED": ""}
    return subprocess.run(command, cwd=folder, env=environment, stdout=stdout, stderr=subprocess.PIPE, timeout=120)


@pytest.fixture
def folder(tmp_path):
    saved(tmp_path, SPEC, "essaié.yaml")
    saved(tmp_path, STRUCTURE, "modèle.yaml")
    saved(tmp_path, "{estimate: 4, se: 2}", "données.yaml")
    return tmp_path


def test_accents_in_files_and_settings_survive_the_c_locale(folder):
    done = run(folder, "analyze", "essaié.yaml", "--data", "données.yaml", "--set", "écart=2", "--json")
    assert (done.returncode, done.stderr) == (0, b"")
    output = json.loads(done.stdout)
    assert output["results"]["observed"]["posterior"]["mean"] == pytest.approx(2)
    assert output["fingerprint"] == borrowspec.load(folder / "essaié.yaml", constants={"écart": 2}).fingerprint


def test_a_report_is_written_in_the_c_locale(folder):
    done = run(folder, "report", "essaié.yaml", "--sections", "summary")
    assert (done.returncode, done.stderr) == (0, b"")
    assert "Étude à Zürich, θ ≥ 0" in (folder / "essaié.html").read_text("utf-8")


def test_every_format_is_written_by_a_package_under_a_path_with_accents(folder):
    site = folder / "José"
    package = shutil.copytree(Path(borrowspec.__file__).parent, site / "borrowspec")
    shutil.copytree(BUILT_IN, package / "templates", dirs_exist_ok=True)
    shutil.copytree(EXAMPLES, package / "specs", dirs_exist_ok=True)
    script = (
        "import sys, borrowspec; assert not borrowspec.__file__.isascii(); model = borrowspec.load(sys.argv[1])\n"
        "for name in sys.argv[2:]: model.report(name, sections='summary')"
    )
    reports = [folder / f"appendix.{ending}" for ending in FORMATS]
    environment = os.environ | ASCII | {"PYTHONPATH": str(site), "TMPDIR": str(site)}
    command = [sys.executable, "-c", script, "essaié.yaml", *reports]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, b"")
    assert all(report.stat().st_size > 100 for report in reports)


def test_a_path_typed_on_windows_is_found_anywhere(tmp_path):
    (tmp_path / "own").mkdir()
    saved(tmp_path / "own", STRUCTURE, "modèle.yaml")
    spec = saved(tmp_path, SPEC.replace("use: ", "use: own\\"))
    assert borrowspec.load(spec, constants={"écart": 3}).prior.std() == pytest.approx(3)


@pytest.mark.skipif(os.name != "posix", reason="a closed pipe is EPIPE only here")
@pytest.mark.parametrize("arguments", ["--version", "check essaié.yaml", "analyze essaié.yaml --json"])
def test_a_closed_pipe_ends_the_command_quietly(arguments, folder):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        done = run(folder, *arguments.split(), stdout=pipe)
    assert (done.returncode, done.stderr) == (1, b"")
