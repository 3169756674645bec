"""Which arms or groups a spec has, and whether their names can serve."""

from borrowspec.errors import Problem, SpecError, nearest, refusal, suggestion
from borrowspec.likelihoods.groups import ARMS
from borrowspec.spec.document import LONGEST_SHOWN, Entries, Items, Text, YamlDocument, placed, shortened
from borrowspec.spec.questions import parameter_name
from borrowspec.spec.schema.looks import SizeStepsKeys
from borrowspec.spec.schema.protocols import ProtocolDataKeys
from borrowspec.spec.schema.spec import SpecKeys
from borrowspec.spec.substudy import CONTROL, Roster
from borrowspec.spec.tables.text.cells import comparable

MAX_ARMS, MAX_GROUPS = 20, 200
"""The control is not counted among the arms."""


def is_protocol(document: YamlDocument) -> bool:
    """Whether the spec has groups, or a control with any other arms than just `treatment`."""
    root = document.root
    if not isinstance(root, Entries):
        return False
    arms = root.get(Text("arms"))
    has_groups = any(key not in SpecKeys.known() and nearest(key[:LONGEST_SHOWN], ["groups"]) for key in root)
    if has_groups or "groups" in root:
        return True
    if not isinstance(arms, Entries) or arms.keys() <= set(ARMS):
        return False
    # Beside `treatment` alone, another name is most likely a misspelt control.
    return CONTROL in arms or len(arms) > len(ARMS) or "treatment" not in arms


def spell_out_groups(document: YamlDocument) -> None:
    """Lets a name without a value, and a name in a list, stand for a group that sets no constants."""
    root = document.root
    groups = root.get(Text("groups")) if isinstance(root, Entries) else None
    if isinstance(groups, Items) and all(type(name) is Text for name in groups) and len(set(groups)) == len(groups):
        groups = root[Text("groups")] = placed(Entries(dict.fromkeys(groups)), groups.at)
    if isinstance(groups, Entries):
        groups |= {name: placed(Entries(), name.at) for name, constants in groups.items() if constants is None}


def _fault_of_name(name: str, spec: SpecKeys) -> str | None:
    """Why an arm or a group cannot have this name, if it cannot."""
    if not name.strip():
        return "is empty"
    if len(name) > LONGEST_SHOWN:
        return f"is longer than {LONGEST_SHOWN} characters"
    if name == CONTROL:
        return "names the arm that others are compared with"
    if name in ProtocolDataKeys.known():
        return "is a key of the data"
    if name in SizeStepsKeys.known() and spec.looks:
        return "is a key of a look's 'size'"
    if name == parameter_name(spec):
        return "names the parameter"
    if name in (spec.derived or ()):
        return "names a derived quantity"
    return None


def _check_names(spec: SpecKeys, key: str, roster: Roster, problems: list[Problem]) -> None:
    seen: dict[str, str] = {}
    for name in roster.substudies:
        fault = _fault_of_name(name, spec)
        twin = seen.setdefault(comparable(name), name)
        if twin != name:
            fault = f"looks the same as '{shortened(twin)}'"
        if fault:
            message = f"'{shortened(name)}' {fault}; give the {roster.kind} another name"
            problems.append(Problem(spec.line_of(key, name), message))


def _check_own_constants(spec: SpecKeys, problems: list[Problem]) -> None:
    declared = spec.constants or {}
    for group, constants in (spec.groups or {}).items():
        for name in constants.keys() - declared.keys():
            advice = suggestion(name, declared) if declared else "declare it there, with its value in the other groups"
            message = f"the group '{group}' sets '{shortened(name)}', which 'constants' does not declare; {advice}"
            problems.append(Problem(spec.line_of("groups", group, name), message))


def roster_of(spec: SpecKeys, problems: list[Problem]) -> Roster:
    """The spec's arms or groups. Mistakes are added to `problems`, and raised if they leave the names in doubt."""
    key = "groups" if spec.arms is None else "arms"
    at = spec.line_of(key)
    typed = getattr(spec, key)
    if typed is None:
        raise SpecError(problems)
    if spec.arms is not None and spec.groups is not None:
        raise refusal(spec.line_of("groups"), "a spec has 'groups' or 'arms', not both; remove one")
    has_control = key == "arms"
    roster = Roster(tuple(str(name) for name in typed if name != CONTROL or not has_control), has_control)
    limit = MAX_ARMS if has_control else MAX_GROUPS
    if len(roster.substudies) > limit:
        beside = " beside the control" if has_control else ""
        raise refusal(at, f"too many {key}: the limit is {limit}{beside}")
    before = len(problems)
    if has_control and CONTROL not in typed:
        meant = nearest(CONTROL, typed)
        advice = (
            f"write 'control' for '{meant}'" if meant else "give that name to the arm that others are compared with"
        )
        problems.append(Problem(spec.line_of(key, meant) if meant else at, f"there is no arm 'control'; {advice}"))
    if not typed:
        problems.append(Problem(at, "'groups' is empty; write each group's name, as {NAME: {}, ...}"))
    _check_names(spec, key, roster, problems)
    if len(problems) > before:
        raise SpecError(problems)
    _check_own_constants(spec, problems)
    return roster
