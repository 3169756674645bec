"""The section Model: notation, likelihood, prior, decision rule and alternatives."""

from collections.abc import Iterator
from functools import partial

import sympy as sp

from borrowspec.analysis.derivation import StepOutline
from borrowspec.expressions.symbols import SE, N, X, named, positive, real
from borrowspec.graph.derivation.forms import applied
from borrowspec.graph.derivation.terms import LIKELIHOOD, meta_analyses, step_name
from borrowspec.graph.reduction import ReducedArm
from borrowspec.inference.trial import Trial
from borrowspec.presentation import words
from borrowspec.presentation.numbers import given
from borrowspec.presentation.report.context import Context, Variables
from borrowspec.presentation.report.figures.priors import drawn_components, prior_figure
from borrowspec.presentation.report.markup import Markup, code, listing, markup, math
from borrowspec.presentation.report.prose import messages
from borrowspec.presentation.report.sections.elicited import elicited_priors
from borrowspec.presentation.report.sections.looks import planned_looks, schedule_table
from borrowspec.presentation.report.sections.nuisance import nuisance_priors
from borrowspec.presentation.report.sections.origins import origins_of, value_of
from borrowspec.presentation.report.sections.studies import studies_of, study_table
from borrowspec.presentation.report.sections.summaries import (
    NO_NUMBER,
    derived_quantities,
    lacks_moments,
    quantities,
    quantity_table,
)
from borrowspec.presentation.report.sections.survival import baseline_prior, expected_events
from borrowspec.presentation.report.sections.typeset import criteria_of, outline_in, step_of
from borrowspec.presentation.tables.summaries import told_cells
from borrowspec.presentation.tables.table import Cells, Table
from borrowspec.results.priors import PriorSummary
from borrowspec.spec.plan import Analysis
from borrowspec.spec.planned_arms import Arm
from borrowspec.spec.planned_rules import DeclaredMean, LookRule
from borrowspec.spec.tree import MetaAnalysis


def _definitions(context: Context) -> Iterator[tuple[str, str, str]]:
    """The name, the kind and the value of whatever the spec defines, in the main model or in an alternative."""
    notation = context.derivation.notation
    for trial in (context.trial, *context.alternatives.values()):
        where = "" if trial is context.trial else " of an alternative"
        for symbol, value in trial.analysis.constants.items():
            yield symbol.name, f"constant{where}", value_of(value, trial, context)
        for symbol in trial.analysis.nuisance:
            yield symbol.name, f"nuisance parameter{where}", "has a prior"
        for arm in (*trial.analysis.arms, *trial.analysis.arms[0].hazards):
            for symbol, hyperparameter in arm.hyperparameters.items():
                source = "has a prior" if hyperparameter.prior else "estimated from the data"
                yield symbol.name, f"hyperparameter{where}", source
    substitutes = {X: notation.parameter} if notation.paired else {}
    for name, derived in context.plan.main.derived.items():
        yield name, "derived quantity", math(notation.latex(derived.formula, substitutes=substitutes))


def _names(context: Context) -> list[list[str]]:
    """A row for each name, where it is first defined."""
    rows: dict[str, list[str]] = {}
    for name, kind, definition in _definitions(context):
        rows.setdefault(name, [math(context.derivation.notation.latex(named(name))), code(name), kind, definition])
    return list(rows.values())


def planned_sizes(arm: Arm, trial: Trial, context: Context) -> Markup:
    """The arm's planned sizes, as words that follow "planned with"."""
    sampling = arm.sampling
    latex = context.derivation.notation.latex

    def equation(symbol: sp.Symbol, formula: sp.Expr, value: sp.Expr) -> Markup:
        sides = [latex(symbol)] if formula.is_Number else [latex(symbol), latex(formula)]
        return math(" = ".join([*dict.fromkeys(sides), context.numbers.typed(trial.value(value)).tex]))

    sizes = {symbol: equation(symbol, value, value) for symbol, value in sampling.planned.items()}
    if not words.has_planned_count(arm):
        return listing(sizes.values())
    if sampling.group_likelihood.is_survival:
        return markup("{} patients", listing(sizes.values()))
    if sampling.sd is None:
        return markup("{} {}", listing(sizes.values()), words.unit_of(arm))
    sd = sampling.sd if sampling.sd.is_Symbol else positive(r"\sigma")
    return markup(
        "{} {} and a standard deviation {} of one observation, so that {}",
        sizes[N],
        words.unit_of(arm),
        equation(sd, sampling.sd, sampling.sd),
        equation(SE, sd / sp.sqrt(N), sampling.planned[SE]),
    )


def _sizes(trial: Trial, context: Context) -> list[Markup]:
    """A sentence for each arm that has a planned size."""
    return [
        markup(
            "The {} is planned with {}.", f"{arm.name} arm" if arm.name else "trial", planned_sizes(arm, trial, context)
        )
        for arm in trial.analysis.arms
        if arm.sampling.planned
    ]


def study_tables(trial: Trial, context: Context) -> Iterator[Table]:
    for arm in trial.reduced:
        for _, distribution in meta_analyses(arm):
            yield study_table(distribution.analysis, trial, context)
    for declared in trial.analysis.nuisance.values():
        bodies = [part.body for part in declared.prior.walk()] if declared.prior else []
        yield from (study_table(body, trial, context) for body in bodies if isinstance(body, MetaAnalysis))


