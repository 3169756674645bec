"""The section Operating characteristics."""

from functools import partial
from itertools import chain

from borrowspec.design.truths import has_control
from borrowspec.inference.comparator import NO_BORROWING
from borrowspec.inference.trial import Trial
from borrowspec.metrics import METRICS, SELECTABLE, SUCCESS
from borrowspec.presentation import words
from borrowspec.presentation.numbers import Numbers, percent
from borrowspec.presentation.report.context import Context, Variables
from borrowspec.presentation.report.figures.lines import line_figure
from borrowspec.presentation.report.markup import Markup, escape, joined, markup
from borrowspec.presentation.report.prose import messages, symbol_of, typeset, unquoted
from borrowspec.presentation.report.sections.design.assurance import assurance
from borrowspec.presentation.report.sections.design.boundaries import look_boundaries
from borrowspec.presentation.report.sections.design.decisions import decisions
from borrowspec.presentation.report.sections.design.designs import MAIN, PLAIN, ComparedDesign, designs_of
from borrowspec.presentation.report.sections.design.drift import drift
from borrowspec.presentation.report.sections.design.grid import FALSE_CLAIM, PLAIN_SUCCESS, POWER, TruthGrid, grids_of
from borrowspec.presentation.report.sections.design.metrics import metric_panels, metric_tables
from borrowspec.presentation.report.sections.design.outcomes import outcomes
from borrowspec.presentation.report.sections.design.resizing import resizing
from borrowspec.presentation.report.sections.design.sentences import (
    expected_size_words,
    place_words,
    shared_threshold_caution,
    success_words,
    type_1_error_words,
)
from borrowspec.presentation.report.sections.design.solutions import solved
from borrowspec.presentation.report.sections.design.stopping import stopping
from borrowspec.presentation.report.sections.design.worst_case import worst_cases
from borrowspec.presentation.tables.design import metric_title
from borrowspec.presentation.tables.looks import futility_binds, stops_for
from borrowspec.presentation.words.phrases import phrase
from borrowspec.presentation.words.simulation import final_events_words, simulated_words
from borrowspec.results.design import DesignResult

_LEAST_FOR_SUCCESS = 4
_LEAST_FOR_OTHERS = 7
"""With fewer truths than this, a metric has a table and no figure."""


def _changes(main: Trial, other: Trial) -> Markup:
    """An alternative as its author describes it; or else the sentences of its model and rule that are new."""
    if other.analysis.description and other.analysis.description != main.analysis.description:
        return escape(words.sentence(other.analysis.description))
    changes = []
    for base, arm in zip(main.analysis.arms, other.analysis.arms, strict=True):
        known = words.arm_words(base, main)
        for position, sentence in enumerate(words.arm_words(arm, other)):
            if sentence not in known:
                # An arm's first sentence names it already.
                changes.append(phrase("In the {} arm: {}", arm.name, sentence) if arm.name and position else sentence)
    known = [*words.looks_words(main, in_full=False), *words.rule_words(main)]
    rules = [*words.looks_words(other, in_full=False), *words.rule_words(other)]
    changes += [sentence for sentence in rules if sentence not in known]
    return joined(map(typeset, changes), " ")


def _descriptions(context: Context, design: DesignResult, designs: dict[str, ComparedDesign]) -> dict[str, Markup]:
    """Of each design but the main one."""
    described = {title: _changes(context.trial, other.trial) for title, other in designs.items() if title != MAIN}
    if design.comparator and NO_BORROWING not in context.alternatives:
        described[PLAIN] = markup("The same trial and rule, with {}.", unquoted(design.comparator.description))
    return described


def _simulation(designs: dict[str, ComparedDesign]) -> Variables | None:
    """What is said of the designs that are simulated. None if none is."""
    sentences = simulated_words({words.lowered(title): design.result for title, design in designs.items()})
    if not sentences:
        return None
    trial = designs[MAIN].trial
    declared = trial.analysis.design
    assert declared is not None
    lacks_worst_case = designs[MAIN].result.trials and declared.has_worst_case and not declared.control_range
    return {
        "sentences": list(map(typeset, sentences)),
        "is_survival": trial.analysis.arms[0].sampling.group_likelihood.is_survival,
        "ending": list(map(typeset, final_events_words(trial))),
        "cuts": [Numbers().typed(trial.value(cut)) for cut in declared.cuts],
        "has_hazards_by_interval": any(
            isinstance(point.truth.get("control"), tuple) for point in designs[MAIN].result.points
        ),
        "lacks_worst_case": bool(lacks_worst_case and has_control(trial) and trial.success),
    }


