"""The posterior of all the groups after one set of data: each group's own, and that of each shared hyperparameter."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np
import sympy as sp

from borrowspec.errors import AccuracyError, refusal
from borrowspec.expressions.arrays import Array, Values, log_total
from borrowspec.expressions.scales import IDENTITY, Scale
from borrowspec.expressions.symbols import is_datum
from borrowspec.graph.cases import symbols_of
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.arm_prior import ArmPrior
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.densities.atoms import Atom
from borrowspec.inference.densities.density import Density
from borrowspec.inference.densities.mixtures import mix
from borrowspec.inference.hyperparameters.nested import scale_of
from borrowspec.inference.protocols.groups.density import GroupDensity
from borrowspec.inference.protocols.groups.integral import LEAST_LOG_WEIGHT, SharedIntegral, Weighed
from borrowspec.inference.protocols.groups.lines import Lines
from borrowspec.inference.protocols.groups.marginal import LatticeDensity
from borrowspec.inference.protocols.groups.members import ObservedGroup
from borrowspec.inference.protocols.groups.normal_lines import NormalLines
from borrowspec.inference.protocols.groups.predictives import update_given
from borrowspec.inference.protocols.groups.together import TabulatedDensity, Together
from borrowspec.results.serialise import number

_NEGLIGIBLE = -32.0
"""The log share of a part that changes no probability."""


class GroupPosterior(ArmPosterior):
    """One group's posterior, given all the groups' data. A component's predictive is known only beside the others'."""

    def __init__(self, integral: SharedIntegral, together: Callable[[], Together], index: int) -> None:
        self._together = together
        self.integral, self.index, self.group = integral, index, integral.groups[index]
        self.prior, self.reduced, self.data = self.group.prior, self.group.arm.reduced, self.group.data
        self.log_likelihood, self.size = self.group.likelihood, 1
        self.everything = range(len(self.reduced.components))
        self._densities: dict[tuple[int, Weighed], Density] = {}

    @property
    def has_predictive(self) -> bool:
        return False

    def log_weight(self, components: Iterable[int]) -> Array:
        return np.minimum(log_total(self.integral.log_weights[None, self.index, list(components)]), 0)

    def log_predictive(self, components: Iterable[int] | None = None) -> Array:
        """Of all the data, given that this group is in one of these components."""
        chosen = list(self.everything if components is None else components)
        return np.asarray(self.integral.log_predictive + self.log_weight(chosen) - self.prior.log_weight(chosen))

    def _within(self, k: int, part: Weighed) -> Density:
        """Given the component, and one case of the hyperparameters that shape it."""
        group, nodes = self.group, part.table.nodes
        log_predictives = part.table.log_predictives[self.index, k]
        if log_predictives.size == 1:
            values = {**group.prior.values, **nodes.values}
            return update_given(group.arm, k, values, group.data, group.likelihood).density
        masses = part.masses_given(self.index, k)

        def density_from(lines: Lines) -> GroupDensity:
            density = GroupDensity(lines, self.integral.error, lambda: group.alone.component([k]))
            _ = density.panels
            return density

        quick = NormalLines(group, k, nodes, masses, log_predictives)
        if quick.has_kernel:
            with suppress(AccuracyError):
                return density_from(quick)
        return density_from(Lines(group, k, nodes, masses, log_predictives))

    def component(self, components: Iterable[int]) -> Density:
        """Raises AccuracyError if they are all but ruled out."""
        cases = {
            (k, part): float(part.log_weights[self.index, k])
            for k in components
            for block, parts in zip(self.integral.blocks, self.integral.parts, strict=True)
            if k in block.shapes
            for part in parts
        }
        top = max(cases.values())
        is_shaped = any(part.table.block.symbols for _, part in cases)
        if top == -np.inf and len(cases) == 1 and not is_shaped:
            return self._within(*next(iter(cases)))
        if top == -np.inf or (top < LEAST_LOG_WEIGHT - _NEGLIGIBLE and is_shaped):
            raise AccuracyError("the data all but rule this component out, so its posterior is not worked out")
        kept = {case: log for case, log in cases.items() if log > top + _NEGLIGIBLE}
        together = self._together()
        tables = [together.tables.get((self.index, *case)) for case in kept]
        if not all(tables):
            return self._in_full(kept)
        masses, errors = zip(*filter(None, tables), strict=True)
        weights = np.exp(np.array(list(kept.values())) - top)
        table = weights @ np.array(masses) / weights.sum(), max(errors)
        return TabulatedDensity(together.axis, table, together.scale, lambda: self._in_full(kept))

    def _in_full(self, log_weights: Mapping[tuple[int, Weighed], float]) -> Density:
        for case in log_weights.keys() - self._densities.keys():
            self._densities[case] = self._within(*case)
        return mix([self._densities[case] for case in log_weights], list(log_weights.values()), 1)

    @cached_property
    def density(self) -> Density:
        return self.component(self.everything)

    def log_density(self, rows: Array, z: Array) -> Array:
        return self.density.log_density(rows, z).value


def _check_prior(arm: ArmModel) -> None:
    reduced = arm.reduced
    in_hyperpriors = set().union(*map(symbols_of, reduced.hyperpriors.values()))
    if any(map(is_datum, in_hyperpriors)):
        raise refusal(reduced.arm.prior.at, "the groups share each hyperparameter, so its prior cannot use their data")
    if arm.is_improper:
        raise refusal(reduced.arm.prior.at, "an improper prior cannot have hyperparameters that groups share")


class GroupsPosterior:
    """`groups` are their posteriors, by name. Groups with the same prior and the same data have the same object."""

    def __init__(self, arms: Mapping[str, ArmModel], data: Mapping[str, Values]) -> None:
        self._arms, self._data = arms, data
        first = next(iter(arms.values()))
        self._reduced = first.reduced
        self._is_random = not self._reduced.used_symbols.isdisjoint(self._reduced.hyperpriors)
        if self._is_random:
            _check_prior(first)
        self.estimated = self._estimated(first)
        """The hyperparameters under `maximize`."""
        self.observed = dict(zip(arms, self._observed(self.estimated), strict=True))
        self.integral = SharedIntegral(list(self.observed.values())) if self._is_random else None
        self.groups: dict[str, ArmPosterior] = {}
        first_of_kind: dict[ObservedGroup, str] = {}
        for index, (name, group) in enumerate(self.observed.items()):
            if first_of_kind.setdefault(group, name) == name:
                self.groups[name] = (
                    GroupPosterior(self.integral, lambda: self._together, index) if self.integral else group.alone
                )
            else:
                self.groups[name] = self.groups[first_of_kind[group]]

    @cached_property
    def _together(self) -> Together:
        assert self.integral is not None
        return Together(self.integral)

    def _observed(self, estimated: Values) -> list[ObservedGroup]:
        """Groups with the same prior and the same data are one object."""
        distinct: dict[Hashable, ObservedGroup] = {}
        groups = [ObservedGroup.of(arm, self._data[name], estimated) for name, arm in self._arms.items()]
        return [distinct.setdefault((group.data_key, group.prior_key), group) for group in groups]

    def alone(self, name: str) -> ArmPosterior:
        """A group's posterior without the others' data, which then play no part in any estimate either."""
        group = self.observed[name]
        return group.arm.posterior(group.data) if self.estimated else group.alone

    def _estimated(self, first: ArmModel) -> Values:
        """Empirical Bayes: the values at which the predictive of all the groups' data is highest."""
        if not self._reduced.maximised:
            return {}
        if self._is_random and len(self._reduced.maximised) > 1:
            message = "with groups, only one hyperparameter can be under 'maximize' if any other has a prior"
            raise refusal(self._reduced.arm.prior.at, message)

        def log_terms(rows: Array, point: Values) -> Array:
            if self._is_random:
                each = [{symbol: values[i] for symbol, values in point.items()} for i in range(len(rows))]
                return np.array([[SharedIntegral(self._observed(values)).log_predictive] for values in each])
            total = np.zeros(len(rows))
            for name, arm in self._arms.items():
                data = arm.with_statistics({**self._data[name], **arm.settings})
                prior = ArmPrior(arm.reduced, {**arm.constants, **data, **point}, len(rows), arm.evaluator)
                total += ArmPosterior(prior, arm.log_likelihood(data, len(rows)), data).log_predictive()
            return total[:, None]

        return {symbol: value[0] for symbol, value in first.best_values(log_terms, 1).items()}

    @property
    def log_predictive(self) -> float | None:
        """Of all the data; None under an improper prior."""
        if self.integral:
            return self.integral.log_predictive
        return number(sum(group.log_predictive() for group in self.groups.values()))

    @property
    def hyperparameters(self) -> Sequence[sp.Symbol]:
        """Those that the prior uses."""
        return [symbol for symbol in self._reduced.arm.hyperparameters if symbol in self._reduced.used_symbols]

    def hyperparameter(self, symbol: sp.Symbol) -> Density:
        """Its posterior, whichever components the groups are in."""
        if symbol in self.estimated:
            return Atom(IDENTITY, self.estimated[symbol], 1)
        assert self.integral is not None
        distributions = [part.distribution for part in self._reduced.hyperpriors[symbol]]
        scale = scale_of(distributions, self.integral.groups[0].prior.values)
        (parts,) = (parts for parts in self.integral.parts if symbol in parts[0].table.block.symbols)
        parts = [part for part in parts if part.log_weight > -np.inf]
        densities = [_marginal(part, symbol, scale, self.integral.error) for part in parts]
        return mix(densities, [part.log_weight for part in parts], 1)


def _marginal(part: Weighed, symbol: sp.Symbol, scale: Scale, inherited: float) -> Density:
    nodes = part.table.nodes
    symbols = [each for each, _ in nodes.case.variables]
    if symbol not in symbols:
        return Atom(scale, nodes.values[symbol], 1)
    index = symbols.index(symbol)
    if symbol in nodes.case.relative or sp.Tuple(*nodes.case.variables[index][1].support).has(*symbols):
        raise AccuracyError(
            f"the nodes of '{symbol}' move with another hyperparameter, so they do not give its posterior"
        )
    masses = np.moveaxis(np.exp(part.log_masses - part.log_weight), index, 0).reshape(nodes.shape[index], -1).sum(1)
    return LatticeDensity(nodes.axes[index], masses, replace(nodes.priors[index].transform, scale=scale), inherited)
