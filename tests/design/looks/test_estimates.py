"""Designs with estimates and looks, against published boundaries and against integrals over the first look."""

import numpy as np
import pytest
from numeric_specs import spec_of
from pytest import approx
from scipy import integrate, optimize, stats

import borrowspec


def design(text, **keys):
    return borrowspec.load(spec_of(text, **keys)).design()


@pytest.mark.parametrize(("shape", "critical"), [(0.5, 2.0400732), (0, 2.4131803)])
@pytest.mark.parametrize("prior", ["flat", {"student_t": {"df": 3, "location": 0, "scale": 1e5}}])
def test_the_boundaries_of_obrien_and_fleming_and_of_pocock_hold_their_level(shape, critical, prior):
    """The critical values for five analyses are those of rpact 4.4.0. The t prior is as good as flat."""
    rule = f"P(theta > 0) > normal_cdf({critical} / look.fraction^{shape})"
    output = design(
        "{likelihood: {normal: {se: 0.1}}, design: {truth: {theta: 0}}}",
        prior=prior,
        success=rule,
        looks={"fraction": {"from": 0.2, "to": 0.8, "steps": 4}, "success": rule},
    )
    assert output["points"][0]["success"] == approx(0.025, abs=5e-9)
    fractions = np.arange(1, 6) / 5
    # Each look's boundary rests on its own information.
    boundaries = [look["success"]["intervals"][0][0] for look in output["looks"]]
    assert boundaries == approx(0.1 * critical / fractions ** (shape + 0.5), abs=1e-8)


def after_one_look(truth, early_se, final_se, goes_on, final_boundary):
    """The probability of going on from the interval `goes_on`, and then passing the final boundary."""
    share = (final_se / early_se) ** 2

    def integrand(estimate):
        mean = share * estimate + (1 - share) * truth
        return stats.norm.pdf(estimate, truth, early_se) * stats.norm.sf(
            final_boundary, mean, final_se * np.sqrt(1 - share)
        )

    low, high = np.clip(goes_on, truth - 9 * early_se, truth + 9 * early_se)
    return integrate.quad(integrand, low, high, epsabs=1e-12)[0]


@pytest.mark.parametrize("origin", [0, 1e6])
@pytest.mark.parametrize("control_sizes", [(20, 50), (50, 50), (1, 50)])
def test_two_flat_arms_are_one_difference(origin, control_sizes):
    """The difference of the estimates has independent increments however the arms grow."""
    truths = [-40, 0, 0.4, 3, 500]
    arms = {
        name: {"likelihood": {"normal": {"sd": 1, "n": n}}, "prior": "flat"}
        for name, n in (("treatment", 60), ("control", 50))
    }
    sizes = {"treatment": 25, "control": control_sizes[0]}
    output = design(
        "success: P(theta > 0) > 0.975",
        arms=arms,
        looks={"size": sizes, "success": "P(theta > 0) > 0.999", "futility": "mean(theta) < 0"},
        design={"truth": {"control": [origin, origin + 90], "theta": truths}, "worst_case": False},
    )
    early, final = np.sqrt(1 / 25 + 1 / control_sizes[0]), np.sqrt(1 / 60 + 1 / 50)
    stop, bar = early * stats.norm.ppf(0.999), final * stats.norm.ppf(0.975)
    for point in output["points"]:
        truth = point["truth"]["theta"]
        at_look = stats.norm.sf(stop, truth, early)
        assert point["success"] == approx(at_look + after_one_look(truth, early, final, (0, stop), bar), abs=2e-8)
        ignoring = at_look + after_one_look(truth, early, final, (-np.inf, stop), bar)
        assert point["success_ignoring_futility"] == approx(ignoring, abs=2e-8)
        goes_on = 1 - at_look - stats.norm.cdf(0, truth, early)
        assert point["expected_size"] == approx(110 * goes_on + sum(sizes.values()) * (1 - goes_on), abs=2e-6)


THETA = np.arange(-12, 12, 0.002) + 0.001


