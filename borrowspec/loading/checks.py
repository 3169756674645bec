"""The checks that need numbers: ranges of values, proper densities, and events that can happen."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain

import numpy as np

from borrowspec.errors import ImpossibleDataError, Location, Problem, SpecError, refusal
from borrowspec.expressions.arrays import Values
from borrowspec.graph.arrangements import MetaAnalytic
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.priors import Evaluator
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.inference.requirements import failures
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.rows import ROWS
from borrowspec.loading.rules import rule_problems, scenario_problems
from borrowspec.spec.plan import Analysis, DeclaredTruths, Design, TruthPrior
from borrowspec.spec.planned_arms import Scenario


def _missing_moments(trial: Trial) -> Iterator[Problem]:
    """Each mean or sd that a structure needs of a prior that has none."""
    for arm in chain.from_iterable((arm, *arm.hazards.values()) for arm in trial.arms):
        for symbol, moment in arm.reduced.arm.moments.items():
            if np.isnan(arm.defined_constants.get(symbol, 0)):
                message = f"the structure needs this prior's {moment.which}, which does not exist"
                advice = "give the input that defaults to it, or a prior with lighter tails"
                yield Problem(moment.prior.at, f"{message}; {advice}")


@contextmanager
def collecting(problems: list[Problem]) -> Iterator[None]:
    """Adds the mistakes that are raised inside it to a list, and goes on."""
    try:
        yield
    except SpecError as error:
        problems += error.problems


def _faulty_meta_regressions(trial: Trial) -> list[Problem]:
    """Each that is improper or past the limits. Making its density finds that, and computes nothing yet."""
    problems: list[Problem] = []
    for arm in chain.from_iterable((arm, *arm.hazards.values()) for arm in trial.every_arm):
        shared = (part.distribution for parts in arm.reduced.shared_priors.values() for part in parts)
        for prior in (*(component.declared for component in arm.reduced.components), *shared):
            for node in prior.walk():
                if isinstance(node, MetaAnalytic) and not node.analysis.is_plain:
                    with collecting(problems):
                        trial.evaluator.meta_analysis(node, arm.defined_constants)
    return list(dict.fromkeys(problems))


def _unanswerable(trial: Trial) -> list[Problem]:
    """Each derived quantity that is not monotone, and each event that has no region of the parameter."""
    analysis = trial.analysis
    problems: list[Problem] = []
    for quantity in trial.quantities.values():
        with collecting(problems):
            _ = quantity.increasing
    criteria = (*analysis.success, *analysis.futility)
    for event in (*analysis.probabilities.values(), *(criterion.event for criterion in criteria)):
        with collecting(problems):
            trial.region(event)
    return problems


def _try_posteriors(trial: Trial, scenario: Scenario) -> None:
    """Those that may be improper. With a nuisance parameter any may be, as a sample sd of 0 shows."""
    if trial.analysis.nuisance:
        trial.posteriors_of(scenario)
        return
    for arm, data in zip(trial.arms, trial.data(scenario), strict=True):
        if any(part.may_be_improper for part in (arm.reduced, *arm.reduced.hazards)):
            _ = arm.posterior(data).density


def _improper_posteriors(trial: Trial) -> Iterator[Problem]:
    """Each scenario, and the real data, that leave an improper prior's posterior improper."""
    for scenario in trial.analysis.scenarios.values():
        try:
            _try_posteriors(trial, scenario)
        except ImpossibleDataError as error:
            cause = error.problems[0]
            yield Problem(scenario.at, f"{cause.message} (see {cause.at})")


def _faulty_rows(trial: Trial) -> list[Problem]:
    """Each table, of a scenario or of the real data, on which the density of a row is of no use."""
    problems: list[Problem] = []
    for scenario in trial.analysis.scenarios.values():
        for arm, data in zip(trial.arms, trial.data(scenario), strict=True):
            with collecting(problems):
                check_rows(arm, data)
    return problems


def check_rows(arm: ArmModel, data: Values) -> None:
    """Refuses a table on which the density is undefined, 0 or unbounded. Other data pass."""
    likelihood = arm.sampling.likelihood
    if likelihood.rows is None or ROWS not in data:
        return
    if likelihood.size in arm.reduced.used_symbols and not likelihood.rows.are_as_planned(data):
        fault = "this prior uses the data's size, which is supported for a table only at the planned follow-up"
        raise refusal(arm.reduced.arm.prior.at, f"{fault}; use a prior that does without it")
    arm.typical_rows(data[ROWS]).check()


def early_problems(analysis: Analysis) -> list[Problem]:
    """What can be found even while the spec has other mistakes."""
    try:
        return list(failures(analysis, None))
    except SpecError as error:
        return error.problems


