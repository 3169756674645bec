"""Solving for the worst case, with `given`, and with looks: against brute force and closed forms."""

import numpy as np
import pytest
from design import two_arms
from scipy import integrate, optimize, stats

import borrowspec
from borrowspec.design.solving.thresholds import error_is_monotone

THRESHOLD = {"vary": "cut", "within": [0.9, 0.999], "type_1_error": 0.06, "truth": "worst_case"}
HOPED_FOR = {"control": 0.25, "theta": 0.4}


def designed(spec, design=None, **entries):
    return borrowspec.load({"borrowspec": 1, **spec, "design": {"solve": entries, **(design or {})}}).design().to_dict()


def solved(spec, design=None, **entries):
    return designed(spec, design, **entries)["solve"]


def test_a_threshold_that_holds_the_worst_case():
    found = solved(two_arms.spec(30, 15), threshold=THRESHOLD)["threshold"]
    benefit = two_arms.benefit(30, 15)
    cut = two_arms.least_cut(benefit, two_arms.worst_error, 0.06)
    assert found["value"] == pytest.approx(cut, abs=1.1e-7)
    assert found["achieved"] == found["worst_case"]["type_1_error"]
    assert found["achieved"] == pytest.approx(two_arms.worst_error(benefit > cut), abs=1e-8)


def test_a_weight_that_holds_the_worst_case():
    spec = two_arms.spec(20, 10, "w", constants={"w": 0.5})
    found = solved(spec, weight=THRESHOLD | {"vary": "w", "within": [0, 1]})["weight"]

    def error(weight):
        return two_arms.worst_error(two_arms.benefit(20, 10, weight) > 0.975)

    assert max(map(error, np.linspace(0, found["value"], 6))) <= 0.06 < error(found["value"] + 2e-6)


def test_a_size_that_holds_the_worst_case():
    spec = two_arms.spec("2 * size", "size", constants={"size": 10})
    entry = THRESHOLD | {"vary": "size", "within": [6, 15], "type_1_error": 0.128}
    errors = {size: two_arms.worst_error(two_arms.benefit(2 * size, size) > 0.975) for size in range(6, 16)}
    assert errors[6] < errors[15] < 0.128
    assert solved(spec, size=entry)["size"]["value"] == min(size for size in errors if errors[size] > 0.128) - 1


def test_the_smallest_trial_whose_threshold_is_solved_at_each_size():
    spec = two_arms.spec("2 * size", "size", constants={"size": 8})
    patients = {"vary": "size", "within": [6, 11], "power": 0.6, "truth": HOPED_FOR, "given": "threshold"}
    found = solved(spec, threshold=THRESHOLD | {"type_1_error": 0.1}, patients=patients)["patients"]
    cuts, powers = {}, {}
    for size in range(6, 12):
        benefit = two_arms.benefit(2 * size, size)
        cuts[size] = two_arms.least_cut(benefit, two_arms.worst_error, 0.1)
        powers[size] = two_arms.chance(benefit > cuts[size], 0.65, 0.25)[0]
    smallest = min(size for size in powers if powers[size] >= 0.6)
    assert (found["value"], found["given"]) == (smallest, pytest.approx(cuts[smallest], abs=1.1e-7))
    assert found["stable_from"] == max(size for size in powers if powers[size] < 0.6) + 1
    assert found["nearby"] == [
        {
            "value": size,
            "achieved": pytest.approx(powers[size], abs=1e-9),
            "meets": powers[size] >= 0.6,
            "given": pytest.approx(cuts[size], abs=1.1e-7),
        }
        for size in powers
        if abs(size - smallest) <= 3
    ]


def one_mean(**others):
    model = {"likelihood": {"normal": {"sd": 1, "n": "size"}}, "prior": {"normal": {"mean": 0.2, "sd": 0.3}}}
    return {"constants": {"size": 50, "cut": 0.975}, **model, "success": ["P(theta > 0) > cut"]} | others


AT_NULL = THRESHOLD | {"type_1_error": 0.025, "truth": {"theta": 0}}
PATIENTS = {"vary": "size", "within": [5, 100], "power": 0.8, "truth": {"theta": 0.4}}


def test_a_calibrated_mean_needs_the_patients_of_a_z_test():
    # The smallest trials need a threshold beyond this range, and are passed over.
    found = solved(
        one_mean(), threshold=AT_NULL | {"within": [0.9, 0.985]}, patients=PATIENTS | {"given": "threshold"}
    )["patients"]
    z = stats.norm.ppf(0.975)
    size = np.ceil(((z + stats.norm.ppf(0.8)) / 0.4) ** 2)
    assert found["value"] == found["stable_from"] == size
    assert found["achieved"] == pytest.approx(stats.norm.cdf(0.4 * np.sqrt(size) - z), abs=1e-5)
    cut = stats.norm.cdf((z * np.sqrt(size) + 0.2 / 0.09) / np.sqrt(size + 1 / 0.09))
    assert found["given"] == pytest.approx(cut, abs=1.1e-7)


