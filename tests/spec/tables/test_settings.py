"""Covariates, strata and the new trial's row, from the table to the plan."""

import pytest
from table_specs import NORMAL, load, refusal, saved, workbook

WIDE = {"normal": {"mean": 0, "sd": 1}}
SD = {"half_normal": {"scale": 1}}
TABLE = """study,year,region,source,events,n
Alder,-3,EU,trial,9,62
Birch,0.5,asia,Registry,19,104
Cedar,2,EU,trial,14,58
cedar,2,Asia,trial,5,41
"""
KEYS = {
    "covariates": {"year": WIDE, "region": {"levels": ["EU", "Asia"], **WIDE}},
    "heterogeneity": {"by": "source", "strata": {"trial": SD, "registry": SD}},
    "current": {"year": 1, "region": "Asia", "source": "registry"},
}
ROWS = [
    ("Alder", -3, 0, "trial"),
    ("Birch", 0.5, 1, "registry"),
    ("Cedar", 2, 0, "trial"),
    ("Cedar", 2, 1, "trial"),
]
YEAR = {"covariates": {"year": WIDE}, "current": {"year": 0}}


def body(model):
    return model.plan.main.arms[0].prior.body


def settings(model):
    rows = body(model).included
    return [(row.name, *map(float, row.setting.covariates.values()), row.setting.stratum) for row in rows]


def inline(text):
    header, *rows = (line.split(",") for line in text.splitlines())
    return [dict(zip(header, row, strict=True)) for row in rows]


@pytest.mark.parametrize("form", [saved, inline, lambda text: saved(text.replace(",", ";").replace(".", ","))])
def test_numbers_levels_and_strata_are_read(form):
    model = load(form(TABLE), **KEYS)
    assert settings(model) == ROWS
    assert list(body(model).coefficients) == ["year", "region (Asia against EU)"]
    assert [len(rows) for rows in body(model).rows_by_study] == [1, 1, 2]
    current = body(model).current
    assert (list(current.covariates.values()), current.stratum) == ([1, 1], "registry")


def test_a_factor_has_a_column_for_each_level_but_the_first():
    factor = {"covariates": {"drug": {"levels": ["b", "c", "a"], "flat": True}}, "current": {"drug": "b"}}
    model = load(saved("study,drug,estimate,se\nA,a,1,1\nB,b,5,2\nC,c,2,3"), NORMAL, **factor)
    assert body(model).coefficients == {"drug (c against b)": None, "drug (a against b)": None}
    assert settings(model) == [("A", 0, 1, None), ("B", 0, 0, None), ("C", 1, 0, None)]


def test_columns_where_and_measure_apply():
    text = "Trial,Start,Age,treatment_events,treatment_n,control_events,control_n\n"
    text += "A,2010,adult,5,21,3,22\nA,2010,child,4,12,1,11\nB,2018,adult,9,33,7,31\n"
    columns = {"year": {"formula": "Start - 2015"}}
    model = load(saved(text), NORMAL, measure="log_odds_ratio", where={"Age": "adult"}, columns=columns, **YEAR)
    assert settings(model) == [("A", -5, None), ("B", 3, None)]


def test_yes_and_no_a_merged_cell_and_one_column_in_two_roles():
    rows = [["study", "year", "blind", "events", "n"], ["A", 3, "yes", 4, 21], ["A", None, "No", 7, 32]]
    covariates = {"year": WIDE, "blind": WIDE}
    model = load(workbook(merged=["B2:B3"], Sheet=rows), covariates=covariates, current={"year": 3, "blind": "yes"})
    assert settings(model) == [("A", 3, 1, None), ("A", 3, 0, None)]
    assert body(model).current.covariates["blind"] == 1
    both = {"covariates": {"phase": WIDE}, "heterogeneity": {"by": "phase", "strata": {2: SD, 3: SD}}}
    model = load(saved("study,phase,events,n\nA,2.0,4,21\nB,3,7,32"), current={"phase": 3}, **both)
    assert settings(model) == [("A", 2, "2"), ("B", 3, "3")]


