"""Which rows a table holds, and in what order."""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import TypeVar

import numpy as np

Item = TypeVar("Item")


def _evenly_spaced(count: int, most: int) -> Iterable[int]:
    """About `most` of the positions below `count`, with both ends, and at one stride if some stride reaches both."""
    shortest = max(math.ceil((count - 1) / max(most - 1, 1)), 1)
    for stride in range(shortest, 2 * shortest):
        if (count - 1) % stride == 0:
            return range(0, count, stride)
    return map(int, np.linspace(0, count - 1, most).round())


def thinned(items: Sequence[Item], most: int, keep: Collection[int] = ()) -> list[Item]:
    """At most about that many, evenly spaced, with both ends and those at the positions in `keep`."""
    return [items[position] for position in sorted({*_evenly_spaced(len(items), most), *keep})]


def spread(items: Sequence[Item], most: int) -> list[Item]:
    """Just that many if there are more, with both ends, and as evenly spaced as they can be."""
    return [items[position] for position in np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)]


def observed_first(names: Collection[str]) -> list[str]:
    """The names of scenarios, with that of the real data first."""
    return sorted(names, key=lambda name: name != "observed")
