"""The design of groups, against every path followed one by one and against trials that are simulated apart."""

from functools import reduce
from itertools import product
from operator import getitem

import numpy as np
import pytest
from design.protocols.conjugate_groups import ConjugateModel, characteristics, every_path
from scipy import stats

import borrowspec
from borrowspec.design.protocols.groups import summed, tables

ALL_METRICS = ["success", "bias", "mse", "coverage", "width"]


def discrete(values):
    return {"discrete": {"values": values, "weights": [1 / len(values)] * len(values)}}


def mixture(*components):
    return {
        "components": {f"c{index}": {"weight": weight, **prior} for index, (weight, prior) in enumerate(components)}
    }


def beta(a, b):
    return {"beta": {"a": a, "b": b}}


def spec_of(constants, truths, **more):
    """Each group is named by its index, and has its own constants."""
    truth = {f"g{index}": value for index, value in enumerate(truths)}
    return {
        "borrowspec": 1,
        "parameter": {"name": "p", "benefit": "higher", "null_value": 0.2},
        "constants": {"size": 4, "cut": 0.8},
        "groups": dict(zip(truth, constants, strict=True)),
        "hyperparameters": {"m": discrete([2, 6])},
        "likelihood": {"binomial": {"n": "size"}},
        "prior": mixture((0.7, beta("m", "12 - m")), (0.3, beta(1, 1))),
        "success": ["P(p > 0.2) > cut"],
        **more,
        "design": {"truth": truth, **more.get("design", {})},
    }


ONE_POOL = [(0.5, [(0.7, m, 12 - m), (0.3, 1, 1)]) for m in (2, 6)]
LOOK = {"fraction": 0.5, "success": ["P(p > 0.2) > 0.96"], "futility": ["mean(p) < 0.21"]}


def rules_with(cuts, analyses):
    def rules(group, analysis, posterior):
        chance = 1 - posterior.cdf(0.2)
        if analysis == analyses - 1:
            return "success" if chance > cuts[group] else None
        if chance > 0.96:
            return "success"
        return "futility" if posterior.mean() < 0.21 else None

    return rules


def point_of(spec):
    return borrowspec.load(spec).design()["points"][0]


def assert_agrees(point, expected, tolerance=1e-7):
    for path, value in expected.items():
        assert reduce(getitem, path, point) == pytest.approx(value, abs=tolerance), path


@pytest.mark.parametrize("by_symmetry", [False, True])
def test_looks_agree_with_every_path(by_symmetry, monkeypatch):
    if by_symmetry:
        monkeypatch.setattr(summed, "_FEW_ROWS", 0)
    sizes, truths, cuts = [[2, 4], [2, 4], [1, 2], [1, 2]], [0.45, 0.45, 0.2, 0.1], [0.8, 0.8, 0.6, 0.7]
    constants = [{}, {}, {"size": 2, "cut": 0.6}, {"size": 2, "cut": 0.7}]
    point = point_of(spec_of(constants, truths, looks=[LOOK], design={"metrics": ALL_METRICS}))
    paths = every_path(sizes, truths)
    expected = characteristics(ConjugateModel(ONE_POOL), sizes, rules_with(cuts, 2), truths, 0.2, paths, intervals=True)
    assert min(expected["groups", "g0", "looks", 0, reason] for reason in ("success", "futility")) > 0.01
    assert_agrees(point, expected)


def test_two_looks_of_like_groups_agree_with_every_path(monkeypatch):
    monkeypatch.setattr(summed, "_FEW_ROWS", 0)
    sizes, truths = [[1, 2, 3]] * 3, [0.4] * 3
    looks = [{"size": [dict.fromkeys(["g0", "g1", "g2"], size) for size in (1, 2)], "futility": LOOK["futility"]}]
    looks[0]["success"] = LOOK["success"]
    point = point_of(spec_of([{"size": 3}] * 3, truths, looks=looks))
    paths = every_path(sizes, truths)
    assert_agrees(point, characteristics(ConjugateModel(ONE_POOL), sizes, rules_with([0.8] * 3, 3), truths, 0.2, paths))


