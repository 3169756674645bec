"""The section Summary: the decisions or the rule first, then the numbers that matter, then the model."""

from collections.abc import Iterable, Iterator
from itertools import product

from borrowspec.inference.comparator import NO_BORROWING
from borrowspec.inference.trial import Trial
from borrowspec.presentation import words
from borrowspec.presentation.numbers import MISSING, Numbers
from borrowspec.presentation.report.context import Variables
from borrowspec.presentation.report.prose import typeset
from borrowspec.presentation.report.sections.design.designs import MAIN
from borrowspec.presentation.report.sections.glance import across_outcomes, at_a_glance, without_design
from borrowspec.presentation.report.sections.protocols import operation
from borrowspec.presentation.report.sections.protocols.context import ProtocolContext
from borrowspec.presentation.report.sections.protocols.findings import (
    cautions_of,
    comparator_words,
    departure_words,
    verdict_of,
)
from borrowspec.presentation.report.sections.protocols.model import group_table
from borrowspec.presentation.tables.glance import NONE_BORROWED, Headline
from borrowspec.presentation.tables.protocols.design import Performance, spanned, truth_cells
from borrowspec.presentation.tables.protocols.glance import protocol_headlines, protocol_notes, truth_list
from borrowspec.presentation.words.phrases import as_typed, list_phrases, phrase
from borrowspec.presentation.words.protocols import (
    CONTROL,
    alike,
    names_words,
    protocol_looks_words,
    protocol_model_words,
    protocol_rule_words,
    varying_constants,
)
from borrowspec.presentation.words.telling import arm_telling

_ROOM_FOR_TRUTHS = 450
"""In characters. If the truths take more, only the section on the design spells them out."""
_OWN_HISTORY = phrase(
    "What a group takes from the history in its own prior is measured only against an alternative named {}.",
    as_typed(NO_BORROWING),
)


def _arms_borrowing(context: ProtocolContext) -> Iterator[Headline]:
    """What each arm borrows over its plausible outcomes. Arms that borrow alike share their rows."""
    influence = context.results.main.influence
    if influence is None:
        yield Headline("Patients borrowed", "not given: no prior is marked as historical")
        return

    def rows(name: str, owner: str) -> tuple[Headline, ...]:
        view, position = context.members[name]
        plausible, arm = influence.arms[name].plausible, view.plan.main.arms[position]
        found = across_outcomes(plausible, arm, owner, view.trial, influence.held, context.numbers) if plausible else ()
        return tuple(found)

    for names in alike({name: repr(rows(name, "")) for name in influence.arms}).values():
        owner = CONTROL if names == [CONTROL] else names_words(names, context.members)
        yield from rows(names[0], owner) or _in_scenarios(context, names[:1], owner)


def _in_scenarios(context: ProtocolContext, names: Iterable[str], owner: str) -> list[Headline]:
    """The range of what any of these arms or groups borrows in the hypothetical scenarios."""
    scenarios = [scenario for scenario in context.plan.main.scenarios if scenario != "observed"]
    amounts: dict[str, list[str]] = {}
    for scenario, name in product(scenarios, names):
        for title, amount in context.findings(scenario).borrowing_cells(name)[-1:]:
            if amount is not MISSING and title.endswith("borrowed"):
                amounts.setdefault(title, []).append(amount)
    rows = [
        Headline(phrase("{}, {}", title, owner), "the worked scenarios", [spanned(found), NONE_BORROWED])
        for title, found in amounts.items()
    ]
    reason = "no scenario has it" if scenarios else "needs a scenario"
    return rows or [Headline(phrase("Patients borrowed, {}", owner), f"not given: {reason}")]


def _has_own_history(group: Trial) -> bool:
    """Whether a historical component of its prior owes nothing to the other groups."""
    (arm,) = group.reduced
    return any(component.role == "historical" and not arm.uses(component) for component in arm.components)


def _length(sentences: Iterable[str]) -> int:
    return sum(map(len, sentences))


