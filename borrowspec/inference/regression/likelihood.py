"""The covariate-adjusted logistic likelihood of the treatment coefficient, with every other coefficient integrated out.

Its error is far above that of the other integrals, so it is carried apart: `error` bounds what it can do to the
posterior probability of any event, the weight of a component included.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import product
from math import prod
from typing import Any

import numpy as np
import sympy as sp

from borrowspec.distributions.families import NORMAL
from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array, Values, log_total
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.logs import log_of
from borrowspec.expressions.scales import IDENTITY
from borrowspec.graph.nodes import Node, Weighted
from borrowspec.inference.densities.density import Density, Probability
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.inference.densities.mixtures import MixtureDensity, components
from borrowspec.inference.likelihoods import LogLikelihood
from borrowspec.inference.priors import density_of
from borrowspec.inference.regression.joint import ROW
from borrowspec.inference.regression.lattice import COARSEST, FEWEST, Curve, Lattice
from borrowspec.inference.regression.rule import COPIES, COVERAGE
from borrowspec.quadrature.adaptive import NodeHints
from borrowspec.quadrature.interpolation import Interpolant
from borrowspec.quadrature.logs import Logs
from borrowspec.spec.plan import Patients

PROMISED, _AIM = 1e-4, 1e-5
_CHEAP, _TRIAL, _AFFORDABLE = 1.5e8, 5e8, 8e9
"""Work, in evaluations of a patient's term: what is spent on the aim, on trying a way, and at most on the promise."""
_MOST_POINTS, _LEAST_WEIGHT = 2**18, 1e-3
_SPAN = np.sinh(np.linspace(-14, 14, 701))


class WithPatients(dict[sp.Symbol, Any]):
    """An arm's data: the counts by arm, with the table that they come from."""

    def __init__(self, counts: Values, patients: Patients) -> None:
        super().__init__(counts)
        self.patients = patients


class Approximate(MixtureDensity):
    """A posterior whose error includes that of its likelihood."""

    def __init__(self, density: Density, inherited: float) -> None:
        super().__init__([density], np.zeros((density.size, 1)))
        self._inherited = inherited

    def tail(self, rows: Array, z: Array, upper: bool = False) -> Probability:
        tail = super().tail(rows, z, upper)
        return Probability(tail.value, tail.error + self._inherited)

    @property
    def error(self) -> float:
        return super().error + self._inherited


@lru_cache(maxsize=64)
def _lattice(patients: Patients, distributions: tuple[Node, ...], values: frozenset[tuple[sp.Symbol, Any]]) -> Lattice:
    """Kept, because alternatives and each step of a sensitivity analysis mostly change the other prior."""
    return Lattice(patients, [density_of(distribution, IDENTITY, dict(values), 1) for distribution in distributions])


def lattices(patients: Patients, priors: Sequence[Sequence[Weighted]], values: Values) -> list[tuple[float, Lattice]]:
    """One for each way to take a piece of every coefficient's prior, with its log weight."""
    found = []
    for parts in product(*priors):
        distributions = tuple(part.distribution for part in parts)
        if (weight := float(evaluate(log_of(prod(part.weight for part in parts)), values))) > -np.inf:
            used = frozenset(
                (symbol, values[symbol]) for distribution in distributions for symbol in distribution.symbols
            )
            found.append((weight, _lattice(patients, distributions, used)))
    return found


def _masses(prior: Density, focus: NodeHints) -> list[tuple[Array, Array]]:
    """Each component of the prior as points and their log masses: enough to tell where the posterior lies."""
    found = []
    for weight, part in components(prior):
        points, masses = (own[0] for own in part.atoms)
        logs = np.log(masses)
        if not len(points):
            edges = np.unique([own.centre[0] + own.width[0] * _SPAN for own in (part.hints, focus)])
            points = (edges[1:] + edges[:-1]) / 2
            logs = np.nan_to_num(part.log_density(ROW, points).value, nan=-np.inf, neginf=-np.inf)
            logs = logs + np.log(np.diff(edges))
        found.append((points, logs + weight[0]))
    return found


