"""The settings under which numbers are computed. They hold for one call, and the caller's own come back after it."""

from collections.abc import Callable
from functools import cache, wraps
from typing import ParamSpec, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")


class _Libraries(ThreadpoolController):
    """The libraries of linear algebra. It passes over the hundred others, whose paths take milliseconds to resolve."""

    def _make_controller_from_path(self, filepath: str) -> None:
        if any(name in filepath.lower() for name in ("blas", "blis", "mkl", "lapack")):
            super()._make_controller_from_path(filepath)


_loaded_libraries = cache(_Libraries)
"""Finding them takes milliseconds, so it is done once."""


def quiet(function: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    """Decorates a function that computes, so that it runs on one BLAS thread and without floating-point warnings.

    The matrix products are small: on a busy machine, waiting for a second thread takes several times as long as the
    work. Logs of zero and overflows in remote tails are expected, and whatever matters shows in the error estimates.
    """

    @wraps(function)
    def decorated(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Value:
        with _loaded_libraries().limit(limits=1, user_api="blas"), np.errstate(all="ignore"):
            return function(*arguments, **keywords)

    return decorated
