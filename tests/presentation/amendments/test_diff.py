"""What `diff` says of an amendment."""

import json

import pytest
from numeric_specs import spec_of
from pytest import approx
from scipy import stats
from typer.testing import CliRunner

import borrowspec
from borrowspec.cli import app
from borrowspec.presentation.amendments.changes import changes
from borrowspec.spec.library import EXAMPLES

SIMPLE = """\
borrowspec: 1
constants: {size: 10}
likelihood: {binomial: {n: 20}}
prior: {beta: {mean: 0.5, n: size}}
success: [P(theta > 0.5) > 0.9]
scenarios: {hoped: {events: 14}}
design: {truth: {theta: [0.5]}}
"""
RICH = """
title: A trial
study: {protocol: P1}
parameter: {unit: rate}
constants: {w: 0.8}
hyperparameters: {s: {half_normal: {scale: 1}, threshold: 0.5}}
likelihood: {binomial: {n: 20}}
prior:
  components:
    linked: {weight: w, beta: {a: 4, b: 6}, link: {sd: s}, rationale: Same sites}
    pooled:
      weight: 0.1
      meta_analysis:
        studies: [{study: first, events: 3, n: 10}, {study: second, events: 4, n: 12}]
        mean: flat
        heterogeneity: {point: 0.2}
    own: {density: {variable: p, formula: p^2}}
derived: {odds: theta / (1 - theta)}
probabilities: {high: theta > 0.6}
success: [P(theta > 0.3) > 0.975]
scenarios: {one: {events: 5}}
alternatives: {plain: {prior: {beta: {a: 1, b: 1}}}, same: {constants: {w: 0.3}}}
sensitivity: {w: [0.2, 0.4]}
design: {truth: {theta: [0.3, 0.5]}, priors: {hope: {theta: {beta: {a: 5, b: 5}}}}}
"""


def messages(old, new):
    models = (borrowspec.load(spec_of(text)) for text in (old, new))
    return [change.message for change in changes(*models)]


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        ("A trial", "The trial", 'Title: was "A trial"; is now "The trial".'),
        ("P1", "P2", 'Study, protocol: was "P1"; is now "P2".'),
        ("{w: 0.8}", "{w: 0.7}", "Prior, component linked, weight: was w = 0.8; is now w = 0.7."),
        ("scale: 1}", "scale: 2}", "Hyperparameter s, scale: was 1; is now 2."),
        ("threshold: 0.5", "threshold: 1", "Hyperparameter s, threshold: was 0.5; is now 1."),
        ("{n: 20}", "{n: 25}", "Likelihood, n: was 20; is now 25."),
        ("a: 4,", "a: 4.00000001,", "Prior, component linked, a: was 4; is now 4.00000001."),
        ("{sd: s}", "{sd: s, spike: 0.5}", "Prior, component linked, link, spike: added, as 0.5."),
        (", rationale: Same sites", "", 'Prior, component linked, rationale: removed; it was "Same sites".'),
        ("events: 4,", "events: 5,", "Prior, component pooled, study second, events: was 4; is now 5."),
        ("mean: flat", "mean: {normal: {mean: 0, sd: 2}}", "mean: was flat; is now a normal distribution with mean 0"),
        ("p^2", "p^3", "Prior, component own, formula: was x^2; is now x^3."),
        ("theta > 0.6", "theta >= 0.6", "Probability high: was theta is above 0.6"),
        ("> 0.975", ">= 0.975", "is at least 0.975."),
        ("{events: 5}}", "{events: 6}}", "Scenario one: was 5 events among 20 patients; is now 6 events"),
        ("a: 1, b: 1", "a: 1, b: 2", "Alternative plain, prior, b: was 1; is now 2."),
        ("[0.2, 0.4]", "[0.2]", "Sensitivity to w: was 0.2, 0.4; is now 0.2."),
        ("[0.3, 0.5]", "[0.3]", "Design, true theta: was 0.3, 0.5; is now 0.3."),
        ("a: 5,", "a: 6,", "Design, design prior hope, theta, a: was 5; is now 6."),
    ],
)
def test_a_change_is_named(before, after, message):
    assert any(message in found for found in messages(RICH, RICH.replace(before, after)))


