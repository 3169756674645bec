"""A table of studies that may mean two things is refused at the row, and one that only looks so is read."""

import re
import zipfile

import numpy as np
import pytest
from table_specs import BINOMIAL, NORMAL, POISSON, load, refusal, rows, saved, workbook

WITH_SD = {"normal": {"sd": 12, "n": 40}}
THREE = "study,events,n\nAlder,23,107\nBirch,12,44\nCedar,19,51\n"
REASONS = "study,events,n,exclude\nAlder,23,107,\nBirch,12,44,{}\n"
TABLE = [["study", "events", "n", "exclude"], ["Alder", 23, 107], ["Birch", 12, 44, "Open label"], ["Cedar", 19, 51]]


def used(model):
    return [study.name for study in model.plan.main.arms[0].prior.body.included]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (THREE + "Alder,5,30\n", r"t.csv:5: .*second time"),
        (THREE + '"""",5,30\n', r"t.csv:5: .*ditto mark"),
        ("study,events,n\nAlder drug,5,30\nAlder (placebo),9,31\n", r"t.csv:2: .*another arm of the study in row 3"),
        ("study,arm,events,n\n1,Drug,5,30\n2,Placebo,9,31\n", r"t.csv:1: column 'arm' .*different arms"),
        (THREE + '"Overall (I2 = 0%, p = 0.5)",5,30\n', r"t.csv:5: .*looks like a summary"),
        (THREE + "Razem,54,202\n", r"t.csv:5: .*pool"),
        ("study,events,n\nA,23,107\nRazem,54,202\nB,12,44\nC,19,51\n", r"t.csv:3: .*pool"),
        (
            "study,events,n\nAdults,35,151\nA,23,107\nB,12,44\nChildren,28,90\nC,19,51\nD,9,39\n",
            r"t.csv:2: .*pool.*\nt.csv:5: .*pool",
        ),
        (THREE + "\nstudy,events,n,exclude\nDogwood,9,39,\n", r"t.csv:2: .*above the header in row 6"),
        (REASONS.format("") + "Study,N,Events,Exclude\nCedar,51,19,\n", r"t.csv:4: .*second header"),
        ("Elm,58,139\n" + THREE, r"t.csv:1: .*above the header"),
        ("study,events,n,year\nAlder,23,107,2005\nBirch,44,2008\n", r"t.csv:3: this row has 3 cells"),
        ("study,events,n,year,note\nAlder,23,107,2005,\nBirch,44,2008,pilot\n", r"t.csv:3: this row has 4 cells"),
        ("study,events,n,year,note\nAlder,23,107,2005,\nBirch,44,2008,\n", r"t.csv:3: this row has 4 cells"),
        ("study\tevents\tn\nAlder\t23\t107\nBirch 12\t44\n", r"t.csv:3: this row has 2 cells"),
        ("study\tn\tevents placebo\nAlder 2001\t107\t23\n", r"there is no column 'events'"),
        ("study\tevents\tn\nAlder\t23\t107.125\n", r"t.csv:2: .*107\.125"),
        ("study\tevents\tn\nAlder\t23\t1,070\n", r"t.csv:2: .*1,070"),
        ("study;events;n\nAlder;23;1,070\n", r"t.csv:2: .*1,070"),
        ("study,events,n\nAlder,23,107.125\n", r"t.csv:2: .*whole number"),
        ("study;events;n;weight\nAlder;23;107.125;0.5\n", r"t.csv:2: .*whole number"),
        ("study,events,n,include\nAlder,23,107,yes\nBirch,12,44,no\n", r"t.csv:1: column 'include' is not read"),
        ("study,events,n,Included?\nAlder,23,107,x\nBirch,12,44,\n", r"t.csv:1: column 'Included\?'"),
        ("study,events,n,omit\nAlder,23,107,0\nBirch,12,44,1\n", r"t.csv:1: column 'omit'"),
        (REASONS.format("Included after contact"), r"t.csv:3: .*may mean to keep"),
        *(
            (REASONS.format(error), r"t.csv:3: .*spreadsheet's error")
            for error in ("#REF!", "#Ref!", "#N/A", "#BEZUG!", "#NV", "#¿NOMBRE?", "#Н/Д", "#DIV/0!", "Err:502", "####")
        ),
    ],
)
def test_counts_in_doubt(content, expected):
    assert re.search(expected, refusal(saved(content)))


@pytest.mark.parametrize(
    "content",
    [
        "Placebo arms,version 2\n" + THREE,
        THREE.replace("Alder", "TOTAL 2015").replace("Birch", "Total Therapy").replace("Cedar", "#3"),
        "study,events,n\nAlder,10,50\nBirch,10,50\nCedar,20,100\n",
        "study,events,n\n1.1,23,107\n1.10,12,44\n01,19,51\n",
        "study,events,n,note\nAlder,23,107,pilot\nBirch,12,44\nCedar,19,51,#REF!\n",
        "study,events,n,include,se\nAlder,23,107,Y,0.1\nBirch,12,44,yes,0.2\nCedar,19,51,1,0.1\n",
        "study,events,n,n included,inclusion criteria\nA,23,107,110,Adults\nB,12,44,44,\nC,19,51,52,Any age\n",
        "study,control,arm,events,n\nA,x,Placebo,23,107\nB,y,Placebo + MTX,12,44\nC,z,Best support,19,51\n",
        "study\tevents\tn\texclusion criteria\nA 1\t23\t107\tnone\nB 2\t12\t44\tage\nC 3\t19\t51\tage\n",
        *(REASONS.format(word) + "Cedar,19,51,\n" for word in ("None", "included", "Not excluded", "nein", "–")),
    ],
)
def test_counts_without_doubt(content):
    assert len(used(load(saved(content)))) == 3


