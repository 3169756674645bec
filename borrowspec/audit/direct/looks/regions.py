"""Sets of a look's outcomes, written by inclusion and exclusion, so that only intersections need to be searched for."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from borrowspec.audit.direct.design.verdicts import Condition


@dataclass(frozen=True)
class ResizedTo:
    """The condition that the formulas of `resize` give each group this many patients, or this much exposure."""

    amounts: tuple[float, ...]


Conjunction = tuple[Condition | ResizedTo, ...]
"""The outcomes that meet all these conditions. Without any, that is every outcome."""


@dataclass(frozen=True, eq=False)
class OutcomeSet:
    """A set whose indicator is the sum of those of some conjunctions, each times its whole number."""

    terms: Mapping[Conjunction, int]

    @staticmethod
    def meeting(conditions: Sequence[Condition | ResizedTo]) -> "OutcomeSet":
        """The outcomes that meet a list of criteria. An empty list is never met."""
        return OutcomeSet({tuple(conditions): 1} if conditions else {})

    def __and__(self, other: "OutcomeSet") -> "OutcomeSet":
        terms: Counter[Conjunction] = Counter()
        for first, second in product(self.terms, other.terms):
            terms[tuple(dict.fromkeys(first + second))] += self.terms[first] * other.terms[second]
        return OutcomeSet({conjunction: times for conjunction, times in terms.items() if times})

    def __invert__(self) -> "OutcomeSet":
        terms: Counter[Conjunction] = Counter({(): 1})
        terms.subtract(self.terms)
        return OutcomeSet({conjunction: times for conjunction, times in terms.items() if times})


EVERY_OUTCOME = OutcomeSet({(): 1})
