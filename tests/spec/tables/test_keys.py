"""`where`, `columns`, `exclude` and `measure` read an ordinary table of studies as it is."""

import math
import re

import pytest
from table_specs import NORMAL, POISSON, load, refusal, rows, saved, workbook
from typed_specs import command

import borrowspec

BY_ARM = (
    "acronym,year,treatment,with event,without.event\n"
    "ALDER,1998,Drug,14,46\nALDER,1998,Placebo,25,33\nALDER,2003,placebo ,15,26\nSUMMIT,2001,Low dose\n"
)
KEYS = {
    "where": {"treatment": "Placebo"},
    "columns": {"study": ["acronym", "year"], "events": "with event", "n": {"formula": "with_event + without_event"}},
}
PLACEBO = [("ALDER 1998", 25, 58), ("ALDER 2003", 15, 41)]
THREE = "study,events,n\nAlder,23,107\nBirch,12,44\nCedar,19,51\n"


def test_rows_are_selected_and_columns_computed():
    assert rows(load(saved(BY_ARM), **KEYS), "events", "n") == PLACEBO


def test_the_keys_apply_to_inline_rows():
    header, *lines = (line.split(",") for line in BY_ARM.splitlines())
    inline = [dict(zip(header, line, strict=False)) for line in lines]
    assert rows(load(inline, **KEYS), "events", "n") == PLACEBO
    assert "nothing uses the column 'sites'" in refusal([row | {"sites": 3} for row in inline], **KEYS)
    interval = load([{"study": "A", "mean": "1/2", "ci": [0, 1]}], NORMAL)
    assert rows(interval, "estimate", "se") == [("A", 0.5, pytest.approx(0.5 / 1.959963985))]


@pytest.mark.parametrize(
    ("cells", "value", "kept"),
    [
        (("1.1", "1.10", "2"), "1.1", "A"),
        (("1.1", "1.10", "2"), "1.10", "B"),
        (("0.50", "1.00", "2"), "0.5", "A"),
        (("12", "12.0", "4"), "12", "AB"),
        (("３", "3", "4"), "3", "AB"),
        (("Day -1", "Day 1", "Day 11"), "Day 1", "B"),
        (("01", "1", "4"), "1", "B"),
        (("Y", "", "N"), ["Y", ""], "AB"),
    ],
)
def test_what_a_value_selects(cells, value, kept):
    lines = "".join(f"{name},{i},{17 + i},{cell}\n" for i, (name, cell) in enumerate(zip("ABC", cells, strict=True)))
    model = load(saved("study,events,n,x\n" + lines), where={"x": value})
    assert "".join(name for name, _ in rows(model, "n")) == kept


@pytest.mark.parametrize(
    ("content", "keys", "expected"),
    [
        (BY_ARM, KEYS | {"where": {"treatment": ["Placebo", "Drgu"]}}, r"where.treatment.1: .*'Drgu'.*write 'Drug'"),
        (BY_ARM, KEYS | {"where": {"arm": "Placebo"}}, r"where.arm: the table has no column 'arm'"),
        (BY_ARM, KEYS | {"where": {"treatment": "Drug", "year": 2003}}, r"no row matches every entry"),
        (BY_ARM + "ELM,2004,#REF!,1,9\n", KEYS, r"t.csv:6: column 'treatment' has '#REF!'"),
        (BY_ARM + "ELM,2004,Placebo*,1,9\n", KEYS, r"t.csv:6: .*nearly 'Placebo'"),
        (BY_ARM + "ELM,Placebo,1,9\n", KEYS, r"t.csv:6: this row has 4 cells"),
        (BY_ARM + ",2004,Placebo,1,9\n", KEYS, r"t.csv:6: .*is empty"),
        (BY_ARM + "acronym,year,treatment,without.event,with event\n", KEYS, r"t.csv:6: .*second header"),
        (THREE, {"exclude": {"Brich": "Open label"}}, r"exclude.Brich: .*write 'Birch'"),
        (THREE, {"exclude": {"Birch": True}}, r"'true' is no reason"),
        (THREE, {"columns": {"n": {"formula": "events + rest"}}}, r"columns.n: the table has no column 'rest'"),
        (THREE, {"columns": {"events": {"formula": "n / 2"}}}, r"t.csv:2: .*gives 53.5.*use round"),
        (THREE, {"columns": {"events": {"formula": "1 / (n - 44)"}}}, r"t.csv:3: .*division by zero"),
        (THREE, {"columns": {"events": {"formula": "log(n - 44)"}}}, r"t.csv:3: .*no real value"),
        (THREE, {"columns": {"n": ["events", "n"]}}, r"cannot join"),
        (THREE, {"columns": {"study": {"formula": "n"}}}, r"no formula gives"),
        (THREE, {"measure": "log_odds_ratio"}, r"'measure' gives a contrast"),
        ("study,rate,n\nA,25%,50\n", {"columns": {"events": {"formula": "round(rate * n / 100)"}}}, r"divides by 100"),
    ],
)
def test_refusals(content, keys, expected):
    assert re.search(expected, refusal(saved(content), **keys))


