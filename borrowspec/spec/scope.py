"""What a name means at each place in a spec."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import sympy as sp

from borrowspec.errors import Location, Problem, SpecError, nearest, refusal, suggestion
from borrowspec.expressions.arrays import as_float
from borrowspec.expressions.domains import NON_NEGATIVE, POSITIVE, REAL, Domain
from borrowspec.expressions.parser import IDENTIFIER, ExpressionError, build, names
from borrowspec.expressions.rounding import Rounding
from borrowspec.expressions.scales import Scale
from borrowspec.expressions.symbols import is_datum
from borrowspec.spec.document import shortened
from borrowspec.spec.planned_arms import Requirement, Sampling
from borrowspec.spec.requirements import violation
from borrowspec.spec.schema.base import Expression
from borrowspec.spec.schema.priors import PriorKeys
from borrowspec.spec.substudy import Substudy
from borrowspec.spec.tree import UNBOUNDED, Bounds, DeclaredMoment, Hyperparameter

MAX_TERMS, MAX_LEVELS, MAX_CHAIN = 2000, 60, 40
_MOST_LISTED = 11
"""The most names that a message lists."""

Meaning = Callable[[], sp.Expr]
"""What a name stands for. It is worked out only when something uses the name."""


@dataclass
class Ledger:
    """What is gathered over all the analyses of one spec."""

    problems: list[Problem] = field(default_factory=list)
    declared: dict[tuple[Location, str], str] = field(default_factory=dict)
    """The kind of each name that something must use, by its line and itself."""
    used: set[tuple[Location, str]] = field(default_factory=set)
    contents: dict[str, list[Any]] = field(default_factory=dict)
    """For the fingerprint: what each file held, in each way in which it was read."""
    files: dict[Path, Any] = field(default_factory=dict)
    """Each file that was read, and whatever its reader keeps."""
    tables: dict[Hashable, Any] = field(default_factory=dict)
    """For each way in which a table was read, the result with its `reading`, or None after a mistake."""
    table_problems: dict[Hashable, list[Problem]] = field(default_factory=dict)
    """The mistakes that each of those readings found."""
    priors: int = 0
    """How many have been resolved."""
    incomplete: bool = False
    """Whether a mistake kept some part from being read, so that a name may only seem unused."""
    misnamed: bool = False
    """Whether a name was unknown, so that an unused one may be what was meant."""

    def record(self, name: str, content: Any) -> None:
        """Keeps what a file holds, under its name as typed, for the fingerprint. It must be plain JSON."""
        if content not in self.contents.setdefault(name, []):
            self.contents[name].append(content)


@dataclass
class Workspace:
    """What is gathered while one arm, or the part outside the arms, is resolved."""

    ledger: Ledger
    requirements: list[Requirement]
    arm: str | None = None
    sampling: Sampling | None = None
    hyperparameters: dict[sp.Symbol, Hyperparameter] = field(default_factory=dict)
    moments: dict[sp.Symbol, DeclaredMoment] = field(default_factory=dict)
    labels: set[str] = field(default_factory=set)
    """The names under which results list hyperparameters, which must all differ."""
    open: list[str] = field(default_factory=list)
    """The names that are being worked out, each for the one before it."""
    numbers: dict[sp.Symbol, sp.Expr] = field(default_factory=dict)
    """The constants whose values are plain numbers."""
    sds: set[str] = field(default_factory=set)
    """The hyperparameters that are the unknown sd of a likelihood."""
    is_difference: bool = False
    """Whether the prior that is being resolved is that of the difference between two arms."""


@dataclass(frozen=True)
class Limit:
    """A bound that a structure sets on an input."""

    value: sp.Expr
    sign: int
    """1 for a least value, -1 for a greatest."""
    words: str
    is_strict: bool = False
    """Whether the bound itself is ruled out."""


@dataclass(frozen=True)
class Place:
    """What a prior is the prior of."""

    subject: str
    scale: Scale
    is_parameter: bool = False
    """Only the parameter's prior may have a link, or be a meta-analysis of the likelihood's own data."""
    path: tuple[str, ...] = ()
    """The names of the components that it stands in."""
    cut: Bounds = UNBOUNDED
    """The truncation of the priors around it."""
    linked: bool = False
    """Whether it is the prior of a historical effect, under a link."""
    limits: tuple[Limit, ...] = ()
    is_whole: bool = False
    """Whether it is all of the parameter's prior or an sd's, with no link or truncation. Only that may be improper."""
    is_sd: bool = False
    """Whether it is the prior of a likelihood's unknown sd, which may be `reference` or a meta-analysis of sds."""


