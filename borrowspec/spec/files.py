"""Reads a user's file, within a limit on its size."""

import io
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from borrowspec.errors import Location, refusal

_PLAIN_TEXT = re.compile(rb"[\t\n\r -~]+")
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
"""The bytes alone tell these apart. A guess among several code pages could change with the library's release."""


@dataclass(frozen=True)
class TextFile:
    """A file's bytes, with the encoding that they were found to have."""

    content: bytes
    encoding: str

    def open(self) -> io.TextIOWrapper:
        """The text from its start, with every line end as a newline."""
        return io.TextIOWrapper(io.BytesIO(self.content), self.encoding, errors="replace")


@dataclass
class Snapshot:
    """Files as they were first read, by their paths as given. While it is in use, none is read from the disk twice."""

    contents: dict[Path, bytes] = field(default_factory=dict)
    places: dict[Path, Path] = field(default_factory=dict)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        token = _IN_USE.set(self)
        try:
            yield
        finally:
            _IN_USE.reset(token)

    def absolute(self, path: Path) -> Path:
        """Where a file was when it was read, whatever the working directory is now."""
        return self.places.get(path) or path.absolute()


_IN_USE: ContextVar[Snapshot | None] = ContextVar("snapshot", default=None)


def snapshot() -> Snapshot:
    """The one in use, or else one that nobody keeps."""
    return _IN_USE.get() or Snapshot()


def beside(folder: Path, name: str) -> Path:
    """The file that a spec names. A signed spec cannot be edited for another system's slashes or for the C locale."""
    name = name.replace("\\", "/")
    return folder / (os.fsdecode(name.encode(errors="replace")) if sys.getfilesystemencoding() == "ascii" else name)


def read_bytes(path: Path, limit: int, named_at: Location | None = None) -> bytes:
    """All of a file. A failure is reported at `named_at`, the line that names it."""
    kept = snapshot()
    if path in kept.contents:
        return kept.contents[path]
    at = named_at or Location(str(path))
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except (OSError, ValueError) as error:
        raise refusal(at, f"cannot read '{path}': {getattr(error, 'strerror', None) or error}") from None
    if len(content) > limit:
        raise refusal(at, f"'{path}' is larger than the limit of {limit:,} bytes")
    kept.contents[path], kept.places[path] = content, path.absolute()
    return content


def text_file(content: bytes, name: str, at: Location) -> TextFile:
    """The bytes with their encoding. Refuses what is not text."""
    if _PLAIN_TEXT.fullmatch(content):
        return TextFile(content, "ascii")
    # Most files spare the command this import.
    import chardet

    found = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS, compat_names=False)
    if found["encoding"] is None:
        advice = "save it as plain text in UTF-8 or, if it is a workbook, name it .xlsx"
        raise refusal(at, f"'{name}' is not text, as it holds control characters; {advice}")
    return TextFile(content, found["encoding"])


def read_text(path: Path, limit: int, named_at: Location | None = None) -> str:
    return text_file(read_bytes(path, limit, named_at), str(path), named_at or Location(str(path), 1)).open().read()
