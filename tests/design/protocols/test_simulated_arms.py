"""Designs of several arms that are simulated, against Dunnett's t and against trials simulated patient by patient."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import borrowspec
from borrowspec.design.protocols.simulated import SimulatedArms
from borrowspec.design.protocols.truths import protocol_grid
from borrowspec.design.simulated.dispersions import COUNTS
from borrowspec.design.simulated.draws import Draws
from borrowspec.expressions.environment import quiet
from borrowspec.expressions.symbols import N
from borrowspec.inference.quantities import Region

HIGHER = {"name": "delta", "contrast": "difference", "benefit": "higher"}
LOWER = {"name": "ratio", "contrast": "ratio", "benefit": "lower"}


def samples(sizes, sds=None, **changes):
    sds = sds or dict.fromkeys(sizes, "sigma")
    arms = {name: {"likelihood": {"normal": {"n": n, "sd": sds[name]}}, "prior": "flat"} for name, n in sizes.items()}
    hyperparameters = dict.fromkeys(sds.values(), "reference")
    return {"borrowspec": 1, "parameter": HIGHER, "hyperparameters": hyperparameters, "arms": arms, **changes}


def agrees(point, metric, values):
    """With the mean of values from another simulation, within 4 standard errors of the difference."""
    error = np.hypot(point["standard_error"][metric], np.std(values) / np.sqrt(len(values)))
    return point[metric] == approx(np.mean(values), abs=4 * error + 1e-12)


def below_dunnett(bound, sizes, control, effects):
    """The chance that every pooled t statistic is below the bound, by quadrature over the control's mean and the sd."""
    freedom = sum(sizes) + control - len(sizes) - 1
    z, z_weights = np.polynomial.hermite_e.hermegauss(60)
    shares = (np.arange(4000) + 0.5) / 4000
    sds = np.sqrt(stats.chi2.ppf(shares, freedom) / freedom)[:, None]
    below = 1
    for n, effect in zip(sizes, effects, strict=True):
        below = below * stats.norm.cdf(
            (bound * sds * np.sqrt(1 / n + 1 / control) + z / np.sqrt(control) - effect) * n**0.5
        )
    return (below @ z_weights).mean() / z_weights.sum()


def test_flat_priors_and_one_sd_give_dunnetts_t_test():
    truth = [{"delta": 0, "control": 5, "sigma": 2}, {"control": 5, "a": 5, "b": 6, "c": 8, "sigma": 2}]
    request = {"truth": truth, "metrics": ["success", "mse"], "trials": 12_000}
    spec = samples({"control": 8, "a": 5, "b": 6, "c": 5}, success="P(delta > 0) > 0.95", design=request)
    null, mixed = borrowspec.load(spec).design()["points"]
    bound = stats.t.ppf(0.95, 20)
    assert agrees(null, "familywise_error", [1 - below_dunnett(bound, [5, 6, 5], 8, [0, 0, 0])])
    assert agrees(mixed, "success", [1 - below_dunnett(bound, [5, 6, 5], 8, [0, 0.5, 1.5])])
    assert agrees(mixed, "familywise_error", [0.05])
    assert agrees(mixed["comparisons"]["c"], "success", [stats.nct.sf(bound, 20, 1.5 / np.sqrt(1 / 5 + 1 / 8))])
    assert agrees(mixed["comparisons"]["b"], "mse", [4 * (1 / 6 + 1 / 8)])
    assert mixed["expected_size"] == 24


def t_trials(patients, looks, obeys_futility):
    """`patients` are (trials, arms, patients), the control first. Gives each arm's success and its final size."""
    count, arms, planned = patients.shape
    sizes, succeeds = np.zeros((count, arms), int), np.zeros((count, arms - 1), bool)
    is_open = np.ones((count, arms - 1), bool)
    for n, success, futility in looks:
        sizes[np.column_stack([is_open.any(1), is_open])] = n
        seen = np.where(np.arange(planned) < sizes[..., None], patients, np.nan)
        means = np.nanmean(seen, 2)
        freedom = sizes.sum(1, keepdims=True) - arms
        variance = np.nansum((seen - means[..., None]) ** 2, (1, 2))[:, None] / freedom
        chance = stats.t.cdf((means[:, 1:] - means[:, :1]) / np.sqrt(2 * variance / n), freedom)
        succeeds |= is_open & (chance > success)
        is_open &= (chance <= success) & ((chance >= futility) | (not obeys_futility))
    return succeeds, sizes


