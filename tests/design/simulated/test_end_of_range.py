"""Whether a simulated worst case at an end of its range is said to be only a lower bound."""

import numpy as np
import pytest

import borrowspec
from borrowspec.design.simulated.worst_case import SimulatedWorstCase
from borrowspec.design.worst_case.ranges import ControlRange
from borrowspec.results.simulated import Simulated

ARM = {"likelihood": {"normal": {"sd": 1, "n": 10}}, "prior": "flat"}
SPEC = {"borrowspec": 1, "arms": {"treatment": ARM, "control": ARM}, "success": ["P(theta > 0) > 0.975"]}


@pytest.mark.parametrize(
    ("curve", "control", "at_least"),
    [
        (lambda control: 0.02 + control / 1000, 20, True),
        (lambda control: 0.02 + min(control, 15) / 1000, 20, True),
        (lambda control: 0.04 - abs(control - 15) / 1000, 15, False),
        (lambda control: 0.025, 0, False),
    ],
    ids=["slow rise", "plateau", "peak", "level"],
)
def test_the_end_of_the_range(curve, control, at_least):
    def error(truths):
        return [Simulated(curve(control), 0.001, 20000) for control in truths.groups[1]]

    design = {"truth": {"theta": 0, "control": 0}}
    trial = borrowspec.load({**SPEC, "parameter": {"contrast": "difference"}, "design": design}).trial
    found = SimulatedWorstCase(trial, ControlRange(0, 20), {}, error, lambda low, high: np.linspace(low, high, 21))
    assert (found.result().truth["control"], found.result().at_least) == (control, at_least)
