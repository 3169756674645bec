"""A computation has one BLAS thread, and the caller gets its own settings back."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import borrowspec
from borrowspec.expressions.environment import quiet
from borrowspec.inference.trial import Trial


def threads():
    """Of NumPy's own BLAS. SciPy may load another, which multiplies no matrices here."""
    return {library["num_threads"] for library in threadpool_info() if "numpy" in library["filepath"]}


@pytest.fixture(autouse=True)
def two_threads():
    if not threads():
        pytest.skip("this BLAS has no setting for its threads")
    with threadpool_limits(limits=2, user_api="blas"):
        yield


def test_the_public_calls_compute_on_one_thread(monkeypatch):
    seen, posteriors = [], Trial.posteriors
    monkeypatch.setattr(
        Trial, "posteriors", lambda *given, **more: (seen.append(threads()), posteriors(*given, **more))[1]
    )
    spec = {"borrowspec": 1, "likelihood": {"binomial": {"n": 9}}, "prior": {"beta": {"a": 1, "b": 2}}}
    borrowspec.load(spec).posterior(events=3)
    assert seen == [{1}]
    assert threads() == {2}


def test_the_settings_come_back_after_an_error():
    before = np.geterr()
    with pytest.raises(ZeroDivisionError):
        quiet(lambda: 1 / 0)()
    assert (threads(), np.geterr()) == ({2}, before)


def test_the_settings_come_back_when_the_first_of_two_calls_ends_first():
    first_began, second_began = Event(), Event()

    @quiet
    def first():
        first_began.set()
        second_began.wait(30)

    @quiet
    def second(other):
        second_began.set()
        other.result()

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(first)
        first_began.wait(30)
        second(running)
    assert threads() == {2}
