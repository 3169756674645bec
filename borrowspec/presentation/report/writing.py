"""From templates to files. Nothing is written until everything has been made."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any

from borrowspec.errors import Location, refusal
from borrowspec.expressions.environment import quiet
from borrowspec.output import write_files
from borrowspec.presentation.numbers import Numbers
from borrowspec.presentation.report.context import AnyContext
from borrowspec.presentation.report.document import Document
from borrowspec.presentation.report.formats.pandoc import Front, Manuscript
from borrowspec.presentation.report.images import Images, drawing
from borrowspec.presentation.report.markup import printable
from borrowspec.presentation.report.options import SECTIONS, Options, format_of
from borrowspec.presentation.report.prose import typeset
from borrowspec.presentation.report.templating import Templates
from borrowspec.results.serialise import Json
from borrowspec.spec.plan import Plan


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _save(files: Mapping[Path, bytes], inputs: list[Path]) -> None:
    """Writes all the files, in folders that it makes as needed; or leaves none of either."""
    with ExitStack() as undo:
        folders = set(chain.from_iterable(path.parents for path in files))
        for folder in sorted(folders, key=lambda path: len(path.parts)):
            try:
                if not folder.is_dir():
                    folder.mkdir()
                    undo.callback(_remove_if_empty, folder)
            except OSError as error:
                raise refusal(Location(str(folder)), f"cannot make this folder: {error.strerror}") from None
        write_files(files, inputs)
        undo.pop_all()


def _write(
    path: Path,
    body: Callable[[Templates, Document], str],
    front: Front,
    options: Options,
    inputs: Iterable[Path],
) -> None:
    """Writes the document whose CommonMark `body` gives, with any figures and tables that go beside it."""
    format = format_of(path)
    options.check_for(format)
    images = Images(format, path.stem)
    document = Document(format, Numbers(options.digits), images.place)
    text = document.resolved(body(Templates(document, options.templates), document))
    source = Manuscript(front, text, images.files, options, Location(str(path)))
    content = import_module(f"borrowspec.presentation.report.formats.{format}").convert(source)
    files = {path.parent / name: image for name, image in images.files.items() if images.beside}
    if options.tables:
        files |= {options.tables / name: table for name, table in document.csv_files().items()}
    _save(files | {path: content}, [*inputs, *options.inputs])


def write_document(
    path: Path,
    template: str,
    values: Mapping[str, Any],
    *,
    title: str,
    fingerprint: str,
    subtitle: str = "Written by borrowspec",
    details: Mapping[str, str] | None = None,
    options: Options | None = None,
    inputs: Iterable[Path] = (),
) -> None:
    """One template, in the format that the path's ending names."""
    front = Front(title, subtitle or "Written by borrowspec", fingerprint, details or {})
    _write(path, lambda templates, _: templates.text_of(template, values), front, options or Options(), inputs)


def _subtitle(context: AnyContext) -> str:
    if not context.is_results:
        return "Appendix to the statistical analysis plan"
    observed = context.plan.main.scenarios["observed"]
    if observed.look is not None:
        return f"Report on interim look {observed.look + 1}"
    if observed.interim:
        return "Results at an interim look"
    return "Results of the planned analysis"


def details_of(plan: Plan) -> dict[str, str]:
    """The lines that identify a plan, by their titles."""
    details = {}
    for key in ("protocol", "version", "authors", "date"):
        if value := plan.study.get(key):
            details[key.capitalize()] = value if isinstance(value, str) else "; ".join(value)
    if plan.overrides:
        details["Changed from the spec"] = ", ".join(f"{name} = {value}" for name, value in plan.overrides.items())
    return details


def _front(context: AnyContext) -> Front:
    plan = context.plan
    components = chain.from_iterable(arm.components for trial in context.trials for arm in trial.reduced)
    borrows = any(component.role == "historical" for component in components)
    untitled = "Bayesian analysis with borrowing" if borrows else "Bayesian analysis"
    title = printable(plan.main.title or "").strip() or untitled
    # Results come later than the plan, whose version and date must not pass for theirs.
    renamed = {key: f"{key} of the plan" for key in ("Version", "Date") if context.is_results}
    details = {renamed.get(key, key): value for key, value in details_of(plan).items()}
    return Front(title, _subtitle(context), plan.fingerprint, details)


def section_text(name: str, context: AnyContext, templates: Templates, analysis: Json | None) -> str:
    """A section is a module whose `build` gives its template's variables, or None if it has nothing to say."""
    values = import_module(f"{context.package}.{name}").build(context)
    if values is None:
        return ""
    common = {"context": context, "plan": context.plan, "trial": context.trials[0], "analysis": analysis}
    common |= {"told": context.told, "subject": typeset(context.told.subject)}
    return templates.text_of(context.template_of(name), common | values)


@quiet
def write_report(path: Path, context: AnyContext, inputs: Iterable[Path]) -> None:
    """The sections that the context's options name, in their usual order."""

    def body(templates: Templates, document: Document) -> str:
        parts = []
        with drawing(context.options.fonts):
            for name in sorted(set(context.sections), key=SECTIONS.index):
                document.open_section(name)
                parts.append(section_text(name, context, templates, context.analysis))
        if not "".join(parts).strip():
            raise refusal(Location("--sections"), "this spec has nothing for these sections; name others")
        if context.plan.main.protocol and templates.folder and not templates.has_used_folder:
            message = "this report uses none of these templates; with several arms or groups, copy a protocol_*.md.j2"
            raise refusal(Location(str(templates.folder)), message)
        return "\n\n".join(filter(None, parts))

    _write(path, body, _front(context), context.options, inputs)
