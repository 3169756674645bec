"""Bayesian borrowing of historical data, from one YAML spec."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from borrowspec.errors import AccuracyError, SpecError

__all__ = ["AccuracyError", "Model", "SpecError", "load"]

# Python started in a checkout imports this copy, where specs/ and templates/ stand beside the package, not inside it.
if not Path(__file__).with_name("specs").is_dir():
    __path__.append(str(Path(__file__).parents[1]))

if TYPE_CHECKING:
    from borrowspec.api import Model, load
else:
    # SymPy and SciPy take half a second to import, which `--help` should not pay.
    # Type checkers must not see this function, or they would accept any misspelt name.
    def __getattr__(name: str) -> Any:
        if name in ("Model", "load"):
            from borrowspec import api

            return getattr(api, name)
        raise AttributeError(f"module 'borrowspec' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
