"""The figures of the three decisions, of drift and of tipping points hold what closed forms give."""

import numpy as np
import pytest
from presentation.report.statements import BORROWING, UNSIZED, arms, beta, figures_of, normal, reported, robust
from scipy import stats

Z = stats.norm.ppf(0.975)
DECIDING = BORROWING | {"futility": ["P(theta < 1) > 0.5"]}
"""With borrowing the trial goes above sqrt(2) Z - 1, and without it above Z. Both stop below 1."""
GO_ABOVE = {"This design": np.sqrt(2) * Z - 1, "No borrowing": Z}


def design(**keys):
    return {"design": {"metrics": ["success"], **keys}}


def decisions(title, truth):
    go, stop = stats.norm.sf(GO_ABOVE[title] - truth), stats.norm.cdf(1 - truth)
    return go, 1 - go - stop, stop


def curves(axes):
    """Without the lines that only mark a place or a level."""
    return [line for line in axes.lines if line.get_transform() is axes.transData and line.get_linestyle() != "None"]


def notes(axes):
    return {text.get_text() for text in axes.texts}


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def test_the_three_decisions_share_one_table_and_one_figure(tmp_path):
    spec = DECIDING | design(truth={"theta": [2, 0]})
    text = reported(tmp_path, spec, "design")
    assert text.count("| Go | Consider | Stop |") == 1
    for axes in figures_of(tmp_path, spec, "design")["decisions-figure"].axes:
        title = axes.get_title()
        expected = np.array([decisions(title, 0), decisions(title, 2)])
        assert f"| 2 | {title} | " + " | ".join(f"{chance:.4f}" for chance in expected[1]) in text
        assert [bar.get_height() for bar in axes.patches] == pytest.approx(expected.T.ravel())
        assert [bar.get_y() + bar.get_height() for bar in axes.patches] == pytest.approx(expected.cumsum(1).T.ravel())


def test_many_truths_are_stacked_as_areas(tmp_path):
    truths = list(range(-2, 6))
    axes, _ = figures_of(tmp_path, DECIDING | design(truth={"theta": truths}), "design")["decisions-figure"].axes
    corners = axes.collections[1].get_paths()[0].vertices
    for truth in truths:
        go, consider, _ = decisions("This design", truth)
        heights = corners[corners[:, 0] == truth, 1]
        assert (heights.min(), heights.max()) == pytest.approx((go, go + consider))


def test_each_group_has_its_three_decisions(tmp_path):
    spec = {"likelihood": UNSIZED, "prior": "flat", "groups": {"a": {}, "b": {}}}
    spec |= {key: DECIDING[key] for key in ("success", "futility")} | design(truth=[{"a": 0, "b": 2}])
    text = reported(tmp_path, spec, "design")
    assert " | ".join(f"{chance:.4f}" for chance in decisions("No borrowing", 2)) in text
    *_, last = figures_of(tmp_path, spec, "design")["decisions-figure"].axes
    assert [bar.get_height() for bar in last.patches] == pytest.approx(decisions("No borrowing", 2))


def test_one_arm_has_its_error_over_the_null_region(tmp_path):
    spec = BORROWING | design(truth={"theta": 2})
    figure = figures_of(tmp_path, spec, "design")["drift-figure"]
    assert legend(figure) == [*GO_ABOVE, "Nominal level, 0.025"]
    assert notes(figure.axes[0]) == {"null", "history’s mean, 1"}
    for line, boundary in zip(curves(figure.axes[0]), GO_ABOVE.values(), strict=True):
        truths, errors = line.get_data()
        assert truths.max() == 0
        assert errors == pytest.approx(stats.norm.sf(boundary - truths))
    assert "mean, 1. A type I error needs a true value of 0 or less, so it can occur only if" in reported(
        tmp_path, spec, "design"
    )
    sceptical = spec | {"prior": {"role": "historical", **normal(-1, 1)}}
    assert "so it can occur without any drift" in reported(tmp_path, sceptical, "design")


def test_without_history_there_is_no_drift(tmp_path):
    spec = {"likelihood": UNSIZED, "prior": "flat", "success": ["P(theta > 0) > 0.9"]} | design(truth={"theta": 0})
    assert "drift" not in reported(tmp_path, spec, "design")


@pytest.mark.parametrize("worst_case", [{"control": [0, 6]}, False])
def test_a_control_is_drawn_with_its_history(worst_case, tmp_path):
    spec = arms((UNSIZED, "flat"), (UNSIZED, {"role": "historical", **normal(3, 1)}))
    spec |= {"success": ["P(theta > 0) > 0.975"]}
    spec |= design(truth={"theta": [0, 1], "control": [4, 2, 3]}, worst_case=worst_case)
    axes = figures_of(tmp_path, spec, "design")["drift-figure"].axes[0]
    controls, errors = curves(axes)[0].get_data()
    # The estimate is y1 - (y0 + 3) / 2, with a posterior variance of 1.5 and a sampling variance of 1.25.
    assert errors == pytest.approx(stats.norm.sf(Z * np.sqrt(1.5), (controls - 3) / 2, np.sqrt(1.25)), abs=1e-6)
    assert worst_case or controls.tolist() == [2, 3, 4]
    assert notes(axes) == {"history’s mean, 3"}


