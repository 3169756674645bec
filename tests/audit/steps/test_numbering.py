"""The audit has a verdict for each numbered equation of the report, under the report's own number."""

import re

import pytest
from audit.audited import PRESSURE, load
from audit.steps.printed import SPECS, WITH_LOOKS, audited, failures, model_of, outline_of

from borrowspec.audit.steps import measures, verdicts

ALTERNATIVES = """
likelihood: {normal: {sd: 2, n: 4}}
prior: {role: historical, normal: {mean: 1, sd: 0.5}, link: {sd: 1}}
alternatives:
  no_borrowing: {prior: {normal: {mean: 0, sd: 10}}}
  formula: {prior: {density: {variable: x, formula: exp(-x^4)}}}
scenarios: {one: {estimate: 1.5}}
"""
LOG_NORMAL_BASELINE = """
likelihood:
  proportional_hazards: {treatment: {n: 12}, control: {n: 12}, baseline: {log_normal: {mean: -2, sd: 1}}}
prior: flat
"""
HARD = {
    "earlier sds, beside an arm with a known one": """
hyperparameters:
  sigma:
    meta_analysis:
      studies: [{study: A, sd: 2.4, n: 30}, {study: B, sd: 1.9, n: 12}]
      mean: {normal: {mean: 1, sd: 2}}
      heterogeneity: {point: 0.2}
arms:
  treatment: {likelihood: {normal: {n: 12, sd: 2}}, prior: flat}
  control: {likelihood: {normal: {n: 8, sd: sigma}}, prior: {normal: {mean: 0, sd: 3}}}
scenarios: {one: {treatment: {estimate: 1}, control: {estimate: 0.3, n: 1}}}
""",
    "two nuisance parameters": """
hyperparameters: {sigma: {half_normal: {scale: 3}}, c: {discrete: {values: [1, 2], weights: [0.5, 0.5]}}}
arms:
  treatment: {likelihood: {normal: {n: 12, sd: c * sigma}}, prior: {normal: {mean: 0, sd: 3 * sigma}}}
  control: {likelihood: {normal: {n: 8, sd: sigma}}, prior: {normal: {mean: 0, sd: 4}}}
""",
    "counts as totals and as rows": """
likelihood: {negative_binomial: {n: 12, follow_up: 0.9, dispersion: 0.7}}
prior: {log_normal: {mean: 0, sd: 1}}
scenarios: {one: {patients: [{events: 2, exposure: 1.5}, {events: 0, exposure: 0.4}]}}
""",
    "an improper baseline, and an interval that nobody reaches": """
likelihood:
  proportional_hazards:
    treatment: {n: 20}
    control: {n: 12}
    cuts: [6]
    baseline: [flat, {log_normal: {mean: -2, sd: 0.3}, link: {sd: 0.5}}]
prior: {normal: {mean: 0, sd: 2}}
scenarios: {one: {treatment: {events: [13, 0], exposure: [70, 0]}, control: {events: [8, 0], exposure: [31, 0]}}}
""",
    "a baseline with covariates": """
likelihood:
  proportional_hazards:
    treatment: {n: 12}
    control: {n: 12}
    cuts: [6]
    baseline: {gamma: {shape: 2, rate: 20}}
    covariates: {age: {normal: {mean: 0.4, sd: 0.8}}}
prior: {normal: {mean: 0, sd: 2}}
""",
    "a link whose precision has most of its prior near 0": """
hyperparameters: {tau: {gamma: {shape: 0.001, rate: 0.001}}}
likelihood: {exponential: {n: 50, accrual: 12, follow_up: 38}}
prior: {log_normal: {mean: -2.4, sd: 0.05}, link: {precision: tau}}
scenarios: {one: {events: 39, exposure: 1136}}
""",
    "three hyperparameters": """
hyperparameters: {m: {normal: {mean: 0, sd: 1}}, a: {gamma: {shape: 9, rate: 9}}, b: {gamma: {shape: 8, rate: 4}}}
likelihood: {normal: {se: 1}}
prior: {normal: {mean: m, variance: a + b}}
""",
    "one hyperparameter in a weight and a mean, and one in another's prior": """
hyperparameters: {a: {gamma: {shape: 3, rate: 2}}, tau: {half_normal: {scale: a}}, w: {beta: {a: 2, b: 2}}}
likelihood: {normal: {se: 1}}
prior: {components: {one: {weight: w, normal: {mean: 0, sd: tau}}, two: {normal: {mean: w, sd: 3}}}}
scenarios: {one: {estimate: 2}}
""",
    "an atom at the pole of a hyperprior": """
hyperparameters: {a0: {components: {all: {weight: 0.3, point: 1}, some: {beta: {a: 0.5, b: 0.5}}}, threshold: 0.8}}
likelihood: {poisson: {exposure: 10}}
prior: {gamma: {shape: 0.001 + 20 * a0, rate: 0.001 + 30 * a0}}
scenarios: {one: {events: 0}}
""",
    "mass beyond the floats": """
likelihood: {poisson: {exposure: 10}}
prior: {components: {vague: {weight: 0.5, gamma: {shape: 0.001, rate: 0.001}}, none: {point: 0}}}
scenarios: {one: {events: 0}}
""",
    "a mixture in one arm only": """
arms:
  treatment: {likelihood: {binomial: {n: 20}}, prior: {beta: {a: 1, b: 1}}}
  control:
    likelihood: {binomial: {n: 10}}
    prior: {components: {history: {weight: 0.8, beta: {a: 10, b: 20}}, vague: {beta: {a: 1, b: 1}}}}
""",
    "a spike and its slab with no weight": """
constants: {w: 0}
likelihood: {normal: {se: 0.8}}
prior:
  components:
    history: {weight: w, normal: {mean: 0.3, sd: 2}, link: {sd: 1, spike: 0.5}}
    vague: {normal: {mean: -1, sd: 3}}
""",
    "an arm without patients, and one with a single patient": """
arms:
  treatment: {likelihood: {binomial: {n: 1}}, prior: flat}
  control: {likelihood: {binomial: {n: 0}}, prior: {beta: {a: 10, b: 20}}}
""",
    "a flat prior on the mean of the studies": """
likelihood: {normal: {se: 0.5}}
prior:
  meta_analysis:
    studies: [{study: A, estimate: 0.1, se: 0.4}, {study: B, estimate: 0.9, se: 0.3}]
    mean: flat
    heterogeneity: {point: 0.4}
""",
    "a link around a prior without a variance": """
likelihood: {normal: {se: 0.5}}
prior: {student_t: {df: 1.5, location: 0, scale: 0.3}, link: {sd: 1}}
scenarios: {one: {estimate: 1}}
""",
    "an estimate far from all that the posterior predicts": """
likelihood: {normal: {se: 1}}
prior: {normal: {mean: 137, sd: 1}}
scenarios: {one: {estimate: 0}}
""",
    "a count far from all that the posterior predicts": """
likelihood: {binomial: {n: 1000}}
prior: {beta: {a: 9000, b: 1000}}
scenarios: {one: {events: 0}}
""",
    "constants of a density beyond the floats": """
hyperparameters: {v: {inverse_gamma: {shape: 400, scale: 0.001}}}
likelihood: {poisson: {exposure: 100}}
prior:
  components:
    history: {weight: 0.5, gamma: {shape: 300, rate: 500}}
    cut: {weight: 0.2, gamma: {shape: 400, rate: 600}, truncate: [0.5, 0.7]}
    other: {log_normal: {mean: 0, variance: v}}
scenarios: {one: {events: 70}}
""",
    "a posterior that is pressed against the end of its support": """
arms:
  treatment: {likelihood: {binomial: {n: 103}}, prior: {beta: {a: 1.02, b: 1.09}}}
  control: {likelihood: {binomial: {n: 83}}, prior: {uniform: {lower: 0.531227, upper: 0.936741}}}
scenarios: {one: {treatment: {events: 0}, control: {events: 83}}}
""",
    "a jump of the density next to the edge of a panel": """
hyperparameters: {w: {beta: {a: 2.817, b: 2.902}}}
likelihood: {normal: {sd: 11820, n: 503}}
prior:
  components:
    history: {weight: w, uniform: {lower: 7944.4, upper: 9836.2}}
    vague: {normal: {mean: 8068.5, sd: 2903}}
scenarios: {one: {estimate: 8469.1}}
""",
    "a variance below the floats": """
likelihood: {poisson: {exposure: 1899}}
prior: {discrete: {values: [0.007, 0.012, 0.029], weights: [0.4, 0.2, 0.4]}}
scenarios: {one: {events: 9720}}
""",
    "a weight from the data": """
likelihood: {binomial: {n: 30}}
prior:
  components:
    history: {weight: 0.9 / (1 + abs(data.events - 10)), beta: {a: 10, b: 20}}
    vague: {beta: {a: 1, b: 1}}
""",
}


