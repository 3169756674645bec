"""Declared likelihoods against SciPy's densities on a fine grid, and each way in which one is refused."""

import numpy as np
import pytest
from pytest import approx
from ruamel.yaml import YAML
from scipy import special, stats

import borrowspec

RANDOM = np.random.default_rng(15)
TIMES = np.round(10 * RANDOM.weibull(1.4, 25), 2) + 0.01
EVENTS = (RANDOM.random(25) < 0.7).astype(int)
Z, STEP = np.linspace(-12, 12, 48_001, retstep=True)
"""A working scale. Priors here are normal on it, with mean 1 and sd 1.5."""
PRIOR_MASS = stats.norm(1, 1.5).pdf(Z) * STEP
FAMILIES = {"real": "normal", "positive": "log_normal", "unit": "logit_normal"}
VALUES = {"real": Z, "positive": np.exp(Z), "unit": special.expit(Z)}
WEIBULL = "event * log(k / theta * (time / theta)^(k - 1)) - (time / theta)^k"


def rows_of(**columns):
    return [dict(zip(columns, map(float, row), strict=True)) for row in zip(*columns.values(), strict=True)]


def spec_of(support, log_density, columns, **more):
    return {
        "borrowspec": 1,
        "likelihood": {"declared": {"support": support, "data": list(columns), "log_density": log_density}},
        "prior": {FAMILIES[support]: {"mean": 1, "sd": 1.5}},
        "scenarios": {"a": {"patients": rows_of(**columns)}},
        **more,
    }


def result_of(spec):
    return borrowspec.load(spec).analyze()["results"]["a"]


def censored(distribution):
    return lambda theta, time, event: np.where(event, distribution(theta).logpdf(time), distribution(theta).logsf(time))


SURVIVAL = {"time": TIMES, "event": EVENTS}
CASES = {
    "weibull": ("positive", WEIBULL.replace("k", "1.4"), SURVIVAL, censored(lambda x: stats.weibull_min(1.4, scale=x))),
    "weibull without events": (
        "positive",
        WEIBULL.replace("k", "1.4"),
        {"time": np.append(TIMES, 0), "event": np.zeros(26)},
        lambda theta, time, event: -((time / theta) ** 1.4),
    ),
    "log normal": (
        "real",
        "event * (-log(time * sqrt(2 * pi)) - (log(time) - theta)^2 / 2)"
        " + (1 - event) * log(1 - normal_cdf(log(time) - theta))",
        SURVIVAL,
        censored(lambda x: stats.lognorm(1, scale=np.exp(x))),
    ),
    "log logistic": (
        "positive",
        "event * log(2 * time / theta^2) - (1 + event) * log(1 + (time / theta)^2)",
        SURVIVAL,
        lambda theta, time, event: np.where(
            event, stats.fisk(2, scale=theta).logpdf(time), -np.log1p((time / theta) ** 2)
        ),
    ),
    "gamma shape": (
        "positive",
        "(theta - 1) * log(y) - y - lgamma(theta)",
        {"y": TIMES},
        lambda theta, y: stats.gamma(theta).logpdf(y),
    ),
    "cauchy with three modes": (
        "real",
        "-log(pi * 0.02) - log(1 + ((y - theta) / 0.02)^2)",
        {"y": [-4, 1.3, 6]},
        lambda theta, y: stats.cauchy(theta, 0.02).logpdf(y),
    ),
    "a narrow peak beside a broad one": (
        "real",
        "log(0.99 * exp(-(y - theta)^2 / 2) + 0.01 * 400 * exp(-(400 * (y + 2.3 - theta))^2 / 2)) - log(2 * pi) / 2",
        {"y": [0.4]},
        lambda theta, y: np.log(0.99 * stats.norm(theta).pdf(y) + 0.01 * stats.norm(theta - 2.3, 1 / 400).pdf(y)),
    ),
    "laplace": (
        "real",
        "-abs(y - theta) - log(2)",
        {"y": [0.5, 1, 3]},
        lambda theta, y: stats.laplace(theta).logpdf(y),
    ),
    "a range that ends at the parameter": (
        "positive",
        "log(max(theta - y, 0)^3 * 4 / theta^4)",
        {"y": [1, 3]},
        lambda theta, y: stats.beta(1, 4, scale=theta).logpdf(y),
    ),
    "bernoulli": (
        "unit",
        "y * log(theta) + (1 - y) * log(1 - theta)",
        {"y": EVENTS},
        lambda theta, y: stats.bernoulli(theta).logpmf(y),
    ),
    "share of a mixture": (
        "unit",
        "log(theta * exp(-y) + (1 - theta) * exp(-y / 10) / 10)",
        {"y": TIMES},
        lambda theta, y: np.log(theta * stats.expon.pdf(y) + (1 - theta) * stats.expon(scale=10).pdf(y)),
    ),
}


