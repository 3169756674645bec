"""The signature block and the history of amendments."""

import datetime

import pytest
from presentation.report.readers import WORD, pdf_text, text_of, word_part, word_text
from presentation.report.samples import squeezed

from borrowspec import SpecError, load
from borrowspec.presentation.report.options import FORMATS
from borrowspec.spec.library import EXAMPLES

SPEC = """borrowspec: 1
likelihood: {binomial: {n: 20}}
prior: {beta: {a: 1, b: 1}}
"""
APPROVALS = """  signatures:
    - Trial Statistician
    - {role: "Lead *of* <b>R&D</b> | $x$", name: "Zoë #1, MD"}
  amendments:
    - {version: 1.0, date: 2026-03-02, change: First version}
    - version: 1.10
      date: 14 September 2026
      change: [A weight of 50%, one more look]
      reason: New_data.
      replaces: 3C52 D6EF 0AF5 EB96
"""
BOTH = "amendments,signatures"


def spec(folder, study, text=SPEC):
    path = folder / "spec.yaml"
    path.write_text(f"{text}study:\n{study}" if study else text, "utf-8")
    return load(path)


@pytest.mark.parametrize("details", ["", "  version: 2\n"])
def test_they_leave_the_fingerprint(tmp_path, details):
    assert spec(tmp_path, details + APPROVALS).fingerprint == spec(tmp_path, details).fingerprint
    assert spec(tmp_path, "  version: 3\n" + APPROVALS).fingerprint != spec(tmp_path, details).fingerprint


@pytest.mark.parametrize("ending", FORMATS)
def test_all_is_printed_as_typed(tmp_path, ending):
    model = spec(tmp_path, APPROVALS)
    text = squeezed(text_of(model.report(tmp_path / f"plan.{ending}", sections=BOTH)))
    typed = ("Trial Statistician", "Lead *of* <b>R&D</b> | $x$", "Zoë #1, MD", "1.10", "2026-03-02", "New_data.")
    for part in (*typed, "14 September 2026", "A weight of 50%; one more look", "3c52d6ef0af5"):
        assert squeezed(part) in text
    assert squeezed(f"which has the fingerprint {model.fingerprint}") in text


def test_a_python_date_is_a_date(tmp_path):
    history = [{"version": "1.10", "date": datetime.date(2026, 3, 2), "change": "First"}]
    model = load(
        {"borrowspec": 1, "likelihood": {"binomial": {"n": 20}}, "prior": {"beta": {"a": 1, "b": 1}}}
        | {"study": {"amendments": history}}
    )
    assert "| 1.10 | 2026-03-02 | First |\n" in model.report(tmp_path / "a.md", sections=BOTH).read_text("utf-8")


def test_a_long_history_runs_over_pages_and_a_full_block_keeps_to_one(tmp_path):
    entries = [f"    - {{version: {i}, change: {'words ' * 150} end{i}}}\n" for i in range(7)]
    roles = [f"    - {{role: Role{i}x {'long ' * 18}, name: {'long ' * 20}}}\n" for i in range(12)]
    model = spec(tmp_path, "".join(["  amendments:\n", *entries, "  signatures:\n", *roles]))
    pages = pdf_text(model.report(tmp_path / "plan.pdf", sections=BOTH)).split("\f")
    assert "end6" not in pages[0] and "end6" in "".join(pages)
    [last] = [page for page in pages if "By signing" in page]
    assert "Signatures" in last and all(f"Role{i}x" in last for i in range(12))


def test_in_word_the_rows_are_roomy_blank_and_kept_together(tmp_path):
    path = spec(tmp_path, APPROVALS).report(tmp_path / "plan.docx", sections="signatures")
    _, first, last = word_part(path).iter(f"{WORD}tr")
    assert [word_text(cell).strip() for cell in first.iter(f"{WORD}tc")] == ["Trial Statistician", "", "", ""]
    assert {style.get(f"{WORD}val") for style in first.iter(f"{WORD}pStyle")} == {"TableTextKept"}
    assert int(last.find(f"{WORD}trPr/{WORD}trHeight").get(f"{WORD}val")) > 1440 / 2


def example_with_data(folder, name):
    text = (EXAMPLES / f"{name}.yaml").read_text("utf-8").replace("study:\n", f"study:\n{APPROVALS}")
    return spec(folder, "", text).with_data(EXAMPLES / f"{name}.data.yaml")


def test_the_committee_gets_the_history_and_signs_only_on_request(tmp_path):
    model = example_with_data(tmp_path, "interim_looks")
    text = text_of(model.report(tmp_path / "look.md"))
    assert "History of amendments" in text and "By signing" not in text
    assert "we approve this report" in text_of(model.report(tmp_path / "look.md", sections="signatures"))


def test_results_do_not_take_the_plans_date_for_their_own(tmp_path):
    model = spec(tmp_path, f"  date: 2026-03-02\n{APPROVALS}")
    assert "Date: 2026-03-02" in text_of(model.report(tmp_path / "a.md", sections=BOTH))
    assert "Date of the plan: 2026-03-02" in text_of(
        model.report(tmp_path / "a.md", {"events": 5, "n": 20}, sections=BOTH)
    )


def test_results_of_groups_have_both(tmp_path):
    text = text_of(example_with_data(tmp_path, "basket_trial").report(tmp_path / "a.md", sections=BOTH))
    assert "First version" in text and "we approve this report" in text


@pytest.mark.parametrize(
    ("study", "line", "words"),
    [
        ("  signatures:\n    - {name: A}\n", 6, "'role' is missing"),
        ("  signatures:\n    - ' '\n", 6, "'role' is empty"),
        (f"  signatures:\n    - {'a' * 101}\n", 6, "limit is 100"),
        ("  signatures:\n" + "    - A\n" * 13, 5, "limit is 12"),
        ("  amendments:\n    - {version: 2}\n", 6, "'change' is missing"),
        ("  amendments:\n    - version: 2\n      change: A\n      replaces: v1.0\n", 8, "is no fingerprint"),
    ],
)
def test_mistakes_have_their_line(tmp_path, study, line, words):
    with pytest.raises(SpecError, match=f"spec.yaml:{line}: .*{words}"):
        spec(tmp_path, study)
