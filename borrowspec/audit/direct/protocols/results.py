"""What `analyze` says of a trial with several arms or with groups, again."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import sympy as sp

from borrowspec.audit.direct.integration.effort import Absent
from borrowspec.audit.direct.model.mixtures import TabulatedDistribution
from borrowspec.audit.direct.model.posteriors import DirectPosterior
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.protocols.best import chances_of_best
from borrowspec.audit.direct.protocols.trials import DirectProtocol, ProtocolPosteriors, direction_of
from borrowspec.audit.direct.results.nuisance import nuisance_posteriors, shared_summary
from borrowspec.audit.direct.results.numbers import Nullable, RecomputedPart, entry_of
from borrowspec.audit.direct.results.priors import nuisance_prior, priors
from borrowspec.audit.direct.results.scenarios import maximised_summary, result_of
from borrowspec.audit.direct.results.summaries import summary
from borrowspec.likelihoods.groups import CONTROL, TREATMENT

Tipping = Callable[[str], RecomputedPart]
"""From a substudy's name, its `tipping`."""

_OF_ONE_GROUP_ALONE = ("hyperparameters", "conflict", "posterior_predictive", "workings", "ess")
"""What the ordinary result of one parameter has, but does not hold given the other groups' data."""
_PREDICTIVES = ("predictive", "log_predictive")
"""A group's own are given the other groups' data. Where those count, null is right too."""


def substudies_key(trial: DirectProtocol) -> str:
    return "comparisons" if trial.has_control else "groups"


def _among_groups(part: RecomputedPart) -> RecomputedPart:
    """Some part of a group's result, from the same part of an ordinary one."""
    kept = ((key, entry) for key, entry in part.items() if key not in _OF_ONE_GROUP_ALONE)
    return {key: Nullable(entry) if key in _PREDICTIVES else entry for key, entry in kept}


def _estimate(trial: DirectTrial, distribution: Callable[[], TabulatedDistribution]) -> RecomputedPart:
    found = summary(trial, distribution)
    return {"estimate": found["median"], "lower": found["lower"], "upper": found["upper"]}


def _known(part: Any) -> Any:
    """The value of a verdict that may still be a function. None if there is none."""
    try:
        return part() if callable(part) else part
    except Absent:
        return None


class _ScenarioAgain:
    """One entry of `results`."""

    def __init__(self, trial: DirectProtocol, scenario: str, comparator: DirectProtocol | None) -> None:
        """A `comparator` that is the trial itself stands for each group alone."""
        self._trial, self._scenario, self._comparator = trial, scenario, comparator
        self._after: ProtocolPosteriors = trial.after(scenario)
        self.substudy = cache(self._substudy)

    def _compared(self, name: str) -> DirectTrial | None:
        if self._comparator is self._trial:
            return self._trial.substudies[name]
        return self._comparator.after(self._scenario).substudy(name) if self._comparator else None

    def _substudy(self, name: str) -> RecomputedPart:
        result = result_of(self._after.substudy(name), self._after.scenarios[name], False, self._compared(name))
        if self._trial.has_control:
            return result
        components = result["components"].items()
        return _among_groups(result) | {
            "posterior": _among_groups(result["posterior"]),
            "components": {key: lambda part=part: _among_groups(part()) for key, part in components},
        }

    def _success(self) -> bool | None:
        verdicts = [_known(self.substudy(name)["success"]) for name in self._trial.substudies]
        return True if any(verdicts) else None if None in verdicts else False

    def _decision(self) -> str | None:
        decisions = {_known(self.substudy(name)["decision"]) for name in self._trial.substudies}
        return next(decision for decision in ("continue", None, "go", "stop") if decision in decisions)

    def _alone(self, name: str) -> RecomputedPart | None:
        trial = self._compared(name)
        data = [self._after.data[arm] for arm in (name, CONTROL)[: 1 + self._trial.has_control]]
        return _estimate(trial, partial(trial.posterior, data)) if trial else None

    def _log_predictive_of_arms(self) -> float | None:
        """Arms that share nuisance parameters count once."""
        after = self._after
        others = {name for tie in after.joints for name in tie[1:]}
        posteriors: list[DirectPosterior] = [after.of(name) for name in self._trial.arms if name not in others]
        if not all(posterior.has_proper_prior for posterior in posteriors):
            return None
        return sum(posterior.log_joint(posterior.everything) for posterior in posteriors)

    def _of_arms(self) -> RecomputedPart:
        trial, after = self._trial, self._after
        direction = direction_of(trial.first)

        @cache
        def best() -> RecomputedPart:
            chances = chances_of_best(
                list(map(after.of, trial.arms)), trial.arms[CONTROL].scale, direction, trial.first.effort
            )
            return dict(zip(trial.arms, chances.tolist(), strict=True))

        def arm(name: str) -> RecomputedPart:
            own = self.substudy(next(iter(trial.substudies)) if name == CONTROL else name)["arms"]
            ranked = {"best": partial(entry_of, best, name) if direction else None}
            return dict(own[CONTROL if name == CONTROL else TREATMENT]) | ranked

        def hyperparameters() -> RecomputedPart:
            found: RecomputedPart = {}
            for name in trial.substudies:
                view, data = after.substudy(name), [after.data[name], after.data[CONTROL]]
                found |= nuisance_posteriors(view, data, view.fits(data))
            return found

        return {
            "arms": {name: partial(arm, name) for name in trial.arms},
            "hyperparameters": hyperparameters,
            "log_predictive": self._log_predictive_of_arms,
        }

    def _of_groups(self) -> RecomputedPart:
        trial, after = self._trial, self._after
        declared = trial.first.analysis.arms[0].hyperparameters

        def hyperparameter(symbol: sp.Symbol) -> RecomputedPart:
            found = shared_summary(trial.first, after.groups.hyperparameter(symbol), declared[symbol].threshold)
            if symbol in after.groups.estimates:
                found |= maximised_summary(trial.first, trial.first.arms[0], symbol, after.groups.estimates[symbol])
            return found

        return {
            "pooled": lambda: _estimate(trial.first, cache(after.groups.pooled)),
            "hyperparameters": {symbol.name: partial(hyperparameter, symbol) for symbol in declared},
            "log_predictive": lambda: (
                after.groups.sharing.log_predictive if after.groups.model.has_proper_prior else None
            ),
        }

    def recomputed(self, tipping: Tipping | None) -> RecomputedPart:
        def substudy(name: str) -> RecomputedPart:
            return self.substudy(name) | ({"tipping": partial(tipping, name)} if tipping else {})

        return (self._of_arms() if self._trial.has_control else self._of_groups()) | {
            substudies_key(self._trial): {name: partial(substudy, name) for name in self._trial.substudies},
            "alone": {name: partial(self._alone, name) for name in self._trial.substudies},
            "success": self._success,
            "decision": self._decision,
        }


