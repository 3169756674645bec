"""Judges a claimed formula: proved, tested, or refuted with a counterexample."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp

from borrowspec.audit.claims.closed_forms import closed_form
from borrowspec.audit.claims.slips import NoMoreTries, Outputs, Tries
from borrowspec.audit.claims.variants import SCENARIO, Variant, at_planned_size, data_symbol, expanded, variants
from borrowspec.audit.direct.integration.formulas import value_of
from borrowspec.audit.paths import Path
from borrowspec.audit.proofs import POINTS, differ, factored, reduces, value_at
from borrowspec.expressions.special import defined
from borrowspec.expressions.symbols import SE, N, is_datum
from borrowspec.results.serialise import Json
from borrowspec.spec.plan import Analysis

_FLOAT_POINTS, _FLOAT_TOLERANCE = 12, 1e-6
_PROVABLE_SIZE, _PROVABLE_POWER = 600, 12


def data_names(analysis: Analysis) -> list[sp.Symbol]:
    return [symbol for symbol in next(variants(analysis, 1)).point if is_datum(symbol)]


def _is_tame(formula: sp.Expr, variant: Variant) -> bool:
    """High precision would never finish with a tower of exponentials."""
    values = {symbol: np.float64(value.evalf()) for symbol, value in variant.point.items()}
    return all(abs(value_of(power.exp, values)) < 1e9 for power in formula.atoms(sp.Pow, sp.exp))


@dataclass(frozen=True)
class Trying:
    variant: Variant
    computed: float
    claimed: float | None
    holds: bool
    gap: float
    """Taken in high precision, where the two may be the same float."""


@dataclass(frozen=True)
class FormulaClaim:
    outputs: Outputs
    path: Path
    """Of one analysis, with SCENARIO for the result's name."""
    formula: sp.Expr

    @cached_property
    def _claimed(self) -> sp.Expr:
        return expanded(self.outputs.analysis, self.formula)

    @cached_property
    def _derived(self) -> sp.Expr | None:
        updated = self.path[0] == "results"
        inner, arms = self.path[2 * updated :], {arm.arm.name: arm for arm in self.outputs.trial.derived}
        name, inner = (str(inner[1]), inner[2:]) if inner[0] == "arms" else ("", inner)
        if name not in arms or (formula := closed_form(arms[name], inner[not updated :], updated)) is None:
            return None
        names = {symbol: data_symbol(arms[name].arm, symbol) for symbol in formula.free_symbols if is_datum(symbol)}
        return expanded(self.outputs.analysis, formula.xreplace(names))

    def _at(self, variant: Variant) -> sp.Float | None:
        return value_at(defined(self._claimed), variant.point) if _is_tame(self._claimed, variant) else None

    def _close(self, computed: float | None, claimed: float | None) -> bool:
        if computed is None or claimed is None:
            return False
        return math.isclose(computed, claimed, rel_tol=_FLOAT_TOLERANCE, abs_tol=1e-9)

    def _variants(self, planned: bool = False) -> Iterator[Variant]:
        return variants(self.outputs.analysis, _FLOAT_POINTS if self._derived is None else POINTS, planned)

    def _tryings(self, among: Iterable[Variant]) -> Iterator[Trying]:
        exact = self._derived
        for variant in among:
            computed = (
                Outputs(variant.analysis).at(self.path) if exact is None else value_at(defined(exact), variant.point)
            )
            if computed is not None:
                claimed = self._at(variant)
                tolerance = 1e-12 if sp.Tuple(exact or 0, self._claimed).has(sp.Float) else 1e-25
                holds = self._close(computed, claimed) if exact is None else not differ(computed, claimed, tolerance)
                gap = math.nan if claimed is None else float(claimed - computed)
                yield Trying(variant, float(computed), None if claimed is None else float(claimed), holds, gap)

    def _is_proved(self) -> bool:
        if self._derived is None:
            return False
        sides, analysis = sp.Tuple(self._derived, self._claimed), self.outputs.analysis
        for arm in (arm for arm in analysis.arms if arm.sampling.sd is not None):
            se = expanded(analysis, arm.sampling.sd) / sp.sqrt(data_symbol(arm, N))
            sides = sides.xreplace({data_symbol(arm, SE): se})
        powers = [abs(power.exp) for power in sides.atoms(sp.Pow) if power.exp.is_Number]
        small = sp.count_ops(sides) < _PROVABLE_SIZE and max(powers, default=0) <= _PROVABLE_POWER
        left, right = map(defined, sides)
        if small and self.path[-1] == "posterior_weight" and 1 not in (left, right):
            # As odds a weight is a product, whose logarithm is a sum.
            left, right = (factored(weight / (1 - weight)) for weight in (left, right))
        return bool(small and reduces(left, right))

    def _slips(self, trying: Trying, tries: Tries) -> list[str]:
        """Those that account for the gap at the counterexample, and give the formula's value at other points too."""
        if trying.claimed is None:
            return []
        common = [
            words
            for words, own in Outputs(trying.variant.analysis).after_slips(self.path, trying.computed, tries)
            if own is not None
            and self._close(own, trying.claimed)
            and abs(own - trying.claimed) < abs(trying.gap) / 100
        ]
        for variant in variants(self.outputs.analysis, _FLOAT_POINTS):
            outputs = Outputs(variant.analysis)
            if common and (value := outputs.at(self.path)) is not None:
                claimed, slips = self._at(variant), outputs.after_slips(self.path, value, tries, common)
                failed = {words for words, own in slips if own is not None and not self._close(own, claimed)}
                common = [words for words in common if words not in failed]
        return common

    def _holds_as_planned(self, trying: Trying) -> bool:
        """The counterexample comes first: if it still fails at the planned size, the size is not the cause."""
        first = next(self._tryings([at_planned_size(trying.variant)]), None)
        return bool(first and first.holds) and all(own.holds for own in self._tryings(self._variants(planned=True)))

    def _refuted(self, trying: Trying, tries: Tries) -> Json:
        used = (self._claimed.free_symbols | self._derived.free_symbols) if self._derived is not None else None
        if used is None and self.path[0] != "results":
            used = self._claimed.free_symbols | self.outputs.analysis.constants.keys()
        point = {s.name: float(value.evalf()) for s, value in trying.variant.point.items() if used is None or s in used}
        where = ", ".join(f"{name} = {value:.10g}" for name, value in point.items()) or "any values"
        gives = "has no value" if trying.claimed is None else f"gives {trying.claimed:.8g}"
        alike = trying.claimed is not None and math.isclose(trying.claimed, trying.computed, rel_tol=_FLOAT_TOLERANCE)
        gap = f"; they differ by {abs(trying.gap):.3g}" * alike
        sentences = [f"At {where} the formula {gives}, but the quantity is {trying.computed:.8g}{gap}."]
        slips: list[str] = []
        with suppress(NoMoreTries):
            slips = [] if alike else self._slips(trying, tries)
        if slips:
            sentences.append(f"It is reproduced by {slips[0]}.")
        elif tries.left > 0 and self._holds_as_planned(trying):
            sentences.append("It holds at the planned size only; write the data's own size, such as data.n or data.se.")
        found = {"verdict": "differs", "method": "refuted", "computed": trying.computed}
        return found | {"counterexample": point, "explanation": " ".join(sentences)}

    def judged(self, tries: Tries) -> Json:
        held = []
        for trying in self._tryings(self._variants()):
            if not trying.holds:
                return self._refuted(trying, tries)
            held.append(trying)
        if not held:
            explanation = "The quantity has no value at any of the points tried, so no formula can be confirmed."
            return {"verdict": "differs", "method": "refuted", "computed": None, "explanation": explanation}
        if self._is_proved():
            method, explanation = "proved", "Its difference from the derived formula reduces to zero."
        else:
            precision = "to six digits" if self._derived is None else "in high precision"
            method, explanation = (
                "tested",
                f"It holds {precision} at {len(held)} sets of constants and data; that is no proof.",
            )
        return {"verdict": "agrees", "method": method, "computed": None, "explanation": explanation}


def any_result(path: Path) -> Path:
    return ("results", SCENARIO, *path)
