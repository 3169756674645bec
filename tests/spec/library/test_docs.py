"""The reference of priors is current, and the tutorial on structures prints what it shows."""

import re
import runpy
from pathlib import Path

import pytest
import sympy
from scipy.stats import betabinom
from typed_specs import command, saved

import borrowspec

DOCS = Path(__file__).parents[3] / "docs"
TUTORIAL = (DOCS / "structures.md").read_text(encoding="utf-8")
SESSIONS = re.findall(r"```console\n\$ borrowspec (.*)\n([^`]*)```", TUTORIAL)


@pytest.fixture
def files(tmp_path, monkeypatch):
    for text, name in re.findall(r"(?s)```yaml\n(# (\S+)\n.*?)```", TUTORIAL):
        saved(tmp_path, text, name)
    monkeypatch.chdir(tmp_path)


@pytest.mark.skipif(not sympy.__version__.startswith("1.14"), reason="other versions order the terms differently")
def test_the_reference_of_priors_is_current():
    page = runpy.run_path(str(DOCS / "write_priors.py"))["page"]()
    assert (DOCS / "priors.md").read_text(encoding="utf-8") == page, "run python docs/write_priors.py"


@pytest.mark.parametrize(("arguments", "shown"), SESSIONS, ids=[arguments for arguments, _ in SESSIONS])
def test_the_tutorial_prints_what_it_shows(arguments, shown, files, capsys):
    done = command(capsys, *arguments.split())
    assert set(shown.splitlines()) <= set((done.out + done.err).splitlines())


def test_the_tutorials_structure_is_the_prior_that_it_describes(files):
    assert len(SESSIONS) == 3
    historical, protective = 0.8 * betabinom.pmf(28, 40, 13, 29), 0.2 / 41
    mean = (historical * 41 / 82 + protective * 29 / 42) / (historical + protective)
    assert borrowspec.load("guarded-trial.yaml").posterior(events=28).mean() == pytest.approx(mean, abs=1e-9)
