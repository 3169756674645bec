"""What is said of a prior and derived from it, in cases where a simpler sentence would be false."""

import pytest
from presentation.report.statements import (
    BORROWING,
    COUNTS,
    SIZED,
    UNSIZED,
    arms,
    beta,
    diagnostics,
    normal,
    printed,
    reported,
    robust,
)
from scipy import stats

import borrowspec

RATE = {"poisson": {"exposure": 10}}
LOGISTIC = {"treatment": {"n": 20}, "control": {"n": 20}}
PAIR = {"treatment": {"events": 12}, "control": {"events": 4}}


def power_prior(power, **history):
    return {"structure": {"use": "power_prior", "with": {"power": power, **history}}}


def test_a_power_that_depends_on_the_data_is_not_called_fixed(tmp_path):
    prior = power_prior("exp(-abs(data.estimate - 1))", estimate=1, se=1)
    text = reported(tmp_path, {"likelihood": UNSIZED, "prior": prior}, "model")
    assert "follows the structure *Power prior*" in text and "fixed" not in text


def test_a_log_normal_prior_has_no_negative_mean(tmp_path):
    spec = {"level": 0.8, "likelihood": RATE, "prior": {"log_normal": {"mean": -2, "sd": 0.5}}}
    text = reported(tmp_path, spec, "summary")
    assert "with mean −2 and sd 0.5 on the log scale." in text and "and an 80% interval" in text


def test_a_structures_input_is_no_mixture(tmp_path):
    inputs = {"historical": normal(1, 2), "precision": {"gamma": {"shape": 2, "rate": 1}}}
    spec = {"likelihood": UNSIZED, "prior": {"structure": {"use": "commensurate", "with": inputs}}}
    text = reported(tmp_path, spec, "summary")
    assert "The prior is a normal distribution with mean 1 and sd 2 for the historical effect;" in text
    assert "mixture" not in text and "component" not in text


def test_a_prior_that_only_shifts_borrows_neither_more_nor_less(tmp_path):
    spec = {"likelihood": COUNTS, "hyperparameters": {"m": beta(2, 8)}}
    spec |= {"prior": {"role": "historical", **beta("30 * m", "30 * (1 - m)")}}
    text = reported(tmp_path, spec, "results", {"events": 10, "n": 20})
    assert "a value at which the prior is wider." in text and "is borrowed" not in text


def test_a_bound_on_how_far_the_estimate_moves_is_rounded_up():
    """The data's share in the posterior mean is 0.01 ** 2 / (0.01 ** 2 + 1), about 0.01%."""
    spec = {"likelihood": UNSIZED, "prior": {"role": "historical", **normal(0, 0.01)}}
    assert "at most 0.1% of" in diagnostics(spec | {"scenarios": {"a": {"estimate": 5}}})["estimate_stays_near_history"]


def test_a_robust_mixture_may_hold_more_than_a_unit_of_information(tmp_path):
    inputs = {"informative": beta(30, 70), "historical_weight": 0.8, "protective_a": 5, "protective_b": 5}
    spec = {"likelihood": COUNTS, "prior": {"structure": {"use": "robust_mixture", "with": inputs}}}
    text = reported(tmp_path, spec, "model")
    assert "By default the protective component" in text and "unit-information" not in text


@pytest.mark.parametrize(("sd", "twice"), [("4 * data.se", False), ("1 + abs(data.estimate)", True)])
def test_only_a_prior_that_uses_the_outcome_uses_the_data_twice(tmp_path, sd, twice):
    spec = {"likelihood": UNSIZED, "prior": normal(0, sd)}
    assert ("used twice" in diagnostics(spec)["prior_depends_on_data"]) == twice
    assert ("used twice" in reported(tmp_path, spec, "derivation")) == twice


def test_data_in_a_hyperprior_enter_no_weight(tmp_path):
    spec = {"likelihood": UNSIZED, "hyperparameters": {"tau": {"half_normal": {"scale": "data.se"}}}}
    assert "enter the definition of the prior" in reported(tmp_path, spec | {"prior": normal(0, "tau")}, "derivation")
    spec = {"likelihood": UNSIZED, "prior": robust(normal(0, 1), normal(0, 9), "expit(data.estimate)")}
    assert "enter the weights of components 1 and 2" in reported(tmp_path, spec, "derivation")


