"""Designs with counts and looks, against a forward recursion under each truth in SciPy's distributions."""

import numpy as np
import pytest
from numeric_specs import spec_of
from pytest import approx
from scipy import signal, stats
from scipy.special import digamma, expit, logit, poch

import borrowspec

EVERY_METRIC = ["success", "bias", "mse", "coverage", "width"]


def arrivals(increments, stops):
    """For each analysis, the probability of getting there with each outcome. `stops` are tables for the looks."""
    tables = [increments[0]]
    for increment, stop in zip(increments[1:], stops, strict=False):
        shape = tuple(slice(size) for size in stop.shape)
        tables.append(signal.convolve(tables[-1][shape] * ~stop, increment, method="direct"))
    return tables


def binomial(sizes, truth):
    return [stats.binom.pmf(np.arange(added + 1), added, truth) for added in np.diff(sizes, prepend=0)]


def one_binomial(sizes, looks, **design):
    spec = spec_of("{prior: {beta: {a: 2, b: 3}}, success: [P(theta > 0.3) > 0.9]}", looks=looks, design=design)
    return borrowspec.load(spec | {"likelihood": {"binomial": {"n": sizes[-1]}}}).design()


@pytest.mark.parametrize("seed", range(6))
def test_one_arm_at_drawn_sizes(seed):
    random = np.random.default_rng(seed)
    sizes = np.cumsum(random.integers(1, 200 if seed % 2 else 15, 4)).tolist()
    truths = [0, float(random.uniform(0.25, 0.45)), 1]
    looks = {"size": sizes[:-1], "success": "P(theta > 0.3) > 0.99", "futility": "P(theta > 0.3) < look.fraction / 2"}
    output = one_binomial(sizes, looks, truth={"theta": truths}, metrics=EVERY_METRIC)

    posteriors = [stats.beta(2 + np.arange(n + 1), 3 + n - np.arange(n + 1)) for n in sizes]
    succeeds = [posterior.sf(0.3) > 0.99 for posterior in posteriors[:-1]] + [posteriors[-1].sf(0.3) > 0.9]
    futile = [posterior.sf(0.3) < n / sizes[-1] / 2 for posterior, n in zip(posteriors[:-1], sizes, strict=False)]
    stops = list(map(np.logical_or, succeeds, futile))
    for truth, point in zip(truths, output["points"], strict=True):
        tables = arrivals(binomial(sizes, truth), stops)
        endings = [*map(np.multiply, tables, stops), tables[-1]]
        assert [look["success"] for look in point["looks"]] == approx(list(map(np.dot, tables, succeeds)), abs=1e-11)
        assert [look["futility"] for look in point["looks"]] == approx([*map(np.dot, tables, futile), 0], abs=1e-11)
        ignoring = arrivals(binomial(sizes, truth), succeeds[:-1])
        assert point["success_ignoring_futility"] == approx(sum(map(np.dot, ignoring, succeeds)), abs=1e-11)
        assert point["expected_size"] == approx(np.dot(sizes, list(map(np.sum, endings))), abs=1e-8)
        values = []
        for posterior in posteriors:
            lower, upper = posterior.interval(0.95)
            errors = posterior.mean() - truth
            values.append(np.stack([errors, errors**2, (lower <= truth) & (truth <= upper), upper - lower]))
        assert [point[name] for name in EVERY_METRIC[1:]] == approx(sum(map(np.dot, values, endings)), abs=1e-9)


def test_a_fraction_is_rounded_up_in_exact_arithmetic():
    looks = {"fraction": ["28%", 0.29, "14/25"], "futility": "P(theta > 0.3) < 0.1"}
    output = one_binomial([25], looks, truth={"theta": 0.3})
    assert [(look["size"], look["fraction"]) for look in output["looks"]] == [(7, 0.28), (8, 0.32), (14, 0.56), (25, 1)]


def test_success_wins_where_both_lists_hold():
    looks = {"size": 10, "success": "mean(theta) > 0.4", "futility": "mean(theta) < 0.6"}
    output = one_binomial([20], looks, truth={"theta": 0.5})
    # The means are (2 + events) / 15, and a tie meets neither.
    assert output["looks"][0]["success"]["intervals"] == [[5, 10]]
    assert output["looks"][0]["futility"]["intervals"] == [[0, 6]]
    first, final = output["points"][0]["looks"]
    assert [first["success"], first["futility"]] == approx([stats.binom.sf(4, 10, 0.5), stats.binom.cdf(4, 10, 0.5)])
    assert [final["success"], final["futility"]] == [0, 0]
    assert output["points"][0]["expected_size"] == approx(10)


