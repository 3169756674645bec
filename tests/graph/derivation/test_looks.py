"""A spec with looks gets the steps that it uses, and no others."""

import re

import pytest

import borrowspec
from borrowspec.analysis.derivation import StepOutline
from borrowspec.graph.derivation.layout import LINE, width

COUNTS = {
    "borrowspec": 1,
    "likelihood": {"binomial": {"n": 30}},
    "prior": {"beta": {"a": 1, "b": 1}},
    "success": ["P(theta > 0.2) > 0.9"],
}
DESIGN = {"design": {"truth": {"theta": 0.2}}}
EARLY_SUCCESS = {"looks": [{"size": 10, "success": ["P(theta > 0.2) > 0.99"]}]}
FORECAST = {"looks": [{"size": 10, "futility": ["predictive_success < 0.1"]}]}
RESIZE = {"looks": [{"size": 10, "resize": "20 + min(20, round(ess.moment))"}]}
OF_A_DESIGN = ["recursion", "stopping", "expected_size", "estimation", "shares"]
TWO_ARMS = {
    "borrowspec": 1,
    "parameter": {"name": "theta", "contrast": "difference"},
    "success": ["P(theta > 0) > 0.9"],
    "looks": [{"fraction": 0.5, "futility": ["predictive_success < 0.1"]}],
    "design": {"truth": {"theta": 0, "control": 0.3}},
}


def derivation_of(spec):
    return borrowspec.load(spec).derivation


@pytest.mark.parametrize(
    ("more", "names"),
    [
        (DESIGN, []),
        (EARLY_SUCCESS, ["looks"]),
        (FORECAST, ["looks", "increments", "predictive_success"]),
        (EARLY_SUCCESS | DESIGN, ["looks", "increments", *OF_A_DESIGN]),
        (RESIZE | DESIGN, ["looks", "resize", "increments", *OF_A_DESIGN]),
    ],
)
def test_only_the_steps_that_a_spec_uses_are_printed(more, names):
    assert [step.name for step in derivation_of(COUNTS | more) if step.is_about_looks] == names


def test_futility_is_printed_only_where_there_is_some_and_is_said_to_bind_only_if_it_does():
    assert "futility" not in derivation_of(COUNTS | EARLY_SUCCESS | DESIGN)["stopping"].reason
    assert "Futility is not binding" in derivation_of(COUNTS | FORECAST | DESIGN)["stopping"].reason
    binding = {"design": DESIGN["design"] | {"binding_futility": True}}
    assert "Futility is binding" in derivation_of(COUNTS | FORECAST | binding)["stopping"].reason


def test_only_the_means_that_the_design_asks_for_are_printed():
    def with_metrics(*metrics):
        return derivation_of(COUNTS | FORECAST | {"design": DESIGN["design"] | {"metrics": list(metrics)}})

    assert "estimation" not in with_metrics("success")
    assert [str(equation.lhs) for equation in with_metrics("mse")["estimation"].equations] == [r"\mathrm{MSE}"]


def test_counts_are_summed_and_estimates_are_integrated():
    estimates = COUNTS | {"likelihood": {"normal": {"sd": 1, "n": 30}}, "prior": {"normal": {"mean": 0, "sd": 1}}}
    carried = r"A_{j-1}\left(x\right) \, K_{j}\left(y \mid x\right)"
    assert (
        rf"\sum_{{x \in \mathcal{{C}}_{{j-1}}}} {carried}"
        in derivation_of(COUNTS | FORECAST | DESIGN)["recursion"].text
    )
    assert (
        rf"\int_{{\mathcal{{C}}_{{j-1}}}} {carried}" in derivation_of(estimates | FORECAST | DESIGN)["recursion"].text
    )


@pytest.mark.parametrize(
    "arm",
    [
        {"likelihood": {"binomial": {"n": 30}}, "prior": {"beta": {"a": 1, "b": 1}}},
        {"likelihood": {"normal": {"sd": 1, "n": 30}}, "prior": {"normal": {"mean": 0, "sd": 1}}},
    ],
    ids=["counts", "estimates"],
)
def test_no_formula_of_two_arms_is_wider_than_the_page(arm):
    for step in derivation_of(TWO_ARMS | {"arms": {"treatment": arm, "control": arm}}):
        for display in step.displays:
            rows = re.sub(r"\\(begin|end)\{aligned\}", "", display.latex).split(r"\\")
            assert max(width(row.replace("&", "")) for row in rows) <= LINE + 1, display.latex


def test_an_alternative_repeats_no_step_about_looks_that_reads_the_same():
    sizes = {"treatment": {"n": 20}, "control": {"n": 20}}
    normal = {"normal": {"mean": 0, "sd": 2}}
    model = borrowspec.load(
        {
            "borrowspec": 1,
            "likelihood": {"logistic": {**sizes, "intercept": normal}},
            "prior": normal,
            "success": ["P(theta > 0) > 0.9"],
            "looks": [{"fraction": 0.5, "futility": ["P(theta > 0) < 0.1"]}],
            "design": TWO_ARMS["design"],
            "alternatives": {"wald": {"likelihood": {"logistic": {**sizes, "approximation": "normal"}}}},
        }
    )
    further = StepOutline(model.trial, model.alternatives, model.derivation).further["wald"]
    assert ["empty cell" in step.reason for step in further if step.is_about_looks] == [True]
