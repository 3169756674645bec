"""The intervals in which a sampled function is positive, against polynomials with known roots."""

import numpy as np
import pytest

from borrowspec.expressions.environment import quiet
from borrowspec.search.intervals import Samples, first_whole, positive_intervals


def test_the_first_whole_number_past_a_change():
    changes = np.random.default_rng(1).integers(0, 1001, 200)
    found = first_whole(lambda problems, numbers: numbers >= changes[problems], np.full(200, -1), np.full(200, 1000))
    assert found.tolist() == changes.tolist()


@pytest.mark.parametrize("whole", [False, True])
def test_each_row_gets_its_own_intervals(whole):
    roots = np.random.default_rng(2).uniform(1, 15, (20, 3)) + np.array([0, 16, 32])

    def cubic(rows, x):
        return np.prod(x[:, None] - roots[rows], 1)

    samples = Samples.on_grid(cubic, np.tile(np.arange(0.0, 49, 16), (20, 1)))
    lower, upper = quiet(positive_intervals)(cubic, samples, whole)
    expected = np.ceil(roots) if whole else roots
    assert lower == pytest.approx(expected[:, [0, 2]])
    assert upper[:, 0] == pytest.approx(expected[:, 1])
    assert np.isposinf(upper[:, 1]).all()
