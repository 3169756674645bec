"""A piecewise constant baseline, against sums over grids of the effect and of each hazard."""

import numpy as np
import pytest
import sympy as sp
from scipy import stats
from scipy.special import digamma, logsumexp, polygamma
from survival_trials import (
    EFFECTS,
    GAMMA,
    LOG_HAZARDS,
    interval_terms,
    lists,
    moments,
    patients,
    result,
    rows,
    spec,
)

import borrowspec
from borrowspec.expressions.environment import quiet
from borrowspec.expressions.symbols import X

DATA = lists(([9, 3], [150, 90]), ([12, 6], [120, 55]))
HISTORY, VAGUE = stats.gamma(30, scale=1 / 500), stats.gamma(1, scale=1 / 10)
ROBUST = {
    "components": {
        "history": {"role": "historical", "weight": 0.8, "gamma": {"shape": 30, "rate": 500}},
        "vague": {"role": "protective", "gamma": {"shape": 1, "rate": 10}},
    }
}


def robust(x):
    return np.logaddexp(np.log(0.8) + HISTORY.logpdf(x), np.log(0.2) + VAGUE.logpdf(x))


def linked(x):
    drifts = np.linspace(-4, 4, 201)[:, None]
    return logsumexp(HISTORY.logpdf(x * np.exp(-drifts)) - drifts + stats.norm(0, 0.4).logpdf(drifts), 0) + np.log(0.04)


INITIAL = {"initial_shape": 1, "initial_rate": 2}
PRIORS = {
    "robust": (ROBUST, robust),
    "log-normal": ({"log_normal": {"mean": -2.5, "sd": 0.6}}, stats.lognorm(0.6, scale=np.exp(-2.5)).logpdf),
    "link": (
        {"log_normal": {"mean": -2.5, "sd": 0.3}, "link": {"sd": 0.4}},
        stats.lognorm(0.5, scale=np.exp(-2.5)).logpdf,
    ),
    "gamma behind a link": ({"gamma": {"shape": 30, "rate": 500}, "link": {"sd": 0.4}}, linked),
    "structure": (
        {"structure": {"use": "power_prior", "with": {"events": 40, "exposure": 500, "power": 0.5, **INITIAL}}},
        stats.gamma(21, scale=1 / 252).logpdf,
    ),
}
DATA_SETS = {
    "ordinary": DATA,
    "an interval without events": lists(([9, 0], [150, 90]), ([12, 0], [120, 55])),
    "an interval that nobody reaches": lists(([9, 0], [150, 0]), ([12, 0], [120, 0])),
    "no event on treatment": lists(([0, 0], [150, 90]), ([12, 6], [120, 55])),
    "no event on control": lists(([4, 2], [150, 90]), ([0, 0], [120, 55])),
}


def by_grids(data, log_priors):
    """The log joint density of the effect and the data, and that of the first hazard and the data."""
    first, *others = (interval_terms(data, index, log_prior) for index, log_prior in enumerate(log_priors))
    rest = stats.norm.logpdf(EFFECTS) + np.log(EFFECTS[1] - EFFECTS[0]) + sum(logsumexp(logs, 1) for logs in others)
    return logsumexp(first, 1) + rest, logsumexp(first + rest[:, None], 0)


@pytest.mark.parametrize(
    ("name", "data"), [*((name, "ordinary") for name in PRIORS), *(("robust", data) for data in list(DATA_SETS)[1:])]
)
def test_the_effect_the_predictive_and_a_hazard(name, data):
    prior, log_prior = PRIORS[name]
    found = result(prior, DATA_SETS[data], cuts=[6])
    effect, hazard = by_grids(DATA_SETS[data], [log_prior] * 2)
    assert (found["posterior"]["mean"], found["posterior"]["sd"]) == pytest.approx(moments(effect, EFFECTS), abs=1e-8)
    assert found["log_predictive"] == pytest.approx(logsumexp(effect), abs=1e-8)
    first = found["baseline"][0]["posterior"]
    assert (first["mean"], first["sd"]) == pytest.approx(moments(hazard, np.exp(LOG_HAZARDS)), rel=1e-7)


def test_weights_and_the_comparator_follow_the_roles():
    found = result(ROBUST, DATA, cuts=[6])
    whole, historical = (logsumexp(by_grids(DATA, [first, robust])[0]) for first in (robust, HISTORY.logpdf))
    weight = found["baseline"][0]["components"]["history"]["posterior_weight"]
    assert weight == pytest.approx(0.8 * np.exp(historical - whole), abs=1e-8)
    mean, sd = moments(by_grids(DATA, [VAGUE.logpdf] * 2)[0], EFFECTS)
    assert found["borrowing"]["estimate_without_borrowing"] == pytest.approx(mean, abs=1e-8)
    assert found["borrowing"]["variance_without_borrowing"] == pytest.approx(sd**2, abs=1e-8)


