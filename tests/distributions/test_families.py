"""One contract for every family: its formulas against quadrature, and its forms against scipy.stats."""

import random
from functools import partial

import numpy as np
import pytest
import sympy as sp
from brute_force import LAWS
from pytest import approx
from scipy import stats
from scipy.integrate import tanhsinh

import borrowspec
from borrowspec.distributions.families import FAMILIES, NORMAL_ON, RATE
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.scales import Scale, on_scale
from borrowspec.expressions.special import defined
from borrowspec.expressions.symbols import V, X

FORMS = [(family, form) for family in FAMILIES.values() for form in family.forms]


def over(families):
    return pytest.mark.parametrize("family", families, ids=lambda family: family.key)


def arguments(family, form, seed=0):
    """Values for a form's keys. A shape or degrees of freedom of about 5 lets the variance exist, where it can."""
    draw = random.Random(seed)
    while True:
        given = {}
        for key in form.keys:
            low, high = (4.5, 6) if key in ("shape", "df", "a", "b", "n") else (0.1, 0.9)
            given[key] = round(draw.uniform(low, high), 2)
        if form.condition is None or form.condition(*given.values())[0] > 0.1:
            return given


def parameters(family, seed=0):
    form = family.forms[0]
    values = form.parameters(*map(sp.Float, arguments(family, form, seed).values()))
    return dict(zip(family.parameters, map(np.float64, values), strict=True))


def support(family, values):
    ends = (
        sp.Float(end.subs(values)) if end.free_symbols else end for end in (family.support.lower, family.support.upper)
    )
    return Scale(*ends)


def log_density_on_scale(family, values):
    """Of the variable on the scale of the support, as inference evaluates it."""
    formula = on_scale(family.log_density, family.support) + family.support.log_slope
    return lambda z: evaluate(formula, values | {V: z}) + np.zeros(np.shape(z))


def plain(function, x):
    """At every point, even if the function is a constant."""
    return function(np.asarray(x)) + np.zeros(np.shape(x))


def integral(function, low, high, corner):
    """In two parts, so that a corner at the centre does no harm."""
    # SciPy's beta density fails at the very smallest floats.
    low = low or 1e-30
    middle = np.clip(corner, low, high)
    parts = [(start, end) for start, end in ((low, middle), (middle, high)) if start < end]
    with np.errstate(all="ignore"):
        return sum(tanhsinh(lambda x: np.nan_to_num(function(x)), *ends, rtol=1e-12).integral for ends in parts)


def prior_of(prior):
    return borrowspec.load({"borrowspec": 1, "likelihood": {"normal": {"se": 1}}, "prior": prior}).prior


def reference(family, given):
    assert family.key in LAWS, "give brute_force.LAWS this family, by the keys that a user types"
    return LAWS[family.key](**given)


def moments(pdf, low, high, corner):
    mean = integral(lambda x: x * pdf(x), low, high, corner)
    return mean, integral(lambda x: (x - mean) ** 2 * pdf(x), low, high, corner)


@over(FAMILIES.values())
@pytest.mark.parametrize("seed", [0, 1])
def test_the_formulas_of_a_family_follow_from_its_density(family, seed):
    values = parameters(family, seed)
    scale = support(family, values)
    low, high = float(scale.lower), float(scale.upper)
    pdf = partial(plain, sp.lambdify(X, defined(family.density).subs(values), "scipy"))
    z = evaluate(family.centre, values) + evaluate(family.width, values) * np.array([-3.0, -0.4, 0, 2])
    x = evaluate(scale.value, {V: z})
    centre = x[2]
    below = np.array([integral(pdf, low, end, centre) for end in x])
    above = np.array([integral(pdf, end, high, centre) for end in x])
    assert below + above == approx(1, abs=1e-9)
    assert 0.1 < below[2] < 0.9
    assert np.exp(evaluate(family.log_density, values | {X: x})) == approx(pdf(x), rel=1e-10)
    assert evaluate(family.cdf, values | {X: x}) == approx(below, rel=1e-8)
    assert evaluate(family.sf, values | {X: x}) == approx(above, rel=1e-8)
    if family.mean is sp.nan:
        # A mean is lacking only where the density falls off no faster than 1 / x^2.
        assert 1e16 * pdf(1e8) > 0.99e12 * pdf(1e6)
    elif family.mean is not None:
        stated = evaluate(family.mean, values), evaluate(family.variance, values)
        assert stated == approx(moments(pdf, low, high, centre), rel=1e-7)


@over([family for family in FAMILIES.values() if family.log_mgf is not None])
@pytest.mark.parametrize("rate", [-9.0, -1.5, 0.0, 2.0, 9.0])
def test_a_moment_generating_function_is_its_integral_or_infinite(family, rate):
    values = parameters(family)
    log_density = log_density_on_scale(family, values)
    far = np.array([-300.0, 300.0])
    with np.errstate(all="ignore"):
        stated = evaluate(family.log_mgf, values | {RATE: np.float64(rate)})
    if np.any(rate * far + log_density(far) > 0):
        assert stated == np.inf
    else:
        z, step = np.linspace(-60, 60, 12001, retstep=True)
        assert stated == approx(np.log(step * np.exp(rate * z + log_density(z)).sum()), abs=1e-9)


