"""The analysis of several arms, against closed forms, brute force and the same arms analysed two at a time."""

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, stats

import borrowspec

UNIFORM = {"beta": {"a": 1, "b": 1}}
ROBUST = {
    "components": {
        "history": {"role": "historical", "weight": "w", "beta": {"a": 12, "b": 36}},
        "vague": {"role": "protective", **UNIFORM},
    }
}


def several(arms, data, benefit="higher", contrast="difference", **changes):
    parameter = {"name": "delta", "contrast": contrast, **({"benefit": benefit} if benefit else {})}
    return {"borrowspec": 1, "parameter": parameter, "arms": arms, "scenarios": {"seen": data}, **changes}


def binomial(n, prior=UNIFORM):
    return {"likelihood": {"binomial": {"n": n}}, "prior": prior}


def doses(data, **changes):
    arms = {"control": binomial(20, ROBUST), "low": binomial(30), "high": binomial(50)}
    return several(arms, data, **{"constants": {"w": 0.8}, "success": "P(delta > 0) > 0.9", **changes})


def events(*counts):
    return {name: {"events": count} for name, count in zip(["control", "low", "high"], counts, strict=True)}


def seen(spec):
    return borrowspec.load(spec).analyze()["results"]["seen"]


def best(result):
    return [arm["best"] for arm in result["arms"].values()]


def test_each_comparison_is_that_of_two_arms():
    spec = doses(events(8, 14, 30), sensitivity={"w": [0, 0.5, 1]}, alternatives={"light": {"constants": {"w": 0.1}}})
    whole = borrowspec.load(spec).analyze().to_dict()
    result, predictives = whole["results"]["seen"], []
    for name in ("low", "high"):
        pair = {"treatment": name, "control": "control"}
        arms, data = ({key: of[own] for key, own in pair.items()} for of in (spec["arms"], spec["scenarios"]["seen"]))
        two = borrowspec.load({**spec, "arms": arms, "scenarios": {"seen": data}}).analyze().to_dict()
        alone = two["results"]["seen"]
        for key in ("posterior", "criteria", "success", "borrowing", "tipping"):
            assert result["comparisons"][name][key] == alone[key]
        assert result["arms"]["control"]["borrowing"] == alone["arms"]["control"]["borrowing"]
        assert whole["influence"] == two["influence"]
        assert whole["comparisons"][name]["prior"] == two["prior"]
        for pick in (lambda out: out["sensitivity"]["w"][1], lambda out: out["alternatives"]["light"]):
            assert (
                pick(whole)["results"]["seen"]["comparisons"][name]["criteria"]
                == pick(two)["results"]["seen"]["criteria"]
            )
        predictives.append(alone["arms"]["treatment"]["log_predictive"])
    assert result["comparisons"]["low"]["tipping"]["w"]
    assert result["log_predictive"] == approx(sum(predictives) + alone["arms"]["control"]["log_predictive"])


@pytest.mark.parametrize(("benefit", "contrast"), [("higher", "odds_ratio"), ("lower", "ratio")])
def test_arms_that_tie_share_the_chance_of_being_best(benefit, contrast):
    """Every arm has a spike at 0.3. Each choice of spikes and slabs is integrated by itself."""
    prior = {"components": {"spike": {"weight": 0.5, "point": 0.3}, "slab": UNIFORM}}
    counts = [3, 2, 5]
    result = seen(several(dict.fromkeys(events(*counts), binomial(10, prior)), events(*counts), benefit, contrast))
    spikes = [1 / (1 + 1 / 11 / stats.binom.pmf(count, 10, 0.3)) for count in counts]
    slabs = [stats.beta(1 + count, 11 - count) for count in counts]
    worse = [slab.cdf if benefit == "higher" else slab.sf for slab in slabs]
    expected = np.zeros(3)
    for on_spike in np.ndindex(2, 2, 2):
        chance = np.prod([spike if on else 1 - spike for spike, on in zip(spikes, on_spike, strict=True)])
        free = [arm for arm in range(3) if not on_spike[arm]]
        ends = (0, 1) if len(free) == 3 else (0.3, 1) if benefit == "higher" else (0, 0.3)
        for arm in range(3):
            rivals = [worse[other] for other in free if other != arm]
            if on_spike[arm]:
                expected[arm] += chance * np.prod([rival(0.3) for rival in rivals]) / sum(on_spike)
            else:
                expected[arm] += chance * slabs[arm].expect(
                    lambda p, rivals=rivals: np.prod([rival(p) for rival in rivals]), lb=ends[0], ub=ends[1]
                )
    assert best(result) == approx(expected, abs=1e-8)


