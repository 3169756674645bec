"""Resolves a whole spec into a plan: the main analysis, and each alternative as an analysis of its own."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from borrowspec.errors import Location, Problem, SpecError, refusal, suggestion
from borrowspec.spec import approvals
from borrowspec.spec.analyses import Resolver
from borrowspec.spec.design import resolve_sensitivity
from borrowspec.spec.document import Entries, Text, YamlDocument, as_document, placed
from borrowspec.spec.files import snapshot
from borrowspec.spec.fingerprint import fingerprint
from borrowspec.spec.observations import resolve_scenario
from borrowspec.spec.plan import Analysis, Plan
from borrowspec.spec.protocols.names import is_protocol, roster_of, spell_out_groups
from borrowspec.spec.protocols.resolve import ProtocolResolver, with_observed
from borrowspec.spec.protocols.sharing import check_varied
from borrowspec.spec.schema.base import validate
from borrowspec.spec.schema.data import DataKeys
from borrowspec.spec.schema.protocols import ProtocolDataKeys, ProtocolSpecKeys, SubstudyDataKeys
from borrowspec.spec.schema.spec import AlternativeKeys, SpecKeys
from borrowspec.spec.scope import Ledger, Meaning, Scope, Workspace
from borrowspec.spec.substudy import Roster
from borrowspec.spec.tables.reading import Reading

MAX_ALTERNATIVES, MAX_SCENARIOS = 30, 500


def _override(document: YamlDocument, overrides: Mapping[str, str], problems: list[Problem]) -> None:
    """Puts the values of `--set` in place of the document's constants."""
    constants = document.root.get(Text("constants")) if isinstance(document.root, Entries) else None
    constants = constants if isinstance(constants, Entries) else Entries()
    for name, value in overrides.items():
        at = Location(f"--set {name}={value}")
        if name in constants:
            constants[Text(name)] = placed(Text(value), at)
        else:
            problems.append(Problem(at, f"'{name}' is no constant of the spec; {suggestion(name, constants)}"))


def _change_design(document: YamlDocument, changes: Mapping[str, Any]) -> None:
    """Puts these values in place of the document's under `design`. A mistake in one is located by its key."""
    at = Location("design()")
    design = document.root.setdefault(placed(Text("design"), at), placed(Entries(), at))
    for key, value in changes.items():
        design.pop(key, None)
        design[placed(Text(key), Location(key))] = as_document(value, key).root


def _resolver(
    spec: SpecKeys, changes: AlternativeKeys, ledger: Ledger, folder: Path, roster: Roster | None
) -> Resolver | ProtocolResolver:
    if isinstance(spec, ProtocolSpecKeys) and roster:
        return ProtocolResolver(spec, changes, ledger, folder, roster)
    return Resolver(spec, changes, ledger, folder)


def _alternatives(spec: SpecKeys, main: Resolver | ProtocolResolver, main_analysis: Analysis) -> dict[str, Analysis]:
    """The analysis of each alternative that has no mistake of shape."""
    alternatives = {}
    for name, changes in (spec.alternatives or {}).items():
        if changes.broken:
            continue
        if not changes.given("constants", "hyperparameters", "likelihood", "prior", "arms"):
            main.scope.refuse(changes.at, f"the alternative '{name}' changes nothing; give it a change, or remove it")
        roster = main_analysis.protocol.roster if main_analysis.protocol else None
        resolver = _resolver(spec, changes, main.scope.workspace.ledger, main.scope.folder, roster)
        alternatives[name] = resolver.analysis(main_analysis)
    return alternatives


def _refuse_data(document: YamlDocument) -> None:
    root = document.root if isinstance(document.root, Entries) else Entries()
    keys = set(root) - {"borrowspec"}
    # The data of an arm or a group stand under its own name.
    named = {key for key in keys if isinstance(root[key], Entries) and root[key].keys() & SubstudyDataKeys.known()}
    if keys and keys - named.difference(SpecKeys.known()) <= set(DataKeys.known()):
        raise refusal(document.at, "this file holds data, not a spec; name the spec, and give this one with --data")


def _check_counts(spec: SpecKeys) -> None:
    for key, limit in (("alternatives", MAX_ALTERNATIVES), ("scenarios", MAX_SCENARIOS)):
        if len(getattr(spec, key) or {}) > limit:
            raise refusal(spec.line_of(key), f"too many {key}: the limit is {limit}; split the spec")


def _unused(ledger: Ledger, text: str) -> list[Problem]:
    """The names that nothing uses.

    Where a mistake kept some part from being read, a name is surely unused only if the file has it just once.
    """
    words = Counter(re.findall(r"\w+", text))
    problems = []
    for (at, name), kind in ledger.declared.items():
        is_sure = not ledger.incomplete or (words[name] == 1 and kind != "column" and not ledger.misnamed)
        if is_sure and (at, name) not in ledger.used:
            problems.append(Problem(at, f"nothing uses the {kind} '{name}'; use it, or remove it"))
    return problems


