"""How much the prior contributes: in each scenario, and across the outcomes that are plausible."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp

from borrowspec.analysis.hyperpriors import hyperprior
from borrowspec.analysis.link_weights import link_hyperparameters, link_results, linked_components
from borrowspec.analysis.outcome_sweep import OutcomeSweep, standard_error, with_role
from borrowspec.analysis.results import criteria_results, decision_of
from borrowspec.expressions.arrays import Array, Values
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.scales import IDENTITY
from borrowspec.expressions.symbols import ESTIMATE, EXPOSURE, N, positive
from borrowspec.graph.nodes import is_normal
from borrowspec.graph.reduction import ReducedArm
from borrowspec.inference.arms import ArmModel, ArmPosterior
from borrowspec.inference.comparator import Comparator
from borrowspec.inference.densities.density import Density
from borrowspec.inference.distribution import Distribution
from borrowspec.inference.trial import Posteriors, Trial
from borrowspec.likelihoods.logistic import CELLS
from borrowspec.results.diagnostics import Notes
from borrowspec.results.serialise import Json, number

SIZE, WITHOUT, WITH = positive("n"), positive(r"V_{\mathrm{without}}"), positive(r"V_{\mathrm{with}}")
GAIN = WITHOUT / WITH - 1
PATIENTS = SIZE * GAIN
"""From the posterior variances without and with borrowing, as the FDA's 2010 guidance on device trials has it."""

MEASURES = ("historical_weight", "spike_weight", "gain", "patients")
_OUTCOMES_BY_COST = (41, 33, 17, 9)
"""How many outcomes are affordable, by the dimension of the integral behind each."""


def _cost(derived: ReducedArm) -> int:
    """Each hyperparameter adds a dimension, as do a parameter without a conjugate rule and an intercept not normal."""
    dimensions = max(
        len(case.reduced[0].variables) + (derived.route(component) == "integral" and not case.reduced[0].variables)
        for component, own in zip(derived.components[:50], derived.cases, strict=False)
        for case in own
    )
    awkward = any(not is_normal(part.distribution, IDENTITY) for part in derived.intercept)
    return min(dimensions + len(derived.maximised) + awkward, len(_OUTCOMES_BY_COST) - 1)


def _size(data: Values) -> float:
    """Patients or exposure; NaN for an estimate whose standard error is all that is known."""
    sizes = [float(data[symbol]) for symbol in (N, EXPOSURE, *(cells[N] for cells in CELLS.values())) if symbol in data]
    return sum(sizes) if sizes else np.nan


def _kind(arm: ArmModel) -> list[str]:
    return [arm.sampling.key, *arm.sampling.covariates]


def _prior_of(arm: ArmModel) -> tuple[object, ...]:
    """All that defines it, for comparison."""
    derived = arm.derived
    used = set().union(*map(derived.symbols, derived.components))
    return (
        [(component.weight, component.distribution) for component in derived.components],
        {
            symbol: own
            for known in (derived.hyperpriors, arm.constants)
            for symbol, own in known.items()
            if symbol in used
        },
    )


def split(derived: ReducedArm) -> tuple[list[int], list[int]]:
    """The historical leaves, and the others."""
    historical = with_role(derived, "historical")
    return historical, [i for i in range(len(derived.components)) if i not in historical]


def _spikes(derived: ReducedArm) -> list[int]:
    """The leaves in which the current effect equals the historical one."""
    slabs = {
        component.at for component in derived.components if any(link.spike is not None for link in component.links)
    }
    return [
        i
        for i, component in enumerate(derived.components)
        if component.at in slabs and "spike" in component.path and not component.links
    ]


