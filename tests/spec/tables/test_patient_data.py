"""`patients` under each likelihood, from every kind of source."""

import re
import shutil
import subprocess

import pytest
from table_specs import load, rows, saved
from transport_files import transport_file

import borrowspec

WIDE = {"normal": {"mean": 0, "sd": 20}}
MODELS = {
    "normal": {"likelihood": {"normal": {"sd": 6, "n": 4}}, "prior": WIDE},
    "binomial": {"likelihood": {"binomial": {"n": 4}}, "prior": {"beta": {"a": 1, "b": 1}}},
    "poisson": {"likelihood": {"poisson": {"exposure": 4}}, "prior": {"gamma": {"shape": 1, "rate": 1}}},
}
HEADER = ["USUBJID", "TRT01P", "AVISIT", "CHG"]
VISITS = [
    ["1", "Médicament", "Week 4", None],
    ["1", "Médicament", "Week 12", -12.5],
    ["2", "Placebo", "Week 12", 0.0],
    ["3", "Médicament", "Week 12", -3.1],
    ["4", "Placebo", "Week 12", 2.2],
]
KEYS = {
    "where": {"AVISIT": "Week 12"},
    "columns": {"treatment": "TRT01P", "outcome": "CHG"},
    "coding": {"treatment": {"Médicament": "treatment", "Placebo": "control"}},
}
BY_ARM = [{"estimate": -7.8, "n": 2, "se": 6 / 2**0.5}, {"estimate": 1.1, "n": 2, "se": 6 / 2**0.5}]


def one_arm(key, **more):
    return {"borrowspec": 1, **MODELS[key], **more}


def two_arms(key, **more):
    arms = {"treatment": MODELS[key], "control": MODELS[key]}
    return {"borrowspec": 1, "parameter": {"name": "d", "contrast": "difference"}, "arms": arms, **more}


def data_of(spec, patients, **keys):
    model = borrowspec.load(spec, data={"patients": patients, **keys})
    data = model.plan.main.scenarios["observed"].data
    return [pytest.approx({symbol.name[5:]: float(value) for symbol, value in arm.items()}) for arm in data]


def refusal(spec, patients, **keys):
    with pytest.raises(borrowspec.SpecError) as caught:
        data_of(spec, patients, **keys)
    return str(caught.value)


@pytest.mark.parametrize(
    ("key", "content", "totals"),
    [
        ("normal", "outcome\n1.5\n1.5\n-6\n9\n", {"estimate": 1.5, "n": 4, "se": 3}),
        ("binomial", "id,response\n1,Y\n2,N\n3,yes\n", {"events": 2, "n": 3}),
        ("poisson", "events;exposure\n2;0,5\n0;0\n1;1,25\n", {"events": 3, "exposure": 1.75}),
    ],
)
def test_each_likelihood_with_one_arm_and_with_two(key, content, totals):
    assert data_of(one_arm(key), saved(content)) == [totals]
    header, *lines = content.replace(",", ";" if key != "poisson" else ",").replace("id", "site").splitlines()
    both = [f"{header};arm", *(f"{line};{arm}" for arm in ("treatment", "0") for line in lines)]
    assert data_of(two_arms(key), saved("\n".join(both))) == [totals, totals]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_sas_transport_file(encoding):
    assert data_of(two_arms("normal"), saved(transport_file(HEADER, VISITS, encoding), "a.xpt"), **KEYS) == BY_ARM


def test_a_damaged_transport_file():
    whole, spec = transport_file(HEADER, VISITS * 3), two_arms("normal")
    assert "its end is missing" in refusal(spec, saved(whole[:-80], "a.xpt"), **KEYS)
    assert "several data sets" in refusal(spec, saved(whole + whole[240:], "a.xpt"), **KEYS)
    assert "no readable SAS transport file" in refusal(spec, saved("a,b\n", "a.xpt"), **KEYS)
    without_where = {key: KEYS[key] for key in ("columns", "coding")}
    assert "a.xpt:1: column 'CHG' is empty" in refusal(spec, saved(whole, "a.xpt"), **without_where)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_data_frame_stands_for_a_path(library):
    frame = pytest.importorskip(library).DataFrame
    patients = frame(dict(zip(HEADER, map(list, zip(*VISITS, strict=True)), strict=True)))
    assert data_of(two_arms("normal"), patients, **KEYS) == BY_ARM
    posterior = borrowspec.load(one_arm("binomial")).posterior(patients=frame({"outcome": [True, True, False]}))
    assert posterior.mean() == pytest.approx(3 / 5)
    assert "data.patients:2: column 'outcome' is empty" in refusal(one_arm("normal"), frame({"outcome": [1.5, None]}))
    first, second = (load(frame({"study": ["A"], "events": [events], "n": [9]})) for events in (1, 2))
    assert rows(first, "events", "n") == [("A", 1, 9)]
    assert first.fingerprint != second.fingerprint


