"""The step that defines the distributions and the functions that the other steps name."""

from collections.abc import Iterator, Sequence

import sympy as sp

from borrowspec.distributions.families import FAMILIES, NORMAL, NORMAL_ON
from borrowspec.distributions.family import Family
from borrowspec.expressions.special import Expit, Logit
from borrowspec.expressions.symbols import X, real
from borrowspec.graph.derivation.blocks import Prose, StepBlock
from borrowspec.graph.derivation.distributions import NamedDistribution, density_at
from borrowspec.graph.derivation.forms import equal
from borrowspec.graph.derivation.step import Step
from borrowspec.graph.derivation.terms import POINT, in_general
from borrowspec.graph.derivation.writer import Writer
from borrowspec.graph.nodes import Point

_SPELLED_OUT = {"df": "degrees of freedom", "lower": "lower end", "upper": "upper end", "a": "shapes", "b": ""}


def _convention(write: Writer, family: Family) -> Prose:
    """Such as "N(m, v) has mean m and variance v". The words are the keys that give the parameters unchanged."""
    plain_forms = (form for form in family.forms if form.parameters(*family.parameters) == family.parameters)
    keys = [_SPELLED_OUT.get(key, key) for key in next(plain_forms, family.forms[0]).keys]
    if family in NORMAL_ON.values() and family is not NORMAL:
        keys[0] = f"a normal {family.support.name} with {keys[0]}"
    arguments = (write.say("{} {}", key, symbol) for key, symbol in zip(keys, family.parameters, strict=True))
    return write.say("{} has {}", NamedDistribution(in_general(family)), write.series(arguments))


def _density(family: Family) -> sp.Eq:
    member = in_general(family)
    return equal(density_at(member, POINT), member.definition(POINT))


def _terms(write: Writer) -> dict[str, Prose]:
    """The definition of each function and of each other distribution, by the LaTeX that shows it to be in use."""

    def define(function: sp.Expr, formula: sp.Expr) -> Prose:
        return write.cell(write.state(equal(function, formula), where={POINT: X}, is_notation=True))

    def name(letters: str) -> sp.Symbol:
        return real(rf"\mathrm{{{letters}}}")

    return {
        r"\Gamma": write.say("{} is the gamma function", real(r"\Gamma")),
        r"\mathrm{B}": write.say("{} is the beta function", name("B")),
        r"\Phi": write.say("{} is the standard normal distribution function", real(r"\Phi")),
        "{logit}": define(Logit(POINT), sp.log(POINT / (1 - POINT))),
        "{expit}": define(Expit(POINT), 1 / (1 + sp.exp(-POINT))),
        r"\mathrm{W}\left": write.say(
            "{} is the Weibull distribution function (its arguments are the value, the shape and the scale)", name("W")
        ),
        "{BetaLess}": write.say(
            "{} is the probability that a beta variable with the first two shapes is less than an independent one with "
            "the other two",
            name("BetaLess"),
        ),
        "{GammaLess}": write.say(
            "{} is the probability that a gamma variable with the first shape and rate is less than an independent "
            "one with the second",
            name("GammaLess"),
        ),
        "{Point}": write.say("{} puts all its probability on {}", NamedDistribution(Point(POINT)), POINT),
        "{NegBin}": write.say(
            "{} is the number of failures before some successes (its arguments are their number and their probability)",
            name("NegBin"),
        ),
        "{Chi}": write.say(
            "{} is the root of a chi-square variable times a factor (its arguments are the degrees of freedom and "
            "that factor)",
            name("Chi"),
        ),
        r"\mathrm{fit}_": write.say(
            "{} is that argument of the distribution which is fitted to a prior’s own judgements, as a function of the "
            "constants that they use",
            name("fit"),
        ),
        "{MAP}": write.say("{} is the meta-analytic-predictive distribution", name("MAP")),
        "{Formula}": write.say("{} is a density that the spec gives up to a constant", name("Formula")),
        "{Linked}": write.say(
            "{} is the distribution behind a link, given that of the historical effect and the link’s variance",
            name("Linked"),
        ),
    }


def _blocks(write: Writer, text: str) -> Iterator[StepBlock]:
    families = [family for family in FAMILIES.values() if rf"\mathrm{{{family.notation}}}\left" in text]
    if families:
        conventions = write.series((_convention(write, family) for family in families), "; ", "; ")
        ending = "Their densities at {} are" if len(families) > 1 else "Its density at {} is"
        display = write.show(*map(_density, families), where={POINT: X}, is_notation=True)
        yield write.say("The distribution {}.", conventions) + write.say(ending, POINT)
        yield display
        text += display.latex
    terms = [meaning for mark, meaning in _terms(write).items() if mark in text]
    if terms:
        yield write.say("Here and below, {}.", write.series(terms))


def glossary_step(write: Writer, steps: Sequence[Step]) -> Step:
    """It defines only what these steps use."""
    text = " ".join(step.text for step in steps)
    return write.step("glossary", "Distributions and functions", *_blocks(write.at(""), text))
