"""The numbers on the way to a result, against the textbook's formulas."""

import math

from numeric_specs import result_of, spec_of
from pytest import approx
from scipy import stats

import borrowspec

BINOMIAL = "likelihood: {binomial: {n: 20}}\n"
MIXTURE = """
prior: {components: {history: {weight: 0.5, beta: {a: 40, b: 60}}, flat: {beta: {a: 1, b: 1}}}}
success: [P(theta > 0.4) > 0.9]
futility: [P(theta < 0.3) > 0.5]
"""


def test_a_beta_components_update():
    workings = result_of(spec_of(BINOMIAL + MIXTURE), {"events": 13})["workings"]
    history = workings["components"]["history"]
    update = history["conjugate"]
    assert (update.pop("prior"), update.pop("posterior")) == ({"a": 40, "b": 60}, {"a": 53, "b": 67})
    assert update == approx(
        {"prior_mean": 0.4, "data_estimate": 0.65, "data_share": 1 / 6, "lowest_mean": 1 / 3, "highest_mean": 0.5}
    )
    assert history["criteria"] == [{"probability": approx(stats.beta(53, 67).sf(0.4)), "met": False}]
    assert workings["components"]["flat"]["futility"][0]["probability"] == approx(stats.beta(14, 8).cdf(0.3))
    assert "conjugate" not in workings


def test_the_variance_within_and_between_components():
    result = result_of(spec_of(BINOMIAL + MIXTURE), {"events": 13})
    history, flat = stats.betabinom(20, 40, 60).pmf(13), 1 / 21
    weight = history / (history + flat)
    first, second = stats.beta(53, 67), stats.beta(14, 8)
    assert result["workings"]["variance"] == approx(
        {
            "within": weight * first.var() + (1 - weight) * second.var(),
            "between": weight * (1 - weight) * (first.mean() - second.mean()) ** 2,
        }
    )


def test_a_single_normal_priors_update():
    spec = spec_of("likelihood: {normal: {se: 1}}\nprior: {normal: {mean: 0, variance: 3}}")
    result = result_of(spec, {"estimate": 2})
    update = result["workings"]["conjugate"]
    assert update["posterior"] == approx({"m": 1.5, "v": 0.75})
    assert update["data_share"] == approx(0.75) and "lowest_mean" not in update


def test_a_log_odds_ratio_is_also_given_as_a_ratio():
    spec = spec_of(
        "likelihood: {logistic: {treatment: {n: 50}, control: {n: 50}, approximation: normal}}\n"
        "prior: {normal: {mean: 0.5, sd: 1}}"
    )
    ratio = stats.lognorm(1, scale=math.exp(0.5))
    expected = {"median": ratio.median(), "lower": ratio.ppf(0.025), "upper": ratio.ppf(0.975)}
    assert borrowspec.load(spec).analyze()["prior"]["ratio"] == approx(expected)


def test_a_flat_prior_has_no_mean_to_move_from():
    spec = spec_of(BINOMIAL + "prior: flat")
    update = result_of(spec, {"events": 5})["workings"]["conjugate"]
    assert (update["prior_mean"], update["data_share"], update["posterior"]) == (None, 1, {"a": 5, "b": 15})


def test_a_prior_that_moves_with_the_outcome_has_no_range_of_means():
    spec = spec_of(BINOMIAL + "prior: {beta: {a: 1 + data.events / 2, b: 3}}")
    update = result_of(spec, {"events": 6})["workings"]["conjugate"]
    assert update["prior"] == {"a": 4, "b": 3} and "lowest_mean" not in update


def test_a_hyperparameter_leaves_no_conjugate_update_but_has_its_prior_mean():
    spec = spec_of(
        BINOMIAL
        + "hyperparameters: {power: {beta: {a: 1, b: 3}}}\nprior: {beta: {a: 1 + 9 * power, b: 1 + 21 * power}}"
    )
    workings = result_of(spec, {"events": 6})["workings"]
    assert workings["hyperprior_means"] == approx({"power": 0.25})
    assert "conjugate" not in workings and 0 < workings["error_estimate"] < 1e-8


def test_a_truncated_mixture_lists_the_mass_that_each_component_keeps():
    spec = spec_of(
        "likelihood: {normal: {se: 1}}\n"
        "prior: {truncate: [0, inf], "
        "components: {a: {weight: 0.5, normal: {mean: 1, sd: 1}}, b: {normal: {mean: 0, sd: 2}}}}"
    )
    definitions = result_of(spec, {"estimate": 1})["workings"]["definitions"]
    assert definitions == approx({"M_1": stats.norm.cdf(1), "M_2": 0.5})


