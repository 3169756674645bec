"""Prints a model with several arms or with groups, and the calls that give its results and its design."""

from collections.abc import Mapping
from math import prod

import numpy as np
import sympy as sp

from borrowspec.export.r.declarations import Declarations
from borrowspec.export.r.designs import listed_points, why_left_out
from borrowspec.export.r.printer import braced, call, logical, string
from borrowspec.export.r.trials import TrialPrinter
from borrowspec.expressions.compiler import evaluate
from borrowspec.graph.cases import hyperparameters_of
from borrowspec.graph.derivation.terms import is_discrete
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.likelihoods.groups import TREATMENT
from borrowspec.spec.plan import Design, Grid, MasterProtocol

MOST_OUTCOMES, MOST_DIMENSIONS = 100_000, 4
"""Of a design of groups; and of a lattice whose every node is summed. The R library has the same."""
_MOST_WAYS = 1000
"""To share out the groups among independent blocks of hyperparameters."""
_NODES_OF_AN_AXIS = 50


class _SubstudyPrinter(TrialPrinter):
    """Prints a substudy in two parts: its own constants, data and truths; and its model, which others may share."""

    def __init__(self, protocol: MasterProtocol, name: str, declarations: Declarations, has_design: bool) -> None:
        super().__init__(protocol.substudies[name], declarations)
        self.protocol, self.name, self.has_design = protocol, name, has_design

    def parts(self) -> tuple[list[str], str]:
        """The lines of its own, and the model that is then evaluated."""
        lines = [f"{self.r(symbol)} <- {self.r(value)}" for symbol, value in self.analysis.constants.items()]
        lines.append("constants <- as.list(environment())")
        arguments = self.arguments()
        if not self.protocol.has_control:
            (arm,) = self.graph.arms
            labels = {self.r(symbol): string(symbol.name) for symbol in arm.hyperpriors}
            arguments["shared_labels"] = call("list", **labels)
        if "scenarios" in arguments:
            lines.append(f"scenarios <- {arguments['scenarios']}")
            arguments["scenarios"] = "scenarios"
        if "truths" in arguments:
            # They may name the functions that the model defines.
            lines.append(f"truths <- {call('quote', arguments['truths'])}")
            arguments["truths"] = "eval(truths)"
        return lines, braced([*self.definitions, call("trial", "constants", **arguments)])

    def _design(self, design: Design) -> dict[str, str]:
        arguments = super()._design(design) if self.has_design else {}
        return {key: value for key, value in arguments.items() if key != "solve_truths"}

    def _truth_grid(self, truth: Mapping[str, Grid]) -> str:
        """Another substudy's values only count the combinations."""
        own = TREATMENT if self.protocol.has_control else self.analysis.parameter.name
        keyed: dict[str, Grid] = {}
        for number, (key, grid) in enumerate(truth.items(), 1):
            if key == self.name:
                keyed[own] = grid
            elif key in self.protocol.substudies:
                keyed[f"other.{number}"] = tuple(map(sp.Integer, range(len(grid))))
            else:
                keyed[key] = grid
        return super()._truth_grid(keyed)


def _continuous(trial: ProtocolTrial) -> list[sp.Symbol]:
    """The groups' hyperparameters that need an axis of the lattice."""
    arm = trial.first.reduced[0]
    return [symbol for symbol, parts in arm.hyperpriors.items() if not is_discrete(parts)]


def _blocks(trial: ProtocolTrial) -> list[set[sp.Symbol]]:
    """The continuous hyperparameters, in sets that no component links."""
    arm, continuous = trial.first.reduced[0], set(_continuous(trial))
    blocks: list[set[sp.Symbol]] = []
    for component in arm.components:
        if own := continuous.intersection(hyperparameters_of(component, arm.hyperpriors)):
            blocks = [block for block in blocks if not block & own] + [own.union(*(b for b in blocks if b & own))]
    return blocks


