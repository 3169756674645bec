"""A criterion on a posterior mean, in every part of `analyze`, against closed forms."""

import numpy as np
import pytest
from numeric_specs import result_of, spec_of
from presentation.report.statements import arms, beta, normal, printed, robust
from pytest import approx
from scipy import optimize, stats

import borrowspec

ROBUST = spec_of(
    constants={"w": 0.5, "bound": 1.5},
    likelihood={"normal": {"se": 1}},
    prior=robust(normal(1, 0.5), normal(0, 3), "w"),
    derived={"ratio": "exp(theta)"},
    success=["mean(ratio) > bound"],
    scenarios={"weak": {"estimate": -0.3}},
    sensitivity={"w": [0, 1], "bound": [1, 3]},
    sensitivity_map={"w": [0, 1], "bound": [1, 2]},
)


def mean_of_ratio(weight, estimate=-0.3):
    means, variances = np.array([1, 0]), np.array([0.25, 9])
    joint = np.array([weight, 1 - weight]) * stats.norm.pdf(estimate, means, np.sqrt(variances + 1))
    after = variances / (variances + 1)
    return joint @ np.exp(after * (means / variances + estimate) + after / 2) / joint.sum()


def test_every_result_has_the_mean_of_the_derived_quantity():
    output = borrowspec.load(ROBUST).analyze()
    result = output["results"]["weak"]
    assert result["criteria"] == [{"mean": approx(mean_of_ratio(0.5)), "met": True}]
    assert result["borrowing"]["criteria_without_borrowing"] == [{"mean": approx(mean_of_ratio(0)), "met": False}]
    assert result["workings"]["components"]["history"]["criteria"][0]["mean"] == approx(mean_of_ratio(1))
    assert output["prior"]["criteria"][0]["mean"] == approx((np.exp(1.125) + np.exp(4.5)) / 2)
    assert result["tipping"] == {
        "w": approx([optimize.brentq(lambda w: mean_of_ratio(w) - 1.5, 0, 1)], abs=1e-7),
        "bound": approx([mean_of_ratio(0.5)], abs=1e-7),
    }
    tables = output["sensitivity_map"]["results"]["weak"]
    assert np.array(tables["criterion_mean"])[:, 0] == approx([mean_of_ratio(0), mean_of_ratio(1)])
    assert tables["success"] == [[True, False], [True, True]] and tables["probability"] == [[None] * 2] * 2


def test_the_terminal_names_the_mean(capsys, tmp_path):
    text = printed(capsys, tmp_path, "analyze", ROBUST)
    assert f"weak success {mean_of_ratio(0.5):.3f}" in text
    assert "mean(ratio), with * for success" in text and f"*{mean_of_ratio(1):.3f}" in text and "P(mean" not in text


def test_the_mean_of_a_ratio_is_that_of_the_ratio_itself():
    """The mean of 1 / p is (a + b - 1) / (a - 1), and exists only if a exceeds 1."""
    counts = {"binomial": {"n": 10}}
    spec = spec_of(
        **arms((counts, beta(1, 1)), (counts, {"role": "historical", **beta(3, 7)})),
        parameter={"contrast": "ratio"},
        success=["mean(theta) > 2"],
        alternatives={"no_borrowing": {"arms": {"control": {"prior": beta(1.5, 1)}}}},
    )
    result = result_of(spec, {"treatment": {"events": 5}, "control": {"events": 0}})
    assert result["criteria"][0]["mean"] == approx(0.5 * 19 / 2)
    assert result["borrowing"]["criteria_without_borrowing"][0]["mean"] == approx(0.5 * 11.5 / 0.5)


def test_a_prior_without_a_mean_has_no_verdict():
    heavy = spec_of(likelihood={"normal": {"se": 1}}, prior={"cauchy": {"location": 0, "scale": 1}})
    output = borrowspec.load(heavy | {"success": ["mean(theta) > 0"]}).analyze()
    assert output["prior"]["criteria"] == [{"mean": None, "met": None}]


def test_an_alternative_without_the_mean_is_refused():
    spec = spec_of(
        likelihood={"binomial": {"n": 10}},
        prior={"role": "historical", **beta(3, 7)},
        alternatives={"no_borrowing": {"prior": beta(1, 1)}},
        derived={"odds": "theta / (1 - theta)"},
        success=["mean(odds) > 1"],
    )
    with pytest.raises(borrowspec.SpecError, match="after 10 events among 10 patients"):
        borrowspec.load(spec)
