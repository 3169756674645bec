"""One HTML file with MathML, its figures, and the part of a math font that it needs."""

import io
import re
from concurrent.futures import ThreadPoolExecutor

from borrowspec.presentation.report.formats.fonts import MATH_FONT
from borrowspec.presentation.report.formats.pandoc import LAYOUT, Manuscript, data_uri, run_pandoc

# ASCII and Greek; the same in the mathematical italics, from which a browser sets a lone letter; and signs.
_RANGES = ((0x20, 0x7E), (0x391, 0x3C9), (0x1D434, 0x1D467), (0x1D6E2, 0x1D71B))
_SIGNS = "ℎℓϑϕϵ±×·−∓∗∘⋅⋯…′″∂∇∞∝∼≈≠≡≤≥≪≫∈∉⊂∩∪∣∥‖⊤→←↦⇒⇔√∑∏∫∬⌊⌋⌈⌉⟨⟩‾ˆ˜¯˘"
# Chromium sets a combining accent to the left of its letter.
_SPACING = {"\u0302": "ˆ", "\u0303": "˜", "\u0304": "¯", "\u0306": "˘"}


def _font_face() -> str:
    """Without a math font, Chromium sets subscripts on the baseline."""
    from fontTools import subset
    from fontTools.ttLib import TTFont

    subsetter = subset.Subsetter(subset.Options(hinting=False, layout_features=["ssty", "dtls"], name_IDs=["*"]))
    subsetter.populate(text=_SIGNS)
    for first, last in _RANGES:
        subsetter.populate(unicodes=range(first, last + 1))
    with TTFont(MATH_FONT, recalcTimestamp=False, recalcBBoxes=False, lazy=True) as font:
        subsetter.subset(font)
        font.flavor = "woff"
        file = io.BytesIO()
        font.save(file)
    return f'@font-face {{ font-family: "Report Math"; src: url({data_uri("font/woff", file.getvalue())}); }}\n'


def convert(source: Manuscript) -> bytes:
    arguments = "--mathml", "--toc", "--toc-depth=3", "--template=page.html"
    with ThreadPoolExecutor() as pool:
        pending = pool.submit(run_pandoc, source, "html5", *arguments)
        style = (_font_face() if "$" in source.text else "") + (LAYOUT / "page.css").read_text("utf-8")
        page = re.sub('(?<=accent="true">).', lambda mark: _SPACING.get(mark[0], mark[0]), pending.result().decode())
    for name, image in source.images.items():
        page = page.replace(f'<img src="{name}"', f'<img src="{data_uri("image/svg+xml", image)}"')
    return page.replace("<style>", f"<style>\n{style}", 1).encode()