def test_formulas_take_cells_as_exact_decimals():
    name = saved("study;share;size\nA;0,28;25\nB;25%;50\n")
    for function, expected in {"ceil": [7, 13], "floor": [7, 12], "round": [7, 13]}.items():
        model = load(name, columns={"events": {"formula": f"{function}(share * size)"}, "n": "size"})
        assert [events for _, events in rows(model, "events")] == expected


def test_a_formula_may_use_a_constant_that_is_varied():
    history = {"studies": saved("study,events,days\nA,3,730\n"), "columns": {"exposure": {"formula": "days / year"}}}
    history |= {"mean": "flat", "heterogeneity": {"point": 0.1}}
    spec = {"borrowspec": 1, "constants": {"year": 365}, "likelihood": POISSON, "prior": {"meta_analysis": history}}
    for year, exposure in ((365, 2), (73, 10)):
        study = borrowspec.load(spec, constants={"year": year}).analyze()["prior"]["meta_analyses"][0]["studies"][0]
        assert study["data"]["exposure"] == exposure


def test_the_spec_excludes_a_study_whatever_its_row_holds():
    name = saved("study,ratio,lower,upper\nA,2,1,4\nB,NR\nC,2,1.9,9\nSubtotal,,,\nSubtotal,,,\n")
    model = load(name, NORMAL, exclude={"b": "Not reported", "C": "Misprint", "Subtotal": "Pools others"})
    studies = model.plan.main.arms[0].prior.body.studies
    assert [study.excluded for study in studies] == [None, "Not reported", "Misprint", "Pools others", "Pools others"]
    inline = load([{"study": "A", "events": 1, "n": 9}, {"study": "B"}], exclude={"B": "Not reported"})
    assert rows(inline, "n") == [("A", 9), ("B", None)]


def test_variance_and_mean():
    assert rows(load(saved("study,mean,variance\nA,3,0.25\n"), NORMAL), "estimate", "se") == [("A", 3, 0.5)]
    assert rows(load([{"study": "A", "estimate": 3, "variance": 0.25}], NORMAL), "se") == [("A", 0.5)]
    assert rows(load(saved("study,ratio,se,mean\nA,1,0.5,63\n"), NORMAL), "estimate") == [("A", 0)]
    assert "keep one" in refusal([{"study": "A", "estimate": 3, "variance": 1, "se": 1}], NORMAL)
    assert "no part of binomial" in refusal([{"study": "A", "events": 1, "n": 9, "variance": 1}])


