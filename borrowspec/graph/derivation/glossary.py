"""The step that defines the distributions and the functions that the other steps name."""

from collections.abc import Iterator, Sequence

import sympy as sp

from borrowspec.distributions.families import FAMILIES
from borrowspec.distributions.family import Family
from borrowspec.expressions.special import Expit, Logit
from borrowspec.graph.derivation.forms import equal, listed, notated
from borrowspec.graph.derivation.steps import Block, Prose, Step
from borrowspec.graph.derivation.terms import POINT, at_parameters, distribution
from borrowspec.graph.derivation.writer import Writer

_MEANINGS = {
    "normal": ("mean", "variance"),
    "logit_normal": ("a normal logit with mean", "variance"),
    "log_normal": ("a normal log with mean", "variance"),
    "beta": ("shapes", ""),
}
_SPELLED_OUT = {"df": "degrees of freedom", "lower": "lower end", "upper": "upper end"}


def _convention(write: Writer, family: Family) -> Prose:
    keys = _MEANINGS.get(family.key) or [_SPELLED_OUT.get(key, key) for key in family.forms[0].keys]
    arguments = (write.say("{} {}", key, symbol) for key, symbol in zip(keys, family.parameters, strict=True))
    return write.say("{} has {}", distribution(family.notation, *family.parameters), write.series(arguments))


def _density(family: Family) -> sp.Basic:
    name = distribution(family.notation, notated("#1; #2", POINT, listed(*family.parameters)))
    return equal(name, at_parameters(family.density, family, family.parameters, POINT))


def _terms(write: Writer) -> dict[str, Prose]:
    """By the LaTeX that shows one to be in use."""
    return {
        r"\Gamma": write.say("{} is the gamma function", notated(r"\Gamma")),
        r"\mathrm{B}": write.say("{} is the beta function", distribution("B")),
        r"\Phi": write.say("{} is the standard normal distribution function", notated(r"\Phi")),
        "{logit}": write.cell(equal(Logit(POINT), sp.log(POINT / (1 - POINT)))),
        "{expit}": write.cell(equal(Expit(POINT), Expit(POINT).definition())),
        "{Point}": write.say("{} puts all its probability on {}", distribution("Point", POINT), POINT),
        "{MAP}": write.say("{} is the meta-analytic-predictive distribution", distribution("MAP")),
        "{Formula}": write.say("{} is a density that the spec gives up to a constant", distribution("Formula")),
    }


def _blocks(write: Writer, text: str) -> Iterator[Block]:
    if families := [family for family in FAMILIES.values() if rf"\mathrm{{{family.notation}}}\left" in text]:
        conventions = write.series((_convention(write, family) for family in families), "; ", "; ")
        ending = "Their densities at {} are" if len(families) > 1 else "Its density at {} is"
        yield write.say("The distribution {}.", conventions) + write.say(ending, POINT)
        yield (display := write.show(*map(_density, families)))
        text += display.latex
    if terms := [meaning for mark, meaning in _terms(write).items() if mark in text]:
        yield write.say("Here and below, {}.", write.series(terms))


def glossary_step(write: Writer, steps: Sequence[Step]) -> Step:
    text = " ".join(block.markdown() for step in steps for block in step.blocks)
    return write.step("glossary", "Distributions and functions", *_blocks(write.at(""), text))
