"""Tails and exact intervals from the declared densities, against SciPy's distributions."""

from dataclasses import replace

import numpy as np
import pytest
import sympy as sp
from likelihoods.relapses import OVERDISPERSED
from scipy import stats

from borrowspec.audit.direct.model.likelihoods.observations import Observation, has_monotone_ratio
from borrowspec.expressions.environment import quiet
from borrowspec.expressions.symbols import X
from borrowspec.likelihoods import LIKELIHOODS

COUNTS = {
    "binomial": (LIKELIHOODS["binomial"], stats.binom),
    "poisson": (LIKELIHOODS["poisson"], lambda size, x: stats.poisson(size * x)),
    "overdispersed": (OVERDISPERSED, lambda size, x: stats.nbinom(2 * size, 2 / (2 + x))),
}


@pytest.mark.parametrize(("likelihood", "reference"), COUNTS.values(), ids=COUNTS)
@pytest.mark.parametrize(("count", "size"), [(0, 7), (7, 7), (31, 90), (700, 701), (400_000, 1_000_000)])
@quiet
def test_the_tails_of_a_count_and_its_exact_interval(likelihood, reference, count, size):
    observation = Observation(likelihood, float(count), float(size))
    estimate, lower, upper = observation.interval(0.9)
    x = np.array([1e-9, lower, estimate, upper, 0.99])
    below, above = observation.tails(x)
    assert below == pytest.approx(reference(size, x).cdf(count), abs=1e-8)
    assert above == pytest.approx(reference(size, x).sf(count - 1), abs=1e-8)
    assert lower == 0 if count == 0 else above[1] == pytest.approx(0.05, abs=1e-8)
    assert upper == 1 or below[3] == pytest.approx(0.05, abs=1e-8)


@quiet
def test_the_tails_of_an_estimate_and_its_interval():
    observation = Observation(LIKELIHOODS["normal"], 3.0, 0.5)
    x = np.linspace(-2, 8, 21)
    assert observation.tails(x)[0] == pytest.approx(stats.norm.cdf(3, x, 0.5), abs=1e-12)
    assert observation.interval(0.99)[1:] == pytest.approx(stats.norm.interval(0.99, 3, 0.5))


@quiet
def test_only_a_likelihood_with_a_monotone_ratio_is_taken_to_order_the_posteriors():
    assert all(has_monotone_ratio(likelihood, 20.0) for likelihood, _ in COUNTS.values())
    normal = LIKELIHOODS["normal"]
    assert has_monotone_ratio(normal, 0.3)
    cauchy = replace(normal, density=1 / (sp.pi * normal.size * (1 + ((normal.outcome - X) / normal.size) ** 2)))
    assert not has_monotone_ratio(cauchy, 0.3)
