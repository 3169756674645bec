"""The tables of the elicited priors."""

from collections.abc import Mapping

from borrowspec.presentation.numbers import Numbers
from borrowspec.presentation.tables.elicited import Model, fit_words, judgements_table, shown_fits
from borrowspec.presentation.terminal import console


def show_elicited(main: Model, alternatives: Mapping[str, Model], numbers: Numbers) -> None:
    for fit in shown_fits(main, alternatives):
        console.show(judgements_table(fit, numbers), f"Elicited for {fit.name}")
        console.remark(f"Fitted: {fit_words(fit, numbers)}.")
