"""The checks of the size of one set of data, against the plan and against their look."""

from collections.abc import Iterator, Sequence

import numpy as np

from borrowspec.analysis.diagnostics.fits import ScenarioFit
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.symbols import LOOK_FRACTION
from borrowspec.inference.looks import amounts_of, final_look, interim_looks, plans_information
from borrowspec.inference.resizing import resizes_of
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.groups import ARMS
from borrowspec.results.diagnostics import Fields, StatedSize
from borrowspec.spec.planned_rules import Resize

OVERSIZE = 1.5
"""The multiple of a planned size beyond which data are suspect."""
OFF_LOOK = 0.25
"""The share of a look's size by which data may miss it without a warning."""
_ROUNDING = 1e-9
_COMBINATIONS = 10_000
_EFFECTIVE_SIZES = (1e-2, 1e8)
"""The range of the effective sample sizes, beside 0, at which a formula of `resize` is tried."""


def _largest_resized(trial: Trial, resize: Resize) -> float:
    """About the most that a formula gives, whatever the effective sample sizes."""
    count = round(_COMBINATIONS ** (1 / max(len(resize.sizes), 1)))
    axis = np.append(0, np.geomspace(*_EFFECTIVE_SIZES, count))
    sizes = dict(zip(resize.sizes, np.meshgrid(*(axis for _ in resize.sizes), sparse=True), strict=True))
    fraction = np.float64(interim_looks(trial)[-1].fraction)
    return float(np.nanmax(evaluate(resize.formula, {**trial.constants, LOOK_FRACTION: fraction, **sizes})))


def larger_than_planned(fit: ScenarioFit) -> Iterator[Fields]:
    """The final data of an arm that is resized are compared with the most that it can be given, if that is more."""
    trial = fit.trial
    largest = {}
    if fit.scenario.look is None:
        largest = {resize.arm: _largest_resized(trial, resize) for resize in resizes_of(trial)}
    sizes = []
    for index, (arm, data) in enumerate(zip(trial.analysis.arms, fit.scenario.stated, strict=True)):
        for group in arm.sampling.groups:
            amount = group.planned_amount
            if amount in data and amount in arm.sampling.planned:
                planned = max(trial.value(arm.sampling.planned[amount]), largest.get(index, 0))
                sizes.append(StatedSize(group.name or arm.name, trial.value(data[amount]), planned))
    if any(stated.size > OVERSIZE * stated.planned * (1 + _ROUNDING) for stated in sizes):
        total = StatedSize("", sum(stated.size for stated in sizes), sum(stated.planned for stated in sizes))
        fields = {"sizes": tuple(sizes), "total": total, "limit": OVERSIZE}
        yield {"kind": "resized", **fields} if largest else fields


def _beside(seen: Sequence[float], planned: Sequence[float]) -> tuple[StatedSize, ...]:
    names = ARMS if len(seen) > 1 else ("",)
    return tuple(map(StatedSize, names, seen, planned))


def _beside_plan(fit: ScenarioFit) -> tuple[StatedSize, ...]:
    return _beside(amounts_of(fit.trial, fit.look.sizes), amounts_of(fit.trial, final_look(fit.trial).sizes))


def _have_reached(sizes: Sequence[StatedSize]) -> bool:
    return all(stated.size >= stated.planned * (1 - _ROUNDING) for stated in sizes)


def look_beyond_plan(fit: ScenarioFit) -> Iterator[Fields]:
    """Data at a look that have reached the size of the final analysis, or of which one arm has passed its own."""
    if fit.scenario.look is None:
        return
    sizes = _beside_plan(fit)
    fields = {"look": fit.scenario.look + 1, "is_information": plans_information(fit.trial)}
    overrun = tuple(stated for stated in sizes if stated.size > stated.planned * (1 + _ROUNDING))
    is_meant_to = interim_looks(fit.trial)[fit.scenario.look].fraction >= 1 - _ROUNDING
    if _have_reached(sizes) and (overrun or not is_meant_to):
        yield {"kind": "trial", "sizes": sizes, **fields}
    elif overrun:
        yield {"kind": "arm", "sizes": overrun, "has_forecast": fit.look.has_forecast, **fields}


def look_size_differs(fit: ScenarioFit) -> Iterator[Fields]:
    """Data that are far from their look's size, or that have reached or not passed the size of a neighbouring look."""
    index = fit.scenario.look
    if index is None or fit.scenario.stopped or _have_reached(_beside_plan(fit)):
        return
    trial = fit.trial
    looks = interim_looks(trial)
    sizes = _beside(amounts_of(trial, fit.look.sizes), amounts_of(trial, looks[index].sizes))
    is_far = any(abs(stated.size - stated.planned) > OFF_LOOK * stated.planned * (1 + _ROUNDING) for stated in sizes)
    # A group may be planned to have the same size at two looks.
    others = [look.fraction for look in looks if abs(look.fraction - looks[index].fraction) > _ROUNDING]
    is_early = any(fit.look.fraction - _ROUNDING <= other < looks[index].fraction for other in others)
    is_late = any(looks[index].fraction < other <= fit.look.fraction + _ROUNDING for other in others)
    if is_far or is_early or is_late:
        nearest = int(np.argmin([abs(look.fraction - fit.look.fraction) for look in looks]))
        unlike = tuple(stated for stated in sizes if abs(stated.size - stated.planned) > _ROUNDING * stated.planned)
        yield {"look": index + 1, "sizes": unlike, "nearest": nearest + 1, "is_information": plans_information(trial)}


CHECKS = (larger_than_planned, look_beyond_plan, look_size_differs)
