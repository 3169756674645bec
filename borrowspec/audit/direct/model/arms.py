"""One arm's prior and posterior, as sums over its cells."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property

import numpy as np
import sympy as sp
from scipy import optimize

from borrowspec.audit.direct.integration.effort import Absent, Effort, Exhausted, Unchecked
from borrowspec.audit.direct.integration.formulas import Array, Values, log_sum, value_of
from borrowspec.audit.direct.integration.ranges import LINE, Bump, Points
from borrowspec.audit.direct.integration.tables import Atom, Table, on_edges, tabulate
from borrowspec.audit.direct.model.cells import NO_EVIDENCE, Cell, Evidence, updated
from borrowspec.audit.direct.model.densities import SCALES, Observation, Shape
from borrowspec.audit.direct.model.laws import Law
from borrowspec.audit.direct.model.mixtures import Mixture, Part
from borrowspec.audit.direct.model.pieces import Piece, Reader
from borrowspec.audit.direct.model.regression import WithTable
from borrowspec.expressions.symbols import datum, is_datum
from borrowspec.graph.model import arm_graph
from borrowspec.spec.plan import Arm
from borrowspec.spec.tree import Prior

SIZES = {"normal": "se", "binomial": "n", "poisson": "exposure"}
OUTCOMES = {"normal": "estimate", "binomial": "events", "poisson": "events"}


class Fit:
    """Cells times a likelihood. `members` are the positions of some of the cells."""

    def __init__(self, cells: Sequence[Cell], evidence: Evidence, exact: bool = False) -> None:
        """Raises Absent for an improper prior without data, which is no distribution."""
        self.has_proper_prior = all(cell.shape.is_proper for cell in cells if isinstance(cell.piece.law, Law))
        if evidence.log_likelihood is NO_EVIDENCE.log_likelihood and not self.has_proper_prior:
            raise Absent
        self.updates = [updated(cell, evidence, exact) for cell in cells]
        self.cells, self.evidence, self.everything = [own.cell for own in self.updates], evidence, range(len(cells))

    def log_prior_weight(self, members: Iterable[int]) -> float:
        return float(log_sum(np.array([self.cells[i].log_weight for i in members])))

    def log_joint(self, members: Iterable[int]) -> float:
        return float(log_sum(np.array([self.cells[i].log_weight + self.updates[i].log_predictive for i in members])))

    def log_predictive(self, members: Sequence[int]) -> float:
        return self.log_joint(members) - self.log_prior_weight(members)

    def weight(self, members: Iterable[int]) -> float:
        return float(np.exp(self.log_joint(members) - self.log_joint(self.everything)))

    @property
    def log_weights(self) -> Array:
        """Of each cell, after the data."""
        logs = np.array([self.log_joint([i]) for i in self.everything])
        return np.maximum(logs - log_sum(logs), -1e300)

    def of(self, members: Sequence[int]) -> Mixture:
        """Without data the mass must come to one, which tells whether the grid has missed some."""
        if self.evidence.log_likelihood is NO_EVIDENCE.log_likelihood and abs(self.log_predictive(members)) > 1e-6:
            raise Unchecked("part of the prior lies beyond the audit's grid")
        return Mixture((self.cells[i].log_weight + log, part) for i in members for log, part in self.updates[i].parts)

    @cached_property
    def whole(self) -> Mixture:
        return self.of(self.everything)

    def users(self, symbol: sp.Symbol) -> list[int]:
        return [i for i, cell in enumerate(self.cells) if cell.uses(symbol)]

    def hyperparameter(self, symbol: sp.Symbol) -> Mixture:
        if any(symbol in cell.piece.hidden for cell in self.cells):
            raise Unchecked("the audit integrates a random mean out as it does a link, and keeps no posterior of it")
        if not (users := self.users(symbol)):
            return Mixture([(0.0, Atom(float(value_of(symbol, self.cells[0].fixed))))])
        return Mixture(pair for i in users for pair in self.updates[i].hyperparameter(symbol))


class DirectArm:
    def __init__(self, arm: Arm, constants: Values, reader: Reader, protective: bool = False) -> None:
        self.arm, self.constants, self.reader, self.effort = arm, constants, reader, reader.effort
        self.key, self.scale = arm.sampling.key, SCALES[arm.sampling.key]
        self.graph = arm_graph(arm)
        self.likelihood = arm.sampling.likelihood
        """That of an estimate of the parameter: for a regression, its approximation."""
        self.groups = arm.sampling.groups
        """The data as they are observed: one group, or a regression's two."""
        self.planned = {symbol: value_of(own, constants) for symbol, own in arm.sampling.planned.items()}
        self.maximised = {symbol: own.maximize for symbol, own in arm.hyperparameters.items() if own.maximize}
        self.hyperpriors, self.pieces = reader.of_arm(arm, self.scale)
        if protective:
            self.pieces = [piece for piece in self.pieces if piece.role == "protective"] or self.pieces
        self.moments = {s: reader.pieces(own.prior, self.scale, self.hyperpriors) for s, own in arm.moments.items()}

    @cached_property
    def named_components(self) -> dict[str, list[int]]:
        groups: dict[str, list[int]] = {}
        for i, piece in enumerate(self.pieces):
            for depth in range(len(piece.path)):
                groups.setdefault("/".join(piece.path[: depth + 1]), []).append(i)
        return groups

    @cached_property
    def depends_on_data(self) -> bool:
        pieces = [piece for own in (self.pieces, *self.hyperpriors.values(), *self.moments.values()) for piece in own]
        return bool(self.maximised) or any(is_datum(symbol) for piece in pieces for symbol in piece.symbols)

    @cached_property
    def historical(self) -> list[int]:
        return [i for i, piece in enumerate(self.pieces) if piece.role == "historical"]

    @cached_property
    def is_ordered(self) -> bool:
        """Whether a higher outcome always moves the whole posterior up.

        With a fixed prior it does, as each likelihood has a monotone likelihood ratio. Integrating out an intercept
        keeps that ratio monotone if the intercept's prior is log-concave, as a normal is.
        """
        if self.key != "logistic":
            return not self.depends_on_data
        intercept = self.arm.sampling.intercept
        laws = [piece.law for piece in self.reader.pieces(intercept)] if intercept else []
        return len(laws) == 1 and isinstance(laws[0], Law) and laws[0].normal_on == LINE and not self.maximised

    def _cells(self, pieces: Sequence[Piece], values: Values, bumps: Sequence[Bump] = ()) -> list[Cell]:
        return [Cell(piece, self.hyperpriors, values, self.scale, bumps, self.effort) for piece in pieces]

    def _with_moments(self, values: Values) -> Values:
        values = dict(values)
        for symbol, pieces in self.moments.items():
            if symbol in values:
                continue
            try:
                mean, variance = Fit(self._cells(pieces, values), NO_EVIDENCE).whole.moments
                values[symbol] = np.float64(mean if self.arm.moments[symbol].which == "mean" else np.sqrt(variance))
            except Exhausted:
                raise
            except Unchecked:
                # One that cannot be had stays absent, and whatever needs it is then not checked.
                continue
        self.effort.spend()
        return values

    @cached_property
    def values(self) -> Values:
        return self._with_moments(self.constants)

    @cached_property
    def _fixed_cells(self) -> list[Cell]:
        return self._cells(self.pieces, self.values)

    def cells(self, values: Values, bumps: Sequence[Bump]) -> list[Cell]:
        if not (self.depends_on_data or any(cell.has_location for cell in self._fixed_cells)):
            return self._fixed_cells
        return self._cells(self.pieces, self._with_moments({**self.values, **values}), bumps)

    @cached_property
    def prior(self) -> Fit:
        """Raises Absent if there is no prior distribution before the data."""
        if self.depends_on_data:
            raise Absent
        return Fit(self._fixed_cells, NO_EVIDENCE)

    def plain(self, prior: Prior) -> Fit:
        """Some other prior in the arm's constants."""
        return Fit(self._cells(self.reader.pieces(prior), self.values), NO_EVIDENCE)

    def prior_near(self, bumps: Sequence[Bump]) -> Fit:
        """The prior, on panels that also follow a likelihood."""
        if self.depends_on_data:
            raise Absent
        return Fit(self.cells({}, bumps), Evidence(NO_EVIDENCE.log_likelihood, bumps))

    def observations(self, data: Values) -> list[Observation]:
        """The data of each of `groups`."""
        return [Observation(group.likelihood, data[group.outcome], data[group.size]) for group in self.groups]

    def observation(self, data: Values) -> Observation | None:
        """None under the exact logistic likelihood."""
        if self.key != "logistic":
            return Observation(self.likelihood, *(value_of(datum(own[self.key]), data) for own in (OUTCOMES, SIZES)))
        if self.arm.sampling.intercept:
            return None
        a, b, c, d = (count for own in self.observations(data) for count in (own.outcome, own.size - own.outcome))
        return Observation(self.likelihood, np.log(a * d / (b * c)), np.sqrt(1 / a + 1 / b + 1 / c + 1 / d))

    def _evidence(self, data: Values) -> Evidence:
        sampling = self.arm.sampling
        if not sampling.covariates:
            own = self.observation(data)
            return Evidence(own.log_likelihood, own.bumps) if own else self._logistic(*self.observations(data))
        if not (isinstance(data, WithTable) and sampling.intercept):
            raise Unchecked("a model with covariates needs a table of patients")
        fit = self.reader.regression(data.patients, [sampling.intercept, *sampling.covariates.values()], self.values)
        return Evidence(fit.log_likelihood, [fit.bump], is_single=False)

    def posterior(self, data: Values, exact: bool = False) -> Fit:
        evidence = self._evidence(data)
        return Fit(self.cells({**data, **self._best(data, evidence)}, evidence.bumps), evidence, exact)

    def _logistic(self, treatment: Observation, control: Observation) -> Evidence:
        assert self.arm.sampling.intercept
        longest = self.effort(2.5, 2.0) * (treatment.bumps[0][1] if treatment.bumps else np.inf)
        parts = [
            (weight + log, part)
            for weight, own in self.reader.fixed(self.arm.sampling.intercept, self.values)
            for log, part in [self._intercept(own, control, longest)]
        ]
        after = Mixture(parts)
        alpha, masses = after.nodes(1e-60)

        def log_likelihood(points: Points) -> Array:
            self.effort.spend(len(points.x) * len(alpha))
            return after.log_mass + log_sum(np.log(masses) + treatment.on_working_scale(points.x[:, None] + alpha), -1)

        middle, spread = after.moments
        bumps = [(centre - middle, np.hypot(width, min(np.sqrt(spread), 3))) for centre, width in treatment.bumps]
        return Evidence(log_likelihood, bumps, is_single=False)

    def _intercept(self, prior: Shape | Atom, control: Observation, longest: float) -> tuple[float, Part]:
        """After the control arm, on panels short enough for the treatment arm's likelihood wherever it lies."""
        if isinstance(prior, Atom):
            return float(control.on_working_scale(prior.value)), prior
        span = prior.span

        def log_density(points: Points) -> Array:
            return prior.log_density(points) + control.on_working_scale(points.x)

        bumps = [*prior.bumps_in(span), *(span.carried(bump, self.scale) for bump in control.bumps)]
        table: Table = tabulate(log_density, span, bumps, self.effort)
        counts = np.clip(np.ceil(np.diff(table.breaks.x) / longest), 1, 12).astype(int)
        panels = zip(table.edges[:-1], table.edges[1:], counts, strict=True)
        edges = np.unique(np.concatenate([np.linspace(low, high, count + 1) for low, high, count in panels]))
        table = on_edges(log_density, span, edges, self.effort(8, 10))
        return table.log_mass, table

    def _best(self, data: Values, evidence: Evidence) -> Values:
        """Empirical Bayes: a scan of the bounds, then a search around its best point."""
        if not self.maximised:
            return {}
        bounds = np.array([[value_of(end, self.constants) for end in own] for own in self.maximised.values()])

        def loss(point: Array) -> float:
            fit = Fit(self.cells({**data, **dict(zip(self.maximised, point, strict=True))}, evidence.bumps), evidence)
            # Towards an improper prior the predictive falls to zero.
            return -fit.log_joint(fit.everything) if fit.has_proper_prior else np.inf

        if len(bounds) > 2:
            raise Unchecked("the audit maximises over at most two hyperparameters")
        return dict(zip(self.maximised, _least(loss, bounds, self.effort), strict=True))


def _least(loss: Callable[[Array], float], bounds: Array, effort: Effort) -> list[Array]:
    """Where the loss is least: a scan of the first argument and a search around its best, the rest solved for each."""
    if not len(bounds):
        return []

    @cache
    def best_given(first: float) -> tuple[float, list[Array]]:
        point = [np.float64(first), *_least(lambda rest: loss([first, *rest]), bounds[1:], effort)]
        return loss(point), point

    (low, high), shares = bounds[0], np.linspace(0, 1, effort(7, 9))
    scan = np.unique(np.clip(low + (high - low) * np.append(shares, effort(3e-3, 1e-3) ** shares), low, high))
    i = int(np.argmin([best_given(value)[0] for value in scan]))
    around = scan[max(i - 1, 0)], scan[min(i + 1, len(scan) - 1)]
    found = optimize.minimize_scalar(
        lambda value: best_given(value)[0], bounds=around, options={"xatol": 1e-8 * (around[1] - around[0])}
    )
    return min(best_given(scan[i]), best_given(found.x), key=lambda pair: pair[0])[1]
