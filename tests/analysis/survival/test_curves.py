"""The curves behind the figures of survival times, and the report that shows them."""

import numpy as np
import pytest
from scipy import integrate, stats
from survival_trials import GAMMA, NORMAL, lists, patients, rows, spec

import borrowspec
from borrowspec.analysis.survival.curves import KaplanMeier, chance_of_event, fitted_survival
from borrowspec.expressions.environment import quiet
from borrowspec.likelihoods.survival import Timing

TIMES = np.array([0.0, 3, 10])


@quiet
def fitted(keys):
    trial = borrowspec.load(keys).trial
    table = trial.analysis.scenarios["trial"].survival_times
    return fitted_survival(trial, trial.scenario_posteriors["trial"], table, TIMES)


def test_kaplan_meier_is_scipys():
    table = patients(2)
    found = KaplanMeier.of(table["time"], table["event"])
    expected = stats.ecdf(stats.CensoredData.right_censored(table["time"], table["event"] == 0)).sf
    assert found.survival == pytest.approx(expected.evaluate(found.times))


@pytest.mark.parametrize("covariates", [(), ("x",)])
def test_at_a_known_effect_a_fitted_curve_is_a_product_of_lomax_tails(covariates):
    table = patients(2, covariates=covariates)
    adjusted = {"covariates": {"x": {"point": 0}}} if covariates else {}
    found = fitted(spec(GAMMA, rows(table), {"point": -0.5}, [6], adjusted))
    ratios = np.exp(-0.5 * table["treatment"])
    for curve, ratio in zip(found, (np.exp(-0.5), 1), strict=True):
        expected = 1
        for start, end in ((0, 6), (6, np.inf)):
            shape = 2 + table["event"] @ ((table["time"] > start) & (table["time"] <= end))
            rate = 20 + ratios @ (np.clip(table["time"], start, end) - start)
            expected = expected * stats.lomax(shape, scale=rate).sf(ratio * (np.clip(TIMES, start, end) - start))
        assert curve == pytest.approx(expected)


def test_without_an_effect_or_ties_coxs_curve_is_nelson_and_aalens():
    table = {"treatment": [1, 0, 1, 0], "time": [1, 2, 4, 12], "event": [1, 0, 1, 1]}
    for curve in fitted(spec("cox", rows(table), {"point": 0})):
        assert curve == pytest.approx(np.exp([0, -1 / 4, -1 / 4 - 1 / 2]))


def test_expected_events_are_an_integral_over_entry_and_time():
    timing = Timing(np.array([0.0, 10]), np.ones(1), follow_up=5, dropout=0.03)

    def density_times_entered(time):
        hazard, cumulative = (0.2, 0.2 * time) if time < 4 else (0.05, 0.8 + 0.05 * (time - 4))
        return hazard * np.exp(-cumulative - 0.03 * time) * min((13 - time) / 10, 1)

    expected, _ = integrate.quad(density_times_entered, 0, 13, points=[3, 4])
    found = chance_of_event(np.array([13.0]), timing, np.array([0.2, 0.05]), np.array([4.0]))
    assert found == pytest.approx([expected], abs=1e-5)


def report(folder, keys, data=None):
    return borrowspec.load(keys).report(folder / "report.md", data, sections="model,results").read_text("utf-8")


def test_the_report_has_the_curves_and_tells_other_cuts_apart(tmp_path):
    calendar = {"accrual": 12, "follow_up": 6}
    recut = {"likelihood": spec(GAMMA, cuts=[9], likelihood=calendar)["likelihood"]}
    text = report(tmp_path, spec(GAMMA, rows(patients(1)), NORMAL, [6], calendar, alternatives={"recut": recut}))
    for words in ("expected number of events", "Kaplan", "the posterior of the baseline hazard"):
        assert words in text
    assert "same as the main model" not in text


@pytest.mark.parametrize(
    ("unit", "words"),
    [
        ("patient-years", "a time of 2 years, a further follow-up of 1 year and a hazard of dropout of 0.1 per year"),
        ("100 patient-years", "a time of 2, a further follow-up of 1 and a hazard of dropout of 0.1,"),
    ],
)
def test_times_are_named_by_the_unit_of_the_time_at_risk(tmp_path, unit, words):
    keys = spec(GAMMA, likelihood={"accrual": 2, "follow_up": 1, "dropout": 0.1, "unit": unit})
    text = borrowspec.load(keys).report(tmp_path / "report.md", sections="summary").read_text("utf-8")
    assert words in " ".join(text.replace("\\", "").split())


def test_a_partial_likelihood_is_given_no_predictive(tmp_path):
    mixture = {"components": {"a": {"weight": 0.5, **NORMAL}, "b": {"normal": {"mean": -1, "sd": 0.2}}}}
    results = report(tmp_path, spec("cox", rows(patients(1)), mixture)).partition("Worked scenarios")[2]
    assert "Posterior weight" in results
    assert "Prior predictive" not in results


def test_totals_that_state_no_patients_are_not_said_to_be_as_planned(tmp_path):
    assert "as planned" not in report(tmp_path, spec(GAMMA), lists(([9], [150]), ([12], [120])))
