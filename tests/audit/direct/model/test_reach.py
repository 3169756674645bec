"""Models that a plain grid cannot hold. The audit must confirm the product's mean, and find an error in its sd."""

import numpy as np
import pytest
from audit.audited import differing, load, planted, verdicts
from scipy import special, stats

from borrowspec.audit.direct.integration.effort import Effort
from borrowspec.audit.direct.model import contrasts
from borrowspec.audit.direct.model.priors.reading import GraphReader
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.expressions.environment import quiet

ESTIMATE = "likelihood: {normal: {sd: 4, n: 16}}\nscenarios: {a: {estimate: 1.3}}\n", {"estimate": 1.3}
COUNT = "likelihood: {binomial: {n: 30}}\nscenarios: {a: {events: 9}}\n", {"events": 9}
MU, SCALE = "mu: {normal: {mean: 0, sd: 2}}", "s: {half_normal: {scale: 1}}"
THREE_POWERS = "beta: {a: 1 + 10*a + 20*b + 5*c, b: 1 + 30*a + 5*b + 40*c}"


def each_of_three(prior):
    return ", ".join(f"{name}: {prior}" for name in "abc")


MODELS = {
    "t with uncertain location and scale": (ESTIMATE, f"{MU}, {SCALE}", "student_t: {df: 3, location: mu, scale: s}"),
    "moving corner": (ESTIMATE, MU, "laplace: {location: mu, scale: 0.05}"),
    "moving end": (ESTIMATE, "h: {gamma: {shape: 3, rate: 1}}", "uniform: {lower: 0, upper: h}"),
    "moving truncation": (ESTIMATE, MU, "normal: {mean: 0, sd: 1}, truncate: [mu, inf]"),
    "mean that sets the sd": (ESTIMATE, "m: {gamma: {shape: 4, rate: 2}}", "normal: {mean: m, sd: 0.02 * m}"),
    "three hyperparameters": (COUNT, each_of_three("{beta: {a: 4, b: 4}}"), THREE_POWERS),
    "three estimates": (COUNT, each_of_three("{maximize: {lower: 0, upper: 1}}"), THREE_POWERS),
    "tail to a logit of millions": (
        ("likelihood: {binomial: {n: 1}}\nscenarios: {a: {events: 1}}\n", {"events": 1}),
        "s: {inverse_gamma: {shape: 0.7, scale: 0.09}}",
        "logit_normal: {mean: -1.3, sd: s}",
    ),
    "estimates of which one is level at its bound": (
        ESTIMATE,
        "m: {maximize: {lower: -1, upper: 0.1}}, t: {maximize: {lower: 0, upper: 3}}",
        "normal: {mean: m, variance: 0.1 + t^2}",
    ),
    "vague precision without events": (
        ("likelihood: {binomial: {n: 30}}\nscenarios: {a: {events: 0}}\n", {"events": 0}),
        "k: {gamma: {shape: 0.001, rate: 0.001}}",
        "logit_normal: {mean: 0, sd: 0.3}, link: {precision: k}",
    ),
    "link around an uncertain scale": (ESTIMATE, SCALE, "laplace: {location: 0, scale: s}, link: {sd: 0.3}"),
    "link around two peaks": (
        ESTIMATE,
        "",
        "density: {variable: x, formula: exp(-(x - 2)^2 / 0.02) + exp(-x^2 / 2)}, link: {sd: 0.1}",
    ),
}


def with_hyperparameters(trial, hyperparameters, prior):
    declared = f"hyperparameters: {{{hyperparameters}}}\n" if hyperparameters else ""
    return load(f"{trial[0]}{declared}prior: {{{prior}}}")


@pytest.mark.parametrize(("trial", "hyperparameters", "prior"), MODELS.values(), ids=MODELS)
def test_the_mean_is_confirmed_and_an_error_in_the_sd_is_found(trial, hyperparameters, prior):
    model = with_hyperparameters(trial, hyperparameters, prior)
    posterior = model.posterior(**trial[1])
    reported = {"mean": float(posterior.mean()), "sd": float(posterior.std()) * (1 + 5e-5)}
    found = verdicts(model, {"results": {"a": {"posterior": reported}}})
    assert [item.get("verdict") for item in found.values()] == ["agrees", "differs"]


