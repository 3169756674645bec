import json
import shutil

import pytest
from audit.audited import SPECS
from typer.testing import CliRunner

from borrowspec import SpecError
from borrowspec.cli import app

SPEC, CLAIMS = SPECS / "robust_mixture_normal.yaml", SPECS / "workshop_numbers.claims.yaml"


def run(*arguments):
    """With no time for the recomputation, unless the arguments allow some."""
    return CliRunner().invoke(app, ["audit", str(SPEC), "--seconds", "0", *map(str, arguments)], catch_exceptions=False)


def test_the_example_claims_hold_three_misprints():
    done = run("--claims", CLAIMS, "--json")
    findings = json.loads(done.stdout)
    wrong = {item["value"]: item["explanation"] for item in findings["claims"] if item["verdict"] == "differs"}
    assert (done.exit_code, findings["passed"]) == (1, False)
    assert list(wrong) == ["0.01207", "0.0461", "0.9539"]
    assert all("last digit" in explanation for explanation in wrong.values())


def test_a_spec_alone_passes():
    done = CliRunner().invoke(app, ["audit", str(SPECS / "spike_and_slab.yaml")], catch_exceptions=False)
    assert done.exit_code == 0
    assert "The audit passed" in done.stdout
    assert "Not checked" in done.stdout


def test_an_unchecked_decisive_number_ends_with_status_3_and_is_named_everywhere(tmp_path):
    done, findings = run("-o", tmp_path / "audit.md"), json.loads(run("--json").stdout)
    decisive = [item for item in findings["not_checked"] if item["decisive"]]
    assert (done.exit_code, findings["passed"], findings["outcome"]) == (3, False, "incomplete")
    for text in (done.stdout, (tmp_path / "audit.md").read_text("utf-8")):
        words = " ".join(text.replace("\\", "").split())
        assert all(part in words for part in ("did not pass", "a decision rests on them", "time ran out"))
        assert decisive[0]["quantity"] in words


def test_the_findings_are_written_as_a_document_with_text_as_text(tmp_path):
    claims = tmp_path / "claims.yaml"
    claims.write_text(CLAIMS.read_text("utf-8").replace("Workshop notes", "<b>Notes</b>"), "utf-8")
    done = run("--claims", claims, "-o", tmp_path / "audit.html")
    page = (tmp_path / "audit.html").read_text("utf-8")
    assert done.exit_code == 1
    assert "0.0461" in done.stdout
    assert all(words in page for words in ("found differences", "0.01207", "last digit", "&lt;b&gt;Notes"))


def test_the_claims_file_is_never_overwritten(tmp_path):
    claims = shutil.copy(CLAIMS, tmp_path / "claims.md")
    with pytest.raises(SpecError, match="is an input"):
        run("--claims", claims, "-o", claims)
    assert claims.read_bytes() == CLAIMS.read_bytes()
