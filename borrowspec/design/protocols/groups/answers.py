"""Answers about the groups' posteriors after joint outcomes, each distinct outcome worked out once at each fineness."""

from collections.abc import Callable, Sequence

import numpy as np

from borrowspec.design.protocols.groups.outcomes import JointOutcomes, LikeGroups, row_keys
from borrowspec.design.protocols.groups.questions import PosteriorQuestion
from borrowspec.design.protocols.groups.tables import LEVELS, Tabulation
from borrowspec.errors import refusal
from borrowspec.expressions.arrays import Array
from borrowspec.progress import steps

_LEAST_ERRORS = (1e-4, 3e-6, 1e-7, 1e-8, 1e-8)
"""Of each level after the first, in units. Two levels may agree more closely by chance."""
_MOST_IN_FULL = 300
_MOST_BYTES = 40_000_000
"""Of all that one set of questions remembers."""

Asked = tuple[tuple[PosteriorQuestion, ...], ...]
"""The questions that are put to each set of like groups."""
Doubt = Callable[[Array, Array, Array], Array]
"""From some trials, their answers and the errors of those, to whether each trial needs a finer table."""


class Answers:
    """They come as (trials, groups, questions), with 0 where a group is asked fewer questions than another.

    The error of an answer is taken to be its distance from that of the next coarser table.
    """

    def __init__(self, tabulation: Tabulation, asked: Asked) -> None:
        self.tabulation, self.asked = tabulation, asked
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

    def _worked_out(self, level: int, outcomes: JointOutcomes) -> Array:
        """From the table of this level, or in full after the last."""
        answers = np.zeros((len(outcomes), *self.units.shape))
        if level == LEVELS:
            self._check_few(len(outcomes))
            for row in steps("Posteriors", range(len(outcomes))):
                densities = self.tabulation.in_full(outcomes.analyses[row], outcomes.values[row])
                for kind, questions in zip(self.kinds, self.asked, strict=True):
                    for group in kind.members:
                        answers[row, group, : len(questions)] = [each.in_full(densities[group]) for each in questions]
            return answers
        table = self.tabulation.table(level)
        if table is None:
            return answers * np.nan
        step = table.most_outcomes
        for start in steps("Outcomes", range(0, len(outcomes), step)):
            rows = slice(start, start + step)
            for kind, questions, posteriors in zip(self.kinds, self.asked, table(outcomes[rows]), strict=True):
                for column, question in enumerate(questions):
                    answers[rows, kind.members, column] = (
                        question.tabulated(posteriors).reshape(len(kind.members), -1).T
                    )
        return answers

    def _check_few(self, count: int) -> None:
        if count > _MOST_IN_FULL:
            fault = f"the posteriors of {count:,} outcomes of this design cannot be tabulated accurately"
            advice = "use priors without corners or very long tails, or fewer 'trials'"
            message = f"{fault}, and at most {_MOST_IN_FULL} are worked out one by one; {advice}"
            raise refusal(self.kinds[0].arm.reduced.arm.prior.at, message)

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
            answers[new] = self._worked_out(level, outcomes[new])
            held = sum(part.nbytes for parts in self._known.values() for part in parts)
            if held < _MOST_BYTES or level == LEVELS:
                merged = np.insert(known_keys, places[new], keys[new]), np.insert(known, places[new], answers[new], 0)
                self._known[level] = merged
        return answers

    def settled(self, outcomes: JointOutcomes, is_doubtful: Doubt) -> Array:
        """Each trial's answers, from the coarsest table that leaves it in no doubt, or else as `analyze` gives them."""
        order = self._order(outcomes)
        tables = [np.take_along_axis(table, order, 1) for table in (outcomes.analyses, outcomes.values)]
        keys, first, inverse = np.unique(row_keys(*tables), return_index=True, return_inverse=True)
        distinct, places = JointOutcomes(*tables)[first], np.argsort(order, 1)

        def at(level: int, trials: Array) -> Array:
            needed, rows = np.unique(inverse[trials], return_inverse=True)
            return np.asarray(self._at(level, keys[needed], distinct[needed])[rows[:, None], places[trials]])

        trials = np.arange(len(outcomes))
        answers = at(0, trials)
        for level in range(1, LEVELS + 1):
            finer = at(level, trials)
            errors = np.abs(finer - answers[trials])
            answers[trials] = finer
            if level < LEVELS:
                trials = trials[is_doubtful(trials, finer, errors + _LEAST_ERRORS[level - 1] * self.units)]
            if not len(trials):
                break
        return answers