def trial_problems(trial: Trial) -> list[Problem]:
    """The rest, once there is no other mistake. A check that would fail because of another is passed over."""
    priors = (
        list(_missing_moments(trial))
        or list(failures(trial.analysis, trial.arms))
        or _faulty_meta_regressions(trial)
        or _faulty_rows(trial)
        or list(_improper_posteriors(trial))
    )
    questions = _unanswerable(trial) or rule_problems(trial)
    return [*priors, *questions]


def _why_no_distribution(arm: ArmModel) -> str | None:
    """Why an arm's prior is no belief about the truth before the trial, if it is not."""
    if not arm.reduced.used_symbols.isdisjoint(arm.reduced.maximised):
        return "is set by empirical Bayes, from the current data"
    if arm.reduced.depends_on_data:
        return "depends on the current data"
    if arm.reduced.shared_in_prior:
        return f"depends on '{arm.reduced.shared_in_prior[0]}', of which a design prior's other parts are independent"
    return "is improper" if arm.is_improper else None


def _design_prior_problems(prior: TruthPrior, evaluator: Evaluator) -> list[Problem]:
    """The mistakes of the design prior of one key."""
    analysis = prior.as_analysis()
    problems = early_problems(analysis)
    if problems:
        return problems
    trial = Trial(analysis, evaluator)
    if reason := _why_no_distribution(trial.arms[0]):
        advice = "write a proper prior that does without the data"
        if prior.is_analysis_prior and trial.reduced[0].by_name:
            advice += ", or name such a component, as in 'prior/NAME'"
        return [Problem(prior.at, f"this prior {reason}, so it cannot be a design prior; {advice}")]
    return list(_missing_moments(trial)) or list(failures(analysis, trial.arms))


def design_prior_problems(design: Design, evaluator: Evaluator) -> list[Problem]:
    """The mistakes of all the design priors."""
    problems: list[Problem] = []
    for priors in design.priors.values():
        for prior in priors.values():
            with collecting(problems):
                problems += _design_prior_problems(prior, evaluator)
    return problems


def truth_problems(trial: Trial, truths: Sequence[DeclaredTruths]) -> list[Problem]:
    """Each truth at which the parameter has no value."""
    # A spec without a design is spared loading that package.
    from borrowspec.design.truths import truth_grid

    problems: list[Problem] = []
    for truth in truths:
        with collecting(problems):
            truth_grid(trial, truth)
    return problems


def design_problems(trial: Trial) -> list[Problem]:
    """The mistakes of the truths and of the design priors."""
    design = trial.analysis.design
    if design is None:
        return []
    truths = [design.truth, *(solve.truth for solve in design.solve.values())]
    return truth_problems(trial, truths) + design_prior_problems(design, trial.evaluator)


def _may_be_simulated(trial: Trial | ProtocolTrial) -> bool:
    """False only where that is sure without working out the design."""
    from borrowspec.design.simulated.samplers import is_simulated

    if isinstance(trial, Trial):
        return is_simulated(trial)
    analysis = trial.first.analysis
    if trial.protocol.has_control:
        return bool(analysis.looks or (analysis.design and analysis.design.priors)) or is_simulated(trial.first)
    from borrowspec.design.protocols.groups.design import are_independent, is_always_summed

    return not (are_independent(trial) or is_always_summed(trial))


def simulation_problems(design: Design | None, trials: Sequence[Trial | ProtocolTrial]) -> list[Problem]:
    """`design.trials` where none of the spec's analyses is simulated."""
    if design is None or design.trials_at is None or any(map(_may_be_simulated, trials)):
        return []
    return [Problem(design.trials_at, "this design is summed or integrated, and simulates no trials; remove 'trials'")]


def data_problems(trial: Trial, data: Sequence[Values]) -> list[Problem]:
    """The mistakes of a prior that depends on the data, at these data."""
    return list(failures(trial.analysis, trial.arms, data))


def variant_problems(trial: Trial, values: dict[str, float], at: Location, judges_data: bool) -> list[Problem]:
    """The model's first mistake with these constants, if any. It is reported at `at`, the line that asks for them.

    `judges_data` says whether the scenarios will be analysed at these constants.
    """
    problems = early_problems(replace(trial.analysis.with_constants(values), design=None))
    if not problems:
        varied = trial.with_constants(values)
        problems = trial_problems(varied)
        if judges_data and not problems:
            problems = scenario_problems(varied)
    return with_setting(problems, values, at)


def with_setting(problems: Sequence[Problem], values: dict[str, float], at: Location) -> list[Problem]:
    """The first of the mistakes that these constants cause, moved to `at`, the line that asks for them."""
    if not problems:
        return []
    setting = " and ".join(f"{name} = {value:g}" for name, value in values.items())
    first = problems[0].in_users_terms()
    return [Problem(at, f"with {setting}, {first.message} (see {first.at})")]
