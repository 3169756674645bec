"""Resolves a design prior: for each key of a truth, a prior that is written out or one that the main model has."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations

from borrowspec.distributions.reference import REFERENCE
from borrowspec.errors import Location, nearest, suggestion
from borrowspec.expressions.scales import IDENTITY
from borrowspec.expressions.symbols import named
from borrowspec.likelihoods.groups import ARMS, CONTRASTS
from borrowspec.likelihoods.normal import NORMAL_LIKELIHOOD
from borrowspec.likelihoods.normal_sample import TRUE_SD
from borrowspec.likelihoods.sample_sd import SAMPLE_SD_LIKELIHOOD
from borrowspec.spec.document import Entries, Unreadable, shortened
from borrowspec.spec.plan import Parameter, TruthPrior
from borrowspec.spec.planned_arms import Arm, Sampling, Values, has_two_groups
from borrowspec.spec.priors.components import components_of
from borrowspec.spec.priors.resolve import resolve_prior, with_hyperparameters
from borrowspec.spec.schema.priors import PriorKeys
from borrowspec.spec.scope import Ledger, Place, Scope, Workspace
from borrowspec.spec.tree import DeclaredDistribution, MetaAnalysis, Prior

_WORD = "prior"
_SUBJECT = "a truth"
_NO_DATA = {"data.": "a design prior cannot depend on the current data"}


@dataclass(frozen=True)
class ResolvedArms:
    """The arms of one analysis, with the constants that they use."""

    arms: tuple[Arm, ...]
    constants: Values


@dataclass(frozen=True)
class _Reading:
    """One way to resolve a prior that is written out."""

    scope: Scope
    arm: str | None
    sampling: Sampling | None
    """Whose form a structure and a meta-analysis take. None is the normal one."""
    is_plain: bool = False
    """Whether it is a prior on the whole line, without a link, a meta-analysis or a hyperparameter."""


@dataclass(frozen=True)
class DesignPriorResolver:
    """Resolves the design priors of one analysis."""

    scope: Scope
    arm_scopes: Mapping[str, Scope]
    """By each arm's name: the constants and its planned sizes."""
    hyperparameters: Mapping[str, PriorKeys]
    parameter: Parameter
    model: ResolvedArms
    main: ResolvedArms
    """Those that the word `prior` stands for, so that every analysis is judged under the same belief."""

    def resolve(
        self, nodes: Mapping[str, PriorKeys | str], typed: Entries, by_arms: bool = False
    ) -> dict[str, TruthPrior]:
        """The prior of each key that has no mistake. `typed` are the same nodes as they were read.

        `by_arms` says that they are part of a design prior that is keyed by the arms.
        """
        by_arms = by_arms or "treatment" in nodes.keys() - {self.parameter.name}
        priors = {}
        for key, node in nodes.items():
            at = typed.line_of(key)
            if isinstance(typed[key], Unreadable):  # type: ignore[index]
                self.scope.skip()
            elif isinstance(node, PriorKeys):
                priors[key] = self._written(key, node, by_arms)
            elif existing := self._named(key, node, at):
                priors[key] = existing
        self.check_independence(list(priors.values()))
        return priors

    def check_independence(self, priors: list[TruthPrior]) -> None:
        """Refuses one of the spec's hyperparameters in the priors of two keys."""
        for first, second in combinations(priors, 2):
            for symbol in first.arm.hyperparameters:
                if symbol in second.arm.hyperparameters and symbol.name in self.hyperparameters:
                    message = f"two parts of this design prior use '{symbol}', but they are independent"
                    self.scope.refuse(second.at, f"{message}; give each its own")

    def _arm_of(self, key: str, arms: tuple[Arm, ...]) -> Arm | None:
        """The arm whose prior is about this key, if one is. A nuisance parameter's prior is held as an arm's."""
        others = dict(arms[0].nuisance) if arms else {}
        unknown = others.pop(named(key), None)
        if unknown and unknown.prior:
            is_sd = any(arm.sampling.settings.get(TRUE_SD.symbol) == unknown.symbol for arm in arms)
            sampling = Sampling(SAMPLE_SD_LIKELIHOOD if is_sd else NORMAL_LIKELIHOOD, {}, None, None, unknown.at)
            return Arm("", sampling, unknown.prior, {}, {}, others)
        for arm in arms:
            is_parameter = key == self.parameter.name
            if (arm.name == key and not is_parameter) or (is_parameter and not arm.name):
                return arm
        return None

    def _named(self, key: str, word: str, at: Location) -> TruthPrior | None:
        """What `prior` or `prior/NAME` stands for, or None after a mistake."""
        start, slash, path = word.partition("/")
        if start != _WORD:
            self.scope.refuse(at, _no_such_word(word))
            return None
        if not self.main.arms:
            self.scope.skip()
            return None
        arm = self._arm_of(key, self.main.arms)
        if arm is None:
            keys = "each arm" if self.main.arms[0].name else f"'{self.parameter.name}'"
            self.scope.refuse(at, f"the model has a prior for {keys}, and none for '{key}'; write a distribution here")
            return None
        if isinstance(arm.prior.body, DeclaredDistribution) and arm.prior.body.family is REFERENCE:
            self.scope.refuse(at, _no_such_word("reference"))
            return None
        if slash:
            random = [symbol for symbol, hyperparameter in arm.hyperparameters.items() if hyperparameter.prior]
            components = components_of(arm.prior, random)
            if path not in components:
                if not arm.prior.has_mistake:
                    advice = suggestion(word, (f"{_WORD}/{name}" for name in components))
                    advice = advice if components else f"it has none, so write '{_WORD}'"
                    self.scope.refuse(at, f"'{shortened(word)}' names no component of that prior; {advice}")
                return None
            arm = replace(arm, prior=components[path])
        return TruthPrior(arm, self.main.constants, at, is_analysis_prior=True, component=path)

    def _full_reading(self, key: str, at: Location) -> _Reading:
        """As the prior of an arm is read. A contrast or a derived quantity is read as a normal mean."""
        arms = self.model.arms
        if arm := self._arm_of(key, arms):
            scope = self.scope if named(key) in arms[0].nuisance else self.arm_scopes[arm.name]
            return _Reading(scope, arm.name, arm.sampling)
        if key in ARMS and key != self.parameter.name and arms[0].sampling.regression:
            return _Reading(self.scope, key, Sampling(arms[0].sampling.group_likelihood, {}, None, None, at))
        return _Reading(self.scope, "", Sampling(NORMAL_LIKELIHOOD, {}, None, None, at))

    def _written(self, key: str, node: PriorKeys, by_arms: bool) -> TruthPrior:
        """A prior that is written out, in whichever of two readings has the fewer mistakes.

        The plain one may reach beyond the key's range, which is then cut off. The full one allows every kind of prior.
        Where both hold, a design prior that is keyed by the arms takes the full one, and any other the plain one.
        """
        samplings = [arm.sampling for arm in self.model.arms]
        is_parameter_of_one_arm = key == self.parameter.name and not has_two_groups(samplings)
        plain = _Reading(self.scope, None, samplings[0] if is_parameter_of_one_arm else None, is_plain=True)
        full = self._full_reading(key, node.at)
        plain_mistakes = self._mistakes(key, node, plain)
        if full.sampling and full.sampling.declared is SAMPLE_SD_LIKELIHOOD:
            # Nothing is cut off an sd's prior, so it must keep to positive values.
            chosen = full
        elif not plain_mistakes and not by_arms:
            chosen = plain
        else:
            chosen = plain if plain_mistakes < self._mistakes(key, node, full) else full
        return self._read(key, node, chosen, self.scope.workspace.ledger)

    def _mistakes(self, key: str, node: PriorKeys, reading: _Reading) -> int:
        """How many the prior has in this reading. None of them is reported."""
        ledger = Ledger()
        self._read(key, node, reading, ledger)
        return len(ledger.problems)

    def _read(self, key: str, node: PriorKeys, reading: _Reading, ledger: Ledger) -> TruthPrior:
        outer = self.scope.workspace
        workspace = Workspace(ledger, [], reading.arm, reading.sampling, open=outer.open, numbers=outer.numbers)
        workspace.labels |= {*reading.scope.names, *self.hyperparameters}
        scope = replace(reading.scope, workspace=workspace, elsewhere={**reading.scope.elsewhere, **_NO_DATA})
        likelihood = NORMAL_LIKELIHOOD
        if reading.sampling and not reading.is_plain:
            likelihood = reading.sampling.historical_likelihood
            scope = with_hyperparameters(scope, self.hyperparameters)
        is_contrast = key == self.parameter.name and self.parameter.contrast is not None
        workspace.is_difference = is_contrast and CONTRASTS[str(self.parameter.contrast)] == IDENTITY
        prior = resolve_prior(scope, node, Place(_SUBJECT, likelihood.scale, is_parameter=not reading.is_plain))
        if is_contrast and not workspace.is_difference:
            _check_ratio(scope, prior, key)
        sampling = Sampling(likelihood, {}, None, None, node.at)
        arm = Arm(reading.arm or "", sampling, prior, workspace.hyperparameters, workspace.moments)
        return TruthPrior(arm, self.model.constants, node.at, tuple(dict.fromkeys(workspace.requirements)))


def _check_ratio(scope: Scope, prior: Prior, name: str) -> None:
    """Refuses the kinds of prior that are normal on the log of a ratio, and so are no prior of the ratio itself."""
    for part in prior.walk():
        if part.link or isinstance(part.body, MetaAnalysis):
            advice = f"add 'derived: {{log_{name}: log({name})}}', and key this prior by 'log_{name}'"
            scope.refuse(part.at, f"a link or a meta-analysis is about the log of a ratio; {advice}")
            return


def _no_such_word(word: str) -> str:
    """The message for text that is neither `prior` nor `prior/NAME`."""
    start, slash, path = word.partition("/")
    if word in PriorKeys.switches:
        return f"'{word}' is improper, and so is no design prior; write a proper prior, such as 'uniform'"
    if nearest(start, [_WORD]):
        return f"'{shortened(word)}' cannot stand here; write '{_WORD}{slash}{path}'"
    return f"'{shortened(word)}' cannot stand here; write '{_WORD}', '{_WORD}/NAME', or {PriorKeys.example()}"
