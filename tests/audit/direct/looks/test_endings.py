"""The audit's forward recursion, against trials that are enumerated or integrated here."""

from itertools import product

import numpy as np
import pytest
from audit.audited import load, output_of, verdicts
from scipy import integrate, optimize, special, stats

from borrowspec.audit.direct.design.sequences import DirectSequence
from borrowspec.audit.direct.integration.effort import Effort
from borrowspec.audit.direct.model.priors.reading import GraphReader
from borrowspec.audit.direct.model.trials import DirectTrial

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def sequence_of(text):
    return DirectSequence(DirectTrial(load(text).plan.main, GraphReader(Effort(fine=False))))


def tally_of(text, **truth):
    sequence = sequence_of(text)
    return sequence.tally(sequence.truths(truth))


def test_every_path_of_counts_ends_where_it_should():
    sequence = sequence_of("""
likelihood: {binomial: {n: 25}}
prior: {beta: {a: 1, b: 2}}
success: [P(theta > 0.3) > 0.9]
futility: [mean(theta) < 0.25]
looks:
  - {fraction: 28%, futility: [predictive_success < 0.2]}
  - size: 15
    success: [mean(theta) >= 0.5]
    futility: [P(theta > 0.3) < look.fraction]
    resize: 15 + 4 * floor(ess.moment / 9)
""")
    final_succeeds = stats.beta.sf(0.3, 1 + np.arange(26), 27 - np.arange(26)) > 0.9
    success, futility, size, ignoring = np.zeros(3), np.zeros(3), 0.0, 0.0
    # The effective size at the second look is 18, so the trial ends with 23 patients.
    for counts in product(range(8), range(9), range(9)):
        chance = stats.binom.pmf(counts, [7, 8, 8], 0.4).prod()
        first, second, last = np.cumsum(counts)
        forecast = stats.betabinom.pmf(np.arange(19), 18, 1 + first, 9 - first) @ final_succeeds[first : first + 19]
        succeeds = [False, 1 + second >= 9, stats.beta.sf(0.3, 1 + last, 25 - last) > 0.9]
        is_futile = [forecast < 0.2, stats.beta.sf(0.3, 1 + second, 17 - second) < 0.6, (1 + last) / 26 < 0.25]
        end = next((look for look in (0, 1) if succeeds[look] or is_futile[look]), 2)
        success[end] += chance * succeeds[end]
        futility[end] += chance * (is_futile[end] and not succeeds[end])
        size += chance * (7, 15, 23)[end]
        ignoring += chance * any(succeeds)
    truths = sequence.truths({"theta": 0.4})
    tally = sequence.tally(truths)
    assert [*tally.success, *tally.futility, tally.expected_size] == pytest.approx([*success, *futility, size])
    assert sequence.type_1_error(truths).value == pytest.approx(ignoring)


def test_pococks_boundary_holds_its_level():
    # Pocock, Biometrika 64 (1977), 191: 2.413 for five analyses at a two-sided 5%. The further digits are rpact's.
    text = """
likelihood: {normal: {se: 1}}
prior: flat
success: [P(theta > 0) > normal_cdf(2.4131803)]
looks: [{fraction: [0.2, 0.4, 0.6, 0.8], success: [P(theta > 0) > normal_cdf(2.4131803)]}]
"""
    assert tally_of(text, theta=0).success.sum() == pytest.approx(0.025, abs=1e-7)


@pytest.mark.parametrize("controls", [5, 10], ids=["both arms grow", "the control waits"])
def test_two_flat_arms_are_one_difference(controls):
    text = f"""
arms:
  treatment: {{likelihood: {{normal: {{sd: 2, n: 30}}}}, prior: flat}}
  control: {{likelihood: {{normal: {{sd: 2, n: 10}}}}, prior: flat}}
success: [mean(theta) > 1]
looks: [{{size: {{treatment: 12, control: {controls}}}, success: [mean(theta) > 2], futility: [mean(theta) < 0.2]}}]
"""
    first, last = 4 / 12 + 4 / controls, 4 / 30 + 4 / 10
    at_look = stats.norm(0.7, np.sqrt(first))

    def succeeds_later(difference):
        centre = 0.7 + last / first * (difference - 0.7)
        return at_look.pdf(difference) * stats.norm.sf(1, centre, np.sqrt(last - last**2 / first))

    tally = tally_of(text, theta=0.7, control=3)
    assert tally.success == pytest.approx([at_look.sf(2), integrate.quad(succeeds_later, 0.2, 2)[0]], abs=1e-7)
    assert tally.futility[0] == pytest.approx(at_look.cdf(0.2), abs=1e-7)


def test_a_corner_where_two_criteria_cross_is_followed():
    text = """
arms:
  treatment: {likelihood: {normal: {sd: 1, n: 2}}, prior: flat}
  control:
    likelihood: {normal: {sd: 1, n: 2}}
    prior: {components: {old: {weight: 0.5, point: 0}, vague: {normal: {mean: 0, sd: 1}}}}
success: [mean(theta) > 5]
looks: [{size: {treatment: 1, control: 1}, success: [mean(theta) > 1.45, P(theta > 0) > 0.9]}]
"""

    def edges(control):
        vague = special.expit(control**2 / 4 - np.log(2) / 2)

        def excess(treated):
            return (1 - vague) * special.ndtr(treated) + vague * special.ndtr((treated - control / 2) / 1.5**0.5) - 0.9

        return 1.45 + vague * control / 2, optimize.brentq(excess, -20, 20)

    def succeeds(control):
        return stats.norm.pdf(control, 0.5) * special.ndtr(1.5 - max(edges(control)))

    corner = optimize.brentq(lambda control: np.subtract(*edges(control)), 0, 3)
    expected = integrate.quad(succeeds, -7, 8, points=[corner], epsabs=1e-9)[0]
    assert tally_of(text, theta=1, control=0.5).success[0] == pytest.approx(expected, abs=3e-7)


