"""What a reader who signs the report of several arms or of groups looks for, and where."""

import pytest
from presentation.report.statements import beta, reported
from presentation.report.test_protocols import ARMS, BASKETS, OF_ARMS, arm, cells_after, no_figures  # noqa: F401
from scipy import stats

from borrowspec.presentation.report.document import Document

SIZES, NULLS = {"lung": 10, "skin": 6}, {"lung": 0.1, "skin": 0.2}
APART = {
    "parameter": {"name": "p", "benefit": "higher", "null_value": "p0"},
    "constants": {"size": 10, "p0": 0.1},
    "groups": {"lung": {}, "skin": {"size": 6, "p0": 0.2}},
    **arm("size", beta(1, 1)),
    "success": ["P(p > p0) > 0.9"],
}
THREE_WAYS = {**BASKETS, "futility": ["P(p > 0.5) < 0.2"]}


@pytest.fixture
def drawn(monkeypatch):
    """The figures of a report with their captions, by their keys."""
    figures = {}

    def keep(self, figure, caption, key=None):
        if figure and (figure := figure()):
            figures[key] = figure, " ".join(caption.split())
        return ""

    monkeypatch.setattr(Document, "figure", keep)
    return figures


def designed(spec, *truths):
    return {**spec, "design": {"truth": list(truths), "metrics": ["success"]}}


def test_the_constants_of_the_rule_come_before_the_errors_and_only_once(tmp_path, no_figures):  # noqa: F811
    spec = {**APART, "looks": [{"fraction": 0.5, "futility": ["P(p > p0) < 0.5"]}]}
    text = reported(tmp_path, designed(spec, {"p": "p0"}), "summary,model,design")
    assert cells_after(text, "skin", 3) == ["6", "3", "0.2"]
    assert text.index("| skin |") < text.index("Familywise error, all null")
    assert text.count("the constants that differ") == 1
    assert "informing the others" not in text


def test_success_is_drawn_over_the_truths_that_lie_along_a_line(tmp_path, drawn):
    truths = {"p": "p0"}, {"lung": 0.5, "skin": 0.2}, {"p": "p0 + 0.4"}, {"p": "p0 + 0.1"}
    text = reported(tmp_path, designed(APART, *truths), "design")
    figure, caption = drawn["success-figure"]
    assert "truths 1, 3 and 4" in caption
    for axes, name in zip(figure.axes, SIZES, strict=True):
        n, null = SIZES[name], NULLS[name]
        least = next(y for y in range(n + 1) if stats.beta.sf(null, 1 + y, 1 + n - y) > 0.9)
        x, y = next(line for line in axes.lines if len(line.get_xdata()) == 3).get_data()
        assert x == pytest.approx([null, null + 0.1, null + 0.4])
        assert y == pytest.approx(stats.binom.sf(least - 1, n, x))
    assert "| 2 | 0.5 | 0.2 | 1 |" in text
    assert "share a row" not in text
    counted = drawn["counted-figure"][0].axes
    assert len({(axes.get_xlim(), axes.get_ylim()) for axes in counted}) == 1 < len(counted)


def test_no_curve_joins_truths_of_different_controls(tmp_path, drawn):
    truths = [{"control": control, "delta": delta} for control, delta in ((0.1, 0), (0.2, 0.2), (0.3, 0.4))]
    reported(tmp_path, designed(ARMS, *truths), "design")
    assert "success-figure" not in drawn
    text = reported(tmp_path, designed(ARMS, *truths, {"control": 0.2, "delta": [0, 0.5]}), "design")
    figure, caption = drawn["success-figure"]
    assert len(figure.axes) == 1
    assert "truths 2, 4 and 5" in caption
    assert "share a row" in text


