"""Results as tidy pandas frames, whose columns have the names of the JSON and all its digits."""

from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from typing import Any

from borrowspec.presentation.numbers import Number
from borrowspec.presentation.tables.table import Table
from borrowspec.results.serialise import Json

Row = dict[str, Any]

_MAIN = "main model"
_SUBSTUDIES = {"comparisons": "comparison", "groups": "group"}


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _columns(name: str, values: list[Any]) -> dict[str, tuple[list[Any], str | None]]:
    """One column with its dtype; or two, where numbers stand among other values, which then go to NAME_text."""
    present = [value for value in values if value is not None]
    if all(map(_is_number, present)):
        return {name: (values, "float64")}
    if all(isinstance(value, bool) for value in present):
        return {name: (values, "boolean" if None in values else "bool")}
    texts = [None if value is None or _is_number(value) else str(value) for value in values]
    if not any(map(_is_number, present)):
        return {name: (texts, None)}
    numbers = [value if _is_number(value) else None for value in values]
    return {name: (numbers, "float64"), f"{name}_text": (texts, None)}


def frame_of(rows: Sequence[Row], labels: Sequence[str] = ()) -> Any:
    """A column for each key that some row has, after the `labels`, which are text and are there even without rows."""
    try:
        pandas = import_module("pandas")
    except ImportError:
        raise ImportError("to_frame() needs pandas; install it with 'pip install pandas', or use to_dict()") from None
    series = {name: pandas.Series([row.get(name) for row in rows], dtype=None if rows else object) for name in labels}
    for key in dict.fromkeys(key for row in rows for key in row if key not in labels):
        for name, (values, dtype) in _columns(key, [row.get(key) for row in rows]).items():
            series[name] = pandas.Series(values, dtype=dtype)
    return pandas.DataFrame(series)


def table_frame(table: Table) -> Any:
    """With each number as it was before rounding. The first column names the rows."""
    values = [[cell.value if isinstance(cell, Number) else cell or None for cell in row] for row in table.rows]
    return frame_of([dict(zip(table.header, row, strict=True)) for row in values], table.header[:1])


def _leaves(content: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each value with its path, as in "posterior.mean". Diagnostics and workings are left to the JSON."""
    if isinstance(content, Mapping | list):
        entries = content.items() if isinstance(content, Mapping) else enumerate(content)
        for key, value in entries:
            if key not in ("diagnostics", "workings") or _is_number(value):
                yield from _leaves(value, f"{path}.{key}" if path else str(key))
    else:
        yield path, content


def _scenario_rows(result: Json) -> Iterator[Row]:
    """One row; or one for each comparison or group, with that arm's own results and what all of them share."""
    key = next((key for key in _SUBSTUDIES if key in result), None)
    shared = {name: value for name, value in result.items() if name not in (key, "arms")}
    arms = result.get("arms", {})
    if key is None:
        yield dict(_leaves({**shared, "arms": arms}))
        return
    for name, own in result[key].items():
        pair = {"treatment": arms[name], "control": arms["control"]} if arms else {}
        yield {_SUBSTUDIES[key]: name, **dict(_leaves({**own, "arms": pair, "trial": shared}))}


def analysis_frame(content: Json) -> Any:
    """From the JSON of `analyze`: a row for each scenario under the main model and under each alternative."""
    rows = []
    for analysis, model in [(_MAIN, content), *content["alternatives"].items()]:
        for scenario, result in model["results"].items():
            rows += [{"analysis": analysis, "scenario": scenario, **row} for row in _scenario_rows(result)]
    return frame_of(rows, ["analysis", "scenario"])


def audit_frame(content: Json) -> Any:
    """From the JSON of `audit`: a row for each number that was recomputed or left unchecked, and for each claim."""
    layers = ("recomputed", "not_checked", "claims")
    rows = [{"layer": layer, **dict(_leaves(entry))} for layer in layers for entry in content[layer]]
    return frame_of(rows, ["layer", "quantity", "verdict"])


def diff_frame(content: Json) -> Any:
    """From the JSON of `diff`: a row for each value that was compared."""
    return frame_of(content["effects"], ["alternative", "section", "subject", "quantity"])
