"""One contract for every likelihood: each declared formula against brute force over its density.

The density is evaluated by SciPy from its definition in plain SymPy, and the rest by sums and fine grids.
"""

from dataclasses import replace
from functools import cache

import mpmath
import numpy as np
import pytest
import sympy as sp
from likelihoods.relapses import OVERDISPERSED
from pytest import approx
from scipy import optimize, stats

from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.logs import log_of
from borrowspec.expressions.scales import on_scale
from borrowspec.expressions.special import defined
from borrowspec.expressions.symbols import V, X
from borrowspec.likelihoods import LIKELIHOODS
from borrowspec.likelihoods.binomial import BINOMIAL
from borrowspec.likelihoods.conjugate import DILUTION, MEAN, VARIANCE, WIDEST
from borrowspec.likelihoods.groups import CONTRASTS, INTERCEPT, Regression
from borrowspec.likelihoods.likelihood import Counts
from borrowspec.likelihoods.negative_binomial import DISPERSION, FOLLOW_UP
from borrowspec.spec.schema.data import DataKeys, OutcomeKeys
from borrowspec.spec.schema.likelihoods import CountedKeys
from borrowspec.spec.schema.studies import StudyKeys

DECLARED = [*LIKELIHOODS.values(), OVERDISPERSED]
REGRESSIONS = [declared for declared in DECLARED if isinstance(declared, Regression) and declared.statistics]
SINGLE = [
    declared
    for declared in DECLARED
    if not isinstance(declared, Regression) and not declared.is_survival and declared.has_totals
]
"""Those whose density is the distribution of their outcome."""
SIZE = 7
SETTINGS = {FOLLOW_UP.symbol: 0.8, DISPERSION.symbol: 0.6}
GRID, STEP = np.linspace(-40, 40, 8001, retstep=True)
"""Of a working scale. On it, the trapezoid rule is exact to rounding for a smooth density."""
SCIPY = {
    "N": lambda mean, variance: stats.norm(mean, np.sqrt(variance)),
    "Binomial": stats.binom,
    "Poisson": stats.poisson,
    "NegBin": stats.nbinom,
}


def over(likelihoods):
    return pytest.mark.parametrize("likelihood", likelihoods, ids=lambda likelihood: likelihood.key)


@cache
def _function(formula):
    symbols = list(formula.free_symbols)
    return symbols, sp.lambdify(symbols, defined(formula), "scipy")


def plain(formula, values):
    values = SETTINGS | values
    symbols, function = _function(formula)
    with np.errstate(all="ignore"):
        return function(*(np.asarray(values[symbol], float) for symbol in symbols))


def natural(likelihood, z):
    return plain(likelihood.scale.value, {V: z})


def data(likelihood, outcome, size=SIZE):
    return {**SETTINGS, likelihood.outcome: outcome, likelihood.size: size}


def density(likelihood, outcome, x, size=SIZE):
    return plain(likelihood.density, data(likelihood, outcome, size) | {X: x})


def log_likelihood(likelihood, outcome, z, size=SIZE):
    """On the working scale, as inference evaluates it."""
    values = {symbol: np.asarray(value, float) for symbol, value in (data(likelihood, outcome, size) | {V: z}).items()}
    return evaluate(on_scale(log_of(likelihood.density), likelihood.scale), values)


def outcomes(likelihood, x, size=SIZE):
    """Every outcome that matters, and its probability."""
    if isinstance(likelihood.outcomes, Counts):
        most = plain(likelihood.outcomes.most, {likelihood.size: size})
        counts = np.arange(min(most, 400) + 1)
        # Factorials of such counts overflow a float.
        at_count = sp.lambdify(
            likelihood.outcome, defined(likelihood.density).subs({**SETTINGS, likelihood.size: size, X: x}), "mpmath"
        )
        masses = np.array([float(at_count(mpmath.mpf(int(count)))) for count in counts])
        return counts[masses > 1e-60], masses[masses > 1e-60]
    estimates, step = np.linspace(x - 12 * size, x + 12 * size, 2401, retstep=True)
    return estimates, step * density(likelihood, estimates, x, size)


def some_outcomes(likelihood):
    return (0, 3, SIZE) if isinstance(likelihood.outcomes, Counts) else (-4.5, 0.3)


@over(SINGLE)
@pytest.mark.parametrize("z", [-1.3, 0.2])
def test_the_density_has_total_one_and_the_stated_moments(likelihood, z):
    x = natural(likelihood, z)
    y, probability = outcomes(likelihood, x)
    at = {X: x, likelihood.size: SIZE}
    assert likelihood.truths.holds(x)
    assert probability.sum() == approx(1, abs=1e-10)
    assert plain(likelihood.outcomes.mean, at) == approx(probability @ y)
    assert plain(likelihood.outcomes.variance, at) == approx(probability @ (y - probability @ y) ** 2)
    assert np.exp(log_likelihood(likelihood, y[:99], z)) == approx(density(likelihood, y[:99], x), rel=1e-10)


