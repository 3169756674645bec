"""Logs that are taken term by term, against the log of the plain value."""

import random

import numpy as np
import pytest
import sympy as sp
from pytest import approx

import borrowspec
from borrowspec.expressions.compiler import evaluate, evaluate_in_logs
from borrowspec.expressions.logs import log_of
from borrowspec.expressions.special import Total
from borrowspec.expressions.symbols import named, positive

W, F, G = positive("w"), positive("f"), positive("g")
POWERS = (2, -2, 3, -1, sp.Rational(1, 2), sp.Rational(-3, 2))


def mixture_formula(draw, depth, values, steps):
    """A random formula in the symbols of `values`, with its value by plain NumPy."""
    if depth == 0:
        symbol = draw.choice(list(values))
        return symbol, values[symbol]
    (x, x_value), (y, y_value) = (mixture_formula(draw, depth - 1, values, steps) for _ in range(2))
    power = draw.choice(POWERS)
    return {
        "product": (x * y, x_value * y_value),
        "ratio": (3 * x / y, 3 * x_value / y_value),
        "sum": (x + y + 2, x_value + y_value + 2),
        "power": (x**power, x_value ** float(power)),
        "total": (Total(x * positive("each")), (x_value * np.ones(3)).sum(-1, keepdims=True)),
        "difference": (x - y, x_value - y_value),
        "exp": (sp.exp(-x), np.exp(-x_value)),
        "log": (sp.log(1 + x), np.log(1 + x_value)),
    }[draw.choice(steps)]


def drawn(seed, steps):
    """A formula, the logs of its symbols for two rows of three components, and its plain value."""
    generator = np.random.default_rng(seed)
    values = {symbol: generator.uniform(0.2, 3, (2, 3)) for symbol in (W, F, G)}
    with np.errstate(all="ignore"):
        formula, value = mixture_formula(random.Random(seed), 3, values, steps)
    logs = {symbol: np.log(value) for symbol, value in values.items()} | {positive("each"): np.zeros((2, 3))}
    return formula, logs, value + np.zeros((2, 3))


def test_a_squared_factor_is_squared():
    w, f = np.array([[0.3, 0.7]]), np.array([[0.2, 0.35]])
    logs = evaluate_in_logs(W * F**2 / Total(W * F**2), {W: np.log(w), F: np.log(f)})
    assert np.exp(logs[0, 0]) == approx(0.012 / (0.012 + 0.08575))


@pytest.mark.parametrize("seed", range(25))
def test_products_powers_sums_and_totals_are_evaluated(seed):
    formula, logs, value = drawn(seed, ("product", "ratio", "sum", "power", "total"))
    assert evaluate_in_logs(formula, logs) + np.zeros((2, 3)) == approx(np.log(value), abs=1e-11)


@pytest.mark.parametrize("seed", range(25))
def test_any_other_form_is_right_or_refused(seed):
    formula, logs, value = drawn(seed, ("product", "sum", "power", "total", "difference", "exp", "log"))
    try:
        log = evaluate_in_logs(formula, logs)
    except ValueError:
        return
    assert np.exp(log) + np.zeros((2, 3)) == approx(value, rel=1e-10)


@pytest.mark.parametrize("formula", [1 - W, -W, W**F, sp.exp(W), sp.Max(W, F), Total(W - F)])
def test_a_form_that_needs_the_values_is_refused(formula):
    with pytest.raises(ValueError, match="cannot be evaluated"):
        evaluate_in_logs(formula, {W: np.float64(-1), F: np.float64(-2)})


def test_nothing_underflows():
    logs = {W: np.array([[-2000.0, -np.inf]]), F: np.array([[-3000.0, 0.0]])}
    assert evaluate_in_logs(Total(W * F**2) + Total(W * F) ** 2, logs) == approx(-8000)


def spec_formula(draw, depth, symbols):
    """A random formula, such as a user may write, whose parts may have either sign."""
    if depth == 0:
        return draw.choice(symbols) - draw.choice((0, 1))
    x, y = (spec_formula(draw, depth - 1, symbols) for _ in range(2))
    return draw.choice((x * y, -x * y, x / (y + 5), x + y, x**2, (x + 7) ** -3, x ** named("k"), sp.exp(x / 9) * y))


@pytest.mark.parametrize("seed", range(25))
def test_the_log_of_a_formula_whose_factors_have_any_sign(seed):
    symbols = [named("a"), named("b"), named("data.estimate")]
    formula = spec_formula(random.Random(seed), 2, symbols)
    values = dict(zip(symbols, np.random.default_rng(seed).uniform(-2, 2, (3, 40)), strict=True))
    values[named("k")] = np.float64(2)
    plain = sp.lambdify(list(values), formula)(*values.values()) + np.zeros(40)
    with np.errstate(all="ignore"):
        assert np.exp(evaluate(log_of(formula, signed=True), values)) == approx(np.abs(plain), rel=1e-10)
        unsigned = np.exp(evaluate(log_of(formula), values)) + np.zeros(40)
    assert unsigned[plain >= 0] == approx(plain[plain >= 0], rel=1e-10)
    assert np.isnan(unsigned[plain < 0]).all()


@pytest.mark.parametrize("formula", ["a / b", "(a - 1) / (2 * b)", "a * (b + 3) / 4"])
def test_a_weight_may_have_negative_factors(formula):
    def posterior_mean(weight, **more):
        components = {"one": {"weight": weight, "beta": {"a": 8, "b": 2}}, "two": {"beta": {"a": 1, "b": 1}}}
        spec = {"borrowspec": 1, "likelihood": {"binomial": {"n": 10}}, "prior": {"components": components}}
        return borrowspec.load(spec | more).posterior(events=6).mean()

    assert posterior_mean(formula, constants={"a": -1, "b": -4}) == approx(posterior_mean(0.25))
