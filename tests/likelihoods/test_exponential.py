"""Survival times under a constant hazard: their posterior, their calendar and their tables."""

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, stats

import borrowspec
from borrowspec.likelihoods.survival import Timing

PERIODS = [
    {"duration": 6, "relative_rate": 1},
    {"duration": 2, "relative_rate": 0},
    {"duration": 4, "relative_rate": 3},
]
GAMMA = {"gamma": {"shape": 3, "rate": 40}}


def spec_of(data, prior=GAMMA, **plan):
    likelihood = {"exponential": {"n": 20, "accrual": 12, "follow_up": 6, **plan}}
    return {"borrowspec": 1, "likelihood": likelihood, "prior": prior, "scenarios": {"a": data}}


def result_of(*arguments, **plan):
    return borrowspec.load(spec_of(*arguments, **plan)).analyze()["results"]["a"]


@pytest.mark.parametrize("events", [0, 7])
@pytest.mark.parametrize(
    ("prior", "law"),
    [
        (GAMMA, stats.gamma(3, scale=1 / 40)),
        ({"log_normal": {"mean": -2, "sd": 1}}, stats.lognorm(1, scale=np.exp(-2))),
    ],
)
def test_the_likelihood_has_no_poisson_constant_but_the_tails_are_a_counts(prior, law, events):
    def average(function):
        return integrate.quad(lambda x: law.pdf(x) * function(x), 0, 2, epsabs=0, points=[0.01, 0.1])[0]

    result = result_of({"events": events, "exposure": 90}, prior)
    predictive = average(lambda x: x**events * np.exp(-90 * x))
    assert result["log_predictive"] == approx(np.log(predictive), abs=1e-7)
    assert result["posterior"]["mean"] == approx(average(lambda x: x ** (events + 1) * np.exp(-90 * x)) / predictive)
    assert result["conflict"]["below"] == approx(average(lambda x: stats.poisson.cdf(events, 90 * x)), abs=1e-7)


def test_python_takes_arrays_of_events_and_exposures():
    model = borrowspec.load(spec_of({"n": 0}))
    assert model.posterior(events=[0, 5], exposure=[10, 60]).mean() == approx([3 / 50, 8 / 100])
    with pytest.raises(borrowspec.SpecError, match="'exposure' is missing"):
        model.posterior(events=3)


@pytest.mark.parametrize("hazard", [0.0, 0.08])
def test_the_time_at_risk_follows_changing_rates_of_accrual(hazard):
    model = borrowspec.load(spec_of({"n": 0}, accrual=PERIODS, dropout=hazard / 4))
    timing = Timing.of(model.trial.arms[0].settings)

    def at_risk(time):
        # Entry has density 1/18 until 6, and 3/18 from 8 to 12. The analysis is at 18.
        return np.interp(18 - time, [0, 6, 8, 12], [0, 1 / 3, 1 / 3, 1]) * np.exp(-1.25 * hazard * time)

    assert timing.mean_time_at_risk(hazard) == approx(integrate.quad(at_risk, 0, 18, points=[6, 10, 12])[0])


def test_the_plausible_outcomes_are_weighed_as_counts_in_the_expected_time_at_risk():
    components = {"old": {"role": "historical", "weight": 0.5, **GAMMA}, "new": {"role": "protective", **GAMMA}}
    plausible = borrowspec.load(spec_of({"n": 0}, {"components": components})).analyze()["influence"]["plausible"]
    counts, shares = ([point[key] for point in plausible["outcomes"]] for key in ("outcome", "share"))
    chances = stats.nbinom.pmf(counts, 3, 40 / (40 + plausible["exposure"])) * np.greater(shares, 0)
    assert shares == approx(chances / chances.sum())


def table_data(tmp_path, text, **keys):
    path = tmp_path / "table.csv"
    path.write_text(text)
    return {"patients": str(path), **keys}


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("time,event\n4,1\n0,1\n6.5,0\n", {}),
        ("time,censored\n4,0\n0,0\n6.5,2\n", {}),
        ("time,censored\n4,no\n0,no\n6.5,yes\n", {}),
        ("time,event,censored\n4,1,0\n0,1,0\n6.5,0,1\n", {}),
        ("days,status\n4,2\n0,2\n6.5,1\n", {"columns": {"time": "days", "event": {"formula": "status - 1"}}}),
        ("USUBJID,PARAMCD,AVAL,CNSR\na,OS,4,0\na,PFS,1,0\nb,OS,0,0\nc,OS,6.5,1\n", {"where": {"PARAMCD": "OS"}}),
    ],
)
def test_a_table_says_in_either_way_who_had_the_event(tmp_path, text, keys):
    assert result_of(table_data(tmp_path, text, **keys))["data"] == {"events": 2, "exposure": 10.5, "n": 3}


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("time,event\n4,1\n-1,0\n", 3, "must be zero or positive"),
        ("time,event\n4,1\n1,2\n", 3, "write 1 for an event and 0 for none"),
        ("time,censored\n4,-1\n1,0\n", 2, "must be a whole number"),
        ("time,censored\n4,0\n1,0.5\n", 3, "must be a whole number"),
        ("time,event,CNSR\n4,1,0\n1,1,1\n", 3, "contradicts column 'event'"),
        ("time,status\n4,1\n1,0\n", 1, "no column 'event' or 'censored'"),
        ("USUBJID,PARAMCD,AVAL,CNSR\na,OS,4,0\na,PFS,1,0\n", 3, "a second time"),
    ],
)
def test_a_doubtful_row_is_refused_at_its_line(tmp_path, text, line, message):
    with pytest.raises(borrowspec.SpecError, match=message) as caught:
        borrowspec.load(spec_of(table_data(tmp_path, text)))
    assert caught.value.problems[0].at.line == line


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (spec_of({"events": 3}), "'exposure' is missing"),
        (spec_of({"events": 3, "exposure": 0}), "cannot occur without exposure"),
        (spec_of({"events": 3, "exposure": 9, "n": 2}), "more events than patients"),
        (spec_of({"events": 0, "exposure": 9}, "flat"), "leave the posterior improper"),
        (spec_of({"n": 0}, follow_up=-1), "zero or positive"),
        (spec_of({"n": 0}, accrual=0, follow_up=0), "nobody is followed"),
        (spec_of({"n": 0}, accrual=PERIODS[1:2]), "nobody enters"),
        (spec_of({"n": 0}, accrual=[{"duration": 6}]), "relative_rate"),
    ],
)
def test_a_mistake_is_refused(spec, message):
    with pytest.raises(borrowspec.SpecError, match=message):
        borrowspec.load(spec)