def _tables(grids: list[TruthGrid], metrics: dict[str, str], numbers: Numbers) -> list[Variables]:
    tables: list[Variables] = []
    for grid in grids:
        tables += metric_tables(grid, metrics, numbers)
    return tables


def _metrics(design: DesignResult, grids: list[TruthGrid], numbers: Numbers, draws_few: bool) -> Variables:
    """The tables and the figure of success, and of every other metric."""
    success = {SUCCESS.name: PLAIN_SUCCESS} if SUCCESS.name in design.metrics else {}
    estimation = {
        name: metric_title(name, grids[0].trial)
        for name in SELECTABLE
        if name in design.metrics and name not in success
    }
    for_success, for_others = (1, 1) if draws_few else (_LEAST_FOR_SUCCESS, _LEAST_FOR_OTHERS)
    estimation_panels = metric_panels(grids[0], estimation, 2 if len(estimation) < 3 else 1, for_others)
    return {
        "success_tables": _tables(grids, success, numbers),
        "success_figure": partial(line_figure, metric_panels(grids[0], success, 3, for_success)),
        "estimation": estimation,
        "estimation_meanings": [
            metric.meaning.format(level=percent(grids[0].trial.level))
            for name, metric in METRICS.items()
            if name in estimation
        ],
        "estimation_tables": _tables(grids, estimation, numbers),
        "estimation_figure": partial(line_figure, estimation_panels, columns=2),
    }


def _looks(designs: dict[str, ComparedDesign], grids: list[TruthGrid], numbers: Numbers) -> Variables | None:
    """All that is said of the interim looks. None without any."""
    trial = designs[MAIN].trial
    if not trial.analysis.looks:
        return None
    return {
        "count": len(trial.analysis.looks),
        "stops_for_success": stops_for(trial, "success"),
        "stops_for_futility": stops_for(trial, "futility"),
        "binds": futility_binds(trial),
        "boundaries": look_boundaries(designs, numbers),
        "resizing": resizing(designs, numbers),
        "stopping": stopping(grids, numbers),
    }


def build(context: Context) -> Variables | None:
    design = context.design_results
    trial = context.trial
    if design is None or trial.analysis.design is None:
        return None
    numbers = context.numbers
    designs = designs_of(context, design)
    grids = grids_of(designs)
    grid = grids[0]
    boundaries = [compared.result.boundary for compared in designs.values()]
    searches = trial.analysis.design.solve
    return {
        "design": context.design,
        "notes": messages(design.diagnostics, lambda code: code != "no_comparator"),
        "name": grid.name,
        "symbol": symbol_of(grid.name),
        "sizes": [words.planned_words(arm, trial) for arm in trial.analysis.arms],
        "simulation": _simulation(designs),
        "described": _descriptions(context, design, designs),
        "is_boundary_partial": any(boundary and not boundary.complete for boundary in boundaries),
        "outcomes": outcomes(designs, numbers),
        "null": grid.null,
        "null_words": None if grid.null is None else place_words({grid.name: grid.null}, trial, numbers),
        "direction": trial.direction,
        "error_words": type_1_error_words(grid, numbers),
        "size_words": expected_size_words(grid),
        "power_words": success_words(grid, POWER, numbers),
        "shared_threshold": shared_threshold_caution(grid),
        "apart": list(chain.from_iterable(other.designs for other in grids[1:])),
        "false_claims": FALSE_CLAIM in grid.meanings.values(),
        "thinned": len(grid.shown) < len(grid.points),
        **decisions(grids, numbers),
        "drift": drift(context, grid),
        **_metrics(design, grids, numbers, context.draws_few),
        "is_ratio": context.told.has_log_axis,
        "assurance": assurance(designs, numbers),
        "solved": {name: solved(trial, searches[name], found, numbers) for name, found in design.solve.items()},
        "worst_cases": worst_cases(designs, numbers),
        "looks": _looks(designs, grids, numbers),
    }
