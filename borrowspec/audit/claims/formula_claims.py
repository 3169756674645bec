"""Judges a claimed formula: proved, tested, or refuted with a counterexample."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp

from borrowspec.audit.claims.closed_forms import closed_form
from borrowspec.audit.claims.slips import AnalysisOutput, NoMoreTries, Tries
from borrowspec.audit.claims.variants import Variant, at_planned_size, data_symbol, expanded, variants
from borrowspec.audit.direct.integration.formulas import value_of
from borrowspec.audit.findings import ClaimVerdict
from borrowspec.audit.paths import Path
from borrowspec.audit.proofs import POINTS, differ, factored, reduces, value_at
from borrowspec.errors import listing
from borrowspec.expressions.special import defined
from borrowspec.expressions.symbols import N, is_datum

_FLOAT_POINTS, _FLOAT_TOLERANCE, _FLOAT_ZERO = 12, 1e-6, 1e-9
"""For a quantity without a closed form: how many variants are tried, and the relative and the absolute tolerance."""
_EXACT_TOLERANCE, _ROUNDED_TOLERANCE = 1e-25, 1e-12
"""For a closed form: if all its numbers are exact, and if one is a float."""
_PROVABLE_SIZE, _PROVABLE_POWER = 600, 12
"""With more operations or a higher power, a proof could take very long, and is not tried."""
_LARGEST_EXPONENT = 1e9
_SHARE_UNEXPLAINED = 0.01
"""A slip explains a formula's error only if it leaves at most this share of it."""


def _is_tame(formula: sp.Expr, variant: Variant) -> bool:
    """High precision would never finish with a tower of exponentials."""
    values = {symbol: np.float64(value.evalf()) for symbol, value in variant.point.items()}
    return all(abs(value_of(power.exp, values)) < _LARGEST_EXPONENT for power in formula.atoms(sp.Pow, sp.exp))


def _are_close(first: float | None, second: float | None) -> bool:
    if first is None or second is None:
        return False
    return math.isclose(first, second, rel_tol=_FLOAT_TOLERANCE, abs_tol=_FLOAT_ZERO)


@dataclass(frozen=True)
class FormulaTest:
    """The quantity and the claimed formula at one variant."""

    variant: Variant
    computed: float
    claimed: float | None
    """None if the formula has no value there."""
    holds: bool
    gap: float
    """Taken in high precision, where the two may be the same float."""

    @property
    def looks_alike(self) -> bool:
        return self.claimed is not None and math.isclose(self.claimed, self.computed, rel_tol=_FLOAT_TOLERANCE)

    def in_words(self, point: dict[str, float]) -> str:
        where = ", ".join(f"{name} = {value:.10g}" for name, value in point.items()) or "any values"
        gives = "has no value" if self.claimed is None else f"gives {self.claimed:.8g}"
        words = f"At {where} the formula {gives}, but the quantity is {self.computed:.8g}"
        if self.looks_alike:
            words += f"; they differ by {abs(self.gap):.3g}"
        return f"{words}."


