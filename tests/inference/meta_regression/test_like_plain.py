"""One stratum, or a covariate that is 0 throughout, changes nothing. The plain meta-analysis has other rules."""

import json

import pytest
from pytest import approx

import borrowspec

DATA = {
    "normal": (
        {"normal": {"se": 0.2}},
        [{"estimate": y, "se": se} for y, se in [(-0.6, 0.35), (0.4, 0.3), (-0.1, 0.1), (-0.5, 0.25)]],
        [{"estimate": 0.1}, {"estimate": 9}],
    ),
    "binomial": (
        {"binomial": {"n": 200}},
        [{"events": y, "n": n} for y, n in [(0, 10), (21, 104), (7, 45), (30, 98)]],
        [{"events": 0}, {"events": 50}, {"events": 200}],
    ),
    "no events": ({"binomial": {"n": 40}}, [{"events": 0, "n": n} for n in (12, 30, 55)], [{"events": 2}]),
    "poisson": (
        {"poisson": {"exposure": 50}},
        [{"events": y, "exposure": t} for y, t in [(0, 4), (31, 60), (1200, 2000), (12, 45), (70, 90)]],
        [{"events": 0}, {"events": 400}],
    ),
}
SDS = {
    "half-normal": {"half_normal": {"scale": 0.4}},
    "half-Cauchy": {"half_cauchy": {"scale": 0.3}},
    "uniform": {"uniform": {"lower": 0.1, "upper": 1.5}},
    "narrow": {"log_normal": {"mean": -1.5, "sd": 0.02}},
    "exponential": {"exponential": {"rate": 3}},
    "gamma": {"gamma": {"shape": 0.3, "rate": 2}},
    "fixed": {"discrete": {"values": [0, 0.3], "weights": [0.5, 0.5]}},
    "corner": {"laplace": {"location": 0.3, "scale": 0.2}, "truncate": [0, 5]},
}
CASES = [("normal", sd) for sd in SDS] + [
    ("binomial", "half-Cauchy"),
    ("binomial", "fixed"),
    ("no events", "half-normal"),
    ("poisson", "half-normal"),
    ("poisson", "uniform"),
]


class Record(dict):
    __getattr__ = dict.__getitem__


def analysed(data, sd, extra):
    likelihood, rows, scenarios = DATA[data]
    studies = [{"study": f"s{i}", **row} for i, row in enumerate(rows)]
    analysis = {"studies": studies, "mean": {"normal": {"mean": 0, "sd": 3}}, "heterogeneity": SDS[sd]}
    if extra == "stratum":
        analysis |= {"heterogeneity": {"by": "kind", "strata": {"a": SDS[sd]}}, "current": {"kind": "a"}}
        analysis["studies"] = [{**study, "kind": "a"} for study in studies]
    if extra == "covariate":
        analysis |= {"covariates": {"x": {"normal": {"mean": 1, "sd": 2}}}, "current": {"x": 0}}
        analysis["studies"] = [{**study, "x": 0} for study in studies]
    spec = {
        "borrowspec": 1,
        "likelihood": likelihood,
        "prior": {"meta_analysis": analysis},
        "scenarios": {f"n{i}": scenario for i, scenario in enumerate(scenarios)},
    }
    return json.loads(json.dumps(borrowspec.load(spec).analyze().to_dict()), object_hook=Record)


def assert_same(found, expected, accuracy=1e-6):
    unit = expected.upper - expected.lower
    for field in ("median", "lower", "upper", "mean", "sd"):
        value = getattr(expected, field)
        assert getattr(found, field) == (value and approx(value, abs=accuracy * unit / 4, rel=1e-7)), field


def compare(data, sd, extra):
    found, expected = analysed(data, sd, extra), analysed(data, sd, None)
    assert_same(found.prior, expected.prior)
    for name, result in expected.results.items():
        assert_same(found.results[name].posterior, result.posterior)
        assert found.results[name].log_predictive == approx(result.log_predictive, abs=1e-7)
    (pooled,), (plain,) = found.prior.meta_analyses, expected.prior.meta_analyses
    assert_same(pooled.heterogeneity, plain.heterogeneity)
    assert_same(pooled.mean, plain.mean)
    for row, same in zip(pooled.studies, plain.studies, strict=True):
        width = same.shrunken.upper - same.shrunken.lower
        for field in ("estimate", "lower", "upper"):
            assert getattr(row.shrunken, field) == approx(getattr(same.shrunken, field), abs=1e-3 * width), field
        for field in ("mean", "sd"):
            assert getattr(row.shrunken, field) == approx(getattr(same.shrunken, field), abs=2e-3 * same.shrunken.sd)
    return pooled


@pytest.mark.parametrize(("data", "sd"), CASES)
def test_one_stratum(data, sd):
    pooled = compare(data, sd, "stratum")
    assert pooled.strata == {"a": pooled.heterogeneity}


@pytest.mark.parametrize("data", ["normal", "binomial"])
def test_a_covariate_of_zeros_keeps_its_prior(data):
    coefficient = compare(data, "half-normal", "covariate").coefficients["x"]
    assert (coefficient.mean, coefficient.sd, coefficient.upper) == approx((1, 2, 1 + 2 * 1.959963985), abs=2e-7)
