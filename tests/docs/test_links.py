"""Every relative link of the README and the manual leads to a file, and to a heading in it."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")])


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def anchors(page):
    """As GitHub makes them from headings."""
    found = tokens(page)
    titles = (found[i + 1].content for i, token in enumerate(found) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def resolves(page, link):
    parts = urlsplit(link)
    target = page.parent / unquote(parts.path) if parts.path else page
    return parts.scheme or (target.exists() and (not parts.fragment or unquote(parts.fragment) in anchors(target)))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    inline = (child for token in tokens(page) for child in token.children or ())
    links = filter(None, (child.attrs.get("href") or child.attrs.get("src") for child in inline))
    assert [link for link in links if not resolves(page, link)] == []


def test_every_test_that_the_page_on_validation_names_exists():
    text = (ROOT / "docs" / "validation.md").read_text("utf-8")
    named = re.findall(r"`((?:\w+/)+(?:\w+\.py)?)`", text)
    assert len(named) > 40
    assert [path for path in named if not (ROOT / "tests" / path.removeprefix("tests/")).exists()] == []