def test_an_arm_that_stops_informs_the_sd_with_the_patients_that_it_has():
    looks = [{"fraction": [0.25, 0.5], "success": "P(delta > 0) > 0.98", "futility": "P(delta > 0) < look.fraction"}]
    truth = {"control": 0, "a": 0, "b": 0.3, "c": 0.8, "sigma": 1}
    request = {"truth": truth, "metrics": ["success"], "trials": 12_000}
    spec = samples(dict.fromkeys(["control", *"abc"], 20), success="P(delta > 0) > 0.9", looks=looks, design=request)
    (point,) = borrowspec.load(spec).design()["points"]
    patients = np.random.default_rng(1).normal(np.array([0, 0, 0.3, 0.8])[:, None], 1, (40_000, 4, 20))
    rules = [(5, 0.98, 0.25), (10, 0.98, 0.5), (20, 0.9, 0)]
    succeeds, sizes = t_trials(patients, rules, True)
    assert agrees(point, "success", succeeds.any(1)) and agrees(point, "all_succeed", succeeds.all(1))
    assert agrees(point, "expected_size", sizes.sum(1))
    assert agrees(point["comparisons"]["b"], "success", succeeds[:, 1])
    assert agrees(point["comparisons"]["b"], "expected_size", 2 * sizes[:, 2])
    ignoring, _ = t_trials(patients, rules, False)
    assert agrees(point, "success_ignoring_futility", ignoring.any(1))
    assert agrees(point, "familywise_error_ignoring_futility", ignoring[:, 0])


def second_look(spec, count):
    """The model, its design, and the second look of some trials in which the last arm has stopped in every other."""
    model = borrowspec.load(spec)
    design = SimulatedArms(model.protocol)
    truths = protocol_grid(model.protocol, model.plan.main.design.truth)[1][np.zeros(count, int)]
    (trials,) = design.simulate([Draws(0, count)], [truths])
    ends_at = np.ones((3, count), int)
    ends_at[2, ::2] = 0
    return model, design, trials.snapshot_after(ends_at, 1)


@pytest.mark.parametrize("sds", ["sss", "stt", "sts", "stu"])
@quiet
def test_tables_of_samples_agree_with_t_distributions(sds):
    sds = dict(zip(["control", "a", "b"], sds, strict=True))
    looks = [{"fraction": 0.5, "futility": "P(delta > 0) < 0.5"}]
    request = {"truth": {"delta": 1, "control": 0, **dict.fromkeys(sds.values(), 2)}}
    spec = samples({"control": 8, "a": 10, "b": 6}, sds, success="P(delta > 0) > 0.9", looks=looks, design=request)
    _, design, snapshot = second_look(spec, 60)
    table = design.sampler.tables(snapshot).table(0)
    data = {name: {str(key): x for key, x in snapshot.actual(place).items()} for name, place in design.places.items()}
    if sds["b"] in (sds["a"], sds["control"]):
        assert data["b"]["data.n"][:2].tolist() == [3, 6]

    def posterior(name):
        tie = [data[other] for other in sds if sds[other] == sds[name]]
        freedom = sum(arm["data.n"] - 1 for arm in tie)
        variance = sum((arm["data.n"] - 1) * arm["data.sd"] ** 2 for arm in tie) / freedom
        return freedom, data[name]["data.estimate"], np.sqrt(variance / data[name]["data.n"])

    treatment, control = posterior("a"), posterior("control")
    if sds["a"] == sds["control"]:
        expected = stats.t.sf(0, control[0], treatment[1] - control[1], np.hypot(treatment[2], control[2]))
    else:
        shares = (np.arange(4000)[:, None] + 0.5) / 4000
        expected = stats.t.sf(control[1] + control[2] * stats.t.ppf(shares, control[0]), *treatment).mean(0)
    assert table.probability(Region(0.0, None, (False, False))) == approx(expected, abs=1e-4)


@quiet
def test_a_simulated_trial_of_counts_has_the_posterior_of_its_table_of_patients():
    vague = {"log_normal": {"mean": 0, "sd": 1}}
    arm = {"likelihood": {"negative_binomial": {"n": 8, "follow_up": 1.5, "dispersion": "k"}}, "prior": vague}
    spec = {
        "borrowspec": 1,
        "parameter": LOWER,
        "hyperparameters": {"k": {"log_normal": {"mean": -0.5, "sd": 0.7}}},
        "arms": dict.fromkeys(["control", "a", "b"], arm),
        "success": "P(ratio < 1) > 0.9",
        "looks": [{"fraction": 0.5, "futility": "P(ratio < 1) < 0.5"}],
        "design": {"truth": {"ratio": 0.6, "control": 1.2, "k": 0.8}},
    }
    model, design, snapshot = second_look(spec, 60)
    tabulated = design.sampler.tables(snapshot).table(0).below(0.0)
    for trial, size in ((0, 4), (1, 8)):
        rows = [
            {"arm": name, "events": int(count), "exposure": 1.5}
            for name, place in design.places.items()
            for count in snapshot.data[place][COUNTS][trial, : size if name == "b" else None]
        ]
        assert snapshot.actual(2, design.sampler.as_analysed)[N][trial] == size
        assert tabulated[trial] == approx(model.posterior(comparison="a", patients=rows).cdf(1), abs=1e-5)


