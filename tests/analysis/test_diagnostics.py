"""Each diagnostic fires with the right number where it should, and stays quiet beside that."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import expit

import borrowspec
from borrowspec.analysis.diagnostics import WARNINGS

SE = {"normal": {"se": 1}}
FLAT = {"beta": {"a": 1, "b": 1}}


def said(data=None, **spec):
    """The messages by their code, of the model and of one scenario."""
    output = borrowspec.load({"borrowspec": 1, **spec} | ({"scenarios": {"trial": data}} if data else {})).analyze()
    notes = output["diagnostics"] + (output["results"]["trial"]["diagnostics"] if data else [])
    return {note["code"]: note["message"] for note in notes if note["code"] in {*WARNINGS, "role_needed"}}


def normal(mean, sd):
    return {"normal": {"mean": mean, "sd": sd}}


def robust(weight, historical, protective):
    history = {"role": "historical", "weight": weight, **historical}
    return {"components": {"history": history, "vague": {"role": "protective", **protective}}}


def arms(treatment, control, n=40):
    return {
        name: {"likelihood": {"binomial": {"n": n}}, "prior": prior}
        for name, prior in (("treatment", treatment), ("control", control))
    }


def events(treatment, control):
    return {"treatment": {"events": treatment}, "control": {"events": control}}


def logistic(n, **how):
    return {"logistic": {"treatment": {"n": n}, "control": {"n": n}, **how}}


HISTORY = {"beta": {"a": 20, "b": 80}}


@pytest.mark.parametrize("estimate", [0.5, 2, 3, 7])
def test_a_sound_robust_mixture_raises_nothing(estimate):
    assert said({"estimate": estimate}, likelihood=SE, prior=robust(0.7, normal(2, 1), normal(0, 6))) == {}


@pytest.mark.parametrize("data", [events(20, 8), events(40, 10), events(0, 7), events(30, 20)])
def test_a_sound_two_arm_trial_raises_nothing(data):
    assert said(data, arms=arms(FLAT, robust(0.5, HISTORY, FLAT))) == {}


def test_a_tail_under_every_component():
    message = said({"estimate": 12}, likelihood=SE, prior=robust(0.5, normal(0, 1), normal(0, 4)))[
        "tail_under_every_component"
    ]
    assert f"{stats.norm.sf(12, 0, np.sqrt(17)):.4f}" in message


def test_no_events_under_a_flat_prior_are_no_surprise():
    assert "tail_under_every_component" not in said({"events": 0}, likelihood={"binomial": {"n": 900}}, prior=FLAT)


def test_a_tail_under_the_exact_logistic_likelihood():
    found = said(events(190, 20), likelihood=logistic(200, intercept=normal(0, 5)), prior=normal(0, 1))
    assert "by the normal approximation" in found["tail_under_every_component"]


@pytest.mark.parametrize(("weight", "size", "kept"), [(0.5, 100, None), (0.9, 1000, "0.8087"), (0.99, 100, "0.9801")])
def test_history_that_outweighs_the_data(weight, size, kept):
    prior = robust(weight, {"beta": {"mean": 0.4, "n": size}}, FLAT)
    found = said({"events": 0}, likelihood={"binomial": {"n": 5}}, prior=prior)
    assert set(found) == ({"history_outweighs_data", "estimate_stays_near_history"} if kept else set())
    assert not kept or kept in found["history_outweighs_data"]


def test_an_estimate_that_stays_near_history():
    found = said({"estimate": 3}, likelihood=SE, prior={"role": "historical", **normal(0, 1 / 3)})
    assert "10.0%" in found["estimate_stays_near_history"]


@pytest.mark.parametrize(
    ("likelihood", "historical", "protective", "worth"),
    [
        (SE, normal(0, 0.5), normal(0, 1.25), "64%"),
        ({"binomial": {"n": 40}}, HISTORY, {"beta": {"a": 10, "b": 10}}, "50%"),
        (
            {"poisson": {"exposure": 10}},
            {"gamma": {"shape": 50, "rate": 25}},
            {"gamma": {"shape": 8, "rate": 4}},
            "40%",
        ),
        ({"binomial": {"n": 4}}, HISTORY, FLAT, None),
        ({"normal": {"sd": 1, "n": 2}}, normal(0, 0.2), normal(0, 1), None),
    ],
)
def test_an_informative_protective_component(likelihood, historical, protective, worth):
    message = said(likelihood=likelihood, prior=robust(0.5, historical, protective)).get("protective_informative")
    assert worth in message if worth else message is None


def test_a_protective_component_too_wide_to_win():
    message = said(likelihood=SE, prior=robust(0.5, normal(0, 1), normal(0, 1e4)))["protective_too_wide"]
    estimate = float(re.search(r"estimate of ([\d.]+),", message)[1])
    wide, history = (stats.norm.pdf(estimate, 0, np.hypot(1, sd)) for sd in (1e4, 1))
    assert estimate > 3 * np.sqrt(2)
    assert f"{wide / (wide + history):.4f}" in message


def test_sparse_cells_get_the_exact_answer():
    spec = {
        "likelihood": logistic(20, approximation="normal"),
        "prior": normal(0.5, 1.5),
        "success": ["P(theta > 0) > 0.9"],
    }
    effect, intercept = np.linspace(-7, 10, 681), np.linspace(-14, 3, 341)[:, None]
    control = stats.norm.pdf(intercept, 0, 10) * stats.binom.pmf(1, 20, expit(intercept))
    posterior = (control * stats.binom.pmf(5, 20, expit(intercept + effect))).sum(0) * stats.norm.pdf(effect, 0.5, 1.5)
    mean = posterior @ effect / posterior.sum()
    result = borrowspec.load({"borrowspec": 1, **spec, "scenarios": {"a": events(5, 1)}}).analyze()["results"]["a"]
    assert result["exact"]["posterior"]["mean"] == pytest.approx(mean, abs=1e-6)
    assert f"gives an estimated ratio of {np.exp(mean):.4g}" in said(events(5, 1), **spec)["sparse_cells"]
    assert "sparse_cells" not in said(events(12, 5), **spec)


@pytest.mark.parametrize(
    ("hyperprior", "estimate", "end"),
    [
        ({"uniform": {"lower": 0.1, "upper": 1}}, 14, "upper end"),
        ({"uniform": {"lower": 0.1, "upper": 1}}, 1, None),
        ({"discrete": {"values": [0.1, 0.5, 2], "weights": [0.4, 0.4, 0.2]}}, 7, "upper end"),
        ({"discrete": {"values": [0.1, 0.5, 2], "weights": [0.4, 0.4, 0.2]}}, 0, None),
        ({"gamma": {"shape": 0.001, "rate": 0.001}}, 9, None),
        ({"maximize": {"lower": 0.1, "upper": 2}}, 0, "lower bound, 0.1"),
        ({"maximize": {"lower": 0.1, "upper": 2}}, 2, None),
    ],
)
def test_a_hyperparameter_at_a_boundary(hyperprior, estimate, end):
    prior = {**normal(0, 0.5), "link": {"precision" if "gamma" in hyperprior else "sd": "s"}}
    message = said({"estimate": estimate}, hyperparameters={"s": hyperprior}, likelihood=SE, prior=prior).get(
        "hyperparameter_at_boundary"
    )
    assert end in message if end else message is None


def test_a_prior_that_depends_on_the_data():
    assert "'data.se'" in said(likelihood=SE, prior=normal(0, "3 * data.se"))["prior_depends_on_data"]


def test_swapped_arms():
    spec = {"arms": arms(FLAT, robust(0.5, HISTORY, FLAT))}
    message = said(events(8, 22), **spec)["arms_swapped"]
    predictive = stats.betabinom(40, 20, 80)
    assert f"tail {min(predictive.cdf(8), predictive.sf(7)):.4f}" in message
    assert f"tail {predictive.sf(21):.2g}".replace("e-0", "e-") in message
    assert "arms_swapped" not in said(events(30, 22), **spec)


@pytest.mark.parametrize("how", [{"approximation": "normal"}, {"intercept": normal(0, 5)}])
def test_a_reversed_log_odds_ratio(how):
    spec = {"likelihood": logistic(100, **how), "prior": robust(0.5, normal(0.8, 0.2), normal(0, 2))}
    assert "arms_swapped" in said(events(30, 50), **spec)
    assert said(events(50, 30), **spec) == {}
    assert "arms_swapped" not in said(events(8, 50), **spec)


def test_one_source_in_two_parts():
    cited = {"source": "Smith 2019"}
    assert "2 parts" in said(arms=arms(FLAT | {"source": "smith  2019."}, HISTORY | cited))["source_used_twice"]
    assert "source_used_twice" not in said(arms=arms(FLAT, robust(0.5, HISTORY | cited, FLAT | cited)))
    protective = FLAT | cited | {"role": "protective"}
    assert "source_used_twice" not in said(arms=arms(protective, protective))


def test_a_verdict_that_a_small_change_of_weight_flips():
    def probability(weight):
        joint = np.array(
            [weight * stats.norm.pdf(1, 2, np.sqrt(1.25)), (1 - weight) * stats.norm.pdf(1, 0, np.sqrt(26))]
        )
        return joint @ stats.norm.sf(0, [1.8, 25 / 26], np.sqrt([0.2, 25 / 26])) / joint.sum()

    tipping = optimize.brentq(lambda weight: probability(weight) - 0.975, 0, 1)

    def at(weight):
        prior = robust(round(weight, 2), normal(2, 0.5), normal(0, 5))
        return said({"estimate": 1}, likelihood=SE, prior=prior, success=["P(theta > 0) > 0.975"]).get(
            "verdict_fragile"
        )

    assert f"succeed if the historical part had a prior weight of {np.ceil(1000 * tipping) / 1000:g} " in at(
        tipping - 0.03
    )
    assert f"not succeed if the historical part had a prior weight of {np.floor(1000 * tipping) / 1000:g} " in at(
        tipping + 0.03
    )
    assert at(tipping - 0.08) is None


def test_roles_are_asked_for_only_where_they_are_missed():
    unmarked = {"components": {"a": {"weight": 0.5, **HISTORY}, "b": FLAT}}
    assert "In the control arm" in said(arms=arms(FLAT, unmarked))["role_needed"]
    assert "role_needed" not in said(likelihood=SE, prior={**normal(0, 1), "link": {"sd": 1}})
    assert said(likelihood=SE, prior=normal(0, 1), alternatives={"no_borrowing": {"prior": normal(0, 99)}}) == {}
    assert said(likelihood=SE, prior={"role": "protective", **normal(0, 9)}) == {}


def test_an_adjusted_effect_is_conditional(tmp_path):
    random = np.random.default_rng(1)
    rows = [f"{i % 2},{random.integers(2)},{random.normal():.3f}" for i in range(40)]
    (tmp_path / "patients.csv").write_text("\n".join(["treatment,outcome,age", *rows]), encoding="utf-8")
    found = said(
        {"patients": str(tmp_path / "patients.csv")},
        likelihood=logistic(20, intercept=normal(0, 3), covariates={"age": normal(0, 1)}),
        prior=robust(0.5, normal(0.2, 0.5), normal(0, 3)),
        alternatives={"no_borrowing": {"prior": normal(0, 4)}},
    )
    assert list(found) == ["conditional_effect"]
    assert "'age'" in found["conditional_effect"]


def test_every_warning_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "diagnostics.md").read_text(encoding="utf-8")
    assert {code for code in WARNINGS if f"| `{code}` |" not in page} == set()
