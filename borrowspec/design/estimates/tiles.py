"""Divides the truths of a design with estimates into boxes, so that each needs few nodes however wide they lie."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from borrowspec.design.estimates.arrivals import Arrivals, too_many_nodes
from borrowspec.design.estimates.bridge import bridge_sd
from borrowspec.design.estimates.group import GroupEstimates
from borrowspec.design.estimates.resizing import EstimateBranch
from borrowspec.design.estimates.space import EstimateSpace
from borrowspec.design.estimates.stages import EstimateStage
from borrowspec.design.stages import MAX_CELLS, Stage
from borrowspec.design.truths import TruthRange, Truths
from borrowspec.errors import refusal
from borrowspec.expressions.arrays import Array
from borrowspec.progress import steps

_SIDE = 16
"""Of a box, in standard errors of the last look."""
_KEPT_CELLS = 10_000_000
"""The boxes that were used last are kept, up to so many nodes."""


def _require_growth(looks: Sequence[EstimateSpace], branches: Sequence[EstimateBranch]) -> None:
    """Boundaries are smoothed along the first arm, so that must gain patients whenever the control does."""
    analysis = looks[0].trial.analysis
    advice = "under a normal likelihood the treatment arm must gain patients whenever the control does; give it more"
    if looks[0].treatment.is_empty and analysis.is_group:
        fault = "under a normal likelihood a design needs every group to have patients at the first look"
        raise refusal(analysis.looks[0].at, f"{fault}; give each at least one")
    if looks[0].treatment.is_empty:
        raise refusal(analysis.looks[0].at, f"the treatment arm has no patients at this look: {advice}")
    pairs = [*pairwise(looks), *((looks[-1], branch.space) for branch in branches)]
    for index, (earlier, later) in enumerate(pairs):
        treatment, *others = map(bridge_sd, earlier.groups, later.groups)
        if not treatment and any(others) and not later.groups[1].is_empty:
            look = analysis.looks[min(index, len(looks) - 1)]
            at = look.resize[0].at if look.resize else look.at
            raise refusal(at, f"after this look only the control arm grows: {advice}")


def places_of(groups: Sequence[GroupEstimates], truths: Sequence[Array]) -> Array:
    """As (truths, arms): the position of each truth's box along each arm."""
    places = np.zeros((len(truths[0]), len(groups)))
    for arm, (group, values) in enumerate(zip(groups, truths, strict=True)):
        if not group.is_empty and group.high - group.low > _SIDE * group.se:
            places[:, arm] = np.floor(values / (_SIDE * group.se))
    return places


def box_at(groups: Sequence[GroupEstimates], place: Sequence[float]) -> list[TruthRange]:
    """Each arm's truths in the box at one of the `places_of`."""
    box = []
    for group, position in zip(groups, place, strict=True):
        side = _SIDE * group.se
        if group.is_empty or group.high - group.low <= side:
            box.append((group.low, group.high))
        else:
            box.append((max(position * side, group.low), min((position + 1) * side, group.high)))
    return box


class Tiles:
    """The looks and the branches of a design, laid out for each box of truths when it is first needed."""

    def __init__(self, looks: Sequence[EstimateSpace], branches: Sequence[EstimateBranch]) -> None:
        _require_growth(looks, branches)
        self.looks = looks
        self.branches = branches
        self.groups = looks[-1].groups
        self._kept: dict[tuple[float, ...], list[Arrivals]] = {}

    def _laid_out(self, box: Sequence[TruthRange]) -> list[Arrivals]:
        finals = [branch.space for branch in self.branches]
        tile: list[Arrivals] = []
        for index, space in enumerate(steps("Looks", self.looks)):
            tile.append(Arrivals(space, box, tile[-1] if tile else None, self.looks[index + 1 : index + 2] or finals))
            if _cells(tile) > MAX_CELLS:
                raise too_many_nodes(space.trial)
        last = tile[-1]
        return tile + [Arrivals(branch.space, box, last, (), branch.after) for branch in self.branches]

    def _tile(self, place: tuple[float, ...]) -> list[Arrivals]:
        tile = self._kept.pop(place, None) or self._laid_out(box_at(self.groups, place))
        while self._kept and sum(map(_cells, self._kept.values())) + _cells(tile) > _KEPT_CELLS:
            del self._kept[next(iter(self._kept))]
        self._kept[place] = tile
        return tile

    def stages(self, truths: Truths, obeys_futility: bool) -> Iterator[tuple[Array, list[Stage]]]:
        """For each box that holds some of the truths: their indices, and the stage of each analysis."""
        places = places_of(self.groups, truths.groups)
        if places.any():
            places, inverse = np.unique(places, axis=0, return_inverse=True)
        else:
            places, inverse = places[:1], np.zeros(len(places), np.intp)
        for index, place in enumerate(places.tolist()):
            tile = self._tile(tuple(place))
            for arrivals in tile:
                # In order, so that no share has to be carried through many looks at once.
                arrivals.running(obeys_futility)
            yield np.flatnonzero(inverse == index), [EstimateStage(arrivals, obeys_futility) for arrivals in tile]


def _cells(tile: Sequence[Arrivals]) -> int:
    return sum(arrivals.cells for arrivals in tile)
