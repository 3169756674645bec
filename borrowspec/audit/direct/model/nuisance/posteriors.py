"""The posteriors of arms that have nuisance parameters, as sums over the nodes of the outermost integral."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.effort import Unchecked
from borrowspec.audit.direct.integration.formulas import Values, cleaned, log_sum
from borrowspec.audit.direct.integration.spans import Array, Peak, Points
from borrowspec.audit.direct.integration.tables import Part, PointMass, TabulatedDensity
from borrowspec.audit.direct.integration.tabulation import tabulate
from borrowspec.audit.direct.model.arms import DirectArm
from borrowspec.audit.direct.model.likelihoods.batches import in_batches, log_average
from borrowspec.audit.direct.model.likelihoods.observations import NO_DATA, ArmLikelihood
from borrowspec.audit.direct.model.mixtures import TabulatedMixture
from borrowspec.audit.direct.model.nuisance.conditional import ConditionalArm, ConditionalTerm
from borrowspec.audit.direct.model.nuisance.rules import Columns, NuisanceRule, count_of, depth_of_nodes, rows_of
from borrowspec.audit.direct.model.posteriors import DirectPosterior, UpdatedTerm, updated
from borrowspec.audit.direct.model.priors.densities import GivenDensity
from borrowspec.audit.direct.model.priors.terms import Hyperpriors, PriorTerm

_SLIGHT_WEIGHT = 1e-5
"""A term with less posterior weight may want the nuisance parameters where the whole posterior has no nodes."""
_MISMATCH = 1e-4
"""Between the logs of one integral, taken in both orders."""


class JointPosterior:
    """Of one arm with nuisance parameters, or of the two that share some."""

    def __init__(self, arms: Sequence[DirectArm], data: Sequence[Values]) -> None:
        self.arms = [ConditionalArm(arm, given) for arm, given in zip(arms, data, strict=True)]
        self.effort = arms[0].effort
        self.priors = self._outer_priors()
        self._fixed = {symbol: value for arm in self.arms for symbol, value in arm.fixed.items()}
        self.rule = self.rule_for(None, None)
        self.log_evidences = [arm.log_evidences(self.rule.columns) for arm in self.arms]
        """For each arm, at each node and under each term."""
        self.log_totals = [_of_all_terms(arm, logs) for arm, logs in zip(self.arms, self.log_evidences, strict=True)]
        """For each arm, at each node."""
        self.log_masses = self.rule.log_priors + sum(self.log_totals)
        self.log_predictive = float(log_sum(self.log_masses))

    def _outer_priors(self) -> Hyperpriors:
        priors: dict[sp.Symbol, Sequence[PriorTerm]] = {}
        for arm in self.arms:
            if not priors.keys().isdisjoint(arm.outer - set(arm.arm.nuisance)):
                raise Unchecked("it takes more nested integrals than the audit's grid can hold")
            priors |= {symbol: terms for symbol, terms in arm.arm.hyperpriors.items() if symbol in arm.outer}
        return priors

    def log_of_others(self, arm: ConditionalArm | None, columns: Columns) -> Array:
        """The log density of the data of every arm but this one."""
        return sum(_of_all_terms(other, other.log_evidences(columns)) for other in self.arms if other is not arm)

    def rule_for(self, arm: ConditionalArm | None, term: ConditionalTerm | None) -> NuisanceRule:
        """Nodes for the whole posterior, or for that given one term of one arm."""

        def log_evidence(columns: Columns) -> Array:
            logs = self.log_of_others(arm, columns)
            return logs + arm.log_evidences(columns, term) if arm else logs

        return NuisanceRule(self.priors, self._fixed, log_evidence, self.effort)

    @cached_property
    def kept(self) -> Array:
        """The positions of the nodes that count."""
        return _with_mass(self.log_masses, depth_of_nodes(self.effort))

    @cached_property
    def has_proper_prior(self) -> bool:
        likeliest = rows_of(self.rule.columns, (np.argmax(self.log_masses), 0))
        terms = [term for prior in self.priors.values() for term in prior]
        parts = [term.density.given({**self._fixed, **likeliest}) for term in terms if term.density]
        for arm in self.arms:
            for term in arm.terms:
                parts.extend(part for _, part in term.given(likeliest) if isinstance(part, GivenDensity))
        return all(part.is_proper for part in parts)

    def nuisance(self, symbol: sp.Symbol) -> TabulatedMixture:
        """The posterior of one nuisance parameter."""
        return TabulatedMixture(self.rule.marginal(symbol, self.log_masses))


def _of_all_terms(arm: ConditionalArm, log_evidences: Array) -> Array:
    return log_sum(log_evidences + arm.log_weights, 1, keepdims=True)


def _with_mass(log_masses: Array, depth: float) -> Array:
    """The positions of the nodes whose log masses lie within this depth of the highest."""
    return np.flatnonzero(log_masses >= log_masses.max() - depth)


class MixedTerm:
    """A `TermPosterior` that is mixed over the nodes."""

    def __init__(self, joint: JointPosterior, place: int, position: int) -> None:
        """Of the term at this position, in the arm at this place."""
        self._arm, self._effort = joint.arms[place], joint.effort
        self._term = self._arm.terms[position]
        self._rule, log_rest, log_evidence = self._nodes(joint, place, position)
        self._log_masses = log_rest + log_evidence
        kept = _with_mass(self._log_masses, depth_of_nodes(self._effort))
        self._columns = rows_of(self._rule.columns, kept)
        self._log_rest = log_rest[kept] + self._term.log_share(self._columns)
        self._likeliest = rows_of(self._rule.columns, (np.argmax(self._log_masses), 0))
        self._likelihoods: dict[int, ArmLikelihood] = {}
        self._update = self._moving_update() if self._term.moves else self._fixed_update()
        self.parts = self._moving_parts() if self._term.moves else self._update.parts
        self.log_predictive = float(log_sum(np.array([log for log, _ in self.parts])))
        if abs(self.log_predictive - log_sum(self._log_masses)) > _MISMATCH:
            raise Unchecked("the audit's integrals over the nuisance parameters and over the parameter disagree")

    def _nodes(self, joint: JointPosterior, place: int, position: int) -> tuple[NuisanceRule, Array, Array]:
        """A rule, and at its nodes the logs of the prior times any other arm's evidence, and of this term's."""
        others = [logs for other, logs in enumerate(joint.log_totals) if other != place]
        log_rest = joint.rule.log_priors + sum(others)
        log_evidence = joint.log_evidences[place][:, [position]]
        log_weight = self._term.marginal.log_weight + log_sum(log_rest + log_evidence) - joint.log_predictive
        if not -np.inf < log_weight < np.log(_SLIGHT_WEIGHT):
            return joint.rule, log_rest, log_evidence
        rule = joint.rule_for(self._arm, self._term)
        log_rest = rule.log_priors + joint.log_of_others(self._arm, rule.columns)
        return rule, log_rest, self._arm.log_evidences(rule.columns, self._term)

    def _log_likelihoods(self, rows: slice, points: Points) -> Array:
        if rows.start not in self._likelihoods:
            self._likelihoods[rows.start] = self._arm.likelihood(rows_of(self._columns, rows))
        return self._log_rest[rows] + self._likelihoods[rows.start].log_likelihood(points)

    def _log_products(self, rows: slice, points: Points) -> Array:
        ((_, density),) = self._term.given(rows_of(self._columns, rows))
        assert isinstance(density, GivenDensity)
        return self._log_likelihoods(rows, points) + density.log_density(points)

    @cached_property
    def _likelihood(self) -> ArmLikelihood:
        """The arm's, averaged over the nodes."""
        averaged = partial(log_average, self._log_likelihoods, count_of(self._columns), self._effort)
        return ArmLikelihood(averaged, self._arm.likelihood(self._likeliest).peaks, holds_integral=True)

    def _fixed_update(self) -> UpdatedTerm:
        update = updated(self._term.marginal, self._likelihood, self._arm.arm.scale, exact=False)
        for _, part in update.parts:
            if isinstance(part, TabulatedDensity):
                # The nodes end somewhere, and so the averaged likelihood falls off too fast at remote points.
                part.remote = update.prior.remote, None
        return update

    def _moving_update(self) -> UpdatedTerm:
        """Of its weight alone, which serves for the hyperparameters in that."""
        log_predictive = log_sum(self._log_masses)
        level = ArmLikelihood(lambda points: log_predictive + NO_DATA.log_likelihood(points), ())
        return UpdatedTerm(self._term.marginal, level, self._arm.arm.scale, exact=False)

    def _moving_parts(self) -> list[tuple[float, Part]]:
        ((_, typical),) = self._term.given(self._likeliest)
        if isinstance(typical, PointMass):
            return [(float(self._likelihood.log_likelihood(typical.points)[0]), typical)]
        span = typical.span
        peaks: list[Peak] = [*typical.peaks, *(span.carried(p, self._arm.arm.scale) for p in self._likelihood.peaks)]
        log_density = partial(log_average, self._log_products, count_of(self._columns), self._effort)
        table = tabulate(log_density, span, peaks, self._effort)
        table.log_density = log_density
        return [(table.log_mass, table)]

    def hyperparameter(self, symbol: sp.Symbol) -> Iterator[tuple[float, Part]]:
        """Its posterior within this term, in parts with their log weights before normalising."""
        if symbol in self._arm.outer:
            return self._rule.marginal(symbol, self._log_masses + self._term.marginal.log_weight)
        return self._update.hyperparameter(symbol)


