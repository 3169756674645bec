"""Whether the rows of a meta-regression bound everything that has a flat prior."""

import numpy as np

from borrowspec.errors import listing
from borrowspec.expressions.arrays import Array
from borrowspec.inference.meta_analysis.regression.model import MetaRegression

_COLLINEAR = 1e-9
"""Columns of unit length are collinear if a combination of them is shorter than this."""


def _unseen(matrix: Array) -> Array:
    """As columns, a basis of the vectors that the matrix takes to zero."""
    padded = np.vstack([matrix, np.zeros((matrix.shape[1],) * 2)])
    _, sizes, vectors = np.linalg.svd(padded, full_matrices=False)
    return np.asarray(vectors[sizes < _COLLINEAR].T)


def _escape(rising: Array) -> Array | None:
    """A vector whose product with no row of the matrix is negative, and with some row is positive, if there is one."""
    from scipy.optimize import linprog

    found = linprog(-rising.sum(0), A_ub=-rising, b_ub=np.zeros(len(rising)), bounds=(-1, 1))
    return np.asarray(found.x) if found.fun < -1e-7 else None


def _named(model: MetaRegression, flat: Array, sizes: Array) -> list[str]:
    names = np.array(["mean", *model.coefficient_names])[flat]
    return [f"'{name}'" for name in names[sizes > 1e-7 * sizes.max()]]


def why_improper(model: MetaRegression) -> str | None:
    """Words for the flat priors that leave the posterior improper; None if there are none."""
    flat = np.isinf(model.prior_sds)
    if not flat.any():
        return None
    # With a flat mean, a covariate's distance from 0 is immaterial.
    columns = (model.design if flat[0] else np.column_stack([model.design[:, 0], model.covariates]))[:, flat]
    lengths = np.linalg.norm(columns, axis=0)
    columns = columns / np.where(lengths > 0, lengths, 1)

    rows = model.rows
    centres = rows.focus.centre[:, None]
    below, above = rows.log(np.arange(rows.size)[:, None], centres + np.array([-30.0, 30.0])).value.T
    sides = np.where(rows.two_sided_rows, 0, np.sign(above - below))
    unseen = _unseen(columns[rows.two_sided_rows | (sides != 0)])
    if unseen.size:
        names = _named(model, flat, np.abs(unseen).max(1))
        if len(names) == 1:
            cause = f"{names[0]} does not vary among the rows, so its flat prior stays improper"
            return f"{cause}; give it a normal prior, or drop it"
        cause = f"{listing(names, 'and')} are collinear in the rows, so their flat priors stay improper"
        return f"{cause}; give them normal priors, or drop a covariate"

    free = _unseen(columns[rows.two_sided_rows])
    escape = _escape(sides[:, None] * columns @ free) if free.size else None
    if escape is None:
        return None
    moved = np.abs(columns @ free @ escape) > 1e-7
    studies = list(dict.fromkeys(f"'{name}'" for name, is_moved in zip(model.names, moved, strict=True) if is_moved))
    studies = studies if len(studies) <= 4 else [*studies[:3], "others"]
    names = _named(model, flat, np.abs(free @ escape))
    # The mean of centred covariates moves along with any coefficient.
    subject = listing([name for name in names if name != "'mean'"] or names, "and")
    events = rows.likelihood.words.outcome[1]
    counts = f"no {events}, or nothing else" if rows.likelihood.outcomes.is_bounded else f"no {events}"
    cause = f"the only rows that bear on {subject} (of {listing(studies, 'and')}) have {counts}"
    return f"{cause}, so a flat prior leaves the posterior improper; give {subject} a normal prior"
