"""Prints the looks of an analysis: their sizes, their criteria, and the formulas that resize the trial."""

from collections.abc import Sequence

import sympy as sp

from borrowspec.export.r.printer import call
from borrowspec.export.r.questions import QuestionPrinter
from borrowspec.expressions.logs import log_of
from borrowspec.expressions.scales import on_scale
from borrowspec.expressions.symbols import LOOK_FRACTION, V, X
from borrowspec.graph import information
from borrowspec.likelihoods.conjugate import MEAN, VARIANCE, WIDEST
from borrowspec.spec.planned_arms import Sampling
from borrowspec.spec.planned_rules import DeclaredLook, Resize


class LookPrinter:
    """Prints calls of the functions in library/looks/. Looks that share their rules share one of the `definitions`."""

    def __init__(self, questions: QuestionPrinter) -> None:
        self.questions = questions
        self.arms = questions.analysis.arms
        self.r = questions.r
        self._names_of_rules: dict[str, str] = {}

    @property
    def definitions(self) -> list[str]:
        return [f"{name} <- {text}" for text, name in self._names_of_rules.items()]

    def look(self, look: DeclaredLook, sizes: Sequence[str]) -> str:
        """`sizes` are each arm's, in R."""
        lists = {
            "success": [self.questions.criterion(rule) for rule in look.success],
            "futility": [self.questions.criterion(rule) for rule in look.futility],
            "resize": [self._resize(resize) for resize in look.resize],
        }
        rules = call("look_rules", **{key: call("list", *items) for key, items in lists.items() if items})
        function = self.r.function([LOOK_FRACTION], rules)
        name = self._names_of_rules.setdefault(function, f"rules_{len(self._names_of_rules) + 1}")
        return call("look", call("list", *sizes), name)

    def _resize(self, resize: Resize) -> str:
        r, sampling = self.r, self.arms[resize.arm].sampling
        inputs = sampling.likelihood.inputs
        amount = inputs.amount.symbol
        uses = {r(symbol): self._effective_size(*meaning) for symbol, meaning in resize.sizes.items()}
        return call(
            "resize",
            arm=str(resize.arm + 1),
            amount=r.function(resize.sizes, resize.formula),
            uses=call("list", **uses),
            sizes=r.function([amount], call("list", **r.by_name(inputs.sizes_at(amount, sampling.sd)))),
        )

    def _effective_size(self, arm: int, method: str) -> str:
        sampling = self.arms[arm].sampling
        unit = sp.S.One if sampling.sd is None else sampling.sd**2
        formulas = {} if sampling.is_uncertain else self._formulas(method, sampling)
        function = f"{method}_size" if formulas else "no_size"
        return call("effective_size", arm=str(arm + 1), method=function, unit=self.r(unit), **formulas)

    def _formulas(self, method: str, sampling: Sampling) -> dict[str, str]:
        """What the R function of this method needs to know of the likelihood; nothing if the method does not apply."""
        r, likelihood = self.r, sampling.likelihood
        rule = likelihood.conjugate
        if method.startswith("elir"):
            log_information = on_scale(log_of(likelihood.information), likelihood.scale).xreplace(sampling.settings)
            formulas = {"log_information": r.function([V], f"rep_len({r(log_information)}, length({r(V)}))")}
            if rule:
                formulas["conjugate_size"] = r.function(rule.family.parameters, rule.size)
            return formulas
        if rule is None:
            return {}
        if method == "moment":
            return {"matched": r.function([MEAN, VARIANCE], information.moment_size(rule))}
        arguments = [X, information.CURVATURE, MEAN, VARIANCE, WIDEST]
        return {"formula": r.function(arguments, information.morita_size(likelihood, rule))}
