"""Designs with looks against a seeded simulation of whole trials. TRIALS=1000000 makes it ten times as sharp."""

import os

import numpy as np
import pytest
from numeric_specs import spec_of
from scipy.special import expit
from whole_trials import Arm, Look, Plan, simulate

import borrowspec

TRIALS = int(os.environ.get("TRIALS", "10000"))
SDS = 4.2


def rounded(values):
    return np.floor(values + 0.5)


ROBUST_CONTROL = """
  control:
    likelihood: {normal: {sd: 10, n: 40}}
    prior: {components: {h: {weight: 0.7, normal: {mean: 20, sd: 2}}, v: {normal: {mean: 20, sd: 10}}}}
"""
NORMAL_ARMS = [Arm("normal", [(1, 0, 100)], 10), Arm("normal", [(0.7, 20, 2), (0.3, 20, 10)], 10)]
TWO_NORMALS = f"""
parameter: {{contrast: difference}}
arms:
  treatment: {{likelihood: {{normal: {{sd: 10, n: 80}}}}, prior: {{normal: {{mean: 0, sd: 100}}}}}}
{ROBUST_CONTROL}"""

DESIGNS = {
    "two normal arms, predictive futility and a dual rule": (
        TWO_NORMALS
        + """
success: [P(theta > 0) > 0.975, mean(theta) > 3.2]
futility: [P(theta > 2) < 0.3]
looks:
  - {fraction: 30%, futility: [predictive_success < 0.1]}
  - {size: {treatment: 60, control: 25}, success: [P(theta > 0) > 1 - look.fraction / 100], futility: [mean(theta) < 1]}
design: {truth: {control: 23, theta: 3}}
""",
        Plan(
            NORMAL_ARMS,
            [
                Look((24, 12), futility=lambda seen: seen.predictive_success < 0.1),
                Look((60, 25), lambda seen: seen.above(0) > 1 - seen.fraction / 100, lambda seen: seen.mean < 1),
                Look(
                    (80, 40), lambda seen: (seen.above(0) > 0.975) & (seen.mean > 3.2), lambda seen: seen.above(2) < 0.3
                ),
            ],
            [80 * np.linspace(-30, 80, 12), 40 * np.linspace(-15, 60, 2001)],
        ),
        (26, 23),
        20,
    ),
    "two normal arms, resized down to no more controls": (
        TWO_NORMALS
        + """
success: [P(theta > 0) > 0.975]
looks:
  - size: {treatment: 40, control: 20}
    success: [P(theta > 0) > 0.999]
    futility: [P(theta > 0) < 0.3]
    resize: {control: "max(20, 55 - 5 * round(ess.control.moment / 5))"}
design: {truth: {control: 22, theta: 3}}
""",
        Plan(
            NORMAL_ARMS,
            [
                Look(
                    (40, 20),
                    lambda seen: seen.above(0) > 0.999,
                    lambda seen: seen.above(0) < 0.3,
                    lambda seen: (80.0, np.maximum(20, 55 - 5 * rounded(seen.ess[1] / 5))),
                ),
                Look((80, 40), lambda seen: seen.above(0) > 0.975),
            ],
        ),
        (25, 22),
        None,
    ),
    "two normal arms, with the controls all in by the second look": (
        TWO_NORMALS
        + """
success: [P(theta < 0) > 0.95]
looks:
  - {size: {treatment: 15, control: 0}, futility: [P(theta < 0) < 0.2]}
  - size: {treatment: [30, 55], control: [40, 40]}
    success: [P(theta < 0) > 0.99]
    futility: [predictive_success < 0.2]
design: {truth: {control: 18, theta: -2}}
""",
        Plan(
            NORMAL_ARMS,
            [
                Look((15, 0), futility=lambda seen: seen.above(0) > 0.8),
                Look((30, 40), lambda seen: seen.above(0) < 0.01, lambda seen: seen.predictive_success < 0.2),
                Look((55, 40), lambda seen: seen.above(0) < 0.01, lambda seen: seen.predictive_success < 0.2),
                Look((80, 40), lambda seen: seen.above(0) < 0.05),
            ],
            [80 * np.linspace(-30, 80, 12), 40 * np.linspace(-15, 60, 2001)],
        ),
        (16, 18),
        None,
    ),
    "one normal arm, equivalence, an adapting prior and an end at the look": (
        """
likelihood: {normal: {sd: 1, n: 60}}
prior:
  components:
    h: {weight: expit(2 - 6 * abs(data.estimate)), normal: {mean: 0, sd: 0.15}}
    v: {normal: {mean: 0, sd: 1}}
success: [P(-0.3 < theta < 0.3) > 0.9]
looks:
  - {size: 15, futility: [predictive_success < 0.15]}
  - {size: 30, success: [P(-0.3 < theta < 0.3) > 0.98], resize: "max(30, 90 - 10 * floor(ess.moment / 10))"}
design: {truth: {theta: 0.15}}
""",
        Plan(
            [Arm("normal", lambda y, n: [(expit(2 - 6 * abs(y / n)), 0, 0.15), (expit(6 * abs(y / n) - 2), 0, 1)], 1)],
            [
                Look((15,), futility=lambda seen: seen.predictive_success < 0.15),
                Look(
                    (30,),
                    lambda seen: seen.above(-0.3) - seen.above(0.3) > 0.98,
                    resize=lambda seen: (np.maximum(30, 90 - 10 * np.floor(seen.ess[0] / 10)),),
                ),
                Look((60,), lambda seen: seen.above(-0.3) - seen.above(0.3) > 0.9),
            ],
            [60 * np.linspace(-1, 1, 41)],
        ),
        (0.15,),
        2,
    ),
    "two Poisson arms, where fewer events are better": (
        """
parameter: {contrast: difference, benefit: lower}
arms:
  treatment: {likelihood: {poisson: {exposure: 20}}, prior: {gamma: {shape: 2, rate: 2}}}
  control:
    likelihood: {poisson: {exposure: 10}}
    prior: {components: {h: {weight: 0.6, gamma: {shape: 20, rate: 20}}, v: {gamma: {shape: 2, rate: 2}}}}
success: [P(theta < 0) > 0.9]
looks:
  - {fraction: [0.45, 0.7], success: [P(theta < 0) > 0.99], futility: [predictive_success < 0.2 * look.fraction]}
design: {truth: {control: 1.2, theta: -0.4}}
""",
        Plan(
            [Arm("poisson", [(1, 2, 2)]), Arm("poisson", [(0.6, 20, 20), (0.4, 2, 2)])],
            [
                *(
                    Look(
                        sizes,
                        lambda seen: seen.above(0) < 0.01,
                        lambda seen: seen.predictive_success < 0.2 * seen.fraction,
                    )
                    for sizes in ((9, 4.5), (14, 7))
                ),
                Look((20, 10), lambda seen: seen.above(0) < 0.1),
            ],
            [np.arange(70.0), np.arange(60.0)],
        ),
        (0.8, 1.2),
        None,
    ),
    "one binomial arm, an adapting prior, predictive success and a larger end": (
        """
likelihood: {binomial: {n: 45}}
prior:
  components:
    h: {weight: expit(2 - 15 * abs(data.events / data.n - 0.4)), beta: {a: 16, b: 24}}
    v: {beta: {a: 1, b: 1}}
success: [P(theta > 0.25) > 0.95]
looks:
  - {size: [10, 18], success: [predictive_success > 0.97], futility: [predictive_success < 0.1]}
  - {size: 25, futility: [mean(theta) < 0.26], resize: "max(25, 75 - round(ess.moment))"}
design: {truth: {theta: 0.35}}
""",
        Plan(
            [
                Arm(
                    "binomial",
                    lambda y, n: [(expit(2 - 15 * abs(y / n - 0.4)), 16, 24), (expit(15 * abs(y / n - 0.4) - 2), 1, 1)],
                )
            ],
            [
                *(
                    Look((n,), lambda seen: seen.predictive_success > 0.97, lambda seen: seen.predictive_success < 0.1)
                    for n in (10, 18)
                ),
                Look(
                    (25,),
                    futility=lambda seen: seen.mean < 0.26,
                    resize=lambda seen: (np.maximum(25, 75 - rounded(seen.ess[0])),),
                ),
                Look((45,), lambda seen: seen.above(0.25) > 0.95),
            ],
            [np.arange(46.0)],
        ),
        (0.35,),
        1,
    ),
    "two binomial arms, a margin, and both resized by the control's history": (
        """
parameter: {contrast: difference, null_value: -0.1}
arms:
  treatment: {likelihood: {binomial: {n: 24}}, prior: {beta: {a: 2, b: 2}}}
  control:
    likelihood: {binomial: {n: 24}}
    prior: {components: {h: {weight: 0.8, beta: {a: 12, b: 12}}, v: {beta: {a: 2, b: 2}}}}
success: [P(theta > -0.1) > 0.9]
looks:
  - fraction: 50%
    futility: [predictive_success < 0.15]
    resize:
      treatment: 20 + 4 * floor(ess.control.moment / 15)
      control: max(12, 30 - 6 * floor((ess.control.moment + ess.treatment.moment) / 15))
design: {truth: {control: 0.6, theta: 0.05}}
""",
        Plan(
            [Arm("binomial", [(1, 2, 2)]), Arm("binomial", [(0.8, 12, 12), (0.2, 2, 2)])],
            [
                Look(
                    (12, 12),
                    futility=lambda seen: seen.predictive_success < 0.15,
                    resize=lambda seen: (
                        20 + 4 * np.floor(seen.ess[1] / 15),
                        np.maximum(12, 30 - 6 * np.floor(sum(seen.ess) / 15)),
                    ),
                ),
                Look((24, 24), lambda seen: seen.above(-0.1) > 0.9),
            ],
            [np.arange(25.0), np.arange(25.0)],
        ),
        (0.65, 0.6),
        None,
    ),
}


def at(point, path):
    for key in path.split("."):
        point = point[int(key) if key.isdigit() else key]
    return point


@pytest.mark.parametrize("name", DESIGNS)
def test_every_metric_agrees_with_whole_trials(name):
    text, plan, truths, width_reach = DESIGNS[name]
    spec = spec_of(text)
    spec["design"]["metrics"] = ["success", "bias", "mse", "coverage", *(["width"] if width_reach else [])]
    if len(truths) > 1:
        spec["design"]["worst_case"] = False
    (point,) = borrowspec.load(spec).design()["points"]
    simulated = simulate(plan, truths, TRIALS, 14, width_reach)
    assert 0.05 < point["success"] < 0.95
    for path, values in simulated.items():
        # One more event allows for what is too rare to have been seen.
        error = SDS * np.std(values) / np.sqrt(len(values)) + SDS / len(values) * (values.dtype == bool)
        assert at(point, path) == pytest.approx(np.mean(values), abs=error), path
