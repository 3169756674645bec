"""The predictive probability of success of one arm with an unknown sd, from evenly spread completions of its trial."""

import numpy as np
from scipy import special

from borrowspec.audit.direct.integration.effort import Absent, Unchecked
from borrowspec.audit.direct.integration.formulas import Values
from borrowspec.audit.direct.integration.spans import Array
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.numbers import RecomputedNumber
from borrowspec.audit.direct.samples.grids import (
    FEWEST,
    GivenSdPriors,
    check_reach,
    log_spread_likelihood,
    nuisance_of,
    sd_nodes,
    sobol_columns,
)
from borrowspec.audit.direct.samples.verdicts import ArmSamples, one_arm_verdicts, posterior_rules
from borrowspec.expressions.symbols import ESTIMATE, N
from borrowspec.likelihoods.sample_sd import SAMPLE_SD

_COMPLETIONS = 2**18
_PLAY = 1.5e-3
_CUTS = np.linspace(-6, 6, 61)
"""In standard errors from the sample mean: where the posterior's panels end, so that its nodes lie close."""


def _drawn(values: Array, masses: Array, uniforms: Array) -> Array:
    order = np.argsort(values)
    shares = np.cumsum(masses[order])
    return np.asarray(values[order][np.searchsorted(shares, uniforms * shares[-1])])


def _truths(trial: DirectTrial, seen: ArmSamples, uniforms: Array) -> tuple[Array, Array]:
    """A true mean and a true sd from the posterior, for each column of two rows of uniform numbers."""
    nodes = sd_nodes(trial, 0, float(seen.sds[0]), seen.sds, seen.n - 1)
    priors, sds = GivenSdPriors(trial, 0, nodes, seen.n), nodes.sds(trial, 0)
    logs = nodes.log_masses + log_spread_likelihood(seen.sds, seen.n, sds)[0]
    posteriors = []
    for node, error in enumerate(priors.errors):
        values, log_masses = priors.masses(node, seen.means, seen.means + error * _CUTS)
        masses, log_total = priors.updated(node, seen.means, values, log_masses)
        posteriors.append((values, masses[0]))
        logs[node] += log_total[0]
    weights = special.softmax(logs)
    check_reach(weights @ nodes.is_outermost)
    chosen = _drawn(np.arange(len(sds)), weights, uniforms[0])
    means = np.zeros(len(chosen))
    for node, (values, masses) in enumerate(posteriors):
        means[chosen == node] = _drawn(values, masses, uniforms[1, chosen == node])
    return means, sds[chosen]


def sample_predictive_success(trial: DirectTrial, data: Values) -> RecomputedNumber:
    """From the data so far. Raises Absent without criteria, or beyond the plan."""
    sampling = trial.analysis.arms[0].sampling
    n, planned = round(float(data[N])), round(trial.value(sampling.planned[N]))
    if n > planned or planned < 2 or not trial.analysis.success:
        raise Absent
    if n < FEWEST or n == planned:
        raise Unchecked(f"with an unknown sd, the audit's forecast needs {FEWEST} patients so far, and some to come")
    seen = ArmSamples(n, np.array([data[ESTIMATE]], float), np.array([data[SAMPLE_SD]], float))
    uniforms = sobol_columns(4, _COMPLETIONS)
    means, sds = _truths(trial, seen, uniforms[:2])

    rest = planned - n
    gaps = means + sds * special.ndtri(uniforms[2]) / np.sqrt(rest) - seen.means
    squares = (n - 1) * seen.sds**2 + n * rest / planned * gaps**2
    if rest > 1:
        squares += sds**2 * special.chdtri(rest - 1, uniforms[3])
    final = ArmSamples(planned, seen.means + gaps * rest / planned, np.sqrt(squares / (planned - 1)))
    rules = posterior_rules(trial, trial.analysis.success)
    verdicts = one_arm_verdicts(trial, rules, final, {nuisance_of(trial, 0).name: float(seen.sds[0])})
    return RecomputedNumber(float(np.mean(np.all(verdicts, 0))), 1, play=_PLAY, is_simulated=True)
