"""Models, results, distributions and errors can be pickled, copied and sent to other processes."""

import copy
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor
from operator import methodcaller

import numpy as np
import pandas as pd
import polars as pl
import pytest
from api.kinds import BINOMIAL_ARM, CHOICES, KINDS, spec
from typed_specs import EXAMPLES, saved

import borrowspec
from borrowspec.errors import ImpossibleDataError, Location, Problem
from borrowspec.inference.criteria import NoMeanError
from borrowspec.spec.planned_rules import Event

STUDIES = {"study": ["a", "b", "c"], "events": [3, 9, 5], "n": [20, 41, 30]}
TRUTH = {"theta": [0.2, 0.4]}


def again(value):
    return pickle.loads(pickle.dumps(value))


def borrowing(studies):
    pooled = {
        "studies": studies,
        "mean": {"normal": {"mean": 0, "sd": 2}},
        "heterogeneity": {"half_normal": {"scale": "s"}},
    }
    keys = {"constants": {"s": 1}, "success": ["P(theta > 0.2) > 0.9"], "design": {"truth": TRUTH}}
    return spec(likelihood={"binomial": {"n": 10}}, prior={"meta_analysis": pooled}, **keys)


@pytest.mark.parametrize("example", EXAMPLES)
def test_every_example_is_small_and_loads_again(example):
    model = borrowspec.load(EXAMPLES[example])
    assert len(pickle.dumps(model)) < 2000 + sum(file.stat().st_size for file in model.inputs)
    assert (again(model).fingerprint, again(model).inputs) == (model.fingerprint, model.inputs)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_keeps_its_numbers(kind):
    (content, data), choice = KINDS[kind], CHOICES.get(kind, {})
    model = borrowspec.load(content, data=data)
    result = model.analyze()
    assert again(model).analyze().to_dict() == again(result).to_dict() == result.to_dict()
    assert again(model.results) == model.results
    for distribution in (model.prior_of(**choice), model.posterior(**choice, **data)):
        assert again(distribution).cdf(0.3) == copy.deepcopy(distribution).cdf(0.3) == distribution.cdf(0.3)


def test_copies_need_neither_the_files_nor_the_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = [saved(".", pd.DataFrame(STUDIES).to_csv(index=False), "studies.csv")]
    files += [saved(".", "outcome\n1\n0\n1\n", "patients.csv"), saved(".", "patients: patients.csv", "data.yaml")]
    files.append(saved(".", str(borrowing("studies.csv"))))
    model = borrowspec.load("spec.yaml", data="data.yaml", constants={"s": 0.5})
    posterior = model.posterior(patients="patients.csv")
    results = [
        model.analyze(leave_out=True),
        model.design(truth={"theta": 0.3}),
        model.diff(borrowspec.load(files[-1])),
    ]
    for file in files:
        file.unlink()
    monkeypatch.chdir(tmp_path.parent)
    for copied in (again, copy.deepcopy, lambda value: again(again(value))):
        assert copied(model).inputs == model.inputs and copied(model).analyze().to_dict() == model.analyze().to_dict()
        assert copied(posterior).mean() == posterior.mean()
        for result in results:
            assert copied(result).to_dict() == result.to_dict() and copied(result)._repr_html_() == result._repr_html_()
    assert again(model.results) == model.results and again(model.design_results) == model.design_results


@pytest.mark.parametrize("library", [pd, pl])
def test_a_later_change_to_a_frame_or_an_array_reaches_no_copy(library):
    frame, events = library.DataFrame(STUDIES), np.array([1.0, 2.0])
    model = borrowspec.load(borrowing(frame))
    posterior = model.posterior(events=events)
    events[0] = 9
    (frame.iloc if library is pd else frame)[0, 1] = 19
    assert again(model).fingerprint == model.fingerprint != borrowspec.load(borrowing(frame)).fingerprint
    assert again(posterior).mean().tolist() == posterior.mean().tolist()


def test_errors_keep_their_class_and_their_problems():
    with pytest.raises(borrowspec.SpecError) as caught:
        borrowspec.load(spec(**BINOMIAL_ARM) | {"prior": {"structure": {"use": "power_prior", "with": {"nope": 1}}}})
    problems = [Problem(Location("spec.yaml", 3), "wrong")]
    for error in (
        caught.value,
        borrowspec.AccuracyError("inexact"),
        ImpossibleDataError(problems),
        NoMeanError(Event("mean(theta) > 0", problems[0].at, "theta", 0, None, (False, False)), 2),
    ):
        for copied in (again(error), copy.deepcopy(error)):
            assert (type(copied), str(copied), vars(copied)) == (type(error), str(error), vars(error))


def test_all_of_them_pass_through_a_new_process():
    model = borrowspec.load(borrowing(pd.DataFrame(STUDIES)), data={"events": 4, "n": 10})
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        for call in (methodcaller("analyze"), methodcaller("design", truth={"theta": 0.3})):
            assert pool.submit(call, model).result().to_dict() == call(model).to_dict()
        posterior = pool.submit(methodcaller("posterior", events=[1, 2]), model).result()
        assert pool.submit(methodcaller("mean"), posterior).result().tolist() == posterior.mean().tolist()
        with pytest.raises(borrowspec.SpecError) as caught:
            pool.submit(methodcaller("posterior", events=11), model).result()
    assert str(caught.value.problems[0].at) == "posterior().events"
