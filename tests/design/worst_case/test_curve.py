"""The panels are short enough for every rule, and the series' highest point is the function's."""

import numpy as np
import pytest
from scipy import stats

import borrowspec
from borrowspec.design.worst_case.curve import TERMS, fitted_curve
from borrowspec.design.worst_case.null_truths import NullTruths
from borrowspec.errors import AccuracyError
from borrowspec.expressions.environment import quiet

COUNTS = {
    "binomial": ("n", {"beta": {"a": 1, "b": 1}}, stats.binom.pmf),
    "poisson": (
        "exposure",
        {"gamma": {"shape": 1, "rate": 1}},
        lambda y, size, rate: stats.poisson.pmf(y, size * rate),
    ),
}


@pytest.mark.parametrize(
    ("likelihood", "sizes", "contrast", "margin", "within"),
    [
        ("binomial", (60, 30), "difference", 0, (0, 1)),
        ("binomial", (11, 11), "difference", 0, (0, 1)),
        ("binomial", (300, 1), "difference", -0.1, (0.1, 1)),
        ("binomial", (40, 40), "ratio", 0.5, (0, 1)),
        ("binomial", (30, 15), "odds_ratio", 2, (0, 1)),
        ("poisson", (10, 10), "ratio", 1, (0, 4)),
        ("poisson", (40, 1), "difference", 0.1, (0, 1)),
    ],
)
@quiet
def test_no_rule_at_all_strays_from_its_series(likelihood, sizes, contrast, margin, within):
    """The rule that the series fits worst succeeds after just those outcomes whose probability it underrates."""
    key, prior, pmf = COUNTS[likelihood]
    arms = {
        name: {"likelihood": {likelihood: {key: size}}, "prior": prior}
        for name, size in zip(("treatment", "control"), sizes, strict=True)
    }
    parameter = {"contrast": contrast, "null_value": margin}
    trial = borrowspec.load({"borrowspec": 1, "parameter": parameter, "arms": arms}).trial
    nulls = NullTruths(trial)
    counts = [np.arange(size + 1 if likelihood == "binomial" else 110) for size in sizes]

    def masses(controls):
        first, second = map(pmf, counts, sizes, (truths[:, None] for truths in nulls.at(controls).groups))
        return (first[:, :, None] * second[:, None]).reshape(len(controls), -1)

    edges = nulls.panel_edges(*within)
    nodes, between = np.polynomial.chebyshev.chebpts1(TERMS), np.cos(np.linspace(0, np.pi, 2 * TERMS + 1))
    for start, length in zip(edges, np.diff(edges), strict=False):
        series = np.polynomial.chebyshev.chebfit(nodes, masses(start + length * (nodes + 1) / 2), TERMS - 1)
        misses = masses(start + length * (between + 1) / 2) - np.polynomial.chebyshev.chebval(between, series).T
        assert np.maximum(misses, 0).sum(1).max() < 1e-8


def test_the_highest_of_many_near_peaks():
    for seed in range(5):
        random = np.random.default_rng(seed)
        centres, heights = np.arange(5, 200, 10) + random.uniform(-1, 1, 20), random.uniform(0.9999, 1, 20)

        def bumps(controls, centres=centres, heights=heights):
            return stats.norm.pdf(controls[:, None], centres) @ heights

        curve = fitted_curve(bumps, np.linspace(0, 200, 51))
        assert curve.highest_point() == pytest.approx(centres[heights.argmax()], abs=1e-6)


def test_a_panel_that_is_too_long_is_halved_and_a_jump_gives_no_curve():
    curve = fitted_curve(lambda controls: stats.norm.pdf(controls, 7.3), np.array([0.0, 20.0]))
    assert curve.highest_point() == pytest.approx(7.3, abs=1e-6)
    with pytest.raises(AccuracyError):
        fitted_curve(lambda controls: np.where(controls > 0.3, 1.0, 0.0), np.array([0.0, 1.0]))