def test_a_second_peak_far_from_the_first_is_found():
    """No control is seen, so each of two narrow beliefs about their hazard gives its own effect."""
    narrow = [{"weight": 0.5, "gamma": {"shape": 4000, "rate": rate}} for rate in (20_000, 400_000)]
    found = result({"components": dict(zip("ab", narrow, strict=True))}, lists(([3000], [60_000]), ([0], [0])))
    effects = np.linspace(-3, 3, 12001)
    peaks = [stats.betaprime(3000, 4000, scale=rate / 60_000).logpdf(np.exp(effects)) for rate in (20_000, 400_000)]
    logs = np.logaddexp(*peaks) + effects + stats.norm.logpdf(effects)
    assert (found["posterior"]["mean"], found["posterior"]["sd"]) == pytest.approx(moments(logs, effects), abs=1e-7)


def test_flat_priors_give_the_log_of_a_ratio_of_gammas():
    found = result("flat", lists(([9], [150]), ([12], [120])), prior="flat")
    assert found["posterior"]["mean"] == pytest.approx(digamma(9) - digamma(12) - np.log(150 / 120), abs=1e-8)
    assert found["posterior"]["variance"] == pytest.approx(polygamma(1, 9) + polygamma(1, 12), abs=1e-8)
    assert found["baseline"][0]["posterior"]["mean"] == pytest.approx(12 / 120, rel=1e-7)
    assert found["log_predictive"] is None


def test_a_known_baseline_leaves_the_treatment_arm_alone():
    found = result({"point": 0.1}, DATA, prior="flat", cuts=[6])
    assert found["posterior"]["mean"] == pytest.approx(digamma(12) - np.log(24), abs=1e-8)


def test_a_hyperparameter_of_the_baseline_has_its_posterior():
    data = lists(([9], [150]), ([12], [120]))
    baseline = {"gamma": {"shape": "1 + 40 * power", "rate": "10 + 900 * power"}}
    found = result(baseline, data, hyperparameters={"power": {"beta": {"a": 1, "b": 1}}})
    nodes, weights = np.polynomial.legendre.leggauss(40)
    powers, effects, z = (nodes + 1) / 2, np.linspace(-4, 4, 161), np.linspace(-7, 0, 281)
    priors = (stats.gamma(1 + 40 * power, scale=1 / (10 + 900 * power)).logpdf for power in powers)
    logs = [logsumexp(interval_terms(data, 0, prior, effects, z).T + stats.norm.logpdf(effects)) for prior in priors]
    power = found["hyperparameters"]["power"]
    assert (power["mean"], power["sd"]) == pytest.approx(moments(logs + np.log(weights), powers), abs=1e-7)


def test_an_event_at_a_cut_belongs_to_the_interval_that_ends_there():
    table = {"treatment": [1, 1, 0, 0], "time": [2.1, 5, 2.1, 0], "event": [1, 1, 0, 1]}
    first, second = result(GAMMA, rows(table), cuts=["3 * step"], constants={"step": 0.7})["baseline"]
    assert first["treatment"] == pytest.approx({"events": 1, "exposure": 4.2})
    assert first["control"] == pytest.approx({"events": 1, "exposure": 2.1})
    assert second["treatment"] == pytest.approx({"events": 1, "exposure": 2.9})
    assert second["control"] == {"events": 0, "exposure": 0}


def test_a_sensitivity_analysis_moves_the_cuts_and_the_baseline():
    def model(cut, rate, **more):
        baseline = {"gamma": {"shape": 20, "rate": "rate"}}
        keys = spec(baseline, rows(patients(1)), cuts=["cut"], constants={"cut": cut, "rate": rate}, **more)
        return borrowspec.load(keys).analyze()

    varied = model(6, 200, sensitivity={"cut": [3, 6], "rate": [100, 600]})
    for name, index, values in (("cut", 0, (3, 200)), ("rate", 1, (6, 600))):
        expected = model(*values)["results"]["trial"]["posterior"]["mean"]
        assert varied["sensitivity"][name][index]["results"]["trial"]["posterior"]["mean"] == pytest.approx(expected)
    tipping = varied["results"]["trial"]["tipping"]
    assert tipping["cut"] is None
    (rate,) = tipping["rate"]
    assert model(6, rate)["results"]["trial"]["criteria"][0]["probability"] == pytest.approx(0.9, abs=1e-7)


