"""Elicited priors: their mistakes, their constants, and each layer that shows or checks them."""

import numpy as np
import pytest
from audit.audited import differing, load
from export.running import checked, needs_r
from pytest import approx
from scipy import stats
from typed_specs import BINOMIAL, command, problems, saved

import borrowspec
from borrowspec.expressions import least_squares

INTERVAL = """
constants: {top: 3}
likelihood: {normal: {se: 1}}
prior: {normal: {quantiles: {0.1: -1, 0.9: top}}}
scenarios: {one: {estimate: 2}}
"""
EVERYWHERE = """
constants: {few: 1}
hyperparameters: {w: {beta: {quantiles: {75%: 0.7, 1/4: 0.3, 0.5: 0.55}}}}
likelihood: {poisson: {exposure: 10}}
prior:
  components:
    chips: {weight: w, gamma: {histogram: {edges: [0, 0.1, 0.6, 0.62, 0.64, 0.66, inf], chips: [6, few, 3, 4, 4, 2]}}}
    interval: {log_normal: {quantiles: {0: 0, 0.1: 0.4, 0.9: 3}}}
scenarios: {one: {events: 7}}
"""
TWO_BEST = "{0.001: -1.03, 0.002: -1.02, 0.003: -1.01, 0.49: -1, 0.51: 1, 0.997: 1.01, 0.998: 1.02, 0.999: 1.03}"


def posterior_mean(top):
    """Of INTERVAL, whose two quantiles are met exactly."""
    precision = (2 * stats.norm.ppf(0.9) / (top + 1)) ** 2
    return (precision * (top - 1) / 2 + 2) / (precision + 1)


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        ("beta: {quantiles: {0.25: 0.31, 0.75: 0.47, 0.5: 0.62}}", "'0.5: 0.62' and '0.75: 0.47' do not rise"),
        ("beta: {quantiles: {0.25: 0.3, 0.75: 0.3}}", "do not rise"),
        ("beta: {quantiles: {0.25: 0.3, 25%: 0.4}}", "the same probability"),
        ("beta: {quantiles: {0.25: 0.3, 75: 0.4}}", "write 75%"),
        ("beta: {quantiles: {0.25: 0.3, 0.75: 1}}", "strictly between 0 and 1, the range of 'beta'"),
        ("beta: {quantiles: {0.25: 0.3, 1: 0.9}}", "needs two quantiles"),
        ("beta: {quantiles: [0.3, 0.4]}", "takes a mapping"),
        ("beta: {quantile: {0.25: 0.3, 0.75: 0.4}}", "write 'quantiles'"),
        ("beta: {a: 2, quantiles: {0.25: 0.3, 0.75: 0.4}}", "remove 'a'"),
        ("beta: {quantiles: {0.25: 0.3, 0.75: data.events}}", "cannot depend on 'data.events'"),
        ("uniform: {quantiles: {0.25: 0.3, 0.75: 0.4}}", "'uniform' cannot be fitted"),
        ("beta: {histogram: {edges: [0, 0.5, 1], chips: [1, 2, 3]}}", "one more edge"),
        ("beta: {histogram: {edges: [0, 0.5, 0.4, 1], chips: [1, 2, 3]}}", "'0.5' and '0.4' do not rise"),
        ("beta: {histogram: {edges: [0, 0.3, 0.4, 1], chips: [1, -2, 3]}}", "'chips: -2' must be zero or positive"),
        ("beta: {histogram: {edges: [0, 0.3, 0.4, 1], chips: [1, 0, 3]}}", "two distinct cumulative shares"),
        ("beta: {histogram: {edges: [0, 0.3, 0.4, 2], chips: [1, 2, 3]}}", "the range of 'beta'"),
        ("beta: {histogram: {edges: [0, 0.3, 0.4, inf], chips: [1, 2, 3]}}", "write a finite number"),
        (f"beta: {{histogram: {{edges: [0, 1], chips: {[1] * 101}}}}}", "the limit is 100"),
        (f"{{normal: {{quantiles: {TWO_BEST}}}, truncate: [0, 1]}}", "two fit equally well"),
    ],
)
def test_a_mistake_is_named_once_at_its_line(prior, message, tmp_path):
    (problem,) = problems(saved(tmp_path, f"{BINOMIAL}prior:\n  {prior}\n"))
    assert problem.at.line == 4
    assert message in problem.message