@dataclass(frozen=True)
class FormulaClaim:
    """A formula that is claimed for a quantity, at all values of the constants and the data."""

    output: AnalysisOutput
    path: Path
    """Inside that analysis, with SCENARIO for a result's name."""
    formula: sp.Expr

    @cached_property
    def _claimed(self) -> sp.Expr:
        return expanded(self.output.analysis, self.formula)

    @cached_property
    def _derived(self) -> sp.Expr | None:
        """The quantity's closed form in the names that a claim uses, if it has one."""
        updated = self.path[0] == "results"
        path, arm_name = self.path, ""
        if updated:
            path = path[2:]
        if path[0] == "arms":
            arm_name, path = str(path[1]), path[2:]
        if not updated:
            # What remains starts with `prior`.
            path = path[1:]
        arm = next((arm for arm in self.output.trial.reduced if arm.arm.name == arm_name), None)
        if arm is None:
            return None
        formula = closed_form(arm, path, updated)
        if formula is None:
            return None
        names = {symbol: data_symbol(arm.arm, symbol) for symbol in formula.free_symbols if is_datum(symbol)}
        return expanded(self.output.analysis, formula.xreplace(names))

    def _claimed_at(self, variant: Variant) -> sp.Float | None:
        return value_at(defined(self._claimed), variant.point) if _is_tame(self._claimed, variant) else None

    def _variants(self, planned: bool = False) -> Iterator[Variant]:
        return variants(self.output.analysis, _FLOAT_POINTS if self._derived is None else POINTS, planned)

    def _holds(self, computed: sp.Float, claimed: sp.Float | None) -> bool:
        if self._derived is None:
            return _are_close(computed, claimed)
        is_rounded = sp.Tuple(self._derived, self._claimed).has(sp.Float)
        return not differ(computed, claimed, _ROUNDED_TOLERANCE if is_rounded else _EXACT_TOLERANCE)

    def _tests(self, among: Iterable[Variant]) -> Iterator[FormulaTest]:
        """One for each variant at which the quantity has a value."""
        for variant in among:
            if self._derived is None:
                computed = AnalysisOutput(variant.analysis).at(self.path)
            else:
                computed = value_at(defined(self._derived), variant.point)
            if computed is None:
                continue
            claimed = self._claimed_at(variant)
            holds = self._holds(computed, claimed)
            if claimed is None:
                yield FormulaTest(variant, float(computed), None, holds, math.nan)
            else:
                yield FormulaTest(variant, float(computed), float(claimed), holds, float(claimed - computed))

    def _is_proved(self) -> bool:
        """Whether the difference between the claimed formula and the derived one reduces to zero."""
        if self._derived is None:
            return False
        sides, analysis = sp.Tuple(self._derived, self._claimed), self.output.analysis
        for arm in analysis.arms:
            if arm.sampling.sd is not None:
                se = expanded(analysis, arm.sampling.sd) / sp.sqrt(data_symbol(arm, N))
                sides = sides.xreplace({data_symbol(arm, arm.sampling.likelihood.size): se})
        powers = [abs(power.exp) for power in sides.atoms(sp.Pow) if power.exp.is_Number]
        if sp.count_ops(sides) >= _PROVABLE_SIZE or max(powers, default=0) > _PROVABLE_POWER:
            return False
        left, right = map(defined, sides)
        if self.path[-1] == "posterior_weight" and 1 not in (left, right):
            # As odds a weight is a product, whose logarithm is a sum.
            left, right = (factored(weight / (1 - weight)) for weight in (left, right))
        return bool(reduces(left, right))

    def _slips(self, failed: FormulaTest, tries: Tries) -> list[str]:
        """Those that account for the gap at the counterexample, and give the formula's value at other points too."""
        if failed.claimed is None or failed.looks_alike:
            return []
        slips = []
        for words, value in AnalysisOutput(failed.variant.analysis).after_slips(self.path, failed.computed, tries):
            if value is None or not _are_close(value, failed.claimed):
                continue
            if abs(value - failed.claimed) < _SHARE_UNEXPLAINED * abs(failed.gap):
                slips.append(words)
        for variant in variants(self.output.analysis, _FLOAT_POINTS):
            if slips:
                slips = self._slips_that_match(slips, variant, tries)
        return slips

    def _slips_that_match(self, slips: list[str], variant: Variant, tries: Tries) -> list[str]:
        """Those of the slips that give the formula's value at the variant, or no value at all."""
        output = AnalysisOutput(variant.analysis)
        computed = output.at(self.path)
        if computed is None:
            return slips
        claimed = self._claimed_at(variant)
        values = output.after_slips(self.path, computed, tries, among=slips)
        refuted = {words for words, value in values if value is not None and not _are_close(value, claimed)}
        return [words for words in slips if words not in refuted]

    def _holds_as_planned(self, failed: FormulaTest) -> bool:
        """The counterexample comes first: if it still fails at the planned size, the size is not the cause."""
        first = next(self._tests([at_planned_size(failed.variant)]), None)
        if first is None or not first.holds:
            return False
        return all(test.holds for test in self._tests(self._variants(planned=True)))

    def _counterexample(self, variant: Variant) -> dict[str, float]:
        """The variant's values, without those that neither the quantity nor the formula can depend on."""
        used = set(variant.point)
        if self._derived is not None:
            used = self._claimed.free_symbols | self._derived.free_symbols
        elif self.path[0] != "results":
            used = self._claimed.free_symbols | self.output.analysis.constants.keys()
        return {symbol.name: float(value.evalf()) for symbol, value in variant.point.items() if symbol in used}

    def _refuted(self, failed: FormulaTest, tries: Tries) -> ClaimVerdict:
        point = self._counterexample(failed.variant)
        sentences = [failed.in_words(point)]
        slips = []
        with suppress(NoMoreTries):
            slips = self._slips(failed, tries)
        if slips:
            sentences.append(f"It is reproduced by {slips[0]}.")
        elif tries.left > 0 and self._holds_as_planned(failed):
            sentences.append(f"It holds at the planned size only; write the data's own size, {self._size_names()}.")
        return ClaimVerdict(
            verdict="differs",
            method="refuted",
            computed=failed.computed,
            counterexample=point,
            explanation=" ".join(sentences),
        )

    def _size_names(self) -> str:
        """What a formula calls the sizes of the data."""
        names = []
        for arm in self.output.analysis.arms:
            names += [data_symbol(arm, symbol).name for symbol in arm.sampling.planned]
        return listing(names)

    def judged(self, tries: Tries) -> ClaimVerdict:
        held = 0
        for test in self._tests(self._variants()):
            if not test.holds:
                return self._refuted(test, tries)
            held += 1
        if not held:
            explanation = "The quantity has no value at any of the points tried, so no formula can be confirmed."
            return ClaimVerdict(verdict="differs", method="refuted", computed=None, explanation=explanation)
        if self._is_proved():
            explanation = "Its difference from the derived formula reduces to zero."
            return ClaimVerdict(verdict="agrees", method="proved", computed=None, explanation=explanation)
        precision = "to six digits" if self._derived is None else "in high precision"
        explanation = f"It holds {precision} at {held} sets of constants and data; that is no proof."
        return ClaimVerdict(verdict="agrees", method="tested", computed=None, explanation=explanation)
