"""The exact likelihood of each study in a meta-regression, with its own random effect integrated out."""

from collections.abc import Iterator

import numpy as np
from numpy.polynomial import chebyshev

from borrowspec.expressions.arrays import Array, flat
from borrowspec.inference.likelihoods import Sample
from borrowspec.inference.meta_analysis.regression.model import some_of
from borrowspec.inference.meta_analysis.studies import StudyIntegrals
from borrowspec.quadrature.hermite import integrate_peaks
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.logs import Logs

_ORDER = 16
_NODES = chebyshev.chebpts1(_ORDER)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, _ORDER - 1))
_WIDTH = 3.0
"""On the working scale. Within about this distance from the centre, the cells are all as long."""
_STUDIES_AT_ONCE = 25
_LOG_ROOT_OF_TWO_PI = np.log(2 * np.pi) / 2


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


def log_of_several(rows: Sample, chosen: Array, means: Array, taus: Array, tolerance: float) -> Logs:
    """The likelihood of a study with several rows, as (nodes, taus), given their means as (rows, nodes)."""
    shape = means.shape[1], len(taus)
    effect = RandomEffect(rows, chosen, np.repeat(means, len(taus), 1), flat(taus, shape))
    return integrate_peaks(effect.log_joint, effect.hints, tolerance).reshape(shape)


class SingleRows:
    """Studies of one row, whose likelihoods at each of some taus are Chebyshev series in the row's mean.

    The cells are even in t = asinh((mean - centre) / width), and each is built when it is first needed.
    """

    def __init__(self, rows: Sample, taus: Array, cell: float) -> None:
        self.taus, self.cell, self.centre = taus, cell, float(np.median(rows.focus.centre))
        batches = np.array_split(np.arange(rows.size), -(-rows.size // _STUDIES_AT_ONCE))
        self.integrals = [StudyIntegrals(some_of(rows, batch)) for batch in batches]
        self.cells: dict[int, tuple[Array, Array]] = {}
        """The series as (studies, terms, taus), and their errors as (studies, taus)."""

    def _fitted(self, integrals: StudyIntegrals, cells: Array) -> tuple[Array, Array]:
        shape = len(cells), _ORDER, len(self.taus)
        means = self.centre + _WIDTH * np.sinh(self.cell * (cells[:, None] + (_NODES + 1) / 2))
        logs = integrals.log_each(flat(means[..., None], shape), flat(self.taus, shape))
        values, inherited = (np.moveaxis(part.reshape(*shape, -1), -1, 1) for part in (logs.value, logs.error))
        values = np.fmax(values, -1e15)
        series = _TO_SERIES @ values
        errors = np.abs(series[:, :, -2:]).sum(2) / 4 + inherited.max(2)
        # A series that has not begun to converge may overshoot by any amount; the highest node cannot.
        is_wild = ~(errors < np.maximum(0.1, -1e-3 * values.max(2)))
        level = values.max(2, keepdims=True) * np.eye(_ORDER)[0, :, None]
        return np.where(is_wild[:, :, None], level, series), np.fmin(errors, 1)

    def _build(self, cells: list[int]) -> None:
        new = np.array([cell for cell in cells if cell not in self.cells])
        if len(new):
            fitted = [self._fitted(integrals, new) for integrals in self.integrals]
            series, errors = (np.concatenate(parts, 1) for parts in zip(*fitted, strict=True))
            self.cells |= {cell: (series[i], errors[i]) for i, cell in enumerate(new.tolist())}

    def _pieces(self, means: Array) -> Iterator[tuple[int, Array, Array]]:
        """Each cell that holds some of the means, with their indices and the polynomials' values there."""
        places = np.arcsinh((means - self.centre) / _WIDTH) / self.cell
        cells = np.floor(places)
        held = np.unique(cells).astype(int).tolist()
        self._build(held)
        basis = chebyshev.chebvander(2 * (places - cells) - 1, _ORDER - 1)
        for cell in held:
            index = np.flatnonzero(cells == cell)
            yield cell, index, basis[index]

    def log_of(self, study: int, means: Array) -> Logs:
        """The likelihood of one of the studies as (nodes, taus), given its mean at each node."""
        value, error = np.empty((2, len(means), len(self.taus)))
        for cell, index, basis in self._pieces(means):
            series, errors = self.cells[cell]
            value[index], error[index] = basis @ series[study], errors[study]
        return Logs(value, error)
