"""What the parameter is called: in a sentence, and on the axis of a figure."""

import re
import unicodedata

from borrowspec.expressions.scales import IDENTITY, LOG, LOGIT
from borrowspec.graph.derivation.names import label
from borrowspec.likelihoods.likelihood import Likelihood
from borrowspec.presentation.words.phrases import Phrase, capital, indefinite, phrase, symbol_name, with_unit
from borrowspec.presentation.words.telling import Telling, telling
from borrowspec.spec.plan import Analysis, Parameter

_LONGEST_AXIS_DESCRIPTION = 72
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


def ratio_name(analysis: Analysis) -> str | None:
    """What the parameter is the log of, if it is a log."""
    return telling(analysis).ratio


def working_name(likelihood: Likelihood) -> str:
    """The likelihood's parameter on its working scale, such as "log odds" or "log rate"."""
    names = {IDENTITY: likelihood.words.axis, LOG: f"log {likelihood.words.axis}", LOGIT: "log odds"}
    return names[likelihood.scale]


def _meaning(analysis: Analysis) -> str:
    """Such as "the difference in event rates, treatment minus control"."""
    parameter = analysis.parameter
    sampling = analysis.arms[0].sampling
    vocabulary = sampling.likelihood.words
    if parameter.contrast == "difference":
        return f"the difference in {vocabulary.parameters}, treatment minus control"
    if parameter.contrast == "ratio":
        return f"the ratio of {vocabulary.parameters}, treatment over control"
    if parameter.contrast:
        return f"the {label(parameter.contrast)}, treatment over control"
    if sampling.regression:
        return f"the log {sampling.regression.ratio} of treatment against control"
    if sampling.likelihood.is_normal:
        ratio = ratio_name(analysis)
        return f"the log of {indefinite(ratio)}" if ratio else "the effect that the trial estimates"
    return vocabulary.parameter


def parameter_words(analysis: Analysis) -> Phrase:
    """One or two sentences that say what the parameter is."""
    parameter = analysis.parameter
    name = symbol_name(parameter.name)
    if not parameter.description:
        return phrase("The parameter is {}, {}.", name, with_unit(_meaning(analysis), parameter.unit))
    description = with_unit(parameter.description.strip().rstrip("."), parameter.unit)
    if parameter.contrast:
        return phrase("The parameter is {}: {}. It is {}.", name, description, _meaning(analysis))
    return phrase("The parameter is {}: {}.", name, description)


def glyph(name: str) -> str:
    """A name such as `theta` or `a0` as the text prints it, with a Greek letter or a subscript."""
    if numbered := re.fullmatch(r"([^\W\d_]+)_?([0-9]+)", name):
        return glyph(numbered[1]) + numbered[2].translate(_SUBSCRIPTS)
    if not name.islower():
        return name
    try:
        return unicodedata.lookup(f"GREEK SMALL LETTER {name.replace('lambda', 'lamda')}")
    except KeyError:
        return name


def truth_name(key: str, told: Telling) -> str:
    """A key of a truth, for a figure: a symbol such as θ or HR, or "control"."""
    return label(told.symbol) if told.ratio and key == told.name else glyph(key)


def _axis_noun(analysis: Analysis) -> str:
    """What kind of quantity the parameter is. Empty for an estimated effect, which can be anything."""
    if analysis.parameter.contrast:
        return label(analysis.parameter.contrast)
    likelihood = analysis.arms[0].sampling.likelihood
    if not likelihood.is_normal:
        return likelihood.words.axis
    ratio = ratio_name(analysis)
    return f"log {ratio}" if ratio else ""


def parameter_label(analysis: Analysis, brief: bool = False) -> str:
    """For an axis of the parameter. A `brief` one, for a small panel, never holds the spec's description."""
    parameter = analysis.parameter
    noun = capital(_axis_noun(analysis))
    if brief and parameter.unit:
        noun = ""  # there is no room for both
    elif not brief and parameter.description and len(parameter.description) <= _LONGEST_AXIS_DESCRIPTION:
        noun = parameter.description
    name = glyph(parameter.name)
    return with_unit(f"{noun}, {name}" if noun else name, parameter.unit)


def told_label(analysis: Analysis, brief: bool = False) -> str:
    """For an axis or a column of the parameter as it is told, such as "Hazard ratio"."""
    ratio = ratio_name(analysis)
    return capital(ratio) if ratio else parameter_label(analysis, brief)


def arm_label(likelihood: Likelihood, parameter: Parameter) -> str:
    """For an axis of one arm's parameter. It shares the unit of a difference, unless it is a probability."""
    has_unit = parameter.contrast == "difference" and likelihood.scale != LOGIT
    return with_unit(capital(likelihood.words.axis), parameter.unit if has_unit else None)
