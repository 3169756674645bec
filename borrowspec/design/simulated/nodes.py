"""One variable's posteriors after many trials, as masses on nodes that all of them share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import chebyshev

from borrowspec.expressions.arrays import Array, Values
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.arm_prior import ArmPrior
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.densities.density import Density, same_atom
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.inference.improper import Unnormalised
from borrowspec.inference.likelihoods import LogLikelihood
from borrowspec.quadrature.adaptive import integrate
from borrowspec.quadrature.cumulative import TO_INTEGRAL
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.logs import Logs
from borrowspec.quadrature.panels import ORDER, TO_SERIES, WEIGHTS
from borrowspec.quadrature.piecewise import PanelGrid
from borrowspec.quadrature.roots import solve_between

_TOLERANCE = 1e-6
"""Of each panel's partial integrals, for the typical trials."""
_NEGLIGIBLE = 1e-4
"""Relative to that, the mass at a node beyond which the panels need not reach."""
_QUANTILE_TOLERANCE = 1e-11
_UNSEEN = 0.01
"""Panels that miss so much of a posterior have not come upon it."""
_WIDENING = 3.0
"""From one panel to the next, away from such a posterior, so that those of middling width are resolved too."""
_TYPICAL = 12
_MOST_NODES = 2000
_CELLS_AT_ONCE = 60_000
"""So many fit in a processor's cache."""
_PEAK_REACH = 6
"""In its own widths: where the panels are cut on each side of a narrow peak of the prior."""
_NARROW = 5
"""A peak is narrow if the likelihood is so many times as wide."""
_LAST_TERMS = 2 * TO_SERIES[:, -2:] / WEIGHTS[:, None]
"""Takes the masses at a panel's nodes to the last two terms of its series, as masses too."""

LogJoint = Callable[[Array, Array], Array]
"""From trials and points, which broadcast, to the log of a multiple of each one's posterior density."""


@dataclass(frozen=True, eq=False)
class NodeMasses:
    """The masses of each trial add up to 1."""

    grid: PanelGrid
    atoms: Array
    """Where the atoms lie, on the working scale as the grid is."""
    masses: Array
    """As (trials, points): at the grid's nodes, and then at the atoms."""
    beyond: Array
    """As (trials, 2): roughly the mass below the grid, and that above it."""
    error: Array
    """Of any probability of each trial. It is no number where the trial could not be tabulated."""

    @cached_property
    def points(self) -> Array:
        return np.append(self.grid.nodes, self.atoms)

    @property
    def ends(self) -> Array:
        return self.grid.edges[[0, -1]]

    def shares_below(self, bounds: Array, closed: bool = True) -> Array:
        """As (bounds, points): how much of the mass at each point lies below each bound. `closed` counts a tie."""
        of_nodes = self.grid.weights_below(bounds) / self.grid.weights
        is_tied = same_atom(self.atoms, bounds[:, None])
        return np.hstack([of_nodes, np.where(is_tied, closed, self.atoms < bounds[:, None])])

    def quantile(self, probability: float) -> Array:
        """For each trial, the least point at which the panels' polynomials and the atoms reach this probability."""
        of_nodes, of_atoms = np.split(self.masses, [len(self.grid)], 1)
        is_passed = self.masses @ self.shares_below(self.atoms).T < probability
        is_at_atom = ~is_passed & (self.masses @ self.shares_below(self.atoms, closed=False).T < probability)
        by_panel = of_nodes.reshape(len(of_nodes), -1, ORDER)
        missing = probability - (of_atoms * is_passed).sum(1)[:, None] - np.cumsum(by_panel.sum(2), 1)
        trials, panels = np.arange(len(missing)), np.minimum((missing > 0).sum(1), missing.shape[1] - 1)
        series = (by_panel[trials, panels] / WEIGHTS) @ TO_INTEGRAL
        within = series.sum(1)
        series[:, 0] -= np.clip(missing[trials, panels] + within, 0, within)

        def excess(rows: Array, x: Array) -> Array:
            return np.asarray(chebyshev.chebval(x, series[rows].T, tensor=False))

        low, high = np.full(len(trials), -1.0), np.ones(len(trials))
        places = solve_between(excess, low, high, excess(trials, low), excess(trials, high), _QUANTILE_TOLERANCE)
        between = self.grid.middles[panels] + self.grid.halves[panels] * places
        return np.asarray(np.where(is_at_atom.any(1), is_at_atom @ self.atoms, between))


def _typical_trials(focus: NodeHints) -> Array:
    """Trials whose data lie across the whole range of these, with the most and the least precise among them."""
    order = np.argsort(focus.centre, kind="stable")
    centres = focus.centre[order]
    by_value = np.searchsorted(centres, np.linspace(centres[0], centres[-1], _TYPICAL))
    return np.unique([*order[np.minimum(by_value, len(order) - 1)], np.argmin(focus.width), np.argmax(focus.width)])


def _cuts(hints: NodeHints) -> Array:
    """At the corners of the first trial's density, and around its narrow peaks."""
    centres, widths = hints.others.centres[0], hints.others.widths[0]
    is_narrow = _NARROW * widths < hints.width.max()
    cuts = centres[is_narrow, None] + _PEAK_REACH * widths[is_narrow, None] * np.array([-1, 1])
    return np.asarray(cuts[np.isfinite(cuts)])


