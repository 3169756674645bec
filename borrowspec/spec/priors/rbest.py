"""Reads the mixture JSON that RBesT's write_mix_json saves: a row for each parameter, a column for each component."""

import json
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import count
from pathlib import Path
from typing import Annotated, Any

import sympy as sp
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from borrowspec.distributions.families import BETA, GAMMA, NORMAL
from borrowspec.distributions.family import Family
from borrowspec.errors import Location, refusal
from borrowspec.expressions.parser import LARGEST_EXPONENT
from borrowspec.expressions.scales import IDENTITY, LOG, LOGIT, Scale
from borrowspec.spec.document import shortened
from borrowspec.spec.files import beside, read_text
from borrowspec.spec.schema.base import as_list
from borrowspec.spec.scope import Scope
from borrowspec.spec.tree import DeclaredComponent, DeclaredDistribution, DeclaredMixture, Prior, ReferenceScale

MAX_BYTES, MAX_COMPONENTS = 250_000, 200

CLASSES = {"betaMix": (BETA, "w a b"), "gammaMix": (GAMMA, "w a b"), "normMix": (NORMAL, "w m s")}
"""RBesT's classes of mixture, each with its family and the names of its rows."""
_CONJUGATE = {LOGIT: (BETA, "a probability"), LOG: (GAMMA, "a rate or an sd"), IDENTITY: (NORMAL, "unbounded")}
_AGAIN = "save it again with write_mix_json(mix, file, digits = 12)"

# JSON that has passed through another program may have lost the brackets around a single value.
_BOXED = BeforeValidator(as_list)
_Words = Annotated[list[str], Field(min_length=1), _BOXED]


class _Meta(BaseModel):
    """The R attributes of a saved mixture."""

    model_config = ConfigDict(defer_build=True)

    classes: _Words = Field(alias="class")
    dimnames: tuple[_Words, _Words]
    link: _Words
    likelihood: _Words = ["unknown"]
    sigma: Annotated[list[Any], _BOXED] = []


class _Saved(BaseModel):
    """A whole file."""

    model_config = ConfigDict(defer_build=True)

    meta: _Meta
    comp: list[Annotated[list[Decimal], _BOXED]]


def _saved(path: Path, at: Location) -> _Saved:
    """The content of a file, if it has the shape of a saved mixture."""
    text = read_text(path, MAX_BYTES, at)
    try:
        content: Any = json.loads(text, parse_float=Decimal, parse_int=Decimal)
    except (ValueError, ArithmeticError, RecursionError) as error:
        where = Location(str(path), getattr(error, "lineno", 1))
        raise refusal(where, f"this is not valid JSON ({getattr(error, 'msg', 'past a limit')}); {_AGAIN}") from None
    try:
        return _Saved.model_validate(content)
    except ValidationError as failure:
        first = failure.errors()[0]
        message = f"'{path}' is no RBesT mixture"
        if first["loc"]:
            fault = "missing" if first["type"] == "missing" else "malformed"
            message += f": '{'.'.join(map(str, first['loc']))}' is {fault}"
        raise refusal(at, f"{message}; {_AGAIN}") from None


def _family(saved: _Saved) -> Family:
    """The mixture's family. A ValueError says why it cannot be used, in words that follow the file's name."""
    meta = saved.meta
    if meta.classes[0] not in CLASSES:
        kind = "multivariate mixture" if meta.classes[0] == "mvnormMix" else f"'{shortened(meta.classes[0])}'"
        raise ValueError(f"holds a {kind}; only beta, gamma and normal mixtures of one parameter are read")
    family, rows = CLASSES[meta.classes[0]]
    if meta.link != ["identity"]:
        raise ValueError(
            f"has the link '{shortened(meta.link[0])}', so its numbers are on another scale than its parameter; "
            "save it with the identity link, or write its components as 'logit_normal' or 'log_normal'"
        )
    if family is GAMMA and meta.likelihood == ["exp"]:
        raise ValueError(
            "is a gamma mixture for RBesT's exponential likelihood, which counts its sample size in events; "
            'if it is the prior of the hazard, set likelihood(mix) <- "poisson" and save it again'
        )
    row_names, component_names = meta.dimnames
    is_full = len(saved.comp) == len(row_names) and all(len(row) == len(component_names) for row in saved.comp)
    if row_names != rows.split() or not is_full:
        raise ValueError(f"should have the rows {rows}, each with a value for every component; {_AGAIN}")
    if len(component_names) > MAX_COMPONENTS:
        raise ValueError(f"has too many components: the limit is {MAX_COMPONENTS}")
    return family


