"""An arm's posterior on a grid of the unknown sd and of its own mean, for the samples that one truth can give."""

from dataclasses import dataclass

import numpy as np
import sympy as sp
from scipy.special import softmax

from borrowspec.audit.direct.integration.effort import Unchecked
from borrowspec.audit.direct.integration.formulas import value_of
from borrowspec.audit.direct.integration.panels import nodes_of
from borrowspec.audit.direct.integration.spans import POSITIVE, Array, Points
from borrowspec.audit.direct.integration.tables import PointMass
from borrowspec.audit.direct.model.mixtures import nodes_cut_at
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.expressions.symbols import ESTIMATE, SE, N
from borrowspec.likelihoods.normal_sample import TRUE_SD
from borrowspec.spec.nuisance import with_known_nuisance

_LOGS = np.linspace(-40, 40, 8001)
"""Where the log of a nuisance parameter is looked for, around that of its true value."""
_AROUND_PEAK = np.array([-7.0, -3.5, 0, 3.5, 7])
_IN_CONFLICT = 4
"""By this factor a conflict with the prior may raise the sd that the data suggest."""
_PANEL_OF_SD, _MOST_PANELS = 3.0, 40
"""In posterior sds of the log of the sd."""
_ORDER, _MOST_CUTS = 6, 150
_MOST_OUTERMOST = 2e-5
FEWEST = 4
"""With fewer patients in an arm, the sample sds range too widely for these grids."""


def sobol_columns(rows: int, count: int) -> Array:
    """Evenly spread uniform numbers strictly between 0 and 1, the same on every run."""
    # Loading this takes longer than many a whole audit.
    from scipy.stats import qmc

    return np.asarray(qmc.Sobol(rows, seed=1).random(count).T + 2.0**-31)


def sd_formula(trial: DirectTrial, arm: int) -> sp.Expr:
    return trial.analysis.arms[arm].sampling.settings[TRUE_SD.symbol]


def nuisance_of(trial: DirectTrial, arm: int) -> sp.Symbol:
    """The one hyperparameter in an arm's sd. Raises Unchecked if the arm has any other that is not its own."""
    symbols = sd_formula(trial, arm).free_symbols - trial.constants.keys()
    read = trial.reader.of_arm(trial.analysis.arms[arm])
    for term in (*read.prior, *(term for terms in read.hyperpriors.values() for term in terms)):
        symbols |= term.symbols & read.graph.shared.keys()
    if len(symbols) != 1 or not all(read.graph.shared[symbol].symbols <= trial.constants.keys() for symbol in symbols):
        raise Unchecked("the audit's design takes one nuisance parameter for each arm")
    return symbols.pop()


@dataclass(frozen=True)
class SdNodes:
    """Values of a nuisance parameter, with their log masses under its prior."""

    symbol: sp.Symbol
    values: Array
    log_masses: Array
    is_outermost: Array
    """Whether each lies next to an end of the range that was chosen, beyond which the prior goes on."""

    def sds(self, trial: DirectTrial, arm: int) -> Array:
        return _sds_at(trial, arm, self.symbol, self.values)

    def weights(self, log_joints: Array) -> Array:
        """Each trial's posterior, from the logs of prior times likelihood as (trials, nodes)."""
        weights = softmax(log_joints, 1)
        check_reach(weights @ self.is_outermost)
        return weights


def _sds_at(trial: DirectTrial, arm: int, symbol: sp.Symbol, values: Array) -> Array:
    return np.asarray(value_of(sd_formula(trial, arm), {**trial.constants, symbol: values}))


def check_reach(outermost: Array) -> None:
    """From each trial's posterior weight on the outermost nodes. Raises Unchecked if they do not reach far enough."""
    if not np.mean(outermost) < _MOST_OUTERMOST:
        raise Unchecked("the posterior of the sd reaches beyond the audit's grid")