def test_a_trial_that_is_resized_to_its_look_ends_with_that_estimate():
    text = """
likelihood: {normal: {sd: 2, n: 40}}
prior: {normal: {mean: 0, variance: 1}}
success: [mean(theta) > 0.4]
looks: [{size: 16, success: [mean(theta) > 0.8], resize: 36 - ceil(ess.moment)}]
"""
    estimate = stats.norm(0.6, 0.5)
    tally = tally_of(text, theta=0.6)
    assert tally.success == pytest.approx([estimate.sf(1), estimate.sf(0.5) - estimate.sf(1)], abs=1e-7)
    assert tally.expected_size == pytest.approx(16)


def test_a_design_in_which_every_trial_stops_at_once_has_no_later_endings():
    text = """
likelihood: {poisson: {exposure: 10}}
prior: {gamma: {shape: 1, rate: 1}}
success: [P(theta > 1) > 0.9]
looks: [{fraction: [0.5, 0.8], futility: [mean(theta) < 1000]}]
"""
    tally = tally_of(text, theta=2)
    assert [*tally.futility, tally.expected_size] == pytest.approx([1, 0, 0, 5])


AGREEING = {
    "a declared likelihood": """
likelihood: {overdispersed: {subjects: 6}}
prior: {density: {variable: x, formula: x^2 / (2 + x)^7, lower: 0}}
success: [P(theta > 1) > 0.9]
looks: [{size: 3, success: [P(theta > 1) > 0.98], futility: [P(theta > 1) < 0.3]}]
design: {truth: {theta: [1]}, metrics: [success, coverage]}
""",
    "logistic": """
likelihood: {logistic: {treatment: {n: 5}, control: {n: 4}, intercept: {normal: {mean: 0, sd: 2}}}}
prior: {normal: {mean: 0.5, sd: 1}}
success: [P(theta > 0) > 0.8]
looks: [{fraction: 0.5, success: [mean(theta) > 1.1], futility: [predictive_success < 0.2]}]
design: {truth: {theta: [1], control: [0.4]}}
""",
    "empty cells": """
likelihood: {logistic: {treatment: {n: 7}, control: {n: 6}, approximation: normal}}
prior: {normal: {mean: 0.5, sd: 1}}
success: [P(theta > 0) > 0.8]
looks: [{fraction: 0.5, success: [mean(theta) > 0.6], futility: [P(theta > 0) < 0.6]}]
design: {truth: {theta: [1], control: [0.4]}, metrics: [success, bias, coverage, width], binding_futility: true}
""",
    "resized counts": """
parameter: {name: ratio, contrast: ratio, benefit: lower}
arms:
  treatment: {likelihood: {binomial: {n: 8}}, prior: {beta: {a: 2, b: 2}}}
  control:
    likelihood: {binomial: {n: 8}}
    prior: {components: {old: {weight: 0.8, beta: {a: 9, b: 3}}, vague: {beta: {a: 2, b: 2}}}}
success: [P(ratio < 1) > 0.85]
looks: [{fraction: 0.5, resize: {control: "4 + 3 * max(0, 2 - floor(ess.control.elir / 6))"}}]
design: {truth: {control: [0.7], ratio: [0.5, 2]}}
""",
}


@pytest.mark.parametrize("text", AGREEING.values(), ids=AGREEING)
def test_the_whole_design_is_recomputed_and_agrees(text, overdispersed):
    model = load(text)
    found = verdicts(model, output_of(model), "design")
    assert {"design.points.0.looks.1.success", "design.looks.0.fraction"} <= found.keys()
    assert {path: item for path, item in found.items() if item.get("verdict") != "agrees"} == {}


def test_the_counts_that_give_a_size_end_where_they_were_examined():
    model = load("""
likelihood: {poisson: {exposure: 4}}
prior: {components: {old: {weight: 0.8, gamma: {shape: 6, rate: 6}}, vague: {gamma: {shape: 1, rate: 1}}}}
success: [P(theta < 1.2) > 0.8]
looks: [{fraction: 0.5, resize: "max(3, 9 - round(ess.moment))"}]
design: {truth: {theta: [0.7, 1.2]}}
""")
    found = verdicts(model, output_of(model), "design")
    ends = [item["verdict"] for path, item in found.items() if ".after.intervals." in path]
    assert set(ends) == {"agrees"}


def test_new_counts_are_drawn_at_the_likelihoods_settings():
    tally = tally_of(
        """
likelihood: {negative_binomial: {n: 12, follow_up: 0.9, dispersion: 0.5}}
prior: {components: {low: {weight: 0.5, point: 0.5}, high: {point: 2}}}
success: [P(theta < 1) > 0.9]
looks: [{size: 6, futility: [P(theta < 1) < 0.2]}]
""",
        theta=1.0,
    )
    counts = np.arange(200)

    def chances(patients, rate):
        return stats.nbinom.pmf(counts, 2 * patients, 2 / (2 + 0.9 * rate))

    early, final = (chances(n, 0.5) / (chances(n, 0.5) + chances(n, 2)) for n in (6, 12))
    arriving = np.convolve(chances(6, 1) * (early >= 0.2), chances(6, 1))[:200]
    assert np.sum(tally.success) == pytest.approx(arriving @ (final > 0.9), abs=1e-9)
