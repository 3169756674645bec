"""The outcomes that succeed, found afresh. What was reported only adds places to look."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from borrowspec.audit.direct.design.characteristics import Design
from borrowspec.audit.direct.design.outcomes import MAX_COUNT, Counts, Estimates
from borrowspec.audit.direct.design.searches import Stretch, common
from borrowspec.audit.direct.design.verdicts import Outcome
from borrowspec.audit.direct.integration.formulas import Array
from borrowspec.audit.direct.results.numbers import Mirror, Number
from borrowspec.errors import listing

_EVERY_COUNT = 300
"""Up to this count every one is probed; beyond it they thin out."""
_STANDARD_ERRORS = 2000
_BLUR = 1e-5
"""Rounding moves the end of a stretch by far less than this share of its distance from the criteria's values."""


def _count_probes(axis: Counts, ends: Sequence[float]) -> Array:
    spread = np.geomspace(1, MAX_COUNT, 150) if axis.is_endless else np.linspace(0, axis.size, _EVERY_COUNT)
    probes = np.concatenate([np.arange(_EVERY_COUNT), spread, np.add.outer(ends, [-1, 0, 1]).ravel()])
    return np.unique(np.clip(np.round(probes), 0, np.inf if axis.is_endless else axis.size))


def _estimate_probes(design: Design, axis: Estimates, control: Outcome, ends: Sequence[float]) -> Array:
    """Close together around each value that a criterion names, and ever further apart beyond."""
    trial = design.trial
    events = [rule.event for rule in trial.analysis.success if rule.event.quantity not in trial.analysis.derived]
    named = [trial.value(end) for event in events for end in (event.lower, event.upper) if end is not None]
    distances = 8 * np.sinh(np.linspace(-1, 1, 151) * np.arcsinh(_STANDARD_ERRORS / 8))
    around = np.add.outer(np.unique(named or [0.0]) + sum(control), axis.se * distances).ravel()
    # Far out, rounding blurs the margin, so probes keep further from a reported end, and go on past the last one.
    offsets = np.array(ends) - np.median(around)
    gaps = 1e-3 * axis.se + _BLUR * np.abs(offsets)
    beside = np.concatenate([ends - gaps, ends + gaps, (ends + offsets)[np.abs(offsets) > _STANDARD_ERRORS * axis.se]])
    between = [(first + second) / 2 for first, second in pairwise(ends)]
    return np.unique(np.concatenate([around, beside, between]))


def _successes(design: Design, control: Outcome, ends: Sequence[float], examined: Stretch) -> list[Stretch]:
    """A stretch that runs to the limit of the search has no end, unless the outcomes end there."""
    axis = design.axes[0]
    is_estimate = isinstance(axis, Estimates) or axis.key == "normal"
    probes = _count_probes(axis, ends) if isinstance(axis, Counts) else _estimate_probes(design, axis, control, ends)
    probes = np.unique(np.clip(probes, *examined))
    each = [design.verdicts.stretches(criterion, control, probes) for criterion in design.analysis.success]
    first, last = float(probes[0]), float(probes[-1])
    is_endless = isinstance(axis, Estimates) or is_estimate or axis.is_endless
    return [
        (-np.inf if is_estimate and low == first else low, np.inf if is_endless and high == last else high)
        for low, high in common([[(first, last)], *each])
    ]


def _rounding_error(design: Design, control: Outcome, end: float) -> float:
    """How far rounding may move the end of a stretch of estimates, where the log densities are huge."""
    if not (isinstance(design.axes[0], Estimates) and np.isfinite(end)):
        return 0.0
    verdicts = design.verdicts
    noise = np.finfo(float).eps * sum(abs(fit.log_joint(fit.everything)) for fit in verdicts.fits((end, *control)))
    if noise < 1e-12:
        return 0.0
    step = 1e-3 * design.axes[0].se + _BLUR * abs(end)
    before, after = (
        min(verdicts.margin(criterion, (estimate, *control)) for criterion in design.analysis.success)
        for estimate in (end - step, end + step)
    )
    return float(2 * step * noise / max(abs(after - before), noise))


def _intervals(design: Design, control: Outcome, reported: list[list[float | None]], examined: Stretch) -> Mirror:
    stretches = _successes(design, control, [end for pair in reported for end in pair if end is not None], examined)
    described = listing((f"{low:.6g} to {high:.6g}" for low, high in stretches), "and")
    note = f"The audit finds success at {described}." if stretches else "The audit finds no outcome that succeeds."
    found: Mirror = {"length": Number(len(stretches), 1, note=note)}
    for i, stretch in enumerate(stretches):
        found[i] = [
            Number(end, design.axes[0].unit, _rounding_error(design, control, end), note=note) for end in stretch
        ]
    return found | dict.fromkeys(range(len(stretches), len(reported)))


def boundary(design: Design, reported: Mirror | None) -> Mirror | None:
    """A boundary that says it is not `complete` is compared within the outcomes that it says were examined."""
    if not design.analysis.success:
        return None
    if reported is None:
        return {"complete": True}
    examined = -np.inf, np.inf
    if reported.get("complete") is False:
        examined = reported.get("examined_from", -np.inf), reported.get("examined_up_to", np.inf)
    if len(design.axes) == 1:
        return {"intervals": partial(_intervals, design, (), reported["intervals"], examined)}
    return {
        "by_control": [
            {"intervals": partial(_intervals, design, (float(row["control"]),), row["intervals"], examined)}
            for row in reported["by_control"]
        ]
    }
