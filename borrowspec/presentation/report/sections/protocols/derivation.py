"""The section Derivation, which is built as for any trial."""

from borrowspec.presentation.report.sections.derivation import build

__all__ = ["build"]
