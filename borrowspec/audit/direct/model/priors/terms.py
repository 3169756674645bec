"""A prior as a weighted sum of terms, each a point mass or a continuous density."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.formulas import Values
from borrowspec.audit.direct.integration.spans import Array
from borrowspec.audit.direct.model.priors.densities import ConditionalDensity, Symbols, symbols_of
from borrowspec.graph.arrangements import MetaAnalytic

LOG_ZERO = -1e6
"""The log of a weight of zero: finite, so that the terms of a component without weight keep their proportions."""


@dataclass(frozen=True)
class PriorTerm:
    """One term of a prior, given the hyperparameters."""

    distribution: ConditionalDensity | sp.Expr
    """An expression is the value of a point mass."""
    log_weight: Callable[[Values], Array] = lambda _: 0.0
    weighed_by: Symbols = frozenset()
    """The symbols in its weight."""
    path: tuple[str, ...] = ()
    """The names of the components that it lies in, outermost first."""
    meta_analysis: MetaAnalytic | None = None
    role: str | None = None
    is_spike: bool = False
    """Whether it is the part of a link in which the current effect equals the historical one."""

    @property
    def density(self) -> ConditionalDensity | None:
        """None for a point mass."""
        return self.distribution if isinstance(self.distribution, ConditionalDensity) else None

    @property
    def shaped_by(self) -> Symbols:
        """The symbols in its distribution."""
        return self.density.symbols if self.density else symbols_of(self.distribution)

    @property
    def symbols(self) -> Symbols:
        return self.shaped_by | self.weighed_by

    def times(self, log_factor: Callable[[Values], Array], symbols: Symbols, name: str = "") -> "PriorTerm":
        """With its weight multiplied by a factor in these symbols, and inside the component of this name, if any."""
        return replace(
            self,
            log_weight=lambda values: self.log_weight(values) + np.fmax(log_factor(values), LOG_ZERO),
            weighed_by=self.weighed_by | symbols,
            path=(name, *self.path) if name else self.path,
        )


Hyperpriors = Mapping[sp.Symbol, Sequence[PriorTerm]]
"""Each after those that it uses."""


def symbols_of_terms(terms: Iterable[PriorTerm]) -> Symbols:
    return frozenset[sp.Symbol]().union(*(term.symbols for term in terms))


def hyperparameters_in(symbols: Symbols, priors: Hyperpriors) -> list[sp.Symbol]:
    """The hyperparameters among the symbols, and those that their priors use, in the order of `priors`."""
    found = set(symbols)
    for symbol in reversed(list(priors)):
        if symbol in found:
            found.update(symbols_of_terms(priors[symbol]))
    return [symbol for symbol in priors if symbol in found]


def continuous_among(symbols: Iterable[sp.Symbol], priors: Hyperpriors) -> list[sp.Symbol]:
    """The hyperparameters whose priors have a continuous part."""
    return [symbol for symbol in symbols if any(term.density for term in priors[symbol])]
