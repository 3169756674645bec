"""The audit's worst case and calibration, against closed forms."""

from copy import deepcopy
from functools import cache

import numpy as np
import pytest
from audit.audited import load, output_of, planted, verdicts
from scipy import stats

NORMAL = """
arms:
  treatment: {likelihood: {normal: {se: 1}}, prior: flat}
  control: {likelihood: {normal: {se: 1}}, prior: {role: historical, normal: {mean: 0, sd: 1}}}
success: [P(theta > 0) > 0.975]
design: {truth: {control: [0], theta: [0]}, metrics: [success]%s}
"""
GIVEN = """
constants: {size: 10, cut: 0.9}
likelihood: {binomial: {n: size}}
prior: {beta: {a: 1, b: 1}}
success: [P(theta > 0.2) > cut]
design:
  solve:
    threshold: {vary: cut, within: [0.8, 0.999], type_1_error: 0.1, truth: {theta: 0.2}}
    patients: {vary: size, within: [8, 14], power: 0.8, truth: {theta: 0.5}, given: threshold}
"""


def test_the_error_of_a_fixed_prior_still_rises_at_the_end_of_a_range():
    model = load(NORMAL % ", worst_case: {control: [-1, 2]}")
    found = verdicts(model, output_of(model), "design.worst_case")
    # The posterior mean t - c / 2 has a mean of half the control's value, and a variance of 5 / 4.
    error = stats.norm.sf(stats.norm.ppf(0.975) * np.sqrt(1.5), 1, np.sqrt(1.25))
    expected = {"type_1_error": error, "maximum": error, "at_least": True, "truth.control": 2, "truth.theta": 0}
    expected |= {"range.control.0": -1, "range.control.1": 2}
    assert {
        path.removeprefix("design.worst_case."): item["recomputed"] for path, item in found.items()
    } == pytest.approx(expected)
    assert {item["verdict"] for item in found.values()} == {"agrees"}


@pytest.mark.parametrize(
    ("quantity", "value", "right"),
    [("range.control.1", 10.0, 10 * np.sqrt(2)), ("at_least", False, True), ("truth.control", 15.0, 10 * np.sqrt(2))],
)
def test_a_wrong_range_or_place_differs(quantity, value, right):
    text = NORMAL % (", worst_case: {control: [-1, 2]}" if quantity == "at_least" else "")
    path = f"design.worst_case.{quantity}"
    found = planted(load(text), path, value)[path]
    assert (found["verdict"], found["recomputed"]) == ("differs", pytest.approx(right))


def calibrated(size):
    """The least threshold that holds the type I error, and the power with it."""
    events = np.arange(size + 1)
    first = events[stats.binom.sf(events - 1, size, 0.2) <= 0.1][0]
    return stats.beta.sf(0.2, first, size + 2 - first), stats.binom.sf(first - 1, size, 0.5)


@cache
def solved():
    model = load(GIVEN)
    return model, output_of(model)


def test_a_size_is_checked_with_its_threshold_solved_afresh():
    found = verdicts(*solved(), "design.solve.patients")
    size = min(size for size in range(8, 15) if calibrated(size)[1] >= 0.8)
    assert {item.get("verdict") for item in found.values()} == {"agrees"}
    recomputed = [found[f"design.solve.patients.{key}"]["recomputed"] for key in ("value", "given", "achieved")]
    assert recomputed == pytest.approx([size, *calibrated(size)], abs=2e-6)


@pytest.mark.parametrize("key", ["given", "nearby.0.achieved"])
def test_a_wrong_threshold_or_power_beside_a_size_differs(key):
    model, output = solved()
    output = deepcopy(output)
    solution = output["design"]["solve"]["patients"]
    if key == "given":
        solution["given"] += 1e-3
        for nearby in solution["nearby"]:
            nearby["given"] += 1e-3
    else:
        solution["nearby"][0]["achieved"] += 1e-3
    path = f"design.solve.patients.{key}"
    assert verdicts(model, output, path)[path]["verdict"] == "differs"
