"""The section Sensitivity."""

from collections.abc import Iterator

from borrowspec.presentation import words
from borrowspec.presentation.report.context import Context, Variables
from borrowspec.presentation.report.markup import Markup, math
from borrowspec.presentation.report.prose import claims, criterion_sentence, symbol_of, typeset
from borrowspec.presentation.report.sections.sensitivity.constants import varied_constant
from borrowspec.presentation.report.sections.sensitivity.maps import varied_pair
from borrowspec.presentation.report.sections.typeset import event_formula
from borrowspec.presentation.tables.sensitivity import at_ends
from borrowspec.presentation.words.phrases import label_name, phrase
from borrowspec.spec.tree import DeclaredMixture


def _claim_sentences(context: Context) -> Iterator[Markup]:
    """A bound that moves with a varied constant is given by its formula, and not by its planned value."""
    trial = context.trial
    plan = context.plan
    ends = []
    for constant, varied in (*plan.sensitivity.items(), *plan.sensitivity_map.items()):
        ends += at_ends(trial, constant, [trial.value(value) for value in varied.values])
    for index, (criterion, claim) in enumerate(zip(plan.main.success, claims(trial), strict=True)):
        if any(words.event_words(criterion.event, end) != words.event_words(criterion.event, trial) for end in ends):
            notation = context.derivation.notation
            claim = math(notation.latex(event_formula(criterion.event, plan.main, notation)))
        yield criterion_sentence(trial, index, claim)


def _meaning(context: Context, name: str) -> Markup | None:
    """What a constant is, if it is the weight of just one named component."""
    found = []
    for arm in context.plan.main.arms:
        mixtures = [part.body for part in arm.prior.walk() if isinstance(part.body, DeclaredMixture)]
        for component in (component for mixture in mixtures for component in mixture.components):
            if component.name and component.weight.is_Symbol and component.weight.name == name:
                where = f" in the {arm.name} arm" if arm.name else ""
                found.append(typeset(phrase("the weight of the component {}{}", label_name(component.name), where)))
    return found[0] if len(found) == 1 else None


def promised(context: Context) -> list[Variables]:
    """Each constant that will be varied once there are data."""
    varied = {**context.plan.sensitivity_map, **context.plan.sensitivity}
    return [
        {"symbol": symbol_of(name), "values": list(map(context.trial.value, constant.values))}
        for name, constant in varied.items()
    ]


def build(context: Context) -> Variables | None:
    plan = context.plan
    trial = context.trial
    if not (plan.sensitivity or plan.sensitivity_map):
        return None
    shared = {
        "claims": claims(trial),
        "claim_sentences": list(_claim_sentences(context)),
        "first_probability": words.first_probability(trial) if trial.success else None,
        "symbol": symbol_of(trial.analysis.parameter.name),
    }
    if not plan.main.scenarios:
        return {**shared, "promised": promised(context), "constants": [], "map": None}
    results = context.results
    return {
        **shared,
        "promised": [],
        "constants": [
            varied_constant(context, name, points) | {"meaning": _meaning(context, name)}
            for name, points in results.sensitivity.items()
        ],
        "map": varied_pair(context, results.sensitivity_map) if results.sensitivity_map else None,
    }