def likelihood_on_grid(support, columns, log_density):
    with np.errstate(all="ignore"):
        return np.exp(log_density(VALUES[support][:, None], *map(np.array, columns.values())).sum(1))


@pytest.mark.parametrize("name", CASES)
def test_the_posterior_is_prior_times_the_product_over_the_rows(name):
    support, formula, columns, log_density = CASES[name]
    joint = PRIOR_MASS * likelihood_on_grid(support, columns, log_density)
    result = result_of(spec_of(support, formula, columns))
    assert result["log_predictive"] == approx(np.log(joint.sum()), abs=1e-7)
    assert result["posterior"]["mean"] == approx(joint @ VALUES[support] / joint.sum(), rel=1e-6)
    assert result["conflict"] is None
    assert set(result["posterior"]["ess"].values()) == {None}


def test_every_mode_counts_under_a_link_with_an_uncertain_sd():
    support, formula, columns, log_density = CASES["a narrow peak beside a broad one"]
    spec = spec_of(support, formula, columns, hyperparameters={"tau": {"uniform": {"lower": 0.5, "upper": 2}}})
    spec["prior"]["link"] = {"sd": "tau"}
    nodes, weights = np.polynomial.legendre.leggauss(30)
    taus = 1.25 + 0.75 * nodes
    joint = stats.norm(1, np.hypot(1.5, taus)).pdf(Z[:, None]) * weights / 2 * STEP
    joint *= likelihood_on_grid(support, columns, log_density)[:, None]
    result = result_of(spec)
    assert result["log_predictive"] == approx(np.log(joint.sum()), abs=1e-7)
    assert result["hyperparameters"]["tau"]["mean"] == approx(joint.sum(0) @ taus / joint.sum(), rel=1e-6)


@pytest.mark.parametrize(
    ("support", "formula", "columns", "log_density"),
    [
        (
            "positive",
            WEIBULL,
            SURVIVAL,
            lambda x, k, t, event: event * np.log(k / x * (t / x) ** (k - 1)) - (t / x) ** k,
        ),
        (
            "real",
            "-log(pi * k) - log(1 + ((y - theta) / k)^2)",
            {"y": [-3, -2.5, 4, 4.2]},
            lambda x, k, y: stats.cauchy(x, k).logpdf(y),
        ),
    ],
    ids=["weibull", "cauchy"],
)
def test_a_hyperparameter_in_the_density_is_integrated_out(support, formula, columns, log_density):
    z, logs = np.linspace(-9, 10, 951), np.linspace(-2.2, 2.2, 111)
    x, k = (z if support == "real" else np.exp(z)), np.exp(logs)
    joint = np.exp(log_density(x[:, None, None], k[:, None], *map(np.array, columns.values())).sum(2))
    joint *= stats.norm(1, 1.5).pdf(z)[:, None] * stats.norm(0, 0.3).pdf(logs) * 0.02 * 0.04
    result = result_of(
        spec_of(support, formula, columns, hyperparameters={"k": {"log_normal": {"mean": 0, "sd": 0.3}}})
    )
    assert result["log_predictive"] == approx(np.log(joint.sum()), abs=1e-7)
    assert result["posterior"]["mean"] == approx(x @ joint.sum(1) / joint.sum(), rel=1e-6)
    assert result["hyperparameters"]["k"]["mean"] == approx(joint.sum(0) @ k / joint.sum(), rel=1e-6)


