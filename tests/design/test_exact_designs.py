"""Designs whose answers scipy.stats gives directly."""

import json
import subprocess
import sys

import numpy as np
import pytest
from scipy import integrate, optimize, stats

import borrowspec

FLAT = {"beta": {"a": 1, "b": 1}}
WIDE = {"normal": {"mean": 0, "sd": 1e6}}


def load(**spec):
    return borrowspec.load({"borrowspec": 1, **spec})


def arms(first, second, first_prior, second_prior):
    return {
        "treatment": {"likelihood": first, "prior": first_prior},
        "control": {"likelihood": second, "prior": second_prior},
    }


def critical(n, threshold=0.95, null=0.3):
    y = np.arange(n + 1)
    return np.append(y[stats.beta.sf(null, 1 + y, 1 + n - y) > threshold], n + 1)[0]


def beats(first, n, second, m, margin=0.0):
    """P(p1 - p2 > margin) under flat priors."""
    one, two = stats.beta(1 + first, 1 + n - first), stats.beta(1 + second, 1 + m - second)
    x, w = np.polynomial.legendre.leggauss(60)
    x = (x + 1) / 2 * (1 - margin)
    return (1 - margin) / 2 * w @ (two.pdf(x) * one.sf(x + margin))


def test_a_tie_with_the_threshold_is_decided_by_the_sign_typed():
    for sign, first in ((">", 6), (">=", 5)):
        model = load(
            likelihood={"binomial": {"n": 10}},
            prior=FLAT,
            success=[f"P(theta > 0.5) {sign} 0.5"],
            design={"truth": {"theta": [0.5]}},
        )
        assert model.design()["boundary"]["intervals"] == [[first, 10]]


def test_equal_counts_tie_in_two_arms():
    size = {"binomial": {"n": 12}}
    model = load(
        arms=arms(size, size, FLAT, FLAT),
        success=["P(theta > 0) > 0.5"],
        design={"truth": {"control": [0.4], "theta": [0]}},
    )
    assert [row["intervals"] for row in model.design()["boundary"]["by_control"]] == [
        [[y + 1, 12]] for y in range(12)
    ] + [[]]


def test_two_arms_with_a_margin_futility_and_an_impossible_truth():
    model = load(
        arms=arms({"binomial": {"n": 15}}, {"binomial": {"n": 9}}, FLAT, FLAT),
        success=["P(theta > 0.1) > 0.8"],
        futility=["P(theta > 0) < 0.4"],
        design={"truth": {"control": [0.3, 0.9], "theta": [0.25]}, "metrics": ["success"]},
    )
    go = np.array([[beats(i, 15, j, 9, 0.1) > 0.8 for j in range(10)] for i in range(16)])
    stop = np.array([[beats(i, 15, j, 9) < 0.4 for j in range(10)] for i in range(16)])
    masses = np.outer(stats.binom.pmf(range(16), 15, 0.55), stats.binom.pmf(range(10), 9, 0.3))
    possible, impossible = model.design()["points"]
    expected = [masses[go].sum(), masses[~go & ~stop].sum(), masses[stop].sum()]
    assert [possible[key] for key in ("go", "consider", "stop")] == pytest.approx(expected, abs=1e-12)
    assert impossible["success"] is None


@pytest.mark.parametrize(("mean", "chance"), [(10, 1), (-10, 0)])
def test_a_rule_that_every_likely_outcome_or_none_meets(mean, chance):
    model = load(
        likelihood={"normal": {"se": 1}},
        prior={"normal": {"mean": mean, "sd": 0.01}},
        success=["P(theta > 0) > 0.975"],
        design={"truth": {"theta": [0]}},
    )
    assert model.design()["points"][0]["success"] == chance
    least = stats.norm.ppf(0.975) * np.sqrt(1e4 + 1) - 1e4 * mean
    assert model.design()["boundary"]["intervals"] == [[pytest.approx(least, abs=1e-6), None]]


