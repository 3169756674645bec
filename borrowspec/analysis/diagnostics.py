"""Warnings about the model as a whole, and the way in to those about each set of data."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from borrowspec.analysis import scenario_diagnostics
from borrowspec.analysis.influence import Influence
from borrowspec.analysis.outcome_sweep import OutcomeSweep, standard_error, with_role
from borrowspec.analysis.scenario_diagnostics import ArmCase, Case, chance, in_arm
from borrowspec.errors import listing
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.scales import IDENTITY
from borrowspec.expressions.symbols import ESTIMATE, is_datum
from borrowspec.graph.information import moment_size
from borrowspec.graph.reduction import MomentOf
from borrowspec.inference.arms import prior_behind
from borrowspec.inference.distribution import Distribution
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.conjugate import MEAN, VARIANCE
from borrowspec.results.diagnostics import Notes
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


def prior_depends_on_data(review: Review) -> Iterator[str]:
    for derived in review.trial.derived:
        used = set().union(*map(derived.symbols, derived.components))
        if names := sorted(f"'{s}'" for s in used if is_datum(s) or s in derived.maximised):
            if derived.uses_data_twice:
                effect = "The data are used twice, so judge the method by its operating characteristics."
            else:
                effect = "It uses their size or precision, and not their outcome."
            yield in_arm(
                derived.arm.name,
                f"the prior depends on the current data, through {listing(names, 'and')}. {effect} The prior has no "
                "summary before the data, and no prior predictive check.",
            )


def null_value_needed(review: Review) -> Iterator[str]:
    return unstated_margin(review.trial)


def protective_informative(review: Review) -> Iterator[str]:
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
            yield in_arm(
                arm.derived.arm.name,
                f"the protective part of the prior is itself informative: by its variance it is worth {share:.0%} of "
                "the planned data, so it pulls on the estimate even when history is discarded.",
            )


def protective_too_wide(review: Review) -> Iterator[str]:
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
            data = f"an estimate of {far[i]:.10g}" if outcomes.symbol == ESTIMATE else f"{far[i]:.0f} events"
            control = f" against {outcomes.control_events:.0f} on control" if outcomes.is_logistic else ""
            yield in_arm(
                arm.derived.arm.name,
                f"the protective part of the prior is so wide that it can hardly win: after {data}{control}, far from "
                f"what history predicts, its posterior weight is {chance(weights[i])}. Narrow it to plausible values.",
            )


def _sources(trial: Trial) -> Iterator[tuple[str, bool, Prior]]:
    """Each independent part of the model, whether it is the prior of an effect, and that prior."""
    for arm in trial.analysis.arms:
        yield (f"the {arm.name} arm's prior" if arm.name else "the prior"), True, arm.prior
        if arm.sampling.intercept:
            yield "the intercept's prior", True, arm.sampling.intercept
        for name, prior in arm.sampling.covariates.items():
            yield f"the prior of the coefficient of '{name}'", False, prior
        for symbol, hyperparameter in arm.hyperparameters.items():
            if hyperparameter.prior:
                yield f"the prior of '{symbol}'", False, hyperparameter.prior


def source_used_twice(review: Review) -> Iterator[str]:
    """The components of one mixture are alternatives, and a protective prior or a structure cites only a method."""
    uses: dict[str, dict[str, tuple[bool, str]]] = defaultdict(dict)
    for part, is_effect, whole in _sources(review.trial):
        for prior in whole.walk():
            if prior.source and prior.role != "protective" and prior.at.used_at is None:
                text = " ".join(prior.source.split())
                uses[text.casefold().rstrip(".")].setdefault(part, (is_effect, text))
    for parts in uses.values():
        effects, texts = zip(*parts.values(), strict=True)
        if len(parts) > 1 and any(effects):
            yield (
                f"The source '{texts[0]}' feeds {len(parts)} parts of the model that are taken as independent: "
                f"{listing(parts, 'and')}. If they rest on the same patients, those are counted twice."
            )


def _moved(arm: ArmCase) -> float:
    """How far the estimate went from history's towards that of the data alone, as a share of the way."""
    history, summary = Distribution(arm.posterior.prior.component(arm.history)), arm.result["posterior"]
    start, estimate = number(history.mean()), summary["mean"]
    if start is None or estimate is None:
        start, estimate = history.median(), summary["median"]
    outcome, size = arm.sample.data.values()
    alone = outcome if arm.sample.likelihood.outcome == ESTIMATE else outcome / size
    return float((np.float64(estimate) - start) / (alone - start))


