"""Overdispersed counts, as totals and patient by patient, against SciPy's negative binomial on a fine grid."""

import numpy as np
import pytest
from pytest import approx
from ruamel.yaml import YAML
from scipy import stats
from typed_specs import command

import borrowspec

STEP = 0.002
RATE = np.exp(STEP * (np.arange(-4000, 3000) + 0.5))
"""The midpoint rule in the log of the rate. No point lies at 1."""
PRIOR_MASS = stats.lognorm(0.7).pdf(RATE) * RATE * STEP
FOLLOW_UP, DISPERSION = 1.5, 0.8
COUNTS, TIMES = np.array([0, 4, 1, 0, 9, 2, 0]), np.array([1.5, 1.2, 0.4, 0, 2, 1.5, 1.5])
PATIENTS = [{"events": int(count), "exposure": float(time)} for count, time in zip(COUNTS, TIMES, strict=True)]


def spec_of(dispersion=DISPERSION, **more):
    return {
        "borrowspec": 1,
        "likelihood": {"negative_binomial": {"n": 10, "follow_up": FOLLOW_UP, "dispersion": dispersion}},
        "prior": {"log_normal": {"mean": 0, "sd": 0.7}},
        "success": "P(theta < 1) > 0.9",
        **more,
    }


def chance(count, rate, patients=1, time=FOLLOW_UP, dispersion=DISPERSION):
    return stats.nbinom.pmf(count, patients / dispersion, 1 / (1 + dispersion * rate * time))


def below_one(counts, patients):
    joint = PRIOR_MASS * chance(counts[:, None], RATE, patients)
    return joint[:, RATE < 1].sum(1) / joint.sum(1)


def result_of(data, **more):
    return borrowspec.load(spec_of(scenarios={"a": data}, **more)).analyze()["results"]["a"]


def test_a_total_has_its_own_predictive_and_tails():
    result = result_of({"events": 9, "n": 8})
    predictive = chance(np.arange(10)[:, None], RATE, 8) @ PRIOR_MASS
    assert result["log_predictive"] == approx(np.log(predictive[9]), abs=1e-8)
    assert result["conflict"]["below"] == approx(predictive.sum(), abs=1e-8)


def test_patients_count_with_their_own_follow_up():
    joint = PRIOR_MASS * chance(COUNTS, RATE[:, None], time=TIMES).prod(1)
    result = result_of({"patients": PATIENTS, "interim": True})
    assert result["log_predictive"] == approx(np.log(joint.sum()), abs=1e-8)
    assert result["posterior"]["mean"] == approx(joint @ RATE / joint.sum())
    assert result["predictive_success"] is None


def test_patients_at_the_planned_follow_up_predict_as_their_total_does():
    rows = [{"events": count, "exposure": FOLLOW_UP} for count in (0, 2, 1)]
    by_rows, by_total = (result_of({**data, "interim": True}) for data in ({"patients": rows}, {"events": 3, "n": 3}))
    assert by_rows["predictive_success"] == approx(by_total["predictive_success"], abs=1e-9)


def test_an_uncertain_dispersion_is_integrated_out():
    logs, rates, masses = np.linspace(-6, 6, 121), RATE[::10], 10 * PRIOR_MASS[::10]
    likelihood = chance(COUNTS, rates[:, None, None], time=TIMES, dispersion=np.exp(logs)[:, None]).prod(2)
    joint = masses[:, None] * likelihood * stats.norm(0, 0.8).pdf(logs) * 0.1
    prior = {"k": {"log_normal": {"mean": 0, "sd": 0.8}}}
    result = result_of({"patients": PATIENTS}, dispersion="k", hyperparameters=prior)
    assert result["log_predictive"] == approx(np.log(joint.sum()), abs=1e-8)
    assert result["posterior"]["mean"] == approx(rates @ joint.sum(1) / joint.sum())
    assert result["hyperparameters"]["k"]["mean"] == approx(joint.sum(0) @ np.exp(logs) / joint.sum())


def test_a_design_with_a_look_is_summed_over_the_counts():
    looks = [{"size": 4, "success": "P(theta < 1) > 0.95"}]
    (point,) = borrowspec.load(spec_of(looks=looks, design={"truth": {"theta": 0.5}})).design()["points"]
    counts = np.arange(100)
    stops, succeeds = below_one(counts, 4) > 0.95, below_one(np.arange(200), 10) > 0.9
    later = succeeds[counts[:, None] + counts] @ chance(counts, 0.5, 6)
    assert point["success"] == approx(chance(counts, 0.5, 4) @ np.where(stops, 1, later), abs=1e-9)


def test_a_sensitivity_analysis_moves_the_dispersion():
    spec = spec_of("k", constants={"k": 2}, sensitivity={"k": [DISPERSION]}, scenarios={"a": {"events": 9}})
    (varied,) = borrowspec.load(spec).analyze()["sensitivity"]["k"]
    assert varied["results"]["a"]["criteria"][0]["probability"] == approx(below_one(np.array([9]), 10)[0], abs=1e-6)


def test_structures_and_studies_take_their_poisson_form():
    studies = [{"study": "A", "events": 30, "exposure": 40}, {"study": "B", "events": 20, "exposure": 18}]
    pooled = {"studies": studies, "mean": "flat", "heterogeneity": {"half_normal": {"scale": 0.5}}}
    adapting = {
        "use": "self_adapting_mixture",
        "with": {"informative": {"gamma": {"shape": 20, "rate": 20}}, "difference": 0.4},
    }
    for prior in ({"meta_analysis": pooled}, {"structure": adapting}):
        ours = spec_of(1e-10, prior=prior, scenarios={"a": {"events": 9}})
        poisson = ours | {"likelihood": {"poisson": {"exposure": 10 * FOLLOW_UP}}}
        first, second = (borrowspec.load(spec).posterior(events=9).mean() for spec in (ours, poisson))
        assert first == approx(second, rel=1e-7)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (spec_of(0), "'dispersion: 0' .*positive"),
        (spec_of(scenarios={"a": {"events": 3, "n": 0}}), "cannot occur without n"),
        (spec_of(scenarios={"a": {"patients": [{"events": 2, "exposure": 0}]}}), "has 0, but the patient has events"),
        (
            spec_of("k", hyperparameters={"k": {"gamma": {"shape": 2, "rate": 2}}}, scenarios={"a": {"events": 3}}),
            "needs each patient's row",
        ),
    ],
)
def test_a_mistake_is_refused(spec, message):
    with pytest.raises(borrowspec.SpecError, match=message):
        borrowspec.load(spec)


def test_diff_sees_a_follow_up_that_changes_no_total(tmp_path, capsys):
    paths = [tmp_path / "old.yaml", tmp_path / "new.yaml"]
    for path, time in zip(paths, (1, 2), strict=True):
        YAML().dump(spec_of(scenarios={"a": {"patients": [{"events": 2, "exposure": time}]}}), path)
    assert "Scenario a: was 2 events among 1 patient, in a table" in command(capsys, "diff", *map(str, paths)).out
