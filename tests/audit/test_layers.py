"""An audit passes only if every decisive number was recomputed, however busy the machine is."""

import itertools
import time

import pytest
from audit.audited import NORMAL, PRESSURE, agreeing, differing, load

from borrowspec.audit import recomputation

DESIGN = PRESSURE + "design: {truth: {theta: {from: 5, to: 15, steps: 41}}, metrics: [success]}"
LOGISTIC = """
likelihood: {logistic: {treatment: {n: 6}, control: {n: 5}, %s}}
prior: {normal: {mean: 0.5, sd: 1}}
success: [P(theta > 0) > 0.8]
design: {truth: {theta: [1], control: [0.4]}, metrics: [success]}
"""
TWO_ARMS = """
arms:
  treatment: {likelihood: %(likelihood)s, prior: %(prior)s}
  control: {likelihood: %(likelihood)s, prior: %(prior)s}
success: [P(theta > 0) > 0.5]
scenarios: {s: {interim: true, treatment: %(treatment)s, control: %(control)s}}
"""
REACHED = {
    "flat prior": (NORMAL + "prior: flat", "results.far.posterior.lower"),
    "improper gamma": (
        "likelihood: {poisson: {exposure: 3}}\nscenarios: {s: {events: 0}}\n"
        "prior: {structure: {use: power_prior, with: {power: 0, events: 5, exposure: 4}}}",
        "results.s.posterior.upper",
    ),
    "improper beta": (
        "likelihood: {binomial: {n: 9}}\nprior: flat\nscenarios: {s: {events: 1}}",
        "results.s.log_predictive",
    ),
    "known mean": (
        "likelihood: {normal: {se: 0.3}}\nprior: {meta_analysis: {mean: {point: 0.5}, heterogeneity: {point: 0.4},"
        " studies: [{study: A, estimate: 0.4, se: 0.3}, {study: B, estimate: 1.1, se: 0.4}]}}",
        "prior.meta_analyses.0.studies.1.shrunken.mean",
    ),
    "bounded mean": (
        "likelihood: {normal: {se: 0.3}}\nprior: {meta_analysis: {mean: {uniform: {lower: 0, upper: 0.6}}, studies:"
        " [{study: A, estimate: 0.4, se: 0.3}, {study: B, estimate: 1.1, se: 0.4}], heterogeneity: {point: 0.2}}}",
        "prior.meta_analyses.0.studies.1.shrunken.mean",
    ),
    "truncation given a random mean": (
        NORMAL
        + "hyperparameters: {m: {normal: {mean: 0, sd: 1}}}\nprior: {normal: {mean: m, sd: 1}, truncate: [0, 2]}",
        "results.near.posterior.mean",
    ),
    "empirical Bayes from a power of 0": (
        NORMAL + "prior: {structure: {use: empirical_bayes_power_prior, with: {estimate: 1, se: 0.2}}}",
        "results.far.posterior.mean",
    ),
    "heavy-tailed location": (
        NORMAL + "hyperparameters: {m: {cauchy: {location: 0, scale: 1}}}\nprior: {cauchy: {location: m, scale: 1}}",
        "results.near.posterior.mean",
    ),
    "solved size": (
        "constants: {size: 20}\nlikelihood: {binomial: {n: size}}\nprior: {beta: {a: 1, b: 1}}\n"
        "success: [P(theta > 0.2) > 0.9]\n"
        "design: {solve: {n: {vary: size, within: [5, 40], power: 0.8, truth: {theta: [0.4, 0.5]}}}}",
        "design.solve.n.achieved",
    ),
    "density at the end of the range": (
        "likelihood: {poisson: {exposure: 9}}\nprior: {normal: {mean: 1, sd: 1}, truncate: [0, inf]}",
        "prior.ess.elir_rbest",
    ),
    "hyperparameter with a variance only after the data": (
        NORMAL + "hyperparameters: {v: {inverse_gamma: {shape: 2, scale: 1}}}\nprior: {normal: {mean: 0, variance: v}}",
        "results.near.hyperparameters.v.variance",
    ),
    "sum that underflows under conflict": (
        "likelihood: {normal: {se: 0.1}}\nscenarios: {s: {estimate: 60}}\n"
        "prior: {density: {variable: x, formula: exp(-x^2) + exp(-(x - 1)^2)}}",
        "results.s.posterior.mean",
    ),
    "median in a gap": (
        "likelihood: {normal: {se: 1}}\nscenarios: {s: {estimate: 0}}\nprior: {components: "
        "{a: {weight: 0.5, uniform: {lower: -2, upper: -1}}, b: {uniform: {lower: 1, upper: 2}}}}",
        "results.s.posterior.median",
    ),
    "logistic forecast": (
        LOGISTIC % "intercept: {normal: {mean: 0, sd: 2}}"
        + "scenarios: {s: {interim: true, treatment: {events: 2, n: 3}, control: {events: 1, n: 3}}}",
        "results.s.predictive_success",
    ),
    "empty cells": (LOGISTIC % "approximation: normal", "design.points.0.success"),
    "forecast of two estimates": (
        TWO_ARMS
        % {
            "likelihood": "{normal: {sd: 2, n: 20}}",
            "prior": "{normal: {mean: 0, sd: 3}}",
            "treatment": "{estimate: 1, sd: 3, n: 10}",
            "control": "{estimate: 0.5, n: 15}",
        },
        "results.s.predictive_success",
    ),
    "forecast of two counts that can tie": (
        TWO_ARMS
        % {
            "likelihood": "{binomial: {n: 12}}",
            "prior": "{beta: {a: 1, b: 1}}",
            "treatment": "{events: 3, n: 6}",
            "control": "{events: 3, n: 6}",
        },
        "results.s.predictive_success",
    ),
    "tipping in a count": (
        "constants: {size: 20}\nlikelihood: {binomial: {n: 2 * size}}\nprior: {beta: {a: 1, b: 1}}\n"
        "success: [P(theta > 0.2) > 0.9]\nscenarios: {s: {events: 10}}\nsensitivity: {size: [10, 40]}",
        "results.s.tipping.size.0",
    ),
    "weight and shape apart": (
        NORMAL + "hyperparameters: {w: {beta: {a: 2, b: 3}}, k: {gamma: {shape: 3, rate: 1}}}\n"
        "prior: {components: {a: {weight: w, normal: {mean: 1, precision: k}}, b: {normal: {mean: 0, sd: 5}}}}",
        "results.near.hyperparameters.w.mean",
    ),
}


