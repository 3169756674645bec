"""The audit's metrics and boundaries, against sums that are written out here."""

import numpy as np
import pytest
from audit.audited import load, output_of, planted, verdicts
from scipy import special, stats

from borrowspec.audit.direct.design import chances

WALD = """
likelihood: {logistic: {treatment: {n: 6}, control: {n: 5}, approximation: normal}}
prior: {normal: {mean: 0.5, sd: 1}}
success: [P(theta > 0) > 0.8]
design: {truth: {theta: [1], control: [0.4]}, metrics: [success, bias, mse, coverage, width]}
"""
RATES = """
arms:
  treatment: {likelihood: {poisson: {exposure: 2}}, prior: {gamma: {shape: 1, rate: 1}}}
  control: {likelihood: {poisson: {exposure: 1}}, prior: {gamma: {shape: 2, rate: 2}}}
success: [P(theta > 0) > 0.9]
design: {truth: {control: [1], theta: [0, 1]}, metrics: [success]}
"""
ADAPTING = """
arms:
  treatment:
    likelihood: {binomial: {n: 10}}
    prior: {beta: {a: 1 + 5 / (1 + abs(data.events - 5)), b: 2}}
  control: {likelihood: {binomial: {n: 8}}, prior: {beta: {a: 1, b: 1}}}
success: [P(theta > 0) > 0.8]
design: {truth: {control: [0.3], theta: [0.2]}, metrics: [success]}
"""
EQUIVALENCE = """
likelihood: {binomial: {n: %d}}
prior: {beta: {a: 1, b: 1}}
success: [P(0.49 < theta < 0.51) > %g]
design: {truth: {theta: [0.502]}, metrics: [success]}
"""


def recomputed(text, prefix):
    model = load(text)
    found = verdicts(model, output_of(model), prefix)
    assert {item.get("verdict") for item in found.values()} == {"agrees"}
    return {path.removeprefix(prefix): item["recomputed"] for path, item in found.items()}


def test_empty_cells_fail_and_are_left_out_of_the_other_metrics():
    treated, controls = np.meshgrid(np.arange(1, 6), np.arange(1, 5))
    masses = stats.binom.pmf(treated, 6, special.expit(special.logit(0.4) + 1)) * stats.binom.pmf(controls, 5, 0.4)
    estimate = special.logit(treated / 6) - special.logit(controls / 5)
    variance = 1 / treated + 1 / (6 - treated) + 1 / controls + 1 / (5 - controls)
    posterior = stats.norm((estimate + 0.5 * variance) / (1 + variance), np.sqrt(variance / (1 + variance)))
    lower, upper = posterior.interval(0.95)
    given = {"bias": posterior.mean() - 1, "mse": (posterior.mean() - 1) ** 2, "width": upper - lower}
    given["coverage"] = (lower <= 1) & (upper >= 1)
    expected = {key: np.average(values, weights=masses) for key, values in given.items()}
    expected |= {"success": masses[posterior.sf(0) > 0.8].sum(), "truth.theta": 1, "truth.control": 0.4}
    expected |= {"success_ignoring_futility": expected["success"], "expected_size": 11}
    assert recomputed(WALD, "design.points.0.") == pytest.approx(expected, abs=1e-7)


def test_a_treatment_prior_that_depends_on_the_data_is_searched_along_the_control():
    x, weights = special.roots_sh_legendre(400)
    treated, controls = np.arange(11)[:, None], np.arange(9)[:, None]
    density = stats.beta.pdf(x, 1 + 5 / (1 + abs(treated - 5)) + treated, 12 - treated)
    better = density * weights @ stats.beta.cdf(x, 1 + controls, 9 - controls).T
    masses = stats.binom.pmf(treated, 10, 0.5) * stats.binom.pmf(controls, 8, 0.3).T
    assert recomputed(ADAPTING, "design.points.0.")["success"] == pytest.approx(masses[better > 0.8].sum(), abs=1e-9)


