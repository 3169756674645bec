"""Flat priors, and a power of 0, against the posteriors that they have in closed form."""

import numpy as np
import pytest
from numeric_specs import result_of, spec_of
from pytest import approx
from scipy import integrate, special, stats
from typed_specs import BINOMIAL, NORMAL, POISSON, problems, saved

import borrowspec


def power_prior(power, **history):
    return {"structure": {"use": "power_prior", "with": {"power": power, **history}}}


CLOSED_FORMS = {
    "flat mean": ("flat", {"normal": {"sd": 10, "n": 25}}, {"estimate": 3}, stats.norm(3, 2)),
    "flat logit": ("flat", {"binomial": {"n": 20}}, {"events": 5}, stats.beta(5, 15)),
    "flat log": ({"flat": True}, {"poisson": {"exposure": 8}}, {"events": 3}, stats.gamma(3, scale=1 / 8)),
    "power of 0, mean": (power_prior(0, estimate=32, se=0.6), {"normal": {"se": 2}}, {"estimate": 3}, stats.norm(3, 2)),
    "power of 0, rate": (
        power_prior(0, events=40, exposure=100),
        {"poisson": {"exposure": 8}},
        {"events": 0},
        stats.gamma(0.5, scale=1 / 8),
    ),
}


@pytest.mark.parametrize(("prior", "likelihood", "data", "expected"), CLOSED_FORMS.values(), ids=CLOSED_FORMS)
def test_the_posterior_is_exact_and_the_prior_has_no_numbers(prior, likelihood, data, expected):
    spec = spec_of(prior=prior, likelihood=likelihood, success=["P(theta > 0.2) > 0.9"], scenarios={"only": data})
    output = borrowspec.load(spec).analyze().to_dict()
    result = output["results"]["only"]
    summary = [result["posterior"][key] for key in ("mean", "sd", "lower", "upper")]
    assert summary == approx([expected.mean(), expected.std(), *expected.interval(0.95)], rel=1e-8)
    assert result["criteria"][0]["probability"] == approx(expected.sf(0.2), abs=1e-10)
    assert [result["log_predictive"], result["conflict"]] == [None, None]
    assert [output["prior"][key] for key in ("mean", "variance", "median", "lower")] == [None] * 4
    assert output["prior"]["criteria"][0]["probability"] is None
    assert "improper_prior" in [note["code"] for note in output["diagnostics"]]


def test_a_power_varies_from_0_to_1():
    spec = spec_of(
        constants={"a0": 0.5},
        likelihood={"normal": {"se": 1}},
        prior=power_prior("a0", estimate=3, se=0.5),
        success=["P(theta > 0) > 0.975"],
        scenarios={"only": {"estimate": 1}},
        sensitivity={"a0": {"from": 0, "to": 1, "steps": 3}},
        alternatives={"no_borrowing": {"constants": {"a0": 0}}},
    )
    output = borrowspec.load(spec).analyze()
    means = [point["results"]["only"]["posterior"]["mean"] for point in output["sensitivity"]["a0"]]
    assert means == approx([1, 7 / 3, 13 / 5])
    (tipping,) = output["results"]["only"]["tipping"]["a0"]
    assert (1 + 12 * tipping) / np.sqrt(1 + 4 * tipping) == approx(stats.norm.ppf(0.975))
    assert output["results"]["only"]["borrowing"]["gain"] == approx(2)


def test_a_power_that_the_data_set_to_0_in_some_rows():
    prior = power_prior("max(0, min(1, data.estimate - 1))", estimate=4, se=1)
    model = borrowspec.load(spec_of(likelihood={"normal": {"se": 1}}, prior=prior))
    assert model.posterior(estimate=[0.5, 2]).mean() == approx([0.5, 3])


def test_two_flat_arms_give_the_z_test():
    arm = {"likelihood": {"normal": {"sd": 10, "n": 50}}, "prior": "flat"}
    design = {"truth": {"theta": [0, 4], "control": 1}}
    spec = spec_of(arms={"treatment": arm, "control": arm}, success=["P(theta > 0) > 0.975"], design=design)
    model = borrowspec.load(spec)
    power = stats.norm.sf(stats.norm.ppf(0.975) - np.array([0, 2]))
    assert [point["success"] for point in model.design()["points"]] == approx(power, abs=1e-7)
    assert model.analyze()["prior"]["mean"] is None
    with pytest.raises(borrowspec.SpecError, match="improper"):
        model.prior_of("control")


