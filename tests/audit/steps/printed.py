"""Specs that between them have every step, and ways to audit and to spoil what they print."""

import math
from dataclasses import replace
from functools import cache

import sympy as sp
from audit.audited import load

from borrowspec.analysis.derivation import StepOutline
from borrowspec.audit.steps.numbering import check_steps
from borrowspec.expressions.environment import quiet

SPECS = {
    "spike": """
hyperparameters: {k: {gamma: {shape: 3, rate: 2}, threshold: 2}, w: {beta: {a: 2, b: 3}}}
likelihood: {normal: {sd: 4, n: 16}}
prior:
  components:
    history: {role: historical, weight: w, normal: {mean: 0.5, sd: 0.4}, link: {precision: k, spike: 0.3}}
    vague: {role: protective, normal: {mean: -1, sd: 3}}
scenarios: {one: {estimate: 1.7, se: 1.3}}
""",
    "tails": """
likelihood: {normal: {se: 0.8}}
prior:
  components:
    linked: {weight: 0.4, laplace: {location: 0.3, scale: 0.5}, link: {sd: 0.7}}
    cut: {weight: 0.3, density: {variable: x, formula: exp(-x^4)}, truncate: [-0.5, 2]}
    none: {weight: 0.1, point: 0.2}
    heavy: {student_t: {df: 4, location: 0.4, scale: 2}}
scenarios: {one: {estimate: 1.1}}
""",
    "arms": """
parameter: {contrast: odds_ratio}
arms:
  treatment: {likelihood: {binomial: {n: 30}}, prior: flat}
  control:
    likelihood: {binomial: {n: 20}}
    prior: {structure: {use: empirical_bayes_power_prior, with: {events: 30, n: 100}}}
scenarios: {one: {treatment: {events: 18}, control: {events: 10}}}
""",
    "elicited": """
constants: {top: 0.6}
likelihood: {binomial: {n: 20}}
prior: {beta: {quantiles: {0.1: 0.2, 0.5: 0.3, 0.9: top}}}
scenarios: {one: {events: 7}}
""",
    "discrete": """
hyperparameters: {c: {discrete: {values: [2, 5], weights: [0.3, 0.7]}, threshold: 3}}
likelihood: {poisson: {exposure: 12}}
prior: {gamma: {shape: 3 * c, rate: c}}
""",
    "estimates": """
likelihood: {normal: {se: 0.5}}
prior:
  meta_analysis:
    studies: [{study: A, estimate: 0.1, se: 0.4}, {study: B, estimate: 0.9, se: 0.3}]
    mean: {normal: {mean: -0.5, sd: 2}}
    heterogeneity: {half_normal: {scale: 0.5}}
scenarios: {one: {estimate: 1.2}}
""",
    "counts": """
likelihood: {binomial: {n: 20}}
prior:
  meta_analysis:
    studies: [{study: A, events: 0, n: 20}, {study: B, events: 9, n: 25}]
    mean: {normal: {mean: -0.5, sd: 2}}
    heterogeneity: {discrete: {values: [0, 0.5], weights: [0.4, 0.6]}}
scenarios: {one: {events: 7}}
""",
    "meta-regression": """
likelihood: {normal: {se: 0.5}}
prior:
  meta_analysis:
    studies:
      - {study: A, dose: 1, kind: trial, estimate: -1.4, se: 0.5}
      - {study: A, dose: 3, kind: trial, estimate: 0.1, se: 0.4}
      - {study: B, dose: -1, kind: registry, estimate: -1.3, se: 0.3}
    mean: {normal: {mean: -0.5, sd: 2}}
    covariates: {dose: flat}
    heterogeneity: {by: kind, strata: {trial: {point: 0.3}, registry: {half_normal: {scale: 0.5}}}}
    current: {dose: 2, kind: trial}
scenarios: {one: {estimate: -0.2}}
""",
    "logistic": """
likelihood: {logistic: {treatment: {n: 20}, control: {n: 25}, intercept: {normal: {mean: -0.5, sd: 2}}}}
prior: flat
alternatives: {wald: {likelihood: {logistic: {treatment: {n: 20}, control: {n: 25}, approximation: normal}}}}
scenarios: {one: {treatment: {events: 12}, control: {events: 7}}}
""",
    "covariates": """
likelihood:
  logistic:
    treatment: {n: 12}
    control: {n: 12}
    intercept: {normal: {mean: -0.5, sd: 2}}
    covariates: {age: {normal: {mean: 0.4, sd: 0.8}}}
prior: {normal: {mean: 0.2, sd: 2}}
""",
    "shared sd": """
parameter: {contrast: difference}
hyperparameters: {sigma: {discrete: {values: [2, 3], weights: [0.4, 0.6]}, threshold: 2.5}}
arms:
  treatment: {likelihood: {normal: {n: 5, sd: 2 * sigma}}, prior: flat}
  control:
    likelihood: {normal: {n: 4, sd: sigma}}
    prior: {components: {history: {weight: 0.6, normal: {mean: 1, sd: 0.5}}, vague: {normal: {mean: 1, sd: sigma}}}}
scenarios: {one: {treatment: {estimate: 4, sd: 5}, control: {estimate: 2.2, sd: 2.4}}}
""",
    "reference": """
hyperparameters: {sigma: reference}
likelihood: {normal: {n: 9, sd: sigma}}
prior: flat
""",
    "declared": """
likelihood: {declared: {support: unit, data: [y], log_density: y * log(theta) + (5 - y) * log(1 - theta)}}
prior: {beta: {a: 2, b: 3}}
""",
    "intervals": """
likelihood:
  proportional_hazards: {treatment: {n: 12}, control: {n: 12}, cuts: [6], baseline: {gamma: {shape: 2, rate: 20}}}
prior: flat
""",
    "cox": """
likelihood:
  proportional_hazards:
    treatment: {n: 12}
    control: {n: 12}
    baseline: cox
    covariates: {age: {normal: {mean: 0.4, sd: 0.8}}}
prior: {normal: {mean: 0.2, sd: 2}}
""",
}

