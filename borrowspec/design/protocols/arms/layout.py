"""Which analyses the control's paths run through, and whether those paths are few enough."""

from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache, partial
from itertools import pairwise, takewhile
from math import prod
from typing import cast

import numpy as np

from borrowspec.design.counts.group import GroupCounts
from borrowspec.design.counts.space import CountSpace
from borrowspec.design.counts.stages import Verdicts, verdicts_of
from borrowspec.design.estimates.bridge import bridge_sd
from borrowspec.design.estimates.group import GroupEstimates
from borrowspec.design.estimates.space import EstimateSpace
from borrowspec.design.estimates.tiles import box_at, places_of
from borrowspec.design.looks import TrialDesign
from borrowspec.design.protocols.arms.outcomes import CONTROL, Counts, Estimates, Outcomes, added_counts
from borrowspec.design.protocols.arms.paths import likely_part
from borrowspec.design.protocols.truths import ProtocolTruths
from borrowspec.design.truths import TruthRange
from borrowspec.expressions.arrays import Array

_MOST_CELLS = 500_000
"""The control's likely paths up to the last look, times the likely outcomes of one arm at the final analysis."""
_MOST_CELLS_OF_ONE_LOOK = 3_000_000
_MOST_ANALYSES_OF_ESTIMATES = 3
_CELLS_AT_ONCE, _TRUTHS_AT_ONCE = 8_000_000, 100
_WIDENING = 1.25
"""The truths of one part have at most so many times the likely outcomes of the first."""
_KEPT_BOXES = 32
_WIDEST = 400
"""In standard errors."""
_LEAST_BRIDGE = 0.3
"""Of the earlier standard error. Looks that lie closer need too many nodes."""


