"""One arm and its data, given the variables of the outermost integral."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.effort import Unchecked
from borrowspec.audit.direct.integration.formulas import Values, value_of
from borrowspec.audit.direct.integration.spans import Array
from borrowspec.audit.direct.integration.tables import PointMass
from borrowspec.audit.direct.model.arms import DirectArm
from borrowspec.audit.direct.model.hyperparameters.marginals import MarginalTerm
from borrowspec.audit.direct.model.likelihoods.batches import in_batches, log_evidence
from borrowspec.audit.direct.model.likelihoods.observations import ArmLikelihood
from borrowspec.audit.direct.model.nuisance.rules import Columns, count_of, rows_of
from borrowspec.audit.direct.model.priors.densities import GivenMixture
from borrowspec.audit.direct.model.priors.terms import PriorTerm, hyperparameters_in


def _outer_variables(arm: DirectArm) -> set[sp.Symbol]:
    """The arm's nuisance parameters, and those of its hyperparameters that cannot be integrated out before them."""
    outer = set(arm.nuisance)
    while True:
        count = len(outer)
        for term in arm.terms:
            shaping = hyperparameters_in(term.shaped_by, arm.hyperpriors)
            weighing = hyperparameters_in(term.weighed_by, arm.hyperpriors)
            if not outer.isdisjoint(weighing):
                outer.update(weighing, shaping)
            elif not outer.isdisjoint(shaping):
                outer.update(shaping)
        if len(outer) == count:
            return outer


class ConditionalTerm:
    """One term of an arm's prior, at the nodes of the outer variables."""

    def __init__(self, arm: DirectArm, term: PriorTerm, fixed: Values, outer: set[sp.Symbol]) -> None:
        self.term, self._fixed = term, fixed
        self.moves = not outer.isdisjoint(term.symbols)
        """Whether its weight or its shape depends on them."""
        self._weight_moves = not outer.isdisjoint(term.weighed_by)
        if term.meta_analysis and not outer.isdisjoint(term.meta_analysis.symbols):
            raise Unchecked("the audit has no second route for a meta-analysis that uses a nuisance parameter")
        whole = replace(term, distribution=sp.S.Zero) if self.moves else term
        self.marginal = MarginalTerm(whole, arm.hyperpriors, fixed, arm.effort)
        """The term with its hyperparameters integrated out; or, if it moves, only its weight."""
        self.symbols = hyperparameters_in(term.symbols, arm.hyperpriors)

    def log_share(self, columns: Columns) -> Array:
        """The log of its weight at each node, over its weight before the data."""
        if not self._weight_moves:
            return 0.0
        return self.term.log_weight({**self._fixed, **columns}) - self.marginal.log_weight

    def given(self, columns: Columns) -> GivenMixture:
        """Its distribution at each node."""
        if not self.moves:
            return self.marginal.parts
        if self.term.density:
            return [(0.0, self.term.density.given({**self._fixed, **columns}))]
        if not self.term.shaped_by.isdisjoint(columns):
            raise Unchecked("the audit has no second route for a single value that moves with a nuisance parameter")
        return [(0.0, PointMass(float(value_of(self.term.distribution, self._fixed))))]


class ConditionalArm:
    """An arm after its data. Its methods take the outer variables of all the arms, as columns."""

    def __init__(self, arm: DirectArm, data: Values) -> None:
        self.arm, self.data = arm, data
        self.outer = _outer_variables(arm)
        self.fixed = arm.values_after(data)
        self.terms = [ConditionalTerm(arm, term, self.fixed, self.outer) for term in arm.terms]

    @cached_property
    def log_weights(self) -> Array:
        """Of the terms, before the data."""
        return np.array([term.marginal.log_weight for term in self.terms])

    def likelihood(self, columns: Columns) -> ArmLikelihood:
        return self.arm.likelihood_given(self.data, {symbol: columns[symbol] for symbol in self.arm.nuisance})

    def _log_evidences(self, terms: list[ConditionalTerm], columns: Columns, rows: slice) -> Array:
        columns = rows_of(columns, rows)
        likelihood, count = self.likelihood(columns), count_of(columns)
        logs = []
        for term in terms:
            evidence = log_evidence(term.given(columns), likelihood, self.arm.scale, count, self.arm.effort)
            logs.append(evidence + term.log_share(columns))
        return np.hstack(logs)

    def log_evidences(self, columns: Columns, only: ConditionalTerm | None = None) -> Array:
        """The log density of the data at each node, with a column for each term or for `only` one."""
        terms = [only] if only else self.terms
        # An arm often uses only some of the variables, and then many nodes are alike to it.
        symbols = [symbol for symbol in columns if symbol in self.outer]
        distinct, index = np.unique(np.hstack([columns[symbol] for symbol in symbols]), axis=0, return_inverse=True)
        used = dict(zip(symbols, distinct.T[..., None], strict=True))
        return in_batches(partial(self._log_evidences, terms, used), len(distinct))[index.ravel()]
