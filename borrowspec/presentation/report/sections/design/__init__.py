"""The section Operating characteristics."""

from functools import partial
from itertools import chain, product

from borrowspec.design.truths import truth_grid
from borrowspec.inference.comparator import NO_BORROWING
from borrowspec.inference.trial import Trial
from borrowspec.metrics import DECISIONS, METRICS, SELECTABLE, SUCCESS
from borrowspec.presentation import words
from borrowspec.presentation.diagnostics import worded_json
from borrowspec.presentation.numbers import Numbers, percent
from borrowspec.presentation.report.context import Context, Variables
from borrowspec.presentation.report.figures.lines import line_figure
from borrowspec.presentation.report.markup import Markup, escape, joined, markup
from borrowspec.presentation.report.prose import messages, symbol_of, typeset, unquoted
from borrowspec.presentation.report.sections.design.designs import MAIN, PLAIN, ComparedDesign, designs_of
from borrowspec.presentation.report.sections.design.grid import FALSE_CLAIM, PLAIN_SUCCESS, POWER, TruthGrid, grids_of
from borrowspec.presentation.report.sections.design.metrics import metric_panels, metric_tables
from borrowspec.presentation.report.sections.design.outcomes import outcomes
from borrowspec.presentation.report.sections.design.sentences import success_words, type_1_error_words
from borrowspec.presentation.tables.design import design_prior_cells
from borrowspec.presentation.tables.table import Cells, Table
from borrowspec.presentation.words.phrases import phrase
from borrowspec.results.design import DesignResult, Solution
from borrowspec.search.hypotheses import tested_null
from borrowspec.spec.plan import Solve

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
    changes += [sentence for sentence in words.rule_words(other) if sentence not in words.rule_words(main)]
    return joined(map(typeset, changes), " ")


def _descriptions(context: Context, design: DesignResult, designs: dict[str, ComparedDesign]) -> dict[str, Markup]:
    """Of each design but the main one."""
    described = {title: _changes(context.trial, other.trial) for title, other in designs.items() if title != MAIN}
    if design.comparator and NO_BORROWING not in context.alternatives:
        described[PLAIN] = markup("The same trial and rule, with {}.", unquoted(design.comparator.description))
    return described


def _design_priors(trial: Trial) -> dict[str, Markup]:
    """Each design prior, in sentences."""
    assert trial.analysis.design is not None
    priors = trial.analysis.design.priors
    return {name: typeset(words.design_prior_words(by_key, trial)) for name, by_key in priors.items()}


def _design_priors_by_key(trial: Trial) -> dict[str, dict[str, Markup]]:
    """The same as a noun phrase for each key."""
    assert trial.analysis.design is not None
    described = {}
    for name, priors in trial.analysis.design.priors.items():
        described[name] = {key: typeset(words.truth_prior_words(prior, trial)) for key, prior in priors.items()}
    return described


def _assurance(designs: dict[str, ComparedDesign], numbers: Numbers) -> Variables | None:
    described = _design_priors(designs[MAIN].trial)
    if not described:
        return None
    with_errors = tested_null(designs[MAIN].trial) is not None
    rows = []
    for prior, (title, design) in product(described, designs.items()):
        cells: Cells = [("Design prior", words.label(prior))]
        if len(designs) > 1:
            cells.append(("Design", title))
        rows.append(cells + design_prior_cells(design.result.design_priors[prior], design.trial, with_errors, numbers))
    return {
        "priors": _design_priors_by_key(designs[MAIN].trial),
        "stated": described,
        "changed_by": [title for title, design in designs.items() if _design_priors(design.trial) != described],
        "split": with_errors,
        **vars(Table.of(rows)),
    }


def _solved(trial: Trial, solve: Solve, solution: Solution) -> Variables:
    points, _ = truth_grid(trial, solve.truth)
    keys = points[0] if points else {}
    truth = {key: list(dict.fromkeys(point[key] for point in points)) for key in keys}
    return {
        **worded_json(solution),
        "symbol": symbol_of(solve.vary),
        "within": [trial.value(end) for end in solve.within],
        "truth": truth,
        "aim": words.target_words(solve, trial),
        "several": any(len(values) > 1 for values in truth.values()),
    }


def _tables(grids: list[TruthGrid], metrics: dict[str, str], numbers: Numbers) -> list[Variables]:
    tables: list[Variables] = []
    for grid in grids:
        tables += metric_tables(grid, metrics, numbers)
    return tables


def _metrics(design: DesignResult, grids: list[TruthGrid], numbers: Numbers) -> Variables:
    """The tables and the figure of success, of the three decisions, and of every other metric."""
    success = {SUCCESS.name: PLAIN_SUCCESS} if SUCCESS.name in design.metrics else {}
    decisions = {metric.name: metric.name.capitalize() for metric in DECISIONS}
    # Go is success, which has its own table.
    undecided = {name: title for name, title in decisions.items() if not (name == "go" and success)}
    estimation = {name: METRICS[name].title for name in SELECTABLE if name in design.metrics and name not in success}
    estimation_panels = metric_panels(grids[0], estimation, 2 if len(estimation) < 3 else 1, _LEAST_FOR_OTHERS)
    return {
        "success_tables": _tables(grids, success, numbers),
        "success_figure": partial(line_figure, metric_panels(grids[0], success, 3, _LEAST_FOR_SUCCESS)),
        "decision_tables": _tables(grids, undecided, numbers),
        "decision_figure": partial(line_figure, metric_panels(grids[0], decisions, 2, _LEAST_FOR_OTHERS)),
        "estimation": estimation,
        "estimation_meanings": [
            metric.meaning.format(level=percent(grids[0].trial.level))
            for name, metric in METRICS.items()
            if name in estimation
        ],
        "estimation_tables": _tables(grids, estimation, numbers),
        "estimation_figure": partial(line_figure, estimation_panels, columns=2),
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
        "described": _descriptions(context, design, designs),
        "is_boundary_partial": any(boundary and not boundary.complete for boundary in boundaries),
        "outcomes": outcomes(designs, numbers),
        "null": grid.null,
        "direction": trial.direction,
        "error_words": type_1_error_words(grid, numbers),
        "power_words": success_words(grid, POWER, numbers),
        "apart": list(chain.from_iterable(other.designs for other in grids[1:])),
        "false_claims": FALSE_CLAIM in grid.meanings.values(),
        "thinned": len(grid.shown) < len(grid.points),
        **_metrics(design, grids, numbers),
        "is_ratio": trial.analysis.parameter.contrast not in (None, "difference"),
        "assurance": _assurance(designs, numbers),
        "solved": {name: _solved(trial, searches[name], solution) for name, solution in design.solve.items()},
    }