def survival_trial(rng, hazards, looks, obeys_futility):
    """30 patients an arm, the control first. Gives each arm's success, and the patients who entered."""
    entry = rng.uniform(0, 10, (3, 30))
    date = entry + rng.exponential(1 / hazards[:, None], (3, 30))
    enters, is_open = np.ones((3, 30), bool), np.ones(2, bool)
    succeeds = np.zeros(2, bool)
    for events, success, futility in looks:
        today = min(np.sort(np.where(enters, date, np.inf), None)[events - 1], 12)
        if today == 12 and events != looks[-1][0]:
            continue
        seen = enters & (entry <= today)
        shapes = 1 + (seen & (date <= today)).sum(1)
        rates = 1 + np.where(seen, np.minimum(date, today) - entry, 0).sum(1)
        chance = stats.beta.cdf(rates[1:] / (rates[1:] + rates[0]), shapes[1:], shapes[0])
        succeeds |= is_open & (chance > success)
        is_open &= (chance <= success) & ((chance >= futility) | (not obeys_futility))
        enters[1:][~is_open] = seen[1:][~is_open]
        if not is_open.any():
            break
    return *succeeds, seen.sum()


def test_a_survival_arm_that_stops_takes_no_more_patients():
    likelihood = {"exponential": {"n": 30, "accrual": 10, "follow_up": 2}}
    spec = {
        "borrowspec": 1,
        "parameter": LOWER,
        "arms": {
            key: {"likelihood": likelihood, "prior": {"gamma": {"shape": 1, "rate": 1}}}
            for key in ["control", "a", "b"]
        },
        "success": "P(ratio < 1) > 0.9",
        "looks": [{"size": [15, 35], "success": "P(ratio < 1) > 0.97", "futility": "P(ratio < 1) < 0.5"}],
        "design": {"events": 65, "truth": {"control": 0.5, "a": 0.5, "b": 0.3}, "metrics": ["success"], "trials": 8000},
    }
    (point,) = borrowspec.load(spec).design()["points"]
    rng, rules = np.random.default_rng(2), [(15, 0.97, 0.5), (35, 0.97, 0.5), (65, 0.9, 0)]
    obeyed, ignored = (
        np.array([survival_trial(rng, np.array([0.5, 0.5, 0.3]), rules, obeys) for _ in range(2500)]).T
        for obeys in (True, False)
    )
    assert agrees(point, "familywise_error", obeyed[0]) and agrees(point, "power", obeyed[1])
    assert agrees(point, "expected_size", obeyed[2])
    assert agrees(point, "success_ignoring_futility", ignored[:2].max(0))
    spec["design"]["events"] = 91
    with pytest.raises(borrowspec.SpecError, match="more events than patients"):
        borrowspec.load(spec)


@quiet
def test_ignoring_futility_gives_the_same_trials_whatever_was_asked_before():
    looks = [{"fraction": [0.4, 0.7], "success": "P(delta > 0) > 0.9", "futility": "P(delta > 0) < 0.6"}]
    request = {"truth": {"delta": 0.3, "control": 0, "sigma": 1}}
    spec = samples(dict.fromkeys(["control", "a", "b"], 15), success="P(delta > 0) > 0.9", looks=looks, design=request)
    model = borrowspec.load(spec)
    truths = protocol_grid(model.protocol, model.plan.main.design.truth)[1][np.zeros(250, int)]
    fresh, used = SimulatedArms(model.protocol).simulate([Draws(0)], [truths, truths])
    assert used.run(True).succeeds.sum() < used.run(False).succeeds.sum()
    assert np.array_equal(used.run(False).succeeds, fresh.run(False).succeeds)


def test_arms_may_have_an_sd_of_their_own_or_a_known_one():
    request = {
        "truth": {"control": 0, "a": 1, "b": 1, "sigma": 3},
        "metrics": ["success"],
        "worst_case": {"control": [0, 0.1]},
        "trials": 4000,
    }
    spec = samples(dict.fromkeys(["control", "a", "b"], 20), success="P(delta > 0) > 0.9", design=request)
    for name in ("control", "a"):
        spec["arms"][name]["likelihood"]["normal"]["sd"] = 2
    design = borrowspec.load(spec).design()
    power = stats.norm.sf(stats.norm.ppf(0.9) - 1 / np.sqrt(0.4))
    assert agrees(design["points"][0]["comparisons"]["a"], "success", [power])
    assert 0.1 < design["worst_case"]["type_1_error"] < 0.2