@pytest.mark.parametrize("pools", [2, 3])
def test_several_pools_with_an_uncertain_weight_agree_with_every_outcome(pools):
    values = [[1, 3], [5, 8], [2, 9]][:pools]
    shaped = [(f"w / {pools}", beta(f"m{pool}", f"12 - m{pool}")) for pool in range(pools)]
    hyperparameters = {f"m{pool}": discrete(own) for pool, own in enumerate(values)} | {"w": beta(1, 1)}
    sizes, truths = [[4], [4], [3]], [0.2, 0.5, 0.35]
    spec = spec_of([{}, {}, {"size": 3}], truths, hyperparameters=hyperparameters)
    point = point_of(spec | {"prior": mixture(*shaped, ("1 - w", beta(1, 1)))})
    nodes, weights = np.polynomial.legendre.leggauss(4)
    priors = [
        (chance, [*((w / pools, m, 12 - m) for m in means), (1 - w, 1, 1)])
        for means in product(*values)
        for w, chance in zip((nodes + 1) / 2, weights, strict=True)
    ]
    paths = every_path(sizes, truths)
    assert_agrees(point, characteristics(ConjugateModel(priors), sizes, rules_with([0.8] * 3, 1), truths, 0.2, paths))


def test_poisson_counts_agree_with_every_outcome():
    truths, sizes = [0.2, 0.6], [[4], [2.5]]
    spec = spec_of([{}, {"size": 2.5}], truths, likelihood={"poisson": {"exposure": "size"}})
    point = point_of(spec | {"prior": {"gamma": {"shape": "m", "rate": 12}}})
    model = ConjugateModel([(0.5, [(1, m, 12)]) for m in (2, 6)], poisson=True)
    paths = every_path(sizes, truths, most=16)
    assert_agrees(point, characteristics(model, sizes, rules_with([0.8] * 2, 1), truths, 0.2, paths))


@pytest.mark.parametrize("trials", [None, 200])
@pytest.mark.parametrize("reason", ["success", "futility"])
def test_every_group_may_stop_at_the_first_look(reason, trials):
    groups = 3 if trials is None else 9
    look = {"fraction": 0.5, reason: [{"success": "P(p > 0.2) > 0.001", "futility": "P(p > 0.2) < 0.9999"}[reason]]}
    point = point_of(spec_of([{}] * groups, [0.3] * groups, looks=[look], design={"trials": trials} if trials else {}))
    assert point["expected_size"] == pytest.approx(2 * groups)
    assert point["all_succeed"] == pytest.approx(float(reason == "success"))
    assert point["groups"]["g0"]["looks"][0][reason] == pytest.approx(1)
    assert 0.1 < point["groups"]["g0"]["success_ignoring_futility"] <= 1
    assert 0 < point["groups"]["g0"]["mse"] < 0.1


def test_simulated_counts_agree_with_trials_simulated_apart():
    truths, count = [0.1, 0.2, 0.2, 0.45, 0.45, 0.6], 600
    spec = spec_of([{"size": 8}] * 6, truths, looks=[LOOK], design={"trials": 10_000})
    design = borrowspec.load(spec).design()
    increments = np.random.default_rng(5).binomial(4, np.array(truths)[:, None], (count, 6, 2))
    paths = [(each, 1 / count) for each in increments.tolist()]
    expected = characteristics(ConjugateModel(ONE_POOL), [[4, 8]] * 6, rules_with([0.8] * 6, 2), truths, 0.2, paths)
    assert design["trials"] == 10_000
    for (*path, name), value in expected.items():
        part = reduce(getitem, path, design["points"][0])
        error = 0.005 if path == ["successes"] else part["standard_error"][name]
        assert part[name] == pytest.approx(value, abs=4 * error * np.sqrt(1 + 10_000 / count) + 1e-9), (path, name)


