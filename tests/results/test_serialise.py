"""Typed results, and the JSON that they give."""

import dataclasses
import json
import pickle

import numpy as np
import pytest
from numeric_specs import spec_of

import borrowspec
from borrowspec.presentation.diagnostics import worded_json
from borrowspec.results.diagnostics import Notes
from borrowspec.results.priors import StudyEstimate
from borrowspec.results.scenarios import PosteriorSummary
from borrowspec.results.summaries import Summary

ROBUST = (
    "{components: {a: {role: historical, weight: 0.5, normal: {mean: 0, sd: 1}}, "
    "b: {role: protective, normal: {mean: 0, sd: 4}}}}"
)
RULE = "success: [P(theta > 0) > 0.9]\nfutility: [P(theta < 0) > 0.6]\n"
ONE_ARM = f"likelihood: {{normal: {{sd: 2, n: 16}}}}\nprior: {ROBUST}\n{RULE}scenarios: {{only: {{estimate: 1}}}}"
TWO_ARMS = f"""
parameter: {{name: theta, contrast: difference}}
arms:
  treatment: {{likelihood: {{normal: {{se: 1}}}}, prior: {{normal: {{mean: 0, sd: 9}}}}}}
  control: {{likelihood: {{normal: {{se: 1}}}}, prior: {ROBUST}}}
scenarios: {{only: {{treatment: {{estimate: 2}}, control: {{estimate: 0}}}}}}
"""
OF_AN_ARM = "data posterior log_predictive conflict components hyperparameters posterior_predictive workings"


def keys(content):
    return " ".join(content)


def test_an_only_arms_keys_stand_in_the_result_itself():
    output = borrowspec.load(spec_of(ONE_ARM)).analyze().to_dict()
    assert keys(output) == "fingerprint level prior results influence inputs diagnostics sensitivity alternatives"
    assert keys(output["results"]["only"]) == (
        f"{OF_AN_ARM} probabilities derived criteria success futility decision error_estimate borrowing diagnostics"
    )


def test_two_arms_each_have_their_own_keys_and_one_that_does_not_borrow_has_a_null():
    result = borrowspec.load(spec_of(TWO_ARMS)).analyze()["results"]["only"]
    assert keys(result) == "posterior arms probabilities derived criteria success error_estimate borrowing diagnostics"
    assert keys(result["arms"]["control"]) == f"{OF_AN_ARM} borrowing"
    assert result["arms"]["treatment"]["borrowing"] is None


def test_a_result_is_frozen_and_its_json_is_a_copy():
    model = borrowspec.load(spec_of(ONE_ARM))
    posterior = model.results.main.results["only"].posterior
    with pytest.raises(dataclasses.FrozenInstanceError):
        posterior.mean = 0
    model.analyze()["results"]["only"]["posterior"].clear()
    assert model.analyze()["results"]["only"]["posterior"]["mean"] == posterior.mean


def test_a_diagnostic_is_listed_once_and_its_fields_are_strict_json():
    notes = Notes()
    for _ in range(2):
        notes.add(
            "history_outweighs_data", arm="", prior_weight=1.0, posterior_weight=np.float64(0.75), bayes_factor=np.inf
        )
    (note,) = json.loads(json.dumps(worded_json(notes.items), allow_nan=False))
    assert note["fields"] == {"arm": "", "prior_weight": 1.0, "posterior_weight": 0.75, "bayes_factor": None}
    assert note["message"].startswith("The historical part of the prior keeps a posterior weight of 0.7500")


def test_a_result_is_a_frozen_dataclass_that_is_compared_by_its_class_and_fields():
    estimate = StudyEstimate(0.5, 0.25, None)
    assert dataclasses.asdict(estimate) == {"estimate": 0.5, "lower": 0.25, "upper": None}
    assert repr(estimate) == "StudyEstimate(estimate=0.5, lower=0.25, upper=None)"
    assert {estimate, StudyEstimate(0.5, 0.25, None)} == {estimate}
    assert estimate != dataclasses.replace(estimate, upper=1.0)
    assert Summary() != PosteriorSummary()
    assert pickle.loads(pickle.dumps(estimate)) == estimate
    with pytest.raises(dataclasses.FrozenInstanceError):
        estimate.lower = 0.0


def test_each_output_is_plain_json_and_a_copy_of_its_own():
    spec = {
        "borrowspec": 1,
        "likelihood": {"binomial": {"n": 8}},
        "prior": {"beta": {"a": 2, "b": 3}},
        "success": ["P(theta > 0.3) > 0.8"],
        "scenarios": {"trial": {"events": 4}},
        "design": {"truth": {"theta": [0.3]}},
    }
    model = borrowspec.load(spec)
    amended = borrowspec.load({**spec, "prior": {"beta": {"a": 1, "b": 1}}})
    for output in (model.analyze(), model.design(), model.diff(amended), model.audit(seconds=0)):
        content = output.to_dict()
        written = json.dumps(content, allow_nan=False)
        assert repr(json.loads(written)) == repr(content)
        content.clear()
        assert json.dumps(output.to_dict()) == written
