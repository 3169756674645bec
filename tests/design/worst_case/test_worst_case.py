"""The largest type I error, against closed forms and a search on a fine grid."""

import numpy as np
import pytest
from design import two_arms
from scipy import integrate, optimize, special, stats

import borrowspec
from borrowspec.design.worst_case import search
from borrowspec.errors import AccuracyError

Z = stats.norm.ppf(0.975)
VAGUE_RATE = {"gamma": {"shape": 1, "rate": 1}}


def designed(spec, control=0.25, **design):
    request = {"truth": {"theta": 1, "control": control}, "metrics": ["success"], **design}
    return borrowspec.load({"borrowspec": 1, "design": request} | spec).design().to_dict()


def codes(result):
    return [diagnostic["code"] for diagnostic in result["diagnostics"]]


def assert_peak(found, expected, where=1e-4):
    assert found["type_1_error"] == pytest.approx(expected[0], abs=2e-8)
    assert found["truth"]["control"] == pytest.approx(expected[1], abs=where)


def test_a_peak_between_the_truths_is_found():
    result = designed(two_arms.spec(60, 30), truth={"theta": 0, "control": [0.05, 0.25, 0.75, 0.95]})
    for found, weight in ((result, 0.8), (result["comparator"], 0)):
        succeeds = two_arms.benefit(60, 30, weight) > 0.975
        assert_peak(found["worst_case"], two_arms.peak(lambda rates, met=succeeds: two_arms.chance(met, rates, rates)))
    assert result["worst_case"]["type_1_error"] > 4 * max(point["success"] for point in result["points"])
    assert result["worst_case"]["range"] == {"control": [0, 1]}
    assert not result["worst_case"]["at_least"] and codes(result) == []


def test_a_peak_among_the_first_few_counts_of_a_large_trial_is_found():
    succeeds = two_arms.benefit(400, 40, 0) > 0.6
    expected = max(
        two_arms.peak(lambda rates: two_arms.chance(succeeds, rates, rates), *ends) for ends in ((0, 0.95), (0.95, 1))
    )
    assert_peak(designed(two_arms.spec(400, 40, weight=0, cut=0.6))["worst_case"], expected)
    assert expected[1] > 0.99


@pytest.mark.parametrize(
    ("contrast", "margin", "null", "possible"),
    [
        ("difference", -0.1, lambda control: control - 0.1, (0.1, 1)),
        ("difference", 0.2, lambda control: control + 0.2, (0, 0.8)),
        ("ratio", 1.25, lambda control: 1.25 * control, (0, 0.8)),
        ("odds_ratio", 0.2, lambda control: control / (5 - 4 * control), (0, 1)),
    ],
)
@pytest.mark.parametrize("weight", [0.5, 1])
def test_margins_on_each_scale(contrast, margin, null, possible, weight):
    parameter = {"contrast": contrast, "null_value": margin}
    found = designed(two_arms.spec(24, 12, weight, f"P(theta > {margin}) > cut", 0.9, parameter=parameter))
    succeeds = two_arms.benefit(24, 12, weight, null) > 0.9
    expected = two_arms.peak(lambda rates: two_arms.chance(succeeds, np.clip(null(rates), 0, 1), rates), *possible)
    assert found["worst_case"]["type_1_error"] == pytest.approx(expected[0], abs=2e-8)
    assert found["worst_case"]["truth"]["theta"] == margin
    assert found["worst_case"]["range"] == {"control": [0, 1]}
    assert not found["worst_case"]["at_least"]


@pytest.mark.parametrize("binds", [False, True])
def test_futility_at_a_look_counts_only_if_it_binds(binds):
    look = {"fraction": 0.5, "success": ["P(theta > 0) > 0.99"], "futility": ["P(theta > 0) < 0.8"]}
    found = designed(two_arms.spec(24, 12, looks=[look]), binding_futility=binds)["worst_case"]
    interim, final = two_arms.benefit(12, 6), two_arms.benefit(24, 12) > 0.975
    goes_on = (interim >= 0.8) | (not binds)
    assert_peak(found, two_arms.peak(lambda p: two_arms.chance_with_look(interim > 0.99, goes_on, final, p, p)))


def test_the_control_of_a_logistic_regression_is_a_probability():
    likelihood = {"logistic": {"treatment": {"n": 30}, "control": {"n": 20}, "approximation": "normal"}}
    spec = {"likelihood": likelihood, "prior": {"normal": {"mean": 1, "sd": 1}}, "success": ["P(theta > 0) > 0.975"]}
    treated, controls = np.arange(1, 30)[:, None], np.arange(1, 20)
    estimate = special.logit(treated / 30) - special.logit(controls / 20)
    precision = 1 / (1 / treated + 1 / (30 - treated) + 1 / controls + 1 / (20 - controls))
    succeeds = np.pad((1 + precision * estimate) / np.sqrt(1 + precision) > Z, 1)
    assert_peak(designed(spec)["worst_case"], two_arms.peak(lambda rates: two_arms.chance(succeeds, rates, rates)))


