"""The lines of a normal component, whose integrals are Gauss-Hermite sums."""

from functools import cached_property

import numpy as np

from borrowspec.expressions.arrays import Array
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.inference.protocols.groups.lines import UNSEEN, Lines
from borrowspec.inference.protocols.groups.smoothing import WIDE, bells, narrow_rules
from borrowspec.quadrature.lattice import summed_sinc_weights


class NormalLines(Lines):
    """The quick way for a normal component whose mean moves evenly along each line. It has no error estimate."""

    @cached_property
    def _slopes(self) -> Array:
        return np.asarray((self.centres[:, -1] - self.centres[:, 0]) / np.ptp(self.axis.points))

    @property
    def has_kernel(self) -> bool:
        """Whether the component is of that kind."""
        kernels, _ = self._between(np.zeros((1, 1), np.intp), np.zeros((1, 1)))
        if not (isinstance(kernels, FamilyDensity) and kernels.is_normal and self._slopes.all()):
            return False
        straight = self.centres[:, :1] + self._slopes[:, None] * (self.axis.points - self.axis.points[0])
        is_straight = np.abs(straight - self.centres).max() <= 1e-13 * np.abs(self.centres).max()
        return bool(is_straight and np.all(self.widths == self.widths[:, :1]))

    def resolution(self) -> tuple[Array, Array]:
        """It is as fine as the component's means are tabulated."""
        middle, heavy = np.argmax(self.masses.sum(1)), self.masses.sum(0) > 1e-5
        return self.centres[middle, heavy], 1 / np.abs(np.gradient(self.centres[middle])[heavy])

    def _placed(self, v: Array) -> tuple[Array, Array, Array]:
        """As (points, lines): where the component's mean is at the point, and its sd there in steps; and each sd."""
        origin = self.axis.points[0] + (v[:, None] - self.centres[:, 0]) / self._slopes
        sds = self.widths[:, 0] / np.abs(self._slopes)
        return origin, sds / self.axis.spacing(origin), sds

    def kernel(self, v: Array) -> tuple[Array, Array]:
        origin, steps, sds = self._placed(v)
        matrix = np.zeros((*steps.shape, len(self.axis)))
        # A pair is left out if its line has next to no mass anywhere near the point.
        heavy = self.masses > UNSEEN / 100
        lows, highs = (self.axis.points[ends] for ends in (heavy.argmax(1), -1 - heavy[:, ::-1].argmax(1)))
        matters = heavy.any(1) & (origin > lows - 12 * sds) & (origin < highs + 12 * sds)
        points, lines = np.nonzero(matters & (steps > WIDE))
        heights = 1 / (np.sqrt(2 * np.pi) * self.widths[lines, :1])
        matrix[points, lines] = heights * bells(self.axis.points, origin[points, lines], sds[lines])
        for chosen, nodes, weights in narrow_rules(np.where(matters, steps, np.inf).ravel()):
            points, lines = np.divmod(chosen, steps.shape[1])
            moved = origin[points, lines, None] + sds[lines, None] * nodes
            places = self.axis.place(moved)
            is_inside = (places > 0) & (places < len(self.axis) - 1)
            weights = weights * is_inside / (self.axis.spacing(moved) * np.abs(self._slopes)[lines, None])
            matrix[points, lines] = summed_sinc_weights(places, weights, len(self.axis))
        return matrix.reshape(len(v), -1), (matters & (steps <= WIDE)).any(0)

    def _by_line(self, v: Array, log_likelihood: Array) -> tuple[Array, Array]:
        origin, steps, sds = self._placed(v)
        terms = np.zeros(steps.shape)
        wide = np.flatnonzero((steps > WIDE).any(0))
        logs = origin[:, wide, None] - self.axis.points
        logs *= logs
        logs *= -0.5 / sds[wide, None] ** 2
        logs += self._log_others[wide]
        logs += log_likelihood[:, None, None]
        terms[:, wide] = np.exp(np.maximum(logs, -700, out=logs), out=logs).sum(-1) / (np.sqrt(2 * np.pi) * sds[wide])
        for chosen, nodes, weights in narrow_rules(steps.ravel()):
            points, lines = np.divmod(chosen, steps.shape[1])
            moved = origin[points, lines] + sds[lines] * nodes[:, None]
            logs = self._others_between(lines, self.axis.place(moved)) + log_likelihood[points]
            terms[points, lines] = weights @ (np.exp(logs) / self.axis.spacing(moved))
        return np.where(terms > 1e-250, terms / np.abs(self._slopes), 0), np.zeros(terms.shape)
