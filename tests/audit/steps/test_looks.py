"""The equations about looks hold in every kind of trial, and give the numbers that its design reports."""

import math
from functools import cache

import pytest
from audit.audited import load
from audit.steps.printed import WITH_LOOKS, audited, failures, model_of

from borrowspec.audit.steps.looks.made_up import made_up_course
from borrowspec.audit.steps.verdicts import Examiner
from borrowspec.audit.typesetting.proofreading import Proofreader
from borrowspec.expressions.environment import quiet

RULES = """
success: [P(theta > 0.1) > 0.9]
design: {truth: {theta: 0.3}}
"""
TWO_ARMS = """
parameter: {name: theta, contrast: difference}
success: [P(theta > 0) > 0.9]
design: {truth: {theta: 0, control: 0.3}}
"""
AWKWARD = {
    "a look after every patient": RULES
    + """
likelihood: {binomial: {n: 500}}
prior: {beta: {a: 1, b: 1}}
looks: [{size: {from: 1, to: 499, steps: 499}, futility: [predictive_success < 0.01]}]
""",
    "a million patients": RULES
    + """
likelihood: {binomial: {n: 1000000}}
prior: {beta: {a: 1, b: 1}}
looks: [{fraction: 0.5, success: [mean(theta) > 0.5]}]
""",
    "counts whose factors are beyond the floats": RULES
    + """
likelihood: {poisson: {exposure: 900}}
prior: {gamma: {shape: 1, rate: 1}}
looks: [{size: [300, 450.5], futility: [predictive_success < 0.01]}]
""",
    "a look just before the end": RULES
    + """
likelihood: {normal: {se: 1.0e-6}}
prior: {normal: {mean: 0, sd: 1}}
looks: [{fraction: 0.9999, futility: [predictive_success < 0.1]}]
""",
    "estimates on a large scale": RULES
    + """
likelihood: {normal: {sd: 1.0e+7, n: 50}}
prior: {normal: {mean: 0, sd: 1.0e+8}}
looks: [{size: 20, futility: [predictive_success < 0.1]}]
""",
    "a control without patients": TWO_ARMS
    + """
arms:
  treatment: {likelihood: {normal: {sd: 1, n: 20}}, prior: {normal: {mean: 0, sd: 10}}}
  control: {likelihood: {normal: {sd: 1, n: 0}}, prior: {normal: {mean: 0, sd: 0.2}}}
looks: [{fraction: 0.5, futility: [P(theta > 0) < 0.2]}]
""",
    "a regression": """
likelihood: {logistic: {treatment: {n: 20}, control: {n: 25}, intercept: {normal: {mean: -0.5, sd: 2}}}}
prior: {normal: {mean: 0, sd: 2}}
success: [P(theta > 0) > 0.9]
looks: [{fraction: 0.5, futility: [predictive_success < 0.1]}]
design: {truth: {theta: 0, control: 0.3}}
""",
    "names that take the built-in letters": """
parameter: {name: p}
constants: {j: 1, x: 1, y: 1, n: 30, A: 1, H: 1, K: 1, R: 1, P: 1, rho: 1, kappa: 1}
likelihood: {binomial: {n: n}}
prior: {beta: {a: j * x * y * A * H, b: K * R * P * rho * kappa}}
success: [P(p > 0.1) > 0.9]
looks: [{size: 10, futility: [predictive_success < 0.1]}]
design: {truth: {p: 0.3}}
""",
}


@quiet
def verdicts_of(model, design=None, deadline=math.inf):
    """The verdicts on the displays of each step about looks. Every formula must read back."""
    derivation = model.derivation
    examiner = Examiner(model.trial, derivation, deadline, design)
    proofreader = Proofreader(derivation, model.trial.reduced)
    verdicts = {}
    for step in (step for step in derivation if step.is_about_looks):
        assert not any([proofreader.failure_in_text(step), *map(proofreader.failure_of, step.displays)])
        verdicts[step.name] = {examiner.verdict(display.statement).verdict for display in step.displays}
    return verdicts


def assert_all_hold(verdicts):
    assert set().union(*verdicts.values()) <= {"tested", "proved", "definition"}
    assert {name for name, found in verdicts.items() if "definition" in found} <= {"increments"}
    assert "tested" in verdicts["increments"]


@cache
def design_of(name):
    return model_of(name).design().to_dict()


@pytest.mark.parametrize("name", WITH_LOOKS)
def test_every_equation_holds_in_a_made_up_trial(name):
    assert_all_hold(verdicts_of(model_of(name)))


@pytest.mark.parametrize("text", AWKWARD.values(), ids=AWKWARD)
def test_the_equations_hold_in_awkward_trials(text):
    assert_all_hold(verdicts_of(load(text)))


def test_the_equations_hold_for_a_likelihood_that_the_product_lacks(overdispersed):
    model = load(f"""{RULES}
likelihood: {{overdispersed: {{subjects: 10}}}}
prior: {{log_normal: {{mean: 0, sd: 1}}}}
looks: [{{size: 4, futility: [predictive_success < 0.1]}}]
""")
    assert_all_hold(verdicts_of(model))
    assert "total number of relapses so far" in model.derivation["increments"].reason


def test_the_made_up_trial_has_the_sizes_of_the_spec():
    course = quiet(made_up_course)(model_of("one count").trial)
    assert [list(stage.sizes) for stage in course.stages] == [[8], [12], [24]]


def test_equations_that_there_was_no_time_for_are_not_checked():
    assert verdicts_of(model_of("one count"), deadline=0)["recursion"] == {"not_checked"}


@pytest.mark.parametrize("name", ["one count", "two counts", "one estimate"])
def test_the_printed_recursion_gives_the_numbers_of_the_design(name):
    verdicts = verdicts_of(model_of(name), design_of(name))
    assert verdicts["recursion"] == verdicts["stopping"] == {"evaluated"}
    assert "evaluated" in verdicts["expected_size"]


@pytest.mark.parametrize(
    ("key", "step"),
    [("success", "recursion"), ("success_ignoring_futility", "stopping"), ("expected_size", "expected_size")],
)
def test_a_design_whose_numbers_the_recursion_does_not_give_fails(key, step):
    design = design_of("one count")
    points = [point | {key: point[key] * 1.001} for point in design["points"]]
    assert "failed" in verdicts_of(model_of("one count"), design | {"points": points})[step]


def test_the_whole_audit_numbers_and_judges_the_steps_about_looks():
    model = model_of("one count")
    audit = audited(model, design_of("one count"))
    assert not failures(audit)
    assert not audit.not_checked
    assert {step.verdict for step in audit.steps if step.step == "recursion"} == {"evaluated"}
