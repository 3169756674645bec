import re

import pytest

import borrowspec

WIDE = {"normal": {"mean": 0, "sd": 2}}
CLEAN = "treatment,outcome,age\n1,1,-1.5\n0,0,0.25\n1,0,2\n0,1,1\n1,1,0\n"
COLUMNS = (1, 0, 1, 0, 1), (1, 0, 0, 1, 1), ((-1.5, 0.25, 2, 1, 0),)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p.csv").write_text(CLEAN)
    return tmp_path


def spec(logistic=(), **more):
    body = {"treatment": {"n": 3}, "control": {"n": 2}, "intercept": WIDE, "covariates": {"age": WIDE}} | dict(logistic)
    likelihood = {"logistic": {key: value for key, value in body.items() if value}}
    return {"borrowspec": 1, "likelihood": likelihood, "prior": WIDE, **more}


def refusal(source, **data):
    with pytest.raises(borrowspec.SpecError) as caught:
        borrowspec.load(source, data=data or None)
    return str(caught.value)


@pytest.mark.parametrize(
    ("content", "more"),
    [
        ("Arm;Response;AGE\nActive;Yes;−1,5\nplacebo;no;0,25\nactive;No;2\nPlacebo;Y;1\nactive;TRUE;0\n", {}),
        ("id,trt,event,age\na,T,1.0,-1.5\nb,C,0.0,.25\nc,T,0,2\nd,C,1,1\ne,T,1,0\n", {}),
        (
            "g,y,years\n2,dead,-1.5\n1,alive,0.25\n2,alive,2\n1,Dead,1\n2.0,dead,0\n",
            {
                "columns": {"treatment": "g", "outcome": "y", "age": "years"},
                "coding": {"treatment": {"2": 1, "1": 0}, "outcome": {"dead": 1, "alive": 0}},
            },
        ),
    ],
)
def test_ways_to_write_a_patient(folder, content, more):
    (folder / "p.csv").write_text(content, "utf-8")
    patients = borrowspec.load(spec(), data={"patients": "p.csv", **more}).plan.main.scenarios["observed"].patients
    assert (patients.treated, patients.outcomes, patients.covariates) == COLUMNS


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            "treatment,outcome,age\n1,1,3\n2,0,4\n2,1,5\n",
            r"p.csv:3: column 'treatment' has '2' \(and on 1 more.*coding",
        ),
        ("treatment,outcome,age\nactive,1,3\nplacebo,0,4\ncontrol,1,5\n", "p.csv:4: .*may be different arms"),
        ("treatment,outcome,age\n1,success,3\n0,0,4\n", "p.csv:2: column 'outcome' has 'success'"),
        ("treatment,outcome,age\n1,1,3\n1,0,4\n", "p.csv:1: .*one arm only"),
        ("treatment,outcome,age\n1,1,old\n0,0,young\n", "p.csv:2: column 'age' has 'old'.*coding"),
        (CLEAN + "1,,3\n0,1,NA\n", "p.csv:7: column 'outcome' is empty.*\np.csv:8: column 'age' has 'NA'"),
        (CLEAN + "Total,3,1.75\n", "p.csv:7: column 'treatment' has 'Total'"),
        ("id,treatment,outcome,age\na,1,1,3\na,0,0,4\n", "p.csv:3: column 'id' has 'a' a second time"),
        ("arm,group,outcome,age\n1,1,1,3\n", "p.csv:1: 'treatment' is ambiguous"),
        ("treatment,outcome\n1,1\n0,1\n", "p.csv:1: there is no column 'age'"),
        (CLEAN + "1,1,1\n" * 10_000, "too many patients"),
        (CLEAN + "1,1,\n" * 500, "400 more mistakes"),
    ],
    ids=lambda value: value[-30:],
)
def test_refusals_in_the_table(folder, content, expected):
    (folder / "p.csv").write_text(content)
    assert re.search(expected, refusal(spec(), patients="p.csv"))


MIXTURE = {"components": {"narrow": {"weight": 0.5, "point": 0}, "wide": WIDE}}
TABLE = {"patients": "p.csv"}


@pytest.mark.parametrize(
    ("source", "data", "expected"),
    [
        (spec(scenarios={"a": {"treatment": {"events": 1}, "control": {"events": 1}}}), {}, "write 'patients: FILE'"),
        (spec(design={"truth": {"theta": [0], "control": [0.3]}}), {}, "'design' cannot be computed"),
        (spec({"intercept": None, "approximation": "normal"}), {}, "need the exact likelihood"),
        (spec({"covariates": {f"x{j}": WIDE for j in range(16)}}), {}, "the limit is 15"),
        (spec({"covariates": {f"x{j}": MIXTURE for j in range(5)}}), {}, "32 combinations"),
        (spec({"covariates": {"Outcome": WIDE}}), {}, "rename the covariate"),
        (spec(), TABLE | {"columns": {"sex": "SEX"}}, "nothing uses the column 'sex'"),
        (spec(), TABLE | {"coding": {"outcome": {"1": 2, "0": 0}}}, "write 0 or 1"),
        (spec(), TABLE | {"interim": True}, "remove 'interim'"),
        (spec(), TABLE | {"control": {"events": 1}}, "remove control"),
        (spec(likelihood={"normal": {"se": 1}}), TABLE, "needs the sd of one observation"),
    ],
)
def test_refusals_in_the_spec(source, data, expected):
    assert expected in refusal(source, **data)


def test_real_data_lie_beside_their_file_and_leave_the_fingerprint_alone(folder):
    (folder / "locked").mkdir()
    (folder / "locked" / "final.csv").write_text(CLEAN)
    (folder / "locked" / "data.yaml").write_text("patients: final.csv")
    model = borrowspec.load(spec(), data="locked/data.yaml")
    assert model.fingerprint == borrowspec.load(spec()).fingerprint
    assert [path.name for path in model.inputs] == ["data.yaml", "final.csv"]
    result = model.analyze()["results"]["observed"]
    assert result["data"] == {"treatment.events": 2, "treatment.n": 3, "control.events": 1, "control.n": 2}
    assert model.posterior(patients="p.csv").mean() == pytest.approx(result["posterior"]["mean"])


def test_a_scenarios_table_is_part_of_the_fingerprint(folder):
    def fingerprint(content):
        (folder / "p.csv").write_text(content)
        return borrowspec.load(spec(scenarios={"a": TABLE})).fingerprint

    assert fingerprint(CLEAN) == fingerprint(CLEAN.replace(",", ";").replace(".", ",")) != fingerprint(CLEAN + "1,1,1")


def test_counts_never_stand_in_for_the_table():
    with pytest.raises(borrowspec.SpecError, match="counts by arm are not enough"):
        borrowspec.load(spec()).posterior(treatment={"events": 1}, control={"events": 1})


def test_without_covariates_a_table_is_counted():
    model = borrowspec.load(spec({"covariates": None}))
    assert model.posterior(**TABLE).mean() == model.posterior(treatment={"events": 2}, control={"events": 1}).mean()
