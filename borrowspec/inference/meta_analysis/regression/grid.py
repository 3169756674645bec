"""The nodes of a meta-regression's unknowns, and the distribution function of any combination of them."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from borrowspec.expressions.arrays import Array
from borrowspec.quadrature.trapezoid import RunningSums, Steps

_EVEN_WITHIN = 2.5
"""In sds. Further out, the nodes spread in proportion to their distance."""
_COARSE = Steps(-2.8, 2.8, 0.4, (-32.0, 32.0))


class Lines:
    """Masses on lines, along each of which a value is offset + slope * sinh(t).

    Summing along each line up to a value leaves a function that is smooth across lines, as a count of nodes is not.
    """

    def __init__(self, masses: Array, steps: Steps, offsets: Array, slopes: Array, omitted: float) -> None:
        """`masses` are (lines, nodes), and slopes are positive. Lines that add up to less than `omitted` may go."""
        kept = masses.sum(1) > omitted / len(masses)
        self.sums, self.steps = RunningSums(masses[kept]), steps
        self.offsets, self.slopes = offsets[kept], np.broadcast_to(slopes, kept.shape)[kept]

    def below(self, z: Array) -> Array:
        """The mass below each of some flat points."""
        return self.sums.total_up_to(self.steps.place(np.arcsinh((z[:, None] - self.offsets) / self.slopes)))


@dataclass(frozen=True)
class Grid:
    """The unknowns are centre + frame @ sinh(t), with even nodes along each axis of t."""

    centre: Array = field(compare=False)
    frame: Array = field(compare=False)
    steps: tuple[Steps, ...]

    @classmethod
    def around(cls, centre: Array, root: Array, direction: Array) -> "Grid":
        """A coarse one for the covariance root @ root.T. Only its first axis changes the combination `direction`."""
        turn, signs = np.linalg.qr((direction @ root)[:, None], "complete")
        return cls(centre, _EVEN_WITHIN * root @ turn * np.sign(signs[0, 0]), (_COARSE,) * len(centre))

    @property
    def is_fine(self) -> bool:
        return _COARSE not in self.steps

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.steps))

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    @cached_property
    def _stretched(self) -> Array:
        """sinh(t), as (axes, nodes)."""
        axes = np.meshgrid(*(np.sinh(steps.nodes) for steps in self.steps), indexing="ij")
        return np.reshape(axes, (len(axes), -1))

    @cached_property
    def points(self) -> Array:
        """As (unknowns, nodes)."""
        return np.asarray(self.centre[:, None] + self.frame @ self._stretched)

    @cached_property
    def log_weights(self) -> Array:
        log_volume = np.linalg.slogdet(self.frame)[1] + sum(np.log(steps.spacing) for steps in self.steps)
        return np.asarray(np.log1p(self._stretched**2).sum(0) / 2 + log_volume)

    def affine(self, direction: Array) -> tuple[float, Array]:
        """A combination of the unknowns as its value at the centre, and its slope in each sinh(t)."""
        return float(direction @ self.centre), direction @ self.frame

    def recentred(self, logs: Array, direction: Array) -> tuple["Grid", bool]:
        """A coarse grid for the posterior that has these log masses, and whether it differs much from this one."""
        # The square of the density has the shape of the peak without the long tails, and half the variance.
        logs = 2 * logs - self.log_weights
        masses = np.exp(logs - logs.max())
        masses /= masses.sum()
        middle = self._stretched @ masses
        gaps = self._stretched - middle[:, None]
        covariance = 2 * (gaps * masses) @ gaps.T + np.diag(1 + middle**2) * (_COARSE.step / 4) ** 2
        root = np.linalg.cholesky(covariance)
        sds = _EVEN_WITHIN * np.linalg.svd(root, compute_uv=False)
        has_moved = _EVEN_WITHIN * np.linalg.norm(middle) > 0.7 or sds.max() > 1.6 or sds.min() < 0.6
        return Grid.around(self.centre + self.frame @ middle, self.frame @ root, direction), bool(has_moved)

    def cropped(self, masses: Array, omitted: float) -> tuple["Grid", Array]:
        """Without the ends that hold less than `omitted`, and the indices of the nodes that are left."""
        index, masses, kept = np.arange(self.size).reshape(self.shape), masses.reshape(self.shape), []
        for axis, steps in enumerate(self.steps):
            marginal = np.moveaxis(masses, axis, 0).reshape(len(steps), -1).sum(1)
            first, last = np.flatnonzero(marginal > omitted)[[0, -1]]
            narrower = Steps(steps.nodes[first], steps.nodes[last], steps.spacing * (1 + 1e-12), steps.limits)
            if len(narrower) != last - first + 1:
                narrower, first, last = steps, 0, len(steps) - 1
            index = index.take(np.arange(first, last + 1), axis)
            kept.append(narrower)
        return Grid(self.centre, self.frame, tuple(kept)), index.ravel()

    def across(self, direction: Array) -> tuple[int, Array]:
        """The axis that moves a combination most, and the combination where each line along that axis has t = 0."""
        centre, slopes = self.affine(direction)
        axis = int(np.argmax(np.abs(slopes) * [steps.spacing for steps in self.steps]))
        others = centre + np.where(np.arange(len(slopes)) == axis, 0, slopes) @ self._stretched
        return axis, others.reshape(self.shape).take(0, axis).ravel()

    def lines(self, direction: Array, masses: Array, shifts: Array, omitted: float) -> Lines:
        """For a combination plus a shift, with masses (shifts, nodes). They run along the axis that moves it most."""
        (axis, others), slopes = self.across(direction), self.affine(direction)[1]
        steps, offsets = self.steps[axis], shifts[:, None] + others
        masses = np.moveaxis(masses.reshape(-1, *self.shape), axis + 1, -1).reshape(-1, len(steps))
        if slopes[axis] < 0:
            masses, steps = masses[:, ::-1], Steps(-steps.high, -steps.low, steps.step, steps.limits)
        return Lines(masses, steps, offsets.ravel(), np.abs(slopes[axis]), omitted)
