"""A meta-analysis in the report: the table of its studies, and what was found from them."""

from collections.abc import Iterator
from functools import partial

import sympy as sp

from borrowspec.expressions.scales import IDENTITY, LOG
from borrowspec.expressions.symbols import SE, N, datum_name
from borrowspec.graph.arrangements import MetaAnalytic
from borrowspec.graph.derivation.steps.meta_regression import RegressionTerms
from borrowspec.graph.derivation.terms import meta_analyses, step_name
from borrowspec.graph.pooling import POOLED_MEAN
from borrowspec.graph.reduction import ReducedArm
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.sample_sd import SAMPLE_SD
from borrowspec.presentation.diagnostics import worded_json
from borrowspec.presentation.report.context import Context, Variables
from borrowspec.presentation.report.figures.regression import regression_figure
from borrowspec.presentation.report.figures.studies import forest_figure, heterogeneity_figure, parameter_label
from borrowspec.presentation.report.markup import markup, math
from borrowspec.presentation.report.sections.typeset import step_of
from borrowspec.presentation.tables import history
from borrowspec.presentation.tables.table import Cells, Table
from borrowspec.presentation.words import capital, label, prior_telling
from borrowspec.results.priors import MetaAnalysisResult
from borrowspec.spec.tree import MetaAnalysis, row_names

_TITLES = {SE: "Standard error", N: "Size", SAMPLE_SD: "Sample SD"}
"""Of the data whose names in a spec are no words."""
_MOST_LEFT_OUT = 60
"""With more studies, the table of the prior without each would fill pages, and be slow."""


def _study_symbols(analysis: MetaAnalysis) -> list[sp.Symbol]:
    """The data of each study that the model uses. Estimates have their sizes too, if any study states one."""
    likelihood = analysis.likelihood
    if likelihood.is_normal and any("n" in study.given for study in analysis.studies):
        return [likelihood.outcome, N, likelihood.size]
    return [likelihood.outcome, likelihood.size]


def study_table(analysis: MetaAnalysis, trial: Trial, context: Context) -> Table:
    """Each row as it was given, and as the model uses it. A last row has any setting of the new study."""
    notation = context.derivation.notation
    titles = {}
    for symbol in _study_symbols(analysis):
        name = _TITLES.get(symbol, capital(label(datum_name(symbol))))
        name = name if symbol == N else prior_telling(analysis, trial.analysis).moment(name)
        titles[symbol] = markup("{} {}", name, math(notation.latex(notation.of_study(symbol))))
    any_excluded = any(study.excluded is not None for study in analysis.studies)
    rows = []
    for name, study in zip(row_names(row.name for row in analysis.studies), analysis.studies, strict=True):
        cells: Cells = [("Study", name), *history.setting_cells(analysis, study.setting, trial, context.numbers)]
        cells += history.given_cells(analysis, study, trial, context.numbers)
        for symbol, title in titles.items():
            is_known = study.data and (symbol != N or "n" in study.given or not analysis.likelihood.is_normal)
            value = trial.value(study.data[symbol]) if is_known else None
            cells.append((title, context.numbers.typed(value, extra=0)))
            if symbol == analysis.likelihood.outcome:
                cells += history.spread_cells(analysis, study, trial, context.numbers)
        if any_excluded:
            cells.append(("Included", "yes" if study.excluded is None else markup("no: {}", study.excluded)))
        rows.append(cells)
    if not analysis.is_plain:
        cells = [("Study", markup("*New study*"))]
        cells += history.setting_cells(analysis, analysis.current, trial, context.numbers)
        rows.append(cells + [(title, "") for title, _ in rows[0][len(cells) :]])
    return Table.of(rows)


def findings(
    node: MetaAnalytic, result: MetaAnalysisResult | None, arm: ArmModel, quantity: str, context: Context
) -> Variables:
    """A meta-analysis in an arm's priors, with what it gave. `quantity` labels an axis of the studies' values.

    A prior that depends on the data has no result. Whatever is costly is a function, which a template may call.
    """
    analysis, terms, trial = node.analysis, RegressionTerms(node), context.trial
    told = prior_telling(analysis, trial.analysis)
    scale = LOG if told.ratio else analysis.likelihood.scale

    def shown(symbol: sp.Symbol) -> str:
        return math(context.derivation.notation.latex(symbol))

    stated = {
        **vars(study_table(analysis, trial, context)),
        "scale": None if scale == IDENTITY else scale.name,
        "ratio": told.ratio,
        "tau": shown(terms.new_sd),
        "covariates": list(analysis.levels),
        "has_factor": any(analysis.levels.values()),
        "stratum": analysis.current.stratum,
    }
    if result is None:
        return stated | dict.fromkeys(("result", "unshrunken", "forest", "heterogeneity"))
    slopes: dict[str | None, str] = {None: shown(POOLED_MEAN)}
    slopes.update((name, shown(slope)) for name, slope in terms.slopes.items())
    sds = {stratum: shown(sd) for stratum, sd in terms.sds.items()}
    left_out = partial(history.left_out_table, result, trial.level, context.numbers, told)
    return stated | {
        "result": worded_json(result),
        "unshrunken": any(study.observed and not study.shrunken for study in result.studies),
        "coefficients": history.coefficient_table(result, trial.level, context.numbers, slopes),
        "strata": history.strata_table(analysis, result, trial.level, context.numbers, sds),
        "left_out": left_out if len(analysis.rows_by_study) <= _MOST_LEFT_OUT else None,
        "forest": partial(forest_figure, trial, 0, result, quantity, told),
        "regression": partial(regression_figure, arm, node, result, trial, quantity),
        "heterogeneity": partial(heterogeneity_figure, trial, arm, node),
    }


def studies_of(position: int, arm: ReducedArm, context: Context) -> Iterator[Variables]:
    """One entry for each meta-analysis of the arm at this position."""
    prior = context.results.main.arms[arm.arm.name].prior
    results = dict(enumerate(prior.meta_analyses)) if prior else {}
    model, quantity = context.trial.arms[position], parameter_label(context.trial, position)
    for index, (_, node) in enumerate(meta_analyses(arm)):
        step = step_of(context.derivation[step_name(f"studies/{index + 1}", arm)])
        yield {"step": step, **findings(node, results.get(index), model, quantity, context)}
