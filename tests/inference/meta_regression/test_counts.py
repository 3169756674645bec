"""Meta-regressions of counts against sums over plain grids, and the models that are refused."""

import itertools

import numpy as np
import pytest
from pytest import approx
from scipy import special

import borrowspec
from borrowspec.errors import SpecError

NORMAL = {"normal": {"mean": 0, "sd": 1}}
UNIFORM = {"uniform": {"lower": 0.1, "upper": 0.8}}
# A study, its stratum, two covariates, and its events among so many patients.
ROWS = [
    ("A", "trial", -1, 0, 3, 20),
    ("A", "trial", 1, 1, 9, 22),
    ("B", "registry", 0, 1, 0, 9),
    ("C", "registry", 1, 0, 14, 30),
    ("D", "trial", -0.5, 1, 6, 25),
]


def load(rows=ROWS, covariates=("x",), strata=False, prior=NORMAL, shift=0):
    studies = [
        {"study": name, "events": y, "n": n, **{key: {"x": x + shift, "w": w, "v": 2 * x}[key] for key in covariates}}
        | ({"kind": kind} if strata else {})
        for name, kind, x, w, y, n in rows
    ]
    analysis = {
        "studies": studies,
        "mean": prior,
        "covariates": dict.fromkeys(covariates, prior),
        "heterogeneity": {"by": "kind", "strata": {"trial": UNIFORM, "registry": UNIFORM}} if strata else UNIFORM,
        "current": dict.fromkeys(covariates, 1 + shift) | ({"kind": "trial"} if strata else {}),
    }
    likelihood, scenarios = {"binomial": {"n": 20}}, {"new": {"events": 4}}
    return borrowspec.load(
        {"borrowspec": 1, "likelihood": likelihood, "prior": {"meta_analysis": analysis}, "scenarios": scenarios}
    )


def binomial(y, n, z):
    return special.comb(n, y) * np.exp(y * z - n * np.logaddexp(0, z))


def by_grids(dimensions, strata, step):
    """The means of the unknowns, of the trials' sd and of the second row's value; and the predictive of 4 in 20."""
    unknowns = np.array(list(itertools.product(np.arange(-4, 3.6, step), repeat=dimensions))).T
    nodes, tau_weights = np.polynomial.legendre.leggauss(8)
    taus = 0.45 + 0.35 * nodes
    nodes, weights = np.polynomial.hermite_e.hermegauss(36 if dimensions == 2 else 22)
    u, weights = taus[:, None] * nodes, weights / weights.sum()

    def value(x, w):
        return (np.array([1, x, w][:dimensions]) @ unknowns)[:, None, None] + u

    likelihoods = {"trial": tau_weights, "registry": tau_weights}
    for (name, kind), rows in itertools.groupby(ROWS, lambda row: row[:2]):
        product = np.prod([binomial(y, n, value(x, w)) for _, _, x, w, y, n in rows], 0)
        kind = kind if strata else "trial"
        likelihoods[kind] = likelihoods[kind] * (product @ weights)
        if name == "A":
            second = (product * value(1, 1)) @ weights / (product @ weights)
    masses = likelihoods["trial"] * (likelihoods["registry"].sum(-1) * np.exp(-(unknowns**2).sum(0) / 2))[:, None]
    masses /= masses.sum()
    predictive = (masses * (binomial(4, 20, value(1, 1)) @ weights)).sum()
    return [*unknowns @ masses.sum(1), masses.sum(0) @ taus], (masses * second).sum(), predictive


@pytest.mark.parametrize(
    ("covariates", "strata", "step", "accuracy"), [("x", False, 0.15, 2e-7), ("xw", True, 0.27, 2e-5)]
)
def test_rows_of_one_study_share_its_effect(covariates, strata, step, accuracy):
    result = load(covariates=covariates, strata=strata).analyze().to_dict()
    (pooled,) = result["prior"]["meta_analyses"]
    means, second, predictive = by_grids(1 + len(covariates), strata, step)
    summaries = pooled["mean"], *pooled["coefficients"].values(), pooled["heterogeneity"]
    assert [summary["mean"] for summary in summaries] == approx(means, abs=accuracy)
    assert pooled["studies"][1]["shrunken"]["mean"] == approx(second, abs=3e-4)
    assert result["results"]["new"]["log_predictive"] == approx(np.log(predictive), abs=5 * accuracy)


def test_a_calendar_year_costs_no_digits():
    centred, as_it_stands = (load(prior="flat", shift=shift).analyze().to_dict()["prior"] for shift in (0, 2_000_000))
    for field in ("median", "lower", "sd"):
        assert as_it_stands[field] == approx(centred[field], abs=1e-8)


