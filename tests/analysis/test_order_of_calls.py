"""No digit depends on what was asked before, of the same model or of another."""

import json

import numpy as np
import pytest
from numeric_specs import spec_of
from scipy import stats

import borrowspec

SPECS = {
    "meta-analysis in one of two arms": """
        parameter: {name: delta, contrast: difference}
        arms:
          treatment: {likelihood: {binomial: {n: 12}}, prior: {beta: {a: 1, b: 1}}}
          control:
            likelihood: {binomial: {n: 6}}
            prior:
              meta_analysis:
                studies: [{study: A, events: 23, n: 107}, {study: B, events: 12, n: 44}, {study: C, events: 19, n: 51}]
                mean: {normal: {mean: 0, sd: 2}}
                heterogeneity: {half_normal: {scale: 0.5}}
        success: [P(delta > 0) > 0.9]
        scenarios: {only: {treatment: {events: 8}, control: {events: 1}}}
        design: {truth: {control: [0.25], delta: [0, 0.4]}, metrics: [success]}
    """,
    "heavy tails under a random link": """
        hyperparameters: {tau: {half_normal: {scale: 0.5}}}
        likelihood: {normal: {se: 0.6}}
        prior: {student_t: {df: 4, location: 1, scale: 0.3}, link: {sd: tau}}
        success: [P(theta > 0) > 0.975]
        scenarios: {only: {estimate: 0.7}}
        design: {truth: {theta: [0, 1]}, metrics: [success]}
    """,
}
DATA = {
    "meta-analysis in one of two arms": {"treatment": {"events": [0, 12]}, "control": {"events": [6, 0]}},
    "heavy tails under a random link": {"estimate": [-9, 0.7, 40]},
}


def digits(name, calls, folder):
    """Each call's output as text, from one model that is asked in this order."""
    model = borrowspec.load(spec_of(SPECS[name]))
    actions = {
        "analyze": lambda: json.dumps(model.analyze().to_dict()),
        "design": lambda: json.dumps(model.design().to_dict()),
        "posterior": lambda: repr(np.ravel(model.posterior(**DATA[name]).cdf(0.1)).tolist()),
        "prior": lambda: repr(model.prior.pdf(np.linspace(-0.9, 0.9, 7)).tolist()),
        "report": lambda: model.report(folder / "plan.md", sections=["results"]).read_text("utf-8"),
    }
    return {call: actions[call]() for call in calls}


CALLS = ["analyze", "design", "posterior", "prior", "report"]


@pytest.mark.parametrize("name", SPECS)
def test_the_order_of_calls_changes_no_digit(name, tmp_path):
    assert digits(name, CALLS, tmp_path) == digits(name, CALLS[::-1], tmp_path)


def test_two_models_side_by_side_leave_each_other_alone():
    spec = spec_of(SPECS["heavy tails under a random link"])
    alone = borrowspec.load(spec).analyze().to_dict()
    model, other = borrowspec.load(spec), borrowspec.load(spec | {"scenarios": {"only": {"estimate": -30}}})
    assert other.analyze()["results"] != alone["results"]
    assert model.analyze().to_dict() == alone


def test_each_step_of_a_sensitivity_analysis_has_its_own_tails():
    """A step reuses a component's tails only if neither the component nor the data have changed."""
    spec = spec_of("""
        constants: {w: 0.5, a: 4, y: 6}
        likelihood: {binomial: {n: 20}}
        prior: {components: {history: {weight: w, beta: {a: a, b: 16}}, flat: {beta: {a: 1, b: 1}}}}
        scenarios: {only: {events: y}}
        sensitivity: {w: [0.2, 0.9], a: [2, 8], y: [1, 12]}
    """)
    for constant, points in borrowspec.load(spec).analyze()["sensitivity"].items():
        for point in points:
            w, a, y = (spec["constants"] | {constant: point["value"]}).values()
            expected = w * stats.betabinom(20, a, 16).cdf(y) + (1 - w) * (y + 1) / 21
            assert point["results"]["only"]["conflict"]["below"] == pytest.approx(expected)
