"""Cox's partial likelihood, against its definition event by event, and against R's `survival`."""

import shutil
import subprocess

import numpy as np
import pytest
import sympy as sp
from scipy import stats
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp
from survival_trials import EFFECTS, efron, moments, patients, result, rows, spec

import borrowspec
from borrowspec.expressions.environment import quiet
from borrowspec.graph.survival import Partial

WIDE = {"normal": {"mean": 0, "sd": 10}}


@quiet
def log_likelihood(model, effects):
    posterior = model.trial.scenario_posteriors["trial"].arms[0]
    return posterior.log_likelihood.log(np.zeros(1, int), np.atleast_1d(effects)).value


@pytest.mark.parametrize("seed", range(6))
def test_it_is_efrons_even_far_out(seed):
    table = patients(seed, count=4 + 9 * seed)
    model = borrowspec.load(spec("cox", rows(table)))
    effects = np.array([-2000, -3, -0.4, 0, 1, 900])
    expected = efron(table, effects[:, None] * table["treatment"])
    assert log_likelihood(model, effects) == pytest.approx(expected, rel=1e-10, abs=1e-9)
    defined = Partial(model.plan.main.scenarios["trial"].patients).definition(sp.Float(1))
    assert float(sp.log(defined)) == pytest.approx(expected[4])


@pytest.mark.parametrize("arm", [None, 0, 1], ids=["both arms have events", "none on control", "none on treatment"])
def test_the_posterior_has_weights_and_no_predictive(arm):
    table = patients(7)
    table["event"] = table["event"] * (table["treatment"] != arm)
    parts = {"a": {"weight": 0.7, "normal": {"mean": -0.5, "sd": 0.1}}, "b": {"normal": {"mean": 0, "sd": 1}}}
    found = result("cox", rows(table), prior={"components": parts})
    logs = efron(table, EFFECTS[:, None] * table["treatment"])
    first = logs + np.log(0.7) + stats.norm(-0.5, 0.1).logpdf(EFFECTS)
    whole = np.logaddexp(first, logs + np.log(0.3) + stats.norm.logpdf(EFFECTS))
    assert (found["posterior"]["mean"], found["posterior"]["sd"]) == pytest.approx(moments(whole, EFFECTS), abs=1e-8)
    assert found["components"]["a"]["posterior_weight"] == pytest.approx(np.exp(logsumexp(first) - logsumexp(whole)))
    assert found["log_predictive"] is None
    assert found["components"]["a"]["log_predictive"] is None


def test_without_any_event_the_posterior_is_the_prior():
    table = patients(1, 10) | {"event": np.zeros(10, int)}
    posterior = result("cox", rows(table))["posterior"]
    assert (posterior["mean"], posterior["sd"]) == pytest.approx((0, 1))


def test_tables_with_the_same_totals_are_told_apart():
    first = {"treatment": np.array([1, 1, 0, 0]), "time": np.array([1, 7, 3, 4]), "event": np.array([1, 0, 1, 0])}
    second = first | {"time": np.array([6, 2, 3, 4])}
    results = borrowspec.load(spec("cox", scenarios={"a": rows(first), "b": rows(second)})).analyze()["results"]
    for name, table in (("a", first), ("b", second)):
        logs = efron(table, EFFECTS[:, None] * table["treatment"]) + stats.norm.logpdf(EFFECTS)
        assert results[name]["posterior"]["mean"] == pytest.approx(moments(logs, EFFECTS)[0], abs=1e-8)


PUBLIC = {
    "lung": "with(lung, data.frame(treatment = sex - 1, time, event = status - 1, x = age))",
    "veteran": "with(veteran, data.frame(treatment = trt - 1, time, event = status, x = karno))",
    "gbsg": "with(gbsg, data.frame(treatment = hormon, time = rfstime, event = status, x = nodes))",
}
TRIED = (-1.0, -0.3, 0.0, 0.5)
IN_R = """
library(survival)
table <- {table}
write.csv(cbind(patient = seq_len(nrow(table)), table), commandArgs(TRUE), row.names = FALSE)
at <- function(model, init) coxph(model, table, init = init, iter.max = 0, ties = "efron")$loglik[1]
plain <- Surv(time, event) ~ treatment
estimate <- coef(coxph(plain, table, eps = 1e-11))
effects <- c{tried}
adjusted <- sapply(effects, function(effect) at(Surv(time, event) ~ treatment + x, c(effect, 0.02)))
cat(sprintf("%.15g", c(estimate, sapply(effects, at, model = plain), adjusted)))
"""


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
@pytest.mark.parametrize("name", PUBLIC)
@quiet
def test_it_agrees_with_r_on_public_data_with_ties(name, tmp_path):
    script, file = tmp_path / "cox.R", tmp_path / "patients.csv"
    script.write_text(IN_R.format(table=PUBLIC[name], tried=TRIED))
    done = subprocess.run(["Rscript", script, file], capture_output=True, text=True, check=False)
    if "there is no package called" in done.stderr:
        pytest.skip("R has no survival package")
    estimate, *logs = map(float, done.stdout.split())
    model = borrowspec.load(spec("cox", {"patients": str(file)}))
    assert log_likelihood(model, TRIED) == pytest.approx(logs[:4], abs=1e-9)
    peak = minimize_scalar(lambda effect: -log_likelihood(model, effect)[0], (-1, 1), tol=1e-10)
    assert peak.x == pytest.approx(estimate, abs=1e-6)
    trial = borrowspec.load(spec("cox", {"patients": str(file)}, likelihood={"covariates": {"x": WIDE}})).trial
    joint = trial.arms[0].baseline.joint(trial.analysis.scenarios["trial"].patients, [trial.prior])
    adjusted = [joint.log_likelihood(effect, np.array([[0.02]]))[0] for effect in TRIED]
    assert adjusted == pytest.approx(logs[4:], abs=1e-9)
