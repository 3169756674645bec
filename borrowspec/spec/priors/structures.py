"""Expands a structure where it is used: binds its inputs, and keeps its own names apart from the user's."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import chain, count, takewhile
from pathlib import Path

import sympy as sp

from borrowspec.errors import Cause, Location, listing, nearest, suggestion
from borrowspec.expressions.parser import names
from borrowspec.expressions.symbols import named
from borrowspec.likelihoods.normal import NORMAL_LIKELIHOOD
from borrowspec.spec.document import shortened
from borrowspec.spec.library import find_structure, fingerprinted, inputs_by_line, is_built_in, reached_by, unused_names
from borrowspec.spec.schema import structure as schema
from borrowspec.spec.schema.base import Expression
from borrowspec.spec.schema.priors import PriorKeys, StructureUseKeys
from borrowspec.spec.scope import Given, Limit, Meaning, Place, Scope
from borrowspec.spec.tree import DeclaredMoment, Prior, Structure, StructureInput

ResolvePrior = Callable[[Scope, PriorKeys, Place], Prior]
ResolveHyperparameter = Callable[[Scope, str, PriorKeys], sp.Expr]
_SHARED = ("likelihood.", "data.")
"""The starts of the names that a structure shares with the spec that uses it."""
_BOUNDS = {
    "lower": (1, False, "at least"),
    "above": (1, True, "above"),
    "upper": (-1, False, "at most"),
    "below": (-1, True, "below"),
}
"""For each bound on an input: its sign, whether it is strict, and its words."""


def _advised(message: str, declared: schema.InputKeys) -> str:
    return f"{message}. {declared.advice.strip()}" if declared.advice else message


def _cause(scope: Scope, node: StructureUseKeys, inputs: list[str]) -> Cause:
    """Names these inputs as the user typed them. It points at the first value among them, or else at a prior."""
    given = node.inputs or {}
    values = {}
    for name in inputs:
        typed = given[name]
        if not isinstance(typed, PriorKeys):
            values[name] = typed
    words = [f"'{name}: {shortened(typed.text)}'" for name, typed in values.items()]
    words += [f"this '{name}'" for name in inputs if name not in values]
    at = node.line_of("with", next(iter(values), inputs[0]))
    return Cause(scope.located(at), f"'{node.use}' fails with {listing(words, 'and')}")


def _use_location(
    scope: Scope, node: StructureUseKeys, path: Path, definition: schema.StructureKeys, body: PriorKeys
) -> Location:
    """The line that uses a structure. For a built-in one, it knows which inputs each inner line rests on."""
    at = scope.located(node.line_of("use"))
    if not is_built_in(path):
        return at
    lines = inputs_by_line(definition, body, node.inputs or {})
    return replace(at, causes={line: _cause(scope, node, inputs) for line, inputs in lines.items() if inputs})


class _Expansion:
    """One use of a structure. An input is resolved when first needed, so each likelihood asks only for its own."""

    def __init__(
        self, outer: Scope, node: StructureUseKeys, place: Place, path: Path, used_at: Location, resolve: ResolvePrior
    ) -> None:
        self.outer = outer
        self.node = node
        self.place = place
        self.resolve = resolve
        self.name = path.name.partition(".")[0]
        self.given: dict[str, Expression | PriorKeys] = {}
        self.reached: dict[str, sp.Expr | None] = {}
        """The inputs that have been used, each with its value, or None for a prior."""
        self.chosen: dict[str, str] = {}
        """The word of each input that has `choices`."""
        self.names = {name: meaning for name, meaning in outer.names.items() if name.startswith(_SHARED)}
        self.priors: dict[str, Callable[[], Given | None]] = {}
        self.inner = replace(
            outer,
            names=self.names,
            inputs=self.priors,
            elsewhere={name: reason for name, reason in outer.elsewhere.items() if name.startswith(_SHARED)},
            folder=path.parent,
            used_at=used_at,
            within=(*outer.within, path.resolve()),
        )

    def bind(self, declared: dict[str, schema.InputKeys]) -> None:
        """Declares the inputs. A misspelt one is taken for the one meant, so that it is not also reported missing."""
        typed = self.node.inputs or {}
        for name, value in typed.items():
            meant = name if name in declared else nearest(name, (other for other in declared if other not in typed))
            if meant != name:
                message = f"'{self.node.use}' has no input '{name}'; {suggestion(meant or '', declared)}"
                self.outer.refuse(self.node.line_of("with", name), message)
            if meant:
                self.given[meant] = value
        for name, entry in declared.items():
            self.declare(name, entry)

    def define(self, name: str, at: Location, resolve: Meaning) -> None:
        if name in self.names or name in self.priors:
            self.inner.refuse(at, f"'{name}' is defined twice in this structure; rename one")
        self.names[name] = self.inner.once(name, at, resolve)

    def declare(self, name: str, declared: schema.InputKeys) -> None:
        """Brings an input into the structure's scope. A prior brings its `mean` and `sd` too."""
        self.inner.check_name("structure's input", name, declared.at)
        if declared.kind == "value":
            self.define(name, declared.at, partial(self.value, name, declared))
            return
        self.priors[name] = partial(self.prior, name, declared)
        for which in ("mean", "sd"):
            self.define(f"{name}.{which}", declared.at, partial(self.moment, name, which, declared.at))

    def lacking(self, default: Expression | PriorKeys) -> list[str]:
        """The sizes and data that a default uses and this likelihood does not have."""
        used = () if isinstance(default, PriorKeys) or default.tree is None else names(default.tree)
        return [name for name in used if name.startswith(_SHARED) and name not in self.names]

    def refuse_missing(self, name: str, declared: schema.InputKeys, why: str = "") -> None:
        meaning = f" ({declared.description})" if declared.description else ""
        message = f"'{self.node.use}' needs the input '{name}'{meaning}{why}; add it under 'with'"
        self.outer.refuse(self.node.at, f"{_advised(message, declared)} (see {declared.at})")

    def default(self, name: str, declared: schema.InputKeys) -> Expression | PriorKeys | None:
        """The default of an input that is left out, or None after reporting that it has none here."""
        if declared.default is None:
            self.refuse_missing(name, declared)
            return None
        lacking = self.lacking(declared.default)
        if lacking:
            self.refuse_missing(name, declared, f", as there is no {lacking[0]} to default to")
            return None
        return declared.default

    def typed(self, name: str, declared: schema.InputKeys) -> tuple[Scope, Expression | PriorKeys | None]:
        """An input as it was given or else its default, with the scope that it was written in. None after a mistake."""
        self.reached.setdefault(name, None)
        scope = self.outer if name in self.given else self.inner
        typed = self.given[name] if name in self.given else self.default(name, declared)
        if typed is None or isinstance(typed, PriorKeys) == (declared.kind == "prior"):
            return scope, typed
        is_reported = typed.broken if isinstance(typed, PriorKeys) else typed.tree is None
        if not is_reported:
            wanted = PriorKeys.example() if declared.kind == "prior" else "a value; a hyperparameter's name is one"
            scope.refuse(typed.at, f"the input '{name}' is of the wrong kind; write {wanted} (see {declared.at})")
        scope.skip()
        return scope, None

    def limits(self, name: str, declared: schema.InputKeys) -> tuple[Limit, ...]:
        """The bounds that the structure sets on an input."""
        if name in self.given:
            advice = f"correct it (see {declared.at})"
        else:
            advice = _advised(f"give '{name}' under 'with'", declared)
        limits = []
        for key, end in declared.bounds().items():
            sign, is_strict, words = _BOUNDS[key]
            limits.append(Limit(self.inner.formula(end), sign, f"must be {words} {end.text}; {advice}", is_strict))
        return tuple(limits)

    def prior(self, name: str, declared: schema.InputKeys) -> Given | None:
        """An input of kind `prior`, or None after a mistake."""
        scope, typed = self.typed(name, declared)
        if not isinstance(typed, PriorKeys):
            return None
        if scope is self.inner:
            # A default may place only the inputs above it, so that none can lead back to itself.
            scope = replace(scope, inputs=dict(takewhile(lambda item: item[0] != name, self.priors.items())))
        return Given(scope, typed, self.limits(name, declared))

    def value(self, name: str, declared: schema.InputKeys) -> sp.Expr:
        """An input of kind `value`, or NaN after a mistake."""
        scope, typed = self.typed(name, declared)
        if typed is None or isinstance(typed, PriorKeys):
            return scope.skip()
        if declared.choices:
            if typed.text not in declared.choices:
                fault = f"'{name}' cannot be '{shortened(typed.text)}'"
                return scope.refuse(typed.at, f"{fault}; write {listing(declared.choices)}")
            self.chosen[name] = typed.text
            return self.inner.value(declared.choices[typed.text], name)
        value = self.reached[name] = scope.value(typed, name)
        subject = f"'{name}: {shortened(typed.text)}'"
        return value if scope.within_limits(value, self.limits(name, declared), typed.at, subject) else sp.nan

    def moment(self, name: str, which: str, at: Location) -> sp.Expr:
        """The symbol for the mean or the sd of an input prior."""
        if self.outer.workspace.arm is None:
            return self.unavailable(at, f"'{name}.{which}'", "give a number to the input that defaults to it")
        label = self.label(f"{name}.{which}")
        mistakes = len(self.outer.workspace.ledger.problems)
        given = self.priors[name]()
        if given is None:
            return sp.nan
        place = Place(self.place.subject, self.place.scale, self.place.is_parameter, (label,))
        prior = self.resolve(given.scope, given.node, place)
        if len(self.outer.workspace.ledger.problems) > mistakes or prior.has_mistake:
            return self.outer.skip()
        hyperparameters = self.outer.workspace.hyperparameters.values()
        if any(hyper.maximize and hyper.symbol.name.startswith(label) for hyper in hyperparameters):
            message = f"'{name}.{which}' is not known before the data, as that prior is set by empirical Bayes"
            return given.scope.refuse(given.node.at, f"{message}; give a number to the input that defaults to it")
        self.outer.workspace.moments[named(label)] = DeclaredMoment(prior, which)
        return named(label)

    def label(self, name: str) -> str:
        """The name under which results list a structure's hyperparameter or moment.

        It is the component's path and the name. Where that is taken, the structure's name and then a number go between.
        """
        taken = self.outer.workspace.labels
        between = chain([(), (self.name,)], ((f"{self.name}{i}",) for i in count(2)))
        candidates = ("/".join((*self.place.path, *middle, name)) for middle in between)
        label = next(candidate for candidate in candidates if candidate not in taken)
        taken.add(label)
        return label

    def hyperparameter(self, name: str, node: PriorKeys, resolve: ResolveHyperparameter) -> sp.Expr:
        if self.outer.is_fixed:
            return self.unavailable(node.at, f"the hyperparameter '{name}'", "use a prior without one")
        return resolve(self.inner, self.label(name), node)

    def unavailable(self, at: Location, part: str, advice: str) -> sp.Expr:
        return self.inner.refuse(at, f"{part} cannot be used in the prior of {self.place.subject}; {advice}")

    def check_effect(self, definition: schema.StructureKeys) -> None:
        """Refuses a name that the structure never uses, and a given input that this use does not reach."""
        for problem in unused_names(definition):
            self.inner.refuse(problem.at, problem.message)
        for name in self.given:
            if name not in self.reached:
                self.outer.refuse(self.node.line_of("with", name), f"the input '{name}' has no effect here; remove it")


