"""The tables of one model's priors, their historical studies and their effective sample sizes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from borrowspec.expressions.symbols import named
from borrowspec.graph.nodes import MetaAnalytic, Mixture, Node
from borrowspec.graph.reduction import ReducedArm
from borrowspec.likelihoods.groups import Group
from borrowspec.presentation import words
from borrowspec.presentation.tables import history
from borrowspec.presentation.tables.baseline import baseline_prior_table
from borrowspec.presentation.tables.summaries import interval_title, size_cells
from borrowspec.presentation.tables.table import Cells, Table
from borrowspec.presentation.terminal import console
from borrowspec.presentation.terminal.analysis.view import NUMBERS, PRIOR_ALONE, ModelView, data_cell, row_names
from borrowspec.results.priors import MetaAnalysisResult, NuisancePriorResult, PriorSummary, StudyEstimate
from borrowspec.results.summaries import EffectiveSizes
from borrowspec.spec.plan import Arm
from borrowspec.spec.tree import MetaAnalysis


def _arm_priors(model: ModelView) -> Iterator[tuple[Arm, PriorSummary]]:
    """Those that are distributions before the data."""
    for arm, density in zip(model.trial.analysis.arms, model.trial.arm_priors, strict=True):
        prior = model.result.arms[arm.name].prior
        if density and prior:
            yield arm, prior


def _nuisance_priors(model: ModelView) -> Mapping[str, NuisancePriorResult]:
    return model.result.prior.hyperparameters if model.result.prior else {}


def _prior_table(model: ModelView) -> Table:
    rows = []
    if model.trial.prior is not None and model.result.prior is not None:
        rows.append([("", model.trial.analysis.parameter.name), ("Weight", ""), *model.summary(model.result.prior)])
    for arm, prior in _arm_priors(model):
        if arm.name:
            rows.append([("", f"{arm.name} arm"), ("Weight", ""), *model.summary(prior)])
        for name, component in prior.components.items():
            rows.append([("", f"- {name}"), ("Weight", NUMBERS.typed(component.weight)), *model.summary(component)])
    for name, nuisance in _nuisance_priors(model).items():
        if nuisance.median is not None:
            rows.append([("", name), ("Weight", ""), *model.summary(nuisance)])
    return Table.of(rows).without_empty_columns()


def _estimate_cells(title: str, estimate: StudyEstimate | None, level: float) -> Cells:
    if estimate is None:
        return [(title, ""), (interval_title(level), "")]
    return [
        (title, NUMBERS.located(estimate.estimate, estimate.lower, estimate.upper)),
        (interval_title(level), NUMBERS.interval(estimate.lower, estimate.upper)),
    ]


def _show_meta_analysis(model: ModelView, owner: str, analysis: MetaAnalysis, result: MetaAnalysisResult) -> None:
    trial, level = model.trial, model.trial.level
    studies = Table.of(
        [
            ("Study", study.study),
            ("Excluded", study.excluded or ""),
            *history.setting_cells(analysis, row.setting, trial, NUMBERS),
            ("Data", data_cell(study.data, Group(analysis.likelihood))),
            *_estimate_cells("Observed", study.observed, level),
            *_estimate_cells("Shrunken", study.shrunken, level),
        ]
        for row, study in zip(analysis.studies, result.studies, strict=True)
    )
    where = ", ".join(filter(None, (owner, result.component)))
    console.show(studies.without_empty_columns(), f"Historical studies ({where})" if where else "Historical studies")
    if not analysis.is_plain:
        new = history.setting_cells(analysis, analysis.current, trial, NUMBERS)
        console.show(
            Table.of([new + _estimate_cells("Median", result.prediction, level)]), "Prediction for the new trial"
        )
    if analysis.coefficients:
        console.show(history.coefficient_table(result, level, NUMBERS), "Meta-regression, on the working scale")
    if analysis.strata:
        title = "Between-study sd of each stratum, on the working scale"
        console.show(history.strata_table(analysis, result, level, NUMBERS), title)
        return
    spreads = {"prior": result.heterogeneity_prior, "given the studies": result.heterogeneity}
    table = Table.of([("", stage), *model.summary(spread)] for stage, spread in spreads.items())
    console.show(table, "Between-study sd, on the working scale")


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
    console.show(_prior_table(model), "Prior")
    reduced = {arm.arm.name: arm for arm in model.trial.reduced}
    for arm, prior in _arm_priors(model):
        _show_studies(model, arm.name, _pooled(reduced[arm.name]), prior.meta_analyses)
    for name, nuisance in _nuisance_priors(model).items():
        _show_studies(
            model, name, Mixture(model.trial.reduced[0].shared_priors[named(name)]).walk(), nuisance.meta_analyses
        )
    _show_baseline(model)
    _show_sizes(model)
