"""The result of `design`: the operating characteristics of the main model, each alternative and the comparator."""

from collections.abc import Callable, Mapping, Sequence
from itertools import compress
from typing import TypeVar

import numpy as np

from borrowspec.design.assurance import DesignPrior
from borrowspec.design.boundaries import look_result, look_results, resized_results
from borrowspec.design.looks import RepeatedTrials, TrialDesign
from borrowspec.design.samples.sds import has_unknown_sd
from borrowspec.design.simulated.assurance import design_prior_result
from borrowspec.design.simulated.borrowed import borrowed_at_truths
from borrowspec.design.simulated.design import SimulatedDesign, simulated_design
from borrowspec.design.simulated.points import simulated_points
from borrowspec.design.simulated.samplers import is_simulated
from borrowspec.design.solving.solutions import solutions
from borrowspec.design.truths import Truths, has_control, ranges_of, truth_grid
from borrowspec.design.worst_case.findings import worst_case, worst_case_truths
from borrowspec.errors import AccuracyError, SpecError, refusal
from borrowspec.expressions.arrays import Array
from borrowspec.inference.comparator import NO_BORROWING, comparator_of
from borrowspec.inference.resizing import resizes_of
from borrowspec.inference.trial import Trial
from borrowspec.metrics import DECISIONS, EXPECTED_SIZE, IGNORING_FUTILITY, METRICS, SUCCESS, Metric
from borrowspec.progress import steps
from borrowspec.results.design import (
    Boundary,
    Characteristics,
    ComparatorCharacteristics,
    CountBoundary,
    DesignPoint,
    DesignPriorResult,
    DesignResult,
    Ending,
)
from borrowspec.results.diagnostics import Fields, Notes
from borrowspec.search.hypotheses import unstated_margin
from borrowspec.search.ordering import has_fixed_prior, is_ordered
from borrowspec.spec.plan import Design, Plan

T = TypeVar("T")
R = TypeVar("R")
_NOTABLE = 1e-9
"""The least probability of an outcome without a posterior that gets a diagnostic."""


def request_of(trial: Trial) -> Design:
    """The spec's `design`. A spec that has none, or can have none, is refused."""
    sampling = trial.arms[0].sampling
    if sampling.covariates:
        raise refusal(sampling.at, "a design cannot be summed over unknown covariates; remove 'covariates'")
    if trial.analysis.nuisance and not (has_unknown_sd(trial) or is_simulated(trial)):
        raise refusal(sampling.at, "a design is not supported where a hyperparameter stands in the likelihood")
    if trial.analysis.design is None:
        truth = f"{trial.analysis.parameter.name}: [...]"
        if has_control(trial):
            truth += ", control: [...]"
        example = f"'design: {{truth: {{{truth}}}}}'"
        raise refusal(trial.analysis.at, f"the spec has no 'design'; add one, such as {example}")
    return trial.analysis.design


def metrics_of(trial: Trial) -> list[Metric]:
    metrics = [METRICS[name] for name in request_of(trial).metrics]
    if trial.futility and SUCCESS in metrics:
        metrics += DECISIONS
    if trial.success:
        metrics.append(IGNORING_FUTILITY)
    return [*metrics, EXPECTED_SIZE]


def _endings(trials: RepeatedTrials | None, possible: Array, analyses: int) -> list[tuple[Ending, ...]]:
    """For each truth, how the trial ends at each analysis; nothing without looks. `trials` are at the possible ones."""
    if analyses == 1:
        return [()] * len(possible)
    endings = [(Ending(None, None, None, None),) * analyses] * len(possible)
    if trials:
        at_each = np.stack([trials.success_by_look, trials.futility_by_look])
        so_far = np.minimum(at_each.cumsum(axis=1), 1)
        by_truth = np.concatenate([at_each, so_far]).T.tolist()
        for index, by_analysis in zip(np.flatnonzero(possible), by_truth, strict=True):
            endings[index] = tuple(Ending(*probabilities) for probabilities in by_analysis)
    return endings


