"""Data given in Python, as numbers or arrays."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import sympy as sp

from borrowspec.errors import Location, SpecError, listing, refusal
from borrowspec.expressions.arrays import Values, flattened
from borrowspec.expressions.domains import COUNT, NON_NEGATIVE, POSITIVE, REAL
from borrowspec.expressions.symbols import ESTIMATE, EVENTS, EXPOSURE, SE, N, datum
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.groups import ARMS
from borrowspec.likelihoods.logistic import CELLS
from borrowspec.loading.checks import data_problems
from borrowspec.spec.document import as_document
from borrowspec.spec.observations import resolve_scenario
from borrowspec.spec.schema.base import validate
from borrowspec.spec.schema.data import Data
from borrowspec.spec.scope import Ledger, Scope, Workspace

_AT = Location("posterior()")
_DOMAINS = {
    "normal": {"estimate": REAL, "se": POSITIVE, "n": NON_NEGATIVE},
    "binomial": {"events": COUNT, "n": COUNT},
    "poisson": {"events": COUNT, "exposure": NON_NEGATIVE},
}


def _shape_of(data: Sequence[Values]) -> tuple[int, ...]:
    shapes = [np.shape(value) for own in data for value in own.values()]
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise refusal(
            _AT, f"arrays of shapes {listing(map(str, filter(None, shapes)), 'and')} do not broadcast"
        ) from None


def _arm(given: Any, key: str, planned: Values, sd: float | None) -> dict[sp.Symbol, Any]:
    domains = {name: domain for name, domain in _DOMAINS[key].items() if name != "n" or key != "normal" or sd}
    outcome, *sizes = domains
    if not isinstance(given, Mapping) or outcome not in given or not given.keys() <= domains.keys() or len(given) > 2:
        raise refusal(
            _AT, f"{key} data are '{outcome}', with {listing(map(repr, sizes))} if the size is not the planned one"
        )
    data = dict(planned)
    for name, value in given.items():
        data[datum(name)] = array = np.asarray(value, float)[()]
        if not np.all(domains[name].holds(array)):
            raise refusal(_AT, f"every value of '{name}' must be {domains[name].words}")
    _shape_of([data])
    if sd and np.any(data[N] == 0) and np.any(data[N] > 0):
        raise refusal(_AT, "a normal arm is either empty or not; ask for n = 0 in a call of its own")
    if sd and len(given) == 2:
        data |= {SE: sd / np.sqrt(data[N])} if "n" in given else {N: (sd / data[SE]) ** 2}
    if ESTIMATE not in data and np.any(data[EVENTS] > (data[N] if N in data else data[EXPOSURE] * 1e100)):
        raise refusal(_AT, f"there are more events than '{sizes[0]}' allows")
    return data


def _from_table(trial: Trial, given: Mapping[str, Any]) -> list[Values]:
    ledger = Ledger()
    node = validate(Data, as_document(given, _AT.file), ledger.problems)
    samplings = [arm.sampling for arm in trial.arms]
    scenario = resolve_scenario(Scope(Workspace(ledger, []), {}, Path()), node, samplings, real=True)
    if ledger.problems:
        raise SpecError(ledger.problems)
    data = trial.data(scenario)
    if any(arm.derived.depends_on_data for arm in trial.arms) and (problems := data_problems(trial, data)):
        raise SpecError(problems)
    return data


def batch_of(trial: Trial, given: Mapping[str, Any]) -> tuple[list[Values], tuple[int, ...]]:
    """Each arm's data, flattened, and the shape that they broadcast to."""
    first, data = trial.arms[0], []
    if "patients" in given or first.sampling.covariates:
        return _from_table(trial, given), ()
    if (len(trial.arms) == 2 or first.sampling.key == "logistic") and sorted(given) != sorted(ARMS):
        raise refusal(_AT, "this model has two arms; write treatment={...}, control={...}")
    if first.sampling.key == "logistic":
        arms = {arm: _arm(given[arm], "binomial", {N: first.planned[CELLS[arm][N]]}, None) for arm in ARMS}
        if not first.derived.intercept and any(
            np.any((own[EVENTS] == 0) | (own[EVENTS] == own[N])) for own in arms.values()
        ):
            raise refusal(_AT, "the normal approximation has no estimate with an empty cell; use the exact likelihood")
        data.append({CELLS[arm][symbol]: value for arm, own in arms.items() for symbol, value in own.items()})
    else:
        for arm in trial.arms:
            name, sd = arm.derived.arm.name, arm.sampling.sd
            data.append(
                _arm(
                    given[name] if name else given,
                    arm.sampling.key,
                    arm.planned,
                    None if sd is None else trial.value(sd),
                )
            )
    shape = _shape_of(data)
    size = int(np.prod(shape))
    if not size:
        raise refusal(_AT, "the data are empty arrays")
    if any(arm.derived.depends_on_data for arm in trial.arms):
        full = [{symbol: np.broadcast_to(value, shape).ravel() for symbol, value in own.items()} for own in data]
        if problems := data_problems(trial, full):
            raise SpecError(problems)
    return [flattened(own, shape) for own in data], shape
