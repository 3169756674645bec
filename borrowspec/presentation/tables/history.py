"""The tables of what a meta-analysis found: its coefficients, its strata, and its prediction without each study."""

from collections.abc import Mapping

from borrowspec.inference.trial import Trial
from borrowspec.presentation.numbers import MISSING, Number, Numbers
from borrowspec.presentation.tables.summaries import interval_title, median_cell, quantile_cells, summary_cells
from borrowspec.presentation.tables.table import Cells, Table
from borrowspec.presentation.words.telling import AS_IT_IS, Telling
from borrowspec.results.priors import MetaAnalysisResult, StudyEstimate
from borrowspec.results.summaries import Summary
from borrowspec.spec.covariates import by_column
from borrowspec.spec.tree import MetaAnalysis, Setting

_WHY_NOT = {
    "improper": "the rest may not hold a flat prior",
    "inaccurate": "not computed accurately",
}


def setting_cells(analysis: MetaAnalysis, setting: Setting, trial: Trial, numbers: Numbers) -> Cells:
    """A row's covariates and its stratum, under the names of their columns."""
    cells: dict[str, str] = dict.fromkeys(analysis.levels, MISSING)
    for name, value in by_column(analysis, setting).items():
        cells[name] = value if isinstance(value, str) else numbers.typed(trial.value(value))
    if analysis.by is not None:
        cells[analysis.by] = setting.stratum or MISSING
    return list(cells.items())


def coefficient_table(
    result: MetaAnalysisResult, level: float, numbers: Numbers, symbols: Mapping[str | None, str] | None = None
) -> Table:
    """The mean and each coefficient, on the working scale. `symbols` has the mean's under None."""
    terms: dict[str | None, Summary] = {None: result.mean} if result.mean else {}
    terms.update(result.coefficients.items())
    mean = "mean, where every covariate is 0" if result.coefficients else "mean"
    rows = []
    for name, summary in terms.items():
        symbol: Cells = [("Symbol", symbols[name])] if symbols else []
        rows.append([("Term", name or mean), *symbol, *summary_cells(summary, level, numbers, variance=False)])
    return Table.of(rows)


def strata_table(
    analysis: MetaAnalysis,
    result: MetaAnalysisResult,
    level: float,
    numbers: Numbers,
    symbols: Mapping[str | None, str] | None = None,
) -> Table:
    """Each stratum's included studies, and its between-study sd given all the studies."""
    rows = []
    for name, sd in result.strata.items():
        count = sum(study[0].setting.stratum == name for study in analysis.rows_by_study)
        symbol: Cells = [("Symbol", symbols[name])] if symbols else []
        count_cell = Number(str(count), count)
        title = f"{name} (new trial)" if name == analysis.current.stratum else name
        rows.append([("Stratum", title), *symbol, ("Studies", count_cell), *quantile_cells(sd, level, numbers)])
    return Table.of(rows)


def left_out_table(result: MetaAnalysisResult, level: float, numbers: Numbers, told: Telling = AS_IT_IS) -> Table:
    """The prediction for a new study from all the studies, and then without each. One study makes no table."""
    left_out = result.left_out()
    if len(left_out) < 2:
        return Table([], [])
    whole = result.prediction or StudyEstimate(None, None, None)
    median, lower, upper = told.value(whole.estimate), told.value(whole.lower), told.value(whole.upper)
    first: Cells = [
        ("Left out", "none"),
        ("Median", numbers.located(median, lower, upper)),
        (interval_title(level), numbers.interval(lower, upper)),
        (told.moment("Between-study sd"), median_cell(result.heterogeneity, numbers)),
        ("Note", ""),
    ]
    rows = [first]
    for without in left_out:
        sd = numbers.located(without.heterogeneity, result.heterogeneity.lower, result.heterogeneity.upper)
        prediction = quantile_cells(told.quantiles(without.prediction), level, numbers)
        note = _WHY_NOT[without.reason] if without.reason else ""
        rows.append([("Left out", without.study), *prediction, (told.moment("Between-study sd"), sd), ("Note", note)])
    return Table.of(rows).without_empty_columns()
