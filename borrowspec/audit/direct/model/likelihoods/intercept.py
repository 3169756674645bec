"""The likelihood of the effect in a regression without covariates, with the intercept integrated out."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from borrowspec.audit.direct.integration.effort import Effort
from borrowspec.audit.direct.integration.formulas import log_sum, value_of
from borrowspec.audit.direct.integration.spans import LINE, Array, Points
from borrowspec.audit.direct.integration.tables import Part, PointMass
from borrowspec.audit.direct.integration.tabulation import on_edges, tabulate
from borrowspec.audit.direct.model.likelihoods.observations import ArmLikelihood, Observation
from borrowspec.audit.direct.model.mixtures import TabulatedMixture
from borrowspec.audit.direct.model.priors.densities import GivenDensity, GivenMixture
from borrowspec.expressions.symbols import X
from borrowspec.likelihoods.groups import INTERCEPT, Group

GroupData = Sequence[tuple[Group, Observation]]
_MAX_CUTS = 12
"""Into how many parts a panel of the intercept may be cut."""
_WIDEST_SPREAD = 3
"""For placing nodes, the intercept's sd counts as at most this."""


def _log_likelihood(observed: GroupData, intercept: Array, effect: Array = 0.0) -> Array:
    values = {INTERCEPT: intercept, X: effect}
    return sum(observation.on_working_scale(value_of(group.predictor, values)) for group, observation in observed)


def _updated(
    prior: GivenDensity | PointMass, controls: GroupData, longest: float, effort: Effort
) -> tuple[float, Part]:
    """One part of the intercept's prior after the controls, with its log mass, on panels no longer than `longest`."""
    if isinstance(prior, PointMass):
        return float(_log_likelihood(controls, prior.value)), prior

    def log_density(points: Points) -> Array:
        return prior.log_density(points) + _log_likelihood(controls, points.x)

    peaks = list(prior.peaks)
    for _, observation in controls:
        peaks.extend(prior.span.carried(peak, LINE) for peak in observation.peaks)
    table = tabulate(log_density, prior.span, peaks, effort)
    cuts = np.clip(np.ceil(np.diff(table.breaks.x) / longest), 1, _MAX_CUTS).astype(int)
    edges = [np.linspace(*panel, count + 1) for panel, count in zip(pairwise(table.edges), cuts, strict=True)]
    table = on_edges(log_density, prior.span, np.unique(np.concatenate(edges)), effort(8, 10))
    return table.log_mass, table


def over_intercept(observed: GroupData, prior: GivenMixture, effort: Effort) -> ArmLikelihood:
    """The groups without the effect update the intercept, and the likelihood of the others is averaged over that."""
    treated = [(group, observation) for group, observation in observed if X in group.parameter.free_symbols]
    controls = [(group, observation) for group, observation in observed if X not in group.parameter.free_symbols]
    treated_peaks = [peak for _, observation in treated for peak in observation.peaks]
    # The effect can put the treated groups' likelihood anywhere, so every panel must be short enough for it.
    longest = effort(2.5, 2.0) * min((width for _, width in treated_peaks), default=np.inf)
    parts = []
    for log_weight, part in prior:
        log_mass, updated = _updated(part, controls, longest, effort)
        parts.append((log_weight + log_mass, updated))
    intercept = TabulatedMixture(parts)
    nodes, masses = intercept.nodes(1e-60)

    def log_likelihood(points: Points) -> Array:
        effort.spend(np.size(points.x) * len(nodes))
        return intercept.log_mass + log_sum(np.log(masses) + _log_likelihood(treated, nodes, points.x[..., None]), -1)

    mean, variance = intercept.moments
    spread = min(np.sqrt(variance), _WIDEST_SPREAD)
    peaks = [(centre - mean, np.hypot(width, spread)) for centre, width in treated_peaks]
    return ArmLikelihood(log_likelihood, peaks, holds_integral=True)
