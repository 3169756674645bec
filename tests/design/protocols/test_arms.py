"""The design of several arms, against enumeration, Dunnett's tables and the multivariate normal."""

import numpy as np
import pytest
from design.protocols.several_arms import any_succeeds, binomial_arms, every_trial, normal_arms, trial
from design.two_arms import peak
from scipy import integrate, special, stats

import borrowspec
from borrowspec.design.protocols.arms import layout, nodes
from borrowspec.design.protocols.arms.comparisons import like_arms


def designed(*args, **others):
    return borrowspec.load(trial(*args, **others)).design().to_dict()


def quick(truth, **others):
    return {"truth": truth, "metrics": ["success"], "worst_case": False, **others}


def check_against(point, enumerated, nulls, within):
    """`within` gives the tolerance of a metric by its name."""
    chances, succeeds, ever, patients = enumerated
    nulls = np.array(nulls)
    expected = {
        "success": succeeds.any(0),
        "all_succeed": succeeds.all(0),
        "familywise_error": succeeds[nulls].any(0),
        "power": succeeds[~nulls].any(0),
        "success_ignoring_futility": ever.any(0),
        "familywise_error_ignoring_futility": ever[nulls].any(0),
        "expected_size": patients,
    }
    for name, values in expected.items():
        assert point[name] == pytest.approx(chances @ values, abs=within(name)), name
    for own, success in zip(point["comparisons"].values(), succeeds, strict=True):
        assert own["success"] == pytest.approx(chances @ success, abs=1e-9)
    counts = np.bincount(succeeds.sum(0), chances, len(nulls) + 1)
    assert point["successes"] == pytest.approx(counts, abs=2 * within("success"))


def test_one_analysis_agrees_with_every_joint_outcome():
    truth = {"control": 0.3, "low": [0.2, 0.3], "middle": 0.6, "high": [0.3, 0.7]}
    points = designed(binomial_arms(8, low=9, middle=9, high=6), quick(truth))["points"]
    for point, (low, high) in zip(points, [(0.2, 0.3), (0.2, 0.7), (0.3, 0.3), (0.3, 0.7)], strict=True):
        assert point["truth"] == {"control": 0.3, "low": low, "middle": 0.6, "high": high}
        enumerated = every_trial([[8], [9], [9], [6]], [0.3, low, 0.6, high], [(0.9, 0)])
        check_against(point, enumerated, [True, False, high == 0.3], lambda _: 1e-10)


def test_an_arm_within_rounding_of_the_control_is_null():
    truths = [{"control": 0.3333333333, "a": value} for value in (1 / 3, 0.33334)]
    typed, apart = designed(binomial_arms(5, a=5), quick(truths))["points"]
    chances, succeeds, *_ = every_trial([[5], [5]], [1 / 3, 1 / 3], [(0.9, 0)])
    assert typed["familywise_error"] == pytest.approx(chances @ succeeds[0])
    assert apart["familywise_error"] == 0


LOOKS = [
    {"size": {"control": 1, "a": 2, "b": 3}, "futility": ["P(delta > 0) < 0.45"]},
    {"size": {"control": 3, "a": 4, "b": 4}, "success": ["P(delta > 0) > 0.95"], "futility": ["P(delta > 0) < 0.6"]},
]


@pytest.mark.parametrize("is_simulated", [False, True])
def test_looks_agree_with_every_joint_path(is_simulated, monkeypatch):
    if is_simulated:
        monkeypatch.setattr(layout, "_MOST_CELLS", 1)
    result = designed(binomial_arms(5, a=6, b=7), quick({"control": 0.3, "a": 0.3, "b": 0.6}), looks=LOOKS)
    (point,) = result["points"]
    assert ("trials" in result) == is_simulated
    enumerated = every_trial([[1, 3, 5], [2, 4, 6], [3, 4, 7]], [0.3, 0.3, 0.6], [(2, 0.45), (0.95, 0.6), (0.9, 0)])
    check_against(
        point, enumerated, [True, False], lambda name: 4 * point["standard_error"][name] if is_simulated else 1e-10
    )


