"""A company's Word styles, completed with ours.

A style is known by its name. Word stores the English names of its own styles in every language, but makes their ids
from the local ones: "heading 1" is `berschrift1` in German and `1` in Chinese.
"""

import re
from xml.etree import ElementTree

from borrowspec.presentation.report.formats.pandoc import LAYOUT

WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_OUR_STYLE = re.compile(r'<w:style w:type="(\w+)" w:styleId="(\w+)".*?<w:name w:val="(.*?)".*?</w:style>', re.DOTALL)
"""One of our styles, with its type, its id and its name."""
_STYLE_ID = re.compile(r'(w:styleId="|<w:basedOn w:val="|<w:next w:val=")(\w+)')


def _by_name(styles: bytes) -> dict[str, ElementTree.Element]:
    """The styles of a styles.xml, under their names in lower case."""
    return {
        name.get(f"{WORD}val", "").lower(): style
        for style in ElementTree.fromstring(styles).iter(f"{WORD}style")
        for name in style.iter(f"{WORD}name")
    }


def completed(styles: bytes) -> tuple[bytes, dict[str, str]]:
    """A styles.xml with those of our styles that it lacks, and the id that each of our ids has in it."""
    theirs = _by_name(styles)
    type_of = {style.get(f"{WORD}styleId"): style.get(f"{WORD}type") for style in theirs.values()}
    ids, added = {}, ""
    for ours in _OUR_STYLE.finditer((LAYOUT / "word" / "styles.xml").read_text("utf-8")):
        kind, our_id, name = ours.groups()
        if name.lower() in theirs:
            ids[our_id] = theirs[name.lower()].get(f"{WORD}styleId", our_id)
        elif type_of.get(our_id) == kind:
            # Programs other than Word may translate the name and keep the id.
            ids[our_id] = our_id
        else:
            ids[our_id] = f"Borrowspec{our_id}" if our_id in type_of else our_id
            added += ours[0]
    # The numbering and the default style stay the company's.
    added = re.sub('<w:numPr>.*?</w:numPr>| w:default="1"', "", added)
    added = _STYLE_ID.sub(lambda found: found[1] + ids[found[2]], added)
    return styles.replace(b"</w:styles>", f"{added}</w:styles>".encode()), ids


def numbers_headings(styles: bytes) -> bool:
    """Whether Word itself numbers the headings under these styles."""
    heading = _by_name(styles).get("heading 1")
    return heading is not None and any(own.get(f"{WORD}val") != "0" for own in heading.iter(f"{WORD}numId"))
