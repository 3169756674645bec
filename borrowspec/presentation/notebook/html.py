"""What a command prints, as HTML of a bounded length. All of it is escaped, and it holds no script."""

from collections.abc import Callable, Sequence
from html import escape

from borrowspec.expressions.environment import quiet
from borrowspec.presentation.report.markup import printable
from borrowspec.presentation.tables.table import Table
from borrowspec.presentation.terminal import console
from borrowspec.presentation.terminal.console import Block, Heading

_MOST_ROWS, _MOST_COLUMNS, _MOST_PARAGRAPHS = 25, 16, 12
_LONGEST_CELL, _LONGEST_PARAGRAPH = 200, 1500
_OPEN, _LONGEST_OPEN = 4, 12_000
"""So many sections are shown unfolded, the title's included, while the page is shorter than so many characters."""
_LONGEST = 60_000
_IN_PYTHON = {
    "--json has": "to_dict() has",
    "or give --data": "or give 'data'",
    "try it with --set": "try it with 'constants'",
    "Changed by --set": "Changed by 'constants'",
}


def _text(text: str, longest: int) -> str:
    return escape(printable(text if len(text) <= longest else f"{text[:longest]}…"))


def _paragraph(text: str) -> str:
    for command, python in _IN_PYTHON.items():
        text = text.replace(command, python)
    return f'<p style="margin:0.3em 0">{_text(text, _LONGEST_PARAGRAPH)}</p>'


def _row(tag: str, cells: Sequence[str], are_numeric: Sequence[bool]) -> str:
    # Notebooks set cells flush right, each by a rule of its own, so every cell says where it stands.
    opening = {True: f'<{tag} style="text-align:right">', False: f'<{tag} style="text-align:left">'}
    parts = (
        f"{opening[is_numeric]}{_text(cell, _LONGEST_CELL)}</{tag}>"
        for cell, is_numeric in zip(cells, are_numeric, strict=True)
    )
    return f"<tr>{''.join(parts)}</tr>"


def _table(whole: Table) -> str:
    table = Table(whole.header[:_MOST_COLUMNS], [row[:_MOST_COLUMNS] for row in whole.rows[:_MOST_ROWS]])
    are_numeric = table.numeric_columns
    body = "".join(_row("td", row, are_numeric) for row in table.rows)
    head = _row("th", table.header, are_numeric)
    html = f'<table style="margin:0.4em 0"><thead>{head}</thead><tbody>{body}</tbody></table>'
    for noun, count, most in (("rows", len(whole.rows), _MOST_ROWS), ("columns", len(whole.header), _MOST_COLUMNS)):
        if count > most:
            html += _paragraph(f"These are the first {most} of {count:,} {noun}.")
    return html


def _sections(blocks: Sequence[Block]) -> list[list[Block]]:
    """Each starts at a heading."""
    sections: list[list[Block]] = []
    for block in blocks:
        if isinstance(block, Heading) or not sections:
            sections.append([])
        sections[-1].append(block)
    return sections


def _section(blocks: Sequence[Block]) -> str:
    parts = []
    for block in blocks[: _MOST_PARAGRAPHS + 1]:
        if isinstance(block, Heading):
            parts.append(f'<p style="margin:0.9em 0 0.2em"><strong>{_text(block, _LONGEST_CELL)}</strong></p>')
        else:
            parts.append(_table(block) if isinstance(block, Table) else _paragraph(block))
    if left_out := len(blocks) - len(parts):
        parts.append(_paragraph(f"And {left_out:,} more."))
    return "".join(parts)


@quiet
def page(show: Callable[[], None]) -> str:
    """What `show` prints. Its first sections and any diagnostics stand open, and the rest are folded."""
    with console.recording() as blocks:
        show()
    sections = _sections(blocks)
    warnings = "".join(_section(each) for each in sections if each[0] == console.DIAGNOSTICS)
    shown = folded = ""
    for position, section in enumerate(each for each in sections if each[0] != console.DIAGNOSTICS):
        if len(shown) + len(folded) > _LONGEST:
            folded += _paragraph("The rest is left out; to_dict() has it all.")
            break
        if position < _OPEN and len(shown) < _LONGEST_OPEN:
            shown += _section(section)
        else:
            folded += _section(section)
    if folded:
        folded = f"<details><summary>More</summary>{folded}</details>"
    # With these classes, MathJax leaves a user's dollars and backslashes as they are.
    return f'<div class="borrowspec tex2jax_ignore mathjax_ignore">{shown}{warnings}{folded}</div>'
