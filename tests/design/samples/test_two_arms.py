"""Two normal arms with an unknown sd, which are simulated."""

import numpy as np
import pytest
from scipy import stats

import borrowspec
from borrowspec.design.samples.sampler import SampleSampler
from borrowspec.design.simulated.draws import Draws
from borrowspec.design.truths import truths_at
from borrowspec.inference.quantities import Region

ROBUST = {
    "components": {
        "history": {"weight": 0.8, "student_t": {"df": 5, "location": 5, "scale": 2}},
        "vague": {"normal": {"mean": 5, "sd": "likelihood.sd"}},
    }
}


def two_arms(hyperparameters, sds, control="flat", **changes):
    arms = {
        "treatment": {"likelihood": {"normal": {"n": 14, "sd": sds[0]}}, "prior": "flat"},
        "control": {"likelihood": {"normal": {"n": 8, "sd": sds[1]}}, "prior": control},
    }
    parameter = {"name": "delta", "contrast": "difference", "benefit": "higher"}
    spec = {"borrowspec": 1, "parameter": parameter, "hyperparameters": hyperparameters, "arms": arms}
    return borrowspec.load({**spec, "success": ["P(delta > 0) > 0.95"], **changes})


def test_flat_priors_and_a_shared_sd_give_the_pooled_t_test():
    looks = [{"fraction": 0.5, "success": ["P(delta > 0) > 0.9"]}]
    request = {"truth": {"delta": 2, "control": 30, "sigma": 3}, "metrics": ["success"], "trials": 10_000}
    for changes, freedom, level, information in (({}, 20, 0.95, 56 / 11), ({"looks": looks}, 9, 0.9, 28 / 11)):
        (point,) = two_arms({"sigma": "reference"}, ["sigma"] * 2, design=request, **changes).design()["points"]
        first = point["looks"][0] if changes else point
        power = stats.nct.sf(stats.t.ppf(level, freedom), freedom, 2 / 3 * np.sqrt(information))
        assert first["success"] == pytest.approx(power, abs=3.5 * first["standard_error"]["success"])


def test_the_worst_case_takes_each_true_sd_and_a_design_prior_draws_it():
    belief = {"delta": {"point": 0}, "control": {"point": 9}, "sigma": {"point": 6}}
    request = {
        "truth": {"delta": 0, "control": 9, "sigma": [6, 50]},
        "metrics": ["success"],
        "worst_case": {"control": [8, 9]},
        "priors": {"certain": belief},
        "trials": 1000,
    }
    design = two_arms({"sigma": "reference"}, ["sigma"] * 2, {"normal": {"mean": 5, "sd": 2}}, design=request).design()
    assert design["worst_case"]["truth"] == {"delta": 0, "control": 9, "sigma": 6}
    assert design["worst_case"]["type_1_error"] == design["points"][0]["success"] > design["points"][1]["success"]
    assert design["assurance"]["certain"] == pytest.approx(design["points"][0]["success"])


@pytest.mark.parametrize(
    ("hyperparameters", "sds"),
    [
        ({"a": {"uniform": {"lower": 5, "upper": 12}}}, ["2 * a", "a"]),
        ({"a": "reference", "b": {"log_normal": {"mean": 2, "sd": 0.5}}}, ["a", "b"]),
    ],
)
def test_the_table_is_within_its_error_of_the_analysis(hyperparameters, sds):
    trial = two_arms(hyperparameters, sds, ROBUST).trial
    sampler = SampleSampler(trial)
    truths = truths_at(trial, np.full(250, 4.0), np.full(250, 12.0)).with_nuisance(dict.fromkeys(hyperparameters, 7.0))
    with np.errstate(all="ignore"):
        (snapshot,) = sampler.snapshots(sampler.noise(Draws(0)), truths)
        table = sampler.table(snapshot)
        in_full = Region(0, None).probability(sampler.posteriors(snapshot[:3]).density).value
        assert np.all(np.abs(table.probability(Region(0, None))[:3] - in_full) < table.error[:3] + 1e-7)
    assert np.median(table.error) < 2e-5
