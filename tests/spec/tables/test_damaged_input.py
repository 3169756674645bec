"""Whatever is done to a table or to its keys, it is read or refused, and never ends in another exception."""

import copy
import random

from table_specs import saved

import borrowspec

ROUNDS = 300
WIDE = {"normal": {"mean": 0, "sd": 2}}
CELLS = [
    "",
    "NA",
    "0",
    "-1",
    "1e100",
    "1e-100",
    "1,5",
    "1.234",
    "50%",
    "100",
    '"',
    "#REF!",
    "Total",
    "n",
    "x y",
    "\t",
    "k",
]
VALUES = [None, "", "n", "k", 0, [], {}, ["a", "n"], [["a"]], [None], {"formula": "1/0"}, {"formula": "n^n^n"}]
VALUES += [{"formula": "k * n"}, {"formula": "("}, {"formula": None}, {"formul": "n"}, {"a": "b"}, [{}], [{"n": [1]}]]
TABLES = [
    ("studies", "study,a,ratio,lower,upper,ci_level,n\nA,x,2,1,4,0.9,9\nB,x,1,0.5,2,95,8\nC,y,1,0.25,4,90%,7", {}),
    ("studies", "study,a,mean,variance,sd,n,exclude\nA,x,2,1,,9,\nB,x,1,,2,8,\nC,x,0,3,,7,\nD,y,1,4,,5,Lost", {}),
    (
        "studies",
        "study,a,treatment_events,treatment_n,control_events,n\nA,x,0,9,2,8\nB,x,1,7,3,6\nC,x,1,5,1,4",
        {"measure": "log_risk_ratio", "columns": {"control_n": "n"}, "exclude": {"B": "Lost"}},
    ),
    (
        "patients",
        "id,a,n,arm\n1,x,2.5,T\n2,x,3,C\n3,x,1,T\n4,x,0,C",
        {"columns": {"outcome": {"formula": "log(n + 1)"}}},
    ),
]


def damaged(draw):
    key, text, keys = copy.deepcopy(draw.choice(TABLES))
    lines = [line.split(",") for line in text.split("\n")]
    for _ in range(draw.randrange(3)):
        line = draw.choice(lines)
        position = draw.randrange(len(line))
        line[position : position + draw.choice([0, 1, 1, 1, 2])] = [draw.choice(CELLS)]
    if draw.random() < 0.3:
        keys[key] = [dict(zip(lines[0], line, strict=False)) for line in lines[1:]]
    else:
        keys[key] = saved("\n".join(map(draw.choice(",,,;\t ").join, lines)))
    keys["where"] = {"a": "x"}
    if draw.random() < 0.4:
        name = draw.choice(["where", "columns", "exclude", "sheet", "measure", "coding", key])
        inner = draw.choice([None, "a", "n", "study", "outcome", "treatment", "patient", "se", "ci_level"])
        keys[name] = draw.choice(VALUES) if inner is None else {inner: draw.choice(VALUES)}
    spec = {"borrowspec": 1, "constants": {"k": 2}}
    likelihood = {"normal": {"sd": "k", "n": 9}}
    if key == "studies":
        history = {"mean": WIDE, "heterogeneity": {"point": 0.1}, **keys}
        return spec | {"likelihood": likelihood, "prior": {"meta_analysis": history}}
    arms = {arm: {"likelihood": likelihood, "prior": WIDE} for arm in ("treatment", "control")}
    return spec | {"parameter": {"name": "d", "contrast": "difference"}, "arms": arms, "scenarios": {"a": keys}}


def test_damaged_tables_are_read_or_refused():
    read = 0
    for seed in range(ROUNDS):
        try:
            borrowspec.load(damaged(random.Random(seed)))
            read += 1
        except borrowspec.SpecError as error:
            assert error.problems, seed
    assert 0.15 * ROUNDS < read < 0.85 * ROUNDS
