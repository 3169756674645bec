"""pdflatex sets every character that borrowspec writes, and the user is told of any other."""

import re
import warnings
from pathlib import Path

import pytest
from presentation.report.readers import compiled, pdf_text
from presentation.report.samples import CONTENT, FORMULA, line, squeezed, write

from borrowspec.presentation.report.markup import code, emphasis

ROOT = Path(__file__).parents[3]
EVERYWHERE = r"""
{{ heading("Signs " ~ signs[-9:] | join) }}
{% for sign in signs %}
a{{ sign }}b {{ as_code(sign) }} $x_{{ sign }} \text{a{{ sign }}}$

{% endfor %}
{{ table("Signs", ["Sign", "Italic"], rows) }}
"""


def written_characters():
    """All in the source but ASCII. That of spec/ and the HTML font's list hold characters that are only read."""
    files = [path for folder in ("borrowspec", "templates", "specs") for path in (ROOT / folder).rglob("*")]
    return {
        sign
        for path in files
        if path.suffix in (".py", ".j2", ".yaml", ".lua") and path.name not in ("html.py", "latex.lua")
        if not path.is_relative_to(ROOT / "borrowspec" / "spec")
        for sign in re.findall("[^\0-\x7f]", path.read_text("utf-8"))
    }


def test_latex_compiles_with_pdflatex_too(tmp_path):
    path = write(tmp_path / "a.tex", "Müller, α ≥ 5\n" + CONTENT, {"formula": FORMULA, "drawing": line})
    assert squeezed("Müller, α ≥ 5") in squeezed(pdf_text(compiled(path, "pdflatex")))


@pytest.mark.parametrize("engine", ["pdflatex", "xelatex"])
def test_every_character_that_passes_without_a_warning_compiles(tmp_path, engine):
    layout = (ROOT / "templates" / "layout" / "latex.lua").read_text("utf-8")
    latin = set(map(chr, range(0xA1, 0x180)))
    signs = sorted((written_characters() | latin | set(re.findall("[^\0-\x7f]", layout))) - set("ĦħĸĿŀŉŦŧſ"))
    assert set("†′⋅θ") <= written_characters()
    rows = [[sign, emphasis(sign + "x")] for sign in signs]
    with warnings.catch_warnings(action="error", category=UserWarning):
        path = write(tmp_path / "a.tex", EVERYWHERE, {"signs": signs, "rows": rows, "as_code": code})
    compiled(path, engine)
    assert "a†b" in squeezed(pdf_text(compiled(path, engine)))


@pytest.mark.parametrize(("sign", "name"), [("Ж", "CYRILLIC CAPITAL LETTER ZHE"), ("ħ", "H WITH STROKE")])
def test_another_script_is_named_when_written_and_when_compiled(tmp_path, sign, name):
    with pytest.warns(UserWarning, match=f"pdflatex may have no glyph for '{sign}'.*{name}.*xelatex"):
        path = write(tmp_path / "a.tex", "{{ heading(sign) }}", {"sign": sign})
    with pytest.raises(AssertionError, match=f"pdflatex cannot set {sign}; use xelatex"):
        compiled(path, "pdflatex")
    assert sign in pdf_text(compiled(path))
