"""The worked numbers of four tutorials on robust borrowing, each at the digits printed there.

Two of them, on spike-and-slab priors and on logistic effects, give formulas and no numbers; those are checked instead.
"""

from decimal import Decimal
from functools import cache, reduce

import numpy as np
import pytest
from numeric_specs import result_of, spec_of
from pytest import approx
from scipy import stats
from scipy.integrate import quad


@cache
def dominance(weight, size):
    components = {
        "historical": {"weight": weight, "beta": {"mean": 0.4, "n": size}},
        "protective": {"beta": {"a": 1, "b": 1}},
    }
    return result_of(spec_of(likelihood={"binomial": {"n": 5}}, prior={"components": components}), {"events": 0})


@cache
def mixture(estimate):
    components = {
        "strong": {"weight": 0.8, "normal": {"mean": 10, "variance": 1}},
        "weak": {"weight": 0.2, "normal": {"mean": 10, "variance": 25}},
    }
    return result_of(
        spec_of(likelihood={"normal": {"se": 2}}, prior={"components": components}), {"estimate": estimate}
    )


@cache
def commensurate(estimate, precision):
    prior = {"normal": {"mean": 10, "variance": 1}, "link": {"precision": precision}}
    return result_of(spec_of(likelihood={"normal": {"se": 2}}, prior=prior), {"estimate": estimate})


# The tutorial misprints three numbers at an estimate of 18, as 0.01207, 0.0461 and 0.9539.
WORKED = [
    (dominance, (0.5, 100), "historical", {"predictive": "0.0829089", "posterior_weight": "0.3322", "mean": "0.3810"}),
    (dominance, (0.5, 100), "protective", {"predictive": "0.166667", "posterior_weight": "0.6678", "mean": "0.1429"}),
    (dominance, (0.5, 100), "protective", {"bayes_factor": "2.010"}),
    (dominance, (0.5, 100), None, {"mean": "0.2220"}),
    (dominance, (0.9, 1000), "historical", {"predictive": "0.0782781", "posterior_weight": "0.8087", "mean": "0.3980"}),
    (dominance, (0.9, 1000), "protective", {"posterior_weight": "0.1913", "mean": "0.1429"}),
    (dominance, (0.9, 1000), None, {"mean": "0.3492"}),
    (dominance, (0.99, 100), "historical", {"posterior_odds": "49.25", "posterior_weight": "0.9801"}),
    (dominance, (0.99, 100), "protective", {"posterior_weight": "0.0199"}),
    (dominance, (0.99, 100), None, {"mean": "0.3762"}),
    (mixture, (13,), "strong", {"mean": "10.60", "variance": "0.8000", "posterior_weight": "0.8206"}),
    (mixture, (13,), "strong", {"bayes_factor": "1.144", "posterior_odds": "4.574"}),
    (mixture, (13,), "weak", {"mean": "12.59", "variance": "3.448", "posterior_weight": "0.1794"}),
    (mixture, (13,), None, {"mean": "10.96"}),
    (mixture, (18,), "strong", {"bayes_factor": "0.01206", "posterior_weight": "0.0460", "mean": "11.60"}),
    (mixture, (18,), "weak", {"posterior_weight": "0.9540", "mean": "16.90"}),
    (mixture, (18,), None, {"mean": "16.65"}),
    (mixture, (10,), "strong", {"bayes_factor": "2.408", "posterior_weight": "0.9060", "mean": "10.00"}),
    (mixture, (10,), "weak", {"mean": "10.00"}),
    (mixture, (10,), None, {"mean": "10.00"}),
    (commensurate, (13, 1), None, {"mean": "11.00", "variance": "1.333"}),
    (commensurate, (18, 1), None, {"mean": "12.67"}),
    (commensurate, (18, 0.05), None, {"mean": "16.72", "variance": "3.360"}),
    (commensurate, (10, 1), None, {"mean": "10.00", "variance": "1.333"}),
    (commensurate, (10, 0.05), None, {"mean": "10.00", "variance": "3.360"}),
]


@pytest.mark.parametrize(("model", "arguments", "component", "printed"), WORKED)
def test_a_worked_number_is_reproduced(model, arguments, component, printed):
    found = reduce(dict.get, ["components", component] if component else ["posterior"], model(*arguments))
    assert {key: str(Decimal(found[key]).quantize(Decimal(text))) for key, text in printed.items()} == printed


@pytest.mark.parametrize(("weight", "printed"), [(0.5, 0.3333), (0.9, 0.8182)])
def test_predictives_of_a_tenth_and_a_fifth(weight, printed):
    prior = {"components": {"historical": {"weight": weight, "point": 0.1}, "protective": {"point": 0.2}}}
    result = result_of(spec_of(likelihood={"binomial": {"n": 1}}, prior=prior), {"events": 1})
    assert result["components"]["historical"]["posterior_weight"] == approx(printed, abs=5e-5)


def test_the_spike_and_slab_formulas():
    spec = spec_of("""
        hyperparameters: {kappa: {gamma: {shape: 3, rate: 2}, threshold: 2}}
        likelihood: {normal: {se: 0.7}}
        prior: {normal: {mean: 2, variance: 0.25}, link: {spike: 0.3, precision: kappa}}
    """)

    def slab_from(start):
        def joint(kappa):
            return stats.norm.pdf(0.5, 2, np.sqrt(0.49 + 0.25 + 1 / kappa)) * stats.gamma.pdf(kappa, 3, scale=0.5)

        return quad(joint, start, np.inf, epsabs=1e-13)[0]

    spike, slab, tight = 0.3 * stats.norm.pdf(0.5, 2, np.sqrt(0.74)), 0.7 * slab_from(0), 0.7 * slab_from(2)
    result = result_of(spec, {"estimate": 0.5})
    threshold = result["hyperparameters"]["kappa"]["threshold"]
    assert result["components"]["spike"]["posterior_weight"] == approx(spike / (spike + slab), abs=1e-8)
    assert (threshold["conditional"], threshold["joint"]) == approx((tight / slab, tight / (spike + slab)), abs=1e-8)


def test_the_logistic_mixture_formulas():
    spec = spec_of("""
        likelihood: {logistic: {treatment: {n: 80}, control: {n: 70}, approximation: normal}}
        prior:
          components: {historical: {weight: 0.7, normal: {mean: 0.8, sd: 0.25}}, other: {normal: {mean: 0, sd: 2}}}
    """)
    estimate, sampling = np.log(30 * 45 / (50 * 25)), 1 / 30 + 1 / 50 + 1 / 25 + 1 / 45
    centres, variances = np.array([0.8, 0]), np.array([0.25, 2]) ** 2
    weights = [0.7, 0.3] * stats.norm.pdf(estimate, centres, np.sqrt(sampling + variances))
    weights, within = weights / weights.sum(), 1 / (1 / variances + 1 / sampling)
    means = within * (centres / variances + estimate / sampling)
    result = result_of(spec, {"treatment": {"events": 30}, "control": {"events": 25}})
    assert result["components"]["historical"]["posterior_weight"] == approx(weights[0])
    assert result["posterior"]["mean"] == approx(weights @ means)
    assert result["posterior"]["variance"] == approx(weights @ (within + (means - weights @ means) ** 2))