def test_a_type_1_error_with_the_size_solved_at_each_threshold():
    model = one_mean(prior="flat")
    threshold = AT_NULL | {"within": [0.95, 0.961], "type_1_error": 0.0452, "given": "patients"}
    found = solved(model, threshold=threshold, patients=PATIENTS | {"within": [38, 58]})["threshold"]
    assert found["value"] == pytest.approx(0.955, abs=1e-9)
    assert found["given"] == np.ceil(((stats.norm.ppf(0.955) + stats.norm.ppf(0.8)) / 0.4) ** 2)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        (
            {"threshold": THRESHOLD | {"within": [0.9, 0.95]}},
            r"no value of 'cut' from 0\.9 to 0\.95 holds the type I error to 0\.06: .* at cut = 0\.95 and a control of",
        ),
        (
            {
                "threshold": THRESHOLD,
                "size": {"vary": "size", "within": [4, 5], "power": 0.99, "truth": HOPED_FOR, "given": "threshold"},
            },
            r"no value of 'size' from 4 to 5 gives a power of 0\.99: the highest that was found is 0\.\d+, at size = ",
        ),
        (
            {
                "size": {"vary": "size", "within": [4, 5], "power": 0.5, "truth": HOPED_FOR, "given": "threshold"},
                "threshold": THRESHOLD | {"within": [0.5, 0.6]},
            },
            "no value of 'size' from 4 to 5 lets 'threshold' meet its target",
        ),
        (
            {
                "size": {"vary": "size", "within": [4, 900], "power": 0.5, "truth": HOPED_FOR, "given": "threshold"},
                "threshold": THRESHOLD,
            },
            "each of the 897 values of 'size' in this range must be tried",
        ),
    ],
)
def test_a_target_that_cannot_be_met_is_refused(entries, message):
    with pytest.raises(borrowspec.SpecError, match=message):
        solved(two_arms.spec("2 * size", "size", constants={"size": 8}), **entries)


def test_a_plain_entry_without_a_solution_gets_a_diagnostic():
    found = designed(one_mean(prior="flat"), patients=PATIENTS | {"within": [5, 25]})
    assert found["solve"]["patients"]["value"] is None
    (note,) = found["diagnostics"]
    assert (note["code"], note["fields"]["best_at"]) == ("target_not_met", 25)
    assert note["fields"]["best"] == pytest.approx(stats.norm.cdf(2 - stats.norm.ppf(0.975)))


def test_an_error_that_still_rises_needs_a_stated_range():
    arms = {
        "treatment": {"likelihood": {"normal": {"se": 1}}, "prior": "flat"},
        "control": {
            "likelihood": {"normal": {"se": 1}},
            "prior": {"role": "historical", "normal": {"mean": 0, "sd": 1}},
        },
    }
    spec = {"constants": {"cut": 0.975}, "arms": arms, "success": ["P(theta > 0) > cut"]}
    with pytest.raises(borrowspec.SpecError, match=r"still rises .* 'worst_case: \{control"):
        solved(spec, threshold=THRESHOLD)
    found = solved(spec, {"worst_case": {"control": [-1, 1]}}, threshold=THRESHOLD)["threshold"]
    cut = stats.norm.cdf((0.5 + stats.norm.isf(0.06) * np.sqrt(1.25)) / np.sqrt(1.5))
    assert found["value"] == pytest.approx(cut, abs=1.1e-7)
    assert found["worst_case"]["at_least"]


@pytest.mark.parametrize("binds", [False, True])
def test_a_threshold_that_stands_only_at_a_look(binds):
    look = {"fraction": 0.5, "success": ["P(theta > 0) > early"], "futility": ["P(theta > 0) < 0.6"]}
    spec = two_arms.spec(24, 12, 0.3, cut=0.99, constants={"early": 0.99}, looks=[look])
    found = solved(spec, {"binding_futility": binds}, early=THRESHOLD | {"vary": "early"})["early"]
    interim, final = two_arms.benefit(12, 6, 0.3), two_arms.benefit(24, 12, 0.3) > 0.99

    def error(early):
        goes_on = (interim >= 0.6) | (not binds)
        return two_arms.peak(lambda rates: two_arms.chance_with_look(early, goes_on, final, rates, rates))[0]

    cut = two_arms.least_cut(interim, error, 0.06)
    assert found["value"] == pytest.approx(cut, abs=1.1e-7)
    assert found["achieved"] == pytest.approx(error(interim > cut), abs=1e-8)


