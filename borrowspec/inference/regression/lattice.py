"""The integral over the nuisance coefficients at knots of the treatment coefficient, and the curve through them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import count, pairwise

import numpy as np

from borrowspec.distributions.families import NORMAL
from borrowspec.expressions.arrays import Array, log_total
from borrowspec.expressions.scales import IDENTITY
from borrowspec.inference.densities.density import Density
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.inference.regression.fit import NormalFit, first_fit
from borrowspec.inference.regression.joint import JointOf
from borrowspec.inference.regression.placement import Placement
from borrowspec.inference.regression.rule import COPIES, nodes
from borrowspec.spec.planned_arms import Patients

FEWEST, COARSEST = 32, 8
"""The least number of points in a copy of the rule, and the most ticks from one knot to the next."""

_TICK, _REMOTE = 0.3 / COARSEST, 28.0
"""In the asinh of the standardised effect: the length of a tick, and how far out the curve is continued."""
_BLOCK = 1024
"""The most points that are added to a knot at once."""
_DROP, _FARTHEST = 120.0, 1e5
"""Knots end where the log likelihood has fallen by this much, or else at this effect."""
_WINDOW, _BLEND = np.arange(-4, 5), 0.6
"""The neighbours of a knot that its polynomial goes through, and the sd in knots of the weights that blend them."""


class Lattice:
    """The log likelihood at knots of the effect, counted in ticks. No knot depends on what was asked before."""

    def __init__(self, joint_of: JointOf, patients: Patients, priors: Sequence[Density]) -> None:
        self.joint = joint_of(patients, priors)
        weak = FamilyDensity.member(NORMAL, IDENTITY, 1, np.float64(0), np.float64(9))
        whole = joint_of(replace(patients, covariates=(*patients.covariates, patients.treated)), [*priors, weak])
        fit = first_fit(whole).converged(200)
        self.centre, self.sd = float(fit.centre[-1]), float(fit.sd[-1])
        first = NormalFit(self.joint, self.centre, fit.centre[:-1], fit.precision[:-1, :-1])
        self._placements = {0: Placement(first.converged())}
        self._sums: dict[tuple[int, bool], dict[int, Array]] = {}

    def cost(self, thorough: bool) -> int:
        """The work for one point at one knot, in evaluations of a patient's term."""
        rows, size = self.joint.cost, self.joint.dimension
        per_node = 3 * (rows + 40 * size + 100) if thorough else rows + 12 * size + 20
        return 2 * COPIES * per_node

    def effect(self, ticks: Array | int) -> Array:
        """The treatment coefficient at these ticks."""
        return np.asarray(self.centre + 3 * self.sd * np.sinh(ticks * _TICK))

    def ticks(self, effect: Array) -> Array:
        """The reverse, without rounding."""
        return np.asarray(np.arcsinh((effect - self.centre) / (3 * self.sd)) / _TICK)

    def _placement(self, tick: int) -> Placement:
        """The maps at a knot. Each fit starts from that of a fixed inner neighbour, whatever was asked before."""
        if tick not in self._placements:
            step = min(tick & -tick, COARSEST) * (1 if tick > 0 else -1)
            inner = self._placement(tick - step).fit
            effect = float(self.effect(tick))
            starts = [replace(inner, effect=effect)]
            if abs(tick) > abs(step) == COARSEST:
                before = self._placement(tick - 2 * step).fit
                trend = (inner.centre - before.centre) / (inner.effect - before.effect)
                starts.append(replace(starts[0], centre=inner.centre + trend * (effect - inner.effect)))
            self._placements[tick] = Placement(max(starts, key=lambda start: start.bound).converged())
        return self._placements[tick]

    def fit_near(self, effect: float) -> NormalFit:
        """The normal fit at any effect, from that at the nearest of the coarsest knots."""
        tick = COARSEST * round(float(self.ticks(np.array(effect))) / COARSEST)
        return replace(self._placement(tick).fit, effect=effect).converged()

    def compute(self, points: dict[int, int], thorough: bool) -> None:
        """Brings each knot to that many points. The nodes are made once for all of them."""
        most = max(points.values())
        ends = [0, *(FEWEST << i for i in range((_BLOCK // FEWEST).bit_length())), *range(2 * _BLOCK, most + 1, _BLOCK)]
        sums = {tick: self._sums.setdefault((tick, thorough), {0: np.full(COPIES, -np.inf)}) for tick in points}
        for start, stop in pairwise(ends):
            lacking = [tick for tick, wanted in points.items() if wanted >= stop and stop not in sums[tick]]
            if lacking:
                scores = nodes(self.joint.dimension, start, stop)
                for tick in lacking:
                    sums[tick][stop] = np.logaddexp(sums[tick][start], self._placement(tick).log_sums(scores, thorough))

    def logs(self, tick: int, points: int, thorough: bool) -> Array:
        """The log integral by all the copies of the rule together, then by each."""
        each = self._sums[tick, thorough][points] - np.log(2 * points)
        return np.append(log_total(each) - np.log(COPIES), each)

    def _rough(self, tick: int) -> float:
        self.compute({tick: FEWEST}, False)
        return float(self.logs(tick, FEWEST, False)[0])

    def end(self, side: int, wanted: float) -> int:
        """The outermost knot: where the likelihood is spent, but beyond the effect that is `wanted`."""
        top = self._rough(0)
        least = side * float(self.ticks(np.array(wanted))) + 4 * COARSEST
        for distance in count(COARSEST, COARSEST):
            value = self._rough(side * distance)
            top = max(top, value)
            if (value < top - _DROP and distance > least) or abs(self.effect(side * distance)) > _FARTHEST:
                break
        return side * distance


class KnotCurve:
    """A curve through the knots: local polynomials, blended so that it is analytic and its integrals converge fast.

    Its columns are those of `Lattice.logs`, and last the first again, by polynomials of a lower degree.
    """

    def __init__(self, lattice: Lattice, ticks: range, points: Array, thorough: bool) -> None:
        self.lattice, self.ticks, self.points, self.thorough = lattice, ticks, points, thorough
        lattice.compute(dict(zip(ticks, points.tolist(), strict=True)), thorough)
        self._last = int(_REMOTE / _TICK) // ticks.step
        self._effects = lattice.effect(np.arange(-self._last, self._last + 1) * ticks.step)

    def _at_knots(self) -> Array:
        """A knot with fewer points takes over what more points changed at its inner neighbour."""
        logs = partial(self.lattice.logs, thorough=self.thorough)
        points, peak = self.points.tolist(), int(np.argmax(self.points))
        values = np.array([logs(tick, number) for tick, number in zip(self.ticks, points, strict=True)])
        for i in (*range(peak - 1, -1, -1), *range(peak + 1, len(points))):
            inner = i + (1 if i < peak else -1)
            values[i] += values[inner] - logs(self.ticks[inner], points[i])
        return values

    def _continued(self, values: Array, effects: Array, top: float) -> Array:
        """Beyond the last two of `values`, which are at the first two of `effects`.

        A spent likelihood falls exponentially. One that is not, as under separation, falls as a power at most.
        """
        x = effects if values[-1, 0] < top - _DROP else np.arange(len(effects))
        return np.asarray(
            values[-1] + min(values[-1, 0] - values[-2, 0], 0) * ((x[2:] - x[1]) / (x[1] - x[0]))[:, None]
        )

    @cached_property
    def _polynomials(self) -> tuple[Array, Array]:
        """For each knot, the unit of distance from it, and the coefficients as (powers, knots, columns)."""
        values, effects = self._at_knots(), self._effects
        first, last = (self._last + tick // self.ticks.step for tick in (self.ticks[0], self.ticks[-1]))
        below = self._continued(values[::-1], effects[first + 1 :: -1], values[:, 0].max())
        values = np.vstack([below[::-1], values, self._continued(values, effects[last - 1 :], values[:, 0].max())])
        near = np.clip(np.arange(len(effects)), 4, len(effects) - 5)[:, None] + _WINDOW
        unit = effects[near[:, 6]] - effects[near[:, 2]]
        powers = ((effects[near] - effects[:, None]) / unit[:, None])[..., None] ** np.arange(9)
        changes = values[near] - values[:, None]
        lower = np.linalg.solve(powers[:, 1:-1, :7], changes[:, 1:-1, :1])
        coefficients = np.concatenate([np.linalg.solve(powers, changes), np.pad(lower, ((0, 0), (0, 2), (0, 0)))], 2)
        coefficients[:, 0] += np.hstack([values, values[:, :1]])
        return unit, coefficients.transpose(1, 0, 2)

    def __call__(self, effect: Array, columns: slice = slice(None)) -> Array:
        unit, coefficients = self._polynomials
        effect = np.clip(np.nan_to_num(effect), self._effects[9], self._effects[-10])
        place = self.lattice.ticks(effect)[..., None] / self.ticks.step + self._last
        near = np.rint(place).astype(np.intp) + _WINDOW
        weights = np.exp(-(((near - place) / _BLEND) ** 2) / 2)
        x = (effect[..., None] - self._effects[near]) / unit[near]
        total = np.zeros(())
        for power in coefficients[::-1, :, columns]:
            total = total * x[..., None] + power[near]
        return np.asarray((total * weights[..., None]).sum(-2) / weights.sum(-1)[..., None])

    def is_beyond_knots(self, effect: Array) -> Array:
        ticks = self.lattice.ticks(effect)
        return np.asarray((ticks < self.ticks[0]) | (ticks > self.ticks[-1]))

    @property
    def work(self) -> int:
        return int(self.points.sum()) * self.lattice.cost(self.thorough)
