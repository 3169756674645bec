"""Where a prior comes from: its structures, its rationale and sources, and its historical studies."""

from collections.abc import Callable, Iterator
from functools import partial

import sympy as sp

from borrowspec.expressions.scales import IDENTITY
from borrowspec.expressions.symbols import ESTIMATE, EVENTS, EXPOSURE, SE, N
from borrowspec.graph.derivation import Notation
from borrowspec.graph.derivation.terms import meta_analyses, step_name
from borrowspec.graph.pooling import HETEROGENEITY
from borrowspec.graph.reduction import ReducedArm
from borrowspec.inference.trial import Trial
from borrowspec.presentation.report.context import Context
from borrowspec.presentation.report.figures.studies import forest_figure, heterogeneity_figure
from borrowspec.presentation.report.markup import code, emphasis, markup, math
from borrowspec.presentation.report.sections.summaries import arm_part
from borrowspec.presentation.report.sections.typeset import step_of, typed
from borrowspec.presentation.words import label
from borrowspec.results.serialise import Json
from borrowspec.spec.plan import Arm
from borrowspec.spec.tree import DeclaredMixture, MetaAnalysis, Prior, Structure, StructureInput

_COLUMNS = {ESTIMATE: "Estimate", EVENTS: "Events", SE: "Standard error", N: "Size", EXPOSURE: "Exposure"}


def _places(prior: Prior, path: tuple[str, ...] = ()) -> Iterator[tuple[str, Prior]]:
    yield "/".join(path), prior
    match body := prior.body:
        case DeclaredMixture():
            for component in body.components:
                yield from _places(component.prior, (*path, component.name) if component.name else path)
        case Structure():
            yield from _places(body.prior, path)


def _subjects(arm: Arm, notation: Notation) -> Iterator[tuple[str, Prior]]:
    """Every prior in the arm, each with words for what it is."""
    others = {markup("the prior of {}", math(notation.latex(s))): own.prior for s, own in arm.hyperparameters.items()}
    others[markup("the prior of the intercept")] = arm.sampling.intercept
    others |= {
        markup("the prior of the coefficient of {}", emphasis(label(name))): prior
        for name, prior in arm.sampling.covariates.items()
    }
    for path, prior in _places(arm.prior):
        yield markup("the component {}", emphasis(label(path))) if path else "the prior", prior
        if isinstance(body := prior.body, MetaAnalysis):
            others[markup("the prior of the studies’ mean")] = body.mean
            others[markup("the prior of the between-study standard deviation")] = body.heterogeneity
    yield from ((subject, own) for subject, prior in others.items() if prior for own in prior.walk())


def origins_of(arm: Arm, value_of: Callable[[sp.Expr], str], notation: Notation) -> Json:
    def row(own: StructureInput) -> list[str]:
        value = "a prior, as above" if own.value is None else value_of(own.value)
        return [code(own.name), own.description or "", value, "default" if own.is_default else "spec"]

    subjects = list(_subjects(arm, notation))
    structures = [
        {"subject": subject, "structure": prior.body, "inputs": [row(own) for own in prior.body.inputs]}
        for subject, prior in subjects
        if isinstance(prior.body, Structure)
    ]
    reasons = {(subject, prior.rationale, prior.source): None for subject, prior in subjects}
    return {"structures": structures, "reasons": [reason for reason in reasons if any(reason[1:])]}


def study_table(analysis: MetaAnalysis, trial: Trial, context: Context) -> Json:
    symbols, latex = [analysis.likelihood.outcome, analysis.likelihood.size], context.derivation.notation.latex
    sized = (
        study.data.get(N, sp.nan).is_Integer and not study.n_is_implied for study in analysis.studies if study.data
    )
    if SE in symbols and all(sized):
        symbols.insert(1, N)
    excluding = any(study.excluded is not None for study in analysis.studies)
    rows = [
        [
            study.name,
            *(typed(trial.value(study.data[symbol]), context.numbers) if study.data else None for symbol in symbols),
            *["yes" if study.excluded is None else markup("no: {}", study.excluded)] * excluding,
        ]
        for study in analysis.studies
    ]
    columns = (
        markup("{} {}", _COLUMNS[symbol], math(latex(context.derivation.notation.of_study(symbol))))
        for symbol in symbols
    )
    return {"header": ["Study", *columns, *["Included"] * excluding], "rows": rows}


def studies_of(index: int, arm: ReducedArm, context: Context) -> list[Json]:
    """One entry for each meta-analysis. A prior that depends on the data has no results for it."""
    results = (arm_part(context.analysis, arm.arm)["prior"] or {}).get("meta_analyses", [])
    entries = []
    for i, (_, distribution) in enumerate(meta_analyses(arm)):
        result = results[i] if i < len(results) else None
        entries.append(
            {
                "step": step_of(context.derivation[step_name(f"studies/{i + 1}", arm)]),
                **study_table(distribution.analysis, context.trial, context),
                "result": result,
                "scale": None
                if distribution.analysis.likelihood.scale == IDENTITY
                else distribution.analysis.likelihood.scale.name,
                "unshrunken": result and any(own["observed"] and not own["shrunken"] for own in result["studies"]),
                "tau": math(context.derivation.notation.latex(HETEROGENEITY)),
                "forest": result and partial(forest_figure, context.trial, index, i, result),
                "heterogeneity": result and partial(heterogeneity_figure, context.trial, index, i),
            }
        )
    return entries
