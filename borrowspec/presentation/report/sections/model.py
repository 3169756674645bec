"""The section Model: notation, likelihood, prior, decision rule and alternatives."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import sympy as sp

from borrowspec.analysis.derivation import Outline
from borrowspec.expressions.symbols import SE, N, X, named, positive, real
from borrowspec.graph.derivation import Notation
from borrowspec.graph.derivation.forms import applied
from borrowspec.graph.derivation.terms import LIKELIHOOD, meta_analyses, step_name
from borrowspec.graph.reduction import ReducedArm
from borrowspec.inference.trial import Trial
from borrowspec.presentation.report.context import Context
from borrowspec.presentation.report.figures.priors import drawn_components, prior_figure
from borrowspec.presentation.report.markup import Markup, code, joined, listing, markup, math
from borrowspec.presentation.report.prose import messages
from borrowspec.presentation.report.sections import summaries
from borrowspec.presentation.report.sections.origins import origins_of, studies_of, study_table
from borrowspec.presentation.report.sections.typeset import criteria_of, outline_in, step_of, typed
from borrowspec.presentation.words import label, parameter_words, why_no_prior
from borrowspec.results.serialise import Json
from borrowspec.spec.plan import Sampling


def value_of(expression: sp.Expr, trial: Trial, context: Context) -> Markup:
    """As it is written, and its number if that is not the same."""
    latex = context.derivation.notation.latex(expression, "")
    if expression.is_Number or not expression.free_symbols <= trial.constants.keys():
        return math(latex)
    return math(f"{latex} = {typed(trial.value(expression), context.numbers).tex}")


def _names(context: Context) -> list[list[str]]:
    """Each name that the spec defines, in the main model or in an alternative."""
    notation, rows = context.derivation.notation, dict[str, list[str]]()

    def add(name: str, kind: str, definition: str) -> None:
        rows.setdefault(name, [math(notation.latex(named(name))), code(name), kind, definition])

    for trial in (context.trial, *context.alternatives.values()):
        where = "" if trial is context.trial else " of an alternative"
        for symbol, value in trial.analysis.constants.items():
            add(symbol.name, f"constant{where}", value_of(value, trial, context))
        for symbol, hyper in (item for arm in trial.analysis.arms for item in arm.hyperparameters.items()):
            add(symbol.name, f"hyperparameter{where}", "has a prior" if hyper.prior else "estimated from the data")
    for name, derived in context.plan.main.derived.items():
        add(name, "derived quantity", math(notation.latex(derived.formula, substitutes=_own_parameter(notation))))
    return list(rows.values())


def _own_parameter(notation: Notation) -> dict[sp.Basic, sp.Basic]:
    return {X: notation.parameter} if notation.paired else {}


def _planned(sampling: Sampling, trial: Trial, context: Context) -> Markup:
    latex = context.derivation.notation.latex

    def size(symbol: sp.Symbol, formula: sp.Expr, value: sp.Expr) -> Markup:
        written = [latex(symbol), *[latex(formula)] * (not formula.is_Number)]
        return math(" = ".join([*dict.fromkeys(written), typed(trial.value(value), context.numbers).tex]))

    sizes = {symbol: size(symbol, value, value) for symbol, value in sampling.planned.items()}
    if sampling.sd is None:
        unit = sampling.unit or {"binomial": "patients", "logistic": "patients"}.get(sampling.key)
        return joined(filter(None, [listing(sizes.values()), unit]), " ")
    sd = sampling.sd if sampling.sd.is_Symbol else positive(r"\sigma")
    return markup(
        "{} {} and a standard deviation {} of one observation, so that {}",
        *(sizes[N], sampling.unit or "patients", size(sd, sampling.sd, sampling.sd)),
        size(SE, sd / sp.sqrt(N), sampling.planned[SE]),
    )


def _sizes(trial: Trial, context: Context) -> Iterator[Markup]:
    for arm in trial.analysis.arms:
        subject = f"{arm.name} arm" if arm.name else "trial"
        yield markup("The {} is planned with {}.", subject, _planned(arm.sampling, trial, context))


def _study_tables(trial: Trial, context: Context) -> list[Json]:
    return [
        study_table(distribution.analysis, trial, context)
        for arm in trial.derived
        for _, distribution in meta_analyses(arm)
    ]


def _prior_table(arm: ReducedArm, context: Context) -> Json | None:
    prior, numbers = summaries.arm_part(context.analysis, arm.arm)["prior"], context.numbers
    if prior is None:
        return None
    header = summaries.summary_header(context.trial.level, numbers)
    lacking = summaries.lacks_moments(prior, *prior["components"].values())
    if not prior["components"]:
        return {"header": header, "rows": [summaries.summary_cells(prior, numbers)], "lacking": lacking}
    rows = [
        [label(name), typed(own["weight"], numbers), *summaries.summary_cells(own, numbers)]
        for name, own in prior["components"].items()
    ]
    whole = [Markup("**whole prior**"), numbers.given(1), *summaries.summary_cells(prior, numbers)]
    return {"header": ["Component", "Weight", *header], "rows": [*rows, whole], "lacking": lacking}


def _arm(index: int, arm: ReducedArm, context: Context) -> Json:
    is_improper = context.trial.arms[index].is_improper
    return {
        "name": arm.arm.name,
        "step": step_of(context.derivation[step_name("prior", arm)]),
        "summary": None if is_improper else _prior_table(arm, context),
        "improper": is_improper,
        "studies": studies_of(index, arm, context),
        **origins_of(arm.arm, partial(value_of, trial=context.trial, context=context), context.derivation.notation),
    }


def _induced(context: Context) -> Json | None:
    prior, analysis = context.analysis["prior"], context.plan.main
    if why_no_prior(context.trial.arms):
        return None
    found = list(summaries.quantities(analysis, context.derivation.notation, prior, prior.get("derived", {})))
    if not (found := found if analysis.parameter.contrast else found[1:]):
        return None
    return {
        "header": ["Quantity", *summaries.summary_header(context.trial.level, context.numbers)],
        "rows": [[name, *summaries.summary_cells(summary, context.numbers)] for name, summary in found],
        "lacking": summaries.lacks_moments(*(summary for _, summary in found)),
    }


def _alternatives(outline: Outline, context: Context) -> Iterator[Json]:
    main, notation = context.trial, context.derivation.notation
    for name, trial in context.alternatives.items():
        constants = [
            markup("{} = {}", math(notation.latex(symbol)), value_of(value, trial, context))
            for symbol, value in trial.analysis.constants.items()
            if main.analysis.constants.get(symbol) != value
        ]
        sizes = list(_sizes(trial, context))
        yield {
            "name": name,
            "description": trial.analysis.description != main.analysis.description and trial.analysis.description,
            "constants": constants,
            "sizes": [] if sizes == list(_sizes(main, context)) else sizes,
            "steps": [step_of(step) for step in outline.statement_of(name)],
            "further": [step_of(step) for step in outline.completion_of(name)],
            "studies": [own for own in _study_tables(trial, context) if own not in _study_tables(main, context)],
            "reasons": [
                origins_of(own.arm, partial(value_of, trial=trial, context=context), notation)
                for own, old in zip(trial.derived, main.derived, strict=True)
                if own.arm.prior.at != old.arm.prior.at
            ],
        }


def build(context: Context) -> dict[str, Any]:
    derivation, analysis = context.derivation, context.plan.main
    notation, outline = derivation.notation, outline_in(context)
    before, _, after = parameter_words(analysis).partition(f" is {analysis.parameter.name}")
    return {
        "parameter": markup("{} is {}{}", before, math(notation.latex(notation.parameter)), after),
        "density": math(notation.latex(applied("p", real(r"\cdot")))),
        "likelihood_letter": math(notation.latex(real(LIKELIHOOD.latex))),
        "names": _names(context),
        "glossary": step_of(outline.glossary),
        "likelihood": step_of(derivation["likelihood"]),
        "sizes": list(_sizes(context.trial, context)),
        "arms": [_arm(index, arm, context) for index, arm in enumerate(context.trial.derived)],
        "induced": _induced(context),
        "prior_figure": partial(prior_figure, context.trial),
        "mixed": any(map(drawn_components, context.trial.derived)),
        "why_no_prior": why_no_prior(context.trial.arms),
        "missing": messages(context.analysis, lambda code: code in summaries.NO_NUMBER),
        "success": criteria_of(analysis.success, context),
        "futility": criteria_of(analysis.futility, context),
        "alternatives": list(_alternatives(outline, context)),
    }
