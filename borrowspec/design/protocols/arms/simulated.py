"""Several arms whose control has too many paths to go through. Only what the comparisons do together is simulated."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from typing import cast

import numpy as np
from scipy.special import ndtri

from borrowspec.design.counts.group import GroupCounts
from borrowspec.design.counts.space import CountSpace
from borrowspec.design.estimates.space import EstimateSpace
from borrowspec.design.looks import TrialDesign
from borrowspec.design.protocols.arms.design import added_sizes
from borrowspec.design.protocols.arms.outcomes import CONTROL, TREATMENT, added_counts
from borrowspec.design.protocols.repetitions import (
    JointRepetitions,
    SimulatedJointDesign,
    SubstudyRepetitions,
    Tally,
)
from borrowspec.design.protocols.truths import ProtocolTruths
from borrowspec.design.simulated.draws import Draws
from borrowspec.design.space import OutcomeSpace
from borrowspec.errors import refusal
from borrowspec.expressions.arrays import Array
from borrowspec.inference.criteria import LookCriterion
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.search.intervals import Intervals


def _count_quantiles(counts: GroupCounts, truths: Array, uniforms: Array) -> Array:
    """For each trial, its count under its own truth."""
    if np.all(truths == truths[0]):
        below = np.searchsorted(counts.masses(truths[:1]).cumsum(), uniforms)
    else:
        parts = counts.chunks(len(truths))
        below = np.concatenate([(counts.masses(truths[i]).cumsum(1) < uniforms[i, None]).sum(1) for i in parts])
    return np.asarray(np.minimum(below, len(counts) - 1))


def _estimates(spaces: Sequence[EstimateSpace], arm: int, truths: Array, normals: Array) -> Array:
    """As (analyses, trials), from independent increments of the score."""
    groups = [space.groups[arm] for space in spaces]
    information = np.array([0.0 if group.is_empty else group.se**-2 for group in groups])[:, None]
    scores = np.cumsum(np.sqrt(np.maximum(np.diff(information, axis=0, prepend=0), 0)) * normals, 0)
    return np.asarray(truths + scores / np.where(information > 0, information, 1))


def _require_simple_boundaries(design: TrialDesign) -> None:
    """Any other boundary of estimates would need a search for each simulated trial."""
    for space in design.spaces:
        for criterion in space.look.success + space.look.futility if isinstance(space, EstimateSpace) else ():
            regions = cast(EstimateSpace, space).regions
            if not (regions.is_straight(criterion) or regions.is_monotone(criterion)):
                looks = design.trial.analysis.looks
                fault = (
                    "these arms must be simulated, which needs one-sided criteria and fixed priors for the treatments"
                )
                advice = "plan fewer looks, or leave out any design prior" if looks else "narrow the design prior"
                raise refusal(looks[0].at if looks else design.trial.analysis.at, f"{fault}; {advice}")


class _Boundaries:
    """Each comparison's own, at the control's outcome in each trial. Truths with one control share them."""

    def __init__(self, controls: Array) -> None:
        """`controls` are (analyses, trials)."""
        self.controls = controls
        self._intervals: dict[tuple[OutcomeSpace, tuple[LookCriterion, ...]], Intervals] = {}

    def met(self, space: OutcomeSpace, criteria: tuple[LookCriterion, ...], analysis: int, outcomes: Array) -> Array:
        """Whether the treatment's outcome in each trial meets all the criteria."""
        controls = self.controls[analysis]
        if not criteria:
            return np.zeros(len(outcomes), bool)
        if isinstance(space, CountSpace):
            met = space.met(criteria)
            rows, columns = met.shape
            return np.asarray(met.take(np.minimum(outcomes, rows - 1) * columns + np.minimum(controls, columns - 1)))
        if (space, criteria) not in self._intervals:
            self._intervals[space, criteria] = cast(EstimateSpace, space).regions.met(criteria, controls)
        lower, upper = self._intervals[space, criteria]
        return np.asarray(((lower < outcomes[:, None]) & (outcomes[:, None] < upper)).any(1))


