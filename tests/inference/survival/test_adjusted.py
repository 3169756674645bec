"""Proportional hazards with covariates, against sums over a grid of the effect and of one coefficient."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import gammaln, logsumexp
from survival_trials import efron, moments, patients, result, rows

EFFECTS = np.linspace(-5, 5, 101)
ROBUST = {
    "components": {
        "history": {"weight": 0.8, "gamma": {"shape": 30, "rate": 300}},
        "vague": {"gamma": {"shape": 1, "rate": 10}},
    }
}


def piecewise(table, log_ratios):
    """Under ROBUST, with a cut at 6."""
    total = log_ratios @ table["event"]
    for start, end in ((0, 6), (6, np.inf)):
        events = table["event"] @ ((table["time"] > start) & (table["time"] <= end))
        exposure = np.exp(log_ratios) @ (np.clip(table["time"], start, end) - start)
        parts = [
            np.log(weight) + gammaln(a + events) - gammaln(a) + a * np.log(b) - (a + events) * np.log(b + exposure)
            for weight, a, b in ((0.8, 30, 300), (0.2, 1, 10))
        ]
        total = total + np.logaddexp(*parts)
    return total


def tables():
    plain = patients(3, 40, ["x"])
    return {
        "centred": (plain, 1, np.linspace(-2, 3, 101)),
        "far from zero": (plain | {"x": 60 + 10 * plain["x"]}, 1, np.linspace(-0.1, 0.2, 301)),
        "a level without events": (plain | {"x": (1 - plain["event"]) * (plain["x"] > 0)}, 5, np.linspace(-35, 5, 201)),
    }


@pytest.mark.parametrize("name", tables())
@pytest.mark.parametrize("baseline", ["cox", "piecewise"])
def test_the_coefficient_is_integrated_out(baseline, name):
    table, sd, coefficients = tables()[name]
    covariates = {"covariates": {"x": {"normal": {"mean": 0, "sd": sd}}}}
    log_ratios = EFFECTS[:, None, None] * table["treatment"] + coefficients[:, None] * table["x"]
    if baseline == "cox":
        found, logs = result("cox", rows(table), likelihood=covariates), efron(table, log_ratios)
    else:
        found, logs = result(ROBUST, rows(table), cuts=[6], likelihood=covariates), piecewise(table, log_ratios)
    logs = logsumexp(logs + stats.norm(0, sd).logpdf(coefficients), 1) + stats.norm.logpdf(EFFECTS)
    assert (found["posterior"]["mean"], found["posterior"]["sd"]) == pytest.approx(moments(logs, EFFECTS), abs=5e-5)
    predictive = logsumexp(logs) + np.log((EFFECTS[1] - EFFECTS[0]) * (coefficients[1] - coefficients[0]))
    assert found["log_predictive"] == (None if baseline == "cox" else pytest.approx(predictive, abs=2e-4))


@pytest.mark.parametrize("baseline", ["cox", ROBUST], ids=["cox", "piecewise"])
def test_a_coefficient_fixed_at_zero_changes_nothing(baseline):
    data = rows(patients(4, 40, ["x"]))
    adjusted = result(baseline, data, likelihood={"covariates": {"x": {"point": 0}}})
    plain = result(baseline, rows({key: column for key, column in patients(4, 40, ["x"]).items() if key != "x"}))
    assert adjusted["criteria"][0]["probability"] == pytest.approx(plain["criteria"][0]["probability"], abs=2e-5)
