"""The rows of the table at a glance, for several arms and for groups. Each spans the truths to which it applies."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from borrowspec.inference.looks import plans_information
from borrowspec.presentation.numbers import MISSING, Numbers
from borrowspec.presentation.tables.glance import Headline, chance_cell, exceeds, worst_headline, worst_notes
from borrowspec.presentation.tables.looks import expected_size_cell, expected_size_unit, stops_for
from borrowspec.presentation.tables.protocols.design import ERROR, POWER, Performance, spanned, truth_words
from borrowspec.presentation.words.phrases import as_typed, label_name, list_phrases, phrase
from borrowspec.presentation.words.protocols import nouns

_MOST_NAMED = 5
"""More truths than this are counted, and not listed."""

Found = Callable[[Performance, int], Iterable[float | None]]
"""The values that a row has under one design, at the truth with this index."""


def _place(indices: Sequence[int]) -> str:
    if len(indices) > 3 and indices[-1] - indices[0] == len(indices) - 1:
        return f"truths {indices[0] + 1} to {indices[-1] + 1}"
    if len(indices) > _MOST_NAMED:
        return f"{len(indices)} truths"
    return phrase("truths {}" if indices[1:] else "truth {}", list_phrases(str(index + 1) for index in indices))


def truth_list(design: Performance, numbers: Numbers) -> list[str]:
    """A sentence for each truth, by its number."""
    truths = (truth_words(point.truth, design.trial, numbers) for point in design.result.points)
    return [phrase("Truth {}: {}.", str(number), truth) for number, truth in enumerate(truths, 1)]


def _errors_where(is_mixed: bool) -> Found:
    """The familywise error, where every substudy is null or where only some are."""
    return lambda design, index: (
        [design.familywise_error(index)] if (len(set(design.meanings[index].values())) > 1) == is_mixed else []
    )


def _own_successes(meaning: str) -> Found:
    return lambda design, index: [
        design.success(index, name) for name, own in design.meanings[index].items() if own == meaning
    ]


def _metric(name: str) -> Found:
    return lambda design, index: [design.result.points[index].metrics[name]]


def _spanning(
    title: str, found: Found, designs: Sequence[Performance], cell: Callable[[float], str]
) -> Iterator[Headline]:
    """The row, unless it applies at no truth."""
    values = []
    for design in designs:
        at_truths = [[x for x in found(design, index) if x is not None] for index in range(len(design.result.points))]
        values.append(at_truths)
    if indices := [index for index, at_truth in enumerate(values[0]) if at_truth]:
        cells = [[cell(x) for at_truth in of_design for x in at_truth] for of_design in values]
        yield Headline(title, _place(indices), [spanned(x) if x else MISSING for x in cells])


def protocol_headlines(designs: Sequence[Performance], numbers: Numbers) -> Iterator[Headline]:
    """`designs` are the main one, and then any comparator."""
    main = designs[0]
    noun, first = nouns(main.trial)[0], main.trial.first
    if main.result.worst_case:
        found = [design.result.worst_case for design in designs]
        yield worst_headline("Familywise error, worst case", found, first, numbers)
    chances: dict[str, Found] = {
        "Familywise error, all null": _errors_where(is_mixed=False),
        "Familywise error, some null": _errors_where(is_mixed=True),
        f"Type I error of one {noun}": _own_successes(ERROR),
        "Power to find any real effect": lambda design, index: [design.power(index)],
        f"Power of one {noun}": _own_successes(POWER),
    }
    if not main.tests_a_null:
        chances[f"Probability that any {noun} succeeds"] = _metric("success")
    for title, values in chances.items():
        yield from _spanning(title, values, designs, lambda value: chance_cell(value, numbers))
    if first.analysis.looks:
        unit = "share of the information" if plans_information(first) else expected_size_unit(first)
        title = f"Expected size ({unit})"
        yield from _spanning(title, _metric("expected_size"), designs, lambda x: expected_size_cell(x, first))
    for name in main.result.assurance:
        cells = [chance_cell(design.result.assurance.get(name), numbers) for design in designs]
        yield Headline("Assurance", phrase("the design prior {}", label_name(name)), cells)


def errors_by_truth(design: Performance, obeyed: bool = False) -> dict[int, float]:
    """The familywise error at each possible truth that has a null substudy, by its index."""
    errors = {index: design.familywise_error(index, obeyed) for index in range(len(design.result.points))}
    return {index: error for index, error in errors.items() if error is not None}


def error_caveats(design: Performance, numbers: Numbers) -> Iterator[str]:
    """Sentences on what the familywise errors that were computed do not cover."""
    first, worst, errors = design.trial.first, design.result.worst_case, errors_by_truth(design)
    has_control = design.trial.protocol.has_control
    if not (worst or errors) and design.tests_a_null:
        yield f"No possible truth of the design has a null {nouns(design.trial)[0]}, so no error rate is shown."
    if not has_control:
        yield "There is no worst case for groups, so no truth here bounds the error."
    has_others = len(design.trial.substudies) > 1
    if not has_control and has_others and first.analysis.arms[0].hyperparameters:
        yield (
            "The error under a mixed truth can exceed that with every group null, because a null group can borrow "
            "from groups in which the treatment works."
        )
    if has_control and errors and not worst:
        yield phrase(
            "The worst case over the control’s value was not searched for ({}), and may be higher.",
            as_typed("design.worst_case"),
        )
    if (worst or errors) and stops_for(first, "futility"):
        if design.ignores_futility:
            yield "Futility does not bind, so the error rates are those of a trial that never stops for it."
        else:
            yield "Futility binds: the error rates can be higher if a stop for futility is overruled."
    if errors and has_others and design.stops_can_raise_errors:
        obeyed = numbers.prob(max(errors_by_truth(design, obeyed=True).values()))
        yield (
            f"Obeying a stop changes the data that the other {nouns(design.trial)[1]} see, and can raise their errors; "
            f"the largest familywise error among the truths is then {obeyed}."
        )


def protocol_notes(designs: Sequence[Performance], numbers: Numbers) -> Iterator[str]:
    """Sentences to follow the `protocol_headlines`."""
    main = designs[0]
    if worst := main.result.worst_case:
        yield from worst_notes([design.result.worst_case for design in designs], main.trial.first, numbers)
        if any(exceeds(error, worst) for error in errors_by_truth(main).values()):
            yield "At a truth outside that search, the familywise error is higher."
    yield from error_caveats(main, numbers)
