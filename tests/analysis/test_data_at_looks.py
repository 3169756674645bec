"""Data at a look, against SciPy's conjugate distributions and sums over the patients to come."""

import numpy as np
import pytest
from numeric_specs import result_of, spec_of
from presentation.report.statements import arms, beta, normal, robust
from pytest import approx
from scipy import integrate, optimize, stats

import borrowspec

COUNTS = {"binomial": {"n": 40}}
LEE_LIU = spec_of(
    parameter={"name": "p", "benefit": "higher"},
    likelihood=COUNTS,
    prior=beta(0.6, 0.4),
    success=["P(p > 0.6) > 0.9"],
    looks=[
        {"size": [12, 23], "success": ["predictive_success > 0.95"], "futility": ["predictive_success < 0.1"]},
        {
            "fraction": 0.75,
            "success": ["P(p > 0.6) > 0.95", "mean(p) > 0.78"],
            "futility": ["P(p > 0.6) < 0.9 * look.fraction"],
        },
    ],
)
HISTORY, VAGUE = (12, 8), (1, 1)


def borrowing(look, weight=0.7, **more):
    prior = robust(beta(*HISTORY), beta(*VAGUE), weight)
    return spec_of(likelihood=COUNTS, prior=prior, success=["P(theta > 0.4) > 0.95"], looks=[look], **more)


def mixture(weight, events, n):
    """The posterior weights and shapes under `borrowing`."""
    joint = np.array([weight, 1 - weight]) * [stats.betabinom.pmf(events, n, *shapes) for shapes in (HISTORY, VAGUE)]
    return joint / joint.sum(), [(a + events, b + n - events) for a, b in (HISTORY, VAGUE)]


def tail(weight, events, n, bound=0.4):
    weights, shapes = mixture(weight, events, n)
    return weights @ [stats.beta.sf(bound, *pair) for pair in shapes]


def mean(weight, events, n):
    weights, shapes = mixture(weight, events, n)
    return weights @ [stats.beta.mean(*pair) for pair in shapes]


def forecast(weight, events, n):
    weights, shapes = mixture(weight, events, n)
    to_come = np.arange(40 - n + 1)
    masses = weights @ [stats.betabinom.pmf(to_come, 40 - n, *pair) for pair in shapes]
    return masses @ [tail(weight, events + more, 40) > 0.95 for more in to_come]


def notes(result):
    return {note["code"]: note for note in result["diagnostics"]}


def test_the_predictive_probability_of_lee_and_liu():
    """Clinical Trials 5 (2008), 93: 16 responses in 23 patients give 0.5656."""
    result = result_of(LEE_LIU, {"look": 2, "events": 16})
    assert result["predictive_success"] == approx(0.5656, abs=5e-5)
    assert result["criteria"] == result["futility"] == [{"probability": result["predictive_success"], "met": False}]
    assert (result["decision"], result["success"], result["look"]["number"]) == ("continue", None, 2)


def test_every_outcome_of_a_look_gets_the_decision_of_its_own_size():
    data = [(events, n) for n in (28, 34) for events in range(17, n + 1, 2)]
    scenarios = {f"s{events}_{n}": {"look": 3, "events": events, "n": n} for events, n in data}
    results = borrowspec.load(LEE_LIU | {"scenarios": scenarios}).analyze()["results"]
    for (events, n), result in zip(data, results.values(), strict=True):
        posterior = stats.beta(0.6 + events, 0.4 + n - events)
        expected = "stop" if posterior.sf(0.6) < 0.9 * n / 40 else "continue"
        if posterior.sf(0.6) > 0.95 and posterior.mean() > 0.78:
            expected = "go"
        assert (result["decision"], result["success"]) == (expected, expected == "go" or None)
        assert result["criteria"][1]["mean"] == approx(posterior.mean())
        assert result["look"]["futility"][0]["threshold"] == approx(0.9 * n / 40)
        assert "predictive_success" not in result
    assert {result["decision"] for result in results.values()} == {"go", "stop", "continue"}


