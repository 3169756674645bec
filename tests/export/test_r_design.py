"""The design part of the exported script, run by Rscript, against `design`."""

import pytest
from export.running import checked, needs_r, run
from numeric_specs import spec_of
from pytest import approx
from scipy import stats

import borrowspec

pytestmark = needs_r

DESIGNS = {
    "one count, with a prior from the data and an impossible truth": """
        likelihood: {binomial: {n: 20}}
        prior: {beta: {a: 1 + 20 * exp(-abs(data.events - 6)), b: 1 + 30 * exp(-abs(data.events - 6))}}
        success: [P(theta > 0.3) > 0.8]
        design: {truth: {theta: [0, 0.3, 0.5, 1, 1.2]}, metrics: [success]}
    """,
    "one estimate, with an interval": """
        likelihood: {normal: {se: 1}}
        prior: {student_t: {df: 3, location: 0, scale: 2}}
        success: [P(-1.6 < theta < 1.6) > 0.9]
        design: {truth: {theta: [0, 1.6]}, metrics: [success]}
    """,
    "truths by arm and by a derived name, with a margin": """
        parameter: {contrast: difference, benefit: higher, null_value: -0.2}
        arms:
          treatment: {likelihood: {binomial: {n: 12}}, prior: {beta: {a: 1, b: 1}}}
          control: {likelihood: {binomial: {n: 8}}, prior: {beta: {a: 4, b: 6}}}
        derived: {shortfall: -100 * theta}
        success: [P(theta > -0.2) > 0.9, mean(shortfall) < 0]
        design:
          truth: [{treatment: [0.3, 0.6], control: [0.2, 0.4]}, {control: 0.5, shortfall: [20, -10, 70]}]
          metrics: [success]
    """,
    "two rates": """
        parameter: {contrast: ratio}
        arms:
          treatment: {likelihood: {poisson: {exposure: 10}}, prior: {half_normal: {scale: 2}}}
          control: {likelihood: {poisson: {exposure: 10}}, prior: {gamma: {shape: 0.5, rate: 1}}}
        derived: {efficacy: 1 - theta}
        success: [P(efficacy > 0.2) > 0.9]
        design: {truth: {theta: [0, 0.5, 1], control: [0, 1.2]}, metrics: [success]}
    """,
    "two estimates, with two criteria": """
        parameter: {contrast: difference}
        arms:
          treatment: {likelihood: {normal: {se: 1}}, prior: flat}
          control:
            likelihood: {normal: {se: 2}}
            prior: {components: {a: {weight: 0.8, normal: {mean: 0, sd: 0.7}}, b: {normal: {mean: 0, sd: 5}}}}
        success: [P(theta > 0) > 0.95, P(theta > 2.5) > 0.5]
        design: {truth: {control: [0, 2], theta: [0, 3]}, metrics: [success], worst_case: false}
    """,
    "two estimates, with a worst case inside its range": """
        parameter: {contrast: difference}
        arms:
          treatment: {likelihood: {normal: {se: 1}}, prior: flat}
          control:
            likelihood: {normal: {se: 1}}
            prior: {components: {a: {weight: 0.5, normal: {mean: 0, sd: 1}}, b: {normal: {mean: 0, sd: 4}}}}
        success: [P(theta > 0) > 0.95]
        design: {truth: {control: [0, 4], theta: 0}, metrics: [success]}
    """,
    "logistic, exact and approximate": """
        likelihood: {logistic: {treatment: {n: 8}, control: {n: 6}, intercept: {normal: {mean: 0, sd: 3}}}}
        prior: {normal: {mean: 0.5, sd: 1}}
        success: [P(theta > 0) > 0.9]
        alternatives: {wald: {likelihood: {logistic: {treatment: {n: 8}, control: {n: 6}, approximation: normal}}}}
        design: {truth: {control: [0.2, 0.5], theta: [0, 1]}, metrics: [success]}
    """,
}
SOLVED = """
parameter: {contrast: difference}
constants: {size: 10, cut: 0.9}
arms:
  treatment: {likelihood: {binomial: {n: 2 * size}}, prior: {beta: {a: 1, b: 1}}}
  control: {likelihood: {binomial: {n: size}}, prior: {beta: {a: 3, b: 9}}}
success: [P(theta > 0) > cut]
design:
  solve:
    patients: {vary: size, within: [4, 20], power: 0.8, truth: {control: [0.2, 0.25], theta: 0.3}}
    threshold: {vary: cut, within: [0.8, 0.99], type_1_error: 0.05, truth: {control: [0.2, 0.3], theta: 0}}
    hopeless: {vary: size, within: [4, 6], power: 0.99, truth: {control: 0.2, theta: 0.1}}
"""
CALIBRATED = """
parameter: {contrast: difference, benefit: higher}
constants: {size: 8, cut: 0.9}
arms:
  treatment: {likelihood: {binomial: {n: 2 * size}}, prior: {beta: {a: 1, b: 1}}}
  control: {likelihood: {binomial: {n: size}}, prior: {beta: {a: 2, b: 4}}}
success: [P(theta > 0) > cut]
looks: [{fraction: 0.5, futility: [P(theta > 0) < 0.7]}]
design:
  worst_case: {control: [0.1, 0.6]}
  solve:
    threshold: {vary: cut, within: [0.9, 0.99], type_1_error: 0.1, truth: worst_case}
    patients: {vary: size, within: [8, 10], power: 0.6, truth: {control: 0.3, theta: 0.36}, given: threshold}
"""
MANY_EVENTS = """
parameter: {contrast: ratio, benefit: lower}
arms:
  treatment: {likelihood: {poisson: {exposure: 10}}, prior: {gamma: {shape: 1, rate: 1}}}
  control: {likelihood: {poisson: {exposure: 10}}, prior: {gamma: {shape: 10, rate: 5}}}
success: [P(theta < 1) > 0.9]
design: {truth: {control: 2, theta: 1}, metrics: [success], worst_case: {control: [0, 40]}}
"""
Z_TEST = """
constants: {size: 25}
likelihood: {normal: {sd: 1, n: size}}
prior: flat
success: [P(theta > 0) > 0.975]
design:
  truth: {theta: {from: 0, to: 1, steps: 21}}
  solve: {patients: {vary: size, within: [10, 100], power: 0.8, truth: {theta: 0.5}}}
"""


