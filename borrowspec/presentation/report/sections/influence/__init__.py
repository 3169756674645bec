"""The section Influence of the prior."""

from collections.abc import Iterator

import sympy as sp

from borrowspec.analysis.derivation import LINK_WEIGHT
from borrowspec.analysis.influence import GAIN, PATIENTS, SIZE
from borrowspec.expressions.symbols import SE
from borrowspec.graph.derivation.terms import HISTORICAL_VARIANCE, LINK_VARIANCE
from borrowspec.presentation import words
from borrowspec.presentation.report.context import Context, Variables
from borrowspec.presentation.report.markup import Markup, markup
from borrowspec.presentation.report.prose import claims, criterion_sentence, symbol_of, typeset, unquoted
from borrowspec.presentation.report.sections.influence.links import links_of
from borrowspec.presentation.report.sections.influence.plausible import sweep
from borrowspec.presentation.report.sections.influence.scenarios import scenario_table, verdicts
from borrowspec.presentation.report.sections.influence.sizes import prior_sizes, why_no_size
from borrowspec.presentation.report.sections.looks import any_at_a_look
from borrowspec.presentation.tables.borrowing import INFORMATION, estimate_meaning, influenced_arms
from borrowspec.presentation.tables.summaries import criterion_cell


def borrowing_formulas(context: Context) -> dict[str, str]:
    """The measures of borrowing and their symbols, as LaTeX in the notation of the derivation."""
    printer = context.derivation.notation.printer("")
    size = words.size_symbol(context.plan.main.arms[0])
    formulas = {
        "weight": LINK_WEIGHT,
        "history": HISTORICAL_VARIANCE,
        "link": LINK_VARIANCE,
        "data": SE**2,
        "size": size,
    }
    printed = {name: printer.latex(formula) for name, formula in formulas.items()}
    return printed | {"gain": sp.latex(GAIN), "patients": sp.latex(PATIENTS, symbol_names={SIZE: printed["size"]})}


def _first_claim(context: Context) -> Markup | None:
    """What the table of scenarios says of its last columns. None without a rule."""
    trial = context.trial
    if any_at_a_look(context.results.main.results.values()):
        return markup("The first criterion is that of the data’s own analysis: for success, or else for futility.")
    return criterion_sentence(trial, 0, claims(trial)[0]) if trial.success else None


def _prior_criteria(context: Context) -> Iterator[Variables]:
    """Each final criterion of success that has a value under the prior alone."""
    trial = context.trial
    prior = context.results.main.prior
    listed = zip(trial.analysis.success, trial.success, prior.criteria if prior else (), strict=False)
    for rule, criterion, result in listed:
        if result.value is not None:
            yield {
                "measure": typeset(words.measure_words(rule, trial, distribution="prior")),
                "value": criterion_cell(result, criterion.threshold, context.numbers),
                "threshold": criterion.threshold,
            }


def build(context: Context) -> Variables:
    trial = context.trial
    main = context.results.main
    arms = influenced_arms(trial, main)
    compared = [arm for arm, influence in arms if influence.is_compared]
    comparator = main.influence.comparator if main.influence else None
    scenarios = scenario_table(context)
    links = [links_of(context, arm) for arm in trial.analysis.arms]
    events = trial.analysis.probabilities
    sizes = prior_sizes(context)
    return {
        "symbol": symbol_of(trial.analysis.parameter.name),
        "estimate_meaning": estimate_meaning(context.told),
        "claims": claims(trial),
        "first_claim": _first_claim(context),
        "prior_criteria": list(_prior_criteria(context)),
        "why_no_prior": words.why_no_prior(trial.arms),
        "compared": [arm.name for arm in compared],
        "counted": all(map(words.has_planned_count, compared)),
        "events": {name: typeset(words.event_words(event, trial)) for name, event in events.items()},
        "sizes": sizes,
        "no_size": why_no_size(main.diagnostics, sizes),
        "comparator": unquoted(comparator) if comparator else None,
        "sweeps": [sweep(context, arm, influence.plausible) for arm, influence in arms if influence.plausible],
        "held": [(symbol_of(name), value) for name, value in main.influence.held.items()] if main.influence else [],
        "scenario_header": scenarios.header,
        "scenario_rows": scenarios.rows,
        "shows_information": any(title.startswith(INFORMATION) for title in scenarios.header),
        **verdicts(context),
        "links": [arm_links for arm_links in links if arm_links],
        "formulas": borrowing_formulas(context),
    }
