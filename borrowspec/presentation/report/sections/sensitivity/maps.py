"""The results as two constants vary together."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import chain

from borrowspec.presentation import words
from borrowspec.presentation.courses import REASONS_TO_STOP
from borrowspec.presentation.numbers import MISSING
from borrowspec.presentation.report.context import Context, Variables
from borrowspec.presentation.report.figures.maps import MAX_MAPS, MapPanel, map_figure
from borrowspec.presentation.report.markup import markup
from borrowspec.presentation.report.prose import symbol_of
from borrowspec.presentation.tables.rows import observed_first, thinned
from borrowspec.presentation.tables.sensitivity import grid_value, map_cell
from borrowspec.presentation.tables.table import Cells, Table
from borrowspec.results.analysis import MapTables, SensitivityMap
from borrowspec.results.scenarios import ScenarioResult

_MAP_ROWS, _MAP_COLUMNS = 7, 5


def _shading(tables: MapTables, result: ScenarioResult, told: words.Telling) -> Sequence[Sequence[float | None]]:
    """The value in the first criterion that judges the scenario; without any, the posterior mean as it is told."""
    if result.criteria or result.futility:
        return tables.first_values
    return [[told.value(mean) for mean in row] for row in tables.mean]


def _map_table(context: Context, result: SensitivityMap, tables: MapTables) -> Table:
    """Some rows and columns of one scenario's map. For data at a look, it holds the decisions."""
    first, second = map(symbol_of, result.constants)
    down, across = result.values
    rows = []
    for i in thinned(range(len(down)), _MAP_ROWS):
        cells: Cells = [(first, grid_value(down[i]))]
        for j in thinned(range(len(across)), _MAP_COLUMNS):
            title = markup("{} = {}", second, grid_value(across[j]))
            if tables.decision:
                decision = tables.decision[i][j]
                cells.append((title, REASONS_TO_STOP[decision] if decision else MISSING))
            else:
                cells.append((title, map_cell(tables, i, j, context.trial, context.numbers)))
        rows.append(cells)
    return Table.of(rows)


def varied_pair(context: Context, result: SensitivityMap) -> Variables:
    """What the template says of the map: for the first few scenarios, or for the real data alone."""
    names = observed_first(result.results)[: 1 if context.is_results else MAX_MAPS]
    panels = {}
    counts = {}
    decisions = {}
    for name in names:
        tables = result.results[name]
        label = words.label(name)
        success = tables.success
        if tables.decision:
            success = tuple(tuple(decision == "go" for decision in row) for row in tables.decision)
            decisions[label] = Counter(filter(None, chain.from_iterable(tables.decision)))
        panels[label] = MapPanel(_shading(tables, context.results.main.results[name], context.told), success)
        if panels[label].is_decided and not tables.decision:
            counts[label] = panels[label].successes
    return {
        "symbols": [symbol_of(name) for name in result.constants],
        "field": "probability" if context.trial.success else "mean",
        "names": list(panels),
        "counts": counts,
        "decisions": decisions,
        "total": len(result.values[0]) * len(result.values[1]),
        **vars(_map_table(context, result, result.results[names[0]])),
        "figure": partial(map_figure, result.values, [words.glyph(name) for name in result.constants], panels),
    }