def estimate_stays_near_history(review: Review) -> Iterator[str]:
    for index, derived in enumerate(review.trial.derived):
        arms = {name: case.arms[index] for name, case in review.cases.items()}
        moved = {name: _moved(arm) for name, arm in arms.items() if arm.history_tail < DISAGREEMENT}
        if moved and all(share < NEAR for share in moved.values()):
            names = listing((f"'{name}'" for name in moved), "and")
            furthest = np.ceil(round(1000 * max(*moved.values(), 0), 6)) / 1000
            yield in_arm(
                derived.arm.name,
                f"the estimate stays near history for each set of data here that disagrees with it ({names}): it "
                f"moves at most {furthest:.1%} of the way from the historical value to that of the data alone.",
            )


def mean_in_remote_tail(review: Review) -> Iterator[str]:
    for arm in review.trial.arms:
        for symbol, moment in arm.derived.definitions.items():
            if arm.prior is None or not isinstance(moment, MomentOf) or moment.which != "mean":
                continue
            prior, mean = Distribution(prior_behind(moment, arm.scale, arm.prior.values, 1)), arm.prior.values[symbol]
            if (tail := min(prior.cdf(mean), prior.sf(mean) + prior.pmf(mean))) < REMOTE_TAIL:
                yield in_arm(
                    arm.derived.arm.name,
                    f"a structure uses '{symbol}', which is {mean:.4g}. That prior's median is {prior.median():.4g}, "
                    f"and the probability of a value as far out as its mean is {chance(tail)}, so a remote tail sets "
                    "the mean. Give a number to the input that defaults to it.",
                )


def rbest_sigma_differs(review: Review) -> Iterator[str]:
    for arm in review.trial.analysis.arms:
        if arm.sampling.sd is None:
            continue
        sd = review.trial.value(arm.sampling.sd)
        scales = [prior.body.reference_scale for prior in arm.prior.walk() if isinstance(prior.body, DeclaredMixture)]
        for scale in filter(None, dict.fromkeys(scales)):
            # RBesT rounds to four decimals unless told otherwise.
            if round(sd, 4) != scale.sigma and not np.isclose(scale.sigma, sd, rtol=1e-4, atol=0):
                yield in_arm(
                    arm.name,
                    f"the RBesT file '{scale.file}' has a sigma of {scale.sigma:g}, but the likelihood's sd is {sd:g}. "
                    "The prior is used as saved and sample sizes are counted in that sd, so they differ from RBesT's. "
                    "Check that the two are for the same endpoint and unit.",
                )


def conditional_effect(review: Review) -> Iterator[str]:
    if covariates := review.trial.derived[0].arm.sampling.covariates:
        names = listing((f"'{name}'" for name in covariates), "and")
        yield (
            f"The log odds ratio is conditional on {names}. In general "
            "it differs from the marginal one even in a randomised trial, so its prior must rest on the same "
            "adjustment."
        )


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
        with notes.optional(f"the diagnostic '{check.__name__}'"):
            for message in check(case):
                notes.add(check.__name__, message)


def diagnose_model(trial: Trial, cases: Mapping[str, Case], notes: Notes) -> None:
    for check in CHECKS:
        with notes.optional(f"the diagnostic '{check.__name__}'"):
            for message in check(Review(trial, cases)):
                notes.add(check.__name__, message)


def _missing_roles(influence: Influence) -> Iterator[str]:
    arms = influence.trial.derived
    for derived in arms:
        historical, unmarked = (
            with_role(derived, "historical"),
            any(component.role is None for component in derived.components),
        )
        if historical and influence.comparator is None:
            yield (
                "There is no analysis without borrowing, so the amount borrowed is not given: give a component "
                "'role: protective', or add an alternative named 'no_borrowing'."
            )
        elif derived.groups and unmarked and not historical:
            yield in_arm(
                derived.arm.name,
                "no component is marked as historical, so the weight of history is neither given nor checked: give "
                "each component 'role: historical' or 'role: protective'.",
            )
    plain = not any(derived.groups for derived in arms)
    proper = [arm.derived for arm in influence.trial.arms if not arm.is_improper]
    if (
        plain
        and not influence.borrowers
        and any(component.role is None for arm in proper for component in arm.components)
    ):
        yield (
            "No prior is marked as historical, so the amount borrowed is not given. If one rests on earlier data, "
            "give it 'role: historical' and add an alternative named 'no_borrowing'."
        )


def ask_for_roles(influence: Influence, notes: Notes) -> None:
    """A role is never guessed, so what needs one is left out."""
    for message in _missing_roles(influence):
        notes.add("role_needed", message)
