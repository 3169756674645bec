"""The warnings about covariates and strata fire where they should, and stay quiet beside that."""

import numpy as np
import pytest

import borrowspec

CODES = "outside_history", "covariate_far_from_zero"
ESTIMATES = [0.1, 0.5, 0.2, 0.9]


def normal(sd):
    return {"normal": {"mean": 0, "sd": sd}}


def fields(spec):
    output = borrowspec.load({"borrowspec": 1, **spec}).analyze()
    notes = [*output["diagnostics"], *(note for result in output["results"].values() for note in result["diagnostics"])]
    return [note["fields"] for note in notes if note["code"] in CODES]


def said(columns, current, **more):
    """Of four studies with a standard error of 0.3, and a between-study sd of 0.4."""
    rows = [
        {"study": name, "estimate": estimate, "se": 0.3, **{key: values[i] for key, values in columns.items()}}
        for i, (name, estimate) in enumerate(zip("ABCD", ESTIMATES, strict=True))
    ]
    covariates = dict.fromkeys(columns, normal(1))
    keys = {"studies": rows, "mean": normal(2), "covariates": covariates, "heterogeneity": {"point": 0.4}} | more
    prior = {"meta_analysis": {key: value for key, value in keys.items() if value} | {"current": current}}
    return fields({"likelihood": {"normal": {"se": 1}}, "prior": prior})


def test_a_value_outside_the_included_studies():
    assert said({"x": [-2, 0, 1, 3]}, {"x": 3}) == []
    (found,) = said({"x": [-2, 0, 1, 3]}, {"x": 3}, exclude={"D": "Open label"})
    assert found == {"arm": "", "kind": "range", "covariate": "x", "value": 3, "lowest": -2, "highest": 1}


def test_a_level_a_stratum_and_a_combination_that_no_study_has():
    factor = {"x": {"levels": ["a", "b", "c"], **normal(1)}}
    assert said({"x": "abab"}, {"x": "a"}, covariates=factor) == []
    assert [found["level"] for found in said({"x": "abab"}, {"x": "c"}, covariates=factor)] == ["c"]
    strata = {"by": "x", "strata": {"a": {"point": 0.2}, "b": {"point": 0.4}}}
    assert [found["stratum"] for found in said({"x": "aaaa"}, {"x": "b"}, covariates=None, heterogeneity=strata)] == [
        "b"
    ]
    together = {"x": [0, 1, 2, 3], "y": [0, 1, 2, 4]}
    assert said(together, {"x": 2, "y": 2.5}) == []
    assert [found["kind"] for found in said(together, {"x": 0, "y": 4})] == ["combination"]


def test_the_share_of_a_slope_s_precision_that_the_mean_s_prior_gives():
    ages = np.array([44, 48, 51, 57])
    rows = np.column_stack([np.ones(4), ages])
    without = rows.T @ rows / 0.5**2 + np.diag([0, 1])
    share = 1 - np.linalg.inv(without + np.diag([1 / 4, 0]))[1, 1] / np.linalg.inv(without)[1, 1]
    (found,) = said({"age": ages.tolist()}, {"age": 50})
    assert (found["kind"], found["centre"], found["share"]) == ("mean", 50, pytest.approx(share, abs=0.02))
    assert said({"age": (ages - 50).tolist()}, {"age": 0}) == []
    assert said({"age": ages.tolist()}, {"age": 50}, mean=normal(100)) == []
    assert said({"age": ages.tolist()}, {"age": 50}, mean="flat") == []


@pytest.mark.parametrize(("origin", "kinds"), [(2015, ["intercept"]), (0, [])])
def test_a_year_among_patients(origin, kinds):
    patients = [{"treatment": i % 2, "outcome": int(i % 5 < 2), "year": origin + i % 7 - 3} for i in range(24)]
    sizes = {"treatment": {"n": 12}, "control": {"n": 12}}
    likelihood = {"logistic": {**sizes, "intercept": normal(10), "covariates": {"year": normal(1)}}}
    found = fields({"likelihood": likelihood, "prior": normal(2), "scenarios": {"one": {"patients": patients}}})
    assert [note["kind"] for note in found] == kinds
