"""Distributions that are made of tabulated densities and point masses."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from borrowspec.audit.direct.integration.effort import Effort, Unchecked
from borrowspec.audit.direct.integration.existence import Existence
from borrowspec.audit.direct.integration.formulas import PointFunction
from borrowspec.audit.direct.integration.panels import nodes_of
from borrowspec.audit.direct.integration.solvers import root_between
from borrowspec.audit.direct.integration.spans import Array, Points, Span
from borrowspec.audit.direct.integration.tables import Part, PointMass, TabulatedDensity, Tail, moments_of, with_tails

NEGLIGIBLE_NODE = 1e-13
"""A true value with less probability is left out of an average."""
_TINIEST = 1e-300
"""A quantile between 0 and this is 0."""
_IMPOSSIBLE = 5e5
"""A part whose log weight is this far below the total has the weight zero, not just one that underflows."""


class TabulatedDistribution(ABC):
    """What the summaries need to know of a parameter, or of a contrast of two."""

    pairs: int = 1
    """Roughly how many tables, or pairs of them, one probability takes."""

    @abstractmethod
    def below(self, x: float, closed: bool = True) -> float:
        """The probability of a value below x; or, if `closed`, of one that is at most x."""

    @abstractmethod
    def nodes(self, least: float = 0.0) -> tuple[Array, Array]:
        """Values and their masses, without those of at most `least`."""

    @property
    @abstractmethod
    def atoms(self) -> Sequence[float]:
        """The values that have a probability of their own."""

    @abstractmethod
    def existence(self, log_integrand: PointFunction) -> Existence:
        """Whether a positive function, given by its log, has a finite expectation."""

    @property
    @abstractmethod
    def moments(self) -> tuple[float, float]:
        """The mean and the variance on the grid, which are finite whether or not the true ones are."""

    @abstractmethod
    def moments_of(self, function: PointFunction, log_size: PointFunction) -> tuple[float, float]:
        """Those of a monotone function, whose absolute value has the log `log_size`."""

    @property
    def mean_deviation(self) -> float:
        """Roughly the mean distance from the mean."""
        x, masses = self.nodes(1e-6)
        return float(masses @ np.abs(x - self.moments[0]))

    @cached_property
    def _steps(self) -> tuple[Array, Array]:
        """The nodes in order, and roughly the distribution function at each."""
        x, masses = self.nodes(1e-7)
        order = np.argsort(x)
        return x[order], np.cumsum(masses[order]) / masses.sum()

    def _brackets(self, p: float) -> Iterator[Array]:
        """Ever wider pairs of nodes, between which a quantile is likely to lie."""
        x, shares = self._steps
        for gap in (0.2, 0.9, 1.0):
            ends = np.searchsorted(shares, [p * (1 - gap), p + (1 - p) * gap]) + np.array([-1, 1])
            yield x[np.clip(ends, 0, len(x) - 1)]
        x = self.nodes(1e-16)[0]
        yield np.array([x.min(), x.max()])

    def quantile(self, p: float, effort: Effort) -> float:
        effort.spend(20_000 * self.pairs)
        for atom in self.atoms:
            if self.below(atom, closed=False) < p <= self.below(atom):
                return atom
        for bracket in self._brackets(p):
            low, high = np.clip(bracket, -1e300, 1e300)
            if low == 0 and self.below(low) < p <= self.below(_TINIEST):
                return 0.0
            if self.below(low) < p < self.below(high):
                return root_between(lambda x: self.below(x) - p, low, high)
        raise Unchecked("a quantile lies beyond the audit's grid")


class TabulatedMixture(TabulatedDistribution):
    """`parts` are those with weight, each after its weight. `log_mass` is the log of the sum of the given weights."""

    def __init__(self, weighted: Iterable[tuple[float, Part]]) -> None:
        """From parts with log weights, which need not sum to one."""
        logs, parts = zip(*weighted, strict=True)
        self.log_mass = float(np.logaddexp.reduce(logs))
        heights = np.exp(np.subtract(logs, max(logs)))
        weights = heights / heights.sum()
        self.parts: list[tuple[float, Part]] = [pair for pair in zip(weights, parts, strict=True) if pair[0] > 0]
        least = self.log_mass - _IMPOSSIBLE
        self.possible: list[Part] = [part for log, part in zip(logs, parts, strict=True) if log > least]
        """With those whose weights only underflow, since they still pass on an infinite moment."""
        if not self.parts:
            raise Unchecked("the data are impossible under it, so it has no posterior")

    @cached_property
    def _masses(self) -> Array:
        return np.concatenate([weight * part.masses for weight, part in self.parts])

    def _at_nodes(self, function: PointFunction) -> Array:
        return np.concatenate([function(part.points) for _, part in self.parts])

    def below(self, x: float, closed: bool = True) -> float:
        points = Points(np.float64(x))
        return float(sum(weight * part.below(points, closed) for weight, part in self.parts))

    def nodes(self, least: float = 0.0) -> tuple[Array, Array]:
        is_kept = self._masses > least
        return self._at_nodes(lambda points: points.x)[is_kept], self._masses[is_kept]

    def on_scale(self, scale: Span, least: float) -> tuple[Array, Array]:
        """`nodes`, with their coordinates in a span in place of their values."""
        is_kept = self._masses > least
        return self._at_nodes(scale.coordinate)[is_kept], self._masses[is_kept]

    @property
    def atoms(self) -> list[float]:
        return [part.value for _, part in self.parts if isinstance(part, PointMass)]

    @property
    def moments(self) -> tuple[float, float]:
        weights, means, variances = np.array([(weight, *part.moments) for weight, part in self.parts]).T
        mean, between = moments_of(means, weights)
        return mean, between + float(weights @ variances)

    def moments_of(self, function: PointFunction, log_size: PointFunction) -> tuple[float, float]:
        return with_tails(moments_of(self._at_nodes(function), self._masses), function, log_size, self.tails(log_size))

    def tails(self, log_size: PointFunction) -> Iterator[Tail]:
        """Those beyond the tables that add to the moments of a function with this log size."""
        for weight, part in self.parts:
            if isinstance(part, TabulatedDensity):
                for points, log_masses in part.tails(log_size):
                    yield points, np.log(weight) + log_masses

    def existence(self, log_integrand: PointFunction) -> Existence:
        return max(part.existence(log_integrand) for part in self.possible)


def nodes_cut_at(distribution: TabulatedMixture, cuts: Array, splits: int = 1) -> tuple[Array, Array]:
    """Values and their masses, on panels that end at the cuts and are each split into so many."""
    all_values, all_masses = [], []
    for weight, part in distribution.parts:
        values, masses = part.points.x, part.masses
        if isinstance(part, TabulatedDensity):
            inside = np.clip(part.span.coordinate(Points(cuts[np.isfinite(cuts)])), part.edges[0], part.edges[-1])
            edges = np.union1d(inside, np.linspace(part.edges[:-1], part.edges[1:], splits + 1))
            coordinates, weights = nodes_of(edges, part.order)
            values, masses = part.span.safe_values(coordinates), weights * part.density(coordinates)
        all_values.append(values)
        all_masses.append(weight * masses)
    values, masses = np.concatenate(all_values), np.concatenate(all_masses)
    return values[masses > NEGLIGIBLE_NODE], masses[masses > NEGLIGIBLE_NODE]