def _why_no_group_design(trial: ProtocolTrial) -> str | None:
    likelihood = trial.first.arms[0].sampling.likelihood
    if trial.first.analysis.looks:
        return "groups and looks"
    if trial.first.reduced[0].maximised:
        return "groups and empirical Bayes"
    if not likelihood.has_count:
        return "groups whose outcomes are estimates"
    limits = (evaluate(likelihood.count_limit, own.arms[0].planned) for own in trial.substudies.values())
    # The script itself finds how many values an unbounded count can take.
    outcomes = prod(float(limit) + 1 if np.isfinite(limit) else 10 for limit in limits)
    if outcomes > MOST_OUTCOMES:
        return f"more than {MOST_OUTCOMES:,} outcomes of the groups together"
    blocks = _blocks(trial)
    further_axes = max([len(block) - 2 for block in blocks] + [0])
    if outcomes * _NODES_OF_AN_AXIS**further_axes > MOST_OUTCOMES or len(blocks) ** len(trial.substudies) > _MOST_WAYS:
        return "this many outcomes and hyperparameters"
    return None


class ProtocolPrinter:
    """For one model. `name` starts the names of its functions in R."""

    def __init__(self, trial: ProtocolTrial, name: str, declarations: Declarations) -> None:
        self.trial, self.protocol, self.name = trial, trial.protocol, name
        self.kind = "arms" if self.protocol.has_control else "groups"
        self.substudies = [
            _SubstudyPrinter(self.protocol, own, declarations, self.has_design) for own in self.protocol.substudies
        ]

    @property
    def why_left_out(self) -> str | None:
        """The kind of trial, if the script does not compute its design."""
        if self.trial.first.analysis.nuisance:
            return "several arms and a hyperparameter in the likelihood"
        kind = why_left_out(self.trial.first.analysis)
        return kind or (None if self.protocol.has_control else _why_no_group_design(self.trial))

    @property
    def has_design(self) -> bool:
        design = self.trial.first.analysis.design
        return bool(design and design.truth and not self.why_left_out)

    @property
    def accuracy(self) -> dict[str, str]:
        """The arguments of `converged`. The more hyperparameters groups have, the coarser their lattice must be."""
        if self.protocol.has_control:
            return {}
        dimensions = len(_continuous(self.trial))
        arguments = {"optional": string("hyperparameters.*mean$")}
        if dimensions > 2:
            accuracy = "1e-3" if dimensions > MOST_DIMENSIONS else "2e-5"
            arguments |= dict.fromkeys(("probability", "mean", "log_predictive"), accuracy)
        return arguments

    def definitions(self) -> list[str]:
        """Each distinct model of a substudy, and then the function that gives the whole trial."""
        models: dict[str, str] = {}
        substudies = []
        for printer in self.substudies:
            lines, model = printer.parts()
            name = models.setdefault(model, f"{self.name}_substudy_{len(models) + 1}")
            substudies.append(call("local", braced([*lines, f"eval({name})"])))
        arguments = {
            "labels": call("c", *map(string, self.protocol.substudies)),
            "substudies": call("list", *substudies),
            "direction": str(self.trial.first.direction),
        }
        if not self.protocol.has_control:
            arguments["is_proper"] = logical(not self.trial.first.arms[0].is_improper)
        whole = f"{self.name}_protocol <- {call('master_protocol', **arguments)}\n"
        return [*(f"{name} <- quote({model})\n" for model, name in models.items()), whole]

    @property
    def results(self) -> str:
        return f"{self.kind}_results({self.name}_protocol)"

    def looks_judged(self) -> list[str]:
        """The paths of the results that have a decision at a look."""
        return [
            f"results.{key}.{'comparisons' if self.protocol.has_control else 'groups'}.{name}"
            for name, substudy in self.protocol.substudies.items()
            for key, scenario in substudy.scenarios.items()
            if scenario.look is not None and not scenario.stopped
        ]

    def points(self) -> str:
        """The call that gives its design's metrics."""
        design = self.trial.first.analysis.design
        assert design is not None
        return call("protocol_points", f"{self.name}_protocol", f"{self.kind}_design", **listed_points(design.truth))
