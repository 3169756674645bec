"""Several binomial arms by brute force, with the specs of such trials. It shares no code with borrowspec."""

from itertools import product

import numpy as np
from design.two_arms import HISTORY, benefit
from scipy import stats

FLAT = {"beta": {"a": 1, "b": 1}}
BORROWED = {
    "components": {
        "history": {"role": "historical", "weight": 0.8, "beta": dict(zip("ab", HISTORY, strict=True))},
        "vague": {"role": "protective", **FLAT},
    }
}


def trial(arms, design, success="P(delta > 0) > cut", constants=None, **others):
    return {
        "borrowspec": 1,
        "parameter": {"name": "delta", "contrast": "difference", "benefit": "higher"},
        "constants": {"cut": 0.9, **(constants or {})},
        "arms": arms,
        "success": [success],
        "design": design,
    } | others


def binomial_arms(control, **sizes):
    arms = {name: {"likelihood": {"binomial": {"n": size}}, "prior": FLAT} for name, size in sizes.items()}
    return {"control": {"likelihood": {"binomial": {"n": control}}, "prior": BORROWED}, **arms}


def normal_arms(control, **sizes):
    """With flat priors and an sd of 1."""
    sizes = {"control": control, **sizes}
    return {name: {"likelihood": {"normal": {"sd": 1, "n": size}}, "prior": "flat"} for name, size in sizes.items()}


def masses(size, rates):
    return stats.binom.pmf(np.arange(size + 1), size, np.asarray(rates)[..., None])


def any_succeeds(sizes, control_size, cut, rates, control):
    """With one analysis, and rates that may be arrays."""
    failure = masses(control_size, control)
    for size, rate in zip(sizes, rates, strict=True):
        failure = failure * (1 - masses(size, rate) @ (benefit(size, control_size) > cut))
    return 1 - failure.sum(-1)


def every_trial(sizes, rates, rules):
    """Each joint outcome of every stage: its probability, both tallies of each arm's success, and the patients.

    `sizes` has each arm's total at each analysis, the control first. `rules` has each analysis's thresholds for
    success and for futility.
    """
    added = np.diff(sizes, prepend=0)
    gains = np.array(list(product(*(range(size + 1) for size in added.ravel())))).reshape(-1, *added.shape)
    chances = stats.binom.pmf(gains, added, np.array(rates)[:, None]).prod((1, 2))
    control, *arms = np.moveaxis(gains.cumsum(2), 1, 0)
    succeeds, ever, patients = [], [], []
    for counts, own in zip(arms, sizes[1:], strict=True):
        is_open, won, would_win, last = np.ones(len(gains), bool), False, False, 0
        for look, (high, low) in enumerate(rules):
            probability = benefit(own[look], sizes[0][look])[counts[:, look], control[:, look]]
            last = np.where(is_open, look, last)
            won, would_win = won | (is_open & (probability > high)), would_win | (probability > high)
            is_open = is_open & (probability <= high) & (probability >= low)
        succeeds.append(won)
        ever.append(would_win)
        patients.append(last)
    total = sum(np.array(own)[last] for own, last in zip(sizes, [np.max(patients, 0), *patients], strict=True))
    return chances, np.array(succeeds), np.array(ever), total
