"""Judges a claimed value at the digits that were typed, and looks for the slip behind a wrong one."""

from collections.abc import Sequence
from dataclasses import dataclass

from borrowspec.audit.claims.points import truth_words
from borrowspec.audit.claims.printed import Printed, read_printed
from borrowspec.audit.claims.reading import plain_number
from borrowspec.audit.claims.slips import AnalysisOutput, NoMoreTries, Tries
from borrowspec.audit.claims.tolerance import is_probability, simulation_tolerance
from borrowspec.audit.findings import ClaimVerdict
from borrowspec.audit.paths import Path
from borrowspec.errors import refusal
from borrowspec.spec.document import shortened
from borrowspec.spec.schema.claims import Claim

_TELLING_DIGITS = 3
"""With fewer significant digits, a slip could match by chance."""
_NEIGHBOURS, _CROWD = 10, 4
"""It could too if slips explain as many as _CROWD of the numbers within _NEIGHBOURS of the last digit."""
_PARTS_WITH_SLIPS = ("prior", "arms", "groups", "results", "design")
_TOO_FEW = "It has too few digits to tell a slip from chance, so no cause is named."
_NO_VALUE = "No value is given for it: it does not exist here, or cannot be computed. See the diagnostics."


def _is_crowded(printed: Printed, values: Sequence[float]) -> bool:
    """Whether the values of the slips would as well have explained many of the numbers on either side."""
    offsets = ((value - printed.value) / printed.last_place for value in values)
    return len({round(offset) for offset in offsets if 0.5 < abs(offset) < _NEIGHBOURS + 0.5}) >= _CROWD


def _named_causes(printed: Printed, matching: dict[str, float]) -> str:
    """Up to two slips that are made in one place; failing those, one that is made in several."""
    in_one_place = [words for words in matching if "every prior" not in words and "both arms" not in words]
    named = in_one_place[:2] or list(matching)[:1]
    causes = [f"{words} (which gives {printed.like(matching[words])})" for words in named]
    return f"It is reproduced by {', and also by '.join(causes)}."


@dataclass(frozen=True)
class ValueClaim:
    """A claimed value beside the computed one."""

    claim: Claim
    printed: Printed
    computed: float | None
    output: AnalysisOutput
    path: Path
    """Inside that analysis."""
    own_error: float
    """The standard error of the computed value, if that is simulated."""

    def _tolerance(self, computed: float) -> float | None:
        """How far the value may be off, if the claim says so."""
        if self.claim.trials is not None:
            return simulation_tolerance(self.printed, computed, plain_number(self.claim.trials), self.own_error)
        return None if self.claim.within is None else plain_number(self.claim.within)

    def _after_slips(self, computed: float, tries: Tries) -> tuple[list[tuple[str, float]], bool]:
        """Each slip with the value that it gives, and whether all slips could be tried."""
        tried = []
        try:
            for words, value in self.output.after_slips(self.path, computed, tries):
                if value is not None:
                    tried.append((words, value))
        except NoMoreTries:
            return tried, False
        return tried, True

    def _cause(self, computed: float, tries: Tries) -> str:
        """A sentence on how the wrong value may have come about."""
        printed = self.printed
        if printed.matches(computed, places=1.5) and printed.digits > 1:
            if printed.digits < _TELLING_DIGITS:
                return "It is off by one in the last digit."
            return "It is off by one in the last digit, as happens when intermediate results are rounded or cut short."
        # Any slip that sends a probability to an extreme gives 1.000, as it gives 0.000.
        if printed.digits < _TELLING_DIGITS or (printed.value == 1 and 0 <= computed < 1):
            return _TOO_FEW
        if self.path[0] not in _PARTS_WITH_SLIPS or self.output.at(self.path) is None:
            return "The usual slips are not tried for this quantity."

        tried, tried_all = self._after_slips(computed, tries)
        matching = {words: value for words, value in tried if printed.matches(value)}
        if not matching:
            which = "the usual slips" if tried_all else "the usual slips that were tried"
            return f"None of {which} reproduces it."
        if _is_crowded(printed, [value for _, value in tried]):
            return _TOO_FEW
        return _named_causes(printed, matching)

    def _objection(self, tries: Tries) -> str | None:
        """Why the value differs, or None if it agrees."""
        printed, computed = self.printed, self.computed
        if computed is None:
            return _NO_VALUE
        tolerance = self._tolerance(computed)
        if tolerance is not None:
            is_inside_bound = printed.bound and printed.matches(computed)
            if is_inside_bound or abs(computed - printed.value) <= tolerance * (1 + 1e-9):
                return None
            return f"It is {printed.like(computed)}, which is further off than the {tolerance:.2g} allowed."
        if printed.matches(computed):
            return None
        if printed.is_verdict:
            return f"It is {str(computed).lower()}."
        if printed.bound:
            return f"It is {printed.like(computed)}."
        return f"It is {printed.like(computed)}. {self._cause(computed, tries)}"

    def judged(self, tries: Tries) -> ClaimVerdict:
        objection = self._objection(tries)
        if objection and self.claim.truth:
            objection += f" The truth is {truth_words(self.claim)}."
        if objection and self.own_error:
            objection += f" The computed value is simulated, with a standard error of {self.own_error:.2g}."
        return ClaimVerdict(verdict="differs" if objection else "agrees", computed=self.computed, explanation=objection)


def value_claim(
    claim: Claim, computed: float | None, output: AnalysisOutput, path: Path, own_error: float
) -> ValueClaim:
    """Raises SpecError if the claim's value is of another kind than the quantity."""
    printed, quantity = read_printed(claim.value or ""), shortened(claim.quantity)
    if computed is not None and printed.is_verdict != isinstance(computed, bool):
        wanted = "a number" if printed.is_verdict else "true or false"
        raise refusal(claim.line_of("value"), f"'{quantity}' is {wanted}; write that")
    if claim.trials is not None and not is_probability(path):
        message = f"'trials' applies to a probability, which '{quantity}' is not; write 'within'"
        raise refusal(claim.line_of("trials"), message)
    return ValueClaim(claim, printed, computed, output, path, own_error)