def test_a_long_formula_of_the_data_has_its_value_under_the_derivations_name():
    weight = "expit(data.events * log(0.2 / 0.35) + (data.n - data.events) * log(0.8 / 0.65) + data.n / (data.n + 17))"
    prior = {
        "components": {"history": {"weight": weight, "beta": {"a": 7, "b": 13}}, "flat": {"beta": {"a": 1, "b": 1}}}
    }
    found = result_of(spec_of(BINOMIAL, prior=prior), {"events": 6})["workings"]["abbreviations"]
    log_odds = 6 * math.log(0.2 / 0.35) + 14 * math.log(0.8 / 0.65) + 20 / 37
    assert found["c_1"] == approx(log_odds)


def test_the_inputs_are_the_specs_formulas_in_numbers():
    spec = spec_of("""
        constants: {size: 30, doubled: 2 * size}
        likelihood: {normal: {sd: sqrt(size / 2), n: doubled}}
        prior: {normal: {mean: 0, sd: 2}}
        derived: {fold: exp(theta)}
        success: [P(fold > 2) > 1 - 1 / size]
    """)
    inputs = borrowspec.load(spec).analyze()["inputs"]
    assert inputs["constants"] == {"size": 30, "doubled": 60}
    assert (inputs["planned"], inputs["sd"]) == (approx({"se": 0.5, "n": 60}), approx(math.sqrt(15)))
    assert inputs["criteria"] == [approx({"lower": math.log(2), "upper": None, "threshold": 29 / 30})]


def test_formulas_of_the_constants_and_ratio_bounds_have_their_values():
    spec = spec_of("""
        constants: {spread: 0.4, patients_so_far: 40, discount: 0.75}
        parameter: {scale: log}
        likelihood: {normal: {se: 1}}
        prior:
          normal: {mean: 2 * spread, variance: spread/patients_so_far + exp(spread) * (1 - discount)/patients_so_far}
        success: [P(theta < -2) > 0.9]
        scenarios: {only: {estimate: 0}}
    """)
    output = borrowspec.load(spec).analyze()
    formulas = output["inputs"]["formulas"]
    assert (formulas["2*spread"], formulas["exp(-2)"]) == approx((0.8, math.exp(-2)))
    assert output["results"]["only"]["workings"]["abbreviations"] == approx({"c_1": 0.01 + math.exp(0.4) / 160})


POOLED = """
likelihood: {normal: {se: 1}}
prior:
  components:
    history:
      weight: 0.5
      truncate: [0, 10]
      meta_analysis:
        studies: [{study: A, estimate: 1, se: 2}, {study: B, estimate: 3, se: 2}]
        mean: {normal: {mean: 2, variance: 2.5}}
        heterogeneity: {point: 1}
    vague: {normal: {mean: CENTRE, sd: 5}}
"""


def test_the_prediction_for_a_new_study_is_that_before_any_truncation():
    model = borrowspec.load(spec_of(POOLED.replace("CENTRE", "0")))
    # The studies' mean has the precision 1 / 2.5 + 2 / (4 + 1), and a new study adds the variance 1.
    lower, upper = stats.norm(2, math.sqrt(1.25 + 1)).interval(0.95)
    prediction = model.analyze()["prior"]["meta_analyses"][0]["prediction"]
    assert prediction == approx({"estimate": 2, "lower": lower, "upper": upper})
    verdicts = [item["verdict"] for item in model.audit()["recomputed"] if "analyses.0.prediction." in item["quantity"]]
    assert verdicts == ["agrees"] * 3


def test_a_prior_that_depends_on_the_data_has_its_studies_among_the_inputs():
    inputs = borrowspec.load(spec_of(POOLED.replace("CENTRE", "data.estimate"))).analyze()["inputs"]
    assert inputs["studies"] == [{"A": {"estimate": 1, "se": 2}, "B": {"estimate": 3, "se": 2}}]


def test_the_audit_recomputes_the_workings_the_ratio_and_the_inputs():
    spec = spec_of("""
        constants: {spread: 1 / 2}
        likelihood: {logistic: {treatment: {n: 50}, control: {n: 50}, approximation: normal}}
        prior: {normal: {mean: 0.5, sd: spread}}
        scenarios: {only: {treatment: {events: 30}, control: {events: 20}}}
    """)
    verdicts = {item["quantity"]: item["verdict"] for item in borrowspec.load(spec).audit()["recomputed"]}
    paths = [
        "inputs.constants.spread",
        "prior.ratio.lower",
        "results.only.ratio.median",
        "results.only.workings.conjugate.data_share",
    ]
    assert [verdicts[path] for path in paths] == len(paths) * ["agrees"]
