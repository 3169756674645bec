"""The `report` command, and the sections Summary, Computation and Still to write."""

import subprocess
import sys
from pathlib import Path

import pytest
from presentation.report.readers import page, text_of
from scipy.special import ndtr

from borrowspec import SpecError, load
from borrowspec.presentation.numbers import Numbers
from borrowspec.presentation.report.document import Document
from borrowspec.presentation.report.markup import Markup

SPEC = """\
borrowspec: 1
title: "A *trial* of <b>β</b> & $5"   # as typed
study: {protocol: AB-1, version: 2, authors: [Statistics, Clinical], estimand: "The mean #1 | change"}
constants: {w: 0.8}
likelihood: {normal: {sd: 10, n: 25}}
prior:
  components:
    "old_*trial*": {role: historical, weight: w, normal: {mean: 10, variance: 1}, rationale: Same endpoint.}
    "=vague": {role: protective, normal: {mean: 10, variance: 25}}
success: [P(theta > 9) > 0.9]
scenarios:
  "severe | $x$": {estimate: 18}
"""
OWN = ["summary", "computation", "still_to_write"]


@pytest.fixture
def spec(tmp_path):
    (tmp_path / "trial.yaml").write_text(SPEC, "utf-8")
    return tmp_path / "trial.yaml"


def by_hand(estimate, variance):
    """The historical weight, and P(theta > 9)."""
    terms, tails = [], []
    for weight, prior in ((0.8, 1), (0.2, 25)):
        total = prior + variance
        terms.append(weight * total**-0.5 * 2.718281828459045 ** (-((estimate - 10) ** 2) / (2 * total)))
        tails.append(ndtr((1 + (estimate - 10) * prior / total) / (prior * variance / total) ** 0.5))
    return terms[0] / sum(terms), (terms[0] * tails[0] + terms[1] * tails[1]) / sum(terms)


