"""The section Signatures, which is built as for any trial."""

from borrowspec.presentation.report.sections.signatures import build

__all__ = ["build"]
