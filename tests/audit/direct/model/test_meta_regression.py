"""The audit of meta-regressions and strata passes right numbers, and finds wrong ones."""

import copy
from functools import cache

import pytest
from audit.audited import load, verdicts

HISTORY = "prior.meta_analyses.0"
ESTIMATES = """
likelihood: {normal: {se: 0.4}}
prior:
  meta_analysis:
    studies:
      - {study: A, year: 2011, kind: trial, estimate: -0.6, se: 0.35}
      - {study: A, year: 2013, kind: trial, estimate: -1.3, se: 0.3}
      - {study: B, year: 2012, kind: registry, estimate: 0.4, se: 0.3}
      - {study: C, year: 2016, kind: trial, estimate: -0.5, se: 0.25}
      - {study: D, year: 2018, kind: registry, estimate: -1.6, se: 0.4}
    mean: flat
    covariates: {year: {normal: {mean: 0, sd: 0.5}}}
    heterogeneity: {by: kind, strata: {registry: {half_normal: {scale: 1}}, trial: {half_normal: {scale: 0.25}}}}
    current: {year: 2019, kind: trial}
success: [P(theta < 0) > 0.975]
scenarios: {new: {estimate: -0.7}}
"""
COUNTS = """
likelihood: {binomial: {n: 30}}
prior:
  meta_analysis:
    studies:
      - {study: A, dose: 0, events: 9, n: 60}
      - {study: A, dose: 1, events: 21, n: 64}
      - {study: B, dose: 0, events: 17, n: 75}
      - {study: C, dose: 2, events: 40, n: 98}
    mean: {normal: {mean: 0, sd: 2}}
    covariates: {dose: {normal: {mean: 0, sd: 1}}}
    heterogeneity: {half_normal: {scale: 0.4}}
    current: {dose: 1}
success: [P(theta < 0.4) > 0.9]
scenarios: {new: {events: 8}}
"""


@cache
def analysed(text):
    model = load(text)
    return model, model.analyze(leave_out=text == ESTIMATES).to_dict()


def outcomes(found):
    return {quantity: item.get("verdict") for quantity, item in found.items()}


def numbers_in(node, factor):
    """The same part of an output, with each number multiplied."""
    if isinstance(node, dict):
        return {key: numbers_in(child, factor) for key, child in node.items()}
    if isinstance(node, list):
        return [numbers_in(child, factor) for child in node]
    return node * factor if isinstance(node, float) else node


@pytest.mark.parametrize("text", [ESTIMATES, COUNTS], ids=["estimates", "counts"])
def test_every_number_of_the_history_and_the_posterior_is_recomputed_and_agrees(text):
    found = outcomes(verdicts(*analysed(text), (HISTORY, "results.new.posterior.m", "results.new.criteria")))

    assert {f"{HISTORY}.mean.sd", f"{HISTORY}.studies.1.shrunken.upper", "results.new.posterior.mean"} <= found.keys()
    assert set(found.values()) == {"agrees"}


@pytest.mark.parametrize(
    ("part", "factor"),
    [("mean", 1.0001), ("coefficients", 1.0001), ("strata", 1.0001), ("studies", 1.05), ("left_out", 1.01)],
)
def test_planted_numbers_differ(part, factor):
    model, output = analysed(ESTIMATES)
    output = copy.deepcopy(output)
    history = output["prior"]["meta_analyses"][0]
    history[part] = numbers_in(history[part], factor)

    found = outcomes(verdicts(model, output, f"{HISTORY}.{part}"))

    lower_ends = [verdict for quantity, verdict in found.items() if quantity.endswith(".lower")]
    assert lower_ends
    assert set(lower_ends) == {"differs"}


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("current: {year: 2019", "current: {year: 2018"),
        ("2019, kind: trial", "2019, kind: registry"),
        ("study: A, year: 2013", "study: E, year: 2013"),
    ],
    ids=["covariate", "stratum", "rows taken apart"],
)
def test_the_results_of_another_model_differ(right, wrong):
    output = load(ESTIMATES.replace(right, wrong)).analyze().to_dict()

    found = verdicts(load(ESTIMATES), output, "results.new.posterior.mean")["results.new.posterior.mean"]

    assert (found["verdict"], found["decisive"]) == ("differs", True)


def test_a_misread_prior_keeps_the_covariates_and_the_strata():
    def claim(right, wrong):
        value = load(ESTIMATES.replace(right, wrong)).analyze()["results"]["new"]["posterior"]["mean"]
        return {"quantity": "results.new.posterior.mean", "value": f"{value:.6f}"}

    claims = [claim("sd: 0.5", "variance: 0.5")]
    findings = load(ESTIMATES).audit({"borrowspec": 1, "claims": claims}, seconds=0).to_dict()

    assert "the prior of the coefficient of 'year'" in findings["claims"][0]["explanation"]
