"""What the control's paths need to know of the arms' outcomes, whether those are counts or estimates."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import cast

import numpy as np

from borrowspec.design.counts.bridge import CountBridge
from borrowspec.design.counts.group import GroupCounts
from borrowspec.design.counts.space import CountSpace
from borrowspec.design.counts.stages import Verdicts
from borrowspec.design.estimates.arrivals import Arrivals
from borrowspec.design.estimates.bridge import normal_densities
from borrowspec.design.estimates.space import EstimateSpace
from borrowspec.design.looks import TrialDesign
from borrowspec.design.protocols.arms.nodes import Lattice, control_nodes
from borrowspec.design.protocols.arms.paths import Rules, Walk
from borrowspec.design.truths import TruthRange, trial_groups
from borrowspec.expressions.arrays import Array
from borrowspec.quadrature.piecewise import PanelGrid

TREATMENT, CONTROL = 0, 1


class Outcomes(ABC):
    """Those of every arm at some of the analyses. The control has the same in every comparison."""

    analyses: Sequence[int]

    @abstractmethod
    def masses(self, name: str, arm: int, truths: Array, analysis: int = -1) -> Array:
        """As in a `Walk`, of one comparison's treatment or control."""

    @abstractmethod
    def _bridge(self, name: str, arm: int, analysis: int, before: slice, after: slice) -> Array:
        """As in a `Walk`."""

    def walk(self, name: str, arm: int, truths: Array) -> Walk:
        masses = [self.masses(name, arm, truths, analysis) for analysis in range(len(self.analyses))]
        return Walk(masses, partial(self._bridge, name, arm))

    @abstractmethod
    def rules(self, name: str) -> list[Rules]:
        """For each analysis. Like arms have the same object."""


def added_counts(design: TrialDesign, analyses: Sequence[int], arm: int) -> list[GroupCounts]:
    """For each of these analyses, the counts among one arm's patients who are new there."""
    _, group = trial_groups(design.trial)[arm]
    spaces = [cast(CountSpace, design.spaces[index]) for index in analyses]
    added = [spaces[0].groups[arm]]
    for earlier, later in pairwise(spaces):
        seen = {**earlier.look.sizes[arm], group.outcome: np.float64(0)}
        added.append(GroupCounts(group, later.look.sizes[arm], design.ranges[arm], seen, design.trial.analysis.at))
    return added


class Counts(Outcomes):
    def __init__(
        self, designs: Mapping[str, TrialDesign], analyses: Sequence[int], verdicts: Mapping[TrialDesign, Verdicts]
    ) -> None:
        self.designs, self.analyses = designs, analyses
        kinds = dict.fromkeys(designs.values())
        self._bridges: dict[tuple[GroupCounts, GroupCounts], CountBridge] = {}
        self._rules = {kind: list(self._rules_of(kind, verdicts[kind])) for kind in kinds}

    def _spaces(self, design: TrialDesign) -> list[CountSpace]:
        return [cast(CountSpace, design.spaces[index]) for index in self.analyses]

    def _rules_of(self, design: TrialDesign, verdicts: Verdicts) -> Iterator[Rules]:
        *looks, final = self._spaces(design)
        for succeeds, stops in map(verdicts, looks):
            yield Rules(succeeds, ~(succeeds | stops))
        yield Rules(verdicts(final)[0], None)

    def rules(self, name: str) -> list[Rules]:
        return self._rules[self.designs[name]]

    def _counts(self, name: str, arm: int, analysis: int) -> GroupCounts:
        return self._spaces(self.designs[name])[analysis].groups[arm]

    def masses(self, name: str, arm: int, truths: Array, analysis: int = -1) -> Array:
        return self._counts(name, arm, analysis).masses(truths)

    def _bridge(self, name: str, arm: int, analysis: int, before: slice, after: slice) -> Array:
        ends = (self._counts(name, arm, analysis - 1), self._counts(name, arm, analysis))
        if ends not in self._bridges:
            self._bridges[ends] = CountBridge(*ends)
        return self._bridges[ends].shares(before, after).T


class Estimates(Outcomes):
    """On nodes that serve the truths in one box."""

    def __init__(
        self,
        designs: Mapping[str, TrialDesign],
        analyses: Sequence[int],
        obeys_futility: bool,
        boxes: Mapping[str, Sequence[TruthRange]],
    ) -> None:
        self.analyses, self.obeys_futility = analyses, obeys_futility
        laid_out: dict[tuple[object, ...], tuple[Arrivals, ...]] = {}
        self.arrivals = {}
        for name, design in designs.items():
            key = (design, *boxes[name])
            if key not in laid_out:
                laid_out[key] = _laid_out([cast(EstimateSpace, design.spaces[i]) for i in analyses], boxes[name])
            self.arrivals[name] = laid_out[key]
        self.controls = [
            control_nodes(kinds, obeys_futility, len(designs)) for kinds in zip(*laid_out.values(), strict=True)
        ]
        self._rules = {kind: list(map(self._rules_of, kind, self.controls)) for kind in laid_out.values()}

    def _rules_of(self, arrivals: Arrivals, control: Lattice | PanelGrid | None) -> Rules:
        grid = arrivals.cubature.treatment
        controls = arrivals.cubature.controls if control is None else control.nodes
        succeeds = grid.weights_within(*arrivals.succeeds(controls)).T
        if arrivals.is_final:
            return Rules(succeeds, None)
        return Rules(succeeds, grid.weights_within(*arrivals.goes_on(self.obeys_futility, controls)).T)

    def rules(self, name: str) -> list[Rules]:
        return self._rules[self.arrivals[name]]

    def _grid(self, name: str, arm: int, analysis: int) -> Lattice | PanelGrid | None:
        return self.controls[analysis] if arm == CONTROL else self.arrivals[name][analysis].cubature.treatment

    def masses(self, name: str, arm: int, truths: Array, analysis: int = -1) -> Array:
        grid = self._grid(name, arm, analysis)
        if grid is None:
            return np.ones((len(truths), 1))
        densities = normal_densities(truths, grid.nodes, self.arrivals[name][analysis].space.groups[arm].se)
        return densities * grid.weights if arm == CONTROL else densities

    def _bridge(self, name: str, arm: int, analysis: int, before: slice, after: slice) -> Array:
        earlier, later = self._grid(name, arm, analysis - 1), self._grid(name, arm, analysis)
        assert earlier is not None and later is not None
        sd = self.arrivals[name][analysis].bridge_sds[arm]
        densities = normal_densities(earlier.nodes[before], later.nodes[after], sd)
        return densities * earlier.weights[before, None] if arm == CONTROL else densities


def _laid_out(spaces: Sequence[EstimateSpace], box: Sequence[TruthRange]) -> tuple[Arrivals, ...]:
    tile: list[Arrivals] = []
    for index, space in enumerate(spaces):
        tile.append(Arrivals(space, box, tile[-1] if tile else None, spaces[index + 1 : index + 2]))
    return tuple(tile)