WITH_LOOKS = {
    "one count": """
likelihood: {binomial: {n: 24}}
prior: {beta: {a: 1, b: 2}}
success: [P(theta > 0.2) > 0.9]
looks: [{size: [8, 12, 16], success: [P(theta > 0.2) > 0.99], futility: [predictive_success < 0.1]}]
design: {truth: {theta: [0.2, 0.4]}}
""",
    "two counts": """
parameter: {name: ratio, contrast: ratio}
arms:
  treatment: {likelihood: {poisson: {exposure: 8}}, prior: {gamma: {shape: 1, rate: 1}}}
  control: {likelihood: {poisson: {exposure: 6}}, prior: {gamma: {shape: 4, rate: 4}}}
success: [P(ratio > 1) > 0.9]
looks:
  - size: {treatment: 4, control: 3}
    futility: [P(ratio > 1) < 0.3]
    resize: {control: "3 + min(4, max(1, round(ess.control.moment / 3)))"}
design: {truth: {ratio: [1, 2], control: 1}, worst_case: false}
""",
    "overdispersed counts": """
likelihood: {negative_binomial: {n: 8, follow_up: 0.9, dispersion: 0.3}}
prior: {log_normal: {mean: 0, sd: 1}}
success: [P(theta < 1) > 0.9]
looks: [{size: 4, success: [P(theta < 1) > 0.9], futility: [P(theta < 1) < 0.2]}]
design: {truth: {theta: [0.5, 1]}}
""",
    "one estimate": """
likelihood: {normal: {se: 0.1}}
prior: {normal: {mean: 0.1, sd: 0.5}}
success: [P(theta > 0) > 0.975]
futility: [P(theta > 0.1) < 0.2]
looks: [{fraction: [0.3, 0.7], success: [P(theta > 0) > 0.995], futility: [mean(theta) < 0]}]
design: {truth: {theta: [0, 0.25]}}
""",
    "two estimates": """
parameter: {name: delta, contrast: difference}
arms:
  treatment: {likelihood: {normal: {sd: 4, n: 40}}, prior: {normal: {mean: 0, sd: 20}}}
  control: {likelihood: {normal: {sd: 3, n: 20}}, prior: {normal: {mean: 0, sd: 1}}}
success: [P(delta > 0) > 0.975]
looks: [{fraction: 0.5, futility: [predictive_success < 0.1]}]
""",
}
"""These have every step about looks, for counts and for estimates."""

