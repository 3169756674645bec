"""The chance of success, averaged over a design prior."""

from collections.abc import Iterator, Mapping

import numpy as np

from borrowspec.audit.direct.design.chances import DirectDesign
from borrowspec.audit.direct.integration.panels import nodes_of
from borrowspec.audit.direct.integration.spans import Array, Points
from borrowspec.audit.direct.integration.tables import TabulatedDensity
from borrowspec.audit.direct.model.mixtures import TabulatedMixture
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.numbers import RecomputedPart
from borrowspec.graph.model import node_of
from borrowspec.spec.plan import TruthPrior

_NEGLIGIBLE = 1e-13
"""A true value with less probability is left out."""


def nodes_cut_at(distribution: TabulatedMixture, cuts: Array, splits: int = 1) -> list[tuple[float, float]]:
    """Values and their masses, on panels that end at the cuts and are each split into so many."""
    nodes = []
    for weight, part in distribution.parts:
        values, masses = part.points.x, part.masses
        if isinstance(part, TabulatedDensity):
            inside = np.clip(part.span.coordinate(Points(cuts[np.isfinite(cuts)])), part.edges[0], part.edges[-1])
            edges = np.union1d(inside, np.linspace(part.edges[:-1], part.edges[1:], splits + 1))
            coordinates, weights = nodes_of(edges, part.order)
            values, masses = part.span.at(coordinates).x, weights * part.density(coordinates)
        nodes += [(value, mass) for value, mass in zip(values, weight * masses, strict=True) if mass > _NEGLIGIBLE]
    return nodes


def _benefit(trial: DirectTrial) -> int:
    """1 if higher values are better, -1 if lower ones are, and 0 if the spec does not tell."""
    analysis = trial.analysis
    if analysis.parameter.benefit:
        return 1 if analysis.parameter.benefit == "higher" else -1
    directions = {trial.direction(criterion) for criterion in analysis.success} - {0}
    return directions.pop() if len(directions) == 1 else 0


def _weighted_truths(
    design: DirectDesign, priors: Mapping[str, TruthPrior], null: float
) -> Iterator[tuple[float, float | None, float]]:
    """The parameter's value, the control's if there is one, and their mass.

    The panels end wherever the integrand jumps: at the null value, and where a truth becomes impossible.
    """
    arm, scales = design.trial.arms[0], design.scales
    parameter = arm.plain(node_of(priors[design.trial.analysis.parameter.name].arm.prior)).whole
    if scales.common is None:
        for value, mass in nodes_cut_at(parameter, np.append(scales.ends, null)):
            yield value, None, mass
        return
    control_cuts = np.concatenate([scales.ends, *map(scales.controls_at_ends, parameter.atoms)])
    for control, control_mass in nodes_cut_at(arm.plain(node_of(priors["control"].arm.prior)).whole, control_cuts):
        for value, mass in nodes_cut_at(parameter, np.append(scales.values_at_ends(control), null)):
            if control_mass * mass > _NEGLIGIBLE:
                yield value, control, control_mass * mass


def under_design_prior(design: DirectDesign, priors: Mapping[str, TruthPrior]) -> RecomputedPart:
    """One entry of `design_priors`, from the prior of each key of a truth."""
    trial = design.trial
    null_value = trial.analysis.parameter.null_value
    null = np.nan if null_value is None else trial.value(null_value)
    direction = _benefit(trial)

    possible = null_mass = successes = null_successes = np.float64(0)
    for value, control, mass in _weighted_truths(design, priors, null):
        trial.effort.spend()
        truths = design.scales.of_groups(value, control)
        if truths is None:
            continue
        success = mass * design.success(truths).value
        possible += mass
        successes += success
        if direction * (value - null) <= 0:
            null_mass += mass
            null_successes += success

    true_successes, true_failures = successes - null_successes, null_mass - null_successes
    by_side = {
        "null_probability": null_mass / possible,
        "average_type_1_error": null_successes / null_mass if null_mass else None,
        "false_positive": null_successes / possible,
        "correct_decision": (true_successes + true_failures) / possible,
    }
    if null_value is None or not direction:
        by_side = dict.fromkeys(by_side)
    return {"assurance": successes / possible, "cut_mass": 1 - possible} | by_side
