"""The tables of one model's priors, their historical studies and their effective sample sizes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from borrowspec.expressions.symbols import named
from borrowspec.graph.arrangements import MetaAnalytic
from borrowspec.graph.nodes import Mixture, Node
from borrowspec.graph.reduction import ReducedArm
from borrowspec.likelihoods.groups import Group
from borrowspec.presentation import words
from borrowspec.presentation.tables import history
from borrowspec.presentation.tables.baseline import baseline_prior_table
from borrowspec.presentation.tables.summaries import interval_title, size_cells
from borrowspec.presentation.tables.table import Cells, Table
from borrowspec.presentation.terminal import console
from borrowspec.presentation.terminal.analysis.view import NUMBERS, PRIOR_ALONE, ModelView, data_cell, row_names
from borrowspec.presentation.words.telling import AS_IT_IS, Telling
from borrowspec.results.priors import MetaAnalysisResult, NuisancePriorResult, PriorSummary, StudyEstimate
from borrowspec.results.summaries import EffectiveSizes, Summary
from borrowspec.spec.planned_arms import Arm
from borrowspec.spec.tree import MetaAnalysis


def _arm_priors(model: ModelView) -> Iterator[tuple[Arm, PriorSummary]]:
    """Those that are distributions before the data."""
    for arm, density in zip(model.trial.analysis.arms, model.trial.arm_priors, strict=True):
        prior = model.result.arms[arm.name].prior
        if density and prior:
            yield arm, prior


def _nuisance_priors(model: ModelView) -> Mapping[str, NuisancePriorResult]:
    return model.result.prior.hyperparameters if model.result.prior else {}


def _prior_rows(model: ModelView) -> Iterator[tuple[str, str, Summary, Telling]]:
    """The name, any weight and the summary of each prior, and how its values are told."""
    if model.trial.prior is not None and model.result.prior is not None:
        yield model.told.noun, "", model.result.prior, model.told
    for arm, prior in _arm_priors(model):
        if arm.name:
            yield f"{arm.name} arm", "", prior, AS_IT_IS
        for name, component in prior.components.items():
            yield f"- {name}", NUMBERS.typed(component.weight), component, words.arm_telling(model.trial.analysis)
    for name, nuisance in _nuisance_priors(model).items():
        if nuisance.median is not None:
            yield name, "", nuisance, AS_IT_IS


def _show_summaries(model: ModelView) -> None:
    """A ratio has other columns than the rest, and so a table of its own."""
    tables: dict[str | None, list[Cells]] = {}
    for name, weight, summary, told in _prior_rows(model):
        tables.setdefault(told.ratio, []).append([("", name), ("Weight", weight), *model.summary(summary, told)])
    for position, rows in enumerate(tables.values()):
        console.show(Table.of(rows).without_empty_columns(), "Other priors" if position else "Prior")


def _estimate_cells(title: str, estimate: StudyEstimate | None, level: float, told: Telling) -> Cells:
    if estimate is None:
        return [(title, ""), (interval_title(level), "")]
    centre, lower, upper = told.value(estimate.estimate), told.value(estimate.lower), told.value(estimate.upper)
    return [(title, NUMBERS.located(centre, lower, upper)), (interval_title(level), NUMBERS.interval(lower, upper))]


def _show_meta_analysis(model: ModelView, owner: str, analysis: MetaAnalysis, result: MetaAnalysisResult) -> None:
    trial, level = model.trial, model.trial.level
    told = words.prior_telling(analysis, trial.analysis)
    scale = "log" if told.ratio else "working"
    studies = Table.of(
        [
            ("Study", study.study),
            ("Excluded", study.excluded or ""),
            *history.setting_cells(analysis, row.setting, trial, NUMBERS),
            ("Data", data_cell(study.data, Group(analysis.likelihood), told)),
            *_estimate_cells("Observed", study.observed, level, told),
            *_estimate_cells("Shrunken", study.shrunken, level, told),
        ]
        for row, study in zip(analysis.studies, result.studies, strict=True)
    )
    where = ", ".join(filter(None, (owner, result.component)))
    console.show(studies.without_empty_columns(), f"Historical studies ({where})" if where else "Historical studies")
    if not analysis.is_plain:
        new = history.setting_cells(analysis, analysis.current, trial, NUMBERS)
        console.show(
            Table.of([new + _estimate_cells("Median", result.prediction, level, told)]), "Prediction for the new trial"
        )
    if analysis.coefficients:
        console.show(history.coefficient_table(result, level, NUMBERS), f"Meta-regression, on the {scale} scale")
    if analysis.strata:
        title = f"Between-study sd of each stratum, on the {scale} scale"
        console.show(history.strata_table(analysis, result, level, NUMBERS), title)
        return
    spreads = {"prior": result.heterogeneity_prior, "given the studies": result.heterogeneity}
    table = Table.of([("", stage), *model.summary(spread)] for stage, spread in spreads.items())
    console.show(table, f"Between-study sd, on the {scale} scale")


def _show_studies(
    model: ModelView, owner: str, nodes: Iterable[Node | None], results: Sequence[MetaAnalysisResult]
) -> None:
    """Each meta-analysis among the nodes of a prior."""
    analyses = dict.fromkeys(node.analysis for node in nodes if isinstance(node, MetaAnalytic))
    for analysis, result in zip(analyses, results, strict=True):
        _show_meta_analysis(model, owner, analysis, result)


def _pooled(arm: ReducedArm) -> list[Node | None]:
    return [component.meta_analysis for component in arm.components]


def _show_baseline(model: ModelView) -> None:
    arm = model.trial.analysis.arms[0]
    intervals = model.result.arms[arm.name].baseline
    console.show(baseline_prior_table(intervals, model.trial.level, NUMBERS), "Prior of the baseline hazard")
    # Intervals that take one prior have one entry in `hazards`, which is then the first's.
    for hazard, interval in zip(model.trial.reduced[0].hazards, intervals, strict=False):
        _show_studies(model, hazard.arm.name, _pooled(hazard), interval.prior.meta_analyses)


def _show_sizes(model: ModelView) -> None:
    found = [(row_names(PRIOR_ALONE, arm.name), prior.ess) for arm, prior in _arm_priors(model)]
    found += [(row.names, row.result.posterior.ess) for row in model.arm_rows()]
    rows = [names + size_cells(sizes) for names, sizes in found if sizes and sizes != EffectiveSizes()]
    units = dict.fromkeys(map(words.unit_of, model.trial.analysis.arms))
    console.show(Table.of(rows), f"Effective sample size ({' v '.join(units)})")


def show_priors(model: ModelView) -> None:
    _show_summaries(model)
    reduced = {arm.arm.name: arm for arm in model.trial.reduced}
    for arm, prior in _arm_priors(model):
        _show_studies(model, arm.name, _pooled(reduced[arm.name]), prior.meta_analyses)
    for name, nuisance in _nuisance_priors(model).items():
        _show_studies(
            model, name, Mixture(model.trial.reduced[0].shared_priors[named(name)]).walk(), nuisance.meta_analyses
        )
    _show_baseline(model)
    _show_sizes(model)
