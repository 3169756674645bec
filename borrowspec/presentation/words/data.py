"""Sizes, outcomes and likelihoods in words. The nouns are those that each likelihood declares."""

import math
import re

import sympy as sp

from borrowspec.expressions.symbols import N
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.groups import Group
from borrowspec.likelihoods.likelihood import Likelihood
from borrowspec.likelihoods.settings import periods_in
from borrowspec.presentation.numbers import percent
from borrowspec.presentation.words.phrases import (
    Phrase,
    capital,
    counted,
    join_phrases,
    label_name,
    list_phrases,
    phrase,
    with_unit,
)
from borrowspec.presentation.words.telling import outcome_telling
from borrowspec.presentation.words.values import is_open, number_words, value_words
from borrowspec.spec.plan import Analysis
from borrowspec.spec.planned_arms import Arm, Scenario, Values

_PATIENTS = ("patient", "patients")


def size_symbol(arm: Arm) -> sp.Symbol:
    """The size in whose units the arm's prior is valued. A regression's counts both of its groups together."""
    return Group(arm.sampling.likelihood).amount


def has_planned_count(arm: Arm) -> bool:
    """False if the plan gives only a standard error, or no size at all."""
    return arm.sampling.groups[0].planned_amount in arm.sampling.planned


def outcome_noun(likelihood: Likelihood) -> str:
    """What one group's outcome is: so many "events", or an "estimate"."""
    singular, plural = likelihood.words.outcome
    return singular if likelihood.is_normal else plural


def outcome_label(likelihood: Likelihood, owner: str = "", unit: str | None = None) -> str:
    """For an axis or a column, such as "Control events" or "Estimate (mmHg)". `unit` is the parameter's."""
    title = capital(f"{owner} {outcome_noun(likelihood)}".strip())
    return with_unit(title, unit if likelihood.is_normal else None)


def told_outcome_label(analysis: Analysis, owner: str = "") -> str:
    """The same for this trial's outcome, as it is told: "Observed hazard ratio" for an estimate of that one's log."""
    if ratio := outcome_telling(analysis).ratio:
        return f"Observed {ratio}"
    return outcome_label(analysis.arms[0].sampling.group_likelihood, owner, analysis.parameter.unit)


def unit_of(arm: Arm) -> str:
    """What the arm's size counts, in the plural."""
    return arm.sampling.unit or arm.sampling.group_likelihood.words.unit[1]


def time_unit(arm: Arm) -> str | None:
    """Such as "years", for survival times whose `unit` is that or "patient-years"."""
    named = re.fullmatch(r"(?:(?:patient|person|subject)[- ])?((?:day|week|month|year)s)", arm.sampling.unit or "")
    return named[1] if named and arm.sampling.group_likelihood.is_survival else None


def amount_words(amount: str, arm: Arm) -> Phrase:
    """Such as "24 patients" or "1 unit of exposure". A unit that the spec names stays as it is typed."""
    if arm.sampling.unit:
        return phrase("{} {}", amount, arm.sampling.unit)
    return counted(amount, arm.sampling.group_likelihood.words.unit)


def _on(words: str, name: str) -> Phrase:
    """Such as "20 patients on control", for an arm or a group that has a name."""
    return phrase("{} on {}", words, name) if name else Phrase(words)


def _is_empty_estimate(group: Group, sizes: Values, trial: Trial) -> bool:
    """Whether these are an estimate's sizes, with nobody behind it."""
    if any(is_open(size, trial) for size in sizes.values()):
        return False
    if group.likelihood.ancillary:
        return trial.value(sizes[group.amount]) == 0
    return group.likelihood.is_normal and group.size in sizes and math.isinf(trial.value(sizes[group.size]))


