"""A `density` formula with narrow peaks, against the same prior written as a mixture of normals."""

import numpy as np
import pytest
from numeric_specs import result_of, spec_of
from pytest import approx
from scipy import integrate, stats
from typed_specs import NORMAL, problems, saved

import borrowspec

ESTIMATE = {"likelihood": {"normal": {"se": 1}}, "probabilities": {"above": "theta > 0.5"}}


def formula(text, **more):
    return {"density": {"variable": "x", "formula": text, **more}}


def bumps(means, sds):
    return " + ".join(f"exp(-(x - {mean!r})^2 / (2 * {sd!r}^2)) / {sd!r}" for mean, sd in zip(means, sds, strict=True))


def expected(means, sds, estimate=0.5):
    """Log predictive, posterior mean and P(theta > 0.5) under equal weights, with a standard error of 1."""
    means, variances = np.array(means), np.array(sds) ** 2
    predictives = stats.norm.pdf(estimate, means, np.sqrt(variances + 1))
    centres, spreads = (means + variances * estimate) / (1 + variances), np.sqrt(variances / (1 + variances))
    weights = predictives / predictives.sum()
    return [np.log(predictives.mean()), weights @ centres, weights @ stats.norm.sf(0.5, centres, spreads)]


def found(spec, estimate=0.5):
    result = result_of(spec, {"estimate": estimate})
    return [result["log_predictive"], result["posterior"]["mean"], result["probabilities"]["above"]]


@pytest.mark.parametrize("seed", range(8))
def test_no_narrow_peak_is_missed(seed):
    random = np.random.default_rng(seed)
    count = random.integers(1, 4)
    means, sds = [0.0, *random.uniform(-6, 6, count).tolist()], [2.0, *(10 ** random.uniform(-6, -2, count)).tolist()]
    bounds = {"lower": -30, "upper": 40} if seed % 2 else {}
    assert found(spec_of(prior=formula(bumps(means, sds), **bounds), **ESTIMATE)) == approx(
        expected(means, sds), abs=1e-8
    )


def test_a_peak_far_from_the_rest():
    means, sds = [0, 123456.7], [1, 0.5]
    assert borrowspec.load(spec_of(prior=formula(bumps(means, sds)), **ESTIMATE)).prior.mean() == approx(61728.35)


SHAPES = {
    "a square multiplied out": "exp(-(x^2 - 1.4 * x + 0.49) / 2e-6) / sqrt(2e-6 * pi)",
    "a tent": "max(0, 1 - abs(x - 0.7) / 1e-5) / 1e-5",
    "a soft box": "(expit((x - 0.69999) / 1e-6) * expit((0.70001 - x) / 1e-6)) / 2e-5",
    "a power of a constant": "2^(-(x - 0.7)^2 / 1e-10) / sqrt(1e-10 * pi / log(2))",
}


@pytest.mark.parametrize("peak", SHAPES.values(), ids=SHAPES)
def test_a_narrow_peak_of_any_shape(peak):
    prior = borrowspec.load(spec_of(prior=formula(f"exp(-x^2 / 2) / sqrt(2 * pi) + {peak}"), **ESTIMATE)).prior
    assert prior.mean() == approx(0.35, abs=1e-7)


@pytest.mark.parametrize("link", [1e-3, 0.3])
def test_a_narrow_peak_behind_a_link(link):
    means, sds = [0, 0.7], [2, 1e-4]
    spec = spec_of(prior=formula(bumps(means, sds)) | {"link": {"sd": link}}, **ESTIMATE)
    assert found(spec) == approx(expected(means, np.hypot(sds, link)), abs=1e-8)


def test_a_narrow_peak_beside_a_hyperparameter():
    prior = formula("exp(-x^2 / (2 * s^2)) / s + exp(-(x - 0.7)^2 / 2e-8) / 1e-4")
    prior["density"] |= {"lower": -25, "upper": 25}
    spec = spec_of(prior=prior, hyperparameters={"s": {"uniform": {"lower": 1, "upper": 3}}}, **ESTIMATE)

    def joint(s):
        log_predictive, _, above = expected([0, 0.7], [s, 1e-4])
        return np.exp(log_predictive) * np.array([1, above])

    total, above = integrate.quad_vec(joint, 1, 3)[0]
    assert borrowspec.load(spec).posterior(estimate=0.5).sf(0.5) == approx(above / total, abs=1e-8)


def test_a_narrow_peak_in_a_hyperprior():
    hyperprior = formula("exp(-x^2 / 2) + 1000 * exp(-((x - 2.37) / 0.0005)^2 / 2)", lower=0)
    spec = spec_of(prior={"normal": {"mean": 0, "sd": "tau"}}, hyperparameters={"tau": hyperprior}, **ESTIMATE)

    def moment(order):
        def integrand(tau):
            prior = np.exp(-(tau**2) / 2) + 1000 * np.exp(-(((tau - 2.37) / 0.0005) ** 2) / 2)
            return tau**order * prior * stats.norm.pdf(3, 0, np.hypot(1, tau))

        return integrate.quad(integrand, 0, 10, points=[2.365, 2.37, 2.375], epsrel=1e-11)[0]

    assert result_of(spec, {"estimate": 3})["hyperparameters"]["tau"]["mean"] == approx(moment(1) / moment(0), rel=1e-7)


def test_a_peak_too_narrow_for_a_float_is_refused(tmp_path):
    text = f"{NORMAL}prior: {{density: {{variable: x, formula: '{bumps([0, 0.7], [2, 1e-20])}'}}}}\n"
    (problem,) = problems(saved(tmp_path, text))
    assert problem.at.line == 3 and "peak at 0.7 " in problem.message and "component" in problem.message
