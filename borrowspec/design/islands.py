"""Where an equivalence rule is easiest to meet, along the control's estimate.

Such a rule can be met only where the posterior is narrow enough. That may be in a stretch of control estimates so short
that an integral over them would step across it. Any such stretch holds a peak of how well the rule can be met.
"""

from collections.abc import Callable

import numpy as np

from borrowspec.design.sections import Sections
from borrowspec.expressions.arrays import Array
from borrowspec.inference.trial import Criterion

_PRECISION = 1e-5
"""As a share of a grid's step. A stretch that is shorter has no probability that counts."""


def _climb(function: Callable[[Array, Array], Array], rows: Array, brackets: Array) -> tuple[Array, Array]:
    """The place and height of the peak of function(rows, x) in each bracket of three points, as (rows, 3)."""
    # Importing SciPy's optimisers takes a fifth of a second, which few designs need to pay.
    from scipy.optimize.elementwise import find_minimum

    tolerances = {"xatol": _PRECISION * float(np.min(np.diff(brackets))), "xrtol": 0.0}
    found = find_minimum(
        lambda x, rows: -function(rows.astype(int), x), tuple(brackets.T), args=(rows,), tolerances=tolerances
    )
    return np.where(found.success, found.x, brackets[:, 1]), -found.f_x


def peaks_of(function: Callable[[Array], Array], grid: Array) -> Array:
    """The local maxima of a function that changes gently from one point of the grid to the next."""
    values = function(grid)
    inner = 1 + np.flatnonzero((values[1:-1] >= values[:-2]) & (values[1:-1] > values[2:] + 1e-7))
    if not len(inner):
        return np.zeros(0)
    return _climb(lambda _, x: function(x), inner, np.take(grid, np.add.outer(inner, [-1, 0, 1])))[0]


def likeliest(sections: Sections, test: Criterion) -> Array:
    """For each row, the highest probability that any treatment estimate gives to a region with two ends."""
    region, rows = test.region, np.arange(len(sections.offsets))
    assert region.lower is not None and region.upper is not None

    def probability(rows: Array, estimates: Array) -> Array:
        return sections.sweep.probability_after(region, rows, estimates)

    grid = sections.offsets[:, None] + np.linspace(region.lower - 9 * sections.se, region.upper + 9 * sections.se, 25)
    heights = probability(np.repeat(rows, grid.shape[1]), grid.ravel()).reshape(grid.shape)
    best = np.clip(np.argmax(heights, 1), 1, grid.shape[1] - 2)
    climbed = _climb(probability, rows, np.take_along_axis(grid, best[:, None] + [-1, 0, 1], 1))[1]
    return np.asarray(np.fmax(climbed, heights.max(1)))