def test_a_weight_that_also_resizes_the_trial():
    look = {"fraction": 0.5, "resize": {"control": "5 + 3 * floor(max(0, 2 - ess.control.moment / 10))"}}

    def error(weight):
        spec = two_arms.spec(12, 8, weight, looks=[look])
        design = {"worst_case": {"control": [0, 1]}}
        return borrowspec.load(spec | {"design": design}).design()["worst_case"]["type_1_error"]

    spec = two_arms.spec(12, 8, "w", constants={"w": 0.5}, looks=[look])
    value = solved(spec, weight=THRESHOLD | {"vary": "w", "within": [0, 1], "type_1_error": 0.045})["weight"]["value"]
    assert max(map(error, np.linspace(0, value, 6).tolist())) <= 0.045 < error(value + 1e-6)


def test_power_obeys_futility():
    look = {"size": {"treatment": 12, "control": 6}, "futility": ["P(theta > 0) < 0.8"]}
    spec = two_arms.spec("2 * size", "size", constants={"size": 12}, looks=[look])
    found = solved(spec, size={"vary": "size", "within": [7, 20], "power": 0.75, "truth": HOPED_FOR})["size"]
    interim = two_arms.benefit(12, 6)
    powers = {}
    for size in range(7, 21):
        final = two_arms.benefit(2 * size, size) > 0.975
        powers[size] = two_arms.chance_with_look(interim > 1, interim >= 0.8, final, 0.65, 0.25)[0]
    assert found["value"] == min(size for size in powers if powers[size] >= 0.75)
    assert [nearby["achieved"] for nearby in found["nearby"]] == pytest.approx(
        [powers[size] for size in powers if abs(size - found["value"]) <= 3], abs=1e-9
    )


def test_a_size_at_which_two_looks_coincide_is_passed_over():
    looks = [{"fraction": [0.5, 0.55], "futility": ["P(theta > 0.2) < 0.01"]}]
    spec = {"likelihood": {"binomial": {"n": "size"}}, "prior": {"beta": {"a": 1, "b": 1}}, "looks": looks}
    spec |= {"constants": {"size": 10}, "success": ["P(theta > 0.2) > 0.9"]}
    found = solved(spec, size=PATIENTS | {"within": [8, 12], "truth": {"theta": 0.9}})["size"]
    assert [nearby["value"] for nearby in found["nearby"]] == [8, 10, 11, 12]


def test_the_constant_of_obrien_and_fleming():
    rule = ["P(theta > 0) > normal_cdf(c / sqrt(look.fraction))"]
    spec = {"constants": {"c": 2}, "likelihood": {"normal": {"se": 1}}, "prior": "flat", "success": rule}
    found = solved(spec | {"looks": [{"fraction": 0.5, "success": rule}]}, c=AT_NULL | {"vary": "c", "within": [1, 3]})
    both = stats.multivariate_normal(cov=[[1, np.sqrt(0.5)], [np.sqrt(0.5), 1]])
    exact = optimize.brentq(lambda c: both.cdf([c * np.sqrt(2), c]) - 0.975, 1, 3)
    assert found["c"]["value"] == pytest.approx(exact, abs=1.1e-5)


def test_a_narrow_window_at_a_look_is_not_stepped_over():
    looks = [{"fraction": 0.5, "success": ["P(c < theta < c + 3) > 0.6"]}]
    spec = {"likelihood": {"normal": {"se": 1}}, "prior": "flat", "success": ["P(theta > 0) > 0.99"], "looks": looks}
    entry = AT_NULL | {"vary": "c", "within": [-700, 1000], "type_1_error": 0.05}
    found = solved(spec | {"constants": {"c": 500}}, c=entry)["c"]
    assert abs(found["value"] + 1.5) < 5 and found["achieved"] == pytest.approx(0.05, abs=1e-3)


def test_a_bound_on_a_mean():
    spec = one_mean(prior="flat", success=["mean(theta) > cut"], constants={"size": 25, "cut": 0.3})
    found = solved(spec, cut=AT_NULL | {"within": [0, 1]}, size=PATIENTS)
    assert found["cut"]["value"] == pytest.approx(stats.norm.ppf(0.975) / 5, abs=1.1e-6)
    assert found["size"]["value"] == np.ceil((stats.norm.ppf(0.8) / 0.1) ** 2)


