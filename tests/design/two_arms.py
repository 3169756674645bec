"""Two binomial arms by brute force, with the spec of the same trial. It shares no code with borrowspec."""

from functools import cache

import numpy as np
from scipy import optimize, special, stats

HISTORY = (12, 36)
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(400)
_RATES = (_NODES + 1) / 2


def spec(treated, controls, weight=0.8, success="P(theta > 0) > cut", cut=0.975, constants=None, **others):
    """The treatment's prior is uniform, and the control's a mixture of history and a uniform."""
    components = {
        "history": {"role": "historical", "weight": weight, "beta": dict(zip("ab", HISTORY, strict=True))},
        "vague": {"role": "protective", "beta": {"a": 1, "b": 1}},
    }
    arms = {
        "treatment": {"likelihood": {"binomial": {"n": treated}}, "prior": {"beta": {"a": 1, "b": 1}}},
        "control": {"likelihood": {"binomial": {"n": controls}}, "prior": {"components": components}},
    }
    return {
        "borrowspec": 1,
        "constants": {"cut": cut, **(constants or {})},
        "arms": arms,
        "success": [success],
    } | others


def same_rate(control):
    return control


@cache
def benefit(treated, controls, weight=0.8, null=same_rate):
    """The table of the posterior probability that the treatment's rate exceeds `null` of the control's."""
    events = np.arange(controls + 1)[:, None]
    prior = weight * stats.beta.pdf(_RATES, *HISTORY) + 1 - weight
    masses = _WEIGHTS * prior * stats.binom.pmf(events, controls, _RATES)
    events = np.arange(treated + 1)[:, None]
    above = special.betaincc(1 + events, 1 + treated - events, np.clip(null(_RATES), 0, 1))
    return above @ (masses / masses.sum(1, keepdims=True)).T


def _masses(size, rates):
    return stats.binom.pmf(np.arange(size + 1), size, np.atleast_1d(rates)[:, None])


def chance(succeeds, treatment, control):
    """Of a table of verdicts, under each pair of rates."""
    treated, controls = np.array(succeeds.shape) - 1
    return ((_masses(treated, treatment) @ succeeds) * _masses(controls, control)).sum(1)


def chance_with_look(early, goes_on, final, treatment, control):
    """The same with one look, by a sum over the counts of both stages."""
    added = np.subtract(final.shape, early.shape) + 1
    later = np.lib.stride_tricks.sliding_window_view(final, added) * (goes_on & ~early)[:, :, None, None]
    sizes = np.array([*early.shape, *added]) - 1
    masses = map(_masses, sizes, (treatment, control, treatment, control))
    return chance(early, treatment, control) + np.einsum("abcd,ta,tb,tc,td->t", later, *masses, optimize=True)


def peak(error, low=0.0, high=1.0):
    """The maximum of a function of the control and where it lies: on a fine grid, and then around its best point."""
    grid = np.linspace(low, high, 801)
    errors = error(grid)
    best = errors.argmax()
    bounds = grid[[max(best - 1, 0), min(best + 1, len(grid) - 1)]]
    found = optimize.minimize_scalar(lambda rate: -error(np.array([rate]))[0], bounds=bounds, options={"xatol": 1e-9})
    return max((errors[best], grid[best]), (-found.fun, found.x))


def worst_error(succeeds):
    return peak(lambda rates: chance(succeeds, rates, rates))[0]


def least_cut(probabilities, error, limit):
    """The least of the probabilities that, as a threshold, holds `error` of the verdicts to the limit."""
    cuts = np.unique(probabilities)
    low, high = 0, len(cuts) - 1
    while high > low + 1:
        middle = (low + high) // 2
        low, high = (low, middle) if error(probabilities > cuts[middle]) <= limit else (middle, high)
    return cuts[high]
