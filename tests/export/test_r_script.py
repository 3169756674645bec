"""The exported script, run by Rscript, against `analyze`."""

import re
from collections import Counter
from pathlib import Path

import pytest
from export.running import checked, needs_r, run
from numeric_specs import PRIORS, UNUSUAL, spec_of
from pytest import approx

import borrowspec
from borrowspec.export.r import script as r_script
from borrowspec.export.r.printer import string

ROBUST = """
constants: {w: 0.8}
likelihood: {normal: {sd: 12, n: 36}}
prior: {components: {strong: {weight: w, normal: {mean: 10, variance: 1}}, weak: {normal: {mean: 10, variance: 25}}}}
derived: {fall: exp(-theta / 10)}
probabilities: {band: 9 < theta < 12, small: fall < 0.3}
success: [P(theta > 9) > 0.9]
futility: [P(theta < 10) > 0.5]
alternatives: {doubtful: {constants: {w: 0}}}
scenarios: {moderate: {estimate: 13}, nobody: {n: 0}}
"""
OTHERS = {
    "empirical Bayes": """
        hyperparameters: {a0: {maximize: {lower: 0, upper: 1}}}
        likelihood: {binomial: {n: 50}}
        prior: {beta: {a: 1 + 20 * a0, b: 1 + 80 * a0}}
        scenarios: {inside: {events: 18}, at_the_bound: {events: 10}}
    """,
    "power from the data, down to 0": """
        likelihood: {normal: {se: 1}}
        prior:
          structure: {use: power_prior, with: {power: "max(0, min(1, data.estimate - 1))", estimate: 3, se: 1}}
        scenarios: {none: {estimate: 0.5}, some: {estimate: 2}}
    """,
    "flat log odds ratio": """
        likelihood: {logistic: {treatment: {n: 20}, control: {n: 20}, intercept: {normal: {mean: 0, sd: 3}}}}
        prior: flat
        scenarios: {only: {treatment: {events: 12}, control: {events: 0}}}
    """,
    "vague precision": """
        hyperparameters: {k: {gamma: {shape: 0.001, rate: 0.001}}}
        likelihood: {normal: {se: 2}}
        prior: {normal: {mean: 10, sd: 1}, link: {spike: 0.5, precision: k}}
        scenarios: {far: {estimate: 20}}
    """,
    "logistic": """
        likelihood: {logistic: {treatment: {n: 20}, control: {n: 20}, intercept: {normal: {mean: 0, sd: 3}}}}
        prior: {components: {none: {weight: 0.3, point: 0}, some: {normal: {mean: 0.5, sd: 1}}}}
        probabilities: {above: theta > 0, from: theta >= 0}
        alternatives: {wald: {likelihood: {logistic: {treatment: {n: 20}, control: {n: 20}, approximation: normal}}}}
        scenarios: {only: {treatment: {events: 12}, control: {events: 7}}}
    """,
    "difference with atoms": """
        parameter: {contrast: difference}
        arms:
          treatment:
            likelihood: {binomial: {n: 10}}
            prior: {components: {sure: {weight: 0.5, point: 0.3}, unsure: {beta: {a: 0.5, b: 0.5}}}}
          control:
            likelihood: {binomial: {n: 10}}
            prior: {components: {sure: {weight: 0.5, point: 0.1}, unsure: {logit_normal: {mean: -1, sd: 1}}}}
        probabilities: {above: theta > 0.2, from: theta >= 0.2, any: theta > 0}
        scenarios: {only: {treatment: {events: 4}, control: {events: 1}}}
    """,
    "rate ratio": """
        parameter: {contrast: ratio}
        arms:
          treatment: {likelihood: {poisson: {exposure: 10}}, prior: {half_normal: {scale: 2}}}
          control: {likelihood: {poisson: {exposure: 10}}, prior: {gamma: {shape: 0.5, rate: 1}}}
        success: [P(theta < 0.8) > 0.9]
        scenarios:
          usual: {treatment: {events: 4}, control: {events: 12}}
          no_mean: {treatment: {events: 4}, control: {events: 0}}
    """,
    "meta-analysis": """
        likelihood: {binomial: {n: 10}}
        prior:
          meta_analysis:
            studies: [{study: a, events: 4, n: 20}, {study: b, events: 9, n: 30}]
            mean: {normal: {mean: 0, sd: 2}}
            heterogeneity: {half_normal: {scale: 0.5}}
        probabilities: {above: theta > 0.3}
        scenarios: {only: {events: 5}}
    """,
    "meta-analysis around a known mean": """
        likelihood: {normal: {se: 1}}
        prior:
          meta_analysis:
            studies: [{study: a, estimate: 0.1, se: 0.3}, {study: b, estimate: 0.9, se: 0.4}]
            mean: {discrete: {values: [0, 0.5], weights: [0.4, 0.6]}}
            heterogeneity: {uniform: {lower: 0.2, upper: 1}}
        probabilities: {above: theta > 0.3}
        scenarios: {only: {estimate: 2}}
    """,
    "uncertain bound": """
        hyperparameters: {top: {uniform: {lower: 1, upper: 3}}}
        likelihood: {normal: {se: 1}}
        prior: {uniform: {lower: 0, upper: top}}
        probabilities: {above: theta > 1.5}
        scenarios: {only: {estimate: 2}}
    """,
    "three hyperparameters": """
        hyperparameters:
          centre: {beta: {a: 4, b: 6}}
          spread: {gamma: {shape: 6, rate: 20}}
          drift: {gamma: {shape: 6, rate: 10}}
        likelihood: {normal: {se: 1}}
        prior: {laplace: {location: centre, scale: spread}, link: {sd: drift}}
        probabilities: {above: theta > 1}
        scenarios: {only: {estimate: 2}}
    """,
    "corners, poles and extreme conflict": """
        hyperparameters: {half: {laplace: {location: 0, scale: 1}}}
        likelihood: {normal: {se: 0.5}}
        prior:
          components:
            corner: {weight: 0.3, normal: {mean: 2 * half, sd: 0.3}}
            poles: {weight: 0.3, beta: {a: 0.4, b: 0.5}, link: {sd: 0.2}}
            narrow: {student_t: {df: 30, location: 0, scale: 0.1}, link: {sd: 0.1}}
        probabilities: {above: theta > 0.5}
        scenarios: {near: {estimate: 1}, far: {estimate: 60}}
    """,
    "mass beyond the range of a float": """
        hyperparameters: {k: {gamma: {shape: 0.001, rate: 0.001}}}
        likelihood: {binomial: {n: 20}}
        prior: {logit_normal: {mean: -1, sd: 0.3}, link: {spike: 0.5, precision: k}}
        probabilities: {above: theta > 0.05}
        scenarios: {none: {events: 0}, all: {events: 20}}
    """,
    "means that barely exist, or do not": """
        likelihood: {normal: {sd: 1, n: 4}}
        prior:
          components:
            barely: {weight: 0.5, student_t: {df: 1.1, location: 1, scale: 1}}
            folded: {weight: 0.2, half_cauchy: {scale: 1}}
            linked: {cauchy: {location: 0, scale: 1}, link: {sd: 1}}
        scenarios: {nobody: {n: 0}}
    """,
    "a mean of exactly 0": """
        likelihood: {normal: {se: 1}}
        prior: {student_t: {df: 3, location: 0, scale: 1}}
        scenarios: {only: {estimate: 0}}
    """,
    "truncation far from an uncertain normal": """
        hyperparameters: {s: {half_normal: {scale: 0.6}}}
        likelihood: {normal: {se: 1}}
        prior: {normal: {mean: 1, sd: s}, truncate: [-2, -0.5]}
        scenarios: {only: {estimate: 0}}
    """,
    "narrow peak of a formula": """
        likelihood: {normal: {se: 1}}
        prior: {density: {variable: x, formula: exp(-x^2 / 2) + 5000 * exp(-((x - 1.37) / 0.0001)^2)}}
        probabilities: {above: theta > 1}
        scenarios: {only: {estimate: 0.5}}
    """,
    "structure": """
        likelihood: {binomial: {n: 10}}
        prior: {structure: {use: robust.yaml, with: {informative: {logit_normal: {mean: -1, sd: 0.4}}}}}
        scenarios: {only: {events: 7}}
    """,
}
STRUCTURE = """
borrowspec: 1
structure: Twice as wide
inputs: {informative: {kind: prior, description: History}}
prior:
  components:
    narrow: {weight: 0.5, input: informative}
    wide: {beta: {mean: informative.mean, sd: 2 * informative.sd}}
"""
SAMPLED = [
    *(
        "two_hyperparameters",
        "hyperprior_on_a_hyperprior",
        "hyperparameter_in_weight_and_shape",
        "truncated_hyperprior",
    ),
    *("mixture_as_hyperprior", "truncated_mixture", "link_around_a_mixture", "truncation_around_a_link"),
    *("data_far_beyond_a_bound", "prior_from_the_data", "formula_with_a_hyperparameter"),
]


