"""Predictives under many normal priors, against plain sums."""

import numpy as np
import pytest
from scipy import special, stats

from borrowspec.expressions.environment import quiet
from borrowspec.inference.likelihoods import Sample
from borrowspec.inference.protocols.groups.smoothing import smoothed_carefully, smoothed_quickly
from borrowspec.likelihoods.binomial import BINOMIAL

ROUTES = [quiet(smoothed_quickly), quiet(smoothed_carefully)]


def sample(events, n):
    return Sample(BINOMIAL, {BINOMIAL.outcome: np.array(events, float), BINOMIAL.size: np.array(n, float)}, len(n))


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("n", [[5, 13, 29], [8, 400, 100_000]])
def test_priors_of_any_width(route, n):
    """The second set of sizes is too far apart for one lattice."""
    random = np.random.default_rng(1)
    events = random.binomial(n, [0.05, 0.6, 0.2])
    sd = np.geomspace(1e-7, 10, 25)
    mean = special.logit(0.2) + np.minimum(sd, 1) * random.normal(size=len(sd))
    x = np.linspace(-9, 9, 60_001)
    found = route(sample(events, n), mean, sd)
    for logs, count, size in zip(found, events, n, strict=True):
        z = mean[:, None] + sd[:, None] * x
        heights = count * special.log_expit(z) + (size - count) * special.log_expit(-z)
        heights += stats.binom.logpmf(count, size, 0.5) + size * np.log(2)
        expected = np.exp(heights) @ stats.norm.pdf(x) * (18 / 60_000)
        assert np.exp(logs) == pytest.approx(expected, rel=3e-9, abs=1e-11 * expected.max())


@pytest.mark.parametrize("route", ROUTES)
def test_priors_as_wide_as_a_vague_precision_makes_them(route):
    sd = np.geomspace(1e11, 1e60, 50)
    none, some, every = np.exp(route(sample([0, 3, 9], [13, 10, 9]), np.full(len(sd), -2.0), sd))
    assert none == pytest.approx(0.5, abs=1e-10)
    assert every == pytest.approx(0.5, abs=1e-10)
    assert some * sd == pytest.approx(special.comb(10, 3) * special.beta(3, 7) / np.sqrt(2 * np.pi), rel=1e-9)