@pytest.mark.parametrize(("text", "quantity"), REACHED.values(), ids=REACHED)
def test_the_audit_reaches_and_passes(text, quantity):
    findings = load(text).audit().to_dict()
    assert differing(findings) == []
    assert findings["outcome"] == "passed"
    assert quantity in agreeing(findings)


def test_without_any_work_for_side_results_the_decisive_numbers_are_still_checked(monkeypatch):
    for name in ("STAGE_WORK", "SEARCH_WORK"):
        monkeypatch.setattr(recomputation, name, 0)
    findings = load(DESIGN).audit().to_dict()
    assert findings["passed"]
    checked = agreeing(findings)
    assert {f"design.points.{i}.success" for i in range(0, 41, 5)} <= checked
    ends = ("posterior.lower", "components.weak.posterior_weight", "criteria.0.probability", "success")
    assert {f"results.{name}.{end}" for name in ("moderate", "v1.2") for end in ends} <= checked
    assert "design.points.1.success" in {item["quantity"] for item in findings["not_checked"]}


def test_the_findings_do_not_depend_on_the_clock(monkeypatch):
    monkeypatch.setattr(recomputation, "STAGE_WORK", 1e6)
    claims = {"borrowspec": 1, "claims": [{"quantity": "results.moderate.posterior.mean", "value": "11.2345"}]}
    idle = load(DESIGN).audit(claims).to_dict()
    monkeypatch.setattr(time, "process_time", itertools.count(step=1000.0).__next__)
    assert load(DESIGN).audit(claims).to_dict() == idle
    assert any("work allowed" in item["reason"] for item in idle["not_checked"])
