"""A metric that is declared in one place works for every kind of outcome."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import borrowspec
from borrowspec.design.looks import RepeatedTrials, TrialDesign
from borrowspec.design.truths import ranges_of, truth_grid
from borrowspec.expressions.environment import quiet
from borrowspec.metrics import METRICS, SELECTABLE

FLAT = {"beta": {"a": 1, "b": 1}}
STANDARD = {"normal": {"mean": 0, "sd": 1}}


def arms(likelihood, prior):
    return {"arms": {name: {"likelihood": likelihood, "prior": prior} for name in ("treatment", "control")}}


@quiet
def mean_of(statistic, spec, **truth):
    trial = borrowspec.load({"borrowspec": 1, **spec, "design": {"truth": truth}}).trial
    _, truths = truth_grid(trial, trial.analysis.design.truth)
    return RepeatedTrials(TrialDesign(trial, ranges_of([truths])), truths).mean_of(statistic)[0]


def test_the_mean_posterior_sd_of_counts():
    counts = np.arange(21)
    variances = stats.beta.var(1 + counts, 21 - counts)
    treatment, control = stats.binom.pmf(counts, 20, 0.5), stats.binom.pmf(counts, 20, 0.3)
    size = {"binomial": {"n": 20}}
    one = mean_of(lambda posterior: posterior.std(), {"likelihood": size, "prior": FLAT}, theta=0.5)
    two = mean_of(lambda posterior: posterior.std(), arms(size, FLAT), control=0.3, theta=0.2)
    assert one == approx(treatment @ np.sqrt(variances), abs=1e-10)
    assert two == approx(treatment @ np.sqrt(variances[:, None] + variances) @ control, abs=1e-8)


def test_a_quantile_from_the_table_of_pairs():
    """With like arms and like truths, the mean quantiles of the difference are symmetric, and nearly normal."""
    spec = arms({"binomial": {"n": 17}}, {"beta": {"a": 9, "b": 21}})
    upper, lower = (mean_of(lambda posterior, q=q: posterior.ppf(q), spec, control=0.3, theta=0) for q in (0.9, 0.1))
    assert upper == approx(-lower, abs=1e-8)
    assert upper == approx(stats.norm.ppf(0.9) * np.sqrt(2 * 0.21 / 48), rel=0.01)


@pytest.mark.parametrize("groups", [1, 2])
def test_any_summary_of_a_normal_posterior(groups):
    """An estimate with the prior's precision is shrunk by half, and leaves each arm a variance of a half."""
    size = {"normal": {"se": 1}}
    spec = arms(size, STANDARD) if groups == 2 else {"likelihood": size, "prior": STANDARD}
    truth = {"theta": 0.8, "control": 0.3} if groups == 2 else {"theta": 0.8}
    sd = np.sqrt(groups / 2)
    assert mean_of(lambda posterior: posterior.std(), spec, **truth) == approx(sd, abs=1e-7)
    assert mean_of(lambda posterior: posterior.mean() - 0.4, spec, **truth) == approx(0, abs=1e-7)
    assert mean_of(lambda posterior: posterior.ppf(0.1), spec, **truth) == approx(stats.norm.ppf(0.1, 0.4, sd))


def test_every_declared_metric_is_given_in_the_order_asked_for():
    spec = {
        "borrowspec": 1,
        "likelihood": {"binomial": {"n": 20}},
        "prior": FLAT,
        "success": ["P(theta > 0.3) > 0.9"],
        "futility": ["P(theta > 0.3) < 0.2"],
        "design": {"truth": {"theta": 0.35}, "metrics": list(reversed(SELECTABLE))},
    }
    (point,) = borrowspec.load(spec).design()["points"]
    of_looks = ["success_ignoring_futility", "expected_size"]
    assert list(point) == ["truth", *reversed(SELECTABLE), "go", "consider", "stop", *of_looks]
    assert all(0 < point[name] < 1 for name, metric in METRICS.items() if metric.is_probability)


def test_a_metric_may_compare_any_summary_with_the_truth(monkeypatch):
    def median_bias(trials):
        return trials.mean_of(lambda posterior: posterior.ppf(0.5)) - trials.truth

    monkeypatch.setitem(METRICS, "width", replace(METRICS["width"], compute=median_bias))
    design = {"truth": {"theta": 0.35}, "metrics": ["width"]}
    spec = {"borrowspec": 1, "likelihood": {"binomial": {"n": 20}}, "prior": FLAT, "design": design}
    counts = np.arange(21)
    expected = stats.binom.pmf(counts, 20, 0.35) @ stats.beta.median(1 + counts, 21 - counts) - 0.35
    assert borrowspec.load(spec).design()["points"][0]["width"] == approx(expected, abs=1e-9)
