"""Mistakes in `design` are each reported once, at their line."""

import re

import pytest
from typed_specs import problems, saved

TWO_ARMS = """\
borrowspec: 1
parameter: {name: delta}
constants: {size: 20, cut: 0.9, a: 4}
arms:
  treatment: {likelihood: {binomial: {n: size}}, prior: {beta: {a: 1, b: 1}}}
  control: {likelihood: {binomial: {n: size}}, prior: {beta: {a: a, b: 16}}}
success: [P(delta > 0) > cut]
design:
"""
ONE_ARM = """\
borrowspec: 1
parameter: {name: p}
constants: {size: 20, cut: 0.9}
likelihood: {binomial: {n: size}}
prior:
  beta: {a: 1, b: 1}
success: [P(p > 0.2) > cut]
design:
"""
NULL = "{control: 0.2, delta: 0}"


def design(model, *lines):
    """The first of the lines is line 9."""
    return model + "".join(f"  {line}\n" for line in lines)


def search(name, vary, more=f"truth: {NULL}", target="type_1_error: 0.05"):
    return f"  {name}: {{vary: {vary}, within: [0.5, 0.99], {target}, {more}}}"


def given(name, vary, inner):
    return search(name, vary, f"truth: {NULL}, given: {inner}")


MISTAKES = [
    (design(TWO_ARMS, "worst_case: {control: [0.1, 45]}"), 9, "'control: 45' must be between 0 and 1"),
    (design(TWO_ARMS, "worst_case: {control: [0.4, 0.1]}"), 9, "low below high"),
    (design(TWO_ARMS, "worst_case: {control: 0.4}"), 9, r"\[low, high\]"),
    (design(TWO_ARMS, f"truth: {NULL}", "worst_case: never"), 10, "true or false"),
    (design(TWO_ARMS, "worst_case: false"), 8, "nothing to compute"),
    (design(ONE_ARM, "truth: {p: 0.2}", "worst_case: false"), 10, "there is no control"),
    (design(ONE_ARM, "solve:", search("s", "cut", "truth: worst_case")), 10, "there is no control"),
    (design(TWO_ARMS, "solve:", search("s", "cut", "truth: worst")), 10, "worst_case"),
    (design(TWO_ARMS, "solve:", search("s", "size", "truth: worst_case", "power: 0.8")), 10, "for 'power'"),
    (design(TWO_ARMS, "worst_case: false", "solve:", search("s", "cut", "truth: worst_case")), 11, "leaves the worst"),
    (design(TWO_ARMS, "solve:", search("inner", "cut"), given("s", "size", "iner")), 11, "'iner'.*write 'inner'"),
    (design(TWO_ARMS, "solve:", given("s", "size", "s")), 10, r"own solution \(s -> s\)"),
    (design(TWO_ARMS, "solve:", search("t", "cut"), given("s", "cut", "t")), 11, "both vary 'cut'"),
    (design(TWO_ARMS, "solve:", search("u", "cut"), given("t", "a", "u"), given("s", "cut", "t")), 12, "both vary"),
    (design(TWO_ARMS, "truth:", f"  - {NULL}", "  - {delta: 0}"), 11, "has delta; write"),
    (design(TWO_ARMS, "truth: []"), 9, "at least one"),
]


@pytest.mark.parametrize(("text", "line", "message"), MISTAKES)
def test_a_mistake_is_reported_at_its_line(tmp_path, text, line, message):
    (problem,) = problems(saved(tmp_path, text))
    assert problem.at.line == line
    assert re.search(message, problem.message)


def test_searches_that_need_one_another_are_both_refused(tmp_path):
    found = problems(saved(tmp_path, design(TWO_ARMS, "solve:", given("s", "size", "t"), given("t", "cut", "s"))))
    assert [problem.at.line for problem in found] == [10, 11]
    assert "s -> t -> s" in found[0].message


def belief(model, keyed):
    return design(model, f"priors: {{belief: {{{keyed}}}}}")


def with_prior(prior):
    return ONE_ARM.replace("beta: {a: 1, b: 1}", prior)


MIXTURE = "components: {history: {weight: 0.5, beta: {a: 4, b: 9}}, vague: {beta: {a: 1, b: 1}}}"
POOLED = "{meta_analysis: {studies: [{study: A, estimate: 1, se: 1}], mean: flat, heterogeneity: {point: 1}}}"
RATIO = TWO_ARMS.replace("name: delta", "name: delta, contrast: ratio").replace("delta > 0", "delta > 1")
BEST = "structure: {use: power_prior, with: {power: h, events: 3, n: 9}}"
PRIOR_MISTAKES = [
    (belief(with_prior(MIXTURE), "p: prior/histroy"), "names no component.*write 'prior/history'"),
    (belief(ONE_ARM, "p: prior/history"), "it has none"),
    (belief(ONE_ARM, "p: priro"), "write 'prior'$"),
    (belief(ONE_ARM, "p: 0.3"), "'prior/NAME', or a distribution"),
    (belief(ONE_ARM, "p: flat"), "improper"),
    (belief(with_prior("flat: true"), "p: prior"), "is improper, so it cannot be a design prior"),
    (belief(with_prior("beta: {a: 1 + data.events, b: 1}"), "p: prior"), "depends on the current data"),
    (belief(ONE_ARM, "p: {beta: {a: 1 + data.events, b: 1}}"), "cannot depend on the current data"),
    (
        belief(with_prior(BEST), "p: prior") + "hyperparameters: {h: {maximize: {lower: 0, upper: 1}}}",
        "empirical Bayes",
    ),
    (belief(ONE_ARM, "p: {beta: {a: h, b: 1}}") + "hyperparameters: {h: {normal: {mean: 0, sd: 1}}}", "positive"),
    (belief(ONE_ARM, "p: {normal: {mean: 0.3, sd: 1}, link: {sd: 1}}"), "reaches beyond the range"),
    (belief(TWO_ARMS, "delta: prior, control: prior"), "for each arm, and none for 'delta'"),
    (belief(TWO_ARMS, "delta: prior, treatment: prior"), "treatment may stand in place of delta"),
    (belief(RATIO, f"delta: {POOLED}, control: prior"), "key this prior by 'log_delta'"),
    (
        belief(TWO_ARMS, "treatment: {beta: {a: h, b: 1}}, control: {beta: {a: h, b: 2}}")
        + "hyperparameters: {h: {gamma: {shape: 2, rate: 1}}}",
        "two parts of this design prior use 'h'",
    ),
]


@pytest.mark.parametrize(("text", "message"), PRIOR_MISTAKES)
def test_a_mistake_in_a_design_prior_is_reported_at_its_line(tmp_path, text, message):
    (problem,) = problems(saved(tmp_path, text))
    assert problem.at.line == 9
    assert re.search(message, problem.message)


def test_a_meta_analysis_of_ratios_is_no_prior_of_a_difference(tmp_path):
    saved(tmp_path, "study,events_treatment,n_treatment,events_control,n_control\nA,5,20,3,20\n", "old.csv")
    pooled = "{meta_analysis: {studies: old.csv, measure: log_odds_ratio, mean: flat, heterogeneity: {point: 1}}}"
    (problem,) = problems(saved(tmp_path, belief(TWO_ARMS, f"delta: {pooled}, control: prior")))
    assert "'log_odds_ratio' is no difference" in problem.message
