"""Templates that a user copied from the first release still run, and print the numbers that the built-in ones do."""

from pathlib import Path

import pytest
from typed_specs import EXAMPLES

import borrowspec
from borrowspec.presentation.report.document import Document

RELEASED = Path(__file__).parent / "templates"
OBSERVED = {"treatment": {"events": 30, "n": 78}, "control": {"events": 25, "n": 80}}


@pytest.mark.parametrize(
    ("name", "data"), [("robust_mixture_normal", None), ("crohn", None), ("log_odds_ratio", OBSERVED)]
)
def test_the_released_templates_give_the_same_tables(name, data, tmp_path, monkeypatch):
    monkeypatch.setattr(Document, "figure", lambda *arguments, **keywords: "")
    model = borrowspec.load(EXAMPLES[name], data=data)

    def tables(folder, templates):
        model.report(tmp_path / "report.md", templates=templates, tables=tmp_path / folder)
        files = sorted((tmp_path / folder).iterdir())
        # The released templates have no place for these tables, which shift the numbers of later ones.
        newer = "the-largest-type-i-error", "the-prediction-for-a-new", "at-a-glance"
        return [file.read_bytes() for file in files if not any(title in file.name for title in newer)]

    built_in = tables("built_in", None)
    assert len(built_in) > 5
    assert tables("released", RELEASED) == built_in


def test_the_released_summary_quotes_the_worst_case(tmp_path, monkeypatch):
    monkeypatch.setattr(Document, "figure", lambda *arguments, **keywords: "")
    model = borrowspec.load(EXAMPLES["crohn"])
    path = model.report(tmp_path / "report.md", sections="summary,design", templates=RELEASED)
    text, _, _ = path.read_text("utf-8").partition("## 2 ")
    assert f"{model.design().to_dict()['worst_case']['type_1_error']:.4f}" in text
