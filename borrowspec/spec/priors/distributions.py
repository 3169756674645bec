"""Resolves the priors that stand alone: a family with its arguments, a formula, or a set of values."""

import sympy as sp

from borrowspec.distributions.families import FLAT_ON, reciprocal
from borrowspec.distributions.family import ArgumentForm, Family, from_formula
from borrowspec.distributions.reference import REFERENCE
from borrowspec.errors import Location, Problem
from borrowspec.expressions.domains import FRACTION, NON_NEGATIVE, POSITIVE, PROBABILITY, Domain
from borrowspec.expressions.special import Expit, NormalQuantile
from borrowspec.expressions.symbols import X
from borrowspec.spec.document import Entries, placed, shortened
from borrowspec.spec.plan import DEFAULT_LEVEL
from borrowspec.spec.priors.elicited import resolve_elicited
from borrowspec.spec.schema import elicited
from borrowspec.spec.schema import priors as schema
from borrowspec.spec.schema.base import INFINITIES, Expression
from borrowspec.spec.schema.mistakes import known_keys
from borrowspec.spec.scope import Place, Scope
from borrowspec.spec.tree import Atoms, Bounds, DeclaredDistribution

_ONE = Domain("1", 1 - 1e-12, 1 + 1e-12, closed=True)
_BESIDE = ("weight", "role", "link", "truncate", "threshold", "rationale", "source")
"""The keys that belong beside a family's name, and not among its arguments."""
_ONLY_WHOLE = (
    "only the parameter's whole prior may be improper: no component of a mixture, design prior or hyperprior, "
    "and none with a 'link' or 'truncate'"
)
_ASYMMETRY = sp.Rational(1, 10)
"""How far an estimate may lie from the middle of its interval, as a share of the width."""


def sd_from_interval(
    scope: Scope, centre: sp.Expr, interval: Bounds, level: Expression | None, at: Location, advice: str
) -> sp.Expr:
    """The sd of the normal that has this interval at this level. `advice` is for an interval that is off centre."""
    low, high = interval
    if not scope.require(high - low, POSITIVE, at, "'ci' must be [low, high], with the low end first", plain=True):
        return sp.nan
    # Rounding moves the centre a little; an interval on another scale moves it a lot.
    slack = _ASYMMETRY * abs(high - low) - abs(centre - (low + high) / 2)
    scope.require(slack, NON_NEGATIVE, at, f"'ci' is not centred on the estimate; {advice}", plain=True)
    coverage = scope.value(level, "ci_level", FRACTION) if level else DEFAULT_LEVEL
    return (high - low) / (2 * NormalQuantile((1 + coverage) / 2))


def resolve_flat(scope: Scope, node: schema.PriorKeys, place: Place) -> DeclaredDistribution | None:
    """The prior that is flat on the working scale, as the limit of that scale's conjugate family."""
    at = node.line_of("flat")
    if not node.flat:
        scope.refuse(at, "'flat: false' names no prior; write a distribution in its place")
        return None
    if place.is_sd:
        scope.refuse(at, "'flat' is no prior of an sd; write 'reference', which is flat on the log of the sd")
        return None
    if not place.is_whole:
        scope.refuse(at, f"'flat' is improper, and {_ONLY_WHOLE}; write a proper prior, such as 'uniform'")
        return None
    family = FLAT_ON[place.scale]
    assert family.flat is not None
    return DeclaredDistribution(family, family.forms[0], family.flat, may_be_improper=True)


def resolve_reference(scope: Scope, node: schema.PriorKeys, place: Place) -> DeclaredDistribution | None:
    """The improper prior 1 / sd."""
    at = node.line_of("reference")
    if not node.reference:
        scope.refuse(at, "'reference: false' names no prior; write a distribution in its place")
    elif not place.is_sd:
        scope.refuse(at, "only a hyperparameter that is the 'sd' of a likelihood may be 'reference'; give it a prior")
    elif not place.is_whole:
        advice = "write a proper prior, such as 'log_normal'"
        scope.refuse(at, f"'reference' is improper, so it cannot be a component of a mixture or be truncated; {advice}")
    else:
        return DeclaredDistribution(REFERENCE, REFERENCE.forms[0], ())
    return None


