"""Each prior that borrows has a comparator, whose numbers are those of a spec in which it is written out."""

import pytest
from typed_specs import saved

import borrowspec

NORMAL = """likelihood: {normal: {n: 20, sd: 2}}
success: [P(theta > 0) > 0.95]
scenarios: {seen: {estimate: 0.7}}
design: {truth: {theta: [0, 1]}}
prior: PRIOR
"""
BINOMIAL = """likelihood: {binomial: {n: 20}}
parameter: {null_value: 0.2}
success: [P(theta > 0.2) > 0.95]
scenarios: {seen: {events: 7}}
design: {truth: {theta: [0.2, 0.5]}}
prior: PRIOR
"""
POISSON = """likelihood: {poisson: {exposure: 20}}
parameter: {null_value: 1, benefit: lower}
success: [P(theta < 1) > 0.95]
scenarios: {seen: {events: 12}}
design: {truth: {theta: [1, 0.5]}}
prior: PRIOR
"""
TWO_ARMS = """parameter: {contrast: difference}
arms:
  treatment: {likelihood: {binomial: {n: 12}}, prior: {beta: {a: 2, b: 2}}}
  control: {likelihood: {binomial: {n: 6}}, prior: PRIOR}
success: [P(theta > 0) > 0.9]
scenarios: {seen: {treatment: {events: 8}, control: {events: 2}}}
design: {truth: {theta: [0, 0.3], control: 0.3}}
"""
SEVERAL_ARMS = """parameter: {contrast: difference}
arms:
  control: {likelihood: {binomial: {n: 6}}, prior: PRIOR}
  low: {likelihood: {binomial: {n: 8}}, prior: {beta: {a: 2, b: 2}}}
  high: {likelihood: {binomial: {n: 8}}, prior: {beta: {a: 2, b: 2}}}
success: [P(theta > 0) > 0.9]
scenarios: {seen: {low: {events: 4}, high: {events: 6}, control: {events: 2}}}
design: {truth: {theta: [0, 0.3], control: 0.3}, worst_case: false}
"""
INTERCEPT = """likelihood: {logistic: {treatment: {n: 8}, control: {n: 8}, intercept: PRIOR}}
prior: {normal: {mean: 0, sd: 2}}
success: [P(theta > 0) > 0.9]
scenarios: {seen: {treatment: {events: 6}, control: {events: 2}}}
design: {truth: {theta: [0, 1], control: 0.3}, metrics: [success], worst_case: false}
"""
SD = """hyperparameters: {sigma: PRIOR}
likelihood: {normal: {n: 8, sd: sigma}}
prior: {normal: {mean: 0, sd: 10}}
success: [P(theta > 0) > 0.95]
scenarios: {seen: {estimate: 1.5, sd: 2.5}}
"""
BASELINE = """likelihood:
  proportional_hazards: {treatment: {n: 30}, control: {n: 15}, accrual: 6, follow_up: 12, baseline: PRIOR}
parameter: {benefit: lower}
prior: {normal: {mean: 0, sd: 2}}
success: [P(theta < 0) > 0.9]
scenarios: {seen: {treatment: {events: 12, exposure: 300}, control: {events: 10, exposure: 120}}}
"""
FLAT, UNIFORM = "{flat: true}", "{beta: {a: 1, b: 1}}"
NO_POWER = "{structure: {use: power_prior, with: {power: 0, events: 1, exposure: 1}}}"
STUDIES = "[{study: A, estimate: 0.8, se: 0.3}, {study: B, estimate: 1.1, se: 0.4}]"


def use(name, inputs):
    return f"{{structure: {{use: {name}, with: {{{inputs}}}}}}}"


