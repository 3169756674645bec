import math
import re
import zipfile

import pytest
from table_specs import BINOMIAL, CLEAN, COUNTS, NORMAL, POISSON, load, refusal, rows, saved, workbook

from borrowspec.spec.tables.formats.grids import MAX_LINES
from borrowspec.spec.tables.formats.sources import MAX_BYTES, MAX_WORKBOOK_BYTES


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("cp1252"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Placebo arms of each study, with events\n\n,,\n Study , N ,EVENTS\nMüller,1070,230\n\nB,44,12\nC,51,0\n,,\n",
        '"","study","n","events"\n"1","Müller",1070,230\n"2","B",44,12\n"3","C",51,0\n',
        '"study" "n" "events"\n"1" "Müller" 1070 230\n"2" "B" 44 12\n"3" "C" 51 0\n',
        "study\tn\tevents\n1\tMüller\t1070\t230\n2\tB\t44\t12\n3\tC\t51\t0\n",
        CLEAN.replace("1070", '"1,070"'),
        CLEAN.replace(",", ";").replace("1070", "1.070"),
        CLEAN.replace("1070", "1\u00a0070").replace("44", "44.0"),
        CLEAN.replace("0\n", "0,\n").replace("12\n", "12,\n"),
        CLEAN.encode("utf-32"),
        f"```csv\n{CLEAN}```\n",
        "| study | n | events |\n|---|--:|--:|\n| Müller | 1070 | 230 |\n| B | 44 | 12 |\n| C | 51 | 0 |\n",
        "study\t\tn\tevents\nMüller\t1070\t230\nB\t\t  44\t 12\nC \t\t  51   0\n",
        'id study\t\tn events\n1  "Müller"\t1070 230\n2  "B"\t\t44   12\n3  "C"\t\t51    0\n',
        "study n events\n1 Müller 1070 230\n2 B 44 12\n3 C 51 0\n",
        "study\tn\tevents\tweight\nMüller\t1,070\t230\t0.5\nB\t44\t12\t1\nC\t51\t0\t2\n",
        "events,year,study,n,exclude\n230,2001,Müller,1070,no\n12,2002,B,44\n0,2003,C,51,NA\n",
    ],
)
def test_a_file_saved_another_way_gives_the_same_studies_and_fingerprint(content):
    clean = load(saved(CLEAN))
    model = load(saved(content))
    assert rows(model, "events", "n") == COUNTS
    assert model.fingerprint == clean.fingerprint
    assert [path.name for path in model.inputs] == ["t.csv"]


def test_a_changed_count_changes_the_fingerprint():
    assert load(saved(CLEAN)).fingerprint != load(saved(CLEAN.replace("12", "13"))).fingerprint


@pytest.mark.parametrize(
    ("content", "estimate", "se"),
    [
        ("study;estimate;se\nA;−1,234;0,5\n", -1.234, 0.5),
        ("study;estimate;se\nA;1.234;0,5\n", 1234, 0.5),
        ("study;estimate;se\nA;1.234;0.5\n", 1.234, 0.5),
        ("study,estimate,se\nA,1.234,2\n", 1.234, 2),
        ('study,estimate,se\nA,"1,234.5",1E-2\n', 1234.5, 0.01),
        ("study,estimate,se\nA,－１．２５,0·5\n", -1.25, 0.5),
        ("study,estimate,sd,n\nA,–3,10,25\n", -3, 2),
        ("Study,Estimate,CI lower,CI upper\nA,1,0,2\n", 1, 1 / 1.959963985),
        ("study,ratio,conf.low,conf.high,ci_level\nA,2,1,4,90%\n", math.log(2), math.log(2) / 1.644853627),
    ],
)
def test_normal_rows(content, estimate, se):
    assert rows(load(saved(content), NORMAL), "estimate", "se") == [("A", pytest.approx(estimate), pytest.approx(se))]


def test_columns_choose_between_rivals():
    name = saved("trial,n,N\nA,3,10\n")
    assert "'n' is ambiguous: it may be column 2 ('n') and 3 ('N')" in refusal(name)
    assert rows(load(name, columns={"events": "n", "n": "N"}), "events", "n") == [("A", 3, 10)]
    name = saved("study,estimate,se,lower,upper\nA,1,0.4,0,2\n")
    assert "t.csv:2: column 'se' and 'lower' give the same thing twice" in refusal(name, NORMAL)
    assert rows(load(name, NORMAL, columns={"se": "se"}), "se") == [("A", 0.4)]


