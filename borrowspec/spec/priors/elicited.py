"""Resolves a family that is given by an expert's quantiles or chips."""

from itertools import combinations, pairwise

import sympy as sp

from borrowspec.distributions.family import Family
from borrowspec.errors import Location, listing
from borrowspec.expressions.domains import NON_NEGATIVE, POSITIVE, PROBABILITY, REAL, Domain
from borrowspec.expressions.fitted import ELICITED, Fitted
from borrowspec.expressions.scales import IDENTITY, LOG, LOGIT
from borrowspec.spec.document import Entries, shortened
from borrowspec.spec.schema.base import INFINITIES, Expression
from borrowspec.spec.schema.elicited import EXAMPLES, KEYS, HistogramKeys, QuantileKeys
from borrowspec.spec.scope import Scope
from borrowspec.spec.tree import DeclaredDistribution, Elicitation

MAX_JUDGEMENTS = 100
"""Of quantiles, or of bins."""
_FEWEST_CHIPS = sp.Rational(1, 10**13)
_RANGES = {LOGIT: "between 0 and 1", LOG: "positive"}


def _number(scope: Scope, typed: Expression, subject: str, domain: Domain) -> sp.Expr:
    """A judgement, which only constants may stand in. NaN after a mistake."""
    value = scope.formula(typed)
    unknown = [*scope.varying(value), *sorted(value.free_symbols & scope.workspace.moments.keys(), key=str)]
    if unknown:
        return scope.refuse(typed.at, f"{subject} cannot depend on '{unknown[0]}'; write a number or a constant")
    return value if scope.require(value, domain, typed.at, subject) else sp.nan


def _range_of(family: Family, closed: bool) -> Domain:
    support = family.support
    if support == IDENTITY:
        return REAL
    words = _RANGES[support]
    if support == LOGIT and not closed:
        words = f"strictly {words}"
    if support == LOG and closed:
        words = f"zero or {words}"
    return Domain(f"{words}, the range of '{family.key}'", 0, float(support.upper), closed)


def _is_within_limit(scope: Scope, count: int, noun: str, at: Location) -> bool:
    if count > MAX_JUDGEMENTS:
        scope.refuse(at, f"too many {noun}: the limit is {MAX_JUDGEMENTS}")
    return count <= MAX_JUDGEMENTS


def _quantiles(scope: Scope, family: Family, node: QuantileKeys) -> Elicitation | None:
    """In the order of their probabilities, if those are numbers. None after a mistake."""
    if not _is_within_limit(scope, len(node.pairs), "quantiles", node.at):
        return None
    rows = []
    for key, typed in node.pairs:
        text = f"'{shortened(key.text)}: {shortened(typed.text)}'"
        probability = _number(scope, key, f"the probability in {text}", PROBABILITY)
        domain = _range_of(family, closed=probability in (0, 1))
        rows.append((probability, _number(scope, typed, f"the quantile {text}", domain), text, key.at))
    if any(row[0].has(sp.nan) or row[1].has(sp.nan) for row in rows):
        return None
    is_ordered = all(row[0].is_number for row in rows)
    if is_ordered:
        rows.sort(key=lambda row: float(row[0]))
    for (p, x, first, _), (q, y, second, at) in pairwise(rows) if is_ordered else combinations(rows, 2):
        same = f"the quantiles {first} and {second} have the same probability; keep one"
        falling = f"the quantiles {first} and {second} do not rise with their probabilities; correct one of them"
        if not scope.require(abs(q - p), POSITIVE, at, same, plain=True):
            return None
        if not scope.require((y - x) * (1 if is_ordered else q - p), POSITIVE, at, falling, plain=True):
            return None
    if sum(row[0] not in (0, 1) for row in rows) < 2:
        scope.refuse(node.at, "a fit needs two quantiles with probabilities strictly between 0 and 1; add another")
        return None
    return Elicitation(tuple(row[1] for row in rows), tuple(row[0] for row in rows))


