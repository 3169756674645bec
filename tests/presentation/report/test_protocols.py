"""The report of a trial with several arms or with groups."""

import math
import re

import pytest
from presentation.report.readers import page, text_of
from presentation.report.statements import beta, normal, reported, robust
from presentation.report.test_json_paths import EXACT, formatted, numbers_in, typed_in  # noqa: F401
from scipy import integrate, stats

import borrowspec
from borrowspec.presentation.numbers import Numbers
from borrowspec.presentation.report.document import Document
from borrowspec.presentation.report.figures.forests import Forest, ForestRow
from borrowspec.presentation.tables.protocols.design import spanned
from borrowspec.presentation.words.protocols import names_words
from borrowspec.results.priors import StudyEstimate
from borrowspec.results.simulated import Simulated


def arm(n, prior):
    return {"likelihood": {"binomial": {"n": n}}, "prior": prior}


ARMS = {
    "parameter": {"name": "delta", "benefit": "higher"},
    "constants": {"w": 0.8},
    "arms": {
        "control": arm(6, robust(beta(6, 24), beta(1, 1), "w")),
        "low": arm(8, beta(1, 1)),
        "high": arm(8, beta(1, 1)),
    },
    "success": ["P(delta > 0) > 0.95"],
}
OF_ARMS = {"control": {"events": 1, "n": 6}, "low": {"events": 2, "n": 8}, "high": {"events": 5, "n": 8}}
GROUPS = {
    "parameter": {"name": "theta", "scale": "log", "benefit": "lower"},
    "constants": {"error": 0.3, "cut": 0.95},
    "groups": {"young": {}, "old": {"error": 0.2, "cut": 0.9}},
    "hyperparameters": {"mu": normal(0, 1)},
    "likelihood": {"normal": {"se": "error"}},
    "prior": normal("mu", 0.25),
    "success": ["P(theta < 0) > cut"],
}
OF_GROUPS = {"young": {"estimate": -0.4, "se": 0.3}, "old": {"estimate": -0.6, "se": 0.2}}
BASKETS = {
    "parameter": {"name": "p", "benefit": "higher", "null_value": 0.2},
    "constants": {"target": 0.2},
    "groups": {"lung": {}, "skin": {"target": 0.3}},
    "hyperparameters": {"mu": normal(0, 1.5)},
    "likelihood": {"binomial": {"n": 6}},
    "prior": robust({"logit_normal": {"mean": "mu + logit(target)", "sd": 0.4}}, beta(1, 1)),
    "success": ["P(p > target) > 0.8"],
    "looks": [{"size": 3, "futility": ["P(p > 0.2) < 0.4"]}],
    "scenarios": {"hoped": {"lung": {"events": 3}, "skin": {"events": 4}}},
    "design": {"truth": {"lung": 0.2, "skin": [0.2, 0.6]}, "metrics": ["success"]},
}


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr(Document, "figure", lambda *arguments, **keywords: "")


def cells_after(text, start, count):
    return [cell.strip() for cell in text.split(f"| {start} |", 1)[1].split("|")[:count]]


def beats(events, control_events):
    """The probability that an arm of 8 is above a control of 6, both under uniform priors."""
    own, control = stats.beta(1 + events, 9 - events), stats.beta(1 + control_events, 7 - control_events)
    return integrate.quad(lambda x: control.pdf(x) * own.sf(x), 0, 1)[0]


def test_a_plan_leads_with_the_errors_with_and_without_borrowing(tmp_path, no_figures):
    spec = {**ARMS, "design": {"truth": {"control": 0.2, "delta": [0, 0.5]}, "metrics": ["success"]}}
    text = reported(tmp_path, spec, "summary,design")

    def any_succeeds(rate):
        chances = [sum(stats.binom.pmf(y, 8, rate) for y in range(9) if beats(y, c) > 0.95) for c in range(7)]
        return sum(stats.binom.pmf(c, 6, 0.2) * (1 - (1 - chance) ** 2) for c, chance in enumerate(chances))

    assert cells_after(text, "Familywise error, all null", 3)[2] == f"{any_succeeds(0.2):.4f}"
    assert cells_after(text, "Power to find any real effect", 3)[2] == f"{any_succeeds(0.7):.4f}"
    order = ["Decision rule", "Familywise error, worst case", "Patients borrowed, control", "**Model.**"]
    assert sorted(order, key=text.index) == order
    assert "none is simulated" in text


