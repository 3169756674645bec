"""Which rows a table holds, and in what order."""

from collections.abc import Collection, Sequence
from typing import TypeVar

import numpy as np

Item = TypeVar("Item")


def thinned(items: Sequence[Item], most: int, keep: Collection[int] = ()) -> list[Item]:
    """At most about that many, evenly spaced, with both ends and those at the positions in `keep`."""
    stride = max(-(-(len(items) - 1) // max(most - 1, 1)), 1)
    exact = next((own for own in range(stride, 2 * stride) if (len(items) - 1) % own == 0), None)
    chosen = range(0, len(items), exact) if exact else np.linspace(0, len(items) - 1, most).round().astype(int)
    return [items[i] for i in sorted({*chosen, *keep})]


def observed_first(names: Collection[str]) -> list[str]:
    return sorted(names, key=lambda name: name != "observed")
