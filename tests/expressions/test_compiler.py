"""A compiled formula has the value that SymPy gives it in many digits."""

import random

import numpy as np
import pytest
import sympy as sp
from pytest import approx
from threadpoolctl import threadpool_info, threadpool_limits

from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.environment import quiet
from borrowspec.expressions.special import Expit, defined
from borrowspec.expressions.symbols import named

# The last two are names that the compiled code uses itself.
SYMBOLS = [named("a"), named("numpy"), named("real")]
NUMBERS = [
    sp.Rational(-2, 3),
    sp.Rational(1, 7),
    sp.Integer(-1),
    sp.Float(0.3),
    sp.pi,
    sp.Rational(10**400 + 1, 10**400),
]


def drawn(draw, depth):
    if depth == 0:
        return draw.choice(SYMBOLS)
    x, y = drawn(draw, depth - 1), drawn(draw, depth - 1)
    number, positive = draw.choice(NUMBERS), sp.Add(x**2, 1)
    forms = [
        lambda: x - y + number,
        lambda: number * x * y,
        lambda: -y / positive,
        lambda: y * positive ** draw.choice((-1, -2, -3, sp.S.Half, -sp.S.Half, sp.Rational(3, 2))),
        lambda: positive ** -Expit(y),
        lambda: sp.log(positive) - sp.exp(-(y**2)),
        lambda: sp.Abs(x - y, evaluate=False) / 3,
        lambda: 2 * sp.Max(x - 1, y, evaluate=False) - sp.Min(x, y, evaluate=False),
        lambda: sp.Add(y, sp.Mul(-1, x + y, evaluate=False), evaluate=False),
        lambda: sp.Mul(y, sp.Pow(sp.Mul(2, positive, evaluate=False), -1, evaluate=False), evaluate=False),
    ]
    return draw.choice(forms)()


@pytest.mark.parametrize("seed", range(60))
def test_a_random_formula(seed):
    draw = random.Random(seed)
    formula = drawn(draw, 3)
    values = {symbol: np.float64(draw.uniform(-2, 2)) for symbol in SYMBOLS}
    exact = defined(formula.xreplace({symbol: sp.Float(value, 40) for symbol, value in values.items()}))
    assert evaluate(formula, values) == approx(float(exact), rel=1e-11, abs=1e-12)


def test_a_deeply_nested_formula():
    formula, value = SYMBOLS[0], 0.5
    for _ in range(60):
        formula, value = 1 + SYMBOLS[0] * sp.exp(-formula, evaluate=False), 1 + 0.5 * np.exp(-value)
    assert evaluate(formula, {SYMBOLS[0]: np.float64(0.5)}) == approx(value)


def test_every_blas_library_has_one_thread_during_a_call():
    def threads():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    with threadpool_limits(2):
        before = threads()
        assert quiet(threads)() <= {1}
        assert threads() == before
