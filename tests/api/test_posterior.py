"""`posterior()` takes what a data file does, and never a missing value."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from api.kinds import BINOMIAL_ARM, CHOICES, KINDS, RATIO, reported, spec
from ruamel.yaml import YAML
from scipy import stats
from typed_specs import EXAMPLES

import borrowspec

MASKED = np.ma.array([1, 1, 0], mask=[False, True, False])
WITH_A_GAP = {
    "masked": MASKED,
    "masked in a list": [1, np.ma.masked, 0],
    "masked among objects": np.array([1, np.ma.masked, 0], object),
    "None": [1, None, 0],
    "NaN": np.array([1, np.nan, 0]),
    "NA in a list": [1, pd.NA, 0],
    "nullable": pd.Series([1, None, 0], dtype="Int64"),
    "extension array": pd.array([1, None, 0], dtype="Float64"),
    "polars": pl.Series([1, None, 0]),
}


def each_number(data, change):
    """The data with each number changed, but for that of the look."""
    if isinstance(data, dict):
        return {key: value if key == "look" else each_number(value, change) for key, value in data.items()}
    return [change(end) for end in data] if isinstance(data, list) else change(data)


def refusal(call):
    with pytest.raises(borrowspec.SpecError) as caught:
        call()
    return caught.value.problems


@pytest.mark.parametrize("kind", KINDS)
def test_numbers_and_arrays_give_what_analyze_does(kind):
    (content, data), choice = KINDS[kind], CHOICES.get(kind, {})
    model = borrowspec.load(content)
    summary = reported(model.analyze(data)["results"]["observed"], choice)
    for given, shape in ((data, ()), (each_number(data, lambda value: np.full((2, 1), value)), (2, 1))):
        posterior = model.posterior(**choice, **given)
        assert np.shape(posterior.mean()) == shape
        found = posterior.mean(), posterior.std(), posterior.interval()[1]
        for value, key in zip(found, ("mean", "sd", "upper"), strict=True):
            assert value == pytest.approx(summary[key], rel=1e-7)


def test_ratios_with_intervals_agree_with_the_closed_form():
    ratios = np.random.default_rng(1).uniform(0.3, 3, 6)
    levels = np.array([[0.8], [0.95]])
    posterior = borrowspec.load(KINDS["ratio"][0]).posterior(ratio=ratios, ci=(ratios / 2, ratios * 2), ci_level=levels)
    precision = (stats.norm.ppf((1 + levels) / 2) / np.log(2)) ** 2
    assert posterior.mean() == pytest.approx(np.log(ratios) * precision / (precision + 1 / 4), rel=1e-12)


@pytest.mark.parametrize("example", ["piecewise_hazards", "declared_weibull", "covariate_adjusted"])
def test_a_table_of_patients_gives_what_analyze_does(example):
    model, table = borrowspec.load(EXAMPLES[example]), EXAMPLES[example].with_suffix(".simulated.csv")
    name, data = next(iter(YAML(typ="safe").load(EXAMPLES[example])["scenarios"].items()))
    posterior = model.posterior(**data | {"patients": pd.read_csv(table, comment="#")})
    assert posterior.mean() == pytest.approx(model.analyze()["results"][name]["posterior"]["mean"], rel=1e-7)


@pytest.mark.parametrize(
    ("kind", "data"),
    [
        ("ratio", RATIO | {"ratio": 1.5}),
        ("ratio", RATIO | {"ci": [0.98, 0.5]}),
        ("ratio", RATIO | {"ci_level": 90}),
        ("ratio", RATIO | {"se": 1}),
        ("ratio", {"ratio": -1, "se": 1}),
        ("sd and n", {"estimate": 1, "sd": 0, "n": 4}),
        ("unknown sd", {"estimate": 1, "sd": 2, "n": 1}),
        ("unknown sd", {"estimate": 1, "n": 5}),
        ("look", {"events": 7, "n": 6}),
        ("poisson", {"events": 1, "exposure": 0}),
        ("exponential", {"events": 4, "exposure": 7.5, "n": 3}),
        ("logistic", {"treatment": {"events": 1.5, "n": 3}, "control": {"events": 1, "n": 3}}),
        ("groups", {"lung": RATIO, "colon": {"events": 1}}),
        ("several arms", {"control": RATIO, "low": RATIO, "high": RATIO | {"ratio": 3}}),
    ],
)
def test_it_refuses_what_analyze_does_in_the_same_words(kind, data):
    model, choice = borrowspec.load(KINDS[kind][0]), CHOICES.get(kind, {})
    expected = [problem.message for problem in refusal(lambda: model.analyze(data))]
    for given in (data, each_number(data, lambda value: [value, value])):
        found = refusal(lambda: model.posterior(**choice, **given))  # noqa: B023
        assert [problem.message.removeprefix("at index [0], ") for problem in found] == expected


def test_a_refusal_names_the_first_set_that_is_wrong():
    model = borrowspec.load(spec(**BINOMIAL_ARM))
    (problem,) = refusal(lambda: model.posterior(events=[1, 5, 6], n=[[9], [4]]))
    assert str(problem).startswith("posterior().events: at index [1, 1], 5 events are more than the 4 patients")


@pytest.mark.parametrize("values", WITH_A_GAP.values(), ids=WITH_A_GAP)
def test_a_missing_value_is_refused_at_its_place(values):
    model = borrowspec.load(spec(**BINOMIAL_ARM, success=["P(theta > 0.2) > 0.9"]))
    arms = borrowspec.load(KINDS["two arms"][0])
    calls = {
        "posterior().events[1]": lambda: model.posterior(events=values),
        "posterior().n[1, 1]": lambda: model.posterior(events=0, n=[[1, 1, 1], values]),
        "posterior().control.ci.1[1]": lambda: arms.posterior(treatment=RATIO, control=RATIO | {"ci": [0.5, values]}),
        "truth.theta.1": lambda: model.design(truth={"theta": values}),
    }
    for place, call in calls.items():
        (problem,) = refusal(call)
        assert str(problem.at) == place and "missing" in problem.message


@pytest.mark.parametrize("values", WITH_A_GAP.values(), ids=WITH_A_GAP)
def test_a_missing_argument_gives_nan_as_in_scipy(values):
    prior, exact = borrowspec.load(spec(**BINOMIAL_ARM)).prior, stats.beta(1, 2)
    for method in ("cdf", "sf", "ppf", "isf", "interval"):
        np.testing.assert_allclose(getattr(prior, method)(values), getattr(exact, method)([1, np.nan, 0]), atol=1e-12)
    assert np.isnan([prior.pdf(values)[1], prior.logpdf(values)[1], prior.pmf(values)[1]]).all()


@pytest.mark.parametrize("value", [np.ma.masked, np.ma.array(3, mask=True), pd.NA, None, np.nan, np.float32("nan")])
def test_a_missing_number_is_neither_data_nor_a_constant(value):
    content = spec(constants={"nan": 1}, likelihood={"binomial": {"n": 10}}, prior={"beta": {"a": "nan", "b": 1}})
    model = borrowspec.load(content)
    calls = {
        "constants.nan": lambda: borrowspec.load(content, constants={"nan": value}),
        "spec.prior.beta.b": lambda: borrowspec.load(content | {"prior": {"beta": {"a": "nan", "b": value}}}),
        "posterior().n": lambda: model.posterior(events=1, n=value),
        "data.n": lambda: model.analyze({"events": 1, "n": value}),
        "data.patients.1": lambda: model.analyze({"patients": [{"outcome": 1}, {"outcome": value}]}),
        "data.patients:2": lambda: model.analyze({"patients": pd.DataFrame({"outcome": np.array([1, value], object)})}),
    }
    for place, call in calls.items():
        assert str(refusal(call)[0].at).startswith(place)


def test_an_array_whose_mask_hides_nothing_is_data():
    posterior = borrowspec.load(spec(**BINOMIAL_ARM)).posterior(events=np.ma.array([1, 4], mask=False))
    assert posterior.mean() == pytest.approx([2 / 13, 5 / 13])
