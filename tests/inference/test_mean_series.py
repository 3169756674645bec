"""Meta-analyses of counts, large and small, against a product grid over the mean, tau and each study's effect."""

import numpy as np
import pytest
from pytest import approx
from scipy import special, stats

import borrowspec

MANY = [(23, 107), (12, 44), (19, 51), (9, 39), (39, 139)]
FEW = [(2, 100), (5, 120), (0, 40), (3, 90)]
"""Too skewed for the series at a small tau."""


def gauss(*edges):
    nodes, weights = np.polynomial.legendre.leggauss(20)
    halves = np.diff(edges)[:, None] / 2
    return (np.array(edges[:-1])[:, None] + halves * (nodes + 1)).ravel(), (halves * weights).ravel()


def evidence(rows, scale):
    """The joint mass of the binomial rows and each mean of a grid, under a half-normal tau. Then that grid."""
    means = np.arange(-9, 7, 0.05)
    masses = np.zeros(len(means))
    for tau, weight in zip(*gauss(*scale * np.array([0, 0.25, 0.75, 2, 4.5, 9])), strict=True):
        noise = np.arange(-9, 9, min(0.4, 0.06 / tau))
        effects = means[:, None] + tau * noise
        logs = special.log_expit(effects), special.log_expit(-effects)
        joint = weight * stats.halfnorm.pdf(tau, scale=scale) * stats.norm.pdf(means, 0, 1.2)
        for events, n in rows:
            likelihood = special.comb(n, events) * np.exp(events * logs[0] + (n - events) * logs[1])
            joint = joint * (likelihood @ stats.norm.pdf(noise)) * (noise[1] - noise[0])
        masses += joint
    return masses, means


@pytest.mark.parametrize(("rows", "scale"), [(MANY, 0.5), (MANY, 0.125), (FEW, 0.5)])
def test_the_mean_and_the_predictive_agree_with_the_grid(rows, scale):
    prior = {
        "studies": [{"study": f"s{i}", "events": events, "n": n} for i, (events, n) in enumerate(rows)],
        "mean": {"normal": {"mean": 0, "sd": 1.2}},
        "heterogeneity": {"half_normal": {"scale": scale}},
    }
    scenarios = {"near": {"events": 5}, "in_conflict": {"events": 29}}
    spec = {"borrowspec": 1, "likelihood": {"binomial": {"n": 30}}, "prior": {"meta_analysis": prior}}
    found = borrowspec.load(spec | {"scenarios": scenarios}).analyze()
    masses, means = evidence(rows, scale)
    mean = masses @ means / masses.sum()
    sd = np.sqrt(masses @ (means - mean) ** 2 / masses.sum())
    summary = found["prior"]["meta_analyses"][0]["mean"]
    assert (summary["mean"], summary["sd"]) == approx((mean, sd), abs=1e-8)
    for name, data in scenarios.items():
        expected = np.log(evidence([*rows, (data["events"], 30)], scale)[0].sum() / masses.sum())
        assert found["results"][name]["log_predictive"] == approx(expected, abs=1e-8)


@pytest.mark.parametrize("shapes", [(0.01, 0.01), (30, 95)])
@pytest.mark.parametrize("n", [600, 30_000])
def test_the_quantiles_of_many_posteriors_have_their_probabilities(shapes, n):
    components = {
        "own": {"weight": 0.7, "beta": dict(zip("ab", shapes, strict=True))},
        "even": {"beta": {"a": 1, "b": 1}},
    }
    spec = {"borrowspec": 1, "likelihood": {"binomial": {"n": n}}, "prior": {"components": components}}
    events = np.random.default_rng(n).integers(1, n - 5, 600)
    levels = np.array([[1e-9], [0.025], [0.5], [0.99]])
    quantiles = borrowspec.load(spec).posterior(events=events).ppf(levels)
    parts = [(0.7, *shapes), (0.3, 1, 1)]
    weights = special.softmax([np.log(w) + stats.betabinom.logpmf(events, n, a, b) for w, a, b in parts], 0)
    tails = [stats.beta.cdf(quantiles, a + events, b + n - events) for _, a, b in parts]
    assert (weights[0] * tails[0] + weights[1] * tails[1]) / levels == approx(1, abs=5e-9)
