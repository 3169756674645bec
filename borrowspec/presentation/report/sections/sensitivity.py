"""The section Sensitivity."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, product
from math import isclose
from typing import Any

from borrowspec.analysis.roles import with_role
from borrowspec.expressions.symbols import named
from borrowspec.inference.trial import Trial
from borrowspec.presentation import words
from borrowspec.presentation.numbers import MISSING
from borrowspec.presentation.report.context import Context, Variables
from borrowspec.presentation.report.figures.lines import MAX_LINES, LinePanel, line_figure
from borrowspec.presentation.report.figures.maps import MAX_MAPS, MapPanel, map_figure
from borrowspec.presentation.report.markup import Markup, markup, math
from borrowspec.presentation.report.prose import claims, criterion_sentence, symbol_of
from borrowspec.presentation.report.sections.summaries import centre_cell, centre_name
from borrowspec.presentation.report.sections.typeset import event_formula
from borrowspec.presentation.tables.borrowing import HISTORY_WEIGHT
from borrowspec.presentation.tables.rows import observed_first, thinned
from borrowspec.presentation.tables.sensitivity import at_ends, grid_value, map_cell
from borrowspec.presentation.tables.summaries import (
    criterion_cells,
    interval_cell,
    posterior_weight_cell,
    shared_interval_title,
)
from borrowspec.presentation.tables.table import Cells, Table, yes_or_no
from borrowspec.results.analysis import MapTables, SensitivityMap, SensitivityPoint
from borrowspec.results.scenarios import ComponentResult, ScenarioResult

_MOST_ROWS = 15
_LEAST_VALUES, _MOST_VALUES = 5, 11
"""Of a constant, in the rows of one scenario."""
_MOST_CRITERIA = 2
_MAP_ROWS, _MAP_COLUMNS = 7, 5


@dataclass(frozen=True)
class _History:
    """The one component that holds all of history, beside others that do not."""

    arm: str
    component: str

    @property
    def title(self) -> str:
        return f"{HISTORY_WEIGHT}, {self.arm}" if self.arm else HISTORY_WEIGHT

    def of(self, result: ScenarioResult) -> ComponentResult:
        return result.arms[self.arm].components[self.component]


def _history(trial: Trial) -> _History | None:
    """None unless exactly one arm has such a component."""
    found = {}
    for arm in trial.reduced:
        historical = with_role(arm, "historical")
        names = [name for name, members in arm.by_name.items() if list(members) == historical]
        if names and len(historical) < len(arm.components):
            found[arm.arm.name] = names[0]
    return _History(*found.popitem()) if len(found) == 1 else None


def _probability_titles(trial: Trial) -> list[str]:
    """Of the criteria that a table has room for."""
    if len(trial.success) == 1:
        return [words.capital(words.first_probability(trial))]
    return [f"Probability, criterion {number}" for number in range(1, min(len(trial.success), _MOST_CRITERIA) + 1)]


@dataclass(frozen=True)
class _VariedConstant:
    """Each scenario's results at the values of one constant."""

    context: Context
    name: str
    points: Sequence[SensitivityPoint]
    """By rising value."""

    @property
    def trial(self) -> Trial:
        return self.context.trial

    @property
    def values(self) -> list[float]:
        return [point.value for point in self.points]

    @property
    def planned(self) -> float:
        return float(self.trial.constants[named(self.name)])

    @property
    def scenarios(self) -> list[str]:
        return observed_first(self.context.results.main.results)

    @cached_property
    def ends(self) -> list[Trial]:
        return at_ends(self.trial, self.name, self.values)

    @cached_property
    def history(self) -> _History | None:
        return _history(self.trial)

    @cached_property
    def centre(self) -> str:
        results = chain.from_iterable(point.results.values() for point in self.points)
        return centre_name(result.posterior for result in results)

    @cached_property
    def has_fixed_thresholds(self) -> bool:
        """A threshold may itself be the constant that varies."""

        def thresholds(trial: Trial) -> list[float]:
            return [criterion.threshold for criterion in trial.success[:_MOST_CRITERIA]]

        return all(thresholds(end) == thresholds(self.trial) for end in self.ends)

    def _panel(self, title: str, label: str, read: Callable[[ScenarioResult], float | None], **style: Any) -> LinePanel:
        lines = {}
        for name in self.scenarios:
            lines[words.label(name)] = [read(point.results[name]) for point in self.points]
        marks = [(self.planned, "planned")]
        return LinePanel(title, words.glyph(self.name), label, self.values, lines, marks=marks, **style)

    def _criterion_panel(self, index: int) -> LinePanel:
        title = f"Criterion {index + 1}" if len(self.trial.success) > 1 else "The criterion"
        levels = [self.trial.success[index].threshold] if self.has_fixed_thresholds else []
        label = "Posterior probability"
        return self._panel(title, label, lambda result: result.criteria[index].probability, levels=levels)

    def panels(self) -> Iterator[LinePanel]:
        """None for two values, which the table shows as well."""
        if len(self.points) <= 2:
            return
        for index in range(min(len(self.trial.success), _MOST_CRITERIA)):
            yield self._criterion_panel(index)
        label = words.parameter_label(self.trial.analysis, brief=True)
        yield self._panel(f"Posterior {self.centre}", label, lambda result: getattr(result.posterior, self.centre))
        if history := self.history:
            label = "Posterior weight"
            yield self._panel(
                history.title, label, lambda result: history.of(result).posterior_weight, probability=True
            )

    def _cells(self, scenario: str, point: SensitivityPoint) -> Cells:
        trial = self.trial
        numbers = self.context.numbers
        result = point.results[scenario]
        cells: Cells = [] if self.context.is_results else [("Scenario", words.label(scenario))]
        cells.append((symbol_of(self.name), grid_value(point.value)))
        if self.history and len(trial.success) < _MOST_CRITERIA:
            component = self.history.of(result)
            weight = posterior_weight_cell(component.prior_weight, component.posterior_weight, numbers)
            cells.append((self.history.title, weight))
        cells.append(centre_cell(result.posterior, self.centre, numbers))
        cells.append((shared_interval_title(trial, self.ends), interval_cell(result.posterior, numbers)))
        criteria = trial.success
        if not self.has_fixed_thresholds:
            criteria = trial.with_constants({self.name: point.value}).success
        cells += zip(_probability_titles(trial), criterion_cells(result.criteria, criteria, numbers), strict=False)
        if trial.success and trial.futility:
            cells.append(("Decision", result.decision or MISSING))
        elif trial.success:
            cells.append(("Success", yes_or_no(result.success)))
        return cells

    def table(self) -> Variables:
        """With real data, of those alone. It keeps the planned value, if that is among the others."""
        listed = self.scenarios[:1] if self.context.is_results else self.scenarios
        room = min(max(_MOST_ROWS // len(listed), _LEAST_VALUES), _MOST_VALUES)
        planned = [index for index, value in enumerate(self.values) if isclose(value, self.planned, rel_tol=1e-12)]
        shown = thinned(self.points, room, keep=planned)
        table = Table.of(self._cells(name, point) for name, point in product(listed, shown))
        return {**vars(table), "thinned": len(shown) < len(self.points)}

    def tipping(self) -> Iterator[Variables]:
        """For each scenario with a verdict. `first` is that at the lowest value; it alternates at each root."""
        for name in self.scenarios:
            result = self.context.results.main.results[name]
            if result.success is not None:
                roots = result.tipping[self.name]
                first = self.points[0].results[name].success
                yield {"name": name, "first": first, "roots": None if roots is None else list(roots)}


def _constant(context: Context, name: str, points: Sequence[SensitivityPoint]) -> Variables:
    varied = _VariedConstant(context, name, sorted(points, key=lambda point: point.value))
    return {
        "symbol": symbol_of(name),
        "constant": name,
        "planned": varied.planned,
        "values": varied.values,
        "fixed": varied.has_fixed_thresholds,
        "whole": context.trial.must_be_whole(name),
        "tipping": list(varied.tipping()),
        **varied.table(),
        "cut": len(varied.scenarios) > MAX_LINES,
        "figure": partial(line_figure, list(varied.panels())),
    }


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


def _map_table(context: Context, result: SensitivityMap, tables: MapTables) -> Table:
    """Some rows and columns of one scenario's map."""
    first, second = map(symbol_of, result.constants)
    down, across = result.values
    rows = []
    for i in thinned(range(len(down)), _MAP_ROWS):
        cells: Cells = [(first, grid_value(down[i]))]
        for j in thinned(range(len(across)), _MAP_COLUMNS):
            title = markup("{} = {}", second, grid_value(across[j]))
            cells.append((title, map_cell(tables, i, j, context.trial, context.numbers)))
        rows.append(cells)
    return Table.of(rows)


def _map(context: Context, result: SensitivityMap) -> Variables:
    names = observed_first(result.results)[: 1 if context.is_results else MAX_MAPS]
    panels = {}
    for name in names:
        tables = result.results[name]
        shading = tables.probability if context.trial.success else tables.mean
        panels[words.label(name)] = MapPanel(shading, tables.success)
    return {
        "symbols": [symbol_of(name) for name in result.constants],
        "field": "probability" if context.trial.success else "mean",
        "names": list(panels),
        "counts": {name: panel.successes for name, panel in panels.items() if panel.is_decided},
        "total": len(result.values[0]) * len(result.values[1]),
        **vars(_map_table(context, result, result.results[names[0]])),
        "figure": partial(map_figure, result.values, [words.glyph(name) for name in result.constants], panels),
    }


def _promised(context: Context) -> list[Variables]:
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
        return {**shared, "promised": _promised(context), "constants": [], "map": None}
    results = context.results
    return {
        **shared,
        "promised": [],
        "constants": [_constant(context, name, points) for name, points in results.sensitivity.items()],
        "map": _map(context, results.sensitivity_map) if results.sensitivity_map else None,
    }
