"""The exported script for nuisance parameters, survival times and patients' rows."""

import math

import pytest
from export.running import checked, needs_r, run
from numeric_specs import spec_of
from pytest import approx
from scipy import stats

import borrowspec

PATIENTS = [
    {"treatment": i % 2, "time": 1 + i * i % 7 + i % 2, "event": int(i % 5 > 0), "age": i % 4 - 1.5} for i in range(24)
]
TIMES = [{key: row[key] for key in ("treatment", "time", "event")} for row in PATIENTS]
HOLDS_PATIENTS = "holds data on individual patients"

NUISANCE = {
    "a shared sd, with a look": """
        parameter: {contrast: difference}
        hyperparameters: {s: {components: {a: {weight: 0.3, point: 2}, b: {log_normal: {mean: 1, sd: 1}}}}}
        arms:
          treatment: {likelihood: {normal: {n: 8, sd: 2 * s}}, prior: flat}
          control:
            likelihood: {normal: {n: 6, sd: s}}
            prior: {components: {a: {weight: 0.5, normal: {mean: 0, sd: 1}}, b: {normal: {mean: 0, sd: 9}}}}
        success: [P(theta > 0) > 0.9]
        looks: [{fraction: 0.5, success: [P(theta > 0) > 0.99]}]
        scenarios: {early: {look: 1, treatment: {estimate: 3, sd: 4, n: 4}, control: {estimate: 1, n: 1}}}
    """,
    "an sd for each arm": """
        parameter: {contrast: difference}
        hyperparameters: {s: {uniform: {lower: 1, upper: 5}}, t: reference}
        arms:
          treatment: {likelihood: {normal: {n: 8, sd: s}}, prior: flat}
          control: {likelihood: {normal: {n: 5, sd: t}}, prior: {normal: {mean: 0, sd: 3}}}
        success: [P(theta > 0) > 0.9]
        scenarios: {only: {treatment: {estimate: 3, sd: 4}, control: {estimate: 1, sd: 2}}}
    """,
    "two modes": """
        hyperparameters: {s: {half_normal: {scale: 50}}}
        likelihood: {normal: {n: 100, sd: s}}
        prior: {normal: {mean: 0, sd: 0.46}}
        probabilities: {data: theta > 5}
        scenarios: {conflict: {estimate: 10, sd: 1}, nobody: {n: 0}}
    """,
    "the sd in a prior and its weights": """
        hyperparameters: {s: {gamma: {shape: 2, rate: 1}}}
        likelihood: {normal: {n: 8, sd: s}}
        prior: {components: {a: {weight: 1 / (1 + s), normal: {mean: 1, sd: likelihood.sd / 3}}, b: {point: 0}}}
        success: [mean(theta) > 0.2]
        scenarios: {only: {estimate: 1.2, sd: 2}}
    """,
    "one observation, which lets the sd near 0": """
        hyperparameters: {s: {half_normal: {scale: 2}}}
        likelihood: {normal: {n: 1, sd: s}}
        prior: {student_t: {df: 3, location: 0, scale: 2}}
        probabilities: {large: theta > 1}
        scenarios: {only: {estimate: 3}}
    """,
    "a meta-analysis of sds": """
        hyperparameters:
          s:
            meta_analysis:
              studies: [{study: a, sd: 3, n: 20}, {study: b, sd: 4, n: 9}]
              mean: {normal: {mean: 1, sd: 2}}
              heterogeneity: {point: 0.2}
        likelihood: {normal: {n: 8, sd: s}}
        prior: {normal: {mean: 0, sd: 9}}
        scenarios: {only: {estimate: 1.2, sd: 2}}
    """,
}


@needs_r
@pytest.mark.parametrize("name", NUISANCE)
def test_nuisance_parameters(name, tmp_path):
    found = checked(borrowspec.load(spec_of(NUISANCE[name])), tmp_path)
    assert any(path.endswith(".hyperparameters.s.mean") for path in found)


