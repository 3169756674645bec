"""The counts of patients who all have the planned follow-up, as the number of patients with each count.

Their total then holds all that they say about the parameter, and the tallies bear on the settings alone. Unlike a
table, tallies can differ from one row of a batch to the next.
"""

import numpy as np
import sympy as sp

from borrowspec.expressions.arrays import Array, Values
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.logs import log_of
from borrowspec.expressions.symbols import X, datum
from borrowspec.likelihoods.likelihood import Likelihood

_PREFIX = "tally."


def tallies_of(counts: Array) -> dict[sp.Symbol, Array]:
    """From counts (rows, patients) to data: for each count that occurs, how many patients of each row have it."""
    return {datum(f"{_PREFIX}{count}"): (counts == count).sum(1, dtype=float) for count in np.unique(counts).tolist()}


def tallies_in(data: Values) -> dict[int, Array]:
    """The same, by the count; empty for any other data."""
    prefix = datum(_PREFIX).name
    return {int(key.name.removeprefix(prefix)): x for key, x in data.items() if key.name.startswith(prefix)}


def log_chance(likelihood: Likelihood, settings: Values, patients: float, count: Array | float, truth: Array) -> Array:
    """Of a total count among so many patients."""
    values = {likelihood.size: np.float64(patients), likelihood.outcome: np.asarray(count, float), X: truth}
    return np.asarray(evaluate(log_of(likelihood.density), {**settings, **values}))


ANY_TRUTH = np.ones(())
"""Given their total, the patients' counts have the same chance under every value of the parameter."""


def log_chance_given_total(likelihood: Likelihood, data: Values) -> Array:
    """Of each patient's count, in data that have tallies."""
    settings = likelihood.settings_in(data)
    logs = -log_chance(likelihood, settings, data[likelihood.size], data[likelihood.outcome], ANY_TRUTH)
    for count, tally in tallies_in(data).items():
        logs = logs + tally * log_chance(likelihood, settings, 1, count, ANY_TRUTH)
    return logs