def test_a_narrow_window_of_success_is_not_missed():
    threshold = 2 * stats.norm.cdf(1.6) - 1 - 1e-4
    model = load(
        likelihood={"normal": {"se": 1}},
        prior=WIDE,
        success=[f"P(-1.37 < theta < 1.83) > {threshold}"],
        design={"truth": {"theta": [0]}},
    )
    half = optimize.brentq(lambda d: stats.norm.cdf(1.6 - d) - stats.norm.cdf(-1.6 - d) - threshold, 0, 1)
    assert model.design()["boundary"]["intervals"] == [pytest.approx([0.23 - half, 0.23 + half], abs=1e-7)]


def test_design_priors_split_success_at_the_null_and_cut_impossible_truths():
    prior = {"normal": {"mean": 0.35, "sd": 0.2}}
    model = load(
        parameter={"null_value": 0.3},
        likelihood={"binomial": {"n": 40}},
        prior=FLAT,
        success=["P(theta > 0.3) > 0.95"],
        design={"priors": {"broad": {"theta": prior}}},
    )
    belief = stats.norm(0.35, 0.2)
    kept, null = belief.cdf(1) - belief.cdf(0), belief.cdf(0.3) - belief.cdf(0)
    false, true = (
        integrate.quad(lambda p: belief.pdf(p) * stats.binom.sf(critical(40) - 1, 40, p), *ends)[0]
        for ends in ((0, 0.3), (0.3, 1))
    )
    assert model.design()["design_priors"]["broad"] == pytest.approx(
        {
            "assurance": (false + true) / kept,
            "cut_mass": 1 - kept,
            "null_probability": null / kept,
            "average_type_1_error": false / null,
            "false_positive": false / kept,
            "correct_decision": (true + null - false) / kept,
        },
        abs=1e-8,
    )


def test_assurance_for_two_normal_arms():
    model = load(
        arms=arms({"normal": {"se": 3}}, {"normal": {"se": 4}}, WIDE, WIDE),
        success=["P(theta > 0) > 0.975"],
        design={
            "priors": {
                "hope": {"control": {"normal": {"mean": 20, "sd": 5}}, "theta": {"normal": {"mean": 12, "sd": 4}}}
            }
        },
    )
    assert model.design()["assurance"]["hope"] == pytest.approx(
        stats.norm.sf(5 * stats.norm.ppf(0.975), 12, np.hypot(5, 4)), abs=1e-8
    )


def test_the_smallest_size_and_whether_larger_ones_hold():
    solve = {"vary": "size", "within": [5, 150], "power": 0.8, "truth": {"theta": [0.48]}}
    model = load(
        constants={"size": 20},
        likelihood={"binomial": {"n": "size"}},
        prior=FLAT,
        success=["P(theta > 0.3) > 0.95"],
        design={"solve": {"n": solve}},
    )
    meets = {n: stats.binom.sf(critical(n) - 1, n, 0.48) >= 0.8 for n in range(5, 151)}
    found = model.design()["solve"]["n"]
    assert found["value"] == min(n for n in meets if meets[n])
    assert found["stable_from"] == max(n for n in meets if not meets[n]) + 1 > found["value"]
    assert not found["larger_also_meet"]


def test_the_threshold_that_holds_the_type_1_error():
    solve = {"vary": "cut", "within": [0.9, 0.9999], "type_1_error": 0.025, "truth": {"theta": [-1, 0]}}
    model = load(
        constants={"cut": 0.975},
        likelihood={"normal": {"se": 1}},
        prior={"normal": {"mean": 2, "sd": 2}},
        success=["P(theta > 0) > cut"],
        design={"solve": {"threshold": solve}},
    )
    exact = stats.norm.cdf((2 / 4 + stats.norm.ppf(0.975)) / np.sqrt(1.25))
    assert 0 <= model.design()["solve"]["threshold"]["value"] - exact < 2e-6


def interim(data, **spec):
    result = load(**spec, scenarios={"look": data | {"interim": True}}).analyze()["results"]["look"]
    assert result["success"] is None
    return result["predictive_success"]


def test_predictive_success_for_one_count():
    found = interim(
        {"events": 7, "n": 15}, likelihood={"binomial": {"n": 40}}, prior=FLAT, success=["P(theta > 0.3) > 0.95"]
    )
    assert found == pytest.approx(stats.betabinom.sf(critical(40) - 8, 25, 8, 9), abs=1e-9)


