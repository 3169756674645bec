"""The posterior of each row's true value in a meta-regression whose rows are not normal."""

import numpy as np

from borrowspec.expressions.arrays import Array
from borrowspec.inference.meta_analysis.regression.fit import quantiles_of
from borrowspec.inference.meta_analysis.regression.grid import Grid, Lines
from borrowspec.inference.meta_analysis.regression.model import MetaRegression
from borrowspec.inference.meta_analysis.regression.sds import SdNodes
from borrowspec.inference.meta_analysis.regression.several_rows import RandomEffect
from borrowspec.quadrature.hermite import centred
from borrowspec.quadrature.trapezoid import Steps, end_error

_OMITTED = 8e-6
"""The probability that each economy may leave out."""
_ERROR = 5e-5
"""Of a distribution function, by an estimate that is generous. At the ends of an interval, it is about 1e-3 sds."""
_EVEN_WITHIN = 3.0
_RULES = [Steps(-reach, reach, step, (-reach, reach)) for reach, step in ((1.5, 0.22), (2.3, 0.13), (4.0, 0.06))]
"""For the random effect, in asinh of its distance from the mode over `_EVEN_WITHIN` widths."""
_MOST_POINTS = 3_000_000


def _fewer_sds(nodes: SdNodes, joint: Array) -> tuple[Array, Array]:
    """Every other tau with its masses (taus, nodes). Those too small to tell apart are made one."""
    masses, taus = joint.T * nodes.thinned[:, None], nodes.taus
    totals = masses.sum(1)
    is_small = taus < 0.5 * nodes.unit
    squares = totals * (taus**2 + nodes.unit**2)
    kept = ~is_small & ((totals > _OMITTED / 10) | (squares > _OMITTED * squares.sum()))
    if totals[is_small].sum() < _OMITTED:
        return taus[kept], masses[kept] / totals.sum()
    small = np.sqrt(np.average(taus[is_small] ** 2, weights=totals[is_small]))
    return np.append(small, taus[kept]), np.vstack([masses[is_small].sum(0), masses[kept]]) / totals.sum()


class _Study:
    """The joint posterior of the unknowns, tau and one study's random effect u, on nodes.

    Where tau is wider than a step of the grid, a row's distribution function is summed along u. Elsewhere it is summed
    along an axis of the grid, so there the nodes of u must not move with the unknowns.
    """

    def __init__(self, model: MetaRegression, rows: Array, grid: Grid, taus: Array, masses: Array, rule: Steps) -> None:
        self.grid, self.rule, self.directions = grid, rule, model.design[rows]
        # A large tau counts for more in the sd than its probability says.
        squares = taus[:, None] ** 2 / (masses.sum(1) @ taus**2)
        self.sd, self.node = np.nonzero(masses * (1 + squares / 10) > 30 * _OMITTED / masses.size)
        weights = masses[self.sd, self.node]
        self.means = self.directions @ grid.points[:, self.node]
        effect = RandomEffect(model.rows, rows, self.means, taus[self.sd])
        points = np.arange(len(weights))
        centre, width = centred(effect.log_joint, points, effect.hints)

        def by_sd(values: Array) -> Array:
            return np.asarray(
                np.bincount(self.sd, weights * values, len(taus)) / np.bincount(self.sd, weights, len(taus))
            )

        def spread(values: Array) -> Array:
            return np.asarray(np.sqrt(by_sd((values - by_sd(values)[self.sd]) ** 2)))

        # The choice is that which leaves the smoother function to be summed over the other variables.
        self.is_narrow = by_sd(width) < 0.75 * np.max([spread(mean + centre) for mean in self.means], 0)
        self.is_narrow &= spread(centre) < 1.5 * by_sd(width)
        self.common = by_sd(centre), _EVEN_WITHIN * by_sd(width)
        is_narrow = self.is_narrow[self.sd]
        self.centre = np.where(is_narrow, self.common[0][self.sd], centre)
        self.slope = np.where(is_narrow, self.common[1][self.sd], _EVEN_WITHIN * width)
        self.effects = self.centre[:, None] + self.slope[:, None] * np.sinh(rule.nodes)
        logs = effect.log_joint(points[:, None], self.effects).value + np.log(np.cosh(rule.nodes))
        self.masses = np.exp(logs - logs.max(1, keepdims=True))
        self.masses *= (weights / weights.sum() / self.masses.sum(1))[:, None]

    def _lines(self, row: int) -> list[Lines]:
        found, is_narrow = [], self.is_narrow[self.sd]
        if not is_narrow.all():
            offsets = (self.means[row] + self.centre)[~is_narrow]
            found.append(Lines(self.masses[~is_narrow], self.rule, offsets, self.slope[~is_narrow], _OMITTED))
        if is_narrow.any():
            masses = np.zeros((self.is_narrow.sum(), len(self.rule), self.grid.size))
            masses[np.cumsum(self.is_narrow)[self.sd[is_narrow]] - 1, :, self.node[is_narrow]] = self.masses[is_narrow]
            centre, slope = (part[self.is_narrow, None] for part in self.common)
            shifts = (centre + slope * np.sinh(self.rule.nodes)).ravel()
            found.append(self.grid.lines(self.directions[row], masses, shifts, _OMITTED))
        return found

    def summary(self, row: int, probabilities: Array) -> Array:
        """The quantiles, the mean and the sd of one of its rows, or NaN."""
        lines = self._lines(row)
        if not end_error(self.masses.sum(0)) + sum(each.sums.error for each in lines) < _ERROR:
            return np.full(len(probabilities) + 2, np.nan)
        values = self.means[row][:, None] + self.effects
        mean = float(np.vdot(self.masses, values))
        gaps = values - mean
        sd = np.sqrt(np.vdot(self.masses * gaps, gaps))
        width = float(np.vdot(self.masses, np.abs(gaps))) * 1.25
        quantiles = quantiles_of(
            lambda z: np.sum([each.below(z) for each in lines], 0), mean, width, probabilities, 1e-4
        )
        return np.array([*quantiles, mean, sd])


def _has_moments(model: MetaRegression, rows: Array, nodes: SdNodes, joint: Array) -> bool:
    """A study that is bounded on one side only spreads as far as tau does, so its sd needs the mean of tau^2."""
    if model.rows.two_sided_rows[rows].any():
        return True
    squares = joint.sum(0) * nodes.taus**2
    return bool(nodes.errors(squares) < _ERROR * squares.sum())


def shrunken_rows(
    model: MetaRegression, grid: Grid, sds: tuple[SdNodes, ...], joint: list[Array], probabilities: Array
) -> Array:
    """See `Fit.shrunken`. `joint` has each stratum's probabilities, as (nodes of the grid, nodes of its sd)."""
    grid, kept = grid.cropped(joint[0].sum(1), _OMITTED / 30)
    fewer = [_fewer_sds(nodes, masses[kept]) for nodes, masses in zip(sds, joint, strict=True)]
    results = np.full((model.rows.size, len(probabilities) + 2), np.nan)
    for rows, stratum in zip(model.studies, model.stratum_of_study, strict=True):
        taus, masses = fewer[stratum]
        for rule in _RULES:
            if rule is not _RULES[0] and masses.size * len(rule) > 3 * _MOST_POINTS:
                break
            study = _Study(model, rows, grid, taus, masses, rule)
            results[rows] = [study.summary(row, probabilities) for row in range(len(rows))]
            if not np.isnan(results[rows]).any():
                break
        if not _has_moments(model, rows, sds[stratum], joint[stratum]):
            results[rows, -2:] = np.nan
    return results
