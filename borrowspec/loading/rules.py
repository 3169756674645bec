"""The checks of the rules that need numbers: the looks, the direction of each list, and means that must exist."""

from collections.abc import Iterator, Sequence

from borrowspec.errors import Location, Problem, SpecError
from borrowspec.inference.criteria import ForecastCriterion, LookCriterion, MeanCriterion, NoMeanError
from borrowspec.inference.looks import Look, data_in_words, interim_looks, look_of
from borrowspec.inference.trial import Trial
from borrowspec.spec.planned_arms import Scenario
from borrowspec.spec.planned_rules import DeclaredForecast, DeclaredLook, DeclaredMean, LookRule


def _line_of(rule: LookRule) -> Location:
    return rule.at if isinstance(rule, DeclaredForecast) else rule.event.at


def _leaning(trial: Trial, criterion: LookCriterion) -> int:
    """1 if good results meet it, -1 if bad ones do, and 0 if the spec does not tell."""
    if isinstance(criterion, ForecastCriterion):
        return criterion.sign
    return criterion.direction * trial.direction if trial.analysis.parameter.benefit else 0


def _against_benefit(trial: Trial, rules: Sequence[LookRule], criteria: Sequence[LookCriterion]) -> Iterator[Problem]:
    """Each criterion of success that bad results meet."""
    for rule, criterion in zip(rules, criteria, strict=True):
        if _leaning(trial, criterion) >= 0:
            continue
        if isinstance(rule, DeclaredForecast):
            fault = "stops for success where success is unlikely; reverse it, or move it to 'futility'"
        else:
            asked = "higher" if criterion.direction > 0 else "lower"
            fault = (
                f"asks for {asked} values, but 'benefit' is '{trial.analysis.parameter.benefit}'; reverse one of them"
            )
        yield Problem(_line_of(rule), f"'{rule.text}' {fault}")


def _futile_benefit(trial: Trial, declared: DeclaredLook, look: Look) -> Iterator[Problem]:
    """A look that would stop the best results as futile: they meet all its futility, and it has no success to win."""
    if look.futility and not look.success and all(_leaning(trial, criterion) > 0 for criterion in look.futility):
        rule = declared.futility[0]
        fault = f"'{rule.text}' would stop an overwhelming benefit as futile"
        yield Problem(_line_of(rule), f"{fault}; reverse it, or move it to 'success'")


def rule_problems(trial: Trial) -> list[Problem]:
    """Looks whose sizes, events or thresholds are impossible, and criteria that pull the wrong way."""
    problems = list(_against_benefit(trial, trial.analysis.success, trial.success))
    try:
        looks = interim_looks(trial)
    except SpecError as error:
        return problems + error.problems
    for declared, look in zip(trial.analysis.looks, looks, strict=True):
        problems += _against_benefit(trial, declared.success, look.success)
        problems += _futile_benefit(trial, declared, look)
    return problems


def outcome_problems(trial: Trial) -> list[Problem]:
    """A mean that an extreme outcome leaves without a value, or a final size that `resize` cannot give."""
    analysis = trial.analysis
    if not (analysis.looks or any(isinstance(rule, DeclaredMean) for rule in analysis.success + analysis.futility)):
        return []
    if any(arm.sampling.baseline or arm.sampling.needs_rows for arm in analysis.arms):
        # Proportional hazards and rows have no extreme outcome that could be tried.
        return []
    if analysis.nuisance:
        # Whether a mean exists then turns on more than one outcome. Each set of data is checked as it comes.
        return []
    # Other specs are spared loading the designs.
    from borrowspec.design.checks import check_design

    try:
        check_design(trial)
    except SpecError as error:
        return error.problems
    return []


def _check_scenario(trial: Trial, scenario: Scenario) -> None:
    """Raises the first mistake of the criteria that judge these data."""
    try:
        look = look_of(trial, scenario)
    except SpecError as error:
        cause = error.problems[0]
        message = f"the look's criteria fail at the size of these data: {cause.message} (see {cause.at})"
        raise SpecError([Problem(scenario.at, message)]) from None
    means = [criterion for criterion in look.success + look.futility if isinstance(criterion, MeanCriterion)]
    if not means:
        return
    density = trial.posteriors_of(scenario).density
    try:
        for criterion in means:
            criterion.mean(density)
    except NoMeanError as error:
        raise error.after(data_in_words(trial, dict(enumerate(trial.data(scenario))))) from None


def scenario_problems(trial: Trial) -> list[Problem]:
    """Data at whose size a look's threshold leaves its range, or after which a criterion's mean does not exist."""
    problems = []
    for scenario in trial.analysis.scenarios.values():
        try:
            _check_scenario(trial, scenario)
        except SpecError as error:
            problems += error.problems
    return problems
