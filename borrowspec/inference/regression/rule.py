"""A fixed, symmetric low-discrepancy rule for the standard normal, in several copies whose spread shows its error."""

from functools import lru_cache
from hashlib import sha256

import numpy as np
from scipy.special import ndtri

from borrowspec.expressions.arrays import Array

COPIES = 8
COVERAGE = 3.5
"""Student's t with COPIES - 1 degrees of freedom lies within this with probability 0.99."""

_BITS = 30


@lru_cache(maxsize=2)
def _sobol(dimension: int, power: int) -> Array:
    from scipy.stats.qmc import Sobol

    return np.asarray(Sobol(dimension, scramble=False, bits=_BITS).random_base2(power) * 2**_BITS, np.int32)


def _shifts(dimension: int) -> Array:
    """The digits that tell the copies apart. They come from a hash, so no generator's version can change them."""
    digests = [sha256(f"{copy} {axis}".encode()).digest() for axis in range(dimension) for copy in range(COPIES)]
    return np.array([int.from_bytes(digest[:4]) % 2**_BITS for digest in digests], np.int32).reshape(dimension, COPIES)


def nodes(dimension: int, start: int, stop: int) -> Array:
    """Points `start` to `stop` of each copy, and their mirror images, which cancel every odd term of an integrand.

    The array is (axes, copies * points).
    """
    points = _sobol(max(dimension, 1), (stop - 1).bit_length())[start:stop, :dimension].T
    scores = ndtri(((points[:, None, :] ^ _shifts(dimension)[:, :, None]) + 0.5) / 2**_BITS)
    return np.concatenate([scores, -scores], 2).reshape(dimension, 2 * COPIES * (stop - start))