def _rational(number: Decimal) -> sp.Rational:
    if number and abs(number.adjusted()) > LARGEST_EXPONENT:
        raise ValueError(f"has {number:.3e}, which lies beyond the range 1e-300 to 1e300; {_AGAIN}")
    return sp.Rational(*number.normalize().as_integer_ratio())


def _unique(names: Sequence[str]) -> list[str]:
    """Distinct names. RBesT lets components share one, as robustify does when it is applied twice."""
    unique: list[str] = []
    for saved in names:
        name = " ".join(saved.replace("/", " ").split()) or "comp"
        if name in unique:
            numbered = (f"{name}_{i}" for i in count(2))
            name = next(other for other in numbered if other not in names and other not in unique)
        unique.append(name)
    return unique


def _mixture(saved: _Saved, family: Family, at: Location) -> DeclaredMixture:
    """The saved mixture, with weights that sum to 1. A ValueError says why it cannot be used."""
    weights, *parameters = ([_rational(number) for number in row] for row in saved.comp)
    total = sum(weights)
    if min(weights) < 0 or total == 0:
        raise ValueError(f"has a negative weight, or none above 0; {_AGAIN}")
    form = family.forms[0]
    components = []
    for name, weight, *given in zip(_unique(saved.meta.dimnames[1]), weights, *parameters, strict=True):
        for key, value in zip(form.keys, given, strict=True):
            domain = family.arguments[key].domain
            if not domain.holds(float(value)):
                found = f"gives the component '{shortened(name)}' {key} = {float(value):g}"
                raise ValueError(f"{found}, which must be {domain.words}; it may have been rounded, so {_AGAIN}")
        components.append(
            DeclaredComponent(name, weight / total, Prior(DeclaredDistribution(family, form, tuple(given)), at))
        )
    return DeclaredMixture(tuple(components))


def _reference_scale(saved: _Saved, name: str) -> ReferenceScale | None:
    """None unless the file has a number for `sigma`; R writes a missing one as "NA" or null."""
    match saved.meta.sigma:
        case [Decimal() as sigma]:
            return ReferenceScale(name, float(sigma))
    return None


def _read(scope: Scope, name: str, at: Location, scale: Scale) -> DeclaredMixture:
    """The mixture in a file, which is entered into the fingerprint. It must be conjugate on `scale`."""
    path = beside(scope.folder, name)
    ledger = scope.workspace.ledger
    ledger.files.setdefault(path, None)
    saved = _saved(path, at)
    (wanted, words) = _CONJUGATE[scale]
    try:
        family = _family(saved)
        # Outside the arms this is a design prior, whose truth may have any range.
        if family is not wanted and (scale != IDENTITY or scope.workspace.sampling):
            raise ValueError(f"holds a {family.key} mixture, but this parameter is {words}; save a {wanted.key} one")
        mixture = _mixture(saved, family, scope.located(at))
    except ValueError as error:
        raise refusal(at, f"'{path}' {error}") from None
    numbers = [[str(_rational(number)) for number in row] for row in saved.comp]
    ledger.record(name, [family.key, saved.meta.dimnames[1], numbers])
    ledger.priors += len(mixture.components)
    return replace(mixture, reference_scale=_reference_scale(saved, name))


def resolve_rbest(scope: Scope, name: str, at: Location, scale: Scale) -> DeclaredMixture | None:
    """The mixture in the file `name`, or None after a mistake. Its `sigma` serves only a warning."""
    with scope.collecting():
        return _read(scope, name, at, scale)
    return None
