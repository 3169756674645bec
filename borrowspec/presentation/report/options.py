"""What a user may choose about a document, checked before any work is done."""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from borrowspec.errors import Location, listing, refusal, suggestion

SECTIONS = (
    "monitoring",
    "summary",
    "model",
    "derivation",
    "results",
    "influence",
    "design",
    "sensitivity",
    "computation",
    "amendments",
    "signatures",
    "still_to_write",
)
BUILT_IN = Path(str(files("borrowspec.templates")))
FORMATS = ("html", "md", "docx", "pdf", "tex")
TEXT_WIDTH = 6.3
"""Of an A4 page, in inches."""
_DIGITS = range(2, 9)


def format_of(path: Path) -> str:
    """The format that a file's name asks for."""
    suffix = path.suffix.lower().removeprefix(".")
    at = Location(str(path))
    if path.is_dir():
        raise refusal(at, "this is a folder; name the file to write, such as report.html")
    if suffix not in FORMATS:
        endings = listing(f".{format}" for format in FORMATS)
        raise refusal(at, f"the ending chooses the format; end the name with {endings}")
    if not path.parent.is_dir():
        raise refusal(at, f"there is no folder '{path.parent}'; make it first")
    return suffix


def section_names(chosen: str | Iterable[str] | None, at_look: bool) -> tuple[str, ...]:
    """From a list, or from text with commas. Real data `at_look` get the short report, unless `all` is chosen."""
    if chosen is None and at_look:
        # Those who sign the plan may not see what the committee does, so it gets no block for them.
        return ("monitoring", "amendments")
    if chosen is None or chosen == "all":
        return SECTIONS
    names = chosen.split(",") if isinstance(chosen, str) else chosen
    return tuple("_".join(name.lower().replace("-", " ").split()) for name in names if name.strip())


@dataclass(frozen=True)
class Options:
    """The options of `report`. Making one checks them."""

    sections: tuple[str, ...] = SECTIONS
    digits: int = 4
    templates: Path | None = None
    tables: Path | None = None
    reference_doc: Path | None = None
    fonts: tuple[Path, ...] = ()
    pandoc: Path | None = None

    def __post_init__(self) -> None:
        for name in self.sections or [""]:
            if name not in SECTIONS:
                raise refusal(Location("--sections"), f"there is no section '{name}'; {suggestion(name, SECTIONS)}")
        if self.digits not in _DIGITS:
            raise refusal(Location(f"--digits {self.digits}"), "write 2 to 8; the numbers are accurate to no more")
        if self.templates and not any((BUILT_IN / file.name).exists() for file in self.templates.glob("*.md.j2")):
            message = f"no template here has the name of a built-in one; copy one from {BUILT_IN}, and edit it"
            raise refusal(Location(str(self.templates)), message)
        if self.tables and self.tables.is_file():
            raise refusal(Location(str(self.tables)), "this is a file; name a folder for the tables")
        for file in self.inputs:
            if not file.is_file():
                raise refusal(Location(str(file)), "there is no such file")

    @property
    def inputs(self) -> list[Path]:
        """The files that the options name, none of which any output may replace."""
        return [file for file in (self.reference_doc, *self.fonts) if file]

    def check_for(self, format: str) -> None:
        """An option that would have no effect is refused."""
        if self.reference_doc and format != "docx":
            raise refusal(Location("--reference-doc"), "this styles a Word file; write to a .docx, or leave it out")

    def check_for_path(self, path: Path | None) -> None:
        """The same before any long work, for a command whose document is optional."""
        if path:
            self.check_for(format_of(path))
        elif self != Options():
            message = "the options of a document have no effect without one; name the file to write"
            raise refusal(Location("--output"), message)