def _grid_for(log_joint: LogJoint, trials: Array, hints: NodeHints, tolerance: float) -> tuple[PanelGrid, float] | None:
    """Panels that resolve the posteriors of these trials, and the most mass that they miss; None if there are none."""
    integrals = integrate(lambda rows, z: Logs(log_joint(trials[rows], z)), hints, tolerance=tolerance, keep=True)
    has_mass = integrals.values * integrals.scale[:, None] > _NEGLIGIBLE * tolerance
    if not (np.isfinite(integrals.total.value).all() and has_mass.any()):
        return None
    low, high = integrals.points[has_mass].min(), integrals.points[has_mass].max()

    def densities(z: Array) -> Array:
        return np.asarray(np.exp(log_joint(trials[:, None], z[None]) - integrals.total.value[:, None]))

    def missed(grid: PanelGrid) -> Array:
        return np.asarray(np.abs(densities(grid.nodes) @ grid.weights - 1))

    grid = PanelGrid.even(low, high, (high - low) / 3).cut_at(_cuts(hints))
    grid = grid.refined(densities, tolerance, interpolating=True)
    is_unseen = missed(grid) > _UNSEEN
    if is_unseen.any():
        # Beside very wide posteriors, a narrow one can lie between all the nodes.
        reach = _PEAK_REACH * hints.width[is_unseen]
        first, last = np.min(hints.centre[is_unseen] - reach), np.max(hints.centre[is_unseen] + reach)
        outward = (last - first) / 2 * (_WIDENING ** np.arange(ORDER) - 1)
        grid = grid.cut_at(np.append(first - outward, last + outward)).refined(densities, tolerance, interpolating=True)
    return None if len(grid) > _MOST_NODES else (grid, float(missed(grid).max()))


def _tabulated(
    log_joint: LogJoint,
    focus: NodeHints,
    hints: NodeHints,
    atoms: Array,
    log_atoms: Array,
    tolerance: float = _TOLERANCE,
) -> NodeMasses | None:
    """`focus` is where each trial's likelihood peaks, and `hints` the same for its posterior.

    `log_atoms` are the logs of the atoms' masses, as (trials, atoms), in the same multiple as `log_joint`.
    """
    typical = _typical_trials(focus)
    found = _grid_for(log_joint, typical, hints[typical], tolerance)
    if found is None:
        return None
    grid, missed = found
    # A point just outside each end stands for as long a stretch as the last panel. A support that ends there has none.
    outer_lengths = 2 * grid.halves[[0, -1]]
    outside = grid.edges[[0, -1]] + _TOLERANCE * outer_lengths * np.array([-1, 1])
    points = np.append(outside, grid.nodes)[None]
    weights = np.concatenate([outer_lengths, grid.weights, np.ones(len(atoms))])

    masses, roughness = np.empty((len(focus), len(weights))), np.empty(len(focus))
    step = max(_CELLS_AT_ONCE // len(weights), 1)
    for start in range(0, len(focus), step):
        trials = np.arange(start, min(start + step, len(focus)))
        part = masses[start : start + step]
        part[:, : points.size] = log_joint(trials[:, None], points)
        part[:, points.size :] = log_atoms[trials]
        part -= part.max(1, keepdims=True)
        np.exp(part, out=part)
        part *= weights
        part /= part[:, 2:].sum(1, keepdims=True)
        last_terms = part[:, 2 : points.size].reshape(-1, ORDER) @ _LAST_TERMS
        roughness[trials] = np.abs(last_terms).reshape(len(trials), -1).sum(1) / ORDER
    return NodeMasses(grid, atoms, masses[:, 2:], masses[:, :2], roughness + masses[:, :2].sum(1) + missed)


def masses_under(prior: Density, likelihood: LogLikelihood, tolerance: float = _TOLERANCE) -> NodeMasses | None:
    """Where one prior serves every trial, so that no trial needs an integral of its own."""
    only_row = np.zeros(1, np.intp)
    at_points: dict[bytes, Array] = {}

    def log_joint(trials: Array, z: Array) -> Array:
        key = z.tobytes()
        if key not in at_points:
            at_points[key] = prior.log_density(only_row, z.reshape(-1, 1)).value.reshape(z.shape)
        return np.asarray(likelihood.log(trials, z).value + at_points[key])

    atoms, atom_masses = (part[0] for part in prior.atoms)
    log_atoms = np.zeros((likelihood.size, 0))
    if len(atoms):
        log_atoms = likelihood.log(np.arange(likelihood.size)[:, None], atoms[None]).value + np.log(atom_masses)
    hints = prior.hints.sized(likelihood.size) * likelihood.focus
    return _tabulated(log_joint, likelihood.focus, hints, atoms, log_atoms, tolerance)


def masses_of(posterior: ArmPosterior) -> NodeMasses | None:
    """For any prior. None if its atoms move with the data."""
    positions, masses = posterior.density.atoms
    if (positions != positions[0]).any():
        return None
    log_atoms = np.log(np.broadcast_to(masses, (posterior.size, masses.shape[1])))
    hints = posterior.density.hints.sized(posterior.size)
    return _tabulated(posterior.log_density, posterior.log_likelihood.focus, hints, positions[0], log_atoms)


def fixed_prior(arm: ArmModel) -> Density | None:
    """The arm's prior, without its constant if it is improper. None if it depends on the data."""
    if not arm.is_improper:
        return arm.prior.density if arm.prior else None
    member = ArmPrior(arm.reduced, arm.constants, 1, arm.evaluator).cases()[0].density
    assert isinstance(member, FamilyDensity)
    return Unnormalised(member)


def arm_masses(arm: ArmModel, data: Values, count: int) -> NodeMasses | None:
    """The posteriors of an arm that shares nothing with another, after `count` sets of its data."""
    prior = fixed_prior(arm)
    if prior is None:
        return masses_of(arm.posterior(data, count))
    return masses_under(prior, arm.log_likelihood(data, count))