@pytest.mark.parametrize(("arms", "critical"), [(2, 1.92), (3, 2.06), (5, 2.23), (9, 2.42)])
def test_calibration_gives_dunnetts_critical_values(arms, critical):
    """One-sided 5% with a known variance: Dunnett, Journal of the American Statistical Association 50 (1955), 1096."""
    solve = {"vary": "cut", "within": [1, 4], "type_1_error": 0.05, "truth": {"control": 0, "delta": 0}}
    sizes = {f"dose_{number}": 30 for number in range(arms)}
    rule = {"success": "P(delta > 0) > normal_cdf(cut)", "constants": {"cut": 2}}
    z = designed(normal_arms(30, **sizes), {"solve": {"z": solve}, "worst_case": False}, **rule)["solve"]["z"]["value"]
    assert z == pytest.approx(critical, abs=0.005)
    none = integrate.quad(lambda c: stats.norm.pdf(c) * stats.norm.cdf(c + z * 2**0.5) ** arms, -9, 9)[0]
    assert 0.05 - 3e-6 < 1 - none <= 0.05


@pytest.mark.parametrize("control", [2, 40, 2000])
def test_twenty_arms_follow_a_control_of_any_size(control):
    sizes = {f"dose_{number}": 40 for number in range(20)}
    (point,) = designed(normal_arms(control, **sizes), quick({"control": 5, "delta": 0.2}))["points"]

    def given(score):
        own = stats.norm.sf(
            (score / control**0.5 + stats.norm.ppf(0.9) * (1 / control + 1 / 40) ** 0.5 - 0.2) * 40**0.5
        )
        return stats.norm.pdf(score) * stats.binom.pmf(np.arange(21), 20, max(own, 1e-100))

    assert point["successes"] == pytest.approx(integrate.quad_vec(given, -8, 8, epsabs=1e-11)[0], abs=2e-8)


@pytest.mark.parametrize("fractions", [[0.5], [0.3, 0.6], [0.2, 0.4, 0.6, 0.8]])
def test_normal_looks_agree_with_whole_trials(fractions):
    sizes, means = np.array([50, 40, 40, 20]), np.array([1, 1, 1.3, 1.5])
    looks = [{"fraction": fractions, "success": ["P(delta > 0) > 0.99"], "futility": ["P(delta > 0) < 0.4"]}]
    truth = dict(zip(["control", "a", "b", "c"], means.tolist(), strict=True))
    result = designed(normal_arms(50, a=40, b=40, c=20), quick(truth), looks=looks)
    assert ("trials" in result) == (len(fractions) > 2)

    totals = np.outer([*fractions, 1], sizes)
    noise = np.random.default_rng(1).normal(size=(200_000, *totals.shape)) * np.diff(totals, axis=0, prepend=0) ** 0.5
    estimates = means + noise.cumsum(1) / totals
    chances = stats.norm.cdf((estimates[..., 1:] - estimates[..., :1]) / (1 / totals[:, 1:] + 1 / totals[:, :1]) ** 0.5)
    wins = chances > np.array([0.99] * len(fractions) + [0.9])[:, None]
    stops = wins | (chances < 0.4)
    stops[:, -1] = True
    last = stops.argmax(1)
    succeeds = np.take_along_axis(wins, last[:, None], 1)[:, 0]
    patients = totals[last.max(1), 0] + totals[last, [1, 2, 3]].sum(1)
    (point,) = result["points"]
    expected = {
        "success": succeeds.any(1),
        "all_succeed": succeeds.all(1),
        "familywise_error_ignoring_futility": wins[..., 0].any(1),
        "success_ignoring_futility": wins.any((1, 2)),
        "expected_size": patients,
    }
    for name, values in expected.items():
        error = np.hypot(values.std() / len(values) ** 0.5, point.get("standard_error", {}).get(name, 0))
        assert point[name] == pytest.approx(values.mean(), abs=4 * error), name
    if "trials" not in result:
        # The comparisons' own numbers come from the recursion of two arms, which follows no path.
        own = [comparison["success"] for comparison in point["comparisons"].values()]
        assert np.arange(4) @ point["successes"] == pytest.approx(sum(own), abs=3e-8)


