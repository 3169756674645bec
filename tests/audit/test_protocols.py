"""The audit of several arms and of groups: right output passes, and each planted wrong number is found."""

import copy
from functools import cache

import numpy as np
import pytest
from audit.audited import load, output_of, verdicts
from protocol_texts import ARMS, GROUPS, LOOK, OF_ARMS, OF_GROUPS, scenario
from scipy import special

from borrowspec import SpecError
from borrowspec.audit.direct.integration.effort import Effort
from borrowspec.audit.direct.model.priors.reading import GraphReader
from borrowspec.audit.direct.protocols.trials import DirectProtocol
from borrowspec.audit.paths import lookup
from borrowspec.expressions.environment import quiet

SPECS = {
    "arms": ARMS.replace("0.975", "cut")
    + scenario(OF_ARMS)
    + """
constants: {cut: 0.975}
looks: [{fraction: 0.5, futility: [P(delta > 0) < 0.8 * look.fraction]}]
design:
  truth: {control: 0.25, low: 0.25, high: 0.7}
  metrics: [success]
  solve: {limit: {vary: cut, within: [0.9, 0.999], type_1_error: 0.05, truth: {control: 0.25, delta: 0}}}
""",
    "groups": GROUPS + scenario(OF_GROUPS) + "design: {truth: {lung: 0.4, colon: 0.1, bile duct: 0.1}}",
    "simulated groups": GROUPS.replace("{binomial: {n: size}}", "{normal: {sd: 2, n: size}}").replace("logit_", "")
    + LOOK
    + "design: {truth: {lung: 1.5, colon: 0.1, bile duct: 0.1}, metrics: [success], trials: 4000}",
}


@cache
def reported(kind):
    model = load(SPECS[kind])
    return model, output_of(model)


WRONG = {
    "arms": {
        "results.first.comparisons.high.criteria.0.probability": 1e-4,
        "results.first.arms.low.best": 1e-4,
        "results.first.arms.control.posterior.upper": 1e-4,
        "design.points.0.familywise_error": 1e-4,
        "design.points.0.expected_size": 1e-2,
        "design.points.0.comparisons.high.success": 1e-4,
        "design.worst_case.type_1_error": 1e-4,
        "design.solve.limit.value": 1e-2,
    },
    "groups": {
        "results.first.groups.colon.posterior.median": 1e-4,
        "results.first.groups.colon.criteria.0.probability": 1e-4,
        "results.first.hyperparameters.tau.mean": 1e-4,
        "design.points.0.familywise_error": 1e-4,
        "design.points.0.groups.bile duct.success": 1e-4,
    },
    "simulated groups": {"design.points.0.familywise_error": 0.06, "design.points.0.groups.lung.success": 0.06},
}


@pytest.mark.parametrize("kind", SPECS)
def test_planted_numbers_differ_and_no_others_do(kind):
    model, output = reported(kind)
    spoilt = copy.deepcopy(output)
    for quantity, error in WRONG[kind].items():
        *parent, key = (int(key) if key.isdigit() else key for key in quantity.split("."))
        lookup(spoilt, parent)[key] += error
    found = verdicts(model, spoilt, ("results", "design.points", "design.worst_case.type", "design.solve.limit.value"))
    assert {quantity for quantity, item in found.items() if item.get("verdict") == "differs"} == set(WRONG[kind])
    assert all(found[quantity]["decisive"] for quantity in WRONG[kind])
    assert not [quantity for quantity, item in found.items() if item["decisive"] and "reason" in item]


def test_a_whole_audit_of_arms_judges_claims_by_the_arms_names():
    claims = [
        {"quantity": "results.first.arms.high.posterior.mean", "value": "0.7857"},
        {"quantity": "arms.low.posterior.mean", "formula": "(data.low.events + 1) / (data.low.n + 2)"},
        {"quantity": "arms.high.posterior.mean", "formula": "data.high.events / data.high.n"},
        {"quantity": "results.first.arms.high.best", "value": "0.5", "trials": 1000},
    ]
    findings = load(ARMS + scenario(OF_ARMS)).audit({"borrowspec": 1, "claims": claims}).to_dict()
    assert [claim["verdict"] for claim in findings["claims"]] == ["agrees", "agrees", "differs", "differs"]
    assert "data.high.events" in findings["claims"][2]["counterexample"]
    assert {item["verdict"] for item in findings["recomputed"]} == {"agrees"}


def test_a_claim_about_a_group_is_judged_given_all_the_groups():
    model, output = reported("groups")
    quantity = "results.first.groups.colon.criteria.0.probability"
    wrong_tail = f"{1 - output['results']['first']['groups']['colon']['criteria'][0]['probability']:.4f}"
    (claim,) = model.audit({"borrowspec": 1, "claims": [{"quantity": quantity, "value": wrong_tail}]}, seconds=0)[
        "claims"
    ]
    assert "wrong tail" in claim["explanation"]
    with pytest.raises(SpecError, match="has no formula"):
        model.audit({"borrowspec": 1, "claims": [{"quantity": "groups.colon.posterior.mean", "formula": "1"}]})


TWO_CLUSTERS = """
parameter: {name: theta}
groups: {a: {}, b: {}, c: {}}
hyperparameters:
  low: {normal: {mean: -1, sd: 2}}
  high: {normal: {mean: 2, sd: 1}}
  w: {beta: {a: 2, b: 3}}
likelihood: {normal: {se: 1}}
prior:
  components:
    first: {weight: w, normal: {mean: low, sd: 0.001}}
    second: {normal: {mean: high, sd: 0.7}}
scenarios: {s: {a: {estimate: -2}, b: {estimate: 0.5}, c: {estimate: 3}}}
"""


@quiet
def test_the_second_route_against_a_sum_over_the_groups_components():
    """Given each group's component the estimates are jointly normal, and the weight has a beta integral."""
    estimates, masses, means = np.array([-2, 0.5, 3]), [], []
    for is_first in map(np.array, np.ndindex(2, 2, 2)):
        centres = np.where(is_first, -1, 2)
        prior = 4 * np.outer(is_first, is_first) + np.outer(1 - is_first, 1 - is_first)
        prior = prior + np.diag(np.where(is_first, 0.001, 0.7) ** 2)
        scores = np.linalg.solve(prior + np.eye(3), estimates - centres)
        density = np.exp(-scores @ (estimates - centres) / 2) / np.sqrt(np.linalg.det(2 * np.pi * (prior + np.eye(3))))
        masses.append(density * special.beta(2 + is_first.sum(), 6 - is_first.sum()) / special.beta(2, 3))
        means.append(centres + prior @ scores)

    after = DirectProtocol(load(TWO_CLUSTERS).plan.main, GraphReader(Effort(fine=True))).after("s")
    assert after.groups.sharing.log_predictive == pytest.approx(np.log(sum(masses)), abs=1e-8)
    assert [after.of(name).whole.moments[0] for name in "abc"] == pytest.approx(np.average(means, 0, masses), abs=1e-7)
