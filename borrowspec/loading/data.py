"""Data given in Python, as numbers or arrays."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import sympy as sp

from borrowspec.errors import Location, SpecError, listing, refusal
from borrowspec.expressions.arrays import Values, flattened
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.symbols import datum_name
from borrowspec.inference.looks import final_look, interim_looks
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.groups import ARMS
from borrowspec.likelihoods.inputs import Key
from borrowspec.likelihoods.likelihood import Likelihood
from borrowspec.loading.checks import check_rows, data_problems
from borrowspec.spec.document import as_document
from borrowspec.spec.observations import resolve_scenario
from borrowspec.spec.plan import has_two_groups
from borrowspec.spec.schema.base import validate
from borrowspec.spec.schema.data import DataKeys
from borrowspec.spec.scope import Ledger, Scope, Workspace

_AT = Location("posterior()")


def shape_of(data: Sequence[Values]) -> tuple[int, ...]:
    """The shape that all the arrays of all the arms broadcast to."""
    shapes = [np.shape(value) for arm_data in data for value in arm_data.values()]
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        found = listing((str(shape) for shape in shapes if shape), "and")
        raise refusal(_AT, f"arrays of shapes {found} do not broadcast") from None


def _checked_keys(given: Any, likelihood: Likelihood, planned: Values) -> dict[str, Key]:
    """The keys that may be given, by name. Refuses anything but the outcome, with at most one of the sizes."""
    symbols = (likelihood.outcome, likelihood.size) if likelihood.is_survival else (likelihood.outcome, *planned)
    if likelihood.ancillary:
        keys = {key.name: key for key in likelihood.inputs.data}
        if not isinstance(given, Mapping) or datum_name(likelihood.outcome) not in given or given.keys() - keys.keys():
            raise refusal(_AT, f"{likelihood.key} data with an unknown sd are {listing(map(repr, keys), 'and')}")
        return keys
    keys = {key.name: key for key in likelihood.inputs.data if key.symbol in symbols}
    outcome, *sizes = keys
    if likelihood.is_survival and not (isinstance(given, Mapping) and given.keys() == keys.keys()):
        raise refusal(_AT, f"{likelihood.key} data are {listing(map(repr, keys), 'and')}, or a table of 'patients'")
    if not isinstance(given, Mapping) or outcome not in given or not given.keys() <= keys.keys() or len(given) > 2:
        with_size = f"with {listing(map(repr, sizes))} if the size is not the planned one"
        raise refusal(_AT, f"{likelihood.key} data are '{outcome}', {with_size}")
    return keys


def _group_data(given: Any, likelihood: Likelihood, planned: Values, sd: float | None) -> dict[sp.Symbol, Any]:
    """One group's arrays, by the likelihood's symbols, with the planned size where none is given."""
    keys = _checked_keys(given, likelihood, planned)
    data = dict(planned)
    for name, value in given.items():
        key = keys[name]
        data[key.symbol] = np.asarray(value, float)[()]
        if not np.all(key.domain.holds(data[key.symbol])):
            raise refusal(_AT, f"every value of '{name}' must be {key.domain.words}")
    shape_of([data])
    try:
        data = likelihood.inputs.with_implied_arrays(data, set(given), sd)
    except ValueError as error:
        raise refusal(_AT, str(error)) from None
    if likelihood.has_count:
        most = evaluate(likelihood.count_limit, data)
        if np.any(data[likelihood.outcome] > most):
            size = likelihood.inputs.amount.name
            raise refusal(_AT, f"there are more {likelihood.words.outcome[1]} than '{size}' allows")
    return data


def _regression_data(trial: Trial, given: Mapping[str, Any], sizes: Values) -> Values:
    """The arrays of every group, each under that group's symbols."""
    (arm,) = trial.arms
    data: dict[sp.Symbol, Any] = {}
    has_empty_cell = False
    for group in arm.sampling.groups:
        likelihood = group.likelihood
        counts = _group_data(given[group.name], likelihood, {likelihood.size: sizes[group.size]}, None)
        has_empty_cell |= bool(np.any(evaluate(likelihood.two_sided, counts) == 0))
        data |= {group.symbols[symbol]: value for symbol, value in counts.items()}
    if has_empty_cell and arm.sampling.is_approximate:
        raise refusal(_AT, "the normal approximation has no estimate with an empty cell; use the exact likelihood")
    return data


def _default_sizes(trial: Trial, number: Any) -> Sequence[Values]:
    """Each arm's sizes at the look of this number, counted from 1; with None, at the final analysis."""
    if number is None:
        return final_look(trial).sizes
    looks = interim_looks(trial)
    if isinstance(number, bool) or not isinstance(number, Integral) or not 1 <= int(number) <= len(looks):
        raise refusal(_AT, f"there is no look {number!r}; the spec plans {len(looks)}, counted from 1")
    return looks[int(number) - 1].sizes


def _from_arrays(trial: Trial, data_and_look: Mapping[str, Any]) -> list[Values]:
    """Each arm's arrays, as they were given."""
    given = dict(data_and_look)
    if any(arm.sampling.needs_rows for arm in trial.arms):
        raise refusal(_AT, "this likelihood needs each patient's row; write patients=TABLE")
    sizes = _default_sizes(trial, given.pop("look", None))
    if has_two_groups(arm.sampling for arm in trial.arms) and sorted(given) != sorted(ARMS):
        raise refusal(_AT, "this model has two arms; write treatment={...}, control={...}")
    if trial.arms[0].sampling.regression:
        return [_regression_data(trial, given, sizes[0])]
    data: list[Values] = []
    for planned, arm in zip(sizes, trial.analysis.arms, strict=True):
        sd = None if arm.sampling.sd is None else trial.value(arm.sampling.sd)
        data.append(_group_data(given[arm.name] if arm.name else given, arm.sampling.likelihood, planned, sd))
    return data


def _from_table(trial: Trial, given: Mapping[str, Any]) -> list[Values]:
    ledger = Ledger()
    node = validate(DataKeys, as_document(given, _AT.file), ledger.problems)
    samplings = [arm.sampling for arm in trial.arms]
    scenario = resolve_scenario(
        Scope(Workspace(ledger, []), {}, Path()), node, samplings, trial.analysis.looks, real=True
    )
    if ledger.problems:
        raise SpecError(ledger.problems)
    return trial.data(scenario)


def _check_priors(trial: Trial, data: Sequence[Values]) -> None:
    problems = data_problems(trial, data)
    if problems:
        raise SpecError(problems)


def _at_full_length(data: Values, shape: tuple[int, ...]) -> Values:
    return {symbol: np.broadcast_to(value, shape).ravel() for symbol, value in data.items()}


def batch_of(trial: Trial, given: Mapping[str, Any]) -> tuple[list[Values], tuple[int, ...]]:
    """Each arm's data, flattened, and the shape that they broadcast to."""
    priors_use_data = any(arm.reduced.depends_on_data for arm in trial.arms)
    if "patients" in given or trial.arms[0].sampling.covariates or trial.arms[0].baseline:
        data = _from_table(trial, given)
        for arm, arm_data in zip(trial.arms, data, strict=True):
            check_rows(arm, arm_data)
        if priors_use_data:
            _check_priors(trial, data)
        return data, ()
    data = _from_arrays(trial, given)
    shape = shape_of(data)
    if 0 in shape:
        raise refusal(_AT, "the data are empty arrays")
    if priors_use_data:
        _check_priors(trial, [_at_full_length(arm_data, shape) for arm_data in data])
    return [flattened(arm_data, shape) for arm_data in data], shape
