"""Word, with native equations. Styles come from a reference document: ours, or a company's."""

import io
import re
import time
import zlib
from pathlib import Path
from typing import IO
from xml.etree import ElementTree
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

from borrowspec.errors import Location, refusal
from borrowspec.presentation.report.formats.pandoc import EPOCH, LAYOUT, Manuscript, run_pandoc, scratch_folder
from borrowspec.presentation.report.formats.word_styles import WORD, completed, numbers_headings

Parts = dict[str, bytes]
"""The files inside a Word file, by name."""

_STYLES, _SETTINGS = "word/styles.xml", "word/settings.xml"
_DATE = time.gmtime(EPOCH)
_PROPERTIES = (
    b'<Properties xmlns="http://schemas.openxmlformats.org/officeDocument/2006/extended-properties">'
    b"<Application>borrowspec</Application></Properties>"
)
_MODE = b'<w:compatSetting w:name="compatibilityMode" w:uri="http://schemas.microsoft.com/office/word" w:val="15"/>'
"""Word 2013 and later. With a lower mode or none, Word opens the file in its Compatibility Mode."""


def _unpacked(file: Path | IO[bytes]) -> Parts:
    with ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def _packed(parts: Parts) -> bytes:
    file = io.BytesIO()
    with ZipFile(file, "w") as archive:
        for name, part in parts.items():
            entry = ZipInfo(name, _DATE[:6])
            entry.create_system = 0  # the same on every system
            archive.writestr(entry, part, ZIP_DEFLATED)
    return file.getvalue()


def _built_in_parts() -> Parts:
    """pandoc supplies the parts that a reference document lacks."""
    parts = {f"word/{file.name}": file.read_bytes() for file in sorted((LAYOUT / "word").iterdir())}
    parts["word/_rels/document.xml.rels"] = parts.pop("word/relationships.xml")
    return parts


def _company_parts(file: Path) -> Parts:
    try:
        parts = _unpacked(file)
        if ElementTree.fromstring(parts[_STYLES]).tag == f"{WORD}styles" and b"</w:styles>" in parts[_STYLES]:
            return parts
    except (BadZipFile, zlib.error, KeyError, ElementTree.ParseError, OSError):
        pass
    raise refusal(Location(str(file)), "this cannot be read as a Word document; save it as .docx, and not as Strict")


def _with_fingerprint(parts: Parts, fingerprint: str) -> Parts:
    """In our footer, and in that of an earlier report which now serves as the reference document."""
    stated = re.compile(rb"(?<=Fingerprint )(\$fingerprint\$|[0-9a-f]{64})")
    margins = (name for name in parts if name.startswith(("word/header", "word/footer")))
    return parts | {name: stated.sub(fingerprint.encode(), parts[name]) for name in margins}


def _fit_for_copying(settings: bytes) -> bytes:
    """A reference document's settings, with `_MODE`. pandoc puts them in the schema's order."""
    # These point to other files, and pandoc would copy them without their targets.
    settings = re.sub(
        rb"(?s)<w:(attachedTemplate|saveThroughXslt) [^>]*/>|<w:mailMerge>.*</w:mailMerge>", b"", settings
    )
    settings = re.sub(rb'<w:compatSetting [^>]*"compatibilityMode"[^>]*/>|<w:compat\s*/>', b"", settings)
    if b"</w:compat>" in settings:
        return settings.replace(b"</w:compat>", _MODE + b"</w:compat>")
    return settings.replace(b"</w:settings>", b"<w:compat>" + _MODE + b"</w:compat></w:settings>")


def _with_valid_math(document: bytes) -> bytes:
    """pandoc's equations break the schema twice: plain text may have no math style, and a count precedes alignment."""
    document = re.sub(rb"(<m:nor />)(<m:(scr|sty) [^>]*/>)+", rb"\1", document)
    return re.sub(rb"(<m:mcJc [^>]*/>)(<m:count [^>]*/>)", rb"\2\1", document)


def _finished(parts: Parts, table_style: str) -> Parts:
    """pandoc's file, with what pandoc gets wrong put right."""
    document = _with_valid_math(parts["word/document.xml"])
    # It finds every style by name but that of tables.
    document = document.replace(b'<w:tblStyle w:val="Table"', f'<w:tblStyle w:val="{table_style}"'.encode())
    # In its sandbox its clock stands at 1970, and it copies the page and word counts of another document.
    date = time.strftime("%Y-%m-%dT%H:%M:%SZ", _DATE).encode()
    core = re.sub(rb'(?<="dcterms:W3CDTF">)[^<]*', date, parts["docProps/core.xml"])
    return parts | {"word/document.xml": document, "docProps/core.xml": core, "docProps/app.xml": _PROPERTIES}


def convert(source: Manuscript) -> bytes:
    company, built_in = source.options.reference_doc, _built_in_parts()
    parts = _with_fingerprint(_company_parts(company) if company else built_in, source.front.fingerprint)
    parts[_STYLES], style_ids = completed(parts[_STYLES])
    parts[_SETTINGS] = _fit_for_copying(parts.get(_SETTINGS, built_in[_SETTINGS]))
    numbered = str(numbers_headings(parts[_STYLES])).lower()
    with scratch_folder(source) as folder:
        for script in LAYOUT.glob("*.lua"):
            (folder / script.name).write_bytes(script.read_bytes())
        (folder / "reference.docx").write_bytes(_packed(parts))
        arguments = "--reference-doc=reference.docx", f"--metadata=styles-number-headings:{numbered}"
        written = run_pandoc(source, "docx", *arguments, folder=folder)
    return _packed(_finished(_unpacked(io.BytesIO(written)), style_ids["Table"]))
