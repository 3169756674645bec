"""Where a prior comes from: its structures, its rationale and its sources."""

from collections.abc import Iterable, Iterator

import sympy as sp

from borrowspec.graph.derivation import Notation
from borrowspec.inference.trial import Trial
from borrowspec.presentation.report.context import Context, Variables
from borrowspec.presentation.report.markup import Markup, code, emphasis, markup, math
from borrowspec.presentation.words import label
from borrowspec.spec.planned_arms import Arm
from borrowspec.spec.tree import DeclaredMixture, MetaAnalysis, Prior, Structure, StructureInput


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
            for name, slope in prior.body.coefficients.items():
                priors[markup("the prior of the studies’ coefficient of {}", emphasis(label(name)))] = slope
            sds = {markup(" in {}", emphasis(name)): sd for name, sd in prior.body.strata.items()}
            for where, sd in sds.items() or [(Markup(), prior.body.heterogeneity)]:
                priors[markup("the prior of the between-study standard deviation{}", where)] = sd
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
