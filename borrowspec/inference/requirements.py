"""Finds where a value leaves its range, or a density is improper, over the hyperparameters and the data."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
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
from borrowspec.inference.arm_prior import with_definitions
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.inference.probes import PossibleData, Probes, probes_for
from borrowspec.inference.trial import constant_values
from borrowspec.quadrature.logs import ACCURACY
from borrowspec.spec.plan import Analysis
from borrowspec.spec.planned_arms import Arm, Requirement
from borrowspec.spec.requirements import violation

_ROUNDING = 1e-12
_SATURATES = 30
"""Beyond an argument of this size, a function such as expit may round onto its bound."""
_OVERFLOWS = 500
"""Beyond an argument of this size, a NaN may be no more than an overflow of exp."""


def _fails(requirement: Requirement, probes: Probes, value: Array, inputs: Array) -> Array:
    """At which probes the value is outside its domain by more than rounding. `inputs` has a row for each symbol."""
    domain = requirement.domain
    formula = requirement.value
    size = np.abs(inputs).max(0, initial=0)
    is_typical = probes.typical
    if formula.has(sp.exp, Expit, NormalCdf) and len(value) > 1:
        # Far out, exp(h) overflows and expit(h) rounds to 1, though neither ever leaves its range.
        is_typical = is_typical & ~(size > _SATURATES)
    # Rounding is judged against the value's usual size, so that the verdict is the same in any unit.
    usual = np.nan_to_num(np.abs(value[is_typical])).max(initial=0)
    slack = _ROUNDING * min(usual, 1) if usual and domain.upper == np.inf else _ROUNDING
    is_outside = (value < domain.lower - slack) | (value > domain.upper + _ROUNDING)
    is_outside |= np.isnan(value) & (size < _OVERFLOWS)
    # An input that is itself NaN has a mistake, which is reported where it stands.
    wrong = np.where(is_typical, ~domain.holds(value), is_outside) & ~np.isnan(size)
    if domain.closed and wrong.any():
        # 1 - 0.9 - 0.1 is 0, though not in floating point.
        noise = 1e-14 * sum(np.abs(evaluate(term, probes.values)) for term in sp.Add.make_args(formula))
        nearest = np.clip(value, domain.lower, domain.upper)
        wrong &= ~(domain.holds(nearest) & (np.abs(value - nearest) < noise))
    return np.asarray(wrong)


def _violation(requirement: Requirement, probes: Probes, constants: Values) -> Problem | None:
    """The requirement's mistake, told at the least extreme probe where it fails; None if it holds at all."""
    shape = probes.typical.shape
    symbols = sorted(requirement.value.free_symbols, key=str)
    value = np.broadcast_to(evaluate(requirement.value, probes.values), shape)
    inputs = np.array([np.broadcast_to(probes.values[symbol], shape) for symbol in symbols]).reshape(-1, len(value))
    wrong = _fails(requirement, probes, value, inputs)
    if not wrong.any():
        return None
    if (wrong & probes.typical).any():
        wrong &= probes.typical
    failing = np.flatnonzero(wrong)
    shown = failing[np.argmin(np.abs(inputs[:, failing]).sum(0))]
    settings = dict(zip(symbols, inputs[:, shown], strict=True))
    where = " and ".join(f"{symbol} is {x:.4g}" for symbol, x in settings.items() if symbol not in constants)
    return violation(requirement, float(value[shown]), where)


def _unresolved_peak(density: FamilyDensity) -> float | None:
    """Where a formula has a peak so narrow for its place that a float has too few digits across it."""
    bumps = density.scan.bumps
    bulk = density.transformed_hints.centres[:, :1]
    distances = np.maximum(np.abs(bumps.centres), np.abs(bumps.centres - np.median(bulk)))
    for centre in bumps.centres[bumps.widths < 1e-9 * distances]:
        return float(np.ravel(density.transform.natural(np.zeros(1, np.intp), centre))[0])
    return None