def test_the_fit_follows_its_constants():
    output = load(INTERVAL + "sensitivity: {top: [0, 7]}\nalternatives: {wide: {constants: {top: 5}}}").analyze()
    output = output.to_dict()
    found = [output, *output["sensitivity"]["top"], output["alternatives"]["wide"]]
    assert [each["results"]["one"]["posterior"]["mean"] for each in found] == approx(posterior_mean(np.r_[3, 0, 7, 5]))
    assert output["alternatives"]["wide"]["inputs"]["elicited"][0]["parameters"]["mean"] == approx(2)


def test_each_group_has_the_fit_at_its_own_constants():
    text = INTERVAL.replace("{estimate: 2}", "{a: {estimate: 2}, b: {estimate: 2}}") + "groups: {a: {top: 9}, b: {}}"
    groups = load(text).analyze().to_dict()["results"]["one"]["groups"]
    assert [groups[name]["posterior"]["mean"] for name in "ab"] == approx(posterior_mean(np.r_[9, 3]))


def test_a_value_of_a_constant_that_spoils_the_judgements_is_refused(capsys, tmp_path):
    path = saved(tmp_path, "borrowspec: 1" + INTERVAL)
    done = command(capsys, "analyze", path, "--set", "top=-2")
    assert done.status == 2 and "do not rise" in done.err
    with pytest.raises(borrowspec.SpecError, match="with few = 0, a fit needs two distinct"):
        load(EVERYWHERE.replace("3, 4, 4, 2", "0, 0, 0, 2") + "sensitivity: {few: [0, 1]}").analyze()


def test_the_fingerprint_ignores_how_probabilities_are_typed():
    texts = "0.1: -1, 0.9: top", "90%: top, 1/10: -1", "0.2: -1, 0.9: top"
    first, same, other = (load(INTERVAL.replace(texts[0], text)).plan.fingerprint for text in texts)
    assert first == same != other


def test_the_results_set_each_judgement_beside_the_fit():
    output = load(EVERYWHERE).analyze().to_dict()
    chips, interval, weight = output["inputs"]["elicited"]
    assert [chips["component"], interval["component"], weight["of"]] == ["chips", "interval", "the prior of 'w'"]
    fit = stats.beta(*weight["parameters"].values())
    for judgement, (value, share) in zip(weight["judgements"], [(0.3, 0.25), (0.55, 0.5), (0.7, 0.75)], strict=True):
        stated = {"value": value, "probability": share, "used": True}
        assert judgement == approx(stated | {"fitted_probability": fit.cdf(value), "fitted_value": fit.ppf(share)})
    assert [each["used"] for each in interval["judgements"]] == [False, True, True]
    (warning,) = (each for each in output["diagnostics"] if each["code"] == "poor_elicited_fit")
    assert "'chips'" in warning["message"]
    assert (warning["fields"]["value"], warning["fields"]["probability"]) == approx((0.1, 0.3))


def test_an_exact_fit_that_spills_beyond_the_chips_is_poor():
    prior = "prior: {normal: {histogram: {edges: [0, 1, 2, 3], chips: [5, 1, 5]}}}"
    output = load(f"likelihood: {{normal: {{se: 1}}}}\n{prior}").analyze().to_dict()
    assert output["inputs"]["elicited"][0]["sum_of_squares"] == approx(0)
    assert "poor_elicited_fit" in [each["code"] for each in output["diagnostics"]]


def test_the_audit_passes_the_fit_and_fails_a_local_minimum(monkeypatch):
    text = """
likelihood: {binomial: {n: 10}}
prior: {beta: {quantiles: {0.3: 0.1, 0.35: 0.6, 0.5: 0.62, 0.7: 0.64, 0.9: 0.66}}}
scenarios: {one: {events: 4}}
"""
    assert load(text).audit().to_dict()["passed"]
    # This is where SHELF's fitdist stops.
    monkeypatch.setattr(least_squares, "best_fit", lambda *_: (0.39296, 0.45964))
    findings = load(text).audit().to_dict()
    assert {"inputs.elicited.0.parameters.a", "results.one.posterior.mean"} <= set(differing(findings))
    assert [step["verdict"] for step in findings["steps"] if step["step"] == "elicited/beta"] == ["failed"]


def test_diff_names_the_judgement_that_changed(capsys, tmp_path):
    old = saved(tmp_path, "borrowspec: 1" + INTERVAL, "old.yaml")
    new = saved(tmp_path, "borrowspec: 1" + INTERVAL.replace("0.1: -1", "0.1: -3"), "new.yaml")
    shown = command(capsys, "diff", old, new).out
    assert "quantile at 0.1: was -1; is now -3" in shown
    assert "fitted mean: was 1; is now 0" in shown


@needs_r
def test_the_r_script_fits_them_again(tmp_path):
    assert "results.one.components.chips.mean" in checked(load(EVERYWHERE), tmp_path)
