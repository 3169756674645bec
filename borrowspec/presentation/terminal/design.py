"""What `design` prints, and its CSV."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from borrowspec.design.truths import has_control
from borrowspec.errors import listing
from borrowspec.expressions.environment import quiet
from borrowspec.expressions.symbols import named
from borrowspec.inference.comparator import NO_BORROWING
from borrowspec.inference.trial import Trial
from borrowspec.metrics import EXPECTED_SIZE, IGNORING_FUTILITY, METRICS, OF_LOOKS
from borrowspec.presentation import words
from borrowspec.presentation.diagnostics import message
from borrowspec.presentation.numbers import Numbers, given
from borrowspec.presentation.tables.design import (
    control_cell,
    design_prior_cells,
    given_title,
    metric_cell,
    metric_title,
    nearby_table,
    outcome_title,
    outcomes_words,
    worst_case_table,
)
from borrowspec.presentation.tables.glance import (
    MAIN,
    PLAIN,
    Glance,
    Headline,
    borrowed_headlines,
    borrowed_notes,
    glance_table,
)
from borrowspec.presentation.tables.looks import (
    Schedule,
    boundaries_at,
    boundary_table,
    can_stop_early,
    ending_cells,
    expected_size_cell,
    futility_binds,
    reasons_of,
    stops_for,
)
from borrowspec.presentation.tables.resizing import final_size_chance_cells, resized_table
from borrowspec.presentation.tables.rows import thinned
from borrowspec.presentation.tables.table import Cells, Table
from borrowspec.presentation.terminal import console
from borrowspec.presentation.terminal.poor_fits import poor_fit_messages
from borrowspec.presentation.words.simulation import final_events_words, simulated_words
from borrowspec.presentation.words.targets import shared_threshold_words, target_words
from borrowspec.results.design import Boundary, Characteristics, DesignPoint, DesignResult, Solution
from borrowspec.search.hypotheses import tested_null
from borrowspec.spec.plan import Solve

_NUMBERS = Numbers()
_MOST_BOUNDARY_ROWS, _MOST_ROWS_OF_LOOKS = 13, 26
_MOST_ANALYSES = 6
"""The table of endings has a column for each of so many."""
_PLAIN = "without borrowing"


@dataclass(frozen=True)
class _NamedAnalysis:
    name: str
    trial: Trial
    result: Characteristics

    @property
    def short_name(self) -> str:
        """Without the comparator's description."""
        return _PLAIN if self.name.startswith(_PLAIN) else self.name


def _analyses(design: DesignResult, main: Trial, alternatives: Mapping[str, Trial]) -> list[_NamedAnalysis]:
    """The main model, each alternative, and the comparator unless it is one of those."""
    analyses = [_NamedAnalysis("main model", main, design.main)]
    for name, result in design.alternatives.items():
        analyses.append(_NamedAnalysis(f"alternative {name}", alternatives[name], result))
    if design.comparator and NO_BORROWING not in alternatives:
        name = f"{_PLAIN} ({design.comparator.description})"
        analyses.append(_NamedAnalysis(name, main, design.comparator.characteristics))
    return analyses


def _show_boundary(boundary: Boundary, trial: Trial, whose: str) -> None:
    ratio = words.outcome_telling(trial.analysis).ratio
    noun = f"observed {ratio}" if ratio else words.outcome_noun(trial.analysis.arms[0].sampling.group_likelihood)
    if boundary.rows is None:
        succeeding = outcomes_words(boundary.intervals or (), boundary, trial, _NUMBERS)
        console.remark(f"Outcomes that succeed ({noun}){', ' + whose if whose else ''}: {succeeding}.")
        return
    shown = thinned(boundary.rows, _MOST_BOUNDARY_ROWS)
    rows = [
        [control_cell(row.given, boundary, _NUMBERS), outcomes_words(row.intervals, boundary, trial, _NUMBERS)]
        for row in shown
    ]
    if has_control(trial):
        console.show(Table([f"Control {noun}", f"Treatment {noun} for success"], rows))
    else:
        console.show(Table([given_title(trial), f"{words.capital(noun)} for success"], rows))
    if len(shown) < len(boundary.rows):
        console.remark(f"These are {len(shown)} of {len(boundary.rows)} rows; --json has them all.")


