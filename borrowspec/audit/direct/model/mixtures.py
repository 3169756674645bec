"""Distributions made of tables and atoms, the contrast of two, and their summaries."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import islice, product

import numpy as np
from scipy import special
from scipy.optimize import brentq

from borrowspec.audit.direct.integration.effort import Effort, Unchecked
from borrowspec.audit.direct.integration.formulas import Array, log_sum
from borrowspec.audit.direct.integration.ranges import LINE, POSITIVE, UNIT, Points, Range
from borrowspec.audit.direct.integration.tables import Atom, Table, moments_of, nodes_of, with_tails
from borrowspec.audit.direct.model.tails import LogFunction, Moment

Part = Table | Atom
Function = Callable[[Array], Array]
CONTRAST_SCALES = {"difference": LINE, "ratio": POSITIVE, "odds_ratio": UNIT}


class Distribution(ABC):
    pairs: int = 1
    """Roughly how many tables, or pairs of them, one probability takes."""

    @abstractmethod
    def below(self, x: float, closed: bool = True) -> float: ...

    @abstractmethod
    def nodes(self, least: float = 0.0) -> tuple[Array, Array]:
        """Values and their masses, without those of at most `least`."""

    @property
    @abstractmethod
    def atoms(self) -> Sequence[float]: ...

    @abstractmethod
    def moment(self, log_integrand: LogFunction) -> Moment:
        """Whether a positive function, given by its log, has a finite expectation."""

    @property
    @abstractmethod
    def moments(self) -> tuple[float, float]:
        """The mean and the variance on the grid, which are finite whether or not the true ones are."""

    @abstractmethod
    def moments_of(self, function: Callable[[Points], Array], log_size: LogFunction) -> tuple[float, float]:
        """Of a monotone function, whose absolute value has the log `log_size`."""

    @property
    def mean_deviation(self) -> float:
        x, masses = self.nodes(1e-6)
        return float(masses @ np.abs(x - self.moments[0]))

    @cached_property
    def _steps(self) -> tuple[Array, Array]:
        x, masses = self.nodes(1e-7)
        order = np.argsort(x)
        return x[order], np.cumsum(masses[order]) / masses.sum()

    def quantile(self, p: float, effort: Effort) -> float:
        effort.spend(20_000 * self.pairs)
        for atom in self.atoms:
            if self.below(atom, closed=False) < p <= self.below(atom):
                return atom
        x, shares = self._steps
        for gap in (0.2, 0.9, 1.0):
            ends = np.searchsorted(shares, [p * (1 - gap), p + (1 - p) * gap]) + np.array([-1, 1])
            low, high = np.clip(x[np.clip(ends, 0, len(x) - 1)], -1e300, 1e300)
            if self.below(low) < p < self.below(high):
                return float(brentq(lambda y: self.below(y) - p, low, high, xtol=1e-300, rtol=1e-12, disp=False))
        raise Unchecked("a quantile lies beyond the audit's grid")


class Mixture(Distribution):
    def __init__(self, weighted: Iterable[tuple[float, Part]]) -> None:
        """From log weights, which need not sum to one."""
        logs, parts = zip(*weighted, strict=True)
        self.log_mass = float(log_sum(np.array(logs)))
        weights = special.softmax(logs)
        self.parts: list[tuple[float, Part]] = [pair for pair in zip(weights, parts, strict=True) if pair[0] > 0]
        # A weight that only underflows still passes on an infinite moment. One that is zero has a log far below this.
        self.possible: list[Part] = [part for log, part in zip(logs, parts, strict=True) if log > self.log_mass - 5e5]
        if not self.parts:
            raise Unchecked("the data are impossible under it, so it has no posterior")

    def below(self, x: float, closed: bool = True) -> float:
        points = Points(np.float64(x))
        return float(sum(weight * part.below(points, closed) for weight, part in self.parts))

    def nodes(self, least: float = 0.0) -> tuple[Array, Array]:
        masses = np.concatenate([weight * part.masses for weight, part in self.parts])
        return np.concatenate([part.points.x for _, part in self.parts])[masses > least], masses[masses > least]

    @property
    def atoms(self) -> list[float]:
        return [part.value for _, part in self.parts if isinstance(part, Atom)]

    @property
    def moments(self) -> tuple[float, float]:
        weights, means, variances = np.array([(weight, *part.moments) for weight, part in self.parts]).T
        mean, between = moments_of(means, weights)
        return mean, between + float(weights @ variances)

    def moments_of(self, function: Callable[[Points], Array], log_size: LogFunction) -> tuple[float, float]:
        values = np.concatenate([function(part.points) for _, part in self.parts])
        masses = np.concatenate([weight * part.masses for weight, part in self.parts])
        return with_tails(moments_of(values, masses), function, log_size, self.beyond(log_size))

    def beyond(self, log_size: LogFunction) -> Iterator[tuple[Points, Array]]:
        """Nodes and log masses in the tails that add to the moments of a function with this log size."""
        for weight, part in self.parts:
            if isinstance(part, Table):
                for points, log_masses in part.beyond(log_size):
                    yield points, np.log(weight) + log_masses

    def moment(self, log_integrand: LogFunction) -> Moment:
        return max(part.moment(log_integrand) for part in self.possible)

    def expectation(self, function: Function) -> float:
        x, masses = self.nodes()
        return float(masses @ function(x))

    def on_scale(self, scale: Range, least: float) -> tuple[Array, Array]:
        masses = np.concatenate([weight * part.masses for weight, part in self.parts])
        z = np.concatenate([scale.coordinate(part.points) for _, part in self.parts])
        return z[masses > least], masses[masses > least]


class Contrast(Distribution):
    """Treatment against control: their difference on a scale, exponentiated for a ratio."""

    def __init__(self, treatment: Mixture, control: Mixture, kind: str) -> None:
        self.treatment, self.control, self.scale = treatment, control, CONTRAST_SCALES[kind]
        self.pairs = 5 * len(treatment.parts) * len(control.parts)
        self.span = LINE if kind == "difference" else POSITIVE

    def _shifted(self, points: Points, shift: float) -> Points:
        return self.scale.at(self.scale.coordinate(points) + shift)

    def _below(self, treatment: Part, control: Part, shift: float, closed: bool) -> float:
        if isinstance(control, Atom):
            return float(treatment.below(self._shifted(control.points, shift), closed)[0])
        # Both arms' edges, so that a narrow treatment arm or the end of its range falls between panels.
        theirs = control.span.coordinate(self._shifted(treatment.breaks, -shift))
        edges = np.union1d(control.edges, theirs[(theirs > control.edges[0]) & (theirs < control.edges[-1])])
        u, weights = nodes_of(edges, control.order)
        return float(weights * control.density(u) @ treatment.below(self._shifted(control.span.at(u), shift), closed))

    def below(self, x: float, closed: bool = True) -> float:
        shift = float(self.span.coordinate(Points(np.float64(x))))
        if np.isinf(shift):
            return float(shift > 0)
        return sum(
            first * second * self._below(treatment, control, shift, closed)
            for first, treatment in self.treatment.parts
            for second, control in self.control.parts
            if first * second > 1e-14
        )

    def nodes(self, least: float = 0.0) -> tuple[Array, Array]:
        (first, a), (second, b) = (arm.on_scale(self.scale, least) for arm in (self.treatment, self.control))
        if len(a) * len(b) > 2e7:
            raise Unchecked("the two arms have more nodes than a plain grid can hold")
        masses = np.outer(a, b)
        return self.span.at(np.subtract.outer(first, second)[masses > least]).x, masses[masses > least]

    @property
    def atoms(self) -> list[float]:
        first, second = (self.scale.coordinate(Points(np.array(arm.atoms))) for arm in (self.treatment, self.control))
        return list(self.span.at(np.subtract.outer(first, second).ravel()).x)

    def _in_one_arm(self, log_function: LogFunction, sign: int, points: Points) -> Array:
        """A function of the contrast along the treatment (1) or the control (-1), at the other's likeliest node."""
        z, masses = (self.control if sign > 0 else self.treatment).on_scale(self.scale, 0)
        return log_function(self.span.at(sign * (self.scale.coordinate(points) - z[np.argmax(masses)])))

    def moment(self, log_integrand: LogFunction) -> Moment:
        """Each arm in turn goes to its extremes."""
        return max(
            self.treatment.moment(partial(self._in_one_arm, log_integrand, 1)),
            self.control.moment(partial(self._in_one_arm, log_integrand, -1)),
        )

    def _stretches(self, arm: Mixture, log_size: LogFunction) -> list[tuple[Array, Array]]:
        """Coordinates and log masses: first of the arm's grid, and then of each tail that matters."""
        z, masses = arm.on_scale(self.scale, 0)
        tails = [(self.scale.coordinate(points), log_masses) for points, log_masses in arm.beyond(log_size)]
        return [(z, np.log(masses)), *tails]

    def _beyond(self, log_size: LogFunction) -> Iterator[tuple[Points, Array]]:
        """Nodes and log masses of the contrast, where at least one arm lies beyond its grid."""
        treatment = self._stretches(self.treatment, partial(self._in_one_arm, log_size, 1))
        control = self._stretches(self.control, partial(self._in_one_arm, log_size, -1))
        for (first, first_logs), (second, second_logs) in islice(product(treatment, control), 1, None):
            yield self.span.at(np.subtract.outer(first, second).ravel()), np.add.outer(first_logs, second_logs).ravel()

    def moments_of(self, function: Callable[[Points], Array], log_size: LogFunction) -> tuple[float, float]:
        x, masses = self.nodes()
        return with_tails(moments_of(function(Points(x)), masses), function, log_size, self._beyond(log_size))

    def moments_on_scale(self) -> tuple[float, float]:
        (a, s), (b, t) = (moments_of(*arm.on_scale(self.scale, 0)) for arm in (self.treatment, self.control))
        return a - b, s + t

    def _exponential(self, arm: Mixture, sign: int) -> tuple[float, float]:
        """The mean and the variance of one arm's factor in the ratio."""

        def log_factor(points: Points) -> Array:
            return sign * self.scale.coordinate(points)

        return arm.moments_of(lambda points: np.exp(log_factor(points)), log_factor)

    @property
    def moments(self) -> tuple[float, float]:
        if self.span == LINE:
            return self.moments_on_scale()
        a, s = self.treatment.moments if self.scale == POSITIVE else self._exponential(self.treatment, 1)
        b, t = self._exponential(self.control, -1)
        return a * b, s * t + s * b * b + t * a * a
