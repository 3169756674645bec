"""The numbers of a table's rows as floats, each with its rounding, for the search for pooled rows."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from statistics import NormalDist

from borrowspec.expressions.parser import Tree
from borrowspec.spec.tables.studies.chance import Figure
from borrowspec.spec.tables.studies.columns import StudyColumns
from borrowspec.spec.tables.studies.pooled import Figures
from borrowspec.spec.tables.text.numbers import rounding_of
from borrowspec.spec.tables.text.vocabulary import Naming, namings


def _logged(figure: Figure) -> Figure:
    return Figure(math.log(figure.value), figure.rounding / figure.value)


def _error(row: Mapping[str, Figure]) -> Figure | None:
    """The standard error, in whichever way the row gives it."""
    if "variance" in row:
        error = math.sqrt(row["variance"].value)
        return Figure(error, row["variance"].rounding / (2 * error))
    if "ci_lower" in row:
        low, high = (_logged(row[end]) if "ratio" in row else row[end] for end in ("ci_lower", "ci_upper"))
        level = row["ci_level"].value if "ci_level" in row else 0.95
        if not 1e-9 < level < 1 - 1e-9:
            return None
        width = -2 * NormalDist().inv_cdf((1 - level) / 2)
        return Figure((high.value - low.value) / width, (high.rounding + low.rounding) / width)
    if "sd" in row and "n" in row:
        root = math.sqrt(row["n"].value)
        return Figure(row["sd"].value / root, row["sd"].rounding / root)
    return row.get("se")


def _totals(row: Mapping[str, Figure], keys: Sequence[str], columns: StudyColumns) -> dict[str, Figure]:
    """The row's figures under those of the keys that it has. A whole number is exact."""
    present = [key for key in keys if key in row]
    return {key: Figure(row[key].value, 0) if columns.domains[key].whole else row[key] for key in present}


def _figures(line: int, naming: Naming, row: Mapping[str, Figure], columns: StudyColumns) -> Figures:
    amounts = _totals(row, columns.amounts, columns)
    counts = _totals(row, columns.counts, columns)
    estimate = _logged(row["ratio"]) if "ratio" in row else row.get("estimate")
    if estimate is not None:
        return Figures(line, naming, amounts, counts, dict.fromkeys(amounts, estimate), estimate, _error(row))
    means = {key.replace("estimate", "n"): figure for key, figure in row.items() if key.endswith("_estimate")}
    return Figures(line, naming, amounts, counts, means)


def figures_of(
    rows: Mapping[int, Mapping[str, Tree]], labels: Mapping[int, str], columns: StudyColumns
) -> list[Figures]:
    """Of the rows, by line, whose numbers are all plain. A column is rounded as its longest number is."""
    plain = {}
    for line, typed in rows.items():
        fractions = {key: number for key, number in typed.items() if isinstance(number, Fraction)}
        if fractions and len(fractions) == len(typed):
            plain[line] = fractions
    roundings: dict[str, float] = {}
    for row in plain.values():
        for key, number in row.items():
            roundings[key] = min(roundings.get(key, math.inf), rounding_of(number))
    naming = dict(zip(labels, namings(list(labels.values())), strict=True))
    figures = []
    for line, row in plain.items():
        rounded = {key: Figure(float(number), roundings[key]) for key, number in row.items()}
        figures.append(_figures(line, naming[line], rounded, columns))
    return figures
