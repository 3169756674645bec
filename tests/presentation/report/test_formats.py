"""One template through each format: labels stay text, and equations, tables and figures arrive."""

import csv
import os
import random
import re
import string
from zipfile import ZipFile

import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from presentation.report.readers import (
    MATH,
    WORD,
    page,
    pdf_text,
    program,
    run,
    text_of,
    word_part,
    word_text,
)
from presentation.report.samples import FINGERPRINT, content, line, squeezed, write

from borrowspec import SpecError
from borrowspec.presentation.report.markup import code, emphasis
from borrowspec.presentation.report.options import FORMATS

AWKWARD = r"""
*a* _b_ `c`  # head  1. first  2) second  - item  + item  = title  / term: x  > quote  ::: div  a|b  a\|b  $x^2$
\input{file}  \(x\) \\  50% & more  a~b^c  {#id .class}  {{ 7 * 7 }}  <b>bold</b>  <script>x</script>  &amp; &#65;
![](file)  [link](target)  <!-- gone -->  #read("file")  @label <label>  // comment  /* comment */  a -- b --- c
wait...  -5  a-?b  'single' "double"  “curly” ’  !`?`  ,,low  <<a>>  ~~struck~~  =1+1  office  a;b
Müller, Ångström, Łódź, São Tomé  αβγ ΣΩ  ≥ 5 µg ± 2 °C  Ελληνικά  Москва
"""
_random = random.Random(7)
NOISE = ["".join(_random.choices(string.punctuation + "a1 ", k=6)).strip() + "z" for _ in range(60)]

LABELS = """
{% for label in labels %}
{{ label }}

{% endfor %}
{{ heading(labels[0]) }}
{{ table(labels[1], ["Label", "Italic", "Code"], rows) }}
"""


@pytest.mark.filterwarnings("ignore:pdflatex may have no glyph")
@pytest.mark.parametrize("format", FORMATS)
def test_awkward_labels_stay_text(tmp_path, format):
    labels, title = re.split("\n|  ", AWKWARD.strip()) + NOISE, r'A *title* with "\x" #1 $y$ <i> ] }'
    rows = [[label, emphasis(label), code(label)] for label in labels]
    text = squeezed(text_of(write(tmp_path / f"labels.{format}", LABELS, {"labels": labels, "rows": rows}, title)))
    assert squeezed(title) in text
    assert [label for label in labels if text.count(squeezed(label)) < 4] == []


@pytest.mark.parametrize("format", FORMATS)
def test_numbers_captions_and_references(tmp_path, format):
    text = squeezed(text_of(content(tmp_path / f"with space.{format}")))
    for expected in (
        "See Section 1.1, (1), Table 1 and Figure 1,",
        "Table 1. Weights",
        "Figure 1. A line",
        FINGERPRINT,
    ):
        assert squeezed(expected) in text
    assert squeezed("=one 0.3333 −1.5 to 0.6667 two 3.0 × 10⁻⁷ —") in text


@pytest.mark.parametrize("format", FORMATS)
def test_every_run_gives_the_same_bytes(tmp_path, format):
    def files(folder):
        folder.mkdir()
        content(folder / f"same.{format}")
        return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*.*")}

    first = files(tmp_path / "first")
    assert first == files(tmp_path / "second")
    assert not any(str(tmp_path).encode() in file for file in first.values())


def test_html_is_self_contained_with_mathml(tmp_path):
    html = page(content(tmp_path / "a.html"))
    assert [tag.name for tag in html.select("#equation-1 math mfrac > *")] == ["msub", "msqrt"]
    assert [image["src"][:19] for image in html.select("[src]")] == ["data:image/svg+xml;"]
    assert all(html.find(id=link["href"][1:]) for link in html.select("[href]"))
    assert "url(data:font/woff" in html.style.string and not html.script


PROBE = """<script>document.fonts.ready.then(() => {
  const [base, below] = [...document.querySelector("msub").children].map(part => part.getBoundingClientRect());
  const font = [...document.fonts].map(face => face.status);
  const image = document.querySelector("img").naturalWidth > 0;
  const fits = document.body.scrollWidth <= innerWidth;
  document.title = JSON.stringify([font, below.bottom > base.bottom + 1, image, fits]);
})</script>"""


def test_a_browser_sets_the_math_with_the_embedded_font(tmp_path):
    browser, path = program("chromium", "chromium-browser", "google-chrome"), content(tmp_path / "a.html")
    allowed = path.read_text("utf-8").replace("style-src", "script-src 'unsafe-inline'; style-src")
    path.write_text(allowed.replace("</body>", f"{PROBE}</body>"), "utf-8")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path / 'profile'}"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    shown = run(browser, *flags, "--virtual-time-budget=3000", "--dump-dom", path.as_uri())
    assert '<title>[["loaded"],true,true,true]</title>' in shown


