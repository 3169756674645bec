"""The log likelihood of a table as the sum of a formula over its rows: its values, and bounds on them."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, lru_cache

import numpy as np
import sympy as sp

from borrowspec.errors import AccuracyError, Location, SpecError, listing, refusal
from borrowspec.expressions.arrays import Array, Values, take
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.row_logs import curvature, log_on_scale
from borrowspec.expressions.scales import Scale
from borrowspec.expressions.special import NanIfNegative
from borrowspec.expressions.symbols import V, datum_name
from borrowspec.inference.rows.separation import SeparableTerm, separated
from borrowspec.likelihoods.rows import PatientColumns, RowDensity, column_name
from borrowspec.quadrature.bounded_peaks import UNSEEN, Cells
from borrowspec.quadrature.transforms import to_natural
from borrowspec.quadrature.turns import Interval, bounds_of

_TERMS_AT_ONCE = 30_000
"""So many fit in the processor's cache."""
_UNKNOWN = (np.array(-np.inf), np.array(np.inf))


@lru_cache(maxsize=256)
def _derivatives(log: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """The first two in V. At a corner the second has a delta function, which has no bounds."""
    # SymPy differentiates an absolute value only if it knows its argument to be real.
    plain = log.replace(sp.Abs, lambda x: sp.Max(x, -x, evaluate=False))
    slope = plain.diff(V)
    return slope, slope.diff(V)


def _is_undefined(formula: sp.Expr, values: Values) -> Array:
    """Whether some part has no value though its own arguments are finite. Any other NaN comes from overflow."""
    found = np.zeros((), bool)
    for part in sp.preorder_traversal(formula):
        if part.args and not part.is_number and not isinstance(part, NanIfNegative):
            is_fault = np.isnan(evaluate(part, values))
            for argument in part.args:
                is_fault = is_fault & np.isfinite(evaluate(argument, values))
            found = found | is_fault
    return found


class RowSum:
    """For a batch of values of the settings. `rows` are positions in it, and points are on the working scale."""

    def __init__(self, row: RowDensity, scale: Scale, table: PatientColumns, settings: Values, at: Location) -> None:
        """`at` is where the spec states the likelihood."""
        self.table, self.scale, self.settings, self.at = table, scale, settings, at
        self.distinct = table.distinct
        known = {**self.distinct.values, **settings}
        nonnegative = frozenset(symbol for symbol, values in known.items() if np.all(values >= 0))
        self.formula = log_on_scale(row.density, scale, frozenset(row.symbols), nonnegative)
        """The log density of one patient's row."""
        self._separable, self._rest = separated(self.formula, frozenset(row.symbols))
        self.is_separable = self._rest == 0
        """Whether the patients are summed once for all points."""
        self.size = max(map(np.size, settings.values()), default=1)

    def _values(self, rows: Array) -> dict[sp.Symbol, Array]:
        """Of the settings and the columns, to be broadcast to (rows, patients)."""
        return {**take(self.settings, rows[:, None]), **self.distinct.values}

    def _in_parts(self, compute: Callable[[slice], Array], count: int) -> Array:
        step = max(1, _TERMS_AT_ONCE // len(self.distinct.counts))
        return np.concatenate([compute(slice(start, start + step)) for start in range(0, max(count, 1), step)])

    def _total(self, terms: Array, count: int) -> Array:
        return np.asarray(np.broadcast_to(terms, (count, len(self.distinct.counts))) @ self.distinct.counts)

    def terms(self, rows: Array, z: Array) -> Array:
        """Each distinct patient's log density, as (points, patients). It is refused where it is undefined."""
        values = self._values(rows) | {V: z[:, None]}
        terms = np.broadcast_to(evaluate(self.formula, values), (len(z), len(self.distinct.counts)))
        is_lost = np.isnan(terms)
        if not is_lost.any():
            return terms
        faults = np.argwhere(is_lost & _is_undefined(self.formula, values))
        if len(faults):
            point, patient = faults[np.argmin(np.abs(z[faults[:, 0]]))]
            where = self.in_words(rows[point], z[point])
            raise self.refusal(patient, f"is undefined for this row {where}", "a log or a power of a negative number")
        # Only a value too remote to matter overflows, or one that is refused as a whole when its peak is looked for.
        return np.where(is_lost, -np.inf, terms)

    def _summed_over_patients(self, term: SeparableTerm) -> tuple[Array, Array]:
        """For each row of the batch, the sum of the patients' factors: as a multiple of exp(shift), and that shift."""

        def of_part(part: slice) -> Array:
            rows = np.arange(self.size)[part]
            values, shape = self._values(rows), (len(rows), len(self.distinct.counts))
            coefficients = np.broadcast_to(evaluate(term.coefficient, values), shape)
            if term.offset == 0:
                return np.column_stack([coefficients @ self.distinct.counts, np.zeros(len(rows))])
            offsets = np.where(coefficients == 0, -np.inf, evaluate(term.offset, values))
            shifts = np.nan_to_num(offsets.max(1), neginf=0)
            return np.column_stack([coefficients * np.exp(offsets - shifts[:, None]) @ self.distinct.counts, shifts])

        multiples, shifts = self._in_parts(of_part, self.size).T
        return multiples, shifts

    @cached_property
    def _sums_of_separable(self) -> list[tuple[Array, Array]]:
        return list(map(self._summed_over_patients, self._separable))

    def _quick_totals(self, rows: Array, z: Array) -> Array:
        """The same as the sum of the `terms` where all goes well, and otherwise NaN."""
        totals = np.zeros(len(z))
        values = {**take(self.settings, rows), V: z}
        for term, (multiples, shifts) in zip(self._separable, self._sums_of_separable, strict=True):
            size = np.exp(shifts[rows] + evaluate(term.exponent, values)) * evaluate(term.factor, values)
            totals += np.where(multiples[rows] == 0, 0, multiples[rows] * size)
        if self.is_separable:
            return totals

        def of_part(part: slice) -> Array:
            return self._total(evaluate(self._rest, self._values(rows[part]) | {V: z[part, None]}), len(z[part]))

        return totals + self._in_parts(of_part, len(z))

    def __call__(self, rows: Array, z: Array) -> Array:
        """The log likelihood at flat points."""
        totals = self._quick_totals(rows, z)
        lost = np.flatnonzero(np.isnan(totals))
        if len(lost):
            rows, z = rows[lost], z[lost]
            totals[lost] = self._in_parts(lambda part: self.terms(rows[part], z[part]) @ self.distinct.counts, len(z))
        return np.where(np.isnan(totals), -np.inf, totals)

    def in_words(self, row: int, z: float) -> str:
        """Such as "where the parameter is 2 and k is 1.5"."""
        values = [f"the parameter is {to_natural(self.scale, np.float64(z)):.4g}"]
        values += [f"{datum_name(symbol)} is {x:.4g}" for symbol, x in take(self.settings, np.array(row)).items()]
        return f"where {listing(values, 'and')}"

    def refusal(self, patient: int, fault: str, cause: str) -> SpecError:
        """The error about one of the distinct rows."""
        position = self.distinct.first[patient]
        cells = (f"{column_name(symbol)} {column[position]:g}" for symbol, column in self.table.columns.items())
        message = (
            f"the density {fault}; the row has {listing(cells, 'and')}, so look there and at {self.at} for {cause}"
        )
        return refusal(self.table.places[position], message)

    def _sign_of(self, formula: sp.Expr) -> int:
        """Over every patient and every value of the settings."""
        values = evaluate(formula, self._values(np.arange(self.size)))
        if np.all(values >= 0):
            return 1
        return -1 if np.all(values <= 0) else 0

    @cached_property
    def is_concave(self) -> bool:
        return curvature(self.formula, self._sign_of).is_concave

    @property
    def is_smooth(self) -> bool:
        return not any(corner.has(V) for corner in self.formula.atoms(sp.Abs, sp.Min, sp.Max))

    def _bounds(self, formula: sp.Expr, rows: Array, low: Array, high: Array) -> Interval:
        """Of the sum of a formula over the patients, within each cell."""

        def of_part(part: slice) -> Array:
            known = {symbol: (value, value) for symbol, value in self._values(rows[part]).items()}
            ends = bounds_of(formula, known | {V: (low[part, None], high[part, None])})
            return np.column_stack([self._total(end, len(rows[part])) for end in ends])

        with suppress(AccuracyError):
            least, most = self._in_parts(of_part, len(rows)).T
            return least, most
        return _UNKNOWN

    def ceilings(self, cells: Cells) -> Array:
        """A value that the sum does not exceed in each cell, by its slope, or else by its curvature or its terms."""
        slope, bend = _derivatives(self.formula)
        lengths = cells.high - cells.low
        least, most = self._bounds(slope, cells.rows, cells.low, cells.high)
        # To peak inside, it must both rise from one end and fall to the other.
        excess = np.maximum(np.minimum(most, -least), 0) * lengths
        ceilings = np.array(cells.highest_end + excess)
        left = np.flatnonzero(~(excess <= UNSEEN) | np.isneginf(cells.highest_end))
        open_cells = cells.rows[left], cells.low[left], cells.high[left]
        above_chord = np.maximum(-self._bounds(bend, *open_cells)[0], 0) * lengths[left] ** 2 / 8
        from_ends = np.fmin(ceilings[left], cells.highest_end[left] + above_chord)
        # Nothing follows from ends at which the likelihood is 0.
        from_ends = np.where(np.isneginf(cells.highest_end[left]), np.nan, from_ends)
        ceilings[left] = np.fmin(from_ends, self._bounds(self.formula, *open_cells)[1])
        return ceilings
