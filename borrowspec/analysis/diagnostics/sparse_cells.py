"""Where a regression's cells are too sparse for its normal approximation, the exact answer is set beside it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import sympy as sp

from borrowspec.analysis.diagnostics.fits import ScenarioFit
from borrowspec.analysis.summaries import summarise
from borrowspec.analysis.verdicts import criteria_results
from borrowspec.distributions.families import NORMAL
from borrowspec.graph.nodes import Member, Weighted
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.likelihoods import highest_outcome
from borrowspec.inference.looks import Look
from borrowspec.inference.trial import Trial
from borrowspec.results.diagnostics import BriefAnswer, DistributionLabel, Notes
from borrowspec.results.scenarios import ExactResult, ScenarioResult
from borrowspec.results.summaries import CriterionResult, Judgement, Summary
from borrowspec.search.decisions import rules_for
from borrowspec.spec.planned_rules import DeclaredCriterion

SPARSE = 5
"""A cell that holds fewer is sparse."""
INTERCEPT_SD = 10
"""Of the normal prior that the exact likelihood gets for its intercept, since the approximation takes none."""


def _smallest_cell(posterior: ArmPosterior) -> float:
    """Among each group's count, and the rest of its size. Infinite unless a regression is approximated."""
    sampling = posterior.reduced.arm.sampling
    if not sampling.is_approximate:
        return np.inf
    cells = []
    for group in sampling.groups:
        count = float(posterior.data[group.outcome])
        cells += [count, highest_outcome(group.likelihood, group.data_in(posterior.data)) - count]
    return min(cells)


def _exact_result(trial: Trial, look: Look, posterior: ArmPosterior) -> ExactResult:
    vague = Weighted(sp.S.One, Member(NORMAL, (sp.S.Zero, sp.Integer(INTERCEPT_SD) ** 2)))
    exact = Trial(trial.analysis, trial.evaluator, [replace(posterior.reduced, intercept=(vague,))])
    density = exact.posteriors([posterior.data]).density
    return ExactResult(
        posterior=summarise(density, exact.level, DistributionLabel("posterior"), Notes()),
        criteria=criteria_results(look.success, density),
    )


def _in_brief(posterior: Summary, criteria: Sequence[Judgement]) -> BriefAnswer:
    probabilities = (result.probability for result in criteria if isinstance(result, CriterionResult))
    return BriefAnswer(posterior.mean, posterior.lower, posterior.upper, next(probabilities, None))


def with_exact_result(fit: ScenarioFit, notes: Notes) -> ScenarioResult:
    """The scenario's result. If a cell is sparse, it is a copy with `exact`, and `sparse_cells` is added."""
    posterior = fit.posteriors.arms[0]
    smallest = _smallest_cell(posterior)
    if smallest >= SPARSE:
        return fit.result
    exact = None
    with notes.optional("diagnostic", check="sparse_cells"):
        exact = _exact_result(fit.trial, fit.look, posterior)
        declared = rules_for(fit.trial.analysis, fit.scenario).success
        events = (rule.event.text for rule in declared if isinstance(rule, DeclaredCriterion))
        notes.add(
            "sparse_cells",
            smallest_cell=smallest,
            event=next(events, None),
            approximate=_in_brief(fit.result.posterior, fit.result.criteria),
            exact=_in_brief(exact.posterior, exact.criteria),
            intercept_sd=INTERCEPT_SD,
        )
    return replace(fit.result, exact=exact, is_sparse=True)