@pytest.mark.parametrize("name", DESIGNS)
def test_the_probability_of_success(name, tmp_path):
    assert "design.points.1.success" in checked(borrowspec.load(spec_of(DESIGNS[name])), tmp_path)


def test_each_solution_meets_its_target_and_its_neighbour_does_not(tmp_path):
    found = checked(borrowspec.load(spec_of(SOLVED)), tmp_path)
    found = {path.removeprefix("design.solve."): value for path, value in found.items()}
    assert found["patients.neighbour.achieved"] < 0.8 <= found["patients.achieved"]
    assert found["patients.neighbour.value"] == found["patients.value"] - 1
    assert found["threshold.achieved"] <= 0.05 < found["threshold.neighbour.achieved"]
    assert found["threshold.neighbour.value"] == approx(found["threshold.value"] - 1e-6, abs=1e-9)
    assert "hopeless.value" not in found


def test_a_threshold_holds_the_worst_case_at_the_size_that_is_solved_for(tmp_path):
    model = borrowspec.load(spec_of(CALIBRATED))
    found = checked(model, tmp_path)
    worst = model.design()["worst_case"]["truth"]["control"]
    assert found["design.worst_case.truth.control"] == approx(worst, abs=1e-3)
    found = {path.removeprefix("design.solve."): value for path, value in found.items()}
    assert found["threshold.achieved"] <= 0.1 < found["threshold.neighbour.achieved"]
    assert found["patients.neighbour.achieved"] < 0.6 <= found["patients.achieved"]
    assert max(found["patients.given_achieved"], found["patients.neighbour.given_achieved"]) <= 0.1


def test_a_slow_search_for_the_worst_case_is_left_as_a_call(tmp_path):
    model = borrowspec.load(spec_of(MANY_EVENTS))
    assert "#   worst_case(model_trial(), c(0.0, 40.0))" in model.export("r")
    assert "design.worst_case.type_1_error" in checked(model, tmp_path)


def z_test_power(effect, size):
    return approx(stats.norm.cdf(effect * size**0.5 - stats.norm.ppf(0.975)), abs=1e-6)


def test_a_spread_of_truths_is_printed_and_the_rest_are_one_call_away(tmp_path):
    script = borrowspec.load(spec_of(Z_TEST)).export("r")
    found = run(script + "print_results(design_points(model_trial()))\n", tmp_path)
    assert sum(path.startswith("design.points.") for path in found) == 12
    assert (found["design.points.0.success"], found["design.points.20.success"]) == (approx(0.025), z_test_power(1, 25))
    assert [found[f"points.{i}.success"] for i in range(21)] == [z_test_power(i / 20, 25) for i in range(21)]
    assert found["design.solve.patients.value"] == 32
    assert found["design.solve.patients.neighbour.achieved"] == z_test_power(0.5, 31)
