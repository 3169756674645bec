"""Survival designs, against closed forms and against the posteriors that `analyze` works out."""

import numpy as np
import pytest
from scipy import integrate, stats
from typed_specs import command, problems, saved

import borrowspec
from borrowspec.design.simulated.design import simulated_design
from borrowspec.design.simulated.draws import Draws
from borrowspec.design.simulated.posteriors import SimulatedPosteriors
from borrowspec.design.simulated.survival import Followed
from borrowspec.design.truths import truth_grid
from borrowspec.expressions.symbols import EVENTS, EXPOSURE
from borrowspec.inference.distribution import Distribution

# However patients enter and drop out, the time at risk up to the d-th event is gamma with shape d.
ONE_ARM = """
borrowspec: 1
constants: {d: 30}
parameter: {name: hazard, benefit: lower, null_value: 0.1}
likelihood:
  exponential:
    n: 60
    accrual: [{duration: 10, relative_rate: 1}, {duration: 20, relative_rate: 3}]
    follow_up: 1000
    dropout: 0.002
prior: {gamma: {shape: 2, rate: 15}}
success: [P(hazard < 0.1) > 0.95]
design:
  events: d
  truth: {hazard: 0.07}
"""
LOOK = "looks: [{fraction: 0.28, success: [P(hazard < 0.1) > 0.98], futility: [P(hazard < 0.1) < look.fraction]}]\n"
TWO_ARMS = """
borrowspec: 1
parameter: {name: effect, contrast: CONTRAST, benefit: lower}
arms:
  treatment: {likelihood: {exponential: {n: 40, accrual: 12, follow_up: 6}}, prior: {gamma: {shape: 1, rate: 10}}}
  control: {likelihood: {exponential: {n: 30, accrual: 12, follow_up: 6}}, prior: PRIOR}
success: [RULE]
design: {truth: {control: 0.08, treatment: 0.05}, trials: 250}
"""
HAZARDS = """
borrowspec: 1
parameter: {name: beta, benefit: lower}
likelihood:
  proportional_hazards:
    treatment: {n: 30}
    control: {n: 30}
    accrual: 12
    follow_up: 12
    cuts: [4, 9]
    baseline: {components: {near: {weight: 0.7, gamma: {shape: 20, rate: 250}}, far: {gamma: {shape: 1, rate: 10}}}}
prior: {components: {none: {weight: 0.3, point: 0}, some: {normal: {mean: 0, sd: 1}}}}
success: [P(beta < 0) > 0.7]
design:
  events: 30
  truth: {control: [0.15, 0.02, 0.08], beta: -0.5}
  trials: 250
"""
COX = (
    HAZARDS.replace("    cuts: [4, 9]\n", "").replace("[0.15, 0.02, 0.08]", "0.08").replace("accrual: 12", "accrual: 0")
)
COX = COX[: COX.index("    baseline")] + "    baseline: cox\nprior: flat\n" + COX[COX.index("success") :]


def exposure_needed(events, probability):
    """The least time at risk with which ONE_ARM's posterior has this probability below 0.1."""
    return stats.gamma.ppf(probability, 2 + events) / 0.1 - 15


def exposure(events, hazard=0.07):
    return stats.gamma(events, scale=1 / hazard)


def assert_near(simulated, **expected):
    for name, value in expected.items():
        assert simulated[name] == pytest.approx(value, abs=4 * simulated["standard_error"][name]), name


def first_trials(model):
    """The sampler, and the snapshots of the first batch at the first truth."""
    design = simulated_design(model.trial)
    truths = truth_grid(model.trial, model.plan.main.design.truth)[1][np.zeros(design.trials, int)]
    with np.errstate(all="ignore"):
        (trials,) = design.simulate(design.batches[0], [truths])
    return design.sampler, trials.snapshots