def test_results_say_whose_decision_rests_on_borrowing(tmp_path, no_figures):
    assert beats(5, 1) < 0.95
    text = reported(tmp_path, ARMS, "summary,results", OF_ARMS)
    assert "1 of 2 comparisons succeeds: *high*" in text
    assert "without it, the decision would be *no success* for *high*" in text
    assert f"| {beats(5, 1):.4f} | no success |" in text


def test_groups_of_a_log_ratio_are_told_in_ratios(tmp_path, no_figures):
    text = reported(tmp_path, GROUPS, "summary,results", OF_GROUPS)
    # Given the other group, the mean is normal, and so is this group's prior.
    other = 0.2**2 + 0.25**2
    mean, variance = -0.6 / (1 + other), other / (1 + other) + 0.25**2
    borrowing = (mean * 0.09 - 0.4 * variance) / (0.09 + variance)
    alone = -0.4 * 1.0625 / (1.0625 + 0.09)
    _, median, _, _, decision = cells_after(text, "young", 5)
    median_alone, _, _, decision_alone = cells_after(
        text.split("The same with each group analysed alone")[1], "young", 4
    )
    assert (median, median_alone) == (f"{math.exp(borrowing):.4f}", f"{math.exp(alone):.4f}")
    assert (decision, decision_alone) == ("success", "no success")
    assert "exceeds `cut`" in text


def test_the_report_at_a_look_says_who_stops(tmp_path, no_figures):
    spec = {**ARMS, "looks": [{"fraction": [0.25, 0.5], "futility": ["P(delta > 0) < 0.5"]}]}
    spec["arms"] = {**spec["arms"], "control": arm(8, robust(beta(6, 24), beta(1, 1), "w")), "old": arm(8, beta(1, 1))}
    data = {"look": 2, "control": {"events": 2, "n": 4}, "low": {"events": 0, "n": 4}, "high": {"events": 4, "n": 4}}
    text = reported(tmp_path, spec, data={**data, "old": {"events": 0, "n": 2, "stopped": "futility"}})
    for said in ("**Stop for futility:** *low*.", "**Continue:** *high*.", "**Stopped earlier for futility:** *old*."):
        assert said in text
    assert "the trial continues" in text
    assert "Derivation" not in text


@pytest.mark.parametrize(
    "spec",
    [
        {
            **ARMS,
            "scenarios": {"one": OF_ARMS},
            "sensitivity": {"w": [0.1, 0.5, 0.9]},
            "alternatives": {"wary": {"constants": {"w": 0.3}}},
            "design": {"truth": {"control": 0.25, "low": 0.25, "high": 0.75}},
        },
        BASKETS,
    ],
    ids=["arms", "groups"],
)
def test_every_printed_number_is_in_the_json(spec, tmp_path, formatted, no_figures):  # noqa: F811
    text = reported(tmp_path, spec)
    model = borrowspec.load({"borrowspec": 1, **spec})
    known = [*numbers_in([model.analyze().to_dict(), model.design().to_dict()]), *typed_in(spec), *EXACT, 2, 3]
    assert len(formatted) > 50
    unknown = {
        value: at for value, at in formatted.items() if not any(math.isclose(value, k, rel_tol=1e-12) for k in known)
    }
    assert unknown == {}
    if "groups" in spec:
        assert "There is no worst case for groups" in text
        assert "The error under a mixed truth can exceed that with every group null" in text
        assert "The same, futility obeyed" in text
        assert "Probability of being exchangeable" in text
        assert cells_after(text, "skin", 2) == ["6", "3"]


