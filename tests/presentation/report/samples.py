"""Small documents, written from a template in any format."""

import re
import unicodedata

from matplotlib.figure import Figure

from borrowspec.presentation.report.images import drawing
from borrowspec.presentation.report.options import Options
from borrowspec.presentation.report.writing import write_document

FINGERPRINT = "0123456789abcdef" * 4
CONTENT = r"""
{{ heading("First") }}
See {{ ref("later") }}, {{ ref("sum") }}, {{ ref("weights") }} and {{ ref("drawing") }},
where $w_1 = {{ 0.25|num|tex }}$.
{{ equation("a = b", numbered=False) }}
{{ equation(formula, key="sum") }}
{{ heading("Second", 2, key="later") }}
{% set rows = [["=one", (1 / 3)|prob, interval(-1.5, 2 / 3)], ["two", 3e-7|prob, none]] %}
{{ table("Weights", ["Name", "Weight", "Interval"], rows, key="weights") }}
{{ figure(drawing, "A line", key="drawing") }}
"""
FORMULA = r"\begin{aligned} p^{*} &= \frac{w_1}{\sqrt{2 \pi}} \\ &= \int_0^1 \left(1 - x\right)^{2} dx \end{aligned}"


def write(path, template, values=None, title="Title", **options):
    folder = path.parent / "templates"
    folder.mkdir(exist_ok=True)
    (folder / "summary.md.j2").write_text(template, "utf-8")
    options = Options(templates=folder, **options)
    with drawing(options.fonts):
        write_document(path, "summary.md.j2", values or {}, title=title, fingerprint=FINGERPRINT, options=options)
    return path


def line(label="$x_1^$"):
    figure = Figure(figsize=(3, 1.5))
    figure.add_subplot(xticks=[], yticks=[], title=label).plot([0, 1])
    return figure


def content(path, **options):
    return write(path, CONTENT, {"formula": FORMULA, "drawing": line}, **options)


def squeezed(text):
    """A PDF's spaces are only gaps, and its letters may come from a math font."""
    return re.sub(r"\s", "", unicodedata.normalize("NFKC", text))
