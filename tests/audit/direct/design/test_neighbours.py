"""What one outcome of a design takes over from its neighbours must not change its numbers."""

import numpy as np
import pytest
from audit.audited import load
from scipy import special, stats

from borrowspec.audit.direct.design.searches import MonotoneMargin
from borrowspec.audit.direct.design.sequences import DirectSequence
from borrowspec.audit.direct.integration.effort import Effort
from borrowspec.audit.direct.model.priors.reading import GraphReader
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.expressions.environment import quiet

WEIGHTS, MEANS, SDS = np.array([0.7, 0.3]), np.array([2.0, -1.0]), np.array([0.05, 3.0])
MIXTURE = "{components: {a: {weight: 0.7, normal: {mean: 2, sd: 0.05}}, b: {normal: {mean: -1, sd: 3}}}}"
TWO_MIXTURES = f"""
parameter: {{contrast: difference}}
arms:
  treatment: {{likelihood: {{normal: {{se: 0.5}}}}, prior: {MIXTURE}}}
  control: {{likelihood: {{normal: {{se: 1}}}}, prior: {MIXTURE}}}
success: [P(theta > 0.3) > 0.9]
"""


def final_analysis(text, fine):
    return DirectSequence(DirectTrial(load(text).plan.main, GraphReader(Effort(fine)))).final


def updated(estimate, se):
    weights = special.softmax(np.log(WEIGHTS) + stats.norm.logpdf(estimate, MEANS, np.hypot(SDS, se)))
    variances = 1 / (SDS**-2 + se**-2)
    return weights, variances * (MEANS / SDS**2 + estimate / se**2), variances


def chance_below(treatment, control):
    (first, high, above), (second, low, below) = updated(treatment, 0.5), updated(control, 1)
    return first @ stats.norm.cdf(0.3, np.subtract.outer(high, low), np.sqrt(np.add.outer(above, below))) @ second


@pytest.mark.parametrize("fine", [False, True])
@quiet
def test_probabilities_on_shared_panels_are_the_conjugate_ones(fine):
    analyses, rng = final_analysis(TWO_MIXTURES, fine).analyses, np.random.default_rng(1)
    for control in (-30.0, -2.0, 1.5, 2.4, 6.0):
        for treatment in (control + rng.normal(0, 3, 25)).tolist():
            found = analyses.posterior((treatment, control)).below(0.3)
            assert found == pytest.approx(chance_below(treatment, control), abs=1e-9 if fine else 1e-7)


@quiet
def test_counts_at_both_ends_of_their_range_have_the_conjugate_mean():
    analyses = final_analysis("likelihood: {binomial: {n: 80}}\nprior: {beta: {a: 0.05, b: 30}}", True).analyses
    for events in np.random.default_rng(2).permutation(81).tolist():
        assert analyses.posterior((float(events),)).moments[0] == pytest.approx((0.05 + events) / 110.05, rel=1e-8)


@quiet
def test_each_edge_that_is_foretold_by_its_neighbours_is_on_the_threshold():
    design = final_analysis(TWO_MIXTURES, True)
    (criterion,) = design.trial.analysis.success
    for control in np.arange(-3, 7, 0.3).tolist():
        ((edge, _),) = design.search.stretches(criterion, (control,), np.array([-50.0, 0, 50]))
        assert chance_below(edge, control) == pytest.approx(0.1, abs=2e-8)


@pytest.mark.parametrize("guess", [-40, 0.5, 1.299, 1.3, 7])
@pytest.mark.parametrize("slope", [-1, 0, 0.01, 5, 100])
@quiet
def test_a_bad_guess_does_not_move_an_edge(guess, slope):
    margin = MonotoneMargin(lambda x: np.tanh(5 * (x - 1.3)), rises=True, unit=1.0, whole=False)
    margin.start_near(guess, slope, -50, 50)
    assert margin.stretches(-50, 50, 0) == [(pytest.approx(1.3, abs=1e-7), np.inf)]