def test_no_arm_is_best_without_a_direction():
    assert best(seen(several(dict.fromkeys(events(1, 2, 3), binomial(9)), events(1, 2, 3), None))) == [None] * 3


SIZES, MEANS, SDS = np.array([6, 4, 9]), np.array([1.0, 2.5, 2.0]), np.array([1.2, 2.0, 0.9])
SAMPLES = {
    name: {"estimate": mean, "sd": sd}
    for name, mean, sd in zip(events(0, 0, 0), MEANS.tolist(), SDS.tolist(), strict=True)
}


def samples(sds, priors=("flat",) * 3, **changes):
    arms = {
        name: {"likelihood": {"normal": {"n": n, "sd": sd}}, "prior": prior}
        for name, n, sd, prior in zip(SAMPLES, SIZES.tolist(), sds, priors, strict=True)
    }
    hyperparameters = dict.fromkeys(sds, "reference")
    return several(arms, SAMPLES, **{"hyperparameters": hyperparameters, "success": "P(delta > 0) > 0.9", **changes})


def test_one_sd_gives_the_pooled_t_statistics():
    model = borrowspec.load(samples("sss"))
    result = model.analyze()["results"]["seen"]
    variance = (SIZES - 1) @ SDS**2 / 16
    for arm, name in ((1, "low"), (2, "high")):
        expected = stats.t(16, MEANS[arm] - MEANS[0], np.sqrt(variance * (1 / SIZES[arm] + 1 / SIZES[0])))
        assert result["comparisons"][name]["criteria"][0]["probability"] == approx(expected.sf(0), abs=1e-8)
        assert result["comparisons"][name]["posterior"]["upper"] == approx(expected.ppf(0.975), abs=1e-6)
    assert result["hyperparameters"]["s"]["median"] == approx(np.sqrt(16 * variance / stats.chi2.median(16)))
    shape = variance * (np.diag(1 / SIZES[1:]) + 1 / SIZES[0])
    density = stats.multivariate_t(MEANS[1:] - MEANS[0], shape, 16).pdf
    nodes, weights = np.polynomial.legendre.leggauss(150)
    grid = np.stack(np.meshgrid(*[6 * (nodes - 1)] * 2), -1)
    assert best(result)[0] == approx(36 * weights @ density(grid) @ weights, abs=1e-8)

    # Only the third arm's data vary here, and they move the comparison of the other two.
    sds = np.array([0.9, 3.0])
    varied = model.posterior(comparison="low", **{**SAMPLES, "high": {"estimate": 2, "sd": sds}})
    variances = (5 * 1.2**2 + 3 * 2**2 + 8 * sds**2) / 16
    assert varied.sf(0) == approx(stats.t.cdf(1.5 / np.sqrt(variances * (1 / 4 + 1 / 6)), 16), abs=1e-8)


def test_two_doses_may_share_an_sd_that_the_control_lacks():
    result = seen(samples("stt"))
    control = stats.t(5, 1, 1.2 / np.sqrt(6))
    variance = (SIZES[1:] - 1) @ SDS[1:] ** 2 / 11
    low = stats.t(11, 2.5, np.sqrt(variance / 4))
    assert result["comparisons"]["low"]["criteria"][0]["probability"] == approx(control.expect(low.sf), abs=1e-7)
    sds = np.sqrt(11 * variance / stats.chi2.ppf((np.arange(20_000) + 0.5) / 20_000, 11))

    def both_below(x):
        return np.mean(stats.norm.cdf(x, 2.5, sds / 2) * stats.norm.cdf(x, 2, sds / 3))

    assert best(result)[0] == approx(
        integrate.quad(lambda x: control.pdf(x) * both_below(x), -5, 60, points=[1, 3])[0], abs=1e-6
    )


def test_a_prior_of_a_third_arm_tips_a_comparison_through_the_sd():
    priors = ["flat", "flat", {"normal": {"mean": "m", "sd": 0.2}}]
    spec = samples("sss", priors, constants={"m": 2}, sensitivity={"m": [-3, 7]})
    points = seen(spec)["comparisons"]["low"]["tipping"]["m"]
    assert len(points) == 2 and sum(points) == approx(4, abs=1e-5)
    model = borrowspec.load(spec, constants={"m": points[0]})
    assert model.posterior(comparison="low", **SAMPLES).sf(0) == approx(0.9, abs=1e-6)


LOOKS = [{"fraction": [0.3, 0.6], "success": "P(delta > 0) > 0.99", "futility": "P(delta > 0) < look.fraction / 2"}]


