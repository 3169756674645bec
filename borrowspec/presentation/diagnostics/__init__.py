"""The words of every diagnostic.

Each module has one function for each message, which takes the diagnostic's fields as keyword arguments. Its table
`MESSAGES` lists them by code, or by "code/kind" for a diagnostic that has the field `kind`.
"""

from borrowspec.errors import listing
from borrowspec.presentation.diagnostics import covariates, data, design, missing, model, sizes
from borrowspec.results.diagnostics import Diagnostic
from borrowspec.results.serialise import Json, to_json

_MESSAGES = {**sizes.MESSAGES, **data.MESSAGES, **model.MESSAGES, **missing.MESSAGES, **design.MESSAGES}
_MESSAGES |= covariates.MESSAGES


def message(diagnostic: Diagnostic) -> str:
    """The sentences that tell a user what a diagnostic means."""
    fields = dict(diagnostic.fields)
    kind = fields.pop("kind", None)
    substudies = fields.pop("substudies", ())
    key = diagnostic.code if kind is None else f"{diagnostic.code}/{kind}"
    text = _MESSAGES[key](**fields)
    if not substudies:
        return text
    # One comparison or group succeeds or stops, and the rest of the trial need not.
    names = listing(substudies, "and")
    return f"For {names}: " + text.replace(": the trial would ", f": {names} would ")


def worded_json(result: object, in_full: bool = False) -> Json:
    """The JSON of a typed result, in which each diagnostic has its message. `in_full` adds what is deferred."""
    content: Json = to_json(result, message, in_full)
    return content
