"""PDF/A through Typst, with no font of the machine's: the same bytes anywhere, and no glyph silently missing."""

import re
import shutil

from borrowspec.errors import refusal
from borrowspec.presentation.report.formats.fonts import FALLBACK_FONTS, MATH_FONT, family_of, lacking
from borrowspec.presentation.report.formats.pandoc import EPOCH, Manuscript, run_pandoc, scratch_folder


def _explained(message: str, diagnostic: str) -> str:
    """A message that names the characters which no font has, if those are the cause."""
    quoted = re.findall(r'the text `?"(.+?)"`? could not be displayed', f"{message}\n{diagnostic}")
    if not quoted:
        return f"Typst could not make this: {message}"
    characters = re.sub(r"\\u\{(\w+)\}", lambda code: chr(int(code[1], 16)), "".join(quoted))
    return f"the PDF's fonts have {lacking(characters)}"


def convert(source: Manuscript) -> bytes:
    try:
        import typst
    except ImportError:
        advice = "write a .docx and save it as PDF, or run 'pip install typst', which may need a Rust compiler"
        raise refusal(source.at, f"a PDF needs Typst, which did not come with this installation; {advice}") from None
    families = "\n".join(map(family_of, source.options.fonts))
    text = run_pandoc(source, "typst-smart", "--template=page.typ")
    with scratch_folder(source) as root:
        for name, content in {"report.typ": text, **source.images}.items():
            (root / name).write_bytes(content)
        for i, font in enumerate((MATH_FONT, *FALLBACK_FONTS, *source.options.fonts)):
            shutil.copyfile(font, root / f"{i}.ttf")
        try:
            return typst.compile(
                root / "report.typ",
                root=root,
                font_paths=[root],
                ignore_system_fonts=True,
                sys_inputs={"fonts": families},
                pdf_standards="a-2b",
                timestamp=EPOCH,
            )
        except typst.TypstError as error:
            raise refusal(source.at, _explained(error.message, error.diagnostic)) from None
