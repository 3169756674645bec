"""Designs for a likelihood that the product does not have, against sums and integrals of scipy.stats.nbinom."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, stats

import borrowspec
from borrowspec.expressions.symbols import X
from borrowspec.likelihoods import LIKELIHOODS
from borrowspec.likelihoods.likelihood import Counts

pytestmark = pytest.mark.usefixtures("overdispersed")

PRIOR = {"log_normal": {"mean": 0, "sd": 1}}
STEP = 0.002
LOG_RATES = np.arange(-9, 9, STEP) + STEP / 2
"""The midpoints of cells, one of whose edges is a rate of 1."""
RATES = np.exp(LOG_RATES)
METRICS = ["success", "bias", "mse", "coverage", "width"]


def relapses(subjects, rate):
    return stats.nbinom(2 * subjects, 2 / (2 + rate))


def posteriors(counts, subjects, rates=RATES):
    """The mass of each cell of the log rate, after each count."""
    logs = relapses(subjects, rates).logpmf(np.reshape(counts, (-1, 1))) + stats.norm.logpdf(LOG_RATES)
    masses = np.exp(logs - logs.max(1, keepdims=True))
    return masses / masses.sum(1, keepdims=True)


def above_one(counts, subjects, rates=RATES):
    return posteriors(counts, subjects, rates)[:, RATES > 1].sum(1)


def least_count(subjects, threshold):
    return int(np.argmax(above_one(np.arange(30 + 3 * subjects), subjects) > threshold))


def one_arm(size, rule="P(theta > 1) > 0.9", **spec):
    likelihood = {"overdispersed": {"subjects": size}}
    return borrowspec.load({"borrowspec": 1, "likelihood": likelihood, "prior": PRIOR, "success": [rule], **spec})


def two_arms(**spec):
    arms = {
        name: {"likelihood": {"overdispersed": {"subjects": subjects}}, "prior": PRIOR}
        for name, subjects in (("treatment", 4), ("control", 3))
    }
    rule = ["P(theta < 1) > 0.8"]
    return borrowspec.load({"borrowspec": 1, "parameter": {"contrast": "ratio"}, "arms": arms, "success": rule, **spec})


def two_arm_verdicts(counts):
    treatment = posteriors(counts, 4)
    return (np.cumsum(treatment, 1) - treatment / 2) @ posteriors(counts, 3).T > 0.8


def test_every_metric_counts_the_long_tail():
    output = one_arm(1, design={"truth": {"theta": [0.5, 6]}, "metrics": METRICS}).design()
    counts = np.arange(250)
    masses = posteriors(counts, 1)
    cdf = np.cumsum(masses, 1)
    lower, upper = np.exp([[np.interp(q, row, LOG_RATES + STEP / 2) for row in cdf] for q in (0.025, 0.975)])
    for point in output["points"]:
        truth = point["truth"]["theta"]
        chances = relapses(1, truth).pmf(counts)
        assert point["success"] == approx(chances @ (above_one(counts, 1) > 0.9), abs=1e-10)
        assert point["bias"] == approx(chances @ (masses @ RATES - truth), abs=1e-7)
        assert point["mse"] == approx(chances @ (masses @ RATES - truth) ** 2, rel=1e-7)
        assert point["coverage"] == approx(chances @ ((lower <= truth) & (truth <= upper)), abs=1e-10)
        assert point["width"] == approx(chances @ (upper - lower), rel=1e-5)
    boundary = output["boundary"]
    assert (boundary["outcome"], boundary["intervals"]) == ("relapses", [[least_count(1, 0.9), None]])
    assert boundary["complete"]
    # Eight sds and 20 counts, which would do for Poisson counts, leave out far more.
    assert relapses(1, 6).sf(boundary["examined_up_to"]) < 2e-12 < 1e-8 < relapses(1, 6).sf(6 + 8 * 24**0.5 + 20)


@pytest.mark.parametrize("seed", range(3))
def test_the_probability_of_success_at_random_sizes_and_truths(seed):
    rng = np.random.default_rng(seed)
    subjects = int(rng.integers(1, 12))
    truths = np.exp(rng.uniform(-3, 1.5, 30)).round(4)
    points = one_arm(subjects, design={"truth": {"theta": truths.tolist()}, "metrics": ["success"]}).design()["points"]
    expected = relapses(subjects, truths).sf(least_count(subjects, 0.9) - 1)
    assert [point["success"] for point in points] == approx(expected, abs=1e-10)


def test_two_arms():
    output = two_arms(design={"truth": {"control": 1.5, "theta": [0.3, 1]}, "metrics": ["success", "bias"]}).design()
    counts = np.arange(150)
    met = two_arm_verdicts(counts)
    for point in output["points"]:
        ratio = point["truth"]["theta"]
        treatment, control = relapses(4, 1.5 * ratio).pmf(counts), relapses(3, 1.5).pmf(counts)
        assert point["success"] == approx(treatment @ met @ control, abs=1e-10)
        mean = (treatment @ posteriors(counts, 4) - control @ posteriors(counts, 3)) @ LOG_RATES
        assert point["bias"] == approx(mean - np.log(ratio), abs=1e-7)
    for row in output["boundary"]["by_control"][:40]:
        successes = int(met[:, row["control"]].sum())
        assert row["intervals"] == ([[0, successes - 1]] if successes else [])


def test_assurance():
    belief = {"theta": {"gamma": {"shape": 8, "rate": 4}}}
    found = one_arm(5, design={"priors": {"hope": belief}}).design()["assurance"]["hope"]
    least = least_count(5, 0.9)
    expected = integrate.quad(lambda x: stats.gamma.pdf(x, 8, scale=1 / 4) * relapses(5, x).sf(least - 1), 0, 30)[0]
    assert found == approx(expected, abs=1e-7)


def test_the_smallest_size_and_the_loosest_threshold():
    solve = {
        "size": {"vary": "size", "within": [2, 16], "power": 0.8, "truth": {"theta": 2.2}},
        "cut": {"vary": "cut", "within": [0.9, 0.99], "type_1_error": 0.03, "truth": {"theta": 1}},
    }
    model = one_arm("size", "P(theta > 1) > cut", constants={"size": 5, "cut": 0.9}, design={"solve": solve})
    found = model.design()["solve"]
    enough = [size for size in range(2, 17) if relapses(size, 2.2).sf(least_count(size, 0.9) - 1) >= 0.8]
    assert found["size"]["value"] == enough[0]
    highest_failure = relapses(5, 1).isf(0.03)
    assert found["cut"]["value"] == approx(above_one(highest_failure, 5)[0], abs=2e-6)
    assert found["cut"]["achieved"] == approx(relapses(5, 1).sf(highest_failure), abs=1e-10)


def predictive(seen, subjects, further_subjects, counts):
    """Of each count among the further subjects."""
    return relapses(further_subjects, RATES).pmf(counts[:, None]) @ posteriors(seen, subjects)[0]


def test_predictive_success_for_one_arm():
    data = {"relapses": 9, "subjects": 6, "interim": True}
    found = one_arm(10, scenarios={"look": data}).analyze()["results"]["look"]["predictive_success"]
    too_few = np.arange(least_count(10, 0.9) - 9)
    assert found == approx(1 - predictive(9, 6, 4, too_few).sum(), abs=1e-8)


def test_predictive_success_for_two_arms_of_which_one_is_complete():
    data = {"treatment": {"relapses": 1, "subjects": 3}, "control": {"relapses": 6, "subjects": 3}, "interim": True}
    found = two_arms(scenarios={"look": data}).analyze()["results"]["look"]["predictive_success"]
    counts = np.arange(40)
    assert found == approx(predictive(1, 3, 1, counts[:-1]) @ two_arm_verdicts(counts)[1:, 6], abs=1e-8)


def test_a_likelihood_whose_counts_fall_as_its_parameter_rises(overdispersed):
    """Its parameter is the reciprocal of the rate, so no search may take the highest counts to favour high values."""
    reciprocal = {X: 1 / X}
    outcomes = overdispersed.outcomes
    LIKELIHOODS["overdispersed"] = replace(
        overdispersed,
        density=overdispersed.density.xreplace(reciprocal),
        outcomes=Counts(outcomes.mean.xreplace(reciprocal), outcomes.variance.xreplace(reciprocal)),
        centre=-overdispersed.centre,
    )
    output = one_arm(6, design={"truth": {"theta": [0.2, 3]}, "metrics": ["success"]}).design()
    most = int((above_one(np.arange(50), 6, 1 / RATES) > 0.9).sum()) - 1
    assert [point["success"] for point in output["points"]] == approx(relapses(6, np.array([5, 1 / 3])).cdf(most))
    assert output["boundary"]["intervals"] == [[0, most]]
    assert not output["boundary"]["complete"]
    (note,) = output["diagnostics"]
    assert "under this likelihood" in note["message"]