def _fault_of_formula(density: FamilyDensity) -> str | None:
    """Why a user's formula is no density that can be integrated, if it is not."""
    hints = density.transformed_hints
    rows = density.rows[:, None]
    v = hints.centres[:, :1] + hints.widths[:, :1] * np.sinh(np.linspace(-5, 5, 801) + 1e-3)
    if np.any(density.formula_at(rows, v) < 0) or np.isnan(density.log_kernel(rows, v)).any():
        advice = "set 'lower' and 'upper' to where it holds"
        return f"this density is negative, or has no value, in part of its range; {advice}"
    peak = _unresolved_peak(density)
    if peak is not None:
        advice = "write it as a component of its own, such as a 'point'"
        return f"this density has a peak at {peak:.6g} that is too narrow to integrate; {advice}"
    return None


def _why_not_normalised(density: FamilyDensity, is_formula: bool) -> str | None:
    """Why a truncated family, or a user's formula, cannot be scaled to a total of 1, if it cannot."""
    if not np.all(density.transform.lower < density.transform.upper):
        return "'truncate' leaves nothing of this prior; widen it to overlap the prior's support"
    fault = _fault_of_formula(density) if is_formula else None
    if fault:
        return fault
    if np.isposinf(density.log_constant.value).any():
        return "this density is zero everywhere; check its formula and its range"
    if not np.all(density.log_constant.error <= ACCURACY):
        message = "this density is improper, or too nearly so to normalise: its integral does not converge"
        return f"{message}; give it lighter tails, or 'lower' and 'upper' (a pole must be one of these)"
    return None


class _ArmChecks:
    """The probes of one arm. Until the arm has a `model`, there are none for the moments of its priors."""

    def __init__(self, arm: Arm, constants: Values, data: PossibleData, model: ArmModel | None) -> None:
        self.arm = arm
        self.constants = constants
        self.data = data
        self.model = model
        if model:
            self.priors = {**model.reduced.shared_priors, **model.reduced.hyperpriors}
        else:
            declared = {**arm.nuisance, **arm.hyperparameters}
            random = {symbol: hyper.prior for symbol, hyper in declared.items() if hyper.prior}
            self.priors = {symbol: Flattener(random).parts(node_of(prior)) for symbol, prior in random.items()}
        self.probes = cache(self._probes)

    def _probes(self, symbols: frozenset[sp.Symbol]) -> Probes:
        """Probes of these symbols, and of all that they are defined by."""
        constants = self.constants
        needed = set(symbols)
        model = self.model
        if model:
            constants = model.defined_constants
            for symbol, definition in reversed(list(model.reduced.definitions.items())):
                if symbol in needed and symbol not in constants:
                    needed |= definition.symbols
        probes = probes_for(needed, self.arm, self.priors, constants, self.data)
        if model and not symbols <= probes.values.keys():
            probes.values = with_definitions(model.reduced, probes.values, len(probes.typical), model.evaluator)
        return probes

    def improper(self, distribution: Node, scale: Scale, at: Location) -> Iterator[Problem]:
        """The mistake of a density that cannot be normalised, tried at a few typical values of its symbols."""
        assert isinstance(distribution, Member)
        probes = self.probes(frozenset(distribution.symbols))
        typical = np.flatnonzero(probes.typical) if probes.typical.any() else np.arange(len(probes.typical))
        rows = np.unique(typical[np.linspace(0, len(typical) - 1, 9).astype(int)])
        density = FamilyDensity.of(distribution, scale, take(probes.values, rows), len(rows))
        reason = _why_not_normalised(density, is_formula=not distribution.family.normalised)
        if reason:
            yield Problem(at, reason)


def _independent(failed: Iterable[tuple[Requirement, Problem | None]], constants: Values) -> Iterator[Problem]:
    """The problems, without those of values that are computed from one that has failed, as a sum of weights is."""
    causes: list[sp.Expr] = []
    for requirement, problem in failed:
        if problem and not any(_follows(requirement.value, cause, constants) for cause in causes):
            causes.append(requirement.value)
            yield problem


