"""Arms with more outcomes than are tabulated at once."""

import tracemalloc

import numpy as np
import pytest
from scipy import integrate, stats

import borrowspec

TREATED, CONTROLS = 3000, 2500


def within(treated, controls, low, high):
    """P(low < difference < high) under flat priors."""
    first, second = stats.beta(1 + treated, 1 + TREATED - treated), stats.beta(1 + controls, 1 + CONTROLS - controls)
    ends = second.ppf([1e-13, 1 - 1e-13])
    return integrate.fixed_quad(lambda p: second.pdf(p) * (first.sf(p + low) - first.sf(p + high)), *ends, n=200)[0]


@pytest.mark.parametrize(("event", "low", "high"), [("theta > 0", 0, 1), ("-0.05 < theta < 0.05", -0.05, 0.05)])
def test_the_boundary_is_right_without_a_number_for_every_pair(event, low, high):
    arms = {
        name: {"likelihood": {"binomial": {"n": n}}, "prior": {"beta": {"a": 1, "b": 1}}}
        for name, n in (("treatment", TREATED), ("control", CONTROLS))
    }
    design = {"truth": {"control": 0.3, "theta": 0}, "metrics": ["success"]}
    model = borrowspec.load({"borrowspec": 1, "arms": arms, "success": [f"P({event}) > 0.975"], "design": design})
    tracemalloc.start()
    output = model.design()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * 8 * TREATED * CONTROLS
    rows = output["boundary"]["by_control"]
    for controls in (200, 511, 512, 800, 1023, 1024, 1660, 2300):
        ((first, last),) = rows[controls]["intervals"]
        assert within(first - 1, controls, low, high) < 0.975 < within(first, controls, low, high)
        assert last == TREATED or within(last + 1, controls, low, high) < 0.975 < within(last, controls, low, high)


def test_one_large_arm_needs_posteriors_only_near_its_truths_and_its_boundary():
    n, truths = 30_000, [0.2, 0.333]
    design = {"truth": {"theta": truths}, "metrics": ["success", "bias", "coverage", "width"]}
    model = {"likelihood": {"binomial": {"n": n}}, "prior": {"beta": {"a": 40, "b": 10}}}
    spec = {"borrowspec": 1, **model, "success": ["P(theta > 0.33) > 0.9"], "design": design}
    for truth, point in zip(truths, borrowspec.load(spec).design()["points"], strict=True):
        counts = np.arange(-700, 701) + round(n * truth)
        masses, posterior = stats.binom.pmf(counts, n, truth), stats.beta(40 + counts, 10 + n - counts)
        lower, upper = posterior.interval(0.95)
        assert point["success"] == pytest.approx(masses @ (posterior.sf(0.33) > 0.9), abs=1e-9)
        assert point["bias"] == pytest.approx((40 - 50 * truth) / (50 + n), abs=1e-9)
        assert point["coverage"] == pytest.approx(masses @ ((lower < truth) & (truth < upper)), abs=1e-9)
        assert point["width"] == pytest.approx(masses @ (upper - lower), abs=1e-9)
