"""The designs that are compared, and what the summary and the section on the design both say of them."""

from collections.abc import Iterator, Mapping

from borrowspec.inference.comparator import NO_BORROWING
from borrowspec.presentation import words
from borrowspec.presentation.numbers import Numbers
from borrowspec.presentation.report.markup import Markup, joined, listing, markup
from borrowspec.presentation.report.prose import symbol_of, typeset
from borrowspec.presentation.report.sections.design.designs import MAIN, PLAIN, ComparedDesign, alternative_titles
from borrowspec.presentation.report.sections.design.sentences import peak_words
from borrowspec.presentation.report.sections.protocols.context import ProtocolContext
from borrowspec.presentation.tables.glance import exceeds
from borrowspec.presentation.tables.protocols.design import Performance, truth_words
from borrowspec.presentation.tables.protocols.glance import error_caveats, errors_by_truth
from borrowspec.presentation.words.protocols import nouns
from borrowspec.presentation.words.simulation import simulated_words
from borrowspec.presentation.words.targets import shared_threshold_words
from borrowspec.results.design import Characteristics
from borrowspec.results.protocols.design import ProtocolDesign
from borrowspec.results.simulated import Simulated

ALONE = "Alone"
FAMILYWISE = "familywise error"
_IN_A_SENTENCE = {MAIN: "this design", ALONE: "each group alone", PLAIN: "the design without borrowing"}
Designs = Mapping[str, Performance]


def plain_title(context: ProtocolContext) -> str:
    return ALONE if context.vocabulary["without"] == "alone" else PLAIN


def designs_of(context: ProtocolContext, design: ProtocolDesign) -> dict[str, Performance]:
    """By title: the main design, then any comparator, then the other alternatives."""
    designs = {MAIN: Performance(context.trial, design.main)}
    if design.comparator and not context.is_own_comparator:
        trial = context.alternatives.get(NO_BORROWING, context.trial)
        designs[plain_title(context)] = Performance(trial, design.comparator.characteristics)
    for name, title in alternative_titles(design.alternatives, plain_title(context)).items():
        designs[title] = Performance(context.alternatives[name], design.alternatives[name])
    return designs


def as_ordinary(designs: Designs, name: str | None = None) -> dict[str, ComparedDesign]:
    """With the worst case and the design priors of the whole trial, and the boundaries of the substudy `name`."""
    ordinary = {}
    for title, design in designs.items():
        result = design.result
        rule = {**result.comparisons, **result.groups}.get(name or "")
        if name is None or rule:
            characteristics = Characteristics(
                (),
                rule.boundary if rule else None,
                result.assurance,
                result.design_priors,
                result.worst_case,
                rule.looks if rule else (),
                trials=result.trials,
            )
            ordinary[title] = ComparedDesign(
                design.trial.substudies[name] if name else design.trial.first, characteristics
            )
    return ordinary


def _place(design: Performance, index: int, numbers: Numbers) -> Markup:
    truth = typeset(truth_words(design.result.points[index].truth, design.trial, numbers))
    return markup("truth {} ({})", index + 1, truth)


def error_words(design: Performance, numbers: Numbers) -> Iterator[Markup]:
    """Sentences on where the familywise error is largest, and on where it was not computed."""
    first, worst, errors = design.trial.first, design.result.worst_case, errors_by_truth(design)
    highest = max(errors, key=errors.__getitem__, default=None)
    if worst:
        yield peak_words(worst, first, numbers, FAMILYWISE)
        if unknown := [symbol_of(symbol.name) for symbol in first.analysis.nuisance]:
            yield markup("The search tried only the truths’ own values of {}.", joined(unknown, " and "))
        if highest is not None and exceeds(errors[highest], worst):
            place = _place(design, highest, numbers)
            yield markup("Outside that search, at {}, it is higher: {}.", place, numbers.prob(errors[highest]))
    elif highest is not None:
        subject = "The familywise error" if len(errors) == 1 else "The largest familywise error among the truths"
        yield markup("{} is {}, at {}.", subject, numbers.prob(errors[highest]), _place(design, highest, numbers))
    yield from map(typeset, error_caveats(design, numbers))


def threshold_caution(designs: Designs, context: ProtocolContext) -> Markup | None:
    plain = designs.get(plain_title(context))
    caution = shared_threshold_words(context.trial.first, plain.trial.first) if plain else None
    return typeset(caution) if caution else None


def simulates_priors(design: ProtocolDesign) -> bool:
    """Whether any probability under a design prior is simulated, as it can be where those at a truth are not."""
    results = [
        design.main,
        *design.alternatives.values(),
        *([design.comparator.characteristics] if design.comparator else []),
    ]
    return any(prior.standard_error for result in results for prior in result.design_priors.values())


def simulation_words(designs: Designs) -> list[Markup]:
    """Sentences on which numbers are simulated, and last on their standard errors. None may be."""
    names = {title: _IN_A_SENTENCE.get(title, f"the alternative {words.lowered(title)}") for title in designs}
    simulated = {names[title]: each.result for title, each in as_ordinary(designs).items() if each.result.trials}
    if not simulated:
        return []
    opening, *errors = map(typeset, simulated_words(simulated, owned=len(simulated) < len(designs)))
    sentences = [opening]
    points = (own for design in designs.values() for point in design.result.points for own in point.substudies.values())
    if not any(isinstance(value, Simulated) for own in points for value in own.metrics.values()):
        sentences.append(markup("Each {}’s own numbers are not simulated.", nouns(designs[MAIN].trial)[0]))
    if exact := [name for name in names.values() if name not in simulated]:
        sentences.append(markup("Those of {} are summed or integrated.", listing(exact)))
    worst = designs[MAIN].result.worst_case
    if worst and worst.standard_error is None and designs[MAIN].result.trials:
        sentences.append(Markup("The worst case is not simulated."))
    return [*sentences, *errors]
