"""The likelihood of the treatment coefficient, with the intercept and covariates integrated out by a product rule."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import sympy as sp
from scipy import optimize
from scipy.interpolate import make_interp_spline

from borrowspec.audit.direct.integration.effort import Effort, Unchecked
from borrowspec.audit.direct.integration.formulas import Array, Values, log_sum
from borrowspec.audit.direct.integration.ranges import LINE, Points
from borrowspec.audit.direct.integration.tables import Atom
from borrowspec.audit.direct.model.densities import Shape, normal_on
from borrowspec.audit.direct.model.pooling import Weighted
from borrowspec.spec.plan import Patients

MAX_COVARIATES, MAX_ROWS = 2, 600
"""Rows are distinct patients, counted once for each combination of the components of the coefficients' priors."""
ADJUSTED_ACCURACY = 1e-4
"""What the main computation states for a probability under this model."""
_CHUNK, _SETTLED = 100_000, 5e-5
_ANCHOR = normal_on(LINE, 0.0, 2.5)
"""On the treatment coefficient, only to place the knots: under separation the likelihood has no peak."""


class WithTable(dict[sp.Symbol, Array]):
    """The counts by arm, with the patients that they count."""

    def __init__(self, counts: Values, patients: Patients) -> None:
        super().__init__(counts)
        self.patients = patients


class _Joint:
    """Likelihood times one prior for each coefficient, in the coordinates of those that are not points."""

    def __init__(self, columns: Array, events: Array, sizes: Array, priors: Sequence[Shape | Atom]) -> None:
        self.events, self.sizes, self.shapes = events, sizes, [own for own in priors if isinstance(own, Shape)]
        self.columns = columns[:, [isinstance(own, Shape) for own in priors]]
        self.known = columns @ [own.value if isinstance(own, Atom) else 0.0 for own in priors]
        self.centre = np.array([0.0 if own.span == LINE else float(own.bump[0]) for own in self.shapes])

    def log(self, u: Array, offset: Array) -> Array:
        """At each row of u."""
        x, logs = np.empty_like(u), np.zeros(len(u))
        for i, shape in enumerate(self.shapes):
            points = shape.span.at(u[:, i])
            x[:, i], logs = points.x, logs + shape.log_density(points) + shape.span.log_slope(u[:, i])
        for start in range(0, len(u), step := _CHUNK // len(self.sizes)):
            eta = x[start : start + step] @ self.columns.T + (self.known + offset)
            softplus = np.maximum(eta, 0) + np.log1p(np.exp(-np.abs(eta)))
            logs[start : start + step] += eta @ self.events - softplus @ self.sizes
        return np.where(logs < np.inf, logs, -np.inf)

    def peak(self, offset: Array, start: Array) -> tuple[Array, Array]:
        """The mode, and axes along which the integrand falls as a standard normal does. They only place nodes."""
        if not len(start):
            return start, np.zeros((0, 0))
        unit = 1 / np.maximum(np.abs(self.columns).max(0), 1e-3)
        steps = 1e-3 * np.diag(unit)

        def slope(u: Array) -> Array:
            return (self.log(u - steps, offset) - self.log(u + steps, offset)) / 2e-3

        found = optimize.minimize(
            lambda v: -self.log((v * unit)[None], offset)[0], start / unit, jac=lambda v: slope(v * unit), tol=1e-3
        )
        mode = found.x * unit
        curvature = np.array([slope(mode + step) - slope(mode - step) for step in steps]) / 2e-3
        values, vectors = np.linalg.eigh((curvature + curvature.T) / 2)
        return mode, unit[:, None] * vectors / np.sqrt(np.maximum(np.abs(values), 1e-8))

    def integral(self, offset: Array, mode: Array, axes: Array, t: Array) -> float:
        """The trapezoid rule on the even grid t, stretched by sinh, along each axis."""
        index = np.indices((len(t),) * len(mode)).reshape(len(mode), len(t) ** len(mode)).T
        z, log_weights = 2 * np.sinh(t / 2), np.log((t[1] - t[0]) * np.cosh(t / 2))
        logs = self.log(mode + z[index] @ axes.T, offset) + log_weights[index].sum(1)
        return float(log_sum(logs) + np.linalg.slogdet(axes)[1])


class Regression:
    def __init__(self, patients: Patients, priors: Sequence[Weighted], effort: Effort) -> None:
        """`priors` are the intercept's, then each covariate's."""
        rows, sizes = np.unique(
            np.array([patients.outcomes, patients.treated, *patients.covariates], float).T, axis=0, return_counts=True
        )
        if len(patients.covariates) > MAX_COVARIATES or len(rows) * np.prod(list(map(len, priors))) > MAX_ROWS:
            raise Unchecked("its covariates and patients take more nodes than a plain grid can hold")
        self.effort, self.treated, events = effort, rows[:, 1], rows[:, 0] * sizes
        columns = np.column_stack([np.ones(len(rows)), rows[:, 2:]])
        choices = [tuple(zip(*choice, strict=True)) for choice in product(*priors)]
        whole = _Joint(np.column_stack([self.treated, columns]), events, sizes, [_ANCHOR, *choices[0][1]])
        mode, axes = whole.peak(0.0, whole.centre)
        self.bump = float(mode[0]), float(np.linalg.norm(axes[0]))
        t = effort(0.16, 0.125) * np.arange(-effort(21, 30), effort(21, 30) + 1)
        self.knots = self.bump[0] + 2 * self.bump[1] * np.sinh(t)
        logs = [sum(weights) + self._at_knots(_Joint(columns, events, sizes, own)) for weights, own in choices]
        self.logs = np.logaddexp.reduce(logs)
        self.spline = make_interp_spline(self.knots, self.logs, 5)

    def _at_knots(self, joint: _Joint) -> Array:
        """Outwards from the middle, so that each search for a mode starts near it."""
        step, count = self.effort((0.55, 12), (0.47, 16))
        t, middle = step * np.arange(-count, count + 1), len(self.knots) // 2
        logs, modes = np.zeros(len(self.knots)), {middle: joint.centre}
        for i in sorted(range(len(logs)), key=lambda i: abs(i - middle)):
            self.effort.spend(len(t) ** len(joint.shapes) * len(joint.sizes) // 3)
            offset = self.knots[i] * self.treated
            modes[i], axes = joint.peak(offset, modes[i - np.sign(i - middle)])
            logs[i] = joint.integral(offset, modes[i], axes, t)
            # Two grids can share an error at a kink by chance, so each must also stand a shift of its nodes.
            if abs(i - middle) in (0, 4):
                shifted = joint.integral(offset, modes[i], axes, step * np.arange(-count - 1.5, count + 2))
                if not abs(shifted - logs[i]) < _SETTLED:
                    raise Unchecked("the coefficients' posterior has a kink or tails too heavy for the audit's grid")
        return logs

    def log_likelihood(self, points: Points) -> Array:
        """Beyond the knots it goes on straight, as a logistic likelihood does, and never rises."""
        inside = np.clip(points.x, self.knots[0], self.knots[-1])
        slopes = np.diff(self.logs) / np.diff(self.knots)
        return self.spline(inside) + np.minimum((points.x - inside) * slopes[np.where(points.x < inside, 0, -1)], 0)
