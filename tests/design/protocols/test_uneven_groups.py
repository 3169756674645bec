"""Groups that are complete or empty at a look, very many groups, and what a design says about its own request."""

import numpy as np
import pytest
from design.protocols.conjugate_groups import ConjugateModel, characteristics, every_path
from design.protocols.test_groups import LOOK, ONE_POOL, assert_agrees, beta, discrete, rules_with, spec_of
from scipy import stats

import borrowspec


def look_at(*sizes):
    rules = {key: LOOK[key] for key in ("success", "futility")}
    return {"size": [{f"g{index}": size for index, size in enumerate(own)} for own in sizes], **rules}


def codes(output):
    return [diagnostic["code"] for diagnostic in output["diagnostics"]]


def test_a_group_may_be_complete_or_empty_at_a_look():
    sizes, truths = [[2, 3, 4], [2, 2, 2], [0, 1, 3]], [0.45, 0.3, 0.2]
    spec = spec_of([{}, {"size": 2}, {"size": 3}], truths, looks=[look_at([2, 2, 0], [3, 2, 1])])
    design = borrowspec.load(spec).design()
    model, rules = ConjugateModel(ONE_POOL), rules_with([0.8] * 3, 3)
    assert_agrees(design["points"][0], characteristics(model, sizes, rules, truths, 0.2, every_path(sizes, truths)))
    for index, (own, truth) in enumerate(zip(sizes, truths, strict=True)):
        alone = characteristics(model, [own], rules, [truth], 0.2, every_path([own], [truth]))
        assert design["comparator"]["points"][0]["groups"][f"g{index}"]["success"] == pytest.approx(alone["success",])


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ([[4, 2]], "no group is below its planned size"),
        ([[0, 0]], "no group has any data"),
        ([[2, 2], [2, 2]], "no group is larger than at look 1"),
        ([[2, 2], [3, 1]], "below the 2 of look 1"),
        ([[3, 3]], "above the planned 2"),
    ],
)
def test_the_groups_together_must_grow(sizes, message):
    with pytest.raises(borrowspec.SpecError, match=message):
        borrowspec.load(spec_of([{}, {"size": 2}], [0.2, 0.2], looks=[look_at(*sizes)]))


def test_a_search_keeps_the_sizes_at_which_one_group_is_complete_at_the_look():
    solve = {"n": {"vary": "size", "within": [1, 5], "power": 0.01, "truth": {"p": 0.6}}}
    spec = spec_of([{}, {"size": 4}], [0.2, 0.2], looks=[look_at([2, 2])], design={"solve": solve})
    assert borrowspec.load(spec).design()["solve"]["n"]["value"] == 2


def test_data_at_a_look_may_have_a_complete_group_and_an_empty_one():
    look = look_at([2, 2, 0]) | {"futility": ["P(p > 0.2) < 0.9 * look.fraction"]}
    data = {"look": 1, "g0": {"events": 1}, "g1": {"events": 0}, "g2": {"events": 0}}
    spec = spec_of([{}, {"size": 2}, {}], [0.2] * 3, looks=[look], scenarios={"early": data})
    output = borrowspec.load(spec).analyze()
    groups = output["results"]["early"]["groups"].values()
    chances = [1 - each.cdf(0.2) for each in ConjugateModel(ONE_POOL).posteriors(((1, 2), (0, 2), (0, 0)))]
    assert [group["criteria"][0]["probability"] for group in groups] == pytest.approx(chances)
    assert [group["decision"] for group in groups] == ["continue", "stop", "continue"]
    assert "look_beyond_plan" not in str(output.to_dict())


@pytest.mark.parametrize("has_look", [False, True])
def test_a_normal_group_may_be_empty_or_be_complete_at_a_look(has_look):
    truths, count = np.array([0.2, 1.0, 0.5]), 100_000
    planned = np.array([4, 2, has_look])
    looks = {"looks": [{"size": "min(2, size)", "futility": ["P(p > 0.2) < 0.4"]}]} if has_look else {}
    spec = spec_of(
        [{"size": size} for size in planned.tolist()],
        truths.tolist(),
        likelihood={"normal": {"n": "size", "sd": 1}},
        hyperparameters={"mu": {"normal": {"mean": 0, "sd": 1}}},
        prior={"normal": {"mean": "mu", "sd": 0.5}},
        design={"trials": 2000},
        **looks,
    )
    design = borrowspec.load(spec).design()
    rng = np.random.default_rng(3)
    first, second = rng.normal(truths, [2**-0.5, 2**-0.5, 1], (2, count, 3))

    def posterior(estimates, sizes):
        covariance = np.linalg.inv(np.linalg.inv(1 + 0.25 * np.eye(3)) + np.eye(3) * sizes[:, None])
        return (covariance @ (estimates * sizes)[..., None])[..., 0], np.sqrt(covariance.diagonal(0, 1, 2))

    seen = np.minimum(planned, 2)
    early = posterior(first, np.tile(seen, (count, 1)))
    stops = (stats.norm.sf(0.2, *early) < 0.4) & has_look
    grows = ~stops & (planned > seen)
    late = posterior(np.where(grows, (first + second) / 2, first), np.where(grows, planned, seen))
    succeeds, errors = ~stops & (stats.norm.sf(0.2, *late) > 0.8), np.where(stops, early[0], late[0]) - truths
    for index, group in enumerate(design["points"][0]["groups"].values()):
        for name, values in {"success": succeeds, "bias": errors}.items():
            assert group[name] == pytest.approx(values[:, index].mean(), abs=4 * group["standard_error"][name])
    # Alone, the second group has the prior N(0, 1.25), and the look stops none of its successes.
    precision = 2 + 1 / 1.25
    boundary = (0.2 + stats.norm.ppf(0.8) * precision**-0.5) * precision / 2
    alone = design["comparator"]["points"][0]["groups"]["g1"]
    assert alone["success"] == pytest.approx(stats.norm.sf(boundary, 1, 2**-0.5), abs=1e-6)


