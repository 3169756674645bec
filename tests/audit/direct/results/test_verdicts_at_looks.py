"""The audit's verdicts on data at a look, and on a posterior mean, against conjugate formulas."""

import pytest
from audit.audited import load, output_of, planted, verdicts
from scipy import stats

LOOKS = """
constants: {a: 1}
likelihood: {binomial: {n: 20}}
prior: {beta: {a: a, b: 1}}
derived: {percent: 100 * theta}
success: [mean(theta) > 0.5]
looks:
  - {size: 6, futility: [predictive_success < 0.2]}
  - size: 10
    success: [mean(percent) > 64]
    futility: [P(theta > 0.5) < look.fraction]
    resize: 40 - ceil(ess.moment)
scenarios:
  early: {look: 1, events: 1, n: 6}
  late: {look: 2, events: 4, n: 12}
  tied: {events: 10}
"""


def test_each_look_judges_by_its_own_rules_at_the_size_of_the_data():
    model = load(LOOKS)
    found = verdicts(model, output_of(model), "results")
    expected = {
        "early.futility.0.probability": stats.betabinom.sf(9, 14, 2, 6),
        "early.decision": "stop",
        "late.criteria.0.mean": 500 / 14,
        "late.look.futility.0.threshold": 0.6,
        "late.look.final.size": 26,
        "late.decision": "stop",
        "tied.criteria.0.mean": 0.5,
        "tied.success": False,
    }
    assert {path: found[f"results.{path}"]["recomputed"] for path in expected} == pytest.approx(expected)
    assert all(found[f"results.{path}"]["decisive"] for path in expected if "threshold" not in path)
    assert "differs" not in {item.get("verdict") for item in found.values()}


@pytest.mark.parametrize(
    ("quantity", "value"),
    [
        ("results.late.decision", "continue"),
        ("results.late.success", False),
        ("results.late.look.final.size", 25),
        ("results.late.criteria.0.mean", 36.0),
        ("results.early.futility.0.met", False),
        ("results.tied.success", True),
        ("prior.criteria.0.mean", 0.4),
    ],
)
def test_a_wrong_verdict_differs(quantity, value):
    assert planted(load(LOOKS), quantity, value)[quantity]["verdict"] == "differs"


def test_an_arm_that_overran_its_plan_keeps_its_size_in_the_forecast():
    model = load("""
arms:
  treatment: {likelihood: {binomial: {n: 10}}, prior: {beta: {a: 1, b: 1}}}
  control: {likelihood: {binomial: {n: 6}}, prior: {beta: {a: 1, b: 1}}}
success: [mean(theta) > 0.2]
looks: [{fraction: 0.5, futility: [predictive_success < 0.2]}]
scenarios: {a: {look: 1, treatment: {events: 3, n: 5}, control: {events: 3, n: 8}}}
""")
    found = verdicts(model, output_of(model), "results.a.predictive_success")["results.a.predictive_success"]
    # The control's mean stays at 0.4, so the treatment needs 7 events of 10.
    assert (found["verdict"], found["recomputed"]) == ("agrees", pytest.approx(stats.betabinom.sf(3, 5, 4, 3)))


def test_a_decision_at_a_look_tips_from_stop_to_continue_to_go():
    model = load(LOOKS + "sensitivity: {a: [1, 20]}")
    found = verdicts(model, output_of(model), "results.late.tipping")
    assert {item["verdict"] for item in found.values()} == {"agrees"}
    length, continues, goes = (item["recomputed"] for item in found.values())
    assert [length, stats.beta.sf(0.5, continues + 4, 9), goes] == pytest.approx([2, 0.6, 12], rel=1e-5)


def test_a_claim_about_a_criterion_is_judged_at_its_look():
    claims = [
        {"quantity": "results.late.futility.0.probability", "value": f"{stats.beta.cdf(0.5, 5, 9):.4f}"},
        {"quantity": "results.late.criteria.0.mean", "value": f"{5 / 14:.4f}"},
        {"quantity": "results.early.futility.0.probability", "value": "0.5123"},
    ]
    tail, mean, forecast = load(LOOKS).audit({"borrowspec": 1, "claims": claims}, seconds=1e-9).to_dict()["claims"]
    assert [claim["verdict"] for claim in (tail, mean, forecast)] == ["differs"] * 3
    assert "tail" in tail["explanation"]
    assert "reproduced" in mean["explanation"]