class Layout:
    """The analyses at which a comparison can stop, with futility obeyed or not, and the outcomes there."""

    def __init__(
        self,
        designs: Mapping[str, TrialDesign],
        obeys_futility: bool,
        verdicts: Mapping[TrialDesign, Verdicts] | None = None,
    ) -> None:
        """For counts, `verdicts` may take the place of those that are planned."""
        self.designs, self.obeys_futility = designs, obeys_futility
        self.verdicts = verdicts or dict.fromkeys(designs.values(), partial(verdicts_of, obeys_futility))
        self.first = next(iter(designs.values()))
        *looks, _ = self.first.looks
        stopping = [index for index, look in enumerate(looks) if look.success or (look.futility and obeys_futility)]
        self.analyses = [*stopping, len(looks)]
        self.has_counts = isinstance(self.first.final, CountSpace)
        self._estimates = lru_cache(_KEPT_BOXES)(self._in_box)

    @cached_property
    def _counts(self) -> Counts:
        return Counts(self.designs, self.analyses, self.verdicts)

    def _counts_cells(self) -> float:
        def most_likely(counts: GroupCounts, truths: TruthRange) -> int:
            # Bounded counts spread the most in the middle, and others at the highest truth.
            scale = counts.likelihood.scale
            widest = float(scale.lower + scale.upper) / 2 if all(scale.bounded) else truths[1]
            return len(np.r_[likely_part(counts.masses(np.array([widest])))])

        *at_looks, _ = added_counts(self.first, self.analyses, CONTROL)
        paths = prod(most_likely(added, self.first.ranges[CONTROL]) for added in at_looks)
        finals = [
            most_likely(counts, truths)
            for design in self.designs.values()
            for counts, truths in zip(cast(CountSpace, design.final).groups, design.ranges, strict=True)
        ]
        return paths * max(finals)

    def _estimates_cells(self) -> float:
        """An arm without new patients at some analysis would leave nothing to smooth the boundaries."""
        if len(self.analyses) > _MOST_ANALYSES_OF_ESTIMATES:
            return np.inf
        for design in self.designs.values():
            spaces = [cast(EstimateSpace, design.spaces[index]) for index in self.analyses]
            for earlier, later in pairwise(spaces):
                for before, after in zip(earlier.groups, later.groups, strict=True):
                    if not _LEAST_BRIDGE * before.se < bridge_sd(before, after) < np.inf:
                        return np.inf
        ends = [np.linspace(group.low, group.high, 3) for group in self._groups()]
        places = places_of(self._groups(), ends).tolist()
        return max(self._nodes(self._estimates(*place), ends[CONTROL][[row]]) for row, place in enumerate(places))

    def _nodes(self, outcomes: Outcomes, control: Array) -> int:
        """The product, over the analyses, of the control's nodes that are likely under one truth."""
        walk = outcomes.walk(next(iter(self.designs)), CONTROL, control)
        return prod(likely.stop - likely.start for likely in walk.likely)

    @cached_property
    def _cells(self) -> float:
        """Roughly how many numbers one arm needs at one truth."""
        if len(self.analyses) == 1:
            return 1
        return self._counts_cells() if self.has_counts else self._estimates_cells()

    @property
    def is_feasible(self) -> bool:
        """Whether the control has few enough paths to go through."""
        return self._cells <= (_MOST_CELLS if len(self.analyses) > 2 else _MOST_CELLS_OF_ONE_LOOK)

    def _groups(self) -> list[GroupEstimates]:
        """Each comparison's treatment and control in turn, at the final analysis."""
        return [group for design in self.designs.values() for group in cast(EstimateSpace, design.final).groups]

    def _in_box(self, *place: float) -> Estimates:
        box = box_at(self._groups(), place)
        boxes = {name: box[2 * index : 2 * index + 2] for index, name in enumerate(self.designs)}
        return Estimates(self.designs, self.analyses, self.obeys_futility, boxes)

    def everywhere(self) -> Outcomes:
        """For all the truths that the designs cover at once."""
        if self.has_counts:
            return self._counts
        boxes = {name: design.ranges for name, design in self.designs.items()}
        return Estimates(self.designs, self.analyses, self.obeys_futility, boxes)

    @property
    def is_narrow(self) -> bool:
        """Whether the outcomes `everywhere` are few enough for one table."""
        return self.has_counts or all(group.high - group.low <= _WIDEST * group.se for group in self._groups())

    def _places(self, truths: ProtocolTruths) -> Array:
        """A row for each truth. Those with the same row have the same outcomes."""
        if self.has_counts:
            return np.zeros((len(truths), 1))
        return places_of(self._groups(), [values for own in truths.substudies.values() for values in own.groups])

    def outcomes(self, truths: ProtocolTruths) -> Outcomes:
        """For truths that have one place."""
        return self._counts if self.has_counts else self._estimates(*self._places(truths[:1])[0].tolist())

    def _neighbours(self, truths: ProtocolTruths) -> int:
        """How many of the first of these truths, in rising order of the control, have much the same paths."""
        if len(self.analyses) == 1:
            return len(truths)
        masses = self.outcomes(truths).masses(next(iter(self.designs)), CONTROL, truths.first.groups[CONTROL])
        first, *others = (likely_part(row[None]) for row in masses)
        reach = first.start + _WIDENING * (first.stop - first.start)
        return 1 + sum(1 for _ in takewhile(lambda likely: likely.stop <= reach, others))

    def parts(self, truths: ProtocolTruths) -> Iterator[Array]:
        """The indices of the truths that are worked out together."""
        _, places = np.unique(self._places(truths), axis=0, return_inverse=True)
        order = np.argsort(truths.first.groups[CONTROL], kind="stable")
        for place in range(places.max() + 1):
            left = order[places.ravel()[order] == place]
            first = truths[left[:1]]
            # Each box of estimates has nodes of its own.
            cells = self._cells if self.has_counts else self._nodes(self.outcomes(first), first.first.groups[CONTROL])
            size = int(np.clip(_CELLS_AT_ONCE / (cells * (len(self.designs) + 1)), 1, _TRUTHS_AT_ONCE))
            while len(left):
                count = self._neighbours(truths[left[:size]])
                yield left[:count]
                left = left[count:]