CASES = {
    "power, normal": (NORMAL, use("power_prior", "power: 0.5, estimate: 1, se: 0.3"), FLAT, "a flat prior"),
    "power, counts": (
        BINOMIAL,
        use("power_prior", "power: 0.5, events: 12, n: 30, initial_a: 2, initial_b: 3"),
        "{beta: {a: 2, b: 3}}",
        "the beta prior with a = 2 and b = 3",
    ),
    "power, rate": (POISSON, use("power_prior", "power: 0.5, events: 12, exposure: 30"), NO_POWER, "shape = 0.5"),
    "normalized": (
        BINOMIAL,
        use("normalized_power_prior", "events: 12, n: 30, initial_a: 0.5"),
        "{beta: {a: 0.5, b: 1}}",
        "a = 0.5",
    ),
    "empirical Bayes": (
        POISSON,
        use("empirical_bayes_power_prior", "events: 12, exposure: 30, initial_shape: 2, initial_rate: 1"),
        "{gamma: {shape: 2, rate: 1}}",
        "rate = 1",
    ),
    "discount": (
        BINOMIAL,
        use("discount_function", "events: 12, n: 30, initial_b: 2"),
        "{beta: {a: 1, b: 2}}",
        "b = 2",
    ),
    "elastic": (NORMAL, use("elastic", "intercept: 1, slope: 2, estimate: 1, se: 0.3, n: 50"), FLAT, "flat"),
    "link": (NORMAL, "{normal: {mean: 1, sd: 0.3}, link: {sd: 0.5}}", FLAT, "flat"),
    "commensurate": (
        NORMAL,
        use("commensurate", "historical: {normal: {mean: 1, sd: 0.3}}, precision: {gamma: {shape: 2, rate: 1}}"),
        FLAT,
        "flat",
    ),
    "meta-analysis": (
        NORMAL,
        f"{{meta_analysis: {{studies: {STUDIES}, mean: flat, heterogeneity: {{half_normal: {{scale: 0.5}}}}}}}}",
        FLAT,
        "flat",
    ),
    "control": (TWO_ARMS, "{role: historical, beta: {a: 6, b: 14}}", UNIFORM, "b = 1 for the control arm"),
    "several arms": (SEVERAL_ARMS, use("power_prior", "power: 0.5, events: 9, n: 30"), UNIFORM, "for the control arm"),
    "intercept": (
        INTERCEPT,
        "{role: historical, normal: {mean: -1, sd: 0.3}}",
        "{normal: {mean: 0, sd: 10}}",
        "sd = 10 for the intercept",
    ),
    "robust intercept": (
        INTERCEPT,
        "{components: {old: {role: historical, weight: 0.8, normal: {mean: -1, sd: 0.3}}, "
        "wide: {role: protective, normal: {mean: -1, sd: 2}}}}",
        "{normal: {mean: -1, sd: 2}}",
        "protective part of the prior of the intercept",
    ),
    "weightless protection": (
        "constants: {w: 1}\n" + INTERCEPT,
        "{components: {old: {role: historical, weight: w, normal: {mean: -1, sd: 0.3}}, "
        "a: {role: protective, weight: (1 - w) / 4, normal: {mean: -1, sd: 2}}, "
        "b: {role: protective, normal: {mean: 1, sd: 3}}}}",
        "{components: {a: {weight: w / 4, normal: {mean: -1, sd: 2}}, b: {normal: {mean: 1, sd: 3}}}}",
        "protective part of the prior of the intercept",
    ),
    "sd": (SD, "{role: historical, log_normal: {mean: 0.5, sd: 0.2}}", "reference", "reference prior for 'sigma'"),
    "baseline": (
        BASELINE,
        "{role: historical, gamma: {shape: 30, rate: 400}}",
        "{gamma: {shape: 0.001, rate: 0.001}}",
        "for the baseline hazard",
    ),
}


def loaded(folder, trial, prior):
    return borrowspec.load(saved(folder, "borrowspec: 1\n" + trial.replace("PRIOR", prior)))


@pytest.mark.parametrize("name", CASES)
def test_the_comparator_is_the_trial_written_out(name, tmp_path):
    trial, prior, plain, words = CASES[name]
    model, written = loaded(tmp_path, trial, prior), loaded(tmp_path, trial, plain)
    found, expected = model.analyze().to_dict(), written.analyze().to_dict()["results"]["seen"]
    assert words in found["influence"]["comparator"]
    result = found["results"]["seen"]
    if "comparisons" in result:
        result, expected = result["comparisons"]["high"], expected["comparisons"]["high"]
    borrowing = result["borrowing"]
    assert borrowing["estimate_without_borrowing"] == pytest.approx(expected["posterior"]["mean"], abs=1e-7)
    assert borrowing["estimate_without_borrowing"] != pytest.approx(result["posterior"]["mean"], abs=1e-4)
    probability = borrowing["criteria_without_borrowing"][0]["probability"]
    assert probability == pytest.approx(expected["criteria"][0]["probability"], abs=1e-7)
    if "design:" in trial:
        comparator, design = model.design().to_dict()["comparator"], written.design().to_dict()
        assert words in comparator["description"]
        key = "any_success" if "any_success" in design["points"][0] else "success"
        assert [point[key] for point in comparator["points"]] == pytest.approx([p[key] for p in design["points"]])


