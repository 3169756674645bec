"""A model of groups at ever finer nodes, and at last as `analyze` works it out."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from borrowspec.design.protocols.groups.outcomes import LikeGroups
from borrowspec.design.protocols.groups.spacing import CaseSpacing, Fineness, ParameterSpacing
from borrowspec.design.protocols.groups.tables import MOST_NUMBERS, BlockNodes, Table, TooLargeError
from borrowspec.errors import SpecError, refusal
from borrowspec.expressions.arrays import Array
from borrowspec.inference.densities.density import Density
from borrowspec.inference.protocols.groups.nodes import smooth_cases
from borrowspec.inference.protocols.groups.structure import SharedBlock, shared_blocks
from borrowspec.inference.protocols.trial import ProtocolTrial

FINENESSES = (
    Fineness(2.3, 9.0),
    Fineness(1.6, 13.0),
    Fineness(1.15, 18.0),
    Fineness(0.85, 23.0),
    Fineness(0.62, 29.0),
    Fineness(0.45, 36.0),
)


class Tabulation:
    """The tables of one model at each level of fineness, each made when it is first needed."""

    def __init__(self, trial: ProtocolTrial, kinds: Sequence[LikeGroups]) -> None:
        self.trial, self.kinds = trial, kinds
        self._tables: dict[int, Table | None] = {}

    @cached_property
    def _spacings(self) -> tuple[list[ParameterSpacing], list[tuple[SharedBlock, list[CaseSpacing]]]]:
        arm = self.kinds[0].arm
        blocks = [
            (block, [piece for case in block.cases for piece in smooth_cases(case, arm.defined_constants)])
            for block in shared_blocks(arm.reduced)
        ]
        parameters = [ParameterSpacing(kind, self.kinds, blocks) for kind in self.kinds]
        return parameters, [
            (block, [CaseSpacing(block, case, parameters) for case in cases]) for block, cases in blocks
        ]

    def table(self, level: int) -> Table | None:
        """None past the finest, or if it would be too large."""
        if level not in self._tables and level < len(FINENESSES):
            parameters, spacings = self._spacings
            blocks = []
            for block, cases in spacings:
                nodes = [case.at(FINENESSES[level]) for case in cases]
                listed = [
                    (values, len(prior), not case.axes) for (values, prior), case in zip(nodes, cases, strict=True)
                ]
                blocks.append(BlockNodes(block, listed, np.concatenate([prior for _, prior in nodes])))
            try:
                self._tables[level] = Table(blocks, parameters, FINENESSES[level])
            except TooLargeError:
                if level <= 1:
                    raise self._too_large() from None
                self._tables[level] = None
        return self._tables.get(level)

    def _too_large(self) -> SpecError:
        message = f"the tables of this design would hold more than the limit of {MOST_NUMBERS:,} numbers"
        advice = "use fewer groups or hyperparameters, less vague hyperpriors, or truths that lie closer together"
        return refusal(self.kinds[0].arm.reduced.arm.prior.at, f"{message}; {advice}")

    def in_full(self, analyses: Array, values: Array) -> list[Density]:
        """Each group's posterior after one joint outcome, just as `analyze` works it out."""
        names = list(self.trial.substudies)
        data = {group: kind.data(analyses[group], values[group]) for kind in self.kinds for group in kind.members}
        posterior = self.trial.groups.posterior({name: data[group] for group, name in enumerate(names)})
        return [posterior.groups[name].density for name in names]
