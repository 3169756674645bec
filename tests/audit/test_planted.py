"""Wrong values that an earlier version reported, planted in the output. The audit must find each, and the right one."""

import json
import math

import pytest
from audit.audited import PRESSURE, load, output_of, planted, verdicts
from scipy import special

LINKED_T = """
hyperparameters: {k: {gamma: {shape: SHAPE, rate: 1}}}
likelihood: {normal: {sd: 4, n: 16}}
prior: {student_t: {df: 5, location: 0, scale: 0.4}, link: {precision: k}}
"""
TRUNCATED_POWER = """
hyperparameters: {a0: {beta: {a: 1, b: 1}}}
likelihood: {normal: {sd: 4, n: 16}}
prior: {normal: {mean: 0.5, variance: 0.04 / a0}, truncate: [0, inf]}
"""
OFF_CENTRE = """
hyperparameters: {tau: {half_normal: {scale: 1}}}
likelihood: {normal: {se: 1}}
prior: {normal: {mean: -0.5, sd: tau}, truncate: [0, inf]}
success: [P(theta > 0.3) > 0.5]
scenarios: {s: {estimate: 2}}
"""
NARROW_BUMP = """
likelihood: {normal: {se: 1}}
prior: {density: {variable: x, formula: "exp(-x^2/(2*2^2))/2 + exp(-(x-0.7)^2/(2*0.0001^2))/0.0001"}}
success: [P(theta > 0.5) > 0.8]
scenarios: {s: {estimate: 0.5}}
"""
WINDOW = """
constants: {m: 0}
likelihood: {normal: {se: 1}}
prior:
  components:
    history: {weight: 0.8, role: historical, normal: {mean: m, sd: 0.3}}
    vague: {role: protective, normal: {mean: 0, sd: 10}}
success: [P(theta > 0) > 0.975]
sensitivity: {m: {from: -100, to: 200, steps: 3}}
scenarios: {s: {estimate: 1.5}}
"""
ENDLESS = """
likelihood: {poisson: {exposure: 30}}
prior:
  components:
    history: {weight: 0.9 / (1 + abs(data.events - 10)), gamma: {shape: 10, rate: 30}}
    vague: {gamma: {shape: 1, rate: 3}}
success: [P(theta > 0.25) > 0.8]
design: {truth: {theta: [0.25]}, metrics: [success]}
"""
INTERIM = """
likelihood: {normal: {sd: 10, n: 100}}
prior: {normal: {mean: 0, sd: 100}}
success: [P(theta > 0) > 0.975]
scenarios: {last: {interim: true, estimate: 2, sd: 13, n: 99}}
"""
RATES = """
likelihood: {poisson: {exposure: 100}}
prior:
  meta_analysis:
    studies:
      - {study: A, events: 40, exposure: 100}
      - {study: B, events: 66, exposure: 120}
      - {study: C, events: 31, exposure: 90}
      - {study: D, events: 52, exposure: 110}
      - {study: E, events: 75, exposure: 150}
      - {study: F, events: 28, exposure: 80}
    mean: {normal: {mean: 0, sd: 2}}
    heterogeneity: {half_normal: {scale: 1}}
"""
EQUIVALENCE = """
likelihood: {normal: {se: 1}}
prior: {normal: {mean: 0, sd: 1e6}}
success: [P(-3 < theta < 3) > 0.9]
design: {truth: {theta: [0]}, metrics: [success]}
"""
LOG_RATIO = """
parameter: {scale: log}
likelihood: {normal: {se: 1}}
prior: {normal: {mean: 0, sd: 1}}
scenarios: {s: {estimate: 0.4}}
"""
FAULTS = {
    "centre outside the bounds": (OFF_CENTRE, "results.s.criteria.0.probability", 0.0, 0.7157528869),
    "infinite variance": (LINKED_T.replace("SHAPE", "1"), "prior.variance", 230.689451, None),
    "infinite variance, truncated": (TRUNCATED_POWER, "prior.variance", 9.172967, None),
    "finite variance": (LINKED_T.replace("SHAPE", "3"), "prior.variance", None, 0.16 * 5 / 3 + 1 / 2),
    "narrow bump": (NARROW_BUMP, "results.s.criteria.0.probability", 0.4555, 0.8323178249),
    "endless boundary": (ENDLESS, "design.boundary.intervals.0.1", 66, None),
    "boundary that ends": (EQUIVALENCE, "design.boundary.intervals.0.1", None, 1.718441681),
    "interim sd": (INTERIM, "results.last.predictive_success", 0.519, 1.360907661e-05),
    "ratio": (LOG_RATIO, "results.s.ratio.median", 1.2, math.exp(0.2)),
    "planned size": (INTERIM, "inputs.planned.se", 10, 1),
    "tipping point": (WINDOW, "results.s.tipping.m.1", 4.1101, 4.109987018),
}


@pytest.mark.parametrize(("text", "quantity", "wrong", "right"), FAULTS.values(), ids=FAULTS)
def test_a_wrong_value_differs_from_the_right_one(text, quantity, wrong, right):
    found = planted(load(text), quantity, wrong)[quantity]
    assert found["verdict"] == "differs"
    assert found["recomputed"] == (None if right is None else pytest.approx(right, rel=2e-6))


def test_the_finite_mean_of_a_rate_is_not_left_null():
    found = planted(load(RATES), "prior.mean", None)["prior.mean"]
    assert (found["verdict"], found["recomputed"]) == ("differs", pytest.approx(0.453671, abs=2e-5))


@pytest.mark.parametrize("reach", ["200", "200000"])
def test_a_missing_window_between_tipping_points_is_found(reach):
    found = planted(load(WINDOW.replace("200", reach)), "results.s.tipping.m", [])["results.s.tipping.m.length"]
    assert (found["verdict"], found["recomputed"]) == ("differs", 2)
    assert "0.488582 and 4.10999" in found["note"]


def test_a_tipping_point_that_is_none_differs():
    found = planted(load(WINDOW), "results.s.tipping.m", [0.4885822698, 50.0])
    assert [found[f"results.s.tipping.m.{i}"]["verdict"] for i in (0, 1)] == ["agrees", "differs"]


def test_a_missing_boundary_far_from_the_truths_is_found():
    model = load(EQUIVALENCE.replace("1e6", "0.01").replace("-3 < theta < 3", "theta > 0.05"))
    found = planted(model, "design.boundary.intervals", [])["design.boundary.intervals.length"]
    assert found["verdict"] == "differs"
    assert f"{0.05 * 10001 + special.ndtri(0.9) * 10001**0.5:.6g} to inf" in found["note"]


@pytest.mark.parametrize("value", [math.nan, math.inf, None])
def test_no_number_in_place_of_a_mean_differs(value):
    found = planted(load(PRESSURE), "results.moderate.posterior.mean", value)["results.moderate.posterior.mean"]
    assert found["verdict"] == "differs"
    json.dumps(found, allow_nan=False)


@pytest.mark.parametrize(
    ("quantity", "value"),
    [("prior", None), ("results.moderate.conflict", None), ("results.moderate.decision", "stop")],
)
def test_a_hidden_part_and_a_wrong_decision_differ(quantity, value):
    assert planted(load(PRESSURE + "futility: [P(theta > 9) < 0.1]"), quantity, value)[quantity]["verdict"] == "differs"


def test_a_tolerance_does_not_grow_with_the_reported_value():
    model, quantity = load(PRESSURE), "results.moderate.posterior.variance"
    right = verdicts(model, output_of(model))[quantity]
    assert planted(model, quantity, 1e30)[quantity]["tolerance"] == right["tolerance"] < 2e-6 * right["recomputed"]