def test_success_wins_and_a_missing_list_is_never_met():
    both = {"size": 20, "success": ["P(theta > 0.4) > 0.6"], "futility": ["P(theta > 0.9) < 0.5"]}
    assert result_of(borrowing(both), {"look": 1, "events": 12})["decision"] == "go"
    only_futility = result_of(borrowing({"size": 20, "futility": ["mean(theta) < 0.3"]}), {"look": 1, "events": 20})
    assert (only_futility["decision"], only_futility["criteria"], only_futility["success"]) == ("continue", [], None)
    only_success = result_of(borrowing({"size": 20, "success": ["mean(theta) > 0.7"]}), {"look": 1, "events": 0})
    assert (only_success["decision"], only_success["futility"]) == ("continue", [])


@pytest.mark.parametrize(("benefit", "sign"), [("higher", 1), ("lower", -1)])
def test_a_forecast_keeps_the_margin_and_the_information_of_the_data(benefit, sign):
    """Under a flat prior, the final estimate is normal about the interim one, with variance se_1^2 - se_2^2."""
    claim = "theta > -1" if sign > 0 else "theta < 1"
    spec = spec_of(
        parameter={"benefit": benefit, "null_value": -sign},
        likelihood={"normal": {"se": 0.5}},
        prior="flat",
        success=[f"P({claim}) > 0.975"],
        looks=[{"fraction": 0.4, "futility": ["predictive_success < 0.2"]}],
    )
    result = result_of(spec, {"look": 1, "estimate": -0.3 * sign, "se": 0.75})
    assert result["predictive_success"] == approx(stats.norm.sf(-1 + 0.5 * 1.959963985, -0.3, np.sqrt(0.75**2 - 0.25)))
    assert result["look"]["fraction"] == approx((0.5 / 0.75) ** 2)
    assert result_of(spec, {"look": 1, "estimate": 30 * sign})["decision"] == "continue"
    assert result_of(spec, {"look": 1, "estimate": -30 * sign})["decision"] == "stop"


def test_the_comparator_and_each_alternative_forecast_by_their_own_priors():
    look = {"size": 20, "futility": ["predictive_success < 0.3"]}
    spec = borrowing(look, "w", constants={"w": 0.7}, alternatives={"timid": {"constants": {"w": 0.2}}})
    table = [{"outcome": int(index < 9)} for index in range(20)]
    output = borrowspec.load(spec).analyze({"look": 1, "patients": table})
    result = output["results"]["observed"]
    assert result["predictive_success"] == approx(forecast(0.7, 9, 20))
    assert result["borrowing"]["futility_without_borrowing"][0]["probability"] == approx(forecast(0, 9, 20))
    assert (result["decision"], result["borrowing"]["decision_without_borrowing"]) == ("continue", "stop")
    assert output["alternatives"]["timid"]["results"]["observed"]["predictive_success"] == approx(forecast(0.2, 9, 20))
    assert result["workings"]["components"]["vague"]["futility"] == [{"probability": None, "met": None}]


def test_data_beyond_the_plan_get_no_decision_that_needs_a_forecast():
    result = result_of(LEE_LIU, {"look": 2, "events": 40, "n": 42})
    assert (result["decision"], result["success"], result["predictive_success"]) == (None, None, None)
    assert notes(result).keys() >= {"no_predictive_success", "look_beyond_plan"}
    by_posterior = result_of(LEE_LIU, {"look": 3, "events": 40, "n": 42})
    assert by_posterior["decision"] == "go"
    assert "42 against a planned 40" in notes(by_posterior)["look_beyond_plan"]["message"]


def test_an_arm_that_has_overrun_its_plan_is_taken_to_end_there():
    spec = spec_of(
        **arms(({"binomial": {"n": 12}}, beta(1, 1)), ({"binomial": {"n": 5}}, beta(1, 1))),
        success=["P(theta > 0) > 0.9"],
        looks=[{"size": {"treatment": 6, "control": 5}, "futility": ["predictive_success < 0.1"]}],
    )
    result = result_of(spec, {"look": 1, "treatment": {"events": 4}, "control": {"events": 2, "n": 6}})

    def succeeds(events):
        treatment = stats.beta(1 + events, 13 - events)
        return integrate.quad(lambda p: stats.beta.pdf(p, 3, 5) * treatment.sf(p), 0, 1)[0] > 0.9

    expected = sum(stats.betabinom.pmf(more, 6, 5, 3) for more in range(7) if succeeds(4 + more))
    assert result["predictive_success"] == approx(expected)
    assert notes(result)["look_beyond_plan"]["fields"]["kind"] == "arm"


