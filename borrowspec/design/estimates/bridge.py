"""From an arm's estimate at one analysis to that at a later one.

Given the later estimate, the earlier is normal around it, with the difference of their variances. That is so under
every truth.
"""

from collections.abc import Iterator

import numpy as np

from borrowspec.design.estimates.group import GroupEstimates
from borrowspec.design.stages import Block
from borrowspec.expressions.arrays import Array

_REACH = 7.5
"""In sds of the bridge: earlier estimates further from the later one have no probability that counts."""
_ROWS = 100
_ROUNDING = 1e-12


def normal_densities(centres: Array, points: Array, sd: float) -> Array:
    """As (centres, points)."""
    scores = (points - centres[:, None]) / sd
    return np.asarray(np.exp(-0.5 * scores * scores) / (sd * np.sqrt(2 * np.pi)))


def bridge_sd(earlier: GroupEstimates, later: GroupEstimates) -> float:
    """0 if the arm gains no patients, and infinite if it had none."""
    if earlier.is_empty:
        return np.inf
    if later.se >= earlier.se * (1 - _ROUNDING):
        return 0.0
    return float(np.sqrt((earlier.se - later.se) * (earlier.se + later.se)))


def bridge_blocks(later: Array, earlier: Array, sd: float) -> Iterator[Block]:
    """The density of each earlier node given each later one, as (later, earlier). Both are in rising order."""
    if np.isinf(sd):
        # An arm without patients has one node, which is certain.
        yield Block(slice(None), slice(None), np.ones((len(later), 1)))
        return
    for start in range(0, len(later), _ROWS):
        centres = later[start : start + _ROWS]
        columns = slice(*np.searchsorted(earlier, [centres[0] - _REACH * sd, centres[-1] + _REACH * sd]))
        yield Block(slice(start, start + _ROWS), columns, normal_densities(centres, earlier[columns], sd))
