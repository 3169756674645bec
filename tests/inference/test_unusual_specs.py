"""Specs unlike any example, against brute force or a closed form."""

import brute_force
import pytest
from numeric_specs import UNUSUAL, result_of
from pytest import approx


@pytest.mark.parametrize("name", UNUSUAL)
def test_an_unusual_spec_agrees_with_brute_force(name):
    spec, data, limit, grid = UNUSUAL[name]
    expected = brute_force.posterior(spec, data, **grid | {"breaks": [limit, *grid.get("breaks", [])]})
    found = result_of(spec | {"probabilities": {"above": f"theta > {limit}"}}, data)
    assert found["log_predictive"] == approx(expected.log_predictive, abs=1e-6)
    assert {name: own["posterior_weight"] for name, own in found["components"].items()} == approx(
        expected.weights, abs=1e-7
    )
    assert found["probabilities"]["above"] == approx(expected.above(limit), abs=1e-7)
    assert (found["posterior"]["mean"], found["posterior"]["sd"]) == approx(
        (expected.mean, expected.sd), abs=1e-6 * expected.sd
    )
    for name, own in found["hyperparameters"].items():
        if not found["components"]:
            assert own["mean"] == approx(expected.hyperparameters[name], rel=1e-6)