def _edges(scope: Scope, family: Family, node: HistogramKeys) -> list[sp.Expr] | None:
    """None after a mistake. The outer two may be infinite, where the family's range is."""
    edges = []
    ends = {0: family.support.lower, len(node.edges) - 1: family.support.upper}
    for position, typed in enumerate(node.edges):
        subject = f"'edges: {shortened(typed.text)}'"
        infinity = INFINITIES.get(str(typed.tree))
        if infinity is None:
            edges.append(_number(scope, typed, subject, _range_of(family, closed=True)))
        elif infinity == ends.get(position):
            edges.append(infinity)
        else:
            scope.refuse(typed.at, f"{subject} is no outer edge in the range of '{family.key}'; write a finite number")
            return None
        if edges[-1].has(sp.nan):
            return None
    for (low, first), (high, second) in pairwise(zip(edges, node.edges, strict=True)):
        message = f"the edges '{shortened(first.text)}' and '{shortened(second.text)}' do not rise; correct one of them"
        is_finite = not (low.is_infinite or high.is_infinite)
        if is_finite and not scope.require(high - low, POSITIVE, second.at, message, plain=True):
            return None
    return edges


def _histogram(scope: Scope, family: Family, node: HistogramKeys) -> Elicitation | None:
    """None after a mistake."""
    at, bins = node.line_of("chips"), len(node.chips)
    if not _is_within_limit(scope, bins, "bins", at):
        return None
    if len(node.edges) != bins + 1:
        found = f"'edges' has {len(node.edges)} entries and 'chips' has {bins}"
        scope.refuse(at, f"{found}; give one more edge than there are bins, and 0 chips to an empty bin")
        return None
    edges = _edges(scope, family, node)
    chips = [_number(scope, typed, f"'chips: {shortened(typed.text)}'", NON_NEGATIVE) for typed in node.chips]
    if edges is None or any(count.has(sp.nan) for count in chips):
        return None
    message = (
        "a fit needs two distinct cumulative shares strictly between 0 and 1, and so chips in three bins; "
        "use narrower bins, or give 'quantiles'"
    )
    # Each term is 0 for an empty bin, and all but 1 for any other.
    filled = sp.Add(*(count / (count + _FEWEST_CHIPS) for count in chips))
    if not scope.require(filled - sp.Rational(5, 2), POSITIVE, at, message, plain=True):
        return None
    return Elicitation(tuple(edges), tuple(chips))


def resolve_elicited(scope: Scope, family: Family, given: Entries) -> DeclaredDistribution | None:
    """The member that fits the judgements among the family's arguments, or None after a mistake."""
    key = next(key for key in given if key in KEYS)
    node, elicitation = given[key], None
    if family.key not in ELICITED:
        scope.refuse(key.at, f"'{family.key}' cannot be fitted to '{key}'; write {listing(ELICITED)}")
    elif len(given) > 1:
        others = listing((f"'{other}'" for other in given if other != key), "and")
        scope.refuse(key.at, f"'{key}' sets all the arguments of '{family.key}'; remove it, or remove {others}")
    elif isinstance(node, QuantileKeys | HistogramKeys) and node.broken:
        scope.skip()
    elif isinstance(node, QuantileKeys):
        elicitation = _quantiles(scope, family, node)
    elif isinstance(node, HistogramKeys):
        elicitation = _histogram(scope, family, node)
    elif isinstance(node, list) or node.tree is not None:
        scope.refuse(key.at, f"'{key}' takes a mapping; write {EXAMPLES[key]}")
    if elicitation is None:
        scope.skip()
        return None
    values = elicitation.values[1:-1] if elicitation.is_histogram else elicitation.values
    arguments = Fitted.both(family.key, values, elicitation.weights)
    message = (
        f"no single '{family.key}' fits '{key}' best: two fit equally well, or the judgements are too few or too "
        "extreme to fix one accurately; try another family, or give each mode a component of its own"
    )
    scope.require(arguments[1], POSITIVE, key.at, message, plain=True)
    form = next(form for form in family.forms if form.keys == ELICITED[family.key])
    return DeclaredDistribution(family, form, arguments, elicitation=elicitation)