@pytest.mark.parametrize("reason", ["Not included", "No data", "Excluded", "Not eligible", "None of the endpoints"])
def test_a_reason_may_use_the_same_words(reason):
    assert used(load(saved(REASONS.format(reason)))) == ["Alder"]


def test_an_inline_word_that_once_excluded_a_study_is_refused_and_not_reread():
    assert "write the reason" in refusal([{"study": "A", "events": 1, "n": 9, "exclude": "None"}])


def test_thousands_of_a_count():
    assert rows(load(saved("study;events;n\nA;23;1.000\nB;12;44\n")), "n") == [("A", 1000), ("B", 44)]
    assert rows(load(saved('study,events,exposure\nA,"1,070",2.125\n'), POISSON), "events", "exposure") == [
        ("A", 1070, 2.125)
    ]


@pytest.mark.parametrize("header", ["sei", "stderr", "Std. Err", "seTE", "vi", "SEM", "sd_change", "selogHR"])
def test_an_error_under_an_unknown_header(header):
    name = saved(f"study,estimate,{header},ni\nA,1,0.5,16\n")
    assert f"t.csv:1: column '{header}' is not read" in refusal(name, WITH_SD, columns={"n": "ni"})
    assert rows(load(name, WITH_SD, columns={"se": header}), "se") == [("A", 0.5)]
    assert rows(load(name, WITH_SD, columns={"n": "ni", "sd": {"formula": "likelihood.sd"}}), "se") == [("A", 3)]
    name = saved(f"study,estimate,{header},n\nA,1,0.5,16\n")
    assert rows(load(name, WITH_SD, columns={"n": "n"}), "se") == [("A", 3)]


def test_errors_beside_the_one_that_is_read():
    assert "column 'sei' is not read" in refusal(saved("study,estimate,se,sei\nA,1,0.5,2\n"), NORMAL)
    assert rows(load("t.csv", NORMAL, columns={"se": "se"}), "se") == [("A", 0.5)]
    assert "the same thing twice" in refusal(saved("study,estimate,se,variance\nA,1,0.5,2\n"), NORMAL)
    assert rows(load(saved("study,estimate,se,sd_age,test\nA,1,0.5,9,2\n"), NORMAL), "se") == [("A", 0.5)]
    one_arm = saved("study,Ne,Me,Se\nA,16,1,10\n")
    assert "column 'Se' is not read" in refusal(one_arm, WITH_SD, columns={"estimate": "Me", "n": "Ne"})


def test_the_level_of_an_interval():
    name = saved("study,estimate,conf.low,conf.high,conf.level\nA,1,0,2,90\n")
    assert "column 'conf.level' is not read" in refusal(name, NORMAL)
    at_90 = [("A", pytest.approx(1 / 1.644853627))]
    assert rows(load(name, NORMAL, columns={"ci_level": "conf.level"}), "se") == at_90
    assert used(load(saved("study,estimate,lower,upper,conf.level,level\nA,1,0,2,0.95,3\n"), NORMAL)) == ["A"]
    name, ends = saved("study,estimate,lo90,hi90\nA,1,0,2\n"), {"ci_lower": "lo90", "ci_upper": "hi90"}
    assert "not 95%" in refusal(name, NORMAL, columns=ends)
    assert rows(load(name, NORMAL, columns=ends | {"ci_level": {"formula": "90%"}}), "se") == at_90


@pytest.mark.parametrize("is_random", [False, True])
def test_a_meta_analysis_of_the_other_rows_is_found_under_any_name(is_random):
    draw = np.random.default_rng(3)
    for _ in range(10):
        errors = draw.uniform(0.1, 0.4, 6)
        estimates, weights = draw.normal(0, 0.4, 6), errors**-2.0
        if is_random:
            q = weights @ (estimates - np.average(estimates, weights=weights)) ** 2
            weights = 1 / (errors**2 + max(0, (q - 5) / (weights.sum() - (weights**2).sum() / weights.sum())))
        pooled = np.average(estimates, weights=weights), weights.sum() ** -0.5
        lines = [
            f"S{i},{np.exp(y):.3f},{np.exp(y - 1.96 * s):.3f},{np.exp(y + 1.96 * s):.3f}\n"
            for i, (y, s) in enumerate([*zip(estimates, errors, strict=True), pooled])
        ]
        name = saved("study,ratio,lower,upper\n" + "".join(lines))
        assert "t.csv:8: column 'study' has 'S6', whose numbers pool" in refusal(name, NORMAL)
    assert len(used(load(name, NORMAL, exclude={"S6": "Pools the others"}))) == 6
    assert len(used(load(name, NORMAL, where={"study": [f"S{i}" for i in range(7)]}))) == 7


