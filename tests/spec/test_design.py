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
