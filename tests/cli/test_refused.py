"""A spec with one mistake exits with status 2 and one located message, from every command that reads a spec."""

import re

import pytest
from typed_specs import BINOMIAL, EXAMPLES, NORMAL, WHOLE, command, saved

COMPONENTS = NORMAL + "prior:\n  components:\n    c0: &c0 {weight: 0.1, normal: {mean: 0, sd: 1}}\n"
BILLION = COMPONENTS + "".join(
    f"    c{i}: &c{i} {{weight: 0.1, components: {{{', '.join(f'k{k}: *c{i - 1}' for k in range(10))}}}}}\n"
    for i in range(1, 10)
)
APPROXIMATE = WHOLE.replace(
    "normal: {se: 2}", "logistic: {treatment: {n: 12}, control: {n: 10}, approximation: normal}"
)
REFUSED = {
    "a billion components": (BILLION, 8, "limit"),
    "an empty cell": (APPROXIMATE + "scenarios: {a: {treatment: {events: 5}, control: {events: 0}}}", 4, "exact"),
    "circular constants": (WHOLE.replace("mean: 0", "mean: a") + "constants: {a: b + 1, b: a / 2}", 4, "a -> b -> a"),
    "code": (WHOLE.replace("mean: 0", "mean: __import__('math').floor(10.5)"), 3, "not a function"),
    "a decimal comma": (NORMAL + "prior:\n  normal:\n    mean: 10\n    sd: 1,5", 6, "'1,5'.*decimal point"),
    "a duplicate": (COMPONENTS + "    c0: {point: 1}", 6, "duplicate key 'c0'"),
    "an enormous power": (WHOLE.replace("mean: 0", "mean: 9^9^9^9"), 3, "beyond the range"),
    "a misspelt key": (WHOLE.replace("sd", "varaince"), 3, "'varaince'; write 'variance'"),
    "more events than patients": (BINOMIAL + "prior: {point: 0.5}\nscenarios: {a: {events: 21}}", 4, "21.*20"),
    "a negative precision": (
        WHOLE.replace("sd: 1", "precision: kappa") + "hyperparameters: {kappa: {normal: {mean: 0, sd: 1}}}",
        3,
        "kappa.*positive",
    ),
    "a newer format": (WHOLE.replace("borrowspec: 1", "borrowspec: 99"), 1, "99"),
    "a normal probability": (BINOMIAL + "prior: {normal: {mean: 0.3, sd: 0.1}}", 3, "logit_normal"),
    "rounded weights": (COMPONENTS + "    c1: {weight: 0.89, point: 1}", 4, "0.99"),
    "two spreads": (WHOLE.replace("sd: 1", "sd: 5, variance: 25"), 3, "sd.*variance.*precision"),
    "an unknown name": (WHOLE.replace("mean: 0", "mean: center") + "constants: {centre: 10}", 3, "write 'centre'"),
    "an unused constant": (WHOLE + "constants: {w: 0.8}", 4, "'w'"),
    "not text": (b"PK\x03\x04\x00\xff", 1, "not text"),
}


@pytest.mark.parametrize("name", ["check", "analyze"])
@pytest.mark.parametrize("case", REFUSED)
def test_it_is_refused(case, name, capsys, tmp_path):
    text, line, pattern = REFUSED[case]
    spec = saved(tmp_path, text)
    done = command(capsys, name, spec)
    assert (done.status, done.out) == (2, "")
    assert re.fullmatch(rf"{re.escape(str(spec))}:{line}: .*{pattern}.*\n", done.err)


@pytest.mark.parametrize(
    ("options", "pattern"),
    [
        ("--data trial.data.yaml", "trial.data.yaml:1: 'se'"),
        ("--data absent.yaml", "absent.yaml: cannot read"),
        ("--data .", "cannot read"),
        ("--set v=1", "--set v=1: 'v' is no constant"),
        ("--set w", "NAME=VALUE"),
        ("--set w=", "--set w=: cannot read"),
        ("--set w=0,5", "--set w=0,5: .*decimal point"),
        ("--set w=2", "'weight: w' is 2"),
    ],
)
def test_a_bad_option_is_refused(options, pattern, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(tmp_path, "estimate: 13", "trial.data.yaml")
    done = command(capsys, "analyze", EXAMPLES["robust_mixture_normal"], *options.split())
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
    assert re.search(pattern, done.err)


def test_a_file_in_the_wrong_place_is_told_where_it_belongs(tmp_path, capsys):
    data, table = saved(tmp_path, "{estimate: 1, se: 2}", "data.yaml"), saved(tmp_path, "arm,outcome\n1,0", "all.csv")
    assert "give this one with --data" in command(capsys, "analyze", data).err
    assert "'patients: all.csv'" in command(capsys, "analyze", saved(tmp_path, WHOLE), "--data", table).err
