"""Counts with an uncertain dispersion: drawn as gamma mixtures of Poisson counts, and judged on cells of both."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import sympy as sp
from scipy.special import gammaln, softmax

from borrowspec.audit.direct.design.simulation.cells import CellPosteriors, Cells, posterior_cells, prior_cells
from borrowspec.audit.direct.design.simulation.characteristics import SimulatedCharacteristics, Truth
from borrowspec.audit.direct.design.simulation.course import SEED, AtEnd, Endings, endings_of, meets
from borrowspec.audit.direct.design.simulation.posteriors import prior_of
from borrowspec.audit.direct.integration.effort import Absent, Unchecked
from borrowspec.audit.direct.integration.formulas import Values, value_of
from borrowspec.audit.direct.integration.spans import LINE, POSITIVE, Array
from borrowspec.audit.direct.model.arms import DirectArm
from borrowspec.audit.direct.model.looks import DirectLook
from borrowspec.audit.direct.model.priors.terms import symbols_of_terms
from borrowspec.audit.direct.results.numbers import RecomputedPart
from borrowspec.expressions.symbols import N, named
from borrowspec.likelihoods.negative_binomial import DISPERSION, FOLLOW_UP
from borrowspec.spec.plan import TruthPrior

TRIALS = 10_000
_SURVEY_CELLS, _CELLS = 300, 40
"""Of the dispersion: across its prior, and then where the posteriors lie."""
_NEGLIGIBLE = 1e-5
_MOST_TOTALS, _MOST_PATIENTS = 1000, 2000
_WORK_OF_TRIAL = 200


def _setting(arm: DirectArm, key: sp.Symbol, nuisance: Values) -> Array:
    return value_of(arm.arm.sampling.settings[key], {**arm.constants, **nuisance})


@dataclass(frozen=True)
class ArmCounts:
    """One arm's counts, as (trials, patients). Dispersions are a flat array of values."""

    arm: DirectArm
    counts: Array

    def of_rate(self, totals: Array, dispersions: Array, rates: Array) -> Array:
        """The part of the log likelihood that holds the rate. The arguments broadcast."""
        means = rates * _setting(self.arm, FOLLOW_UP.symbol, {})
        with_events = np.where(totals > 0, totals * np.log(means), 0)
        return with_events - (totals + self.counts.shape[1] / dispersions) * np.log1p(dispersions * means)

    def of_spread(self, dispersions: Array) -> Array:
        """As (trials, dispersions): the rest, but for a constant."""
        values = np.arange(self.counts.max(initial=0) + 1)[:, None]
        terms = gammaln(values + 1 / dispersions) - gammaln(1 / dispersions) + values * np.log(dispersions)
        frequencies = np.array([np.bincount(of_trial, minlength=len(values)) for of_trial in self.counts])
        return frequencies @ terms

    def estimates(self, totals: Array) -> Array:
        return (totals + 0.5) / (self.counts.shape[1] * _setting(self.arm, FOLLOW_UP.symbol, {}))

    def given(self, dispersions: Array) -> tuple[Cells, Array]:
        """The rate's posteriors as (dispersions, totals, cells), and the position of each trial's total."""
        distinct, total_of = np.unique(self.counts.sum(1), return_inverse=True)
        if len(distinct) > _MOST_TOTALS:
            raise Unchecked("the simulated trials have too many different totals for the audit's grid")
        dispersion, totals = (part.ravel() for part in np.meshgrid(dispersions, distinct, indexing="ij"))

        def log_likelihoods(rows: Array, log_rates: Array) -> Array:
            return self.of_rate(totals[rows, None], dispersion[rows, None], np.exp(log_rates))

        widths = np.sqrt(1 / (totals + 0.5) + dispersion / self.counts.shape[1])
        cells = posterior_cells(prior_of(self.arm), POSITIVE, log_likelihoods, np.log(self.estimates(totals)), widths)
        shape = (len(dispersions), len(distinct))
        return replace(cells, masses=cells.masses.reshape(*shape, -1), log_sums=cells.log_sums.reshape(shape)), total_of

    def updated(self, dispersions: Array) -> tuple[tuple[Cells, Array], Array]:
        """`given`, and the log density of the counts as (trials, dispersions)."""
        cells, total_of = self.given(dispersions)
        return (cells, total_of), self.of_spread(dispersions) + cells.log_sums.T[total_of]


def require_plain(arm: ArmCounts) -> None:
    is_plain = len(arm.arm.nuisance) <= 1 and symbols_of_terms(arm.arm.terms).isdisjoint(arm.arm.nuisance)
    if not (is_plain and arm.counts.shape[1]):
        raise Unchecked("the audit's second simulation needs patients, and priors free of the dispersion")


def drawn_counts(random: np.random.Generator, arm: DirectArm, rate: Array, nuisance: Values, trials: int) -> Array:
    """As (trials, patients)."""
    dispersion = _setting(arm, DISPERSION.symbol, nuisance)
    frailties = random.gamma(1 / dispersion, dispersion, (trials, round(float(arm.planned[N]))))
    return random.poisson(frailties * rate * _setting(arm, FOLLOW_UP.symbol, {}))