def test_one_arms_prior_depends_on_the_data_and_the_other_has_a_size(tmp_path):
    spec = arms((SIZED, normal(0, 2)), (SIZED, normal("data.estimate", 2)))
    text = reported(tmp_path, spec, "summary,model,derivation,influence")
    assert r"The control arm’s prior depends on the current data, so $\theta$ has no prior interval." in text
    assert "effective sample size is 4 patients in the treatment arm" in text and "| treatment | 4 |" in text
    assert "no effective sample size" not in text and "induced prior" not in text


def test_arms_keep_their_own_units_and_sizes(tmp_path, capsys):
    eyes = {"binomial": {"n": 20, "unit": "eyes"}}
    spec = arms((eyes, beta(1, 1)), (COUNTS, beta(3, 7)))
    assert "in eyes on treatment and patients on control." in reported(tmp_path, spec, "influence")
    assert "Effective sample size (eyes v patients)" in printed(capsys, tmp_path, "analyze", spec)
    spec = arms((UNSIZED, normal(0, 2)), (SIZED, normal(0, 2)))
    assert "is given for the treatment arm:" in diagnostics(spec)["no_ess"]


def test_patients_are_borrowed_by_the_arm_that_counts_them(tmp_path):
    text = reported(tmp_path, arms((SIZED, robust(normal(0, 1), normal(0, 9))), (UNSIZED, normal(0, 9))), "influence")
    assert "an arm of size $n$ borrows" in text and "the information borrowed" not in text


def test_a_comparator_with_the_same_prior_measures_nothing(tmp_path):
    spec = {"constants": {"w": 0}, "likelihood": SIZED, "prior": robust(normal(0, 1), normal(0, 9), "w")}
    text = reported(tmp_path, spec | {"alternatives": {"no_borrowing": {"constants": {"w": 0}}}}, "influence")
    assert "has the same prior here" in text and "Borrowing is measured against" not in text


def test_extremes_of_borrowing_are_those_of_the_listed_outcomes(tmp_path, capsys):
    spec = {"likelihood": SIZED, "prior": robust(normal(100, 1), normal(0, 90))}
    assert "Among these outcomes, most is borrowed after" in reported(tmp_path, spec, "influence")
    # No effect lies far outside the grid, and counts for the extremes all the same.
    assert "in steps of 0.5, and 0 " in printed(capsys, tmp_path, "analyze", spec)


def test_a_truncated_link_gives_no_exact_weighted_average(tmp_path):
    linked = normal(0, 1) | {"link": {"sd": 1}}
    spec = {"likelihood": UNSIZED, "prior": robust(linked, normal(0, 9))}
    text = reported(tmp_path, spec, "influence")
    assert "the posterior mean within the linked part" in text and "approximation" not in text
    spec["prior"] |= {"truncate": [0, "inf"]}
    assert "Here this is a normal approximation" in reported(tmp_path, spec, "influence")


def test_components_too_many_to_draw_are_not_in_the_caption(tmp_path):
    components = {f"c{i}": {"weight": "1/6", **normal(i, 1)} for i in range(6)}
    text = reported(tmp_path, {"likelihood": UNSIZED, "prior": {"components": components}}, "model")
    assert "**Figure 1.** The prior." in text


def test_two_arms_without_scenarios_have_a_contrast_to_compute(tmp_path):
    closed = "Every posterior has a closed form."
    assert closed not in reported(tmp_path, arms((COUNTS, beta(1, 1)), (COUNTS, beta(1, 1))), "computation")
    assert closed in reported(tmp_path, arms((SIZED, normal(0, 1)), (SIZED, normal(0, 1))), "computation")


def test_a_known_heterogeneity_is_not_integrated_over(tmp_path):
    studies = [{"study": "A", "estimate": 1, "se": 2}, {"study": "B", "estimate": 2, "se": 1}]
    prior = {"meta_analysis": {"studies": studies, "mean": "flat", "heterogeneity": {"point": 1}}}
    likelihood = {"logistic": LOGISTIC | {"approximation": "normal"}}
    text = reported(tmp_path, {"likelihood": likelihood, "prior": prior}, "model,computation")
    assert "between-study sd" not in text and "data like the current" not in text


