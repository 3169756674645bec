"""What a design with looks says of each analysis: its size, and the outcomes that meet each of its lists."""

from dataclasses import replace

import numpy as np

from borrowspec.design.counts.space import CountSpace
from borrowspec.design.counts.stages import CountBranch
from borrowspec.design.estimates.group import LIKELY
from borrowspec.design.estimates.resizing import is_within
from borrowspec.design.estimates.space import EstimateSpace
from borrowspec.design.looks import Branch, TrialDesign
from borrowspec.design.space import OutcomeSpace
from borrowspec.inference.looks import Look, amounts_of
from borrowspec.inference.resizing import resizes_of
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.groups import ARMS
from borrowspec.progress import steps
from borrowspec.results.design import Boundary, LookResult, ResizedResult


def look_result(trial: Trial, look: Look) -> LookResult:
    """Without its boundaries, which a simulated design does not have."""
    amounts = amounts_of(trial, look.sizes)
    return LookResult(
        fraction=look.fraction,
        size=sum(amounts),
        sizes=dict(zip(ARMS, amounts, strict=True)) if len(amounts) > 1 else {},
        success_thresholds=tuple(criterion.threshold for criterion in look.success),
        futility_thresholds=tuple(criterion.threshold for criterion in look.futility),
        success=None,
        futility=None,
    )


def _look_result(space: OutcomeSpace) -> LookResult:
    look = space.look
    return replace(
        look_result(space.trial, look),
        success=space.boundary(look.success) if look.success else None,
        futility=space.boundary(look.futility) if look.futility else None,
    )


def look_results(design: TrialDesign) -> tuple[LookResult, ...]:
    """For each look, and then the final analysis at the planned size; empty without looks."""
    return tuple(map(_look_result, steps("Boundaries", design.spaces))) if design.has_looks else ()


def _leading_to(branch: Branch, last: OutcomeSpace) -> Boundary:
    """The last look's outcomes that give the branch's size."""
    if isinstance(branch, CountBranch):
        assert isinstance(last, CountSpace)
        return last.listed(branch.after)
    assert isinstance(last, EstimateSpace)
    treatment, *control = branch.after
    controls = last.listed_controls
    leads_here = is_within(control[0], controls) if control else np.ones(len(controls), bool)
    lower, upper = (np.where(leads_here[:, None], ends, np.inf) for ends in treatment.T)
    reach = LIKELY * last.treatment.se
    return last.listed((lower, upper), (last.treatment.low - reach, last.treatment.high + reach))


def resized_results(design: TrialDesign) -> tuple[ResizedResult, ...]:
    """For each size that `resize` can give; empty without one."""
    if not resizes_of(design.trial):
        return ()
    return tuple(
        ResizedResult(analysis=_look_result(branch.space), after=_leading_to(branch, design.spaces[-2]))
        for branch in steps("Final sizes", design.branches)
    )
