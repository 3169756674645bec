"""Tabulated and interpolated summaries after pairs of counts, against each pair's own posterior."""

import numpy as np
import pytest
from scipy import stats

import borrowspec
from borrowspec.design.convolution import convolved_quantiles
from borrowspec.design.counts import space, statistics
from borrowspec.expressions.environment import quiet

BETAS = {"components": {"near": {"weight": 0.85, "beta": {"a": 130, "b": 90}}, "far": {"beta": {"a": 0.5, "b": 0.5}}}}
GAMMAS = {
    "components": {
        "near": {"weight": 0.6, "gamma": {"shape": 300, "rate": 200}},
        "far": {"gamma": {"shape": 1, "rate": 1}},
    }
}
NORMALS = {
    "components": {
        "near": {"weight": 0.6, "normal": {"mean": -0.3, "sd": 0.12}},
        "far": {"normal": {"mean": 0, "sd": 1.5}},
    }
}
ATOM = {
    "components": {"none": {"weight": 0.3, "point": 0}, "some": {"student_t": {"df": 4, "location": 0, "scale": 1}}}
}
POOLS_IF_CLOSE = {"structure": {"use": "discount_function", "with": {"events": 70, "n": 120}}}
UNIFORM = {"beta": {"a": 1, "b": 1}}


def arms(likelihood, size, sizes, priors, contrast):
    declared = {
        name: {"likelihood": {likelihood: {size: n}}, "prior": prior}
        for name, n, prior in zip(("treatment", "control"), sizes, priors, strict=True)
    }
    return {"parameter": {"contrast": contrast}, "arms": declared}


def logistic(sizes, prior, intercept):
    model = {"treatment": {"n": sizes[0]}, "control": {"n": sizes[1]}, "intercept": intercept}
    return {"likelihood": {"logistic": model}, "prior": prior}


CASES = {
    "small arms": (arms("binomial", "n", (23, 14), (UNIFORM, BETAS), "difference"), 0.55, 0.1),
    "large arms": (arms("binomial", "n", (900, 620), (UNIFORM, BETAS), "odds_ratio"), 0.52, 1.2),
    "rates": (arms("poisson", "exposure", (260, 170), ({"gamma": {"shape": 1, "rate": 1}}, GAMMAS), "ratio"), 1.3, 0.9),
    "a prior of the data": (arms("binomial", "n", (300, 190), (UNIFORM, POOLS_IF_CLOSE), "difference"), 0.6, 0.0),
    "small logistic": (logistic((19, 26), NORMALS, {"normal": {"mean": 1, "sd": 2}}), 0.7, -0.4),
    "large logistic": (logistic((420, 330), NORMALS, {"student_t": {"df": 5, "location": 0, "scale": 2}}), 0.45, 0.1),
    "logistic with an atom": (logistic((17, 15), ATOM, {"normal": {"mean": 0, "sd": 1}}), 0.4, 0.5),
    "a truncated intercept": (logistic((9, 8), NORMALS, {"uniform": {"lower": -1, "upper": 1}}), 0.4, 0.5),
}


def model_of(case, metrics):
    spec, control, theta = CASES[case]
    design = {"truth": {"control": control, "theta": theta}, "metrics": metrics, "worst_case": False}
    return borrowspec.load({"borrowspec": 1, **spec, "success": ["P(theta > 0.5) > 0.9"], "design": design})


@pytest.mark.parametrize("case", CASES)
def test_summaries_are_those_of_each_pair(case, monkeypatch):
    asked = []
    monkeypatch.setattr(
        space, "PairSummaries", lambda *given: asked.append(statistics.PairSummaries(*given)) or asked[-1]
    )
    # Success is no part of this test, and a logistic one is slow.
    monkeypatch.setattr(space, "verdicts", lambda posteriors, _: np.zeros(posteriors.shape, bool))
    model = model_of(case, ["width"])
    model.design()
    summaries = asked[0]
    chosen = np.append(np.random.default_rng(7).choice(len(summaries.cells[0]), 30), [0, -1])
    treatment, control = (index[chosen] for index in summaries.cells)
    posterior = model.posterior(treatment={"events": treatment}, control={"events": control})
    lower, upper = posterior.interval()
    for found, expected in zip(summaries.interval(0.95), (lower, upper), strict=True):
        assert np.abs((found[chosen] - expected) / (upper - lower)).max() < 1e-7
    if "logistic" in CASES[case][0].get("likelihood", ()):
        assert quiet(summaries.mean)()[chosen] == pytest.approx(posterior.mean(), abs=5e-8)


@pytest.mark.parametrize("level", [0.5, 0.95, 0.9999])
def test_convolved_quantiles_of_normal_arms_are_those_of_their_integrals(level):
    heavy = {"student_t": {"df": 2, "location": 0.4, "scale": 0.05}}
    bounded = {"uniform": {"lower": -1, "upper": 6}}
    model = borrowspec.load({"borrowspec": 1, **arms("normal", "se", (0.3, 0.5), (bounded, heavy), "difference")})
    treatment, control = np.random.default_rng(3).uniform(-1.5, 4, (2, 40))
    posterior = model.posterior(treatment={"estimate": treatment}, control={"estimate": control})
    probabilities = np.array([1 - level, 1 + level]) / 2
    found = quiet(convolved_quantiles)(posterior.density, probabilities, np.ones(40, bool))
    is_served = ~np.isnan(found[0])
    # The edge of the treatment's prior must be noticed.
    assert is_served.sum() > 3 and not is_served[treatment < 0].any()
    assert found[:, is_served] == pytest.approx(np.stack(posterior.interval(level))[:, is_served], abs=4e-8)


def test_coverage_by_intervals_is_that_by_verdicts(monkeypatch):
    by_verdicts = model_of("rates", ["coverage"]).design()["points"][0]["coverage"]
    monkeypatch.setattr(space, "_MANY_VERDICTS", 0)
    assert model_of("rates", ["coverage"]).design()["points"][0]["coverage"] == pytest.approx(by_verdicts, abs=1e-9)


def test_a_logistic_design_is_the_sum_over_its_pairs():
    spec = logistic((12, 19), NORMALS, {"normal": {"mean": 0, "sd": 1.5}})
    design = {"truth": {"control": 0.5, "theta": np.log(3)}, "metrics": ["success", "bias", "coverage", "width"]}
    model = borrowspec.load({"borrowspec": 1, **spec, "success": ["P(theta > 0) > 0.8"], "design": design})
    treatment, control = np.arange(13)[:, None], np.arange(20)
    posterior = model.posterior(treatment={"events": treatment}, control={"events": control})
    masses = stats.binom.pmf(treatment, 12, 0.75) * stats.binom.pmf(control, 19, 0.5)
    lower, upper = posterior.interval()
    expected = {
        "success": posterior.sf(0) > 0.8,
        "bias": posterior.mean() - np.log(3),
        "coverage": (lower < np.log(3)) & (np.log(3) < upper),
        "width": upper - lower,
    }
    point = model.design()["points"][0]
    for metric, table in expected.items():
        assert point[metric] == pytest.approx((masses * table).sum(), abs=2e-8), metric
