"""From a file or a dict to trials that have passed every check."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, product
from os import PathLike
from pathlib import Path
from typing import Any

from borrowspec.errors import Location, Problem, SpecError, refusal
from borrowspec.expressions.environment import quiet
from borrowspec.inference.priors import Evaluator
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.inference.trial import Trial
from borrowspec.loading.checks import (
    collecting,
    design_problems,
    early_problems,
    simulation_problems,
    trial_problems,
    variant_problems,
)
from borrowspec.loading.protocols import (
    early_protocol_problems,
    protocol_problems,
    protocol_trial,
    protocol_variant_problems,
)
from borrowspec.loading.rules import outcome_problems, scenario_problems
from borrowspec.spec.document import YamlDocument, as_document, is_frame, read_document
from borrowspec.spec.plan import Analysis, Plan, Varied
from borrowspec.spec.resolve import add_data, resolve
from borrowspec.spec.schema.spec import SpecKeys

# Every load needs the validator, so it is built with the import and not on a first call.
SpecKeys.model_rebuild()

Source = str | PathLike[str] | Mapping[str, Any]

_SHORT_GRID = 50


@dataclass(frozen=True)
class Loaded:
    """A spec that has passed every check, with a trial for each of its models."""

    spec: Plan
    """Without real data. It holds all that the spec and its files said, so none of them is needed again."""
    plan: Plan
    main: Trial | ProtocolTrial
    alternatives: dict[str, Trial | ProtocolTrial]


def document_of(source: Source, name: str) -> YamlDocument:
    """The document in a file or a dict. `name` stands for a dict in messages."""
    if is_frame(source):
        message = "a data frame cannot stand here; for a table of patients, give {'patients': frame}"
        raise refusal(Location(name), message)
    return as_document(source, name) if isinstance(source, Mapping) else read_document(Path(source))


def path_of(source: Source | None) -> Path | None:
    """The absolute path of a source that is a file."""
    return None if source is None or isinstance(source, Mapping) else Path(source).absolute()


def _values_to_try(trial: Trial, varied: Varied) -> list[float]:
    """All the values of a short grid. Of a long one, the ends and a few between show whatever is wrong with it."""
    values = sorted(map(trial.value, varied.values))
    if len(values) <= _SHORT_GRID:
        return values
    return [*values[:3], values[len(values) // 2], values[-1]]


def _variants(plan: Plan, whole: Trial | ProtocolTrial) -> Iterator[tuple[dict[str, float], Location, bool]]:
    """Other values that the constants will take. A map gives its corners.

    Each comes with the line that asks for them, and with whether the scenarios are analysed there.
    """
    main = whole.first if isinstance(whole, ProtocolTrial) else whole
    for name, varied in plan.sensitivity.items():
        for value in _values_to_try(main, varied):
            yield {name: value}, varied.at, True
    if plan.sensitivity_map:
        axes = list(plan.sensitivity_map.values())
        grids = [_values_to_try(main, axis) for axis in axes]
        for corner in product(*((grid[0], grid[-1]) for grid in grids)):
            yield dict(zip(plan.sensitivity_map, corner, strict=True)), axes[0].at, True
    if plan.main.design and plan.main.design.solve:
        # Other specs are spared loading the designs.
        from borrowspec.design.solving.values import ends_of

        for solve in plan.main.design.solve.values():
            for end in ends_of(whole, solve):
                yield {solve.vary: end}, solve.at, False


def _problems_of_variants(plan: Plan, main: Trial | ProtocolTrial) -> list[Problem]:
    """For each line that varies a constant, the mistake at the first value that has one."""
    found: dict[Location, list[Problem]] = {}
    for values, at, judges_data in _variants(plan, main):
        if found.get(at):
            continue
        if isinstance(main, ProtocolTrial):
            found[at] = protocol_variant_problems(main, values, at, judges_data)
        else:
            found[at] = variant_problems(main, values, at, judges_data)
    return list(chain(*found.values()))


def _problems_of_data(trial: Trial) -> list[Problem]:
    """Those of the outcomes that may occur, or else of the scenarios, which would only repeat them."""
    return outcome_problems(trial) or scenario_problems(trial)


def _trial(analysis: Analysis, evaluator: Evaluator, problems: list[Problem]) -> Trial | ProtocolTrial | None:
    """The trial of an analysis, unless it cannot be built. Its mistakes are added to `problems`."""
    if analysis.protocol:
        whole = protocol_trial(analysis.protocol, evaluator, problems)
        if whole:
            problems += protocol_problems(whole)
        return whole
    trial = None
    with collecting(problems):
        trial = Trial(analysis, evaluator)
    if trial:
        problems += trial_problems(trial) or [*_problems_of_data(trial), *design_problems(trial)]
    return trial


@quiet
def load_checked(source: Source, overrides: Mapping[str, str], data: Source | None) -> Loaded:
    """Reads and checks a spec, with these values for its constants and any real data."""
    spec, problems = resolve(document_of(source, "spec"), overrides)
    return checked(spec, data, problems)


@quiet
def checked(spec: Plan, data: Source | None, known: Iterable[Problem] = ()) -> Loaded:
    """The trials of a resolved spec with these real data. Every mistake is raised, along with those already `known`."""
    plan = spec
    problems = list(known)
    if data is not None:
        plan, mistakes = add_data(spec, document_of(data, "data"), plan_is_sound=not problems)
        problems += mistakes
    for analysis in (plan.main, *plan.alternatives.values()):
        problems += early_protocol_problems(analysis.protocol) if analysis.protocol else early_problems(analysis)
    if problems:
        raise SpecError(problems)
    evaluator = Evaluator()
    main = _trial(plan.main, evaluator, problems)
    alternatives = {name: _trial(analysis, evaluator, problems) for name, analysis in plan.alternatives.items()}
    if main and not problems:
        problems += _problems_of_variants(plan, main)
        problems += simulation_problems(plan.main.design, [main, *filter(None, alternatives.values())])
    if problems or main is None:
        raise SpecError(problems)
    return Loaded(spec, plan, main, {name: trial for name, trial in alternatives.items() if trial})
