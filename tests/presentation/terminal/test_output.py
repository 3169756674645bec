"""What `check` and `analyze` print."""

import json
import os
import re
import subprocess
import sys
from importlib.metadata import version

import pytest
from scipy import stats
from typed_specs import BINOMIAL, EXAMPLES, NORMAL, STANDARD, WHOLE, command, saved

import borrowspec


def rows(text, title):
    """The cells of the table under a heading."""
    block = next(block for block in text.split("\n\n") if block.startswith(title))
    return [re.split(r"\s{2,}", line.strip()) for line in block.splitlines()[1:] if "--" not in line]


def run(*arguments, **environment):
    return subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, env=os.environ | environment, timeout=120
    )


@pytest.mark.parametrize("name", EXAMPLES)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_every_example_is_checked_and_analysed(name, capsys):
    checked, analysed = (command(capsys, *words, EXAMPLES[name]) for words in (["check"], ["analyze", "--all"]))
    assert (checked.status, checked.err, analysed.status, analysed.err) == (0, "", 0, "")
    plan = borrowspec.load(EXAMPLES[name]).plan
    assert plan.fingerprint in checked.out and re.search("(trial|comparison|group) succeeds if", checked.out)
    assert list(dict.fromkeys(row[0] for row in rows(analysed.out, "Posterior of")[1:])) == list(plan.main.scenarios)
    assert all(f"Alternative {other}" in analysed.out for other in plan.alternatives)
    assert all(f"Sensitivity to {constant}" in analysed.out for constant in plan.sensitivity)
    assert not re.search(r"\b(None|nan)\b", checked.out + analysed.out)


def test_the_blood_pressure_example_prints_its_worked_numbers(capsys):
    out = command(capsys, "analyze", EXAMPLES["robust_mixture_normal"]).out
    assert [row[3] for row in rows(out, "Weights") if row[1] == "strong"] == ["0.9060", "0.8206", "0.0460"]
    means = {row[1]: row[2] for row in rows(out, "Alternatives") if row[0] == "severe"}
    assert means == {"(main model)": "16.65", "tight_link": "12.67", "loose_link": "16.72"}


def test_the_published_trials_reach_their_published_verdicts(capsys):
    spec = EXAMPLES["secukinumab"]
    done = command(capsys, "analyze", spec, "--data", spec.with_suffix(".data.yaml"), "--json")
    observed = json.loads(done.out)["results"]["observed"]
    assert [round(arm["posterior"]["mean"], 2) for arm in observed["arms"].values()] == [0.59, 0.24]
    assert observed["success"]
    assert borrowspec.load(EXAMPLES["crohn"]).analyze()["results"]["reported"]["decision"] == "stop"


def test_check_gives_the_priors_interval_on_its_own_scale(capsys, tmp_path):
    spec = saved(tmp_path, BINOMIAL + "prior: {logit_normal: {mean: -1, sd: 0.5}}\nlevel: 0.9")
    low, high = stats.logistic.cdf(stats.norm.interval(0.9, -1, 0.5))
    assert rows(command(capsys, "check", spec).out, "Prior")[1] == ["theta", "0.2689", f"{low:.4f} to {high:.4f}"]
    spec = saved(tmp_path, WHOLE + "parameter: {scale: log}")
    assert rows(command(capsys, "check", spec).out, "Prior")[1] == ["ratio", "1", "0.1409 to 7.099"]


def test_tipping_points_maps_and_interim_looks(capsys, tmp_path):
    text = (
        f"{NORMAL}constants: {{m: 0, s: 2}}\nprior: {{normal: {{mean: m, sd: s}}}}\nsuccess: P(theta > 0) > 0.5\n"
        "sensitivity: {m: [-3, 3]}\nsensitivity_map: {m: [-3, 3], s: [2, 20]}\n"
        "scenarios: {end: {estimate: 1.25}, early: {estimate: 0, se: 4, interim: true}}"
    )
    out = command(capsys, "analyze", saved(tmp_path, text), "--set", "s=2").out
    assert "end: the verdict flips at m = -1.25." in out and "Changed by --set: s = 2" in out
    assert rows(out, "Decision")[-1] == ["early", "interim", "0.50000000", "0.5000"]
    assert rows(out, "Sensitivity map of end")[1][:2] == ["-3", f"{stats.norm.sf(0, -0.875, 2**0.5):.4f}"]
    assert rows(out, "Sensitivity map of end")[2][1].startswith("*")


@pytest.mark.parametrize(
    "text",
    [
        WHOLE,
        WHOLE + "alternatives: {other: {prior: {point: 1}}}",
        NORMAL + "prior: {cauchy: {location: 0, scale: 1}}\nscenarios: {a: {estimate: 1}}",
        NORMAL + "prior: {point: 0}\nscenarios: {a: {estimate: 1}, empty: {n: 0}}\nsuccess: P(theta > 0) > 0.5",
        NORMAL + "prior: {normal: {mean: data.estimate, sd: 1}}\nprobabilities: {up: theta > 0}\n"
        "scenarios: {a: {estimate: 1}}",
        NORMAL + "constants: {m: 1, s: 1}\nprior: {normal: {mean: m, sd: s}}\nsensitivity: {m: [1, 2]}",
        NORMAL + "constants: {m: 1, s: 1}\nprior: {normal: {mean: m, sd: s}}\nscenarios: {a: {estimate: 1}}\n"
        "sensitivity: {m: [1, 2]}\nsensitivity_map: {m: [1, 2], s: [1, 2]}",
        BINOMIAL + "prior:\n  meta_analysis:\n    mean: flat\n    heterogeneity: {point: 0.3}\n"
        "    studies: [{study: A, events: 3, n: 9}, {study: B, exclude: Another dose}]",
    ],
)
def test_what_is_absent_or_null_is_printed_as_such(text, capsys, tmp_path):
    for name in ("check", "analyze"):
        done = command(capsys, name, saved(tmp_path, text))
        assert (done.status, done.err) == (0, "")
        assert not re.search(r"\b(None|nan)\b", done.out)


def test_users_text_stays_text_in_an_ascii_pipe(tmp_path):
    name = r'"[bold]a[/] \e[2J\u202e θ :smile:"'
    text = f"{NORMAL}title: {name}\nprior: {{components: {{{name}: {{{STANDARD}}}}}}}\n"
    text += f"scenarios: {{{name}: {{estimate: -1}}}}"
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": "ascii"}
    done = run("-m", "borrowspec", "analyze", saved(tmp_path, text), **ascii_only)
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout.decode("ascii").count(r"[bold]a[/] \x1b[2J\u202e \u03b8 :smile:") > 3
    assert b"\x1b" not in done.stdout


def test_an_error_shows_an_escape_as_text(capsys, tmp_path):
    done = command(capsys, "check", saved(tmp_path, WHOLE + r'"\e[2J": 1'))
    assert (done.status, done.out) == (2, "")
    assert r"spec.yaml:4: unknown key '\x1b[2J'" in done.err


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], "sympy numpy pydantic"),
        (
            ["check", EXAMPLES["robust_mixture_normal"]],
            "matplotlib jinja2 openpyxl scipy.stats scipy.optimize borrowspec.analysis.analyze borrowspec.design.looks",
        ),
    ],
)
def test_a_command_imports_only_what_it_needs(arguments, unwanted):
    done = run("-X", "importtime", "-m", "borrowspec", *arguments)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    assert done.returncode == 0 and "typer" in imported
    assert not imported & set(unwanted.split())


def test_version(capsys):
    assert command(capsys, "--version").out == f"borrowspec {version('borrowspec')}\n"
