"""Wrong solutions are planted in a design's output. The right ones come from SciPy's distributions."""

from copy import deepcopy
from functools import cache

import numpy as np
import pytest
from audit.audited import load, output_of, verdicts
from scipy import optimize, stats

from borrowspec.audit import recomputation
from borrowspec.presentation.findings import solve_coverage

SIZE = """
constants: {c: 20}
likelihood: {binomial: {n: c}}
prior: {beta: {a: 1, b: 1}}
success: [P(theta > 0.2) > 0.9]
design: {solve: {it: {vary: c, within: [5, %d], power: 0.8, truth: {theta: [0.4, 0.5]}}}}
"""
SAFE_SIZE = """
constants: {c: 20}
likelihood: {binomial: {n: c}}
prior: {beta: {a: 1, b: 1}}
success: [P(theta > 0.3) > 0.95]
design: {solve: {it: {vary: c, within: [5, 60], type_1_error: 0.08, truth: {theta: 0.3}}}}
"""
THRESHOLD = """
constants: {c: 0.95}
likelihood: {binomial: {n: 40}}
prior: {beta: {a: 1, b: 1}}
success: [P(theta > 0.3) %s c]
design: {solve: {it: {vary: c, within: [0.9, 0.999], type_1_error: 0.025, truth: {theta: 0.3}}}}
"""
MEAN = """
constants: {c: 0}
likelihood: {normal: {se: 1}}
prior: {normal: {mean: c, sd: 1}}
success: [P(theta > 0) > 0.975]
design: {solve: {it: {vary: c, within: [0, 3], %s}}}
"""
LIMITED_MEAN = MEAN % "type_1_error: 0.05, truth: {theta: 0}"
POWERED_MEAN = MEAN % "power: 0.8, truth: {theta: 2}"
TWO_ARMS = """
constants: {c: 6}
arms:
  treatment: {likelihood: {binomial: {n: 2 * c}}, prior: {beta: {a: 1, b: 1}}}
  control: {likelihood: {binomial: {n: c}}, prior: {beta: {a: 3, b: 9}}}
success: [P(theta > 0) > 0.9]
design: {solve: {it: {vary: c, within: [2, 7], power: 0.8, truth: {control: 0.25, theta: 0.4}}}}
"""
KEYS = {"level", "value", "achieved", "larger_also_meet", "stable_from"}


def binomial_success(n, null, threshold, truth):
    events = np.arange(n + 1)
    return stats.binom.pmf(events, n, truth) @ (stats.beta.sf(null, 1 + events, 1 + n - events) > threshold)


def normal_success(mean, truth):
    return stats.norm.sf(np.sqrt(2) * stats.norm.ppf(0.975) - mean, truth)


POWER = {n: binomial_success(n, 0.2, 0.9, 0.4) for n in range(5, 41)}
MEETING = [n for n in POWER if POWER[n] >= 0.8]
STABLE = max(n for n in POWER if POWER[n] < 0.8) + 1


@cache
def solved(text):
    model = load(text)
    return model, output_of(model)


def audited(text, **planted):
    """The findings on the solution by key, after some of its numbers are replaced."""
    model, output = solved(text)
    output = deepcopy(output)
    output["design"]["solve"]["it"] |= planted
    found = verdicts(model, output, tuple(f"design.solve.it.{key}" for key in KEYS))
    return {path.split(".")[-1]: item for path, item in found.items()}


def wrong(findings):
    assert findings.keys() == KEYS
    return {key: item["recomputed"] for key, item in findings.items() if item["verdict"] != "agrees"}


@pytest.mark.parametrize(
    "text",
    [
        SIZE % 40,
        SIZE % 12,
        SAFE_SIZE,
        THRESHOLD % ">",
        THRESHOLD % ">=",
        LIMITED_MEAN,
        POWERED_MEAN,
        MEAN % "type_1_error: 0.9, truth: {theta: 0}",
        MEAN % "type_1_error: 0.001, truth: {theta: 0}",
        TWO_ARMS,
    ],
    ids=["size", "no size", "safe size", "above", "at least", "limit", "power", "always", "never", "two arms"],
)
def test_every_number_of_a_right_solution_agrees(text):
    findings = audited(text)
    assert wrong(findings) == {}
    assert findings["value"]["decisive"]


@pytest.mark.parametrize("size", [MEETING[0] - 1, MEETING[0] + 1, STABLE, 40])
def test_a_wrong_size_differs_even_with_its_own_power(size):
    # The power is saw-toothed, so STABLE meets the target while its neighbour does not.
    assert MEETING[0] < STABLE - 1
    findings = audited(SIZE % 40, value=size, achieved=POWER[size], stable_from=max(size, STABLE))
    assert wrong(findings)["value"] == MEETING[0]
    assert findings["achieved"]["verdict"] == "agrees"


def test_the_note_names_a_value_that_contradicts_the_solution():
    note = audited(SIZE % 40, value=STABLE, achieved=POWER[STABLE])["value"]["note"]
    assert note == f"At c = {MEETING[0]} the audit finds a power of {POWER[MEETING[0]]:.7g}, which meets the target."


