"""A failure inside a built-in structure leads with the line of the user's input."""

import re

import pytest
from typed_specs import saved

import borrowspec
from borrowspec.likelihoods import LIKELIHOODS
from borrowspec.spec import starters
from borrowspec.spec.library import built_in, read_structure

LOW_RATE = """borrowspec: 1
likelihood: {LIKELIHOOD}
prior:
  structure:
    use: self_adapting_mixture
    with:
      informative: {PRIOR}
      difference: DIFFERENCE
"""
PAIRS = [(name, key) for name, path in built_in().items() for key in starters.likelihoods_of(read_structure(path))]
FORMS = [(name, key) for name, key in PAIRS if key in LIKELIHOODS and LIKELIHOODS[key].history is None]
"""Any other likelihood takes one of these forms."""


def low_rate(difference, likelihood="binomial: {n: 40}", prior="beta: {a: 10, b: 90}"):
    return LOW_RATE.replace("LIKELIHOOD", likelihood).replace("PRIOR", prior).replace("DIFFERENCE", difference)


def problems(spec):
    with pytest.raises(borrowspec.SpecError) as caught:
        borrowspec.load(spec)
    return caught.value.problems


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        (low_rate("0.15"), "give 'p_low'"),
        (low_rate("0.1"), "give 'p_low'"),
        (low_rate("0.15", prior="beta: {a: 90, b: 10}"), "give 'p_high'"),
        (low_rate("0.15", "poisson: {exposure: 9}", "gamma: {shape: 10, rate: 100}"), "give 'rate_low'"),
    ],
)
def test_a_rival_out_of_range_points_at_the_difference(text, remedy, tmp_path):
    spec = saved(tmp_path, text)
    (problem,) = problems(spec)
    assert str(problem).startswith(f"{spec}:8: 'self_adapting_mixture' fails with 'difference: 0.1")
    assert remedy in problem.message and "smaller 'difference'" in problem.message


def test_a_sensitivity_analysis_names_its_line_and_the_input(tmp_path):
    spec = saved(tmp_path, low_rate("d") + "constants: {d: 0.05}\nsensitivity: {d: [0.05, 0.2]}\n")
    (problem,) = problems(spec)
    assert problem.at.line == 10 and "with d = 0.2" in problem.message and f"{spec}:8" in problem.message


def test_inside_a_users_structure_it_leads_with_that_file(tmp_path):
    inner = saved(tmp_path, low_rate("0.15").replace("likelihood: {binomial: {n: 40}}", "structure: Mine"), "mine.yaml")
    spec = saved(tmp_path, "borrowspec: 1\nlikelihood: {binomial: {n: 40}}\nprior: {structure: {use: mine.yaml}}")
    (problem,) = problems(spec)
    assert [line.partition(": ")[0] for line in str(problem).split("\n")] == [f"{inner}:8", f"{spec}:3"]


# A power prior for a rate allows 0 for every input.
@pytest.mark.parametrize(("name", "likelihood"), [form for form in FORMS if form != ("power_prior", "poisson")])
def test_every_refusal_of_a_zero_is_in_the_spec_and_names_the_input(name, likelihood, tmp_path):
    spec, refused = tmp_path / "spec.yaml", 0
    text = starters.starting_files(name, spec, likelihood)[spec].decode()
    for line in re.finditer(r"(?m)^      (?:# )?(\w+): .*$", text):
        saved(tmp_path, f"{text[: line.start()]}      {line[1]}: 0{text[line.end() :]}")
        try:
            borrowspec.load(spec)
        except borrowspec.SpecError as error:
            refused += 1
            assert {problem.at.file for problem in error.problems} == {str(spec)}
            assert line[1] in str(error)
    assert refused
