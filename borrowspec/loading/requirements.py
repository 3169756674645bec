"""Finds where a value leaves its range, or a density is improper, over the hyperparameters and the data."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache

import numpy as np
import sympy as sp

from borrowspec.errors import Location, Problem
from borrowspec.expressions.arrays import Array, Values, take
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.scales import Scale
from borrowspec.expressions.special import Expit, NormalCdf
from borrowspec.graph.components import Flattener
from borrowspec.graph.model import node_of
from borrowspec.graph.nodes import Member, Node
from borrowspec.graph.reduction import ReducedArm, definition_symbols
from borrowspec.inference.arms import with_definitions
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.inference.trial import constant_values
from borrowspec.loading.samples import Probes, samples_for
from borrowspec.quadrature.logs import ACCURACY
from borrowspec.spec.plan import Analysis, Arm, Requirement
from borrowspec.spec.requirements import violation

_BOUND = "set 'lower' and 'upper' to where it holds"


def _fails(requirement: Requirement, samples: Probes, value: Array, inputs: Array) -> Array:
    domain, formula, size = requirement.domain, requirement.value, np.abs(inputs).max(0, initial=0)
    # Far out, exp(h) overflows and expit(h) rounds to 1, though neither ever leaves its range.
    strict = samples.typical & ~((size > 30) & formula.has(sp.exp, Expit, NormalCdf) & (len(value) > 1))
    # Rounding is judged against the value's own size, so that the verdict is the same in any unit.
    usual = np.nan_to_num(np.abs(value[strict])).max(initial=0)
    slack = 1e-12 * (min(usual, 1) if usual and domain.upper == np.inf else 1)
    outside = (value < domain.lower - slack) | (value > domain.upper + 1e-12) | (np.isnan(value) & (size < 500))
    # An input that is itself NaN has a mistake of its own, which is reported where it stands.
    wrong = np.where(strict, ~domain.holds(value), outside) & ~np.isnan(size)
    if domain.closed and wrong.any():
        # 1 - 0.9 - 0.1 is 0, though not in floating point.
        noise = 1e-14 * sum(np.abs(evaluate(term, samples.values)) for term in sp.Add.make_args(formula))
        nearest = np.clip(value, domain.lower, domain.upper)
        wrong &= ~(domain.holds(nearest) & (np.abs(value - nearest) < noise))
    return np.asarray(wrong)


def _violation(requirement: Requirement, samples: Probes, constants: Values) -> Problem | None:
    shape, symbols = samples.typical.shape, sorted(requirement.value.free_symbols, key=str)
    value = np.broadcast_to(evaluate(requirement.value, samples.values), shape)
    inputs = np.array([np.broadcast_to(samples.values[symbol], shape) for symbol in symbols]).reshape(-1, len(value))
    if not (wrong := _fails(requirement, samples, value, inputs)).any():
        return None
    shown = np.flatnonzero(wrong & samples.typical if (wrong & samples.typical).any() else wrong)
    i = shown[np.argmin(np.abs(inputs[:, shown]).sum(0))]
    where = (f"{s} is {x:.4g}" for s, x in zip(symbols, inputs[:, i], strict=True) if s not in constants)
    return violation(requirement, float(value[i]), " and ".join(where))


def _unresolved_peak(density: FamilyDensity) -> float | None:
    """Where a formula has a peak so narrow for its place that a float has too few digits across it."""
    bumps, bulk = density.scan.bumps, density.transformed_hints.centres[:, :1]
    distances = np.maximum(np.abs(bumps.centres), np.abs(bumps.centres - np.median(bulk)))
    for centre in bumps.centres[bumps.widths < 1e-9 * distances]:
        return float(np.ravel(density.transform.natural(np.zeros(1, np.intp), centre))[0])
    return None


class _ArmChecks:
    def __init__(self, arm: Arm, constants: Values, observed: Sequence[Values], derived: ReducedArm | None) -> None:
        self.arm, self.constants, self.observed, self.derived = arm, constants, observed, derived
        random = {symbol: hyper.prior for symbol, hyper in arm.hyperparameters.items() if hyper.prior}
        self.priors = (
            derived.hyperpriors
            if derived
            else {s: Flattener(random).parts(node_of(prior)) for s, prior in random.items()}
        )
        self.samples = cache(self._samples)

    def _samples(self, symbols: frozenset[sp.Symbol]) -> Probes:
        constants, needs = self.constants, set(symbols)
        if self.derived and self.derived.definitions:
            constants = with_definitions(self.derived, constants, 1)
            for symbol, definition in reversed(list(self.derived.definitions.items())):
                if symbol in needs and symbol not in constants:
                    needs |= definition_symbols(definition)
        samples = samples_for(needs, self.arm, self.priors, constants, self.observed)
        if self.derived and not symbols <= samples.values.keys():
            samples.values = with_definitions(self.derived, samples.values, len(samples.typical))
        return samples

    def improper(self, distribution: Node, scale: Scale, at: Location) -> Iterator[Problem]:
        assert isinstance(distribution, Member)
        samples = self.samples(frozenset(distribution.symbols))
        typical = np.flatnonzero(samples.typical) if samples.typical.any() else np.arange(len(samples.typical))
        rows = np.unique(typical[np.linspace(0, len(typical) - 1, 9).astype(int)])
        density = FamilyDensity.of(distribution, scale, take(samples.values, rows), len(rows))
        if not np.all(density.transform.lower < density.transform.upper):
            yield Problem(at, "'truncate' leaves nothing of this prior; widen it to overlap the prior's support")
            return
        hints = density.transformed_hints
        v = hints.centres[:, :1] + hints.widths[:, :1] * np.sinh(np.linspace(-5, 5, 801) + 1e-3)
        constant, own = density.log_constant, density.rows[:, None]
        if not distribution.family.normalised and (
            np.any(density.formula_at(own, v) < 0) or np.isnan(density.log_kernel(own, v)).any()
        ):
            yield Problem(at, f"this density is negative, or has no value, in part of its range; {_BOUND}")
        elif not distribution.family.normalised and (peak := _unresolved_peak(density)) is not None:
            message = f"this density has a peak at {peak:.6g} that is too narrow to integrate"
            yield Problem(at, f"{message}; write it as a component of its own, such as a 'point'")
        elif np.isposinf(constant.value).any():
            yield Problem(at, "this density is zero everywhere; check its formula and its range")
        elif not np.all(constant.error <= ACCURACY):
            message = "this density is improper, or too nearly so to normalise: its integral does not converge"
            yield Problem(at, f"{message}; give it lighter tails, or 'lower' and 'upper' (a pole must be one of these)")


def _independent(failed: Iterable[tuple[Requirement, Problem | None]], constants: Values) -> Iterator[Problem]:
    """Passes over whatever is computed from a value that has already failed, as the sum of the weights is."""
    causes: list[sp.Expr] = []
    for requirement, problem in failed:
        if problem and not any(_follows(requirement.value, cause, constants) for cause in causes):
            causes.append(requirement.value)
            yield problem


def _follows(value: sp.Expr, cause: sp.Expr, constants: Values) -> bool:
    return value != cause and bool(value.has(cause) or (value.free_symbols & cause.free_symbols) - constants.keys())


def _checked(checks: _ArmChecks, requirements: Iterable[Requirement]) -> Iterator[tuple[Requirement, Problem | None]]:
    for requirement in requirements:
        # A symbol has no samples if it is the moment of a prior that is not yet derived.
        with suppress(KeyError):
            samples = checks.samples(frozenset(requirement.value.free_symbols))
            yield requirement, _violation(requirement, samples, checks.constants)


def failures(
    analysis: Analysis, derived: Sequence[ReducedArm] | None, extra: Sequence[Values] = ()
) -> Iterator[Problem]:
    """Without `derived`, whatever rests on another prior's moments is passed over. `extra` are more data to try."""
    constants = constant_values(analysis)
    varying = [own for own in analysis.requirements if not own.value.free_symbols <= constants.keys()]
    if not derived:
        fixed = (own for own in analysis.requirements if own.value.free_symbols <= constants.keys())
        samples = Probes(constants, np.ones(1, bool))
        if problems := list(_independent(((own, _violation(own, samples, constants)) for own in fixed), constants)):
            yield from problems
            return
    for i, arm in enumerate(analysis.arms):
        own = [requirement for requirement in varying if requirement.arm == arm.name]
        if not (own or derived):
            continue
        given = [scenario.data[i] for scenario in analysis.scenarios.values() if scenario.data]
        observed = [{symbol: evaluate(value, constants) for symbol, value in data.items()} for data in given]
        checks = _ArmChecks(arm, constants, [*observed, *extra[i : i + 1]], derived[i] if derived else None)
        if not derived or extra or derived[i].definitions:
            yield from _independent(_checked(checks, own), constants)
        for (distribution, scale), at in derived[i].unnormalised.items() if derived else ():
            yield from checks.improper(distribution, scale, at)


def improper_design_priors(analysis: Analysis, constants: Values) -> Iterator[Problem]:
    flattener, checks = Flattener(()), _ArmChecks(analysis.arms[0], constants, [], None)
    for priors in analysis.design.priors.values() if analysis.design else ():
        for prior in priors.values():
            flattener.parts(node_of(prior))
    for (distribution, scale), at in flattener.unnormalised.items():
        yield from checks.improper(distribution, scale, at)
