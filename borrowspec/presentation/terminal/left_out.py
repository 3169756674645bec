"""What `analyze --leave-out` adds to the terminal: each meta-analysis without each of its studies."""

from collections.abc import Iterator, Mapping

from borrowspec.presentation.numbers import Numbers
from borrowspec.presentation.tables.history import left_out_table
from borrowspec.presentation.tables.table import Table
from borrowspec.presentation.terminal import console
from borrowspec.results.priors import IntervalPrior, MetaAnalysisResult
from borrowspec.results.result import Result


def _meta_analyses(part: object, names: tuple[str, ...] = ()) -> Iterator[tuple[str, MetaAnalysisResult]]:
    """Those anywhere in a result, each after the names of its arm or parameter, its interval and its component."""
    if isinstance(part, MetaAnalysisResult):
        yield ", ".join(filter(None, (*names, part.component))), part
    elif isinstance(part, Mapping):
        for name, inner in part.items():
            yield from _meta_analyses(inner, (*names, str(name)))
    elif isinstance(part, tuple):
        for number, inner in enumerate(part, 1):
            yield from _meta_analyses(
                inner, (*names, f"interval {number}") if isinstance(inner, IntervalPrior) else names
            )
    elif isinstance(part, Result):
        yield from _meta_analyses(tuple(vars(part).values()), names)


def show_left_out(model: Result, level: float) -> None:
    """Of one model's result. A meta-analysis that several arms or groups share is shown once."""
    shown: list[Table] = []
    for where, result in _meta_analyses(model):
        table = left_out_table(result, level, Numbers())
        if table.rows and table not in shown:
            shown.append(table)
            console.show(table, "Prediction with each study left out" + (f" ({where})" if where else ""))
    if not shown:
        console.remark("No study can be left out: the results hold no meta-analysis of several studies.")
