"""The chance of success, averaged over a design prior."""

from collections.abc import Mapping

import numpy as np

from borrowspec.audit.direct.design.characteristics import Design
from borrowspec.audit.direct.integration.formulas import Array
from borrowspec.audit.direct.integration.ranges import LINE, POSITIVE, Points
from borrowspec.audit.direct.integration.tables import Table, nodes_of
from borrowspec.audit.direct.model.mixtures import CONTRAST_SCALES, Mixture
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.numbers import Mirror
from borrowspec.spec.tree import Prior

_NEGLIGIBLE = 1e-13


def nodes_cut_at(distribution: Mixture, cuts: Array, parts: int = 1) -> list[tuple[float, float]]:
    """Values and masses, on panels that end at the cuts and are each split into parts."""
    found = []
    for weight, part in distribution.parts:
        x, masses = part.points.x, part.masses
        if isinstance(part, Table):
            inside = np.clip(part.span.coordinate(Points(cuts[np.isfinite(cuts)])), part.edges[0], part.edges[-1])
            edges = np.union1d(inside, np.linspace(part.edges[:-1], part.edges[1:], parts + 1))
            u, weights = nodes_of(edges, part.order)
            x, masses = part.span.at(u).x, weights * part.density(u)
        found += [(value, weight * mass) for value, mass in zip(x, masses, strict=True) if weight * mass > _NEGLIGIBLE]
    return found


def _benefit(trial: DirectTrial) -> int:
    """1 if higher values are better, and -1 if lower."""
    analysis = trial.analysis
    if analysis.parameter.benefit:
        return 1 if analysis.parameter.benefit == "higher" else -1
    directions = {trial.direction(criterion) for criterion in analysis.success} - {0}
    return directions.pop() if len(directions) == 1 else 0


def _truths(design: Design, priors: Mapping[str, Prior], null: float) -> list[tuple[float, float | None, float]]:
    """The parameter, the control arm's truth, and their mass."""
    arm, ends = design.trial.arms[0], np.array([design.span.lower, design.span.upper])
    values = arm.plain(priors[design.analysis.parameter.name]).whole
    if design.kind is None:
        return [(value, None, mass) for value, mass in nodes_cut_at(values, np.append(ends, null))]
    scale, own = CONTRAST_SCALES[design.kind], LINE if design.kind == "difference" or design.logistic else POSITIVE
    reach = scale.coordinate(Points(ends))
    cuts = np.concatenate([ends, *(scale.at(reach - design.shift(atom)).x for atom in values.atoms)])
    return [
        (value, control, first * second)
        for control, first in nodes_cut_at(arm.plain(priors["control"]).whole, cuts)
        for value, second in nodes_cut_at(values, np.append(own.at(reach - scale.coordinate(Points(control))).x, null))
        if first * second > _NEGLIGIBLE
    ]


def under_design_prior(design: Design, priors: Mapping[str, Prior]) -> Mirror:
    trial, typed = design.trial, design.analysis.parameter.null_value
    null, direction = np.nan if typed is None else trial.value(typed), _benefit(trial)
    sums = np.zeros((2, 2))
    for value, control, mass in _truths(design, priors, null):
        design.effort.spend()
        if truths := design.truths(value, control):
            sums[int(direction * (value - null) <= 0)] += (
                mass,
                mass * design.chance(trial.analysis.success, truths).value,
            )
    kept = sums[:, 0].sum()
    (_, true), (harmless, false) = sums / kept
    split = {
        "null_probability": harmless,
        "average_type_1_error": false / harmless,
        "false_positive": false,
        "correct_decision": true + harmless - false,
    }
    if typed is None or not direction:
        split = dict.fromkeys(split)
    elif not harmless:
        split["average_type_1_error"] = None
    return {"assurance": true + false, "cut_mass": 1 - kept} | split
