"""The section History of amendments, which is built as for any trial."""

from borrowspec.presentation.report.sections.amendments import build

__all__ = ["build"]
