"""The exact likelihood of the studies that have one row, with the random effect of each integrated out."""

from collections.abc import Iterator

import numpy as np
from numpy.polynomial import chebyshev

from borrowspec.expressions.arrays import Array
from borrowspec.inference.likelihoods import Sample
from borrowspec.inference.meta_analysis.regression.model import some_of
from borrowspec.inference.meta_analysis.studies import StudyIntegrals
from borrowspec.quadrature.logs import Logs

_ORDER = 16
_NODES = chebyshev.chebpts1(_ORDER)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, _ORDER - 1))
_WIDTH = 3.0
"""On the working scale. Within about this distance from the centre, the cells are all as long."""
_STUDIES_AT_ONCE = 25
_REMOTE = 16.0
"""In values of tau."""


class SingleRows:
    """Studies of one row, whose likelihoods at each of some taus are Chebyshev series in the row's mean.

    The cells are even in t = asinh((mean - centre) / width), and each is built when it is first needed.
    """

    def __init__(self, rows: Sample, taus: Array, cell: float, is_careful: bool) -> None:
        """Unless `is_careful`, a likelihood that is known to be tiny is only bounded."""
        self.is_careful = is_careful
        self.taus, self.cell, self.centre = taus, cell, float(np.median(rows.focus.centre))
        batches = np.array_split(np.arange(rows.size), -(-rows.size // _STUDIES_AT_ONCE))
        self.integrals = [StudyIntegrals(some_of(rows, batch)) for batch in batches]
        self.cells: dict[int, tuple[Array, Array]] = {}
        """The series as (studies, terms, taus), and their errors as (studies, taus)."""

    def _is_tiny(self, rows: Sample, means: Array) -> Array:
        """As (cells, taus): whether every row's likelihood is tiny within many taus of the cell's means."""
        low, high = (means[:, [end]] + side * _REMOTE * self.taus for end, side in ((0, -1), (-1, 1)))
        nearest = np.clip(rows.focus.centre[:, None, None], low, high)
        logs = rows.log(np.arange(rows.size)[:, None, None], nearest).value
        return np.asarray((logs < -(_REMOTE**2) / 2).all(0) & rows.concave)

    def _fitted(self, integrals: StudyIntegrals, cells: Array) -> tuple[Array, Array]:
        means = self.centre + _WIDTH * np.sinh(self.cell * (cells[:, None] + (_NODES + 1) / 2))
        cell, tau = np.nonzero(~self._is_tiny(integrals.studies, means) | self.is_careful)
        shape = len(cells), integrals.size, _ORDER, len(self.taus)
        values, inherited = np.full(shape, -(_REMOTE**2) / 2), np.ones(shape)
        if len(cell):
            logs = integrals.log_each(means[cell].ravel(), np.repeat(self.taus[tau], _ORDER))
            for table, found in ((values, np.fmax(logs.value, -1e15)), (inherited, logs.error)):
                table[cell, :, :, tau] = found.reshape(len(cell), _ORDER, -1).transpose(0, 2, 1)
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
