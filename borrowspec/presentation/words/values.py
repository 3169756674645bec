"""The values of a spec, and ranges of them, in words."""

import sympy as sp

from borrowspec.expressions.symbols import is_datum
from borrowspec.inference.trial import Trial
from borrowspec.presentation.numbers import Numbers, given
from borrowspec.presentation.words.phrases import Phrase, as_typed, join_phrases, list_phrases, phrase, symbol_name


def number_words(value: float) -> str:
    """With all its digits if it has so few that someone may have typed it, and otherwise rounded."""
    looks_typed = float(f"{value:.8g}") == float(f"{value:.13g}")
    return given(value) if looks_typed else Numbers().num(value)


def is_open(value: sp.Expr, trial: Trial) -> bool:
    """Whether it uses a constant that has no value, in words that hold for any group."""
    return any(symbol in trial.analysis.constants and symbol not in trial.constants for symbol in value.free_symbols)


def is_dependent(value: sp.Expr, trial: Trial) -> bool:
    """Whether `value_words` can say only what it depends on: it is no formula of constants, nor a hyperparameter."""
    if value.free_symbols <= trial.constants.keys() | trial.analysis.constants.keys():
        return False
    return not isinstance(value, sp.Symbol) or is_datum(value)


def _spelt(value: sp.Expr) -> str:
    """With the logit and its inverse under the names that a spec gives them."""
    return str(value).replace("Logit(", "logit(").replace("Expit(", "expit(")


def value_words(value: sp.Expr, trial: Trial) -> str:
    """Its number; or, if it has none before the data, its name or what it depends on."""
    unknown = value.free_symbols - trial.constants.keys()
    if not unknown:
        return number_words(trial.value(value))
    if not is_dependent(value, trial):
        # As code, a constant named "size" is not taken for a word of the sentence.
        return as_typed(_spelt(value)) if is_open(value, trial) else symbol_name(value)
    names: list[str] = sorted(value_words(symbol, trial) for symbol in unknown if not is_datum(symbol))
    if any(map(is_datum, unknown)):
        names.insert(0, "the current data")
    return phrase("depending on {}", list_phrases(names))


def range_words(lower: str | None, upper: str | None, closed: tuple[bool, bool] = (False, False)) -> Phrase:
    """Such as "between 0 and 1" or "at least 2". `closed` says whether each end belongs to the range."""
    if lower and upper and not any(closed):
        return phrase("between {} and {}", lower, upper)
    sides = []
    if lower:
        sides.append(phrase("at least {}" if closed[0] else "above {}", lower))
    if upper:
        sides.append(phrase("at most {}" if closed[1] else "below {}", upper))
    return join_phrases(sides, " and ")
