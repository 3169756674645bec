"""The audit's second computation of a design with an unknown sd agrees with the first, and catches a wrong number."""

import pytest

import borrowspec
from borrowspec.audit.recomputation import recompute

PRIOR = {
    "components": {
        "history": {"weight": 0.7, "normal": {"mean": 2, "sd": 1}},
        "vague": {"normal": {"mean": 0, "sd": "likelihood.sd"}},
    }
}
ARM = {"likelihood": {"normal": {"n": 14, "sd": "sigma"}}, "prior": PRIOR}
SPEC = {
    "borrowspec": 1,
    "hyperparameters": {"sigma": {"log_normal": {"mean": 1.5, "sd": 0.5}}},
    "success": ["P(theta > 0) > 0.95"],
}
ONE_ARM = {
    **ARM,
    "looks": [{"size": 7, "futility": ["P(theta > 1) < 0.3"]}],
    "design": {"truth": {"theta": 1, "sigma": 4}, "metrics": ["success"]},
}
TWO_ARMS = {
    "arms": {"treatment": {**ARM, "prior": "flat"}, "control": ARM},
    "design": {"truth": {"theta": 2, "control": -1, "sigma": 4}, "metrics": ["success"], "trials": 5000},
}


@pytest.mark.parametrize(("changes", "slip"), [(ONE_ARM, 0.004), (TWO_ARMS, 0.07)])
def test_success_is_recomputed(changes, slip):
    model = borrowspec.load(SPEC | changes)
    output = {"design": model.design().to_dict()}
    output["design"]["points"][0]["success_ignoring_futility"] -= slip
    verdicts = {finding.quantity: finding.verdict for finding in recompute(model.plan, output).recomputed}
    assert verdicts.pop("design.points.0.success_ignoring_futility") == "differs"
    assert "design.points.0.success" in verdicts and set(verdicts.values()) == {"agrees"}


def test_the_predictive_probability_of_success_is_recomputed():
    model = borrowspec.load(SPEC | ARM | {"scenarios": {"a": {"estimate": 0.5, "sd": 4, "n": 5, "interim": True}}})
    reported = model.analyze()["results"]["a"]["predictive_success"]
    (finding,) = recompute(model.plan, {"results": {"a": {"predictive_success": reported}}}).recomputed
    assert finding.verdict == "agrees" and abs(finding.difference) < 3e-4
