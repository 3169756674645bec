"""The audit's route for an unknown sd, survival times and tables of rows, and the faults that it must find."""

from dataclasses import replace

import numpy as np
import pytest
import sympy as sp
from audit.audited import load, verdicts
from scipy import stats

from borrowspec.audit import declarations
from borrowspec.audit.direct.integration.effort import Effort
from borrowspec.audit.direct.model.likelihoods.hazards import PartialLikelihood
from borrowspec.audit.direct.model.priors.reading import GraphReader
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.proofs import decide
from borrowspec.expressions.environment import quiet
from borrowspec.expressions.symbols import EXPOSURE, N, X
from borrowspec.likelihoods.exponential import EXPONENTIAL
from borrowspec.likelihoods.negative_binomial import NEGATIVE_BINOMIAL
from borrowspec.likelihoods.normal_sample import NORMAL_SAMPLE, TRUE_SD
from borrowspec.likelihoods.sample_sd import SAMPLE_SD_LIKELIHOOD
from borrowspec.spec.planned_arms import Patients

TWO_ARMS = """
parameter: {name: delta, contrast: difference}
hyperparameters: {%s}
arms:
  treatment: {likelihood: {normal: {n: 7, sd: s}}, prior: %s}
  control: {likelihood: {normal: {n: 4, sd: %s}}, prior: %s}
success: [P(delta > 0) > 0.9]
scenarios: {a: {treatment: {estimate: 14, sd: 6}, control: {estimate: 6, sd: 11}}}
"""
SD, VAGUE = "{log_normal: {mean: 2.3, sd: 0.5}}", "{normal: {mean: 0, sd: 50}}"
ROBUST = "{components: {h: {weight: 0.8, normal: {mean: 5, sd: 2}}, v: {normal: {mean: 5, sd: likelihood.sd}}}}"
SHARED = TWO_ARMS % (f"s: {SD}", VAGUE, "s", ROBUST)

TIMES = [(1, 3, 1), (1, 6, 1), (1, 6, 1), (1, 9, 0), (1, 12, 1), (0, 3, 1), (0, 3, 1), (0, 6, 1), (0, 6, 0), (0, 9, 1)]
PIECEWISE = "cuts: [%s], baseline: {components: {h: {weight: 0.7, gamma: {shape: 9, rate: 60}}, v: {gamma: %s}}}"
WIDE = "{shape: 1, rate: 8}"
COVARIATE = ", covariates: {age: {normal: {mean: 0, sd: 1}}}"


def survival(baseline, more="", times=TIMES):
    rows = [
        f"{{treatment: {arm}, time: {time}, event: {event}, age: {index % 3 - 1}}}"
        for index, (arm, time, event) in enumerate(times)
    ]
    if "age" not in baseline:
        rows = [row.partition(", age")[0] + "}" for row in rows]
    return f"""
likelihood: {{proportional_hazards: {{treatment: {{n: 5}}, control: {{n: 5}}, {baseline}}}}}
prior: {{normal: {{mean: 0, sd: 1}}}}
success: [P(theta < 0) > 0.9]
scenarios: {{a: {{patients: [{", ".join(rows)}]}}}}
{more}
"""


COUNTS = """
likelihood: {negative_binomial: {n: 3, follow_up: 1, dispersion: %s}}
prior: {gamma: {shape: 2, rate: 1}}
scenarios: {a: %s}
"""
MANY_ROWS = str({"patients": [{"events": 3 * i % 7, "exposure": 1 + i / 10} for i in range(12)]})
ROWS = "{patients: [{events: 0, exposure: 0.5}, {events: 7, exposure: 1.2}, {events: 2, exposure: 1}]}"
CAUCHY = """
likelihood: {declared: {support: real, data: [y], log_density: "-log(1 + ((y - theta) / 0.01)^2)"}}
prior: {normal: {mean: 0, sd: 30}}
scenarios: {a: {patients: [{y: -20}, {y: 3}, {y: 41}]}}
"""
SPECS = {
    "a shared sd that a prior uses": SHARED,
    "an sd for each arm": TWO_ARMS % (f"s: {SD}, c: reference", VAGUE, "c", VAGUE),
    "a discrete sd and point masses": TWO_ARMS
    % ("s: {discrete: {values: [6, 15], weights: [0.3, 0.7]}}", "{point: 9}", "s", ROBUST),
    "piecewise": survival(PIECEWISE % (6, WIDE)),
    "a baseline that shares a hyperparameter": survival(
        "cuts: [6], baseline: {gamma: {shape: 3, rate: b}}", "hyperparameters: {b: {gamma: {shape: 6, rate: 0.3}}}"
    ),
    "cox": survival("baseline: cox"),
    "cox with a covariate": survival("baseline: cox" + COVARIATE),
    "piecewise with a covariate": survival(f"cuts: [6], baseline: {{gamma: {WIDE}}}" + COVARIATE),
    "a total of counts": COUNTS % (0.8, "{events: 9}"),
    "rows with an uncertain dispersion": COUNTS % ("k", MANY_ROWS)
    + "hyperparameters: {k: {gamma: {shape: 4, rate: 4}}}",
    "a declared density with three peaks": CAUCHY,
}


def findings(audited, reported=None):
    """For the results of one spec, or for those of a slightly different one that stand in for a faulty computation."""
    return verdicts(load(audited), load(reported or audited).analyze().to_dict(), "results").values()