def _final_sizes(design: TrialDesign, trials: RepeatedTrials | None, possible: Array) -> list[tuple[float | None, ...]]:
    """For each truth, the probability of each final size; nothing without `resize`."""
    if not resizes_of(design.trial):
        return [()] * len(possible)
    table = np.full((len(possible), len(design.branches)), None)
    if trials:
        table[possible] = trials.final_sizes.T
    return list(map(tuple, table.tolist()))


def summed_points(
    design: TrialDesign, named_truths: Sequence[Mapping[str, float]], truths: Truths, notes: Notes
) -> tuple[DesignPoint, ...]:
    """Every metric at each truth. `named_truths` are the same truths by the spec's keys."""
    metrics = metrics_of(design.trial)
    possible = truths.possible
    table = np.full((len(truths), len(metrics)), np.nan)
    if not possible.all():
        notes.add("impossible_truth", impossible=int((~possible).sum()), truths=len(truths))
    trials = RepeatedTrials(design, truths[possible]) if possible.any() else None
    if trials:
        for column, metric in enumerate(metrics):
            table[possible, column] = metric.compute(trials)
        if not np.isfinite(table[possible]).all():
            notes.add("no_moment", kind="metrics")
        unanalysable = float(trials.unanalysable().max())
        if unanalysable > _NOTABLE:
            notes.add("empty_cells", probability=unanalysable)

    names = [metric.name for metric in metrics]
    cells = table.astype(object)
    cells[~np.isfinite(table)] = None
    endings = _endings(trials, possible, len(design.looks))
    final_sizes = _final_sizes(design, trials, possible)
    return tuple(
        DesignPoint(truth, dict(zip(names, row, strict=True)), looks, final_sizes=sizes)
        for truth, row, looks, sizes in zip(named_truths, cells.tolist(), endings, final_sizes, strict=True)
    )


def note_design_priors(results: Mapping[str, DesignPriorResult], notes: Notes) -> None:
    for name, result in results.items():
        if result.cut_mass:
            notes.add("cut_mass", design_prior=name, mass=result.cut_mass)
        if result.null_probability and result.average_type_1_error is None:
            kind = "few_null_trials" if result.standard_error else "null_truths"
            notes.add("remote_tails", kind=kind, design_prior=name)


def _simulated(design: SimulatedDesign, main: Trial, notes: Notes, analysis: Fields) -> Characteristics:
    """The `characteristics` of a design that must be simulated."""
    trial = design.trial
    request = request_of(trial)
    named_truths, truths = truth_grid(trial, request.truth)
    points = simulated_points(design, metrics_of(trial), named_truths, truths)
    if not truths.possible.all():
        notes.add("impossible_truth", impossible=int((~truths.possible).sum()), truths=len(truths))
    if any(None in point.metrics.values() for point in compress(points, truths.possible)):
        notes.add("no_moment", kind="metrics")
    priors = {name: design_prior_result(design, DesignPrior(trial, prior)) for name, prior in request.priors.items()}
    note_design_priors(priors, notes)
    return Characteristics(
        points=points,
        boundary=None,
        assurance={name: result.assurance for name, result in priors.items()},
        design_priors=priors,
        looks=tuple(look_result(trial, look) for look in design.looks) if trial.analysis.looks else (),
        worst_case=worst_case(design, main, notes, analysis),
        trials=design.trials,
    )


def characteristics(trial: Trial, main: Trial, notes: Notes, analysis: Fields) -> Characteristics:
    """How one analysis performs at the spec's truths, under its design priors and in the worst case.

    `analysis` are the fields that name it in a diagnostic.
    """
    request = request_of(trial)
    simulated = simulated_design(trial)
    if simulated:
        return _simulated(simulated, main, notes, analysis)
    priors = {name: DesignPrior(trial, prior) for name, prior in request.priors.items()}
    named_truths, truths = truth_grid(trial, request.truth)
    to_cover = [truths, *(prior.span for prior in priors.values())]
    if not named_truths:
        # The boundary is then listed around the truths that are solved for.
        to_cover += [truth_grid(trial, solve.truth)[1] for solve in request.solve.values()]
    if not any(map(len, to_cover)):
        to_cover += worst_case_truths(trial)
    design = TrialDesign(trial, ranges_of(to_cover))

    design_priors = {name: prior.result(design) for name, prior in priors.items()}
    note_design_priors(design_priors, notes)
    return Characteristics(
        points=summed_points(design, named_truths, truths, notes),
        boundary=design.final.boundary(design.final.look.success) if trial.success else None,
        assurance={name: result.assurance for name, result in design_priors.items()},
        design_priors=design_priors,
        looks=look_results(design),
        resized=resized_results(design),
        worst_case=worst_case(design, main, notes, analysis),
    )


