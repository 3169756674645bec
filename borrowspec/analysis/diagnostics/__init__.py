"""The warnings of `analyze`.

A check is a function whose name is its code. It yields the fields of each diagnostic, and nothing if all is well.
`presentation.diagnostics` has the words.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from borrowspec.analysis.diagnostics import covariates, data, model, sizes
from borrowspec.analysis.diagnostics.fits import ModelFit, ScenarioFit
from borrowspec.inference.trial import Trial
from borrowspec.results.diagnostics import Fields, Notes

_MODEL_CHECKS = (*model.CHECKS, *covariates.MODEL_CHECKS)
_DATA_CHECKS = (*sizes.CHECKS, *data.CHECKS, *covariates.DATA_CHECKS)
WARNINGS = frozenset({"sparse_cells", *(check.__name__ for check in (*_MODEL_CHECKS, *_DATA_CHECKS))})
"""The codes that warn of something statistical. Any other says why a number is missing."""


def run_checks(checks: Iterable[Callable[[Any], Iterator[Fields]]], fit: ModelFit | ScenarioFit, notes: Notes) -> None:
    for check in checks:
        with notes.optional("diagnostic", check=check.__name__):
            for fields in check(fit):
                notes.add(check.__name__, **fields)


def diagnose_data(fit: ScenarioFit, notes: Notes) -> None:
    """Adds the warnings about one set of data."""
    run_checks(_DATA_CHECKS, fit, notes)


def diagnose_model(trial: Trial, scenarios: Mapping[str, ScenarioFit], notes: Notes) -> None:
    """Adds the warnings about the model as a whole."""
    run_checks(_MODEL_CHECKS, ModelFit(trial, scenarios), notes)