@needs_r
def test_flat_priors_give_the_t_distribution_and_only_the_means_that_it_has(tmp_path):
    spec = spec_of("""
        hyperparameters: {s: reference}
        likelihood: {normal: {n: 3, sd: s}}
        prior: flat
        probabilities: {positive: theta > 0}
        scenarios: {three: {estimate: 1500, sd: 2000}, two: {estimate: 1, sd: 2, n: 2}}
    """)
    assert run(borrowspec.load(spec).export("r"), tmp_path) == {
        "results.three.posterior.mean": approx(1500),
        "results.three.log_predictive": None,
        "results.three.hyperparameters.s.mean": approx(2000 * math.sqrt(math.pi)),
        "results.three.probabilities.positive": approx(stats.t.cdf(0.75 * math.sqrt(3), 2)),
        "results.two.posterior.mean": None,
        "results.two.log_predictive": None,
        "results.two.hyperparameters.s.mean": None,
        "results.two.probabilities.positive": approx(stats.t.cdf(0.5 * math.sqrt(2), 1)),
    }


@needs_r
def test_the_design_of_one_arm_has_the_power_of_the_t_test(tmp_path):
    spec = spec_of("""
        hyperparameters: {s: reference}
        likelihood: {normal: {n: 30, sd: s}}
        prior: flat
        success: [P(theta > 0) > 0.975]
        design: {truth: {s: [2], theta: [0, 0.5]}, metrics: [success]}
    """)
    power = stats.nct.sf(stats.t.ppf(0.975, 29), 29, 0.25 * math.sqrt(30))
    assert list(run(borrowspec.load(spec).export("r"), tmp_path).values()) == approx([0.025, power], abs=1e-6)


def test_a_design_of_two_arms_with_an_unknown_sd_is_left_out():
    design = {"truth": {"s": [2], "t": [2], "control": [0], "theta": [0]}}
    script = borrowspec.load(spec_of(NUISANCE["an sd for each arm"]) | {"design": design}).export("r")
    assert '"design" is left out' in script
    assert "design_results" not in script


def hazards(scenarios, **keys):
    likelihood = {"proportional_hazards": {"treatment": {"n": 12}, "control": {"n": 12}, **keys}}
    prior = {"components": {"none": {"weight": 0.3, "point": 0}, "some": {"normal": {"mean": 0, "sd": 1}}}}
    return borrowspec.load(
        spec_of(likelihood=likelihood, prior=prior, success=["P(theta < 0) > 0.9"], scenarios=scenarios)
    )


@needs_r
def test_a_piecewise_baseline_with_an_event_at_a_cut_and_an_interval_that_nobody_reaches(tmp_path):
    robust = {"components": {"a": {"weight": 0.6, "point": 0.2}, "b": {"log_normal": {"mean": -2, "sd": 1}}}}
    plain = {"gamma": {"shape": 2, "rate": 10}}
    lists = {"events": [3, 0, 0], "exposure": [20, 9, 0]}
    scenarios = {"table": {"patients": TIMES}, "lists": {"treatment": lists, "control": lists}}
    found = checked(hazards(scenarios, cuts=[3, 50], baseline=[robust, plain, plain]), tmp_path)
    assert "results.table.baseline.0.components.a.posterior_weight" in found
    assert found["results.lists.baseline.2.posterior.mean"] == approx(0.2)


@needs_r
def test_intervals_that_share_a_hyperparameter(tmp_path):
    spec = spec_of("""
        hyperparameters: {power: {beta: {a: 4, b: 4}}}
        likelihood:
          proportional_hazards:
            treatment: {n: 20}
            control: {n: 20}
            cuts: [6]
            baseline: {gamma: {shape: 1 + 40 * power, rate: 10 + 500 * power}}
        prior: {normal: {mean: 0, sd: 2}}
        scenarios:
          only: {treatment: {events: [9, 2], exposure: [202, 127]}, control: {events: [8, 2], exposure: [98, 63]}}
    """)
    assert "results.only.hyperparameters.power.mean" in checked(borrowspec.load(spec), tmp_path)


@needs_r
def test_the_partial_likelihood_with_ties(tmp_path):
    censored = [row | {"event": 0} for row in TIMES]
    model = hazards({"tied": {"patients": TIMES}, "no_events": {"patients": censored}}, baseline="cox")
    found = checked(model, tmp_path)
    assert found["results.tied.log_predictive"] is None
    assert found["results.no_events.components.none.posterior_weight"] == approx(0.3)
    assert HOLDS_PATIENTS in model.export("r")


@needs_r
@pytest.mark.parametrize(
    "baseline", [{"baseline": "cox"}, {"cuts": [3], "baseline": {"gamma": {"shape": 2, "rate": 9}}}]
)
def test_hazards_with_a_covariate(baseline, tmp_path):
    model = hazards({"only": {"patients": PATIENTS}}, covariates={"age": {"normal": {"mean": 0, "sd": 1}}}, **baseline)
    assert "results.only.criteria.0.probability" in checked(model, tmp_path, 2e-4)


