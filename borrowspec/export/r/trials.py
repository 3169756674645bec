"""Prints one analysis, the main model or an alternative, as an R function that gives its trial."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import sympy as sp

from borrowspec.export.r.declarations import Declarations, settings_of
from borrowspec.export.r.designs import why_left_out
from borrowspec.export.r.looks import LookPrinter
from borrowspec.export.r.nodes import NodePrinter
from borrowspec.export.r.printer import braced, call, logical, string, vector
from borrowspec.export.r.questions import QuestionPrinter
from borrowspec.export.r.tables import TablePrinter
from borrowspec.expressions.logs import log_of
from borrowspec.expressions.scales import IDENTITY, Scale
from borrowspec.expressions.symbols import X, named
from borrowspec.graph.model import ArmGraph, graph_of
from borrowspec.graph.nodes import Node, Point
from borrowspec.graph.survival import BaselineGraph
from borrowspec.likelihoods.groups import CONTRASTS, INTERCEPT, Group
from borrowspec.spec.plan import Analysis, DeclaredTruths, Design, Grid
from borrowspec.spec.planned_arms import Arm, Sampling, Scenario, Values


class TrialPrinter:
    """Prints the graph of an analysis and its questions, as a call of `trial` in library/trials.R."""

    def __init__(self, analysis: Analysis, declarations: Declarations) -> None:
        self.analysis = analysis
        self.graph = graph_of(analysis)
        self.declarations = declarations
        self.r = declarations.r
        self.node = NodePrinter(declarations)
        self.questions = QuestionPrinter(analysis, self.graph.estimands, self.r)
        self.looks = LookPrinter(self.questions)
        self.tables = TablePrinter(analysis, self.r)

    def function(self) -> str:
        """Its arguments are the constants that `solve` varies."""
        r, design = self.r, self.analysis.design
        varied = dict.fromkeys(named(solve.vary) for solve in design.solve.values()) if design else {}
        lines = []
        for symbol, value in self.analysis.constants.items():
            assignment = f"{r(symbol)} <- {r(value)}"
            lines.append(f"if (is.null({r(symbol)})) {assignment}" if symbol in varied else assignment)
        lines.append("constants <- as.list(environment())")
        trial = call("trial", "constants", **self.arguments())
        lines += [*self.definitions, trial]
        return f"function({', '.join(f'{r(symbol)} = NULL' for symbol in varied)}) {braced(lines)}"

    @property
    def definitions(self) -> list[str]:
        """The lines that assign the names in the `arguments`, once those have been printed."""
        return [*self.node.definitions, *self.questions.definitions(), *self.looks.definitions]

    def arguments(self) -> dict[str, str]:
        """Those of `trial`, after the constants."""
        analysis = self.analysis
        arms = {}
        for index, arm in enumerate(analysis.arms):
            arms[arm.name or "only"] = self._arm(index)
        arguments = {"arms": call("list", **arms), "range": self.r.scale(self._range())}
        if analysis.parameter.contrast:
            arguments["contrast"] = self.r.scale(CONTRASTS[analysis.parameter.contrast])
        if self.graph.shared:
            arguments["shared"] = call("list", **self._priors(self.graph.shared))
            labels = {self.r(symbol): string(symbol.name) for symbol in self.graph.shared}
            arguments["shared_labels"] = call("list", **labels)
        if analysis.events is not None:
            arguments["events"] = self.r(analysis.events)
        questions = self.questions
        lists = {
            "probabilities": [
                questions.event(event, name=string(name)) for name, event in analysis.probabilities.items()
            ],
            "success": [questions.criterion(criterion) for criterion in analysis.success],
            "futility": [questions.criterion(criterion) for criterion in analysis.futility],
            "looks": [self.looks.look(look, self._by_arm(look.sizes)) for look in analysis.looks],
            "scenarios": [self._scenario(name, scenario) for name, scenario in analysis.scenarios.items()],
        }
        arguments |= {key: call("list", *items) for key, items in lists.items() if items}
        if analysis.design and not why_left_out(analysis):
            arguments |= self._design(analysis.design)
        return arguments

    def _design(self, design: Design) -> dict[str, str]:
        """The arguments of `trial` that only a design reads."""
        arguments = {}
        if design.truth:
            arguments["truths"] = self._truths(design.truth)
        if design.solve:
            arguments["solve_truths"] = call("list", *(self._truths(solve.truth) for solve in design.solve.values()))
        if self.analysis.parameter.null_value is not None:
            arguments["null_value"] = self.r(self.analysis.parameter.null_value)
        if design.binding_futility:
            arguments["binding_futility"] = logical(True)
        return arguments

    def _arm(self, index: int) -> str:
        r, arm, graph = self.r, self.analysis.arms[index], self.graph.arms[index]
        sampling = arm.sampling
        arguments = self._prior_arguments(graph)
        arguments["groups"] = self._groups(sampling.groups, sampling)
        arguments["planned"] = self._data(arm, sampling.planned)
        if graph.statistics:
            arguments["statistics"] = call("alist", **r.by_name(graph.statistics))
            arguments["reduced_groups"] = self._groups(graph.groups, sampling)
        if graph.baseline:
            arguments["baseline"] = self._baseline(graph.baseline, sampling)
        implied = dict(graph.uncertain)
        if self.analysis.has_rows:
            arguments["rows"] = self.tables.row_density(index, graph)
            implied |= sampling.settings
        # The settings of a declared density are the spec's own names.
        implied = {symbol: formula for symbol, formula in implied.items() if formula != symbol}
        if implied:
            arguments["implied"] = call("alist", **r.by_name(implied))
        ancillary = sampling.likelihood.ancillary
        if ancillary:
            log_density = r(log_of(ancillary.density, signed=True))
            arguments["ancillary"] = call("ancillary", string(r(ancillary.statistic)), log_density)
        return call("arm", r.scale(graph.scale), **arguments)

    def _prior_arguments(self, graph: ArmGraph) -> dict[str, str]:
        """The arguments of `arm` that hold its priors."""
        r = self.r
        prior = self.node(graph.prior)
        lists = {
            "hyperpriors": self._priors(graph.hyperpriors),
            "maximised": {r(symbol): call("c", *map(r, bounds)) for symbol, bounds in graph.maximised.items()},
            "moments": {
                r(symbol): call("moment", self.node(moment.prior), string(moment.which))
                for symbol, moment in graph.moments.items()
            },
            "nuisance": self._priors(graph.nuisance),
        }
        return {"prior": prior} | {key: call("list", **entries) for key, entries in lists.items() if entries}

    def _baseline(self, baseline: BaselineGraph, sampling: Sampling) -> str:
        if not baseline.intervals:
            return call("baseline")
        intervals = []
        for interval in baseline.intervals:
            hazard = call("arm", self.r.scale(interval.prior.scale), **self._prior_arguments(interval.prior))
            # The script has its own form of the predictor in an interval.
            groups = [replace(group, predictor=None) for group in interval.groups]
            intervals.append(call("interval", hazard, self._groups(groups, sampling)))
        cuts = call("c", *(self.r(interval.end) for interval in baseline.intervals[:-1]))
        return call("baseline", call("list", *intervals), cuts=cuts)

    def _priors(self, priors: Mapping[sp.Symbol, Node]) -> dict[str, str]:
        return {self.r(symbol): self.node(prior) for symbol, prior in priors.items()}

    def _groups(self, groups: Sequence[Group], sampling: Sampling) -> str:
        printed = []
        for group in groups:
            arguments = [self._likelihood(group, sampling)]
            arguments += [string(self.r(symbol)) for symbol in (group.outcome, group.size, group.amount)]
            if group.predictor is not None:
                arguments.append(self.r.function([X, INTERCEPT], group.predictor))
            printed.append(call("group", *arguments))
        return call("list", *printed)

    def _likelihood(self, group: Group, sampling: Sampling) -> str:
        """That of a group's totals, at the arm's settings."""
        if sampling.needs_rows:
            return call("without_totals", self.r.scale(sampling.scale))
        name = self.declarations.likelihood(group.likelihood)
        settings = {symbol: sampling.settings[symbol] for symbol in settings_of(group.likelihood)}
        return call(name, **self.r.by_name(settings)) if settings else name

    def _data(self, arm: Arm, data: Values) -> str:
        """An arm's data or planned sizes. A count that is computed may miss a whole number by rounding."""
        entries = self.r.by_name(data)
        for group in arm.sampling.groups:
            for symbol in group.whole & data.keys():
                if not data[symbol].is_Integer:
                    entries[self.r(symbol)] = call("round", self.r(data[symbol]))
        return call("list", **entries)

    def _by_arm(self, data: Sequence[Values]) -> list[str]:
        return [self._data(arm, of_arm) for arm, of_arm in zip(self.analysis.arms, data, strict=True)]

    def _scenario(self, name: str, scenario: Scenario) -> str:
        arguments = [string(name), call("list", *self._by_arm(scenario.data))]
        tables = self.tables.tables(scenario)
        if tables:
            arguments.append(tables)
        at_look = {}
        if scenario.look is not None:
            at_look["look"] = str(scenario.look + 1)
            if any(scenario.n_is_implied):
                at_look["n_is_implied"] = call("c", *map(logical, scenario.n_is_implied))
        if scenario.stopped:
            at_look["has_stopped"] = logical(True)
        return call("scenario", *arguments, **at_look)

    def _range(self) -> Scale:
        """Of the parameter that is decided on, and so where every derived quantity is monotone."""
        analysis, arm = self.analysis, self.graph.arms[0]
        if analysis.parameter.contrast:
            width = arm.scale.upper - arm.scale.lower
            return Scale(-width, width) if analysis.scale == IDENTITY else analysis.scale
        if analysis.derived and not any(isinstance(node, Point) for node in arm.prior.walk()):
            support = arm.prior.support
            if sp.Tuple(*support).free_symbols <= analysis.constants.keys():
                return Scale(*support)
        return arm.scale

    def _truths(self, truths: DeclaredTruths) -> str:
        return call("list", *map(self._truth_grid, truths))

    def _truth_grid(self, truth: Mapping[str, Grid]) -> str:
        arguments = {}
        for key, grid in truth.items():
            values = vector(map(self.r, grid))
            if key == self.analysis.parameter.name:
                arguments["parameter"] = values
            elif key in self.analysis.derived and (key != "control" or len(truth) == 1):
                arguments |= {"derived": values, "estimand": self.questions.estimand(key)}
            elif named(key) in self.graph.shared:
                arguments[self.r(named(key))] = values
            else:
                arguments[key] = values
        return call("truth_grid", **arguments)
