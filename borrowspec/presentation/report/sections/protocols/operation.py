"""The designs that are compared, and what the summary and the section on the design both say of them."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from borrowspec.inference.comparator import NO_BORROWING
from borrowspec.inference.looks import plans_information
from borrowspec.presentation import words
from borrowspec.presentation.numbers import MISSING, Numbers
from borrowspec.presentation.report.markup import Markup, emphasis, joined, listing, markup
from borrowspec.presentation.report.prose import symbol_of, typeset
from borrowspec.presentation.report.sections.design.designs import MAIN, PLAIN, ComparedDesign, alternative_titles
from borrowspec.presentation.report.sections.design.sentences import exceeds, peak_words, worst_value
from borrowspec.presentation.report.sections.protocols.context import ProtocolContext
from borrowspec.presentation.tables.looks import expected_size_cell, expected_size_unit, stops_for
from borrowspec.presentation.tables.protocols.design import ERROR, POWER, Performance, spanned, truth_words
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
    if design.comparator:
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


def _errors(design: Performance, obeyed: bool = False) -> dict[int, float]:
    """The familywise error at each possible truth that has a null substudy, by its index."""
    errors = {index: design.familywise_error(index, obeyed) for index in range(len(design.result.points))}
    return {index: error for index, error in errors.items() if error is not None}


def _all_null(design: Performance) -> list[float]:
    return [error for index, error in _errors(design).items() if set(design.meanings[index].values()) == {ERROR}]


def _own_successes(design: Performance, meaning: str) -> Iterator[float | None]:
    for index, meanings in enumerate(design.meanings):
        yield from (design.success(index, name) for name in meanings if meanings[name] == meaning)


def _range(values: Iterable[float | None], cell: Callable[[float], str]) -> str:
    cells = [cell(value) for value in values if value is not None]
    return spanned(cells) if cells else MISSING


def headlines(design: Performance, numbers: Numbers) -> dict[str, str]:
    """The numbers that matter most, by their titles. Each is the range over the truths to which it applies."""
    noun, first = nouns(design.trial)[0], design.trial.first
    points, worst = design.result.points, design.result.worst_case
    indices = range(len(points))
    all_null = _all_null(design)
    mixed = [error for index, error in _errors(design).items() if len(set(design.meanings[index].values())) > 1]
    cells = {
        "Familywise error in the worst case": worst_value(worst, numbers) if worst else MISSING,
        f"Familywise error with every {noun} null": _range(all_null, numbers.prob),
        f"Familywise error with some {noun}s null": _range(mixed, numbers.prob),
        f"Type I error of one {noun}": _range(_own_successes(design, ERROR), numbers.prob),
        f"Power: some {noun} with a real effect succeeds": _range(map(design.power, indices), numbers.prob),
        f"Power of one {noun}": _range(_own_successes(design, POWER), numbers.prob),
    }
    if not design.tests_a_null:
        cells[f"Probability that any {noun} succeeds"] = _range((p.metrics["success"] for p in points), numbers.prob)
    if first.analysis.looks:
        unit = "share of the information" if plans_information(first) else expected_size_unit(first)
        sizes = (point.metrics["expected_size"] for point in points)
        cells[f"Expected size ({unit})"] = _range(sizes, lambda size: expected_size_cell(size, first))
    for name, value in design.result.assurance.items():
        cells[markup("Assurance under the design prior {}", emphasis(words.label(name)))] = numbers.prob(value)
    return cells


def _place(design: Performance, index: int, numbers: Numbers) -> Markup:
    truth = typeset(truth_words(design.result.points[index].truth, design.trial, numbers))
    return markup("truth {} ({})", index + 1, truth)


def error_words(design: Performance, numbers: Numbers) -> Iterator[Markup]:
    """Sentences on where the familywise error is largest, and on where it was not computed."""
    first, worst, errors = design.trial.first, design.result.worst_case, _errors(design)
    highest = max(errors, key=errors.__getitem__, default=None)
    if worst:
        yield peak_words(worst, first, numbers, FAMILYWISE)
        if unknown := [symbol_of(symbol.name) for symbol in first.analysis.nuisance]:
            yield markup("Only the values that the truths give {} were searched.", joined(unknown, " and "))
        if highest is not None and exceeds(errors[highest], worst):
            place = _place(design, highest, numbers)
            yield markup("Outside that search, at {}, it is higher: {}.", place, numbers.prob(errors[highest]))
    elif highest is not None:
        subject = "The familywise error" if len(errors) == 1 else "The largest familywise error among the truths"
        yield markup("{} is {}, at {}.", subject, numbers.prob(errors[highest]), _place(design, highest, numbers))
    elif design.tests_a_null:
        yield markup(
            "No possible truth of the design has a null {}, so no error rate is shown.", nouns(design.trial)[0]
        )
    if not design.trial.protocol.has_control:
        yield Markup("There is no worst case for groups, so no truth here bounds the error.")
    if not design.trial.protocol.has_control and first.analysis.arms[0].hyperparameters:
        yield Markup(
            "The error under a mixed truth can exceed that with every group null, because a null group can borrow "
            "from groups in which the treatment works."
        )
    if design.trial.protocol.has_control and errors and not worst:
        yield Markup(
            "Its worst case over the control’s value was not searched for (`design.worst_case`), and may be higher."
        )
    if (worst or errors) and stops_for(first, "futility"):
        if design.ignores_futility:
            yield Markup("Futility does not bind, so the error rates are those of a trial that never stops for it.")
        else:
            yield Markup("Futility binds: the error rates can be higher if a stop for futility is overruled.")
    if errors and design.stops_can_raise_errors:
        obeyed = max(_errors(design, obeyed=True).values())
        pattern = (
            "Obeying a stop changes the data that the other {} see, and can raise their errors; "
            "the largest familywise error among the truths is then {}."
        )
        yield markup(pattern, nouns(design.trial)[1], numbers.prob(obeyed))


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
