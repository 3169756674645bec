"""What `design` prints for several arms or for groups, and its CSV."""

from collections.abc import Iterator, Mapping

from borrowspec.expressions.environment import quiet
from borrowspec.inference.comparator import NO_BORROWING
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.metrics import EXPECTED_SIZE, METRICS, OF_LOOKS, SUCCESS
from borrowspec.presentation import words
from borrowspec.presentation.diagnostics import message
from borrowspec.presentation.numbers import Numbers, given
from borrowspec.presentation.tables.design import design_prior_cells, worst_case_table
from borrowspec.presentation.tables.glance import MAIN
from borrowspec.presentation.tables.looks import early_stop_cells, expected_size_cell, stops_for
from borrowspec.presentation.tables.protocols.analysis import joined_table, without_title
from borrowspec.presentation.tables.protocols.design import (
    Performance,
    metric_cells,
    probability_cell,
    substudy_rows,
    success_cells,
    whole_trial_table,
)
from borrowspec.presentation.tables.protocols.glance import protocol_headlines, protocol_notes, truth_list
from borrowspec.presentation.tables.table import Cells, Table
from borrowspec.presentation.terminal import console
from borrowspec.presentation.terminal.design import csv_values, show_glance, show_solutions
from borrowspec.presentation.terminal.poor_fits import poor_fit_messages
from borrowspec.presentation.words.protocols import nouns
from borrowspec.presentation.words.simulation import simulated_words
from borrowspec.presentation.words.targets import protocol_target_words
from borrowspec.results.protocols.design import ProtocolDesign, ProtocolPoint

_NUMBERS = Numbers()
_MOST_APART = 5
"""With more groups, those that differ only by the noise of a simulation share a row, which gives their range."""
_MOST_COUNTS = 12
"""With more substudies, the distribution of the number of successes is left to the JSON and the CSV."""

Designs = Mapping[str, Performance]
"""The main model, each alternative and the comparator, by their titles."""


def _designs(design: ProtocolDesign, main: ProtocolTrial, alternatives: Mapping[str, ProtocolTrial]) -> Designs:
    designs = {"main model": Performance(main, design.main)}
    for name, result in design.alternatives.items():
        designs[f"alternative {name}"] = Performance(alternatives[name], result)
    if design.comparator and NO_BORROWING not in alternatives:
        designs[without_title(main, alternatives)] = Performance(main, design.comparator.characteristics)
    return designs


def _show_whole_trial(designs: Designs, main: Performance) -> None:
    points = main.result.points
    console.show(whole_trial_table(designs, range(len(points)), _NUMBERS))
    if not main.tests_a_null:
        return
    noun = nouns(main.trial)[0]
    console.remark(f"The familywise error is that some null {noun} succeeds; power, that one with a real effect does.")
    if main.ignores_futility:
        console.remark("Futility does not bind: type I and familywise errors ignore it. All else obeys it.")
    elif stops_for(main.trial.first, "futility"):
        console.remark("Futility binds: type I and familywise errors count on each stop for futility.")


def _look_cells(main: Performance, index: int, name: str) -> Cells:
    point, substudy = main.result.points[index].substudies[name], main.trial.substudies[name]
    if not point.looks:
        return []
    size = expected_size_cell(point.metrics.get(EXPECTED_SIZE.name), substudy)
    with_control = ", with the control" if main.trial.protocol.has_control else ""
    cells: Cells = []
    if main.ignores_futility:
        cells.append(("Success, futility obeyed", probability_cell(point.metrics.get(SUCCESS.name), _NUMBERS)))
    return [*cells, *early_stop_cells(point, substudy, _NUMBERS), (EXPECTED_SIZE.title + with_control, size)]


def _show_substudies(designs: Designs, main: Performance, metrics: tuple[str, ...]) -> None:
    """Success under every design, and then the main model's other metrics. Like substudies share a row."""
    names, noun = main.trial.substudies, nouns(main.trial)[0]
    titled = {words.capital(title): design for title, design in designs.items()}
    others = [name for name in metrics if name != SUCCESS.name and METRICS[name] not in OF_LOOKS]
    successes: list[Cells] = []
    estimates: list[Cells] = []
    for index, point in enumerate(main.result.points):
        if main.trial.first.success:
            cells = {name: success_cells(titled, index, name, _NUMBERS) for name in names}
            successes += substudy_rows(main, index, cells, _NUMBERS, _MOST_APART)
        cells = {
            name: _look_cells(main, index, name)
            + metric_cells({"": point.substudies[name]}, others, main.trial, _NUMBERS)
            for name in names
        }
        if any(cells.values()):
            estimates += substudy_rows(main, index, cells, _NUMBERS, _MOST_APART)
    console.show(joined_table(successes), f"Probability of success of each {noun}")
    console.show(joined_table(estimates), f"Other characteristics of each {noun}, under the main model")


