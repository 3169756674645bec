"""The fixed sequence of uniform numbers from which every simulated trial is made.

Trials come in blocks, and each block has its own generator for each stream. So a trial's numbers depend on its place in
the sequence and on nothing else: not on the truth, the analysis, the number of trials, or the order of the work.
"""

from dataclasses import dataclass
from zlib import crc32

import numpy as np

from borrowspec.expressions.arrays import Array

BLOCK = 250
"""How many trials share a generator. Changing it changes every simulated number."""
_BITS = 52


@dataclass(frozen=True)
class Draws:
    """The uniform numbers of the first `count` trials of one block."""

    block: int
    count: int = BLOCK

    def uniforms(self, stream: str, columns: int = 1) -> Array:
        """As (trials, columns), strictly between 0 and 1. Streams with different names are independent.

        Asking for more columns leaves the first ones as they were, so a larger trial has a smaller one's patients.
        """
        # NumPy promises that the raw bits stay the same in every release, which it does not of its distributions.
        bits = np.random.PCG64([crc32(stream.encode()), self.block]).random_raw((columns, BLOCK))
        whole = np.ascontiguousarray(bits[:, : self.count].T) >> np.uint64(64 - _BITS)
        return np.asarray((whole + 0.5) * 2.0**-_BITS)


def blocks_of(trials: int) -> list[Draws]:
    """Those that hold the first so many trials of the sequence."""
    return [Draws(start // BLOCK, min(BLOCK, trials - start)) for start in range(0, trials, BLOCK)]
