"""The section Still to write."""

from dataclasses import replace

from borrowspec.presentation.report.context import Variables
from borrowspec.presentation.report.sections.protocols.context import ProtocolContext
from borrowspec.presentation.report.sections.still_to_write import lacking_in
from borrowspec.presentation.words import label


def build(context: ProtocolContext) -> Variables | None:
    if not context.trial.protocol.has_control:
        (arm,) = context.plan.main.arms
        return lacking_in([arm], context.plan.study, across_groups=bool(arm.hyperparameters))
    members = context.members.items()
    arms = [replace(view.plan.main.arms[position], name=label(name)) for name, (view, position) in members]
    return lacking_in(arms, context.plan.study)
