"""Prints tables of patients, and the density of a row. Only numbers are printed: no identifier and no file name."""

from collections.abc import Iterable

import numpy as np
import sympy as sp

from borrowspec.export.r.printer import Printer, call, vector
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.row_logs import log_on_scale
from borrowspec.graph.model import ArmGraph
from borrowspec.inference.trial import constant_values
from borrowspec.likelihoods.rows import DistinctRows
from borrowspec.spec.plan import Analysis
from borrowspec.spec.planned_arms import Patients, Scenario


def _numbers(values: Iterable[float]) -> str:
    return vector(repr(float(value)).removesuffix(".0") for value in values)


def _patient_table(patients: Patients) -> str:
    """Groups are numbered as a regression lists them: treatment, then control."""
    columns = {
        "group": vector("1" if treated else "2" for treated in patients.treated),
        "outcome": _numbers(patients.outcomes),
    }
    if patients.covariates:
        columns["covariates"] = call("cbind", *map(_numbers, patients.covariates))
    if patients.times:
        columns["time"] = _numbers(patients.times)
    return call("patient_table", **columns)


def holds_patients(analysis: Analysis) -> bool:
    return any(scenario.patients or scenario.rows for scenario in analysis.scenarios.values())


class TablePrinter:
    """For one analysis."""

    def __init__(self, analysis: Analysis, printer: Printer) -> None:
        self.analysis = analysis
        self.constants = constant_values(analysis)
        self.r = printer

    def _value(self, formula: sp.Expr) -> float:
        return float(evaluate(formula, self.constants))

    def _distinct(self, scenario: Scenario, index: int) -> DistinctRows | None:
        """The rows of the arm at `index`; None if it has none."""
        if not scenario.rows or not scenario.rows[index].places:
            return None
        return scenario.rows[index].at(self._value).distinct

    def tables(self, scenario: Scenario) -> str | None:
        """A list with each arm's table; None if the totals are all the data."""
        if scenario.patients:
            return call("list", _patient_table(scenario.patients))
        tables = [self._table(self._distinct(scenario, index)) for index in range(len(scenario.rows))]
        return call("list", *tables) if tables else None

    def _table(self, rows: DistinctRows | None) -> str:
        if rows is None:
            return "NULL"
        columns = {self.r(symbol): _numbers(values) for symbol, values in rows.values.items()}
        return call("distinct_rows", count=_numbers(rows.counts), **columns)

    def _never_negative(self, index: int, graph: ArmGraph) -> frozenset[sp.Symbol]:
        """The columns and settings of an arm's row density over which a log may be split."""
        likelihood = self.analysis.arms[index].sampling.likelihood
        assert likelihood.rows is not None
        columns = set(likelihood.rows.symbols)
        for scenario in self.analysis.scenarios.values():
            rows = self._distinct(scenario, index)
            if rows is not None:
                columns -= {symbol for symbol, values in rows.values.items() if np.any(values < 0)}
        settings = {key.symbol for key in likelihood.settings if not key.domain.holds(np.float64(-1))}
        constants = {symbol for symbol, value in self.constants.items() if value >= 0}
        shared = {symbol for symbol, prior in graph.shared.items() if prior.support[0].is_nonnegative}
        return frozenset(columns | settings | constants | shared)

    def row_density(self, index: int, graph: ArmGraph) -> str:
        """Of the arm at `index`, whose likelihood has one."""
        sampling = self.analysis.arms[index].sampling
        rows = sampling.likelihood.rows
        assert rows is not None
        log_density = log_on_scale(
            rows.density, graph.scale, frozenset(rows.symbols), self._never_negative(index, graph)
        )
        planned = self.r.by_name({column: sampling.settings[setting] for column, setting in rows.planned.items()})
        return call("row_density", self.r(log_density), planned=call("list", **planned))