def test_an_imprecise_study_may_agree_with_the_mean():
    name = saved("study,estimate,se\nA,-0.3,0.2\nB,-0.1,0.2\nC,-0.5,0.2\nD,-0.3,0.35\n")
    assert len(used(load(name, NORMAL))) == 4


def test_merged_cells():
    assert used(load(workbook(["D3:D4"], arms=TABLE))) == ["Alder"]
    assert "t.xlsx:4: column 'n' is merged with the cell above" in refusal(
        workbook(["C3:C4"], arms=[row[:3] for row in TABLE])
    )
    assert "t.xlsx:2: column 'exclude' is merged" in refusal(workbook(["C2:D2"], arms=TABLE))
    assert used(load(workbook(["A1:D1"], arms=[["Title"], *TABLE]))) == ["Alder", "Cedar"]


def test_hidden_sheets():
    name = workbook(hidden=["old"], old=TABLE[:2], new=TABLE)
    assert used(load(name)) == ["Alder", "Cedar"]
    assert used(load(name, sheet="old")) == ["Alder"]
    assert "hidden sheet ('old')" in refusal(workbook(hidden=["old"], old=TABLE, notes=[["study", "comment"]]))


@pytest.mark.parametrize(
    ("cell", "is_saved"),
    [
        ('<c r="D2"><f>X</f></c>', False),
        ('<c r="D2"><f>X</f><v>0</v></c>', False),
        ('<c r="D2" t="str"><f>X</f><v></v></c>', True),
    ],
)
def test_a_formula_needs_its_saved_value(cell, is_saved):
    name = workbook(arms=[TABLE[0], [*TABLE[1], "=X"]])
    with zipfile.ZipFile(name) as old, zipfile.ZipFile("new.xlsx", "w") as new:
        for part in old.namelist():
            new.writestr(part, re.sub(rb'<c r="D2">.*?</c>', cell.encode(), old.read(part)))
    if is_saved:
        assert used(load("new.xlsx", BINOMIAL)) == ["Alder"]
    else:
        assert "new.xlsx:2: column 'exclude' has a formula without a saved value" in refusal("new.xlsx")


@pytest.mark.parametrize(
    ("header", "cell"), [("Écart-type", "4"), ("erreur type", "0,4"), ("CI", "0,7 to 2,3"), ("CI", "2,3")]
)
def test_a_spread_beside_a_size_alone(header, cell):
    assert f"column '{header}' is not read" in refusal(saved(f"study;estimate;{header};n\nA;1,5;{cell};50\n"), WITH_SD)


@pytest.mark.parametrize(
    ("header", "kept", "dropped"), [("Einschluss", "ja", "nein"), ("Ausschlussgrund", "", "Offen")]
)
def test_a_flag_in_german(header, kept, dropped):
    content = f"study;events;n;{header}\nA;3;31;{kept}\n"
    assert used(load(saved(content))) == ["A"]
    assert f"column '{header}' is not read" in refusal(saved(content + f"B;4;43;{dropped}\n"))


@pytest.mark.parametrize("above", [",,90% CI,", "Differences with 90% confidence intervals", ",,IC à 90 %,"])
def test_a_level_above_the_header(above):
    body = "\nstudy,estimate,lower,upper\nA,1,0,2\n"
    assert "{ci_level: {formula: 90%}}" in refusal(saved(above + body), NORMAL)
    assert used(load("t.csv", NORMAL, columns={"ci_level": {"formula": "90%"}})) == ["A"]
    assert used(load(saved(above.replace("90", "95") + body), NORMAL)) == ["A"]
    assert used(load(saved("Trials with 90% power" + body), NORMAL)) == ["A"]


def test_a_header_with_a_sign_in_a_formula():
    name = saved("study,Response %,n\nA,20,30\n")
    assert rows(load(name, columns={"events": {"formula": "response_ * n / 100"}}), "events") == [("A", 6)]
    assert "write 'Response_'" in refusal(name, columns={"events": {"formula": "Respons * n / 100"}})


def test_too_many_rows_of_a_workbook_are_counted_before_they_are_parsed():
    body = [[f"S{i}", 1, 9, "Placebo" if i > 600 else "Drug"] for i in range(1, 1102)]
    name = workbook(arms=[["study", "events", "n", "arm"], *body])
    # A damaged cell, which parsing its row would find, in a row that `where` leaves out.
    with zipfile.ZipFile(name) as old, zipfile.ZipFile("new.xlsx", "w") as new:
        for part in old.namelist():
            new.writestr(part, re.sub(rb'<c r="B550".*?</c>', b'<c r="B550"><v>x</v></c>', old.read(part)))
    assert "new.xlsx:1102: too many studies" in refusal("new.xlsx", where={"arm": "Placebo"})
    assert "no row has 'arm'" in refusal(name, where={"arm": "arm"})
    assert len(used(load(name, where={"arm": "Placebo", "study": ["S700"]}))) == 1
