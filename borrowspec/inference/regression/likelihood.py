"""The covariate-adjusted likelihood of the treatment coefficient, with every other coefficient integrated out.

Its error is far above that of the other integrals, so it is carried apart: `error` bounds what it can do to the
posterior probability of any event, the weight of a component included.
"""

from collections.abc import Sequence
from functools import cached_property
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
from borrowspec.graph.nodes import Weighted
from borrowspec.inference.densities.density import Density, Probability
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.inference.densities.mixtures import MixtureDensity, components
from borrowspec.inference.likelihoods import LogLikelihood
from borrowspec.inference.priors import Evaluator
from borrowspec.inference.regression.fit import NormalFit
from borrowspec.inference.regression.joint import ROW, JointOf
from borrowspec.inference.regression.lattice import COARSEST, FEWEST, KnotCurve, Lattice
from borrowspec.inference.regression.rule import COPIES, COVERAGE
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.interpolation import Interpolant
from borrowspec.quadrature.logs import Logs
from borrowspec.spec.planned_arms import Patients

PROMISED, _AIM = 1e-4, 1e-5
"""For the error of any posterior probability."""
_CHEAP, _TRIAL, _AFFORDABLE = 1.5e8, 5e8, 8e9
"""Work, in evaluations of a patient's term: what is spent on the aim, on trying a way, and at most on the promise."""
_MOST_POINTS, _LEAST_WEIGHT = 2**18, 1e-3
_SPAN = np.sinh(np.linspace(-14, 14, 701))


class WithPatients(dict[sp.Symbol, Any]):
    """An arm's data: the counts by arm, with the table that they come from."""

    def __init__(self, counts: Values, patients: Patients) -> None:
        super().__init__(counts)
        self.patients = patients


class InexactPosterior(MixtureDensity):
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


def lattices(
    joint_of: JointOf, patients: Patients, priors: Sequence[Sequence[Weighted]], values: Values, evaluator: Evaluator
) -> list[tuple[float, Lattice]]:
    """One lattice for each way to take a part of every coefficient's prior, with its log weight."""
    found = []
    for parts in product(*priors):
        log_weight = float(evaluate(log_of(prod(part.weight for part in parts)), values))
        if log_weight > -np.inf:
            distributions = tuple(part.distribution for part in parts)
            found.append((log_weight, evaluator.lattice(joint_of, patients, distributions, values)))
    return found


def _masses(prior: Density, focus: NodeHints) -> list[tuple[Array, Array]]:
    """Each component of the prior as points and their log masses: enough to tell where the posterior lies."""
    found = []
    for log_weight, part in components(prior):
        positions, masses = part.atoms
        points, logs = positions[0], np.log(masses[0])
        if not len(points):
            edges = np.unique([hints.centre[0] + hints.width[0] * _SPAN for hints in (part.hints, focus)])
            points = (edges[1:] + edges[:-1]) / 2
            logs = np.nan_to_num(part.log_density(ROW, points).value, nan=-np.inf, neginf=-np.inf)
            logs = logs + np.log(np.diff(edges))
        found.append((points, logs + log_weight[0]))
    return found


