"""Which analyses the control's paths run through, and whether those paths are few enough."""

from collections.abc import Mapping
from functools import cached_property, lru_cache, partial
from itertools import pairwise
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

_MOST_CELLS = 3_000_000
"""The control's likely paths up to the last look, times the likely outcomes of one arm at the final analysis."""
_NODES_AT_LOOK = 100
"""Roughly how many of an estimate's nodes are likely after one at the look before."""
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

    def _counts_are_few(self) -> bool:
        def most_likely(counts: GroupCounts, truths: TruthRange) -> int:
            # Bounded counts spread the most in the middle, and others at the highest truth.
            scale = counts.likelihood.scale
            widest = float(scale.lower + scale.upper) / 2 if all(scale.bounded) else truths[1]
            return len(np.r_[likely_part(counts.masses(np.array([widest]))[0])])

        *at_looks, _ = added_counts(self.first, self.analyses, CONTROL)
        paths = prod(most_likely(added, self.first.ranges[CONTROL]) for added in at_looks)
        finals = [
            most_likely(counts, truths)
            for design in self.designs.values()
            for counts, truths in zip(cast(CountSpace, design.final).groups, design.ranges, strict=True)
        ]
        return paths * max(finals) <= _MOST_CELLS

    def _estimates_are_few(self) -> bool:
        """An arm without new patients at some analysis would leave nothing to smooth the boundaries."""
        for design in self.designs.values():
            spaces = [cast(EstimateSpace, design.spaces[index]) for index in self.analyses]
            for earlier, later in pairwise(spaces):
                for before, after in zip(earlier.groups, later.groups, strict=True):
                    if not _LEAST_BRIDGE * before.se < bridge_sd(before, after) < np.inf:
                        return False
        return bool(_NODES_AT_LOOK ** len(self.analyses) <= _MOST_CELLS)

    @cached_property
    def is_feasible(self) -> bool:
        """Whether the control has few enough paths to go through."""
        if len(self.analyses) == 1:
            return True
        return self._counts_are_few() if self.has_counts else self._estimates_are_few()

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

    def places(self, truths: ProtocolTruths) -> Array:
        """A row for each truth. Those with the same row have the same outcomes."""
        if self.has_counts:
            return np.zeros((len(truths), 1))
        return places_of(self._groups(), [values for own in truths.substudies.values() for values in own.groups])

    def outcomes(self, truths: ProtocolTruths) -> Outcomes:
        """For truths that have one place."""
        return self._counts if self.has_counts else self._estimates(*self.places(truths[:1])[0].tolist())