def test_normal_estimates_agree_with_trials_simulated_apart():
    truths, errors, count = np.array([0.2, 1.5, 3.0]), np.array([1.0, 1.0, 2.0]), 100_000
    spec = spec_of(
        [{"size": error} for error in errors.tolist()],
        truths.tolist(),
        likelihood={"normal": {"se": "size"}},
        hyperparameters={"mu": {"normal": {"mean": 0, "sd": 3}}},
        prior={"normal": {"mean": "mu", "sd": 0.5}},
        looks=[{"fraction": 0.4, "futility": ["P(p > 0.2) < 0.7"]}],
        design={"trials": 4000, "metrics": ALL_METRICS},
    )
    point = point_of(spec)

    def posterior(estimates, variances):
        covariance = np.linalg.inv(np.linalg.inv(9 + 0.25 * np.eye(3)) + np.eye(3) / variances[:, None])
        return (covariance @ (estimates / variances)[..., None])[..., 0], np.sqrt(covariance.diagonal(0, 1, 2))

    rng = np.random.default_rng(2)
    first, second = (rng.normal(truths, errors / np.sqrt(share), (count, 3)) for share in (0.4, 0.6))
    early = posterior(first, np.tile(errors**2 / 0.4, (count, 1)))
    stops = stats.norm.sf(0.2, *early) < 0.7
    late = posterior(np.where(stops, first, 0.4 * first + 0.6 * second), errors**2 / np.where(stops, 0.4, 1))
    mean, sd = np.where(stops, early, late)
    expected = {
        "success": ~stops & (stats.norm.sf(0.2, *late) > 0.8),
        "bias": mean - truths,
        "coverage": np.abs(mean - truths) < stats.norm.isf(0.025) * sd,
        "width": 2 * stats.norm.isf(0.025) * sd,
        "expected_size": np.where(stops, 0.4, 1),
    }
    for (name, values), index in product(expected.items(), range(3)):
        group = point["groups"][f"g{index}"]
        assert group[name] == pytest.approx(values[:, index].mean(), abs=4 * group["standard_error"][name]), name
    whole = (expected["expected_size"] @ errors**-2).mean() / (errors**-2).sum()
    assert point["expected_size"] == pytest.approx(whole, abs=4 * point["standard_error"]["expected_size"])


EXNEX = {
    "hyperparameters": {"mu": {"normal": {"mean": -1.4, "sd": 2}}, "tau": {"half_normal": {"scale": 1}}},
    "prior": mixture(
        (0.6, {"logit_normal": {"mean": "mu", "sd": "tau"}}), (0.4, {"logit_normal": {"mean": -1.4, "sd": 2.5}})
    ),
}


def test_exnex_agrees_with_the_analysis_of_every_outcome():
    truths, sizes = [0.2, 0.5], [3, 2]
    spec = spec_of([{"size": size} for size in sizes], truths, **EXNEX, design={"metrics": ALL_METRICS})
    outcomes = list(product(range(4), range(3)))
    model = borrowspec.load(spec)
    groups = model.design()["points"][0]["groups"]
    chances = stats.binom.pmf(outcomes, sizes, truths).prod(1)
    for (name, group), truth in zip(groups.items(), truths, strict=True):
        posteriors = [model.posterior(group=name, g0={"events": a}, g1={"events": b}) for a, b in outcomes]
        ends = np.array([posterior.interval(0.95) for posterior in posteriors])
        expected = {
            "success": [posterior.sf(0.2) > 0.8 for posterior in posteriors],
            "bias": [posterior.mean() - truth for posterior in posteriors],
            "coverage": (ends[:, 0] < truth) & (truth < ends[:, 1]),
            "width": ends[:, 1] - ends[:, 0],
        }
        assert_agrees(group, {(metric,): chances @ values for metric, values in expected.items()})


@pytest.mark.parametrize(("comparison", "succeeds"), [(">", False), (">=", True)])
def test_a_probability_that_equals_its_threshold_is_a_tie(comparison, succeeds):
    hyperparameters = EXNEX["hyperparameters"] | {"mu": {"normal": {"mean": 0, "sd": 2}}}
    prior = {"logit_normal": {"mean": "mu", "sd": "tau"}}
    success = [f"P(p > 0.5) {comparison} 0.5", "P(p > 0.5) < cut - 0.299"]
    spec = spec_of([{"size": 2}] * 2, [0.5, 0.5], hyperparameters=hyperparameters, prior=prior, success=success)
    point = point_of(spec | {"parameter": {"name": "p"}})
    # By symmetry the probability is a half just if each group has one event.
    assert point["all_succeed"] == pytest.approx(0.25 * succeeds)


