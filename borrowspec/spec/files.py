"""Reads a user's file, within a limit on its size."""

import io
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import chardet

from borrowspec.errors import Location, refusal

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


def beside(folder: Path, name: str) -> Path:
    """The file that a spec names. A signed spec cannot be edited for another system's slashes or for the C locale."""
    name = name.replace("\\", "/")
    return folder / (os.fsdecode(name.encode(errors="replace")) if sys.getfilesystemencoding() == "ascii" else name)


def read_bytes(path: Path, limit: int, named_at: Location | None = None) -> bytes:
    """All of a file. A failure is reported at `named_at`, the line that names it."""
    at = named_at or Location(str(path))
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except (OSError, ValueError) as error:
        raise refusal(at, f"cannot read '{path}': {getattr(error, 'strerror', None) or error}") from None
    if len(content) > limit:
        raise refusal(at, f"'{path}' is larger than the limit of {limit:,} bytes")
    return content


def text_file(content: bytes, name: str, at: Location) -> TextFile:
    """The bytes with their encoding. Refuses what is not text."""
    found = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS, compat_names=False)
    if found["encoding"] is None:
        advice = "save it as plain text in UTF-8 or, if it is a workbook, name it .xlsx"
        raise refusal(at, f"'{name}' is not text, as it holds control characters; {advice}")
    return TextFile(content, found["encoding"])


def read_text(path: Path, limit: int, named_at: Location | None = None) -> str:
    return text_file(read_bytes(path, limit, named_at), str(path), named_at or Location(str(path), 1)).open().read()
