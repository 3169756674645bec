"""Designs with `resize` whose truths lie far apart."""

import numpy as np
import pytest
from scipy import stats

import borrowspec
from borrowspec.design import looks
from borrowspec.design.worst_case import ranges


def test_a_mean_is_resized_however_far_apart_the_truths_lie():
    history = {"weight": 0.5, "normal": {"mean": 0, "sd": 0.2}}
    prior = {"components": {"history": history, "vague": {"normal": {"mean": 0, "sd": 1000}}}}
    spec = {"borrowspec": 1, "likelihood": {"normal": {"sd": 1, "n": 40}}, "prior": prior}
    spec |= {"looks": {"size": 16, "resize": "max(16, 60 - 10 * round(ess.moment / 10))"}}
    spec |= {"success": "P(theta > 5000) > 0.9"}

    def points(*truths):
        return borrowspec.load(spec | {"design": {"truth": {"theta": list(truths)}}}).design()["points"]

    far, near = points(5000, 0.8)
    assert near["expected_size"] == pytest.approx(points(0.8)[0]["expected_size"], abs=1e-6)
    # Far from history the vague component decides alone, and the look is worth its 16 patients.
    assert far["expected_size"] == pytest.approx(40)
    shift = 5000 / 1000**2 / np.sqrt(40)
    assert far["success"] == pytest.approx(stats.norm.sf(stats.norm.ppf(0.9) + shift), abs=1e-7)


def test_the_default_range_of_a_rate_leaves_room_for_every_analysis(monkeypatch):
    monkeypatch.setattr(looks, "MAX_CELLS", 200_000)
    monkeypatch.setattr(ranges, "_CELLS_ALLOWED", ranges._CELLS_ALLOWED * 200_000 / ranges.MAX_CELLS)
    vague = {"gamma": {"shape": 1, "rate": 1}}
    history = {"role": "historical", "weight": 0.7, "gamma": {"shape": 10, "rate": 10}}
    likelihood = {"poisson": {"exposure": 12}}
    control = {"likelihood": likelihood, "prior": {"components": {"history": history, "vague": vague}}}
    spec = {"borrowspec": 1, "arms": {"treatment": {"likelihood": likelihood, "prior": vague}, "control": control}}
    spec |= {"parameter": {"contrast": "ratio"}, "success": "P(theta < 1) > 0.9"}
    spec |= {"looks": {"fraction": 0.5, "resize": {"control": "max(6, 22 - round(ess.control.moment))"}}}
    spec |= {"design": {"truth": {"theta": 1, "control": {"from": 0.1, "to": 2, "steps": 191}}}}
    found = borrowspec.load(spec).design()
    on_grid = max(point["success"] for point in found["points"])
    assert on_grid <= found["worst_case"]["type_1_error"] < on_grid + 1e-4
    assert "worst_case_narrowed" in [diagnostic["code"] for diagnostic in found["diagnostics"]]