@pytest.mark.parametrize(
    ("prior", "density"),
    [
        ({"normal": {"mean": 0.2, "sd": 0.4}}, stats.norm(0.2, 0.4).pdf),
        ({"student_t": {"df": 3, "location": 0.2, "scale": 0.2}}, stats.t(3, 0.2, 0.2).pdf),
    ],
)
@pytest.mark.parametrize("sign", [1, -1])
def test_predictive_futility_in_one_arm(prior, density, sign):
    """The margin reaches the prediction, in either direction of benefit."""
    rule = "P(theta > -0.1) > 0.9" if sign > 0 else "P(theta < 0.1) > 0.9"
    looks = {"size": 10, "futility": "predictive_success < 0.2"}
    output = design(
        "likelihood: {normal: {sd: 1, n: 40}}", prior=prior, success=rule, looks=looks, design={"truth": {"theta": 0}}
    )

    def posterior(estimate, n):
        masses = density(sign * THETA) * stats.norm.pdf(estimate, THETA, n**-0.5)
        return masses / masses.sum()

    bar = optimize.brentq(lambda x: posterior(x, 40)[THETA > -0.1].sum() - 0.9, -2, 2)
    stop = optimize.brentq(
        lambda x: posterior(x, 10) @ stats.norm.sf(40 * bar - 10 * x, 30 * THETA, 30**0.5) - 0.2, -2, 2
    )
    (interval,) = output["looks"][0]["futility"]["intervals"]
    assert interval[::sign] == [None, approx(sign * stop, abs=1e-5)]
    assert output["points"][0]["success"] == approx(
        after_one_look(0, 10**-0.5, 40**-0.5, (stop, np.inf), bar), abs=1e-5
    )


def test_predictions_agree_with_the_closed_form_when_the_prior_only_looks_hard():
    """A t prior with so many degrees of freedom is normal, but takes the route that serves every prior."""

    def run(prior):
        arms = {
            name: {"likelihood": {"normal": {"sd": 1, "n": 30}}, "prior": prior} for name in ("treatment", "control")
        }
        text = """
        success: [P(theta > 0) > 0.95, mean(theta) > 0.37]
        looks: {fraction: 0.4, futility: predictive_success < 0.15}
        design: {truth: {control: 0.1, theta: 0.4}, worst_case: false}
        """
        point = design(text, arms=arms)["points"][0]
        return [point[name] for name in ("success", "expected_size", "bias", "mse")]

    almost = run({"student_t": {"df": 1e7, "location": 0, "scale": 0.7}})
    assert almost == approx(run({"normal": {"mean": 0, "sd": 0.7}}), rel=1e-6)


def test_bias_and_coverage_are_those_of_the_analysis_that_ends_the_trial():
    output = design("""
        likelihood: {normal: {se: 1}}
        prior: flat
        success: P(theta > 0) > 0.975
        looks: {fraction: 0.25, success: mean(theta) > 3}
        design: {truth: {theta: 1}, metrics: [bias, mse, coverage, width]}
    """)
    # In the look's standard errors the trial stops 1 above the truth. The final error is a quarter of the look's
    # plus independent noise.
    stops, z = stats.norm.sf(1), stats.norm.ppf(0.975)
    first, second = stats.norm.pdf(1), stats.norm.pdf(1) + stops
    covered_later = after_one_look(0, 2, 1, (-np.inf, 2), -z) - after_one_look(0, 2, 1, (-np.inf, 2), z)
    point = output["points"][0]
    assert point["bias"] == approx(2 * first - first / 2, abs=1e-8)
    assert point["mse"] == approx(4 * second + (1 - second) / 4 + 0.75 * (1 - stops), abs=1e-8)
    assert point["coverage"] == approx(stops - 0.025 + covered_later, abs=1e-8)
    assert point["width"] == approx(2 * z * (2 * stops + 1 - stops), abs=1e-8)
    assert point["expected_size"] == approx(1 - 0.75 * stops, abs=1e-9)


def test_a_mean_that_goes_back_and_forth_is_scanned():
    """The prior follows the data in a narrow window, where the mean falls back below its bound."""
    output = design("""
        likelihood: {normal: {se: 1}}
        prior: {normal: {mean: "-8 * exp(-50 * (data.estimate - 3)^2)", sd: 1}}
        success: mean(theta) > 0.5
        design: {truth: {theta: 2}}
    """)

    def excess(x):
        return (x - 8 * np.exp(-50 * (x - 3) ** 2)) / 2 - 0.5

    ends = [optimize.brentq(excess, *bracket) for bracket in ((0, 2), (2, 3), (3, 4))]
    assert output["boundary"]["intervals"] == [approx(ends[:2]), [approx(ends[2]), None]]
