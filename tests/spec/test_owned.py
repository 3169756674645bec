"""A loaded model answers from what it read, whatever happens to its sources afterwards."""

import shutil
from pathlib import Path

import pytest
from typed_specs import saved

import borrowspec

SPEC = """
borrowspec: 1
likelihood: {binomial: {n: 20}}
prior:
  components:
    pooled:
      weight: 0.4
      meta_analysis: {studies: old.csv, mean: flat, heterogeneity: {half_normal: {scale: 1}}}
    saved: {weight: 0.3, rbest: mixture.json}
    typed: {structure: {use: shape.yaml}}
success: [P(theta > 0.2) > 0.9]
scenarios: {planned: {events: 7}}
"""
STRUCTURE = "borrowspec: 1\nstructure: A shape\nprior: {beta: {a: 2, b: 8}}\n"
DATA = {"events": 6, "n": 20}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    folder = tmp_path / "plan"
    folder.mkdir()
    monkeypatch.chdir(folder)
    saved(folder, SPEC)
    saved(folder, STRUCTURE, "shape.yaml")
    saved(folder, "study,events,n\nA,4,20\nB,9,30\n", "old.csv")
    shutil.copy(Path(__file__).parent / "tables" / "rbest" / "beta.json", folder / "mixture.json")
    return folder


def test_no_later_edit_reaches_a_signed_model(folder):
    before = borrowspec.load("spec.yaml", data=DATA)
    signed = borrowspec.load("spec.yaml", expect=before.fingerprint)
    saved(folder, SPEC.replace("0.4", "0.1"))
    saved(folder, STRUCTURE.replace("b: 8", "b: 1"), "shape.yaml")
    saved(folder, "study,events,n\nA,19,20\nB,9,30\n", "old.csv")
    saved(folder, "{}", "mixture.json")
    assert signed.analyze(DATA).to_dict() == before.analyze().to_dict()


def test_every_method_works_once_the_files_and_the_folder_are_gone(folder, tmp_path, monkeypatch):
    saved(folder, SPEC.split("prior:")[0] + "prior: {structure: {use: shape.yaml}}\nsuccess: [P(theta > 0.2) > 0.9]")
    model = borrowspec.load("spec.yaml")
    monkeypatch.chdir(tmp_path)
    shutil.rmtree(folder)
    assert model.analyze(DATA)["results"]["observed"]["posterior"]["mean"] == pytest.approx(8 / 30)
    assert model.audit(data=DATA)["passed"]
    assert model.fingerprint in model.report("results.md", DATA).read_text("utf-8")
    assert model.fingerprint in model.with_data(DATA).export("r")
    assert model.diff(model)["changes"] == []


def test_a_dict_may_be_changed_after_it_is_loaded():
    spec = {"borrowspec": 1, "likelihood": {"binomial": {"n": 20}}, "prior": {"beta": {"a": 4, "b": 16}}}
    data = dict(DATA)
    model, with_data = borrowspec.load(spec), borrowspec.load(spec, data=data)
    spec["prior"]["beta"]["a"], data["events"] = 40, 0
    for output in (model.analyze(DATA), with_data.analyze()):
        assert output["results"]["observed"]["posterior"]["mean"] == pytest.approx(10 / 40)


def test_new_data_replace_the_old_and_are_read_afresh(folder):
    saved(folder, "{events: 1, n: 20}", "data.yaml")
    first = borrowspec.load("spec.yaml", data="data.yaml")
    saved(folder, "{events: 2, n: 20}", "data.yaml")
    second = first.with_data("data.yaml")
    assert [model.analyze()["results"]["observed"]["data"]["events"] for model in (first, second)] == [1, 2]


def test_an_input_stays_protected_after_a_change_of_folder(folder, tmp_path, monkeypatch):
    model = borrowspec.load("spec.yaml")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(borrowspec.SpecError, match="is an input"):
        model.export("r", "plan/old.csv")