def _prior_table(prior: PriorSummary, context: Context) -> Variables:
    """A row for each component, and one for the whole."""
    numbers = context.numbers
    level, told = context.trial.level, words.arm_telling(context.plan.main)
    rows: list[Cells] = []
    for name, component in prior.components.items():
        names = [("Component", words.label(name)), ("Weight", numbers.typed(component.weight))]
        rows.append([*names, *told_cells(component, told, level, numbers)])
    whole: Cells = [("Component", Markup("**whole prior**")), ("Weight", given(1))] if rows else []
    rows.append(whole + told_cells(prior, told, level, numbers))
    return {**vars(Table.of(rows)), "lacking": lacks_moments([prior, *prior.components.values()])}


def arm_prior(position: int, arm: ReducedArm, context: Context) -> Variables:
    is_improper = context.trial.arms[position].is_improper
    prior = context.results.main.arms[arm.arm.name].prior
    return {
        "name": arm.arm.name,
        "title": f"Prior of the {arm.arm.name} arm" if arm.arm.name else "Prior",
        "subject": f"The {arm.arm.name} arm’s prior" if arm.arm.name else "The prior",
        "step": step_of(context.derivation[step_name("prior", arm)]),
        "summary": _prior_table(prior, context) if prior and context.trial.arm_priors[position] else None,
        "improper": is_improper,
        "averaged_over": [math(context.derivation.notation.latex(symbol)) for symbol in arm.shared_in_prior],
        "studies": list(studies_of(position, arm, context)),
        **origins_of(arm.arm, context.trial, context),
    }


def _induced(context: Context) -> Variables | None:
    """The priors that follow from those stated: of a contrast or a derived quantity. None without any."""
    prior = context.results.main.prior
    if prior is None or words.why_no_prior(context.trial.arms):
        return None
    analysis, notation = context.plan.main, context.derivation.notation
    if analysis.parameter.contrast:
        induced = quantities(analysis, notation, prior, prior.derived)
    else:
        induced = derived_quantities(analysis, notation, prior.derived)
    if not induced:
        return None
    return {**vars(quantity_table(induced, context)), "lacking": lacks_moments(summary for _, summary in induced)}


def _alternative(name: str, outline: StepOutline, context: Context) -> Variables:
    """Whatever an alternative has that the main model has not."""
    main = context.trial
    trial = context.alternatives[name]
    constants = [
        markup("{} = {}", math(context.derivation.notation.latex(symbol)), value_of(value, trial, context))
        for symbol, value in trial.analysis.constants.items()
        if main.analysis.constants.get(symbol) != value
    ]
    sizes = _sizes(trial, context)
    looks = context.results.alternatives[name].inputs.looks
    main_studies = list(study_tables(main, context))
    return {
        "name": name,
        "description": None if trial.analysis.description == main.analysis.description else trial.analysis.description,
        "constants": constants,
        "sizes": [] if sizes == _sizes(main, context) else sizes,
        "looks": None if looks == context.results.main.inputs.looks else schedule_table(looks, trial, context.numbers),
        "steps": [step_of(step) for step in outline.statement_of(name)],
        "further": [step_of(step) for step in outline.completion_of(name)],
        "studies": [table for table in study_tables(trial, context) if table not in main_studies],
        "reasons": [
            origins_of(arm, trial, context)
            for arm, main_arm in zip(trial.analysis.arms, main.analysis.arms, strict=True)
            if arm.prior.at != main_arm.prior.at
        ],
    }


def _every_rule(analysis: Analysis) -> Iterator[LookRule]:
    yield from analysis.success + analysis.futility
    for look in analysis.looks:
        yield from look.success + look.futility


def statement(context: Context, outline: StepOutline) -> Variables:
    """The notation, the likelihood and the final rule, which are the same in every substudy of a trial."""
    notation = context.derivation.notation
    analysis = context.plan.main
    before, _, after = words.parameter_words(analysis).parts
    return {
        "parameter": markup("{}{}{}", before, math(notation.latex(notation.parameter)), after),
        "ratio_symbol": math(notation.latex(named(context.told.symbol))),
        "ratio_formula": math(notation.latex(sp.exp(notation.parameter))),
        "log_symbol": math(notation.latex(notation.parameter)),
        "density": math(notation.latex(applied("p", real(r"\cdot")))),
        "likelihood_letter": math(notation.latex(real(LIKELIHOOD.latex))),
        "names": _names(context),
        "glossary": step_of(outline.glossary),
        "likelihood": step_of(context.derivation["likelihood"]),
        "missing": messages(context.results.main.diagnostics, lambda code: code in NO_NUMBER),
        "success": criteria_of(analysis.success, context),
        "futility": criteria_of(analysis.futility, context),
        "has_mean": any(isinstance(rule, DeclaredMean) for rule in _every_rule(analysis)),
    }


def build(context: Context) -> Variables:
    outline = outline_in(context)
    return {
        **statement(context, outline),
        "sizes": _sizes(context.trial, context),
        "arms": [arm_prior(position, arm, context) for position, arm in enumerate(context.trial.reduced)],
        "baseline": baseline_prior(context),
        "expected_events": expected_events(context),
        "nuisance": nuisance_priors(context),
        "elicited": elicited_priors(context),
        "induced": _induced(context),
        "prior_figure": partial(prior_figure, context.trial),
        "mixed": any(map(drawn_components, context.trial.reduced)),
        "why_no_prior": words.why_no_prior(context.trial.arms),
        "looks": planned_looks(context),
        "alternatives": [_alternative(name, outline, context) for name in context.alternatives],
    }
