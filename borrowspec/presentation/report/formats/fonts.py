"""The fonts that dependencies ship, and those that the user supplies."""

import unicodedata
from pathlib import Path

from borrowspec.errors import Location, listing, refusal
from borrowspec.presentation.report.formats.pandoc import package_folder

MATH_FONT = package_folder("ziamath") / "fonts" / "STIXTwoMath-Regular.ttf"
FALLBACK_FONTS = tuple(
    package_folder("matplotlib") / "mpl-data" / "fonts" / "ttf" / f"DejaVu{name}.ttf" for name in ("Serif", "Sans")
)
_MOST_NAMED = 5


def family_of(font: Path) -> str:
    """The name of a font file's family. A file that is no font is refused."""
    from fontTools.ttLib import TTFont, TTLibError

    try:
        with font.open("rb") as file:
            return str(TTFont(file, fontNumber=0, lazy=True)["name"].getBestFamilyName())
    except (TTLibError, KeyError, OSError):
        raise refusal(Location(str(font)), "this cannot be read as a font; name a .ttf, .otf or .ttc file") from None


def named(characters: str) -> str:
    """The first few of these characters, each with its code and its name."""
    names = [f"'{sign}' (U+{ord(sign):04X} {unicodedata.name(sign, 'unnamed')})" for sign in dict.fromkeys(characters)]
    if len(names) > _MOST_NAMED + 1:
        names = [*names[:_MOST_NAMED], f"{len(names) - _MOST_NAMED} more"]
    return listing(names, "and")


def lacking(characters: str) -> str:
    """What to say of characters that no font has."""
    return f"no glyph for {named(characters)}; supply a font that has it with --font FILE"
