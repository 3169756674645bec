"""The phrases and number formats that several diagnostics share."""

from collections.abc import Callable, Iterable, Mapping

from borrowspec.errors import listing
from borrowspec.results.diagnostics import DistributionLabel

Messages = Mapping[str, Callable[..., str]]
"""By code or "code/kind", the function that words a diagnostic's fields."""


def chance(probability: float) -> str:
    """A probability, or a bound where it is too near 0 or 1 for its digits to be known."""
    if probability < 1e-8:
        return "below 1e-8"
    if probability > 0.9999:
        return "above 0.9999"
    return f"{probability:.4f}" if probability >= 1e-3 else f"{probability:.2g}"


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
        case "heterogeneity", "posterior":
            return "the between-study sd"
        case _:
            return f"the {label.stage} of {label.name}"
