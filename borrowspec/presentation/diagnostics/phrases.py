"""The phrases that several diagnostics share. A message is plain text, so its numbers are spelt in ASCII."""

from collections.abc import Callable, Iterable, Mapping

from borrowspec.errors import listing
from borrowspec.presentation.numbers import Numbers, given, in_ascii
from borrowspec.results.diagnostics import DistributionLabel

Messages = Mapping[str, Callable[..., str]]
"""By code or "code/kind", the function that words a diagnostic's fields."""
_SMALL = 1e-3


def rounded(value: float, digits: int = 4) -> str:
    return in_ascii(Numbers().num(value, digits))


def as_typed(value: float) -> str:
    """A count, or a value of the spec."""
    return in_ascii(given(value))


def chance(probability: float) -> str:
    """A probability, with a bound in words. A small one keeps two digits, as a warning may turn on it."""
    shown = in_ascii(Numbers().prob(probability))
    if shown[0] in "<>":
        return shown.replace("<", "below ").replace(">", "above ")
    return rounded(probability, 2) if probability < _SMALL else shown


def as_sentence(text: str) -> str:
    return text[0].upper() + text[1:]


def in_arm(arm: str, text: str) -> str:
    """A sentence about one arm. `arm` is empty where the model has only one."""
    return f"In the {arm} arm, {text}" if arm else as_sentence(text)


def quoted(names: Iterable[str]) -> str:
    """As in: 'a', 'b' and 'c'."""
    return listing((f"'{name}'" for name in names), "and")


def distribution_words(label: DistributionLabel) -> str:
    """A noun phrase, such as "the control arm's posterior"."""
    whole = f"the {label.arm} arm's {label.stage}" if label.arm else f"the {label.stage}"
    match label.of, label.stage:
        case "parameter", _:
            return whole
        case "contrast", "prior":
            return "the induced prior of the contrast"
        case "contrast", "posterior":
            return "the posterior of the contrast"
        case "component", "prior":
            return f"the component '{label.name}' of {whole}"
        case "component", "posterior":
            return f"the posterior of the component '{label.name}'"
        case "heterogeneity", "prior":
            return "the prior of the between-study sd"
        case "heterogeneity", "posterior" if label.name:
            return f"the between-study sd of the stratum '{label.name}'"
        case "heterogeneity", "posterior":
            return "the between-study sd"
        case "mean", _:
            return "the mean of the studies"
        case "baseline", _:
            return f"the {label.stage} of the baseline hazard in interval {label.name}"
        case _:
            return f"the {label.stage} of {label.name}"
