"""Estimates from look to look: the density of the running trials on an even lattice, one for each arm.

Before a look stops any trial, that density is a mixture of normal ones, and so is its product with the normal density
of the next data. The values of such a function on a fine enough lattice give all of it, as a sum of sinc functions.
So its integral over a region is a sum over the lattice, in which each point counts with the integral of its sinc
function over the region. That is the point's share.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.special import ndtr, sici

from borrowspec.audit.direct.design.outcomes import EstimateAxis, TrueValues
from borrowspec.audit.direct.design.searches import EVERYTHING, Stretch
from borrowspec.audit.direct.design.verdicts import Condition, Outcome
from borrowspec.audit.direct.integration.effort import Unchecked
from borrowspec.audit.direct.integration.spans import Array
from borrowspec.audit.direct.looks.analyses import EDGE_REACH, DirectStage
from borrowspec.audit.direct.looks.arrivals import MOST_CELLS, TOO_MANY_TO_CARRY, Arrivals
from borrowspec.audit.direct.looks.curves import misfits, nodes_with_ends
from borrowspec.audit.direct.looks.regions import OutcomeSet, ResizedTo

_REACH = 6.6
"""How many standard errors beyond the truth a lattice goes."""
_STEPS_IN_PANEL = 4
"""The width of a panel of the control's estimates before it is halved, in steps of the finer lattice."""
_MOST_HALVINGS = 16
_FADE, _FADE_REACH = 2, 10
"""In steps of its lattice: the sd with which the control's range fades out, and how far it goes beyond its ends."""
_SAME = 1e-12
"""Standard errors that differ by a smaller share are those of the same data."""


def _grows(se: float, later_se: float) -> bool:
    return later_se < se * (1 - _SAME)


def _spread_while_control_waits(stage: DirectStage) -> float:
    """The least spread that a stage without new controls adds to the treatment's estimate; infinite without one.

    Nothing smooths the density along the control's estimate then, so its lattice must follow the next boundary.
    """
    treatment, control = stage.sizes
    later = [sizes[0] for sizes in stage.later if _grows(treatment, sizes[0]) and not _grows(control, sizes[1])]
    information = np.unique(np.array([treatment, *later]) ** -2.0)
    return float(np.min(np.sqrt(np.diff(information) / 2) / information[1:], initial=np.inf))


def _lattice_step(stage: DirectStage, position: int, se_before: float) -> float:
    """Short beside the spread that the data before this analysis add to the estimate, and those after it."""
    se, effort = stage.sizes[position], stage.trial.effort
    next_se = max((sizes[position] for sizes in stage.later if _grows(se, sizes[position])), default=0.0)
    gains = np.diff(np.array([se_before, se, next_se]) ** -2.0)
    spread = se**2 / np.sqrt(np.sum(1 / gains))
    if position:
        spread = min(spread, _spread_while_control_waits(stage))
    # The posterior mean and the interval's width are summed on it too, and for one arm more points cost little.
    longest = effort(0.33, 0.25) if len(stage.sizes) > 1 else effort(0.25, 0.18)
    return float(min(effort(0.55, 0.45) * spread, longest * se))


def _onward(estimates: Array, se: float, later_se: float, truth: float, step: float) -> tuple[Array, Array]:
    """The lattice of a later estimate, and a matrix of its probabilities given each earlier one."""
    first, last = np.floor((truth - _REACH * later_se) / step), np.ceil((truth + _REACH * later_se) / step)
    if not (last - first) * len(estimates) < MOST_CELLS:
        raise Unchecked(TOO_MANY_TO_CARRY)
    lattice = step * np.arange(first, last + 1)
    share_seen = (later_se / se) ** 2
    sd = later_se * np.sqrt(1 - share_seen)
    scores = (lattice[:, None] - truth - share_seen * (estimates - truth)) / sd
    return lattice, np.exp(-(scores**2) / 2) * step / (sd * np.sqrt(2 * np.pi))


def _padded(rows: Sequence[Sequence[Stretch]]) -> Array:
    """Lists of stretches as one array, by row, stretch and end. Stretches without length fill the shorter rows."""
    ends = np.zeros((len(rows), max(1, *map(len, rows)), 2))
    for row, stretches in zip(ends, rows, strict=True):
        row[: len(stretches)] = np.reshape(stretches, (-1, 2))
    return ends


def _overlaps(first: Array, second: Array) -> Array:
    """Row by row, the overlap of each stretch of the first array with each of the second."""
    lows = np.maximum(first[:, :, None, 0], second[:, None, :, 0])
    highs = np.minimum(first[:, :, None, 1], second[:, None, :, 1])
    return np.stack([lows, np.maximum(lows, highs)], -1).reshape(len(lows), -1, 2)