def test_word_has_native_equations_tables_and_numbering(tmp_path):
    path = content(tmp_path / "a.docx")
    body = word_part(path)
    assert len(list(body.iter(f"{MATH}oMathPara"))) == 2
    assert body.find(f".//{MATH}f/{MATH}den/{MATH}rad") is not None
    assert [word_text(cell) for cell in list(body.iter(f"{WORD}tr"))[1].iter(f"{WORD}tc")] == [
        "Name",
        "Weight",
        "Interval",
    ]
    counters = [field.text.split()[:2] for field in body.iter(f"{WORD}instrText")]
    assert [name for kind, name in counters if kind == "SEQ"] == ["Equation", "Table", "Figure"]
    bookmarks = {mark.get(f"{WORD}name") for mark in body.iter(f"{WORD}bookmarkStart")}
    assert {name for kind, name in counters if kind == "REF"} <= bookmarks
    assert FINGERPRINT in word_text(word_part(path, "footer1"))
    with ZipFile(path) as archive:
        assert b"/word/footer1.xml" in archive.read("[Content_Types].xml")


def test_libreoffice_numbers_the_headings_and_reads_the_equations(tmp_path):
    office, path = program("soffice", "libreoffice"), content(tmp_path / "a.docx")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    run(office, profile, "--headless", "--convert-to", "pdf", "--outdir", tmp_path, path)
    text = text_of(path.with_suffix(".pdf"))
    assert "1 First" in text and "1.1 Second" in text and f"{FINGERPRINT} Page 1" in text
    assert "¿" not in text, "LibreOffice's mark for a formula that it cannot read"


def test_pdf_is_archival_with_contents_and_the_fingerprint_on_each_page(tmp_path):
    path = write(tmp_path / "a.pdf", '{{ heading("Long") }}' + "Words.\n\n" * 90 + '{{ heading("Short") }}' * 6)
    pages = pdf_text(path).split("\f")[:-1]
    assert "Contents" not in pages[0] and "Contents" in "".join(pages[1:])
    assert all(f"{FINGERPRINT} Page {i} of {len(pages)}" in text for i, text in enumerate(pages, 1))
    assert re.search(rb"pdfaid:part(>|=\")2", path.read_bytes())


def test_a_formula_wider_than_the_page_stays_on_it(tmp_path):
    path = write(tmp_path / "a.pdf", "{{ equation(formula) }}", {"formula": " + ".join(map(str, range(1000, 1024)))})
    assert squeezed("+".join(map(str, range(1000, 1024)))) in squeezed(pdf_text(path))


def font_with(character, path):
    pen, builder = TTGlyphPen(None), FontBuilder(1000)
    pen.moveTo((100, 0)), pen.lineTo((500, 700)), pen.lineTo((900, 0)), pen.closePath()
    builder.setupGlyphOrder([".notdef", "own"])
    builder.setupCharacterMap({ord(character): "own"})
    builder.setupGlyf(dict.fromkeys([".notdef", "own"], pen.glyph()))
    builder.setupHorizontalMetrics(dict.fromkeys([".notdef", "own"], (1000, 100)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": "Triangle", "styleName": "Regular", "psName": "Triangle"})
    builder.setupOS2(fsType=0), builder.setupPost(), builder.save(path)
    return path


@pytest.mark.parametrize("template", ["a 試 b", "{{ figure(drawing, 'A line') }}"])
def test_a_missing_glyph_is_named_and_a_font_supplies_it(tmp_path, template):
    path, values = tmp_path / "a.pdf", {"drawing": lambda: line("試")}
    with pytest.raises(SpecError, match=r"'試' \(U\+8A66.*--font FILE"):
        write(path, template, values)
    assert not path.exists()
    write(path, template, values, fonts=(font_with("試", tmp_path / "triangle.ttf"),))
    assert "figure" in template or "試" in pdf_text(path)


def test_a_glyph_missing_from_a_picture_is_not_passed_over(tmp_path):
    with pytest.warns(UserWarning, match=r"Figure 1 .*U\+8A66"):
        write(tmp_path / "a.docx", "{{ figure(drawing, 'A line') }}", {"drawing": lambda: line("試")})


def test_tables_are_saved_with_all_their_digits(tmp_path):
    content(tmp_path / "a.md", tables=tmp_path / "tables")
    with (tmp_path / "tables" / "table-01-weights.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [
            ["Name", "Weight", "Interval, lower", "Interval, upper"],
            ["'=one", repr(1 / 3), "-1.5", repr(2 / 3)],
            ["two", "3e-07", "", ""],
        ]


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("fine\n{{ ''.__class__.__mro__ }}", r"summary\.md\.j2:2: .*unsafe"),
        ("fine\n\n{% if %}", r"summary\.md\.j2:3: "),
        ("{{ misspelt }}", r"summary\.md\.j2:1: .*misspelt"),
        ("{% include '../outside.txt' %}", r"summary\.md\.j2:1: .*outside"),
        (r"$\notacommand{x}$", "notacommand"),
    ],
)
def test_a_faulty_template_is_refused_and_the_old_file_kept(tmp_path, template, message):
    (path := tmp_path / "a.html").write_text("signed")
    (tmp_path / "outside.txt").write_text("outside")
    with pytest.raises(SpecError, match=message):
        write(path, template)
    assert path.read_text() == "signed"
