"""Which steps an analysis needs, and in what order."""

from collections.abc import Collection, Iterator, Sequence

from borrowspec.graph.derivation.look_terms import LookTerms
from borrowspec.graph.derivation.notation import Notation
from borrowspec.graph.derivation.step import Derivation, Step
from borrowspec.graph.derivation.steps import (
    adjustments,
    averaging,
    conjugate,
    contrast,
    hyperparameters,
    improper,
    links,
    looks,
    mixtures,
    priors,
    regression,
    replicates,
    routes,
    sampling,
    stopping,
    studies,
)
from borrowspec.graph.derivation.steps.elicited import elicited_steps
from borrowspec.graph.derivation.steps.glossary import glossary_step
from borrowspec.graph.derivation.steps.nuisance import integral, statement
from borrowspec.graph.derivation.steps.survival import likelihoods as hazards
from borrowspec.graph.derivation.steps.survival import statement as baseline
from borrowspec.graph.derivation.terms import components_of
from borrowspec.graph.derivation.writer import Writer
from borrowspec.graph.reduction import ReducedArm
from borrowspec.spec.plan import Analysis

Arms = Sequence[ReducedArm]


def _statement(write: Writer, analysis: Analysis, arms: Arms, improper_arms: Collection[ReducedArm]) -> Iterator[Step]:
    """The model as the spec declares it."""
    yield sampling.likelihood_step(write, arms, analysis.has_rows)
    for arm in arms:
        yield priors.prior_step(write, arm, arm in improper_arms)
        yield from studies.studies_steps(write, arm)


def construction(write: Writer, arms: Arms) -> Iterator[Step]:
    """From the prior as it is declared to each component's density."""
    components = components_of(*arms)
    yield from studies.pooling_steps(write, arms)
    yield from adjustments.formula_steps(write, components)
    yield from adjustments.truncation_steps(write, components)
    for arm in arms:
        yield from adjustments.masses_steps(write, arm)
    yield from links.link_steps(write, components)
    for arm in arms:
        yield from adjustments.data_steps(write, arm)


def update(write: Writer, arms: Arms, improper_arms: Collection[ReducedArm]) -> Iterator[Step]:
    """From each component's density to its posterior."""
    components = components_of(*(arm for arm in arms if arm not in improper_arms))
    if arms[0].intercept:
        yield regression.nuisance_step(write, arms[0])
    if arms[0].graph.baseline:
        yield from hazards.reduction_steps(write, arms[0], any(hazard in improper_arms for hazard in arms[0].hazards))
    yield from conjugate.rule_steps(write, [numbered for numbered in components if numbered.rule])
    yield from routes.route_steps(write, components)
    for arm in arms:
        if arm in improper_arms:
            yield improper.update_step(write, arm)


def combination(write: Writer, arms: Arms) -> Iterator[Step]:
    """From the components' posteriors to the arm's."""
    for arm in arms:
        yield from averaging.averaging_steps(write, arm)
        if arm.maximised:
            yield hyperparameters.maximum_step(write, arm)
    yield from mixtures.mixture_steps(write, [arm for arm in arms if len(arm.components) > 1])
    for arm in arms:
        yield from hyperparameters.posterior_steps(write, arm)
    yield from hazards.posterior_steps(write, arms[0])


def _repetition(write: Writer, arms: Arms) -> Iterator[Step]:
    """The predictive of a repeated trial, where its data are totals."""
    if not (arms[0].graph.baseline or any(arm.arm.sampling.needs_rows for arm in arms)):
        yield replicates.replicate_step(write, arms)


def _conclusion(write: Writer, analysis: Analysis, arms: Arms, improper_arms: Collection[ReducedArm]) -> list[Step]:
    """From the arms' posteriors, given any nuisance parameters, to that of the parameter that is decided on."""
    averages = list(integral.integral_steps(write, arms, improper_arms))
    if not analysis.parameter.contrast:
        return averages
    has_prior = not (
        improper_arms or any(arm.depends_on_data or arm.has_improper_nuisance(arm.shared_in_prior) for arm in arms)
    )
    is_conditional = statement.share_nuisance(arms)
    comparison = contrast.contrast_step(write, analysis.parameter.contrast, arms, has_prior, is_conditional)
    return [comparison, *averages] if is_conditional else [*averages, comparison]


def derive(
    analysis: Analysis, arms: Arms, notation: Notation | None = None, improper_arms: Collection[ReducedArm] = ()
) -> Derivation:
    """The derivation of an analysis. `improper_arms` are the arms and hazards whose prior is improper."""
    notation = notation or Notation([analysis], arms)
    has_mixture = any(len(arm.components) > 1 for arm in arms)
    write = Writer(notation, "k" if has_mixture else "")
    baseline_priors = baseline.baseline_priors(arms[0], improper_arms)
    model = [
        *_statement(write, analysis, arms, improper_arms),
        *statement.prior_steps(write, arms),
        *baseline.prior_steps(write, baseline_priors),
        *elicited_steps(write, [analysis]),
    ]
    working = [
        *statement.opening_steps(write, arms, statement.nuisance_of(arms)),
        *construction(write, arms),
        *baseline.construction_steps(write, baseline_priors, construction),
        *update(write, arms, improper_arms),
        *combination(write, arms),
        *_repetition(write, arms),
        *_conclusion(write, analysis, arms, improper_arms),
    ]
    if analysis.looks:
        working += looks.look_steps(write.about_looks(), LookTerms(analysis))
        working += stopping.stopping_steps(write.about_looks(), LookTerms(analysis))
    return Derivation([glossary_step(write, [*model, *working]), *model], working, notation)
