"""What `check` prints: a spec said back in words, and the intervals of its priors."""

from pathlib import Path

from borrowspec.errors import AccuracyError, listing
from borrowspec.expressions.environment import quiet
from borrowspec.inference.densities.density import Density
from borrowspec.inference.distribution import Distribution
from borrowspec.inference.nuisance.priors import marginal_prior
from borrowspec.inference.trial import Trial
from borrowspec.presentation import words
from borrowspec.presentation.diagnostics.model import null_value_needed
from borrowspec.presentation.numbers import Numbers
from borrowspec.presentation.tables.summaries import quantile_cells
from borrowspec.presentation.tables.table import Table
from borrowspec.presentation.terminal import console
from borrowspec.presentation.terminal.poor_fits import poor_fit_messages
from borrowspec.presentation.words.phrases import counted
from borrowspec.presentation.words.readings import reading_words, source_words
from borrowspec.results.serialise import number
from borrowspec.results.summaries import RatioSummary, Summary
from borrowspec.search.hypotheses import unstated_margin
from borrowspec.spec.plan import Plan


def _contents(plan: Plan) -> str:
    """A sentence on what the spec holds beside its model. Empty if there is nothing."""
    parts: list[str] = []
    if scenarios := plan.main.scenarios.keys() - {"observed"}:
        parts.append(counted(str(len(scenarios)), ("scenario", "scenarios")))
    if plan.alternatives:
        parts.append(counted(str(len(plan.alternatives)), ("alternative", "alternatives")))
    if varied := {**plan.sensitivity, **plan.sensitivity_map}:
        parts.append(f"sensitivity to {listing(varied, 'and')}")
    if plan.main.design:
        parts.append("a design")
    return f"It has {listing(parts, 'and')}." if parts else ""


def quantiles(density: Density, level: float) -> Summary:
    """The median and the interval alone, which are quick to compute."""
    try:
        points = Distribution(density).ppf([0.5, (1 - level) / 2, (1 + level) / 2]).tolist()
    except AccuracyError:
        return Summary()
    median, lower, upper = map(number, points)
    return Summary(median=median, lower=lower, upper=upper)


def _prior_table(trial: Trial) -> Table:
    """The prior of the parameter as it is told, and of each arm."""
    parameter, told = trial.analysis.parameter, words.telling(trial.analysis)
    priors: list[tuple[str, Summary | RatioSummary]] = []
    if trial.prior is not None:
        whole = quantiles(trial.prior, trial.level)
        priors.append((told.ratio or words.with_unit(parameter.name, parameter.unit), told.summary(whole)))
    for declared, of_arm in zip(trial.analysis.arms, trial.arm_priors, strict=True):
        if declared.name and of_arm:
            priors.append((f"{declared.name} arm", quantiles(of_arm.density, trial.level)))
    nuisance = trial.nuisance_priors.items()
    priors += [(symbol.name, quantiles(density, trial.level)) for symbol, density in nuisance if density]
    hazards = trial.arms[0].hazards
    for position, hazard in enumerate(hazards.values(), 1):
        if prior := marginal_prior(hazard):
            name = f"hazard in interval {position}" if len(hazards) > 1 else "baseline hazard"
            priors.append((name, quantiles(prior.density, trial.level)))
    return Table.of([("", name), *quantile_cells(prior, trial.level, Numbers())] for name, prior in priors)


def _show_prior(trial: Trial) -> None:
    name = words.telling(trial.analysis).subject
    table = _prior_table(trial)
    console.heading("Prior")
    console.show(table)
    if any(arm.is_improper for arm in trial.arms):
        console.remark(f"The prior of {name} is improper, so it has no interval.")
    elif trial.prior is None:
        console.remark(f"The prior of {name} depends on the data, so it has no interval yet.")


def show_opening(spec: Path, plan: Plan) -> None:
    console.opening(plan, f"{spec} is valid. {_contents(plan)}")


def show_tables(plan: Plan) -> None:
    """What was read from each."""
    for reading in plan.tables:
        console.section(f"Table {source_words(reading)}", reading_words(reading))


@quiet
def show_check(spec: Path, plan: Plan, trial: Trial) -> None:
    show_opening(spec, plan)
    console.section("Model", words.model_words(trial))
    rule: list[str] = [*words.rule_words(trial)] or ["The spec has no rule for success."]
    if benefit := words.benefit_words(trial):
        rule.append(benefit)
    console.section("Rule", rule)
    console.section("Looks", words.looks_words(trial))
    if observed := trial.analysis.scenarios.get("observed"):
        at_look = "" if observed.look is None else f", at look {observed.look + 1}"
        console.section("Real data", [f"They are {words.data_words(observed, trial)}{at_look}."])
    show_tables(plan)
    _show_prior(trial)
    margins = unstated_margin(trial, for_design=plan.main.design is not None)
    console.diagnostics([*(null_value_needed(**fields) for fields in margins), *poor_fit_messages(trial)])
