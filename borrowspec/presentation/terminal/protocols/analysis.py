"""What `analyze` prints for several arms or for groups: the answer for each set of data, and then the detail."""

from collections.abc import Iterator, Mapping, Sequence

from borrowspec.errors import listing
from borrowspec.expressions.environment import quiet
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.presentation import words
from borrowspec.presentation.numbers import given
from borrowspec.presentation.tables.protocols.analysis import Findings, as_told, joined_table, median_cells, name_cell
from borrowspec.presentation.tables.rows import observed_first
from borrowspec.presentation.tables.sensitivity import grid_value
from borrowspec.presentation.tables.summaries import summary_cells, told_cells
from borrowspec.presentation.tables.table import Cells, Table
from borrowspec.presentation.terminal import console
from borrowspec.presentation.terminal.analysis import analysis_messages
from borrowspec.presentation.terminal.analysis.view import NUMBERS, parameter_title
from borrowspec.presentation.terminal.elicited import show_elicited
from borrowspec.presentation.terminal.protocols.check import constants_table
from borrowspec.presentation.words import protocols
from borrowspec.presentation.words.rules import event_text
from borrowspec.presentation.words.telling import AS_IT_IS
from borrowspec.results.protocols.analysis import (
    ProtocolAnalysis,
    ProtocolModel,
    ProtocolScenario,
    ProtocolSensitivityPoint,
)
from borrowspec.spec.plan import Plan


def _findings(trial: ProtocolTrial, scenario: str, result: ProtocolScenario) -> Findings:
    """Those of an alternative or of other constants, which have no comparator."""
    return Findings(trial, scenario, result, NUMBERS, {}, "")


def _headline(findings: Findings) -> str:
    """Such as "Success: lung and colon. No success: skin." Empty without a verdict."""
    names = findings.result.substudies
    if not findings.trial.first.success or findings.is_interim:
        return ""
    decisions = protocols.alike({name: findings.decision(name) for name in names})
    noun = protocols.member_noun(findings.trial)
    return " ".join(
        f"{words.capital(decision)}: {protocols.who_words(who, names, noun)}." for decision, who in decisions.items()
    )


def _title(findings: Findings) -> str:
    look = findings.trial.first.analysis.scenarios[findings.scenario].look
    title = "Real data" if findings.scenario == "observed" else f"Scenario {findings.scenario}"
    return title if look is None else f"{title}, at look {look + 1}"


def _show_answer(findings: Findings) -> None:
    console.heading(_title(findings))
    if headline := _headline(findings):
        console.remark(headline)
    answers, plain = [], []
    for name, substudy in findings.trial.substudies.items():
        own = name_cell(name, findings.trial)
        answers.append([own, findings.brief_data_cell(name), *findings.answer_cells(name)])
        estimate = median_cells(findings.without.get(name), substudy, NUMBERS, findings.whose)
        plain.append([own, *estimate, (f"Decision {findings.whose}", findings.decision_without(name))])
    borrowed = findings.arms() if findings.result.arms else findings.groups()
    for table in (joined_table(answers), joined_table(plain), borrowed):
        if len(table.header) > 1:
            console.blank_line()
            console.show(table)
    if pooled := as_told(findings.result.pooled, findings.trial.first):
        (_, median), (_, interval) = median_cells(pooled, findings.trial.first, NUMBERS)
        console.remark(f"If all the groups had one value, its median would be {median} ({interval}).")


def _show_summaries(trial: ProtocolTrial, model: ProtocolModel) -> None:
    """The posterior of each substudy in full, and what the spec's `probabilities` and `derived` ask of it."""
    analysis, level = trial.first.analysis, trial.first.level
    told = words.telling(analysis)
    posteriors: list[Cells] = []
    derived: list[Cells] = []
    for scenario, result in model.results.items():
        for name, own in result.substudies.items():
            names = [("Scenario", scenario), name_cell(name, trial)]
            events = [
                (f"P({event_text(analysis.probabilities[key], analysis)})", NUMBERS.prob(p))
                for key, p in own.probabilities.items()
            ]
            posteriors.append(names + told_cells(own.posterior, told, level, NUMBERS, variance=False) + events)
            for key, summary in own.derived.items():
                derived.append([*names, ("Quantity", key), *summary_cells(summary, level, NUMBERS, variance=False)])
    console.show(Table.of(posteriors), f"Posterior of {parameter_title(analysis)}")
    console.show(Table.of(derived), "Derived quantities")


def _show_hyperparameters(trial: ProtocolTrial, model: ProtocolModel) -> None:
    rows = []
    for scenario, result in model.results.items():
        posteriors = dict(result.hyperparameters)
        for arm, ranked in result.arms.items():
            posteriors |= {f"{name} ({arm})": own for name, own in ranked.result.hyperparameters.items()}
        for name, posterior in posteriors.items():
            cells = summary_cells(posterior, trial.first.level, NUMBERS, variance=False)
            if threshold := posterior.threshold:
                cells.append(("Event", f"{name} >= {given(threshold.value)}"))
                cells.append(("Probability", NUMBERS.prob(threshold.joint)))
            rows.append([("Scenario", scenario), ("Name", name), *cells])
    console.show(joined_table(rows), "Posterior of each hyperparameter")