def test_one_arm_that_ends_at_a_number_of_events_has_its_closed_forms(tmp_path):
    text = f"{ONE_ARM}  metrics: [success, bias, mse, coverage, width]\n  trials: 12500\n"
    (point,) = borrowspec.load(saved(tmp_path, text)).design()["points"]
    low, high = stats.gamma.ppf([0.025, 0.975], 32)
    assert_near(
        point,
        success=exposure(30).sf(exposure_needed(30, 0.95)),
        bias=exposure(30).expect(lambda time: 32 / (15 + time) - 0.07),
        mse=exposure(30).expect(lambda time: (32 / (15 + time) - 0.07) ** 2),
        coverage=exposure(30).cdf(high / 0.07 - 15) - exposure(30).cdf(low / 0.07 - 15),
        width=exposure(30).expect(lambda time: (high - low) / (15 + time)),
    )


def test_a_look_keeps_both_tallies_and_the_default_has_the_promised_error(tmp_path):
    text = ONE_ARM.replace("d: 30", "d: 25") + "  metrics: [success]\n" + LOOK
    design = borrowspec.load(saved(tmp_path, text)).design()
    assert [look["size"] for look in design["looks"]] == [7, 25]
    (point,) = design["points"]
    futile, successful, final = exposure_needed(7, 0.28), exposure_needed(7, 0.98), exposure_needed(25, 0.95)

    def later(lowest):
        return integrate.quad(lambda time: exposure(7).pdf(time) * exposure(18).sf(final - time), lowest, successful)[0]

    early = exposure(7).sf(successful)
    assert_near(point, success=early + later(futile), success_ignoring_futility=early + later(0))
    assert_near(point["looks"][0], success=early, futility=exposure(7).cdf(futile))
    assert design["trials"] == 62_500
    assert 0.0019 < point["standard_error"]["success"] <= 0.002


def test_a_number_of_events_is_solved_for(tmp_path):
    search = "  solve: {size: {vary: d, within: [8, 16], power: 0.8, truth: {hazard: 0.05}}}\n  trials: 2500\n"
    solution = borrowspec.load(saved(tmp_path, ONE_ARM + search)).design()["solve"]["size"]
    first = next(d for d in range(8, 17) if exposure(d, 0.05).sf(exposure_needed(d, 0.95)) >= 0.8)
    assert abs(solution["value"] - first) <= 1


def test_each_look_comes_at_its_event_and_counts_those_who_have_entered(tmp_path):
    text = ONE_ARM.replace("follow_up: 1000", "follow_up: 0") + "  trials: 2000\n" + LOOK.replace("0.28", "0.9")
    _, (look, final) = first_trials(borrowspec.load(saved(tmp_path, text)))
    assert 0 < look.takes_place.mean() < 1
    assert set(look.data[0][EVENTS][look.takes_place]) == {27}
    assert final.data[0][EVENTS].max() == 30
    assert (final.data[0][EVENTS][~look.takes_place] < 27).all()
    assert (final.data[0][EXPOSURE] >= look.data[0][EXPOSURE]).all()

    random = np.random.default_rng(1)
    entry = np.where(
        random.random((4000, 60)) < 1 / 7, 10 * random.random((4000, 60)), random.uniform(10, 30, (4000, 60))
    )
    event = random.exponential(1 / 0.07, entry.shape)
    dates = np.where(event < random.exponential(500, entry.shape), entry + event, np.inf)
    entered = (entry <= np.minimum(np.sort(dates)[:, [26]], 30)).sum(1)
    assert look.patients.mean() == pytest.approx(entered.mean(), abs=4 * entered.std() * np.sqrt(1 / 2000 + 1 / 4000))


def test_hazards_by_interval_give_their_rates_in_each_interval(tmp_path):
    model = borrowspec.load(saved(tmp_path, HAZARDS.replace("trials: 250", "trials: 2000")))
    _, (final,) = first_trials(model)
    for pair, hazard in zip(model.plan.main.arms[0].sampling.baseline.groups, [0.15, 0.02, 0.08], strict=True):
        for group, ratio in zip(pair, [np.exp(-0.5), 1], strict=True):
            events, time = (final.data[0][symbol].sum() for symbol in (group.outcome, group.size))
            assert events == pytest.approx(hazard * ratio * time, abs=4 * np.sqrt(events))


