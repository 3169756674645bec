"""The audit recomputes truths and design priors, however they are keyed."""

import pytest
from audit.audited import load, output_of, planted, verdicts

ARMS = """
parameter: {name: delta, contrast: %s}
arms:
  treatment: {likelihood: {binomial: {n: 8}}, prior: {beta: {a: 1, b: 1}}}
  control:
    likelihood: {binomial: {n: 4}}
    prior: {components: {old: {weight: 0.7, beta: {a: 3, b: 9}}, vague: {beta: {a: 1, b: 1}}}}
"""
DIFFERENCE = ARMS % "difference" + "derived: {loss: -100 * delta}\nsuccess: [P(delta > 0) > 0.9]\n"
ODDS = ARMS % "odds_ratio" + "derived: {log_odds: log(delta)}\nsuccess: [P(delta > 1) > 0.9]\n"
ESTIMATE = """
hyperparameters: {spread: {uniform: {lower: 0.2, upper: 0.6}}}
likelihood: {normal: {se: 0.5}}
prior: {normal: {mean: 0.4, sd: 0.3}, link: {sd: spread, spike: 0.5}}
derived: {ratio: exp(-theta)}
success: [P(theta > 0) > 0.9]
"""
LOOKS = DIFFERENCE + "looks: [{fraction: 0.5, futility: [P(delta > 0) < 0.8]}]\n"
STUDIES = "[{study: A, events: 5, n: 20}, {study: B, events: 9, n: 30}]"
POOLED = (
    f"{{meta_analysis: {{studies: {STUDIES}, mean: {{normal: {{mean: 0, sd: 2}}}}, heterogeneity: {{point: 0.3}}}}}}"
)


def assert_all_agree(spec, request, part, count):
    model = load(f"{spec}design: {{{request}}}")
    found = verdicts(model, output_of(model), f"design.{part}")
    assert {path: item for path, item in found.items() if item.get("verdict") != "agrees"} == {}
    assert len(found) >= count


@pytest.mark.parametrize(
    ("spec", "truth"),
    [
        (DIFFERENCE, "[{control: 0.2, treatment: [0.2, 0.5]}, {loss: [-30, 0], control: 0.3}]"),
        (ODDS, "[{treatment: [0.2, 0.5], control: 0.2}, {log_odds: [0, 1], control: 0.3}]"),
        (ESTIMATE, "{ratio: [0.3, 0.5, 1, 2]}"),
    ],
)
def test_truths(spec, truth):
    assert_all_agree(spec, f"truth: {truth}, metrics: [success]", "points", 8)


@pytest.mark.parametrize(
    ("spec", "belief"),
    [
        (DIFFERENCE, "treatment: prior, control: prior"),
        (DIFFERENCE, "loss: {normal: {mean: -30, sd: 30}}, control: prior/old"),
        (DIFFERENCE, f"treatment: {{point: 0.4}}, control: {POOLED}"),
        (ODDS, "log_odds: {normal: {mean: 1, sd: 1}}, control: prior/old"),
        (ESTIMATE, "theta: prior/slab"),
        (ESTIMATE, "ratio: {normal: {mean: 0.6, sd: 0.3}}"),
        (LOOKS, "treatment: {beta: {a: 3, b: 3}}, control: prior/old"),
    ],
)
def test_design_priors(spec, belief):
    assert_all_agree(spec, f"priors: {{belief: {{{belief}}}}}", "design_priors", 6)


def test_a_wrong_assurance_is_found():
    model = load(ESTIMATE + "design: {priors: {belief: {theta: prior/spike}}}")
    wrong = model.design()["assurance"]["belief"] + 1e-4
    assert planted(model, "design.assurance.belief", wrong)["design.assurance.belief"]["verdict"] == "differs"