def _show_looks(analysis: _NamedAnalysis) -> None:
    """The outcomes that end the trial at each analysis, and any sizes that `resize` gives."""
    trial, result = analysis.trial, analysis.result
    console.heading(f"Boundaries, {analysis.short_name}")
    schedule = Schedule(trial, result.looks)
    boundaries = boundary_table({analysis.name: schedule}, _MOST_ROWS_OF_LOOKS, _NUMBERS)
    outcomes = words.lowered(outcome_title(trial, "treatment" if schedule.has_control else ""))
    planned = ", with the final analysis at the planned size" if result.resized else ""
    console.remark(f"Outcomes that end the trial ({outcomes}){planned}:")
    console.show(boundaries.table)
    listed = sum(len(lists[0].rows or [0]) for lists in map(boundaries_at, result.looks) if lists)
    if boundaries.lacks_looks or len(boundaries.table.rows) < listed:
        rows = "control outcomes" if schedule.has_control else "sample sds"
        some = "looks" if boundaries.lacks_looks else rows
        console.remark(f"Some {some} are left out; --json has them all.")
    if result.resized:
        shown = thinned(result.resized, _MOST_ROWS_OF_LOOKS)
        console.blank_line()
        console.show(resized_table(shown, result.looks[-2], trial, _NUMBERS))
        if len(shown) < len(result.resized):
            console.remark("Some final sizes are left out; --json has them all.")


def _truth_of(point: DesignPoint, analysis: _NamedAnalysis) -> dict[str, float]:
    """In the order of the first point's keys. A list of truths may give each its own order."""
    return {name: point.truth[name] for name in analysis.result.points[0].truth}


def _truth_cells(point: DesignPoint, analysis: _NamedAnalysis) -> Cells:
    told = words.telling(analysis.trial.analysis)
    truth = told.truth(_truth_of(point, analysis))
    return [(f"True {told.noun if name == told.name else name}", given(value)) for name, value in truth.items()]


def _point_cells(point: DesignPoint, analysis: _NamedAnalysis) -> Cells:
    """The metrics that the spec asks for, and those that its looks make of interest."""
    trial = analysis.trial
    cells = _truth_cells(point, analysis)
    for name in point.metrics:
        if METRICS[name] not in OF_LOOKS:
            cells.append((metric_title(name, trial), metric_cell(name, point, _NUMBERS)))
    if stops_for(trial, "futility"):
        cells.append((IGNORING_FUTILITY.title, metric_cell(IGNORING_FUTILITY.name, point, _NUMBERS)))
    if trial.analysis.looks or trial.analysis.events is not None:
        cells.append((EXPECTED_SIZE.title, expected_size_cell(point.metrics[EXPECTED_SIZE.name], trial)))
    return cells


def _ending_table(analysis: _NamedAnalysis) -> Table:
    """The probability of ending for each reason, by analysis. Empty unless some look can stop the trial."""
    trial = analysis.trial
    if not can_stop_early(trial):
        return Table([], [])
    return Table.of(
        [
            *_truth_cells(point, analysis),
            ("Ends for", reason),
            *ending_cells(point, reason, trial, _MOST_ANALYSES, _NUMBERS),
        ]
        for point, reason in product(analysis.result.points, reasons_of(trial))
    )


def _show_final_sizes(analysis: _NamedAnalysis) -> None:
    """The probability of each, if `resize` can give several."""
    result = analysis.result
    if len(result.resized) < 2 or not result.points:
        return
    unit = words.unit_of(analysis.trial.analysis.arms[0])
    console.blank_line()
    console.remark(f"Probability of going on to a final analysis of each size ({unit} in all):")
    table = Table.of(
        _truth_cells(point, analysis) + final_size_chance_cells(point, result.resized, _NUMBERS)
        for point in result.points
    )
    console.show(table)


def _design_prior_table(analysis: _NamedAnalysis) -> Table:
    """Without a null value at which success is an error, the rates of errors are left out."""
    with_errors = tested_null(analysis.trial) is not None
    return Table.of(
        [
            ("Design prior", name),
            *design_prior_cells(result, analysis.trial, with_errors, _NUMBERS),
            ("Mass cut off", _NUMBERS.prob(result.cut_mass, exact=True)),
        ]
        for name, result in analysis.result.design_priors.items()
    )


