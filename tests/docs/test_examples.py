"""The manual's examples do what it shows, and its references leave nothing out."""

import doctest
import inspect
import json
import re
import shlex
import shutil
from pathlib import Path
from typing import get_args

import pytest
import typer
from typed_specs import EXAMPLES, command, saved

import borrowspec
from borrowspec.cli import app
from borrowspec.expressions.parser import FUNCTIONS
from borrowspec.inference.distribution import Distribution
from borrowspec.likelihoods import LIKELIHOODS
from borrowspec.presentation.diagnostics import _MESSAGES
from borrowspec.spec.schema import data, likelihoods, protocols, spec
from borrowspec.spec.starters import kind_titles

DOCS = Path(__file__).parents[2] / "docs"
BLOCK = re.compile(
    r"(?s)(?:(Save this as|Add this to|Put this in place of the same key in) `(\S+)`:\n\n)?```(\w+)\n(.*?)```"
)
MISTAKE = re.compile(r"\S+:\d+: ")


def page(name):
    return (DOCS / f"{name}.md").read_text("utf-8")


def quoted(*names):
    """The words that these pages set as code."""
    spans = re.findall("`([^`]+)`", BLOCK.sub("", "".join(map(page, names))))
    return set(re.findall(r"[\w-]+", " ".join(spans)))


def edited(action, file, text):
    """The text of a file, once the page has told its reader to do this with it."""
    if action == "Save this as":
        return text
    before = Path(file).read_text("utf-8")
    if action == "Add this to":
        return before + text
    after, count = re.subn(rf"(?m)^{text.partition(':')[0]}:.*\n(?: .*\n)*", text, before)
    assert count == 1
    return after


def follow(name, capsys):
    """Saves the page's files and runs its commands, in order. Returns what they printed."""
    printed = []
    for action, file, language, text in BLOCK.findall(page(name)):
        if file:
            saved(".", edited(action, file, text), file)
            continue
        if text.startswith("pip install "):  # CI itself does that
            continue
        assert language == "console", f"nothing checks this block: {text}"
        for session in text.split("$ borrowspec ")[1:]:
            arguments, *shown = filter(None, session.splitlines())
            done = command(capsys, *shlex.split(arguments))
            assert done.status == 2 * any(map(MISTAKE.match, shown)), done.err
            lines = iter((done.out + done.err).splitlines())
            assert [line for line in shown if line not in lines] == [], arguments
            printed.append(done.out)
    return printed


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_tutorial_leads_to_a_complete_appendix(capsys):
    follow("tutorial", capsys)
    assert Path("appendix.pdf").read_bytes().startswith(b"%PDF") and Path("results.docx").exists()
    assert "This rests on borrowing" in Path("committee.md").read_text("utf-8")
    written = borrowspec.load("trial.yaml").report("rest.md", sections=["summary", "still_to_write"])
    assert "Still to write" not in written.read_text("utf-8")


def test_the_trial_of_the_readme_gives_what_it_shows(capsys):
    shutil.copytree(DOCS.parent / "specs", "specs")
    assert len(follow("../README", capsys)) == 2 and Path("plan.docx").exists()


def test_the_page_of_commands_prints_what_it_shows(capsys):
    assert len(follow("commands", capsys)) == 4


def test_the_page_of_starters_leads_to_a_plan(capsys):
    assert len(follow("starters", capsys)) == 4 and Path("plan.docx").exists()


@pytest.mark.parametrize("arguments", dict.fromkeys(re.findall("`(new [^`]+)`", page("starters"))))
def test_each_command_of_the_page_of_starters_writes_a_valid_spec(arguments, capsys):
    assert command(capsys, *arguments.split(), "-o", "trial.yaml").status == 0
    assert command(capsys, "check", "trial.yaml").status == 0


