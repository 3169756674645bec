"""Warnings about the model as a whole, and the way in to those about each set of data."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from borrowspec.analysis import scenario_diagnostics
from borrowspec.analysis.influence import Influence
from borrowspec.analysis.outcome_sweep import OutcomeSweep, standard_error, with_role
from borrowspec.analysis.scenario_diagnostics import ArmCase, Case
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.scales import IDENTITY
from borrowspec.expressions.symbols import ESTIMATE, is_datum
from borrowspec.graph.information import moment_size
from borrowspec.graph.reduction import MomentOf
from borrowspec.inference.arms import prior_behind
from borrowspec.inference.distribution import Distribution
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.conjugate import MEAN, VARIANCE
from borrowspec.results.diagnostics import DistributionLabel, Fields, Notes
from borrowspec.results.serialise import number
from borrowspec.search.hypotheses import unstated_margin
from borrowspec.spec.tree import DeclaredMixture, Prior

INFORMATIVE_SHARE, INFORMATIVE_COUNT = 0.25, 3
"""A protective prior is informative if it is worth more than both: of the planned data, and in patients or events."""
WIDE, FAR = 50, 3.5
"""In predictive standard deviations under history: a protective prior that is suspect, and the data that test it."""
REMOTE_TAIL = 0.01
"""A mean is no centre if less of its prior than this lies beyond it."""
DISAGREEMENT, NEAR = 0.1, 0.25
"""The predictive tail of data that disagree with history, and the share of the way to them that is still near it."""


@dataclass(frozen=True, eq=False)
class Review:
    trial: Trial
    cases: Mapping[str, Case]

    def protected(self) -> Iterator[tuple[OutcomeSweep, list[int]]]:
        """Each arm that sets protective leaves against historical ones, with those leaves."""
        for index, derived in enumerate(self.trial.derived):
            outcomes, components = OutcomeSweep(self.trial, index), with_role(derived, "protective")
            if (
                components
                and with_role(derived, "historical")
                and not (outcomes.is_empty or derived.arm.sampling.covariates)
            ):
                yield outcomes, components


def prior_depends_on_data(review: Review) -> Iterator[Fields]:
    for derived in review.trial.derived:
        used = set().union(*map(derived.symbols, derived.components))
        if names := sorted(str(s) for s in used if is_datum(s) or s in derived.maximised):
            yield {"arm": derived.arm.name, "through": tuple(names), "uses_outcome": derived.uses_data_twice}


def null_value_needed(review: Review) -> Iterator[Fields]:
    return unstated_margin(review.trial)


def protective_informative(review: Review) -> Iterator[Fields]:
    for outcomes, components in review.protected():
        arm = outcomes.arm
        mean, variance = outcomes.prior.component(components).moments
        rule = arm.sampling.likelihood.conjugate
        if rule is None:
            continue
        worth = float(evaluate(moment_size(rule), {MEAN: mean, VARIANCE: variance})[0])
        if arm.scale == IDENTITY:
            share = worth * standard_error(arm, outcomes.data(outcomes.agreement)) ** 2
            count = np.inf if arm.sampling.sd is None else worth * review.trial.value(arm.sampling.sd) ** 2
        else:
            share, count = worth / outcomes.size, worth * (mean[0] if arm.sampling.key == "poisson" else 1)
        if INFORMATIVE_SHARE < share < np.inf and count > INFORMATIVE_COUNT:
            yield {"arm": arm.derived.arm.name, "share": share}


def protective_too_wide(review: Review) -> Iterator[Fields]:
    for outcomes, components in review.protected():
        arm, history = outcomes.arm, with_role(outcomes.arm.derived, "historical")
        noise = np.hypot(outcomes.history.width[0], standard_error(arm, outcomes.data(outcomes.agreement)))
        if not outcomes.prior.component(components).hints.width[0] > WIDE * noise:
            continue
        far = np.array([outcomes.rounded(outcomes.centre + side * FAR * outcomes.spread) for side in (1, -1)])
        posterior = arm.posterior(outcomes.data(far), 2)
        weights = np.exp(posterior.log_weight(components))
        losing = (posterior.log_predictive(components) < posterior.log_predictive(history)) & (weights < 0.5)
        for i in np.flatnonzero(losing & (np.abs(far - outcomes.centre) > (FAR - 0.5) * outcomes.spread))[:1]:
            yield {
                "arm": arm.derived.arm.name,
                "outcome": far[i],
                "counted": None if outcomes.symbol == ESTIMATE else arm.sampling.groups[0].likelihood.words.outcome[1],
                "control_outcome": outcomes.control_events if outcomes.is_logistic else None,
                "posterior_weight": weights[i],
            }


def _sources(trial: Trial) -> Iterator[tuple[DistributionLabel, bool, Prior]]:
    """Each independent part of the model, whether it is the prior of an effect, and that prior."""
    for arm in trial.analysis.arms:
        yield DistributionLabel("prior", arm=arm.name), True, arm.prior
        if arm.sampling.intercept:
            yield DistributionLabel("prior", "intercept"), True, arm.sampling.intercept
        for name, prior in arm.sampling.covariates.items():
            yield DistributionLabel("prior", "coefficient", name), False, prior
        for symbol, hyperparameter in arm.hyperparameters.items():
            if hyperparameter.prior:
                yield DistributionLabel("prior", "hyperparameter", symbol.name), False, hyperparameter.prior


def source_used_twice(review: Review) -> Iterator[Fields]:
    """The components of one mixture are alternatives, and a protective prior or a structure cites only a method."""
    uses: dict[str, dict[DistributionLabel, tuple[bool, str]]] = defaultdict(dict)
    for part, is_effect, whole in _sources(review.trial):
        for prior in whole.walk():
            if prior.source and prior.role != "protective" and prior.at.used_at is None:
                text = " ".join(prior.source.split())
                uses[text.casefold().rstrip(".")].setdefault(part, (is_effect, text))
    for parts in uses.values():
        effects, texts = zip(*parts.values(), strict=True)
        if len(parts) > 1 and any(effects):
            yield {"source": texts[0], "priors": tuple(parts)}


def _moved(arm: ArmCase) -> float:
    """How far the estimate went from history's towards that of the data alone, as a share of the way."""
    history, summary = Distribution(arm.posterior.prior.component(arm.history)), arm.result["posterior"]
    start, estimate = number(history.mean()), summary["mean"]
    if start is None or estimate is None:
        start, estimate = history.median(), summary["median"]
    outcome, size = arm.sample.data.values()
    alone = outcome if arm.sample.likelihood.outcome == ESTIMATE else outcome / size
    return float((np.float64(estimate) - start) / (alone - start))


