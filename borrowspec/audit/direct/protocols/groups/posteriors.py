"""The posteriors of all the groups after one set of data."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.effort import Absent, Unchecked
from borrowspec.audit.direct.integration.formulas import Values, cleaned, log_sum, value_of
from borrowspec.audit.direct.integration.spans import Array, Peak, Points, Span
from borrowspec.audit.direct.integration.tables import Part, PointMass
from borrowspec.audit.direct.integration.tabulation import tabulate
from borrowspec.audit.direct.model.arms import DirectArm
from borrowspec.audit.direct.model.hyperparameters.empirical_bayes import maximiser
from borrowspec.audit.direct.model.hyperparameters.grids import point_masses
from borrowspec.audit.direct.model.likelihoods.observations import ArmLikelihood
from borrowspec.audit.direct.model.mixtures import TabulatedMixture
from borrowspec.audit.direct.model.posteriors import DirectPosterior, UpdatedTerm
from borrowspec.audit.direct.protocols.groups.following import MixedDensity
from borrowspec.audit.direct.protocols.groups.grids import Fineness
from borrowspec.audit.direct.protocols.groups.models import SharedModel
from borrowspec.audit.direct.protocols.groups.sharing import Sharing
from borrowspec.audit.direct.protocols.groups.terms import SharedTerm

_FINENESS = Fineness(8, 1e-4, 32, has_moments=True), Fineness(10, 1e-5, 40, has_moments=True)
_IN_THREE_DIMENSIONS = Fineness(7, 2e-3, 22, has_moments=True), Fineness(8, 4e-4, 26, has_moments=True)
_MISMATCH = 1e-4
"""Between the probabilities of a term, from the same integral taken in both orders."""
_HOPELESS = 150
"""No prior is worked out where the log likelihood lies this far below its peak."""


class GroupTerm:
    """A `TermPosterior` of one group, whose predictive is given the other groups' data."""

    def __init__(
        self, term: SharedTerm, likelihood: ArmLikelihood, sharing: Sharing, group: int, position: int
    ) -> None:
        self._term, self._likelihood, self._grid = term, likelihood, sharing.grid
        self._log_masses = self._grid.summed_to(term.shaping, sharing.log_masses_of(group, position))
        self.log_share = float(log_sum(self._log_masses))
        """Its posterior weight."""
        self._log_cavity = cleaned(self._log_masses - sharing.factors[group][position].predictive)
        self.log_weight_before = float(log_sum(self._log_cavity))
        """Its weight given the other groups' data, over the group's predictive given those."""
        self.log_predictive = 0.0
        self.parts = self._parts()

    def scale(self, log_predictive: float) -> None:
        """Gives its parts their masses, from the group's predictive."""
        self.log_predictive = self.log_share + log_predictive - self._term.weight.log_weight
        self.parts = [(self.log_predictive + log, part) for log, part in self.parts]

    def _peak(self, span: Span) -> Peak:
        """Roughly that of the posterior, from normal approximations at each node."""
        source, peak = self._term.peak(self._grid.values)
        centres, widths = span.carried(peak, source)
        for centre, width in (span.carried(peak, self._term.arm.scale) for peak in self._likelihood.peaks[:1]):
            share = 1 / (1 + (width / widths) ** 2)
            centres, widths = centres + share * (centre - centres), width * np.sqrt(share)
        centres, widths, masses = np.broadcast_arrays(centres, widths, np.exp(self._log_masses - self.log_share))
        order = np.argsort(centres, None)
        low, middle, high = np.interp([0.16, 0.5, 0.84], np.cumsum(masses.ravel()[order]), centres.ravel()[order])
        return middle, np.hypot((high - low) / 2, np.exp(np.sum(masses * np.log(widths))))

    def _parts(self) -> list[tuple[float, Part]]:
        """With log weights that add up to one."""
        term, likelihood = self._term, self._likelihood
        if not term.shaping:
            update = UpdatedTerm(term.unweighted, likelihood, term.arm.scale, exact=False)
            return [(log - update.log_predictive, part) for log, part in update.parts]
        if self.log_share == -np.inf:
            return []
        if not term.density:
            values = value_of(term.term.distribution, {**term.fixed, **self._grid.values})
            return list(point_masses(values, self._log_masses - self.log_share))
        prior = MixedDensity(term, self._grid, self._log_cavity - self.log_share, self._log_masses)
        span = term.given(self._grid.values).span
        peak = self._peak(span)
        least = float(likelihood.log_likelihood(span.at(np.atleast_1d(peak[0])))[0]) - _HOPELESS

        def log_density(points: Points) -> Array:
            logs = cleaned(likelihood.log_likelihood(points))
            is_possible = logs > least
            if is_possible.any():
                logs[is_possible] += prior.log_density(points[is_possible])
            return np.where(is_possible, logs, -np.inf)

        # The prior is itself an integral, whose error the fine setting would take for roughness.
        peaks = [(peak[0], term.effort(1.0, 0.8) * peak[1])]
        table = tabulate(log_density, span, peaks, replace(term.effort, fine=False), deeper=-45)
        if not abs(table.log_mass) * np.exp(self.log_share) < _MISMATCH:
            raise Unchecked("the audit's integrals over the hyperparameters and over the parameter disagree")
        return [(0.0, table)]

    def hyperparameter(self, symbol: sp.Symbol) -> Iterator[tuple[float, Part]]:
        raise Unchecked("the audit gives a shared hyperparameter's posterior only for all the groups together")


