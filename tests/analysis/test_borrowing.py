"""Expected values come from the textbook formulas, written out here with scipy, or from sums over a grid."""

import json

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import borrowspec


def analyse(data=None, **spec):
    return borrowspec.load({"borrowspec": 1, **spec}, data=data).analyze().to_dict()


def robust(weight, historical, protective):
    return {
        "components": {
            "history": {"role": "historical", "weight": weight, **historical},
            "vague": {"role": "protective", **protective},
        }
    }


def normal(mean, sd):
    return {"normal": {"mean": mean, "sd": sd}}


def mixed(weights, means, variances):
    weights = np.array(weights) / np.sum(weights)
    mean = weights @ means
    return weights[0], mean, weights @ (np.array(variances) + (np.array(means) - mean) ** 2)


def beta_mixture(y, n):
    """The predictive, weight, mean and variance under 0.8 Beta(40, 60) + 0.2 Beta(1, 1)."""
    shapes = (40, 60), (1, 1)
    joint = [w * stats.betabinom.pmf(y, n, a, b) for w, (a, b) in zip((0.8, 0.2), shapes, strict=True)]
    posteriors = [stats.beta(a + y, b + n - y) for a, b in shapes]
    return sum(joint), *mixed(joint, [part.mean() for part in posteriors], [part.var() for part in posteriors])


BETAS = robust(0.8, {"beta": {"a": 40, "b": 60}}, {"beta": {"a": 1, "b": 1}})


def test_every_outcome_of_a_small_binomial_trial():
    plausible = analyse(likelihood={"binomial": {"n": 20}}, prior=BETAS, parameter={"null_value": 0.2})["influence"][
        "plausible"
    ]
    predictive, weight, mean, variance = np.array([beta_mixture(y, 20) for y in range(21)]).T
    patients = 20 * (np.array([stats.beta(1 + y, 21 - y).var() for y in range(21)]) / variance - 1)
    rows = plausible["outcomes"]
    assert [row["outcome"] for row in rows] == list(range(21))
    for field, expected in (
        ("historical_weight", weight),
        ("estimate", mean),
        ("patients", patients),
        ("share", predictive),
    ):
        assert [row[field] for row in rows] == pytest.approx(expected, rel=1e-8)
    assert plausible["patients"] == pytest.approx(
        {
            "largest": patients.max(),
            "largest_at": patients.argmax(),
            "smallest": patients.min(),
            "smallest_at": patients.argmin(),
            "mean": predictive @ patients,
        }
    )
    # A posterior weight averages to the prior weight.
    assert plausible["historical_weight"]["mean"] == pytest.approx(0.8)
    assert (plausible["no_effect"], plausible["agreement"]) == (4, 8)


def test_a_normal_prior_borrows_its_own_size_whatever_the_data():
    output = analyse(
        likelihood={"normal": {"sd": 10, "n": 50}},
        prior={"role": "historical", **normal(3, 2)},
        alternatives={"no_borrowing": {"prior": normal(0, 1e6)}},
        scenarios={"larger": {"estimate": 9, "n": 200}},
    )
    assert [row["patients"] for row in output["influence"]["plausible"]["outcomes"]] == pytest.approx(
        [25] * len(output["influence"]["plausible"]["outcomes"])
    )
    assert output["results"]["larger"]["borrowing"]["patients"] == pytest.approx(25)
    assert output["influence"]["comparator"] == "the alternative 'no_borrowing'"


def test_no_effect_is_included_however_far_from_history():
    plausible = analyse(likelihood={"normal": {"se": 1}}, prior=robust(0.5, normal(500, 1), normal(0, 300)))[
        "influence"
    ]["plausible"]
    first, *rest = plausible["outcomes"]
    assert (first["outcome"], first["share"], first["patients"]) == (0, 0, None)
    assert all(490 < row["outcome"] < 510 for row in rest)


def test_two_arms_borrow_by_arm_and_compare_the_contrast():
    output = analyse(
        arms={
            "treatment": {"likelihood": {"binomial": {"n": 30}}, "prior": {"beta": {"a": 1, "b": 1}}},
            "control": {"likelihood": {"binomial": {"n": 10}}, "prior": BETAS},
        },
        success=["P(theta > 0) > 0.95"],
        scenarios={"trial": {"treatment": {"events": 19}, "control": {"events": 4}}},
    )
    result, (_, weight, mean, variance) = output["results"]["trial"], beta_mixture(4, 10)
    assert list(output["influence"]["arms"]) == ["control"]
    assert result["arms"]["treatment"]["borrowing"] is None
    control = result["arms"]["control"]["borrowing"]
    assert [control["historical_weight"], control["estimate"]] == pytest.approx([weight, mean])
    assert control["patients"] == pytest.approx(10 * (stats.beta(5, 7).var() / variance - 1))
    assert result["borrowing"]["estimate_without_borrowing"] == pytest.approx(20 / 32 - 5 / 12)
    chance = stats.beta(5, 7).expect(stats.beta(20, 12).sf)
    assert result["borrowing"]["criteria_without_borrowing"][0]["probability"] == pytest.approx(chance, abs=1e-7)
    assert (result["success"], result["borrowing"]["success_without_borrowing"]) == (True, False)