def _argument_with_limit(scope: Scope, typed: Expression, key: str, limit: sp.Expr, is_whole: bool) -> sp.Expr:
    """A positive argument that may also be at `limit`, 0 or infinity, where a whole prior may be improper."""
    value = scope.formula(typed, may_be_infinite=limit == sp.oo)
    subject = f"'{key}: {shortened(typed.text)}'"
    margin = reciprocal(value) if limit == sp.oo else value
    if not scope.require(margin, NON_NEGATIVE, typed.at, f"{subject} must be positive; correct it", plain=True):
        return sp.nan
    if not is_whole:
        message = f"{subject} makes this prior improper, as a power of 0 does, and {_ONLY_WHOLE}; keep it proper"
        if not scope.require(margin, POSITIVE, typed.at, message, plain=True):
            return sp.nan
    return value


def _argument_values(
    scope: Scope, family: Family, arguments: dict[str, Expression], is_whole: bool
) -> tuple[dict[str, sp.Expr], bool]:
    """Each argument's value, and whether they may make an improper prior, as only a whole one may."""
    has_limit = scope.allows_improper and family.flat is not None
    if has_limit:
        formulas = sp.Tuple(*(scope.formula(typed, may_be_infinite=True) for typed in arguments.values()))
        # With a hyperparameter it is a mixture over that one's values, and each of those must be proper.
        has_limit = not formulas.free_symbols & scope.workspace.hyperparameters.keys()
    values = {}
    for key, typed in arguments.items():
        argument = family.arguments[key]
        if has_limit and argument.limit is not None:
            values[key] = _argument_with_limit(scope, typed, key, argument.limit, is_whole)
        else:
            values[key] = scope.value(typed, key, argument.domain)
    return values, has_limit and is_whole


def _typed_arguments(scope: Scope, family: Family, node: schema.PriorKeys) -> Entries:
    """The family's arguments by their lines, with misspelt keys reported and put right."""
    parsed = getattr(node, family.key)
    entries = placed(Entries((key, parsed[key]) for key in node.typed(family.key)), node.line_of(family.key))
    problems: list[Problem] = []
    # A family that cannot be elicited has a message of its own for that.
    known = [*schema.argument_keys(family), *(key for key in elicited.KEYS if key in entries)]
    given = known_keys(entries, list(dict.fromkeys(known)), problems, _BESIDE)
    for problem in problems:
        scope.refuse(problem.at, problem.message)
    return given


def _form_of(scope: Scope, family: Family, given: Entries) -> ArgumentForm | None:
    """The form that has exactly these keys, or None after a mistake. `ci`, with any `ci_level`, stands for `sd`."""
    keys = [str(key) for key in given]
    if "ci" in keys:
        keys = ["sd" if key == "ci" else key for key in keys if key != "ci_level"]
    for form in family.forms:
        if sorted(form.keys) == sorted(keys):
            return form
    if given.complete:
        ways = schema.ways_to_give(family)
        advice = f"write exactly one of {ways}" if len(family.forms) > 1 else f"write {ways}"
        scope.refuse(given.at, f"'{family.key}' has {{{', '.join(given)}}}; {advice}")
    return None


def _have_right_shapes(scope: Scope, given: Entries) -> bool:
    """Whether `ci` is a pair, and every other argument a single value. If not, that is reported."""
    for key, value in given.items():
        is_list = isinstance(value, list)
        if key != "ci" and is_list:
            scope.refuse(key.at, f"'{key}' takes one value, not a list")
            return False
        if key == "ci" and not (is_list and len(value) == 2):
            if is_list or value.tree is not None:
                scope.refuse(key.at, "'ci' takes a list, [low, high]")
            return False
    return True