def test_every_mistake_is_reported_at_once_with_its_row_and_column():
    name = saved("Title\nstudy,N,r\nA,10,11\nB,,2\nC,12,two\nD,0,0\nE,10,2.5\nF,9,1\nf,8,1\n,5,1\nG,1,200,3\n")
    lines = refusal(name, columns={"events": "r"}).split("\n")
    starts = [
        "t.csv:3: column 'r' has 11, which is more than the 10 in column 'N'",
        "t.csv:4: column 'N' is empty",
        "t.csv:5: column 'r' has 'two', which is not a number",
        "t.csv:6: column 'N' has 0",
        "t.csv:7: column 'r' has '2.5', but must be a whole number",
        "t.csv:9: 'study' has 'f' a second time (see t.csv:8)",
        "t.csv:10: column 'study' is empty",
        "t.csv:11: this row has 4 cells, but the header has 3",
    ]
    assert [line[: len(start)] for line, start in zip(lines, starts, strict=True)] == starts


@pytest.mark.parametrize(
    ("content", "likelihood", "expected"),
    [
        (
            "study;estimate;se\nA;1.234;2\n",
            NORMAL,
            "t.csv:2: .*decimal point or a thousands separator; write 1.2340 or 1234",
        ),
        ("study\testimate\tse\nA\t1,234\t2\n", NORMAL, "t.csv:2: .*decimal comma or a thousands separator"),
        ("study;events;n\nA;1;12.000\n", BINOMIAL, "t.csv:2: column 'n' .*thousands separator"),
        ("study,events,exposure\n1,5,10,5\n2,6,11,5\n", POISSON, "t.csv:2: this row has 4 cells"),
        ("study,n,events,exclude\nA,1,200,30,\nB,10,2,\n", BINOMIAL, "t.csv:2: this row has 5 cells"),
        (CLEAN + "Total (95% CI),9,1\n", BINOMIAL, "t.csv:5: .*summary of the other rows"),
        (CLEAN + "Razem,1165,242\n", BINOMIAL, "t.csv:5: .*pool the other rows"),
        (CLEAN + "Source: table 2\n", BINOMIAL, "t.csv:5: this row has 1 cell"),
        (CLEAN + '"D,5,1\nE,6,1\n', BINOMIAL, "t.csv:5: .*quotation marks"),
        ("study,n,r\nA,5,1\n", BINOMIAL, "t.csv:1: there is no column 'events' among study, n, r"),
        ("study,estimate,n\nA,5,10\n", NORMAL, "t.csv:1: there is no column 'se'"),
        ("study,estimate,sd,n\nA,5,,10\n", {"normal": {"sd": 3, "n": 9}}, "t.csv:2: column 'sd' is empty"),
        ("study,estimate,lower,upper\nA,2,1,4\n", NORMAL, "t.csv:2: .*write 'ratio'"),
        ("study,n,events,exclude\nA,5,1,yes\nB,5,1,\n", BINOMIAL, "t.csv:2: .*write the reason"),
        ("study,n,events,exclude\nA,5,1,Open label\n", BINOMIAL, "every study is excluded"),
        ("study,n,events\n", BINOMIAL, "t.csv:1: there are no studies"),
        ("", BINOMIAL, "t.csv:1: no header"),
    ],
)
def test_refusals(content, likelihood, expected):
    assert re.search(expected, refusal(saved(content), likelihood))


def test_an_excluded_study_is_kept_with_its_reason_and_changes_nothing():
    model = load(saved("study,n,events,exclude\nA,40,9,\nB,30,29,Open label\nC,,,Not reported\nTotal,70,38,Totals\n"))
    assert rows(model, "events") == [("A", 9), ("B", 29), ("C", None), ("Total", 38)]
    inline = load([{"study": "A", "events": 9, "n": 40, "exclude": False}, {"study": "C", "exclude": "Not reported"}])
    assert model.prior.cdf(0.3) == inline.prior.cdf(0.3) == load([{"study": "A", "events": 9, "n": 40}]).prior.cdf(0.3)
    assert model.analyze()["prior"]["meta_analyses"][0]["studies"][2]["excluded"] == "Not reported"


