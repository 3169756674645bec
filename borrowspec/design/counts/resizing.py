"""Which counts at the last look lead to which final size."""

import numpy as np
import sympy as sp

from borrowspec.design.counts.space import CountSpace
from borrowspec.expressions.arrays import Array, Values
from borrowspec.inference.looks import amounts_of, data_in_words, final_look
from borrowspec.inference.resizing import effective_size, resized_amounts, resizes_of
from borrowspec.progress import steps
from borrowspec.spec.planned_rules import Resize


def _data(space: CountSpace, arm: int, count: float) -> Values:
    return {**space.look.sizes[arm], space.groups[arm].outcome: np.float64(count)}


def _effective_sizes(space: CountSpace, resize: Resize, symbol: sp.Symbol) -> Array:
    """After each count of its arm, along that arm's axis of a table."""
    arm, _ = resize.sizes[symbol]
    model = space.trial.arms[arm]
    sizes = [
        effective_size(space.trial, resize, symbol, model.posterior(_data(space, arm, count)))
        for count in steps("Effective sample sizes", space.groups[arm].counts.tolist())
    ]
    return np.reshape(sizes, [-1 if axis == arm else 1 for axis in range(len(space.groups))])


def _amounts(space: CountSpace, resize: Resize, known: Values) -> Array:
    """The table of one arm's final size, with a single entry along each axis that it does not depend on."""
    shape = np.broadcast_shapes((1,) * len(space.groups), *(np.shape(known[symbol]) for symbol in resize.sizes))
    sizes = {symbol: np.broadcast_to(known[symbol], shape) for symbol in resize.sizes}

    def outcome(index: int) -> str:
        counts = np.unravel_index(index, shape)
        return data_in_words(
            space.trial, {arm: _data(space, arm, float(counts[arm])) for arm, _ in resize.sizes.values()}
        )

    return np.broadcast_to(resized_amounts(space.trial, space.look, resize, sizes, outcome), shape)


def final_sizes(space: CountSpace) -> dict[tuple[float, ...], Array]:
    """Each arm's final amount, for every way in which they can fall, with the table of the outcomes that give it."""
    trial = space.trial
    planned = amounts_of(trial, final_look(trial).sizes)
    if not resizes_of(trial):
        return {tuple(planned): np.broadcast_to(True, space.posteriors.shape)}
    amounts = list(map(np.asarray, planned))
    known: dict[sp.Symbol, Array] = {}
    for resize in resizes_of(trial):
        for symbol in resize.sizes.keys() - known.keys():
            known[symbol] = _effective_sizes(space, resize, symbol)
        amounts[resize.arm] = _amounts(space, resize, known)
    table = np.stack(np.broadcast_arrays(*amounts), -1)
    distinct = np.unique(table.reshape(-1, len(amounts)), axis=0)
    shape = space.posteriors.shape
    return {tuple(sizes.tolist()): np.broadcast_to((table == sizes).all(-1), shape) for sizes in distinct}
