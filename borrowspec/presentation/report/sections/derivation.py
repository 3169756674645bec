"""The section Derivation: the main model's steps, then whatever an alternative needs beyond them."""

from typing import Any

from borrowspec.presentation.report.context import AnyContext
from borrowspec.presentation.report.sections.typeset import outline_in, step_of


def build(context: AnyContext) -> dict[str, Any]:
    outline = outline_in(context)
    return {
        "steps": [step_of(step) for step in outline.main.working],
        "alternatives": {name: [step_of(step) for step in steps] for name, steps in outline.further.items() if steps},
    }