class _Trials:
    """Both tallies of each of some trials. An arm that stops for futility is followed further for the second."""

    def __init__(
        self, designs: Mapping[str, TrialDesign], truths: ProtocolTruths, boundaries: _Boundaries, arms: Sequence[Array]
    ) -> None:
        """`arms` are each one's outcomes, as (analyses, trials)."""
        self.designs, self.truths = designs, truths
        self.substudies: Mapping[str, SubstudyRepetitions] = {}
        self.succeeds, self.ever_succeeds = np.zeros((2, len(arms), len(truths)), bool)
        self.is_open = np.ones((len(arms), len(arms[0]) + 1, len(truths)), bool)
        """Whether each comparison reaches each analysis."""
        for arm, (design, outcomes) in enumerate(zip(designs.values(), arms, strict=True)):
            for analysis, space in enumerate(design.spaces):
                success = boundaries.met(space, space.look.success, analysis, outcomes[analysis])
                futility = boundaries.met(space, space.look.futility, analysis, outcomes[analysis])
                self.succeeds[arm] |= success & self.is_open[arm, analysis]
                self.ever_succeeds[arm] |= success
                self.is_open[arm, analysis + 1] = self.is_open[arm, analysis] & ~success & ~futility

    def successes(self, tally: Tally) -> Array:
        counted = (self.succeeds if tally.obeys_futility else self.ever_succeeds) & tally.among
        return np.asarray(np.arange(len(counted) + 1)[:, None] == counted.sum(0), float)

    @property
    def expected_size(self) -> Array:
        reaches = self.is_open[:, :-1]
        added = added_sizes(self.designs, range(reaches.shape[1]))
        return np.asarray(np.einsum("al,alt->t", added, np.vstack([reaches.any(0, keepdims=True), reaches])))


class SimulatedPaths(SimulatedJointDesign):
    """It draws each arm's outcomes at every analysis, and reads the verdicts off the exact boundaries."""

    def __init__(self, trial: ProtocolTrial, alone: Mapping[str, TrialDesign]) -> None:
        self.alone = alone
        self._first = next(iter(alone.values()))
        super().__init__(trial, 4 * (len(alone) + 1) * len(self._first.looks))
        self._added = cache(partial(added_counts, analyses=range(len(self._first.looks))))

    def _outcomes(self, design: TrialDesign, arm: int, truths: Array, noise: Array) -> Array:
        if not isinstance(design.final, CountSpace):
            return _estimates(cast(Sequence[EstimateSpace], design.spaces), arm, truths, noise)
        added = zip(self._added(design, arm=arm), noise, strict=True)
        return np.asarray(np.cumsum([_count_quantiles(counts, truths, uniforms) for counts, uniforms in added], 0))

    def _noise(self, batch: Sequence[Draws], name: str) -> Array:
        """As (analyses, trials): uniform numbers for counts, and normal ones for estimates."""
        uniforms = np.hstack([draws.uniforms(f"arm {name}", len(self._first.looks)).T for draws in batch])
        return uniforms if isinstance(self._first.final, CountSpace) else np.asarray(ndtri(uniforms))

    def simulate(self, batch: Sequence[Draws], truths: Sequence[ProtocolTruths]) -> Iterator[JointRepetitions]:
        for design in self.alone.values():
            _require_simple_boundaries(design)
        noise = {name: self._noise(batch, name) for name in ("control", *self.alone)}
        by_control: dict[bytes, _Boundaries] = {}
        for of_trials in truths:
            control = of_trials.first.groups[CONTROL]
            if control.tobytes() not in by_control:
                by_control[control.tobytes()] = _Boundaries(
                    self._outcomes(self._first, CONTROL, control, noise["control"])
                )
            arms = [
                self._outcomes(self.alone[name], TREATMENT, own.groups[TREATMENT], noise[name])
                for name, own in of_trials.substudies.items()
            ]
            yield _Trials(self.alone, of_trials, by_control[control.tobytes()], arms)
