"""The fonts that dependencies ship, and those that the user supplies."""

import unicodedata
from pathlib import Path

from borrowspec.errors import Location, listing, refusal
from borrowspec.presentation.report.formats.pandoc import package_folder

MATH_FONT = package_folder("ziamath") / "fonts" / "STIXTwoMath-Regular.ttf"
FALLBACK_FONTS = tuple(
    package_folder("matplotlib") / "mpl-data" / "fonts" / "ttf" / f"DejaVu{name}.ttf" for name in ("Serif", "Sans")
)


def family_of(font: Path) -> str:
    from fontTools.ttLib import TTFont, TTLibError

    try:
        with font.open("rb") as file:
            return str(TTFont(file, fontNumber=0, lazy=True)["name"].getBestFamilyName())
    except (TTLibError, KeyError, OSError):
        raise refusal(Location(str(font)), "this cannot be read as a font; name a .ttf, .otf or .ttc file") from None


def lacking(characters: str) -> str:
    """What to say of characters that no font has."""
    names = [f"'{own}' (U+{ord(own):04X} {unicodedata.name(own, 'unnamed')})" for own in dict.fromkeys(characters)]
    shown = [*names[:5], f"{len(names) - 5} more"] if len(names) > 6 else names
    return f"no glyph for {listing(shown, 'and')}; supply a font that has it with --font FILE"
