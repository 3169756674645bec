"""Which rows are left out: by a reason in the column `exclude`, or by the spec's `exclude`."""

import re
from collections.abc import Iterable, Iterator, Mapping

from borrowspec.errors import Problem, nearest
from borrowspec.spec.document import Text, shortened, tidied
from borrowspec.spec.tables.text.cells import NO, YES, comparable, is_empty

_NEGATIONS = {
    *("no", "not", "none", "nil", "nothing", "false"),
    *("nein", "kein", "keine", "keiner", "falsch", "non", "aucun", "aucune", "faux", "falso", "não", "nee", "nej"),
}
_INCLUSIONS = {"in", "incl", "include", "included", "keep", "kept", "retain", "retained", "use", "used", "ok"}
_INCLUSIONS |= {"eligible", "analysed", "analyzed"}
_NEUTRAL = {"exclude", "excluded", "exclusion", "reason", "applicable", "study", "the", "meta", "analysis", "do"}
_OPENS_AS_KEPT = re.compile(r"(included?|keep|kept|retained|not excluded)\b|(no|none|ok) ?[-,;:(]")


def name_key(label: str) -> str:
    """The same for two spellings of one study's name."""
    return comparable(label).replace(" ", "")


def says_no(cell: str) -> bool:
    """Whether a cell under `exclude` is empty or a plain no."""
    return is_empty(cell) or cell.casefold() in NO


def keeps_in(cell: str) -> bool:
    """Whether it says no, or in other words only that the study is not excluded or is included."""
    if says_no(cell) or re.fullmatch(r"(?i)n\.a\.?|0[.,]0+", cell):
        return True
    said = set(re.findall(r"\w+", cell.casefold()))
    # One of the two makes "included" or "not excluded"; both make "not included".
    return said <= _NEGATIONS | _INCLUSIONS | _NEUTRAL and bool(said & _NEGATIONS) != bool(said & _INCLUSIONS)


def _is_no_reason(text: str) -> bool:
    return keeps_in(text) or text.casefold() in (*YES, "x") or not any(map(str.isalpha, text))


def doubt_about_reason(reason: str) -> str | None:
    """Why the text is no reason to leave a study out, in words that follow the text; None if it is one."""
    if _is_no_reason(reason):
        return "write the reason, which the report prints, or nothing to keep the study in"
    if _OPENS_AS_KEPT.match(reason.casefold()):
        return "that may mean to keep the study in, so leave the cell empty, or give the reason in the spec's 'exclude'"
    return None


class Exclusions:
    """The spec's `exclude`: names, each with its reason."""

    def __init__(self, typed: Mapping[Text, str]) -> None:
        self.typed = typed
        self._reasons = {name_key(name): tidied(reason) for name, reason in typed.items()}

    def reason(self, label: str) -> str | None:
        return self._reasons.get(name_key(label)) if self._reasons else None

    def problems(self, labels: Iterable[str], noun: str) -> Iterator[Problem]:
        """Each entry that gives no reason, or whose name is not among the labels of the rows."""
        present = {name_key(label): label for label in labels} if self.typed else {}
        for name, reason in self.typed.items():
            if name_key(name) not in present:
                meant = nearest(name, present.values())
                advice = f"write '{meant}'" if meant else "correct the name, or remove it"
                yield Problem(name.at, f"'{shortened(name)}' is not among the {noun} that are read; {advice}")
            elif _is_no_reason(reason):
                yield Problem(name.at, f"'{shortened(reason)}' is no reason; write the reason, which the report prints")
