"""One term of a group's prior, and the integral over the group's parameter at each node of the hyperparameters."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.effort import Unchecked
from borrowspec.audit.direct.integration.formulas import Values, cleaned, value_of
from borrowspec.audit.direct.integration.panels import both_ways, merged, nodes_of
from borrowspec.audit.direct.integration.spans import Array, Peak, Points, Span
from borrowspec.audit.direct.integration.tabulation import with_neighbours
from borrowspec.audit.direct.model.arms import DirectArm
from borrowspec.audit.direct.model.hyperparameters.marginals import MarginalTerm
from borrowspec.audit.direct.model.likelihoods.observations import ArmLikelihood
from borrowspec.audit.direct.model.mixtures import TabulatedMixture, nodes_cut_at
from borrowspec.audit.direct.model.posteriors import UpdatedTerm
from borrowspec.audit.direct.model.priors.densities import ConditionalDensity, GivenDensity, member_density
from borrowspec.audit.direct.model.priors.terms import PriorTerm, continuous_among
from borrowspec.graph.nodes import Member

Score = Callable[[Array], Array]
"""A function of the parameter's values, whose posterior mean is wanted."""

NARROW = 4.5
"""A peak needs nodes of its own if a panel is longer than so many of its widths."""
_LEAST_SD = sp.Symbol("least sd", positive=True)
_LEAST_SD_IN_WIDTHS = 1e-7
"""Of the likelihood. A normal is at least this wide, so that floats resolve it however small its sd."""
_RUNGS = both_ways([2, 4.5, 8, 14, 30])
_FAR_RUNGS = both_ways([1, 2.5, 5, 10, 25, 80, 300, 1e3, 1e4])
"""Edges around a peak, in its widths: if its log is concave, and if it may have heavy tails."""
_WIDEST_LIGHT = 0.7
_WIDEST_ON_LOGS = 0.6
"""However wide a likelihood is on a log or logit scale, it bends as sharply as a peak of this width."""
_GROWTH = 1.75
_MOST_EVEN_PANELS = 300
_LOWEST_LIKELIHOOD = 120
_TERMS_AT_ONCE = 40_000
"""So that the arrays of one step stay in the processor's cache."""
_TINY = 1e-300