PROTOCOLS = {
    "doses": """
parameter: {name: delta, contrast: difference, benefit: higher}
arms:
  control:
    likelihood: {binomial: {n: 8}}
    prior: {components: {history: {weight: 0.7, beta: {a: 6, b: 14}}, vague: {beta: {a: 1, b: 1}}}}
  low: {likelihood: {binomial: {n: 10}}, prior: {beta: {a: 1, b: 1}}}
  middle: {likelihood: {binomial: {n: 7}}, prior: {beta: {a: 1, b: 2}}}
  high: {likelihood: {binomial: {n: 9}}, prior: {beta: {a: 1, b: 1}}}
success: [P(delta > 0) > 0.9]
scenarios: {one: {control: {events: 3}, low: {events: 4}, middle: {events: 4}, high: {events: 5}}}
design: {truth: {control: 0.3, low: 0.3, middle: 0.2, high: 0.6}, worst_case: false}
""",
    "ties": """
parameter: {name: ratio, contrast: ratio, benefit: lower}
arms:
  control: &arm
    likelihood: {poisson: {exposure: 10}}
    prior: {components: {same: {weight: 0.4, point: 1}, other: {gamma: {shape: 2, rate: 2}}}}
  low: *arm
  high: *arm
scenarios: {one: {control: {events: 11}, low: {events: 8}, high: {events: 7}}}
""",
    "three arms, one sd": """
parameter: {name: delta, contrast: difference, benefit: lower}
hyperparameters: {sigma: {gamma: {shape: 4, rate: 5}}}
arms:
  control: {likelihood: {normal: {sd: sigma, n: 6}}, prior: {normal: {mean: 1, sd: 0.5}}}
  low: {likelihood: {normal: {sd: sigma, n: 5}}, prior: {normal: {mean: 0, sd: 5}}}
  high: {likelihood: {normal: {sd: sigma, n: 5}}, prior: {normal: {mean: 0, sd: 5}}}
scenarios: {one: {control: {estimate: 0.4, sd: 2.1}, low: {estimate: 1.3, sd: 1.6}, high: {estimate: -0.9, sd: 2.6}}}
""",
    "subgroups": """
parameter: {name: theta, benefit: higher}
constants: {error: 1}
groups: {young: {}, middle: {error: 0.7}, old: {}}
hyperparameters: {mu: {normal: {mean: 0.5, sd: 2}}, tau: {half_normal: {scale: 1}}}
likelihood: {normal: {se: error}}
prior: {components: {together: {weight: 0.6, normal: {mean: mu, sd: tau}}, alone: {normal: {mean: 0.2, sd: 3}}}}
success: [P(theta > 0) > 0.9]
scenarios: {one: {young: {estimate: 1.5}, middle: {estimate: 2.1}, old: {estimate: -1.4}}}
design: {truth: {theta: 0}}
""",
}
"""These have every step about several arms or groups."""


@cache
def model_of(name):
    return load((SPECS | WITH_LOOKS | PROTOCOLS)[name])


def outline_of(model):
    return StepOutline(model.trial, model.alternatives, model.derivation)


@quiet
def audited(model, design=None):
    return check_steps(outline_of(model), model.results.main, math.inf, design)


def failures(audit):
    """The steps whose equations failed, then the formulas without a number that did."""
    steps = [step.step for step in audit.steps if step.verdict == "failed"]
    return steps + [identity.name for identity in audit.identities if identity.verdict == "failed"]


def with_right_side(equation, right):
    return (
        sp.Eq(equation.lhs, right, evaluate=False)
        if isinstance(equation, sp.Eq)
        else equation.func(equation.lhs, right)
    )


def with_equations(display, equations):
    return replace(display, statement=replace(display.statement, equations=tuple(equations)))