def assert_highest_of_a_fine_grid(spec, null, low, high, **design):
    """For designs whose probabilities at given truths other tests vouch for."""
    truth = {"theta": null, "control": {"from": low, "to": high, "steps": 2001}}
    found = designed(spec, truth=truth, **design)
    highest = max(point["success"] for point in found["points"])
    assert highest - 1e-9 < found["worst_case"]["type_1_error"] < highest + 1e-5


def test_a_trial_that_is_resized_far_beyond_its_plan():
    look = {"fraction": 0.5, "resize": {"treatment": "150", "control": "5 + 20 * ceil(ess.control.moment / 20)"}}
    assert_highest_of_a_fine_grid(two_arms.spec(10, 6, looks=[look]), 0, 0, 1)


@pytest.mark.usefixtures("overdispersed")
def test_a_likelihood_that_the_product_does_not_have():
    arm = {"likelihood": {"overdispersed": {"subjects": 4}}, "prior": {"log_normal": {"mean": 0, "sd": 1}}}
    spec = {"arms": {"treatment": arm, "control": arm}, "success": ["P(theta < 0) > 0.9"]}
    assert_highest_of_a_fine_grid(spec, 0, 0, 5, worst_case={"control": [0, 5]})


def rates(shape, rate):
    control = {"role": "historical", "gamma": {"shape": shape, "rate": rate}}
    arms = {
        "treatment": {"likelihood": {"poisson": {"exposure": 40}}, "prior": VAGUE_RATE},
        "control": {"likelihood": {"poisson": {"exposure": 20}}, "prior": control},
    }
    return {"parameter": {"contrast": "ratio"}, "arms": arms, "success": ["P(theta < 1) > 0.975"]}


def error_of_rates(shape, rate, controls):
    """The ratio of two gamma variables is a function of a beta one."""
    events = np.arange(200)
    succeeds = stats.beta.cdf(41 / (41 + rate + 20), 1 + events[:, None], shape + events) > 0.975
    treated, untreated = (stats.poisson.pmf(events, exposure * controls[:, None]) for exposure in (40, 20))
    return ((treated @ succeeds) * untreated).sum(1)


def test_the_default_range_of_a_rate_is_ten_predictive_sds_on_the_log_scale():
    found = designed(rates(50, 100), 0.5)
    mean = special.digamma(50) - np.log(100)
    sd = np.sqrt(special.polygamma(1, 50) + 1 / (20 * np.exp(mean)))
    ends = np.exp(mean + 10 * sd * np.array([-1, 1]))
    assert found["worst_case"]["range"]["control"] == pytest.approx(ends)
    assert found["worst_case"]["type_1_error"] == pytest.approx(error_of_rates(50, 100, ends[:1])[0], abs=2e-8)
    assert found["worst_case"]["at_least"] and "worst_case_narrowed" not in codes(found)


def test_a_rate_of_zero_is_a_limit_and_a_bound():
    found = designed(rates(50, 100), worst_case={"control": [0, 1]})["worst_case"]
    assert (found["type_1_error"], found["truth"]["control"], found["at_least"]) == (pytest.approx(1), 0, False)


def test_a_default_range_with_too_many_counts_is_narrowed_and_a_stated_one_is_refused():
    found = designed(rates(2, 2), 0.5)
    assert "worst_case_narrowed" in codes(found)
    assert found["worst_case"]["range"]["control"][1] == pytest.approx(2000 / 40, rel=0.02)
    assert_peak(found["worst_case"], two_arms.peak(lambda controls: error_of_rates(2, 2, controls), 0.001, 2))
    with pytest.raises(borrowspec.SpecError, match="too many"):
        designed(rates(2, 2), worst_case={"control": [0, 1e5]})


def means(control, controls=20, **others):
    arms = {
        "treatment": {"likelihood": {"normal": {"sd": 1, "n": 40}}, "prior": "flat"},
        "control": {"likelihood": {"normal": {"sd": 1, "n": controls}}, "prior": control},
    }
    return {"arms": arms, "success": ["P(theta > 0) > 0.975"]} | others


def history(sd=0.2, mean=0):
    return {"role": "historical", "normal": {"mean": mean, "sd": sd}}


ROBUST = {
    "components": {
        "history": {"weight": 0.8, **history()},
        "vague": {"role": "protective", "normal": {"mean": 0, "sd": 3}},
    }
}


def error_of_means(control, sd):
    """Under the history alone, whose share in the control's posterior mean is fixed."""
    precision = 20 + 1 / sd**2
    share = 20 / precision
    return stats.norm.sf(Z * np.sqrt(1 / 40 + 1 / precision), (1 - share) * control, np.sqrt(1 / 40 + share**2 / 20))


