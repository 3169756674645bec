"""An integral in many dimensions, by importance sampling around its peak. Its points are the same in every run."""

import numpy as np

from borrowspec.audit.direct.integration.effort import Effort
from borrowspec.audit.direct.integration.formulas import log_sum
from borrowspec.audit.direct.integration.solvers import ArrayFunction
from borrowspec.audit.direct.integration.spans import Array
from borrowspec.audit.direct.model.likelihoods.importance import student_rule

_MOST_NEWTON_STEPS, _CONVERGED = 60, 0.05
"""A step of the search for a peak is measured in its widths."""
_PROBE = 0.5
"""The step of the differences, in widths."""
_LEAST_CURVATURE = 1 / 16
"""So that a width grows at most fourfold in one step."""
_DEGREES_OF_FREEDOM = 5
_PILOT_SIZE = 512
_LEAST_PILOT_SHARE = 0.1
"""Of the pilot's points, so many must count in effect for its moments to be used."""


def _normal_approximation(logs: ArrayFunction, centre: Array, widths: Array) -> tuple[Array, Array]:
    """A peak, and axes that are one width long, by Newton's method on differences. They only place the points."""
    count = len(centre)
    axes, unit = np.diag(widths), _PROBE * np.eye(count)
    pairs = (unit[:, None] + unit[None, :]).reshape(-1, count)
    for _ in range(_MOST_NEWTON_STEPS):
        here, ahead, behind, both_ahead, both_behind = (
            logs(centre + steps @ axes.T) for steps in (np.zeros((1, count)), unit, -unit, pairs, -pairs)
        )
        if not np.isfinite(both_ahead + both_behind + here).all():
            axes = axes * _PROBE
            continue
        bends = 2 * here - ahead - behind
        mixed = (2 * here - both_ahead - both_behind).reshape(count, count) - bends[:, None] - bends
        curvatures, directions = np.linalg.eigh(mixed / (2 * _PROBE**2))
        rescaled = directions / np.sqrt(np.maximum(np.abs(curvatures), _LEAST_CURVATURE))
        step = rescaled.T @ (ahead - behind) / (2 * _PROBE)
        axes = axes @ rescaled
        tries = centre + np.append(0, 0.5 ** np.arange(-2, 10))[:, None] * (axes @ step)
        moved = tries[np.argmax(logs(tries))]
        is_settled = np.linalg.norm(np.linalg.solve(axes, moved - centre)) < _CONVERGED
        centre = moved
        if is_settled and np.all((np.abs(curvatures) > _LEAST_CURVATURE) & (curvatures < 2)):
            break
    return centre, axes


def log_integral(logs: ArrayFunction, centre: Array, widths: Array, effort: Effort) -> float:
    """Over all of space. `logs` gives the log of the integrand at points in rows, and the search starts at `centre`."""
    dimensions = len(centre)

    def log_weights(centre: Array, axes: Array, size: int, seed: int) -> tuple[Array, Array]:
        rule = student_rule(dimensions, size, _DEGREES_OF_FREEDOM, [seed])
        return rule.points, rule.log_weights(lambda points: logs(centre + points @ axes.T)) + np.linalg.slogdet(axes)[1]

    def merit(placing: tuple[Array, Array]) -> float:
        """The log of the mass that a pilot finds, times the number of its points that count in effect."""
        weights = log_weights(*placing, _PILOT_SIZE, seed=0)[1]
        return float(3 * log_sum(weights) - log_sum(2 * weights))

    start = centre, np.diag(widths)
    centre, axes = _normal_approximation(logs, centre, widths)
    if effort.fine:
        # Under an uncertain location and scale, the search can end in the neck of a funnel, which holds little mass.
        centre, axes = max((centre, axes), start, key=merit)
    # The peak of a skewed integrand is not its middle, so the points are moved to a pilot's mean and covariance.
    points, pilot = log_weights(centre, axes, _PILOT_SIZE, seed=0)
    shares = np.exp(pilot - log_sum(pilot))
    if 1 / np.sum(shares**2) > _LEAST_PILOT_SHARE * _PILOT_SIZE:
        centre = centre + axes @ (shares @ points)
        axes = axes @ np.linalg.cholesky(np.atleast_2d(np.cov(points.T, aweights=shares)))
    _, weights = log_weights(centre, axes, effort(4096, 32768), seed=effort(1, 2))
    return float(log_sum(weights) - np.log(len(weights)))
