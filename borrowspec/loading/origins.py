"""All that a model was loaded from, kept so that it can be loaded again: in another process, or with other truths."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from borrowspec.errors import Location, refusal
from borrowspec.spec.document import YamlDocument, as_content, as_document, is_frame, read_document
from borrowspec.spec.files import Snapshot

Source = str | PathLike[str] | Mapping[str, Any]


def document_of(source: Source, name: str) -> YamlDocument:
    """The document in a file or a dict. `name` stands for a dict in messages."""
    if is_frame(source):
        message = "a data frame cannot stand here; for a table of patients, give {'patients': frame}"
        raise refusal(Location(name), message)
    return as_document(source, name) if isinstance(source, Mapping) else read_document(Path(source))


class Kept:
    """A file or a dict, with the files that it names. Once it has been read, no change to any of them reaches it."""

    def __init__(self, source: Source) -> None:
        self._source = Path(source) if isinstance(source, PathLike) else source
        self._snapshot = Snapshot()

    @contextmanager
    def opened(self, name: str) -> Iterator[YamlDocument]:
        """Its document, inside which the files that it names are to be read."""
        with self._snapshot.in_use():
            document = document_of(self._source, name)
            if isinstance(self._source, Mapping):
                self._source = as_content(document.root)
            yield document

    @property
    def path(self) -> Path | None:
        """The absolute path of a source that is a file."""
        return None if isinstance(self._source, Mapping) else self._snapshot.absolute(Path(self._source))


@dataclass(frozen=True)
class Origin:
    """It holds only text, bytes and frames, so this is what is pickled in place of a model."""

    spec: Kept
    overrides: Mapping[str, str]
    """The values of constants, in place of the spec's."""
    data: Kept | None = None
    design: Mapping[str, Any] = field(default_factory=dict)
    """Keys of `design`, in place of the spec's."""