def test_a_frame_may_be_changed_after_it_is_loaded():
    frame = pytest.importorskip("pandas").DataFrame({"study": ["A"], "events": [1], "n": [9]}).set_index("study")
    model = load(frame)
    frame.loc["A", "events"] = 8
    assert rows(model.with_data({"events": 1, "n": 2}), "events") == [("A", 1)]


def test_inline_rows_with_constants():
    patients = [{"events": 3, "days": "2 * span"}, {"events": 3, "days": 73}]
    scenario = {"patients": patients, "columns": {"exposure": {"formula": "days / 365"}}}
    model = borrowspec.load(one_arm("poisson", constants={"span": 365}, scenarios={"a": scenario}))
    assert model.analyze()["results"]["a"]["data"] == pytest.approx({"events": 6, "exposure": 2.2})


def test_coding_may_give_a_missing_value_a_meaning():
    name = saved("id,outcome\n1,Y\n2,\n3,NA\n")
    assert data_of(one_arm("binomial"), name, coding={"outcome": {"Y": 1, "": 0, "NA": 0}}) == [{"events": 1, "n": 3}]


def test_a_patient_is_excluded_by_id():
    name = saved("Subject No.,outcome\nA1,1\nA2,\nA3,0\n")
    assert data_of(one_arm("binomial"), name, exclude={"A2": "Withdrew consent"}) == [{"events": 1, "n": 2}]
    assert "write 'A2'" in refusal(one_arm("binomial"), name, exclude={"A22": "Withdrew consent"})


def test_the_limit_is_on_the_rows_kept():
    name = saved("visit,outcome\n" + "1,1\n2,0\n" * 10_000)
    assert data_of(one_arm("binomial"), name, where={"visit": 2}) == [{"events": 0, "n": 10_000}]
    assert "t.csv:10002: too many patients" in refusal(one_arm("binomial"), name)


@pytest.mark.parametrize(
    ("key", "content", "expected"),
    [
        *(
            ("binomial", f"{header},outcome\n7,1\n7,0\n", f"t.csv:3: column '{header}' has '7' a second time")
            for header in ("SUBJID", "PATNO", "Participant ID", "patient_number", "pid", "ID")
        ),
        ("binomial", "id,subject,outcome\n1,7,1\n2,7,0\n", "t.csv:3: column 'subject'"),
        ("binomial", "name,visit,outcome\nA,1,1\nA,2,0\n", "t.csv:1: column 'visit' is not read"),
        ("binomial", "outcome,freq\n1,12\n0,30\n", "t.csv:1: column 'freq' is not read"),
        ("binomial", "arm,outcome\nDrug,1\nPlacebo,0\n", "t.csv:1: column 'arm' .*different arms"),
        ("binomial", "outcome,exclude\n1,\n0,Withdrew\n", "t.csv:1: column 'exclude' is not read"),
        ("normal", "id,outcome\n1,2\n2,3\n3,7\nMean,4\n", "t.csv:5: .*pool others"),
        ("normal", "id,outcome\n1,2\n2,3\n3,7\n,12\n", "t.csv:5: .*pool others"),
        ("poisson", "events,exposure\n1,2\n2,3\n3,7\n6,12\n", "t.csv:5: .*pool others"),
        ("poisson", "events,exposure\n1,0\n", "t.csv:2: .*the patient has events"),
        ("poisson", "events,exposure\n1.5,1\n", "t.csv:2: .*whole number"),
    ],
)
def test_rows_in_doubt(key, content, expected):
    assert re.search(expected, refusal(one_arm(key), saved(content)))


def test_a_subject_number_may_start_afresh_at_each_site():
    name = saved("site,SUBJID,outcome\nA,1,1\nB,1,0\n")
    assert data_of(one_arm("binomial"), name, columns={"patient": ["site", "SUBJID"]}) == [{"events": 1, "n": 2}]
    assert data_of(one_arm("binomial"), saved("SUBJID,USUBJID,outcome\n1,A1,1\n1,B1,0\n")) == [{"events": 1, "n": 2}]


def adjusted(covariates):
    sizes = {"treatment": {"n": 3}, "control": {"n": 3}}
    logistic = {**sizes, "intercept": {"normal": {"mean": 0, "sd": 2}}, "covariates": covariates}
    return {"borrowspec": 1, "likelihood": {"logistic": logistic}, "prior": {"normal": {"mean": 0, "sd": 2}}}


