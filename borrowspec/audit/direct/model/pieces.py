"""Reads a prior as a weighted sum of atoms and continuous laws."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.effort import Effort, Unchecked
from borrowspec.audit.direct.integration.formulas import Array, Values, log_size_of, value_of
from borrowspec.audit.direct.integration.ranges import LINE, Points, Range
from borrowspec.audit.direct.integration.tables import Atom
from borrowspec.audit.direct.model.densities import Observation
from borrowspec.audit.direct.model.laws import Law, Normalised, around, declared, linked, onto, range_of
from borrowspec.audit.direct.model.pooling import Pooling, Weighted
from borrowspec.audit.direct.model.regression import Regression
from borrowspec.spec.plan import Arm, Patients
from borrowspec.spec.tree import Atoms, Bounds, DeclaredMixture, Distribution, Link, MetaAnalysis, Prior, Structure

LOG_ZERO = -1e6
"""The log of a weight of zero: finite, so that the pieces of a component without weight keep their proportions."""

Symbols = frozenset[sp.Symbol]
Hyperpriors = Mapping[sp.Symbol, Sequence["Piece"]]


@dataclass(frozen=True)
class Piece:
    law: Law | sp.Expr
    """An expression is an atom."""
    shaped_by: Symbols
    log_weight: Callable[[Values], Array] = lambda _: 0.0
    weighed_by: Symbols = frozenset()
    path: tuple[str, ...] = ()
    analysis: MetaAnalysis | None = None
    role: str | None = None
    hidden: Symbols = frozenset()
    """Hyperparameters that its law has already integrated out."""
    is_spike: bool = False
    """Whether it is the part of a link in which the current effect equals the historical one."""

    @property
    def symbols(self) -> Symbols:
        return self.shaped_by | self.weighed_by

    def times(self, log_factor: Callable[[Values], Array], symbols: Symbols, name: str = "") -> "Piece":
        return replace(
            self,
            log_weight=lambda values: self.log_weight(values) + np.fmax(log_factor(values), LOG_ZERO),
            weighed_by=self.weighed_by | symbols,
            path=(name, *self.path) if name else self.path,
        )


def _symbols(*expressions: sp.Expr) -> Symbols:
    return frozenset(sp.Tuple(*expressions).free_symbols)


def _mixed(parts: list[tuple[str, sp.Expr, list[Piece]]]) -> list[Piece]:
    symbols = _symbols(*(weight for _, weight, _ in parts))
    return [
        piece.times(lambda values, weight=weight: log_size_of(weight, values), symbols, name)  # type: ignore[misc]
        for name, weight, pieces in parts
        for piece in pieces
    ]


class Reader:
    """One serves a whole audit at one effort, so that a meta-analysis or a patient table is integrated once."""

    def __init__(self, effort: Effort) -> None:
        self.effort = effort
        self._arms: dict[Arm, tuple[Hyperpriors, list[Piece]]] = {}
        self._poolings: dict[object, Pooling] = {}
        self._regressions: dict[object, Regression] = {}

    def of_arm(self, arm: Arm, scale: Range) -> tuple[Hyperpriors, list[Piece]]:
        """Its hyperpriors and its prior. They are read once, so that what a law remembers serves every constant."""
        if arm not in self._arms:
            priors = {symbol: unknown.prior for symbol, unknown in arm.hyperparameters.items()}
            hyperpriors = {symbol: self.pieces(prior) for symbol, prior in priors.items() if prior}
            self._arms[arm] = hyperpriors, self.pieces(arm.prior, scale, hyperpriors)
        return self._arms[arm]

    def pieces(
        self, prior: Prior, scale: Range = LINE, random: Hyperpriors | None = None, is_cut: bool = False
    ) -> list[Piece]:
        """`is_cut` says that the prior lies inside one that is truncated."""
        random, is_cut = random or {}, is_cut or prior.truncate is not None
        pieces = [replace(piece, role=piece.role or prior.role) for piece in self._body(prior, scale, random, is_cut)]
        if prior.truncate:
            pieces = self._truncated(pieces, prior.truncate)
        return self._linked(pieces, prior.link, scale, random) if prior.link else pieces

    def fixed(self, prior: Prior, values: Values) -> Weighted:
        """A prior without hyperparameters, in numbers."""
        return [
            (
                float(piece.log_weight(values)),
                piece.law.shape(values) if isinstance(piece.law, Law) else Atom(float(value_of(piece.law, values))),
            )
            for piece in self.pieces(prior)
        ]

    def _body(self, prior: Prior, scale: Range, random: Hyperpriors, is_cut: bool) -> list[Piece]:
        match body := prior.body:
            case Distribution():
                # A truncation applies given the mean, which therefore cannot be integrated out before it.
                return [self._declared(body, scale, {} if is_cut else random)]
            case Atoms():
                pairs = zip(body.weights, body.values, strict=True)
                return _mixed([("", weight, [Piece(value, _symbols(value))]) for weight, value in pairs])
            case DeclaredMixture():
                return _mixed(
                    [(own.name, own.weight, self.pieces(own.prior, scale, random, is_cut)) for own in body.components]
                )
            case Structure():
                return self.pieces(body.prior, scale, random, is_cut)
            case MetaAnalysis():
                analysis = body
                is_smooth = self._pools_smoothly(body)
                law = Law(lambda values: self.pooling(analysis, values).shape, is_single=False, is_smooth=is_smooth)
                return [Piece(law, self._pooled_symbols(body), analysis=body)]
        raise Unchecked("the audit does not know this kind of prior")

    def _declared(self, body: Distribution, scale: Range, random: Hyperpriors) -> Piece:
        """A normal around a random mean is read as a link: on a fixed grid of means, a small sd would leave a comb."""
        law = declared(body, self.effort)
        if law.normal_on == scale and len(prior := random.get(body.given[0], ())) == 1:
            mean, spread = prior[0], Link(body.form.keys[1], body.given[1], None)
            if isinstance(mean.law, Law) and mean.law.is_single:
                centre = Piece(onto(mean.law, scale), mean.shaped_by, hidden=_symbols(body.given[0]))
                return self._linked([centre], spread, scale, random)[0]
        return Piece(law, _symbols(*body.given))

    def _pools_smoothly(self, analysis: MetaAnalysis) -> bool:
        """An atom or a corner in the mean's prior shows through a heterogeneity that may be as small as one likes."""
        means = self.pieces(analysis.mean) if analysis.mean else []
        if all(isinstance(piece.law, Law) and piece.law.is_smooth for piece in means):
            return True
        return not any(isinstance(piece.law, Law) for piece in self.pieces(analysis.heterogeneity))

    def _pooled_symbols(self, analysis: MetaAnalysis) -> Symbols:
        data = _symbols(*(value for study in analysis.included for value in study.data.values()))
        priors = filter(None, (analysis.mean, analysis.heterogeneity))
        return data.union(*(piece.symbols for prior in priors for piece in self.pieces(prior)))

    def pooling(self, analysis: MetaAnalysis, values: Values) -> Pooling:
        kind = analysis.likelihood
        studies = tuple(
            Observation(kind, *(value_of(study.data[symbol], values) for symbol in (kind.outcome, kind.size)))
            for study in analysis.included
        )
        priors = tuple(_unplaced(prior) for prior in (analysis.mean, analysis.heterogeneity) if prior)
        key = studies, priors, frozenset((symbol, values[symbol]) for symbol in self._pooled_symbols(analysis))
        if key not in self._poolings:
            mean = self.fixed(analysis.mean, values) if analysis.mean else []
            self._poolings[key] = Pooling(studies, mean, self.fixed(analysis.heterogeneity, values), self.effort)
        return self._poolings[key]

    def regression(self, patients: Patients, priors: Sequence[Prior], values: Values) -> Regression:
        symbols = frozenset[sp.Symbol]().union(*(piece.symbols for prior in priors for piece in self.pieces(prior)))
        key = patients, tuple(priors), frozenset((symbol, values[symbol]) for symbol in symbols)
        if key not in self._regressions:
            self._regressions[key] = Regression(patients, [self.fixed(prior, values) for prior in priors], self.effort)
        return self._regressions[key]

    def _cut(self, piece: Piece, bounds: Bounds) -> tuple[Piece, Callable[[Values], Array]]:
        """The piece inside the bounds, and the log of the mass that it has there."""
        if isinstance(piece.law, Law):
            cut = Normalised(piece.law, bounds, piece.shaped_by, self.effort)
            return replace(piece, law=cut.law, shaped_by=cut.symbols), cut.log_mass
        return piece, lambda values: range_of(bounds, values).restricted(Points(value_of(piece.law, values)), 0.0)

    def _truncated(self, pieces: list[Piece], bounds: Bounds) -> list[Piece]:
        cuts = [self._cut(piece, bounds) for piece in pieces]
        if len(cuts) == 1:
            return [cuts[0][0]]
        symbols = _symbols(*bounds).union(*(piece.symbols for piece in pieces))
        kept = [piece.times(log_mass, symbols) for piece, log_mass in cuts]

        def log_scale(values: Values) -> Array:
            return -np.logaddexp.reduce(np.broadcast_arrays(*(piece.log_weight(values) for piece in kept)))

        return [piece.times(log_scale, symbols) for piece in kept]

    def _linked(self, pieces: list[Piece], link: Link, scale: Range, random: Hyperpriors) -> list[Piece]:
        def spread(piece: Piece) -> Piece:
            symbols = piece.shaped_by | _symbols(link.value)
            if isinstance(piece.law, Law):
                varying = not piece.shaped_by.isdisjoint(random), not _symbols(link.value).isdisjoint(random)
                law = linked(piece.law, link, scale, varying, self.effort)
                return replace(piece, law=law, shaped_by=symbols, is_spike=False)
            return replace(piece, law=around(piece.law, link, scale), shaped_by=symbols, is_spike=False)

        slab = list(map(spread, pieces))
        if link.spike is None:
            return slab
        spike = [replace(piece, is_spike=True) for piece in pieces]
        return _mixed([("spike", link.spike, spike), ("slab", 1 - link.spike, slab)])


def _unplaced(prior: Prior) -> object:
    """What defines a prior, wherever it was typed: alternatives often repeat one."""
    return prior.body, prior.truncate
