"""Designs with an uncertain dispersion, against the analysis of each trial's table and against an exact sum."""

from itertools import product

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import borrowspec
from borrowspec.design.simulated.dispersions import COUNTS
from borrowspec.design.simulated.draws import Draws
from borrowspec.design.simulated.samplers import sampler_of
from borrowspec.design.truths import truth_grid
from borrowspec.expressions.environment import quiet

VAGUE = {"log_normal": {"mean": 0, "sd": 1}}
ROBUST = {"components": {"old": {"weight": 0.6, "gamma": {"shape": 30, "rate": 25}}, "new": VAGUE}}
DISPERSION = {"log_normal": {"mean": -0.5, "sd": 0.7}}


def likelihood(n, dispersion="k"):
    return {"negative_binomial": {"n": n, "follow_up": 1.5, "dispersion": dispersion}}


def two_arms(of_control):
    names = dict.fromkeys(name for name in ("k", of_control) if name.isalpha())
    return {
        "borrowspec": 1,
        "parameter": {"contrast": "ratio"},
        "hyperparameters": dict.fromkeys(names, DISPERSION),
        "arms": {
            "treatment": {"likelihood": likelihood(12), "prior": VAGUE},
            "control": {"likelihood": likelihood(8, of_control), "prior": ROBUST},
        },
        "success": "P(theta < 1) > 0.9",
        "design": {"truth": {"theta": 0.6, "control": 1.2, **dict.fromkeys(names, 0.8)}},
    }


@pytest.mark.parametrize("of_control", ["k", "j", "0.5"], ids=["shared", "one each", "one known"])
@quiet
def test_a_simulated_trial_has_the_posterior_of_its_table_of_patients(of_control):
    model = borrowspec.load(two_arms(of_control))
    trial = model.trial
    sampler = sampler_of(trial)(trial)
    truths = truth_grid(trial, trial.analysis.design.truth)[1][np.zeros(60, int)]
    (snapshot,) = sampler.snapshots(sampler.noise(Draws(0, 60)), truths)
    patients = []
    for treated, data in zip((1, 0), snapshot.data, strict=True):
        patients += [{"treatment": treated, "events": int(count), "exposure": 1.5} for count in data[COUNTS][7]]
    expected = model.posterior(patients=patients).cdf(1)
    in_full = sampler.posteriors(snapshot[6:8]).density.tail(np.array([1]), np.zeros(1)).value[0]
    table = sampler.table(snapshot)
    assert in_full == approx(expected, abs=1e-7)
    assert abs(table.below(0.0)[7] - expected) < max(table.error[7], 1e-7) < 1e-4


def test_the_power_of_three_patients_is_that_of_a_sum_over_their_counts():
    spec = {
        "borrowspec": 1,
        "hyperparameters": {"k": DISPERSION},
        "likelihood": likelihood(3),
        "prior": VAGUE,
        "success": "P(theta < 1) > 0.7",
        "design": {"truth": {"theta": 0.5, "k": 0.8}, "metrics": ["success"], "trials": 10_000},
    }
    (point,) = borrowspec.load(spec).design()["points"]

    def chance(count, rate, k):
        return stats.nbinom.pmf(count, 1 / k, 1 / (1 + 1.5 * k * rate))

    rates, logs = np.exp(np.linspace(-5.99, 5.99, 600))[:, None], np.linspace(-4, 3, 36)
    prior = stats.norm.pdf(np.log(rates)) * stats.norm(-0.5, 0.7).pdf(logs)
    each = [chance(count, rates, np.exp(logs)) for count in range(7)]
    power = 0
    # No trial succeeds in which a patient has more than six events.
    for counts in product(range(7), repeat=3):
        joint = prior * np.prod([each[count] for count in counts], 0)
        power += chance(np.array(counts), 0.5, 0.8).prod() * (joint[:300].sum() > 0.7 * joint.sum())
    assert point["success"] == approx(power, abs=3 * point["standard_error"]["success"])