@pytest.mark.parametrize("name", ["power, counts", "control", "sd", "baseline"])
def test_the_audit_agrees(name, tmp_path):
    assert loaded(tmp_path, *CASES[name][:2]).audit()["passed"]


def test_a_prior_that_borrows_nothing_has_none(tmp_path):
    model = loaded(tmp_path, NORMAL, use("sceptical", "no_effect: 0, hoped_for: 1"))
    assert model.analyze().to_dict()["influence"] is None
    assert model.design().to_dict()["comparator"] is None


def test_a_users_structure_declares_its_own(tmp_path):
    structure = """borrowspec: 1
structure: Mine
inputs: {width: An sd}
prior: {role: historical, normal: {mean: 1, sd: 0.3}}
without_borrowing: {normal: {normal: {mean: 0, sd: width}}}
"""
    saved(tmp_path, structure, "mine.yaml")
    borrowing = (
        loaded(tmp_path, NORMAL, use("mine.yaml", "width: 2")).analyze().to_dict()["results"]["seen"]["borrowing"]
    )
    assert borrowing["variance_without_borrowing"] == pytest.approx(1 / (1 / 4 + 20 / 4))


def test_a_comparator_without_a_posterior_leaves_the_rest(tmp_path):
    haldane = use("power_prior", "power: 0.5, events: 12, n: 30, initial_a: 0, initial_b: 0")
    model = loaded(tmp_path, BINOMIAL.replace("events: 7", "events: 0"), haldane)
    result = model.analyze().to_dict()["results"]["seen"]
    assert result["posterior"]["mean"] == pytest.approx(6 / 35)
    assert result["borrowing"]["estimate_without_borrowing"] is None
    assert "no_value_without_borrowing" in [diagnostic["code"] for diagnostic in result["diagnostics"]]
    design = model.design().to_dict()
    assert design["comparator"] is None
    assert "no_comparator" in [diagnostic["code"] for diagnostic in design["diagnostics"]]
    assert model.audit()["passed"]


def test_a_baseline_without_borrowing_favours_neither_arm(tmp_path):
    """Both arms have the same data, in many intervals of which the last is empty. So the log hazard ratio is 0."""
    arm = "{events: [3, 2, 2, 1, 2, 1, 0, 0], exposure: [28, 25, 22, 20, 18, 15, 9, 0]}"
    trial = BASELINE.partition("scenarios")[0].replace("baseline:", "cuts: [1, 2, 3, 4, 5, 6, 7], baseline:")
    trial += f"scenarios: {{seen: {{treatment: {arm}, control: {arm}}}}}\n"
    model = loaded(tmp_path, trial.replace("n: 15", "n: 30"), "{role: historical, gamma: {shape: 8, rate: 100}}")
    borrowing = model.analyze().to_dict()["results"]["seen"]["borrowing"]
    assert borrowing["estimate_without_borrowing"] == pytest.approx(0, abs=0.001)
    assert borrowing["criteria_without_borrowing"][0]["probability"] == pytest.approx(0.5, abs=0.001)
    assert model.audit()["passed"]


@pytest.mark.parametrize("formula", ["1 / theta", "theta^2", "log(theta) + 1"])
def test_no_verdict_where_a_derived_quantity_needs_the_range_of_history(formula, tmp_path):
    """A flat prior allows negative values, at which the event is undefined, or is no longer one interval."""
    trial = NORMAL.replace("success: [P(theta > 0)", f"derived: {{other: {formula}}}\nsuccess: [P(other > 1)")
    model = loaded(tmp_path, trial, "{role: historical, gamma: {shape: 20, rate: 20}}")
    result = model.analyze().to_dict()["results"]["seen"]
    assert not result["borrowing"].get("criteria_without_borrowing")
    assert "no_value_without_borrowing" in [diagnostic["code"] for diagnostic in result["diagnostics"]]
    assert model.design().to_dict()["comparator"] is None
    assert model.audit()["passed"]


def test_a_comparator_that_cannot_be_integrated_leaves_the_rest(tmp_path):
    """Under Jeffreys' prior, one patient with so much dispersion leaves a tail that has no end."""
    trial = "likelihood: {negative_binomial: {n: 1, follow_up: 1, dispersion: 3}}\nscenarios: {seen: {events: 3}}\n"
    model = loaded(tmp_path, trial + "prior: PRIOR", use("power_prior", "power: 0.5, events: 20, exposure: 20"))
    result = model.analyze().to_dict()["results"]["seen"]
    assert result["borrowing"]["estimate"] == result["posterior"]["mean"]
    assert result["borrowing"]["estimate_without_borrowing"] is None
