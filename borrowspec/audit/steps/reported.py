"""The main computation's side of an equation: its posteriors after some data, read as functions of `Points`."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.formulas import Values, span_of, value_of
from borrowspec.audit.direct.integration.spans import Array, Peak, Points, Span
from borrowspec.audit.steps.arithmetic import from_log
from borrowspec.errors import AccuracyError, SpecError
from borrowspec.expressions.symbols import X
from borrowspec.graph.cases import cases_of
from borrowspec.graph.reduction import ReducedArm
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.arm_prior import ArmPrior
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.densities.density import Density
from borrowspec.inference.densities.mixtures import components
from borrowspec.inference.likelihoods import LogLikelihood
from borrowspec.inference.regression.likelihood import WithPatients
from borrowspec.inference.trial import Posteriors, Trial
from borrowspec.likelihoods.groups import INTERCEPT, Group
from borrowspec.likelihoods.likelihood import Counts
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.logs import Logs
from borrowspec.spec.plan import Patients

Numbers = dict[sp.Symbol, Any]
ONE_ROW = np.zeros(1, np.intp)

_MOST_SCENARIOS = 2
_OFF_CENTRE = 0.7
"""In standard deviations of the outcome. Data at the prior's centre would hide a wrong sign."""
_MADE_UP_PATIENTS = 24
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


def tail_value(density: Density, points: Points, upper: bool = False) -> Points:
    """P(X <= x), or with `upper` P(X >= x)."""
    z = np.asarray(span_of_density(density).coordinate(points), float)
    rows = np.zeros(z.size, np.intp)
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


def _made_up_size(group: Group, planned: float) -> float:
    """The planned size, unless that gives no data, or no outcome inside the range of outcomes."""
    likelihood = group.likelihood
    outcomes = likelihood.outcomes
    if not isinstance(outcomes, Counts):
        return np.float64(1) if planned == likelihood.empty_size else planned
    is_too_small = planned == likelihood.empty_size or value_of(outcomes.most, {likelihood.size: planned}) <= 1
    return np.float64(_MADE_UP_PATIENTS) if is_too_small else planned


def _made_up_outcome(group: Group, sizes: Values, parameter: float) -> float:
    """An outcome a little above the one that this parameter predicts, and inside the range of outcomes."""
    likelihood = group.likelihood
    outcomes, values = likelihood.outcomes, {**group.data_in(sizes), X: parameter}
    outcome = value_of(outcomes.mean, values) + _OFF_CENTRE * np.sqrt(value_of(outcomes.variance, values))
    if not likelihood.has_count:
        return float(outcome)
    return float(max(min(np.round(outcome), value_of(outcomes.most, values) - 1), 1))


def _made_up_patients(arm: ArmModel) -> Numbers:
    """A small table, in which the outcome depends a little on the treatment and on each covariate."""
    rows = range(_MADE_UP_PATIENTS)
    treated = tuple(row % 2 for row in rows)
    outcomes = tuple(int(row % 5 < 2 + row % 2) for row in rows)
    columns = range(1, len(arm.reduced.covariates) + 1)
    covariates = tuple(tuple(float(np.cos(row * column)) for row in rows) for column in columns)
    if arm.baseline:
        # The times reach every interval, and some are tied.
        ends = np.append(arm.baseline.cuts, 2 * arm.baseline.cuts.max(initial=0.5))
        times = tuple(float(ends[row % len(ends)] * (1 - row % 7 / 10)) for row in rows)
        totals = arm.baseline.totals_of(*map(np.array, (times, outcomes, treated)))
        return WithPatients(totals, Patients("", treated, outcomes, covariates, times))
    counts: Numbers = {}
    for group, is_treated in zip(arm.sampling.groups, (1, 0), strict=True):
        members = [outcome for outcome, arm_of in zip(outcomes, treated, strict=True) if arm_of == is_treated]
        counts |= {group.outcome: np.float64(sum(members)), group.size: np.float64(len(members))}
    return WithPatients(counts, Patients("", treated, outcomes, covariates))


def _made_up_data(arm: ArmModel) -> Numbers:
    """Data of the planned size, near what the prior's median predicts."""
    if arm.reduced.covariates or arm.baseline:
        return _made_up_patients(arm)
    centre = arm.prior.density.quantile(ONE_ROW, np.array([0.5]))[0] if arm.prior else 0.0
    parameter = span_of((arm.scale.lower, arm.scale.upper), {}).at(centre if np.isfinite(centre) else 0.0).x
    data = dict(arm.planned)
    for group in arm.sampling.groups:
        if group.likelihood.is_survival:
            # No plan fixes a time at risk. This one expects an event of about every planned patient.
            data[group.size] = np.float64(data[group.planned_amount] / parameter)
        data[group.size] = _made_up_size(group, data[group.size])
        in_group = value_of(group.parameter, {X: parameter, INTERCEPT: 0.0})
        data[group.outcome] = np.float64(_made_up_outcome(group, data, in_group))
    return data


def twice(data: Values, groups: Sequence[Group]) -> Numbers:
    """Counts, or a table of patients, together with a copy of themselves."""
    doubled = {**data, **{symbol: 2 * data[symbol] for group in groups for symbol in (group.outcome, group.size)}}
    if not isinstance(data, WithPatients):
        return doubled
    table = data.patients
    covariates = tuple(column * 2 for column in table.covariates)
    return WithPatients(doubled, Patients("", table.treated * 2, table.outcomes * 2, covariates))


def _is_quick(arm: ReducedArm) -> bool:
    """Whether a further set of data costs little."""
    return not (arm.arm.hyperparameters or arm.graph.nuisance)


def _is_regular(trial: Trial, posteriors: Posteriors) -> bool:
    """Whether there are data in every arm, and none that make a prior improper, when the steps hold only as limits."""
    for model, posterior in zip(trial.arms, posteriors.arms, strict=True):
        if posterior.log_likelihood.is_empty or posterior.prior.is_improper != model.is_improper:
            return False
    return True


def posteriors_to_check(trial: Trial) -> Iterator[Posteriors]:
    """After the observed data or the first scenarios; then after made-up data, if those are cheap or the only ones."""
    scenarios = trial.scenario_posteriors
    observed_first = sorted(scenarios, key=lambda name: name != "observed")
    regular = [scenarios[name] for name in observed_first if _is_regular(trial, scenarios[name])]
    yield from regular[:_MOST_SCENARIOS]
    if not regular or all(map(_is_quick, trial.reduced)):
        yield from made_up_posteriors(trial)


def made_up_posteriors(trial: Trial) -> Iterator[Posteriors]:
    """Those after made-up data, unless the model refuses them."""
    if any(arm.sampling.needs_rows for arm in trial.arms):
        return
    with suppress(SpecError, AccuracyError):
        made_up = trial.posteriors([_made_up_data(arm) for arm in trial.arms])
        if _is_regular(trial, made_up):
            yield made_up