def _group_size(arm: Arm, group: Group, sizes: Values, trial: Trial) -> Phrase:
    """Such as "20 patients", "a standard error of 2", or both."""
    has_error = group.likelihood.is_normal and group.size in sizes and not _is_empty_estimate(group, sizes, trial)
    if group.amount not in sizes and group.likelihood.is_survival:
        return counted(value_words(sizes[group.planned_amount], trial), _PATIENTS)
    if not has_error:
        return amount_words(value_words(sizes[group.amount], trial), arm)
    error = phrase("a standard error of {}", value_words(sizes[group.size], trial))
    if outcome_telling(trial.analysis).ratio:
        error = phrase("{} on the log scale", error)
    if N in sizes:
        return phrase("{} ({})", amount_words(value_words(sizes[N], trial), arm), error)
    return error


def size_words(arm: Arm, sizes: Values, trial: Trial) -> Phrase:
    """The planned sizes of an arm, or those that some data state. Only the first group's has the unit."""
    first, *others = arm.sampling.groups
    groups = [_on(_group_size(arm, first, sizes, trial), first.name)]
    for group in others:
        amount = sizes[group.amount if group.amount in sizes else group.planned_amount]
        groups.append(_on(value_words(amount, trial), group.name))
    return list_phrases(groups)


def planned_words(arm: Arm, trial: Trial) -> Phrase:
    """Such as "24 patients on treatment"."""
    if not arm.sampling.planned:
        return _on(phrase("any number of {}", unit_of(arm)), arm.name)
    return _on(size_words(arm, arm.sampling.planned, trial), arm.name)


def _preposition(group: Group, sizes: Values) -> str:
    """What joins an outcome to the words for its size: "among" 20 patients, but "with" a standard error."""
    if group.amount in sizes:
        return group.likelihood.words.preposition
    return "of" if group.likelihood.is_survival else "with"


def setting_words(arm: Arm, trial: Trial) -> list[Phrase]:
    """Such as "a dispersion of 1.9", for each of the likelihood's settings that is not at its default."""
    phrases = []
    for key in arm.sampling.group_likelihood.settings:
        formula = arm.sampling.settings.get(key.symbol, key.default)
        if formula == key.default:
            continue
        value = value_words(formula, trial)
        if (unit := time_unit(arm)) and key.is_hazard:
            value = phrase("{} per {}", value, unit[:-1])
        elif unit:
            value = counted(value, (unit[:-1], unit))
        words = phrase(key.words, value)
        periods = periods_in(key, arm.sampling.settings)
        if periods:
            durations, rates = (
                list_phrases(value_words(value, trial) for value in part) for part in zip(*periods, strict=True)
            )
            words = phrase("{} (in periods of {}, at relative rates of {})", words, durations, rates)
        phrases.append(words)
    return phrases


def _hazard_method(arm: Arm, trial: Trial) -> Phrase:
    """Proportional hazards with their baseline, as words that follow "analysed by"."""
    sampling, baseline = arm.sampling, arm.sampling.baseline
    assert baseline is not None
    method = Phrase("Cox’s partial likelihood" if baseline.is_partial else baseline.regression.method)
    if sampling.covariates:
        method = phrase("{} adjusted for {}", method, list_phrases(map(label_name, sampling.covariates)))
    if baseline.is_partial:
        return phrase("{}, with Efron’s rule for ties", method)
    if not baseline.cuts:
        return phrase("{}, with a constant baseline hazard", method)
    cuts = list_phrases(value_words(cut, trial) for cut in baseline.cuts)
    times = time_unit(arm) or "times"
    if len(baseline.cuts) == 1:
        times = times[:-1]
    return phrase("{}, with a piecewise constant baseline hazard that is cut at {} {}", method, times, cuts)


def _declared_words(arm: Arm, trial: Trial) -> Phrase:
    """Of a likelihood that the spec declares."""
    rows = arm.sampling.likelihood.rows
    assert rows is not None
    patients = size_words(arm, arm.sampling.planned, trial) if arm.sampling.planned else unit_of(arm)
    columns = list_phrases(map(label_name, rows.columns))
    return phrase("a table of {}, whose rows give {} and have a declared density", patients, columns)