def test_what_alternatives_inherit_is_said_once():
    assert len(messages(RICH, RICH.replace("0.975", "0.95"))) == 1


def test_a_change_too_fine_to_print_is_never_called_none():
    (message,) = messages(SIMPLE, SIMPLE.replace("mean: 0.5", "mean: 0.500000000000001"))
    assert "The fingerprints differ" in message


def diff(folder, new, *options):
    for name, text in (("old.yaml", SIMPLE), ("new.yaml", new)):
        (folder / name).write_text(text)
    arguments = ["diff", str(folder / "old.yaml"), str(folder / "new.yaml"), *options]
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def test_the_numbers_of_an_amendment(tmp_path):
    output = json.loads(diff(tmp_path, SIMPLE.replace("size: 10", "size: 60"), "--json"))
    found = {effect["quantity"]: (effect["old"], effect["new"], effect["changed"]) for effect in output["effects"]}

    def error_rate(half):
        return sum(stats.binom.pmf(y, 20, 0.5) for y in range(21) if stats.beta.sf(0.5, half + y, half + 20 - y) > 0.9)

    assert found["ESS (elir)"] == approx((10, 60, True))
    assert found["mean"] == approx((19 / 30, 44 / 80, True))
    assert found["success"] == (True, False, True)
    assert found["probability of success"] == approx((error_rate(5), error_rate(30), True))
    assert found["bias"] == approx((0, 0, False))


def test_the_terminal_says_when_a_verdict_flips(tmp_path):
    text = diff(tmp_path, SIMPLE.replace("size: 10", "size: 60"))
    assert "Constant size: was 10; is now 60." in text
    assert "The verdict changes in: hoped" in text
    assert "Operating characteristics" in text


def test_comments_and_order_are_no_change(tmp_path):
    assert "nothing changed" in diff(tmp_path, "# Signed\n" + "\n".join(reversed(SIMPLE.splitlines())))


def test_another_kind_of_model_altogether(tmp_path):
    arm = "{likelihood: {poisson: {exposure: 5}}, prior: {gamma: {shape: 3, rate: 1}}}"
    text = diff(tmp_path, f"borrowspec: 1\nparameter: {{contrast: ratio}}\narms: {{treatment: {arm}, control: {arm}}}")
    assert "The one-parameter model: removed" in text
    assert "Control arm: added" in text


def test_data_that_are_told_alike_are_compared_in_full():
    spec = "likelihood: {poisson: {exposure: 5}}\nprior: {gamma: {shape: 3, rate: 1}}\n"
    old, new = (f"{spec}scenarios: {{a: {{events: 2, exposure: 1000 / {days}}}}}" for days in (365.25, 365.251))
    (message,) = messages(old, new)
    assert message.startswith(f"Scenario a, exposure: was {1000 / 365.25:.12g};")


@pytest.mark.parametrize(
    ("example", "before", "after", "subject"),
    [
        ("one_arm_looks", "0.995", "0.996", "Look 3, success"),
        ("interim_looks", "[0.1, 0.6]", "[0.1, 0.5]", "Design, worst case"),
        ("exponential_survival", "0.005", "0.006", "Likelihood, dropout"),
        ("piecewise_hazards", "[6, 12]", "[7, 12]", "Likelihood, cuts"),
        ("dose_finding", "[0.15, 0.35]", "[0.15, 0.4]", "Design, worst case"),
        ("basket_trial", "size: 10", "size: 12", "Group thyroid, constant size"),
        ("trials_and_registries", "scale: 0.25", "scale: 0.3", "heterogeneity in stratum trial, scale"),
        ("elicited_experts", "[1, 4, 6,", "[2, 4, 6,", "component registrar, chips"),
    ],
)
def test_a_change_in_any_kind_of_trial_is_named(monkeypatch, example, before, after, subject):
    monkeypatch.chdir(EXAMPLES)
    text = (EXAMPLES / f"{example}.yaml").read_text("utf-8").replace("borrowspec: 1", "")
    assert any(subject in message for message in messages(text, text.replace(before, after)))
