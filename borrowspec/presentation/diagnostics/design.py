"""The diagnostics of a design, and of an interim look."""

from borrowspec.presentation.diagnostics.phrases import Messages

MESSAGES: Messages = {}
