"""The tables of a meta-analysis: what its studies gave, its coefficients, its strata, and its predictions."""

from collections.abc import Mapping, Sequence

from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.groups import ARMS
from borrowspec.presentation.numbers import MISSING, Number, Numbers, exponential, percent
from borrowspec.presentation.tables.summaries import interval_title, median_cell, quantile_cells, summary_cells
from borrowspec.presentation.tables.table import Cells, Table
from borrowspec.presentation.words import capital, prior_telling
from borrowspec.presentation.words.telling import AS_IT_IS, Telling
from borrowspec.results.priors import MetaAnalysisResult, StudyEstimate
from borrowspec.results.summaries import Summary
from borrowspec.spec.covariates import by_column
from borrowspec.spec.tree import MetaAnalysis, Setting, Study

_OF_ONE_ARM = {"estimate": "mean", "sd": "SD", "n": "size"}
_SPREADS = {"sd": "SD", "variance": "Variance"}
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


def _arm_cells(keys: Sequence[str], values: Mapping[str, Number]) -> Cells:
    """Under a `measure`: each arm's numbers in one cell, such as its events and its patients."""
    cells: Cells = []
    for arm in ARMS:
        own = [key for key in keys if key.startswith(f"{arm}_")]
        names = [_OF_ONE_ARM.get(name, name) for name in (key.removeprefix(f"{arm}_") for key in own)]
        if own:
            cell = "\u00a0/\u00a0".join(values[key] for key in own) if values else MISSING
            cells.append((f"{arm.capitalize()}: {' / '.join(names)}", cell))
    return cells


def given_cells(analysis: MetaAnalysis, study: Study, trial: Trial, numbers: Numbers) -> Cells:
    """What a study's estimate and standard error were worked out from. A log ratio has its ratio and interval."""
    keys = list(dict.fromkeys(key for each in analysis.studies for key in each.given))
    values = {key: numbers.typed(trial.value(value)) for key, value in study.given.items()}
    cells = _arm_cells(keys, values)
    if not analysis.likelihood.is_normal:
        return cells
    ratio = prior_telling(analysis, trial.analysis).ratio
    interval = MISSING
    if "ci_lower" in values:
        level = f" ({percent(values['ci_level'].value)})" if "ci_level" in values else ""
        ends = values["ci_lower"], values["ci_upper"]
        interval = Number(f"{ends[0]} to {ends[1]}{level}", tuple(end.value for end in ends))
    if "ratio" in keys:
        cells.append((capital(ratio or "ratio"), values.get("ratio", MISSING)))
    elif ratio:
        estimate = trial.value(study.data[analysis.likelihood.outcome]) if study.data else None
        cells.append((capital(ratio), numbers.num(exponential(estimate))))
    if "ci_lower" in keys:
        is_of_log = bool(ratio) and "ci_lower" in values and "ratio" not in values
        title = "Interval given" if "ci_level" in keys else "95% interval given"
        cells.append((title, Number(f"{interval} (log)", interval.value) if is_of_log else interval))
    return cells


def spread_cells(analysis: MetaAnalysis, study: Study, trial: Trial, numbers: Numbers) -> Cells:
    """The sd or the variance that an estimate's standard error was worked out from, if any study gives one."""
    cells: Cells = []
    for key, title in _SPREADS.items() if analysis.likelihood.is_normal else ():
        if any(key in each.given for each in analysis.studies):
            cells.append((title, numbers.typed(trial.value(study.given[key])) if key in study.given else MISSING))
    return cells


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