def robust_error(control):
    sds = np.array([0.2, 3])
    variances = 1 / (20 + 1 / sds**2)

    def given_control(estimate):
        shares = special.softmax(np.log([0.8, 0.2]) + stats.norm.logpdf(estimate, 0, np.sqrt(sds**2 + 1 / 20)))
        centres, spreads = 20 * variances * estimate, np.sqrt(variances + 1 / 40)
        root = optimize.brentq(lambda treated: shares @ special.ndtr((treated - centres) / spreads) - 0.975, -9, 9)
        return special.ndtr((control - root) * np.sqrt(40))

    estimates = np.linspace(-1, 2.5, 176)
    errors = np.array([given_control(estimate) for estimate in estimates])
    return integrate.trapezoid(errors * stats.norm.pdf(estimates[:, None], control, np.sqrt(1 / 20)), estimates, axis=0)


def test_a_robust_mixture_of_means_and_its_comparator_share_the_default_range():
    found = designed(means(ROBUST), [0, 5])
    assert_peak(found["worst_case"], two_arms.peak(robust_error, 0.5, 1))
    assert found["worst_case"]["range"]["control"] == pytest.approx([-10 * np.sqrt(0.2**2 + 1 / 20), 5])
    without = found["comparator"]["worst_case"]
    assert without["range"] == found["worst_case"]["range"]
    assert_peak(without, (error_of_means(5, 3), 5))
    assert (found["worst_case"]["at_least"], without["at_least"]) == (False, True)
    assert [note["fields"]["analysis"] for note in found["diagnostics"]] == ["comparator"]


@pytest.mark.parametrize(("ends", "at"), [([-1, 0.3], 0.3), ([-1, 20], 20)], ids=["slope", "plateau"])
def test_an_error_that_rises_to_an_end_is_only_known_to_be_at_least_that(ends, at):
    found = designed(means(history()), worst_case={"control": ends})
    assert_peak(found["worst_case"], (error_of_means(at, 0.2), at))
    assert found["worst_case"]["at_least"] and "worst_case_at_least" in codes(found)


def test_without_history_the_range_is_that_of_the_truths():
    level = designed(means("flat"), [1, 3])["worst_case"]
    assert_peak(level, (0.025, 2))
    assert level["range"] == {"control": [1, 3]} and not level["at_least"]
    assert not designed(means("flat"), 1e6)["worst_case"]["at_least"]
    single = designed(means({"normal": {"mean": 0, "sd": 0.2}}), 0.1)["worst_case"]
    assert_peak(single, (error_of_means(0.1, 0.2), 0.1))
    assert single["at_least"]


@pytest.mark.parametrize(
    ("control", "controls", "reach"),
    [
        (history(mean=2), 0, 10 * np.sqrt(0.2**2 + 1 / 40)),
        (history(1000, mean=2), 20, 500 / np.sqrt(60)),
        (
            {"role": "historical", "student_t": {"df": 1, "location": 2, "scale": 0.1}},
            20,
            10 * np.sqrt(stats.cauchy.ppf(special.ndtr(1), scale=0.1) ** 2 + 1 / 20),
        ),
        (
            {"structure": {"use": "empirical_bayes_power_prior", "with": {"estimate": 2, "se": 0.2}}},
            20,
            10 * np.sqrt(0.2**2 + 1 / 20),
        ),
    ],
    ids=["empty control", "too wide", "no variance", "depends on the data"],
)
def test_unusual_default_ranges(control, controls, reach):
    found = designed(means(control, controls), 1.5)
    assert found["worst_case"]["range"]["control"] == pytest.approx([2 - reach, 2 + reach], rel=1e-5)


def test_success_that_is_no_error_has_no_worst_case():
    found = designed(two_arms.spec(10, 10, success="P(theta > -0.1) > cut"))
    assert "worst_case" not in found and "no_worst_case" in codes(found)


def test_it_can_be_left_out():
    found = designed(two_arms.spec(10, 10), worst_case=False)
    assert "worst_case" not in found and "worst_case" not in found["comparator"]
    assert "no_worst_case" not in codes(found)


def test_a_range_without_a_possible_truth_is_refused():
    spec = two_arms.spec(10, 10, success="P(theta > -0.2) > cut", parameter={"null_value": -0.2})
    with pytest.raises(borrowspec.SpecError, match=r"no control from 0 to 0\.1 leaves the treatment"):
        designed(spec, worst_case={"control": [0, 0.1]})


def test_a_stated_range_of_too_many_standard_errors_is_refused():
    with pytest.raises(borrowspec.SpecError, match="more than 4,000 standard errors apart"):
        designed(means("flat"), worst_case={"control": [0, 1e9]})


def test_a_worst_case_that_misses_its_accuracy_costs_no_other_result(monkeypatch):
    def inaccurate(*_):
        raise AccuracyError("an integral failed")

    monkeypatch.setattr(search, "fitted_curve", inaccurate)
    found = designed(means("flat"), [0, 1])
    assert "worst_case" not in found and len(found["points"]) == 2
    assert [note["message"] for note in found["diagnostics"]] == [
        "The worst case of the main model is not given: an integral failed."
    ]
