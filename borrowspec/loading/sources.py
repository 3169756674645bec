"""From a file or a dict to trials that have passed every check."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain, product
from typing import Any

from borrowspec.errors import Location, Problem, SpecError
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
from borrowspec.loading.origins import Origin
from borrowspec.loading.protocols import (
    early_protocol_problems,
    protocol_problems,
    protocol_trial,
    protocol_variant_problems,
)
from borrowspec.loading.rules import outcome_problems, scenario_problems
from borrowspec.spec.document import as_content, as_document
from borrowspec.spec.plan import Analysis, Plan, Varied
from borrowspec.spec.resolve import add_data, resolve
from borrowspec.spec.schema.data import DataKeys
from borrowspec.spec.schema.spec import SpecKeys

# Every load needs the validator, so it is built with the import and not on a first call.
# That of data is a part of it. Built first, it serves both and adds no time.
DataKeys.model_rebuild()
SpecKeys.model_rebuild()

_SHORT_GRID = 50


@dataclass(frozen=True)
class Loaded:
    """A spec that has passed every check, with a trial for each of its models."""

    origin: Origin
    spec: Plan
    """Without real data. It holds all that the spec and its files said, so none of them is needed again."""
    plan: Plan
    main: Trial | ProtocolTrial
    alternatives: dict[str, Trial | ProtocolTrial]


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


def _resolved(origin: Origin) -> tuple[Plan, list[Problem]]:
    with origin.spec.opened("spec") as document:
        return resolve(document, origin.overrides, origin.design)


@quiet
def load_checked(origin: Origin) -> Loaded:
    """Reads and checks a spec, with its values for constants and any real data."""
    return checked(origin, *_resolved(origin))


def _with_arms_of(known: Analysis, analysis: Analysis) -> Analysis:
    """The analysis with the equal arms that an earlier reading gave. An evaluator knows studies by their identity."""
    if analysis.protocol and known.protocol:
        earlier = known.protocol.substudies
        substudies = {name: _with_arms_of(earlier[name], own) for name, own in analysis.protocol.substudies.items()}
        return replace(analysis.protocol, substudies=substudies).as_analysis()
    return replace(analysis, arms=known.arms)


@quiet
def with_design(loaded: Loaded, changes: Mapping[str, Any]) -> Loaded:
    """The same spec with other values under these keys of `design`. It shares the meta-analyses that are computed."""
    design = {key: as_content(as_document(value, key, has_null=False).root) for key, value in changes.items()}
    origin = replace(loaded.origin, data=None, design=design)
    spec, problems = _resolved(origin)
    if not problems:
        known = loaded.spec
        others = {name: _with_arms_of(known.alternatives[name], other) for name, other in spec.alternatives.items()}
        spec = replace(spec, main=_with_arms_of(known.main, spec.main), alternatives=others)
    return checked(origin, spec, problems, loaded.main.evaluator)


@quiet
def checked(origin: Origin, spec: Plan, known: Iterable[Problem] = (), evaluator: Evaluator | None = None) -> Loaded:
    """The trials of a resolved spec with the origin's data. Every mistake is raised, with those already `known`."""
    plan = spec
    problems = list(known)
    if origin.data:
        with origin.data.opened("data") as document:
            plan, mistakes = add_data(spec, document, plan_is_sound=not problems)
        problems += mistakes
    for analysis in (plan.main, *plan.alternatives.values()):
        problems += early_protocol_problems(analysis.protocol) if analysis.protocol else early_problems(analysis)
    if problems:
        raise SpecError(problems)
    evaluator = evaluator or Evaluator()
    main = _trial(plan.main, evaluator, problems)
    alternatives = {name: _trial(analysis, evaluator, problems) for name, analysis in plan.alternatives.items()}
    if main and not problems:
        problems += _problems_of_variants(plan, main)
        problems += simulation_problems(plan.main.design, [main, *filter(None, alternatives.values())])
    if problems or main is None:
        raise SpecError(problems)
    return Loaded(origin, spec, plan, main, {name: trial for name, trial in alternatives.items() if trial})