@pytest.mark.parametrize(("rule", "overwhelming"), [("P(theta > 0.5) > 0.9", 0.999), ("P(theta < 0.5) > 0.9", 0.001)])
def test_an_overwhelming_effect_is_never_futile(rule, overwhelming):
    spec = spec_of(
        """
        likelihood: {binomial: {n: 60}}
        prior: {beta: {a: 1, b: 1}}
        looks: {size: [15, 30], futility: predictive_success < 0.1}
        """,
        success=rule,
        design={"truth": {"theta": [overwhelming, 1 - overwhelming]}},
    )
    good, bad = borrowspec.load(spec).design()["points"]
    assert good["success"] == approx(1, abs=1e-9)
    assert bad["looks"][0]["futility"] == approx(1, abs=1e-9)


def test_a_poisson_boundary_is_followed_beyond_the_truths():
    output = borrowspec.load(
        spec_of("""
        likelihood: {poisson: {exposure: 100}}
        prior: {gamma: {shape: 1, rate: 1}}
        success: P(theta < 2) > 0.9
        looks: {fraction: 1/3, success: P(theta < 30) > 0.5, futility: predictive_success < 0.2}
        design: {truth: {theta: 1.7}}
        """)
    ).design()
    counts = np.arange(3000)
    look = output["looks"][0]
    assert look["size"] == approx(100 / 3)
    assert look["success"]["intervals"] == [[0, counts[stats.gamma.cdf(30 * 103 / 3, 1 + counts) > 0.5].max()]]
    most = counts[stats.gamma.cdf(2 * 101, 1 + counts) > 0.9].max()
    predicted = stats.nbinom.cdf(most - counts, 1 + counts, 103 / 303)
    assert look["futility"]["intervals"] == [[counts[predicted < 0.2].min(), None]]
    assert look["futility"]["complete"]


LOG_ODDS = np.arange(-11, 11, 0.02) + 0.01


def logistic_joint(treated, controls):
    """As (treatment count, control count, log odds ratio): the prior times the likelihood, without the intercept."""
    intercepts = LOG_ODDS[::5]
    control = stats.binom.pmf(np.arange(controls + 1)[:, None], controls, expit(intercepts))
    treatment = stats.binom.pmf(np.arange(treated + 1)[:, None, None], treated, expit(intercepts[:, None] + LOG_ODDS))
    return (control * stats.norm.pdf(intercepts, 0, 1.5)) @ treatment * stats.norm.pdf(LOG_ODDS, 0.3, 1)


def test_an_exact_regression_predicts_both_groups_together():
    output = borrowspec.load(
        spec_of("""
        likelihood: {logistic: {treatment: {n: 10}, control: {n: 6}, intercept: {normal: {mean: 0, sd: 1.5}}}}
        prior: {normal: {mean: 0.3, sd: 1}}
        success: P(theta > 0) > 0.8
        looks: {fraction: 0.5, futility: predictive_success < 0.22}
        design: {truth: {control: 0.4, theta: 1}, worst_case: false}
        """)
    ).design()
    early, final = logistic_joint(5, 3), logistic_joint(10, 6)
    succeeds = final[..., LOG_ODDS > 0].sum(-1) / final.sum(-1) > 0.8
    treatment, control = (
        stats.hypergeom.pmf(np.arange(n + 1)[:, None], 2 * n, np.arange(2 * n + 1), n) for n in (5, 3)
    )
    futile = treatment @ (final.sum(-1) * succeeds) @ control.T / early.sum(-1) < 0.22
    first, second = arrivals(
        list(map(np.outer, binomial([5, 10], expit(logit(0.4) + 1)), binomial([3, 6], 0.4))), [futile]
    )
    (point,) = output["points"]
    assert 0.05 < (first * futile).sum() == approx(point["looks"][0]["futility"], abs=1e-10)
    assert point["success"] == approx((second * succeeds).sum(), abs=1e-10)
    early_mean, final_mean = (joint @ LOG_ODDS / joint.sum(-1) for joint in (early, final))
    assert point["bias"] == approx((first * futile * early_mean).sum() + (second * final_mean).sum() - 1, abs=1e-7)