@needs_r
def test_scenarios_data_and_alternatives_are_all_there(tmp_path):
    found = checked(borrowspec.load(spec_of(ROBUST), data={"estimate": 18, "se": 2}), tmp_path)
    assert found["results.moderate.components.strong.posterior_weight"] == approx(0.8206, abs=5e-5)
    assert found["results.observed.posterior.mean"] == approx(16.65, abs=5e-3)
    assert {"probabilities.small", "criteria.0.probability", "futility.0.probability"} <= {
        path.removeprefix("alternatives.doubtful.results.observed.") for path in found
    }


@needs_r
def test_the_script_computes_from_its_constants(tmp_path):
    script = borrowspec.load(spec_of(ROBUST)).export("r").replace("spec_w <- 0.8", "spec_w <- 0.5")
    weight = run(script, tmp_path)["results.moderate.components.strong.posterior_weight"]
    assert weight == approx(1.1436 / 2.1436, abs=5e-5)


@needs_r
@pytest.mark.parametrize("name", OTHERS)
def test_a_kind_of_model(name, tmp_path, monkeypatch):
    (tmp_path / "robust.yaml").write_text(STRUCTURE)
    monkeypatch.chdir(tmp_path)
    assert checked(borrowspec.load(spec_of(OTHERS[name])), tmp_path)