@over([family for family in FAMILIES.values() if family.log_concave])
@pytest.mark.parametrize("factor", [0.03, 1, 20])
def test_a_family_that_claims_to_be_log_concave_is(family, factor):
    values = {symbol: factor * value for symbol, value in parameters(family).items()}
    logs = log_density_on_scale(family, values)(np.linspace(-15, 15, 601))
    logs = logs[np.isfinite(logs)]
    assert np.all(np.diff(logs, 2) <= 1e-11 * (1 + np.abs(logs[1:-1])))


@over([family for family in FAMILIES.values() if family.flat])
def test_the_improper_limit_is_flat_on_the_working_scale(family):
    limit = dict(zip(family.parameters, family.flat, strict=True))
    near = {symbol: np.clip(np.float64(value), 1e-12, 1e12) for symbol, value in limit.items()}
    assert np.ptp(log_density_on_scale(family, near)(np.linspace(-5, 5, 11))) < 1e-9
    assert family.proper.subs(limit) == 0
    assert family.proper.subs(parameters(family)) > 0


@pytest.mark.parametrize(
    ("family", "form"), FORMS, ids=[f"{family.key}-{'-'.join(form.keys)}" for family, form in FORMS]
)
def test_the_arguments_as_typed_mean_what_they_say(family, form):
    given = arguments(family, form)
    ours, theirs = prior_of({family.key: given}), reference(family, given)
    q = np.array([1e-6, 0.025, 0.3, 0.5, 0.9, 1 - 1e-6])
    x = theirs.ppf(q)
    assert ours.pdf(x) == approx(theirs.pdf(x), rel=1e-8)
    assert ours.cdf(x) == approx(theirs.cdf(x), rel=1e-8)
    assert ours.sf(x) == approx(theirs.sf(x), rel=1e-8)
    assert ours.ppf(q) == approx(x, rel=1e-7)
    if family.mean is sp.nan:
        assert np.isnan([ours.mean(), ours.var()]).all()
    else:
        assert (ours.mean(), ours.var()) == approx(moments(theirs.pdf, *theirs.support(), x[3]), rel=1e-7)


@over(NORMAL_ON.values())
def test_an_interval_gives_the_sd_on_the_scale_of_the_mean(family):
    ours = prior_of({family.key: {"mean": 0.2, "ci": [-0.5, 0.9], "ci_level": 0.8}})
    theirs = reference(family, {"mean": 0.2, "sd": 0.7 / stats.norm.ppf(0.9)})
    assert ours.ppf([0.1, 0.7]) == approx(theirs.ppf(np.array([0.1, 0.7])))


@over(FAMILIES.values())
def test_a_truncated_family_is_rescaled(family):
    given = arguments(family, family.forms[0])
    whole = reference(family, given)
    under, low, *inside, high, over = whole.ppf(np.array([0.1, 0.2, 0.21, 0.5, 0.69, 0.7, 0.9]))
    ours, kept, x = prior_of({family.key: given, "truncate": [low, high]}), 0.5, np.array(inside)
    assert ours.pdf(x) == approx(whole.pdf(x) / kept, rel=1e-8)
    assert ours.cdf(x) == approx((whole.cdf(x) - 0.2) / kept, abs=1e-8)
    assert ours.sf(x) == approx((whole.sf(x) - 0.3) / kept, abs=1e-8)
    assert [*ours.pdf([under, over]), *ours.cdf([under, over])] == approx([0, 0, 0, 1], abs=1e-12)
    assert (ours.mean(), ours.var()) == approx(moments(lambda x: whole.pdf(x) / kept, low, high, x[1]), rel=1e-7)


@pytest.mark.parametrize(
    ("prior", "mean"),
    [
        ({"student_t": {"df": 2, "location": 1, "scale": 1}}, 1),
        ({"student_t": {"df": 1, "location": 1, "scale": 1}}, np.nan),
        ({"inverse_gamma": {"shape": 1.5, "scale": 1}}, 2),
        ({"half_t": {"df": 2, "scale": 1}}, np.sqrt(2)),
        ({"cauchy": {"location": 0, "scale": 1}, "truncate": [0, "inf"]}, np.nan),
        ({"cauchy": {"location": 0, "scale": 1}, "link": {"sd": 1}}, np.nan),
        ({"density": {"variable": "x", "formula": "(2 + x^2)^(-3/2)", "lower": 0}}, np.sqrt(2)),
    ],
)
def test_a_moment_that_does_not_exist_is_not_given(prior, mean):
    ours = prior_of(prior)
    assert ours.mean() == approx(mean, nan_ok=True)
    assert np.isnan(ours.var())