def _truths_in_order(design: Performance, numbers: Numbers) -> list[str]:
    """Sentences that name the arms or groups once, and then give each truth as a list of values."""
    rows = [truth_cells(point.truth, design.trial, numbers) for point in design.result.points]
    if not rows:
        return []
    lists = (f"Truth {number}: {', '.join(cell for _, cell in row)}." for number, row in enumerate(rows, 1))
    ratio = arm_telling(design.trial.first.analysis).ratio
    names = list_phrases(title for title, _ in rows[0])
    return [phrase("A truth lists the {}s for {}.", ratio or "value", names), *lists]


def _at_a_glance(context: ProtocolContext) -> Variables:
    """The table of the numbers that matter, with and without borrowing, and the sentences that go with it."""
    design = context.design_results if "design" in context.sections and context.trial.first.success else None
    plain, numbers = operation.plain_title(context), context.numbers
    designs = operation.designs_of(context, design) if design else {}
    shown = {title: each for title, each in designs.items() if title in (MAIN, plain)}
    rows: list[Headline] = [without_design(context)]
    notes: list[str] = []
    if shown:
        compared = list(shown.values())
        rows, notes = list(protocol_headlines(compared, numbers)), list(protocol_notes(compared, numbers))
        truths = truth_list(compared[0], numbers)
        if _length(truths) > _ROOM_FOR_TRUTHS / 2:
            truths = min(truths, _truths_in_order(compared[0], numbers), key=_length)
        notes = truths + notes if _length(truths) <= _ROOM_FOR_TRUTHS else notes
    if context.trial.protocol.has_control:
        borrowing = list(_arms_borrowing(context))
    elif context.is_own_comparator:
        borrowing = []
        notes.append("No group borrows from another.")
    else:
        borrowing = _in_scenarios(context, context.trial.substudies, "one group")
    if plain == operation.ALONE and any(map(_has_own_history, context.trials)):
        notes.append(_OWN_HISTORY)
    titles = ["Each group alone" if title == operation.ALONE else title for title in shown or [MAIN]]
    sentences = [operation.threshold_caution(designs, context), *operation.simulation_words(shown)[:-1]]
    variables = at_a_glance(context, rows, borrowing, titles, notes)
    if plain == operation.ALONE:
        variables["glance_comparator"] = None
    return variables | {"operation": list(filter(None, sentences)), "has_design": bool(shown)}


def outcome_of(context: ProtocolContext) -> Variables:
    """What the real data gave."""
    findings = context.findings("observed")
    control = None
    if findings.result.arms:
        title, data = findings.brief_data_cell(CONTROL)
        control = {
            "title": title,
            "data": data,
            "borrowing": [cell for cell in findings.borrowing_cells(CONTROL) if cell[1] is not MISSING],
        }
    chances = {name: arm.best for name, arm in findings.result.arms.items() if arm.best is not None}
    best = max(chances, key=chances.__getitem__, default=None)
    return {
        **verdict_of(findings),
        "table": findings.decisions(),
        "comparison": findings.comparison(),
        "control": control,
        "best": None if best is None else (words.label(best), chances[best]),
        "departures": departure_words(findings),
        "cautions": cautions_of(findings),
    }


def plan_words(context: ProtocolContext) -> Variables:
    """The model and the rule in words, and the table of any constants that they name."""
    trial = context.trial
    rule = [words.benefit_words(trial.first), *protocol_looks_words(trial, in_full=False), *protocol_rule_words(trial)]
    return {
        "model": list(map(typeset, protocol_model_words(trial))),
        "rule": [typeset(sentence) for sentence in rule if sentence],
        "groups": group_table(trial, context.numbers) if varying_constants(trial) else None,
        "names": typeset(names_words(trial.substudies, trial.substudies)),
        "comparator": comparator_words(context),
    }


def build(context: ProtocolContext) -> Variables:
    main = context.results.main
    met = [
        name
        for name, own in main.substudies.items()
        if own.prior and own.prior.criteria and all(c.met for c in own.prior.criteria)
    ]
    scenarios = [name for name in context.plan.main.scenarios if name != "observed"]
    return {
        **context.vocabulary,
        **plan_words(context),
        **_at_a_glance(context),
        "outcome": outcome_of(context) if context.is_results else None,
        "met_by_the_prior": typeset(names_words(met, main.substudies)) if met else None,
        "scenarios": [(name, verdict_of(context.findings(name))) for name in scenarios],
    }
