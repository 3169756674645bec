"""The data after which the equations are evaluated: those of the spec, and made-up ones."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import numpy as np

from borrowspec.audit.direct.integration.formulas import Values, span_of, value_of
from borrowspec.audit.steps.reported import ONE_ROW, Numbers
from borrowspec.errors import AccuracyError, SpecError
from borrowspec.expressions.symbols import X
from borrowspec.graph.reduction import ReducedArm
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.distribution import Distribution
from borrowspec.inference.nuisance.posteriors import at_medians
from borrowspec.inference.regression.likelihood import WithPatients
from borrowspec.inference.trial import Posteriors, Trial
from borrowspec.likelihoods.groups import INTERCEPT, Group
from borrowspec.likelihoods.likelihood import Counts
from borrowspec.likelihoods.rows import ROWS, PatientColumns
from borrowspec.spec.planned_arms import Patients

_MOST_SCENARIOS = 2
_OFF_CENTRE = 0.7
"""In standard deviations of the outcome. Data at the prior's centre would hide a wrong sign."""
_MADE_UP_PATIENTS = 24
_CELLS = ((2.0, 1.0, 3.0, 1.0), (1.0, 0.0, 1.0), (0.3, 0.7, 0.4), (1.0,), (0.0,))
"""The values that a made-up table may hold. A declared density allows only some, so each set is tried in turn."""
_MADE_UP_ROWS = 7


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


def _made_up_rows(arm: ArmModel, cells: Sequence[float]) -> Numbers:
    """A small table for a likelihood of rows, with its totals. Each column starts at another of the cells."""
    likelihood = arm.sampling.likelihood
    assert likelihood.rows is not None
    columns = {}
    for start, symbol in enumerate(likelihood.rows.symbols):
        columns[symbol] = tuple(cells[(start + row) % len(cells)] for row in range(_MADE_UP_ROWS))
    totals = {
        likelihood.outcome: np.float64(sum(columns[likelihood.rows.symbols[0]])),
        likelihood.size: np.float64(_MADE_UP_ROWS),
    }
    return {**arm.planned, **totals, ROWS: PatientColumns(columns, (arm.sampling.at,) * _MADE_UP_ROWS)}


def _made_up_sample(arm: ArmModel, trial: Trial, parameter: float) -> Numbers:
    """Data for a likelihood with an ancillary statistic, near what the nuisance parameters' prior medians predict."""
    (group,) = arm.sampling.groups
    likelihood = group.likelihood
    assert likelihood.ancillary is not None
    data = {**arm.planned, group.amount: np.float64(max(arm.planned[group.amount], _MADE_UP_ROWS))}
    values = {**arm.constants, **data}
    for symbol, prior in trial.nuisance_priors.items():
        values[symbol] = np.float64(Distribution(prior).median() if prior else 1)
    given = {symbol: value_of(formula, values) for symbol, formula in arm.reduced.graph.uncertain.items()}
    data[group.outcome] = np.float64(_made_up_outcome(group, given, parameter))
    data[likelihood.ancillary.statistic] = np.float64(_OFF_CENTRE * given[likelihood.settings[0].symbol])
    return data


def made_up_data(arm: ArmModel, trial: Trial) -> Numbers:
    """Data of the planned size, near what the prior's median predicts."""
    if arm.reduced.covariates or arm.baseline:
        return _made_up_patients(arm)
    centre = arm.prior.density.quantile(ONE_ROW, np.array([0.5]))[0] if arm.prior else 0.0
    parameter = span_of((arm.scale.lower, arm.scale.upper), {}).at(centre if np.isfinite(centre) else 0.0).x
    if arm.sampling.likelihood.ancillary:
        return _made_up_sample(arm, trial, parameter)
    data = dict(arm.planned)
    for group in arm.sampling.groups:
        if group.likelihood.is_survival:
            # No plan fixes a time at risk. This one expects an event of about every planned patient.
            data[group.size] = np.float64(data[group.planned_amount] / parameter)
        data[group.size] = _made_up_size(group, data[group.size])
        in_group = value_of(group.parameter, {X: parameter, INTERCEPT: 0.0})
        data[group.outcome] = np.float64(_made_up_outcome(group, data, in_group))
    return data


def _is_quick(arm: ReducedArm) -> bool:
    """Whether a further set of data costs little."""
    return not (arm.arm.hyperparameters or arm.graph.nuisance or arm.shared or arm.hazards)


def _is_regular(trial: Trial, posteriors: Posteriors) -> bool:
    """Whether there are data in every arm, and none that make a prior improper, when the steps hold only as limits."""
    for model, posterior in zip(trial.arms, posteriors.arms, strict=True):
        if at_medians(posterior).log_likelihood.is_empty:
            return False
        if not model.reduced.shared_in_prior and posterior.prior.is_improper != model.is_improper:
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


def _after(trial: Trial, data: Iterable[Numbers]) -> Posteriors | None:
    """None if the model refuses these data, or if the steps do not hold for them as they stand."""
    with suppress(SpecError, AccuracyError):
        posteriors = trial.posteriors(list(data))
        if _is_regular(trial, posteriors):
            return posteriors
    return None


def made_up_posteriors(trial: Trial) -> Iterator[Posteriors]:
    """Those after made-up totals, and after a made-up table, as far as the model takes such data."""
    found = []
    if not any(arm.sampling.needs_rows for arm in trial.arms):
        found.append(_after(trial, (made_up_data(arm, trial) for arm in trial.arms)))
    if trial.analysis.has_rows:
        tables = (_after(trial, (_made_up_rows(arm, cells) for arm in trial.arms)) for cells in _CELLS)
        found.append(next(filter(None, tables), None))
    yield from filter(None, found)
