"""Each fast evaluator against the SymPy definition of its node, integrated just as it is written."""

import numpy as np
import pytest
import sympy as sp
from numpy.polynomial.legendre import leggauss
from pytest import approx

import borrowspec
from borrowspec.expressions.environment import quiet
from borrowspec.expressions.special import defined
from borrowspec.expressions.symbols import X
from borrowspec.graph.model import graph_of
from borrowspec.graph.nodes import Product, Truncated
from borrowspec.quadrature.transforms import to_working

NODES, WEIGHTS = leggauss(90)


def rule(lower, upper, dimensions):
    """Points and weights along a new first axis, crowded towards each finite end."""
    t, weights = (part.reshape(-1, *[1] * dimensions) for part in (NODES, WEIGHTS))
    if np.isinf(lower).all():
        return 2 * np.sinh(3 * t), 6 * np.cosh(3 * t) * weights
    if np.isinf(upper).all():
        gap = np.exp(2 * np.sinh(2 * t) - 1)
        return lower + gap, 4 * np.cosh(2 * t) * gap * weights
    share = 1 / (1 + np.exp(-2 * np.sinh(3.2 * t)))
    return lower + (upper - lower) * share, (upper - lower) * share * (1 - share) * 6.4 * np.cosh(3.2 * t) * weights


@quiet
def value_of(formula, values, dimensions=1):
    if isinstance(formula, sp.Integral):
        *inner, (variable, lower, upper) = formula.limits
        body = sp.Integral(formula.function, *inner) if inner else formula.function
        points, weights = rule(value_of(lower, values), value_of(upper, values), dimensions)
        return np.nansum(value_of(body, values | {variable: points}, dimensions + 1) * weights, axis=0)
    integrals = {}

    def without_integrals(part):
        if isinstance(part, sp.Integral):
            return integrals.setdefault(part, sp.Dummy())
        return part.func(*map(without_integrals, part.args)) if part.has(sp.Integral) else part

    plain = defined(without_integrals(formula))
    known = values | {name: value_of(integral, values, dimensions) for integral, name in integrals.items()}
    symbols = list(plain.free_symbols)
    return sp.lambdify(symbols, plain, "scipy", dummify=True)(*(known[symbol] for symbol in symbols))


NORMAL, BINOMIAL, POISSON = {"normal": {"se": 0.8}}, {"binomial": {"n": 6}}, {"poisson": {"exposure": 2}}
STUDENT = {"student_t": {"df": 9, "location": 0.3, "scale": 0.8}}
SPREAD = {"uniform": {"lower": 0.6, "upper": 1.1}}
STANDARD = {"normal": {"mean": 0, "sd": 1}}
TWO = {"a": {"weight": 0.3, "beta": {"a": 2, "b": 5}}, "b": {"logit_normal": {"mean": 0.4, "sd": 0.7}}}


def pooled(*studies, mean=STANDARD):
    rows = [{"study": f"s{i}", **study} for i, study in enumerate(studies)]
    return {"meta_analysis": {"studies": rows, "mean": mean, "heterogeneity": SPREAD}}


PRIORS = {
    "formula": (BINOMIAL, {"density": {"variable": "x", "formula": "x^2 * exp(-x)", "lower": 0, "upper": 1}}, {}),
    "truncated mixture": (BINOMIAL, {"components": TWO, "truncate": [0.1, 0.8]}, {}),
    "normal link": (NORMAL, {"normal": {"mean": 1, "sd": 0.7}, "link": {"sd": 0.9}}, {}),
    "link around a t": (NORMAL, {**STUDENT, "link": {"sd": 0.9, "spike": 0.4}}, {}),
    "link on the logit": (BINOMIAL, {"beta": {"a": 4, "b": 6}, "link": {"sd": 1}}, {}),
    "link on the log": (POISSON, {"gamma": {"shape": 6, "rate": 8}, "link": {"variance": 1}}, {}),
    "link around points": (NORMAL, {"discrete": {"values": [0, 1], "weights": [0.2, 0.8]}, "link": {"sd": 1}}, {}),
    "uncertain link": (NORMAL, {**STUDENT, "link": {"sd": "tau"}}, {"tau": SPREAD}),
    "uncertain mean": (NORMAL, {"normal": {"mean": "2 * mu", "sd": "tau"}}, {"mu": STANDARD, "tau": SPREAD}),
    "uncertain shape": (POISSON, {"gamma": {"shape": "5 * tau", "rate": 4}}, {"tau": SPREAD}),
    "pooled estimates": (NORMAL, pooled({"estimate": 0.2, "se": 0.9}, {"estimate": 1, "se": 1.2}, mean="flat"), {}),
    "pooled counts": (BINOMIAL, pooled({"events": 1, "n": 4}, {"events": 3, "n": 5}), {}),
}
POINTS = np.array([0.15, 0.4, 0.75])


def loaded(likelihood, prior, hyperparameters=None, **more):
    spec = {"borrowspec": 1, "likelihood": likelihood, "prior": prior, **more}
    return borrowspec.load(spec | ({"hyperparameters": hyperparameters} if hyperparameters else {}))


@pytest.mark.parametrize("name", PRIORS)
def test_a_prior_has_the_density_of_its_definition(name):
    model = loaded(*PRIORS[name])
    (arm,) = graph_of(model.plan.main).arms
    assert model.prior.pdf(POINTS) == approx(value_of(arm.marginal_prior().definition(X), {X: POINTS}), rel=2e-5)


@pytest.mark.parametrize(
    ("name", "data"),
    [("normal link", {"estimate": -0.5}), ("truncated mixture", {"events": 5}), ("uncertain shape", {"events": 3})],
)
def test_a_posterior_is_the_normalised_product_of_prior_and_likelihood(name, data):
    model = loaded(*PRIORS[name], scenarios={"a": data})
    (arm,) = graph_of(model.plan.main).arms
    (values,) = model.trial.data(model.plan.main.scenarios["a"])
    posterior = Truncated(Product((arm.marginal_prior(), arm.likelihood())))
    assert model.posterior(**data).pdf(POINTS) == approx(value_of(posterior.definition(X), values | {X: POINTS}), 2e-5)


PATIENTS = [
    {"treatment": treated, "outcome": outcome, "age": age}
    for treated, outcome, age in [(1, 1, 0.5), (1, 0, -1), (1, 1, -0.2), (0, 0, 0.3), (0, 1, 1.4), (0, 0, -0.6)]
]


@pytest.mark.parametrize(
    ("covariates", "data", "accuracy"),
    [
        ({}, {"treatment": {"events": 2}, "control": {"events": 1}}, 1e-7),
        ({"covariates": {"age": STANDARD}}, {"patients": PATIENTS}, 1e-3),
    ],
    ids=["two groups", "covariates"],
)
@quiet
def test_a_regression_has_the_likelihood_of_its_definition(covariates, data, accuracy):
    logistic = {"treatment": {"n": 3}, "control": {"n": 3}, "intercept": STANDARD, **covariates}
    model = loaded({"logistic": logistic}, STANDARD, scenarios={"a": data})
    scenario = model.plan.main.scenarios["a"]
    (arm,) = graph_of(model.plan.main).arms
    (values,) = model.trial.data(scenario)
    fast = model.trial.arms[0].log_likelihood(values, 1).log(np.zeros(1, int), to_working(arm.scale, POINTS))
    written = value_of(arm.likelihood(scenario.patients).definition(X), {**values, X: POINTS})
    assert np.exp(fast.value) == approx(written, rel=accuracy)
