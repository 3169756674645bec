"""A regression's effect after many pairs of counts. The intercept is integrated out by one matrix product for all."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from borrowspec.design.counts.posteriors import CountPosteriors
from borrowspec.design.simulated.nodes import NodeMasses, fixed_prior, masses_under
from borrowspec.design.space import OutcomePosteriors
from borrowspec.expressions.arrays import Array
from borrowspec.inference.densities.density import Density
from borrowspec.inference.likelihoods import LogLikelihood, Sample, TwoGroups
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.logs import Logs

_TOLERANCE = 3e-9
"""Of any probability that is taken from the table."""
_USUAL_TAIL = 0.025
"""A quantile further out needs a smaller error."""
_STEP = 0.45
"""Between the intercept's nodes, in the least width of its integrand. Every second node would still do."""
_DROP = 45.0
"""How far the log of the prior times the control's likelihood must fall before the nodes end."""
_REACH = np.sinh(np.linspace(-7, 7, 281))
"""In widths: the points at which that fall is looked for."""
_MOST_NODES, _AT_ONCE = 2000, 100_000
_FEW_ROWS = 16
"""So few are quicker to sum one by one than to tabulate with all the rest."""
_ONLY_ROW = np.zeros(1, np.intp)


def _logs(sample: Sample, z: Array) -> Array:
    """As (counts, points)."""
    return np.asarray(sample.log(np.arange(sample.size)[:, None], z[None]).value)


@dataclass(frozen=True)
class _Intercepts:
    """Even nodes of the intercept."""

    nodes: Array
    masses: Array
    """As (the control's counts, nodes): the prior times the control's likelihood."""
    left_out: Array
    """For each count, the sum of the same beyond the nodes."""


def _intercepts(prior: Density, treatment: Sample, control: Sample) -> _Intercepts | None:
    """None if the prior has atoms, or if it takes too many nodes."""

    def joint(points: Array) -> Array:
        return np.asarray(_logs(control, points) + prior.log_density(_ONLY_ROW, points[:, None]).value.T)

    hints = prior.hints.sized(control.size) * control.focus
    scouts = np.unique(hints.centre[[0, -1], None] + hints.width[[0, -1], None] * _REACH)
    logs = joint(scouts)
    within = np.flatnonzero((logs > logs.max(1, keepdims=True) - _DROP).any(0))
    if prior.atoms[1].size or not len(within) or within[0] == 0 or within[-1] == len(scouts) - 1:
        return None
    low, high = scouts[within[0] - 1], scouts[within[-1] + 1]
    widths = [prior.hints.widths[prior.hints.widths > 0].min(), treatment.focus.width.min(), control.focus.width.min()]
    step = _STEP / np.sqrt(np.sum(np.power(widths, -2.0)))
    if not high - low < _MOST_NODES * step:
        return None
    nodes = np.arange(low, high + step, step)
    left_out = np.exp(logs) @ (np.gradient(scouts) * ((scouts <= low) | (scouts >= high)))
    return _Intercepts(nodes, step * np.exp(joint(nodes)), left_out)