def two_arms(prior, rule="P(effect < 1) > 0.9", contrast="ratio"):
    return TWO_ARMS.replace("PRIOR", prior).replace("RULE", rule).replace("CONTRAST", contrast)


MODELS = {
    "truncated": two_arms("{log_normal: {mean: -2.5, sd: 0.4}, truncate: [0.06, 0.1]}"),
    "atom": two_arms("{components: {a: {weight: 0.5, point: 0.08}, b: {gamma: {shape: 2, rate: 20}}}}"),
    "difference": two_arms("{gamma: {shape: 20, rate: 250}}", "P(effect < -0.01) > 0.8", "difference"),
    "mean": two_arms("{gamma: {shape: 3, rate: 30}}", "mean(effect) < 0.7"),
    "adaptive": two_arms("{gamma: {shape: 1 + 20 / (1 + data.events), rate: 30}}"),
    "piecewise": HAZARDS,
    "cox": COX,
}


@pytest.mark.parametrize("name", MODELS)
def test_tabulated_verdicts_and_summaries_are_those_of_the_full_posteriors(tmp_path, name):
    model = borrowspec.load(saved(tmp_path, MODELS[name]))
    sampler, (final,) = first_trials(model)
    with np.errstate(all="ignore"):
        quick = SimulatedPosteriors(sampler, final)
        assert sampler.table(final) is not None
        verdicts = quick.meets(model.trial.success)
        assert 0.1 < verdicts.mean() < 0.9
        assert np.array_equal(verdicts, model.trial.success[0].holds(sampler.posteriors(final).density))
        in_full = Distribution(sampler.posteriors(final[:10]).density, (10,))
        sd = np.median(in_full.std())
        assert quick.mean()[:10] == pytest.approx(in_full.mean(), abs=2e-4 * sd)
        assert quick.ppf(0.1)[:10] == pytest.approx(in_full.ppf(0.1), abs=1e-3 * sd)


@pytest.mark.parametrize("patients", [8, 200])
def test_many_trials_are_interpolated_between_exposures_within_their_errors(tmp_path, patients):
    text = two_arms("{gamma: {shape: 20, rate: 250}}").replace("trials: 250", "trials: 9000")
    sampler, (final,) = first_trials(borrowspec.load(saved(tmp_path, text.replace("n: 40", f"n: {patients}"))))
    treatment, control = final.data
    shapes, rates = (
        (1 + treatment[EVENTS], 20 + control[EVENTS]),
        (10 + treatment[EXPOSURE], 250 + control[EXPOSURE]),
    )
    exact = stats.betaprime(*shapes, scale=rates[1] / rates[0])
    some = np.arange(5, 9000, 7)
    with np.errstate(all="ignore"):
        table = sampler.table(final)
        assert len(table.treatment.masses) < 3000
        assert table.error.max() < 1e-5
        assert np.all(np.abs(table.below(np.log(0.7)) - exact.cdf(0.7)) < table.error)
        assert table.below(0.0, trials=some) == pytest.approx(exact.cdf(1)[some], abs=1e-6)
        assert table.mean_of(np.exp)[0] == pytest.approx(exact.mean(), rel=1e-5)


def test_a_simulated_trial_has_the_posterior_of_its_table_of_patients(tmp_path):
    model = borrowspec.load(saved(tmp_path, COX))
    sampler, (final,) = first_trials(model)
    times = np.hstack([cohort.cumulative_hazard[0] for cohort in sampler.noise(Draws(0))])
    times /= np.repeat([0.08 * np.exp(-0.5), 0.08], 30)
    today = min(np.sort(times)[29], 12)
    seen = Followed(np.minimum(times, today), times <= today)
    rows = [
        {"time": float(time), "event": int(event), "treatment": int(index < 30)}
        for index, (time, event) in enumerate(zip(seen.times, seen.events, strict=True))
    ]
    analysed = model.analyze({"patients": rows})["results"]["observed"]["posterior"]["mean"]
    with np.errstate(all="ignore"):
        assert SimulatedPosteriors(sampler, final).mean()[0] == pytest.approx(analysed, abs=1e-4)


