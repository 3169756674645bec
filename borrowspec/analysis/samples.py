"""What can be read off an arm's data by its likelihood's declaration, without any prior."""

import numpy as np
import sympy as sp

from borrowspec.expressions.arrays import Values
from borrowspec.expressions.compiler import evaluate
from borrowspec.likelihoods.groups import Group
from borrowspec.likelihoods.likelihood import Counts, Likelihood
from borrowspec.results.serialise import number
from borrowspec.spec.plan import Sampling


def datum_name(symbol: sp.Symbol) -> str:
    """Its key in the JSON, such as "events" or "control.n"."""
    return str(symbol.name.removeprefix("data."))


def data_by_name(data: Values) -> dict[str, float | None]:
    return {datum_name(symbol): number(value) for symbol, value in data.items()}


def group_data(group: Group, data: Values) -> Values:
    """As much of the group's outcome and size as `data` hold, under the symbols of its likelihood's formulas."""
    return {symbol: data[in_group] for symbol, in_group in group.symbols.items() if in_group in data}


def amount_symbol(group: Group) -> sp.Symbol:
    """The datum that counts the group's patients or exposure. An estimate's size is its standard error instead."""
    symbol = group.likelihood.inputs.amount.symbol
    return group.symbols.get(symbol, symbol)


def total_amount(sampling: Sampling, data: Values) -> float:
    """Patients or exposure in all the groups; NaN for an estimate whose standard error is all that is known."""
    return sum(float(data.get(amount_symbol(group), np.nan)) for group in sampling.groups)


def highest_outcome(likelihood: Likelihood, data: Values) -> float:
    """The highest count that is possible at the size in `data`; infinite where nothing bounds the outcome."""
    if not isinstance(likelihood.outcomes, Counts):
        return np.inf
    return float(evaluate(likelihood.outcomes.most, data))


def standard_error(sampling: Sampling, data: Values) -> float:
    """On the working scale. For counts it is the normal approximation, with a half added to each cell."""
    each = [evaluate(group.likelihood.width, group_data(group, data)) for group in sampling.groups]
    return float(np.hypot.reduce(each))