@over([likelihood for likelihood in SINGLE if likelihood.notation in SCIPY])
def test_the_notation_names_the_density(likelihood):
    x, y = natural(likelihood, 0.2), np.array(some_outcomes(likelihood))
    theirs = SCIPY[likelihood.notation](
        *(plain(value, {X: x, likelihood.size: SIZE}) for value in likelihood.arguments)
    )
    assert density(likelihood, y, x) == approx(theirs.pdf(y) if likelihood.is_normal else theirs.pmf(y))


@over([likelihood for likelihood in SINGLE if not likelihood.is_normal])
def test_counts_reach_their_most_and_add_up_over_the_parts_of_a_trial(likelihood):
    x = natural(likelihood, 0.2)
    _, whole = outcomes(likelihood, x)
    parts = np.convolve(outcomes(likelihood, x, 3)[1], outcomes(likelihood, x, SIZE - 3)[1])
    assert whole[-1] > 0
    assert parts[: len(whole)] == approx(whole, rel=1e-9, abs=1e-30)


@over(SINGLE)
def test_the_information_is_the_variance_of_the_score(likelihood):
    z, step = 0.2, 1e-4
    y, probability = outcomes(likelihood, natural(likelihood, z), size=1)
    below, above = (log_likelihood(likelihood, y, z + side * step, size=1) for side in (-1, 1))
    score = (above - below) / (2 * step)
    assert plain(likelihood.information, {X: natural(likelihood, z)}) == approx(probability @ score**2)


@over(SINGLE)
def test_the_shape_of_the_likelihood_is_as_declared(likelihood):
    for outcome in some_outcomes(likelihood):
        values = data(likelihood, outcome)
        logs = log_likelihood(likelihood, outcome, GRID)
        peak = GRID[logs.argmax()]
        falls_off = max(logs[0], logs[-1]) < logs.max() - 10
        assert np.sign(plain(likelihood.two_sided, values)) == falls_off
        assert plain(likelihood.estimate, values) == approx(natural(likelihood, peak), rel=STEP, abs=STEP)
        centre, width = plain(likelihood.centre, values), plain(likelihood.width, values)
        assert np.isfinite(centre)
        assert 0 < width < np.inf
        if falls_off:
            assert abs(centre - peak) < width
        if likelihood.log_concave:
            assert np.all(np.diff(logs, 2) <= 1e-12 * (1 + np.abs(logs[1:-1])))


@over([likelihood for likelihood in SINGLE if likelihood.light_tails])
def test_light_tails_fall_off_faster_than_a_high_power(likelihood):
    for side, is_bounded in zip((-1, 1), likelihood.scale.bounded, strict=True):
        if not is_bounded:
            x = side * 1e6
            log = log_likelihood(likelihood, 3, plain(likelihood.scale.coordinate, {X: x}))
            assert log < -1000 * np.log(abs(x))


@over([likelihood for likelihood in SINGLE if likelihood.pivot])
def test_a_pivot_gives_the_tails_of_the_outcome(likelihood):
    family, x, outcome = likelihood.pivot.family, natural(likelihood, 0.2), 3

    def tail(formula, parameters):
        values = (np.float64(plain(value, data(likelihood, outcome))) for value in parameters)
        return evaluate(formula, dict(zip(family.parameters, values, strict=True)) | {X: np.float64(x)})

    if likelihood.is_normal:
        at_most = stats.norm(x, SIZE).cdf(outcome)
        at_least = 1 - at_most
    else:
        _, probability = outcomes(likelihood, x)
        at_most, at_least = probability[: outcome + 1].sum(), probability[outcome:].sum()
    assert tail(family.sf, likelihood.pivot.below) == approx(at_most)
    assert tail(family.cdf, likelihood.pivot.above) == approx(at_least)


CONJUGATE = [likelihood for likelihood in SINGLE if likelihood.conjugate]


def prior_of(rule):
    return dict(zip(rule.family.parameters, (2.5, 1.7, 3.2), strict=False))


def applied(rule, formulas, values):
    return {symbol: plain(formula, values) for symbol, formula in zip(rule.family.parameters, formulas, strict=True)}


def masses(likelihood, parameters):
    """The parameter at each point of the grid, and the probability that a conjugate prior gives that point."""
    x = natural(likelihood, GRID)
    slope = plain(sp.diff(defined(likelihood.scale.value), V), {V: GRID})
    return x, np.nan_to_num(plain(likelihood.conjugate.family.density, parameters | {X: x}) * slope * STEP)