def test_logistic_outcomes_against_a_grid():
    arms = {"treatment": {"n": 20}, "control": {"n": 20}}
    plausible = analyse(
        likelihood={"logistic": {**arms, "intercept": normal(0, 2)}},
        prior=robust(0.7, normal(0.6, 0.3), normal(0, 1.5)),
        scenarios={"trial": {"treatment": {"events": 10}, "control": {"events": 6}}},
    )["influence"]["plausible"]
    assert (plausible["control_events"], plausible["no_effect"]) == (6, 6)
    effect, intercept = np.linspace(-8, 10, 721), np.linspace(-6, 4, 201)[:, None]
    for row in plausible["outcomes"][::6]:
        control = stats.norm.pdf(intercept, 0, 2) * stats.binom.pmf(6, 20, expit(intercept))
        likelihood = (control * stats.binom.pmf(row["outcome"], 20, expit(intercept + effect))).sum(0)
        history, vague = (
            0.7 * stats.norm.pdf(effect, 0.6, 0.3) * likelihood,
            0.3 * stats.norm.pdf(effect, 0, 1.5) * likelihood,
        )
        with_, without = (np.cov(effect, aweights=weights, ddof=0) for weights in (history + vague, vague))
        assert row["historical_weight"] == pytest.approx(history.sum() / (history + vague).sum(), abs=1e-7)
        assert row["patients"] == pytest.approx(40 * (without / with_ - 1), rel=1e-5)


@pytest.mark.parametrize(("precision", "relative", "weight"), [(1, 4, 2 / 6), (0.05, 0.2, 21 / 25)])
def test_a_fixed_link(precision, relative, weight):
    output = analyse(
        likelihood={"normal": {"se": 2}},
        prior={**normal(10, 1), "link": {"precision": precision}},
        scenarios={"severe": {"estimate": 18}},
    )
    for (link,) in output["influence"]["links"], output["results"]["severe"]["borrowing"]["links"]:
        assert [link["relative_precision"], link["current_weight"]] == pytest.approx([relative, weight])
        assert link["exact"]
    assert output["results"]["severe"]["posterior"]["mean"] == pytest.approx(10 + 8 * weight)


def test_an_uncertain_link_is_taken_at_its_median_and_a_spike_is_followed():
    influence = analyse(
        hyperparameters={"kappa": {"gamma": {"shape": 2, "rate": 1}}},
        likelihood={"normal": {"se": 0.5}},
        prior={**normal(1.2, 0.3), "link": {"spike": 0.4, "precision": "kappa"}},
    )["influence"]
    variance = 0.09 + 1 / stats.gamma(2).median()
    assert influence["links"][0]["current_weight"] == pytest.approx(variance / (variance + 0.25))
    slab = stats.gamma(2).expect(lambda kappa: stats.norm.pdf(0, 1.2, np.sqrt(0.34 + 1 / kappa)))
    spike = 0.4 * stats.norm.pdf(0, 1.2, np.sqrt(0.34))
    (row,) = (row for row in influence["plausible"]["outcomes"] if row["outcome"] == 0)
    assert row["spike_weight"] == pytest.approx(spike / (spike + 0.6 * slab), rel=1e-6)
    assert row["historical_weight"] is None


def test_a_link_on_the_logit_scale_is_marked_as_approximate():
    (link,) = analyse(likelihood={"binomial": {"n": 50}}, prior={"beta": {"a": 40, "b": 60}, "link": {"sd": 0.3}})[
        "influence"
    ]["links"]
    history, noise = stats.loggamma(40).var() + stats.loggamma(60).var(), 1 / 20.5 + 1 / 30.5
    assert link["current_weight"] == pytest.approx((history + 0.09) / (history + 0.09 + noise), rel=1e-6)
    assert not link["exact"]


def test_real_data_leave_the_plan_as_it_was():
    spec = {
        "likelihood": {"logistic": {"treatment": {"n": 40}, "control": {"n": 40}, "approximation": "normal"}},
        "prior": robust(0.7, normal(0.6, 0.3), normal(0, 2)),
    }
    observed = {"treatment": {"events": 9, "n": 41}, "control": {"events": 7, "n": 38}}
    assert analyse(observed, **spec)["influence"] == analyse(**spec)["influence"]


@pytest.mark.parametrize(
    ("likelihood", "prior", "scenario"),
    [
        ({"binomial": {"n": 0}}, BETAS, {"events": 0}),
        ({"binomial": {"n": 1}}, BETAS, {"events": 1}),
        ({"binomial": {"n": 10**6}}, BETAS, {"events": 3, "n": 7}),
        ({"binomial": {"n": 9}}, robust(0.5, {"point": 0}, {"beta": {"a": 1, "b": 1}}), {"events": 0}),
        ({"normal": {"se": 1}}, robust(1, {"point": 2}, normal(0, 10)), {"estimate": 9}),
        ({"normal": {"se": 1}}, robust(0, normal(2, 1), {"cauchy": {"location": 0, "scale": 1}}), {"estimate": -2}),
        ({"normal": {"sd": 1, "n": 9}}, robust(0.5, normal(2, 1), normal(0, 3)), {"n": 0}),
        ({"normal": {"se": 1e-9}}, robust(0.5, normal(3e-9, 1e-9), normal(0, 1e-8)), {"estimate": 0}),
        (
            {"poisson": {"exposure": 0.1}},
            robust(0.5, *({"gamma": {"shape": a, "rate": a}} for a in (9, 0.001))),
            {"events": 0},
        ),
    ],
)
def test_edges_give_valid_json(likelihood, prior, scenario):
    output = analyse(likelihood=likelihood, prior=prior, scenarios={"edge": scenario})
    json.dumps(output, allow_nan=False)
    assert output["results"]["edge"]["borrowing"]["estimate"] == output["results"]["edge"]["posterior"]["mean"]
    if plausible := output["influence"]["plausible"]:
        assert sum(row["share"] for row in plausible["outcomes"]) == pytest.approx(1)
        assert len(plausible["outcomes"]) <= 45
