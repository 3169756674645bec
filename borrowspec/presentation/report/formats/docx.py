"""Word, with native equations. Styles come from a reference document: ours, or a company's."""

import re
from itertools import chain
from pathlib import Path
from zipfile import BadZipFile, ZipFile, ZipInfo

from borrowspec.errors import Location, refusal
from borrowspec.presentation.report.formats.pandoc import LAYOUT, Manuscript, run_pandoc, scratch_folder

_STYLES = "word/styles.xml"
_STYLE = re.compile(r'<w:style [^>]*?w:styleId="(.*?)".*?<w:name w:val="(.*?)".*?</w:style>', re.DOTALL)
"""One style, with its id and its name."""


def _built_in_parts(fingerprint: str) -> dict[str, bytes]:
    """pandoc supplies the parts that a reference document lacks."""
    parts = {f"word/{file.name}": file.read_bytes() for file in sorted((LAYOUT / "word").iterdir())}
    parts["word/_rels/document.xml.rels"] = parts.pop("word/relationships.xml")
    return {name: part.replace(b"$fingerprint$", fingerprint.encode()) for name, part in parts.items()}


def _company_parts(file: Path) -> dict[str, bytes]:
    """With our styles added where it has none of that name: a table in an undefined style has no layout at all."""
    try:
        with ZipFile(file) as archive:
            parts = {name: archive.read(name) for name in archive.namelist()}
        theirs = parts[_STYLES].decode()
    except (BadZipFile, KeyError, UnicodeDecodeError, OSError):
        raise refusal(Location(str(file)), "this cannot be read as a Word document; save it as .docx") from None
    taken = {name.lower() for name in chain.from_iterable(_STYLE.findall(theirs))}
    ours = _STYLE.finditer((LAYOUT / _STYLES).read_text("utf-8"))
    added = "".join(style[0] for style in ours if taken.isdisjoint(map(str.lower, style.groups())))
    added = re.sub("<w:numPr>.*?</w:numPr>", "", added)
    return parts | {_STYLES: theirs.replace("</w:styles>", f"{added}</w:styles>").encode()}


def _numbers_headings(styles: str) -> bool:
    """Whether Word itself numbers the headings under these styles."""
    first = (style[0] for style in _STYLE.finditer(styles) if style[2].lower() == "heading 1")
    return any(re.search('<w:numId w:val="[1-9]', style) for style in first)


def convert(source: Manuscript) -> bytes:
    company = source.options.reference_doc
    parts = _company_parts(company) if company else _built_in_parts(source.front.fingerprint)
    numbered = str(_numbers_headings(parts[_STYLES].decode())).lower()
    with scratch_folder(source) as folder:
        for script in LAYOUT.glob("*.lua"):
            (folder / script.name).write_bytes(script.read_bytes())
        with ZipFile(folder / "reference.docx", "w") as archive:
            for name, part in parts.items():
                archive.writestr(ZipInfo(name), part)  # undated, since pandoc copies the date of a part
        arguments = "--reference-doc=reference.docx", f"--metadata=styles-number-headings:{numbered}"
        return run_pandoc(source, "docx", *arguments, folder=folder)
