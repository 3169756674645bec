"""The reference prior of a standard deviation. Only the unknown sd of a likelihood may have it."""

import sympy as sp

from borrowspec.distributions.family import ArgumentForm, Family
from borrowspec.expressions.scales import LOG
from borrowspec.expressions.symbols import X

REFERENCE = Family(
    key="reference",
    title="reference",
    notation="Reference",
    parameters=(),
    # It is improper, and is used as it is written: no constant normalises it.
    density=1 / X,
    support=LOG,
    forms=(ArgumentForm(()),),
    centre=sp.S.Zero,
    width=sp.S.One,
)