class _Refinement:
    """Adds points, and knots, where the posterior under `prior` needs them. It has a curve for each lattice."""

    def __init__(
        self, parts: Sequence[tuple[float, Lattice]], prior: Density, focus: NodeHints, thorough: bool
    ) -> None:
        self.thorough = thorough
        self.most_points = FEWEST
        self.log_weights = np.array([log_weight for log_weight, _ in parts])
        masses = _masses(prior, focus)
        self.effects = np.concatenate([points for points, _ in masses])
        self.log_prior = np.concatenate([logs for _, logs in masses])
        self.component = np.repeat(np.arange(len(masses)), [len(points) for points, _ in masses])
        """For each of `effects`, the component of the prior that it stands for."""
        centres = [float(part.hints.centre[0]) for _, part in components(prior)] + [float(focus.centre[0])]
        curves = []
        for _, lattice in parts:
            ticks = range(lattice.end(-1, min(centres)), lattice.end(1, max(centres)) + 1, COARSEST)
            curves.append(KnotCurve(lattice, ticks, np.full(len(ticks), FEWEST), thorough))
        self._use(curves)

    def _use(self, curves: list[KnotCurve]) -> None:
        """Takes these curves, and estimates the error that they leave in the posterior."""
        self.curves = curves
        logs = np.stack([curve(self.effects) for curve in curves], -1) + self.log_weights
        joint = log_total(logs).T + self.log_prior
        posteriors = np.exp(joint - log_total(joint, keepdims=True))
        # Half the distance between two distributions is the most that they differ on any event.
        distances = np.abs(posteriors[1:] - posteriors[0]).sum(1) / 2
        self.rule_error = COVERAGE * float(np.sqrt((distances[:COPIES] ** 2).mean() / (COPIES - 1)))
        # A false peak that both degrees share would hide in that distance.
        self.knot_error = float(distances[-1] + posteriors[0] @ (np.abs(joint[-1] - joint[0]) > 0.1))
        self.log_shares = logs[:, 0].T + self.log_prior - log_total(joint[0])
        outside = np.array([curve.is_beyond_knots(self.effects) for curve in curves])
        error = self.rule_error + self.knot_error + np.exp(self.log_shares)[outside].sum() / 10
        self.error = float(np.fmin(error, 1))

    def _needs(self, ticks: Sequence[range]) -> list[Array]:
        """How much of the posterior each knot bears on. A component that the data reject still counts a little."""
        shares = np.zeros_like(self.log_shares)
        for k in np.unique(self.component):
            logs = self.log_shares[:, self.component == k]
            total = log_total(logs.ravel())
            shares[:, self.component == k] = np.nan_to_num(np.exp(logs - total)) * max(np.exp(total), _LEAST_WEIGHT)
        needs = []
        for curve, span, share in zip(self.curves, ticks, shares, strict=True):
            distance = np.abs(curve.lattice.ticks(self.effects) - np.array(span)[:, None]) / span.step
            needs.append(np.exp(-2.5 * distance) @ share)
        return needs

    def _curves(self, step: int) -> list[KnotCurve]:
        """Curves with knots at this step, and points at each knot according to its need."""
        ticks = [range(curve.ticks.start, curve.ticks.stop, step) for curve in self.curves]
        needs = self._needs(ticks)
        greatest = max(map(np.max, needs))
        curves = []
        for curve, span, need in zip(self.curves, ticks, needs, strict=True):
            # With its dips filled, so that the points only fall away from the peak.
            filled = np.minimum(np.maximum.accumulate(need), np.maximum.accumulate(need[::-1])[::-1])
            wanted = np.maximum(self.most_points * (filled / greatest) ** (2 / 3), FEWEST)
            points = 2 ** np.ceil(np.log2(wanted) - 0.2).astype(int)
            curves.append(KnotCurve(curve.lattice, span, points, self.thorough))
        return curves

    def _should_stop(self, budget: float) -> bool:
        work = sum(curve.work for curve in self.curves)
        if self.error <= _AIM or 2 * work > budget or self.most_points >= _MOST_POINTS:
            return True
        # Once it has some points, no rule does much better than an error in inverse proportion to its work.
        hopeless = self.rule_error * work > 4 * PROMISED * _AFFORDABLE
        return work > _CHEAP and (hopeless or self.error <= PROMISED)

    def run(self, budget: float) -> "_Refinement":
        """Halves the knots' step or doubles their points, whichever errs more, until it should stop."""
        while not self._should_stop(budget):
            step = self.curves[0].ticks.step
            if step > 1 and self.knot_error > min(self.rule_error, max(self.rule_error, PROMISED) / 4):
                step //= 2
            else:
                self.most_points *= 2
            self._use(self._curves(step))
        return self


def _refined(parts: Sequence[tuple[float, Lattice]], prior: Density, focus: NodeHints) -> _Refinement:
    """Where one map of the nodes does not do soon, three are tried together, and the better way goes on."""
    plain = _Refinement(parts, prior, focus, thorough=False).run(_TRIAL)
    if plain.error <= PROMISED:
        return plain
    thorough = _Refinement(parts, prior, focus, thorough=True).run(_TRIAL)
    better = thorough if thorough.error < plain.error else plain
    return better.run(_AFFORDABLE)


class AdjustedLikelihood(LogLikelihood):
    """`parts` are from `lattices`. Its accuracy is that of the posterior under `prior`, or under a wide one."""

    light = False

    def __init__(
        self, parts: Sequence[tuple[float, Lattice]], prior: Density | None, unadjusted: LogLikelihood
    ) -> None:
        """`unadjusted` is the likelihood of the same data without the covariates."""
        self.size, self._unadjusted = unadjusted.size, unadjusted
        self.has_predictive = unadjusted.has_predictive
        _, self._main = max(parts, key=lambda part: part[0])
        self.concave = len(parts) == 1 and self._main.joint.is_log_concave
        centre, width = self.focus.centre[:1], 3 * self.focus.width[:1]
        refinement = _refined(parts, prior or FamilyDensity.member(NORMAL, IDENTITY, 1, centre, width**2), self.focus)
        self.error, self._curves, self._log_weights = refinement.error, refinement.curves, refinement.log_weights
        if not self.error <= PROMISED:
            raise AccuracyError(
                f"the covariate-adjusted likelihood could not be integrated to {PROMISED:.0e} (error estimate "
                f"{self.error:.0e}); the data say too little about some coefficients, so give those narrower priors "
                "with lighter tails, or adjust for fewer covariates"
            )
        self._interpolated = Interpolant(self._total, centre, width)

    @cached_property
    def focus(self) -> NodeHints:
        return NodeHints.one(self._main.centre, self._main.sd, self.size)

    @property
    def is_empty(self) -> bool:
        return False

    @property
    def two_sided_rows(self) -> Array:
        """The priors of the other coefficients are proper, so the covariates make no difference."""
        return self._unadjusted.two_sided_rows

    @property
    def why_one_sided(self) -> str | None:
        return self._unadjusted.why_one_sided

    def fit_at(self, effect: float) -> NormalFit:
        """The coefficients' rough posterior at this effect, under the parts of their priors with the most weight."""
        return self._main.fit_near(effect)

    def _total(self, rows: Array, z: Array) -> Logs:
        return Logs(log_total(np.concatenate([curve(z, slice(1)) for curve in self._curves], -1) + self._log_weights))

    def log(self, rows: Array, z: Array) -> Logs:
        return self._interpolated(np.zeros_like(rows), z)
