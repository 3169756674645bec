"""A table of estimates, whose rows may each give the estimate and its error in one of several ways."""

from collections.abc import Mapping, Sequence
from itertools import chain

from borrowspec.errors import listing
from borrowspec.expressions.domains import POSITIVE, Domain
from borrowspec.spec.tables.rows.table import InputTable, Record
from borrowspec.spec.tables.rows.unread import Unread, check_level_in_header
from borrowspec.spec.tables.text.cells import header_key

_Ways = Sequence[tuple[str, ...]]
_CENTRES: _Ways = (("estimate",), ("ratio",))
_ERRORS: _Ways = (("se",), ("variance",), ("ci_lower", "ci_upper"), ("sd",))


def settle_columns(table: InputTable, has_sd: bool) -> None:
    """Drops the columns that were found by a misleading name, and raises if a needed one is lacking.

    `has_sd` is whether the likelihood gives a patient's sd, so that `n` alone will do.
    """
    columns = table.columns
    named = table.request.columns
    # Beside a ratio, `mean` is the mean of something else.
    if "ratio" in columns and "estimate" in columns.keys() - named and header_key(table.title("estimate")) == "mean":
        del columns["estimate"]
    # Beside `Ne` or `Me`, `Se` is the experimental arm's standard deviation.
    if "se" in columns.keys() - named and {"ne", "me"} & set(map(header_key, table.titles)):
        del columns["se"]
    advice = "add it, or name the one that holds it with 'columns: {NAME: HEADER}'"
    lacking = _lacking(set(columns), has_sd)
    for names in lacking:
        table.refuse_row(table.header.line, f"there is no column {names}; {advice}")
    if lacking:
        raise table.failure()


def _lacking(found: set[str], has_sd: bool) -> list[str]:
    """The columns that a table with these keys still needs, in words that follow "there is no column"."""
    lacking = [] if found & {"estimate", "ratio"} else ["'estimate' or 'ratio'"]
    has_error = bool(found & {"se", "variance", "ci_lower"})
    if len(found & {"ci_lower", "ci_upper"}) == 1:
        lacking.append("'ci_upper'" if "ci_lower" in found else "'ci_lower'")
    elif not has_error and "sd" in found and "n" not in found:
        lacking.append("'n' to go with 'sd'")
    elif not has_error and "sd" not in found and not (has_sd and "n" in found):
        by_size = "'n'" if has_sd else "both 'sd' and 'n'"
        lacking.append(f"'se' or 'variance', nor 'ci_lower' and 'ci_upper', nor {by_size}")
    return lacking


def _one_of(table: InputTable, record: Record, ways: _Ways) -> tuple[str, ...]:
    """The columns that this row uses, of several that would each do. Naming one in `columns` settles it."""
    present = [way for way in ways if way[0] in table.columns]
    filled = [way for way in present if not all(table.is_blank(record, key) for key in way)]
    filled = [way for way in filled if table.request.columns.keys() & way] or filled
    if len(filled) > 1:
        first, *others = (way[0] for way in filled)
        rivals = listing((f"'{table.title(key)}'" for key in others), "and")
        advice = f"keep one, or choose it with 'columns: {{{first}: {table.title(first)}}}'"
        table.refuse(record.line, first, f"and {rivals} give the same thing twice; {advice}")
    return next(iter(filled or present), ())


def row_columns(table: InputTable, record: Record, columns: Mapping[str, Domain]) -> dict[str, Domain]:
    """The keys that this row is read by, with the values that each may take."""
    error = _one_of(table, record, _ERRORS)
    keys = [*_one_of(table, record, _CENTRES), *error]
    if "n" in table.columns and (error in ((), ("sd",)) or not table.is_blank(record, "n")):
        keys.append("n")
    if "ci_lower" in error and "ci_level" in table.columns:
        keys.append("ci_level")
    on_ratio = ("ci_lower", "ci_upper") if "ratio" in keys else ()
    return {key: POSITIVE if key in on_ratio else columns[key] for key in keys}


def _names_n_as_itself(table: InputTable) -> bool:
    return "n" in table.request.columns and header_key(table.title("n")) == "n"


def check_unread(table: InputTable, unread: Unread, keys: Sequence[str]) -> None:
    """Refuses a column that seems to give the error or the level otherwise than the `keys` that were read."""
    errors = [key for key in chain(*_ERRORS) if key in keys]
    # Any table may need its `n` renamed. Only `n: n` can have been written to choose it.
    is_settled = table.request.columns.keys() & set(errors) or (not errors and _names_n_as_itself(table))
    if not is_settled:
        unread.check_errors(next(iter(errors), None))
    if "ci_lower" in keys and "ci_level" not in keys:
        unread.check_level()
        check_level_in_header(table)
