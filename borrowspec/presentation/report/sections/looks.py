"""The interim looks as the plan states them, and what the tables of scenarios say of data at a look."""

from collections.abc import Iterable, Sequence

from borrowspec.inference.trial import Trial
from borrowspec.presentation import words
from borrowspec.presentation.numbers import MISSING, Numbers, percent
from borrowspec.presentation.report.context import Context, Variables
from borrowspec.presentation.report.markup import Markup
from borrowspec.presentation.report.prose import typeset
from borrowspec.presentation.report.sections.typeset import criteria_of
from borrowspec.presentation.tables.looks import amounts_at, analysis_name, size_cell
from borrowspec.presentation.tables.rows import thinned
from borrowspec.presentation.tables.summaries import in_one_cell
from borrowspec.presentation.tables.table import Cells, Table
from borrowspec.presentation.words.looks import look_runs, run_size_words
from borrowspec.presentation.words.simulation import final_events_words
from borrowspec.results.inputs import CriterionInputs, LookInputs
from borrowspec.results.scenarios import ScenarioResult
from borrowspec.spec.planned_arms import Scenario, Values

CRITERIA_NOTE = Markup(
    "Under *for success* and *for futility* stand the probabilities or means that the criteria of that analysis "
    "compare with their thresholds, in the order of the rule. A threshold that varies with a look’s fraction is taken "
    "at the size of the data."
)
_MOST_ROWS = 30


def _thresholds(criteria: Sequence[CriterionInputs], numbers: Numbers) -> str:
    return in_one_cell([numbers.typed(criterion.threshold) for criterion in criteria])


def schedule_table(looks: Sequence[LookInputs], trial: Trial, numbers: Numbers) -> Variables:
    """The size, the fraction and the thresholds of each analysis, or of as many as fit a page."""
    shown = thinned(range(len(looks)), _MOST_ROWS)
    rows = []
    for index in shown:
        look = looks[index]
        cells: Cells = [("Analysis", analysis_name(index, trial))]
        cells.append(size_cell(amounts_at(look), look.fraction, trial, numbers))
        if all(map(words.has_planned_count, trial.analysis.arms)):
            cells.append(("Fraction", percent(look.fraction)))
        cells.append(("Threshold for success", _thresholds(look.criteria, numbers)))
        cells.append(("Threshold for futility", _thresholds(look.futility, numbers)))
        rows.append(cells)
    return {
        **vars(Table.of(rows).without_empty_columns()),
        "thinned": len(shown) < len(looks),
        "has_lists": any(len(look.criteria) > 1 or len(look.futility) > 1 for look in looks),
    }


def planned_looks(context: Context) -> Variables | None:
    """Each run of like looks with its criteria as formulas, and the table of all. None without looks."""
    trial = context.trial
    runs = look_runs(trial)
    if not runs:
        return None
    stated = [
        {
            "name": run.name,
            "size": typeset(run_size_words(run, trial)),
            "success": criteria_of(run.declared.success, context),
            "futility": criteria_of(run.declared.futility, context),
            "resize": [typeset(words.resize_words(resize, trial)) for resize in run.declared.resize],
        }
        for run in runs
    ]
    return {
        "count": len(trial.analysis.looks),
        "has_control": bool(context.results.main.inputs.looks[0].sizes),
        "runs": stated,
        "ending": list(map(typeset, final_events_words(trial))),
        "forecast_meaning": words.FORECAST_MEANING if any(run.looks[0].has_forecast for run in runs) else None,
        "table": schedule_table(context.results.main.inputs.looks, trial, context.numbers),
    }


def planned_for(scenario: Scenario, trial: Trial) -> list[Values]:
    """Each arm's sizes as planned for these data. At the end, an arm that is resized has none."""
    analysis = trial.analysis
    if scenario.look is not None:
        return list(analysis.looks[scenario.look].sizes)
    resized = {resize.arm for resize in analysis.looks[-1].resize} if analysis.looks else set()
    return [{} if index in resized else arm.sampling.planned for index, arm in enumerate(analysis.arms)]


def any_at_a_look(results: Iterable[ScenarioResult]) -> bool:
    """If so, their criteria differ from row to row, and a table cannot name a column after one."""
    return any(result.look for result in results)


def analysis_cell(result: ScenarioResult) -> tuple[str, str]:
    """The analysis whose criteria judge these data."""
    if result.look:
        return "Analysis", f"look {result.look.number}"
    return "Analysis", MISSING if result.is_interim else "final"