@pytest.mark.parametrize("has_lattice", [True, False])
def test_a_normal_look_agrees_with_the_bivariate_normal(has_lattice, monkeypatch):
    if not has_lattice:
        monkeypatch.setattr(nodes, "_lattice", lambda *_: None)
    looks = [{"fraction": 0.4, "success": ["P(delta > 0) > 0.99"]}]
    sizes = {f"dose_{number}": 40 for number in range(6)}
    (point,) = designed(normal_arms(30, **sizes), quick({"control": 0, "delta": 0.2}), looks=looks)["points"]

    # Given the control's two estimates, an arm's two are bivariate normal, which Owen's T integrates.
    scores = np.linspace(-8, 8, 201)
    first, added = np.meshgrid(scores, scores)
    weights = stats.norm.pdf(first) * stats.norm.pdf(added) * 0.08**2
    h = (first / 12**0.5 + stats.norm.ppf(0.99) * (1 / 12 + 1 / 16) ** 0.5 - 0.2) * 16**0.5
    k = ((first * 12**0.5 + added * 18**0.5) / 30 + stats.norm.ppf(0.9) * (1 / 30 + 1 / 40) ** 0.5 - 0.2) * 40**0.5
    r, s = 0.4**0.5, 0.6**0.5
    tails = special.owens_t(h, (k / h - r) / s) + special.owens_t(k, (h / k - r) / s)
    fails = (special.ndtr(h) + special.ndtr(k)) / 2 - tails - (h * k < 0) / 2
    expected = [(weights * special.comb(6, n) * (1 - fails) ** n * fails ** (6 - n)).sum() for n in range(7)]
    assert point["successes"] == pytest.approx(expected, abs=2e-8)


def test_poisson_arms_with_a_look_keep_each_comparisons_own_chance():
    arms = {
        name: {"likelihood": {"poisson": {"exposure": exposure}}, "prior": {"gamma": {"shape": 1, "rate": 0.5}}}
        for name, exposure in {"control": 30, "a": 20, "b": 40}.items()
    }
    looks = [{"fraction": 0.5, "success": ["P(ratio < 1) > 0.99"], "futility": ["P(ratio < 1) < 0.4"]}]
    parameter = {"name": "ratio", "contrast": "ratio", "benefit": "lower"}
    design = quick({"control": 2, "a": 1.2, "b": 2})
    (point,) = designed(arms, design, "P(ratio < 1) > cut", parameter=parameter, looks=looks)["points"]
    assert point["power"] == pytest.approx(point["comparisons"]["a"]["success"], abs=1e-9)
    assert point["familywise_error"] == pytest.approx(point["comparisons"]["b"]["success"], abs=1e-9)


def test_the_worst_case_is_that_of_a_fine_grid_in_every_analysis():
    result = designed(binomial_arms(20, a=30, b=30, c=15), {"truth": {"control": 0.25, "delta": 0}})
    highest, where = peak(lambda control: any_succeeds([30, 30, 15], 20, 0.9, [control] * 3, control))
    assert result["worst_case"]["type_1_error"] == pytest.approx(highest, abs=1e-8)
    assert result["worst_case"]["truth"]["control"] == pytest.approx(where, abs=1e-3)
    assert result["comparator"]["worst_case"]["type_1_error"] < highest