def test_an_overwhelming_benefit_succeeds_at_the_first_look(tmp_path):
    text = ONE_ARM.replace("hazard: 0.07", "hazard: 0.004") + "  trials: 250\n" + LOOK
    (point,) = borrowspec.load(saved(tmp_path, text)).design()["points"]
    assert point["looks"][0]["success"] == 1


def test_data_at_a_look_have_the_fraction_of_their_events(tmp_path):
    text = ONE_ARM.replace("  truth: {hazard: 0.07}\n", "") + LOOK
    result = borrowspec.load(saved(tmp_path, text)).analyze({"look": 1, "events": 12, "exposure": 95})
    look = result["results"]["observed"]["look"]
    assert (look["size"], look["fraction"], look["futility"][0]["threshold"]) == (12, 0.4, 0.4)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (ONE_ARM.replace("  events: d\n", "").replace("constants: {d: 30}", "") + LOOK, "looks", "events: ..."),
        (ONE_ARM.replace("events: d", "events: 3 * d"), "events: 3", "more events than patients"),
        (ONE_ARM + LOOK.replace("fraction: 0.28", "size: 30"), "looks", "not below the planned 30"),
        (ONE_ARM + LOOK.replace("fraction: 0.28", "size: {treatment: 3, control: 4}"), "looks", "all arms together"),
        (ONE_ARM + "looks: [{size: 9, futility: [predictive_success < 0.1]}]\n", "looks", "still at risk"),
        (ONE_ARM + "looks: [{size: 9, resize: 80}]\n", "looks", "'resize' cannot set"),
        (ONE_ARM.replace("hazard: 0.07", "hazard: [[0.07]]"), "truth", "list within a list"),
        (two_arms("{gamma: {shape: 0.5, rate: 5}}", "mean(effect) < 0.8"), "success", "0 events"),
        (ONE_ARM + "  trials: 10\n", "trials", "from 100"),
        (HAZARDS.replace("0.15, 0.02, 0.08", "0.15, 0.02"), "truth", "each of the 3 intervals"),
        (HAZARDS.replace("beta: -0.5", "treatment: 0.05"), "truth", "no one ratio"),
        (HAZARDS.replace("    accrual: 12\n    follow_up: 12\n", ""), "proportional_hazards", "calendar"),
    ],
    ids=range(12),
)
def test_mistakes_are_refused_at_their_lines(tmp_path, text, line, words):
    (problem,) = problems(saved(tmp_path, text))
    assert words in problem.message
    assert line in text.splitlines()[problem.at.line - 1]


def test_the_terminal_and_the_report_say_what_is_simulated(tmp_path, capsys):
    path = saved(tmp_path, HAZARDS + "looks: [{size: 15, futility: [P(beta < 0) < 0.2]}]\n")
    model = borrowspec.load(path)
    (point,) = model.design()["points"]
    assert point["truth"]["control"] == [0.15, 0.02, 0.08]
    report = model.report(tmp_path / "plan.md", sections=["design", "computation"]).read_text("utf-8")
    for text in (command(capsys, "design", path, "--csv", tmp_path / "points.csv").out, report.replace("\u00a0", " ")):
        assert f"{point['success']:.2f} ({point['standard_error']['success']:.2f})" in text
        assert "fixed sequence of 250 trials" in " ".join(text.split())
    header, row = (tmp_path / "points.csv").read_text("utf-8-sig").splitlines()
    cells = dict(zip(header.split(","), row.split(","), strict=True))
    assert cells["control"] == "0.15 / 0.02 / 0.08"
    assert float(cells["standard_error.success"]) == point["standard_error"]["success"]
    assert "No random numbers" not in report
    assert "sum or an integral" not in report
