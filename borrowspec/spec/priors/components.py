"""Takes one component out of a prior, as a prior of its own."""

from collections.abc import Collection
from dataclasses import replace

import sympy as sp

from borrowspec.spec.tree import DeclaredComponent, DeclaredMixture, Prior, Structure


def _alone(name: str, weight: sp.Expr, prior: Prior, random: Collection[sp.Symbol]) -> DeclaredMixture:
    """The mixture of this component and no other.

    A weight that depends on a hyperparameter stays, since the component's holding is then evidence about that.
    """
    if weight.free_symbols.isdisjoint(random):
        weight = sp.S.One
    return DeclaredMixture((DeclaredComponent(name, weight, prior),))


def _in_body(prior: Prior, random: Collection[sp.Symbol]) -> dict[str, Prior]:
    """The components of the prior's body, each under the prior's truncation and link."""
    body = prior.body
    found = {}
    if isinstance(body, Structure):
        for path, inner in components_of(body.prior, random).items():
            found[path] = replace(prior, body=replace(body, prior=inner))
    if isinstance(body, DeclaredMixture):
        for component in body.components:
            for path, inner in {"": component.prior, **components_of(component.prior, random)}.items():
                name = "/".join(filter(None, (component.name, path)))
                if name:
                    found[name] = replace(prior, body=_alone(component.name, component.weight, inner, random))
    return found


def components_of(prior: Prior, random: Collection[sp.Symbol]) -> dict[str, Prior]:
    """By the path under which results list each component: the prior, given that this component holds.

    `random` are the hyperparameters that have a prior.
    """
    inner = _in_body(prior, random)
    link = prior.link
    if link is None or link.spike is None:
        return inner
    found = {}
    for side, weight, kept in (("spike", link.spike, None), ("slab", 1 - link.spike, replace(link, spike=None))):
        for path, whole in {"": prior, **inner}.items():
            name = f"{side}/{path}" if path else side
            found[name] = Prior(_alone(side, weight, replace(whole, link=kept), random), prior.at)
    return found
