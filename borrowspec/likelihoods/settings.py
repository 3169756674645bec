"""A likelihood's settings: what its formulas take beside the parameter, the outcome and the size.

A setting is declared once, as a `SettingKey` in `Likelihood.settings`, and typed beside the planned size. The plan has
its formula in `Sampling.settings`. `ArmModel` puts its value, under the key's symbol, into every set of that arm's
sizes and data, so it reaches the declared formulas as a datum does: as one number, or as one for each row of a batch.
"""

from dataclasses import dataclass

import sympy as sp

from borrowspec.likelihoods.inputs import Key


@dataclass(frozen=True, kw_only=True)
class SettingKey(Key):
    """The key of one setting, with its notation and its words."""

    latex: str
    words: str
    """With {} for its value, as words that follow "with": "a dispersion of {}"."""
    default: sp.Expr | None = None
    """Its value where the spec leaves it out. Without one it must be given."""