def slices_of(count: int, terms_each: int) -> Iterator[slice]:
    """So many rows, a few at a time."""
    step = max(_TERMS_AT_ONCE // terms_each, 1)
    return (slice(start, start + step) for start in range(0, count, step))


class SharedTerm:
    """A term of the prior of some groups. `fixed` has the values of all its symbols but the hyperparameters."""

    def __init__(self, arm: DirectArm, term: PriorTerm, fixed: Values, data_width: float) -> None:
        """`data_width` is that of the narrowest likelihood."""
        self.arm, self.term, self.effort = arm, term, arm.effort
        self.fixed = {**fixed, _LEAST_SD: np.float64(_LEAST_SD_IN_WIDTHS * data_width)}
        priors = arm.hyperpriors
        self.shaping = [symbol for symbol in priors if symbol in term.shaped_by]
        self.weighing = [symbol for symbol in priors if symbol in term.weighed_by]
        self.continuous = continuous_among(self.shaping, priors)
        if term.meta_analysis and self.shaping:
            raise Unchecked("the audit has no second route for a meta-analysis that uses a shared hyperparameter")

    @cached_property
    def density(self) -> ConditionalDensity | None:
        """None for a single value."""
        density = self.term.density
        if density and density.normal_on and density.member:
            centre, variance = density.member.parameters
            return member_density(Member(density.member.family, (centre, variance + _LEAST_SD**2)), self.effort)
        return density

    @cached_property
    def unweighted(self) -> MarginalTerm:
        """For a term that no hyperparameter shapes."""
        return MarginalTerm(PriorTerm(self.term.distribution), self.arm.hyperpriors, self.fixed, self.effort)

    @cached_property
    def weight(self) -> MarginalTerm:
        """Its weight alone, averaged over the hyperpriors."""
        return MarginalTerm(replace(self.term, distribution=sp.S.Zero), self.arm.hyperpriors, self.fixed, self.effort)

    def log_weight(self, values: Values) -> Array:
        return np.asarray(self.term.log_weight({**self.fixed, **values}))

    def given(self, values: Values) -> GivenDensity:
        assert self.density
        return self.density.given({**self.fixed, **values})

    def peak(self, values: Values) -> tuple[Span, Peak]:
        """That of its density before any truncation, with the span of its coordinate."""
        density = self.given(values)
        return density.location or (density.span, density.peaks[0])

    def around_peaks(self, centres: Array, widths: Array, edges: Array | None, is_light: bool) -> tuple[Array, Array]:
        """Nodes and weights with a row for each of a column of peaks. A normal one without `edges` gets even steps."""
        assert self.density
        if edges is None:
            step = self.effort(0.85, 0.72)
            scores = step * np.arange(-int(10 / step), int(10 / step) + 1)
            return centres + widths * scores, step * widths
        rungs = _RUNGS[1:-1] if self.density.normal_on else _RUNGS if is_light else _FAR_RUNGS
        return nodes_of(merged(centres + widths * self.effort(1.1, 1.0) * rungs, edges), self.effort(7, 8))

    # The integral over the parameter

    def _data_edges(self, likelihoods: Sequence[ArmLikelihood], span: Span, reach: Array) -> Array:
        """Even panels across the likelihoods' peaks, and growing ones from there to the ends of `reach`."""
        peaks = [span.carried(peak, self.arm.scale) for likelihood in likelihoods for peak in likelihood.peaks]
        centres, widths = np.array(peaks or [(np.mean(reach), np.ptp(reach) / 8)], float).T
        width = min(widths.min(), _WIDEST_ON_LOGS if any(span.bounded) else np.inf)
        low, high = np.min(centres - 4 * widths), np.max(centres + 4 * widths)
        count = min(int((high - low) / (self.effort(3.8, 3.4) * width)) + 1, _MOST_EVEN_PANELS)
        steps = np.cumsum((high - low) / count * _GROWTH ** np.arange(70))
        edges = np.concatenate([low - steps[::-1], np.linspace(low, high, count + 1), high + steps])
        is_needed = (edges >= min(low, reach[0])) & (edges <= max(high, reach[1]))
        logs = np.array([cleaned(likelihood.log_likelihood(span.at(edges))) for likelihood in likelihoods])
        is_needed &= np.any(logs > logs.max(1, keepdims=True) - _LOWEST_LIKELIHOOD, 0)
        return edges[with_neighbours(is_needed)]

    def _without_hyperparameters(
        self, likelihoods: Sequence[ArmLikelihood], scores: Sequence[Score], cuts: Array
    ) -> Array:
        found = []
        for likelihood in likelihoods:
            update = UpdatedTerm(self.unweighted, likelihood, self.arm.scale, exact=False)
            means = []
            if scores:
                values, masses = nodes_cut_at(TabulatedMixture(update.parts), cuts)
                means = [masses @ score(values) for score in scores]
            found.append([update.log_predictive, *means])
        return np.transpose(found)[..., None]

    def _at_points(self, columns: Values, likelihoods: Sequence[ArmLikelihood], scores: Sequence[Score]) -> Array:
        values = value_of(self.term.distribution, {**self.fixed, **columns})
        logs = np.array([cleaned(likelihood.log_likelihood(Points(values))) for likelihood in likelihoods])
        return np.array([logs, *(np.broadcast_to(score(values), logs.shape) for score in scores)])

    def integrals(
        self, columns: Values, likelihoods: Sequence[ArmLikelihood], scores: Sequence[Score] = (), cuts: Array = ()
    ) -> Array:
        """The log predictive, and then each score's posterior mean, as (1 + scores, likelihoods, nodes).

        `columns` are flat arrays of the hyperparameters that shape the term. The scores may jump at the `cuts`.
        """
        cuts = np.asarray(cuts, float)
        if not self.shaping:
            return self._without_hyperparameters(likelihoods, scores, cuts)
        if not self.density:
            return self._at_points(columns, likelihoods, scores)
        whole = self.given(columns)
        span, count = whole.span, len(columns[self.shaping[0]])
        if not span.is_fixed:
            raise Unchecked("the audit has no second route for a range that moves with a shared hyperparameter")
        centres, widths, _ = np.broadcast_arrays(*whole.peaks[0], np.zeros(count))
        is_light = np.full(count, self.density.is_log_concave)
        if any(span.bounded) and not self.density.normal_on:
            # On a log or logit scale, a wide beta or gamma has one tail that is far longer than its width.
            is_light &= widths < _WIDEST_LIGHT
        distances = widths * np.where(is_light, 40, 1e6)
        edges = self._data_edges(
            likelihoods, span, np.array([np.min(centres - distances), np.max(centres + distances)])
        )
        cuts = span.coordinate(Points(cuts))
        cuts = cuts[np.isfinite(cuts)]
        edges = np.union1d(edges, cuts[(edges[0] < cuts) & (cuts < edges[-1])])
        u, weights = nodes_of(edges, self.effort(12, 14))
        shared = span.at(u)
        tops = np.array([cleaned(likelihood.log_likelihood(shared)).max() for likelihood in likelihoods])

        def integrands(points: Points) -> Iterator[Array]:
            for likelihood, top in zip(likelihoods, tops, strict=True):
                yield np.exp(cleaned(likelihood.log_likelihood(points) - top))

        def masses(rows: Array, nodes: Array, of_nodes: Array) -> Array:
            density = self.given({symbol: column[rows, None] for symbol, column in columns.items()})
            return np.exp(cleaned(density.log_density_in(span, nodes))) * of_nodes

        def scored(points: Points) -> list[Array]:
            return [1.0, *(np.nan_to_num(score(points.x)) for score in scores)]

        sums = np.zeros((1 + len(scores), len(likelihoods), count))
        lengths = np.diff(edges)[np.clip(np.searchsorted(edges, centres) - 1, 0, len(edges) - 2)]
        is_inside = (edges[0] < centres) & (centres < edges[-1])
        is_narrow = is_inside & (NARROW * widths < lengths) | self.density.has_corner
        wide = np.flatnonzero(~is_narrow)
        table = np.array([factor * np.array(list(integrands(shared))) for factor in scored(shared)])
        for part in slices_of(len(wide), len(u)):
            self.effort.spend(len(wide[part]) * len(u))
            sums[..., wide[part]] = table @ masses(wide[part], u, weights).T

        near_cut = np.any(np.abs(centres[:, None] - cuts) < 8 * widths[:, None], 1)
        is_plain = is_narrow & ~near_cut & bool(self.density.normal_on)
        for is_chosen, more_edges in (
            (is_plain, None),
            (is_narrow & ~is_plain & is_light, cuts),
            (is_narrow & ~is_light, edges),
        ):
            narrow = np.flatnonzero(is_chosen)
            for part in slices_of(len(narrow), 28 if more_edges is None else 8 * (12 + len(more_edges))):
                rows = narrow[part]
                nodes, of_nodes = self.around_peaks(
                    centres[rows, None], widths[rows, None], more_edges, more_edges is cuts
                )
                self.effort.spend(nodes.size * len(likelihoods))
                prior, points = masses(rows, nodes, of_nodes), span.at(nodes)
                if more_edges is None:
                    # Far out, a peak is narrower than the spacing of the floats.
                    prior = (prior + _TINY) / (prior + _TINY).sum(1, keepdims=True)
                factors = np.array([prior * factor for factor in scored(points)])
                for position, integrand in enumerate(integrands(points)):
                    sums[:, position, rows] = np.einsum("srn,rn->sr", factors, integrand)
        predictives = np.maximum(sums[:1], _TINY)
        return np.concatenate([np.log(predictives) + tops[:, None], sums[1:] / predictives])