def _show_analysis(analysis: _NamedAnalysis) -> None:
    console.heading(words.capital(analysis.name))
    is_under_heading = True
    points = Table.of(_point_cells(point, analysis) for point in analysis.result.points)
    for table in (points, _ending_table(analysis), _design_prior_table(analysis)):
        if table.rows:
            if not is_under_heading:
                console.blank_line()
            console.show(table)
            is_under_heading = False
    _show_final_sizes(analysis)


def _simulation_words(analyses: Sequence[_NamedAnalysis]) -> list[str]:
    """Sentences on what is simulated; none if nothing is."""
    main = analyses[0].trial
    sentences: list[str] = [*simulated_words({analysis.short_name: analysis.result for analysis in analyses})]
    if main.analysis.events is not None:
        sentences += [*final_events_words(main), "The expected size counts the patients who have entered."]
    return sentences


def _futility_words(trial: Trial) -> list[str]:
    """A sentence on which column a type I error is. None unless some look stops for futility."""
    if not stops_for(trial, "futility"):
        return []
    if futility_binds(trial):
        return ["Futility binds: a type I error is P(success), which counts on each stop for futility."]
    return ["Futility does not bind: a type I error is P(success) ignoring futility. Power and assurance obey it."]


def _show_worst_cases(analyses: Sequence[_NamedAnalysis]) -> None:
    found = {analysis.short_name: analysis.result.worst_case for analysis in analyses if analysis.result.worst_case}
    console.show(worst_case_table(found, _NUMBERS), "Worst case")


def show_glance(rows: Iterable[Headline], titles: Sequence[str], notes: Iterable[str], first: bool) -> None:
    """`titles` are those of the design and of any comparator."""
    console.heading("At a glance", first)
    console.show(glance_table(rows, titles))
    for note in notes:
        console.remark(note)


def _show_glance(design: DesignResult, main: Trial, comparator: Trial | None) -> None:
    trials, results, meaning = [main], [design.main], []
    if design.comparator and comparator:
        trials.append(comparator)
        results.append(design.comparator.characteristics)
        meaning.append(f"{PLAIN} means {design.comparator.description}.")
    glance = Glance(trials, results, _NUMBERS)
    rows = list(glance.headlines())
    for arm in main.analysis.arms:
        rows += borrowed_headlines(design.borrowed, arm.name, main, _NUMBERS)
    notes = [*meaning, *glance.notes(), *borrowed_notes(design.borrowed)]
    show_glance(rows, [MAIN, PLAIN][: len(trials)], notes, first=not design.solve)


def _show_boundaries(analyses: Sequence[_NamedAnalysis]) -> None:
    """Those that take a line for every analysis, and those that take a table for the main model alone."""
    main, *others = analyses
    if main.result.looks and not main.result.trials:
        _show_looks(main)
    elif main.result.boundary:
        console.heading("Boundaries")
    is_short = not main.result.looks and main.result.boundary and main.result.boundary.rows is None
    for analysis in analyses if is_short else [main]:
        if analysis.result.boundary and not analysis.result.looks:
            _show_boundary(analysis.result.boundary, analysis.trial, analysis.short_name if others else "")
    if others and main.result.boundary and not is_short:
        console.remark("These are the main model's boundaries; --json has the others'.")


def _other_values_words(solution: Solution) -> str:
    """A sentence on which other values in the range meet the target."""
    if solution.target != "power":
        return f"So do {'larger' if solution.larger_also_meet else 'smaller'} values in the range."
    smallest = "smallest whole value" if isinstance(solution.value, int) else "smallest value, in round steps,"
    if solution.larger_also_meet:
        return f"It is the {smallest} that does, and every larger one in the range does too."
    later = "nor does the largest in the range"
    if solution.stable_from is not None:
        later = f"all from {given(solution.stable_from)} on do"
    return f"It is the {smallest} that does, but some larger ones do not; {later}."


