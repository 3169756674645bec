"""Specs around a table, and the files that they read, for the tests of the reader."""

from pathlib import Path

import pytest
from openpyxl import Workbook

import borrowspec

BINOMIAL, POISSON, NORMAL = {"binomial": {"n": 20}}, {"poisson": {"exposure": 10}}, {"normal": {"se": 1}}
CLEAN = "study,n,events\nMüller,1070,230\nB,44,12\nC,51,0\n"
COUNTS = [("Müller", 230, 1070), ("B", 12, 44), ("C", 0, 51)]


def load(studies, likelihood=BINOMIAL, **more):
    analysis = {
        "studies": studies,
        "mean": {"normal": {"mean": 0, "sd": 2}},
        "heterogeneity": {"half_normal": {"scale": 1}},
    }
    return borrowspec.load({"borrowspec": 1, "likelihood": likelihood, "prior": {"meta_analysis": analysis | more}})


def rows(model, *fields):
    studies = model.plan.main.arms[0].prior.body.studies
    data = [{symbol.name: float(value) for symbol, value in study.data.items()} for study in studies]
    return [
        (study.name, *(numbers.get(f"data.{field}") for field in fields))
        for study, numbers in zip(studies, data, strict=True)
    ]


def refusal(*arguments, **more):
    with pytest.raises(borrowspec.SpecError) as caught:
        load(*arguments, **more)
    return str(caught.value)


def saved(content, name="t.csv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def workbook(merged=(), hidden=(), **sheets):
    book = Workbook()
    book.remove(book.active)
    for title, content in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title in hidden else "visible"
        for row in content:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
    book.save("t.xlsx")
    return "t.xlsx"