def test_go_consider_and_stop_stand_beside_those_of_each_group_alone(tmp_path, no_figures):  # noqa: F811
    text = reported(tmp_path, THREE_WAYS, "design")
    table = text.split("| Go | Consider | Stop | Go, alone | Consider, alone | Stop, alone |")[1]
    chances = [
        0 if "10" in cell[2:5] and "." not in cell else float(cell) for cell in cells_after(table, "lung", 7)[1:]
    ]
    assert [sum(chances[:3]), sum(chances[3:])] == pytest.approx([1, 1], abs=2e-4)


def test_results_say_what_each_column_holds_and_do_not_judge_a_stopped_group_alone(tmp_path, no_figures):  # noqa: F811
    data = {"lung": {"events": 0, "n": 3, "stopped": "futility"}, "skin": {"events": 6, "n": 6}}
    text = reported(tmp_path, THREE_WAYS, "summary", data)
    assert "stopped earlier for futility (*lung*); go (*skin*)" in text
    assert "every decision of this analysis would be the same" in text
    assert "*For success* is the posterior probability that $p$ is above `target`." in text
    assert "*For futility* is the posterior probability that $p$ is above 0.5." in text
    assert text.index("**Decision rule.**") < text.index("| skin | 6 | 3 | 0.3 |") < text.index("**Planned model.**")
    assert cells_after(text, "Group", 7)[-2:] == ["Decision", ""]


def test_a_tipping_point_that_is_left_out_is_bracketed(tmp_path, no_figures):  # noqa: F811
    spec = {**BASKETS, "success": ["P(p > target) > cut"], "constants": {"target": 0.2, "cut": 0.8}}
    spec["sensitivity"] = {"cut": [0.01, 0.02, 0.99999]}
    text = reported(tmp_path, spec, "sensitivity")
    assert r"*lung* passes from *success* to *no success* between $\mathrm{cut}$ = 0.02 and 0.99999" in text
    assert "A tipping point is" not in text


def test_several_scenarios_are_a_list(tmp_path, no_figures):  # noqa: F811
    scenarios = {name: {"lung": {"events": y}, "skin": {"events": y}} for name, y in (("none", 0), ("many", 5))}
    text = reported(tmp_path, {**APART, "scenarios": scenarios}, "summary")
    assert " - In *none*, no group would succeed." in text
    assert " - In *many*, every group would succeed." in text


def test_groups_that_share_nothing_are_not_compared_with_themselves(tmp_path, no_figures):  # noqa: F811
    data = {"lung": {"events": 3, "n": 10}, "skin": {"events": 3, "n": 6}}
    text = reported(tmp_path, designed(APART, {"p": "p0"}), "summary,results,design", data)
    assert "No group borrows from another." in text
    assert "alone" not in text.lower()


def test_like_comparisons_share_a_panel_of_decisions(tmp_path, drawn):
    spec = {**ARMS, "futility": ["P(delta > 0.3) < 0.2"]}
    reported(tmp_path, designed(spec, {"control": 0.2, "delta": [0, 0.5]}), "design")
    figure, caption = drawn["decisions-figure"]
    assert len(figure.axes) == 2
    assert "some of" not in caption


def test_a_fragile_decision_is_that_of_its_comparison(tmp_path, no_figures):  # noqa: F811
    spec = {**ARMS, "looks": [{"fraction": 0.5, "futility": ["P(delta > 0) < 0.3"]}]}
    data = {"look": 1, "control": {"events": 1, "n": 3}, "low": {"events": 0, "n": 4}, "high": {"events": 4, "n": 4}}
    assert "low would stop for futility if" in reported(tmp_path, spec, data=data)


def test_a_scenario_says_whose_decision_rests_on_borrowing(tmp_path, no_figures):  # noqa: F811
    text = reported(tmp_path, {**ARMS, "scenarios": {"one": OF_ARMS}}, "summary")
    assert "without it, the decision would be *no success* for *high*." in text


def test_a_logit_of_a_groups_constant_is_spelt_as_in_the_spec(tmp_path, no_figures):  # noqa: F811
    spec = {**APART, "prior": {"logit_normal": {"mean": "logit(p0)", "sd": 2}}}
    assert "with mean `logit(p0)`" in reported(tmp_path, spec, "summary")