def test_predictive_success_for_a_rate():
    y = np.arange(400)
    last = y[stats.gamma.cdf(1, 2 + y, scale=1 / 31) > 0.9].max()
    spec = {
        "likelihood": {"poisson": {"exposure": 30}},
        "prior": {"gamma": {"shape": 2, "rate": 1}},
        "success": ["P(theta < 1) > 0.9"],
    }
    assert interim({"events": 6, "exposure": 10}, **spec) == pytest.approx(
        stats.nbinom.cdf(last - 6, 8, 11 / 31), abs=1e-9
    )


@pytest.mark.parametrize("paired", [False, True])
def test_predictive_success_for_estimates(paired):
    size, look = {"normal": {"sd": 4, "n": 100}}, {"estimate": 1, "n": 40}
    if paired:
        found = interim(
            {"treatment": look, "control": look | {"estimate": 0}},
            arms=arms(size, size, WIDE, WIDE),
            success=["P(theta > 0) > 0.975"],
        )
    else:
        found = interim(look, likelihood=size, prior=WIDE, success=["P(theta > 0) > 0.975"])
    z = 1 / np.sqrt((1 + paired) * 16 / 40)
    assert found == pytest.approx(stats.norm.cdf((z - stats.norm.ppf(0.975) * np.sqrt(0.4)) / np.sqrt(0.6)), abs=1e-8)


def test_predictive_success_for_two_counts():
    data = {"treatment": {"events": 4, "n": 6}, "control": {"events": 1, "n": 4}}
    found = interim(
        data, arms=arms({"binomial": {"n": 15}}, {"binomial": {"n": 9}}, FLAT, FLAT), success=["P(theta > 0) > 0.9"]
    )
    met = np.array([[beats(4 + i, 15, 1 + j, 9) > 0.9 for j in range(6)] for i in range(10)])
    assert found == pytest.approx(
        stats.betabinom.pmf(range(10), 9, 5, 3) @ met @ stats.betabinom.pmf(range(6), 5, 2, 4), abs=1e-9
    )


@pytest.mark.parametrize("flat", [False, True])
def test_predictive_success_under_the_logistic_likelihood(flat):
    likelihood = {
        "logistic": {"treatment": {"n": 8}, "control": {"n": 6}, "intercept": {"normal": {"mean": 0, "sd": 2}}}
    }
    data = {"treatment": {"events": 3, "n": 4}, "control": {"events": 1, "n": 3}}
    prior = "flat" if flat else {"normal": {"mean": 0.3, "sd": 1.5}}
    found = interim(data, likelihood=likelihood, prior=prior, success=["P(theta > 0) > 0.85"])
    alpha, beta = np.meshgrid(np.arange(-12, 12, 0.1), np.arange(-16, 26, 0.05) + 0.025)
    treated, control = stats.logistic.cdf(alpha + beta), stats.logistic.cdf(alpha)
    seen = (
        stats.norm.pdf(alpha, 0, 2)
        * (1 if flat else stats.norm.pdf(beta, 0.3, 1.5))
        * treated**3
        * (1 - treated)
        * control
        * (1 - control) ** 2
    )
    finals = [
        seen * stats.binom.pmf(i, 4, treated) * stats.binom.pmf(j, 3, control) for i in range(5) for j in range(4)
    ]
    assert found == pytest.approx(
        sum(own.sum() for own in finals if own[beta > 0].sum() > 0.85 * own.sum()) / seen.sum(), abs=1e-7
    )


def robust(**more):
    prior = {
        "components": {
            "adults": {"weight": "w", "normal": {"mean": 1.5, "sd": 0.3}},
            "vague": {"normal": {"mean": 0, "sd": "s"}},
        }
    }
    spec = {"likelihood": {"normal": {"se": 1.4}}, "prior": prior, "success": ["P(theta > 0) > 0.975"]}
    return load(constants={"w": 0.4, "s": 5}, scenarios={"trial": {"estimate": 1}}, **spec, **more).analyze()


def benefit(w, s):
    weights = np.array([w, 1 - w]) * stats.norm.pdf(1, [1.5, 0], np.hypot([0.3, s], 1.4))
    precisions = 1 / np.array([0.3, s]) ** 2 + 1 / 1.96
    return weights @ stats.norm.cdf((np.array([1.5 / 0.09, 0]) + 1 / 1.96) / np.sqrt(precisions)) / weights.sum()