@needs_r
def test_negative_binomial_totals_and_rows_at_a_look_and_in_a_design(tmp_path):
    spec = spec_of("""
        likelihood: {negative_binomial: {n: 4, follow_up: 2, dispersion: 0.5}}
        prior: {gamma: {shape: 8, rate: 16}}
        success: [P(theta < 0.7) > 0.8]
        looks: [{fraction: 0.5, futility: [predictive_success < 0.1]}]
        scenarios:
          total: {look: 1, events: 3, n: 2}
          as_planned: {look: 1, patients: [{events: 1, exposure: 2}, {events: 2, exposure: 2}]}
          shorter: {look: 1, patients: [{events: 1, exposure: 2}, {events: 2, exposure: 1}]}
        design: {truth: {theta: [0.4]}, metrics: [success]}
    """)
    found = checked(borrowspec.load(spec), tmp_path)
    assert found["results.as_planned.predictive_success"] == approx(found["results.total.predictive_success"])
    assert found["results.shorter.predictive_success"] is None
    assert "design.points.0.success" in found


@needs_r
def test_a_ratio_of_rates_with_a_shared_dispersion(tmp_path):
    arm = {
        "likelihood": {"negative_binomial": {"n": 12, "follow_up": 1, "dispersion": "k"}},
        "prior": {"gamma": {"shape": 4, "rate": 4}},
    }
    rows = [{"treatment": i % 2, "events": i * i % 5, "exposure": 1 + i % 3} for i in range(12)]
    spec = spec_of(
        parameter={"contrast": "ratio"},
        hyperparameters={"k": {"log_normal": {"mean": 0, "sd": 0.5}}},
        arms={"treatment": arm, "control": arm},
        scenarios={"only": {"patients": rows}},
    )
    assert checked(borrowspec.load(spec), tmp_path)["results.only.log_predictive"] < 0


@needs_r
def test_a_declared_density_with_several_peaks_and_with_names_that_r_has(tmp_path):
    spec = spec_of("""
        constants: {q: 0.1}
        likelihood:
          declared: {support: real, data: [count, u], log_density: -u * log(1 + ((count - theta) / q)^2)}
        prior: {normal: {mean: 0, sd: 50}}
        probabilities: {positive: theta > 0}
        scenarios: {only: {patients: [{count: -20, u: 1}, {count: 30, u: 1}, {count: 7 * q, u: 1}]}}
    """)
    model = borrowspec.load(spec)
    assert "results.only.probabilities.positive" in checked(model, tmp_path)
    assert HOLDS_PATIENTS in model.export("r")


EXPONENTIAL = """
    likelihood: {exponential: {n: 20, accrual: 12, follow_up: 6}}
    prior: {gamma: {shape: 2, rate: 10}}
    success: [P(theta < 0.2) > 0.9]
    design: {truth: {theta: [0.1]}, metrics: [success]}
"""


@needs_r
def test_exponential_times_need_no_rows_and_no_other_code(tmp_path):
    spec = spec_of(EXPONENTIAL) | {"scenarios": {"only": {"patients": [{"time": 4, "event": 1}] * 3}}}
    script = borrowspec.load(spec).export("r")
    assert run(script, tmp_path)["results.only.posterior.mean"] == approx((2 + 3) / (10 + 12))
    assert '"design" is left out' in script
    for absent in (HOLDS_PATIENTS, "lattice_nodes <-", "partial_likelihood <-", "rows_likelihood <-", "design_of <-"):
        assert absent not in script


@needs_r
def test_a_survival_look_counts_events(tmp_path):
    spec = spec_of(EXPONENTIAL)
    spec["design"]["events"] = 10
    spec["looks"] = [{"fraction": 0.5, "success": ["P(theta < 0.2) > 1 - 0.1 * look.fraction"]}]
    spec["scenarios"] = {"early": {"look": 1, "events": 6, "exposure": 85}}
    found = run(borrowspec.load(spec).export("r"), tmp_path)
    assert (found["results.early.look.fraction"], found["results.early.decision"]) == (0.6, "go")


def test_a_script_that_would_hold_only_a_design_that_it_leaves_out_is_refused():
    with pytest.raises(borrowspec.SpecError, match="leaves out a design with survival times"):
        borrowspec.load(spec_of(EXPONENTIAL)).export("r")