class GroupPosterior(DirectPosterior):
    """One group's, given all the data. Its predictives are given the other groups' data."""

    def __init__(self, joint: "GroupPosteriors", group: int) -> None:
        terms = joint.model.terms[group]
        self.has_data, self.has_proper_prior = True, joint.model.has_proper_prior
        self.likelihood = joint.likelihoods[group]
        self.priors = [term.weight for term in terms]
        self.everything = range(len(terms))
        self.terms = [GroupTerm(terms[i], self.likelihood, joint.sharing, group, i) for i in self.everything]
        self.updates = self.terms
        log_predictive = -log_sum(np.array([term.log_weight_before for term in self.terms]))
        for term in self.terms:
            term.scale(log_predictive)


class GroupPosteriors:
    """Groups with the same prior and the same data share one posterior."""

    def __init__(self, arms: Sequence[DirectArm], data: Sequence[Values]) -> None:
        self.arms, self.data = arms, data
        distinct: dict[object, ArmLikelihood] = {}
        self.likelihoods = [
            distinct.setdefault((frozenset(given.items()), *arm.settings.items()), arm.likelihood_of(given))
            for arm, given in zip(arms, data, strict=True)
        ]
        self._of_group = cache(lambda group: GroupPosterior(self, group))

    def _model_at(self, estimates: Values) -> SharedModel:
        values = [arm.values_after({**given, **estimates}) for arm, given in zip(self.arms, self.data, strict=True)]
        return SharedModel(self.arms, values, [self.likelihoods])

    def _sharing_of(self, model: SharedModel) -> Sharing:
        is_deep = any(len(term.continuous) > 2 for term in model.terms[0])
        return model.sharings(model.grid(model.effort(*(_IN_THREE_DIMENSIONS if is_deep else _FINENESS))))[0]

    @cached_property
    def estimates(self) -> Values:
        """Of the hyperparameters with `maximize`, from all the data."""
        arm = self.arms[0]
        symbols = arm.graph.maximised
        if not symbols:
            return {}

        def log_predictive(point: Array) -> float:
            return self._sharing_of(self._model_at(dict(zip(symbols, point, strict=True)))).log_predictive

        bounds = np.array([[value_of(end, arm.constants) for end in ends] for ends in symbols.values()])
        return dict(zip(symbols, maximiser(log_predictive, bounds, arm.effort), strict=True))

    @cached_property
    def model(self) -> SharedModel:
        return self._model_at(self.estimates)

    @cached_property
    def sharing(self) -> Sharing:
        return self._sharing_of(self.model)

    def of(self, group: int) -> GroupPosterior:
        terms, likelihood = self.model.terms[group], self.likelihoods[group]
        pairs = enumerate(zip(self.model.terms, self.likelihoods, strict=True))
        return self._of_group(next(other for other, pair in pairs if pair[0] is terms and pair[1] is likelihood))

    def pooled(self) -> TabulatedMixture:
        """The posterior if all the groups had one value, whose prior is the average of theirs."""
        peaks = np.array([peak for likelihood in self.likelihoods for peak in likelihood.peaks], float)
        if not len(peaks) or self.arms[0].depends_on_data:
            raise Absent
        precisions = peaks[:, 1] ** -2.0
        peak = np.average(peaks[:, 0], weights=precisions), precisions.sum() ** -0.5
        product = ArmLikelihood(lambda points: sum(each.log_likelihood(points) for each in self.likelihoods), [peak])
        parts = []
        for groups in self.model.kinds:
            arm = self.arms[groups[0]]
            posterior = DirectPosterior(arm.fixed_prior, product, arm.scale)
            if len(self.model.kinds) > 1 and not posterior.has_proper_prior:
                raise Absent
            parts += [
                (np.log(len(groups) * share) + posterior.whole.log_mass, part) for share, part in posterior.whole.parts
            ]
        return TabulatedMixture(parts)

    def hyperparameter(self, symbol: sp.Symbol) -> TabulatedMixture:
        """Given all the data, and whatever the components."""
        if symbol in self.estimates:
            return TabulatedMixture([(0.0, PointMass(float(self.estimates[symbol])))])
        return TabulatedMixture(self.sharing.grid.marginal(symbol, self.sharing.by_symbol[symbol]))