@pytest.mark.parametrize(
    ("look", "binds", "is_monotone"),
    [
        ({"success": ["P(theta > 0) > 1 - (1 - cut) * look.fraction"]}, False, True),
        ({"success": ["P(theta < 0) < 1 - cut"]}, False, True),
        ({"success": ["P(theta > 0) > 1.89 - cut"]}, False, False),
        ({"success": ["P(theta > 0) > 0.9 + 10 * (cut - 0.93)^2"]}, False, False),
        ({"success": ["P(theta > cut) > 0.9"]}, False, False),
        ({"futility": ["P(theta > 0) < 1 - cut"]}, False, True),
        ({"futility": ["P(theta > 0) < 1 - cut"]}, True, False),
        ({"futility": ["P(theta > 0) < cut / 2"]}, True, True),
        ({"futility": ["predictive_success < 0.1"]}, True, True),
        ({"futility": ["predictive_success < 1 - cut"]}, True, False),
        ({"success": ["P(theta > 0) > 0.99"], "fraction": "cut / 2"}, False, False),
    ],
)
def test_when_the_formulas_prove_that_the_error_moves_one_way(look, binds, is_monotone):
    design = {"solve": {"threshold": AT_NULL}, "binding_futility": binds}
    trial = borrowspec.load({"borrowspec": 1, **one_mean(looks=[{"fraction": 0.5} | look]), "design": design}).trial
    assert error_is_monotone(trial, trial.analysis.design.solve["threshold"], 0.9, 0.999) == is_monotone


def test_an_end_of_the_range_at_which_the_looks_do_not_rise_is_passed_over():
    looks = [{"fraction": [0.5, 0.75], "futility": ["P(theta > 0.2) < 1e-9"]}]
    spec = {"likelihood": {"binomial": {"n": "size"}}, "prior": {"beta": {"a": 1, "b": 1}}, "looks": looks}
    spec |= {"constants": {"size": 10}, "success": ["P(theta > 0.2) > 0.9"]}
    found = solved(spec, size=PATIENTS | {"within": [1, 8], "truth": {"theta": 0.9}})["size"]
    # Up to 3 patients, the second look is at the plan. With 4, two events succeed.
    assert stats.beta.sf(0.2, 2, 4) < 0.9 < stats.beta.sf(0.2, 3, 3)
    assert (found["value"], found["achieved"]) == (4, pytest.approx(stats.binom.sf(1, 4, 0.9)))


def test_a_fraction_is_solved_from_the_look_before_it_to_the_plan():
    looks = [{"fraction": 0.3, "futility": "mean(theta) < -50"}, {"fraction": "f", "success": "P(theta > 0) > 0.975"}]
    spec = {"constants": {"f": 0.5}, "likelihood": {"normal": {"se": 1}}, "prior": "flat", "looks": looks}
    entry = AT_NULL | {"vary": "f", "within": [0, 1], "type_1_error": 0.04}
    root = np.sqrt(solved(spec | {"success": "P(theta > 0) > 0.975"}, f=entry)["f"]["value"])
    z = stats.norm.isf(0.025)
    goes_on, _ = integrate.quad(
        lambda x: stats.norm.pdf(x) * stats.norm.cdf((z - root * x) / np.sqrt(1 - root**2)), -9, z
    )
    assert 1 - goes_on == pytest.approx(0.04, abs=1e-7)


def test_the_patients_of_a_mean_are_whole_with_given_or_looks():
    narrow = PATIENTS | {"within": [45, 55]}
    z_test = (stats.norm.isf(0.025) + stats.norm.ppf(0.8)) ** 2 / 0.4**2
    flat = one_mean(prior="flat")
    found = solved(flat, cut=AT_NULL, plain=narrow, recalibrated=narrow | {"given": "cut"})
    assert found["plain"]["value"] == pytest.approx(z_test, abs=0.01)
    assert found["recalibrated"]["value"] == np.ceil(z_test)
    looks = {"fraction": 0.5, "futility": "mean(theta) < -50"}
    assert solved(flat | {"looks": looks}, size=narrow)["size"]["value"] == np.ceil(z_test)


def test_a_constant_that_resize_does_not_round_is_whole():
    # After 10 patients the posterior is worth 12, so the final size is the target less 2.
    spec = {"likelihood": {"binomial": {"n": 20}}, "prior": {"beta": {"a": 1, "b": 1}}, "constants": {"target": 20}}
    spec |= {"success": "P(theta > 0.2) > 0.9", "looks": {"size": 10, "resize": "10 + target - round(ess.moment)"}}
    found = solved(spec, target=PATIENTS | {"vary": "target", "within": [15, 30]})["target"]

    def power(size):
        events = np.arange(size + 1)
        return stats.binom.pmf(events, size, 0.4) @ (stats.beta.sf(0.2, 1 + events, 1 + size - events) > 0.9)

    assert found["value"] == min(target for target in range(15, 31) if power(target - 2) >= 0.8)