@pytest.mark.parametrize("text", SPECS.values(), ids=SPECS)
def test_every_decisive_number_is_recomputed_and_nothing_differs(text):
    found = findings(text)
    assert [item for item in found if item.get("verdict") == "differs"] == []
    assert {item.get("verdict") for item in found if item["decisive"]} == {"agrees"}


def test_flat_priors_give_the_two_sample_t_distribution():
    analysis = load(TWO_ARMS % ("s: reference", "flat", "s", "flat")).plan.main
    trial = DirectTrial(analysis, GraphReader(Effort(True)))
    posterior = quiet(trial.posterior)(trial.data(analysis.scenarios["a"]))
    expected = stats.t(9, 8, np.sqrt((6 * 36 + 3 * 121) / 9 * (1 / 7 + 1 / 4)))
    assert quiet(posterior.below)(0.0) == pytest.approx(expected.cdf(0), abs=1e-9)
    assert quiet(lambda: posterior.moments)() == pytest.approx(expected.stats(), rel=1e-8)


def test_tied_events_follow_efrons_rule():
    patients = Patients("", (1, 0, 0, 1), (1, 1, 0, 1), (), (2.0, 2.0, 2.0, 5.0))
    # With a ratio of 3, the risk set at the tie weighs 8, and then 8 less half of the tied patients' 4.
    expected = np.log(3 / 8 * 1 / 6 * 3 / 3)
    assert PartialLikelihood(patients)(np.log([[3.0, 1, 1, 3]])) == pytest.approx([expected])


TIES_BROKEN = [(arm, time + event * index / 1000 - event / 10, event) for index, (arm, time, event) in enumerate(TIMES)]
FAULTS = {
    "arms that do not share their sd": (SHARED, TWO_ARMS % (f"s: {SD}, c: {SD}", VAGUE, "c", ROBUST)),
    "an event at a cut in the next interval": (SPECS["piecewise"], survival(PIECEWISE % (5.999999999, WIDE))),
    "ties in the table's order": (SPECS["cox"], survival("baseline: cox", times=TIES_BROKEN)),
    "a total in place of the rows": (COUNTS % (0.8, ROWS), COUNTS % (0.8, "{events: 9}")),
}


@pytest.mark.parametrize(("right", "faulty"), FAULTS.values(), ids=FAULTS)
def test_the_results_of_a_faulty_model_differ(right, faulty):
    differing = {item["quantity"] for item in findings(right, faulty) if item.get("verdict") == "differs"}
    assert "results.a.posterior.sd" in differing


def test_breslows_rule_in_place_of_efrons_differs():
    model = load(SPECS["cox"])
    output = model.analyze().to_dict()
    arms, times, events = np.array(TIMES).T
    effects = np.linspace(-7, 7, 1401)
    ratios = np.exp(np.outer(effects, arms))
    means = {}
    for rule, shares in (("efron", [0, 0, 1 / 3, 0, 1 / 3, 2 / 3, 2 / 3, 0]), ("breslow", np.zeros(8))):
        density = stats.norm.pdf(effects)
        for patient, share in zip(np.flatnonzero(events), shares, strict=True):
            tied = ratios @ (events * (times == times[patient]))
            density = density * ratios[:, patient] / (ratios @ (times >= times[patient]) - share * tied)
        output["results"]["a"]["posterior"]["mean"] = float(density @ effects / density.sum())
        (means[rule],) = verdicts(model, output, "results.a.posterior.mean").values()
    assert (means["efron"]["verdict"], means["breslow"]["verdict"]) == ("agrees", "differs")


def hold(equations):
    return all(decide(left, right, 1e-9).verdict != "failed" for left, right in equations)


def test_wrong_degrees_of_freedom_fail_an_identity():
    ancillary = NORMAL_SAMPLE.ancillary
    one_more = replace(NORMAL_SAMPLE, ancillary=replace(ancillary, density=ancillary.density / TRUE_SD.symbol))
    assert hold(declarations.of_sample(NORMAL_SAMPLE))
    assert not hold(declarations.of_sample(one_more))
    one_more = replace(SAMPLE_SD_LIKELIHOOD, density=SAMPLE_SD_LIKELIHOOD.density.xreplace({N: N + 1}))
    assert hold(declarations.of_likelihood(SAMPLE_SD_LIKELIHOOD))
    assert not hold(declarations.of_likelihood(one_more))


def test_a_wrong_density_of_times_or_of_a_row_fails_an_identity():
    assert hold(declarations.of_survival_times(EXPONENTIAL))
    for density in (EXPONENTIAL.density * EXPOSURE, EXPONENTIAL.density.xreplace({X: 1 / X})):
        assert not hold(declarations.of_survival_times(replace(EXPONENTIAL, density=density)))
    rows = NEGATIVE_BINOMIAL.rows
    without_time = replace(rows, density=rows.density.xreplace(dict.fromkeys(rows.planned, sp.S.One)))
    assert hold(declarations.of_rows(NEGATIVE_BINOMIAL))
    assert not hold(declarations.of_rows(replace(NEGATIVE_BINOMIAL, rows=without_time)))


def test_a_variance_that_rests_on_remote_sds_is_reported_and_recomputed():
    text = """
hyperparameters: {sigma: reference}
likelihood: {normal: {n: 3, sd: sigma}}
prior: {normal: {mean: 0, sd: 1e6}}
scenarios: {a: {estimate: 1.58, sd: 1.23}}
"""
    found = {item["quantity"]: item for item in findings(text)}["results.a.posterior.variance"]
    # By mpmath's quadrature of the t likelihood times the prior.
    assert [found["reported"], found["recomputed"]] == pytest.approx([13.6789780213] * 2, rel=1e-7)
