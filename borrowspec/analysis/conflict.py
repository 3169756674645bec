"""How far into the tails of a predictive distribution the data lie."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

import numpy as np

from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array, log_total
from borrowspec.expressions.compiler import evaluate
from borrowspec.graph import mixture as formulas
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.cases import CaseUpdate, log_shares
from borrowspec.inference.densities.density import Density
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.inference.likelihoods import Sample, highest_outcome
from borrowspec.likelihoods.likelihood import Pivot
from borrowspec.quadrature.logs import Logs, in_chunks
from borrowspec.results.diagnostics import Notes
from borrowspec.results.summaries import PredictiveTails

_MOST_TERMS = 1_000_000
"""How many probabilities of counts are held in memory at once."""
_INHERITED_ERROR = 1e-3
"""The share of a distribution function's error bound that is charged to an integral of it."""
_MOST_COUNTS, _LEAST_DIFFERENCE = 100, 1e-4
_ONE_ROW = np.zeros(1)

KnownTails = dict[CaseUpdate, PredictiveTails]
"""The tails under components that the steps of a sensitivity analysis share, as they do if only a weight varies."""


class CountsUpTo:
    """P(Y <= highest) as a function of the parameter, by a sum over the counts, at the size of one set of data."""

    def __init__(self, sample: Sample, highest: float) -> None:
        self.counts = np.arange(highest + 1)
        likelihood = sample.likelihood
        self._each = Sample(likelihood, {**sample.data, likelihood.outcome: self.counts}, len(self.counts))

    def log_probability(self, z: Array) -> Logs:
        """At points of any shape on the working scale."""
        points = np.ravel(z)
        rows = np.arange(len(self.counts))

        def summed(part: slice) -> Logs:
            terms = self._each.log(rows, points[part, None])
            return Logs(np.minimum(log_total(terms.value), 0), terms.error)

        return in_chunks(summed, len(points), max(1, _MOST_TERMS // len(rows))).reshape(np.shape(z))


def _probability(average: Logs) -> float:
    average.checked_sum("the predictive tail")
    return min(float(np.exp(average.value[0])), 1.0)


def _chance_up_to(density: Density, sample: Sample, highest: float) -> float:
    """The predictive P(Y <= highest), for a count."""
    if highest < 0:
        return 0.0
    if highest >= highest_outcome(sample.likelihood, sample.data):
        return 1.0
    counts = CountsUpTo(sample, highest)
    # It is a step, and not a peak, where the likelihood lies.
    return _probability(density.expect(lambda _, z: counts.log_probability(z), 1, sample.focus.beside()))


def _tail_by_pivot(
    density: Density, sample: Sample, pivot: Pivot, side: Literal["below", "above"], log_weights: Array
) -> float:
    """The tail equals the chance that the parameter lies to one side of the pivot.

    So it needs only the parameter's distribution function, and holds for atoms and for mass beyond a float's range.
    """
    parameters = [evaluate(formula, sample.data) for formula in getattr(pivot, side)]
    if not sample.likelihood.is_normal and min(map(np.max, parameters)) == 0:
        # The count is the least or the greatest that is possible, so every count lies on this side of it.
        return 1.0

    def parameter_tail(rows: Array, z: Array) -> Logs:
        tail = density.tail(rows, z, upper=side == "above")
        relative_error = np.where(tail.error > 0, np.minimum(_INHERITED_ERROR * tail.error / tail.value, 1), 0.0)
        return Logs(np.log(tail.value), relative_error)

    pivot_density = FamilyDensity.member(pivot.family, density.scale, sample.size, *parameters)
    each = pivot_density.expect(parameter_tail, sample.size, density.hints.beside())
    return _probability((each + log_weights).reshape((1, -1)).total())


def predictive_tails(density: Density, sample: Sample, log_weights: Array = _ONE_ROW) -> PredictiveTails:
    """P(Y <= y) and P(Y >= y) for one set of data, when the parameter has this density.

    Under a likelihood with a pivot, both may have a row for each value of a nuisance parameter, with these weights.
    """
    if sample.is_empty:
        return PredictiveTails(below=1.0, above=1.0)
    pivot = sample.likelihood.pivot
    if pivot:
        return PredictiveTails(
            below=_tail_by_pivot(density, sample, pivot, "below", log_weights),
            above=_tail_by_pivot(density, sample, pivot, "above", log_weights),
        )
    count = float(sample.data[sample.likelihood.outcome])
    return PredictiveTails(
        below=_chance_up_to(density, sample, count), above=1 - _chance_up_to(density, sample, count - 1)
    )


def _tails_under(posterior: ArmPosterior, index: int, sample: Sample, known: KnownTails) -> PredictiveTails:
    """The prior predictive tails under one component."""
    first, *others = posterior.components[index]
    if first in known:
        return known[first]
    tails = predictive_tails(posterior.prior.component([index]), sample)
    # With several cases, the component changes with their weights even if each of them is shared.
    if not others and posterior.prior.components[index][0].is_shared:
        known[first] = tails
    return tails


def tails_by_counts(posterior: ArmPosterior) -> KnownTails:
    """The tails under conjugate components with several hyperparameters, as sums of the predictives of a few counts.

    Such a component's distribution function is slow. One is left out if its upper tail is too small for a difference.
    """
    sample, known = posterior.log_likelihood, KnownTails()
    if not isinstance(sample, Sample) or sample.is_empty or posterior.reduced.depends_on_data:
        return known
    count = sample.data[sample.likelihood.outcome]
    if not sample.likelihood.has_count or sample.likelihood.is_survival or count > _MOST_COUNTS:
        return known
    data = {**posterior.data, sample.likelihood.outcome: np.arange(count + 1)}
    each = Sample(sample.likelihood, data, int(count) + 1)
    for update, *others in posterior.components:
        if update.rule and len(update.block.variables) > 1 and not others:
            with suppress(AccuracyError):
                masses = np.exp(CaseUpdate(update.prior, update.rule, each, data).log_predictive)
                if (above := 1 - masses[:-1].sum()) > _LEAST_DIFFERENCE:
                    known[update] = PredictiveTails(below=min(float(masses.sum()), 1.0), above=float(above))
    return known


def component_tails(posterior: ArmPosterior, notes: Notes, known: KnownTails) -> list[PredictiveTails]:
    """The prior predictive tails under each component. Empty where there is no predictive of a single outcome."""
    sample = posterior.log_likelihood
    has_predictive = not (posterior.reduced.depends_on_data or posterior.prior.is_improper)
    if isinstance(sample, Sample) and has_predictive:
        with notes.optional("conflict"):
            return [_tails_under(posterior, i, sample, known) for i in posterior.everything]
    return []


def mixed_tails(
    posterior: ArmPosterior, tails: Sequence[PredictiveTails], members: Sequence[int]
) -> PredictiveTails | None:
    """The prior predictive tails under some components together, from those of `component_tails`."""
    if not tails:
        return None
    # A component's weight is the sum over the cases of its hyperparameters.
    case_shares = np.exp(log_shares(posterior.prior.cases(members), 1)[0])
    member_of_case = np.repeat(range(len(members)), [len(posterior.components[i]) for i in members])
    shares = np.bincount(member_of_case, case_shares)

    def mixed(each: list[float]) -> float:
        total = evaluate(formulas.MIXTURE_TAIL, {formulas.WEIGHT: shares, formulas.TAIL: np.array(each)})
        return min(float(total[0]), 1.0)

    return PredictiveTails(
        below=mixed([tails[i].below for i in members]), above=mixed([tails[i].above for i in members])
    )
