"""What `analyze` says of looks: their sizes and thresholds, the predictive success, and any new final size."""

from collections.abc import Sequence

import numpy as np

from borrowspec.errors import SpecError
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.criteria import ForecastCriterion, LookCriterion
from borrowspec.inference.looks import Look, amounts_of
from borrowspec.inference.resizing import final_amounts
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.groups import ARMS
from borrowspec.quadrature.transforms import to_natural
from borrowspec.results.diagnostics import Notes
from borrowspec.results.inputs import CriterionInputs, LookInputs, TrialSize
from borrowspec.results.scenarios import LookReached
from borrowspec.results.serialise import number
from borrowspec.spec.planned_arms import Scenario


def criterion_inputs(trial: Trial, criterion: LookCriterion) -> CriterionInputs:
    """A criterion's threshold, and the ends of its event on the parameter's own scale."""

    def natural(end: float | None) -> float | None:
        return None if end is None else number(to_natural(trial.scale, np.float64(end)))

    if isinstance(criterion, ForecastCriterion):
        return CriterionInputs(lower=None, upper=None, threshold=criterion.threshold)
    region = criterion.region
    return CriterionInputs(lower=natural(region.lower), upper=natural(region.upper), threshold=criterion.threshold)


def _trial_size(amounts: Sequence[float]) -> TrialSize:
    by_arm = dict(zip(ARMS, amounts, strict=True)) if len(amounts) > 1 else {}
    return TrialSize(size=sum(amounts), sizes=by_arm)


def look_inputs(trial: Trial, look: Look) -> LookInputs:
    """The sizes of one analysis, and the thresholds that are in force at those."""
    return LookInputs(
        **vars(_trial_size(amounts_of(trial, look.sizes))),
        fraction=look.fraction,
        criteria=tuple(criterion_inputs(trial, criterion) for criterion in look.success),
        futility=tuple(criterion_inputs(trial, criterion) for criterion in look.futility),
    )


def _final_size(trial: Trial, look: Look, posteriors: Sequence[ArmPosterior], notes: Notes) -> TrialSize | None:
    """None, with the reason, if `resize` gives no size that is possible. The look's decision does not rest on it."""
    try:
        return _trial_size(final_amounts(trial, look, posteriors))
    except SpecError as error:
        notes.add("no_final_size", reason=error.problems[0].message)
        return None


def look_reached(
    trial: Trial, scenario: Scenario, look: Look, posteriors: Sequence[ArmPosterior], notes: Notes
) -> LookReached | None:
    """The look that a scenario names, at the data's own sizes. None if it names none."""
    if scenario.look is None:
        return None
    resizes = bool(trial.analysis.looks[scenario.look].resize)
    return LookReached(
        **vars(look_inputs(trial, look)),
        number=scenario.look + 1,
        final=_final_size(trial, look, posteriors, notes) if resizes else None,
        resizes=resizes,
    )


def forecast_for(
    trial: Trial, scenario: Scenario, look: Look, posteriors: Sequence[ArmPosterior], notes: Notes
) -> float | None:
    """The predictive success, for `interim` data and at a look that uses it. Other data are spared loading designs."""
    if scenario.stopped or not (scenario.interim or look.has_forecast):
        return None
    from borrowspec.design.interim import final_analysis, predictive_success

    return predictive_success(trial, final_analysis(trial, scenario), posteriors, notes)