def sd_nodes(trial: DirectTrial, arm: int, truth: float, sample_sds: Array, freedom: int) -> SdNodes:
    """They hold the posterior after any of these sample sds of one arm, if its sd has so many degrees of freedom.

    `truth` is any plausible value of the parameter, around which they are looked for.
    """
    symbol = nuisance_of(trial, arm)
    if truth <= 0:
        raise Unchecked("the audit's design takes only positive nuisance parameters")
    spread = 1 / np.sqrt(2 * freedom)
    low = np.log(sample_sds.min()) - min(6 * spread, 2)
    high = np.log(_IN_CONFLICT * sample_sds.max()) + max(6 * spread, 12 / freedom)
    logs = np.log(truth) + _LOGS
    log_sds = np.log(_sds_at(trial, arm, symbol, np.exp(logs)))
    logs = logs[(low <= log_sds) & (log_sds <= high)]
    count = min(int((high - low) / (_PANEL_OF_SD * spread)) + 1, 10 * _MOST_PANELS)
    edges = np.linspace(logs[0], logs[-1], max(count, min(int(2 * (high - low)), _MOST_PANELS)) + 1)

    values, log_masses = [], []
    graph = trial.reader.of_arm(trial.analysis.arms[arm]).graph
    for log_weight, part in trial.reader.given(graph.shared[symbol], trial.constants):
        if isinstance(part, PointMass):
            values.append(np.array([part.value]))
            log_masses.append(np.array([log_weight]))
            continue
        cuts = [np.log(np.maximum([part.span.lower, part.span.upper], 0))]
        for centre, width in part.peaks_in(POSITIVE):
            if width < spread:
                cuts.append(centre + width * _AROUND_PEAK)
        inner = np.clip(np.concatenate([edges, *cuts]), *np.clip(cuts[0], edges[0], edges[-1]))
        nodes, weights = nodes_of(np.unique(inner), _ORDER)
        values.append(np.exp(nodes))
        log_masses.append(log_weight + part.log_density(Points(values[-1])) + nodes + np.log(weights))
    all_values = np.concatenate(values)
    distances = np.abs(np.log(all_values)[:, None] - edges[[0, -1]]).min(1)
    return SdNodes(symbol, all_values, np.concatenate(log_masses), distances < np.diff(edges)[0] / 4)


def log_spread_likelihood(sample_sds: Array, n: int, sds: Array) -> Array:
    """As (samples, sds): all of the likelihood but for the kernel of the mean, up to a factor free of the sd."""
    return np.asarray(-n * np.log(sds) - (n - 1) / 2 * (sample_sds[:, None] / sds) ** 2)


class GivenSdPriors:
    """An arm's prior at each node of its nuisance parameter, as masses that a likelihood can be summed against."""

    def __init__(self, trial: DirectTrial, arm: int, nodes: SdNodes, n: int) -> None:
        known = with_known_nuisance(trial.analysis, dict.fromkeys(trial.analysis.nuisance, 1.0))
        self.arm, self.nodes, self.effort, self.n = arm, nodes, trial.effort, n
        self.errors = nodes.sds(trial, arm) / np.sqrt(n)
        self._trials = [
            DirectTrial(known.with_constants({nodes.symbol.name: value}), trial.reader, trial.protective)
            for value in nodes.values.tolist()
        ]
        if self._trials[0].arms[arm].depends_on_data:
            raise Unchecked("with an unknown sd, the audit's design takes no prior that depends on the data")

    def masses(self, node: int, means: Array, bounds: Array) -> tuple[Array, Array]:
        """Values of the parameter with their log masses, fine enough near these sample means, and cut at the bounds.

        The prior may be improper or very wide, so it is tabulated under a wide likelihood, which is then divided out.
        """
        error = self.errors[node]
        low, high = means[0] - 7 * error, means[-1] + 7 * error
        middle, wide = (low + high) / 2, (high - low) / 2
        data = {ESTIMATE: np.float64(middle), SE: np.float64(wide), N: np.float64(self.n)}
        softened = self._trials[node].arms[self.arm].posterior(data).whole
        cuts = np.linspace(low, high, min(int((high - low) / (3 * error)), _MOST_CUTS) + 2)
        values, masses = nodes_cut_at(softened, np.append(cuts, bounds))
        return values, softened.log_mass + np.log(masses * wide) + ((values - middle) / wide) ** 2 / 2

    def updated(self, node: int, means: Array, values: Array, log_masses: Array) -> tuple[Array, Array]:
        """After each sample mean: the posterior masses (means, values), and the log of their total before scaling."""
        self.effort.spend(len(means) * len(values))
        logs = log_masses - ((means[:, None] - values) / self.errors[node]) ** 2 / 2
        highest = logs.max(1, keepdims=True)
        masses = np.exp(np.maximum(logs - highest, -100))
        totals = masses.sum(1, keepdims=True)
        return masses / totals, (highest + np.log(totals))[:, 0]