@dataclass(frozen=True, eq=False)
class Influence:
    trial: Trial
    comparator: Comparator | None

    @cached_property
    def compared(self) -> list[int]:
        """The arms to which the comparator gives another prior, under the same kind of likelihood."""
        pairs = enumerate(zip(self.trial.arms, self.comparator.trial.arms if self.comparator else [], strict=False))
        return [i for i, (a, b) in pairs if _kind(a) == _kind(b) and _prior_of(a) != _prior_of(b)]

    @cached_property
    def borrowers(self) -> list[int]:
        return [i for i, arm in enumerate(self.trial.derived) if with_role(arm, "historical") or i in self.compared]

    def _without(self, index: int, posterior: ArmPosterior) -> Density | None:
        """The comparator's posterior after the same data."""
        if self.comparator is None or index not in self.compared:
            return None
        other = self.comparator.trial.arms[index]
        if other.derived.arm is posterior.derived.arm and not other.derived.maximised:
            return posterior.component(with_role(posterior.derived, "protective"))
        data = posterior.data if other.planned.keys() <= posterior.data.keys() else {**other.planned, **posterior.data}
        return other.posterior(data, posterior.size).density

    def _measures(self, posterior: ArmPosterior, without: Density | None) -> dict[str, Array]:
        """NaN stands for what is not given."""
        historical, others = split(posterior.derived)
        spikes = _spikes(posterior.derived)
        mean, variance = posterior.density.moments
        plain_mean, plain_variance = (np.nan, np.nan) if without is None else without.moments
        values = {SIZE: np.float64(_size(posterior.data)), WITH: variance, WITHOUT: plain_variance}
        columns = {
            "historical_weight": np.exp(posterior.log_weight(historical)) if historical and others else np.nan,
            "spike_weight": np.exp(posterior.log_weight(spikes)) if spikes else np.nan,
            "estimate": mean,
            "estimate_without_borrowing": plain_mean,
            "variance": variance,
            "variance_without_borrowing": plain_variance,
            "gain": evaluate(GAIN, values),
            "patients": evaluate(PATIENTS, values),
        }
        return {name: np.broadcast_to(column, posterior.size) for name, column in columns.items()}

    def add_borrowing(self, result: Json, outcome: Posteriors, notes: Notes) -> None:
        """Gives a scenario's result, and with two arms each arm's, its `borrowing`."""
        owners = [result["arms"][arm.arm.name] if arm.arm.name else result for arm in self.trial.derived]
        for owner in (result, *owners):
            owner["borrowing"] = None
        with notes.optional("borrowing"):
            densities = [posterior.density for posterior in outcome.arms]
            for i in self.borrowers:
                posterior, arm = outcome.arms[i], self.trial.arms[i]
                without, medians = self._without(i, posterior), owners[i]["hyperparameters"]
                densities[i] = without or densities[i]
                at = {s: medians[s.name]["median"] for s in arm.derived.arm.hyperparameters if s.name in medians}
                owners[i]["borrowing"] = {
                    **{name: number(column) for name, column in self._measures(posterior, without).items()},
                    "links": link_results(arm, posterior.prior.values, at, standard_error(arm, posterior.data)),
                }
            if self.compared:
                result["borrowing"] = (result["borrowing"] or {}) | self._verdict(result, densities)

    def _verdict(self, result: Json, densities: list[Density]) -> Json:
        density = self.trial.combined(densities)
        criteria = criteria_results(self.trial.success, density)
        success = None if result["success"] is None else all(criterion["met"] for criterion in criteria)
        verdict = {
            "estimate": result["posterior"]["mean"],
            "estimate_without_borrowing": number(density.moments[0]),
            "criteria_without_borrowing": criteria,
            "success_without_borrowing": success,
        }
        if futility := criteria_results(self.trial.futility, density):
            verdict["futility_without_borrowing"] = futility
            verdict["decision_without_borrowing"] = decision_of(success, futility)
        return verdict

    def _across(self, outcomes: OutcomeSweep) -> Json:
        arm, index = outcomes.arm, outcomes.index
        compared = [self.comparator.trial.derived[index]] if self.comparator else []
        grid, step = outcomes.grid(_OUTCOMES_BY_COST[max(map(_cost, [arm.derived, *compared]))])
        values = np.union1d(grid, [own for own in (outcomes.agreement, outcomes.no_effect) if own is not None])
        posterior = arm.posterior(outcomes.data(values), len(values))
        columns = self._measures(posterior, self._without(index, posterior))
        # Under the normal approximation to counts, the predictive is that of their log odds ratio and not of them.
        predictive = arm.prior is not None and (bool(arm.derived.intercept) or not outcomes.is_logistic)
        logs = np.where(np.isin(values, grid), posterior.log_predictive() if predictive else 0.0, -np.inf)
        shares = np.exp(logs - logs.max()) / np.exp(logs - logs.max()).sum()
        return {
            "outcome": "estimate" if outcomes.symbol == ESTIMATE else "events",
            "control_events": outcomes.control_events if outcomes.is_logistic else None,
            "grid": {"from": float(grid[0]), "to": float(grid[-1]), "step": step},
            "agreement": outcomes.agreement,
            "no_effect": outcomes.no_effect,
            "weighting": "prior_predictive" if predictive else "equal",
            "outcomes": [
                {"outcome": float(value), "share": float(shares[i])}
                | {name: number(column[i]) for name, column in columns.items()}
                for i, value in enumerate(values)
            ],
            **{name: _extremes(values, shares, columns[name]) for name in MEASURES},
        }

    def _links(self, outcomes: OutcomeSweep) -> list[Json]:
        """Before the data: at the priors' medians, and at the outcome that history predicts."""
        arm, prior = outcomes.arm, outcomes.arm.prior
        if prior is None or not (components := linked_components(arm.derived)):
            return []
        symbols: set[sp.Symbol] = {
            symbol for component in components for symbol in link_hyperparameters(arm.derived, component)
        }
        medians = {symbol: number(Distribution(hyperprior(prior, symbol)).median()) for symbol in symbols}
        return link_results(arm, prior.values, medians, standard_error(arm, outcomes.data(outcomes.agreement)))

    def _arm(self, index: int, notes: Notes) -> Json:
        outcomes = OutcomeSweep(self.trial, index)
        result: Json = {"plausible": None, "links": []}
        if not outcomes.is_empty and outcomes.prior.is_improper:
            notes.add("improper_prior", kind="plausible")
        elif not outcomes.is_empty:
            with notes.optional("links"):
                result["links"] = self._links(outcomes)
            with notes.optional("plausible"):
                result["plausible"] = None if outcomes.arm.sampling.covariates else self._across(outcomes)
        return result

    def results(self, notes: Notes) -> Json | None:
        """The JSON under `influence`; None if nothing is known to borrow."""
        if not (arms := {self.trial.derived[i].arm.name: self._arm(i, notes) for i in self.borrowers}):
            return None
        description = self.comparator.description if self.comparator else None
        return {"comparator": description} | (arms.get("") or {"arms": arms})


def _extremes(outcomes: Array, shares: Array, column: Array) -> Json | None:
    if not np.isfinite(column).all():
        return None
    # Outcomes that tie, as those to either side of history do, must not be told apart by rounding.
    high, low = (np.argmax(np.isclose(column, end, rtol=1e-9, atol=1e-12)) for end in (column.max(), column.min()))
    return {
        "largest": float(column[high]),
        "largest_at": float(outcomes[high]),
        "smallest": float(column[low]),
        "smallest_at": float(outcomes[low]),
        "mean": float(shares @ column),
    }