def test_an_empty_cell_at_a_look_lets_the_trial_go_on():
    output = borrowspec.load(
        spec_of("""
        likelihood: {logistic: {treatment: {n: 12}, control: {n: 12}, approximation: normal}}
        prior: flat
        success: P(theta > 0) > 0.9
        looks: {fraction: 0.5, futility: mean(theta) < 0.1}
        design: {truth: {control: 0.3, theta: 1}, worst_case: false}
        """)
    ).design()

    def estimates(n):
        with np.errstate(all="ignore"):
            logits, variances = logit(np.arange(n + 1) / n), n / (np.arange(n + 1) * (n - np.arange(n + 1.0)))
            logits[[0, -1]] = np.nan
            return np.subtract.outer(logits, logits), np.sqrt(np.add.outer(variances, variances))

    (early, _), (final, se) = estimates(6), estimates(12)
    first, second = arrivals(
        list(map(np.outer, binomial([6, 12], expit(logit(0.3) + 1)), binomial([6, 12], 0.3))), [early < 0.1]
    )
    (point,) = output["points"]
    assert point["success"] == approx(second[stats.norm.cdf(final / se) > 0.9].sum(), abs=1e-11)
    total = np.nansum(first * (early < 0.1) * early) + np.nansum(second * final)
    assert point["bias"] == approx(total / (1 - second[np.isnan(final)].sum()) - 1, abs=1e-9)


@pytest.mark.usefixtures("overdispersed")
def test_a_likelihood_that_the_product_lacks():
    output = borrowspec.load(
        spec_of("""
        likelihood: {overdispersed: {subjects: 8}}
        prior: {log_normal: {mean: 0, sd: 1}}
        success: P(theta > 1) > 0.9
        looks: {size: 3, success: P(theta > 1) > 0.97, futility: P(theta > 1) < 0.3}
        design: {truth: {theta: 1.8}}
        """)
    ).design()
    counts, logs = np.arange(200), np.arange(-9, 9, 0.002) + 0.001

    def relapses(subjects, rate):
        return stats.nbinom.pmf(counts[:, None], 2 * subjects, 2 / (2 + rate))

    early, final = (relapses(subjects, np.exp(logs)) * stats.norm.pdf(logs) for subjects in (3, 8))
    early, final = (joint[:, logs > 0].sum(1) / joint.sum(1) for joint in (early, final))
    first, second = arrivals([relapses(3, 1.8)[:, 0], relapses(5, 1.8)[:, 0]], [(early > 0.97) | (early < 0.3)])
    expected = [first @ (early > 0.97), second[:200] @ (final > 0.9)]
    assert [look["success"] for look in output["points"][0]["looks"]] == approx(expected, abs=1e-10)


@pytest.mark.parametrize(
    ("derived", "bound", "mean"),
    [
        ("log(theta)", -0.3, lambda a, b: digamma(a) - digamma(b) - np.log(13 / 9)),
        ("100 * (theta - 1)", -20.5, lambda a, b: 100 * (a / 13 * 9 / (b - 1) - 1)),
        ("sqrt(theta)", 0.8, lambda a, b: poch(a, 0.5) * poch(b, -0.5) * np.sqrt(9 / 13)),
    ],
)
def test_the_mean_of_a_function_of_a_ratio(derived, bound, mean):
    arms = {
        name: {"likelihood": {"poisson": {"exposure": exposure}}, "prior": {"gamma": {"shape": 3, "rate": 1}}}
        for name, exposure in (("treatment", 12), ("control", 8))
    }
    spec = spec_of(
        "{parameter: {contrast: ratio}, design: {truth: {control: 0.5, theta: 0.7}, worst_case: false}}",
        arms=arms,
        derived={"effect": derived},
        success=f"mean(effect) < {bound}",
    )
    counts = np.arange(60)
    met = mean(3 + counts[:, None], 3 + counts) < bound
    expected = stats.poisson.pmf(counts, 4.2) @ met @ stats.poisson.pmf(counts, 4)
    assert borrowspec.load(spec).design()["points"][0]["success"] == approx(expected, abs=1e-10)
