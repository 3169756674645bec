"""What the plan, the terminal and `diff` say of the worst case, and of the values that are solved for."""

import numpy as np
import pytest
from presentation.report.statements import UNSIZED, arms, beta, figures_of, normal, printed, reported
from scipy import stats

import borrowspec

Z = stats.norm.ppf(0.975)
BORROWING = arms((UNSIZED, normal(0, 1e6)), (UNSIZED, normal(0, 1))) | {"success": ["P(theta > 0) > 0.975"]}


def error_at(control):
    """The difference of the posterior means has mean control / 2 and variance 5 / 4. The posterior's is 3 / 2."""
    return stats.norm.sf(Z * np.sqrt(1.5), control / 2, np.sqrt(1.25))


def design(**keys):
    return {"design": {"metrics": ["success"], **keys}}


def test_an_error_that_still_rises_is_given_as_at_least(tmp_path, capsys):
    spec = BORROWING | design(truth={"theta": 0, "control": 0}, worst_case={"control": [-1, 2]})
    text = reported(tmp_path, spec, "summary,design")
    said = (
        rf"The largest type I error is at least {error_at(2):.4f}: it reaches that at $\theta$ = 0 and a true control"
    )
    assert f"worst control in −1 to 2 | at least {error_at(2):.4f} |" in text
    assert said in text and "an end of the range searched, −1 to 2, and it may be higher beyond" in text
    assert f"in -1 to 2 at least {error_at(2):.4f}" in printed(capsys, tmp_path, "design", spec)


def test_a_truth_beyond_the_range_is_not_hidden_by_the_worst_case(tmp_path):
    spec = BORROWING | design(truth={"theta": 0, "control": 3}, worst_case={"control": [-1, 2]})
    assert f"this design’s type I error is higher: {error_at(3):.4f}." in reported(tmp_path, spec, "summary,design")


def test_one_control_value_is_not_called_a_worst_case(tmp_path):
    text = reported(tmp_path, BORROWING | design(truth={"theta": 0, "control": 1}), "summary,design")
    assert "No other control value was searched" in text and "maximum over all" not in text


def test_the_summary_quotes_the_peak_and_not_the_grid(tmp_path):
    sizes = {"binomial": {"n": 4}}
    spec = arms((sizes, beta(1, 1)), (sizes, beta(1, 1))) | {"success": ["mean(theta) > 0.6"]}
    spec |= design(truth={"theta": 0, "control": 0.1})
    # Only 4 events against none succeed, so the error is p^4 (1 - p)^4.
    summary, _, _ = reported(tmp_path, spec, "summary,design").partition("## 2 ")
    assert f"worst control in 0 to 1 | {0.5**8:.4f} |" in summary and "at a true control value of 0.5" in summary
    curve, peak = figures_of(tmp_path, spec, "design")["drift-figure"].axes[0].lines
    controls = curve.get_xdata()
    assert curve.get_ydata() == pytest.approx((controls * (1 - controls)) ** 4, abs=1e-9)
    assert peak.get_xydata()[0] == pytest.approx([0.5, 0.5**8], rel=1e-4)


def test_a_search_in_the_worst_case(tmp_path, capsys):
    search = {"vary": "cut", "within": [0.9, 0.9999], "type_1_error": 0.05, "truth": "worst_case"}
    spec = BORROWING | {"constants": {"cut": 0.975}, "success": ["P(theta > 0) > cut"]}
    spec |= design(worst_case={"control": [-1, 2]}, solve={"threshold": search})
    cut = stats.norm.cdf((1 + np.sqrt(1.25) * stats.norm.isf(0.05)) / np.sqrt(1.5))
    text = reported(tmp_path, spec, "design")
    assert "a type I error of at most 0.05 in the worst case" in text and "higher beyond it" in text
    assert f"= {cut:.5f}"[:-1] in text
    assert "at a true control value of 2)" in printed(capsys, tmp_path, "design", spec)


def test_the_smallest_size_with_its_own_threshold_and_its_neighbours(tmp_path, capsys):
    solve = {
        "threshold": {"vary": "cut", "within": [0.9, 0.999], "type_1_error": 0.025, "truth": {"theta": 0}},
        "size": {"vary": "m", "within": [20, 45], "power": 0.8, "truth": {"theta": 0.5}, "given": "threshold"},
    }
    spec = {"constants": {"cut": 0.9, "m": 5}, "likelihood": {"normal": {"sd": 1, "n": "m"}}, "prior": normal(0, 1e6)}
    spec |= {"success": ["P(theta > 0) > cut"]} | design(solve=solve)
    text = reported(tmp_path, spec, "design")
    assert "is solved afresh, as under *Threshold*" in text and "is $m$ = 32, with" in text
    for size, meets in ((31, "no"), (32, "yes")):
        assert f"| {stats.norm.cdf(np.sqrt(size) / 2 - Z):.4f} | {meets} |" in text
    assert "m = 32, with cut solved afresh as 0.975" in printed(capsys, tmp_path, "design", spec)


def test_a_list_of_truths_is_not_told_as_all_their_combinations(tmp_path):
    truths = [{"theta": 4, "control": 0}, {"theta": 5, "control": 1}]
    search = {"vary": "cut", "within": [0.5, 0.9], "type_1_error": 0.9999, "truth": truths}
    spec = BORROWING | {"constants": {"cut": 0.975}, "success": ["P(theta > 0) > cut"]}
    text = reported(tmp_path, spec | design(solve={"a": search}, worst_case=False), "design")
    assert r"at $\theta$ = 4 and a true control value of 0, and at $\theta$ = 5 and a true control value of 1" in text


def test_diff_of_the_range_of_the_worst_case():
    old, new = (
        borrowspec.load({"borrowspec": 1, **BORROWING, **design(truth={"theta": 0, "control": 0}, worst_case=worst)})
        for worst in ({"control": [0, 1]}, {"control": [0, 2]})
    )
    amendment = old.diff(new).to_dict()
    assert [change["subject"] for change in amendment["changes"]] == ["design, worst case"]
    changed = {
        effect["quantity"]: (effect["old"], effect["new"]) for effect in amendment["effects"] if effect["changed"]
    }
    assert changed == {"type I error": pytest.approx((error_at(1), error_at(2))), "control": (1, 2)}
    assert not any(effect["quantity"] == "expected size" for effect in amendment["effects"])


@pytest.mark.parametrize(
    ("vary", "within", "plain_constants", "is_shared"),
    [("alpha", [0.001, 0.1], {}, True), ("alpha", [0.001, 0.1], {"alpha": 0.05}, False), ("centre", [0, 3], {}, False)],
)
def test_a_shared_threshold_gets_a_caution(tmp_path, capsys, vary, within, plain_constants, is_shared):
    solve = {"limit": {"vary": vary, "within": within, "type_1_error": 0.025, "truth": {"theta": 0}}}
    spec = {
        "constants": {"alpha": 0.01, "cut": "1 - alpha", "centre": 1},
        "likelihood": UNSIZED,
        "prior": {"role": "historical", **normal("centre", 1)},
        "alternatives": {"no_borrowing": {"prior": "flat", "constants": plain_constants}},
        "success": ["P(theta > 0) > cut"],
        **design(truth={"theta": [0, 3]}, solve=solve),
    }
    caution = "is not calibrated on its own"
    assert reported(tmp_path, spec, "summary,design").count(caution) == (2 if is_shared else 0)
    text = printed(capsys, tmp_path, "design", spec)
    assert (caution in text) == is_shared
    assert f"All else here is for {vary} = {spec['constants'][vary]}, as planned" in text