def _follows(value: sp.Expr, cause: sp.Expr, constants: Values) -> bool:
    """Whether a value contains the cause, or shares a hyperparameter or a datum with it."""
    return value != cause and bool(value.has(cause) or (value.free_symbols & cause.free_symbols) - constants.keys())


def _checked(checks: _ArmChecks, requirements: Iterable[Requirement]) -> Iterator[tuple[Requirement, Problem | None]]:
    for requirement in requirements:
        # A symbol has no probes if it is the moment of a prior that is not yet derived.
        with suppress(KeyError):
            probes = checks.probes(frozenset(requirement.value.free_symbols))
            yield requirement, _violation(requirement, probes, checks.constants)


def fixed_failures(analysis: Analysis, constants: Values) -> list[Problem]:
    """The failures of the requirements that rest on constants alone."""
    probe = Probes(dict(constants), np.ones(1, bool))
    verdicts = [
        (requirement, _violation(requirement, probe, constants))
        for requirement in analysis.requirements
        if requirement.value.free_symbols <= constants.keys()
    ]
    return list(_independent(verdicts, constants))


def _numbers(formulas: Mapping[sp.Symbol, sp.Expr], constants: Values) -> Values:
    return {symbol: evaluate(value, constants) for symbol, value in formulas.items()}


def _scenario_data(analysis: Analysis, position: int, constants: Values) -> list[Values]:
    """The data of the arm at this position, in each scenario that has no mistake."""
    given = [scenario.data[position] for scenario in analysis.scenarios.values() if scenario.data]
    return [_numbers(data, constants) for data in given]


def _varying(analysis: Analysis, arm: Arm, constants: Values) -> list[Requirement]:
    """The arm's requirements that rest on more than the constants."""
    return [
        requirement
        for requirement in analysis.requirements
        if requirement.arm == arm.name and not requirement.value.free_symbols <= constants.keys()
    ]


def _arm_failures(analysis: Analysis, checks: _ArmChecks, has_new_data: bool) -> Iterator[Problem]:
    model = checks.model
    if model is None or has_new_data or model.reduced.definitions:
        yield from _independent(_checked(checks, _varying(analysis, checks.arm, checks.constants)), checks.constants)
    if model:
        for (distribution, scale), at in model.reduced.unnormalised.items():
            yield from checks.improper(distribution, scale, at)


def failures(
    analysis: Analysis,
    models: Sequence[ArmModel] | None,
    extra: Sequence[Values] = (),
    resized: Sequence[Sequence[Values]] = (),
) -> Iterator[Problem]:
    """The requirements that fail, and the densities that cannot be normalised.

    Without the arms' `models`, it passes over the densities, and whatever rests on another prior's moments.
    With them, it passes over what it has tried without them. `extra` are more data to try, for each arm.
    `resized` are more final analyses whose outcomes to try, each with every arm's sizes.
    """
    constants = constant_values(analysis)
    fixed = [] if models else fixed_failures(analysis, constants)
    if fixed:
        yield from fixed
        return
    for i, arm in enumerate(analysis.arms):
        if not models and not any(_varying(analysis, part, constants) for part in (arm, *arm.hazards)):
            continue
        observed = [*_scenario_data(analysis, i, constants), *extra[i : i + 1]]
        look_sizes = [_numbers(look.sizes[i], constants) for look in analysis.looks]
        look_sizes += [sizes[i] for sizes in resized]
        model = models[i] if models else None
        data = PossibleData(observed, look_sizes)
        yield from _arm_failures(analysis, _ArmChecks(arm, constants, data, model), bool(extra or resized))
        of_hazards = {reduced.arm: hazard for reduced, hazard in model.hazards.items()} if model else {}
        for hazard in arm.hazards:
            yield from _arm_failures(analysis, _ArmChecks(hazard, constants, data, of_hazards.get(hazard)), False)
