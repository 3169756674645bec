"""The files that start a spec: a copy of an example, or a small trial around a built-in structure."""

import textwrap
from collections.abc import Collection, Iterator
from pathlib import Path

from borrowspec.errors import Location, listing, refusal, suggestion
from borrowspec.likelihoods import LIKELIHOODS
from borrowspec.likelihoods.groups import groups_of
from borrowspec.spec.document import Entries, Text, flow, parse_document, read_document
from borrowspec.spec.library import EXAMPLES, built_in, read_structure
from borrowspec.spec.resolve import resolve
from borrowspec.spec.schema.structure import StructureKeys
from borrowspec.spec.tree import Structure as Expanded

_STARTERS = EXAMPLES / "starters"
_KINDS = ("two_arms", "arms", "groups", "proportional_hazards", "declared")
"""The kinds of trial that have a small spec of their own."""


def _trials(definition: StructureKeys) -> Entries:
    """Those that may stand around a structure, by the name of their likelihood."""
    with_groups = read_document(_STARTERS / "basket_trials.yaml").root
    trials: Entries = with_groups["trials"]
    if definition.structure not in with_groups["for"]:
        trials = read_document(_STARTERS / "trials.yaml").root
    return trials


def kind_titles() -> dict[str, str]:
    """The title of the starter of each kind of trial."""
    return {kind: read_document(_STARTERS / f"{kind}.yaml").root["title"] for kind in _KINDS}


def examples() -> dict[str, Path]:
    """The spec of each example, by its name. Its data and claims have a second suffix."""
    return {path.stem: path for path in sorted(EXAMPLES.glob("*.yaml")) if len(path.suffixes) == 1}


def example_titles() -> dict[str, str]:
    return {name: read_document(path).root["title"] for name, path in examples().items()}


def likelihoods_of(definition: StructureKeys) -> list[str]:
    """Those of the starting trials that a built-in structure has a form for. A single form serves them all."""
    served = []
    for name, trial in _trials(definition).items():
        key = str(trial.get("likelihood", name))
        history = groups_of(LIKELIHOODS[key])[0].likelihood.history
        has_form = not definition.priors or key in definition.priors or (history and history.key in definition.priors)
        if has_form and definition.structure not in trial.get("not_for", ()):
            served.append(str(name))
    return served


def structure_titles() -> Iterator[tuple[str, str, str]]:
    """The name, the title and the likelihoods of each built-in structure."""
    for name, path in built_in().items():
        definition = read_structure(path)
        yield name, definition.structure, ", ".join(likelihoods_of(definition))


def _example(name: str, spec: Path) -> dict[Path, bytes]:
    """The files of an example. Data and claims take the new spec's name; tables keep the names that the spec knows."""
    text = examples()[name].read_bytes()
    files = {spec: text.replace(f" {name}.yaml".encode(), f" {spec.name}".encode(errors="replace"))}
    for path in sorted(EXAMPLES.glob(f"{name}[.-]*.*")):
        copy = path.name if path.suffix != ".yaml" else spec.stem + path.name.removeprefix(name)
        files[spec] = files[spec].replace(path.name.encode(), copy.encode(errors="replace"))
        files[spec.with_name(copy)] = path.read_bytes()
    return files


def _trial_around(name: str, likelihood: str, keys: Collection[str] | None) -> str:
    """The text of a small spec that uses a structure, with the inputs in `keys` or else all that have a value."""
    definition = read_structure(built_in()[name])
    trial = _trials(definition)[Text(likelihood)]
    lines = []
    for key, entry in (definition.inputs or {}).items():
        if entry.default:
            line = f"# {key}: {flow(definition.typed('inputs', key, 'default'))}"
        else:
            line = f"{key}: {trial['inputs'][key]}" if key in trial["inputs"] else ""
        if line and (keys is None or key in keys):
            lines.append(f"      {line:<44} # {entry.description}\n")
    about = f"{(definition.description or '').strip()} Source: {definition.source}."
    return (
        f"{textwrap.indent(textwrap.fill(about, 118), '# ')}\n"
        "# Every number below is hypothetical. A commented input shows its default; give it a value to change that.\n"
        f"borrowspec: 1\ntitle: {definition.structure}\n\n{trial['before']}\n"
        f"prior:\n  structure:\n    use: {name}\n    with:\n{''.join(lines)}\n{trial['after']}"
    )


def inputs_for(name: str, likelihood: str) -> list[str]:
    """Those that the structure asks for, when it is expanded for this likelihood."""
    plan, _ = resolve(parse_document(_trial_around(name, likelihood, None), name, Path()), {})
    body = plan.main.arms[0].prior.body
    assert isinstance(body, Expanded)
    return [entry.name for entry in body.inputs]


def _around_structure(name: str, likelihood: str | None) -> str:
    known = likelihoods_of(read_structure(built_in()[name]))
    likelihood = likelihood or known[0]
    if likelihood not in known:
        raise refusal(Location(f"--likelihood {likelihood}"), f"for '{name}' write {listing(known)}")
    return _trial_around(name, likelihood, inputs_for(name, likelihood))


def starting_files(name: str, spec: Path, likelihood: str | None) -> dict[Path, bytes]:
    """Each file to write. Where an example and a structure share a name, a `likelihood` asks for the structure."""
    if name in (*_KINDS, *examples()) and not (likelihood and name in built_in()):
        if likelihood:
            raise refusal(Location(f"--likelihood {likelihood}"), f"the example '{name}' has its own; leave it out")
        return {spec: (_STARTERS / f"{name}.yaml").read_bytes()} if name in _KINDS else _example(name, spec)
    if name not in built_in():
        advice = suggestion(name, dict.fromkeys((*_KINDS, *examples(), *built_in())))
        raise refusal(Location("borrowspec new"), f"no example or structure is named '{name}'; {advice}")
    return {spec: _around_structure(name, likelihood).encode()}