@pytest.mark.parametrize("baseline", [ROBUST, PRIORS["log-normal"][0], "cox"], ids=["robust", "log-normal", "cox"])
@quiet
def test_a_batch_of_trials_gives_what_each_gives_alone(baseline):
    model = borrowspec.load(spec(baseline, cuts=None if baseline == "cox" else [4, 9]))
    tables = [patients(seed, 20) for seed in range(4)]
    columns = (np.array([table[key] for table in tables]) for key in ("time", "event", "treatment"))
    batch = model.trial.posteriors([model.trial.arms[0].baseline.data_of(*columns)], len(tables))
    assert batch.density.moments[0] == pytest.approx([model.posterior(**rows(table)).mean() for table in tables])


@quiet
def test_the_graph_defines_the_likelihood_that_is_evaluated():
    trial = borrowspec.load(spec(GAMMA, DATA, cuts=[6])).trial
    posterior = trial.scenario_posteriors["trial"].arms[0]
    numbers = {symbol: sp.Integer(int(value)) for symbol, value in posterior.data.items()}
    defined = trial.reduced[0].graph.likelihood().definition(X).xreplace(numbers | {X: sp.Rational(-1, 2)})
    z = np.exp(LOG_HAZARDS)
    logs = []
    for integral in defined.args:
        integrand = sp.lambdify(
            integral.variables, integral.function.replace(lambda f: f.is_Function and f.is_number, sp.N)
        )
        logs.append(np.log(integrand(z) @ z * (LOG_HAZARDS[1] - LOG_HAZARDS[0])))
    assert posterior.log_likelihood.log(np.zeros(1, int), np.array([-0.5])).value == pytest.approx(sum(logs), abs=1e-8)


def test_a_hyperparameter_that_the_intervals_share_is_integrated_outermost():
    baseline = {"gamma": {"shape": "1 + 40 * power", "rate": "10 + 900 * power"}}
    found = result(baseline, DATA, cuts=[6], hyperparameters={"power": {"beta": {"a": 1, "b": 1}}})
    nodes, weights = np.polynomial.legendre.leggauss(40)
    powers, effects, z = (nodes + 1) / 2, np.linspace(-4, 4, 81), np.linspace(-8, 0, 161)
    joint = []
    for power, weight in zip(powers, weights / 2, strict=True):
        prior = stats.gamma(1 + 40 * power, scale=1 / (10 + 900 * power)).logpdf
        first, second = (interval_terms(DATA, index, prior, effects, z) for index in range(2))
        joint.append(first + (logsumexp(second, 1) + stats.norm.logpdf(effects) + np.log(0.1 * weight))[:, None])
    assert found["log_predictive"] == pytest.approx(logsumexp(joint), abs=1e-7)
    summaries = found["hyperparameters"]["power"], found["posterior"], found["baseline"][0]["posterior"]
    for summary, others, values in zip(summaries, ((1, 2), (0, 2), (0, 1)), (powers, effects, np.exp(z)), strict=True):
        assert (summary["mean"], summary["sd"]) == pytest.approx(moments(logsumexp(joint, others), values), abs=1e-7)


def test_a_shared_link_is_the_mixture_over_its_values():
    baseline = {"gamma": {"shape": 30, "rate": 500}, "link": {"sd": "drift"}}
    drift = {"discrete": {"values": [0.1, 0.8], "weights": [0.5, 0.5]}}
    found = result(baseline, DATA, cuts=[6], hyperparameters={"drift": drift})
    each = [result(baseline, DATA, cuts=[6], constants={"drift": value}) for value in (0.1, 0.8)]
    logs = np.array([given["log_predictive"] for given in each])
    assert found["log_predictive"] == pytest.approx(logsumexp(logs) - np.log(2), abs=1e-8)
    means = np.array([given["baseline"][1]["posterior"]["mean"] for given in each])
    assert found["baseline"][1]["posterior"]["mean"] == pytest.approx(moments(logs, means)[0], rel=1e-7)


def test_a_very_wide_log_normal_is_as_good_as_flat():
    found = result({"log_normal": {"mean": 0, "sd": 1e6}}, lists(([900], [15000]), ([1200], [12000])), prior="flat")
    assert found["posterior"]["mean"] == pytest.approx(digamma(900) - digamma(1200) - np.log(150 / 120), abs=1e-8)
