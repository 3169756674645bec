"""The part of the section Model that sets what experts said beside what was fitted."""

from functools import partial

from borrowspec.graph.derivation.steps.elicited import STEP
from borrowspec.presentation.report.context import AnyContext, Variables
from borrowspec.presentation.report.figures.elicited import elicited_figure
from borrowspec.presentation.report.sections.typeset import step_of
from borrowspec.presentation.tables.elicited import fits_table, judgements_table, shown_fits

_MOST_PANELS = 6
"""In one figure, so that it fits on a page."""


def elicited_priors(context: AnyContext) -> Variables | None:
    """Those of the main model and of the alternatives. None without any."""
    results = context.results
    alternatives = {name: (trial, results.alternatives[name]) for name, trial in context.alternatives.items()}
    fits = shown_fits((context.trial, results.main), alternatives)
    if not fits:
        return None
    return {
        "steps": [step_of(step) for step in context.derivation.model if step.name.startswith(STEP)],
        "has_chips": any(fit.result.source == "histogram" for fit in fits),
        "summary": fits_table(fits, context.numbers),
        "fits": [{"name": fit.name, "table": judgements_table(fit, context.numbers)} for fit in fits],
        "figures": [
            partial(elicited_figure, fits[start : start + _MOST_PANELS]) for start in range(0, len(fits), _MOST_PANELS)
        ],
    }