@over(CONJUGATE)
def test_a_conjugate_update_is_prior_times_likelihood(likelihood):
    rule = likelihood.conjugate
    x, prior = masses(likelihood, prior_of(rule))
    for outcome in some_outcomes(likelihood):
        values = prior_of(rule) | data(likelihood, outcome)
        joint = prior * density(likelihood, outcome, x)
        in_logs = evaluate(log_of(rule.predictive), {symbol: np.float64(value) for symbol, value in values.items()})
        assert plain(rule.predictive, values) == approx(joint.sum(), rel=1e-9)
        assert np.exp(in_logs) == approx(joint.sum(), rel=1e-9)
        assert masses(likelihood, applied(rule, rule.posterior, values))[1] == approx(joint / joint.sum(), abs=1e-11)


@over(CONJUGATE)
def test_a_conjugate_prior_is_worth_the_data_that_would_give_it(likelihood):
    rule = likelihood.conjugate
    values = data(likelihood, 3)
    nearly_flat = dict(
        zip(rule.family.parameters, np.clip(np.array(rule.family.flat, float), 1e-12, 1e12), strict=True)
    )
    posterior = applied(rule, rule.posterior, nearly_flat | values)
    assert plain(rule.size, posterior) == approx(1 / SIZE**2 if likelihood.is_normal else SIZE)
    if rule.limit:
        assert applied(rule, rule.limit, values) == approx(posterior)


@over(CONJUGATE)
def test_the_matched_and_the_vague_prior_have_the_moments_asked_for(likelihood):
    rule = likelihood.conjugate
    x, mass = masses(likelihood, applied(rule, rule.matched, {MEAN: 0.3, VARIANCE: 0.01}))
    assert (mass @ x, mass @ (x - 0.3) ** 2) == approx((0.3, 0.01))
    vague = applied(rule, rule.vague, {X: 0.3, WIDEST: 1})
    assert plain(rule.family.mean, vague) == approx(0.3)
    assert plain(rule.size, vague) == approx(1 / DILUTION)


def test_a_conjugate_rule_is_refused_for_an_outcome_whose_mean_is_not_linear_in_the_parameter():
    failures = Counts(mean=BINOMIAL.size * (1 - X) / X, variance=BINOMIAL.size * (1 - X) / X**2)
    with pytest.raises(ValueError, match="conjugate rule only if"):
        replace(BINOMIAL, outcomes=failures)


@over(SINGLE)
def test_the_keys_are_those_of_the_formulas(likelihood):
    inputs = likelihood.inputs
    assert {likelihood.outcome, likelihood.size} <= {key.symbol for key in inputs.data}
    assert likelihood.density.free_symbols == {*likelihood.data_symbols, X}
    assert {name for way in inputs.ways_to_plan for name in way} == {key.name for key in inputs.planned}
    assert set(likelihood.contrasts) <= set(CONTRASTS)
    assert likelihood.words.assumptions.count("{}") == len(likelihood.data_symbols)


@over(SINGLE)
def test_no_key_is_one_that_means_something_else(likelihood):
    data_keys = {key.name for key in likelihood.inputs.data}
    beside_data = {*DataKeys.known(), *StudyKeys.known()} - set(OutcomeKeys.known())
    assert not data_keys & beside_data
    assert not {key.name for key in likelihood.inputs.planned} & set(CountedKeys.known())


@over(REGRESSIONS)
def test_the_approximation_of_a_regression_is_its_maximum_and_its_curvature(likelihood):
    values = {}
    for group, outcome in zip(likelihood.groups, (5, 3), strict=True):
        values |= {group.outcome: outcome, group.size: SIZE}

    def deviance(point):
        at = {X: point[0], INTERCEPT: point[1]}
        parts = [density(g.likelihood, values[g.outcome], plain(g.parameter, at)) for g in likelihood.groups]
        return -np.log(parts).sum(0)

    fitted = optimize.minimize(deviance, [0, 0], method="Nelder-Mead", options={"xatol": 1e-9, "fatol": 1e-14}).x
    curvature = optimize.approx_fprime(fitted, lambda point: optimize.approx_fprime(point, deviance, 1e-4), 1e-4)
    estimate = plain(likelihood.statistics[likelihood.approximation.outcome], values)
    error = plain(likelihood.statistics[likelihood.approximation.size], values)
    assert estimate == approx(fitted[0], rel=1e-6)
    assert error**2 == approx(np.linalg.inv(curvature)[0, 0], rel=1e-3)