def command(*arguments, cwd):
    arguments = [sys.executable, "-m", "borrowspec", "report", *arguments]
    return subprocess.run(arguments, cwd=cwd, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("format", ["html", "md", "docx", "pdf", "tex"])
def test_the_whole_plan_in_each_format(spec, format):
    model = load(spec)
    text = text_of(model.report(spec.with_suffix(f".{format}")))
    weight, probability = by_hand(18, 4)
    for expected in (f"{weight:.4f}", f"{probability:.4f}", model.fingerprint, "Protocol: AB-1", "# as typed"):
        assert expected in text
    for label in ("A *trial* of <b>", "The mean #1 | change", "old_*trial*", "severe | $x$"):
        assert label in text
    assert "a part of the full report" not in text and "Decision:" not in text


def test_results_give_the_decision_and_the_actual_size(spec):
    model = load(spec)
    text = text_of(model.report(spec.with_suffix(".md"), {"estimate": 7, "n": 20}, sections="summary"))
    assert "Results of the planned analysis" in text and model.fingerprint in text
    assert "the trial does not succeed" in text and f"{by_hand(7, 5)[1]:.4f}" in text.partition("for success")[2][:30]
    assert "has 20 patients" in text and "where the plan has 25 patients" in text


def test_data_of_the_planned_size_are_no_departure(spec):
    text = text_of(load(spec, data={"estimate": 14, "n": 25}).report(spec.with_suffix(".md"), sections="summary"))
    assert "the trial succeeds" in text and "differ from the plan" not in text


def test_interim_data_get_no_decision(spec):
    model = load(spec, data={"estimate": 14, "n": 10, "interim": True})
    text = text_of(model.report(spec.with_suffix(".md"), sections="summary"))
    assert "no verdict" in text and "Decision:" not in text


def test_still_to_write_asks_only_for_what_is_missing(spec):
    asked = page(load(spec).report(spec.with_suffix(".md"), sections="still-to-write"))
    keys = ["study.why_borrow", "study.comparability", "study.excluded_sources", "source", "rationale"]
    assert [code.text for code in asked.select("code")] == keys
    assert [name.text for name in asked.select("em")] == ["old_*trial*", "=vague"]


def test_a_complete_spec_has_nothing_still_to_write(tmp_path):
    study = {"estimand": "a", "why_borrow": "b", "comparability": "c", "excluded_sources": []}
    prior = {"normal": {"mean": 0, "sd": 1}, "role": "historical", "rationale": "d", "source": "e"}
    model = load({"borrowspec": 1, "study": study, "likelihood": {"normal": {"se": 1}}, "prior": prior})
    headings = page(model.report(tmp_path / "a.md", sections=OWN)).select("h2")
    assert [heading.text for heading in headings] == ["1 Summary", "2 Computation"]


def test_computation_tells_closed_forms_from_integrals(tmp_path):
    prior = {"normal": {"mean": 0, "sd": 1}, "link": {"spike": 0.5, "precision": "kappa"}}
    spec = {"borrowspec": 1, "likelihood": {"normal": {"se": 1}}, "prior": prior, "scenarios": {"a": {"estimate": 3}}}
    model = load(spec | {"hyperparameters": {"kappa": {"gamma": {"shape": 2, "rate": 1}}}})
    spike, slab = page(model.report(tmp_path / "a.md", sections="computation")).select("tbody tr")
    assert [cell.text for cell in spike.select("td")] == ["spike", "closed form", "—"]
    assert r"integrated over $\kappa$" in slab.text and "10⁻" in slab.text


def test_a_failed_identity_is_not_passed_over(spec, monkeypatch):
    failed = [{"name": "The weights sum to one", "verdict": "failed"}]
    monkeypatch.setattr("borrowspec.presentation.report.sections.computation.check_identities", lambda trials: failed)
    text = text_of(load(spec).report(spec.with_suffix(".md"), sections="computation"))
    assert "must not be relied on. The weights sum to one." in text


def test_the_command_writes_html_named_after_the_spec(spec):
    (folder := spec.parent / "elsewhere").mkdir()
    done = command(str(spec), "--sections", "summary", "--digits", "6", "--set", "w=4/5", "--tables", "t", cwd=folder)
    assert done.returncode == 0, done.stderr
    text = text_of(folder / "trial.html")
    assert f"{by_hand(18, 4)[0]:.6f}" in text and "w = 4/5" in text and "Computation" not in text
    assert len(list((folder / "t").glob("*.csv"))) == 2


def test_a_changed_spec_is_refused(spec):
    done = command(spec.name, "--expect", "0" * 64, cwd=spec.parent)
    assert (done.returncode, list(spec.parent.iterdir())) == (2, [spec])


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.doc", {}, r"end the name with \.html, \.md, \.docx, \.pdf or \.tex"),
        ("absent/a.md", {}, "there is no folder"),
        ("a.md", {"sections": "sumary"}, "write 'summary'"),
        ("a.md", {"sections": "design"}, "nothing for these sections"),
        ("a.md", {"digits": 12}, "write 2 to 8"),
        ("a.md", {"templates": "absent"}, "no template here"),
        ("a.pdf", {"fonts": ["absent.ttf"]}, "no such file"),
        ("a.pdf", {"fonts": [__file__]}, "cannot be read as a font"),
        ("a.pdf", {"reference_doc": __file__}, "styles a Word file"),
    ],
)
def test_a_bad_option_is_refused(spec, name, options, message):
    with pytest.raises(SpecError, match=message):
        load(spec).report(spec.parent / name, **options)
    assert list(spec.parent.iterdir()) == [spec]


def test_an_input_is_never_replaced_and_nothing_else_is_written(spec):
    spec = spec.rename(spec.with_suffix(".md"))
    with pytest.raises(SpecError, match="is an input"):
        load(spec).report(spec, sections="summary", tables=spec.parent / "tables")
    assert spec.read_text("utf-8") == SPEC and list(spec.parent.iterdir()) == [spec]


def test_an_adjusted_model_claims_only_the_accuracy_of_its_rule(tmp_path):
    model = load(Path(__file__).parents[3] / "specs/covariate_adjusted.yaml")
    text = model.report(tmp_path / "report.md", sections="computation").read_text(encoding="utf-8")
    assert "estimated error of at most 0.0001" in text and "accurate to" not in text


def test_a_note_stays_one_paragraph():
    document = Document("md", Numbers(), place_image=None)
    assert "One.\nTwo." in document.table("A caption.", ["a"], [[1]], note=Markup("One.\n\nTwo.\n"))