def test_one_control_value_is_said_to_give_no_curve(tmp_path):
    spec = arms((UNSIZED, "flat"), (UNSIZED, {"role": "historical", **normal(3, 1)}))
    spec |= {"success": ["P(theta > 0) > 0.975"]} | design(truth={"theta": 0, "control": 3}, worst_case=False)
    assert "The type I error is not drawn against it" in reported(tmp_path, spec, "design")


def test_a_rule_with_a_margin_or_early_success_has_no_nominal_level(tmp_path):
    early = {"looks": [{"fraction": 0.5, "success": ["P(theta > 0) > 0.99"]}]}
    margin = {"success": ["P(theta > 0.5) > 0.8"], "parameter": {"null_value": 0}}
    for change in (early, margin):
        figure = figures_of(tmp_path, BORROWING | change | design(truth={"theta": 0}), "design")["drift-figure"]
        assert legend(figure) == list(GO_ABOVE)


def test_a_tipping_point_lies_where_its_own_criterion_meets_the_threshold(tmp_path):
    spec = {
        "constants": {"m": 1},
        "likelihood": UNSIZED,
        "prior": normal("m", 1),
        "success": ["P(theta > -9) > 0.5", "P(theta > 0) > 0.974", "P(theta > 0) > 0.975"],
        "scenarios": {"tips": {"estimate": 1}, "steady": {"estimate": 9}},
        "sensitivity": {"m": [0, 3]},
    }
    (axes,) = figures_of(tmp_path, spec, "sensitivity")["tipping-figure"].axes
    value, threshold = curves(axes)
    m, probability = value.get_data()
    assert len(m) > 15 and set(threshold.get_ydata()) == {0.975}
    assert probability == pytest.approx(stats.norm.cdf((m + 1) / np.sqrt(2)))
    assert axes.lines[-1].get_xydata()[0] == pytest.approx([np.sqrt(2) * Z - 1, 0.975])
    assert notes(axes) == {"planned", "tips at 1.772"}
    assert axes.get_title() == "tips: criterion 3"


def test_a_threshold_that_is_itself_varied_is_a_line_that_rises(tmp_path):
    spec = BORROWING | {"constants": {"cut": 0.9}, "success": ["P(theta > 0) > cut"]}
    spec |= {"scenarios": {"a": {"estimate": 1}}, "sensitivity": {"cut": [0.8, 0.99]}}
    (axes,) = figures_of(tmp_path, spec, "sensitivity")["tipping-figure"].axes
    value, threshold = curves(axes)
    assert threshold.get_ydata() == pytest.approx(threshold.get_xdata())
    assert value.get_ydata() == pytest.approx(stats.norm.cdf(np.sqrt(2)))


def test_a_group_that_tips_has_its_panel(tmp_path):
    spec = {
        "constants": {"w": 0.5},
        "likelihood": {"binomial": {"n": 10}},
        "prior": robust(beta(20, 20), beta(1, 1), weight="w"),
        "groups": {"a": {}, "b": {}},
        "success": ["P(theta > 0.3) > 0.9"],
        "scenarios": {"s": {"a": {"events": 9}, "b": {"events": 4}}},
        "sensitivity": {"w": [0, 1]},
    }
    (axes,) = figures_of(tmp_path, spec, "sensitivity")["tipping-figure"].axes
    w, probability = curves(axes)[0].get_data()
    weights = np.array([w * stats.betabinom(10, 20, 20).pmf(4), (1 - w) / 11])
    tails = [stats.beta(24, 26).sf(0.3), stats.beta(5, 7).sf(0.3)]
    assert axes.get_title() == "b"
    assert probability == pytest.approx(tails @ weights / weights.sum(0))


def test_a_varied_weight_is_said_to_be_one(tmp_path):
    spec = {
        "constants": {"w": 0.7, "spread": 3},
        "likelihood": {"normal": {"sd": 4, "n": 16}},
        "prior": robust(normal(1, 1), normal(0, "spread"), weight="w"),
        "scenarios": {"hoped": {"estimate": 2}},
        "sensitivity": {"w": [0.5, 0.9], "spread": [2, 4]},
    }
    text = reported(tmp_path, spec, "sensitivity")
    assert "= 0.7 as the weight of the component *history*. Here" in text and "= 3. Here" in text