def _files_read(ledger: Ledger) -> tuple[str, ...]:
    """As absolute paths, which name the same files after a change of working directory."""
    return tuple(str(snapshot().absolute(path)) for path in ledger.files)


def _tables_read(ledger: Ledger) -> tuple[Reading, ...]:
    return tuple(dict.fromkeys(table.reading for table in ledger.tables.values() if table))


def resolve(
    document: YamlDocument, overrides: Mapping[str, str], design: Mapping[str, Any] | None = None
) -> tuple[Plan, list[Problem]]:
    """The plan, and the mistakes that show without computing. With any, the plan serves only to find more.

    `design` has keys to stand in place of those of a spec that is known to be sound.
    """
    _refuse_data(document)
    ledger = Ledger()
    _override(document, overrides, ledger.problems)
    if design:
        _change_design(document, design)
    spell_out_groups(document)
    spec = validate(ProtocolSpecKeys if is_protocol(document) else SpecKeys, document, ledger.problems)
    roster = roster_of(spec, ledger.problems) if isinstance(spec, ProtocolSpecKeys) else None
    # The keys that are replaced go unread, and a constant may serve those alone.
    ledger.incomplete = bool(ledger.problems or design)
    _check_counts(spec)
    main = _resolver(spec, spec, ledger, document.folder, roster)
    analysis = main.analysis()
    used = [symbol.name for symbol in analysis.constants]
    sensitivity = resolve_sensitivity(main.scope, spec, "sensitivity", used)
    sensitivity_map = resolve_sensitivity(main.scope, spec, "sensitivity_map", used)
    alternatives = _alternatives(spec, main, analysis)
    analysis = main.finished(analysis)
    if analysis.protocol:
        check_varied(main.scope, spec, analysis.protocol, sensitivity, overrides)
    if spec.futility and not spec.success:
        main.scope.refuse(spec.line_of("futility"), "'futility' needs 'success' beside it; add that")
    signatories, history = approvals.approvals_of(spec, ledger.problems)
    problems = ledger.problems + ([] if design else _unused(ledger, document.text))
    content = {} if problems else spec.model_dump(exclude_defaults=True, exclude={"borrowspec"})
    study = {}
    if spec.study and not spec.study.broken:
        study = spec.study.model_dump(exclude_none=True, exclude=set(approvals.KEYS))
    plan = Plan(
        main=analysis,
        alternatives=alternatives,
        sensitivity=sensitivity,
        sensitivity_map=sensitivity_map,
        fingerprint=fingerprint(approvals.without_approvals(content), ledger.contents),
        study=study,
        text=document.text,
        overrides=dict(overrides),
        files=_files_read(ledger),
        tables=_tables_read(ledger),
        signatories=signatories,
        history=history,
    )
    return plan, problems


def _with_observed(analysis: Analysis, observed: DataKeys | ProtocolDataKeys, scope: Scope, real: bool) -> Analysis:
    """The analysis with one more scenario, `observed`."""
    scope = replace(scope, workspace=Workspace(scope.workspace.ledger, []))
    if real and "observed" in analysis.scenarios:
        scope.refuse(analysis.scenarios["observed"].at, "'observed' names the real data; rename this scenario")
    if isinstance(observed, ProtocolDataKeys):
        assert analysis.protocol is not None
        return with_observed(analysis.protocol, observed, scope, real)
    if not analysis.arms:
        return analysis
    scenario = resolve_scenario(scope, observed, [arm.sampling for arm in analysis.arms], analysis.looks, real)
    return replace(
        analysis,
        scenarios={**analysis.scenarios, "observed": scenario},
        requirements=(*analysis.requirements, *scope.workspace.requirements),
    )


def add_data(
    plan: Plan, data: YamlDocument, plan_is_sound: bool, hypothetical: Mapping[str, Meaning] | None = None
) -> tuple[Plan, list[Problem]]:
    """The plan with the real data in each analysis, and their mistakes. No file of the spec is read again.

    Data can use none of the spec's names. `hypothetical` ones can use these, and have the planned sizes by default.
    """
    ledger = Ledger(incomplete=not plan_is_sound)
    keys: type[DataKeys | ProtocolDataKeys] = ProtocolDataKeys if plan.main.protocol else DataKeys
    try:
        observed = validate(keys, data, ledger.problems)
    except SpecError as error:
        return plan, error.problems
    ledger.incomplete |= bool(ledger.problems)
    scope, real = Scope(Workspace(ledger, []), hypothetical or {}, data.folder, is_fixed=True), hypothetical is None
    main = _with_observed(plan.main, observed, scope, real)
    alternatives = {name: _with_observed(other, observed, scope, real) for name, other in plan.alternatives.items()}
    data_files = tuple(file for file in _files_read(ledger) if file not in plan.files)
    files = (*plan.files, *data_files)
    problems = ledger.problems + _unused(ledger, data.text)
    tables = tuple(dict.fromkeys((*plan.tables, *_tables_read(ledger))))
    plan = replace(plan, main=main, alternatives=alternatives, files=files, data_files=data_files, tables=tables)
    return plan, problems
