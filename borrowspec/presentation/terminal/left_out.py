"""What `analyze --leave-out` adds to the terminal: each meta-analysis without each of its studies."""

from collections.abc import Iterator, Mapping

from borrowspec.inference.trial import Trial
from borrowspec.presentation.numbers import Numbers
from borrowspec.presentation.tables.history import left_out_table
from borrowspec.presentation.tables.table import Table
from borrowspec.presentation.terminal import console
from borrowspec.presentation.words.telling import AS_IT_IS, Telling, arm_telling
from borrowspec.results.priors import IntervalPrior, MetaAnalysisResult, NuisancePriorResult
from borrowspec.results.result import Result


def _meta_analyses(
    part: object, told: Telling, names: tuple[str, ...] = ()
) -> Iterator[tuple[str, MetaAnalysisResult, Telling]]:
    """Those anywhere in a result, each after the names of its arm or parameter, its interval and its component.

    Each comes with how its values are told: as an arm's parameter is, by `told`, unless they are of something else.
    """
    if isinstance(part, IntervalPrior | NuisancePriorResult):
        told = AS_IT_IS
    if isinstance(part, MetaAnalysisResult):
        yield ", ".join(filter(None, (*names, part.component))), part, told
    elif isinstance(part, Mapping):
        for name, inner in part.items():
            yield from _meta_analyses(inner, told, (*names, str(name)))
    elif isinstance(part, tuple):
        for number, inner in enumerate(part, 1):
            yield from _meta_analyses(
                inner, told, (*names, f"interval {number}") if isinstance(inner, IntervalPrior) else names
            )
    elif isinstance(part, Result):
        yield from _meta_analyses(tuple(vars(part).values()), told, names)


def show_left_out(model: Result, trial: Trial) -> None:
    """Of one model's result. A meta-analysis that several arms or groups share is shown once."""
    shown: list[Table] = []
    for where, result, told in _meta_analyses(model, arm_telling(trial.analysis)):
        table = left_out_table(result, trial.level, Numbers(), told)
        if table.rows and table not in shown:
            shown.append(table)
            console.show(table, "Prediction with each study left out" + (f" ({where})" if where else ""))
    if not shown:
        console.remark("No study can be left out: the results hold no meta-analysis of several studies.")