def _show_components(trial: ProtocolTrial, model: ProtocolModel) -> None:
    told = words.arm_telling(trial.first.analysis)
    rows = []
    for scenario, result in model.results.items():
        findings = _findings(trial, scenario, result)
        for name in protocols.members(trial):
            for key, component in findings.member(name).components.items():
                cells = [("Scenario", scenario), name_cell(name, trial), ("Component", key)]
                cells.append(("Posterior weight", NUMBERS.prob(component.posterior_weight)))
                rows.append(cells + told_cells(component, told, trial.first.level, NUMBERS, variance=False))
    console.show(Table.of(rows), "Posterior of each component")


def _show_priors(trial: ProtocolTrial, model: ProtocolModel) -> None:
    """Arms or groups whose priors print the same share a row."""
    told = words.telling(trial.first.analysis)
    of_substudies = {name: before.prior for name, before in model.substudies.items()}
    rows = []
    of_arms = {name: arm.prior for name, arm in model.arms.items()}
    for subject, priors, how in ((told.noun, of_substudies, told), ("the arm", of_arms, AS_IT_IS)):
        cells = {
            name: tuple(told_cells(prior, how, trial.first.level, NUMBERS, variance=False))
            for name, prior in priors.items()
            if prior and prior.median is not None
        }
        noun = protocols.member_noun(trial)
        for row, names in protocols.alike(cells).items():
            rows.append([("Of", subject), (noun.capitalize(), protocols.who_words(names, priors, noun)), *row])
    console.show(joined_table(rows) if told.ratio else Table.of(rows), "Prior")


def _compared(title: str, variants: Sequence[tuple[str, ProtocolTrial, Mapping[str, ProtocolScenario]]]) -> Table:
    """Each substudy's answer under some models, or values of a constant, in a column with this title."""
    _, main, results = variants[0]
    rows = []
    for scenario in results:
        findings = [(label, _findings(trial, scenario, own[scenario])) for label, trial, own in variants]
        for name in main.substudies:
            names = [("Scenario", scenario), name_cell(name, main)]
            rows += [[*names, (title, label), *each.answer_cells(name)] for label, each in findings]
    return joined_table(rows)


def _tipping_words(model: ProtocolModel, constant: str) -> Iterator[str]:
    for scenario, result in model.results.items():
        for name, own in result.substudies.items():
            points = own.tipping.get(constant, ())
            if points is None:
                yield f"{scenario}, {name}: no tipping points are given, as some could be missed."
            elif points:
                values = listing(map(NUMBERS.num, points), "and")
                yield f"{scenario}, {name}: the verdict flips at {constant} = {values}."


def _show_sensitivity(
    trial: ProtocolTrial, model: ProtocolModel, constant: str, points: Sequence[ProtocolSensitivityPoint]
) -> None:
    variants = [
        (grid_value(point.value), trial.with_constants({constant: point.value}), point.results) for point in points
    ]
    console.show(_compared(constant, variants), f"Sensitivity to {constant}")
    for sentence in _tipping_words(model, constant):
        console.remark(sentence)


def _show_detail(trial: ProtocolTrial, model: ProtocolModel, everything: bool) -> None:
    _show_summaries(trial, model)
    _show_hyperparameters(trial, model)
    if everything:
        _show_components(trial, model)
    _show_priors(trial, model)


@quiet
def show_protocol_analysis(
    analysis: ProtocolAnalysis, plan: Plan, trial: ProtocolTrial, others: Mapping[str, ProtocolTrial], everything: bool
) -> None:
    """`others` are the alternatives' trials. With `everything`, or with no data to compare, each is shown in full."""
    main = analysis.main
    console.opening(plan, "" if main.results else "There are no data to analyse: add 'scenarios', or give --data.")
    for scenario in observed_first(main.results):
        _show_answer(Findings.of(trial, analysis, scenario, NUMBERS))
    console.section("Rule", protocols.protocol_rule_words(trial))
    if any(scenario.look is not None for scenario in plan.main.scenarios.values()):
        console.section("Looks", protocols.protocol_looks_words(trial, in_full=False))
    console.show(constants_table(trial), "Constants that differ")
    _show_detail(trial, main, everything)
    shown = analysis.alternatives if everything or not main.results else {}
    show_elicited((trial, main), {name: (others[name], result) for name, result in shown.items()}, NUMBERS)
    if others:
        models = [(name, others[name], result.results) for name, result in analysis.alternatives.items()]
        console.show(_compared("Model", [("(main model)", trial, main.results), *models]), "Alternatives")
    for constant, points in analysis.sensitivity.items():
        _show_sensitivity(trial, main, constant, points)
    for name, result in analysis.alternatives.items() if everything or not main.results else ():
        console.heading(f"== Alternative {name} ==")
        _show_detail(others[name], result, everything)
    console.diagnostics(analysis_messages(analysis))
