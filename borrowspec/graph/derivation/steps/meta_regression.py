"""The equations of a meta-analysis with covariates or strata."""

from collections.abc import Iterator
from dataclasses import dataclass

import sympy as sp

from borrowspec.distributions.families import NORMAL
from borrowspec.expressions.symbols import Formal, V, X, positive, real
from borrowspec.graph.arrangements import MetaAnalytic
from borrowspec.graph.derivation.blocks import StepBlock
from borrowspec.graph.derivation.distributions import follows
from borrowspec.graph.derivation.forms import (
    FunctionName,
    OrderedProduct,
    ProductOver,
    Proportional,
    SignedProduct,
    Within,
    equal,
    ordered_sum,
)
from borrowspec.graph.derivation.steps.priors import prior_statements
from borrowspec.graph.derivation.terms import (
    HISTORY,
    NEW_STUDY,
    ROW,
    STUDY_EFFECT,
    STUDY_LIKELIHOOD,
    covariate,
    density_name,
    has_conjugate_mean,
    on_scale,
)
from borrowspec.graph.derivation.writer import Writer
from borrowspec.graph.nodes import Member, Mixture, Node, parts_of
from borrowspec.graph.pooling import HETEROGENEITY, POOLED_MEAN

STUDY, ROWS_OF_STUDY = Formal("h", integer=True), real(r"\mathcal{R}_{h}")
"""The index of a study and the set of its rows. They are printed only if some study has several."""
SLOPES = real(r"\beta")
"""All the coefficients. With strata, HETEROGENEITY likewise stands for all the sds."""
ROW_MEAN, NEW_MEAN = real(r"\mu_{i}"), real(r"\mu_{\mathrm{new}}")


@dataclass(frozen=True)
class RegressionTerms:
    """The symbols of one such meta-analysis."""

    node: MetaAnalytic

    @property
    def has_shared_effects(self) -> bool:
        analysis = self.node.analysis
        return len(analysis.rows_by_study) < len(analysis.included)

    @property
    def study(self) -> sp.Symbol:
        return STUDY if self.has_shared_effects else ROW

    @property
    def slopes(self) -> dict[str, sp.Symbol]:
        return {name: real(rf"\beta_{{{j}}}") for j, name in enumerate(self.node.analysis.coefficients, 1)}

    @property
    def sds(self) -> dict[str | None, sp.Symbol]:
        """By a setting's `stratum`."""
        strata = self.node.analysis.strata
        return {name: positive(rf"\tau_{{{j}}}") for j, name in enumerate(strata, 1)} or {None: HETEROGENEITY}

    @property
    def study_sd(self) -> sp.Symbol:
        """That of the study's own stratum."""
        return positive(rf"\tau_{{s({self.study.name})}}") if self.node.analysis.strata else HETEROGENEITY

    @property
    def new_sd(self) -> sp.Symbol:
        return self.sds[self.node.analysis.current.stratum]

    @property
    def deviation(self) -> sp.Symbol:
        """A study's random effect."""
        return real(rf"\varepsilon_{{{self.study.name}}}")

    @property
    def means(self) -> tuple[sp.Symbol, sp.Symbol]:
        """That of row i, and that of the new study."""
        return (ROW_MEAN, NEW_MEAN) if self.slopes else (POOLED_MEAN, POOLED_MEAN)

    @property
    def unknowns(self) -> tuple[sp.Symbol, ...]:
        return (POOLED_MEAN, SLOPES, HETEROGENEITY) if self.slopes else (POOLED_MEAN, HETEROGENEITY)

    @property
    def priors(self) -> dict[sp.Symbol, Node | None]:
        """Of the mean, each coefficient and each sd. None is flat."""
        node = self.node
        slopes = {self.slopes[name]: prior for name, prior in node.coefficient_priors.items()}
        return {POOLED_MEAN: node.mean, **slopes, **{self.sds[name]: sd for name, sd in node.stratum_priors.items()}}

    def entries(self, variable: sp.Symbol) -> list[sp.Symbol]:
        """Those that a vector stands for. Any other variable stands for itself."""
        vectors = {SLOPES: list(self.slopes.values()), HETEROGENEITY: list(self.sds.values())}
        return vectors.get(variable, [variable])

    @property
    def deviation_density(self) -> FunctionName:
        return density_name(self.deviation, self.study_sd)

    @property
    def deviation_node(self) -> Member:
        return Member(NORMAL, (sp.S.Zero, self.study_sd**2))

    @property
    def new_value(self) -> FunctionName:
        return density_name(X, *self.unknowns)

    @property
    def names(self) -> dict[sp.Basic, sp.Expr | Node]:
        """What its named densities stand for."""
        names: dict[sp.Basic, sp.Expr | Node] = {self.deviation_density: self.deviation_node}
        for vector in (SLOPES, HETEROGENEITY):
            names[density_name(vector)] = sp.Mul(*(density_name(entry)() for entry in self.entries(vector)))
        for symbol, prior in self.priors.items():
            names[density_name(symbol)] = Mixture(parts_of(prior)) if prior else sp.S.One
        if self.node.analysis.strata:
            # Outside a product over the studies, any one stratum will do.
            names[self.study_sd] = self.new_sd
        return names


