"""Prints one arm as an R function, from its data to its posterior."""

from collections.abc import Collection, Iterator

import sympy as sp

from borrowspec.errors import Location, refusal
from borrowspec.export.r_laws import SCALES, Laws
from borrowspec.export.r_printer import braced, call, string
from borrowspec.expressions.symbols import ESTIMATE, SE
from borrowspec.graph.cases import Block, HyperpriorCase
from borrowspec.graph.components import Mass
from borrowspec.graph.nodes import Linked, Member, MetaAnalytic, Node, Point, Truncated
from borrowspec.graph.reduction import MomentOf, ReducedArm
from borrowspec.likelihoods.binomial import BINOMIAL
from borrowspec.likelihoods.groups import ARMS
from borrowspec.likelihoods.logistic import CELLS, LOG_ODDS_RATIO, WALD_SE


def _layers(law: Node) -> Iterator[Node]:
    yield law
    if isinstance(law, Linked | Truncated):
        yield from _layers(law.historical if isinstance(law, Linked) else law.whole)


def _obstacle(branch: HyperpriorCase, conjugate: bool, constants: Collection[sp.Symbol]) -> str | None:
    """What puts a component beyond the script's grids."""
    inner, whole = branch.reduced
    layers = list(_layers(whole))
    for law in layers:
        bounds = law.support if isinstance(law, Member) else law.cut if isinstance(law, Truncated) else ()
        if sp.Tuple(*bounds).free_symbols & set(inner.symbols):
            return "a prior whose bounds are continuous hyperparameters"
        if isinstance(law, MetaAnalytic) and not law.symbols <= set(constants):
            return "a meta-analysis whose own priors depend on more than constants"
        if isinstance(law, MetaAnalytic) and any(isinstance(piece.distribution, Point) for piece in law.mean_parts):
            return "a meta-analysis whose mean is a single value"
    integrals = len(inner.variables) + sum(
        isinstance(law, Linked) + 2 * isinstance(law, MetaAnalytic) for law in layers
    )
    if not conjugate and integrals > 2 + (isinstance(layers[-1], MetaAnalytic) and not inner.variables):
        return "a prior that takes this many nested integrals"
    return None


def beyond_r(at: Location, what: str, advice: str = "check this model with 'borrowspec audit' instead") -> Exception:
    return refusal(at, f"the R script cannot compute {what}; {advice}")


class ArmPrinter:
    def __init__(self, derived: ReducedArm, laws: Laws, constants: Collection[sp.Symbol]) -> None:
        self.derived, self.laws, self.r, self.constants = derived, laws, laws.r, constants
        self.sampling, self.scale = derived.arm.sampling, derived.arm.sampling.scale

    def function(self, data: Collection[sp.Symbol]) -> str:
        if self.sampling.covariates:
            advice = "export the model without 'covariates', or check this one with an MCMC program of your own"
            raise beyond_r(self.sampling.at, "a logistic model with covariates", advice)
        r, derived = self.r, self.derived
        components = [
            self._component(branch, leaf.path, leaf.at, derived.may_be_improper)
            for leaf, branches in zip(derived.components, derived.cases, strict=True)
            for branch in branches
        ]
        # Definitions wait until they are needed: an intercept may use one, and a moment uses the likelihood.
        lines = [
            *(call("delayedAssign", string(r(s)), self._definition(own)) for s, own in derived.definitions.items()),
            *self._likelihood(),
            f"components <- {call('list', *components)}",
            call("posterior", "components", "likelihood", SCALES[self.scale]),
        ]
        if derived.maximised:
            bounds = call("list", **{r(s): call("c", *map(r, ends)) for s, ends in derived.maximised.items()})
            lines = [call("maximised", r.function(derived.maximised, braced(lines)), bounds)]
        return r.function(data, braced(lines))

    def _likelihood(self) -> Iterator[str]:
        laws, likelihood = self.laws, self.sampling.likelihood
        if self.derived.intercept:
            arms = {arm: laws.likelihood(BINOMIAL, CELLS[arm]) for arm in ARMS}
            yield f"likelihood <- {call('logistic_likelihood', **arms, intercept=laws.pieces(self.derived.intercept))}"
            return
        if self.sampling.key == "logistic":
            yield from (f"{self.r(s)} <- {self.r(own)}" for s, own in ((ESTIMATE, LOG_ODDS_RATIO), (SE, WALD_SE)))
        yield f"likelihood <- {laws.likelihood(likelihood, {}, rule=laws.rule(likelihood))}"
        if likelihood.size == SE:
            yield f"if (is.infinite({self.r(SE)})) likelihood <- without_data(likelihood)"

    def _definition(self, definition: Mass | MomentOf) -> str:
        if isinstance(definition, Mass):
            law, ends = (
                self.laws.law(definition.distribution, definition.scale),
                self.laws.ends(definition.cut, definition.scale),
            )
            return call("mass_between", law, *ends)
        components = call("list", *(self._component(own, (), self.derived.arm.prior.at) for own in definition.cases))
        prior = call("posterior", components, "without_data(likelihood)", SCALES[self.scale])
        return call(f"arm_{definition.which}", prior)

    def _block(self, block: Block) -> str:
        variables = {
            self.r(s): f"function(h) {call('with', 'h', self.laws.variable(law))}" for s, law in block.variables
        }
        weight = "NULL" if block.weight == 1 else f"function(h) with(h, log({self.r(block.weight)}))"
        return call("list", variables=call("list", **variables), log_weight=weight)

    def _is_proper(self, law: Node) -> str:
        """An R condition, for a member of a family that has an improper limit."""
        assert isinstance(law, Member) and law.family.proper is not None
        test = self.r.function(law.family.parameters, law.family.proper)
        return f"{call(f'({test})', *map(self.r, law.parameters))} > 0"

    def _component(
        self, branch: HyperpriorCase, path: tuple[str, ...], at: Location, may_be_improper: bool = False
    ) -> str:
        inner, law = branch.reduced
        conjugate = self.derived.rule_for(law) is not None
        if obstacle := _obstacle(branch, conjugate, self.constants):
            raise beyond_r(at, obstacle)
        if conjugate and isinstance(law, Member):
            prior = call("list", *map(self.r, law.parameters))
        else:
            prior = self.laws.law(law, self.scale)
        optional = {
            "conjugate": conjugate and "TRUE",
            "inner": inner.variables and self._block(inner),
            "outer": branch.outer and call("list", *map(self._block, branch.outer)),
            "proper": may_be_improper and self._is_proper(law),
        }
        text = call(
            "component",
            call("c", *(string("/".join(path[: depth + 1])) for depth in range(len(path)))),
            weight=self.r(branch.weight),
            prior=f"function(h) {call('with', 'h', prior) if inner.variables else prior}",
            **{name: value for name, value in optional.items() if value},
        )
        fixed = [f"{self.r(symbol)} <- {self.r(value)}" for symbol, value in branch.fixed]
        return f"local({braced([*fixed, text])})" if fixed else text
