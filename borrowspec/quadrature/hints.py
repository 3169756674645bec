"""Hints that tell an integrator where to put its first nodes."""

from dataclasses import dataclass

import numpy as np

from borrowspec.expressions.arrays import Array


@dataclass(frozen=True)
class NodeHints:
    """The centres and widths of each row's peaks, as arrays (rows, peaks). The first is the main one.

    A centre of NaN stands for no peak, and a width of 0 for a corner.
    """

    centres: Array
    widths: Array

    @classmethod
    def one(cls, centre: Array | float, width: Array | float, size: int) -> "NodeHints":
        """One peak in each of `size` rows."""
        return cls(np.broadcast_to(centre, size)[:, None], np.broadcast_to(width, size)[:, None])

    @property
    def centre(self) -> Array:
        return self.centres[:, 0]

    @property
    def width(self) -> Array:
        return self.widths[:, 0]

    @property
    def others(self) -> "NodeHints":
        """All but the main peak."""
        return NodeHints(self.centres[:, 1:], self.widths[:, 1:])

    def __len__(self) -> int:
        return len(self.centres)

    def __getitem__(self, rows: Array | slice) -> "NodeHints":
        return NodeHints(self.centres[rows], self.widths[rows])

    def sized(self, size: int) -> "NodeHints":
        """With `size` rows: a single row is repeated."""
        return self if len(self) == size else self[np.zeros(size, int)]

    def __add__(self, other: "NodeHints") -> "NodeHints":
        """The peaks of both. The main one stays that of the left side."""
        size = max(len(self), len(other))
        first, second = self.sized(size), other.sized(size)
        return NodeHints(np.hstack([first.centres, second.centres]), np.hstack([first.widths, second.widths]))

    def moved(self, shift: Array | float, variance: Array | float = 0.0) -> "NodeHints":
        """With each row's peaks shifted, and smoothed by a normal density of that row's variance."""
        centres = self.centres + np.reshape(shift, (-1, 1))
        widths = np.hypot(self.widths, np.sqrt(np.reshape(variance, (-1, 1))))
        return NodeHints(*np.broadcast_arrays(centres, widths))

    def beside(self) -> "NodeHints":
        """The same peaks as secondary ones, so that they do not move the main peak of a product."""
        return NodeHints.one(0.0, np.inf, len(self)) + self

    def __mul__(self, other: "NodeHints") -> "NodeHints":
        """The hints for a product of two integrands: the main peaks combine as two normal densities do."""
        if np.isinf(other.width).all():
            return self + other.others
        share = 1 / (1 + (self.width / other.width) ** 2)
        centre = np.where(share < 1, share * self.centre + (1 - share) * other.centre, self.centre)
        width = np.minimum(self.width, other.width) * np.sqrt(np.maximum(share, 1 - share))
        return NodeHints.one(centre, width, len(centre)) + self + other
