"""The section Still to write: what a reviewer will ask for, and the spec lacks."""

from collections.abc import Iterator
from typing import Any

from borrowspec.graph.derivation.names import latex_of
from borrowspec.presentation.report.context import Context
from borrowspec.presentation.report.markup import math
from borrowspec.presentation.words import label
from borrowspec.spec.tree import DeclaredMixture, Distribution, MetaAnalysis, Prior, Structure


def _parts(prior: Prior, path: tuple[str, ...], above: tuple[Prior, ...]) -> Iterator[tuple[str, tuple[Prior, ...]]]:
    """Each undivided part's name, with the priors that hold it: what is said of a group is said of its members."""
    chain = (*above, prior)
    if isinstance(prior.body, DeclaredMixture):
        for component in prior.body.components:
            yield from _parts(component.prior, (*path, component.name), chain)
    elif isinstance(prior.body, Structure):
        yield from _parts(prior.body.prior, path, chain)
    else:
        yield "/".join(filter(None, path)), chain


def _is_historical(prior: Prior) -> bool:
    return prior.role == "historical" or prior.link is not None or isinstance(prior.body, MetaAnalysis)


def _borrows_nothing(prior: Prior) -> bool:
    return prior.role == "protective" or (isinstance(prior.body, Distribution) and prior.body.is_flat)


def build(context: Context) -> dict[str, Any] | None:
    main, study = context.plan.main, context.plan.study
    parts = [((arm.name, label(name)), chain) for arm in main.arms for name, chain in _parts(arm.prior, (), ())]
    # A prior with no role may well borrow, so only one that is wholly protective or flat is spared these questions.
    borrows = not all(any(map(_borrows_nothing, chain)) for _, chain in parts)
    asked = ("estimand", *("why_borrow", "comparability", "excluded_sources") * borrows)
    lacking = {
        "study": [key for key in asked if study.get(key) in (None, "")],
        "rationales": list(dict.fromkeys(name for name, chain in parts if not any(own.rationale for own in chain))),
        "sources": list(
            dict.fromkeys(
                name for name, chain in parts if any(map(_is_historical, chain)) and not any(p.source for p in chain)
            )
        ),
        "hyperpriors": [
            math(latex_of(symbol.name))
            for arm in main.arms
            for symbol, hyper in arm.hyperparameters.items()
            if hyper.prior and not hyper.prior.rationale and not hyper.at.used_at
        ],
    }
    return lacking if any(lacking.values()) else None
