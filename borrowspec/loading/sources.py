"""From a file or a dict to trials that have passed every check."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any

from borrowspec.errors import Location, Problem, SpecError, refusal
from borrowspec.expressions.arrays import quiet
from borrowspec.inference.trial import Trial
from borrowspec.loading.checks import early_problems, trial_problems, variant_problems
from borrowspec.spec.document import Document, as_document, is_frame, read_document
from borrowspec.spec.plan import Analysis, Plan
from borrowspec.spec.resolve import add_data, resolve
from borrowspec.spec.schema.spec import SpecKeys

# Every load needs the validator, so it is built with the import and not on a first call.
SpecKeys.model_rebuild()

Source = str | PathLike[str] | Mapping[str, Any]


@dataclass(frozen=True)
class Loaded:
    spec: Plan
    """Without real data. It holds all that the spec and its files said, so none of them is needed again."""
    plan: Plan
    main: Trial
    alternatives: dict[str, Trial]


def document_of(source: Source, name: str) -> Document:
    if is_frame(source):
        raise refusal(
            Location(name), "a data frame cannot stand here; for a table of patients, give {'patients': frame}"
        )
    return as_document(source, name) if isinstance(source, Mapping) else read_document(Path(source))


def path_of(source: Source | None) -> Path | None:
    """The absolute path of a source that is a file."""
    return None if source is None or isinstance(source, Mapping) else Path(source).absolute()


def _variants(plan: Plan, main: Trial) -> list[tuple[dict[str, float], Location]]:
    """The other values that constants will take. The ends and a few between show whatever is wrong with a range."""
    variants = []
    for axes in [*({name: axis} for name, axis in plan.sensitivity.items()), plan.sensitivity_map]:
        grids = [sorted(map(main.value, axis.values)) for axis in axes.values()]
        chosen = [
            grid if len(grid) * len(axes) <= 50 else [*grid[:3], grid[len(grid) // 2], grid[-1]] for grid in grids
        ]
        chosen = [[grid[0], grid[-1]] for grid in grids] if len(axes) > 1 else chosen
        variants += [
            (dict(zip(axes, point, strict=True)), next(iter(axes.values())).at) for point in product(*chosen) if axes
        ]
    for solve in plan.main.design.solve.values() if plan.main.design else ():
        variants += [({solve.vary: main.value(end)}, solve.at) for end in solve.within]
    return variants


def _trial(analysis: Analysis, problems: list[Problem]) -> Trial | None:
    try:
        trial = Trial(analysis)
    except SpecError as error:
        problems += error.problems
        return None
    problems += trial_problems(trial)
    return trial


@quiet
def load_checked(source: Source, overrides: Mapping[str, str], data: Source | None) -> Loaded:
    spec, problems = resolve(document_of(source, "spec"), overrides)
    return checked(spec, data, problems)


@quiet
def checked(spec: Plan, data: Source | None, known: Iterable[Problem] = ()) -> Loaded:
    """The trials of a resolved spec with these real data. Every mistake is raised, along with those already `known`."""
    plan, problems = spec, list(known)
    if data is not None:
        plan, mistakes = add_data(spec, document_of(data, "data"), plan_is_sound=not problems)
        problems += mistakes
    for analysis in (plan.main, *plan.alternatives.values()):
        problems += early_problems(analysis)
    if problems:
        raise SpecError(problems)
    main, alternatives = (
        _trial(plan.main, problems),
        {name: _trial(own, problems) for name, own in plan.alternatives.items()},
    )
    if main and not problems:
        failed = {
            at: found for values, at in reversed(_variants(plan, main)) if (found := variant_problems(main, values, at))
        }
        problems += [problem for found in failed.values() for problem in found]
    if problems or main is None:
        raise SpecError(problems)
    return Loaded(spec, plan, main, {name: trial for name, trial in alternatives.items() if trial})