def _means(write: Writer, terms: RegressionTerms) -> Iterator[StepBlock]:
    slopes = terms.slopes
    current = terms.node.analysis.current.covariates
    columns = (write.say("{} for “{}”", covariate(j), name) for j, name in enumerate(slopes))
    has_factor = any(terms.node.analysis.levels.values())
    yield write.say(
        "The {}, used as {}.{} The mean {} in the history, and {} in the current trial, are",
        write.say("covariates are {}" if len(slopes) > 1 else "covariate is {}", write.series(columns)),
        "they stand" if len(slopes) > 1 else "it stands",
        " A level of a factor is 1 in the rows that have it, and 0 in the others." if has_factor else "",
        *terms.means,
    )
    in_row = (OrderedProduct(slope, covariate(j)) for j, slope in enumerate(slopes.values()))
    in_new = (SignedProduct(slope, current[name]) for name, slope in slopes.items())
    yield write.show(
        equal(ROW_MEAN, ordered_sum(POOLED_MEAN, *in_row)), equal(NEW_MEAN, ordered_sum(POOLED_MEAN, *in_new))
    )


def model_blocks(write: Writer, terms: RegressionTerms, outcome: sp.Basic) -> Iterator[StepBlock]:
    """The model of the historical rows. `outcome` states the distribution of one row's data."""
    analysis = terms.node.analysis
    if terms.has_shared_effects:
        opening = write.say("Row {} of the historical data", ROW)
        owner = write.say(" of its study {}, which all the rows of that study share", STUDY)
    else:
        opening, owner = write.say("Historical study {}", ROW), write.say("")
    yield write.say(
        "{} has a true value {} of its own. That value{} is a mean {} plus a deviation {}{}. The deviations, the "
        "current trial’s among them, are independent and normal, with a between-study standard deviation {}:",
        *(opening, STUDY_EFFECT, on_scale(analysis.likelihood.scale), terms.means[0], terms.deviation, owner),
        terms.study_sd,
    )
    yield write.show(outcome, follows(terms.deviation_density(), terms.deviation_node))
    if terms.slopes:
        yield from _means(write, terms)
    if analysis.strata:
        yield write.say(
            "The standard deviation is that of the study’s stratum, by “{}”: {}. The current trial is in “{}”.",
            str(analysis.by),
            write.series(write.say("{} for “{}”", terms.sds[name], name) for name in analysis.strata),
            str(analysis.current.stratum),
        )
    yield write.say("The priors are independent:")
    statements: list[sp.Basic] = []
    for symbol, prior in terms.priors.items():
        flat = Proportional(density_name(symbol)(), sp.S.One)
        statements += prior_statements(symbol, parts_of(prior)) if prior else [flat]
    yield write.show(*statements)


def _one_study(terms: RegressionTerms) -> sp.Expr:
    """Its likelihood, with its deviation integrated out."""
    value = terms.node.analysis.likelihood.scale.value.xreplace({V: ordered_sum(terms.means[0], terms.deviation)})
    rows: sp.Expr = STUDY_LIKELIHOOD(value)
    if terms.has_shared_effects:
        rows = ProductOver(Within(ROW, ROWS_OF_STUDY), rows)
    return sp.Integral(OrderedProduct(terms.deviation_density(), rows), (terms.deviation, -sp.oo, sp.oo))


def pooling_blocks(write: Writer, terms: RegressionTerms) -> Iterator[StepBlock]:
    """From that model to the prior of the current trial."""
    node = terms.node
    posterior = FunctionName("p", terms.unknowns, [HISTORY])
    likelihood = real(STUDY_LIKELIHOOD.latex)
    if terms.has_shared_effects:
        sentence = "Each row has its exact likelihood {}. The rows {} of a study share a deviation, and so an integral."
        studies = write.say(sentence, likelihood, ROWS_OF_STUDY)
    else:
        studies = write.say("Each study has its exact likelihood {}, with its deviation integrated out.", likelihood)
    vectors = [write.say("{} for {}", SLOPES, write.series(terms.slopes.values()))] if terms.slopes else []
    if node.analysis.strata:
        vectors.append(write.say("{} for {}", HETEROGENEITY, write.series(terms.sds.values())))
    yield write.say("{} Write {}. Given the historical data {},", studies, write.series(vectors, ", and "), HISTORY)
    priors = (density_name(unknown)() for unknown in terms.unknowns)
    yield write.show(Proportional(posterior(), OrderedProduct(*priors, ProductOver(terms.study, _one_study(terms)))))
    yield write.say(
        "The current trial has a deviation of its own. Its prior is the distribution of its true value, averaged over "
        "that posterior:"
    )
    limits = [(unknown, 0 if unknown == HETEROGENEITY else -sp.oo, sp.oo) for unknown in terms.unknowns]
    yield write.show(
        follows(terms.new_value(), node.study_value(terms.means[1], terms.new_sd)),
        equal(NEW_STUDY(), sp.Integral(OrderedProduct(posterior(), terms.new_value()), *limits)),
    )
    if has_conjugate_mean(node):
        sentence = "Given {}, all the other integrals are of normal densities, and have closed forms."
        yield write.say(sentence, HETEROGENEITY)