@pytest.mark.parametrize(
    ("planted", "key", "right"),
    [
        ({"stable_from": MEETING[0], "larger_also_meet": True}, "stable_from", STABLE),
        ({"stable_from": STABLE + 3}, "stable_from", STABLE),
        ({"stable_from": None}, "stable_from", STABLE),
        ({"larger_also_meet": True}, "larger_also_meet", False),
        ({"achieved": 0.8}, "achieved", POWER[MEETING[0]]),
        ({"value": None, "stable_from": None}, "value", MEETING[0]),
        ({"value": MEETING[0] + 0.25}, "value", MEETING[0]),
    ],
)
def test_each_other_fault_in_a_size_differs(planted, key, right):
    assert wrong(audited(SIZE % 40, **planted))[key] == pytest.approx(right)


def test_a_size_where_none_will_do_differs():
    assert wrong(audited(SIZE % 12, value=12, achieved=POWER[12], stable_from=12))["value"] is None


@pytest.mark.parametrize("achieved", [0.1, 0.79, 0.9, None])
def test_the_best_power_without_a_solution_is_checked(achieved):
    assert audited(SIZE % 12, achieved=achieved)["achieved"]["verdict"] == "differs"


def test_a_size_beyond_the_first_tooth_above_the_limit_differs():
    error = {n: binomial_success(n, 0.3, 0.95, 0.3) for n in range(5, 61)}
    assert error[5] < min(error[60], 0.08)
    right = min(n for n in error if error[n] > 0.08) - 1
    later = next(n for n in range(right + 2, 60) if error[n] <= 0.08 < error[n + 1])
    assert wrong(audited(SAFE_SIZE, value=later, achieved=error[later])) == {"value": right}


@pytest.mark.parametrize("shift", [-1e-5, 1e-5, 0.01])
def test_a_wrong_threshold_for_a_count_differs(shift):
    least = next(events for events in range(41) if stats.binom.sf(events - 1, 40, 0.3) <= 0.025)
    right = stats.beta.sf(0.3, least, 42 - least)
    value = round(right + shift, 7)
    findings = audited(THRESHOLD % ">", value=value, achieved=binomial_success(40, 0.3, value, 0.3))
    assert wrong(findings) == {"value": pytest.approx(right, abs=3e-7)}


@pytest.mark.parametrize(
    ("text", "truth", "level", "shift"),
    [(LIMITED_MEAN, 0, 0.05, 1e-4), (LIMITED_MEAN, 0, 0.05, -1e-4), (POWERED_MEAN, 2, 0.8, 2e-3)],
)
def test_a_wrong_prior_mean_differs(text, truth, level, shift):
    right = optimize.brentq(lambda mean: normal_success(mean, truth) - level, 0, 3)
    value = round(right + shift, 3 if truth else 5)
    findings = audited(text, value=value, achieved=normal_success(value, truth))
    assert wrong(findings)["value"] == pytest.approx(right, abs=abs(shift) / 2)


def test_the_wrong_safe_side_differs():
    assert wrong(audited(LIMITED_MEAN, larger_also_meet=True)) == {"larger_also_meet": False}


def test_the_findings_say_which_values_were_checked(monkeypatch):
    model, _ = solved(SIZE % 40)
    (whole,) = model.findings(None, None).solve
    assert whole.checked == whole.claimed == (MEETING[0] - 4) + (42 - STABLE)
    assert solve_coverage(whole).endswith("rests on no other value.")

    monkeypatch.setattr(recomputation, "SOLVE_WORK", 0)
    findings = model.findings(None, None)
    (least,) = findings.solve
    assert findings.passed
    assert least.checked_values == ((MEETING[0] - 1, MEETING[0]), (STABLE - 1, STABLE))
    assert f"4 of the {whole.claimed} values" in solve_coverage(least)


def test_without_time_a_solution_leaves_the_audit_incomplete():
    findings = solved(SIZE % 40)[0].audit(seconds=0)
    assert (findings["outcome"], findings["solve"]) == ("incomplete", [])


@pytest.mark.parametrize("likelihood", ["binomial: {n: c}", "normal: {sd: 0.4, n: c}"])
def test_a_size_with_looks_is_whole_and_keeps_them_in_order(likelihood):
    # Fewer patients have the power too, but only from 4 on does the second look come before the end.
    model = load(f"""
        constants: {{c: 8}}
        likelihood: {{{likelihood}}}
        prior: {{uniform: {{lower: 0, upper: 1}}}}
        success: [P(theta > 0.2) > 0.9]
        looks: {{fraction: [0.5, 0.75], futility: mean(theta) < 0.15}}
        design: {{solve: {{it: {{vary: c, within: [1, 6], power: 0.8, truth: {{theta: 0.9}}}}}}}}
    """)
    found = verdicts(model, output_of(model), "design.solve.it")
    assert {item["verdict"] for item in found.values()} == {"agrees"}
    assert found["design.solve.it.value"]["recomputed"] == 4
