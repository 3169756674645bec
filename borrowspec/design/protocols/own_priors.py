"""A design prior that gives each arm or group a distribution of its own. They are independent."""

from collections.abc import Callable, Mapping
from math import prod

import numpy as np
from scipy.special import ndtr

from borrowspec.design.assurance import cut_mass_of
from borrowspec.design.beliefs import density_of, natural_values
from borrowspec.design.protocols.designs import simulated_instead
from borrowspec.design.protocols.questions import any_succeeds
from borrowspec.design.protocols.repetitions import JointDesign, SimulatedJointDesign
from borrowspec.design.protocols.truths import ProtocolTruths, Ranges, protocol_ranges
from borrowspec.design.simulated.design import RunningMean
from borrowspec.design.truths import TreatmentKey, check_nuisance, group_scale, nuisance_keys, truths_at
from borrowspec.errors import refusal
from borrowspec.expressions.arrays import Array
from borrowspec.inference.densities.density import Density
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.progress import steps
from borrowspec.quadrature.piecewise import PanelGrid
from borrowspec.quadrature.transforms import to_working
from borrowspec.results.design import DesignPriorResult
from borrowspec.results.simulated import standard_errors
from borrowspec.spec.plan import TruthPrior

_REACH, _PANEL = 6.3, 1.0
"""In normal scores: each tail beyond the first has a probability of 1.5e-10."""
_TOLERANCE = 1e-10
_ROW = np.zeros(1, np.intp)


class _Marginal:
    """One key's prior, without the part that lies outside a range."""

    def __init__(self, density: Density, low: float, high: float) -> None:
        self.density, self.ends = density, (low, high)
        first, last = (to_working(density.scale, np.array([end])) for end in self.ends)
        below = density.tail(_ROW, first).value - density.mass_at(_ROW, first) if np.isfinite(first) else 0.0
        above = density.tail(_ROW, last, upper=True).value if np.isfinite(last) else 0.0
        self._below = float(np.sum(below))
        self.kept = max(1 - self._below - float(np.sum(above)), 0.0)

    def quantiles(self, shares: Array) -> Array:
        """Those beyond the `_REACH` count as the last within it."""
        shares = self._below + self.kept * np.clip(shares, ndtr(-_REACH), ndtr(_REACH))
        points = self.density.quantile(np.zeros(len(shares), np.intp), shares)
        return np.asarray(np.clip(natural_values(self.density, points), *self.ends))

    def mean(self, masses: Callable[[Array], Array]) -> Array:
        """From the probabilities or densities (true values, outcomes), to the predictive ones."""

        def weighted(scores: Array) -> Array:
            return np.asarray(masses(self.quantiles(ndtr(scores))).T * np.exp(-(scores**2) / 2) / np.sqrt(2 * np.pi))

        total = np.zeros(())
        panels = PanelGrid.even(-_REACH, _REACH, _PANEL)
        # A density is in the units of the estimate, and the tolerance follows it.
        unit = masses(self.quantiles(np.array([0.5]))).max()
        for index in range(len(panels.lows)):
            grid = panels[np.array([index])].refined(weighted, _TOLERANCE * unit, interpolating=False)
            total = total + weighted(grid.nodes) @ grid.weights
        return total


class OwnPriors:
    """Some substudies may then be null while others are not, so only the assurance is given."""

    def __init__(self, trial: ProtocolTrial, priors: Mapping[str, TruthPrior]) -> None:
        self.trial = trial
        self.at = next(iter(priors.values())).at
        scale, nuisance = group_scale(trial.first), nuisance_keys(trial.first)
        self.marginals = {}
        for key, prior in priors.items():
            low, high = (-np.inf, np.inf) if key in nuisance else (float(scale.lower), float(scale.upper))
            self.marginals[key] = _Marginal(density_of(prior, trial.first), low, high)
        self.cut_mass = cut_mass_of(prod(marginal.kept for marginal in self.marginals.values()), self.at)

    def _truths(self, shares: Mapping[str, Array]) -> ProtocolTruths:
        """At these quantiles of each key's prior."""
        values = {key: marginal.quantiles(shares[key]) for key, marginal in self.marginals.items()}
        substudies = {}
        for name, own in self.trial.substudies.items():
            if self.trial.protocol.has_control:
                truths = TreatmentKey(own).truths(values[name], values["control"])
            else:
                truths = truths_at(own, values[name])
            substudies[name] = truths.with_nuisance({key: values[key] for key in nuisance_keys(own)})
            check_nuisance(own, substudies[name].nuisance, self.at)
        return ProtocolTruths(substudies)

    def _simulated(self, design: SimulatedJointDesign) -> DesignPriorResult:
        successes = RunningMean()
        for batch in steps("Simulated trials", design.batches):
            uniforms = {
                key: np.ravel(np.vstack([draws.uniforms(f"truth {key}") for draws in batch])) for key in self.marginals
            }
            (trials,) = design.simulate(batch, [self._truths(uniforms)])
            successes.add(any_succeeds(trials))
        assurance = successes.simulated
        return DesignPriorResult(assurance, self.cut_mass, standard_error=standard_errors({"assurance": assurance}))

    def result(self, design_for: Callable[[Ranges], JointDesign]) -> DesignPriorResult:
        design = design_for(protocol_ranges([self._truths(dict.fromkeys(self.marginals, np.array([0.0, 1.0])))]))
        assurance = design.success_if_independent(lambda key, masses: self.marginals[key].mean(masses))
        if assurance is not None:
            return DesignPriorResult(assurance, self.cut_mass)
        simulated = simulated_instead(design)
        if simulated is None:
            fault = "this design cannot be averaged over a prior for each group"
            raise refusal(self.at, f"{fault}; key the design prior by '{self.trial.first.analysis.parameter.name}'")
        return self._simulated(simulated)