def _solution_words(solution: Solution, aim: str, given_constant: str | None) -> str:
    achieved: str = _NUMBERS.prob(solution.achieved, against=solution.level)
    if solution.standard_error:
        achieved += f", with a standard error of {_NUMBERS.num(solution.standard_error, digits=1)}"
    goal = f"a {aim} of {'at least' if solution.target == 'power' else 'at most'} {given(solution.level)}"
    if solution.value is None:
        return f"no value of {solution.constant} in the range gives {goal}; the best found is {achieved}."
    answer = f"{solution.constant} = {given(solution.value)}"
    if given_constant:
        answer += f", with {given_constant} solved afresh as {given(solution.given)},"
    found: str = achieved
    if solution.worst_case:
        found += f", at a true control value of {_NUMBERS.num(solution.worst_case.truth['control'])}"
    return f"{answer} gives {goal} ({found}). {_other_values_words(solution)}"


def _planned_values_words(main: Trial) -> str:
    """A sentence that the other tables do not use the solutions."""
    assert main.analysis.design is not None
    varied = dict.fromkeys(solve.vary for solve in main.analysis.design.solve.values())
    values = listing((f"{name} = {given(main.value(named(name)))}" for name in varied), "and")
    return f"All else here is for {values}, as planned. To use a solution, put it in the spec or try it with --set."


def show_solutions(
    solutions: Mapping[str, Solution], main: Trial, comparator: Trial | None, aim_of: Callable[[Solve], str]
) -> None:
    """Each answer in a line, with the values near it if some larger one falls short or another constant moves too.

    `aim_of` gives the words for what a search aims at.
    """
    assert main.analysis.design is not None
    entries = main.analysis.design.solve
    if not entries:
        return
    console.heading("Solved", first=True)
    for name, solve in entries.items():
        solution = solutions[name]
        aim = aim_of(solve)
        given_constant = entries[solve.given].vary if solve.given else None
        console.remark(f"{name}: {_solution_words(solution, aim, given_constant)}")
        if given_constant or not solution.larger_also_meet:
            console.show(nearby_table(solution, solve.vary, given_constant, words.capital(aim), _NUMBERS))
    console.remark(_planned_values_words(main))
    caution = shared_threshold_words(main, comparator) if comparator else None
    if caution:
        console.remark(caution)


@quiet
def show_design(design: DesignResult, main: Trial, alternatives: Mapping[str, Trial]) -> None:
    """The answer first: the solutions and the design at a glance. Then each analysis by truth, and last boundaries."""
    analyses = _analyses(design, main, alternatives)
    comparator = alternatives.get(NO_BORROWING, main) if design.comparator else None
    show_solutions(design.solve, main, comparator, lambda solve: target_words(solve, main))
    if main.success:
        _show_glance(design, main, comparator)
    for analysis in analyses:
        if analysis.result.points or analysis.result.design_priors:
            _show_analysis(analysis)
    if alternatives.keys() - {NO_BORROWING}:
        _show_worst_cases(analyses)
    console.section("Simulation", _simulation_words(analyses))
    console.section("Type I error", _futility_words(main))
    console.diagnostics([*map(message, design.diagnostics), *poor_fit_messages(main)])
    _show_boundaries(analyses)


def csv_values(point: DesignPoint, trial: Trial) -> list[tuple[str, float | None]]:
    """Each result after its path in the point's JSON. What only looks make of interest is left out without them."""
    values: list[tuple[str, float | None]] = []
    for name, value in point.metrics.items():
        if point.looks or trial.analysis.events is not None or METRICS[name] not in OF_LOOKS:
            values.append((name, value))
            if point.standard_error:
                values.append((f"standard_error.{name}", point.standard_error[name]))
    for index, ending in enumerate(point.looks):
        values += [(f"looks.{index}.success", ending.success), (f"looks.{index}.futility", ending.futility)]
    return values


def points_table(design: DesignResult, main: Trial, alternatives: Mapping[str, Trial]) -> Table:
    """Every point of every analysis, under the names that the JSON has."""
    rows = []
    for analysis in _analyses(design, main, alternatives):
        for point in analysis.result.points:
            values = [*_truth_of(point, analysis).items(), *csv_values(point, analysis.trial)]
            rows.append([("analysis", analysis.name), *((name, given(value)) for name, value in values)])
    return Table.of(rows) if rows else Table(["analysis"], [])
