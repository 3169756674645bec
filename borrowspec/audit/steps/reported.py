"""The main computation's side of an equation: its posteriors after some data, read as functions of `Points`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.formulas import Values, span_of
from borrowspec.audit.direct.integration.spans import Array, Peak, Points, Span
from borrowspec.audit.steps.arithmetic import from_log
from borrowspec.graph.cases import cases_of
from borrowspec.graph.reduction import ReducedArm
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.arm_prior import ArmPrior
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.densities.density import Density
from borrowspec.inference.densities.mixtures import components
from borrowspec.inference.distribution import Distribution
from borrowspec.inference.likelihoods import LogLikelihood
from borrowspec.inference.regression.likelihood import WithPatients
from borrowspec.inference.trial import Posteriors, Trial
from borrowspec.likelihoods.groups import Group
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.logs import Logs
from borrowspec.spec.planned_arms import Patients

Numbers = dict[sp.Symbol, Any]
ONE_ROW = np.zeros(1, np.intp)

FARTHEST = 1e18
"""A hyperparameter is kept between this and its reciprocal in size, where the main computation is asked about it."""
_FIRST_REACH, _MOST_DOUBLINGS, _NEGLIGIBLE = 6, 40, 25
"""The search for the range of a posterior: its start in widths, its length, and the fall in the log that ends it."""
_CORNER_WIDTH = 1e-3
"""The width that a corner of a density is given, as a share of that of its main peak."""


def span_of_density(density: Density) -> Span:
    """The range of the variable. Its coordinate is the working scale, on which the density takes its points."""
    return span_of((density.scale.lower, density.scale.upper), {})


def density_value(
    density: Density, points: Points, is_atom: bool, rows: Array = 0, within: tuple[float, float] = (-np.inf, np.inf)
) -> Points:
    """The density at the points, per unit of the variable; or, at an atom, its probability.

    `rows` choose from a batch of densities. Outside the range `within`, on the working scale, it counts as 0.
    """
    span = span_of_density(density)
    z, rows = np.broadcast_arrays(span.coordinate(points), rows)
    if is_atom:
        return Points(np.reshape(density.mass_at(rows.ravel(), z.ravel()) + np.zeros(z.size), z.shape))
    logs = np.full(z.shape, -np.inf)
    inside = (within[0] < z) & (z < within[1])
    if inside.any():
        logs[inside] = density.log_density(rows[inside], z[inside]).value - span.log_slope(z[inside])
    return from_log(logs)


def range_of_posterior(density: Density) -> tuple[float, float]:
    """On the working scale. Beyond it, the density adds nothing even to a second moment, and is costly to ask for."""
    hints, span = density.hints, span_of_density(density)
    centre, width = hints.centre[0], hints.width[0]
    peak = density.log_density(ONE_ROW, np.array([centre])).value[0] + np.log(width)
    ends = []
    for side in (-1, 1):
        start = np.nanmax(side * (hints.centres[0] - centre) + _FIRST_REACH * np.nan_to_num(hints.widths[0], posinf=0))
        end = side * np.inf
        for distance in start * 2.0 ** np.arange(_MOST_DOUBLINGS):
            z = np.array([centre + side * distance])
            growth = (
                max(span.at(z).log_size[0] - span.at(centre).log_size, 0)
                if any(span.bounded)
                else np.log(distance / width)
            )
            if density.log_density(ONE_ROW, z).value[0] + np.log(distance) + 2 * growth < peak - _NEGLIGIBLE:
                end = z[0]
                break
        ends.append(end)
    return ends[0], ends[1]


def behind_link(likelihood: LogLikelihood, historical: Density, variances: Array) -> Array:
    """The log prior predictive for each variance of a link, with the two integrals in the quicker order."""
    focus, count = likelihood.focus, len(variances)
    widened = NodeHints.one(focus.centre, np.sqrt(focus.width**2 + variances), count)

    def smoothed(rows: Array, z: Array) -> Logs:
        return likelihood.smoothed(np.zeros_like(rows), z, variances[rows])

    return historical.expect(smoothed, count, widened).value


def tail_value(density: Density, points: Points, upper: bool = False, rows: Array = 0) -> Points:
    """P(X <= x), or with `upper` P(X >= x). `rows` choose from a batch of densities."""
    z, rows = np.broadcast_arrays(np.asarray(span_of_density(density).coordinate(points), float), rows)
    rows = rows.ravel()
    tails = density.tail(rows, z.ravel(), upper).value
    if upper:
        tails = tails + density.mass_at(rows, z.ravel())
    return Points(np.reshape(tails, z.shape))


def atoms_of(density: Density) -> Array:
    """The values that have a positive probability."""
    positions, masses = density.atoms
    return span_of_density(density).at(positions[0][masses[0] > 0]).x


def peaks_of(density: Density, span: Span) -> list[Peak]:
    """Where the density has peaks and corners, in the coordinate of a span. They only place nodes."""
    hints, source = density.hints, span_of_density(density)
    peaks = []
    # The density may jump where the support of one of its parts ends.
    ends = {float(np.ravel(end)[0]) for _, part in components(density) for end in part.working_ends}
    corners = [(end, 0.0) for end in sorted(ends)]
    for centre, width in [*zip(hints.centres[0], hints.widths[0], strict=True), *corners]:
        if np.isfinite(centre) and np.isfinite(width):
            peaks.append(span.carried((centre, width or _CORNER_WIDTH * hints.width[0]), source))
    return peaks


def holding(posterior: ArmPosterior, position: int, hyperparameters: Numbers) -> ArmPosterior:
    """The posterior under one component alone, with its hyperparameters fixed at these values."""
    arm = posterior.reduced
    alone = replace(arm.components[position], factors=(), mixed_by=frozenset())
    cases = cases_of(alone, {}, arm.graph.scale)
    lone_arm = replace(arm, components=(alone,), cases=(cases,), hyperpriors={}, definitions={})
    prior = ArmPrior(lone_arm, {**posterior.prior.values, **hyperparameters}, 1, posterior.prior.evaluator)
    return ArmPosterior(prior, posterior.log_likelihood, posterior.data)


def twice(data: Values, groups: Sequence[Group]) -> Numbers:
    """Counts, or a table of patients, together with a copy of themselves."""
    doubled = {**data, **{symbol: 2 * data[symbol] for group in groups for symbol in (group.outcome, group.size)}}
    if not isinstance(data, WithPatients):
        return doubled
    table = data.patients
    covariates = tuple(column * 2 for column in table.covariates)
    return WithPatients(doubled, Patients("", table.treated * 2, table.outcomes * 2, covariates))


def lone_hazard(hazard: ReducedArm, trial: Trial, effect: ArmPosterior) -> tuple[ArmModel, ArmPosterior]:
    """A baseline hazard by itself, after one event in a unit of time, at the effect's values of what they share."""
    model = ArmModel(hazard, trial.constants, trial.evaluator)
    likelihood = model.sampling.likelihood
    data = {likelihood.outcome: np.float64(1), likelihood.size: np.float64(1)}
    return model, model.posterior_given(data, {symbol: effect.data[symbol] for symbol in effect.reduced.shared}, 1)


def given_medians(trial: Trial, posteriors: Posteriors) -> Posteriors:
    """The posteriors if every nuisance parameter were known to have its posterior median."""
    if not posteriors.joints:
        return posteriors
    medians = {
        symbol: np.float64(Distribution(posteriors.nuisance(symbol)).median()) for symbol in trial.analysis.nuisance
    }
    arms = []
    for model, posterior in zip(trial.arms, posteriors.arms, strict=True):
        arms.append(model.posterior_given(posterior.data, medians, 1) if model.reduced.shared else posterior)
    return Posteriors(tuple(arms), trial.combined([arm.density for arm in arms]))
