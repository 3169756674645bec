"""Faults planted in the product's design with looks. The audit must find each."""

from dataclasses import replace

import pytest
from audit.audited import load, output_of, planted, verdicts

from borrowspec.design import looks
from borrowspec.design.counts.bridge import CountBridge
from borrowspec.design.estimates import bridge
from borrowspec.design.worst_case.curve import ControlCurve

COUNTS = """
constants: {cut: 0.9}
arms:
  treatment: {likelihood: {binomial: {n: 12}}, prior: {beta: {a: 1, b: 1}}}
  control:
    likelihood: {binomial: {n: 6}}
    prior: {components: {old: {weight: 0.8, beta: {a: 6, b: 18}}, vague: {beta: {a: 1, b: 1}}}}
success: [P(theta > 0) > cut]
looks: [{fraction: 0.5, success: [P(theta > 0) > 0.98], futility: [P(theta > 0) < 0.7]}]
design: {truth: {control: [0.3], theta: [0.3]}}
"""
ESTIMATES = """
likelihood: {normal: {sd: 2, n: 40}}
prior: {normal: {mean: 0, sd: 3}}
success: [P(theta > 0) > 0.95]
looks: [{size: 20, success: [P(theta > 0) > 0.99], futility: [P(theta > 0) < 0.6]}]
design: {truth: {theta: [0.5]}, metrics: [success]}
"""
RESIZED = """
likelihood: {binomial: {n: 20}}
prior: {components: {old: {weight: 0.8, beta: {a: 6, b: 18}}, vague: {beta: {a: 1, b: 1}}}}
success: [P(theta > 0.3) > 0.9]
looks: [{size: 8, resize: "20 - 6 * min(1, floor(ess.moment / 15))"}]
design: {truth: {theta: [0.5, 1.5]}, metrics: [success]}
"""


def differing(text, only="design"):
    model = load(text)
    found = verdicts(model, output_of(model), only)
    return {path.removeprefix("design.") for path, item in found.items() if item.get("verdict") == "differs"}


@pytest.mark.parametrize("text", [COUNTS, ESTIMATES, RESIZED])
def test_without_a_fault_nothing_differs(text):
    assert differing(text) == set()


def test_a_wrong_bridge_of_counts(monkeypatch):
    right = CountBridge._log_shares
    monkeypatch.setattr(CountBridge, "_log_shares", lambda self, *counts: 1.001 * right(self, *counts))
    found = differing(COUNTS, "design.points")
    assert {"points.0.success", "points.0.looks.1.success"} <= found
    assert "points.0.looks.0.success" not in found


def test_a_wrong_bridge_of_estimates(monkeypatch):
    right = bridge.normal_densities
    monkeypatch.setattr(bridge, "normal_densities", lambda centres, points, sd: right(centres, points, 1.01 * sd))
    assert "points.0.success" in differing(ESTIMATES, "design.points")


def test_futility_obeyed_in_the_type_1_error(monkeypatch):
    monkeypatch.setattr(looks.TrialDesign, "binds_futility", True)
    assert differing(COUNTS) == {"worst_case.type_1_error", "worst_case.maximum"}


def test_futility_ignored_though_it_binds(monkeypatch):
    monkeypatch.setattr(looks.TrialDesign, "binds_futility", False)
    text = COUNTS.replace("design: {", "design: {binding_futility: true, ")
    assert "worst_case.type_1_error" in differing(text, "design.worst_case")


def test_a_look_that_uses_the_final_size(monkeypatch):
    right = looks.interim_looks

    def nearly_final(trial):
        (sizes,) = looks.final_look(trial).sizes
        nearly = {symbol: size * (1.02 if symbol.name.endswith("se") else 0.96) for symbol, size in sizes.items()}
        return [replace(look, sizes=(nearly,)) for look in right(trial)]

    monkeypatch.setattr(looks, "interim_looks", nearly_final)
    assert {"looks.0.success.intervals.0.0", "points.0.expected_size", "points.0.success"} <= differing(ESTIMATES)


def test_a_missed_peak(monkeypatch):
    right = ControlCurve.highest_point
    monkeypatch.setattr(ControlCurve, "highest_point", lambda self: right(self) - 0.02)
    assert differing(COUNTS, "design.worst_case") == {"worst_case.maximum"}


@pytest.mark.parametrize(
    ("quantity", "change", "wrong"),
    [
        ("resized", lambda sizes: sizes[:1], "resized.length"),
        ("resized.0.after.intervals", lambda _: [[0, 0]], "resized.0.after.intervals.0.1"),
        ("points.0.final_sizes.0", lambda chance: chance + 1e-3, "points.0.final_sizes.0"),
        ("points.0.looks.1.success_so_far", lambda chance: chance + 1e-3, "points.0.looks.1.success_so_far"),
        ("looks", lambda analyses: analyses[:1], "looks.length"),
        ("looks.0.fraction", lambda _: 0.5, "looks.0.fraction"),
        ("looks.1.success_thresholds.0", lambda _: 0.95, "looks.1.success_thresholds.0"),
    ],
)
def test_a_wrong_account_of_the_analyses(quantity, change, wrong):
    model = load(RESIZED)
    value = model.design().to_dict()
    for key in quantity.split("."):
        value = value[int(key) if key.isdigit() else key]
    assert planted(model, f"design.{quantity}", change(value))[f"design.{wrong}"]["verdict"] == "differs"
