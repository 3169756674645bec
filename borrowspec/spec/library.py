"""Finds and reads the files of structures, built in or the user's own."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from borrowspec.errors import Location, Problem, SpecError, suggestion
from borrowspec.expressions.parser import Tree, names
from borrowspec.spec.document import read_document
from borrowspec.spec.files import beside
from borrowspec.spec.fingerprint import canonical, with_values
from borrowspec.spec.schema.base import Keys, Parsed, validate
from borrowspec.spec.schema.priors import PriorKeys, StructureUseKeys
from borrowspec.spec.schema.structure import StructureKeys
from borrowspec.spec.scope import Scope

MAX_NESTING = 12
EXAMPLES = Path(str(files("borrowspec.specs")))
LATER_INPUTS = {"self_adapting_mixture": ("prior_odds",)}
"""The optional inputs that a built-in gained after its release.

Where a spec leaves one out, the fingerprint has the formulas with its default put in. So a default that only adds 0
or multiplies by 1 leaves the released fingerprint, and any other changes it, as it changes the numbers.
"""


def built_in() -> dict[str, Path]:
    """The file of each built-in structure, by its name."""
    return {path.stem: path for path in sorted((EXAMPLES / "structures").glob("*.yaml"))}


def is_built_in(path: Path) -> bool:
    return path in built_in().values()


def _parts(part: Any) -> Iterator[Any]:
    """A part of a structure, and everything nested in it."""
    yield part
    if isinstance(part, Keys):
        part = [getattr(part, key) for key in part.model_fields_set]
    if isinstance(part, dict):
        part = list(part.values())
    if isinstance(part, list | tuple):
        for inner in part:
            yield from _parts(inner)


def _mentions(whole: Any) -> Iterator[tuple[str, int]]:
    """Every name that a formula or an `input` uses, with the line where it does."""
    for part in _parts(whole):
        if isinstance(part, Parsed) and part.tree is not None:
            yield from ((name.partition(".")[0], part.at.line) for name in names(part.tree))
        elif isinstance(part, PriorKeys) and part.input:
            yield part.input, part.line_of("input").line


def _mentioned(whole: Any) -> set[str]:
    return {name for name, _ in _mentions(whole)}


def _definitions(definition: StructureKeys, body: PriorKeys) -> dict[str, Any]:
    """What each default, choice, constant and hyperparameter stands for in one of a structure's priors, by name."""
    inputs = (definition.inputs or {}).items()
    defaults = {name: entry.default for name, entry in inputs if entry.default}
    choices = {name: [entry.default, entry.choices] for name, entry in inputs if entry.choices}
    return {**defaults, **choices, **definition.constants_of(body), **(definition.hyperparameters or {})}


def _reached(start: set[str], definitions: Mapping[str, Any]) -> set[str]:
    """These names, and all that their definitions use, however indirectly."""
    reached = set[str]()
    new = start
    while new:
        reached |= new
        new = _mentioned([definitions.get(name) for name in new]) - reached
    return reached


def reached_by(definition: StructureKeys, body: PriorKeys) -> set[str]:
    """The names that one of a structure's priors uses, however indirectly."""
    return _reached(_mentioned(body), _definitions(definition, body))


def inputs_by_line(definition: StructureKeys, body: PriorKeys, given: Collection[str]) -> dict[int, list[str]]:
    """For each line of a structure, which of the `given` inputs its formulas rest on, in the order of declaration."""
    definitions = {name: meaning for name, meaning in _definitions(definition, body).items() if name not in given}
    used: dict[int, set[str]] = defaultdict(set)
    for name, line in _mentions([definitions, definition.prior, definition.priors]):
        used[line].add(name)
    reached = {line: _reached(start, definitions) for line, start in used.items()}
    declared = [name for name in definition.inputs or {} if name in given]
    return {line: [name for name in declared if name in reached[line]] for line in reached}