def test_a_flat_log_odds_ratio():
    """The treatment's log odds are then flat, so they are independent of the control's after the data."""
    logistic = {"treatment": {"n": 20}, "control": {"n": 20}, "intercept": {"normal": {"mean": 0, "sd": 2}}}
    data = {"treatment": {"events": 12}, "control": {"events": 0}}
    result = result_of(spec_of(likelihood={"logistic": logistic}, prior="flat"), data)
    odds = np.linspace(-25, 10, 20001)
    weights = stats.norm.pdf(odds, 0, 2) * special.expit(-odds) ** 20
    control = integrate.trapezoid(odds * weights) / integrate.trapezoid(weights)
    assert result["posterior"]["mean"] == approx(special.digamma(12) - special.digamma(8) - control, abs=1e-7)


POWER = "structure: {use: power_prior, with: {power: 0, estimate: 1, se: 1}}"
REFUSED = {
    "a component": (f"{NORMAL}prior:\n  components:\n    a: {{weight: 0.5, point: 0}}\n    b: flat\n", 6),
    "a link": (f"{NORMAL}prior: {{flat: true, link: {{sd: 1}}}}\n", 3),
    "a hyperprior": (f"{NORMAL}prior: {{normal: {{mean: m, sd: 1}}}}\nhyperparameters: {{m: flat}}\n", 4),
    "a design prior": (
        f"{NORMAL}prior: flat\nsuccess: P(theta > 0) > 0.9\ndesign: {{priors: {{a: {{theta: flat}}}}}}\n",
        5,
    ),
    "no events": (f"{POISSON}prior: flat\nscenarios:\n  none: {{events: 0}}\n", 5),
    "only events": (f"{BINOMIAL}prior: flat\nscenarios:\n  all: {{events: 20}}\n", 5),
    "no patients": (f"{BINOMIAL}prior: flat\nscenarios:\n  nobody: {{n: 0}}\n", 5),
}


@pytest.mark.parametrize(("text", "line"), REFUSED.values(), ids=REFUSED)
def test_where_it_cannot_stand_it_is_refused(text, line, tmp_path):
    (problem,) = problems(saved(tmp_path, text))
    assert (problem.at.line, "improper" in problem.message) == (line, True)


def test_a_power_of_0_is_refused_in_a_mixture(tmp_path):
    text = f"{NORMAL}prior:\n  components:\n    a: {{weight: 0.5, point: 0}}\n    b: {{{POWER}}}\n"
    (problem,) = problems(saved(tmp_path, text))
    assert "improper" in problem.message and "spec.yaml:6" in str(problem)


def test_a_design_that_can_leave_the_posterior_improper_is_refused():
    spec = spec_of(likelihood={"binomial": {"n": 20}}, prior="flat", design={"truth": {"theta": 0.2}})
    with pytest.raises(borrowspec.SpecError, match="events = 0"):
        borrowspec.load(spec).design()


def test_a_flat_prior_with_covariates_is_the_limit_of_a_wide_one(tmp_path):
    rows = [f"{i % 2},{int(i % 3 == 0)},{i % 5}" for i in range(20)]
    (tmp_path / "patients.csv").write_text("\n".join(["treatment,outcome,age", *rows]))
    standard = {"normal": {"mean": 0, "sd": 1}}
    regression = {"treatment": {"n": 10}, "control": {"n": 10}, "intercept": standard, "covariates": {"age": standard}}
    scenarios = {"one": {"patients": str(tmp_path / "patients.csv")}}

    def mean(prior):
        spec = {"borrowspec": 1, "likelihood": {"logistic": regression}, "prior": prior, "scenarios": scenarios}
        return borrowspec.load(spec).analyze()["results"]["one"]["posterior"]["mean"]

    assert mean("flat") == approx(mean({"normal": {"mean": 0, "sd": 1000}}), abs=1e-3)