class _Refinement:
    """Adds points, and knots, where the posterior under `prior` needs them."""

    def __init__(
        self, parts: Sequence[tuple[float, Lattice]], prior: Density, focus: NodeHints, thorough: bool
    ) -> None:
        self.thorough, self.most = thorough, FEWEST
        self.log_weights, masses = np.array([weight for weight, _ in parts]), _masses(prior, focus)
        self.effects, self.log_prior = (np.concatenate(own) for own in zip(*masses, strict=True))
        self.component = np.repeat(np.arange(len(masses)), [len(points) for points, _ in masses])
        centres = [float(part.hints.centre[0]) for _, part in components(prior)] + [float(focus.centre[0])]
        ticks = [range(own.end(-1, min(centres)), own.end(1, max(centres)) + 1, COARSEST) for _, own in parts]
        self.use(
            [
                Curve(own, span, np.full(len(span), FEWEST), thorough)
                for (_, own), span in zip(parts, ticks, strict=True)
            ]
        )

    def use(self, curves: list[Curve]) -> None:
        self.curves = curves
        logs = np.stack([curve(self.effects) for curve in curves], -1) + self.log_weights
        joint = log_total(logs).T + self.log_prior
        posteriors = np.exp(joint - log_total(joint, keepdims=True))
        # Half the distance between two distributions is the most that they differ on any event.
        distances = np.abs(posteriors[1:] - posteriors[0]).sum(1) / 2
        self.of_rule = COVERAGE * float(np.sqrt((distances[:COPIES] ** 2).mean() / (COPIES - 1)))
        # A false peak that both degrees share would hide in that distance.
        self.of_knots = float(distances[-1] + posteriors[0] @ (np.abs(joint[-1] - joint[0]) > 0.1))
        self.log_shares = logs[:, 0].T + self.log_prior - log_total(joint[0])
        beyond = [np.abs(curve.lattice.ticks(self.effects) - np.mean(curve.ticks)) for curve in curves]
        outside = [own > (curve.ticks[-1] - curve.ticks[0]) / 2 for own, curve in zip(beyond, curves, strict=True)]
        error = self.of_rule + self.of_knots + np.exp(self.log_shares)[np.array(outside)].sum() / 10
        self.error = float(np.fmin(error, 1))

    def _needs(self, ticks: Sequence[range]) -> list[Array]:
        """How much of the posterior each knot bears on. A component that the data reject still counts a little."""
        shares, needs = np.zeros_like(self.log_shares), []
        for own in (self.component == k for k in range(self.component[-1] + 1)):
            total = log_total(self.log_shares[:, own].ravel())
            shares[:, own] = np.nan_to_num(np.exp(self.log_shares[:, own] - total)) * max(np.exp(total), _LEAST_WEIGHT)
        for curve, span, own in zip(self.curves, ticks, shares, strict=True):
            distance = np.abs(curve.lattice.ticks(self.effects) - np.array(span)[:, None]) / span.step
            needs.append(np.exp(-2.5 * distance) @ own)
        return needs

    def _curves(self, most: int, step: int) -> list[Curve]:
        ticks = [range(curve.ticks.start, curve.ticks.stop, step) for curve in self.curves]
        needs, curves = self._needs(ticks), []
        for curve, span, need in zip(self.curves, ticks, needs, strict=True):
            need = np.minimum(np.maximum.accumulate(need), np.maximum.accumulate(need[::-1])[::-1])
            wanted = np.maximum(most * (need / max(map(np.max, needs))) ** (2 / 3), FEWEST)
            curves.append(Curve(curve.lattice, span, 2 ** np.ceil(np.log2(wanted) - 0.2).astype(int), self.thorough))
        return curves

    def run(self, budget: float) -> "_Refinement":
        while self.error > _AIM:
            work, step = sum(curve.work for curve in self.curves), self.curves[0].ticks.step
            # Once it has some points, no rule does much better than an error in inverse proportion to its work.
            hopeless = work > _CHEAP and self.of_rule * work > 4 * PROMISED * _AFFORDABLE
            if hopeless or 2 * work > budget or self.most >= _MOST_POINTS or (self.error <= PROMISED and work > _CHEAP):
                break
            if step > 1 and (self.of_knots > self.of_rule or self.of_knots > max(self.of_rule / 4, PROMISED / 4)):
                step //= 2
            else:
                self.most *= 2
            self.use(self._curves(self.most, step))
        return self


def _refined(parts: Sequence[tuple[float, Lattice]], prior: Density, focus: NodeHints) -> _Refinement:
    """Where one map of the nodes does not do soon, three are tried together, and the better way goes on."""
    plain = _Refinement(parts, prior, focus, thorough=False).run(_TRIAL)
    if plain.error <= PROMISED:
        return plain
    thorough = _Refinement(parts, prior, focus, thorough=True).run(_TRIAL)
    return min(plain, thorough, key=lambda own: own.error).run(_AFFORDABLE)


class Adjusted(LogLikelihood):
    """`parts` are from `lattices`. Its accuracy is that of the posterior under `prior`, or under a wide one."""

    light = False

    def __init__(self, parts: Sequence[tuple[float, Lattice]], prior: Density | None, size: int = 1) -> None:
        self.size, self._main = size, max(parts, key=lambda part: part[0])[1]
        self.concave = len(parts) == 1 and all(
            own.log_concave and own.transform.is_whole for own in self._main.regression.priors
        )
        centre, width = self.focus.centre[:1], 3 * self.focus.width[:1]
        refinement = _refined(parts, prior or FamilyDensity.member(NORMAL, IDENTITY, 1, centre, width**2), self.focus)
        self.error, self._curves, self._log_weights = refinement.error, refinement.curves, refinement.log_weights
        if not self.error <= PROMISED:
            raise AccuracyError(
                f"the covariate-adjusted likelihood could not be integrated to {PROMISED:.0e} (error estimate "
                f"{self.error:.0e}); the data say too little about some coefficients, so give those narrower priors "
                "with lighter tails, or adjust for fewer covariates"
            )
        self._remembered = Interpolant(self._total, centre, width)

    @cached_property
    def focus(self) -> NodeHints:
        return NodeHints.one(self._main.centre, self._main.sd, self.size)

    @property
    def is_empty(self) -> bool:
        return False

    def _total(self, rows: Array, z: Array) -> Logs:
        return Logs(log_total(np.concatenate([curve(z, slice(1)) for curve in self._curves], -1) + self._log_weights))

    def log(self, rows: Array, z: Array) -> Logs:
        return self._remembered(np.zeros_like(rows), z)
