"""What `check` prints for several arms or for groups."""

from pathlib import Path

from borrowspec.expressions.environment import quiet
from borrowspec.expressions.symbols import datum_name
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.rows import ROWS
from borrowspec.presentation import words
from borrowspec.presentation.diagnostics.model import null_value_needed
from borrowspec.presentation.numbers import Numbers, given
from borrowspec.presentation.tables.summaries import quantile_cells
from borrowspec.presentation.tables.table import Cells, Table
from borrowspec.presentation.terminal import console
from borrowspec.presentation.terminal.analysis.view import data_cell
from borrowspec.presentation.terminal.check import quantiles, show_opening, show_tables
from borrowspec.presentation.terminal.poor_fits import poor_fit_messages
from borrowspec.presentation.words import protocols
from borrowspec.results.serialise import number
from borrowspec.search.hypotheses import unstated_margin
from borrowspec.spec.plan import Plan


def constants_table(trial: ProtocolTrial) -> Table:
    """A row for each set of groups that have the same constants. Empty if all have."""
    varying = protocols.varying_constants(trial)
    values = {name: tuple(each.value(symbol) for symbol in varying) for name, each in trial.substudies.items()}
    rows = []
    for own, names in protocols.alike(values).items() if varying else ():
        cells: Cells = [(symbol.name, given(value)) for symbol, value in zip(varying, own, strict=True)]
        rows.append([("Group", protocols.names_words(names, values)), *cells])
    return Table.of(rows)


def _data_of(substudy: Trial, position: int, scenario: str) -> str:
    """In brief, the data of the substudy's arm at this position."""
    data = substudy.data(substudy.analysis.scenarios[scenario])[position]
    named = {datum_name(symbol): number(value) for symbol, value in data.items() if symbol != ROWS}
    return data_cell(
        named, substudy.analysis.arms[position].sampling.groups[0], words.outcome_telling(substudy.analysis)
    )


def _show_real_data(trial: ProtocolTrial) -> None:
    observed = trial.first.analysis.scenarios.get("observed")
    if observed is None:
        return
    rows = []
    for name, (substudy, position) in protocols.members(trial).items():
        stopped = None if position else substudy.analysis.scenarios["observed"].stopped
        rows.append([name, _data_of(substudy, position, "observed"), f"for {stopped}" if stopped else ""])
    table = Table([protocols.member_noun(trial).capitalize(), "Data", "Stopped earlier"], rows)
    at_look = "" if observed.look is None else f", at look {observed.look + 1}"
    console.show(table.without_empty_columns(), f"Real data{at_look}")


def _show_priors(trial: ProtocolTrial) -> None:
    """Each arm's or group's own. Groups that agree in every constant of the prior share one integral."""
    members = protocols.members(trial)
    keys = {}
    for name, (substudy, position) in members.items():
        reduced = substudy.reduced[position]
        constants = tuple(substudy.value(symbol) for symbol in substudy.constants if symbol in reduced.used_symbols)
        keys[name] = reduced.arm, constants
    found: dict[str, tuple[tuple[str, str], ...]] = {}
    for names in protocols.alike(keys).values():
        substudy, position = members[names[0]]
        if prior := substudy.arm_priors[position]:
            told = words.arm_telling(substudy.analysis).summary(quantiles(prior.density, substudy.level))
            cells = quantile_cells(told, substudy.level, Numbers())
            found |= dict.fromkeys(names, tuple(cells))
    noun = protocols.member_noun(trial)
    ratio = words.arm_telling(trial.first.analysis).ratio
    console.heading(f"Prior of the {ratio} in each {noun}" if ratio else f"Prior of each {noun}")
    rows = protocols.alike(found).items()
    console.show(
        Table.of([(noun.capitalize(), protocols.who_words(names, members, noun)), *row] for row, names in rows)
    )
    if lacking := [name for name in members if name not in found]:
        who = protocols.who_words(lacking, members, noun)
        console.remark(f"The prior of {who} is improper or depends on the data, so it has no interval yet.")


@quiet
def show_protocol_check(spec: Path, plan: Plan, trial: ProtocolTrial) -> None:
    show_opening(spec, plan)
    console.section("Model", protocols.protocol_model_words(trial))
    console.show(constants_table(trial), "Constants that differ")
    rule: list[str] = [*protocols.protocol_rule_words(trial)] or ["The spec has no rule for success."]
    if benefit := words.benefit_words(protocols.any_group(trial)):
        rule.append(benefit)
    console.section("Rule", rule)
    console.section("Looks", protocols.protocol_looks_words(trial))
    _show_real_data(trial)
    show_tables(plan)
    _show_priors(trial)
    margins = unstated_margin(trial.first, for_design=plan.main.design is not None)
    console.diagnostics([*(null_value_needed(**fields) for fields in margins), *poor_fit_messages(trial.substudies)])
