"""The mixture that is written for RBesT, read back with scipy.stats."""

import json
import subprocess
import sys

import numpy as np
import pytest
from numeric_specs import spec_of
from pytest import approx
from scipy import special, stats

import borrowspec

BINOMIAL, NORMAL, POISSON = {"binomial": {"n": 10}}, {"normal": {"sd": 8, "n": 10}}, {"poisson": {"exposure": 10}}
MEMBERS = {"betaMix": stats.beta, "normMix": stats.norm, "gammaMix": lambda a, b: stats.gamma(a, scale=1 / b)}
TWO_ARMS = """\
borrowspec: 1
parameter: {contrast: difference}
arms:
  treatment: {likelihood: {binomial: {n: 10}}, prior: {beta: {a: 1, b: 1}}}
  control: {likelihood: {binomial: {n: 10}}, prior: {logit_normal: {mean: -1, sd: 0.3}}}
"""


def exported(likelihood, prior, **more):
    return json.loads(borrowspec.load(spec_of(likelihood=likelihood, prior=prior, **more)).export("rbest"))


def cdf(saved, x):
    weights, *parameters = map(np.array, saved["comp"])
    return MEMBERS[saved["meta"]["class"][0]](*parameters).cdf(x[:, None]) @ weights


def test_a_conjugate_mixture_is_written_as_rbest_writes_it():
    parts = {"a": {"weight": 0.8, "normal": {"mean": 10, "sd": 1}}, "b": {"normal": {"mean": 10, "variance": 25}}}
    saved = exported(NORMAL, {"components": parts})
    # From write_mix_json(mixnorm(a = c(0.8, 10, 1), b = c(0.2, 10, 5), sigma = 8)) in RBesT 1.9-0.
    assert saved["meta"] == json.loads(
        '{"dim":[3,2],"dimnames":[["w","m","s"],["a","b"]],"link":["identity"],"sigma":[8],'
        '"class":["normMix","mix"],"likelihood":["normal"]}'
    )
    assert np.array(saved["comp"]) == approx(np.array([[0.8, 0.2], [10, 10], [1, 5]]), rel=1e-14)
    assert (saved["borrowspec"]["fitted"], saved["borrowspec"]["largest_cdf_error"]) == ([], 0)


def test_a_discrete_slab_is_exact():
    prior = {"normal": {"mean": 2, "variance": 1}, "link": {"spike": 0.5, "variance": "v"}}
    saved = exported(NORMAL, prior, hyperparameters={"v": {"discrete": {"values": [3, 8], "weights": [0.2, 0.8]}}})
    assert saved["meta"]["dimnames"][1] == ["spike", "slab_1", "slab_2"]
    assert np.array(saved["comp"]) == approx(np.array([[0.5, 0.1, 0.4], [2, 2, 2], [1, 2, 3]]))


@pytest.mark.parametrize(
    ("likelihood", "prior", "truth"),
    [
        (NORMAL, {"student_t": {"df": 4, "location": 3e-6, "scale": 1e-6}}, stats.t(4, 3e-6, 1e-6).ppf),
        (BINOMIAL, {"logit_normal": {"mean": -1, "sd": 0.7}}, lambda q: special.expit(stats.norm.ppf(q, -1, 0.7))),
        (POISSON, {"log_normal": {"mean": 0, "sd": 0.5}}, stats.lognorm(0.5).ppf),
    ],
)
def test_a_fit_states_its_largest_error(likelihood, prior, truth):
    saved, levels = exported(likelihood, prior), np.linspace(0, 1, 20001)[1:-1]
    error = np.abs(cdf(saved, truth(levels)) - levels).max()
    assert error < 1e-4
    assert saved["borrowspec"]["largest_cdf_error"] == approx(error, rel=0.02)


def test_conjugate_components_are_kept_and_the_fit_is_the_same_each_time():
    parts = {"old": {"weight": 0.8, "logit_normal": {"mean": -1, "sd": 0.3}}, "vague": {"beta": {"a": 1, "b": 1}}}
    saved = exported(BINOMIAL, {"components": parts})
    assert saved == exported(BINOMIAL, {"components": parts})
    assert (saved["meta"]["dimnames"][1][-1], [row[-1] for row in saved["comp"]]) == ("vague", approx([0.2, 1, 1]))
    assert (saved["borrowspec"]["fitted"], sum(saved["comp"][0])) == (["old"], approx(1))


def test_a_spec_reads_the_export_back(tmp_path):
    model = borrowspec.load(spec_of(likelihood=POISSON, prior={"gamma": {"shape": 3, "scale": 0.5}}))
    model.export("rbest", tmp_path / "prior.json")
    again = borrowspec.load(spec_of(likelihood=POISSON, prior={"rbest": str(tmp_path / "prior.json")}))
    assert again.prior.cdf(1) == approx(stats.gamma.cdf(1, 3, scale=0.5))


@pytest.mark.parametrize(
    ("prior", "message"),
    [({"point": 0.3}, "single value"), ({"beta": {"a": "1 + data.events", "b": 1}}, "depends on the current data")],
)
def test_what_no_mixture_can_hold_is_refused(prior, message):
    with pytest.raises(borrowspec.SpecError, match=message):
        exported(BINOMIAL, prior)


def test_a_poor_fit_is_not_written():
    prior = {"normal": {"mean": 0, "sd": 1}, "link": {"precision": "k"}}
    with pytest.raises(borrowspec.AccuracyError, match="none is written"):
        exported(NORMAL, prior, hyperparameters={"k": {"gamma": {"shape": 0.001, "rate": 0.001}}})


@pytest.mark.parametrize(
    ("to", "options", "message"),
    [
        ("rbest", {}, "--arm treatment or"),
        ("rbest", {"arm": "placebo"}, "no arm 'placebo'"),
        ("r", {"arm": "control"}, "both arms"),
        ("sas", {}, "r or rbest"),
        ("rbest", {"arm": "treatment", "path": "spec.yaml"}, "is an input"),
    ],
)
def test_a_wrong_request_is_refused(to, options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "spec.yaml").write_text(TWO_ARMS)
    with pytest.raises(borrowspec.SpecError, match=message):
        borrowspec.load("spec.yaml").export(to, **options)


def test_the_command_keeps_its_remark_out_of_the_json(tmp_path):
    (tmp_path / "spec.yaml").write_text(TWO_ARMS)
    command = [sys.executable, "-m", "borrowspec", "export", "spec.yaml", "--to", "rbest", "--arm", "control"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert cdf(json.loads(done.stdout), special.expit([-1])) == approx(0.5, abs=1e-4)
    assert "largest error" in done.stderr


def test_a_likelihood_that_rbest_lacks_is_refused(overdispersed):
    with pytest.raises(borrowspec.SpecError, match="RBesT has no overdispersed likelihood"):
        exported({"overdispersed": {"subjects": 6}}, {"gamma": {"shape": 2, "rate": 1}})
