"""The vocabulary of the steps about several arms or groups, and the analyses that stand for them in the other steps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from borrowspec.expressions.symbols import X, positive, real
from borrowspec.graph.derivation.forms import FunctionName
from borrowspec.graph.derivation.terms import DATA, POINT
from borrowspec.graph.model import arm_graph
from borrowspec.graph.nodes import Point, Weighted
from borrowspec.graph.reduction import ReducedArm, reduce_arm
from borrowspec.spec.plan import Analysis, MasterProtocol
from borrowspec.spec.planned_arms import Arm

EACH, OTHER = real("g"), real(r"g^{\prime}")
"""The index of an arm or a group, and that of another."""
OTHERS, NULLS = real(r"\mathcal{O}_{g}"), real(r"\mathcal{N}")
"""Every arm but g; and the substudies whose truth is null or worse."""
OWN_DATA, CONTROL_DATA, TIE_BREAK = real("y_{g}"), real(r"y_{\mathrm{C}}"), real("u")
OUTCOMES, OWN_OUTCOMES = real(r"\mathcal{Y}"), real(r"\mathcal{Y}_{g}")
CONTROL_OUTCOMES = real(r"\mathcal{Y}_{\mathrm{C}}")

ALL_DATA = FunctionName("p", [DATA])
OWN_CDF, CONTRAST_CDF = FunctionName("F_{g}", [POINT]), FunctionName("D_{g}", [POINT])
OWN_MEAN, OWN_WEIGHT, BEST = real("E_{g}"), positive("w_{g,k}^{*}"), real(r"P_{\mathrm{best},g}")
OWN_POSTERIOR = FunctionName("p_{g}", [X])
OTHER_CDF, OTHER_ATOM = FunctionName(r"F_{g^{\prime}}", [X]), FunctionName(r"M_{g^{\prime}}", [X])

SAMPLING, OWN_SAMPLING = FunctionName("H", [DATA]), FunctionName("H_{g}", [OWN_DATA])
CONTROL_SAMPLING = FunctionName(r"H_{\mathrm{C}}", [CONTROL_DATA])
SUCCEEDS, PAIR_SUCCEEDS = (
    FunctionName(r"\mathrm{S}_{g}", [DATA]),
    FunctionName(r"\mathrm{S}_{g}", [OWN_DATA, CONTROL_DATA]),
)
GIVEN_CONTROL = FunctionName("q_{g}", [CONTROL_DATA])
OWN_SUCCESS, FAMILYWISE = real(r"P_{\mathrm{S},g}"), real(r"\mathrm{FWER}")


@dataclass(frozen=True)
class Representative:
    """An ordinary analysis that some steps are about."""

    substudy: str
    analysis: Analysis
    arms: Sequence[ReducedArm]


def _model_of(arm: Arm) -> tuple[object, ...]:
    """All that the steps print of an arm. Its size is not among that."""
    graph, reduced = arm_graph(arm), reduce_arm(arm)
    thresholds = {symbol: unknown.threshold for symbol, unknown in arm.hyperparameters.items()}
    hyperparameters = graph.hyperpriors, graph.maximised, graph.moments, thresholds
    return graph.prior, list(reduced.by_name), hyperparameters, graph.uncertain, arm.sampling.declared


def like_arms(protocol: MasterProtocol) -> dict[str, list[str]]:
    """The arms other than the control, in sets that the same steps serve. Each set goes by the name of its first."""
    models: dict[str, object] = {}
    sets: dict[str, list[str]] = {}
    for name, substudy in protocol.substudies.items():
        models[name] = _model_of(substudy.arms[0])
        first = next(other for other, model in models.items() if model == models[name])
        sets.setdefault(first, []).append(name)
    return sets


@dataclass(frozen=True, eq=False)
class ProtocolTerms:
    """The parts of one model's derivation that depend on its spec."""

    protocol: MasterProtocol
    direction: int
    """Of benefit: 1, -1, or 0 if there is none."""

    @property
    def first(self) -> Analysis:
        return next(iter(self.protocol.substudies.values()))

    @property
    def noun(self) -> str:
        return "arm" if self.protocol.has_control else "group"

    @cached_property
    def like_arms(self) -> dict[str, list[str]]:
        return like_arms(self.protocol)

    @cached_property
    def stated(self) -> list[Representative]:
        """The first group by itself; or one comparison for each set of like arms, with the arm under its own name."""
        if not self.protocol.has_control:
            return [Representative(next(iter(self.protocol.substudies)), self.first, [reduce_arm(self.first.arms[0])])]
        control, found = reduce_arm(self.first.arms[1]), []
        for name in self.like_arms:
            substudy = self.protocol.substudies[name]
            arm = replace(substudy.arms[0], name=name)
            found.append(Representative(name, replace(substudy, arms=(arm, control.arm)), [reduce_arm(arm), control]))
        return found

    @cached_property
    def stated_arms(self) -> list[ReducedArm]:
        """Any control comes first."""
        return [*self.stated[0].arms[1:], *(one.arms[0] for one in self.stated)]

    @cached_property
    def given_arms(self) -> list[ReducedArm]:
        """The same, given what they share. In a group's, the hyperparameters are symbols that still need a value."""
        if self.protocol.has_control or not self.first.arms[0].hyperparameters:
            return self.stated_arms
        return [reduce_arm(replace(self.first.arms[0], hyperparameters={}))]

    @cached_property
    def shared_priors(self) -> Mapping[sp.Symbol, tuple[Weighted, ...]]:
        """The variables given which the arms or the groups are independent, each after those that its prior uses."""
        arm = self.stated_arms[0]
        return arm.shared_priors if self.protocol.has_control else {**arm.shared_priors, **arm.hyperpriors}

    @property
    def shared(self) -> sp.Symbol:
        """What stands for all of those together."""
        return next(iter(self.shared_priors)) if len(self.shared_priors) == 1 else real(r"\Psi")

    def given(self, name: FunctionName | sp.Symbol) -> FunctionName:
        """A result of the first stage, as a function of the shared variables."""
        if isinstance(name, FunctionName):
            return FunctionName(name.latex, name.variables, [self.shared])
        return FunctionName(name.name, [self.shared])

    @property
    def predictive(self) -> FunctionName:
        """The marginal likelihood of arm or group g."""
        return FunctionName("f_{g}", [self.shared])

    @property
    def ancillary(self) -> FunctionName:
        return FunctionName("A_{g}", [self.shared])

    @property
    def has_atoms(self) -> bool:
        """Whether some prior gives a single value a positive probability."""
        return any(isinstance(part.distribution, Point) for arm in self.stated_arms for part in arm.components)

    @property
    def is_conditional_on_control(self) -> bool:
        """Whether a comparison's verdict depends on nothing but its arm's data and the control's."""
        return self.protocol.has_control and not self.shared_priors
