"""What the control's paths need to know of the arms' outcomes, whether those are counts or estimates."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import cast

import numpy as np

from borrowspec.design.counts.group import GroupCounts
from borrowspec.design.counts.space import CountSpace
from borrowspec.design.counts.stages import Verdicts
from borrowspec.design.estimates.arrivals import Arrivals
from borrowspec.design.estimates.bridge import normal_densities
from borrowspec.design.estimates.cubature import Cubature, EstimateRegion, masses_near_ends
from borrowspec.design.estimates.space import EstimateSpace
from borrowspec.design.looks import TrialDesign
from borrowspec.design.protocols.arms.paths import Rules, Walk, likely_part
from borrowspec.design.truths import TruthRange, trial_groups
from borrowspec.expressions.arrays import Array
from borrowspec.quadrature.piecewise import PanelGrid

TREATMENT, CONTROL = 0, 1
_TOLERANCE = 1e-9
"""Of a probability, from one panel of the control."""


class Outcomes(ABC):
    """Those of every arm at some of the analyses. The control has the same in every comparison."""

    @abstractmethod
    def first_step(self, name: str, arm: int, truths: Array) -> Array:
        """As (truths, outcomes): the first of a `Walk`'s steps, under each truth and to every outcome."""

    @abstractmethod
    def walk(self, name: str, arm: int, truth: float) -> Walk:
        """Of one comparison's treatment or control."""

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
        self._added = {kind: [added_counts(kind, analyses, arm) for arm in (TREATMENT, CONTROL)] for kind in kinds}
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

    def first_step(self, name: str, arm: int, truths: Array) -> Array:
        return self._added[self.designs[name]][arm][0].masses(truths)

    def walk(self, name: str, arm: int, truth: float) -> Walk:
        design = self.designs[name]
        likely, steps = [slice(0, 1)], []
        for space, added in zip(self._spaces(design), self._added[design][arm], strict=True):
            likely.append(likely_part(space.groups[arm].masses(np.array([truth]))[0]))
            gains = np.r_[likely[-1]] - np.r_[likely[-2]][:, None]
            # The last entry stands for every gain that cannot be.
            masses = np.append(added.masses(np.array([truth])), 0)
            steps.append(masses[np.clip(gains, -1, len(added))])
        return Walk(likely[1:], steps)


def _sharpest(region: EstimateRegion, cubature: Cubature, arms: int, controls: Array) -> Array:
    """That all of so many arms fall inside a region, or outside, turns faster with the control than one arm does."""
    span = (cubature.treatment.lows[0], cubature.treatment.highs[-1])
    masses = masses_near_ends(region, span, cubature.kernel_sd, controls)
    return np.vstack([masses**arms, (1 - masses) ** arms])


class Estimates(Outcomes):
    """On nodes that serve the truths in one box."""

    def __init__(
        self,
        designs: Mapping[str, TrialDesign],
        analyses: Sequence[int],
        obeys_futility: bool,
        boxes: Mapping[str, Sequence[TruthRange]],
    ) -> None:
        self.obeys_futility = obeys_futility
        laid_out: dict[tuple[object, ...], tuple[Arrivals, ...]] = {}
        self.arrivals = {}
        for name, design in designs.items():
            key = (design, *boxes[name])
            if key not in laid_out:
                laid_out[key] = _laid_out([cast(EstimateSpace, design.spaces[i]) for i in analyses], boxes[name])
            self.arrivals[name] = laid_out[key]
        self.controls = [self._common_control(at_analysis) for at_analysis in zip(*laid_out.values(), strict=True)]
        self._rules = {kind: list(map(self._rules_of, kind, self.controls)) for kind in laid_out.values()}

    def _common_control(self, kinds: Sequence[Arrivals]) -> PanelGrid | None:
        """Panels that follow every comparison's boundaries at one analysis. None if the control has no patients."""
        grid, control = kinds[0].cubature.control, kinds[0].space.control
        if grid is None or control is None:
            return None
        for arrivals in kinds:
            assert arrivals.cubature.control is not None
            grid = grid.cut_at(arrivals.cubature.control.edges)
            look = arrivals.space.look
            regions = [arrivals.succeeds] if look.success else []
            if look.futility and self.obeys_futility and not arrivals.is_final:
                regions.append(arrivals.is_futile)
            for region in regions:
                sharpest = partial(_sharpest, region, arrivals.cubature, len(self.arrivals))
                grid = grid.refined(sharpest, _TOLERANCE * control.se, interpolating=False)
        return grid

    def _rules_of(self, arrivals: Arrivals, control: PanelGrid | None) -> Rules:
        grid = arrivals.cubature.treatment
        controls = arrivals.cubature.controls if control is None else control.nodes
        succeeds = grid.weights_within(*arrivals.succeeds(controls)).T
        if arrivals.is_final:
            return Rules(succeeds, None)
        return Rules(succeeds, grid.weights_within(*arrivals.goes_on(self.obeys_futility, controls)).T)

    def rules(self, name: str) -> list[Rules]:
        return self._rules[self.arrivals[name]]

    def _grid(self, name: str, arm: int, analysis: int) -> PanelGrid | None:
        return self.controls[analysis] if arm == CONTROL else self.arrivals[name][analysis].cubature.treatment

    def first_step(self, name: str, arm: int, truths: Array) -> Array:
        grid = self._grid(name, arm, 0)
        if grid is None:
            return np.ones((len(truths), 1))
        densities = normal_densities(truths, grid.nodes, self.arrivals[name][0].space.groups[arm].se)
        return densities * grid.weights if arm == CONTROL else densities

    def walk(self, name: str, arm: int, truth: float) -> Walk:
        likely, steps = [], []
        before, se_before = np.array([truth]), np.inf
        for analysis, arrivals in enumerate(self.arrivals[name]):
            grid, se = self._grid(name, arm, analysis), arrivals.space.groups[arm].se
            assert grid is not None
            likely.append(likely_part(se * normal_densities(np.array([truth]), grid.nodes, se)[0]))
            nodes = grid.nodes[likely[-1]]
            # The later estimate is a weighted mean of the earlier one and that of the new patients.
            share = (se / se_before) ** 2
            densities = normal_densities(truth + share * (before - truth), nodes, se * np.sqrt(1 - share))
            steps.append(densities * grid.weights[likely[-1]] if arm == CONTROL else densities)
            before, se_before = nodes, se
        return Walk(likely, steps)


def _laid_out(spaces: Sequence[EstimateSpace], box: Sequence[TruthRange]) -> tuple[Arrivals, ...]:
    tile: list[Arrivals] = []
    for index, space in enumerate(spaces):
        tile.append(Arrivals(space, box, tile[-1] if tile else None, spaces[index + 1 : index + 2]))
    return tuple(tile)