@pytest.mark.parametrize(("look", "n", "nearest"), [(1, 23, 2), (1, 16, 1), (3, 23, 2), (2, 25, None), (3, 34, None)])
def test_data_far_from_their_look_get_a_warning(look, n, nearest):
    warning = notes(result_of(LEE_LIU, {"look": look, "events": 10, "n": n})).get("look_size_differs")
    assert (warning and warning["fields"]["nearest"]) == nearest


RESIZED = spec_of(
    **arms(({"binomial": {"n": 20}}, beta(1, 1)), ({"binomial": {"n": 20}}, beta(4, 16))),
    success=["P(theta > 0) > 0.9"],
    looks=[{"fraction": 0.5, "resize": {"control": "min(max(80 - round(ess.control.moment), 12), 60)"}}],
)


def test_a_look_that_resizes_gives_each_final_size():
    """A beta posterior is worth the sum of its shapes: 4 + 16 + 11."""
    result = result_of(RESIZED, {"look": 1, "treatment": {"events": 4}, "control": {"events": 2, "n": 11}})
    assert result["look"]["final"] == {"size": 69, "sizes": {"treatment": 20, "control": 49}}
    assert result["decision"] == "continue"
    overrun = result_of(RESIZED, {"look": 1, "treatment": {"events": 4}, "control": {"events": 2, "n": 40}})
    assert overrun["look"]["final"] is None and "final size of 20" in notes(overrun)["no_final_size"]["message"]


def test_the_final_data_of_a_resized_arm_are_compared_with_the_most_that_it_can_get():
    def warning(n):
        data = {"treatment": {"events": 4}, "control": {"events": 10, "n": n}}
        return notes(result_of(RESIZED, data)).get("larger_than_planned")

    assert warning(50) is None
    assert "100 on control against at most 60" in warning(100)["message"]


def test_tipping_points_are_those_of_the_decision():
    look = {"size": 20, "success": ["mean(theta) > 0.5"], "futility": ["P(theta > 0.4) < 1.5 * look.fraction"]}
    spec = borrowing(look, "w", constants={"w": 0.7}, sensitivity={"w": [0, 1]})
    output = borrowspec.load(spec).analyze({"look": 1, "events": 9, "n": 21})
    to_continue = optimize.brentq(lambda w: tail(w, 9, 21) - 1.5 * 21 / 40, 0, 1)
    to_go = optimize.brentq(lambda w: mean(w, 9, 21) - 0.5, 0, 1)
    assert output["results"]["observed"]["tipping"]["w"] == approx([to_continue, to_go], abs=1e-7)
    assert [point["results"]["observed"]["decision"] for point in output["sensitivity"]["w"]] == ["stop", "go"]


@pytest.mark.parametrize("futile_below", [0.8, 0.85])
def test_futility_tips_nothing_where_success_holds(futile_below):
    look = {"size": 20, "success": ["P(theta > 0.4) > 0.8"], "futility": [f"P(theta < 0.4) > 1 - {futile_below}"]}
    spec = borrowing(look, "w", constants={"w": 0.7}, sensitivity={"w": [0, 1]})
    expected = optimize.brentq(lambda w: tail(w, 9, 20) - 0.8, 0, 1)
    assert result_of(spec, {"look": 1, "events": 9})["tipping"]["w"] == approx([expected], abs=1e-7)


def test_the_planned_size_tips_a_decision_through_the_fraction():
    spec = spec_of(
        constants={"n": 40},
        likelihood={"binomial": {"n": "n"}},
        prior=beta(1, 1),
        success=["P(theta > 0.4) > 0.95"],
        looks=[{"size": 20, "futility": ["P(theta > 0.4) < look.fraction"]}],
        sensitivity={"n": [25, 90]},
    )
    expected = np.ceil(20 / stats.beta.sf(0.4, 8, 14))
    assert result_of(spec, {"look": 1, "events": 7})["tipping"]["n"] == [expected]


def test_a_forecast_has_a_map_but_no_tipping_points():
    look = {"size": 20, "futility": ["predictive_success < cut"]}
    varied = {"sensitivity": {"w": [0, 1]}, "sensitivity_map": {"w": [0, 1], "cut": [0.05, 0.3]}}
    output = borrowspec.load(borrowing(look, "w", constants={"w": 0.7, "cut": 0.3}, **varied)).analyze(
        {"look": 1, "events": 9, "n": 20}
    )
    result = output["results"]["observed"]
    assert result["tipping"] == {"w": None} and "predictive success" in notes(result)["no_tipping_points"]["message"]
    tables = output["sensitivity_map"]["results"]["observed"]
    assert [row[0] for row in tables["probability"]] == approx([forecast(0, 9, 20), forecast(1, 9, 20)])
    assert tables["decision"] == [["continue", "stop"], ["continue", "continue"]]