def unused_names(definition: StructureKeys) -> Iterator[Problem]:
    """A mistake for each input, constant and hyperparameter that nothing in the structure uses."""
    mentioned = _mentioned(definition)
    for key in ("inputs", "constants", "hyperparameters"):
        for name in getattr(definition, key) or {}:
            if name not in mentioned:
                kind = key.removesuffix("s")
                yield Problem(definition.line_of(key, name), f"nothing uses the {kind} '{name}'; use it, or remove it")
    known = {*(definition.constants or {})}.union(*(definition.constants_for or {}).values())
    for name in (definition.reported or {}).keys() - known:
        yield Problem(definition.line_of("reported", name), f"'{name}' is no constant of this structure; name one")
    for form, constants in (definition.constants_for or {}).items():
        for name, typed in constants.items():
            if name not in mentioned or form not in (definition.priors or {}):
                yield Problem(typed.at, f"nothing uses the constant '{name}'; use it, or remove it")


def _formulas(part: Any, fixed: Mapping[str, Tree]) -> Any:
    """As plain JSON, without what only explains, and with the names in `fixed` replaced by their values."""
    if isinstance(part, Parsed):
        assert part.tree is not None, "a built-in has no mistakes"
        return canonical(with_values(part.tree, fixed))
    if isinstance(part, Keys):
        part = {key: getattr(part, key) for key in part.model_fields_set - {"rationale", "source"}}
    if isinstance(part, dict):
        return {name: _formulas(inner, fixed) for name, inner in part.items()}
    if isinstance(part, list | tuple):
        return [_formulas(inner, fixed) for inner in part]
    return part


def fingerprinted(path: Path, definition: StructureKeys, body: PriorKeys, given: Collection[str]) -> dict[str, Any]:
    """All of a user's structure. Of a built-in one, only the prior in use and the definitions that it reaches.

    A release can then reword a built-in, give it another likelihood, or give it an input from `LATER_INPUTS`, and
    signed fingerprints still hold. `given` names the inputs that the spec sets.
    """
    if not is_built_in(path):
        return definition.content
    definitions = _definitions(definition, body)
    fixed = {name: definitions.pop(name).tree for name in LATER_INPUTS.get(path.stem, ()) if name not in given}
    reached = {name: definitions[name] for name in _reached(_mentioned(body), definitions) if name in definitions}
    return {"prior": _formulas(body, fixed), "definitions": _formulas(reached, fixed)}


def read_structure(path: Path, named_at: Location | None = None) -> StructureKeys:
    """The structure in a file. A SpecError has all its mistakes of shape."""
    problems: list[Problem] = []
    document = read_document(path, named_at)
    if isinstance(document.root, dict) and document.root.keys() & {"likelihood", "arms"}:
        problems.append(Problem(document.at, "this file is a spec; a structure has 'structure', 'inputs' and 'prior'"))
        raise SpecError(problems)
    definition = validate(StructureKeys, document, problems)
    if not problems and bool(definition.prior) == bool(definition.priors):
        problems.append(Problem(definition.at, "a structure has either 'prior' or 'priors'; write exactly one"))
    if problems:
        raise SpecError(problems)
    return definition


def _read_once(scope: Scope, path: Path, at: Location) -> StructureKeys | None:
    """The structure in a file that the line `at` names, or None after reporting its mistakes."""
    files = scope.workspace.ledger.files
    definition = files.get(path)
    if isinstance(definition, StructureKeys):
        return definition
    try:
        definition = read_structure(path, at)
    except SpecError as error:
        for problem in error.problems:
            where = at if problem.at == at else replace(problem.at, used_at=scope.located(at))
            scope.refuse(where, problem.message)
        return None
    files[path] = definition
    return definition


def find_structure(scope: Scope, node: StructureUseKeys) -> tuple[Path, StructureKeys] | None:
    """The file and the definition of the structure that a prior uses, or None after a mistake."""
    at = node.line_of("use")
    library = built_in()
    path = library.get(node.use.replace("-", "_")) or beside(scope.folder, node.use)
    if not path.suffix:
        scope.refuse(at, f"no structure is named '{node.use}'; {suggestion(node.use, library)}, or name a .yaml file")
        return None
    definition = _read_once(scope, path, at)
    if definition is None:
        return None
    if path.resolve() in scope.within:
        cycle = " -> ".join(file.name for file in (*scope.within, path))
        scope.refuse(at, f"structures use one another in a cycle ({cycle}); remove one use")
    elif len(scope.within) >= MAX_NESTING:
        scope.refuse(at, f"structures nest deeper than the limit of {MAX_NESTING}; write some of them out")
    else:
        return path, definition
    return None
