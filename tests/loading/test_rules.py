"""Looks and rules that cannot be meant are refused as the spec is read, at their own line."""

import pytest
from typed_specs import problems, saved

import borrowspec

HEAD = """borrowspec: 1
parameter: {name: p, benefit: higher}
constants: {n: 40}
likelihood: {binomial: {n: n}}
prior: {beta: {a: 1, b: 1}}
success: [P(p > 0.2) > 0.9]
looks:
  - size: 20
"""
FUTILITY = "    futility: [P(p > 0.2) < 0.1]\n"
SOLVE = "design:\n  truth: {p: [0.4]}\n  solve:\n    size: {vary: n, within: [10, %d], power: 0.8, truth: {p: 0.4}}\n"

MISTAKES = [
    ("    success: [P(p < 0.2) > 0.9]\n", 9, "asks for lower values"),
    ("    success: [mean(p) < 0.2]\n", 9, "asks for lower values"),
    ("    success: [predictive_success < 0.9]\n", 9, "where success is unlikely"),
    ("    futility: [predictive_success > 0.1]\n", 9, "overwhelming benefit"),
    ("    futility: [P(p < 0.2) < 0.1]\n", 9, "overwhelming benefit"),
    ("    futility: [predictive_success < 5]\n", 9, "threshold"),
    ("    futility: [predictive_success < 3 * look.fraction]\n", 9, "compares with 1.5"),
    ("    futility: [P(p > 3 * look.fraction) < 0.1]\n", 9, "impossible"),
    ("    futility: [mean(p) < 30]\n", 9, "certain"),
    ("    resize: 15\n", 9, "below the look's own 20"),
    (FUTILITY + "alternatives:\n  small: {constants: {n: 18}}\n", 8, "not below the planned 18"),
    (FUTILITY + "sensitivity: {n: [20, 60]}\n", 10, "with n = 20, look 1 has a size of 20"),
    (FUTILITY + SOLVE % 20, 13, "no value of 'n' in this range lets the looks"),
    (
        "    futility: [P(p > 0.2) < 1.5 * look.fraction]\nscenarios:\n  late: {look: 1, events: 3, n: 30}\n",
        11,
        "fail at the size of these data",
    ),
]


@pytest.mark.parametrize(("rest", "line", "words"), MISTAKES)
def test_a_mistake_in_a_look_is_refused_at_its_line(tmp_path, rest, line, words):
    (problem,) = problems(saved(tmp_path, HEAD + rest))
    assert problem.at.line == line and words in problem.message


@pytest.mark.parametrize(
    "rest",
    [
        "    futility: [P(p > 0.1) > 0.5, P(p > 0.3) < 0.1]\n",
        "    success: [P(p > 0.2) > 0.99]\n    futility: [P(p > 0.2) > 0.5]\n",
        "    futility: [P(p > 0.2) < look.fraction]\nscenarios:\n  late: {look: 1, events: 3, n: 30}\n" + SOLVE % 90,
    ],
)
def test_a_rule_that_may_be_meant_is_accepted(tmp_path, rest):
    assert len(borrowspec.load(saved(tmp_path, HEAD + rest)).plan.main.looks) == 1


def test_a_mean_that_some_outcome_lacks_is_refused_with_that_outcome(tmp_path):
    """The odds have a mean only if the second shape exceeds 1."""
    text = HEAD + "    success: [mean(odds) > 1]\nderived: {odds: p / (1 - p)}\n"
    (problem,) = problems(saved(tmp_path, text))
    assert problem.at.line == 9 and "after 20 events among 20 patients" in problem.message


def test_a_mean_that_the_data_lack_is_refused(tmp_path):
    text = "borrowspec: 1\nlikelihood: {normal: {sd: 1, n: 9}}\nprior: {cauchy: {location: 0, scale: 1}}\n"
    (problem,) = problems(saved(tmp_path, text + "success: [mean(theta) > 0]\n"), data={"n": 0})
    assert problem.at.line == 4 and "does not exist" in problem.message


def test_a_prior_that_depends_on_the_data_is_tried_at_the_size_of_each_look(tmp_path):
    text = HEAD.replace("a: 1,", "a: data.n - 25,") + FUTILITY
    (problem,) = problems(saved(tmp_path, text))
    assert problem.at.line == 5 and "data.n is 20" in problem.message
