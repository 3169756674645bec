"""Equivalence rules that only a short stretch of control estimates can meet, against roots and a sum over it."""

import numpy as np
from numeric_specs import spec_of
from pytest import approx
from scipy import optimize, special, stats

import borrowspec

MEANS, SDS, WEIGHTS = np.array([0.37, 0]), np.array([0.3, 10]), np.array([0.8, 0.2])


def above(bound, treatment, control):
    """P(theta > bound) after two estimates with a standard error of 1, under a flat prior for the treatment."""
    variances = 1 / (1 / SDS**2 + 1)
    weights = special.softmax(np.log(WEIGHTS) + stats.norm.logpdf(control, MEANS, np.hypot(SDS, 1)))
    return weights @ special.ndtr((treatment - variances * (MEANS / SDS**2 + control) - bound) / np.sqrt(variances + 1))


def best(margin, control):
    """The treatment estimate at which the interval is likeliest, and by how much it then passes 0.9."""

    def lack(treatment):
        return 0.9 - above(-margin, treatment, control) + above(margin, treatment, control)

    found = optimize.minimize_scalar(lack, bounds=(-3, 3), options={"xatol": 1e-9})
    return found.x, -found.fun, lack


def test_a_short_stretch_of_control_estimates_is_not_stepped_over():
    end = 0.41
    margin = optimize.brentq(lambda margin: best(margin, end)[1], 1, 3)
    start = optimize.brentq(lambda control: best(margin, control)[1], -1, 0.37)
    # The cosine removes the square roots at the two ends.
    nodes, weights = np.polynomial.legendre.leggauss(12)
    angles = (nodes + 1) * np.pi / 2
    controls = (start + end) / 2 - (end - start) / 2 * np.cos(angles)
    masses = weights * np.pi / 2 * (end - start) / 2 * np.sin(angles) * stats.norm.pdf(controls, 0.9)
    expected = 0
    for control, mass in zip(controls, masses, strict=True):
        peak, _, lack = best(margin, control)
        ends = [optimize.brentq(lack, -30, peak), optimize.brentq(lack, peak, 30)]
        expected += mass * np.diff(stats.norm.cdf(ends, 0.9))[0]
    likelihood = {"normal": {"se": 1}}
    parts = {"old": {"weight": 0.8, "normal": {"mean": 0.37, "sd": 0.3}}, "wide": {"normal": {"mean": 0, "sd": 10}}}
    spec = spec_of(
        arms={
            "treatment": {"likelihood": likelihood, "prior": "flat"},
            "control": {"likelihood": likelihood, "prior": {"components": parts}},
        },
        success=[f"P({-margin} < theta < {margin}) > 0.9"],
        design={"truth": {"theta": 0, "control": 0.9}, "metrics": ["success"]},
    )
    assert expected > 5e-5
    assert borrowspec.load(spec).design()["points"][0]["success"] == approx(expected, abs=1e-7)