@pytest.mark.parametrize(
    ("measure", "numbers", "estimate", "variance"),
    [
        # The first trial of the BCG vaccine, with the values that metafor's manual prints (Viechtbauer 2010).
        ("log_risk_ratio", (4, 123, 11, 139), -0.8893, 0.3256),
        ("log_odds_ratio", (4, 123, 11, 139), math.log(4 * 128 / (119 * 11)), 1 / 4 + 1 / 119 + 1 / 11 + 1 / 128),
        ("log_odds_ratio", (0, 9, 0, 19), math.log(19.5 / 9.5), 4 + 1 / 9.5 + 1 / 19.5),
        ("log_risk_ratio", (4, 9, 9, 9), math.log(4.5 / 9.5), 1 / 4.5 + 1 / 9.5 - 0.2),
        ("risk_difference", (2, 10, 5, 10), -0.3, 0.016 + 0.025),
        ("risk_difference", (0, 9, 2, 9), -0.2, 0.05 * 0.95 / 10 + 0.25 * 0.75 / 10),
        ("log_rate_ratio", (0, 20, 2, 10), math.log(0.5 / 20 / 0.25), 2 + 0.4),
        ("mean_difference", (5, 3, 9, 0, 8, 16), 5, 1 + 4),
    ],
)
def test_measures(measure, numbers, estimate, variance):
    keys = {"log_rate_ratio": ("events", "exposure"), "mean_difference": ("estimate", "sd", "n")}
    headers = [f"{arm}_{key}" for arm in ("treatment", "control") for key in keys.get(measure, ("events", "n"))]
    name = saved(f"study,{','.join(headers)}\nA,{','.join(map(str, numbers))}\n")
    expected = [("A", pytest.approx(estimate, abs=5e-5), pytest.approx(variance**0.5, abs=5e-5))]
    for studies in (name, [{"study": "A", **dict(zip(headers, numbers, strict=True))}]):
        assert rows(load(studies, NORMAL, measure=measure), "estimate", "se") == expected


def test_a_header_in_two_rows():
    table = [["Study", "Drug", None, "Placebo"], [None, "Events", "Total", "Events", "Total"], ["A", 4, 123, 11, 139]]
    columns = {"events": "Placebo Events", "n": "Placebo Total"}
    for name in (workbook(["A1:A2", "B1:C1", "D1:E1"], arms=table), workbook(arms=table)):
        assert rows(load(name, columns=columns), "events", "n") == [("A", 11, 139)]


def test_moving_rows_between_two_selections_changes_the_fingerprint():
    def prior(arm):
        history = {"studies": "t.csv", "where": {"arm": arm}, "mean": "flat", "heterogeneity": {"point": 0.1}}
        return {"prior": {"meta_analysis": history}}

    def fingerprint(first, second):
        saved(f"study,arm,events,n\nA,{first},1,9\nA,{second},5,9\n")
        spec = {"borrowspec": 1, "likelihood": {"binomial": {"n": 9}}, "alternatives": {"other": prior("y")}}
        return borrowspec.load(spec | prior("x")).fingerprint

    assert fingerprint("x", "y") != fingerprint("y", "x")


def test_check_and_the_report_say_what_was_read(capsys):
    table = [["study", "arm", "r", "n", "*year*"], ["A", "x", 1, 9], ["A", "y", 2, 9], ["<b>B", "x"], ["C", "x", 3, 9]]
    workbook(Final=[["Title"], *table])
    saved(
        "borrowspec: 1\nlikelihood: {binomial: {n: 9}}\nprior:\n  meta_analysis:\n    studies: t.xlsx\n"
        "    where: {arm: x}\n    columns: {events: r}\n    exclude: {<b>B: Lost}\n"
        "    mean: flat\n    heterogeneity: {point: 0.1}\n",
        "spec.yaml",
    )
    said = [
        "t.xlsx, sheet 'Final'",
        "header in row 2",
        "2 studies, from rows 3 and 6",
        "where 'arm' is 'x' are read, which leaves out 1 row",
        "B (Lost)",
        "events from 'r'",
    ]
    printed = command(capsys, "check", "spec.yaml").out
    report = borrowspec.load("spec.yaml").report("plan.md").read_text("utf-8")
    assert [words for words in said if words not in printed or words not in report] == []
    assert r"Not read: '\*year\*'" in report
    assert r"Excluded: \<b\>B" in report
