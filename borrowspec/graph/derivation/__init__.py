"""The derivation of one analysis: only the steps that it needs, out of the expressions that are evaluated."""

from collections.abc import Collection, Iterator, Sequence

from borrowspec.graph.derivation import (
    adjustments,
    conjugate,
    history,
    hyperparameters,
    improper,
    mixtures,
    priors,
    routes,
    sampling,
)
from borrowspec.graph.derivation.glossary import glossary_step
from borrowspec.graph.derivation.notation import Notation
from borrowspec.graph.derivation.steps import Derivation, Step
from borrowspec.graph.derivation.terms import components_of, inner_laws, step_name
from borrowspec.graph.derivation.writer import Writer
from borrowspec.graph.nodes import Linked, Member, Point
from borrowspec.graph.reduction import ReducedArm
from borrowspec.spec.plan import Analysis
from borrowspec.spec.tree import UNBOUNDED

__all__ = ["Derivation", "Notation", "Step", "derive"]


def _statement(write: Writer, arms: Sequence[ReducedArm], improper_arms: Collection[ReducedArm]) -> Iterator[Step]:
    yield sampling.likelihood_step(write, arms[0])
    for arm in arms:
        yield priors.prior_step(write, arm, arm in improper_arms)
        for number, (component, distribution) in enumerate(history.meta_analyses(arm), 1):
            yield history.studies_step(write, component, distribution, step_name(f"studies/{number}", arm))


def _construction(write: Writer, arms: Sequence[ReducedArm]) -> Iterator[Step | None]:
    """From the prior as it is declared to each component's density."""
    components, scale = components_of(*arms), arms[0].arm.sampling.scale
    yield from (
        history.pooling_step(write, distribution) for arm in arms for _, distribution in history.meta_analyses(arm)
    )
    formulas = {
        distribution: own
        for own in reversed(components)
        if isinstance(distribution := own.component.declared, Member) and not distribution.family.normalised
    }
    yield from (adjustments.formula_step(write, own, distribution) for distribution, own in reversed(formulas.items()))
    distributions = [distribution for own in components for distribution in inner_laws(own.component.distribution)]
    if any(getattr(distribution, "cut", UNBOUNDED) != UNBOUNDED for distribution in distributions):
        yield adjustments.truncation_step(write)
    yield from (adjustments.masses_step(write, arm) for arm in arms)
    if any(own.component.links and isinstance(own.component.distribution, Member) for own in components):
        yield history.link_step(write, scale)
    if any(isinstance(distribution, Linked) for distribution in distributions):
        yield history.open_link_step(write, scale)
    if any(own.is_spike for own in components):
        yield history.spike_step(write)
    yield from (adjustments.data_step(write, arm) for arm in arms)


def _update(write: Writer, arms: Sequence[ReducedArm], improper_arms: Collection[ReducedArm]) -> Iterator[Step | None]:
    model, components = arms[0].arm.sampling, components_of(*(arm for arm in arms if arm not in improper_arms))
    if model.intercept:
        yield sampling.intercept_step(write, model)
    if rule := next((own.rule for own in components if own.rule), None):
        yield conjugate.product_step(write, model.likelihood, rule, any(own.rule and own.shaping for own in components))
        yield conjugate.posterior_step(write, model.likelihood, rule)
        yield conjugate.summary_step(write, model.likelihood, rule)
        yield conjugate.predictive_step(write, model.likelihood, rule)
    if any(isinstance(own.component.distribution, Point) for own in components):
        yield routes.point_step(write)
    if others := [own for own in components if routes.posterior_law(own) is None]:
        yield routes.integral_step(write, others, model.scale)
    yield routes.components_step(write, components)
    yield from (improper.update_step(write, arm) for arm in improper_arms)


def _combination(write: Writer, arms: Sequence[ReducedArm]) -> Iterator[Step | None]:
    components = components_of(*arms)
    for arm in arms:
        yield hyperparameters.averaging_step(write, arm)
        yield hyperparameters.maximum_step(write, arm)
    if write.index:
        yield mixtures.weights_step(write, any(len(members) > 1 for arm in arms for members in arm.groups.values()))
        yield from (mixtures.odds_step(write), mixtures.mixture_step(write), mixtures.moments_step(write))
    yield from (hyperparameters.hyperparameter_step(write, arm, symbol) for arm in arms for symbol in arm.hyperpriors)
    yield mixtures.replicate_step(write, arms[0].arm.sampling, components)


def derive(
    analysis: Analysis,
    arms: Sequence[ReducedArm],
    notation: Notation | None = None,
    improper_arms: Collection[ReducedArm] = (),
) -> Derivation:
    """`improper_arms` are those whose prior is improper at the values of the constants."""
    notation = notation or Notation([analysis], arms)
    write = Writer(notation, "k" if any(len(arm.components) > 1 for arm in arms) else "")
    steps = [*_construction(write, arms), *_update(write, arms, improper_arms), *_combination(write, arms)]
    if analysis.parameter.contrast:
        has_prior = not (improper_arms or any(arm.depends_on_data for arm in arms))
        steps.append(sampling.contrast_step(write, analysis, has_prior))
    model, working = list(_statement(write, arms, improper_arms)), [step for step in steps if step]
    return Derivation([glossary_step(write, [*model, *working]), *model], working, notation)