def test_the_fraction_of_a_look_counts_every_arm():
    data = {"look": 1, "control": {"events": 2, "n": 6}, "low": {"events": 0, "n": 9}, "high": {"events": 9, "n": 18}}
    result = seen(doses(data, looks=LOOKS))
    assert [each["look"]["fraction"] for each in result["comparisons"].values()] == approx([0.33, 0.33])
    assert [each["decision"] for each in result["comparisons"].values()] == ["stop", "continue"]
    assert (result["success"], result["decision"]) == (None, "continue")


@pytest.mark.parametrize(
    ("stopped", "count", "overall"),
    [("futility", 0, (None, "stop")), ("success", 0, (True, "go")), ("success", 11, (True, "continue"))],
)
def test_an_arm_that_has_stopped_is_not_judged_again(stopped, count, overall):
    low = {"events": 9, "n": 9, "stopped": stopped}
    data = {"look": 2, "control": {"events": 3, "n": 12}, "low": low, "high": {"events": count, "n": 30}}
    result = seen(doses(data, looks=LOOKS))
    assert (result["success"], result["decision"]) == overall
    assert result["comparisons"]["low"]["criteria"] == [{"probability": None, "met": None}]
    assert result["comparisons"]["high"]["look"]["fraction"] == approx(0.6)
    assert {each["code"] for each in result["diagnostics"]} == {"no_ess"}


def test_interim_data_predict_each_comparison():
    data = {"control": {"events": 2, "n": 8}, "low": {"events": 5, "n": 10}, "high": {"events": 4, "n": 20}}
    spec = doses({"interim": True, **data})
    result = seen(spec)
    spec["arms"] = {"control": spec["arms"]["control"], "treatment": spec["arms"]["high"]}
    spec["scenarios"] = {"seen": {"interim": True, "control": data["control"], "treatment": data["high"]}}
    assert result["comparisons"]["high"]["predictive_success"] == seen(spec)["predictive_success"]
    assert result["success"] is None


def test_diagnostics_name_the_arms_and_come_once():
    data = {**events(11, 9, 0), "high": {"events": 60, "n": 100}}
    messages = [each["message"] for each in seen(doses(data, constants={"w": 0.99}))["diagnostics"]]
    assert sum(message.startswith("In the control arm") for message in messages) == 1
    assert sum("100 on high against a planned 50" in message for message in messages) == 1
    assert not any("on treatment" in message or "treatment arm" in message for message in messages)


def test_python_names_an_arm_or_a_comparison():
    model = borrowspec.load(doses(events(5, 9, 20)))
    assert model.prior_of("control").mean() == approx(0.3)
    assert model.prior_of(comparison="high").mean() == approx(0.2)
    data = events(5, np.arange(3)[:, None], np.arange(4))
    assert model.posterior(arm="low", **data).mean() == approx(
        np.broadcast_to((np.arange(3)[:, None] + 1) / 32, (3, 4))
    )
    for call, message in (
        (lambda: model.prior, "'low' or 'high'"),
        (lambda: model.prior_of("treatment"), "no arm 'treatment'"),
        (lambda: model.posterior(comparison="low", control={"events": 1}, low={"events": 1}), "every arm"),
    ):
        with pytest.raises(borrowspec.SpecError, match=message):
            call()


def test_a_missing_number_is_put_down_to_the_arm_that_lacks_it():
    prior = {"components": {"none": {"weight": 0.5, "point": 0}, "some": UNIFORM}}
    result = seen(several(dict.fromkeys(events(1, 0, 0), binomial(10, prior)), events(1, 0, 0)))
    odds = [each["message"] for each in result["diagnostics"] if each["fields"].get("kind") == "odds"]
    assert odds and all(message.startswith("For control: ") for message in odds)


def test_a_look_of_a_survival_trial_counts_the_events_of_every_arm():
    arm = {
        "likelihood": {"exponential": {"n": 30, "accrual": 5, "follow_up": 5}},
        "prior": {"gamma": {"shape": 1, "rate": 1}},
    }
    data = {name: {**entry, "exposure": 50} for name, entry in events(14, 6, 10).items()}
    looks = [{"size": 32, "futility": "P(delta < 1) < look.fraction"}]
    changes = {"success": "P(delta < 1) > 0.9", "looks": looks, "design": {"events": 75}}
    result = seen(several(dict.fromkeys(data, arm), {"look": 1, **data}, "lower", "ratio", **changes))
    assert result["comparisons"]["low"]["look"]["fraction"] == approx(0.4)
    assert not any(each["code"].startswith("look_") for each in result["diagnostics"])