def resolve_family(scope: Scope, family: Family, node: schema.PriorKeys, place: Place) -> DeclaredDistribution | None:
    """A family with its arguments, or None after a mistake in which ones are given."""
    given = _typed_arguments(scope, family, node)
    if given.keys() & elicited.KEYS:
        return resolve_elicited(scope, family, given)
    form = _form_of(scope, family, given)
    if form is None or not _have_right_shapes(scope, given):
        return None
    arguments = {str(key): value for key, value in given.items()}
    interval = arguments.pop("ci", None)
    level = arguments.pop("ci_level", None)
    is_whole = place.is_whole and place.is_parameter and family.support == place.scale
    values, may_be_improper = _argument_values(scope, family, arguments, is_whole)
    if interval is not None:
        ends = scope.value(interval[0], "ci"), scope.value(interval[1], "ci")
        advice = "give both on the scale where the distribution is normal"
        values["sd"] = sd_from_interval(scope, values["mean"], ends, level, given.line_of("ci"), advice)
    ordered = tuple(values[key] for key in form.keys)
    if form.condition:
        margin, message = form.condition(*ordered)
        if not scope.require(margin, POSITIVE, given.at, message, plain=True):
            return None
    return DeclaredDistribution(family, form, ordered, may_be_improper)


def _bound(scope: Scope, typed: Expression | None, default: sp.Expr, key: str) -> sp.Expr:
    if typed is None:
        return default
    return INFINITIES.get(str(typed.tree)) or scope.value(typed, key)


def resolve_bounds(
    scope: Scope, typed: tuple[Expression | None, Expression | None], default: Bounds, key: str
) -> Bounds:
    """A lower and an upper bound, each from `default` if it is left out. Both are NaN if they are crossed."""
    lower = _bound(scope, typed[0], default[0], key)
    upper = _bound(scope, typed[1], default[1], key)
    first_typed = typed[0] or typed[1]
    is_crossed = lower == sp.oo or upper == -sp.oo
    is_unbounded = lower.is_infinite or upper.is_infinite
    if first_typed is None or (is_unbounded and not is_crossed):
        return lower, upper
    width = sp.S.Zero if is_crossed else upper - lower
    message = f"the lower end of '{key}' must be below the upper end; swap or correct them"
    if not scope.require(width, POSITIVE, first_typed.at, message, plain=True):
        return sp.nan, sp.nan
    return lower, upper


def resolve_density(scope: Scope, node: schema.DensityKeys, default: Bounds) -> DeclaredDistribution | None:
    """A prior that is given by its formula, or None after a mistake. `default` are its bounds unless it has others."""
    formula = scope.plus({node.variable: lambda: X}).formula(node.formula)
    bounds = resolve_bounds(scope, (node.lower, node.upper), default, "density")
    scope.check_name("variable", node.variable, node.line_of("variable"))
    if formula == 0:
        formula = scope.refuse(node.formula.at, "this density is zero everywhere; check its formula")
    if sp.nan in (formula, *bounds):
        return None
    family = from_formula(formula, *bounds)
    return DeclaredDistribution(family, ArgumentForm(()), family.parameters)


def weights_with_rest(scope: Scope, weights: list[sp.Expr | None], at: Location) -> list[sp.Expr]:
    """The weights, with the one left out taking the rest."""
    total = sp.Add(*(weight for weight in weights if weight is not None))
    if not any(weight is None for weight in weights):
        scope.require(total, _ONE, at, "the sum of the weights", "leave one weight out, and it takes the rest")
        return weights
    if sum(weight is None for weight in weights) > 1:
        total = scope.refuse(at, "more than one component has no 'weight'; only one may take the rest")
    elif len(weights) > 2:
        scope.require(total, Domain("at most 1", upper=_ONE.upper), at, "the sum of the weights", "lower one of them")
    # expit(-x) keeps the digits that 1 - expit(x) would lose.
    rest = Expit(-total.args[0]) if isinstance(total, Expit) else 1 - total
    return [rest if weight is None else weight for weight in weights]


def resolve_discrete(scope: Scope, node: schema.DiscreteKeys) -> Atoms | None:
    """A prior on a finite set of values, or None after a mistake."""
    if len(node.values) != len(node.weights):
        scope.refuse(node.at, f"{len(node.values)} values have {len(node.weights)} weights; give one weight to each")
        return None
    weights = tuple(scope.value(weight, "weights", PROBABILITY) for weight in node.weights)
    scope.require(sp.Add(*weights), _ONE, node.line_of("weights"), "the sum of the weights", "write thirds as 1/3")
    return Atoms(tuple(scope.value(value, "values") for value in node.values), weights)