def test_an_alternative_with_another_likelihood_gets_its_own_rule(tmp_path):
    other = {"likelihood": RATE, "prior": {"gamma": {"shape": 1, "rate": 1}}}
    text = reported(
        tmp_path, {"likelihood": COUNTS, "prior": beta(1, 1), "alternatives": {"rate": other}}, "derivation"
    )
    assert "Recognising the beta kernel" in text and "Recognising the gamma kernel" in text


def test_an_alternative_with_another_density_is_not_the_same_model(tmp_path):
    main, other = (
        {"density": {"variable": "x", "formula": f"exp(-x^{power})", "lower": -9, "upper": 9}} for power in (2, 4)
    )
    text = reported(tmp_path, {"likelihood": UNSIZED, "prior": main, "alternatives": {"b": {"prior": other}}}, "model")
    assert "x^{4}" in text.replace(r"\theta", "x") and "the same as the main model" not in text


def test_a_weight_of_one_cannot_rise(tmp_path):
    spec = {
        "likelihood": UNSIZED,
        "prior": robust(normal(0, 1), normal(0, 9), 1),
        "scenarios": {"far": {"estimate": 9}},
    }
    assert "A weight other than 0 or 1 rises exactly when" in reported(tmp_path, spec, "derivation")
    assert "every component of the prior that has any weight" in diagnostics(spec, "far")["tail_under_every_component"]


def test_nor_can_a_weight_of_one_that_is_a_sum(tmp_path):
    spiked = normal(0, 1) | {"link": {"sd": 1, "spike": 0.3}}
    spec = {"likelihood": UNSIZED, "prior": robust(spiked, normal(0, 9), 1), "scenarios": {"a": {"estimate": 1}}}
    text = reported(tmp_path, spec, "results")
    assert "is 1 before these data are weighed, and 1 after" in text and "Borrowing rises" not in text


def test_an_estimated_hyperparameter_is_not_averaged_out(tmp_path):
    hyperparameters = {"m": {"maximize": {"lower": 0, "upper": 5}}, "tau": {"half_normal": {"scale": 1}}}
    spec = {"likelihood": UNSIZED, "hyperparameters": hyperparameters, "prior": normal("m", "tau")}
    text = reported(tmp_path, spec, "derivation")
    assert "is held at its estimate" in text and "averaged out" not in text


def test_a_weight_just_short_of_one_is_not_printed_as_one():
    spec = {"likelihood": UNSIZED, "prior": robust(normal(0, 1), normal(0, 9), 0.99999)}
    message = diagnostics(spec | {"scenarios": {"a": {"estimate": 4}}}, "a")["history_outweighs_data"]
    assert "its prior weight of 0.99999 decides" in message


def test_odds_of_zero_are_not_called_infinite():
    spec = {"likelihood": COUNTS, "prior": robust({"point": 0}, beta(1, 1)), "scenarios": {"a": {"events": 3}}}
    output = borrowspec.load({"borrowspec": 1, **spec}).analyze()["results"]["a"]
    assert output["components"]["history"]["posterior_odds"] == 0
    assert all("or their logs" in item["message"] for item in output["diagnostics"] if item["code"] == "beyond_float")


def test_sparse_cells_name_the_probability_that_they_give():
    spec = {"likelihood": {"logistic": LOGISTIC | {"approximation": "normal"}}, "prior": normal(0, 3)}
    message = diagnostics(spec | {"success": ["P(theta < 0) < 0.025"], "scenarios": {"a": PAIR}}, "a")["sparse_cells"]
    assert message.count("P(theta < 0) 0.0") == 2 and "claim" not in message


def test_the_terminal_tells_an_estimate_from_a_posterior(tmp_path, capsys):
    hyperparameters = {"s": {"maximize": {"lower": 0.1, "upper": 5}}, "tau": {"half_normal": {"scale": 9}}}
    spec = {
        "likelihood": UNSIZED,
        "hyperparameters": hyperparameters,
        "prior": robust(normal(0, "s"), normal(0, "tau")),
    }
    text = printed(capsys, tmp_path, "analyze", spec | {"scenarios": {"a": {"estimate": 2}}})
    assert "s has no prior: its row is its estimate" in text and "of tau is given a component that uses it" in text


