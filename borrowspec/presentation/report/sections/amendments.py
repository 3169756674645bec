"""The section History of amendments."""

from collections.abc import Iterable

from borrowspec.presentation.report.context import AnyContext, Variables
from borrowspec.presentation.tables.table import Table
from borrowspec.spec.approvals import LEAST_FINGERPRINT, Revision


def history_table(history: Iterable[Revision]) -> Table:
    """Without the columns that no entry fills."""
    rows = [[each.version, each.date, each.change, each.reason, each.replaces[:LEAST_FINGERPRINT]] for each in history]
    return Table(["Version", "Date", "Change", "Reason", "Replaces"], rows).without_empty_columns()


def build(context: AnyContext) -> Variables | None:
    return {"history": history_table(context.plan.history)} if context.plan.history else None