def test_leaving_out_a_study_is_a_fit_without_it():
    (pooled,) = load().analyze(leave_out=True).to_dict()["prior"]["meta_analyses"]
    without = load(ROWS[2:]).analyze().to_dict()["prior"]
    assert [each["study"] for each in pooled["left_out"]] == list("ABCD")
    for field in ("median", "lower", "upper", "mean", "sd"):
        assert pooled["left_out"][0]["prediction"][field] == approx(without[field], abs=1e-4 * without["sd"])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"covariates": "xv", "prior": "flat"}, "'x' and 'v' are collinear"),
        ({"rows": [ROWS[0], *ROWS[2:4]], "covariates": "w", "prior": "flat"}, "bear on 'w' .of 'B'. have no events"),
        ({"covariates": "xwv"}, "at most 2 coefficients, not 3"),
        ({"prior": {"student_t": {"df": 3, "location": 0, "scale": 1}}}, "must be 'normal'"),
    ],
)
def test_refusals(arguments, words):
    with pytest.raises(SpecError, match=words):
        load(**arguments)


def test_a_conflict_with_two_covariates_and_two_strata():
    """The posterior under the predictive is the new trial's shrunken estimate when it is pooled with the history."""
    keys = "study", "kind", "year", "w", "events", "n"
    history = [
        ("A", "trial", 2001, 0, 3, 30),
        ("A", "trial", 2001, 1, 9, 40),
        ("B", "trial", 2008, 0, 12, 55),
        ("C", "registry", 2014, 1, 20, 70),
        ("D", "registry", 2019, 1, 9, 22),
        ("E", "registry", 2011, 0, 14, 60),
    ]

    def analysed(rows, **more):
        strata = {"trial": {"half_normal": {"scale": 0.25}}, "registry": {"half_normal": {"scale": 1}}}
        analysis = {
            "studies": [dict(zip(keys, row, strict=True)) for row in rows],
            "mean": "flat",
            "covariates": {"year": "flat", "w": NORMAL},
            "heterogeneity": {"by": "kind", "strata": strata},
            "current": {"year": 2020, "w": 1, "kind": "trial"},
        }
        spec = {"borrowspec": 1, "likelihood": {"binomial": {"n": 40}}, "prior": {"meta_analysis": analysis}}
        return borrowspec.load(spec | more).analyze().to_dict()

    posterior = analysed(history, scenarios={"new": {"events": 38}})["results"]["new"]["posterior"]
    (pooled,) = analysed([*history, ("New", "trial", 2020, 1, 38, 40)])["prior"]["meta_analyses"]
    shrunken = pooled["studies"][-1]["shrunken"]
    expected = [shrunken[field] for field in ("lower", "estimate", "upper")]
    assert [posterior[field] for field in ("lower", "median", "upper")] == approx(expected, abs=1e-3 * posterior["sd"])


def with_constants(constants, **sections):
    studies = [{"study": name, "events": y, "n": n, "x": x} for name, _, x, _, y, n in ROWS]
    studies[-1]["x"] = "last"
    analysis = {
        "studies": studies,
        "mean": NORMAL,
        "covariates": {"x": {"normal": {"mean": 0, "sd": "slope_sd"}}},
        "heterogeneity": UNIFORM,
        "current": {"x": "now + last + slope_sd"},
    }
    spec = {"borrowspec": 1, "likelihood": {"binomial": {"n": 20}}, "prior": {"meta_analysis": analysis}}
    spec |= {"constants": {"now": 1, "last": -0.5, "slope_sd": 1} | constants, "scenarios": {"new": {"events": 19}}}
    return borrowspec.load(spec | sections).analyze().to_dict()


@pytest.mark.parametrize(("constant", "value"), [("now", -6), ("last", 2), ("slope_sd", 0.3)])
def test_a_sensitivity_analysis_is_as_if_each_value_were_fitted_alone(constant, value):
    """Each constant moves the new trial, but only the first leaves the fit of the history as it is."""
    varied = with_constants({}, sensitivity={constant: [value, 1]})["sensitivity"][constant][0]["results"]["new"]
    alone = with_constants({constant: value})["results"]["new"]
    assert varied["log_predictive"] == approx(alone["log_predictive"], abs=2e-8)
    for field in ("mean", "sd", "lower", "upper"):
        assert varied["posterior"][field] == approx(alone["posterior"][field], abs=2e-8)