def test_a_factor_is_its_columns_of_indicators():
    saved("arm,outcome,state,fair,poor\n1,1,poor,0,1\n1,0,Good,0,0\n1,1,fair,1,0\n0,0,poor,0,1\n0,1,good,0,0\n")
    prior, data = {"normal": {"mean": -0.5, "sd": 1}}, {"patients": "t.csv"}
    factor = borrowspec.load(adjusted({"state": {"levels": ["good", "fair", "poor"], **prior}}), data=data)
    by_hand = borrowspec.load(adjusted({"fair": prior, "poor": prior}), data=data)
    assert factor.analyze()["results"]["observed"]["posterior"] == by_hand.analyze()["results"]["observed"]["posterior"]
    assert factor.audit()["passed"]
    assert "t.csv:4: column 'state' has 'fair'" in refusal(
        adjusted({"state": {"levels": ["good", "poor"], **prior}}), "t.csv"
    )
    assert "two or more" in refusal(adjusted({"state": {"levels": ["good", "Good"], **prior}}), "t.csv")
    assert "the limit is 15" in refusal(adjusted({"state": {"levels": list(range(17)), **prior}}), "t.csv")


def test_data_far_above_the_planned_size_get_a_diagnostic():
    def warning(spec, data):
        found = borrowspec.load(spec).analyze(data)["results"]["observed"]["diagnostics"]
        return next((note["message"] for note in found if note["code"] == "larger_than_planned"), None)

    assert warning(one_arm("binomial"), {"events": 1, "n": 6}) is None
    assert "7 against a planned 4" in warning(one_arm("binomial"), {"events": 1, "n": 7})
    assert "1460 against a planned 4" in warning(one_arm("poisson"), {"events": 1, "exposure": 1460})
    assert warning(one_arm("normal"), {"estimate": 1, "se": 0.1}) is None
    arms = {"treatment": {"events": 1, "n": 16}, "control": {"events": 1, "n": 3}}
    assert "16 on treatment against a planned 4" in warning(two_arms("binomial"), arms)
    assert "19 against 6" in warning(adjusted(None) | {"likelihood": {"logistic": UNADJUSTED}}, arms)


UNADJUSTED = {"treatment": {"n": 3}, "control": {"n": 3}, "approximation": "normal"}


def new_kinds():
    """A prior from both arms' counts, and a scenario from a table of patients."""
    studies = saved("study,treatment_events,treatment_n,control_events,control_n\nA,14,60,25,58\nB,0,45,4,38\n")
    history = {"studies": studies, "measure": "log_odds_ratio", "mean": WIDE, "heterogeneity": {"point": 0.3}}
    scenarios = {"a": {"patients": [{"outcome": 1.5}, {"outcome": -4}]}}
    return borrowspec.load(one_arm("normal", prior={"meta_analysis": history}, scenarios=scenarios))


def test_the_audit_follows_the_new_kinds_of_table():
    assert new_kinds().audit()["passed"]


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
def test_the_r_script_follows_the_new_kinds_of_table():
    model = new_kinds()
    model.export("r", "script.R")
    printed = dict(line.split() for line in subprocess.check_output(["Rscript", "script.R"], text=True).splitlines())
    expected = model.analyze()["results"]["a"]["posterior"]["mean"]
    assert float(printed["results.a.posterior.mean"]) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Patientennummer;outcome\n11;1\n11;2\n12;4\n", r"t.csv:3: .*second time"),
        ("N° patient;outcome\n11;1\n11;2\n12;4\n", r"t.csv:3: .*second time"),
        ("Visite;outcome\n1;1\n2;2\n1;4\n", r"t.csv:1: column 'Visite'"),
        ("outcome;Anzahl\n1;12\n2;7\n", r"t.csv:1: column 'Anzahl'"),
        ("patient,outcome\n1,3.5\n2,4.5\n3,7.1\nKeskiarvo,5.03\n", r"t.csv:5: .*the total or the mean"),
        ("id,outcome\n1,2\n2,3\n3,6\n,11\n4,1\n5,8\n6,9\n,18\n", r"(?s)t.csv:5: .*the total.*t.csv:9: .*the total"),
        ("outcome\n3.5\n4\n\n7\n", r"t.csv:4: this row is empty"),
        ('outcome\n3.5\n""\n7\n', r"t.csv:3: this row is empty"),
    ],
)
def test_rows_that_may_not_be_one_patient_each(content, expected):
    assert re.search(expected, refusal(one_arm("normal"), saved(content)))


@pytest.mark.parametrize(
    "content",
    [
        "proband,outcome\n1,119.1\n0,122.3\n0,118.6\n1,120.4\n",
        "id,outcome\n1,119.1\n2,122.3\n3,118.6\n,120.4\n",
        "outcome\n\n119.1\n\n122.3\n\n118.6\n\n120.4\n\n",
    ],
)
def test_rows_that_are_one_patient_each(content):
    assert data_of(one_arm("normal"), saved(content)) == [{"estimate": 120.1, "n": 4, "se": 3}]


def test_a_frame_whose_text_is_bytes():
    frame = pytest.importorskip("pandas").DataFrame({"study": [b"Alder"], "events": [1], "n": [9]})
    assert rows(load(frame), "events") == [("Alder", 1)]
