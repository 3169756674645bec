"""Valid specs at which both of the audit's grids could share one error."""

import numpy as np
import pytest
from audit.audited import differing, load, output_of, planted, verdicts
from scipy import special, stats

from borrowspec.audit.direct.integration.effort import Effort
from borrowspec.audit.direct.model.priors.reading import GraphReader
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.expressions.environment import quiet

CONFLICT = """
likelihood: {binomial: {n: 100}}
hyperparameters: {m: {beta: {a: 10, b: 90}}, k: {gamma: {shape: 20, rate: 0.1}}}
prior: {beta: {mean: m, n: k}}
scenarios: {a: {events: 95}}
"""
MILLIONS = """
likelihood: {binomial: {n: 10000000}}
prior: {components: {a: {weight: 1e-12, beta: {a: 5e6, b: 5e6}}, b: {beta: {a: 1e-3, b: 1e3}}}}
scenarios: {a: {events: 5000000}}
"""


def test_hyperparameters_are_followed_far_into_their_priors_tails():
    m, k = special.expit(np.linspace(-6, 3, 301))[:, None], np.exp(np.linspace(-3, 7, 301))
    masses = stats.beta.pdf(m, 10, 90) * m * (1 - m) * stats.gamma.pdf(k, 20, scale=10) * k
    masses *= stats.betabinom.pmf(95, 100, m * k, (1 - m) * k)
    findings = load(CONFLICT).audit().to_dict()
    recomputed = {own["quantity"]: own["recomputed"] for own in findings["recomputed"]}
    mean = (masses * (m * k + 95) / (k + 100)).sum() / masses.sum()
    assert recomputed["results.a.posterior.mean"] == pytest.approx(mean, abs=1e-7)
    assert differing(findings) == []


@quiet
def test_a_posterior_pressed_against_a_bound_keeps_its_tiny_variance():
    analysis = load("""
likelihood: {poisson: {exposure: 5472000}}
prior: {uniform: {lower: 18.7689, upper: 7571.91}}
scenarios: {a: {events: 4000}}
""").plan.main
    trial = DirectTrial(analysis, GraphReader(Effort(True)))
    variance = trial.posterior(trial.data(analysis.scenarios["a"])).moments[1]
    # By mpmath at 40 digits.
    assert variance == pytest.approx(3.339962973e-14, rel=1e-6, abs=0)


def test_a_remote_boundary_is_not_split_by_rounding():
    model = load("""
likelihood: {normal: {se: 1}}
prior: {components: {a: {weight: 0.5, normal: {mean: 0, sd: 0.001}}, b: {normal: {mean: 0, sd: 0.002}}}}
success: [P(1 < theta < 2) > 0.9]
design: {truth: {theta: [1]}}
""")
    found = verdicts(model, output_of(model), "design.boundary.intervals")
    assert found["design.boundary.intervals.length"]["recomputed"] == 1
    assert all(item.get("verdict") != "differs" for item in found.values())


@pytest.mark.parametrize(
    ("mean", "heterogeneity", "verdict"),
    [
        ("{point: 0.3}", "{half_normal: {scale: 0.5}}", "agrees"),
        ("{point: 0.3}", "{point: 0.5}", "differs"),
        ("flat", "{half_normal: {scale: 0.5}}", "differs"),
    ],
)
def test_a_null_morita_size_is_right_only_at_a_spike(mean, heterogeneity, verdict):
    studies = "[{study: a, estimate: 0.2, se: 0.3}, {study: b, estimate: 0.5, se: 0.3}]"
    prior = f"{{meta_analysis: {{studies: {studies}, mean: {mean}, heterogeneity: {heterogeneity}}}}}"
    model = load("likelihood: {normal: {sd: 2, n: 40}}\nprior: " + prior)
    assert planted(model, "prior.ess.morita", None)["prior.ess.morita"]["verdict"] == verdict


def test_rounding_in_the_audit_raises_no_alarm():
    findings = load(MILLIONS).audit().to_dict()
    assert differing(findings) == []
    # The posterior is Beta(1e7, 1e7).
    assert output_of(load(MILLIONS))["results"]["a"]["posterior"]["ess"]["morita"] == pytest.approx(2e7, rel=1e-4)


@pytest.mark.parametrize(
    ("event", "ends"), [("0 < d < 1", (0, 1)), ("0 <= d < 1", (-np.inf, 1)), ("d <= 0", (-np.inf, 0))]
)
@quiet
def test_an_event_ends_at_the_right_side_of_a_flat_stretch(event, ends):
    analysis = load(f"""
likelihood: {{normal: {{se: 1}}}}
prior: {{normal: {{mean: -3, sd: 1}}}}
derived: {{d: theta}}
probabilities: {{p: {event}}}
scenarios: {{a: {{estimate: 3.5}}}}
""").plan.main
    trial = DirectTrial(analysis, GraphReader(Effort(True)))
    trial.derived = lambda _: lambda x: np.maximum(x, 0)
    found = trial.probability(analysis.probabilities["p"], trial.posterior(trial.data(analysis.scenarios["a"])))
    assert found == pytest.approx(np.diff(stats.norm.cdf(ends, 0.25, 0.5**0.5))[0], abs=1e-8)


def test_the_error_of_a_priors_table_is_not_taken_for_remote_mass():
    model = load("""
likelihood: {binomial: {n: 631}}
hyperparameters: {h: {exponential: {rate: 0.001418}}}
prior: {logit_normal: {mean: -1.6774, precision: 1039}, truncate: [0.115756, 0.124913], link: {precision: h}}
scenarios: {a: {events: 631}}
""")
    quantity = "results.a.posterior.mean"
    assert verdicts(model, output_of(model), quantity)[quantity].get("verdict") == "agrees"


def test_a_null_prior_mean_differs_unless_a_diagnostic_says_that_it_is_withheld():
    model = load("likelihood: {normal: {se: 1}}\nprior: {normal: {mean: 0, sd: 1}}\nscenarios: {a: {estimate: 1}}")
    output = output_of(model)
    output["prior"]["mean"] = output["results"]["a"]["posterior"]["mean"] = None
    assert verdicts(model, output, "prior.mean")["prior.mean"]["verdict"] == "differs"

    output["diagnostics"] = [{"code": "remote_tails", "fields": {"distribution": {"stage": "prior"}}}]
    assert "withheld" in verdicts(model, output, "prior.mean")["prior.mean"]["reason"]
    assert verdicts(model, output, "results.a.posterior.mean")["results.a.posterior.mean"]["verdict"] == "differs"