def estimate_stays_near_history(review: Review) -> Iterator[Fields]:
    for index, derived in enumerate(review.trial.derived):
        arms = {name: case.arms[index] for name, case in review.cases.items()}
        moved = {name: _moved(arm) for name, arm in arms.items() if arm.history_tail < DISAGREEMENT}
        if moved and all(share < NEAR for share in moved.values()):
            yield {"arm": derived.arm.name, "scenarios": tuple(moved), "largest_move": max(*moved.values(), 0.0)}


def mean_in_remote_tail(review: Review) -> Iterator[Fields]:
    for arm in review.trial.arms:
        for symbol, moment in arm.derived.definitions.items():
            if arm.prior is None or not isinstance(moment, MomentOf) or moment.which != "mean":
                continue
            prior, mean = Distribution(prior_behind(moment, arm.scale, arm.prior.values, 1)), arm.prior.values[symbol]
            if (tail := min(prior.cdf(mean), prior.sf(mean) + prior.pmf(mean))) < REMOTE_TAIL:
                yield {
                    "arm": arm.derived.arm.name,
                    "symbol": str(symbol),
                    "mean": mean,
                    "median": prior.median(),
                    "tail": tail,
                }


def rbest_sigma_differs(review: Review) -> Iterator[Fields]:
    for arm in review.trial.analysis.arms:
        if arm.sampling.sd is None:
            continue
        sd = review.trial.value(arm.sampling.sd)
        scales = [prior.body.reference_scale for prior in arm.prior.walk() if isinstance(prior.body, DeclaredMixture)]
        for scale in filter(None, dict.fromkeys(scales)):
            # RBesT rounds to four decimals unless told otherwise.
            if round(sd, 4) != scale.sigma and not np.isclose(scale.sigma, sd, rtol=1e-4, atol=0):
                yield {"arm": arm.name, "file": scale.file, "sigma": scale.sigma, "sd": sd}


def conditional_effect(review: Review) -> Iterator[Fields]:
    sampling = review.trial.derived[0].arm.sampling
    if sampling.regression and sampling.covariates:
        yield {"ratio": sampling.regression.ratio, "covariates": tuple(sampling.covariates)}


CHECKS = (
    prior_depends_on_data,
    null_value_needed,
    protective_informative,
    protective_too_wide,
    source_used_twice,
    estimate_stays_near_history,
    mean_in_remote_tail,
    rbest_sigma_differs,
    conditional_effect,
)
WARNINGS = frozenset(check.__name__ for check in (*CHECKS, *scenario_diagnostics.CHECKS))
"""The codes that warn of something statistical. Any other says why a number is missing."""


def diagnose_case(case: Case, notes: Notes) -> None:
    for check in scenario_diagnostics.CHECKS:
        with notes.optional("diagnostic", check=check.__name__):
            for fields in check(case):
                notes.add(check.__name__, **fields)


def diagnose_model(trial: Trial, cases: Mapping[str, Case], notes: Notes) -> None:
    for check in CHECKS:
        with notes.optional("diagnostic", check=check.__name__):
            for fields in check(Review(trial, cases)):
                notes.add(check.__name__, **fields)


def _missing_roles(influence: Influence) -> Iterator[Fields]:
    arms = influence.trial.derived
    for derived in arms:
        historical, unmarked = (
            with_role(derived, "historical"),
            any(component.role is None for component in derived.components),
        )
        if historical and influence.comparator is None:
            yield {"kind": "comparator"}
        elif derived.groups and unmarked and not historical:
            yield {"kind": "component", "arm": derived.arm.name}
    plain = not any(derived.groups for derived in arms)
    proper = [arm.derived for arm in influence.trial.arms if not arm.is_improper]
    if (
        plain
        and not influence.borrowers
        and any(component.role is None for arm in proper for component in arm.components)
    ):
        yield {"kind": "prior"}


def ask_for_roles(influence: Influence, notes: Notes) -> None:
    """A role is never guessed, so what needs one is left out."""
    for fields in _missing_roles(influence):
        notes.add("role_needed", **fields)
