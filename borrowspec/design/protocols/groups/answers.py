"""Answers about the groups' posteriors after joint outcomes, each distinct outcome worked out once at each fineness."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from borrowspec.design.protocols.groups.outcomes import JointOutcomes, LikeGroups, row_keys
from borrowspec.design.protocols.groups.questions import Asked
from borrowspec.design.protocols.groups.tabulation import Tabulation
from borrowspec.errors import refusal
from borrowspec.expressions.arrays import Array
from borrowspec.progress import steps

_LEAST_ERRORS = (1.0, 1e-4, 1e-6, 1e-7, 1e-8, 1e-8)
"""Of each level, in units. Two levels may agree more closely by chance."""
_MOST_IN_FULL = 300
_MOST_BYTES = 64_000_000
"""Of all the answers that a design remembers."""

Doubt = Callable[[Array, Array, Array], Array]
"""From some trials, their answers and the errors of those, to whether each trial needs a finer table."""


class Answers:
    """They come as (trials, groups, questions), with 0 where a group is asked fewer questions than another.

    The error of an answer is taken to be its distance from that of the next coarser table.
    """

    def __init__(self, tabulation: Tabulation, asked: Asked, others: Iterable["Answers"]) -> None:
        """`others` are all that share the limit on what is remembered, and will hold this one too."""
        self.tabulation, self.asked, self._all = tabulation, asked, others
        self.kinds: Sequence[LikeGroups] = tabulation.kinds
        self.units = np.ones((len(tabulation.trial.substudies), max(map(len, asked))))
        """As (groups, questions): what each error is measured in."""
        for kind, questions in zip(self.kinds, asked, strict=True):
            focus = kind.across(-1, 9).focus
            self.units[kind.members, : len(questions)] = [question.unit(focus) for question in questions]
        self._known: dict[int, tuple[Array, Array]] = {}

    def _order(self, outcomes: JointOutcomes) -> Array:
        """For each trial, the groups in an order in which the data of like ones rise."""
        order = np.empty(outcomes.values.shape, np.intp)
        for kind in self.kinds:
            members = np.array(kind.members)
            order[:, members] = members[np.lexsort((outcomes.values[:, members], outcomes.analyses[:, members]))]
        return order

    def _in_full(self, outcomes: JointOutcomes) -> Array:
        if len(outcomes) > _MOST_IN_FULL:
            fault = f"the posteriors after {len(outcomes):,} outcomes of this design cannot be tabulated accurately"
            advice = "use priors without bounds or corners, add a protective component, or ask for fewer 'metrics'"
            message = f"{fault}, and at most {_MOST_IN_FULL} are worked out one by one; {advice}"
            raise refusal(self.kinds[0].arm.reduced.arm.prior.at, message)
        answers = np.zeros((len(outcomes), *self.units.shape))
        for row in steps("Posteriors", range(len(outcomes))):
            densities = self.tabulation.in_full(outcomes.analyses[row], outcomes.values[row])
            for kind, questions in zip(self.kinds, self.asked, strict=True):
                for group in kind.members:
                    answers[row, group, : len(questions)] = [each.in_full(densities[group]) for each in questions]
        return answers

    def _at(self, level: int, keys: Array, outcomes: JointOutcomes) -> Array:
        """For distinct outcomes with rising keys. What has been worked out before is looked up."""
        known_keys, known = self._known.get(level, (keys[:0], np.zeros((0, *self.units.shape))))
        places = np.searchsorted(known_keys, keys)
        is_known = places < len(known_keys)
        is_known[is_known] = known_keys[places[is_known]] == keys[is_known]
        answers = np.empty((len(keys), *self.units.shape))
        answers[is_known] = known[places[is_known]]
        new = np.flatnonzero(~is_known)
        if len(new):
            table = self.tabulation.table(level)
            answers[new] = table.answers(self.asked, outcomes[new]) if table else self._in_full(outcomes[new])
            held = sum(part.nbytes for each in self._all for parts in each._known.values() for part in parts)
            if held < _MOST_BYTES or not table:
                merged = np.insert(known_keys, places[new], keys[new]), np.insert(known, places[new], answers[new], 0)
                self._known[level] = merged
        return answers

    def settled(self, outcomes: JointOutcomes, is_doubtful: Doubt, at_worst: float = 1.0) -> Array:
        """Each trial's answers, from the coarsest table that leaves it in no doubt, or else as `analyze` gives them.

        The errors of the finest table may be `at_worst` times as large as those of the others.
        """
        order = self._order(outcomes)
        tables = [np.take_along_axis(table, order, 1) for table in (outcomes.analyses, outcomes.values)]
        keys, first, inverse = np.unique(row_keys(*tables), return_index=True, return_inverse=True)
        distinct, places = JointOutcomes(*tables)[first], np.argsort(order, 1)

        def at(level: int, trials: Array) -> Array:
            needed, rows = np.unique(inverse[trials], return_inverse=True)
            return np.asarray(self._at(level, keys[needed], distinct[needed])[rows[:, None], places[trials]])

        trials = np.arange(len(outcomes))
        answers, errors = np.full((2, len(outcomes), *self.units.shape), np.nan)
        level = 0
        while len(trials) and self.tabulation.table(level):
            finer = at(level, trials)
            errors[trials] = np.abs(finer - answers[trials]) + _LEAST_ERRORS[level] * self.units
            answers[trials] = finer
            if level:
                trials = trials[is_doubtful(trials, finer, errors[trials])]
            level += 1
        trials = trials[is_doubtful(trials, answers[trials], errors[trials] / at_worst)]
        if len(trials):
            answers[trials] = at(level, trials)
        return np.asarray(answers)