@pytest.mark.parametrize("threshold", [0.9, 0.9544], ids=["wide", "between two probes"])
def test_a_window_among_many_counts_is_found_from_a_few(monkeypatch, threshold):
    monkeypatch.setattr(chances, "EVERY_OUTCOME", 0)
    monkeypatch.setattr(chances, "MOST_OUTCOMES", 40)
    events = np.arange(10_001)
    posterior = stats.beta(1 + events, 10_001 - events)
    expected = stats.binom.pmf(events, 10_000, 0.502) @ (posterior.cdf(0.51) - posterior.cdf(0.49) > threshold)
    assert expected > 0
    assert recomputed(EQUIVALENCE % (10_000, threshold), "design.points.0.")["success"] == pytest.approx(expected)


def test_all_of_a_boundary_of_counts_is_recomputed():
    found = recomputed(RATES, "design.boundary.")
    assert {"complete", "examined_up_to", "by_control.length", "by_control.3.control"} <= found.keys()


@pytest.mark.parametrize(
    ("quantity", "change", "differing"),
    [
        ("points", lambda points: points[:-1], "points.length"),
        ("boundary.by_control", lambda rows: rows[:4], "boundary.by_control.length"),
        ("boundary.by_control", lambda rows: rows[1:], "boundary.by_control.0.control"),
        ("boundary.examined_up_to", lambda _: 6, "boundary.examined_up_to"),
    ],
)
def test_a_missing_truth_or_outcome_differs(quantity, change, differing):
    model = load(RATES)
    value = model.design().to_dict()
    for key in quantity.split("."):
        value = value[key]
    assert planted(model, f"design.{quantity}", change(value))[f"design.{differing}"]["verdict"] == "differs"


RELAPSE_PRIOR = "prior: {density: {variable: x, formula: x^2 / (2 + x)^7, lower: 0}}"
"""Under this prior theta / (2 + theta) is Beta(3, 4), and after y relapses among n it is Beta(3 + y, 4 + 2 n)."""


def test_a_declared_likelihood_has_its_whole_design_recomputed(overdispersed):
    model = load(
        RELAPSE_PRIOR
        + """
likelihood: {overdispersed: {subjects: size}}
constants: {size: 4}
success: [P(theta > 1) > 0.9]
scenarios: {look: {relapses: 3, subjects: 1, interim: true}}
design:
  truth: {theta: [0, 3]}
  solve: {n: {vary: size, within: [1, 25], power: 0.8, truth: {theta: 3}}}
"""
    )
    counts = np.arange(3000)

    def succeeds(n):
        return stats.beta.sf(1 / 3, 3 + counts, 4 + 2 * n) > 0.9

    power = {n: stats.nbinom.pmf(counts, 2 * n, 2 / 5) @ succeeds(n) for n in range(1, 26)}
    found = verdicts(model, output_of(model), ("design", "results.look.predictive_success"))
    assert {item.get("verdict") for item in found.values()} == {"agrees"}
    expected = {
        "design.points.1.success": power[4],
        "design.points.1.bias": 2 * (3 + 4 * 3) / 11 - 3,
        "design.boundary.intervals.0.0": succeeds(4).argmax(),
        "design.solve.n.value": min(n for n in power if power[n] >= 0.8),
        "results.look.predictive_success": stats.betanbinom.sf(succeeds(4).argmax() - 4, 6, 6, 6),
    }
    assert {path: found[path]["recomputed"] for path in expected} == pytest.approx(expected, abs=1e-7)


def test_two_arms_of_a_declared_likelihood_have_their_success_recomputed(overdispersed):
    arm = "{likelihood: {overdispersed: {subjects: %d}}, " + RELAPSE_PRIOR + "}"
    text = f"arms: {{treatment: {arm % 3}, control: {arm % 2}}}\nsuccess: [P(theta > 0) > 0.8]\n"
    text += "design: {truth: {control: [0.5], theta: [1]}, metrics: [success]}"
    x, weights = special.roots_sh_legendre(200)
    counts = np.arange(80)[:, None]
    better = stats.beta.pdf(x, 3 + counts, 10) * weights @ stats.beta.cdf(x, 3 + counts, 8).T
    masses = stats.nbinom.pmf(counts, 6, 2 / 3.5) * stats.nbinom.pmf(counts, 4, 2 / 2.5).T
    assert recomputed(text, "design.points.0.")["success"] == pytest.approx(masses[better > 0.8].sum(), abs=1e-8)
