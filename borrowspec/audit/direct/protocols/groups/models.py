"""The groups' priors given the hyperparameters, with a grid that follows the posteriors after some sets of data."""

from collections.abc import Hashable, Sequence
from functools import cached_property, lru_cache, partial

import numpy as np

from borrowspec.audit.direct.integration.effort import Unchecked
from borrowspec.audit.direct.integration.formulas import Values
from borrowspec.audit.direct.integration.spans import Array, Points
from borrowspec.audit.direct.integration.tabulation import halved_around
from borrowspec.audit.direct.model.arms import DirectArm
from borrowspec.audit.direct.model.likelihoods.observations import ArmLikelihood
from borrowspec.audit.direct.model.priors.terms import symbols_of_terms
from borrowspec.audit.direct.protocols.groups.blocks import cheapest_blocks
from borrowspec.audit.direct.protocols.groups.following import Mover, location_of, typical_values
from borrowspec.audit.direct.protocols.groups.grids import Fineness, SharedGrid, Stretch
from borrowspec.audit.direct.protocols.groups.sharing import Sharing, TermFactors
from borrowspec.audit.direct.protocols.groups.terms import SharedTerm

DataSet = Sequence[ArmLikelihood]
"""The likelihood of each group."""


def prior_key(arm: DirectArm, values: Values) -> Hashable:
    """It is the same for groups that have the same prior given the hyperparameters."""
    return arm.graph.prior, frozenset(
        (symbol, float(values[symbol])) for symbol in arm.graph.prior.symbols & set(values)
    )


class SharedModel:
    """`values` has, for each group, those of all the symbols but the hyperparameters."""

    def __init__(self, arms: Sequence[DirectArm], values: Sequence[Values], data: Sequence[DataSet]) -> None:
        """`data` are the sets whose posteriors the grid follows."""
        self.arms, self.data, self.effort = arms, data, arms[0].effort
        if arms[0].nuisance:
            raise Unchecked("the audit has no second route for groups with a hyperparameter in their likelihood")
        self._fixed = values[0]
        widths = [width for data_set in data for likelihood in data_set for _, width in likelihood.peaks]
        kinds: dict[Hashable, list[SharedTerm]] = {}
        self.terms: list[list[SharedTerm]] = []
        """Each group's. Groups with the same prior have the same list."""
        for arm, known in zip(arms, values, strict=True):
            key = prior_key(arm, known)
            if key not in kinds:
                kinds[key] = [SharedTerm(arm, term, known, float(min(widths, default=1))) for term in arm.terms]
            self.terms.append(kinds[key])
        self.kinds = [[group for group, own in enumerate(self.terms) if own is terms] for terms in kinds.values()]
        """The groups of each such list."""
        self._without_grid: dict[SharedTerm, Array] = {}
        self.sharings = lru_cache(1)(self._sharings)

    @cached_property
    def has_proper_prior(self) -> bool:
        grid = self.first_grid(2)
        priors = [(self.terms[0][0].fixed, terms) for terms in self.arms[0].hyperpriors.values()]
        priors += [(terms[0].fixed, [term.term for term in terms]) for terms in self.terms]
        typical = {symbol: np.median(values) for symbol, values in grid.values.items()}
        densities = [(fixed, term.density) for fixed, terms in priors for term in terms if term.density]
        return all(density.given({**fixed, **typical}).is_proper for fixed, density in densities)

    def _predictives(self, term: SharedTerm, grid: SharedGrid, likelihoods: Sequence[ArmLikelihood]) -> Array:
        if not term.shaping:
            if term not in self._without_grid:
                self._without_grid[term] = term.integrals({}, likelihoods)[0].reshape(-1, *grid.shape(()))
            return self._without_grid[term]
        return term.integrals(grid.columns(term.shaping), likelihoods)[0].reshape(-1, *grid.shape(term.shaping))

    def _sharings(self, grid: SharedGrid) -> list[Sharing]:
        """The posterior after each set of data."""
        blocks = cheapest_blocks(self.terms[0], grid, len(self.arms))
        factors: dict[tuple[int, int], list[TermFactors]] = {}
        for groups in self.kinds:
            likelihoods = list({id(each[group]): each[group] for each in self.data for group in groups}.values())
            for term in self.terms[groups[0]]:
                weight = term.log_weight(grid.values)
                for likelihood, logs in zip(likelihoods, self._predictives(term, grid, likelihoods), strict=True):
                    factors.setdefault((id(self.terms[groups[0]]), id(likelihood)), []).append(
                        TermFactors(weight, logs)
                    )
        by_set = [
            [factors[id(terms), id(own)] for terms, own in zip(self.terms, each, strict=True)] for each in self.data
        ]
        return [Sharing(grid, blocks, of_set) for of_set in by_set]

    def _places(self, term: SharedTerm, grid: SharedGrid, points: Points, stretch: Stretch) -> Array:
        """The coordinates of a term's location at which its peak lies on some points."""
        symbol = location_of(term, grid)
        others = {other: np.atleast_1d(value) for other, value in typical_values(term, grid).items() if other != symbol}
        mover = Mover(term, symbol, stretch, others, 1)
        return mover.places(np.zeros(len(points.x), int), mover.brackets(points)[0][0], points).ravel()

    def _around_data(self, grid: SharedGrid, position: int, stretch: Stretch) -> Array:
        """Edges that close in on the data, since the posterior may have a narrow peak there under a vague prior."""
        places = []
        for groups in self.kinds:
            peaks = np.array([peak for each in self.data for group in groups for peak in each[group].peaks], float)
            if len(peaks):
                points = self.arms[0].scale.at(np.append(peaks[:, 0] - peaks[:, 1], peaks[:, 0] + peaks[:, 1]))
                places.extend(self._places(self.terms[groups[0]][position], grid, points, stretch))
        if len(set(places)) < 2:
            return stretch.edges
        return halved_around(stretch.edges, [((min(places) + max(places)) / 2, np.ptp(places) / 2)])

    def first_grid(self, order: int) -> SharedGrid:
        arm = self.arms[0]
        used = symbols_of_terms(term for terms in arm.hyperpriors.values() for term in terms) | arm.graph.prior.symbols
        priors = {symbol: terms for symbol, terms in arm.hyperpriors.items() if symbol in used}
        return SharedGrid.from_priors(priors, self._fixed, order, self.effort)

    def grid(self, fineness: Fineness) -> SharedGrid:
        grid = self.first_grid(fineness.order)
        for position, term in enumerate(self.terms[0]):
            if symbol := location_of(term, grid):
                grid = grid.cut_at(symbol, partial(self._around_data, grid, position))
        return grid.adapted(lambda tried: [sharing.by_symbol for sharing in self.sharings(tried)], fineness)

    def cut_around(self, grid: SharedGrid, cuts: Sequence[Array], shares: Array) -> SharedGrid:
        """With edges where a peak passes one of its group's `cuts`, and at these shares of a panel to either side."""

        def edges(term: SharedTerm, values: Array, stretch: Stretch) -> Array:
            places = self._places(term, whole, Points(values), stretch)
            places = places[(stretch.edges[0] < places) & (places < stretch.edges[-1])]
            return (places[:, None] + np.diff(stretch.edges).min() * shares).ravel()

        whole = grid
        for groups in self.kinds:
            values = np.unique(np.concatenate([cuts[group] for group in groups]))
            for term in self.terms[groups[0]]:
                if len(values) and (symbol := location_of(term, whole)):
                    grid = grid.cut_at(symbol, partial(edges, term, values))
        return grid
