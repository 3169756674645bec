"""Calibration and sample size with several arms and with groups, against brute force."""

import numpy as np
import pytest
from design.protocols.conjugate_groups import ConjugateModel, characteristics, every_path
from design.protocols.several_arms import any_succeeds, binomial_arms, masses, trial
from design.protocols.test_groups import ONE_POOL, rules_with, spec_of
from design.two_arms import benefit, peak
from scipy import stats

import borrowspec
from borrowspec.design.solving.thresholds import error_is_monotone
from borrowspec.errors import SpecError

NULL = {"control": 0.3, "delta": 0}


def solved(arms, entries, **others):
    return borrowspec.load(trial(arms, {"solve": entries, "worst_case": False}, **others)).design()["solve"]


def least_cut(size, control_size, error):
    """The least threshold that holds the error to 10%, as a function of the threshold gives it."""
    return next(cut for cut in np.unique(benefit(size, control_size)) if cut > 0.8 and error(cut) <= 0.1)


def test_a_threshold_holds_the_worst_case():
    entry = {"vary": "cut", "within": [0.8, 0.9999], "type_1_error": 0.1, "truth": "worst_case"}
    spec = trial(binomial_arms(8, a=10, b=10, c=10), {"solve": {"cut": entry}})
    solution = borrowspec.load(spec).design()["solve"]["cut"]

    def worst(cut):
        return peak(lambda control: any_succeeds([10] * 3, 8, cut, [control] * 3, control))[0]

    assert solution["value"] == pytest.approx(least_cut(10, 8, worst), abs=1.1e-6)
    assert solution["achieved"] == pytest.approx(worst(solution["value"]), abs=1e-8)


def test_power_counts_only_real_effects_and_recalibrates_at_each_size():
    entries = {
        "cut": {"vary": "cut", "within": [0.8, 0.9999], "type_1_error": 0.1, "truth": NULL},
        "n": {"vary": "n", "within": [8, 14], "power": 0.75, "truth": {"control": 0.3, "a": 0.3, "b": 0.7}},
    }
    entries["n"]["given"] = "cut"
    solution = solved(binomial_arms(8, a="n", b="n"), entries, constants={"n": 10})["n"]
    powers = {}
    for size in range(8, 15):
        cut = least_cut(size, 8, lambda cut, size=size: any_succeeds([size] * 2, 8, cut, [0.3] * 2, 0.3))
        powers[size] = any_succeeds([size], 8, cut, [0.7], 0.3)
    first = next(size for size, power in powers.items() if power >= 0.75)
    assert (solution["value"], solution["achieved"]) == pytest.approx((first, powers[first]), abs=1e-9)


def test_a_size_that_only_a_later_arm_uses_is_whole():
    entry = {"vary": "n", "within": [4, 20], "power": 0.8, "truth": {"control": 0.3, "a": 0.5, "b": 0.7}}
    solution = solved(binomial_arms(8, a=6, b="n"), {"n": entry}, constants={"n": 10})["n"]
    meets = [any_succeeds([6, size], 8, 0.9, [0.5, 0.7], 0.3) >= 0.8 for size in range(4, 21)]
    assert solution["value"] == 4 + meets.index(True)


def test_a_weight_stops_where_the_error_first_passes_its_limit():
    arms = binomial_arms(8, a=10, b=12)
    components = {name: dict(part) for name, part in arms["control"]["prior"]["components"].items()}
    components["history"]["weight"] = "w"
    arms["control"]["prior"] = {"components": components}
    entry = {"vary": "w", "within": [0, 0.99], "type_1_error": 0.25, "truth": {"control": 0.45, "delta": 0}}
    value = solved(arms, {"w": entry}, constants={"w": 0.5})["w"]["value"]

    def error(weight):
        failures = [1 - masses(size, 0.45) @ (benefit(size, 8, weight) > 0.9) for size in (10, 12)]
        return 1 - np.prod(failures, 0) @ masses(8, 0.45)

    assert max(map(error, np.linspace(0, value, 50))) <= 0.25 < error(value + 2e-6)


@pytest.mark.parametrize(
    ("target", "delta", "message"), [("power", 0, "no arm has a real effect"), ("type_1_error", 0.2, "every arm has")]
)
def test_a_target_that_the_truths_cannot_bear_on_is_refused(target, delta, message):
    entry = {"vary": "cut", "within": [0.8, 0.99], target: 0.2, "truth": {"control": 0.3, "delta": delta}}
    with pytest.raises(SpecError, match=message):
        solved(binomial_arms(8, a=10, b=10), {"cut": entry})


