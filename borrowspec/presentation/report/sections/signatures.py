"""The section Signatures."""

from borrowspec.presentation.report.context import AnyContext, Variables


def build(context: AnyContext) -> Variables | None:
    return {"signatories": context.plan.signatories} if context.plan.signatories else None
