"""The JSON Schemas accept every example, catch mistakes, and explain every key."""

import json

import pytest
from protocol_texts import scenario, with_groups
from ruamel.yaml import YAML
from typed_specs import EXAMPLES, NORMAL, STANDARD, WHOLE, command

from borrowspec.spec.library import built_in
from borrowspec.spec.starters import starting_files

Validator = pytest.importorskip("jsonschema").Draft202012Validator
FOLDER = EXAMPLES["crohn"].parent
_SCHEMAS = {}


def schema_of(capsys, kind):
    if kind not in _SCHEMAS:
        _SCHEMAS[kind] = json.loads(command(capsys, "schema", "--for", kind).out)
    return _SCHEMAS[kind]


def mistakes(capsys, kind, text):
    return [error.message for error in Validator(schema_of(capsys, kind)).iter_errors(YAML(typ="safe").load(text))]


@pytest.mark.parametrize(
    ("kind", "paths"),
    [
        ("spec", list(EXAMPLES.values())),
        ("structure", list(built_in().values())),
        ("data", list(FOLDER.glob("*.data.yaml"))),
        ("claims", list(FOLDER.glob("*.claims.yaml"))),
    ],
)
def test_every_example_validates_and_every_key_has_hover_text(kind, paths, capsys):
    schema = schema_of(capsys, kind)
    Validator.check_schema(schema)
    for path in paths:
        assert not mistakes(capsys, kind, path.read_text(encoding="utf-8")), path
    for model in (schema, *schema.get("$defs", {}).values()):
        assert not [key for key, field in model.get("properties", {}).items() if not field.get("description")]


def test_other_valid_forms_validate(capsys, tmp_path):
    specs = [starting_files(name, tmp_path, "normal")[tmp_path].decode() for name in built_in()]
    specs += [
        with_groups("[a, 2]") + scenario("a: {events: 1}, b: {events: 0, n: 2, stopped: futility}"),
        with_groups("{a: , b: {size: 3}}"),
        WHOLE + "parameter: delta\nsuccess: P(delta > 0) > 0.9\nstudy: {version: 1.2, authors: One name}",
        NORMAL + "prior: {normal: {mean: 0, ci: [-1, 1], ci_level: 90%}, truncate: [null, 3]}",
        NORMAL + "prior: {structure: {use: own.yaml, with: {x: 1, p: {point: 1}}}}",
    ]
    assert not [message for text in specs for message in mistakes(capsys, "spec", text)]
    assert not mistakes(capsys, "claims", "borrowspec: 1\nclaims: [{quantity: prior.mean, value: 0.74}]")


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("spec", NORMAL),
        ("spec", WHOLE + "tittle: x"),
        ("spec", WHOLE + "scenarios:"),
        ("spec", WHOLE.replace("borrowspec: 1", "borrowspec: 2")),
        ("spec", WHOLE.replace("se: 2", "sd: 2")),
        ("spec", WHOLE.replace("sd: 1", "varaince: 1")),
        ("spec", WHOLE.replace("sd: 1", "sd: 1, variance: 1")),
        ("spec", WHOLE.replace("sd: 1", "sd: [1]")),
        ("spec", NORMAL + f"prior: {{{STANDARD}, point: 1}}"),
        ("spec", NORMAL + f"prior: {{{STANDARD}, role: old}}"),
        ("spec", NORMAL + f"prior: {{{STANDARD}, link: {{spike: 0.5}}}}"),
        ("spec", NORMAL + "prior: {structure: {use: robust}}"),
        ("spec", NORMAL + "prior: {structure: {use: power_prior, with: {discount: 1}}}"),
        ("spec", NORMAL + "prior: {structure: {use: commensurate, with: {precision: 1}}}"),
        ("structure", "borrowspec: 1\nstructure: Mine"),
        ("structure", "borrowspec: 1\nstructure: Mine\npriors: {gaussian: {point: 1}}"),
        ("data", "treatment: {responders: 3}"),
        ("data", "lung: {events: 3, stopped: early}"),
        ("data", "evnts: 3"),
        ("claims", "borrowspec: 1\nclaims: [{value: 1}]"),
    ],
)
def test_a_mistake_does_not_validate(kind, text, capsys):
    assert mistakes(capsys, kind, text)


def test_it_writes_a_file_but_not_over_a_spec(capsys, tmp_path):
    assert command(capsys, "schema", "-o", tmp_path / "spec.json").status == 0
    assert json.loads((tmp_path / "spec.json").read_text()) == schema_of(capsys, "spec")
    assert command(capsys, "schema", "-o", tmp_path / "spec.yaml").status == 2
    assert not (tmp_path / "spec.yaml").exists()