def assert_all_hold(audit):
    assert not failures(audit)
    assert not audit.not_checked
    assert {step.verdict for step in audit.steps} <= {"evaluated", "proved", "definition"}


@pytest.mark.parametrize("name", SPECS)
def test_every_printed_equation_holds(name):
    audit = audited(model_of(name))
    assert_all_hold(audit)
    assert {step.step for step in audit.steps if step.verdict == "definition"} <= {"glossary"}


@pytest.mark.parametrize("text", HARD.values(), ids=HARD)
def test_the_equations_hold_in_awkward_models(text):
    assert_all_hold(audited(load(text)))


def test_rounding_in_the_patients_borrowed_by_a_huge_trial_is_no_failure():
    instance = {measures.SIZE: 1e7, measures.WITH: 1.0, measures.WITHOUT: 1 - 2**-53}, 0.0
    assert measures.PrintedMeasure("borrowed", measures.PATIENTS, [instance]).verdict().verdict == "evaluated"
    slightly_too_many = instance[0], 1e-5
    assert measures.PrintedMeasure("borrowed", measures.PATIENTS, [slightly_too_many]).verdict().verdict == "failed"


def test_the_equations_hold_for_a_likelihood_that_the_product_lacks(overdispersed):
    model = load("""
likelihood: {overdispersed: {subjects: 10}}
prior: {components: {history: {weight: 0.7, gamma: {shape: 20, rate: 10}}, vague: {log_normal: {mean: 0, sd: 1}}}}
scenarios: {one: {relapses: 31}}
""")
    assert_all_hold(audited(model))
    assert r"y \mid \theta \sim \mathrm{NegBin}\left(2 t, \frac{2}{" in model.derivation["likelihood"].text


