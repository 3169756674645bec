"""Reads each format back as a reader's program would, and gives its text."""

import re
import shutil
import subprocess
from xml.etree import ElementTree
from zipfile import ZipFile

import pytest
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt

WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
MATH = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"


def program(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"{names[0]} is not installed")


def run(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, timeout=120, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")[-2000:]
    return done.stdout.decode(errors="replace")


def page(path):
    text = path.read_text("utf-8")
    html = MarkdownIt().enable(["table", "strikethrough"]).render(text) if path.suffix == ".md" else text
    return BeautifulSoup(html, "html.parser")


def word_part(path, name="document"):
    with ZipFile(path) as archive:
        return ElementTree.fromstring(archive.read(f"word/{name}.xml"))


def word_text(element):
    return "".join(run.text or "" for run in element.iter(f"{WORD}t"))


def compiled(path, engine="xelatex"):
    run(program(engine), "-halt-on-error", "-no-shell-escape", path.name, cwd=path.parent)
    return path.with_suffix(".pdf")


def pdf_text(path):
    return run(program("pdftotext"), "-enc", "UTF-8", "-raw", path, "-")


def text_of(path):
    """With every run of white space as one space."""
    match path.suffix:
        case ".html" | ".md":
            text = page(path).get_text()
        case ".docx":
            text = " ".join(map(word_text, word_part(path).iter(f"{WORD}p")))
        case _:
            text = pdf_text(compiled(path) if path.suffix == ".tex" else path)
    return re.sub(r"\s+", " ", text)