def test_twelve_groups_take_one_row_each(tmp_path, no_figures):
    names = [f"g{n}" for n in range(3, 15)]
    spec = {
        "parameter": {"name": "p", "benefit": "higher", "null_value": 0.2},
        "constants": {"size": 5},
        "groups": {name: {"size": int(name[1:])} for name in names},
        **arm("size", beta(1, 1)),
        "success": ["P(p > 0.2) > 0.9"],
        "design": {"truth": {"p": [0.2, 0.4, 0.6]}, "metrics": ["success"]},
    }
    text = reported(tmp_path, spec, "design")
    errors = []
    for n in range(3, 15):
        least = next(y for y in range(n + 1) if stats.beta.sf(0.2, 1 + y, 1 + n - y) > 0.9)
        errors.append(stats.binom.sf(least - 1, n, 0.2))
        cells = cells_after(text, f"g{n}", 6)
        assert cells[0::2] == ["0.2†", "0.4", "0.6"]
        assert [float(cell) for cell in cells[1::2]] == pytest.approx(
            stats.binom.sf(least - 1, n, [0.2, 0.4, 0.6]), abs=6e-5
        )
    assert f"| Familywise error | | {1 - math.prod(1 - error for error in errors):.4f} |" in text
    assert "a null group can borrow" not in text


@pytest.mark.parametrize("ending", ["md", "html", "docx", "pdf"])
def test_names_stay_text(ending, tmp_path):
    name = "=1+1 <b>*x*</b> $y$ #z | `q` [a](b)"
    spec = {**ARMS, "arms": {"control": ARMS["arms"]["control"], name: arm(8, beta(1, 1))}}
    data = {"control": OF_ARMS["control"], name: {"events": 8, "n": 8}}
    path = tmp_path / f"report.{ending}"
    borrowspec.load({"borrowspec": 1, **spec}, data=data).report(path, sections="summary", tables=tmp_path / "tables")
    assert text_of(path).count(name) >= (2 if ending == "pdf" else 3)
    if ending in ("md", "html"):
        assert not page(path).find_all("b")
    tables = [table.read_text("utf-8-sig") for table in (tmp_path / "tables").iterdir()]
    assert [f"'{name}" in table for table in tables] == [True, True]


def test_a_forest_has_every_name_whole_and_inside_its_figure():
    names = ["W" * 80, "a long name with several words, that goes on and on", *(f"g{n}" for n in range(40))]
    rows = [ForestRow(name, StudyEstimate(1, 0.5, 2), StudyEstimate(1, 1e-9, None), 1) for name in names]
    forest = Forest(rows, StudyEstimate(1, 0.9, 1.1), "Ratio", "Alone", is_ratio=True)
    figures = [forest.figure(part) for part in forest.parts()]
    labels = [text for figure in figures for text in figure.axes[0].texts if text.get_text() != "All groups pooled"]
    assert ["".join(label.get_text().split()) for label in labels] == ["".join(name.split()) for name in names]
    assert all(label.get_window_extent().x0 >= 0 for label in labels)
    assert all(figure.get_figheight() < 9 for figure in figures)
    assert len({figure.axes[0].get_xlim() for figure in figures}) == 1 < len(figures)


def test_many_names_are_shortened_only_where_they_follow_one_another():
    names = [f"g{n}" for n in range(1, 31)]
    assert names_words([*names[:15], "g20", "g21"], names) == "g1 to g15, g20 and g21"
    assert names_words(["head and neck", "lung"]) == "head and neck / lung"


def test_a_range_does_not_start_at_a_bound_above_its_end():
    cells = [Numbers().prob(Simulated(value, error, 1000)) for value, error in ((0, 0), (0.006, 0.002))]
    assert spanned(cells) == "up to 0.006"


def test_templates_that_the_report_does_not_use_are_refused(tmp_path):
    (tmp_path / "summary.md.j2").write_text("Mine")
    model = borrowspec.load({"borrowspec": 1, **ARMS})
    with pytest.raises(borrowspec.SpecError, match="uses none of these templates"):
        model.report(tmp_path / "report.md", sections="summary", templates=tmp_path)
    (tmp_path / "protocol_summary.md.j2").write_text("Mine, with {{ count }} {{ nouns }}")
    assert (
        "Mine, with 2 comparisons"
        in model.report(tmp_path / "r.md", sections="summary", templates=tmp_path).read_text()
    )


def test_only_the_derivation_has_numbered_equations(tmp_path, no_figures):
    """The audit numbers those, and would have no verdict for another."""
    text = reported(tmp_path, ARMS, "results,influence", OF_ARMS)
    assert r"V_{\mathrm{without}}" in text
    assert not re.search(r"\\qquad \(\d+\)", text)
