"""A simulated design in words: which of its numbers are simulated, and how its trials are drawn."""

from collections.abc import Mapping

import numpy as np

from borrowspec.errors import listing
from borrowspec.inference.trial import Trial
from borrowspec.presentation.numbers import Numbers
from borrowspec.presentation.words.phrases import Phrase, phrase
from borrowspec.presentation.words.values import value_words
from borrowspec.results.design import Characteristics
from borrowspec.results.protocols.design import ProtocolCharacteristics

_ERROR_DIGITS = 2


def simulated_words(
    results: Mapping[str, Characteristics | ProtocolCharacteristics], owned: bool = False
) -> list[Phrase]:
    """Sentences on which of these designs, each under its name, are simulated. None of them may be.

    With `owned` they are named even if all are, as they must be beside others.
    """
    simulated = {name: result.trials for name, result in results.items() if result.trials}
    if not simulated:
        return []
    whose = f" of {listing(simulated, 'and')}" if owned else ""
    subject = f"The operating characteristics{whose} are simulated"
    if len(simulated) < len(results):
        subject = (
            f"The operating characteristics are summed or integrated, but simulated for {listing(simulated, 'and')}"
        )
    fewest, most = min(simulated.values()), max(simulated.values())
    count = f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"
    largest = Numbers().num(0.5 / np.sqrt(fewest), _ERROR_DIGITS)
    return [
        phrase("{}, from a fixed sequence of {} trials at each truth. No posterior is sampled.", subject, count),
        phrase(
            "The standard error of a probability at a truth is at most {}, and any that is shown stands in brackets. "
            "A simulated number has no more decimals than its rounded standard error.",
            largest,
        ),
    ]


def final_events_words(trial: Trial, arms: str = "both") -> list[Phrase]:
    """Sentences on when a survival trial ends, if a number of events decides that."""
    analysis = trial.analysis
    if analysis.events is None:
        return []
    together = f" in {arms} arms together" if sum(len(arm.sampling.groups) for arm in analysis.arms) > 1 else ""
    events = value_words(analysis.events, trial)
    pattern = (
        "The final analysis comes when the number of events{} reaches {}, or at the end of the follow-up if sooner."
    )
    sentences = [phrase(pattern, together, events)]
    if analysis.looks:
        sentences.append(Phrase("A look whose number of events is not reached by then does not take place."))
    return sentences
