"""The section Influence of the prior."""

from collections.abc import Iterator

from borrowspec.presentation import words
from borrowspec.presentation.report.context import Variables
from borrowspec.presentation.report.prose import symbol_of
from borrowspec.presentation.report.sections.influence import borrowing_formulas
from borrowspec.presentation.report.sections.influence.links import links_of
from borrowspec.presentation.report.sections.influence.plausible import sweep
from borrowspec.presentation.report.sections.influence.sizes import sizes_of, why_no_size
from borrowspec.presentation.report.sections.protocols.context import ProtocolContext
from borrowspec.presentation.report.sections.protocols.findings import comparator_words
from borrowspec.presentation.tables.protocols.analysis import (
    as_told,
    joined_table,
    judgement_titles,
    median_cells,
    name_cell,
)
from borrowspec.presentation.tables.rows import observed_first
from borrowspec.presentation.tables.summaries import criterion_cells
from borrowspec.presentation.tables.table import Cells, Table, yes_or_no
from borrowspec.presentation.words.protocols import alike, who_words
from borrowspec.results.diagnostics import Diagnostic
from borrowspec.results.priors import StudyEstimate

_MOST_ROWS = 40


def _prior_alone(context: ProtocolContext) -> Table:
    """Each substudy's estimate and criteria with no data. Those that print alike share a row."""
    cells = {}
    for name, own in context.results.main.substudies.items():
        substudy = context.trial.substudies[name]
        if own.prior and not words.why_no_prior(substudy.arms):
            estimate = as_told(StudyEstimate(own.prior.median, own.prior.lower, own.prior.upper), substudy)
            row = median_cells(estimate, substudy, context.numbers)
            if own.prior.criteria:
                values = criterion_cells(own.prior.criteria, substudy.success, context.numbers)
                row += zip(judgement_titles(substudy), values, strict=True)
                row.append(("Meets the rule", yes_or_no(all(each.met for each in own.prior.criteria))))
            cells[name] = tuple(row)
    noun = context.vocabulary["noun"]
    return joined_table(
        [(noun.capitalize(), who_words(names, context.views, noun)), *row] for row, names in alike(cells).items()
    )


def _arm_of(diagnostic: Diagnostic) -> str:
    """The name of the arm that it is about, if any."""
    distribution = diagnostic.fields.get("distribution")
    return str(distribution.arm if distribution else diagnostic.fields.get("arm", ""))


def _sizes(context: ProtocolContext) -> Variables:
    """The first arm or group stands for all that have the same prior and size."""
    keys = {}
    for name, (view, position) in context.members.items():
        prior = view.results.main.arms[view.plan.main.arms[position].name].prior
        keys[name] = repr((position, prior and prior.ess, view.trial.arms[position].planned))
    sets, noun = alike(keys).values(), context.vocabulary["member"]
    repeated = [name for names in sets for name in names[1:]]
    sizes = sizes_of(noun.capitalize(), {who_words(names, keys, noun): context.members[names[0]] for names in sets})
    diagnostics = (each for each in context.results.main.diagnostics if _arm_of(each) not in repeated)
    return {"sizes": sizes, "no_size": why_no_size(diagnostics, sizes)}


def _of_arms(context: ProtocolContext) -> Variables:
    """The borrowing of each arm that borrows, across its plausible outcomes, and any links."""
    sweeps, links, compared = [], [], []
    for name, (view, position) in context.members.items():
        arm, influence = view.plan.main.arms[position], view.results.main.influence
        own = influence.arms.get(arm.name) if influence else None
        if own and own.plausible:
            sweeps.append(sweep(view, arm, own.plausible) | {"arm": words.label(name)})
        if own and own.is_compared:
            compared.append(words.label(name))
        if link := links_of(view, arm):
            links.append(link | {"arm": words.label(name)})
    return {"sweeps": sweeps, "links": links, "compared": compared}


def _borrowed(context: ProtocolContext) -> Iterator[Cells]:
    """A row for each arm or group that borrows, in as many scenarios as fit a page."""
    scenarios = observed_first(context.plan.main.scenarios)
    for scenario in scenarios[: max(_MOST_ROWS // len(context.members), 1)]:
        findings = context.findings(scenario)
        for name in context.members:
            measures = findings.member(name).borrowing
            if measures and measures.gain is not None:
                yield [
                    ("Scenario", words.label(scenario)),
                    name_cell(name, context.trial),
                    ("Posterior variance", context.numbers.num(measures.variance)),
                    (f"Variance {findings.whose}", context.numbers.num(measures.variance_without_borrowing)),
                    *findings.borrowing_cells(name),
                ]


def build(context: ProtocolContext) -> Variables:
    influence = context.results.main.influence
    borrowed = joined_table(_borrowed(context))
    of_groups = {"sweeps": [], "links": [], "compared": list(context.views)}
    arms = [view.plan.main.arms[position] for view, position in context.members.values()]
    reasons = (words.why_no_prior(substudy.arms) for substudy in context.trials)
    return {
        **context.vocabulary,
        **(_of_arms(context) if context.trial.protocol.has_control else of_groups),
        "analysis": {"prior": None},
        "alone": _prior_alone(context),
        "lacks_a_prior": any(reasons),
        **_sizes(context),
        "counted": all(map(words.has_planned_count, arms)),
        "comparator": comparator_words(context),
        "held": [(symbol_of(name), value) for name, value in influence.held.items()] if influence else [],
        "scenario_header": borrowed.header,
        "scenario_rows": borrowed.rows,
        "formulas": borrowing_formulas(context.first),
    }
