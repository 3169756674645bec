"""However a truth is keyed, it gives the parameter, the control and the design of the same truth keyed by those."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import borrowspec
from borrowspec.design.truths import truth_grid

UNIFORM = {"beta": {"a": 1, "b": 1}}


def two_arms(contrast="difference", **more):
    arm = {"likelihood": {"binomial": {"n": 12}}, "prior": UNIFORM}
    null = 0 if contrast == "difference" else 1
    parameter = {"name": "delta", "contrast": contrast}
    arms = {"treatment": arm, "control": arm}
    return {"parameter": parameter, "arms": arms, "success": [f"P(delta > {null}) > 0.9"], **more}


def one_arm(**more):
    return {"likelihood": {"binomial": {"n": 20}}, "prior": UNIFORM, "success": ["P(theta > 0.2) > 0.9"], **more}


LOGISTIC = {
    "parameter": {"name": "delta"},
    "likelihood": {"logistic": {"treatment": {"n": 12}, "control": {"n": 12}, "approximation": "normal"}},
    "prior": {"normal": {"mean": 0, "sd": 3}},
    "success": ["P(delta > 0) > 0.9"],
}


def load(spec, truth):
    return borrowspec.load({"borrowspec": 1, **spec, "design": {"truth": truth, "metrics": ["success"]}})


def grid(spec, truth):
    trial = load(spec, truth).trial
    return truth_grid(trial, trial.analysis.design.truth)


def test_the_points_of_a_list_follow_one_another():
    truth = [
        {"control": [0.25, 0.45], "delta": 0},
        {"treatment": [0.5, 0.6], "control": [0.2, 0.3]},
        {"control": 0.25, "points": 30},
    ]
    points, truths = grid(two_arms(derived={"points": "100 * delta"}), truth)
    expected = [(0.25, 0), (0.45, 0), (0.2, 0.3), (0.3, 0.2), (0.2, 0.4), (0.3, 0.3), (0.25, 0.3)]
    assert [list(point.items()) for point in points] == [[("control", c), ("delta", d)] for c, d in expected]
    assert truths.groups[0] == approx([0.25, 0.45, 0.5, 0.5, 0.6, 0.6, 0.55], abs=1e-15)


@pytest.mark.parametrize(
    ("spec", "treatment", "control", "expected"),
    [
        (two_arms(), 0.3, "sqrt(0.3)^2 * pi / pi", 0),
        (two_arms("ratio"), 0.6, 0.2, 3),
        (two_arms("ratio"), 0, 0.2, 0),
        (two_arms("odds_ratio"), 0.5, 0.2, 4),
        (two_arms("odds_ratio"), 0.37, 0.37, 1),
        (LOGISTIC, 0.37, 0.37, 0),
        (LOGISTIC, 0.5, 0.2, approx(np.log(4), abs=1e-13)),
    ],
)
def test_the_parameter_of_two_arms_reads_as_it_would_be_typed(spec, treatment, control, expected):
    (point,), _ = grid(spec, {"treatment": treatment, "control": control})
    assert point["delta"] == expected


def test_a_difference_of_typed_decimals_is_the_decimal():
    treatments, controls = np.random.default_rng(5).integers(0, 1001, (2, 25))
    points, _ = grid(two_arms(), {"treatment": (treatments / 1000).tolist(), "control": (controls / 1000).tolist()})
    assert [point["delta"] for point in points] == (np.subtract.outer(treatments, controls).ravel() / 1000).tolist()


@pytest.mark.parametrize(
    ("formula", "values", "expected"),
    [
        ("100 * theta", [0, 35, 100], [0, 0.35, 1]),
        ("1 - theta", [0, 0.9, 1], [1, 0.1, 0]),
        ("theta / (1 - theta)", [0, 1, 3], [0, 0.5, 0.75]),
        ("1 / theta", [1, 8], [1, 0.125]),
    ],
)
def test_a_derived_quantity_is_inverted_up_to_the_ends_of_the_range(formula, values, expected):
    points, _ = grid(one_arm(derived={"d": formula}), {"d": values})
    assert points == [{"theta": value} for value in expected]


def test_a_derived_truth_may_lie_where_the_prior_has_no_mass():
    spec = one_arm(derived={"percent": "100 * theta"}, prior={"uniform": {"lower": 0.1, "upper": 0.5}})
    assert grid(spec, {"percent": 70})[0] == [{"theta": 0.7}]


def test_a_derived_quantity_that_has_a_value_only_where_the_prior_has_mass():
    spec = {"likelihood": {"normal": {"se": 1}}, "prior": {"gamma": {"shape": 2, "rate": 1}}}
    spec |= {"derived": {"root": "sqrt(theta)"}, "success": ["P(theta > 1) > 0.9"]}
    assert grid(spec, {"root": [0, 1.5]})[0] == [{"theta": 0}, {"theta": 2.25}]


def test_the_success_at_a_derived_truth():
    (point,) = load(one_arm(derived={"failure": "1 - theta"}), {"failure": 0.6}).design()["points"]
    counts = np.arange(21)
    succeeds = stats.beta.sf(0.2, 1 + counts, 21 - counts) > 0.9
    assert point["success"] == approx(stats.binom.pmf(counts, 20, 0.4) @ succeeds, abs=1e-12)


def test_an_arm_beyond_its_range_gives_null():
    points = load(two_arms(), {"treatment": [0.5, 1.2], "control": 0.3}).design()["points"]
    assert [point["success"] is None for point in points] == [False, True]


@pytest.mark.parametrize(
    ("spec", "truth", "words"),
    [
        (two_arms("ratio"), {"treatment": 0.3, "control": [0.1, 0]}, "treatment is 0.3 and control is 0;"),
        (two_arms("ratio"), {"treatment": -0.3, "control": 0.1}, "treatment is -0.3"),
        (two_arms("odds_ratio"), {"treatment": 1, "control": 0.1}, "treatment is 1"),
        (LOGISTIC, {"treatment": 0, "control": 0.1}, "treatment is 0"),
        (LOGISTIC | {"derived": {"ratio": "exp(delta)"}}, {"ratio": 0, "control": 0.1}, "ratio is 0"),
        (one_arm(derived={"percent": "100 * theta"}), {"percent": 101}, "percent is 101"),
        (one_arm(derived={"wait": "1 / theta"}), {"wait": 0.5}, "wait is 0.5"),
    ],
)
def test_a_truth_at_which_the_parameter_has_no_value_is_refused(spec, truth, words):
    with pytest.raises(borrowspec.SpecError, match=f"has no value where {words}"):
        load(spec, truth)