IMPROPER = {
    "flat mean": (SIZED, "flat", {"estimate": 3}, "is flat, and so improper", stats.norm(3, 1)),
    "power of 0": (SIZED, power_prior("w", estimate=9, se=1), {"estimate": 3}, "is flat, and so", stats.norm(3, 1)),
    "flat logit": (COUNTS, "flat", {"events": 6}, "is flat on the logit scale", stats.beta(6, 14)),
    "flat log": (RATE, "flat", {"events": 6}, "is flat on the log scale", stats.gamma(6, scale=0.1)),
    "Jeffreys": (RATE, power_prior("w", events=9, exposure=9), {"events": 6}, "improper", stats.gamma(6.5, scale=0.1)),
}
NOT_OF_IMPROPER = ("prior predictive of the data is", "depends on the current data", "prior alone meets", "— to —", "∞")


def improper_spec(kind, two_arms):
    likelihood, prior, data, *_ = IMPROPER[kind]
    spec = {"likelihood": likelihood, "prior": prior, "scenarios": {"a": data}}
    if two_arms:
        proper = {"normal": normal(0, 2), "binomial": beta(2, 2), "poisson": {"gamma": {"shape": 2, "rate": 2}}}
        spec = arms((likelihood, prior), (likelihood, proper[next(iter(likelihood))]))
        spec["scenarios"] = {"a": {"treatment": data, "control": data}}
    return spec | {"success": ["P(theta > 0.1) > 0.9"]} | ({} if prior == "flat" else {"constants": {"w": 0}})


@pytest.mark.parametrize("two_arms", [False, True], ids=["one arm", "two arms"])
@pytest.mark.parametrize("kind", IMPROPER)
def test_an_improper_prior_has_a_posterior_and_nothing_before_it(tmp_path, capsys, kind, two_arms):
    spec, (*_, said, posterior) = improper_spec(kind, two_arms), IMPROPER[kind]
    text = reported(tmp_path, spec)
    assert said in text and "so the data have no prior predictive" in text and "which is improper" in text
    assert f"{posterior.ppf(0.025):.4g}" in text and r"\infty," not in text and r"\infty\right" not in text
    for output in (text, *(printed(capsys, tmp_path, name, spec) for name in ("check", "analyze"))):
        assert "improper" in output and not any(false in output for false in (*NOT_OF_IMPROPER, "- to -"))


def test_the_derivation_of_an_improper_prior_is_the_posterior_that_is_reported():
    derivation = borrowspec.load({"borrowspec": 1, **improper_spec("Jeffreys", False)}).derivation
    assert [step.name for step in derivation.working] == ["improper", "posterior_predictive"]
    shape, rate = (equation.rhs for equation in derivation["improper"].equations[2:4])
    values = {"w": 0, "data.events": 6, "data.exposure": 10}
    assert [float(side.subs({s: values[s.name] for s in side.free_symbols})) for side in (shape, rate)] == [6.5, 10]


def test_a_flat_log_odds_ratio_is_updated_by_an_integral(tmp_path):
    spec = {"likelihood": {"logistic": LOGISTIC | {"intercept": normal(0, 2)}}, "prior": "flat"}
    text = reported(tmp_path, spec | {"scenarios": {"a": PAIR}})
    assert r"L\left(\theta\right)}{\int p\left(\theta\right) \, L\left(\theta\right)" in text
    assert not any(false in text for false in (*NOT_OF_IMPROPER, "The reason to borrow"))


def test_a_flat_alternative_and_a_flat_amendment(tmp_path, capsys):
    assert "The prior is flat, and so improper." in reported(tmp_path, BORROWING, "model")
    old, new = ({"likelihood": UNSIZED, "prior": prior} for prior in ("flat", normal(1, 2)))
    changes = printed(capsys, tmp_path, "diff", old, new)
    assert "was flat, and so improper; is now a normal distribution with mean 1 and sd 2" in changes
