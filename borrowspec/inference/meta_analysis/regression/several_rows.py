"""The exact likelihood of a study with several rows, which share its random effect u.

The rows' product is evaluated on values of u that many taus share, so that the integrals are matrix products.
"""

from math import factorial

import numpy as np
from numpy.polynomial.hermite_e import hermegauss, hermevander

from borrowspec.expressions.arrays import Array
from borrowspec.inference.likelihoods import Sample
from borrowspec.quadrature.hermite import integrate_peaks
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.logs import Logs

_LOG_ROOT_OF_TWO_PI = np.log(2 * np.pi) / 2
_ORDER = 17
_NODES, _WEIGHTS = hermegauss(_ORDER)
_EVEN = np.arange(0, _ORDER, 2)
_TERMS = hermevander(_NODES, _ORDER - 1)[:, _EVEN] * (_WEIGHTS / _WEIGHTS.sum())[:, None]
_TERMS /= [2 ** (n // 2) * factorial(n // 2) for n in _EVEN]
"""Times (r^2 - 1)^(n / 2), each is a term of the mean of the nodes' polynomial under a normal of sd r."""
_AT_ONCE = 40_000


class RandomEffect:
    """The random effect u of one study at some points, at each of which it has a tau and each row has a mean."""

    def __init__(self, rows: Sample, chosen: Array, means: Array, taus: Array) -> None:
        """`chosen` are the study's rows, and `means` are (rows, points)."""
        self.rows, self.chosen, self.means, self.taus = rows, chosen, means, taus

    def log_joint(self, points: Array, u: Array) -> Logs:
        """Its density times the likelihood of the rows."""
        tau = self.taus[points]
        logs = Logs(-0.5 * (u / tau) ** 2 - (np.log(tau) + _LOG_ROOT_OF_TWO_PI))
        for row, mean in zip(self.chosen, self.means, strict=True):
            logs += self.rows.log(np.full((1, 1), row), mean[points] + u)
        return logs

    @property
    def hints(self) -> NodeHints:
        """Where it would lie if the rows were normal."""
        focus = self.rows.focus[self.chosen]
        precisions = focus.width**-2.0
        variance = 1 / (precisions.sum() + self.taus**-2.0)
        centre = variance * (precisions @ (focus.centre[:, None] - self.means))
        return NodeHints.one(centre, np.sqrt(variance), len(centre))


class SeveralRows:
    """One study's likelihood as (nodes, taus), given the means of its rows as (rows, nodes)."""

    def __init__(self, rows: Sample, chosen: Array, means: Array, taus: Array) -> None:
        self.rows, self.chosen, self.means, self.taus = rows, chosen, means, taus
        alone = RandomEffect(rows, chosen, means, np.full(means.shape[1], np.inf)).hints
        self.peaks, self.width = alone.centre, float(alone.width[0])
        """Roughly, those of the rows' product as a function of u."""
        self.step = min(0.5 * self.width, 0.2)
        self.value, self.error = np.zeros((2, means.shape[1], len(taus)))

    def _products(self, nodes: Array, u: Array) -> tuple[Array, Array]:
        """As (nodes, u), relative to the largest at each node; and the log of that."""
        row = np.zeros((1, 1), np.intp)
        logs = sum(
            self.rows.log(row + index, mean[nodes, None] + u).value
            for index, mean in zip(self.chosen, self.means, strict=True)
        )
        top = np.fmax(np.max(logs, 1, keepdims=True), -1e15)
        return np.exp(np.fmax(logs - top, -300)), top

    def _by_polynomial(self, columns: Array, sd: float) -> None:
        """For taus up to `sd`, over which the product is nearly a polynomial."""
        products, top = self._products(np.arange(len(self.value)), sd * _NODES)
        terms = products @ _TERMS
        sums = terms @ ((self.taus[columns] / sd) ** 2 - 1) ** (_EVEN[:, None] // 2)
        error = np.abs(terms[:, -1:] / sums)
        # Where the series has failed, the value at u = 0 will do as a sign of how small the likelihood is.
        is_sound = (error < 0.1) & (sums > 0)
        self.value[:, columns] = np.log(np.where(is_sound, sums, products[:, [_ORDER // 2]])) + top
        self.error[:, columns] = np.where(is_sound, error, 1)

    def _by_steps(self, nodes: Array, columns: Array, low: float, high: float, step: float) -> None:
        """By the trapezoidal rule in u."""
        u, taus = np.arange(low, high + step, step), self.taus[columns]
        logs = -0.5 * (u[:, None] / taus) ** 2 - (np.log(taus / step) + _LOG_ROOT_OF_TWO_PI)
        kernel = np.exp(np.maximum(logs - logs.max(0), -300))
        # The same sum with alternating signs is the error at twice the step; a normal curve has its fourth power.
        both = np.hstack([kernel, kernel * (-1.0) ** np.arange(len(u))[:, None]])
        for part in np.array_split(nodes, 1 + len(nodes) * len(u) // _AT_ONCE):
            products, top = self._products(part, u)
            sums, alternating = np.hsplit(products @ both, 2)
            ends = products[:, [0, -1]] @ kernel[[0, -1]] * 10
            cells = np.ix_(part, columns)
            self.value[cells] = np.log(sums) + top + logs.max(0)
            self.error[cells] = np.where(sums > 1e-110, np.minimum(np.abs(alternating / sums) ** 3 + ends / sums, 1), 1)

    def _around_peaks(self, columns: Array) -> None:
        """For taus so wide that the product's own peak holds the mass. Nodes with peaks close together share steps."""
        reach = max(12 * self.width, min(45 * self.width**2, 35))
        bins = np.floor(self.peaks / reach)
        order = np.argsort(bins)
        for nodes in np.split(order, np.flatnonzero(np.diff(bins[order])) + 1):
            self._by_steps(nodes, columns, self.peaks[nodes].min() - reach, self.peaks[nodes].max() + reach, self.step)

    def logs(self, tolerance: float, is_careful: bool) -> Logs:
        """The rules fail only where the likelihood is tiny or one-sided. Unless `is_careful`, a tiny one stays so."""
        narrow, wide = 0.45 * self.step, 1.6 * self.step
        self._by_polynomial(np.flatnonzero(self.taus <= narrow), narrow)
        between = np.flatnonzero((self.taus > narrow) & (self.taus <= wide))
        self._by_steps(np.arange(len(self.value)), between, -11 * wide, 11 * wide, narrow / 1.6)
        self._around_peaks(np.flatnonzero(self.taus > wide))
        if is_careful or not self.rows.two_sided_rows[self.chosen].any():
            node, column = np.nonzero(self.error > tolerance)
            if len(node):
                effect = RandomEffect(self.rows, self.chosen, self.means[:, node], self.taus[column])
                logs = integrate_peaks(effect.log_joint, effect.hints, tolerance)
                self.value[node, column], self.error[node, column] = logs.value, logs.error
        return Logs(self.value, self.error)
