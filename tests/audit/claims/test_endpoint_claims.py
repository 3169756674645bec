"""Claims about results under an unknown sd, survival times and tables of rows."""

import pytest
from audit.audited import load

import borrowspec

T_TEST = """
hyperparameters: {sigma: reference}
likelihood: {normal: {n: 10, sd: sigma}}
prior: flat
scenarios: {a: {estimate: 1.58, sd: 1.23}}
"""
EXPONENTIAL = """
likelihood: {exponential: {n: 30, accrual: 12, follow_up: 6}}
prior: {gamma: {shape: 2, rate: 20}}
scenarios: {a: {events: 9, exposure: 140}}
"""
DECLARED = """
likelihood: {declared: {support: real, data: [y], log_density: -(y - theta)^2 / 2}}
prior: {normal: {mean: 0, sd: 1}}
scenarios: {a: {patients: [{y: 1}, {y: 2}]}}
"""


def judged(text, *claims):
    findings = load(text).audit(claims={"borrowspec": 1, "claims": list(claims)}, seconds=0).to_dict()
    return [claim["verdict"] for claim in findings["claims"]]


def test_the_t_test_is_told_from_the_z_test():
    assert judged(
        T_TEST,
        {"quantity": "results.a.posterior.lower", "value": "0.7001"},
        {"quantity": "results.a.posterior.lower", "value": "0.8177"},
        {"quantity": "posterior.variance", "formula": "data.sd^2 / data.n * (data.n - 1) / (data.n - 3)"},
        {"quantity": "posterior.variance", "formula": "data.sd^2 / data.n"},
    ) == ["agrees", "differs", "agrees", "differs"]


def test_a_formula_may_use_events_and_time_at_risk():
    assert judged(
        EXPONENTIAL,
        {"quantity": "posterior.mean", "formula": "(2 + data.events) / (20 + data.exposure)"},
        {"quantity": "posterior.mean", "formula": "data.events / data.exposure"},
    ) == ["agrees", "differs"]


def test_a_result_from_rows_takes_a_value_and_no_formula():
    values = [{"quantity": "results.a.posterior.mean", "value": value} for value in ("1.000", "1.500")]
    assert judged(DECLARED, *values, {"quantity": "prior.sd", "formula": "1"}) == ["agrees", "differs", "agrees"]
    with pytest.raises(borrowspec.SpecError, match="has no formula"):
        judged(DECLARED, {"quantity": "posterior.mean", "formula": "1"})
