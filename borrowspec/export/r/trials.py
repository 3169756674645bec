"""Prints one analysis, the main model or an alternative, as an R function that gives its trial."""

from collections.abc import Mapping, Sequence

import sympy as sp

from borrowspec.export.r.declarations import Declarations
from borrowspec.export.r.nodes import NodePrinter
from borrowspec.export.r.printer import braced, call, logical, string, vector
from borrowspec.expressions.scales import IDENTITY, Scale
from borrowspec.expressions.symbols import X, named
from borrowspec.graph.model import ARM_PARAMETERS, ArmGraph, graph_of
from borrowspec.graph.nodes import Node, Point
from borrowspec.likelihoods.groups import CONTRASTS, INTERCEPT, Group
from borrowspec.spec.plan import (
    Analysis,
    Arm,
    DeclaredCriterion,
    DeclaredTruths,
    Event,
    Grid,
    Patients,
    Scenario,
    Values,
)


class TrialPrinter:
    """Prints the graph of an analysis and its questions, as a call of `trial` in library/trials.R."""

    def __init__(self, analysis: Analysis, declarations: Declarations) -> None:
        self.analysis = analysis
        self.graph = graph_of(analysis)
        self.declarations = declarations
        self.r = declarations.r
        self.node = NodePrinter(declarations)

    def function(self) -> str:
        """Its arguments are the constants that `solve` varies."""
        r, design = self.r, self.analysis.design
        varied = dict.fromkeys(named(solve.vary) for solve in design.solve.values()) if design else {}
        lines = []
        for symbol, value in self.analysis.constants.items():
            assignment = f"{r(symbol)} <- {r(value)}"
            lines.append(f"if (is.null({r(symbol)})) {assignment}" if symbol in varied else assignment)
        lines.append("constants <- as.list(environment())")
        trial = self._trial()
        lines += [*self.node.definitions, *self._estimands(), trial]
        return f"function({', '.join(f'{r(symbol)} = NULL' for symbol in varied)}) {braced(lines)}"

    def _trial(self) -> str:
        analysis = self.analysis
        arms = {}
        for arm, graph in zip(analysis.arms, self.graph.arms, strict=True):
            arms[arm.name or "only"] = self._arm(arm, graph)
        arguments = {"arms": call("list", **arms), "range": self.r.scale(self._range())}
        if analysis.parameter.contrast:
            arguments["contrast"] = self.r.scale(CONTRASTS[analysis.parameter.contrast])
        lists = {
            "probabilities": [self._event(event, name=string(name)) for name, event in analysis.probabilities.items()],
            "success": [self._criterion(criterion) for criterion in analysis.success],
            "futility": [self._criterion(criterion) for criterion in analysis.futility],
            "scenarios": [self._scenario(name, scenario) for name, scenario in analysis.scenarios.items()],
        }
        if analysis.design:
            lists["solve_truths"] = [self._truths(solve.truth) for solve in analysis.design.solve.values()]
        arguments |= {key: call("list", *items) for key, items in lists.items() if items}
        if analysis.design and analysis.design.truth:
            arguments["truths"] = self._truths(analysis.design.truth)
        return call("trial", "constants", **arguments)

    def _arm(self, arm: Arm, graph: ArmGraph) -> str:
        r = self.r
        arguments = {
            "prior": self.node(graph.prior),
            "groups": self._groups(arm.sampling.groups),
            "planned": self._data(arm, arm.sampling.planned),
        }
        lists = {
            "hyperpriors": self._priors(graph.hyperpriors),
            "maximised": {r(symbol): call("c", *map(r, bounds)) for symbol, bounds in graph.maximised.items()},
            "moments": {
                r(symbol): call("moment", self.node(moment.prior), string(moment.which))
                for symbol, moment in graph.moments.items()
            },
            "nuisance": self._priors(graph.nuisance),
        }
        arguments |= {key: call("list", **entries) for key, entries in lists.items() if entries}
        if graph.statistics:
            arguments["statistics"] = call("alist", **r.by_name(graph.statistics))
            arguments["reduced_groups"] = self._groups(graph.groups)
        return call("arm", r.scale(graph.scale), **arguments)

    def _priors(self, priors: Mapping[sp.Symbol, Node]) -> dict[str, str]:
        return {self.r(symbol): self.node(prior) for symbol, prior in priors.items()}

    def _groups(self, groups: Sequence[Group]) -> str:
        printed = []
        for group in groups:
            arguments = [self.declarations.likelihood(group.likelihood)]
            arguments += [string(self.r(group.outcome)), string(self.r(group.size))]
            if group.predictor is not None:
                arguments.append(self.r.function([X, INTERCEPT], group.predictor))
            printed.append(call("group", *arguments))
        return call("list", *printed)

    def _data(self, arm: Arm, data: Values) -> str:
        """An arm's data or planned sizes. A count that is computed may miss a whole number by rounding."""
        entries = self.r.by_name(data)
        for group in arm.sampling.groups:
            for symbol in group.whole & data.keys():
                if not data[symbol].is_Integer:
                    entries[self.r(symbol)] = call("round", self.r(data[symbol]))
        return call("list", **entries)

    def _scenario(self, name: str, scenario: Scenario) -> str:
        arms = zip(self.analysis.arms, scenario.data, strict=True)
        arguments = [string(name), call("list", *(self._data(arm, data) for arm, data in arms))]
        if scenario.patients:
            arguments.append(_patient_table(scenario.patients))
        return call("scenario", *arguments)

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

    def _estimand_name(self, name: str) -> str:
        return self.r.identifier(("estimand", name), name, "estimand_{}")

    def _estimands(self) -> list[str]:
        parameters = list(ARM_PARAMETERS.values()) if self.analysis.parameter.contrast else [X]
        return [
            f"{self._estimand_name(name)} <- {self.r.function(parameters, formula)}"
            for name, formula in self.graph.estimands.items()
        ]

    def _event(self, event: Event, **more: str) -> str:
        ends = {"lower": event.lower, "upper": event.upper}
        arguments = {key: self.r(end) for key, end in ends.items() if end is not None}
        if any(event.closed):
            arguments["closed"] = call("c", *map(logical, event.closed))
        return call("event", self._estimand_name(event.quantity), **arguments, **more)

    def _criterion(self, criterion: DeclaredCriterion) -> str:
        return call(
            "criterion", self._event(criterion.event), string(criterion.comparison), self.r(criterion.threshold)
        )

    def _truths(self, truths: DeclaredTruths) -> str:
        grids = [self._truth_grid(truth) for truth in truths]
        return grids[0] if len(grids) == 1 else call("rbind", *grids)

    def _truth_grid(self, truth: Mapping[str, Grid]) -> str:
        columns = {}
        for key, values in truth.items():
            column = "parameter" if key == self.analysis.parameter.name else "control"
            columns[column] = vector(map(self.r, values))
        return call("truth_grid", **columns)


def _patient_table(patients: Patients) -> str:
    """Groups are numbered as a regression lists them: treatment, then control."""
    return call(
        "patient_table",
        group=vector("1" if treated else "2" for treated in patients.treated),
        outcome=vector(map(str, patients.outcomes)),
        covariates=call("cbind", *(vector(map(repr, column)) for column in patients.covariates)),
    )