@needs_r
@pytest.mark.parametrize("name", SAMPLED)
def test_an_unusual_spec(name, tmp_path):
    spec, data, limit, _ = UNUSUAL[name]
    model = borrowspec.load(spec | {"probabilities": {"above": f"theta > {limit}"}, "scenarios": {"only": data}})
    assert "results.only.probabilities.above" in checked(model, tmp_path)


@needs_r
def test_every_family(tmp_path):
    components = {key: {"weight": f"1/{len(PRIORS)}", key: given} for key, given in PRIORS.items()}
    spec = spec_of(likelihood={"normal": {"se": 1}}, prior={"components": components}, scenarios={"a": {"estimate": 1}})
    assert len(checked(borrowspec.load(spec), tmp_path)) == 2 + 3 * len(PRIORS)


@needs_r
def test_names_and_text_stay_text(tmp_path):
    text = '"); file.create("made"); c("\\ `é` 😀 %s'
    spec = spec_of(
        title=f"{text}\nfile.create('made')",
        constants={"c": 1, "function": 2, "α": 3, "β": 4, "pi": 5, "a_b": 6, "a__b": 7},
        likelihood={"normal": {"se": 1}},
        prior={"components": {text: {"point": "c + function * α - β / pi + a_b - a__b^(-1)"}}},
        scenarios={text: {"estimate": 0}},
    )
    found = run(borrowspec.load(spec).export("r"), tmp_path)
    assert next(iter(found.values())) == approx(1 + 6 - 4 / 5 + 6 - 1 / 7)
    assert all('file.create("made")' in path for path in found)
    assert not (tmp_path / "made").exists()


def test_strings_are_ascii():
    assert string('a"\\\né😀') == r'"a\U{22}\U{5c}\U{a}\U{e9}\U{1f600}"'


@needs_r
def test_covariates(tmp_path):
    rows = [
        {
            "treatment": i % 2,
            "outcome": int(i * i % 7 < 2 + i % 2),
            "age": i % 5 - 2,
            "sex": int(i % 3 == 0),
            "dose": i % 4,
        }
        for i in range(40)
    ]
    spec = spec_of("""
        likelihood:
          logistic:
            treatment: {n: 20}
            control: {n: 20}
            intercept: {normal: {mean: 0, sd: 3}}
            covariates:
              age: {student_t: {df: 4, location: 0, scale: 1}}
              sex: {half_normal: {scale: 1}}
              dose: {point: 0.1}
        prior: {components: {none: {weight: 0.3, point: 0}, some: {normal: {mean: 0.5, sd: 1}}}}
        probabilities: {above: theta > 0.5}
    """)
    assert "results.observed.probabilities.above" in checked(
        borrowspec.load(spec, data={"patients": rows}), tmp_path, 2e-4
    )


@needs_r
def test_a_new_likelihood_needs_no_code_here(overdispersed, tmp_path):
    spec = spec_of("""
        likelihood: {overdispersed: {subjects: 6}}
        prior:
          components:
            history:
              weight: 0.5
              meta_analysis:
                studies: [{study: a, relapses: 14, subjects: 10}, {study: b, relapses: 9, subjects: 12}]
                mean: {normal: {mean: 0, sd: 2}}
                heterogeneity: {point: 0.3}
            vague: {gamma: {shape: 1, rate: 1}}
        success: [P(theta < 1.5) > 0.8]
        alternatives: {wide: {prior: {gamma: {shape: 1, rate: 0.1}}}}
        scenarios: {only: {relapses: 5}}
        design: {truth: {theta: [0.5, 1.5]}, metrics: [success]}
    """)
    assert "design.alternatives.wide.points.1.success" in checked(borrowspec.load(spec), tmp_path)


@needs_r
def test_a_flat_prior_under_a_new_likelihood(overdispersed, tmp_path):
    # Given 5 relapses among 6 subjects, theta / 2 is beta prime with shapes 5 and 12.
    spec = spec_of(likelihood={"overdispersed": {"subjects": 6}}, prior="flat", scenarios={"only": {"relapses": 5}})
    found = run(borrowspec.load(spec).export("r"), tmp_path)
    assert found == {"results.only.posterior.mean": approx(2 * 5 / 11), "results.only.log_predictive": None}


def test_a_spec_with_nothing_to_compute_is_refused():
    with pytest.raises(borrowspec.SpecError, match="add 'scenarios'"):
        borrowspec.load(spec_of(likelihood={"normal": {"se": 1}}, prior="flat")).export("r")


def test_the_library_defines_each_name_once():
    """Its files share one environment, where a later definition would replace an earlier one."""
    library = Path(r_script.__file__).with_name("library")
    text = "".join(path.read_text("ascii") for path in library.rglob("*.R"))
    counts = Counter(re.findall(r"(?m)^(\w+) <-", text))
    assert counts["sequential_design"] == max(counts.values()) == 1
