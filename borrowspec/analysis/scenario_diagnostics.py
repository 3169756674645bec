"""Warnings about one set of data. Each check yields the fields of its diagnostics, and none if all is well."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import sympy as sp

from borrowspec.analysis.conflict import tail_probabilities
from borrowspec.analysis.hyperpriors import hyperprior
from borrowspec.analysis.influence import split
from borrowspec.analysis.results import criteria_results
from borrowspec.analysis.summaries import summarise
from borrowspec.distributions.families import NORMAL
from borrowspec.expressions.compiler import evaluate_in_logs
from borrowspec.expressions.scales import LOG
from borrowspec.expressions.symbols import ESTIMATE, EVENTS, EXPOSURE, SE, N
from borrowspec.graph import mixture as formulas
from borrowspec.graph.nodes import Member, Weighted
from borrowspec.inference.arms import ArmPosterior
from borrowspec.inference.densities.density import Density
from borrowspec.inference.likelihoods import Sample
from borrowspec.inference.trial import Posteriors, Trial
from borrowspec.likelihoods.binomial import BINOMIAL
from borrowspec.likelihoods.logistic import CELLS
from borrowspec.likelihoods.normal import NORMAL_LIKELIHOOD
from borrowspec.quadrature.transforms import to_working
from borrowspec.results.diagnostics import BriefAnswer, DistributionLabel, Fields, Notes, StatedSize
from borrowspec.results.serialise import Json
from borrowspec.search.fragility import flipping_weight
from borrowspec.spec.plan import Scenario

TAIL, CONFLICT, FIT = 0.005, 0.01, 0.1
"""Predictive tail areas: of data that no component expects, of data at odds with history, and of data that fit."""
FAVOURED = 1.5
"""The least Bayes factor that counts as favouring one side."""
EDGE = 0.05
"""The share of a hyperprior that counts as an end of it."""
OVERSIZE = 1.5
"""The multiple of a planned size beyond which data are suspect."""
SPARSE, INTERCEPT_SD = 5, 10
_VAGUE = 25


def _tail(density: Density, sample: Sample) -> float:
    """The smaller predictive tail. Data that plainly fit are given a half without any integral."""
    hints, focus = density.hints, sample.focus
    if abs(hints.centre[0] - focus.centre[0]) < 0.5 * np.hypot(hints.width[0], focus.width[0]):
        return 0.5
    return min(tail_probabilities(density, sample).values())


@dataclass(frozen=True, eq=False)
class ArmCase:
    """One arm after one set of data, with its part of the JSON."""

    posterior: ArmPosterior
    result: Json

    @property
    def name(self) -> str:
        return self.posterior.derived.arm.name

    @cached_property
    def sample(self) -> Sample:
        """An exact logistic likelihood is replaced by its normal approximation."""
        log_likelihood = self.posterior.log_likelihood
        if isinstance(log_likelihood, Sample):
            return log_likelihood
        return Sample(
            NORMAL_LIKELIHOOD, {ESTIMATE: log_likelihood.focus.centre[0], SE: log_likelihood.focus.width[0]}, 1
        )

    @property
    def is_approximate(self) -> bool:
        return self.sample is not self.posterior.log_likelihood

    def tail(self, components: Sequence[int]) -> float:
        """The smaller prior predictive tail of the data, under those leaves."""
        known = {tuple(self.posterior.everything): self.result["conflict"]}
        known |= {
            own: self.result["components"][name]["conflict"] for name, own in self.posterior.derived.groups.items()
        }
        if tails := known.get(tuple(components)):
            return float(min(tails.values()))
        return (
            0.5
            if self.posterior.log_likelihood.is_empty
            else _tail(self.posterior.prior.component(components), self.sample)
        )

    @cached_property
    def history(self) -> list[int]:
        """The historical leaves, if they have any weight. An improper prior holds no history."""
        if self.posterior.prior.is_improper:
            return []
        components = split(self.posterior.derived)[0]
        return components if components and self.weight(components) > 0 else []

    @cached_property
    def history_tail(self) -> float:
        return self.tail(self.history) if self.history else 0.5

    def weight(self, components: Sequence[int]) -> float:
        """Before the data."""
        return float(np.exp(self.posterior.prior.log_weight(components)[0]))


@dataclass(frozen=True, eq=False)
class Case:
    trial: Trial
    scenario: Scenario
    outcome: Posteriors
    result: Json

    @cached_property
    def arms(self) -> list[ArmCase]:
        results = self.result.get("arms", {"": self.result})
        return [ArmCase(posterior, results[posterior.derived.arm.name]) for posterior in self.outcome.arms]


def tail_under_every_component(case: Case) -> Iterator[Fields]:
    for arm in case.arms:
        derived, sample, limit = arm.posterior.derived, arm.sample, TAIL
        if derived.depends_on_data or arm.posterior.prior.is_improper:
            continue
        if sample.likelihood is BINOMIAL and sample.data[EVENTS] in (0, sample.data[N]):
            # A flat prior expects these as much as any other outcome, however small their tail.
            limit = min(limit, 0.5 / (sample.data[N] + 1))
        names = dict.fromkeys(component.name for component in derived.components)
        groups = [derived.groups.get(name, arm.posterior.everything) for name in names]
        weighed = [components for components in groups if arm.weight(components) > 0]
        if (largest := max(map(arm.tail, weighed))) < limit:
            yield {
                "arm": arm.name,
                "tail": largest,
                "is_mixture": len(groups) > 1,
                "skips_weightless": len(weighed) < len(groups),
                "is_approximate": arm.is_approximate,
            }


def history_outweighs_data(case: Case) -> Iterator[Fields]:
    for arm in case.arms:
        posterior, others = arm.posterior, split(arm.posterior.derived)[1]
        if not (arm.history and others and arm.weight(others) > 0):
            continue
        weight = float(np.exp(posterior.log_weight(arm.history)[0]))
        logs = {
            formulas.PREDICTIVE: posterior.log_predictive(others),
            formulas.REST_PREDICTIVE: posterior.log_predictive(arm.history),
        }
        factor = float(np.exp(evaluate_in_logs(formulas.BAYES_FACTOR, logs)[0]))
        if weight > 0.5 and factor > FAVOURED:
            yield {
                "arm": arm.name,
                "prior_weight": arm.weight(arm.history),
                "posterior_weight": weight,
                "bayes_factor": factor,
            }


def _pressed(arm: ArmCase, symbol: sp.Symbol, median: float) -> Iterator[Fields]:
    prior, posterior = hyperprior(arm.posterior.prior, symbol), arm.posterior.hyperparameter(symbol)
    z, rows = np.atleast_1d(to_working(prior.scale, np.float64(median))), prior.rows
    if prior.scale == LOG and np.diff(prior.tail(rows, z + np.array([-_VAGUE, _VAGUE])).value)[0] < 0.5:
        # Nearly all of so vague a prior lies where no posterior goes, so any posterior is at one end of it.
        return
    below, above = prior.tail(rows, z).value[0], (prior.tail(rows, z, upper=True).value + prior.mass_at(rows, z))[0]
    end, before = ("lower", below) if below < above else ("upper", above)
    after = float(np.ravel(posterior.mass_at(rows, z))[0])
    if before < EDGE:
        yield {"kind": "tail", "arm": arm.name, "name": symbol.name, "end": end, "median": median, "prior_tail": before}
    elif after > 1 - EDGE and before < min(0.5, 1e-9 + np.ravel(prior.mass_at(rows, z))[0]) and prior.atoms[1].size > 2:
        yield {
            "kind": "value",
            "arm": arm.name,
            "name": symbol.name,
            "end": end,
            "value": median,
            "prior_probability": before,
            "posterior_probability": after,
        }


def hyperparameter_at_boundary(case: Case) -> Iterator[Fields]:
    for arm in case.arms:
        derived = arm.posterior.derived
        for symbol in derived.arm.hyperparameters:
            if (median := arm.result["hyperparameters"].get(symbol.name, {}).get("median")) is None:
                continue
            if symbol not in derived.maximised:
                yield from _pressed(arm, symbol, median)
                continue
            low, high = (case.trial.value(end) for end in derived.maximised[symbol])
            for end, bound in (("lower", low), ("upper", high)):
                if abs(median - bound) <= 1e-6 * min(high - low, abs(bound) or np.inf):
                    yield {"kind": "bound", "arm": arm.name, "name": symbol.name, "end": end, "bound": bound}


def arms_swapped(case: Case) -> Iterator[Fields]:
    arms, borrowing = case.arms, [arm for arm in case.arms if arm.history]
    if not borrowing or (tail := min(arm.history_tail for arm in borrowing)) >= CONFLICT:
        return
    sample = arms[0].sample
    if len(arms) == 2 and sample.likelihood is arms[1].sample.likelihood:
        swapped = [arm.sample for arm in reversed(arms)]
    elif len(arms) == 1 and sample.likelihood is NORMAL_LIKELIHOOD:
        swapped = [Sample(NORMAL_LIKELIHOOD, {**sample.data, ESTIMATE: -sample.data[ESTIMATE]}, 1)]
    else:
        return
    pairs = [
        (arm.posterior.prior.component(arm.history), own) for arm, own in zip(arms, swapped, strict=True) if arm.history
    ]
    if any(own.is_empty for _, own in pairs):
        return
    if (fit := min(min(tail_probabilities(*pair).values()) for pair in pairs)) > FIT:
        yield {
            "tail": tail,
            "swapped_tail": fit,
            "reverses_sign": len(arms) == 1,
            "is_approximate": arms[0].is_approximate,
        }


def _halves(arm: ArmCase) -> Sequence[tuple[str | None, Sequence[int]]]:
    """The parts of the prior whose weight is in question: history, or without that contrast each outer component."""
    if arm.history and len(arm.history) < len(arm.posterior.components):
        return [(None, arm.history)]
    outer = [(name, own) for name, own in arm.posterior.derived.groups.items() if "/" not in name]
    return outer[: 0 if len(outer) < 2 else 1 if len(outer) == 2 else 6]


def verdict_fragile(case: Case) -> Iterator[Fields]:
    for index, arm in enumerate(case.arms if case.result["success"] is not None else []):
        for subject, components in _halves(arm):
            if not 0 < arm.weight(components) < 1:
                continue
            if (weight := flipping_weight(case.trial, case.outcome, index, components)) is not None:
                yield {
                    "arm": arm.name,
                    "component": subject,
                    "success": case.result["success"],
                    "prior_weight": arm.weight(components),
                    "flipping_weight": weight,
                    "estimated": tuple(map(str, arm.posterior.derived.maximised)),
                }
                break


def _exact(case: Case) -> Json:
    """By the binomial likelihood, with a vague intercept, since the approximation takes none."""
    vague = Weighted(sp.S.One, Member(NORMAL, (sp.S.Zero, sp.Integer(INTERCEPT_SD) ** 2)))
    trial = Trial(case.trial.analysis, [replace(case.trial.derived[0], intercept=(vague,))])
    density = trial.outcome([case.outcome.arms[0].data]).density
    return {
        "posterior": summarise(density, trial.level, DistributionLabel("posterior"), Notes()),
        "criteria": criteria_results(trial.success, density),
    }


def _answer(result: Json) -> BriefAnswer:
    summary, criteria = result["posterior"], result["criteria"]
    return BriefAnswer(
        summary["mean"], summary["lower"], summary["upper"], criteria[0]["probability"] if criteria else None
    )


def sparse_cells(case: Case) -> Iterator[Fields]:
    """Also gives the result its `exact`."""
    derived, data = case.trial.derived[0], case.outcome.arms[0].data
    if derived.arm.sampling.key != "logistic" or derived.intercept:
        return
    least = min(min(data[cells[EVENTS]], data[cells[N]] - data[cells[EVENTS]]) for cells in CELLS.values())
    if least < SPARSE:
        case.result["exact"] = None
        exact = case.result["exact"] = _exact(case)
        success = case.trial.analysis.success
        yield {
            "smallest_cell": least,
            "event": success[0].event.text if success else None,
            "approximate": _answer(case.result),
            "exact": _answer(exact),
            "intercept_sd": INTERCEPT_SD,
        }


def _sizes(case: Case) -> Iterator[tuple[str, float, float]]:
    """The name of each arm whose data state a size, with that size and the planned one."""
    for arm, data in zip(case.trial.analysis.arms, case.scenario.stated, strict=True):
        names = {N: arm.name, EXPOSURE: arm.name} | {cells[N]: name for name, cells in CELLS.items()}
        for symbol, name in names.items():
            if symbol in data and symbol in arm.sampling.planned:
                yield name, case.trial.value(data[symbol]), case.trial.value(arm.sampling.planned[symbol])


def larger_than_planned(case: Case) -> Iterator[Fields]:
    sizes = list(_sizes(case))
    if not any(size > OVERSIZE * planned * (1 + 1e-12) for _, size, planned in sizes):
        return
    yield {"sizes": tuple(StatedSize(*size) for size in sizes), "limit": OVERSIZE}


CHECKS = (
    larger_than_planned,
    tail_under_every_component,
    history_outweighs_data,
    hyperparameter_at_boundary,
    arms_swapped,
    verdict_fragile,
    sparse_cells,
)
"""Each one's name is its code."""
