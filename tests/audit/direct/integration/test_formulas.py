"""The audit's evaluator, against SymPy's arbitrary precision."""

import numpy as np
import pytest
import sympy as sp

from borrowspec.audit.direct.integration.formulas import log_size_function, span_of
from borrowspec.distributions.families import FAMILIES
from borrowspec.expressions.environment import quiet
from borrowspec.expressions.special import defined
from borrowspec.expressions.symbols import V, X


@pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)
@quiet
def test_every_declared_density_keeps_its_digits_next_to_the_ends_and_far_out(family):
    draws = np.sort(np.random.default_rng(1).uniform(0.3, 4, len(family.parameters)))
    values = dict(zip(family.parameters, draws, strict=True))
    span = span_of((family.support.lower, family.support.upper), values)
    coordinates = [-800, -50, -1, 2, 50, 200] if any(span.bounded) else [-1e100, -50, 2, 1e9]
    found = log_size_function(family.density, values)(span.at(np.array(coordinates, float)))

    exact = {symbol: sp.Float(value, 150) for symbol, value in values.items()}
    log_density = sp.expand_log(sp.log(defined(family.density)), force=True)
    for coordinate, log in zip(coordinates, found + np.zeros(len(coordinates)), strict=True):
        x = defined(family.support.value).xreplace({**exact, V: sp.Float(coordinate, 150)})
        expected = float(sp.re(log_density.xreplace({**exact, X: x}).evalf(30)))
        assert log == pytest.approx(expected, rel=1e-12, abs=1e-12)


@quiet
def test_a_sum_inside_a_logarithm_may_overflow():
    points = span_of((sp.S.Zero, sp.oo), {}).at(np.array([1000.0]))
    assert log_size_function(X**3 / (2 + X) ** 5, {})(points) == pytest.approx(-2000)