def protocol_result(
    trial: DirectProtocol, scenario: str, comparator: DirectProtocol | None = None, tipping: Tipping | None = None
) -> RecomputedPart:
    """An entry of `results`."""
    return _ScenarioAgain(trial, scenario, comparator).recomputed(tipping)


def _once(part: Any) -> Any:
    """The same part, in which each function is worked out only once however many paths lead to it."""
    if isinstance(part, dict):
        return {key: _once(entry) for key, entry in part.items()}
    return cache(lambda: _once(part())) if callable(part) else part


def _priors_once(trial: DirectTrial) -> RecomputedPart:
    found: RecomputedPart = _once(priors(trial))
    if len(trial.arms) == 1 and trial.arms[0].hyperpriors and found["prior"]:
        # Under the usual priors of a between-group sd, `elir` rests on tails beyond the grid of the hyperparameters.
        sizes = found["prior"]["ess"]
        found["prior"]["ess"] = lambda: {method: size for method, size in sizes().items() if "elir" not in method}
    return found


def protocol_priors(trial: DirectProtocol) -> RecomputedPart:
    """The parts of one model's output from before the data."""
    first = trial.first
    alike: dict[object, Callable[[], RecomputedPart]] = {}
    of_substudies = {}
    for name, own in trial.substudies.items():
        key = own.analysis.arms, *own.constants.items(), *(frozenset(at.items()) for at in trial.planned_sizes[name])
        of_substudies[name] = alike.setdefault(key, cache(partial(_priors_once, own)))
    found: RecomputedPart = {substudies_key(trial): of_substudies}
    if not trial.has_control:
        shared = first.analysis.arms[0].hyperparameters
        marginals = {symbol.name: summary(first, partial(first.arms[0].hyperprior, symbol)) for symbol in shared}
        return found | {"prior": {"hyperparameters": marginals}}

    def arm(name: str, role: str) -> Any:
        return of_substudies[name]()["arms"][role]

    arms = {name: partial(arm, name, TREATMENT) for name in trial.substudies}
    return found | {
        "arms": {CONTROL: partial(arm, next(iter(arms)), CONTROL), **arms},
        "prior": {
            "hyperparameters": {symbol.name: nuisance_prior(first, symbol) for symbol in first.analysis.nuisance}
        },
    }