def test_exclusions_take_a_whole_study_or_one_row_and_spare_its_covariates():
    assert settings(load(saved(TABLE.replace("2,Asia", ",Mars")), exclude={"Cedar": "Open label"}, **KEYS)) == ROWS[:2]
    text = "study,year,events,n,exclude\nA,1,4,21,\nA,2,7,32,Another endpoint\nB,0,3,17,"
    assert settings(load(saved(text), **YEAR)) == [("A", 1, None), ("B", 0, None)]


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("Registry", "cohort", 3, "'cohort', a stratum without a prior"),
        ("Registry", "", 3, "column 'source' has no value"),
        ("0.5", "NA", 3, "every study needs the covariate 'year'"),
        ("0.5", "late", 3, "'late', which is no number"),
        ("0.5", "2009-11", 3, "'2009-11'"),
        (",asia,", ",Mars,", 3, "'Mars', which is none of its 'levels'"),
        ("Asia", "EU", 5, "a second time with the same covariates (see t.csv:4)"),
        ("Asia,trial", "Asia,registry", 5, "a study has one random effect"),
        ("year", "when", 1, "there is no column 'year'"),
        ("5,41\n", "5,41\nTotal,,,,47,265\n", 6, "looks like a summary"),
        ("5,41\n", "5,41\nElm,1,EU,trial,47,265\n", 6, "whose numbers pool the other rows"),
        ("5,41\n", "5,41\nCedar,3,EU,trial,19,99\n", 6, "whose numbers pool the other rows"),
    ],
)
def test_a_mistake_in_the_table_is_located(old, new, line, cause):
    said = refusal(saved(TABLE.replace(old, new)), **KEYS).splitlines()
    assert any(f"t.csv:{line}:" in problem and cause in problem for problem in said), said


def test_strata_alone_do_not_tell_rows_apart():
    assert "a second time" in refusal(saved(TABLE), heterogeneity=KEYS["heterogeneity"], current={"source": "trial"})


def test_rows_that_a_covariate_tells_apart_are_no_summary_and_no_second_header():
    text = "study,age,kind,events,n\nA,young,trial,4,21\nA,old,trial,4,21\nB,young,study,8,43\nB,old,study,3,17"
    keys = {"covariates": {"age": {"levels": ["young", "old"], **WIDE}}, "current": {"age": "old", "kind": "trial"}}
    assert (
        len(settings(load(saved(text), heterogeneity={"by": "kind", "strata": {"trial": SD, "study": SD}}, **keys)))
        == 4
    )


def test_arms_are_doubted_unless_a_covariate_marks_the_controls():
    text = "study,arm,year,events,n\nA,placebo,0,4,21\nA,drug,10,9,23\nB,placebo,{},8,43\nB,drug,20,19,41"
    assert len(settings(load(saved(text.format(0)), **YEAR))) == 4
    assert "has different arms" in refusal(saved(text.format(1)), **YEAR)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"current": {"year": 1, "source": "trial"}}, "'current' lacks the new trial's 'region'"),
        ({"current": KEYS["current"] | {"region": "Mars"}}, "'Mars' is none of the 'levels' of 'region'"),
        ({"current": KEYS["current"] | {"source": "cohort"}}, "'cohort' is none of the 'strata' of 'source'"),
        ({"current": KEYS["current"] | {"yaer": 2}}, "'yaer' is no covariate here"),
        ({"current": KEYS["current"] | {"year": "data.n"}}, "numbers and constants"),
        ({"current": KEYS["current"] | {"year": [1, 2]}}, "'year' has a list of 2"),
        ({"covariates": KEYS["covariates"] | {"n": WIDE}}, "'n' names a column of the studies' own data"),
        ({"covariates": KEYS["covariates"] | {"year": {"flat": True, "truncate": [0, 1]}}}, "'flat' is improper"),
        ({"covariates": KEYS["covariates"] | {"year": 3}}, "cannot stand here"),
        ({"heterogeneity": {"by": "source"}}, "'strata' is missing"),
        ({"heterogeneity": {"by": "source", "strata": {"trial": SD, "registry": SD, "rwd": SD}}}, "the stratum 'rwd'"),
    ],
)
def test_a_mistake_in_the_spec_is_named(change, cause):
    assert cause in refusal(saved(TABLE), **KEYS | change)


def test_current_is_needed_exactly_with_covariates_or_strata():
    plain = saved("study,year,events,n\nA,1,4,21")
    assert "add 'current: {year: ...}'" in refusal(plain, covariates={"year": WIDE})
    assert "'current' has no effect" in refusal(plain, current={"year": 1})


def test_the_fingerprint_follows_the_values_and_not_their_spelling():
    def signed(text, **change):
        return load(saved(text), **KEYS | change).plan.fingerprint

    original = signed(TABLE)
    reordered = dict(reversed(KEYS["covariates"].items()))
    respelt = TABLE.replace("0.5,asia", "0.50,ASIA")
    assert signed(respelt, current=KEYS["current"] | {"year": "2/2"}, covariates=reordered) == original
    changed = [
        signed(TABLE.replace(*pair)) for pair in [("0.5", "0.6"), (",asia", ",EU"), ("EU,trial,9", "EU,registry,9")]
    ]
    changed.append(signed(TABLE, current=KEYS["current"] | {"region": "EU"}))
    assert len({original, *changed}) == 5
