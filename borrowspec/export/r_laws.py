"""Prints the laws of a prior, and the likelihoods, as calls of the R script's own functions."""

from collections.abc import Mapping

import sympy as sp

from borrowspec.export.r_printer import Printer, call
from borrowspec.expressions.logs import log_of
from borrowspec.expressions.scales import IDENTITY, LOG, LOGIT, Scale, on_scale
from borrowspec.expressions.symbols import V, X, positive
from borrowspec.graph.nodes import Linked, Member, MetaAnalytic, Node, Point, Truncated, Weighted
from borrowspec.likelihoods.likelihood import Likelihood
from borrowspec.likelihoods.normal import NORMAL_RULE
from borrowspec.spec.tree import UNBOUNDED, Bounds, Study

SCALES = {IDENTITY: "identity_scale", LOG: "log_scale", LOGIT: "logit_scale"}
_BETWEEN_STUDIES = positive("between")


def _on(log_density: sp.Expr, scale: Scale) -> sp.Expr:
    return on_scale(log_density, scale) + scale.log_slope


class Laws:
    """Each meta-analysis is printed once, into `histories`, and then goes by its name."""

    def __init__(self, printer: Printer) -> None:
        self.r = printer
        self.histories: dict[MetaAnalytic, tuple[str, str]] = {}

    def scale(self, scale: Scale) -> str:
        r = self.r
        return call(
            "list",
            lower=r(scale.lower),
            upper=r(scale.upper),
            value=r.function([V], scale.value),
            log_value=r.function([V], on_scale(sp.log(X), scale)),
            coordinate=r.function([X], scale.coordinate),
        )

    def working(self, value: sp.Expr, scale: Scale) -> str:
        return self.r(value) if scale == IDENTITY else call("working", SCALES[scale], self.r(value))

    def ends(self, bounds: Bounds, scale: Scale) -> list[str]:
        return [self.working(end, scale) for end in bounds]

    def law(self, law: Node, scale: Scale) -> str:
        match law:
            case Point():
                return call("atom", self.working(law.value, scale))
            case Member():
                return self.kernel(law, scale)
            case Linked():
                return call("linked", self.law(law.historical, scale), variance=self.r(law.variance))
            case Truncated():
                return call("normalised", call("restricted", self.law(law.whole, scale), *self.ends(law.cut, scale)))
        assert isinstance(law, MetaAnalytic)
        if law not in self.histories:
            self.histories[law] = f"history_{len(self.histories) + 1}", self._pooled(law, scale)
        return self.histories[law][0]

    def kernel(self, law: Member, scale: Scale, **more: str) -> str:
        family, values = law.family, dict(zip(law.family.parameters, law.parameters, strict=True))
        density = self.r.function([V], _on(family.log_density.xreplace(values), scale))
        if V not in _on(family.log_density.xreplace(values), scale).free_symbols:
            density += " + 0 * u"
        hints = {"formula": "TRUE"} if family.centre is None else {"anchors": call("list", self._anchor(law, scale))}
        text = call("law", density, **hints, **more)
        if law.support != (scale.lower, scale.upper):
            text = call("restricted", text, *self.ends(law.support, scale))
        return text if family.normalised and law.cut == UNBOUNDED else call("normalised", text)

    def _anchor(self, law: Member, scale: Scale) -> str:
        family, values = law.family, dict(zip(law.family.parameters, law.parameters, strict=True))
        centre, width = family.centre, family.width
        assert centre is not None and width is not None
        if (own := family.support) != scale and Scale(*Member(family, law.parameters).support) != scale:
            at, beside = (scale.coordinate.xreplace({X: own.value.xreplace({V: v})}) for v in (centre, centre + width))
            centre, width = at, beside - at
        centre, width = (part.xreplace(values) for part in (centre, width))
        unusable = any(part.has(sp.I, sp.zoo, sp.nan) for part in (centre, width))
        return "anchor(0, 1)" if unusable else call("anchor", self.r(centre), self.r(width))

    def variable(self, law: Member) -> str:
        """A hyperparameter, on the scale that its own support gives."""
        scale = Scale(*law.support)
        return call("list", prior=self.kernel(law, scale), value=self.r.function([V], scale.value))

    def pieces(self, pieces: tuple[Weighted, ...]) -> str:
        return call("list", *(self._piece(piece, law=self.law(piece.distribution, IDENTITY)) for piece in pieces))

    def _piece(self, piece: Weighted, **content: str) -> str:
        return call("list", log_weight=f"log({self.r(piece.weight)})", **content)

    def likelihood(self, likelihood: Likelihood, data: Mapping[sp.Symbol, sp.Expr], **more: str) -> str:
        """With `data` in place of its own symbols."""
        density = on_scale(log_of(likelihood.density), likelihood.scale).xreplace(data)
        anchor = call("anchor", *(self.r(part.xreplace(data)) for part in (likelihood.centre, likelihood.width)))
        return call("law", self.r.function([V], density), anchors=call("list", anchor), **more)

    def rule(self, likelihood: Likelihood) -> str:
        rule = likelihood.conjugate
        assert rule is not None
        r, family, scale = self.r, rule.family, likelihood.scale
        assert family.cdf is not None
        closed = {"cdf": r.function([V], on_scale(family.cdf, scale)), "mean": r(family.mean)}
        return call(
            "list",
            posterior=r.function(family.parameters, call("list", *map(r, rule.posterior))),
            limit=r.function(family.parameters, call("list", *map(r, rule.limit or rule.posterior))),
            log_predictive=r.function(family.parameters, log_of(rule.predictive)),
            member=r.function(family.parameters, self.kernel(Member(family, family.parameters), scale, **closed)),
        )

    def _study(self, study: Study, likelihood: Likelihood) -> str:
        if likelihood.scale != IDENTITY:
            return self.r.function(
                [_BETWEEN_STUDIES], call("linked", self.likelihood(likelihood, study.data), self.r(_BETWEEN_STUDIES))
            )
        rule = NORMAL_RULE
        marginal = log_of(rule.predictive).xreplace(
            dict(zip(rule.family.parameters, (V, _BETWEEN_STUDIES), strict=True))
        )
        place = (likelihood.centre, sp.sqrt(likelihood.width**2 + _BETWEEN_STUDIES))
        anchor = call("anchor", *(self.r(part.xreplace(study.data)) for part in place))
        law = call("law", self.r.function([V], marginal.xreplace(study.data)), anchors=call("list", anchor))
        return self.r.function([_BETWEEN_STUDIES], law)

    def _heterogeneity(self, piece: Weighted) -> str:
        if isinstance(piece.distribution, Point):
            return self._piece(piece, value=self.r(piece.distribution.value))
        assert isinstance(piece.distribution, Member)
        return self._piece(piece, variable=f"function(h) {self.variable(piece.distribution)}")

    def _pooled(self, law: MetaAnalytic, scale: Scale) -> str:
        likelihood = law.analysis.likelihood
        empty = sp.oo if scale == IDENTITY else 0
        studies = (own for own in law.analysis.included if own.data[likelihood.size] != empty)
        return call(
            "meta_analysis",
            studies=call("list", *(self._study(study, likelihood) for study in studies)),
            mean=call("mixture", self.pieces(law.mean_parts)) if law.mean_parts else "NULL",
            heterogeneity=call("list", *map(self._heterogeneity, law.heterogeneity_parts)),
        )
