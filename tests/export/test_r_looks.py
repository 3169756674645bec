"""Looks, means and resizing in the exported script, against the product and against plain enumeration."""

import itertools

import pytest
from export.running import checked, needs_r, run
from numeric_specs import spec_of
from pytest import approx
from scipy import stats

import borrowspec

DESIGNS = {
    "two counts, with a prior from the data and a control that waits": """
        parameter: {contrast: odds_ratio, benefit: higher}
        arms:
          treatment: {likelihood: {binomial: {n: 12}}, prior: {beta: {a: 1, b: 1}}}
          control: {likelihood: {binomial: {n: 6}}, prior: {beta: {a: 1 + 2 / (1 + data.events), b: 4}}}
        success: [P(theta > 1) > 0.9]
        futility: [P(theta > 1) < 0.4]
        looks:
          - size: [{treatment: 4, control: 3}, {treatment: 8, control: 3}]
            success: [P(theta > 1) > 1 - 0.05 * look.fraction]
            futility: [predictive_success < 0.15]
        scenarios:
          overrun: {look: 2, treatment: {events: 6, n: 9}, control: {events: 2, n: 7}}
          past_the_plan: {look: 2, treatment: {events: 3, n: 13}, control: {events: 2, n: 7}}
        design: {truth: {control: [0.3, 0], theta: [1, 5]}, metrics: [success]}
    """,
    "one rate, resized, with lower values better": """
        parameter: {benefit: lower, null_value: 1}
        likelihood: {poisson: {exposure: 12}}
        prior: {components: {a: {weight: 0.7, gamma: {shape: 6, rate: 10}}, b: {log_normal: {mean: 0, sd: 1}}}}
        success: [P(theta < 1) > 0.9, mean(theta) < 0.7]
        looks:
          - size: 5
            success: [predictive_success > 0.9]
            futility: [mean(theta) > 1.2]
            resize: max(5, 22 - 3 * round(ess.elir / 3))
        scenarios: {some: {look: 1, events: 3, exposure: 5}, many: {look: 1, events: 12, exposure: 5}}
        design: {truth: {theta: [0.5, 1]}, metrics: [success]}
    """,
    "one estimate, with an interval and a size that may stay": """
        likelihood: {normal: {sd: 1, n: 20}}
        prior: {components: {a: {weight: 0.6, normal: {mean: 0, sd: 0.3}}, b: {normal: {mean: 0, sd: 2}}}}
        success: [P(-0.5 < theta < 0.5) > 0.85]
        looks:
          - {size: 10, futility: [predictive_success < 0.2], resize: "max(10, 30 - 10 * round(ess.moment / 8))"}
        scenarios: {own_sd: {look: 1, estimate: 0.3, sd: 1.2, n: 11}, no_n: {look: 1, estimate: 0.3, se: 0.35}}
        design: {truth: {theta: [0, 0.5]}, metrics: [success]}
    """,
    "two estimates, with a corner in the boundary and binding futility": """
        parameter: {contrast: difference, benefit: lower}
        arms:
          treatment: {likelihood: {normal: {se: 1}}, prior: {normal: {mean: 0, sd: 20}}}
          control: {likelihood: {normal: {se: 1.5}}, prior: {normal: {mean: 0, sd: 2}}}
        success: [P(theta < 0) > 0.95]
        looks:
          - {fraction: 0.5, success: [P(theta < 0) > 0.99, mean(theta) < -4], futility: [predictive_success < 0.1]}
        scenarios: {early: {look: 1, treatment: {estimate: -2}, control: {estimate: 0.5}}}
        design:
          truth: {control: 1, theta: [0, -4]}
          metrics: [success]
          binding_futility: true
          worst_case: {control: [-1, 1]}
    """,
    "exact logistic": """
        likelihood: {logistic: {treatment: {n: 6}, control: {n: 4}, intercept: {normal: {mean: 0, sd: 2}}}}
        prior: {normal: {mean: 0.5, sd: 1}}
        success: [P(theta > 0) > 0.85]
        looks: [{fraction: 0.5, success: [mean(theta) > 1.1], futility: [predictive_success < 0.2]}]
        scenarios: {early: {look: 1, treatment: {events: 2, n: 3}, control: {events: 1, n: 2}}}
        design: {truth: {control: 0.3, theta: [0, 1]}, metrics: [success]}
    """,
    "approximate logistic, whose empty cells decide nothing": """
        likelihood: {logistic: {treatment: {n: 10}, control: {n: 8}, approximation: normal}}
        prior: {normal: {mean: 0.5, sd: 1}}
        success: [P(theta > 0) > 0.85]
        looks: [{fraction: 0.6, success: [P(theta > 0) > 0.9], futility: [P(theta > 0) < 0.6]}]
        scenarios: {early: {look: 1, treatment: {events: 2}, control: {events: 3}}}
        design: {truth: {control: 0.3, theta: [0, 1]}, metrics: [success], worst_case: false}
    """,
}
OBRIEN_FLEMING = """
likelihood: {normal: {se: 1}}
prior: flat
success: [P(theta > 0) > normal_cdf(2.0400732)]
looks: [{fraction: [0.2, 0.4, 0.6, 0.8], success: [P(theta > 0) > normal_cdf(2.0400732 / sqrt(look.fraction))]}]
design: {truth: {theta: 0}}
"""
SMALL = """
parameter: {null_value: 0.3}
likelihood: {binomial: {n: 9}}
prior: {beta: {a: 1, b: 1}}
success: [P(theta > 0.3) > 0.9]
looks: [{size: [3, 6], success: [mean(theta) >= 0.75], futility: [predictive_success < 0.25]}]
design: {truth: {theta: 0.45}}
"""
SIZES = """
parameter: {contrast: difference}
arms:
  treatment: {likelihood: {binomial: {n: 30}}, prior: {logit_normal: {mean: -1, sd: 1}}}
  control:
    likelihood: {binomial: {n: 30}}
    prior: {components: {a: {weight: 0.7, beta: {a: 6, b: 14}}, b: {beta: {a: 2, b: 2}}}}
success: [P(theta > 0) > 0.9]
looks:
  - fraction: 1/3
    resize: {treatment: round(100 * ess.treatment.METHOD), control: round(100 * ess.control.METHOD)}
scenarios:
  none: {look: 1, treatment: {events: 0}, control: {events: 1}}
  conflict: {look: 1, treatment: {events: 4}, control: {events: 7}}
"""
IMPROPER = """
parameter: {contrast: difference}
arms:
  treatment: {likelihood: {binomial: {n: 12}}, prior: flat}
  control: {likelihood: {binomial: {n: 8}}, prior: flat}
success: [P(theta > 0) > 0.9]
looks: [{fraction: 0.5, futility: [predictive_success < 0.1]}]
scenarios: {early: {look: 1, treatment: {events: 4}, control: {events: 1}}}
"""
MEANS = """
parameter: {contrast: ratio}
arms:
  treatment: {likelihood: {poisson: {exposure: 10}}, prior: {half_normal: {scale: 2}}}
  control:
    likelihood: {poisson: {exposure: 10}}
    prior: {components: {a: {weight: 0.5, point: 1.2}, b: {gamma: {shape: 2, rate: 1}}}}
derived: {efficacy: 1 - theta, logged: log(theta)}
success: [mean(theta) < 0.8, mean(efficacy) > 0.3, mean(logged) <= 0]
scenarios: {only: {treatment: {events: 4}, control: {events: 12}}}
"""


