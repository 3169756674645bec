"""The worst case of one analysis of a design, with the diagnostics that go with it."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from borrowspec.design.looks import TrialDesign
from borrowspec.design.simulated.design import SimulatedDesign
from borrowspec.design.simulated.samplers import is_simulated
from borrowspec.design.simulated.worst_case import simulated_worst_case
from borrowspec.design.truths import Truths, has_control
from borrowspec.design.worst_case.ranges import ControlRange, control_range
from borrowspec.design.worst_case.search import WorstCaseSearch, truths_across
from borrowspec.errors import AccuracyError, SpecError, refusal
from borrowspec.inference.trial import Trial
from borrowspec.results.design import WorstCase
from borrowspec.results.diagnostics import Fields, Notes
from borrowspec.search.hypotheses import claims_true


def _is_asked_for(trial: Trial) -> bool:
    request = trial.analysis.design
    has_null = trial.analysis.parameter.null_value is not None
    if request and not request.control_range and is_simulated(trial):
        # Each control that is tried costs a simulation, and the default range is wide.
        return False
    return bool(request and request.has_worst_case and has_control(trial) and has_null and trial.success)


def null_is_success(trial: Trial) -> bool:
    """Whether every claim of success is true at the null value, so that success there is no type I error."""
    assert trial.analysis.parameter.null_value is not None
    return all(claims_true(trial, trial.value(trial.analysis.parameter.null_value)))


def has_worst_case(trial: Trial) -> bool:
    """Whether the design asks for one, and has a type I error to maximise."""
    return _is_asked_for(trial) and not null_is_success(trial)


def worst_case_truths(trial: Trial) -> list[Truths]:
    """The truths at the ends of the worst case's range, as one batch; no batch if there is no worst case."""
    with suppress(SpecError, AccuracyError):
        controls = control_range(trial) if _is_asked_for(trial) else None
        if controls:
            return [truths_across(trial, controls)]
    return []


def _searched(
    trial: Trial,
    controls: ControlRange | None,
    search: Callable[[ControlRange], WorstCase],
    notes: Notes,
    analysis: Fields,
) -> WorstCase | None:
    if controls is None:
        notes.add("no_worst_case", kind="no_range")
        return None
    found = search(controls)
    if controls.is_narrowed:
        notes.add("worst_case_narrowed", **analysis, low=controls.low, high=controls.high)
    if found.at_least:
        fields = {**analysis, "type_1_error": found.type_1_error, "control": found.truth["control"]}
        notes.add("worst_case_at_least", **fields, **({"is_familywise": True} if trial.others else {}))
    return found


def found_by(
    trial: Trial,
    controls: Callable[[], ControlRange | None],
    search: Callable[[ControlRange], WorstCase],
    notes: Notes,
    analysis: Fields,
) -> WorstCase | None:
    """None if it has none or it cannot be computed, which costs no other result. Only a stated range is refused.

    `analysis` are the fields that tell a diagnostic which analysis the trial is.
    """
    if not _is_asked_for(trial):
        return None
    if null_is_success(trial):
        notes.add("no_worst_case", kind="no_error", parameter=trial.analysis.parameter.name)
        return None
    try:
        return _searched(trial, controls(), search, notes, analysis)
    except AccuracyError as error:
        reason = str(error)
    except SpecError as error:
        reason = error.problems[0].message
        request = trial.analysis.design
        if request and request.control_range:
            raise refusal(request.at, f"the range of 'worst_case' cannot be searched: {reason}") from error
    notes.add("no_worst_case", kind="not_computed", **analysis, reason=reason)
    return None


def worst_case(design: TrialDesign | SimulatedDesign, main: Trial, notes: Notes, analysis: Fields) -> WorstCase | None:
    """That of a trial with one treatment."""

    def search(controls: ControlRange) -> WorstCase:
        if isinstance(design, SimulatedDesign):
            return simulated_worst_case(design, controls)
        return WorstCaseSearch(design.trial, controls, design).result()

    return found_by(design.trial, partial(control_range, design.trial, main), search, notes, analysis)