def test_two_declared_arms_agree_with_the_built_in_exponential():
    table = rows_of(treatment=np.arange(25) % 2, **SURVIVAL)
    declared = {"support": "positive", "data": ["time", "event"], "log_density": "event * log(theta) - theta * time"}

    def result(likelihood):
        arm = {"likelihood": likelihood, "prior": {"gamma": {"shape": 2, "rate": 20}}}
        spec = {"borrowspec": 1, "parameter": {"name": "hr", "contrast": "ratio"}, "success": "P(hr < 1) > 0.9"}
        return result_of(spec | {"arms": {"treatment": arm, "control": arm}, "scenarios": {"a": {"patients": table}}})

    ours, built_in = result({"declared": declared}), result({"exponential": {"n": 13, "accrual": 1, "follow_up": 30}})
    assert ours["criteria"][0]["probability"] == approx(built_in["criteria"][0]["probability"], abs=1e-8)
    assert ours["arms"]["control"]["log_predictive"] == approx(built_in["arms"]["control"]["log_predictive"], abs=1e-8)


def test_a_flat_prior_gives_the_normalised_likelihood():
    spec = spec_of("real", "-(y - theta)^2 / 2", {"y": [1e6, 1e6 + 1, 1e6 + 5]}, prior="flat")
    posterior = result_of(spec)["posterior"]
    assert (posterior["mean"] - 1e6, posterior["sd"]) == approx((2, 3**-0.5), abs=1e-6)


def test_a_look_judges_a_table_and_python_takes_one():
    spec = spec_of(*CASES["bernoulli"][:3], success="P(theta > 0.5) > 0.9")
    spec["likelihood"]["declared"]["n"] = 50
    spec["looks"] = [{"fraction": 0.5, "success": "P(theta > 0.3) > 0.99"}]
    spec["scenarios"]["a"]["look"] = 1
    model = borrowspec.load(spec)
    result = model.analyze()["results"]["a"]
    assert result["decision"] == "go"
    assert model.posterior(patients=rows_of(y=EVENTS)).mean() == approx(result["posterior"]["mean"])


@pytest.mark.parametrize(
    ("spec", "on_line", "message"),
    [
        (spec_of("positive", "-(y / theta)^1.5", {"y": [1, -2, 3]}), "y: -2", "undefined for this row"),
        (spec_of("real", "log(theta + y)", {"y": [7]}), "y: 7", "undefined for this row where the parameter is"),
        (spec_of("positive", "log(y) - theta * y", {"y": [1, 0, 3]}), "y: 0", "is 0 or undefined for this row"),
        (spec_of("positive", "-log(y) / 2 - theta * y", {"y": [1, 0]}), "y: 0", "is infinite for this row"),
        (spec_of("real", "theta^2 * y", {"y": [1]}), "log_density", "posterior may be improper"),
        (spec_of("real", "-log(abs(y - theta))", {"y": [0.3]}), "log_density", "cannot all be found"),
        (spec_of("positive", "-theta * y", {"y": [1]}, prior="flat"), "a:", "leave the posterior improper"),
        (spec_of("real", "-log(1 + (y - theta)^2) / 2", {"y": [1]}, prior="flat"), "a:", "posterior improper"),
        (spec_of("real", "-y^2", {"y": [1]}), "log_density", "does not depend on the parameter"),
        (spec_of("real", "-(y - floor(theta))^2", {"y": [1]}), "log_density", "cannot round"),
        (spec_of("real", "-(y - theta)^2", {"y": [1], "x": [2]}), "data", "does not use the column 'x'"),
        (spec_of("real", "-theta^2", {"theta": [1]}), "data", "is the parameter's name"),
        (spec_of("real", "__import__(theta) * y", {"y": [1]}), "log_density", "cannot read"),
        (spec_of("real", "-(y - theta)^2", {"y": [1]}, scenarios={"a": {"n": 3}}), "a:", "needs each patient's row"),
        (spec_of("real", "-(y - theta)^2", {"y": [1]}, design={"truth": {"theta": 1}}), "design", "cannot be computed"),
    ],
)
def test_a_mistake_is_refused_at_its_line(tmp_path, spec, on_line, message):
    path = tmp_path / "spec.yaml"
    YAML().dump(spec, path)
    with pytest.raises(borrowspec.SpecError, match=message) as caught:
        borrowspec.load(path)
    problem = next(problem for problem in caught.value.problems if message in problem.message)
    assert on_line in path.read_text().splitlines()[problem.at.line - 1]
