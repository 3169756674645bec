"""The engine, made to simulate binomial designs, against their exact sums."""

import pickle

import numpy as np
import pytest
from typed_specs import problems, saved

import borrowspec
from borrowspec.design.simulated import design, samplers
from borrowspec.design.simulated.draws import Draws, blocks_of
from borrowspec.design.simulated.posteriors import SimulatedPosteriors
from borrowspec.design.simulated.sampler import Sampler, Snapshot, joined
from borrowspec.design.truths import truths_at
from borrowspec.expressions.symbols import EVENTS, N
from borrowspec.inference.distribution import Distribution

TWO_ARMS = """
borrowspec: 1
constants: {threshold: 0.95}
parameter: {name: delta, contrast: difference, benefit: higher}
arms:
  treatment: {likelihood: {binomial: {n: 30}}, prior: {beta: {a: 1, b: 1}}}
  control:
    likelihood: {binomial: {n: 20}}
    prior:
      components:
        history: {weight: 0.7, beta: {a: 12, b: 28}}
        vague: {beta: {a: 1, b: 1}}
success: [P(delta > 0) > threshold]
futility: [mean(delta) < 0.05]
looks:
  - {fraction: 0.5, success: [P(delta > 0) > 0.99], futility: [P(delta > 0) < 0.6]}
design:
  truth: {control: [0.3, 0.9], delta: [0.2]}
  metrics: [success, bias, mse, coverage, width]
  priors:
    hoped: {control: {beta: {a: 6, b: 6}}, delta: {normal: {mean: 0.2, sd: 0.25}}}
  worst_case: {control: [0.3, 0.6]}
"""
ONE_ARM = """
borrowspec: 1
constants: {n: 30}
parameter: {name: p, benefit: higher, null_value: 0.2}
likelihood: {binomial: {n: n}}
prior:
  components:
    spike: {weight: 0.3, point: 0.2}
    slab: {beta: {a: 2, b: 3}}
success: [P(p > 0.2) > 0.9]
design:
  truth: {p: [0.2, 0.45]}
  metrics: [success, bias, mse, coverage, width]
  solve:
    size: {vary: n, within: [10, 25], power: 0.66, truth: {p: 0.5}}
"""


class BinomialSampler(Sampler):
    def noise(self, draws):
        return [draws.uniforms(f"arm {index}", int(arm.planned[N])) for index, arm in enumerate(self.trial.arms)]

    def snapshots(self, noise, truths):
        snapshots = []
        for look in self.looks:
            data = tuple(
                {N: sizes[N], EVENTS: (uniforms[:, : int(sizes[N])] < truth[:, None]).sum(1) * 1.0}
                for sizes, uniforms, truth in zip(look.sizes, noise, truths.groups, strict=True)
            )
            patients = np.full(len(truths), sum(sizes[N] for sizes in look.sizes))
            snapshots.append(Snapshot(data, patients, np.ones(len(truths), bool)))
        return snapshots

    def controls_across(self, low, high):
        return np.linspace(low, high, 5)


def exact_and_simulated(tmp_path, monkeypatch, text, trials):
    exact = borrowspec.load(saved(tmp_path, text)).design()
    for module in (samplers, design):
        monkeypatch.setattr(module, "sampler_of", lambda trial: BinomialSampler)
    return exact, borrowspec.load(saved(tmp_path, f"{text}  trials: {trials}\n")).design()


def assert_within_errors(exact, simulated):
    assert simulated["standard_error"]
    for name, error in simulated["standard_error"].items():
        assert simulated[name] == pytest.approx(exact[name], abs=4 * (error or 0) + 1e-9), name


