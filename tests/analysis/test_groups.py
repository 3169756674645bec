"""What `analyze` and Python give for a trial with groups."""

import numpy as np
import pytest
from scipy import stats

import borrowspec
from borrowspec.errors import SpecError

SEEN = {"lung": {"events": 8}, "colon": {"events": 1}, "skin": {"events": 2, "n": 8}}
SINGLE = {
    "borrowspec": 1,
    "constants": {"w": 0.5},
    "hyperparameters": {"m": {"discrete": {"values": [0.1, 0.4], "weights": [0.5, 0.5]}, "threshold": 0.3}},
    "likelihood": {"binomial": {"n": 20}},
    "prior": {
        "components": {
            "together": {"role": "historical", "weight": "w", "beta": {"mean": "m", "n": 30}},
            "alone": {"role": "protective", "beta": {"a": 1, "b": 1}},
        }
    },
    "success": "P(theta > 0.2) > 0.9",
}
SPEC = SINGLE | {"groups": {name: {} for name in SEEN}, "scenarios": {"seen": SEEN}}


def by_hand(w):
    """The probability of the higher m, and that each group is exchangeable."""
    events, n = np.array([8, 1, 2]), np.array([20, 20, 8])
    together = np.array([w * stats.betabinom.pmf(events, n, 30 * m, 30 * (1 - m)) for m in (0.1, 0.4)])
    factors = together + (1 - w) / (n + 1)
    chances = factors.prod(1) / factors.prod(1).sum()
    return chances[1], chances @ (together / factors)


def test_each_group_stands_beside_itself_alone_and_all_pooled():
    found = borrowspec.load(SPEC).analyze()["results"]["seen"]
    single = borrowspec.load(SINGLE)
    higher, exchangeable = by_hand(0.5)
    assert found["hyperparameters"]["m"]["threshold"]["joint"] == pytest.approx(higher)
    assert [group["borrowing"]["historical_weight"] for group in found["groups"].values()] == pytest.approx(
        exchangeable
    )
    skin, alone = found["groups"]["skin"], single.posterior(events=2, n=8)
    assert found["alone"]["skin"]["upper"] == pytest.approx(alone.ppf(0.975))
    assert skin["borrowing"]["patients"] == pytest.approx(8 * (alone.var() / skin["posterior"]["variance"] - 1))
    assert skin["borrowing"]["criteria_without_borrowing"][0]["probability"] == pytest.approx(alone.sf(0.2))
    assert found["pooled"]["estimate"] == pytest.approx(single.posterior(events=11, n=48).median())
    assert found["success"] is True and skin["success"] is False


def test_an_alternative_without_borrowing_is_the_comparator():
    plain = {"no_borrowing": {"prior": {"beta": {"a": 1, "b": 1}}}}
    found = borrowspec.load(SPEC | {"alternatives": plain}).analyze()["results"]["seen"]
    assert found["alone"]["lung"]["estimate"] == pytest.approx(stats.beta.median(9, 13))


def test_sensitivity_reaches_both_ends_of_a_weight_and_withholds_tipping_points():
    output = borrowspec.load(SPEC | {"sensitivity": {"w": [0, 0.2, 1]}}).analyze()
    for point in output["sensitivity"]["w"]:
        groups = point["results"]["seen"]["groups"].values()
        weights = [group["components"]["together"]["posterior_weight"] for group in groups]
        assert weights == pytest.approx(by_hand(point["value"])[1])
    found = output["results"]["seen"]
    assert found["groups"]["lung"]["tipping"] == {"w": None}
    assert "no_tipping_points" in [diagnostic["code"] for diagnostic in found["diagnostics"]]


def test_a_group_that_has_stopped_informs_the_others_and_is_not_judged():
    looks = [{"fraction": [0.25, 0.5], "futility": "P(theta > 0.2) < 0.1"}]
    data = {"lung": {"events": 4, "n": 10}, "colon": {"events": 0, "n": 5}, "skin": {"events": 0, "n": 10}}
    at_look = data | {"colon": data["colon"] | {"stopped": "futility"}, "look": 2}
    model = borrowspec.load(SPEC | {"looks": looks, "scenarios": {"look": at_look, "plain": data}})
    look, plain = model.analyze()["results"].values()
    assert [group["decision"] for group in look["groups"].values()] == ["continue", "stop", "stop"]
    assert look["groups"]["colon"]["futility"][0]["met"] is None
    assert look["groups"]["lung"]["posterior"] == plain["groups"]["lung"]["posterior"]
    assert look["decision"] == "continue"


def test_python_takes_arrays_of_data():
    model = borrowspec.load(SPEC)
    found = model.posterior(group="skin", **SEEN | {"lung": {"events": [8, 0]}})
    assert found.mean()[0] == pytest.approx(model.analyze()["results"]["seen"]["groups"]["skin"]["posterior"]["mean"])
    assert found.median()[1] == pytest.approx(model.posterior(group="skin", **SEEN | {"lung": {"events": 0}}).median())
    assert model.prior_of(group="lung").mean() == pytest.approx(0.375)
    with pytest.raises(SpecError, match="name a group"):
        model.posterior(**SEEN)
    with pytest.raises(SpecError, match="give every group"):
        model.posterior(group="lung", lung={"events": 1})