class EstimateArrivals(Arrivals):
    """Each cell is a point of the lattices. An arm without data has the one estimate 0."""

    def __init__(
        self,
        stage: DirectStage,
        truths: Sequence[float],
        values: Sequence[Array],
        masses: Array,
        steps: list[float],
        has_new_controls: bool,
    ) -> None:
        """`steps` are those of each arm's lattice."""
        super().__init__(stage, truths, values, masses)
        self._steps = steps
        self._effort = stage.trial.effort
        self._has_new_controls = has_new_controls

    @staticmethod
    def after(
        ses: Sequence[float],
        values: Sequence[Array],
        masses: Array,
        steps: Sequence[float],
        stage: DirectStage,
        truths: Sequence[float],
    ) -> "EstimateArrivals":
        """From the running trials at an analysis with these standard errors, lattices and steps."""
        values, steps = list(values), list(steps)
        for position, (se, later_se) in enumerate(zip(ses, stage.sizes, strict=True)):
            if not _grows(se, later_se):
                continue
            steps[position] = _lattice_step(stage, position, se)
            values[position], matrix = _onward(values[position], se, later_se, truths[position], steps[position])
            if masses.size / masses.shape[position] * len(matrix) > MOST_CELLS:
                raise Unchecked(TOO_MANY_TO_CARRY)
            stage.trial.effort.spend(matrix.size)
            masses = np.moveaxis(np.tensordot(matrix, masses, (1, position)), 0, position)
        return EstimateArrivals(stage, truths, values, masses, steps, _grows(ses[-1], stage.sizes[-1]))

    @staticmethod
    def first(stage: DirectStage, truths: Sequence[float]) -> "EstimateArrivals":
        """Every trial reaches the first analysis."""
        arms = len(truths)
        endless = [np.inf] * arms
        return EstimateArrivals.after(endless, [np.zeros(1)] * arms, np.ones([1] * arms), endless, stage, truths)

    def carried(self, outcomes: OutcomeSet, stage: DirectStage) -> "EstimateArrivals":
        if not _grows(self.stage.sizes[0], stage.sizes[0]):
            # Nothing would smooth the density along the treatment's estimate, and the shares rest on that.
            raise Unchecked("the audit cannot follow a stage in which only the control grows")
        masses = self.within(outcomes)
        return EstimateArrivals.after(self.stage.sizes, self.values, masses, self._steps, stage, self.truths)

    # Resizing

    @cached_property
    def _resized_stretches(self) -> dict[tuple[float, ...], list[Array]]:
        """For each set of final amounts, the stretches of each arm's estimate that give it."""
        resizing, stretches, middles = self.stage.resizing, [], []
        for position, lattice in enumerate(self.values):
            steps = resizing.steps(position, lattice[0], lattice[-1])
            stretches.append(np.column_stack([np.append(-np.inf, steps), np.append(steps, np.inf)]))
            middles.append(np.clip(stretches[-1], lattice[0], lattice[-1]).mean(1))
        amounts = resizing.amounts(middles)
        found = {}
        for final in np.unique(amounts.reshape(-1, len(stretches)), axis=0):
            positions = np.nonzero(np.all(amounts == final, -1))
            by_arm = [of_arm[np.unique(chosen)] for of_arm, chosen in zip(stretches, positions, strict=True)]
            if np.prod([len(of_arm) for of_arm in by_arm]) != len(positions[0]):
                raise Unchecked("the audit cannot follow a size that varies with the estimates of both arms")
            found[tuple(final.tolist())] = by_arm
        return found

    def final_amounts(self) -> list[tuple[float, ...]]:
        return list(self._resized_stretches)

    # Shares

    @cached_property
    def _probes(self) -> Array:
        """Of the treatment's estimate."""
        return self.stage.design.axes[0].under(TrueValues.known(self.truths[0])).values

    def _searched(self, condition: Condition, held: Sequence[Outcome]) -> Array:
        self._effort.spend(len(held) * len(self._probes))
        search = self.stage.design.along_treatment
        return _padded([search.stretches(condition, outcome, self._probes) for outcome in held])

    def _given_controls(self, condition: Condition, controls: Array) -> Array:
        """The stretches of the treatment's estimate that meet the condition, for each of the control's."""
        direction = self.stage.design.along_treatment.direction(condition)
        if not direction:
            return self._searched(condition, [(control,) for control in controls.tolist()])
        # Rounded, so that one curve serves all the truths that are not thousands of standard errors apart.
        span = EDGE_REACH * self.stage.sizes[0]
        offset = span * round((self.truths[0] - self.truths[1]) / span)
        edges = self.stage.edge_curve(condition, offset)(controls)
        return np.sort(np.column_stack([edges, np.full(len(edges), direction * np.inf)]))[:, None]

    def _treatment_shares(self, stretches: Array) -> Array:
        """The share of each point of the treatment's lattice, with a column for each row of stretches."""
        if not isinstance(self.stage.design.axes[0], EstimateAxis):
            return np.any((stretches[..., 0] <= 0) & (stretches[..., 1] > 0), 1)[None, :].astype(float)
        if len(self.values[0]) * stretches.size > MOST_CELLS * 2:
            raise Unchecked(TOO_MANY_TO_CARRY)
        self._effort.spend(len(self.values[0]) * stretches.size)
        integrals = sici(np.pi * (stretches - self.values[0][:, None, None, None]) / self._steps[0])[0]
        return (integrals[..., 1] - integrals[..., 0]).sum(-1) / np.pi

    def _first_panels(self, limits: Array) -> Array:
        """Those of the control's estimates within some stretches. Their places depend on no truth."""
        width, panels = _STEPS_IN_PANEL * min(self._steps), []
        beyond = 0 if self._has_new_controls else _FADE_REACH * self._steps[1]
        first, last = (self.values[1][[0, -1]] + [-beyond, beyond]) / width
        for low, high in np.clip(limits, width * np.floor(first), width * np.ceil(last)).tolist():
            inner = width * np.arange(np.floor(low / width) + 1, np.ceil(high / width))
            edges = np.concatenate([[low], inner, [high]])
            panels.append(np.column_stack([edges[:-1], edges[1:]]))
        return np.concatenate(panels)

    def _control_shares(self, controls: Array, weights: Array) -> Array:
        """What each node of a rule adds to the share of each point of the control's lattice, one row to a node."""
        lattice, step = self.values[1], self._steps[1]
        if not self._has_new_controls:
            # An abrupt end makes the shares ripple. The masses still ripple from the last look, and the two would beat.
            weights = (
                weights
                * ndtr((controls - lattice[0]) / (_FADE * step))
                * ndtr((lattice[-1] - controls) / (_FADE * step))
            )
        return weights[:, None] * np.sinc((controls[:, None] - lattice) / step) / step

    def _heights(self, controls: Array, stretches: Array) -> Array:
        """Each control estimate's density times the probability of its stretches, if no look had stopped a trial."""
        (treatment_truth, control_truth), (treatment_se, control_se) = self.truths, self.stage.sizes
        chances = np.diff(ndtr((stretches - treatment_truth) / treatment_se)).sum((1, 2))
        return chances * np.exp(-(((controls - control_truth) / control_se) ** 2) / 2) / control_se

    def _over_controls(self, conditions: Sequence[Condition], limits: Sequence[Array]) -> Array:
        """The shares of two arms. A panel is halved where the region has a corner, as where two criteria cross."""
        share, panels = np.zeros(self.masses.shape), self._first_panels(limits[1])
        for halvings_left in reversed(range(_MOST_HALVINGS)):
            lows, highs = panels.T
            points, weights = nodes_with_ends(lows, highs, self._effort(8, 10))
            stretches = np.broadcast_to(limits[0], (points.size, *limits[0].shape))
            for condition in conditions:
                stretches = _overlaps(stretches, self._given_controls(condition, points.ravel()))
            errors = misfits(self._heights(points.ravel(), stretches).reshape(points.shape)) * (highs - lows)
            is_done = (errors < self._effort(3e-6, 3e-7)) | (halvings_left == 0)

            at_nodes = stretches.reshape(*points.shape, -1, 2)[is_done, 1:-1].reshape(-1, *stretches.shape[1:])
            controls = points[is_done, 1:-1].ravel()
            share += self._treatment_shares(at_nodes) @ self._control_shares(controls, weights[is_done].ravel())
            if is_done.all():
                break
            lows, highs, middles = lows[~is_done], highs[~is_done], panels[~is_done].mean(1)
            panels = np.column_stack([np.append(lows, middles), np.append(middles, highs)])
        return share

    def _share_meeting(self, conditions: Sequence[Condition], resized: ResizedTo | None) -> Array:
        axes = self.stage.design.axes
        limits = self._resized_stretches[resized.amounts] if resized else [np.array([EVERYTHING])] * len(axes)
        if len(axes) > 1 and isinstance(axes[1], EstimateAxis):
            return self._over_controls(conditions, limits)
        stretches = limits[0][None]
        for condition in conditions:
            stretches = _overlaps(stretches, self._searched(condition, [(0.0,) * (len(axes) - 1)]))
        return self._treatment_shares(stretches).reshape(self.masses.shape)
