"""One table, through each of its three renderers."""

import csv
import io

import pytest

from borrowspec.presentation.numbers import MISSING, Numbers
from borrowspec.presentation.report.tables import as_markdown
from borrowspec.presentation.tables.rows import thinned
from borrowspec.presentation.tables.spreadsheet import as_csv
from borrowspec.presentation.tables.table import Table
from borrowspec.presentation.terminal import console

NUMBERS = Numbers()
TABLE = Table.of(
    [
        [("Name", "a|*b*"), ("Mean", NUMBERS.num(-1 / 3)), ("Range", NUMBERS.interval(1e-7, 2)), ("Gap", MISSING)],
        [("Name", "—"), ("Mean", MISSING), ("Range", NUMBERS.interval(None, None)), ("Gap", "")],
    ]
).without_empty_columns()


def fields(table):
    return list(csv.reader(io.StringIO(as_csv(table).decode("utf-8-sig"), newline="")))


def test_in_the_terminal(capsys):
    console.show(TABLE)
    assert capsys.readouterr().out.splitlines() == [
        "  Name      Mean      Range",
        "  -----  -------  ---------",
        "  a|*b*  -0.3333  1e-7 to 2",
        "  —            -          -",
    ]


def test_as_markdown():
    assert as_markdown(TABLE).replace("\u00a0", " ").splitlines() == [
        "| Name | Mean | Range |",
        "|:--|--:|--:|",
        r"| a\|\*b\* | −0.3333 | 1 × 10⁻⁷ to 2 |",
        "| — | — | — |",
    ]


def test_as_csv_with_every_digit():
    assert fields(TABLE) == [
        ["Name", "Mean", "Range, lower", "Range, upper"],
        ["a|*b*", "-0.3333333333333333", "1e-07", "2"],
        ["—", "", "", ""],
    ]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "\r=1"])
def test_a_spreadsheet_runs_no_text(text):
    assert fields(Table([text], [[text]])) == [[f"'{text}"], [f"'{text}"]]


def test_thinning_keeps_the_ends_and_what_is_asked_for():
    for count in range(1, 60):
        for most in range(2, 16):
            kept = thinned(range(count), most, keep=[count // 3])
            assert {0, count // 3, count - 1} <= set(kept)
            assert len(kept) <= most + 1