@quiet
def coarse_posterior(model):
    trial = DirectTrial(model.plan.main, GraphReader(Effort(False)))
    return trial.posterior(trial.data(model.plan.main.scenarios["a"]))


def test_a_truncated_normal_with_an_uncertain_mean_matches_a_plain_sum():
    model = with_hyperparameters(ESTIMATE, MU, "normal: {mean: mu, sd: 0.02}, truncate: [0, inf]")
    mu = np.linspace(-16, 16, 64_001)
    variance = 1 / (1 + 0.02**-2)
    centre, sd = variance * (1.3 + mu / 0.02**2), np.sqrt(variance)
    log_kept = special.log_ndtr(centre / sd)
    logs = stats.norm.logpdf(mu, 0, 2) + stats.norm.logpdf(1.3, mu, np.hypot(1, 0.02))
    masses = special.softmax(logs + log_kept - special.log_ndtr(mu / 0.02))
    means = centre + sd * np.exp(stats.norm.logpdf(centre / sd) - log_kept)
    assert coarse_posterior(model).moments[0] == pytest.approx(masses @ means, abs=1e-6)


def test_a_chain_of_uncertain_means_adds_their_variances():
    chain = "top: {normal: {mean: 0, sd: 10}}, mu: {normal: {mean: top, sd: 0.1}}"
    variance = 1 / (1 + 1 / (10**2 + 0.1**2 + 0.05**2))
    found = coarse_posterior(with_hyperparameters(ESTIMATE, chain, "normal: {mean: mu, sd: 0.05}")).moments
    assert found == pytest.approx((1.3 * variance, variance), abs=1e-6)


def test_the_posterior_of_an_uncertain_mean_is_checked():
    model = with_hyperparameters(ESTIMATE, MU, "normal: {mean: mu, sd: 0.01}")
    quantity = "results.a.hyperparameters.mu.mean"
    finding = planted(model, quantity, 1.04)[quantity]
    assert finding["verdict"] == "differs"
    assert finding["recomputed"] == pytest.approx(1.3 * 4 / (4 + 1 + 0.01**2), abs=1e-8)


def test_thinned_nodes_keep_the_moments_of_a_contrast(monkeypatch):
    monkeypatch.setattr(contrasts, "_MOST_NODES", 150)
    arm = "{likelihood: {normal: {se: 1}}, prior: {normal: {mean: 0, sd: 1}}}"
    data = "{treatment: {estimate: 2}, control: {estimate: 1}}"
    model = load(f"arms: {{treatment: {arm}, control: {arm}}}\nscenarios: {{a: {data}}}")
    x, masses = quiet(coarse_posterior(model).nodes)()
    assert len(x) <= 150**2
    assert masses @ np.exp(x) == pytest.approx(np.exp(0.5 + 1 / 2), rel=1e-5)


OVERDISPERSED_PRIORS = {
    "mixture": "components: {h: {role: historical, weight: 0.7, gamma: {shape: 12, rate: 10}},"
    " v: {role: protective, log_normal: {mean: 0, sd: 1.5}}}",
    "heavy tail": "half_cauchy: {scale: 1}",
    "meta-analysis": "meta_analysis: {studies: [{study: A, relapses: 30, subjects: 25}, {study: B, relapses: 0,"
    " subjects: 4}], mean: {point: 0.2}, heterogeneity: {point: 0.4}}",
}


@pytest.mark.parametrize("prior", OVERDISPERSED_PRIORS.values(), ids=OVERDISPERSED_PRIORS)
def test_a_declared_likelihood_is_audited_with_no_code_of_its_own(overdispersed, prior):
    model = load(
        f"likelihood: {{overdispersed: {{subjects: 3}}}}\nscenarios: {{a: {{relapses: 7}}}}\nprior: {{{prior}}}"
    )
    findings = model.audit().to_dict()
    assert differing(findings) == []
    checked = {item["quantity"] for item in findings["recomputed"]}
    wanted = ("posterior.sd", "conflict.above", "posterior.ess.elir", "posterior.ess.moment")
    assert {f"results.a.{quantity}" for quantity in wanted} <= checked