def dispersion_cells(arms: Sequence[ArmCounts]) -> tuple[list[Array], Array]:
    """For arms that share it: each one's dispersion in some cells, and the cells' log prior masses."""
    first = arms[0].arm
    if not first.nuisance:
        return [np.atleast_1d(_setting(first, DISPERSION.symbol, {}))], np.zeros(1)
    (symbol,) = first.nuisance
    try:
        prior = first.plain(first.graph.shared[symbol]).whole
    except Absent:
        raise Unchecked("the audit's second simulation needs a proper prior of the dispersion") from None
    values, _ = prior.nodes(_NEGLIGIBLE**2)
    span = POSITIVE if values.min() > 0 else LINE
    coordinates, _ = prior.on_scale(span, _NEGLIGIBLE**2)

    def at(edges: Array) -> tuple[Cells, list[Array]]:
        cells = prior_cells(prior, span, edges)
        return cells, [_setting(arm.arm, DISPERSION.symbol, {symbol: span.at(cells.middles).x}) for arm in arms]

    wide, dispersions = at(np.linspace(coordinates.min() - 1, coordinates.max() + 1, _SURVEY_CELLS + 1))
    logs = np.log(wide.masses)
    for arm, of_arm in zip(arms, dispersions, strict=True):
        totals = arm.counts.sum(1)[:, None]
        logs = logs + arm.of_spread(of_arm) + arm.of_rate(totals, of_arm, arm.estimates(totals))
    used = wide.middles[softmax(np.nan_to_num(logs, nan=-np.inf), 1).max(0) > _NEGLIGIBLE]
    step = wide.widths.max()
    cells, dispersions = at(np.linspace(used.min() - step, used.max() + step, _CELLS + 1))
    has_mass = cells.masses > 0
    return [of_arm[has_mass] for of_arm in dispersions], np.log(cells.masses[has_mass])


@dataclass(frozen=True)
class GivenDispersion:
    """The posteriors of some arms that share a dispersion: in each of its cells, and each trial's weights for those."""

    given: Sequence[tuple[Cells, Array]]
    weights: Array

    @staticmethod
    def of(arms: Sequence[ArmCounts]) -> "GivenDispersion":
        dispersions, logs = dispersion_cells(arms)
        given, log_evidences = zip(*map(ArmCounts.updated, arms, dispersions), strict=True)
        return GivenDispersion(given, softmax(logs + sum(log_evidences), 1))

    @property
    def rates(self) -> list[Cells]:
        """Each arm's own posterior after each trial."""
        rates = []
        for cells, total_of in self.given:
            pairs = zip(self.weights.T, cells.masses, strict=True)
            rates.append(replace(cells, masses=sum(weight[:, None] * masses[total_of] for weight, masses in pairs)))
        return rates

    def mean(self, values: Array) -> Array:
        """For two arms, of something that has a value for each pair of their cells."""
        (treatment, first), (control, second) = self.given
        pairs = zip(self.weights.T, treatment.masses, control.masses, strict=True)
        return sum(weight * (one @ values @ other.T)[first, second] for weight, one, other in pairs)


class CountCharacteristics(SimulatedCharacteristics):
    """Of one analysis of negative binomial arms."""

    def _posteriors(self, arms: Sequence[ArmCounts]) -> CellPosteriors:
        for arm in arms:
            require_plain(arm)
        common = self.scales.common
        effect = self.scales.effect if common else POSITIVE
        if len(arms) > 1 and arms[0].arm.nuisance and arms[0].arm.nuisance == arms[1].arm.nuisance:
            shared = GivenDispersion.of(arms)
            return CellPosteriors(shared.rates, POSITIVE, common, effect, shared.mean)
        return CellPosteriors([GivenDispersion.of([arm]).rates[0] for arm in arms], POSITIVE, common, effect)

    def _analysed(self, counts: Sequence[Array], look: DirectLook, statistic: AtEnd | None) -> Array:
        self.trial.effort.spend(_WORK_OF_TRIAL * TRIALS)
        sizes = [round(float(of_arm[N])) for of_arm in look.sizes]
        seen = zip(self.trial.arms, counts, sizes, strict=True)
        posteriors = self._posteriors([ArmCounts(arm, of_arm[:, :size]) for arm, of_arm, size in seen])
        success, futility = (meets(self.trial, rules, posteriors, TRIALS) for rules in (look.success, look.futility))
        values = statistic(posteriors) if statistic else np.zeros(TRIALS)
        return np.stack([success, futility & ~success, np.full(TRIALS, sum(sizes)), values])

    def endings(self, truth: Truth, statistic: AtEnd | None = None) -> Endings:
        if sum(arm.planned[N] for arm in self.trial.arms) > _MOST_PATIENTS:
            raise Unchecked(f"the audit's second simulation of counts has at most {_MOST_PATIENTS:,} patients")
        random = np.random.default_rng(SEED)
        nuisance = {named(name): np.float64(value) for name, value in truth.items()}
        counts = []
        for arm, rates in zip(self.trial.arms, self.true_values(truth) or [], strict=True):
            counts.append(drawn_counts(random, arm, rates[0], nuisance, TRIALS))
        return endings_of(np.stack([self._analysed(counts, look, statistic) for look in self.looks], 1))

    def _assurance(self, priors: Mapping[str, TruthPrior]) -> RecomputedPart:
        raise Unchecked("with an uncertain dispersion, the audit does not average over a design prior")
