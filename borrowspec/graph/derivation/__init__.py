"""The derivation of one analysis: only the steps that it needs, each of them made of expressions from the graph.

`steps` says what is derived, and is imported only to derive. The modules beside it hold the notation, and
turn expressions into LaTeX.
"""

from borrowspec.graph.derivation.notation import Notation
from borrowspec.graph.derivation.step import Derivation, Step

__all__ = ["Derivation", "Notation", "Step"]