class _EveryPair(LogLikelihood):
    """The likelihood of the effect, with a row for each pair of the groups' counts."""

    is_empty = False

    def __init__(self, pairs: TwoGroups, treatment: Sample, intercepts: _Intercepts) -> None:
        self.pairs, self.size, self.treatment, self.intercepts = pairs, pairs.size, treatment, intercepts
        self._known = np.zeros(0), np.zeros((2, self.size, 0))

    @property
    def focus(self) -> NodeHints:
        return self.pairs.focus

    def halves(self, effects: Array) -> Array:
        """As (2, rows, effects): its sums over the even nodes of the intercept, and over the odd ones.

        The last table is kept, since its rows are asked for a few at a time, and then without its first points.
        """
        nodes, masses = self.intercepts.nodes, self.intercepts.masses
        known, table = self._known
        if not np.array_equal(known[len(known) - len(effects) :], effects):
            by_parity = np.stack([masses * (np.arange(len(nodes)) % 2 == parity) for parity in (0, 1)])
            step = max(1, _AT_ONCE // (len(nodes) * self.treatment.size))
            parts = []
            for some in np.split(effects, range(step, len(effects), step)):
                logs = _logs(self.treatment, np.add.outer(some, nodes).ravel())
                # Products of far smaller numbers underflow, which makes a processor many times slower.
                heights = np.exp(np.maximum(logs, -300)).reshape(-1, len(nodes))
                sums = heights @ np.maximum(by_parity, 1e-130).swapaxes(1, 2)
                parts.append(sums.reshape(2, self.treatment.size, len(some), -1).swapaxes(2, 3))
            table = np.concatenate(parts, -1).reshape(2, self.size, -1)
            self._known = effects, table
        return table[..., table.shape[-1] - len(effects) :]

    def log(self, rows: Array, z: Array) -> Logs:
        if len(z) == 1 and (rows.size > _FEW_ROWS or np.array_equal(z[0], self._known[0])):
            return Logs(np.log(self.halves(z[0])[:, rows[:, 0]].sum(0)))
        # Single rows serve only to place the effect's panels, for which half of the intercept's nodes are enough.
        treatment, control = np.divmod(rows, len(self.intercepts.masses))
        logs = self.treatment.log(treatment[..., None], z[..., None] + self.intercepts.nodes[::2]).value
        return Logs(np.log(2 * (np.exp(np.maximum(logs, -300)) * self.intercepts.masses[control, ::2]).sum(-1)))

    def errors(self, prior: Density, nodes: NodeMasses) -> Array:
        """What the rule for the intercept can do to any probability of each row's posterior."""
        densities = np.exp(prior.log_density(_ONLY_ROW, nodes.grid.nodes[:, None]).value[:, 0])
        weights = np.append(densities * nodes.grid.weights, prior.atoms[1][0])
        at_nodes = self.halves(nodes.grid.nodes)
        even, odd = np.dstack([at_nodes, self.halves(nodes.atoms)])
        # The treatment's likelihood is a probability, and so at most 1 beyond the nodes.
        left_out = np.tile(self.intercepts.left_out, self.treatment.size)
        return np.asarray((np.abs(even - odd) @ weights / 10 + left_out) / ((even + odd) @ weights))


class _TabulatedEffects(OutcomePosteriors):
    """An answer is NaN where the table is not accurate enough."""

    def __init__(self, nodes: NodeMasses, errors: Array) -> None:
        self.nodes, self.errors = nodes, errors
        self.shape = errors.shape
        self._intervals = {}

    def _moment(self, order: int) -> Array:
        nodes = self.nodes
        mean = nodes.masses @ nodes.points
        moment = mean if order == 1 else nodes.masses @ nodes.points**2 - mean**2
        errors = self.errors + nodes.beyond @ np.abs(nodes.ends) ** order
        return np.where(errors < _TOLERANCE, moment, np.nan)

    def ppf(self, q: ArrayLike) -> Array:
        """For one probability, or a column of them."""
        quantiles = np.stack([self.nodes.quantile(probability) for probability in np.ravel(q)])
        tails = np.minimum(np.ravel(q), 1 - np.ravel(q))
        quantiles[~(self.errors < _TOLERANCE * np.minimum(tails / _USUAL_TAIL, 1)[:, None])] = np.nan
        return quantiles.reshape(np.broadcast_shapes(np.shape(q), self.shape))


def tabulated_effects(posteriors: CountPosteriors, nodes: Sequence[Array], _wanted: Array) -> OutcomePosteriors | None:
    """After every pair of these counts of each group, with the control's changing faster. None if there is no table."""
    (arm,) = posteriors.trial.arms
    cells = tuple(index.ravel() for index in np.meshgrid(*nodes, indexing="ij"))
    pairs, prior = arm.log_likelihood(posteriors.data_after(cells), len(cells[0])), fixed_prior(arm)
    if prior is None or arm.is_improper or not isinstance(pairs, TwoGroups):
        return None
    treatment, control = (
        group.sample(group.counts[index], group.size) for group, index in zip(posteriors.groups, nodes, strict=True)
    )
    intercepts = _intercepts(pairs.intercept, treatment, control)
    if intercepts is None:
        return None
    likelihood = _EveryPair(pairs, treatment, intercepts)
    masses = masses_under(prior, likelihood, _TOLERANCE / 30)
    return _TabulatedEffects(masses, masses.error + likelihood.errors(prior, masses)) if masses else None
