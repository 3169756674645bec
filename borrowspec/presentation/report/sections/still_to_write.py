"""The section Still to write: what a reviewer will ask for, and the spec lacks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from borrowspec.presentation.report.context import Context, Variables
from borrowspec.presentation.report.markup import Markup
from borrowspec.presentation.report.prose import symbol_of
from borrowspec.presentation.words import label
from borrowspec.spec.planned_arms import Arm
from borrowspec.spec.tree import DeclaredDistribution, DeclaredMixture, MetaAnalysis, Prior, Structure


@dataclass(frozen=True)
class _UndividedPart:
    """A part of an arm's prior that is no mixture itself."""

    arm: str
    path: tuple[str, ...]
    priors: tuple[Prior, ...]
    """Itself, and each that holds it: what is said of a group is said of its members."""

    @property
    def name(self) -> tuple[str, str]:
        return self.arm, label("/".join(filter(None, self.path)))

    @property
    def lacks_rationale(self) -> bool:
        return not any(prior.rationale for prior in self.priors)

    @property
    def lacks_source(self) -> bool:
        return any(map(_is_historical, self.priors)) and not any(prior.source for prior in self.priors)

    @property
    def may_borrow(self) -> bool:
        """A prior with no role may well borrow, so only one that is protective or flat does not."""
        return not any(map(_borrows_nothing, self.priors))


def _is_historical(prior: Prior) -> bool:
    return prior.role == "historical" or prior.link is not None or isinstance(prior.body, MetaAnalysis)


def _borrows_nothing(prior: Prior) -> bool:
    return prior.role == "protective" or (isinstance(prior.body, DeclaredDistribution) and prior.body.is_flat)


def _parts(arm: str, path: tuple[str, ...], priors: tuple[Prior, ...]) -> Iterator[_UndividedPart]:
    """Those of the last of these nested priors."""
    body = priors[-1].body
    if isinstance(body, DeclaredMixture):
        for component in body.components:
            yield from _parts(arm, (*path, component.name), (*priors, component.prior))
    elif isinstance(body, Structure):
        yield from _parts(arm, path, (*priors, body.prior))
    else:
        yield _UndividedPart(arm, path, priors)


def _unexplained_hyperpriors(arms: Sequence[Arm]) -> Iterator[Markup]:
    """The hyperparameters whose prior has no rationale, but for those that a structure declares."""
    of_priors = [arm.hyperparameters for arm in (*arms, *arms[0].hazards)]
    for declared in (arms[0].nuisance, *of_priors):
        for symbol, hyperparameter in declared.items():
            if hyperparameter.prior and not hyperparameter.prior.rationale and not hyperparameter.at.used_at:
                yield symbol_of(symbol.name)


def lacking_in(arms: Sequence[Arm], study: Mapping[str, object], across_groups: bool = False) -> Variables | None:
    """None if nothing lacks. What borrows `across_groups` has no source but the trial, unless it holds studies."""
    parts: list[_UndividedPart] = []
    for arm in arms:
        parts += _parts(arm.name, (), (arm.prior,))
        for hazard in arm.hazards:
            parts += _parts(arm.name, ("baseline",), (hazard.prior,))
    external = [part for part in parts if not across_groups or isinstance(part.priors[-1].body, MetaAnalysis)]
    asked = ["estimand"]
    if any(part.may_borrow for part in parts):
        asked += ["why_borrow", "comparability"]
    if any(part.may_borrow for part in external):
        asked.append("excluded_sources")
    lacking = {
        "study": [key for key in asked if study.get(key) in (None, "")],
        "rationales": list(dict.fromkeys(part.name for part in parts if part.lacks_rationale)),
        "sources": list(dict.fromkeys(part.name for part in external if part.lacks_source)),
        "hyperpriors": list(_unexplained_hyperpriors(arms)),
    }
    return {**lacking, "borrows_across_groups": across_groups} if any(lacking.values()) else None


def build(context: Context) -> Variables | None:
    return lacking_in(context.plan.main.arms, context.plan.study)
