"""The exports of several arms and of groups. The scripts are run, and compared with the product's JSON."""

import json

import pytest
from audit.audited import load
from audit.steps.printed import PROTOCOLS, model_of
from export.running import checked, needs_r, run
from pytest import approx

from borrowspec import SpecError

DUNNETT = """
parameter: {name: delta, contrast: difference, benefit: higher}
arms:
  control: &arm {likelihood: {normal: {sd: 10, n: 50}}, prior: flat}
  low: *arm
  middle: *arm
  high: *arm
success: [P(delta > 0) > normal_cdf(2.062)]
design: {truth: {control: 20, delta: 0}}
"""

WITH_LOOKS = """
parameter: {name: delta, contrast: difference, benefit: higher}
arms:
  control: {likelihood: {binomial: {n: 8}}, prior: {beta: {a: 3, b: 7}}}
  'a");stop("': {likelihood: {binomial: {n: 12}}, prior: {beta: {a: 1, b: 1}}}
  treatment: {likelihood: {binomial: {n: 4}}, prior: {beta: {a: 1, b: 2}}}
success: [P(delta > 0) > 0.9]
looks: [{fraction: [0.5, 0.75], success: [P(delta > 0) > 1 - 0.06 * look.fraction], futility: [P(delta > 0) < 0.4]}]
scenarios:
  one: {look: 2, control: {events: 1}, 'a");stop("': {events: 4, n: 7}, treatment: {events: 0, n: 2, stopped: futility}}
design: {truth: {control: 0.3, 'a");stop("': [0.3, 0.6], treatment: 0.5}, worst_case: false}
"""

BASKETS = """
parameter: {name: p, benefit: higher, null_value: 0.2}
constants: {size: 2, target: 0.2}
groups: {lung: {size: 3}, colon: {target: 0.3}}
hyperparameters: {mu: {normal: {mean: 0, sd: 1.5}}, tau: {half_normal: {scale: 1}}}
likelihood: {binomial: {n: size}}
prior:
  components:
    together: {weight: 0.6, logit_normal: {mean: mu + logit(target), sd: tau}}
    alone: {beta: {a: 1, b: 1}}
success: [P(p > target) > 0.8, mean(p) > 0.45]
scenarios: {one: {lung: {events: 3}, colon: {events: 0, n: 0}}}
design: {truth: {lung: [0.2, 0.6], colon: 0.1}}
"""

TWO_POOLS = """
parameter: {name: p, benefit: higher, null_value: 0.2}
groups: {lung: {}, colon: {}, skin: {}}
hyperparameters:
  low: {beta: {a: 2, b: 8}}
  high: {beta: {a: 5, b: 5}}
  size: {discrete: {values: [5, 40], weights: [0.4, 0.6]}}
likelihood: {binomial: {n: 3}}
prior:
  components:
    poor: {weight: 0.4, beta: {a: size * low, b: size * (1 - low)}}
    good: {weight: 0.4, beta: {a: 20 * high, b: 20 * (1 - high)}}
    none: {point: 0.2}
success: [P(p > 0.2) > 0.7]
scenarios: {one: {lung: {events: 3}, colon: {events: 0}, skin: {events: 2}}}
design: {truth: {lung: 0.5, colon: 0.2, skin: 0.2}}
"""


@needs_r
@pytest.mark.parametrize("name", ["doses", "ties", "three arms, one sd"])
def test_the_script_gives_each_contrast_and_the_best_arm(name, tmp_path):
    found = checked(model_of(name), tmp_path)
    assert "results.one.comparisons.high.posterior.mean" in found
    assert sum(value for path, value in found.items() if path.endswith(".best")) == approx(1)


@needs_r
def test_the_script_gives_dunnetts_level(tmp_path):
    """2.062 is the one-sided 5% point for three comparisons (Dunnett, JASA 50 (1955), 1096)."""
    assert run(load(DUNNETT).export("r"), tmp_path)["design.points.0.familywise_error"] == approx(0.05, abs=5e-5)


@needs_r
def test_the_script_follows_arms_through_their_looks(tmp_path):
    found = checked(load(WITH_LOOKS), tmp_path)
    assert found['results.one.comparisons.a");stop(".decision'] == "continue"
    assert not any(path.startswith("results.one.comparisons.treatment.criteria") for path in found)
    assert found["design.points.0.familywise_error"] > 0 == found["design.points.1.familywise_error"]


@needs_r
@pytest.mark.parametrize("spec", [BASKETS, TWO_POOLS], ids=["exnex", "two pools"])
def test_the_script_gives_the_results_and_the_design_of_groups(spec, tmp_path):
    found = checked(load(spec), tmp_path)
    assert {"results.one.log_predictive", "results.one.groups.colon.criteria.0.probability"} <= found.keys()
    assert 0 < found["design.points.0.familywise_error"] <= found["design.points.0.success"]


@needs_r
def test_the_script_names_a_design_that_it_leaves_out(tmp_path):
    model = model_of("subgroups")
    assert "computes no design with groups whose outcomes are estimates" in model.export("r")
    assert {"results.one.hyperparameters.tau.mean", "results.one.groups.old.components.alone.posterior_weight"} <= set(
        checked(model, tmp_path)
    )
    with pytest.raises(SpecError, match="nothing for the R script to compute, since it leaves out"):
        load(PROTOCOLS["subgroups"].replace("scenarios:", "# ")).export("r")


def test_rbest_takes_an_arm_by_its_own_name():
    model = model_of("doses")
    assert json.loads(model.export("rbest", arm="middle"))["comp"] == [[1], [1], [2]]
    assert json.loads(model.export("rbest", arm="control"))["comp"][1:] == [[6, 1], [14, 1]]
    with pytest.raises(SpecError, match="one prior at a time; write --arm with one of control, low, middle or high"):
        model.export("rbest")
    with pytest.raises(SpecError, match="no arm 'treatment'; it has control, low, middle and high"):
        model.export("rbest", arm="treatment")


def test_rbest_takes_a_groups_prior_at_its_own_constants():
    model = load("""
constants: {centre: 1}
groups: {young: {}, old: {centre: 3}}
hyperparameters: {mu: {normal: {mean: 0, sd: 4}}}
likelihood: {normal: {se: 1}}
prior: {normal: {mean: mu + centre, sd: 3}}
""")
    assert json.loads(model.export("rbest", arm="old"))["comp"] == [[1], [3], [5]]
    with pytest.raises(SpecError, match="no group 'middle'"):
        model.export("rbest", arm="middle")
