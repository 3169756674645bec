"""The checks that need numbers: ranges of values, proper densities, and events that can happen."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from borrowspec.errors import ImpossibleDataError, Location, Problem, SpecError
from borrowspec.expressions.arrays import Values
from borrowspec.inference.arms import with_definitions
from borrowspec.inference.trial import Trial
from borrowspec.loading.requirements import failures, improper_design_priors
from borrowspec.spec.plan import Analysis


def _missing_moments(trial: Trial) -> Iterator[Problem]:
    for derived in (derived for derived in trial.derived if derived.arm.moments):
        values = with_definitions(derived, trial.constants, 1)
        for symbol, moment in derived.arm.moments.items():
            if np.isnan(values.get(symbol, 0)):
                message = f"the structure needs this prior's {moment.which}, which does not exist"
                yield Problem(
                    moment.prior.at, f"{message}; give the input that defaults to it, or a prior with lighter tails"
                )


def _unanswerable(trial: Trial) -> Iterator[Problem]:
    analysis = trial.analysis
    events = [
        *analysis.probabilities.values(),
        *(criterion.event for criterion in (*analysis.success, *analysis.futility)),
    ]
    failed = False
    for ask in (
        *(lambda q=q: q.increasing for q in trial.quantities.values()),
        *(lambda e=e: trial.region(e) for e in events),
    ):
        try:
            ask()  # type: ignore[no-untyped-call]
        except SpecError as error:
            failed = True
            yield from error.problems
    if analysis.parameter.benefit and not failed:
        for criterion, test in zip(analysis.success, trial.success, strict=True):
            if test.direction == -trial.direction:
                asked = "higher" if test.direction > 0 else "lower"
                message = f"'{criterion.text}' asks for {asked} values, but 'benefit' is"
                yield Problem(criterion.event.at, f"{message} '{analysis.parameter.benefit}'; reverse one of them")


def _improper_posteriors(trial: Trial) -> Iterator[Problem]:
    """Each scenario, and the real data, that leave an improper prior's posterior improper."""
    for scenario in trial.analysis.scenarios.values():
        for arm, data in zip(trial.arms, trial.data(scenario), strict=True):
            if not arm.derived.may_be_improper:
                continue
            try:
                _ = arm.posterior(data).density
            except ImpossibleDataError as error:
                cause = error.problems[0]
                yield Problem(scenario.at, f"{cause.message} (see {cause.at})")


def early_problems(analysis: Analysis) -> list[Problem]:
    """What can be found even while the spec has other mistakes."""
    try:
        return list(failures(analysis, None))
    except SpecError as error:
        return error.problems


def trial_problems(trial: Trial) -> list[Problem]:
    """The rest, once there is no other mistake."""
    priors = list(_missing_moments(trial)) or failures(trial.analysis, trial.derived)
    design = improper_design_priors(trial.analysis, trial.constants) if trial.analysis.design else ()
    priors = list(priors) or _improper_posteriors(trial)
    return [*priors, *design, *_unanswerable(trial)]


def data_problems(trial: Trial, data: Sequence[Values]) -> list[Problem]:
    """Whether a prior that depends on the data is still valid at these."""
    return list(failures(trial.analysis, trial.derived, data))


def variant_problems(trial: Trial, values: dict[str, float], at: Location) -> list[Problem]:
    """Whether the model still holds with these constants, which the line `at` asks for."""
    setting = " and ".join(f"{name} = {value:g}" for name, value in values.items())
    problems = early_problems(replace(trial.analysis.with_constants(values), design=None)) or trial_problems(
        trial.with_constants(values)
    )
    first = [problem.in_users_terms() for problem in problems[:1]]
    return [Problem(at, f"with {setting}, {problem.message} (see {problem.at})") for problem in first]
