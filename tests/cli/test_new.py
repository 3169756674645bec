"""`new` starts a spec that works, and never overwrites."""

import math

import pytest
from typed_specs import EXAMPLES, command, saved

import borrowspec
from borrowspec.spec.library import built_in, read_structure
from borrowspec.spec.starters import likelihoods_of

PAIRS = [(name, key) for name, path in built_in().items() for key in likelihoods_of(read_structure(path))]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_it_lists_every_example_and_structure(capsys, tmp_path):
    listed = {line.split()[0] for line in command(capsys, "new").out.splitlines() if line}
    assert listed >= {*EXAMPLES, *built_in()}
    assert not names(tmp_path)


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_comes_with_the_files_that_it_needs(name, capsys):
    assert command(capsys, "new", name).status == 0
    assert borrowspec.load(f"{name}.yaml").fingerprint == borrowspec.load(EXAMPLES[name]).fingerprint


@pytest.mark.parametrize(("name", "likelihood"), PAIRS)
def test_a_structure_comes_inside_a_spec_that_works(name, likelihood, capsys):
    assert command(capsys, "new", name, "mine", "--likelihood", likelihood).status == 0
    model = borrowspec.load("mine.yaml")
    (arm,) = model.plan.main.arms
    assert (arm.prior.body.name, "unknown_sd" if arm.nuisance else arm.sampling.key) == (name, likelihood)
    if model.protocol:
        # test_baskets.py has their numbers.
        assert len(model.protocol.substudies) == 3 and arm.hyperparameters
        return
    data = {
        "normal": {"estimate": 14},
        "unknown_sd": {"estimate": 14, "sd": 12},
        "exponential": {"events": 14, "exposure": 20},
    }.get(likelihood, {"events": 14})
    assert math.isfinite(model.posterior(**data).mean())


@pytest.mark.parametrize(("kind", "names"), [("arms", ["low", "high"]), ("groups", ["lung", "colon", "thyroid"])])
def test_each_kind_of_trial_has_a_starter(kind, names, capsys):
    assert command(capsys, "new", kind).status == 0 and f"\n  {kind} " in command(capsys, "new").out
    assert list(borrowspec.load(f"{kind}.yaml").protocol.substudies) == names


def test_data_take_the_new_name_and_a_table_is_shared(capsys, tmp_path):
    for name in ("first.yaml", "second"):
        assert command(capsys, "new", "secukinumab", "-o", name).status == 0
    expected = {"first.yaml", "first.data.yaml", "second.yaml", "second.data.yaml", "secukinumab-placebo.csv"}
    assert {name for name in names(tmp_path) if "claims" not in name} == expected
    assert "report second.yaml --data second.data.yaml" in (tmp_path / "second.yaml").read_text()


@pytest.mark.parametrize("taken", ["secukinumab.yaml", "secukinumab-placebo.csv", "secukinumab.data.yaml"])
def test_nothing_is_written_if_anything_would_be_overwritten(taken, capsys, tmp_path):
    mine = saved(tmp_path, "mine", taken)
    done = command(capsys, "new", "secukinumab", tmp_path)
    assert (done.status, mine.read_text(), names(tmp_path)) == (2, "mine", [taken])
    assert taken in done.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("chron", "write 'crohn'"),
        ("elastic --likelihood poisson", "normal, binomial or unknown_sd"),
        ("crohn --likelihood poisson", "has its own"),
        ("crohn absent/spec.yaml", "cannot write"),
        ("-o spec.yaml", "name an example"),
    ],
)
def test_a_mistake_is_explained(arguments, message, capsys, tmp_path):
    done = command(capsys, "new", *arguments.split())
    assert (done.status, names(tmp_path)) == (2, [])
    assert message in done.err