def _form_keys(scope: Scope) -> list[str]:
    """The likelihood in use, and then the one whose form its history takes."""
    sampling = scope.workspace.sampling
    # A true contrast has no likelihood of its own. Like a normal mean, it may be any number.
    return [sampling.key, sampling.historical_likelihood.key] if sampling else [NORMAL_LIKELIHOOD.key]


def _form(scope: Scope, forms: dict[str, PriorKeys] | None) -> PriorKeys | None:
    """Of the priors by likelihood, the one that applies here."""
    return next((forms[key] for key in _form_keys(scope) if forms and key in forms), None)


def _body(scope: Scope, node: StructureUseKeys, definition: schema.StructureKeys) -> PriorKeys | None:
    """The structure's prior for the likelihood in use, or None after a mistake."""
    body = definition.prior or _form(scope, definition.priors)
    if body is None:
        known = listing(map(str, definition.priors or {}), "and")
        message = f"'{node.use}' is defined for {known} data, not {_form_keys(scope)[0]}; choose another prior"
        scope.refuse(node.at, f"{message} (see {definition.line_of('priors')})")
    return body


def resolve_structure(
    scope: Scope, node: StructureUseKeys, place: Place, resolve: ResolvePrior, hyperparameter: ResolveHyperparameter
) -> Structure | None:
    """One use of a structure, or None after a mistake. `resolve` and `hyperparameter` resolve the priors inside it."""
    found = find_structure(scope, node)
    if found is None:
        return None
    path, definition = found
    body = _body(scope, node, definition)
    if body is None:
        return None
    problems = scope.workspace.ledger.problems
    scope.workspace.ledger.record(node.use, fingerprinted(path, definition, body, node.inputs or {}))
    use = _Expansion(scope, node, place, path, _use_location(scope, node, path, definition, body), resolve)
    declared = definition.inputs or {}
    mistakes = len(problems)
    use.inner = replace(use.inner, allows_improper=bool(definition.allow_improper))
    use.bind(declared)
    for name, typed in definition.constants_of(body).items():
        use.define(name, typed.at, partial(use.inner.value, typed, name))
    for name, hyperprior in (definition.hyperparameters or {}).items():
        use.define(name, hyperprior.at, partial(use.hyperparameter, name, hyperprior, hyperparameter))
    prior = resolve(use.inner, body, place)
    plain = None
    neutral = _form(scope, definition.without_borrowing)
    if neutral and place.is_whole and place.is_parameter and mistakes == len(problems):
        plain = resolve(replace(use.inner, allows_improper=True), neutral, place)
    if mistakes == len(problems) and not scope.workspace.ledger.incomplete:
        use.check_effect(definition)
    reached = reached_by(definition, body) & use.names.keys() if definition.reported else set()
    wanted = (definition.reported or {}).items()
    reported = tuple((words, use.names[name]()) for name, words in wanted if name in reached)
    inputs = tuple(
        StructureInput(name, entry.description, use.reached[name], name not in use.given, use.chosen.get(name))
        for name, entry in declared.items()
        if name in use.reached
    )
    return Structure(
        use.name, definition.structure, definition.description, definition.source, inputs, prior, plain, reported
    )
