"""A model's priors and posteriors."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from borrowspec.errors import refusal
from borrowspec.expressions.arrays import Array
from borrowspec.expressions.environment import quiet
from borrowspec.inference.densities.density import Density
from borrowspec.inference.distribution import Distribution
from borrowspec.kinds import AnyKind
from borrowspec.kinds.kind import Choice
from borrowspec.loading.arrays import floats_in
from borrowspec.loading.data import GivenData
from borrowspec.presentation.tables.rows import spread

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_SHOWN = 5
"""Of the posteriors in a batch."""


class ModelDistribution(Distribution):
    """Of the parameter, or of one arm's. Its methods give NaN for a missing argument."""

    stage: str

    def __init__(self, kind: AnyKind, choice: Choice, density: Density, shape: tuple[int, ...] = ()) -> None:
        self._kind, self._choice = kind, choice
        self._trial, self._index = kind.chosen(choice)
        super().__init__(density, shape, self._trial.extent if self._index is None else (-np.inf, np.inf))

    def _numbers(self, values: ArrayLike, name: str) -> Array:
        return floats_in(values, name)

    def __repr__(self) -> str:
        return f"<borrowspec {self.stage} of {self._subject}{f', of shape {self.shape}' if self.shape else ''}>"

    @property
    def _subject(self) -> str:
        if self._index is not None:
            return f"the {self._choice.name} arm"
        name = self._trial.analysis.parameter.name
        return f"{name} in {self._choice.name}" if self._choice.name else name

    def _shown(self) -> Mapping[str, Density]:
        """Itself, or a few of a batch, each by the words for its data."""
        return {"": self.density}

    def _repr_html_(self) -> str:
        from borrowspec.presentation.notebook.html import page
        from borrowspec.presentation.notebook.summaries import show_summaries

        title, count = f"{self.stage.capitalize()} of {self._subject}", int(np.prod(self.shape))
        return page(lambda: show_summaries(title, self._shown(), count, self._trial, self._index is None))


class Prior(ModelDistribution):
    stage = "prior"

    def __init__(self, kind: AnyKind, choice: Choice) -> None:
        trial, index = kind.chosen(choice)
        if index is None:
            arms, density = trial.arms, trial.prior
        else:
            prior = trial.arm_priors[index]
            arms, density = [trial.arms[index]], prior.density if prior else None
        if density is None:
            reason = "is improper" if any(model.is_improper for model in arms) else "depends on the current data"
            raise refusal(kind.plan.main.at, f"this prior {reason}, so it has no distribution before the data")
        super().__init__(kind, choice, density)

    def __reduce__(self) -> tuple[Any, ...]:
        return _made, (Prior, self._kind, self._choice)

    def plot(self) -> "Figure":
        """The report's figure of it, with its components."""
        from borrowspec.presentation.notebook.figures import for_notebook
        from borrowspec.presentation.report.figures.priors import one_prior

        return for_notebook(lambda: one_prior(self._trial, self._index, self._choice.name))


class Posterior(ModelDistribution):
    stage = "posterior"

    def __init__(self, kind: AnyKind, choice: Choice, data: GivenData) -> None:
        _, index = kind.chosen(choice)
        self._data = data
        self._posteriors = kind.after(choice, data)
        density = self._posteriors.density if index is None else self._posteriors.arms[index].density
        super().__init__(kind, choice, density, data.shape)

    def __reduce__(self) -> tuple[Any, ...]:
        return _made, (Posterior, self._kind, self._choice, self._data)

    def _singles(self) -> dict[str, "Posterior"]:
        """A few of a batch, evenly spread, by the words for their data."""
        rows = spread(range(int(np.prod(self.shape))), _MOST_SHOWN)
        indices = [tuple(map(int, np.unravel_index(row, self.shape))) for row in rows]
        return {self._data.words(index): Posterior(self._kind, self._choice, self._data.at(index)) for index in indices}

    def _shown(self) -> Mapping[str, Density]:
        return {words: one.density for words, one in self._singles().items()} if self.shape else super()._shown()

    def plot(self) -> "Figure":
        """The report's figure of prior, likelihood and posterior. Of a batch it draws up to five, evenly spread."""
        from borrowspec.presentation.notebook.figures import for_notebook
        from borrowspec.presentation.report.figures.updates import one_update, several_posteriors

        trial, index, name = self._trial, self._index, self._choice.name
        if self.shape:
            return for_notebook(lambda: several_posteriors(trial, self._shown(), index, name))
        return for_notebook(lambda: one_update(trial, self._posteriors, index, name))


@quiet
def _made(stage: type[ModelDistribution], *arguments: Any) -> ModelDistribution:
    """A copy is computed again, since its integrals hold compiled formulas."""
    return stage(*arguments)
