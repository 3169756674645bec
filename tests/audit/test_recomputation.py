import math

import pytest
from audit.audited import BINOMIAL, NORMAL, POISSON, PRESSURE, SPECS, agreeing, differing, load

import borrowspec
from borrowspec.audit import recomputation
from borrowspec.audit.paths import dotted, leaves, lookup
from borrowspec.audit.recomputation import claimed, recompute
from borrowspec.expressions.environment import quiet
from borrowspec.results.serialise import to_json

ARMS = """
parameter: {name: ratio, contrast: odds_ratio}
arms:
  treatment: {likelihood: {binomial: {n: 8}}, prior: {beta: {a: 1, b: 1}}}
  control:
    likelihood: {binomial: {n: 6}}
    prior: {components: {p: {weight: 0.3, point: 0.3}, b: {beta: {a: 6, b: 14}}}}
success: [P(ratio > 1) > 0.9]
scenarios: {near: {treatment: {events: 5}, control: {events: 2}}}
design: {truth: {control: [0.3], ratio: [1, 4]}}
"""
LANGUAGE = {
    "truncated mixture with an atom": (
        NORMAL + "probabilities: {p: theta >= 1}\nprior: {truncate: [0, inf], components: {a: {weight: 0.3, point: 1},"
        " b: {weight: 0.3, laplace: {location: 1, scale: 1}}, c: {student_t: {df: 3, location: -1, scale: 2}}}}",
        "results.near.probabilities.p",
    ),
    "formula": (NORMAL + "prior: {density: {variable: x, formula: exp(-x^4), lower: -1}}", "results.far.posterior.sd"),
    "formula with a far, narrow peak": (
        NORMAL + "prior: {density: {variable: x, formula: exp(-(x - 40)^2 / 0.02) + exp(-x^2 / 2)}}",
        "prior.variance",
    ),
    "truncation with a hyperparameter": (
        NORMAL + "hyperparameters: {s: {uniform: {lower: 0.5, upper: 2}, threshold: 1}}\n"
        "prior: {normal: {mean: 0, sd: s}, truncate: [0, inf]}",
        "results.near.hyperparameters.s.threshold.joint",
    ),
    "random mean": (
        NORMAL + "hyperparameters: {mu: {normal: {mean: 0, sd: 10}}, tau: {half_normal: {scale: 1}}}\n"
        "prior: {normal: {mean: mu, sd: tau}}",
        "results.far.hyperparameters.tau.upper",
    ),
    "empirical Bayes": (
        NORMAL + "hyperparameters: {a0: {maximize: {lower: 0.001, upper: 1}}}\n"
        "prior: {normal: {mean: 1, variance: 0.2 / a0}}",
        "results.far.hyperparameters.a0.mean",
    ),
    "link on the log scale": (
        POISSON + "derived: {time: log(2) / theta}\nprobabilities: {p: time > 1}\n"
        "prior: {gamma: {shape: 12, rate: 10}, link: {sd: 0.4, spike: 0.5}}",
        "results.near.probabilities.p",
    ),
    "moments in a structure": (
        BINOMIAL + "prior: {structure: {use: robust_mixture, with: {historical_weight: 0.8,"
        " informative: {logit_normal: {mean: -1, sd: 0.4}}}}}",
        "prior.ess.elir",
    ),
    "two arms": (ARMS, "design.points.1.mse"),
    "tipping point": (
        PRESSURE.replace("-4", "10").replace("0.9]", "0.8]") + "sensitivity: {w: [0, 1]}",
        "results.v1.2.tipping.w",
    ),
    "design prior cut to the range": (
        BINOMIAL + "prior: {beta: {a: 3, b: 7}}\nsuccess: [P(theta > 0.2) > 0.9]\nparameter: {null_value: 0.2}\n"
        "design: {priors: {hope: {theta: {normal: {mean: 0.3, sd: 0.2}}}}}",
        "design.design_priors.hope.average_type_1_error",
    ),
    "interim look": (
        PRESSURE.replace("estimate: 13", "estimate: 13, se: 3, interim: true"),
        "results.moderate.predictive_success",
    ),
}


@pytest.mark.parametrize(("text", "quantity"), LANGUAGE.values(), ids=LANGUAGE)
def test_each_kind_of_spec_is_recomputed_and_agrees(text, quantity):
    findings = load(text).audit().to_dict()
    assert differing(findings) == []
    assert findings["passed"]
    assert any(item.startswith(quantity) for item in agreeing(findings))


