"""A figure as the image that each format wants, with the same bytes on every run."""

import io
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from borrowspec.presentation.report.formats.fonts import family_of, lacking
from borrowspec.presentation.report.formats.pandoc import data_uri

_KINDS = {"html": "svg", "md": "svg", "pdf": "svg", "docx": "png", "tex": "pdf"}
_UNDATED: dict[str, dict[str, None]] = {
    "svg": {"Date": None, "Creator": None, "Format": None, "Type": None},
    "png": {"Software": None},
    "pdf": {"CreationDate": None, "Creator": None, "Producer": None},
}
_QUICKER: dict[str, dict[str, Any]] = {"png": {"pil_kwargs": {"compress_level": 2}}}
"""It takes about half the time of the default, and makes a Word file 5% larger."""
_MISSING_GLYPH = r"Glyph (\d+) .* missing from|Matplotlib currently does not support"


@contextmanager
def drawing(fonts: Iterable[Path]) -> Iterator[None]:
    """Labels are text, and the user's own matplotlibrc has no effect."""
    import matplotlib
    from matplotlib.font_manager import fontManager

    families = ["DejaVu Sans"]
    for font in fonts:
        family_of(font)
        known = len(fontManager.ttflist)
        fontManager.addfont(font)
        families.append(fontManager.ttflist[known].name)
    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", _MISSING_GLYPH)
        matplotlib.rcdefaults()
        matplotlib.rcParams.update({"text.parse_math": False, "svg.hashsalt": "borrowspec", "font.family": families})
        yield


def _saved(figure: Any, kind: str) -> tuple[bytes, str]:
    """The image, and the characters that its fonts lack."""
    image = io.BytesIO()
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", _MISSING_GLYPH)
        figure.savefig(image, format=kind, dpi=200, metadata=_UNDATED[kind], **_QUICKER.get(kind, {}))
    codes = (re.match(_MISSING_GLYPH, str(warning.message)) for warning in caught)
    return image.getvalue(), "".join(chr(int(code[1])) for code in codes if code and code[1])


@dataclass
class Images:
    """The figures of one document."""

    format: str
    stem: str
    """The document's name. Markdown and LaTeX keep their figures in a folder named after it."""
    files: dict[str, bytes] = field(default_factory=dict)

    @property
    def beside(self) -> bool:
        """Whether the figures are files of their own."""
        return self.format in ("md", "tex")

    def place(self, figure: Any, number: int) -> str:
        """Saves a figure under its number, and gives the address by which the document shows it."""
        import matplotlib

        kind = _KINDS[self.format]
        image, missing = _saved(figure, kind)
        if missing and kind == "svg":
            # As text, the labels are drawn by the browser or by Typst, with their own fonts.
            with matplotlib.rc_context({"svg.fonttype": "none"}):
                image, _ = _saved(figure, kind)
        elif missing:
            warnings.warn(f"the fonts of Figure {number} have {lacking(missing)}", stacklevel=1)
        if self.format == "docx":
            return data_uri("image/png", image)
        folder = re.sub(r"[^\w-]", "_", self.stem) + "_figures/" if self.beside else ""
        name = f"{folder}figure-{number}.{kind}"
        self.files[name] = image
        return name
