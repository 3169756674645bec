"""`design(truth=..., metrics=...)` is the design of the spec with those keys."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from api.kinds import BINOMIAL_ARM, KINDS, spec
from scipy import stats
from typed_specs import EXAMPLES, saved

import borrowspec

RULE = {"success": ["P(theta > 0.2) > 0.9"]}
CHANGES = {
    "look": {"truth": [{"theta": 0.1}, {"theta": {"from": 0.2, "to": "1/2", "steps": 3}}], "metrics": ["width"]},
    "two arms": {"truth": {"treatment": [0, 1], "control": range(2)}},
    "several arms": {"truth": {"control": 0, "low": 0, "high": np.array([0.5, 1])}, "metrics": ["success"]},
    "groups": {"truth": {"lung": 0, "colon": 1}, "metrics": ["success"]},
    "logistic": {"truth": {"theta": 1, "control": 0.3}, "metrics": ["bias"]},
    "unknown sd": {"truth": {"theta": 1, "sigma": 2}, "metrics": ["bias"]},
}


@pytest.mark.parametrize("kind", CHANGES)
def test_it_is_the_design_of_the_spec_with_those_keys(kind):
    content, data = KINDS[kind]
    found = borrowspec.load(content, data=data).design(**CHANGES[kind])
    assert found.to_dict() == borrowspec.load(content | {"design": CHANGES[kind]}).design().to_dict()


def test_truths_may_use_constants_and_derived_names():
    content = spec(**BINOMIAL_ARM, **RULE, constants={"old": 0.2, "top": 1}, derived={"odds": "top*theta/(1-theta)"})
    model = borrowspec.load(content | {"design": {"truth": {"theta": "old"}}})
    before = model.design().to_dict()
    points = model.design(truth={"odds": ["top / 3", 1]})["points"]
    least = min(events for events in range(11) if stats.beta.sf(0.2, 1 + events, 12 - events) > 0.9)
    assert [point["success"] for point in points] == pytest.approx(stats.binom.sf(least - 1, 10, [0.25, 0.5]))
    assert model.design().to_dict() == before and before["fingerprint"] == model.fingerprint
    assert model.design(metrics=["width"])["points"][0]["truth"] == {"theta": 0.2}


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frame_has_a_truth_in_each_row(frame):
    content = spec(**KINDS["two arms"][0])
    result = borrowspec.load(content).design(frame({"control": [0, 3], "theta": [1.0, 0.5]}), {"bias"})
    # Each arm's estimate has the variance 0.1 and its prior 4, so the difference shrinks by 1 part in 41.
    assert [point["bias"] for point in result["points"]] == pytest.approx([-1 / 41, -0.5 / 41])
    assert "points" in result and "results" not in result and dict(result) == result.to_dict()


@pytest.mark.parametrize(
    ("keywords", "place", "words"),
    [
        ({"truth": {"p": 0.1}}, "truth", "write theta"),
        ({"truth": [{"theta": 0.1}, {"theta": ["x"]}]}, "truth.1.theta.0", "unknown name 'x'"),
        ({"truth": {"theta": {"from": 0, "to": 1, "steps": 1}}}, "truth.theta.steps", "at least 2"),
        ({"truth": {"theta": 0.1}, "metrics": ["bais"]}, "metrics.0", "'bias'"),
        ({"metrics": ["bias"]}, "design()", "add 'truth'"),
    ],
)
def test_a_mistake_is_placed_at_its_keyword(keywords, place, words):
    with pytest.raises(borrowspec.SpecError, match=words) as caught:
        borrowspec.load(spec(**BINOMIAL_ARM, **RULE)).design(**keywords)
    assert [str(problem.at) for problem in caught.value.problems] == [place]


@pytest.mark.parametrize("example", ["declared_weibull", "covariate_adjusted"])
def test_a_likelihood_that_has_no_design_is_refused(example):
    with pytest.raises(borrowspec.SpecError, match=r"design\(\): 'design' cannot be computed"):
        borrowspec.load(EXAMPLES[example]).design(truth={"theta": 1})


def test_it_reads_no_file_and_fits_no_history_again(tmp_path, monkeypatch):
    names = ("secukinumab.yaml", "secukinumab-placebo.csv")
    files = [saved(tmp_path, EXAMPLES["secukinumab"].with_name(name).read_bytes(), name) for name in names]
    model = borrowspec.load(files[0])
    own = model.design()["points"]
    for file in files:
        file.unlink()
    monkeypatch.setattr("borrowspec.inference.priors.MetaAnalyticDensity", None)
    (point,) = model.design(truth={"control": 0.25, "delta": 0.35})["points"]
    assert point["truth"] == own[3]["truth"] and point["success"] == pytest.approx(own[3]["success"], abs=1e-12)
