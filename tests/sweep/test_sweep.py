"""A short run of the sweep, and proof that it can fail. `run.py` makes the long one."""

import math

import pytest
from sweep import run
from sweep.compare import at_path, compare
from sweep.draw import Case, draw
from sweep.reference.quadrature import Rule

import borrowspec
from borrowspec.distributions.families import FAMILIES
from borrowspec.spec.library import built_in

HARD_SEEDS = (19, 27, 61, 62, 85, 1038, 1094, 1157, 1207, 1221)
"""Moving corners, cusps, heavy-tailed locations, mass against a bound, and moments that overflow on the way."""
SEEDS = (*range(100, 136), *HARD_SEEDS)
LIMIT = 120
"""Only so that a hang ends."""


@pytest.mark.parametrize("seed", SEEDS)
def test_a_drawn_spec_agrees_with_brute_force(seed):
    outcome = run.try_seed(seed, LIMIT)
    assert (outcome.verdict, outcome.lines) == ("agreed", [])
    assert outcome.comparison.compared >= 8


def test_the_draws_cover_the_language():
    text = str([draw(seed).spec for seed in range(500)])
    kinds = ["point", "discrete", "density", "components", "meta_analysis", "truncate", "link", "spike", "flat"]
    models = ["normal", "binomial", "poisson", "logistic", "difference", "ratio", "odds_ratio"]
    structures = [name for name in built_in() if not name.startswith(("exchangeable", "exnex"))]
    missing = [word for word in [*FAMILIES, *structures, *kinds, *models] if f"'{word}'" not in text]
    assert missing == ["discount_function", "elastic"]
    assert draw(7) == draw(7)


@pytest.fixture(scope="module")
def case():
    wide = {"student_t": {"df": 2, "location": 0, "scale": 1}}
    spec = {
        "borrowspec": 1,
        "level": 0.95,
        "likelihood": {"normal": {"se": 0.5}},
        "prior": {"components": {"narrow": {"weight": 0.7, "normal": {"mean": 0.2, "sd": 0.3}}, "wide": wide}},
        "success": ["P(theta > 0) > 0.9"],
        "probabilities": {"low": "theta < 1"},
        "scenarios": {"drawn": {"estimate": 0.9}},
    }
    return Case(spec, spec | {"hyperparameters": {}, "limits": (0, 1)})


def with_fault(case, path, change):
    results = run.analyzed(case.spec, LIMIT)
    parent, _, key = path.rpartition(".")
    at_path(results, parent)[key] = change(at_path(results, path))
    return results


@pytest.mark.parametrize(
    "path",
    [
        *(f"results.drawn.posterior.{key}" for key in ("mean", "sd", "lower", "median", "upper")),
        *(f"results.drawn.{key}" for key in ("log_predictive", "criteria.0.probability", "probabilities.low")),
        *("results.drawn.components.wide.posterior_weight", "prior.mean", "prior.components.narrow.sd"),
    ],
)
def test_an_error_of_a_millionth_is_caught_and_nothing_else(case, path):
    (line,) = compare(case, with_fault(case, path, lambda x: x + 1e-6)).wrong
    assert line.startswith(f"{path} is")


@pytest.mark.parametrize(
    ("path", "planted"), [("prior.sd", 230.7), ("prior.mean", math.nan), ("prior.criteria.0.met", True)]
)
def test_a_moment_that_does_not_exist_a_nan_and_a_false_verdict_are_wrong(case, path, planted):
    assert len(compare(case, with_fault(case, path, lambda _: planted)).wrong) == 1


def test_a_needless_null_is_counted(case):
    comparison = compare(case, with_fault(case, "prior.mean", lambda _: None))
    assert (len(comparison.nulls), comparison.wrong) == (1, [])


def test_a_reference_that_has_not_converged_is_no_agreement(case, monkeypatch):
    monkeypatch.setattr(run, "draw", lambda _: case)
    assert run.try_seed(0, LIMIT).verdict == "agreed"
    monkeypatch.setattr("sweep.compare.RESOLUTIONS", (Rule(6, 0.1), Rule(21, 1e-10)))
    assert run.try_seed(0, LIMIT).verdict == "reference unsettled"


def spin(_):
    while True:
        pass


def refuse(_):
    raise borrowspec.AccuracyError("too hard")


@pytest.mark.parametrize(
    ("load", "verdict", "status"),
    [(spin, "hang", 1), (lambda _: 1 / 0, "traceback", 1), (refuse, "refused for accuracy", 0)],
)
def test_the_script_tallies_a_failure_and_keeps_its_spec(load, verdict, status, monkeypatch, tmp_path, capsys):
    with monkeypatch.context() as patch:
        patch.setattr(borrowspec, "load", load)
        assert run.main(["--first", "8", "--count", "1", "--seconds", "0.2", "--keep", str(tmp_path)]) == status
    assert f"1 {verdict}" in capsys.readouterr().out
    assert borrowspec.load(tmp_path / "seed-8.yaml").fingerprint == borrowspec.load(draw(8).spec).fingerprint
