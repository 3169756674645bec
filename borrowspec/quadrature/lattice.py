"""Even lattices in t = asinh((v - centre) / width), as the axes of a product rule.

A smooth function's sum over such nodes converges geometrically. Once its spectrum has died away at the highest
frequency that they can show, the nodes also interpolate it, and every other node alone still integrates it.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import sici

from borrowspec.expressions.arrays import Array

FINENESS = 16
"""Into how many parts `subdivided` cuts each step."""
_LOCAL, _AT_ONCE = 12, 40_000
_LONGEST_STEP = 0.25
_HIGHEST_FREQUENCIES = np.pi * np.array([0.97, 1.0])


@dataclass(frozen=True)
class Axis:
    """The nodes v = centre + width * sinh(step * i), for each whole i from `first` to `last`."""

    centre: float
    width: float
    step: float
    first: int
    last: int

    @classmethod
    def between(cls, centre: float, width: float, step: float, low: float, high: float) -> "Axis":
        """With the fewest nodes that cover the range from `low` to `high`."""
        first, last = np.arcsinh((np.array([low, high]) - centre) / width) / step
        return cls(centre, width, step, int(np.floor(first)), int(np.ceil(last)))

    @classmethod
    def fitted(cls, points: Array, densities: Array, low: float, high: float) -> "Axis":
        """About the shortest axis from `low` to `high` that has so many nodes per unit of v at each of the points."""
        points, densities = points[densities > 0], densities[densities > 0]
        dense = points[densities >= 0.4 * densities.max()]
        centres = np.linspace(dense[0], dense[-1], 11)[:, None]
        widths = 1.5 ** np.arange(3, 20) / densities.max()
        needed = densities * np.hypot(widths[:, None], points - centres[..., None])
        steps = np.minimum(1 / needed.max(-1), _LONGEST_STEP)
        counts = (np.arcsinh((high - centres) / widths) - np.arcsinh((low - centres) / widths)) / steps
        i, j = np.unravel_index(np.argmin(counts), counts.shape)
        return cls.between(float(centres[i, 0]), float(widths[j]), float(steps[i, j]), low, high)

    def __len__(self) -> int:
        return self.last - self.first + 1

    def point(self, place: Array) -> Array:
        """The v at each place, which counts the steps from the first node."""
        return np.asarray(self.centre + self.width * np.sinh(self.step * (place + self.first)))

    def place(self, v: Array) -> Array:
        """The reverse."""
        return np.asarray(np.arcsinh((v - self.centre) / self.width) / self.step - self.first)

    def spacing(self, v: Array) -> Array:
        """The length of a step at v, which is also the weight of a node there."""
        return np.asarray(self.step * np.hypot(self.width, v - self.centre))

    @cached_property
    def points(self) -> Array:
        return self.point(np.arange(len(self)))

    def extended(self, below: bool, above: bool) -> "Axis":
        """Reaching a good way further out on these sides."""
        more = [int(np.ceil(max(1 / self.step, abs(end) / 4))) for end in (self.first, self.last)]
        return replace(self, first=self.first - below * more[0], last=self.last + above * more[1])


@lru_cache(maxsize=64)
def _highest_waves(count: int) -> Array:
    angles = np.arange(count)[:, None] * _HIGHEST_FREQUENCIES
    return np.hstack([np.cos(angles), np.sin(angles)])


def line_roughness(masses: Array) -> Array:
    """As (*lines, frequencies): the spectrum at the highest frequencies along the last axis."""
    squares = np.square(masses @ _highest_waves(masses.shape[-1]))
    return np.asarray(np.sqrt(squares[..., : len(_HIGHEST_FREQUENCIES)] + squares[..., len(_HIGHEST_FREQUENCIES) :]))


def roughness(masses: Array) -> float:
    """That, added up over the lines. It bounds the errors."""
    return float(line_roughness(masses).reshape(-1, len(_HIGHEST_FREQUENCIES)).sum(0).max())


def needed_densities(axis: Axis, logs: Array, depth: float) -> Array:
    """The nodes per unit of v that resolve exp(logs), as (lines, nodes), to exp(-depth), if each bend is a normal's."""
    v = axis.points
    slopes = np.diff(np.maximum(logs, -1e6) - np.log(axis.spacing(v))) / np.diff(v)
    bends = np.maximum(-2 * np.diff(slopes) / (v[2:] - v[:-2]), 0)
    return np.pad(np.sqrt(2 * bends * np.maximum(depth + logs[:, 1:-1], 0)).max(0) / np.pi, 1)


def sinc_weights(places: Array, count: int) -> Array:
    """As (*places, nodes): the weights that interpolate a resolved function from `count` nodes."""
    return np.asarray(np.sinc(places[..., None] - np.arange(count)))


def summed_sinc_weights(places: Array, factors: Array, count: int) -> Array:
    """As (rows, nodes): `sinc_weights` times the factors, added up over each row's places, with one sine for each."""
    nearest = np.round(places)
    # A place that is exactly a node would give 0 / 0.
    places = np.where(places == nearest, places + 1e-12, places)
    factors = factors * np.sin(np.pi * (places - nearest)) * (1 - 2 * (nearest.astype(np.intp) & 1)) / np.pi
    # A matrix product gives the gaps, with alternating signs, more quickly than a subtraction that broadcasts.
    signs = (-1.0) ** np.arange(count)
    left, right = np.stack([places, np.ones(places.shape)], -1), np.stack([signs, -signs * np.arange(count)])
    sums = np.empty((len(places), count))
    step = max(1, _AT_ONCE // (count * places.shape[1]))
    for start in range(0, len(places), step):
        part = slice(start, start + step)
        gaps = (left[part].reshape(-1, 2) @ right).reshape(-1, places.shape[1], count)
        sums[part] = (factors[part, None] @ np.reciprocal(gaps, out=gaps))[:, 0]
    return sums


def weights_below(places: Array, count: int) -> Array:
    """The same for the sum of its masses up to each place."""
    return np.asarray(0.5 + sici(np.pi * (places[..., None] - np.arange(count)))[0] / np.pi)


def local_weights(places: Array, count: int, order: int) -> tuple[Array, list[Array]]:
    """For a polynomial through the `order` nearest of `count` nodes: the first of those, and the weight of each."""
    first = np.clip(places.astype(np.intp) - (order - 1) // 2, 0, count - order)
    x = places - first
    before, after = [np.ones(1)], [np.ones(1)]
    for i in range(1, order):
        before.append(before[-1] * (x - (i - 1)) / i)
        after.append(after[-1] * (order - i - x) / i)
    return first, [left * right for left, right in zip(before, reversed(after), strict=True)]


_BETWEEN = np.array(local_weights(_LOCAL // 2 - 1 + np.arange(FINENESS) / FINENESS, _LOCAL, _LOCAL)[1])


def subdivided(values: Array, local: bool) -> Array:
    """Values along the last axis, at `FINENESS` times as many nodes.

    `local` is for a function that does not die away. It is then wrong next to the ends.
    """
    count = values.shape[-1]
    if local:
        padded = np.pad(values, [(0, 0), (_LOCAL // 2 - 1, _LOCAL // 2)], "reflect", reflect_type="odd")
        fine = (sliding_window_view(padded, _LOCAL, 1).reshape(-1, _LOCAL) @ _BETWEEN).reshape(len(values), -1)
    else:
        # Most commands are spared this import.
        from scipy.fft import irfft, next_fast_len, rfft

        length = next_fast_len(count, real=True)
        fine = FINENESS * irfft(rfft(values, length), FINENESS * length)
    return np.ascontiguousarray(fine[:, : (count - 1) * FINENESS + 1])
