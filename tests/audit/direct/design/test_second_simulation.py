"""The audit's own simulation of a survival design agrees with the main one, and notices a number that is wrong."""

import pytest
from audit.audited import load, verdicts

from borrowspec.audit.direct.design.simulation import characteristics, counts

TWO_ARMS = """
constants: {level: 0.95}
parameter: {name: hr, contrast: ratio, benefit: lower}
arms:
  treatment:
    likelihood: {exponential: {n: 40, accrual: 18, follow_up: 6, dropout: 0.02}}
    prior: {log_normal: {mean: -3, sd: 2}}
  control:
    likelihood: {exponential: {n: 20, accrual: 18, follow_up: 6, dropout: 0.02}}
    prior: {components: {near: {weight: 0.7, gamma: {shape: 20, rate: 250}}, far: {gamma: {shape: 1, rate: 12}}}}
success: [P(hr < 1) > level]
looks: [{size: 15, success: [P(hr < 1) > 0.99], futility: [P(hr < 1) < 0.6]}]
design:
  events: 30
  trials: 2000
  truth: {control: 0.08, hr: 0.55}
  metrics: [success, bias]
  solve: {threshold: {vary: level, within: [0.8, 0.99], type_1_error: 0.1, truth: {control: 0.08, hr: 1}}}
"""
HAZARDS = """
parameter: {name: beta, benefit: lower}
likelihood:
  proportional_hazards: {treatment: {n: 30}, control: {n: 30}, accrual: 12, follow_up: 12, BASELINE}
prior: {normal: {mean: 0, sd: 1}}
success: [P(beta < 0) > 0.9]
design: {events: 35, trials: 2000, truth: {control: CONTROL, beta: -0.5}, metrics: [success]}
"""
COUNTS = """
parameter: {name: ratio, contrast: ratio, benefit: lower}
hyperparameters: {k: {log_normal: {mean: 0, sd: 0.7}}}
arms:
  treatment:
    likelihood: {negative_binomial: {n: 20, follow_up: 1.2, dispersion: k}}
    prior: {log_normal: {mean: 0, sd: 2}}
  control:
    likelihood: {negative_binomial: {n: 15, follow_up: 1.2, dispersion: DISPERSION}}
    prior: {gamma: {shape: 8, rate: 4}}
success: [P(ratio < 1) > 0.95]
design: {trials: 2000, truth: {control: 2, ratio: 0.5, k: 1.5}, metrics: [success, bias]}
"""


@pytest.fixture(autouse=True)
def fewer_trials(monkeypatch):
    monkeypatch.setattr(characteristics, "TRIALS", 2000)
    monkeypatch.setattr(counts, "TRIALS", 2000)


def found_in(model, design, only="design"):
    return {quantity: item.get("verdict") for quantity, item in verdicts(model, {"design": design}, only).items()}


def test_two_arms_with_a_look_agree_until_a_number_is_moved():
    model = load(TWO_ARMS)
    design = model.design().to_dict()
    found = found_in(model, design)
    assert "differs" not in found.values()
    decisive = ["points.0.success", "points.0.expected_size", "points.0.looks.0.futility", "solve.threshold.value"]
    assert {found[f"design.{quantity}"] for quantity in decisive} == {"agrees"}

    design["points"][0]["success"] += 0.12
    design["solve"]["threshold"]["value"] = 0.98
    for quantity in ("design.points.0.success", "design.solve.threshold.value"):
        assert found_in(model, design, quantity)[quantity] == "differs"


@pytest.mark.parametrize(
    ("baseline", "control"),
    [("baseline: cox", "0.08"), ("cuts: [5], baseline: {log_normal: {mean: -2.5, sd: 0.5}}", "[0.15, 0.05]")],
)
def test_proportional_hazards_agree(baseline, control):
    model = load(HAZARDS.replace("BASELINE", baseline).replace("CONTROL", control))
    assert set(found_in(model, model.design().to_dict()).values()) == {"agrees"}


@pytest.mark.parametrize("dispersion", ["k", "0.4"])
def test_counts_with_an_uncertain_dispersion_agree(dispersion):
    model = load(COUNTS.replace("DISPERSION", dispersion))
    assert set(found_in(model, model.design().to_dict()).values()) == {"agrees"}