def test_the_worst_case_ignores_futility_unless_it_binds():
    arms, looks = binomial_arms(36, a=18, b=18), [{"fraction": [f"{ninths} / 9" for ninths in range(1, 9)]}]
    looks[0]["futility"] = ["P(delta > 0) < 0.5"]
    design = {"truth": {"control": 0.25, "delta": 0}, "metrics": ["success"], "trials": 1000}
    highest, _ = peak(lambda control: any_succeeds([18, 18], 36, 0.9, [control] * 2, control))
    assert designed(arms, design, looks=looks)["worst_case"]["type_1_error"] == pytest.approx(highest, abs=1e-8)

    design |= {"binding_futility": True}
    unstated = designed(arms, design, looks=looks)
    assert "worst_case" not in unstated and "no_worst_case" in [note["code"] for note in unstated["diagnostics"]]
    worst = designed(arms, design | {"worst_case": {"control": [0.3, 0.6]}}, looks=looks)["worst_case"]
    assert 0.1 < worst["type_1_error"] < highest + 3 * worst["standard_error"]


def test_a_truth_within_rounding_of_the_null_value_is_null_and_an_impossible_one_has_no_numbers():
    parameter = {"name": "delta", "contrast": "difference", "benefit": "higher", "null_value": -0.1}
    truth = [{"control": 0.3, "a": 0.2, "b": 0.25}, {"control": 0.8, "delta": 0.3}, {"control": 0.3, "gain": 10}]
    others = {"parameter": parameter, "derived": {"gain": "100 * delta"}}
    result = designed(binomial_arms(8, a=9, b=9), quick(truth), "P(delta > -0.1) > cut", **others)
    on_margin, impossible, derived = result["points"]
    assert on_margin["familywise_error"] == pytest.approx(on_margin["comparisons"]["a"]["success"], abs=1e-12)
    assert impossible["success"] is None and impossible["comparisons"]["b"]["success"] is None
    assert derived["truth"] == pytest.approx({"delta": 0.1, "control": 0.3, "a": 0.4, "b": 0.4})
    assert derived["familywise_error"] == 0


def test_every_arm_may_stop_at_the_first_look():
    looks = [{"fraction": 0.5, "futility": ["P(delta > 0) < 0.99"], "success": ["P(delta > 5) > 0.9"]}]
    (point,) = designed(normal_arms(20, a=10, b=30), quick({"control": 0, "delta": -3}), looks=looks)["points"]
    assert (point["success"], point["expected_size"]) == pytest.approx((0, 30), abs=1e-7)


def test_arms_that_are_planned_by_standard_errors_have_shares_of_all_the_information():
    errors = {"control": 0.2, "a": 0.5, "b": 0.1}
    arms = {name: {"likelihood": {"normal": {"se": se}}, "prior": "flat"} for name, se in errors.items()}
    looks = [{"fraction": 0.4, "futility": ["P(delta > 0) < 0.5"]}]
    (point,) = designed(arms, quick({"control": 0, "a": 20, "b": -20}), looks=looks)["points"]
    assert point["expected_size"] == pytest.approx((25 + 4 + 0.4 * 100) / 129, abs=1e-8)


def test_an_arm_may_have_a_nuisance_parameter_of_its_own():
    arms = normal_arms(20, a=20, b=20)
    for name, sd in {"control": "s", "a": "s", "b": "t"}.items():
        arms[name]["likelihood"]["normal"]["sd"] = sd
    scales = {name: {"half_normal": {"scale": 30}} for name in "st"}
    design = quick({"control": 0, "delta": 1, "s": 0.5, "t": [0.5, 20]}, trials=100)
    sure, noisy = designed(arms, design, hyperparameters=scales)["points"]
    assert noisy["truth"] == {"delta": 1, "control": 0, "s": 0.5, "t": 20, "a": 1, "b": 1}
    assert (sure["all_succeed"], noisy["success"]) == (1, 1) and noisy["all_succeed"] < 0.35


def test_only_arms_with_the_same_size_and_prior_are_alike():
    arms = binomial_arms(8, a=9, b=9, c=10, d=9)
    arms["d"]["prior"] = {"beta": {"a": 1, "b": 2}}
    model = borrowspec.load(trial(arms, quick({"control": 0.3, "delta": 0})))
    assert like_arms(model.protocol) == [["a", "b"], ["c"], ["d"]]