def baskets(entry, **others):
    """They borrow nothing, so each has a beta posterior."""
    return {
        "borrowspec": 1,
        "parameter": {"name": "p", "benefit": "higher", "null_value": 0.2},
        "constants": {"size": 10, "cut": 0.9},
        "groups": {"small": {"size": 5, "cut": 0.99}, "first": {}, "second": {}},
        "likelihood": {"binomial": {"n": "size"}},
        "prior": {"beta": {"a": 1, "b": 1}},
        "success": ["P(p > 0.2) > cut"],
        "design": {"solve": {"entry": entry}},
    } | others


def failure(size, cut, rate):
    events = np.arange(size + 1)
    return masses(size, rate) @ (stats.beta.sf(0.2, 1 + events, 1 + size - events) <= cut)


def test_a_group_keeps_its_own_threshold_while_the_others_is_calibrated():
    entry = {"vary": "cut", "within": [0.8, 0.999], "type_1_error": 0.1, "truth": {"p": 0.2}}
    solution = borrowspec.load(baskets(entry)).design()["solve"]["entry"]
    at, below = (1 - failure(5, 0.99, 0.2) * failure(10, solution["value"] - step, 0.2) ** 2 for step in (0, 1.1e-6))
    assert solution["achieved"] == pytest.approx(at, abs=1e-12) and at <= 0.1 < below


def test_the_power_of_groups_leaves_out_those_that_are_null():
    entry = {"vary": "size", "within": [4, 25], "power": 0.9, "truth": {"small": 0.3, "first": 0.2, "second": 0.5}}
    solution = borrowspec.load(baskets(entry)).design()["solve"]["entry"]
    meets = [1 - failure(5, 0.99, 0.3) * failure(size, 0.9, 0.5) >= 0.9 for size in range(4, 26)]
    assert solution["value"] == 4 + meets.index(True)


@pytest.mark.parametrize(("threshold", "is_monotone"), [("0.99", True), ("cut", False)])
def test_a_threshold_that_stops_a_group_early_is_not_bisected(threshold, is_monotone):
    entry = {"vary": "cut", "within": [0.8, 0.999], "type_1_error": 0.1, "truth": {"p": 0.2}}
    model = borrowspec.load(baskets(entry, looks=[{"fraction": 0.5, "success": [f"P(p > 0.2) > {threshold}"]}]))
    assert error_is_monotone(model.protocol, model.plan.main.design.solve["entry"], 0.8, 0.999) == is_monotone


def test_simulated_arms_are_calibrated_to_dunnetts_t():
    arm = {"likelihood": {"normal": {"n": 6, "sd": "s"}}, "prior": "flat"}
    solve = {"vary": "cut", "within": [0.9, 0.999], "type_1_error": 0.05, "truth": {"control": 1, "delta": 0, "s": 2}}
    design = {"trials": 2000, "solve": {"cut": solve}}
    spec = trial(dict.fromkeys(["control", "a", "b"], arm), design, hyperparameters={"s": "reference"})
    found = borrowspec.load(spec).design()["solve"]["cut"]
    critical = stats.t.ppf(found["value"], 15)
    error = 1 - stats.multivariate_t([0, 0], [[1, 0.5], [0.5, 1]], df=15, seed=1).cdf([critical] * 2)
    assert error == pytest.approx(0.05, abs=3 * found["standard_error"])


def test_the_size_for_a_power_moves_only_the_groups_that_do_not_set_it():
    truths = [0.2, 0.6]
    solve = {"vary": "size", "within": [2, 9], "power": 0.8, "truth": dict(zip(["g0", "g1"], truths, strict=True))}
    found = borrowspec.load(spec_of([{"size": 3}, {}], truths, design={"solve": {"n": solve}})).design()["solve"]["n"]

    def power(size):
        sizes, model = [[3], [size]], ConjugateModel(ONE_POOL)
        point = characteristics(model, sizes, rules_with([0.8] * 2, 1), truths, 0.2, every_path(sizes, truths))
        return point["groups", "g1", "success"]

    assert found["value"] == next(size for size in range(2, 10) if power(size) >= 0.8)
    assert found["achieved"] == pytest.approx(power(found["value"]))