def _show_counts(main: Performance) -> None:
    if not main.trial.first.success or len(main.trial.substudies) > _MOST_COUNTS:
        return
    table = Table.of(
        [("Truth", given(index + 1)), *((str(count), _NUMBERS.prob(p)) for count, p in enumerate(point.successes))]
        for index, point in enumerate(main.result.points)
    )
    console.show(table, f"Probability that so many {nouns(main.trial)[1]} succeed, under the main model")


def _design_prior_rows(designs: Designs) -> Iterator[Cells]:
    for title, design in designs.items():
        for name, result in design.result.design_priors.items():
            cells = design_prior_cells(result, design.trial.first, design.tests_a_null, _NUMBERS)
            cut = _NUMBERS.prob(result.cut_mass, exact=True)
            yield [("Design prior", name), ("Design", title), *cells, ("Mass cut off", cut)]


@quiet
def show_protocol_design(
    design: ProtocolDesign, trial: ProtocolTrial, alternatives: Mapping[str, ProtocolTrial]
) -> None:
    """The answer first: the solutions and the design at a glance. Then the whole trial, and each arm or group."""
    designs = _designs(design, trial, alternatives)
    main = designs["main model"]
    plain = alternatives.get(NO_BORROWING, trial)
    show_solutions(design.solve, trial.first, plain.first if design.comparator else None, protocol_target_words)
    compared, titles, notes = [main], [MAIN], truth_list(main, _NUMBERS)
    if design.comparator:
        compared.append(Performance(plain, design.comparator.characteristics))
        titles.append(words.capital(without_title(trial, alternatives)))
        notes.append(f"{titles[-1]} means {design.comparator.description}.")
    rows = protocol_headlines(compared, _NUMBERS) if trial.first.success else ()
    show_glance(rows, titles, [*notes, *protocol_notes(compared, _NUMBERS)], first=not design.solve)
    if main.result.points:
        console.heading("The whole trial")
        _show_whole_trial(designs, main)
    if alternatives.keys() - {NO_BORROWING}:
        worst = {title: each.result.worst_case for title, each in designs.items() if each.result.worst_case}
        console.show(worst_case_table(worst, _NUMBERS), "Worst case of the familywise error, with every arm null")
    console.show(joined_table(_design_prior_rows(designs)), f"Assurance that some {nouns(trial)[0]} succeeds")
    _show_substudies(designs, main, design.metrics)
    _show_counts(main)
    console.section("Simulation", simulated_words({title: each.result for title, each in designs.items()}))
    console.diagnostics([*map(message, design.diagnostics), *poor_fit_messages(trial.substudies)])


def _csv_row(point: ProtocolPoint, trial: ProtocolTrial) -> Iterator[tuple[str, float | None]]:
    """Each value after its path in the point's JSON."""
    yield from ((f"truth.{name}", value) for name, value in point.truth.items())
    for name, value in point.metrics.items():
        yield name, value
        if name in point.standard_error:
            yield f"standard_error.{name}", point.standard_error[name]
    for count, value in enumerate(point.successes):
        yield f"successes.{count}", value
    for name, own in point.substudies.items():
        for key, value in csv_values(own, trial.substudies[name]):
            yield f"{nouns(trial)[1]}.{name}.{key}", value


def protocol_points_table(
    design: ProtocolDesign, trial: ProtocolTrial, alternatives: Mapping[str, ProtocolTrial]
) -> Table:
    """Every point of every analysis, under the names that the JSON has."""
    rows = []
    for title, each in _designs(design, trial, alternatives).items():
        for point in each.result.points:
            rows.append({"analysis": title, **{path: given(value) for path, value in _csv_row(point, each.trial)}})
    # A simulated design has standard errors where a summed one has none.
    paths = dict.fromkeys(path for row in rows for path in row if path != "analysis")
    header = ["analysis", *sorted(paths, key=lambda path: not path.startswith("truth."))]
    return Table(header, [[row.get(path, "") for path in header] for row in rows])
