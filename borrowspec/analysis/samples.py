"""What can be read off an arm's data by its likelihood's declaration, without any prior."""

import numpy as np

from borrowspec.expressions.arrays import Values
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.symbols import datum_name
from borrowspec.likelihoods.rows import ROWS
from borrowspec.results.serialise import number
from borrowspec.spec.planned_arms import Sampling


def data_by_name(data: Values) -> dict[str, float | None]:
    return {datum_name(symbol): number(value) for symbol, value in data.items() if symbol != ROWS}


def total_amount(sampling: Sampling, data: Values) -> float:
    """Patients or exposure in all the groups; NaN for an estimate whose standard error is all that is known."""
    return sum(float(data.get(group.amount, np.nan)) for group in sampling.groups)


def standard_error(sampling: Sampling, data: Values) -> float:
    """On the working scale. For counts it is the normal approximation, with a half added to each cell."""
    each = [evaluate(group.likelihood.width, group.data_in(data)) for group in sampling.groups]
    return float(np.hypot.reduce(each))