@pytest.mark.parametrize(
    "text",
    [ALTERNATIVES, PRESSURE, WITH_LOOKS["one count"], SPECS["reference"], LOG_NORMAL_BASELINE],
    ids=["alternatives", "mixture", "looks", "nuisance", "baseline"],
)
def test_the_numbers_are_those_of_the_full_report(text, tmp_path):
    model = load(text)
    report = model.report(tmp_path / "report.md").read_text(encoding="utf-8")
    printed = re.findall(r"\$\$(.*) \\qquad \((\d+)\)\$\$", report)
    assert [step.equation for step in audited(model).steps] == [int(number) for _, number in printed]
    checked = [display.latex for printed_step in outline_of(model).in_order() for display in printed_step.step.displays]
    assert [" ".join(latex.split()) for latex in checked] == [latex for latex, _ in printed[: len(checked)]]


@pytest.mark.parametrize(
    "likelihood",
    [
        "{normal: {n: 20, sd: sigma}}\nhyperparameters: {sigma: reference}",
        "{exponential: {n: 20, accrual: 5, follow_up: 5}}",
    ],
    ids=["nuisance", "survival"],
)
def test_no_recursion_is_printed_where_an_outcome_is_more_than_one_number(likelihood):
    truth, events = ("sigma: 1, ", "") if "sigma" in likelihood else ("", ", events: 16")
    model = load(f"""
likelihood: {likelihood}
prior: {{log_normal: {{mean: 0, sd: 1}}}}
success: [P(theta > 0.5) > 0.9]
looks: [{{size: 8, futility: [P(theta > 0.5) < 0.1]}}]
design: {{truth: {{{truth}theta: 1}}{events}}}
""")
    about_looks = [step for step in model.derivation if step.is_about_looks]
    assert [step.name for step in about_looks] == ["looks", "stopping"]
    assert not any(step.displays for step in about_looks)
    assert ("simulated" in about_looks[-1].reason) == bool(events)


def test_very_many_components_are_sampled_and_the_sample_is_stated():
    parts = ", ".join(f"c{i}: {{weight: 0.1, normal: {{mean: {i}, sd: 1}}}}" for i in range(10))
    audit = audited(load(f"likelihood: {{normal: {{se: 1}}}}\nprior: {{components: {{{parts}}}}}"))
    assert {step.sample for step in audit.steps if step.step == "predictive"} == {"8 of 10 components, evenly spread"}


def test_an_audit_with_an_unchecked_equation_does_not_pass(monkeypatch):
    monkeypatch.setattr(verdicts, "_HARD_WORK", 0)
    findings = load("likelihood: {normal: {se: 1}}\nprior: {normal: {mean: 0, sd: 2}}").audit().to_dict()
    assert (findings["passed"], findings["outcome"]) == (False, "incomplete")


def test_an_equation_that_was_not_evaluated_is_listed_as_not_checked():
    findings = load(PRESSURE).audit(seconds=0).to_dict()
    unchecked = {item["quantity"] for item in findings["not_checked"]}
    skipped = [step for step in findings["steps"] if step["verdict"] not in ("proved", "definition")]
    numbered = [step for step in skipped if step["step"] != "borrowed"]
    assert numbered
    assert all(step["verdict"] == "not_checked" and f"equation ({step['equation']})" in unchecked for step in numbered)