@dataclass(frozen=True)
class Scope:
    """The names that one place in a spec can use, and the means to report a mistake there."""

    workspace: Workspace
    names: Mapping[str, Meaning]
    folder: Path
    elsewhere: Mapping[str, str] = field(default_factory=dict)
    """Names that exist but cannot be used here, each with the reason."""
    inputs: Mapping[str, Callable[[], "Given | None"]] = field(default_factory=dict)
    """Inside a structure: its input priors. None stands for a reported mistake."""
    used_at: Location | None = None
    """Inside a structure: the line that uses it."""
    within: tuple[Path, ...] = ()
    """The structures that are being expanded."""
    is_fixed: bool = False
    """Whether a prior here must do without hyperparameters and the current data."""
    allows_improper: bool = False
    """Inside a structure that says so: a conjugate family's argument may reach its improper limit."""
    substudy: Substudy | None = None
    """With several arms or with groups: the one whose data and sizes are being read."""

    def located(self, at: Location) -> Location:
        """The line, together with the line that uses this structure, if any."""
        return replace(at, used_at=self.used_at) if self.used_at and not at.used_at else at

    def refuse(self, at: Location, message: str) -> sp.Expr:
        """Reports a mistake. The NaN that it returns silences every check that depends on it."""
        self.workspace.ledger.problems.append(Problem(self.located(at), message))
        return self.skip()

    def skip(self) -> sp.Expr:
        """Notes that a part is left unread because of a reported mistake. Returns NaN, as `refuse` does."""
        self.workspace.ledger.incomplete = True
        return sp.nan

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Keeps the mistakes of another file that is read inside it, and goes on."""
        try:
            yield
        except SpecError as error:
            for problem in error.problems:
                self.refuse(problem.at, problem.message)

    def require(
        self, value: sp.Expr, domain: Domain, at: Location, subject: str, advice: str = "", plain: bool = False
    ) -> bool:
        """Requires that a value lies in a domain. What plain arithmetic cannot settle is checked later.

        Returns False if it fails already, so that the caller can spare the user the consequences.
        """
        if value.is_Rational and domain.holds(as_float(value)):
            return True
        if value.has(sp.nan):
            return True
        requirement = Requirement(value, domain, self.located(at), subject, advice, self.workspace.arm, plain)
        number = self.number(value)
        if number is not None and not domain.holds(float(number)):
            self.workspace.ledger.problems.append(violation(requirement, float(number)))
            return False
        if not value.is_Number:
            self.workspace.requirements.append(requirement)
        return True

    def within_limits(self, value: sp.Expr, limits: Iterable[Limit], at: Location, subject: str) -> bool:
        """Requires that a value keeps to a structure's limits. False if it plainly does not."""
        for limit in limits:
            margin = limit.sign * (value if value.is_infinite else value - limit.value)
            domain = POSITIVE if limit.is_strict else NON_NEGATIVE
            if margin != sp.oo and not self.require(margin, domain, at, f"{subject} {limit.words}", plain=True):
                return False
        return True

    def number(self, value: sp.Expr) -> sp.Expr | None:
        """Its value, if that takes no more than sums and products."""
        number = value if value.has(sp.Pow, sp.Function, sp.Min, sp.Max) else value.xreplace(self.workspace.numbers)
        return number if number.is_Number else None

    def lookup(self, name: str, at: Location) -> sp.Expr:
        """What a name means here. One that is unknown or out of place is reported."""
        if name in self.names:
            return self.names[name]()
        if name == "pi":
            return sp.pi
        reason = self.elsewhere.get(name) or self.elsewhere.get(f"{name.partition('.')[0]}.")
        if reason:
            return self.refuse(at, f"'{name}' cannot be used here: {reason}")
        self.workspace.ledger.misnamed = True
        return self.refuse(at, f"unknown name '{name}'; {self._advice_on(name)}")

    def _advice_on(self, unknown: str) -> str:
        if unknown.lower() in ("inf", "infinity", "nan", "na"):
            return "write a finite number"
        if unknown == "e":
            return "write exp(1), or define it under 'constants'"
        advice = suggestion(unknown, self.names) if self.names else "write a number"
        if "." in unknown or nearest(unknown, self.names):
            return advice
        if len(self.names) > _MOST_LISTED:
            return "define it under 'constants'"
        return f"define it under 'constants', or {advice}"

    def formula(self, typed: Expression, may_be_infinite: bool = False) -> sp.Expr:
        """A typed formula in SymPy, or NaN after a mistake."""
        if typed.tree is None:
            return self.skip()
        try:
            # Names come first, so that the stack does not hold every definition's tree at once.
            meanings = {name: self.lookup(name, typed.at) for name in dict.fromkeys(names(typed.tree))}
            value = build(typed.tree, meanings.__getitem__, may_be_infinite)
        except ExpressionError as error:
            return self.refuse(typed.at, f"cannot use '{shortened(typed.text)}': {error}")
        if value.is_Number:
            return value
        if _too_large(value):
            limits = f"the limit of {MAX_TERMS:,} terms and {MAX_LEVELS} levels"
            return self.refuse(typed.at, f"'{shortened(typed.text)}' expands past {limits}; write it more simply")
        if any(map(self._is_beside_a_step, value.atoms(Rounding))):
            message = f"'{shortened(typed.text)}' rounds a number that only its 13th digit or later keeps off a step"
            return self.refuse(typed.at, f"{message}; write the constants with fewer digits, or in the formula itself")
        return value

    def _is_beside_a_step(self, call: Rounding) -> bool:
        """Whether floats would round it otherwise than exact arithmetic does."""
        number = self.number(call.args[0])
        return number is not None and number.is_Rational and call.func(number) != call.func(sp.Float(number, 30))

    def value(self, typed: Expression, key: str, domain: Domain = REAL) -> sp.Expr:
        """A typed formula that must lie in a domain. `key` names it in the message."""
        value = self.formula(typed)
        return value if self.require(value, domain, typed.at, f"'{key}: {shortened(typed.text)}'") else sp.nan

    def fixed(self, typed: Expression, key: str, domain: Domain = REAL) -> sp.Expr:
        """A value that may not depend on hyperparameters or on the data."""
        value = self.value(typed, key, domain)
        if varying := self.varying(value):
            return self.refuse(typed.at, f"'{key}' cannot depend on '{varying[0]}'; write a number or a constant")
        return value

    def varying(self, *values: sp.Expr) -> list[sp.Symbol]:
        """The hyperparameters and data that these values depend on."""
        symbols = set().union(*(value.free_symbols for value in values))
        return sorted((s for s in symbols if is_datum(s) or s in self.workspace.hyperparameters), key=str)

    def plus(self, more: Mapping[str, Meaning]) -> "Scope":
        return replace(self, names={**self.names, **more})

    def without_unknowns(self, reason: str) -> "Scope":
        """The scope with hyperparameters and the current data ruled out."""

        def fixed(name: str) -> sp.Expr:
            value = self.names[name]()
            if self.varying(value):
                raise ExpressionError(reason)
            return value

        return replace(self, names={name: partial(fixed, name) for name in self.names}, is_fixed=True)

    def define(self, kind: str, name: str, at: Location, resolve: Meaning) -> Meaning:
        """The meaning of a name that the user defines, which something must use."""
        ledger = self.workspace.ledger
        meaning = self.once(name, at, resolve)
        ledger.declared[at, name] = kind
        self.check_name(kind, name, at)

        def used() -> sp.Expr:
            ledger.used.add((at, name))
            return meaning()

        return used

    def check_name(self, kind: str, name: str, at: Location) -> None:
        if not re.fullmatch(IDENTIFIER, name):
            self.refuse(at, f"'{name}' cannot name a {kind}; use letters, digits and _, starting with a letter")

    def once(self, name: str, at: Location, resolve: Meaning) -> Meaning:
        """A meaning that is worked out on first use, and refused if it leads back to itself."""
        chain = self.workspace.open
        value: sp.Expr | None = None
        is_open = False

        def meaning() -> sp.Expr:
            nonlocal value, is_open
            if is_open:
                cycle = " -> ".join([*chain[chain.index(name) :], name])
                return self.refuse(at, f"'{name}' is defined by itself ({cycle}); give one of them a number")
            if len(chain) > MAX_CHAIN:
                raise refusal(self.located(at), f"definitions depend on one another past the limit of {MAX_CHAIN} deep")
            if value is None:
                is_open = True
                chain.append(name)
                value = resolve()
                chain.pop()
                is_open = False
            return value

        return meaning


@dataclass(frozen=True)
class Given:
    """A prior that a structure was given, with the scope in which it was written."""

    scope: Scope
    node: PriorKeys
    limits: tuple[Limit, ...]


def _too_large(value: sp.Expr) -> bool:
    """Whether it is past the limits when written out. It is counted level by level, so that the count ends early."""
    level = [value]
    terms = 0
    for _ in range(MAX_LEVELS):
        terms += len(level)
        if terms > MAX_TERMS:
            return True
        level = [argument for term in level for argument in term.args]
        if not level:
            return False
    return True