@pytest.mark.parametrize("kind", kind_titles())
def test_each_starter_is_on_that_page_and_runs(kind, capsys):
    assert f"`new {kind}`" in page("starters")
    command(capsys, "new", kind)
    model = borrowspec.load(f"{kind}.yaml")
    assert all(result["success"] is not None for result in model.analyze()["results"].values())
    assert model.plan.main.design is None or model.design()["points"]


def test_the_page_of_tables_prints_what_it_shows(capsys):
    assert len(follow("tables", capsys)) == 2


def test_the_page_on_monitoring_prints_what_it_shows(capsys):
    assert len(follow("monitoring", capsys)) == 2 and Path("committee.pdf").exists()


def test_the_page_on_calibration_prints_what_it_shows(capsys):
    assert len(follow("calibration", capsys)) == 1


def test_the_page_on_endpoints_prints_what_it_shows(capsys):
    assert follow("endpoints", capsys)


@pytest.mark.parametrize("name", ["arms", "groups"])
def test_the_pages_on_arms_and_groups_print_what_they_show(name, capsys):
    assert len(follow(name, capsys)) == 2


def test_the_python_page_returns_what_it_shows():
    examples = "\n".join(text for *_, text in BLOCK.findall(page("python")))
    failed, tried = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(examples, {}, "python.md", None, 0))
    assert tried and not failed


def keys_in(value):
    if isinstance(value, dict):
        yield from value
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            # The first three are on the page about diagnostics, and the keys of the last are the spec's formulas.
            if key not in ("influence", "borrowing", "fields", "formulas"):
                yield from keys_in(inner)


def test_the_reference_names_every_key_of_the_json(capsys):
    (printed,) = follow("spec", capsys)
    outputs = [json.loads(printed), borrowspec.load(EXAMPLES["secukinumab"]).analyze().to_dict()]
    chosen = re.findall(r"(\w+):", Path("spec.yaml").read_text("utf-8") + EXAMPLES["secukinumab"].read_text("utf-8"))
    assert set(keys_in(outputs)) - quoted("spec") - set(chosen) == set()


def test_the_table_of_fields_is_that_of_the_messages():
    section = page("diagnostics").partition("## Fields")[2].partition("\n## ")[0]
    listed = {}
    for code, kinds, fields in re.findall(r"(?m)^\| `(\w+)` \|(.*)\|(.*)\|$", section):
        for key in [f"{code}/{kind}" for kind in re.findall(r"\w+", kinds)] or [code]:
            listed[key] = re.findall(r"\w+", fields)
    assert listed == {key: inspect.getfullargspec(words).kwonlyargs for key, words in _MESSAGES.items()}


def test_the_reference_names_every_key_and_function_of_a_spec():
    nodes = [
        spec.SpecKeys,
        spec.StudyDetailsKeys,
        spec.ParameterKeys,
        protocols.SubstudyDataKeys,
        data.DataKeys,
        likelihoods.LikelihoodKeys,
    ]
    nodes += [get_args(likelihoods.LikelihoodKeys.model_fields[key].annotation)[0] for key in LIKELIHOODS]
    assert {*FUNCTIONS, *(key for node in nodes for key in node.known())} - quoted("spec") == set()


def test_the_table_of_options_is_that_of_the_commands():
    rows = re.findall(r"(?m)^\| (`-.*?) \| (.*?) \|", page("commands"))
    listed = {
        (name, option)
        for cell, names in rows
        for name in names.split(", ")
        for option in re.findall(r"`([\w-]+)", cell)
    }
    commands = typer.main.get_command(app).commands
    options = {(name, option) for name, own in commands.items() for given in own.params for option in given.opts}
    assert listed == {(name, option) for name, option in options if option.startswith("-")}
    assert set(commands) <= quoted("commands")


@pytest.mark.parametrize("kind", [borrowspec.Model, Distribution])
def test_the_python_page_names_every_method(kind):
    assert {name for name in vars(kind) if not name.startswith("_")} - quoted("python") == set()