def test_a_truth_may_name_more_groups_than_an_array_has_axes():
    spec = spec_of([{}] * 70, [0.2] * 68 + [[0.1, 0.5], [0.2, 0.6]]) | {"prior": beta(1, 3)}
    del spec["hyperparameters"]
    points = borrowspec.load(spec).design()["points"]
    counts = np.arange(5)
    succeeding = counts[stats.beta.sf(0.2, 1 + counts, 7 - counts) > 0.8]
    for point, last in zip(points, [(0.1, 0.2), (0.1, 0.6), (0.5, 0.2), (0.5, 0.6)], strict=True):
        truths = np.array([0.2] * 68 + list(last))
        chances = stats.binom.pmf(succeeding[:, None], 4, truths).sum(0)
        assert [group["success"] for group in point["groups"].values()] == pytest.approx(chances)
        assert 1 - point["familywise_error"] == pytest.approx(np.prod(1 - chances[truths <= 0.2]))


@pytest.mark.parametrize(("level", "binds", "is_said"), [(0.05, False, True), (0.1, False, False), (0.05, True, False)])
def test_a_calibration_says_if_obeying_futility_breaks_it(level, binds, is_said):
    sizes, truths, stops = [[1, 6], [2, 3]], [0.02, 0.2], [0.9, 0.01]
    solve = {"vary": "cut", "within": [0.5, 0.999], "type_1_error": level, "truth": {"g0": 0.02, "g1": 0.2}}
    spec = spec_of(
        [{"size": 6, "stop": 0.9}, {}],
        truths,
        hyperparameters={"m": discrete([1, 6])},
        prior=beta("m", "12 - m"),
        looks=[{"size": {"g0": 1, "g1": 2}, "futility": ["P(p > 0.2) < stop"]}],
        design={"solve": {"cut": solve}, "binding_futility": binds},
    )
    design = borrowspec.load(spec | {"constants": {"size": 3, "cut": 0.8, "stop": 0.01}}).design()

    def rules(group, analysis, posterior):
        chance = 1 - posterior.cdf(0.2)
        if analysis:
            return "success" if chance > design["solve"]["cut"]["value"] else None
        return "futility" if chance < stops[group] else None

    model = ConjugateModel([(0.5, [(1, m, 12 - m)]) for m in (1, 6)])
    obeyed = characteristics(model, sizes, rules, truths, 0.2, every_path(sizes, truths))["familywise_error",]
    said = [each["fields"]["error"] for each in design["diagnostics"] if each["code"] == "obeyed_error_above_limit"]
    assert (obeyed > level) == is_said
    assert said == pytest.approx([obeyed] * is_said)


def test_trials_are_refused_for_groups_that_are_never_simulated():
    priors = {"vague": {"p": beta(1, 1)}}
    independent = spec_of([{"size": 30}] * 9, [0.2] * 9, design={"trials": 500}) | {"prior": beta(1, 1)}
    del independent["hyperparameters"]
    for spec in (independent, spec_of([{}] * 2, [0.2] * 2, design={"trials": 500, "priors": priors})):
        with pytest.raises(borrowspec.SpecError, match="simulates no trials"):
            borrowspec.load(spec)


@pytest.mark.parametrize("has_priors", [False, True])
def test_arms_with_a_look_say_if_their_trials_go_unused(has_priors):
    arm = {"likelihood": {"binomial": {"n": 4}}, "prior": beta(1, 1)}
    priors = {"priors": {"vague": dict.fromkeys(["control", "low", "high"], beta(1, 1))}} if has_priors else {}
    spec = {
        "borrowspec": 1,
        "parameter": {"name": "d", "contrast": "difference", "benefit": "higher"},
        "arms": dict.fromkeys(["control", "low", "high"], arm),
        "success": ["P(d > 0) > 0.9"],
        "looks": [{"fraction": 0.5, "futility": ["P(d > 0) < 0.3"]}],
        "design": {"truth": {"control": 0.3, "d": 0}, "trials": 500, **priors},
    }
    assert ("trials_unused" in codes(borrowspec.load(spec).design())) != has_priors