def test_a_tipping_point_is_a_root_and_not_a_grid_point():
    output = robust(sensitivity={"w": [0, 0.5, 1]})
    assert output["results"]["trial"]["tipping"]["w"] == pytest.approx(
        [optimize.brentq(lambda w: benefit(w, 5) - 0.975, 0, 1)], abs=1e-8
    )
    assert output["sensitivity"]["w"][1]["results"]["trial"]["criteria"][0]["probability"] == pytest.approx(
        benefit(0.5, 5)
    )


def test_a_map_over_two_constants():
    found = robust(sensitivity_map={"w": [0.2, 0.9], "s": [2, 5, 10]})["sensitivity_map"]["results"]["trial"]
    assert np.array(found["probability"]) == pytest.approx(
        np.array([[benefit(w, s) for s in (2, 5, 10)] for w in (0.2, 0.9)])
    )


def test_the_command_prints_tables_and_writes_csv(tmp_path):
    spec = {"borrowspec": 1, "likelihood": {"binomial": {"n": 40}}, "prior": FLAT, "success": ["P(theta > 0.3) > 0.95"]}
    (tmp_path / "spec.yaml").write_text(
        json.dumps(spec | {"design": {"truth": {"theta": [0.3]}, "metrics": ["success"]}})
    )
    command = [sys.executable, "-m", "borrowspec", "design", "spec.yaml", "--csv", "points.csv"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    expected = stats.binom.sf(critical(40) - 1, 40, 0.3)
    assert f"{critical(40)} or more" in printed
    assert f"{expected:.4f}" in printed
    header, row = (line.split(",") for line in (tmp_path / "points.csv").read_text("utf-8-sig").splitlines())
    assert header == ["analysis", "theta", "success"]
    assert float(row[2]) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("contrast", ["difference", "ratio"])
def test_assurance_where_the_design_prior_reaches_impossible_truths(contrast):
    effect = (
        {"normal": {"mean": 0.2, "sd": 0.3}} if contrast == "difference" else {"log_normal": {"mean": 0.3, "sd": 0.6}}
    )
    model = load(
        parameter={"contrast": contrast},
        arms=arms({"binomial": {"n": 10}}, {"binomial": {"n": 7}}, FLAT, FLAT),
        success=[f"P(theta > {int(contrast == 'ratio')}) > 0.9"],
        design={"priors": {"broad": {"theta": effect, "control": {"beta": {"a": 3, "b": 5}}}}},
    )
    x, w = np.polynomial.legendre.leggauss(200)
    p, w = ((x + 1) / 2) ** 2, w * (x + 1) / 2
    treated, control = p[:, None], p
    given = stats.norm.pdf(treated - control, 0.2, 0.3)
    if contrast == "ratio":
        given = stats.norm.pdf(np.log(treated / control), 0.3, 0.6) / treated
    masses = given * stats.beta.pdf(control, 3, 5) * np.outer(w, w)
    met = np.array([[beats(i, 10, j, 7) > 0.9 for j in range(8)] for i in range(11)])
    power = stats.binom.pmf(range(11), 10, treated) @ met @ stats.binom.pmf(range(8), 7, treated).T
    assert model.design()["assurance"]["broad"] == pytest.approx((masses * power).sum() / masses.sum(), abs=1e-7)


def test_a_dip_in_power_is_not_stepped_over():
    solve = {"vary": "size", "within": [1, 100_000], "power": 0.8, "truth": {"theta": 0.3}}
    model = load(
        constants={"size": 20},
        likelihood={"normal": {"sd": 2, "n": "size"}},
        prior={"normal": {"mean": 0.6, "sd": 0.28}},
        success=["P(theta > 0) > 0.975"],
        design={"solve": {"n": solve}},
    )
    n = np.arange(1, 2000)
    least = (stats.norm.ppf(0.975) * np.sqrt(1 / 0.28**2 + n / 4) - 0.6 / 0.28**2) / (n / 4)
    found = model.design()["solve"]["n"]
    assert (found["value"], found["stable_from"]) == (1, n[stats.norm.sf(least, 0.3, 2 / np.sqrt(n)) < 0.8].max() + 1)