def test_a_decision_that_a_small_change_of_weight_flips_gets_a_warning():
    bound = mean(0.6805, 9, 20)
    result = result_of(borrowing({"size": 20, "futility": [f"mean(theta) < {bound}"]}), {"look": 1, "events": 9})
    fields = notes(result)["verdict_fragile"]["fields"]
    assert (result["decision"], fields["decision"], fields["flipping_weight"]) == ("continue", "stop", 0.68)


def test_a_posterior_in_python_takes_the_size_of_its_look():
    model = borrowspec.load(LEE_LIU)
    assert model.posterior(look=2, events=[0, 16]).mean() == approx([0.6 / 24, 16.6 / 24])
    assert model.posterior(look=1, patients=[{"outcome": 1}] * 3).mean() == approx(3.6 / 4)
    with pytest.raises(borrowspec.SpecError, match="no look 4"):
        model.posterior(look=4, events=3)


def test_a_rate_is_forecast_over_the_exposure_to_come():
    spec = spec_of(
        likelihood={"poisson": {"exposure": 30}},
        prior={"gamma": {"shape": 2, "rate": 2}},
        success=["mean(theta) < 0.7"],
        looks=[{"fraction": 0.5, "futility": ["predictive_success < 0.1"]}],
    )
    # The final mean is (2 + total) / 32, which is below 0.7 up to a total of 20.
    result = result_of(spec, {"look": 1, "events": 9, "exposure": 16.5})
    assert result["predictive_success"] == approx(stats.nbinom.cdf(11, 11, 18.5 / 32))


def test_two_normal_arms_are_forecast_together():
    arm = ({"normal": {"sd": 2, "n": 50}}, "flat")
    spec = spec_of(
        **arms(arm, arm),
        success=["mean(theta) > 0.5"],
        looks=[{"fraction": 0.4, "success": ["predictive_success > 0.9"]}],
    )
    result = result_of(spec, {"look": 1, "treatment": {"estimate": 1.2}, "control": {"estimate": 0, "n": 25}})
    sd = np.sqrt(4 / 20 + 4 / 25 - 8 / 50)
    assert (result["predictive_success"], result["decision"]) == (approx(stats.norm.sf(0.5, 1.2, sd)), "go")


def test_the_normal_approximation_of_a_logistic_model_judges_a_look():
    spec = spec_of(
        likelihood={"logistic": {"treatment": {"n": 40}, "control": {"n": 20}, "approximation": "normal"}},
        prior=normal(0, 2),
        success=["P(theta > 0) > 0.975"],
        looks=[{"fraction": 0.5, "success": ["mean(theta) > 1", "P(theta > 0) > 0.9"]}],
    )
    result = result_of(spec, {"look": 1, "treatment": {"events": 14}, "control": {"events": 3}})
    variance = 1 / 14 + 1 / 6 + 1 / 3 + 1 / 7
    assert result["criteria"][0]["mean"] == approx(np.log(14 * 7 / 18) * 4 / (4 + variance))
    assert (result["decision"], result["look"]["sizes"]) == ("go", {"treatment": 20, "control": 10})
    assert "P(theta > 0)" in notes(result)["sparse_cells"]["message"]


@pytest.mark.usefixtures("overdispersed")
def test_a_likelihood_of_its_own_names_is_judged_at_a_look():
    spec = spec_of(
        likelihood={"overdispersed": {"subjects": 12}},
        prior={"gamma": {"shape": 3, "rate": 1}},
        success=["P(theta < 2) > 0.9"],
        looks=[{"size": 6, "futility": ["mean(theta) > 2"]}],
    )

    def moment(power):
        return integrate.quad(lambda x: x**power * stats.gamma.pdf(x, 3) * stats.nbinom.pmf(15, 12, 2 / (2 + x)), 0, 80)

    result = result_of(spec, {"look": 1, "relapses": 15})
    assert (result["futility"][0]["mean"], result["decision"]) == (approx(moment(1)[0] / moment(0)[0]), "stop")