@needs_r
@pytest.mark.parametrize("name", DESIGNS)
def test_a_design_with_looks_and_data_at_a_look(name, tmp_path):
    found = checked(borrowspec.load(spec_of(DESIGNS[name])), tmp_path)
    assert {"design.points.1.looks.0.futility", "design.points.1.expected_size"} <= found.keys()
    assert any(path.endswith(".decision") for path in found)


@needs_r
def test_obrien_and_flemings_boundary_has_its_level(tmp_path):
    """The critical value is rpact's, for five analyses at a one-sided level of 2.5%."""
    found = run(borrowspec.load(spec_of(OBRIEN_FLEMING)).export("r"), tmp_path)
    assert found["design.points.0.success"] == approx(0.025, abs=1e-7)


def small_trial_ending(stages, obeys_futility):
    """The size at which a trial ends that has these events in its three stages, and whether it succeeds."""
    succeeds = [stats.beta.sf(0.3, 1 + total, 10 - total) > 0.9 for total in range(10)]
    for size in (3, 6):
        events = sum(stages[: size // 3])
        to_come = stats.betabinom.pmf(range(10 - size), 9 - size, 1 + events, 1 + size - events)
        if (1 + events) / (2 + size) >= 0.75:
            return size, True
        if obeys_futility and to_come @ succeeds[events : events + 10 - size] < 0.25:
            return size, False
    return 9, succeeds[sum(stages)]


@needs_r
def test_the_recursion_agrees_with_every_sequence_of_stages(tmp_path):
    success = ignoring_futility = expected_size = 0
    for stages in itertools.product(range(4), repeat=3):
        chance = stats.binom.pmf(stages, 3, 0.45).prod()
        size, succeeds = small_trial_ending(stages, obeys_futility=True)
        success += chance * succeeds
        expected_size += chance * size
        ignoring_futility += chance * small_trial_ending(stages, obeys_futility=False)[1]
    found = run(borrowspec.load(spec_of(SMALL)).export("r"), tmp_path)
    metrics = [found[f"design.points.0.{name}"] for name in ("success", "success_ignoring_futility", "expected_size")]
    assert metrics == approx([success, ignoring_futility, expected_size], rel=1e-8)
    assert success < ignoring_futility


@needs_r
@pytest.mark.parametrize("method", ["elir", "elir_rbest", "moment", "morita"])
def test_each_effective_sample_size_resizes(method, tmp_path):
    found = checked(borrowspec.load(spec_of(SIZES.replace("METHOD", method))), tmp_path)
    assert found["results.conflict.look.final.sizes.control"] > 100


@needs_r
def test_the_mean_of_a_ratio_and_of_what_is_derived_from_it(tmp_path):
    found = checked(borrowspec.load(spec_of(MEANS)), tmp_path)
    assert {f"results.only.criteria.{number}.mean" for number in range(3)} <= found.keys()


@needs_r
def test_a_prediction_needs_no_posterior_for_counts_that_the_data_have_ruled_out(tmp_path):
    assert "results.early.predictive_success" in checked(borrowspec.load(spec_of(IMPROPER)), tmp_path)


def test_a_script_holds_the_code_for_looks_only_if_the_spec_has_them():
    with_looks = spec_of(SMALL)
    without = {key: value for key, value in with_looks.items() if key != "looks"}
    for definition in ("look_analysis <-", "sequential_design <-", "forecast_criterion <-", "mean_criterion <-"):
        assert definition in borrowspec.load(with_looks).export("r")
        assert definition not in borrowspec.load(without).export("r")