def test_every_number_of_two_arms_with_a_look_is_within_its_standard_error(tmp_path, monkeypatch):
    exact, simulated = exact_and_simulated(tmp_path, monkeypatch, TWO_ARMS, 3100)
    assert simulated["trials"] == 3100
    point, impossible = simulated["points"]
    assert_within_errors(exact["points"][0], point)
    for endings in zip(exact["points"][0]["looks"], point["looks"], strict=True):
        assert_within_errors(*endings)
    assert point["success"] < point["success_ignoring_futility"]
    assert point["standard_error"]["success"] == pytest.approx(
        np.sqrt(point["success"] * (1 - point["success"]) / 3100)
    )
    assert impossible["success"] is None

    hoped = simulated["design_priors"]["hoped"]
    assert_within_errors(exact["design_priors"]["hoped"], hoped)
    for name in ("cut_mass", "null_probability"):
        assert hoped[name] == pytest.approx(exact["design_priors"]["hoped"][name], abs=1e-6)
    worst = simulated["worst_case"]
    assert worst["type_1_error"] == pytest.approx(exact["worst_case"]["type_1_error"], abs=4 * worst["standard_error"])


def test_a_prior_with_an_atom_and_a_solved_size(tmp_path, monkeypatch):
    exact, simulated = exact_and_simulated(tmp_path, monkeypatch, ONE_ARM, 4000)
    for points in zip(exact["points"], simulated["points"], strict=True):
        assert_within_errors(*points)
    assert simulated["solve"]["size"]["value"] == exact["solve"]["size"]["value"]
    assert simulated["solve"]["size"]["standard_error"] < 0.008


@pytest.mark.parametrize("text", [ONE_ARM, TWO_ARMS])
def test_a_table_gives_the_verdicts_and_summaries_of_the_full_posteriors(tmp_path, text):
    trial = borrowspec.load(saved(tmp_path, text)).trial
    sampler = BinomialSampler(trial)
    truths = truths_at(trial, *np.full((len(trial.arms), 250), 0.3))
    snapshot = joined([sampler.snapshots(sampler.noise(draws), truths)[-1] for draws in blocks_of(250)])
    with np.errstate(all="ignore"):
        quick, density = SimulatedPosteriors(sampler, snapshot), sampler.posteriors(snapshot).density
        assert np.array_equal(quick.meets(trial.success), trial.success[0].holds(density))
        assert quick.mean() == pytest.approx(density.moments[0], abs=1e-5)
        assert quick.std() == pytest.approx(np.sqrt(density.moments[1]), abs=1e-5)
        in_full = Distribution(density, (250,))
        assert quick.ppf(0.025) == pytest.approx(in_full.ppf(0.025), abs=1e-4)


def test_the_sequence_is_fixed_and_a_larger_trial_has_a_smaller_ones_patients():
    uniforms = Draws(3).uniforms("entry", 40)
    assert np.array_equal(Draws(3, 17).uniforms("entry", 25), uniforms[:17, :25])
    assert not np.isin(uniforms, Draws(4).uniforms("entry", 40)).any()
    assert not np.isin(uniforms, Draws(3).uniforms("event", 40)).any()


def test_results_do_not_depend_on_the_batches_and_can_be_pickled(tmp_path, monkeypatch):
    text = ONE_ARM.split("  solve")[0].replace(", bias, mse, coverage, width", "")
    _, whole = exact_and_simulated(tmp_path, monkeypatch, text, 1100)
    monkeypatch.setattr(design, "_MOST_NUMBERS", 1)
    in_parts = borrowspec.load(tmp_path / "spec.yaml").design_results.main.points
    assert [point.metrics["success"] for point in in_parts] == [point["success"] for point in whole["points"]]
    copy = pickle.loads(pickle.dumps(in_parts[0].metrics["success"]))
    assert copy.standard_error == whole["points"][0]["standard_error"]["success"]


def test_trials_is_refused_where_nothing_is_simulated(tmp_path):
    (problem,) = problems(saved(tmp_path, f"{ONE_ARM}  trials: 1000\n"))
    assert "simulates no trials" in problem.message
    assert problem.at.line == ONE_ARM.count("\n") + 1