@pytest.mark.parametrize(
    ("studies", "more", "expected"),
    [
        ([], {}, "needs at least one"),
        ([{"study": "A", "events": 0, "n": 0}], {}, "'n' must be positive"),
        ([{"study": "A", "events": 1}], {}, "'n' is missing"),
        ([{"study": "A", "events": 1, "n": 5}], {"sheet": "x"}, "'sheet' has no effect"),
        ([{"study": "A", "events": 0, "n": 5}], {"mean": "flat"}, "improper"),
        ([{"study": "A", "events": 5, "n": 5}], {"mean": "flat"}, "improper"),
        ([{"study": "A", "events": 0, "exposure": 5}], {"mean": "flat", "likelihood": POISSON}, "improper"),
        ("absent.csv", {}, "cannot read"),
        ("absent.csv", {"columns": {"r": "events"}}, "binomial studies have no 'r'"),
        ("old.xls", {}, "save it as CSV or xlsx"),
    ],
)
def test_refusals_in_the_spec(studies, more, expected):
    assert expected in refusal(studies, **more)


def test_under_a_logistic_likelihood_studies_are_log_odds_ratios():
    logistic = {"logistic": {"treatment": {"n": 9}, "control": {"n": 9}, "intercept": {"normal": {"mean": 0, "sd": 2}}}}
    model = load(saved("study,OR,se\nA,2,0.3\n"), logistic, columns={"ratio": "OR"})
    assert rows(model, "estimate", "se") == [("A", pytest.approx(math.log(2)), 0.3)]


def test_workbooks():
    table = [["Placebo arms"], [], [None, "Study", "N", "Events"], *([None, s, n, str(r)] for s, r, n in COUNTS)]
    assert rows(load(workbook(notes=[["From the papers"]], arms=table)), "events", "n") == COUNTS
    name = workbook(first=table, second=table[:4])
    assert "name one with 'sheet'" in refusal(name)
    assert rows(load(name, sheet="second"), "events", "n") == COUNTS[:1]
    assert "write 'second'" in refusal(name, sheet="secnd")
    assert "t.xlsx:7: column 'N' has a formula without" in refusal(workbook(arms=[*table, [None, "D", "=1+1", 1]]))
    stored = workbook(arms=[["study", "estimate", "se"], ["A", 1.234, "0,5"]])
    assert rows(load(stored, NORMAL), "estimate", "se") == [("A", 1.234, 0.5)]
    assert "no readable xlsx file" in refusal(saved(CLEAN, "t.xlsx"))


def test_a_workbook_with_shared_strings_as_excel_saves_them():
    strings = (
        "<si><t>n</t></si><si><r><t>Mül</t></r><r><rPr><b/></rPr><t>ler</t></r><rPh sb='0' eb='1'><t>x</t></rPh></si>"
    )
    with zipfile.ZipFile(workbook(arms=[["study", "events", 7777], [8888, 1, 9]])) as old:
        parts = {name: old.read(name).decode() for name in old.namelist() if "sharedStrings" not in name}
    sheet = parts["xl/worksheets/sheet1.xml"].replace('t="s"', 't="inlineStr"')
    for cell, text in (("A1", "study"), ("B1", "events")):
        sheet = re.sub(f'(<c r="{cell}"[^>]*>).*?</c>', rf"\1<is><t>{text}</t></is></c>", sheet)
    sheet = sheet.replace('t="n"><v>7777', 't="s"><v>0').replace('t="n"><v>8888', 't="s"><v>1')
    namespace = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
    parts |= {"xl/worksheets/sheet1.xml": sheet, "xl/sharedStrings.xml": f'<sst xmlns="{namespace}">{strings}</sst>'}
    with zipfile.ZipFile("excel.xlsx", "w") as new:
        for name, content in parts.items():
            new.writestr(name, content)
    assert rows(load("excel.xlsx"), "events", "n") == [("Müller", 1, 9)]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (lambda: "x" * (MAX_BYTES + 1), "larger than the limit"),
        (lambda: "study,n,events\n" + "A,5,1\n" * 200_000, "t.csv:502: too many studies"),
        (lambda: CLEAN + "x," * 3000, "t.csv:5: .*1,000 columns"),
        (lambda: CLEAN + "," * 3_000_000, "t.csv:5: .*1,000,000 characters"),
        (lambda: CLEAN + "\n" * MAX_LINES, "250,000 lines"),
    ],
    ids=["bytes", "studies", "columns", "one long line", "lines"],
)
def test_text_past_a_limit_is_refused(content, expected):
    assert re.search(expected, refusal(saved(content())))


def test_a_small_workbook_that_unpacks_to_a_huge_one_is_refused():
    with zipfile.ZipFile("packed.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * (MAX_WORKBOOK_BYTES + 1))
    assert "unpacks to more than" in refusal("packed.xlsx")