class MixedPosterior(DirectPosterior):
    """One arm's part of a `JointPosterior`. Its predictives are of the data of all the arms in that."""

    def __init__(self, joint: JointPosterior, place: int) -> None:
        self.joint, self.place, self.arm = joint, place, joint.arms[place]
        self.has_data, self.has_proper_prior = True, joint.has_proper_prior
        self.priors = [term.marginal for term in self.arm.terms]
        self.everything = range(len(self.priors))
        self.updates = [MixedTerm(joint, place, position) for position in self.everything]

    @property
    def is_shared(self) -> bool:
        """Whether the arm shares a nuisance parameter with the other."""
        return len(self.joint.arms) > 1

    def users(self, symbol: sp.Symbol) -> list[int]:
        return [position for position, term in enumerate(self.arm.terms) if symbol in term.symbols]

    def _masses_in(self, position: int, index: int, part: Part, columns: Columns, rows: slice) -> Array:
        """Logs of prior times likelihood: a row for each node, and a column for each value in a part of a term."""
        columns = rows_of(columns, rows)
        term = self.arm.terms[position]
        log_weight, prior = term.given(columns)[index]
        logs = log_weight + term.marginal.log_weight + term.log_share(columns) + np.zeros((count_of(columns), 1))
        logs = logs + self.arm.likelihood(columns).log_likelihood(part.points)
        if isinstance(prior, GivenDensity) and isinstance(part, TabulatedDensity):
            logs = logs + prior.log_density(part.points) + part.span.log_slope(part.u) + np.log(part.weights)
        return cleaned(logs)

    def conditionals(self, nodes: Array) -> Iterator[tuple[Part, Array]]:
        """Each part of the posterior, with the probabilities of its values given each of these nodes of the joint."""
        columns, log_total = rows_of(self.joint.rule.columns, nodes), self.joint.log_totals[self.place][nodes]
        for position, update in enumerate(self.updates):
            for index, (_, part) in enumerate(update.parts):
                logs = in_batches(partial(self._masses_in, position, index, part, columns), len(nodes))
                yield part, np.exp(logs - log_total)
