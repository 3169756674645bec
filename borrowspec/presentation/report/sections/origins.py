"""Where a prior comes from: its structures, its rationale and sources, and its historical studies."""

from collections.abc import Iterable, Iterator
from functools import partial

import sympy as sp

from borrowspec.expressions.scales import IDENTITY
from borrowspec.expressions.symbols import SE, N, datum_name
from borrowspec.graph.derivation import Notation
from borrowspec.graph.derivation.terms import meta_analyses, step_name
from borrowspec.graph.pooling import HETEROGENEITY
from borrowspec.graph.reduction import ReducedArm
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.sample_sd import SAMPLE_SD
from borrowspec.presentation.diagnostics import worded_json
from borrowspec.presentation.numbers import MISSING
from borrowspec.presentation.report.context import Context, Variables
from borrowspec.presentation.report.figures.studies import forest_figure, heterogeneity_figure
from borrowspec.presentation.report.markup import Markup, code, emphasis, markup, math
from borrowspec.presentation.report.sections.typeset import step_of
from borrowspec.presentation.tables.table import Cells, Table
from borrowspec.presentation.words import capital, label
from borrowspec.results.priors import MetaAnalysisResult
from borrowspec.spec.plan import Arm
from borrowspec.spec.tree import DeclaredMixture, MetaAnalysis, Prior, Structure, StructureInput

_TITLES = {SE: "Standard error", N: "Size", SAMPLE_SD: "Sample SD"}
"""Of the data whose names in a spec are no words."""


def value_of(expression: sp.Expr, trial: Trial, context: Context) -> Markup:
    """As it is written, and its number if that is not the same."""
    latex = context.derivation.notation.latex(expression, "")
    if expression.is_Number or not expression.free_symbols <= trial.constants.keys():
        return math(latex)
    return math(f"{latex} = {context.numbers.typed(trial.value(expression)).tex}")


def _places(prior: Prior, path: tuple[str, ...] = ()) -> Iterator[tuple[str, Prior]]:
    """The prior and each component in it, after its path of names."""
    yield "/".join(path), prior
    if isinstance(prior.body, DeclaredMixture):
        for component in prior.body.components:
            yield from _places(component.prior, (*path, component.name) if component.name else path)
    elif isinstance(prior.body, Structure):
        yield from _places(prior.body.prior, path)


def _other_priors(arm: Arm, notation: Notation) -> dict[Markup, Prior | None]:
    """Those of everything but the arm's parameter, by words for what each is."""
    priors = {}
    for symbol, hyperparameter in arm.hyperparameters.items():
        priors[markup("the prior of {}", math(notation.latex(symbol)))] = hyperparameter.prior
    priors[markup("the prior of the intercept")] = arm.sampling.intercept
    for name, prior in arm.sampling.covariates.items():
        priors[markup("the prior of the coefficient of {}", emphasis(label(name)))] = prior
    for _, prior in _places(arm.prior):
        if isinstance(prior.body, MetaAnalysis):
            priors[markup("the prior of the studies’ mean")] = prior.body.mean
            priors[markup("the prior of the between-study standard deviation")] = prior.body.heterogeneity
    return priors


def _subjects(arm: Arm, notation: Notation) -> Iterator[tuple[str, Prior]]:
    """Every prior in the arm, each after words for what it is."""
    for path, prior in _places(arm.prior):
        yield markup("the component {}", emphasis(label(path))) if path else "the prior", prior
    for subject, other in _other_priors(arm, notation).items():
        if other:
            yield from ((subject, part) for part in other.walk())


def _input_row(given: StructureInput, trial: Trial, context: Context) -> list[str]:
    if given.choice:
        value: str = code(given.choice)
    else:
        value = "a prior, as above" if given.value is None else value_of(given.value, trial, context)
    return [code(given.name), given.description or "", value, "default" if given.is_default else "spec"]


def origins_of(arm: Arm, trial: Trial, context: Context) -> Variables:
    """The structures that an arm's priors use, and each rationale or source that they give."""
    return origins_among(_subjects(arm, context.derivation.notation), trial, context)


def origins_among(subjects: Iterable[tuple[str, Prior]], trial: Trial, context: Context) -> Variables:
    """The same for these priors, each after words for what it is."""
    structures = []
    reasons = []
    for subject, prior in subjects:
        if isinstance(prior.body, Structure):
            inputs = [_input_row(given, trial, context) for given in prior.body.inputs]
            structures.append({"subject": subject, "structure": prior.body, "inputs": inputs})
        if prior.rationale or prior.source:
            reasons.append((subject, prior.rationale, prior.source))
    return {"structures": structures, "reasons": list(dict.fromkeys(reasons))}


def _study_symbols(analysis: MetaAnalysis) -> list[sp.Symbol]:
    """The data to show of each study. Estimates have their sizes too, if every study states one."""
    likelihood = analysis.likelihood
    studies = [study for study in analysis.studies if study.data]
    if likelihood.is_normal and all(
        study.data.get(N, sp.nan).is_Integer and not study.n_is_implied for study in studies
    ):
        return [likelihood.outcome, N, likelihood.size]
    return [likelihood.outcome, likelihood.size]


def study_table(analysis: MetaAnalysis, trial: Trial, context: Context) -> Table:
    notation = context.derivation.notation
    titles = {}
    for symbol in _study_symbols(analysis):
        name = _TITLES.get(symbol, capital(label(datum_name(symbol))))
        titles[symbol] = markup("{} {}", name, math(notation.latex(notation.of_study(symbol))))
    any_excluded = any(study.excluded is not None for study in analysis.studies)
    rows = []
    for study in analysis.studies:
        cells: Cells = [("Study", study.name)]
        for symbol, title in titles.items():
            cells.append((title, context.numbers.typed(trial.value(study.data[symbol])) if study.data else MISSING))
        if any_excluded:
            cells.append(("Included", "yes" if study.excluded is None else markup("no: {}", study.excluded)))
        rows.append(cells)
    return Table.of(rows)


def _findings(trial: Trial, arm: int, index: int, result: MetaAnalysisResult | None) -> Variables:
    """What one meta-analysis gave. A prior that depends on the data has no result for it."""
    if result is None:
        return dict.fromkeys(("result", "unshrunken", "forest", "heterogeneity"))
    return {
        "result": worded_json(result),
        "unshrunken": any(study.observed and not study.shrunken for study in result.studies),
        "forest": partial(forest_figure, trial, arm, result),
        "heterogeneity": partial(heterogeneity_figure, trial, arm, index),
    }


def studies_of(position: int, arm: ReducedArm, context: Context) -> Iterator[Variables]:
    """One entry for each meta-analysis of the arm at this position."""
    prior = context.results.main.arms[arm.arm.name].prior
    results = dict(enumerate(prior.meta_analyses)) if prior else {}
    for index, (_, distribution) in enumerate(meta_analyses(arm)):
        scale = distribution.analysis.likelihood.scale
        yield {
            "step": step_of(context.derivation[step_name(f"studies/{index + 1}", arm)]),
            **vars(study_table(distribution.analysis, context.trial, context)),
            "scale": None if scale == IDENTITY else scale.name,
            "tau": math(context.derivation.notation.latex(HETEROGENEITY)),
            **_findings(context.trial, position, index, results.get(index)),
        }