def test_an_interval_may_end_at_an_atom():
    prior = mixture((0.02, beta("m", "12 - m")), (0.98, {"point": 0.2}))
    group = point_of(spec_of([{"size": 1}] * 2, [0.2, 0.2], prior=prior, design={"metrics": ALL_METRICS}))["groups"][
        "g0"
    ]
    assert group["coverage"] == pytest.approx(1)
    assert group["width"] < 0.05


def test_the_comparator_analyses_each_group_alone():
    truths, sizes = [0.2, 0.5, 0.5], [[2, 4]] * 3
    point = borrowspec.load(spec_of([{}] * 3, truths, looks=[LOOK])).design()["comparator"]["points"][0]
    model, rules = ConjugateModel(ONE_POOL), rules_with([0.8], 2)
    alone = [characteristics(model, sizes[:1], rules, [truth], 0.2, every_path(sizes[:1], [truth])) for truth in truths]
    assert point["success"] == pytest.approx(1 - np.prod([1 - each["success",] for each in alone]))
    assert point["familywise_error"] == pytest.approx(alone[0]["success",])
    assert point["expected_size"] == pytest.approx(sum(each["expected_size",] for each in alone))


def test_a_design_prior_for_each_group_is_summed():
    priors = {"sceptic": {"g0": discrete([0.1, 0.3]), "g1": discrete([0.2, 0.6])}}
    design = borrowspec.load(spec_of([{}] * 2, [0.2, 0.2], looks=[LOOK], design={"priors": priors})).design()
    sizes, model = [[2, 4]] * 2, ConjugateModel(ONE_POOL)
    chances = [
        characteristics(model, sizes, rules_with([0.8] * 2, 2), truths, 0.2, every_path(sizes, truths))["success",]
        for truths in product([0.1, 0.3], [0.2, 0.6])
    ]
    assert design["assurance"]["sceptic"] == pytest.approx(np.mean(chances), abs=1e-7)


def test_calibration_makes_each_table_once(monkeypatch):
    built, make = [], tables.Table.__init__
    monkeypatch.setattr(tables.Table, "__init__", lambda self, *given: built.append(given[-1]) or make(self, *given))
    solve = {"cut": {"vary": "cut", "within": [0.5, 0.999], "type_1_error": 0.1, "truth": {"p": 0.2}}}
    cut = borrowspec.load(spec_of([{}] * 3, [0.2] * 3, design={"solve": solve})).design()["solve"]["cut"]["value"]
    sizes, model = [[4]] * 3, ConjugateModel(ONE_POOL)
    errors = [
        characteristics(model, sizes, rules_with([value] * 3, 1), [0.2] * 3, 0.2, every_path(sizes, [0.2] * 3))[
            "success",
        ]
        for value in (cut + 1e-8, cut - 1e-3)
    ]
    assert errors[0] <= 0.1 < errors[1]
    assert built.count(built[0]) <= 3


def test_too_many_groups_for_two_pools_are_refused():
    hyperparameters = {"low": discrete([1, 3]), "high": discrete([5, 8])}
    prior = mixture((0.5, beta("low", 9)), (0.5, beta("high", 5)))
    with pytest.raises(borrowspec.SpecError, match="limit"):
        point_of(spec_of([{}] * 30, [0.2] * 30, hyperparameters=hyperparameters, prior=prior))


def test_data_far_from_the_hyperprior_get_the_closed_form():
    prior = {
        "hyperparameters": {"mu": {"normal": {"mean": -6, "sd": 0.5}}},
        "prior": {"normal": {"mean": "mu", "sd": 2}},
    }
    spec = spec_of([{"size": 1}] * 8, [9.0] * 8, likelihood={"normal": {"se": "size"}}, **prior, design={"trials": 500})
    group = point_of(spec)["groups"]["g0"]
    # The posterior of mu lies 8.6 of its prior sds from its prior mean.
    mu = (-6 / 0.25 + 8 * 9 / 5) / (1 / 0.25 + 8 / 5)
    assert group["bias"] == pytest.approx((mu - 9) / 5, abs=4 * group["standard_error"]["bias"])
