"""Where pandoc or Typst has no wheel, a report says what to do."""

import os
import sys

import pytest
from presentation.report.readers import text_of
from presentation.report.samples import write

from borrowspec import SpecError
from borrowspec.presentation.report.formats.pandoc import package_folder


@pytest.fixture
def bundle(monkeypatch, tmp_path):
    """The folder of the bundled pandoc, which can then no longer be found."""
    folder = package_folder("pypandoc") / "files"
    monkeypatch.setitem(sys.modules, "pypandoc", None)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("BORROWSPEC_PANDOC", raising=False)
    return folder


def test_without_pandoc_markdown_is_written_and_the_rest_say_what_to_do(tmp_path, bundle):
    assert "Words" in text_of(write(tmp_path / "a.md", "Words"))
    for format in ("html", "docx", "pdf", "tex"):
        with pytest.raises(SpecError, match=rf"a\.{format}: this format needs pandoc.*install pandoc 3\.8"):
            write(tmp_path / f"a.{format}", "Words")


def test_a_pandoc_on_the_path_stands_in(tmp_path, bundle, monkeypatch):
    monkeypatch.setenv("PATH", str(bundle))
    assert "Words" in text_of(write(tmp_path / "a.docx", "Words"))


def test_a_pandoc_that_does_not_start_says_how_to_name_another(tmp_path):
    with pytest.raises(SpecError, match=r"pandoc does not start.*--pandoc"):
        write(tmp_path / "a.html", "Words", pandoc=tmp_path / "absent")


@pytest.mark.skipif(os.name != "posix", reason="the stand-in is a shell script")
def test_an_old_pandoc_is_named_as_such(tmp_path):
    (old := tmp_path / "pandoc").write_text("#!/bin/sh\necho 'Unknown option --syntax-highlighting.' >&2\nexit 6\n")
    old.chmod(0o755)
    with pytest.raises(SpecError, match=r"too old; install pandoc 3\.8"):
        write(tmp_path / "a.html", "Words", pandoc=old)


def test_without_typst_a_pdf_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "typst", None)
    with pytest.raises(SpecError, match=r"a\.pdf: a PDF needs Typst.*write a \.docx"):
        write(tmp_path / "a.pdf", "Words")
