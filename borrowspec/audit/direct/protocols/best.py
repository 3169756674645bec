"""The probability that each of several arms is the best."""

from collections.abc import Iterator, Sequence

import numpy as np

from borrowspec.audit.direct.integration.effort import Effort, Unchecked
from borrowspec.audit.direct.integration.panels import nodes_of
from borrowspec.audit.direct.integration.spans import Array, Points, Span
from borrowspec.audit.direct.integration.tables import Part, PointMass, TabulatedDensity
from borrowspec.audit.direct.model.mixtures import TabulatedMixture
from borrowspec.audit.direct.model.nuisance.contrasts import reweighed
from borrowspec.audit.direct.model.nuisance.posteriors import MixedPosterior
from borrowspec.audit.direct.model.posteriors import DirectPosterior

_NEGLIGIBLE_NODE = 1e-12


def _beaten(arm: TabulatedMixture, points: Points, direction: int, with_ties: bool) -> Array:
    """The probability that an arm is worse than each point; or, `with_ties`, no better."""
    below = sum(weight * part.below(points, with_ties == (direction > 0)) for weight, part in arm.parts)
    return below if direction > 0 else 1 - below


def _among_independent(arms: Sequence[TabulatedMixture], scale: Span, direction: int, effort: Effort) -> Array:
    breaks = np.concatenate([scale.coordinate(part.breaks) for arm in arms for _, part in arm.parts])
    u, weights = nodes_of(np.unique(breaks[np.isfinite(breaks)]), effort(8, 10))
    points, chances = scale.at(u), np.zeros(len(arms))
    effort.spend(20 * len(u) * len(arms))
    beaten = np.array([_beaten(arm, points, direction, with_ties=False) for arm in arms])
    # A tie goes to the arm with the highest of some uniform numbers.
    luck, luck_weights = nodes_of(np.array([0.0, 1.0]), len(arms))
    for index, arm in enumerate(arms):
        for weight, part in arm.parts:
            if isinstance(part, PointMass):
                wins = luck_weights
                for other in (*arms[:index], *arms[index + 1 :]):
                    worse, no_better = (_beaten(other, part.points, direction, ties) for ties in (False, True))
                    wins = wins * (worse + luck * (no_better - worse))
                chances[index] += weight * wins.sum()
            else:
                chances[index] += weight * (weights * _density(part, scale, u)) @ np.delete(beaten, index, 0).prod(0)
    return chances


def _density(table: TabulatedDensity, scale: Span, u: Array) -> Array:
    """Of the coordinate in `scale`, which a truncation makes another than the table's."""
    own = table.span.coordinate(scale.at(u))
    density = table.density(own) * np.exp(scale.log_slope(u) - table.span.log_slope(own))
    return np.where((table.edges[0] < own) & (own < table.edges[-1]), density, 0)


def _given_nuisance(posteriors: Sequence[DirectPosterior]) -> Iterator[tuple[float, list[TabulatedMixture]]]:
    """The probability of each node of the shared nuisance parameters, with the arms' independent posteriors there."""
    tied = [arm for arm in posteriors if isinstance(arm, MixedPosterior) and arm.is_shared]
    if not tied:
        yield 1.0, [arm.whole for arm in posteriors]
        return
    joint = tied[0].joint
    if any(arm.joint is not joint for arm in tied):
        raise Unchecked("the audit ranks arms only if at most one set of them shares nuisance parameters")
    shares = np.exp(joint.log_masses[:, 0] - joint.log_predictive)
    nodes = np.flatnonzero(shares > _NEGLIGIBLE_NODE)
    conditionals: dict[DirectPosterior, list[tuple[Part, Array]]] = {arm: list(arm.conditionals(nodes)) for arm in tied}
    for row, node in enumerate(nodes):
        given = {
            arm: TabulatedMixture((np.log(masses[row].sum()), reweighed(part, masses[row])) for part, masses in parts)
            for arm, parts in conditionals.items()
        }
        yield shares[node], [given.get(arm) or arm.whole for arm in posteriors]


def chances_of_best(posteriors: Sequence[DirectPosterior], scale: Span, direction: int, effort: Effort) -> Array:
    """For each arm, with ties shared. `direction` is 1 if higher values are better, and -1 if lower."""
    return sum(
        share * _among_independent(arms, scale, direction, effort) for share, arms in _given_nuisance(posteriors)
    )
