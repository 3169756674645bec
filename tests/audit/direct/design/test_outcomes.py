"""The counts of a sum hold all the probability, whatever their tails. Expected values are SciPy's."""

import numpy as np
import pytest
from likelihoods.relapses import OVERDISPERSED
from scipy import stats

from borrowspec.audit.direct.design.outcomes import CountAxis, TrueValues
from borrowspec.expressions.environment import quiet
from borrowspec.likelihoods.binomial import BINOMIAL
from borrowspec.likelihoods.poisson import POISSON

REFERENCES = {
    "binomial": (BINOMIAL, lambda size, x: stats.binom(size, x / (1 + x))),
    "poisson": (POISSON, lambda size, x: stats.poisson(size * x)),
    "overdispersed": (OVERDISPERSED, lambda size, x: stats.nbinom(2 * size, 2 / (2 + x))),
}


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("likelihood", "reference"), REFERENCES.values(), ids=REFERENCES)
def test_what_a_sum_leaves_out_is_tiny_and_known(likelihood, reference, seed):
    random = np.random.default_rng(seed)
    size, x = float(np.ceil(10 ** random.uniform(-1, 3))), 10 ** random.uniform(-2, 2.5)
    counts = reference(size, x)
    likely = quiet(CountAxis(likelihood, size).under)(TrueValues.known(counts.mean() / size))
    outside = counts.cdf(likely.values[0] - 1) + counts.sf(likely.values[-1])
    assert likely.masses == pytest.approx(counts.pmf(likely.values), rel=1e-7)
    assert outside < 1e-8
    assert likely.left_out == pytest.approx(outside, abs=1e-9)


def test_a_tail_far_beyond_ten_sds_is_followed():
    counts = stats.nbinom(0.2, 2 / 1002)
    assert counts.sf(counts.mean() + 10 * counts.std() + 30) > 1e-4
    likely = quiet(CountAxis(OVERDISPERSED, 0.1).under)(TrueValues.known(1000.0))
    assert counts.sf(likely.values[-1]) < 1e-9


@pytest.mark.parametrize(("likelihood", "truth", "count"), [(BINOMIAL, 0, 0), (BINOMIAL, 1, 8), (POISSON, 0, 0)])
def test_a_truth_at_the_end_of_its_range_has_one_count(likelihood, truth, count):
    likely = quiet(CountAxis(likelihood, 8.0).under)(TrueValues.known(float(truth)))
    assert (likely.values.tolist(), likely.masses.tolist()) == ([count], [pytest.approx(1)])