def likelihood_words(arm: Arm, trial: Trial) -> Phrase:
    """What the data are, as words that follow "The data are"."""
    sampling = arm.sampling
    if not sampling.likelihood.has_totals:
        return _declared_words(arm, trial)
    size = size_words(arm, sampling.planned, trial)
    preposition = _preposition(sampling.groups[0], sampling.planned)
    regression = sampling.regression
    if regression is None:
        data = Phrase(sampling.likelihood.words.data)
        if (ratio := outcome_telling(trial.analysis).ratio) and not sampling.likelihood.ancillary:
            data = phrase("{} of the log {}", data, ratio)
        data = phrase("{} {} {}", data, preposition, size)
        settings = setting_words(arm, trial)
        return phrase("{}, with {}", data, list_phrases(settings)) if settings else data
    if sampling.baseline:
        data = phrase("{} {}", regression.data, size)
        if settings := setting_words(arm, trial):
            data = phrase("{}, with {}", data, list_phrases(settings))
        return phrase("{}, analysed by {}", data, _hazard_method(arm, trial))
    if sampling.covariates:
        covariates = list_phrases(map(label_name, sampling.covariates))
        pattern = "{} {}, analysed by {} adjusted for {}"
        return phrase(pattern, regression.patient_data, size, regression.method, covariates)
    approximation = f"the normal approximation to the log {regression.ratio}"
    method = "the exact likelihood" if sampling.intercept else approximation
    return phrase("{} {} {}, analysed by {}", regression.data, preposition, size, method)


def _outcome_words(likelihood: Likelihood, outcome: sp.Expr, trial: Trial) -> Phrase:
    """Such as "14 events", "an estimate of 2" or "a hazard ratio of 0.8"."""
    told = outcome_telling(trial.analysis)
    if told.ratio and not is_open(outcome, trial):
        return told.at(number_words(told.value(trial.value(outcome))))
    value = value_words(outcome, trial)
    if not likelihood.is_normal:
        return counted(value, likelihood.words.outcome)
    if isinstance(outcome, sp.log):
        return phrase("an estimate of {} (the log of {})", value, value_words(outcome.args[0], trial))
    return phrase("an estimate of {}", value)


def _interval_words(scenario: Scenario, trial: Trial) -> str:
    """Words to follow a ratio, such as " (95% confidence interval 0.4 to 1.09)". Empty unless one was given."""
    if scenario.ratio_interval is None or not trial.analysis.estimates_a_log:
        return ""
    low, high, level = scenario.ratio_interval
    ends = value_words(low, trial), value_words(high, trial)
    return phrase(" ({} confidence interval {} to {})", percent(trial.value(level)), *ends)


def _group_data(arm: Arm, group: Group, data: Values, trial: Trial, interval: str) -> Phrase:
    size = _on(_group_size(arm, group, data, trial), group.name or arm.name)
    if _is_empty_estimate(group, data, trial):
        return size
    if not group.likelihood.has_totals:
        return phrase("the rows of {}", size)
    outcome = _outcome_words(group.likelihood, data[group.outcome], trial)
    if group.likelihood.ancillary and group.likelihood.ancillary.statistic in data:
        spread = value_words(data[group.likelihood.ancillary.statistic], trial)
        outcome = phrase("a mean of {} (sample sd {})", value_words(data[group.outcome], trial), spread)
    return phrase("{}{} {} {}", outcome, interval, _preposition(group, data), size)


def data_words(scenario: Scenario, trial: Trial) -> Phrase:
    """Such as "14 events among 24 patients on treatment and 1 event among 6 patients on control"."""
    groups = []
    interval = _interval_words(scenario, trial)
    for arm, data in zip(trial.analysis.arms, scenario.stated, strict=True):
        groups += [_group_data(arm, group, data, trial, interval) for group in arm.sampling.groups]
    return join_phrases(groups, " and ")