def _examples():
    return [path for path in sorted(SPECS.glob("*.yaml")) if not path.name.endswith((".data.yaml", ".claims.yaml"))]


@pytest.mark.parametrize("path", _examples(), ids=lambda path: path.stem)
def test_every_example_passes_its_audit(path, monkeypatch):
    monkeypatch.setattr(recomputation, "STAGE_WORK", 5e6)
    model = borrowspec.load(path)
    findings = model.audit().to_dict()
    assert differing(findings) == []
    declarations = [f"The {key} likelihood is" for key in ("binomial", "poisson", "negative_binomial")]
    declarations.append("The effect in the logistic regression")
    for identity in findings["identities"]:
        # Formulas within sentences, and steps that an alternative does not print again, may be evaluated in numbers.
        is_algebra = not identity["name"].startswith(("The formulas in the text", "The steps that", *declarations))
        assert identity["verdict"] in (["proved"] if is_algebra else ["proved", "tested"])
    assert findings["passed"]
    result = f"results.{next(iter(model.plan.main.scenarios))}"
    if protocol := model.plan.main.protocol:
        result += f".{'comparisons' if protocol.has_control else 'groups'}.{next(iter(protocol.substudies))}"
    assert f"{result}.posterior.mean" in agreeing(findings)


def test_a_recomputed_value_matches_the_textbook():
    recomputed = {item["quantity"]: item["recomputed"] for item in load(PRESSURE).audit()["recomputed"]}
    strong, weak = (w * math.exp(-9 / (2 * v)) / math.sqrt(v) for w, v in ((0.8, 5), (0.2, 29)))
    weight = recomputed["results.moderate.components.strong.posterior_weight"]
    assert weight == pytest.approx(strong / (strong + weak), rel=1e-10)


def test_every_number_is_either_recomputed_or_listed_as_not_checked():
    model = load(PRESSURE)
    findings = model.audit()
    listed = [item["quantity"] for item in (*findings["recomputed"], *findings["not_checked"])]
    assert sorted(listed) == sorted(dotted(path) for path, _ in claimed(model.analyze().to_dict()))
    assert all(item["reason"] for item in findings["not_checked"])


def test_a_small_change_to_any_recomputed_number_is_found():
    model = load(PRESSURE + "sensitivity: {w: [0.5, 1]}\ndesign: {truth: {theta: [9, 12]}}")
    output = model.analyze().to_dict() | {"design": model.design().to_dict()}
    for path, value in list(leaves(output)):
        if value is not None and path[0] != "influence":
            lookup(output, path[:-1])[path[-1]] = not value if isinstance(value, bool) else value * 1.001 + 0.002
    recomputed = to_json(quiet(recompute)(model.plan, output).recomputed)
    changed = [item for item in recomputed if item["reported"] is not None and "influence" not in item["quantity"]]
    assert len(changed) > 300
    assert {item["quantity"].split(".")[-1] for item in changed if item["verdict"] == "agrees"} == {"length"}


def test_what_lies_beyond_the_grid_is_not_checked():
    findings = load(
        NORMAL + "hyperparameters: {k: {gamma: {shape: 1e-3, rate: 1e-3}}}\n"
        "prior: {normal: {mean: 1, sd: 1}, link: {precision: k}}"
    ).audit()
    assert findings["passed"]
    assert "results.near.posterior.mean" in agreeing(findings)
    reasons = {item["quantity"]: item["reason"] for item in findings["not_checked"]}
    assert "beyond the audit's grid" in reasons["results.near.conflict.below"]


def test_without_time_nothing_is_shown_as_agreeing():
    findings = load(PRESSURE).audit(seconds=0)
    assert [item for item in agreeing(findings) if item.startswith("results")] == []
    assert not findings["passed"]
    assert any("--seconds" in item["reason"] for item in findings["not_checked"])


def test_real_data_are_audited():
    findings = load(PRESSURE).audit(data={"estimate": 7, "se": 3})
    assert "results.observed.posterior.lower" in agreeing(findings)


def test_the_numbers_of_a_diagnostic_are_not_listed_but_those_of_its_namesake_are():
    model = load(PRESSURE.replace("weak", "diagnostics"))
    assert any(item["fields"] for item in model.analyze()["results"]["v1.2"]["diagnostics"])
    listed = [dotted(path) for path, _ in claimed(model.analyze().to_dict())]
    assert "results.moderate.components.diagnostics.mean" in listed
    assert not any(".fields." in quantity for quantity in listed)