def _why_incomplete(trial: Trial) -> str:
    if is_ordered(trial.arms[0]):
        return "unsettled"
    return "unordered" if has_fixed_prior(trial.arms[0]) else "prior_depends_on_data"


def note_incomplete(boundary: Boundary | None, trial: Trial, analysis: str, name: str, notes: Notes) -> None:
    """`analysis` is main, alternative or comparator, and `name` is that of an alternative."""
    if boundary is None or boundary.complete:
        return
    notes.add(
        "boundary_incomplete",
        analysis=analysis,
        name=name,
        has_control=has_control(trial),
        examined_from=None if isinstance(boundary, CountBoundary) else boundary.examined_from,
        examined_up_to=boundary.examined_up_to,
        reason=_why_incomplete(trial),
        **({"is_log": True} if trial.analysis.estimates_a_log else {}),
    )


def may_borrow(trial: Trial) -> bool:
    """Whether some arm's prior is a mixture, or is marked as historical."""
    return any(len(arm.components) > 1 or arm.components[0].role == "historical" for arm in trial.reduced)


def each_design(
    trials: Mapping[tuple[str, str], T], compute: Callable[[T, Fields], R], comparator: str, notes: Notes
) -> dict[tuple[str, str], R]:
    """The result of each trial, by its kind of analysis and its name. `comparator` describes any automatic one.

    The spec does not ask for that one, so it is left out, with a diagnostic, if it cannot be computed.
    """
    results = {}
    for analysis, name in steps("Designs", list(trials)):
        before = len(notes.items)
        try:
            results[analysis, name] = compute(trials[analysis, name], {"analysis": analysis, "name": name})
        except (SpecError, AccuracyError) as error:
            if analysis != "comparator":
                raise
            del notes.items[before:]
            reason = (error.problems[0].message if isinstance(error, SpecError) else str(error)).partition(";")[0]
            notes.add("no_comparator", kind="refused", alternative=NO_BORROWING, description=comparator, reason=reason)
    return results


def design(plan: Plan, main: Trial, alternatives: Mapping[str, Trial]) -> DesignResult:
    """All that the spec's `design` asks for."""
    request = request_of(main)
    notes = Notes()
    for fields in unstated_margin(main, for_design=True):
        notes.add("null_value_needed", **fields)

    trials = {("main", ""): main} | {("alternative", name): trial for name, trial in alternatives.items()}
    comparator = comparator_of(main, alternatives)
    comparator_key = ("alternative", NO_BORROWING) if NO_BORROWING in alternatives else ("comparator", "")
    if comparator:
        trials[comparator_key] = comparator.trial
    description = comparator.description if comparator else ""
    results = each_design(trials, lambda trial, fields: characteristics(trial, main, notes, fields), description, notes)
    for key, result in results.items():
        note_incomplete(result.boundary, trials[key], *key, notes)

    without_borrowing = None
    if comparator_key in results:
        without_borrowing = ComparatorCharacteristics(description, results[comparator_key])
    elif comparator is None and may_borrow(main):
        notes.add("no_comparator", alternative=NO_BORROWING)
    return DesignResult(
        fingerprint=plan.fingerprint,
        metrics=request.metrics,
        main=results["main", ""],
        solve=solutions(main, notes),
        alternatives={name: results["alternative", name] for name in alternatives},
        comparator=without_borrowing,
        borrowed=borrowed_at_truths(main, comparator.trial) if comparator and without_borrowing else (),
        diagnostics=tuple(notes.items),
    )
