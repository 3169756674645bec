"""One arm's prior in numbers: its hyperprior cases, put together by the mixture's formulas."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import zip_longest
from typing import Any

import numpy as np
import sympy as sp

from borrowspec.expressions.arrays import Array, Values, log_total
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.scales import Scale
from borrowspec.graph.components import Mass
from borrowspec.graph.reduction import MomentOf, ReducedArm
from borrowspec.inference.cases import CasePrior, agree, log_shares
from borrowspec.inference.densities.density import Density
from borrowspec.inference.densities.mixtures import mix
from borrowspec.inference.improper import improper_rows
from borrowspec.inference.priors import Evaluator
from borrowspec.quadrature.transforms import to_working


def _mixed(cases: Sequence[CasePrior], size: int) -> Density:
    return mix([case.density for case in cases], list(log_shares(cases, size).T), size)


def prior_behind(moment: MomentOf, scale: Scale, values: Values, size: int, evaluator: Evaluator) -> Density:
    """The prior whose mean or sd a structure uses."""
    return _mixed([CasePrior(case, scale, values, size, evaluator) for case in moment.cases], size)


def _mass(mass: Mass, values: Values, size: int, evaluator: Evaluator) -> Array:
    """The probability of a closed range, from whichever tails are the smaller."""
    density = evaluator.density(mass.distribution, mass.scale, values, size)
    rows = np.arange(size)
    low, high = (np.broadcast_to(to_working(mass.scale, evaluate(end, values)), size) for end in mass.cut)
    below = density.tail(rows, low).value
    from_below = density.tail(rows, high).value - below
    from_above = density.tail(rows, low, upper=True).value - density.tail(rows, high, upper=True).value
    return np.asarray(np.where(below > 0.5, from_above, from_below) + density.mass_at(rows, low))


def _defined(definition: Mass | MomentOf, scale: Scale, values: Values, size: int, evaluator: Evaluator) -> Array:
    if isinstance(definition, Mass):
        return _mass(definition, values, size, evaluator)
    mean, variance = prior_behind(definition, scale, values, size, evaluator).moments
    return mean if definition.which == "mean" else np.sqrt(variance)


def with_definitions(
    reduced: ReducedArm, values: Values, size: int, evaluator: Evaluator, known: Values | None = None
) -> dict[sp.Symbol, Any]:
    """The values, with those of the symbols that stand for a moment or a mass, as far as they can be had.

    `known` is the result at other constants, from which whatever is unchanged is taken.
    """
    values = dict(values)
    for symbol, definition in reduced.definitions.items():
        needed = definition.symbols - reduced.hyperpriors.keys()
        if known and symbol in known and agree(needed, values, known):
            values[symbol] = known[symbol]
        elif needed <= values.keys():
            rows = size if any(np.ndim(values[other]) for other in needed) else 1
            value = _defined(definition, reduced.graph.scale, values, rows, evaluator)
            values[symbol] = value if rows > 1 else value[0]
    return values


class ArmPrior:
    """A batch of `size` priors. Components are given by their indices in the reduced arm."""

    def __init__(
        self,
        reduced: ReducedArm,
        values: Values,
        size: int,
        evaluator: Evaluator,
        like: "ArmPrior | None" = None,
    ) -> None:
        """`values` hold the constants, and the data too if the prior depends on them.

        `like` is the same prior at other constants, whose integrals are used wherever they still hold.
        """
        self.reduced, self.size, self.evaluator = reduced, size, evaluator
        self.values: dict[sp.Symbol, Any] = with_definitions(
            reduced, values, size, evaluator, like.values if like else None
        )
        self.components: list[list[CasePrior]] = []
        """The cases of each component."""
        for i, cases in enumerate(reduced.cases):
            earlier = like.components[i] if like else ()
            self.components.append(
                [
                    CasePrior(case, reduced.graph.scale, self.values, size, evaluator, same)
                    for case, same in zip_longest(cases, earlier)
                ]
            )

    @cached_property
    def is_improper(self) -> bool:
        """In any row."""
        return self.reduced.may_be_improper and bool(improper_rows(self.components[0][0].density).any())

    def cases(self, components: Iterable[int] | None = None) -> list[CasePrior]:
        """The cases of these components, or of all."""
        if components is None:
            components = range(len(self.components))
        return [case for i in components for case in self.components[i]]

    def log_weight(self, components: Iterable[int]) -> Array:
        """The log prior probability that one of these components holds."""
        return log_total(np.stack([case.log_weight for case in self.cases(components)], 1))

    def component(self, components: Iterable[int]) -> Density:
        """The prior, given that one of these components holds."""
        return _mixed(self.cases(components), self.size)

    @cached_property
    def density(self) -> Density:
        return _mixed(self.cases(), self.size)
