"""The chance of final success where an arm is complete, or nearly so, against closed forms."""

import numpy as np
import pytest
from audit.audited import load
from scipy import stats

from borrowspec.audit.direct.design.interim import predictive_success
from borrowspec.audit.direct.integration.effort import Effort
from borrowspec.audit.direct.model.priors.reading import GraphReader
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.expressions.environment import quiet

pytestmark = pytest.mark.filterwarnings("error")

TWO_ARMS = """
parameter: d
arms: {treatment: %(arm)s, control: %(arm)s}
success: [%(rule)s]
scenarios: {look: {treatment: %(treatment)s, control: %(control)s, interim: true}}
"""


@quiet
def recomputed(text):
    analysis = load(text).plan.main
    trial, look = DirectTrial(analysis, GraphReader(Effort(True))), analysis.scenarios["look"]
    fits = [arm.posterior(data) for arm, data in zip(trial.arms, trial.data(look), strict=True)]
    return predictive_success(trial, look, fits).value


def normal_look(rule, treated, controls):
    """The audit's answer under flat priors, and the sd of the final difference, whose mean is 2.5."""
    text = TWO_ARMS % {
        "arm": "{likelihood: {normal: {sd: 8, n: 50}}, prior: flat}",
        "rule": rule,
        "treatment": f"{{estimate: 3, n: {treated}}}",
        "control": f"{{estimate: 0.5, n: {controls}}}",
    }
    return recomputed(text), max(8 * np.sqrt(1 / treated + 1 / controls - 2 / 50), 1e-9)


@pytest.mark.parametrize("seen", [(20, 50), (50, 20), (50, 50), (49, 5), (5, 49)])
def test_normal_arms_may_be_complete(seen):
    found, sd = normal_look("P(d > 0) > 0.9", *seen)
    assert found == pytest.approx(stats.norm.sf(1.6 * stats.norm.ppf(0.9), 2.5, sd), abs=1e-7)


@pytest.mark.parametrize("seen", [(20, 50), (50, 20), (50, 50)])
def test_an_equivalence_rule_is_followed_along_either_arm(seen):
    # The threshold is the probability that a final difference of 2, or of -2, gives.
    threshold = np.diff(stats.norm.cdf([-4, 4], 2, 1.6))[0]
    found, sd = normal_look(f"P(-4 < d < 4) > {threshold}", *seen)
    assert found == pytest.approx(np.diff(stats.norm.cdf([-2, 2], 2.5, sd))[0], abs=1e-7)


@pytest.mark.parametrize(("estimate", "chance"), [(1, 0), (1.7, 1)])
def test_a_look_at_the_planned_size_is_certain(estimate, chance):
    text = "likelihood: {normal: {sd: 8, n: 100}}\nprior: flat\nsuccess: [P(theta > 0) > 0.975]\n"
    assert recomputed(text + f"scenarios: {{look: {{estimate: {estimate}, n: 100, interim: true}}}}") == chance


@pytest.mark.parametrize(
    ("arm", "control", "to_come"),
    [
        ("{likelihood: {binomial: {n: 20}}, prior: {beta: {a: 1, b: 1}}}", "n: 10", stats.betabinom(10, 4, 8)),
        (
            "{likelihood: {poisson: {exposure: 20}}, prior: {gamma: {shape: 1, rate: 10}}}",
            "exposure: 10",
            stats.nbinom(4, 2 / 3),
        ),
    ],
)
def test_an_arm_of_counts_may_be_complete(arm, control, to_come):
    # Between equal arms, the rule holds just if the control ends with fewer than the treatment's 7 events.
    spec = {"arm": arm, "rule": "P(d > 0) > 0.51", "treatment": "{events: 7}", "control": f"{{events: 3, {control}}}"}
    assert recomputed(TWO_ARMS % spec) == pytest.approx(to_come.cdf(3), abs=1e-7)
