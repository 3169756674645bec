"""The chance of success, averaged over a design prior."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial

import numpy as np
from numpy.polynomial import chebyshev

from borrowspec.audit.direct.design.outcomes import CountAxis, TrueValues
from borrowspec.audit.direct.design.sequences import DirectSequence
from borrowspec.audit.direct.design.truths import DirectKey
from borrowspec.audit.direct.integration.effort import Exhausted, Unchecked
from borrowspec.audit.direct.integration.spans import UNIT, Array
from borrowspec.audit.direct.model.mixtures import NEGLIGIBLE_NODE, TabulatedMixture, nodes_cut_at
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.numbers import RecomputedNumber, RecomputedPart
from borrowspec.spec.plan import TruthPrior

_MOST_POINTS = 1000
"""Without looks, a polynomial through more truths than this takes longer than a sum for each control does."""
_TIE = 1e-13
"""A value this near the null value, relative to the numbers that it comes from, is the null value."""

_Chance = Callable[[Sequence[TrueValues]], RecomputedNumber]
_Sum = Callable[[Array, Array, float | None], float]
"""From the first group's values, their masses and any control's value, to the mass that leads to success."""


def _benefit(trial: DirectTrial) -> int:
    """1 if higher values are better, -1 if lower ones are, and 0 if the spec does not tell."""
    analysis = trial.analysis
    if analysis.parameter.benefit:
        return 1 if analysis.parameter.benefit == "higher" else -1
    directions = {trial.direction(criterion) for criterion in analysis.success} - {0}
    return directions.pop() if len(directions) == 1 else 0


def truth_distribution(prior: TruthPrior, trial: DirectTrial) -> TabulatedMixture:
    (arm,) = DirectTrial(prior.as_analysis(), trial.reader).arms
    return arm.plain(arm.graph.prior).whole


def _slices(
    trial: DirectTrial, priors: Mapping[str, TruthPrior], null: float
) -> Iterator[tuple[Array, TrueValues, float | None]]:
    """For each value of the control, or once for none: the parameter's values, the first group's, and the control's.

    The first group's values carry the masses of the possible truths. The panels end wherever the integrand jumps: at
    the null value, and where a truth becomes impossible.
    """
    key = DirectKey(trial, priors)
    keyed = truth_distribution(priors[key.name], trial)
    controls: list[tuple[float | None, float]] = [(None, 1.0)]
    if key.scales.common:
        nodes = nodes_cut_at(
            truth_distribution(priors["control"], trial), key.control_cuts(np.array(keyed.atoms), null)
        )
        controls = list(zip(*nodes, strict=True))
    for control, control_mass in controls:
        trial.effort.spend()
        values, masses = nodes_cut_at(keyed, key.cuts(control, null))
        parameter, first = key.parameter(values, control), key.first_group(values, control)
        kept = ~np.isnan(first)
        yield parameter[kept], TrueValues(first[kept], control_mass * masses[kept]), control


def _successes(chance: _Chance, values: Array, masses: Array, control: float | None) -> float:
    """The sum over the first group's values of each one's mass times its chance.

    The values are taken together, as one uncertain truth, unless they are too far apart for that.
    """
    total = masses.sum()
    if total <= NEGLIGIBLE_NODE:
        return 0.0
    truths = [TrueValues(values, masses / total)]
    if control is not None:
        truths.append(TrueValues.known(control))
    try:
        return float(total * chance(truths).value)
    except Unchecked as error:
        if isinstance(error, Exhausted) or len(values) == 1:
            raise
    halves = np.array_split(np.argsort(values), 2)
    return sum(_successes(chance, values[half], masses[half], control) for half in halves)


class _Polynomial:
    """A chance under two bounded counts, which is a polynomial in the two probabilities, from its Chebyshev points."""

    def __init__(self, chance: _Chance, orders: Sequence[int]) -> None:
        self._chance = chance
        self._orders = orders

    @cached_property
    def _series(self) -> Array:
        points = [chebyshev.chebpts1(order) for order in self._orders]
        treatments, controls = ([TrueValues.known(value) for value in (1 + axis) / 2] for axis in points)
        table = np.array([[self._chance([first, second]).value for second in controls] for first in treatments])
        by_treatment, by_control = (chebyshev.chebvander(axis, len(axis) - 1) for axis in points)
        return np.linalg.solve(by_control, np.linalg.solve(by_treatment, table).T)

    def successes(self, values: Array, masses: Array, control: float | None) -> float:
        """The sum over the treatment's values of each one's mass times its chance."""
        assert control is not None
        given_control = chebyshev.chebval(2 * control - 1, self._series)
        return float(masses @ chebyshev.chebval(2 * values - 1, given_control))


def _polynomial_orders(design: DirectSequence) -> list[int] | None:
    """For two bounded counts, how many points each probability needs. None if a polynomial saves no work.

    The k-th coefficient under n patients is of the order of exp(-k^2 / 2n), and is 0 beyond n.
    """
    trial = design.trial
    axes = [axis for axis in design.final.axes if isinstance(axis, CountAxis) and not axis.is_endless]
    if len(axes) < 2 or design.scales.group != UNIT:
        return None
    # A resized arm may pass its plan. If it goes further than this allows for, the two grids disagree.
    growth = 2 if design.looks and design.looks.is_resized else 1
    orders = []
    for axis in axes:
        patients = growth * axis.most
        orders.append(int(min(patients, trial.effort(6, 7) * np.sqrt(patients))) + trial.effort(1, 2))
    return orders if design.looks or np.prod(orders) <= _MOST_POINTS else None


class DirectAverages:
    """The probabilities of one design under any design prior."""

    def __init__(self, design: DirectSequence) -> None:
        self._design = design

    def _summed(self, chance: _Chance) -> _Sum:
        orders = _polynomial_orders(self._design)
        return _Polynomial(chance, orders).successes if orders else partial(_successes, chance)

    @cached_property
    def _as_run(self) -> _Sum:
        return self._summed(self._design.success)

    @cached_property
    def _as_errors(self) -> _Sum:
        return self._summed(self._design.type_1_error)

    def under(self, priors: Mapping[str, TruthPrior]) -> RecomputedPart:
        """One entry of `design_priors`, from the prior of each key of a truth."""
        trial = self._design.trial
        null_value = trial.analysis.parameter.null_value
        direction = _benefit(trial)
        null = trial.value(null_value) if null_value is not None and direction else np.nan

        possible, null_mass, true_successes, null_successes, errors = np.zeros(5)
        for parameter, first, control in _slices(trial, priors, null):
            tie = _TIE * (abs(null) + abs(control or 0))
            is_null = direction * (parameter - null) <= tie
            possible += first.masses.sum()
            null_mass += first.masses[is_null].sum()
            true_successes += self._as_run(first.values[~is_null], first.masses[~is_null], control)
            of_null = self._as_run(first.values[is_null], first.masses[is_null], control)
            null_successes += of_null
            if self._design.can_stop_for_futility:
                of_null = self._as_errors(first.values[is_null], first.masses[is_null], control)
            errors += of_null

        by_side = {
            "null_probability": null_mass / possible,
            "average_type_1_error": errors / null_mass if null_mass else None,
            "false_positive": errors / possible,
            "correct_decision": (true_successes + null_mass - null_successes) / possible,
        }
        if np.isnan(null):
            by_side = dict.fromkeys(by_side)
        return {"assurance": (true_successes + null_successes) / possible, "cut_mass": 1 - possible} | by_side
