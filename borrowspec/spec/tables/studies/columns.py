"""The numbers that a table holds for each study, and how they bear on one another."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from borrowspec.expressions.domains import Domain
from borrowspec.likelihoods.groups import ARMS
from borrowspec.likelihoods.likelihood import Counts, Likelihood


@dataclass(frozen=True)
class StudyColumns:
    """The keys of a study's numbers."""

    domains: Mapping[str, Domain]
    """Each key, with the values that it may take."""
    amounts: tuple[str, ...]
    """The keys that count patients or exposure. A study with 0 in one of them says nothing."""
    counts: tuple[str, ...] = ()
    """The keys that count events."""
    at_most: Mapping[str, str] = field(default_factory=dict)
    """For a key, another that it cannot exceed."""

    @property
    def are_estimates(self) -> bool:
        """Whether each row gives an estimate and its error, which it may do in several ways."""
        return "estimate" in self.domains

    def for_both_arms(self) -> "StudyColumns":
        """The same columns twice, as `treatment_n` and `control_n`."""
        return StudyColumns(
            domains={f"{arm}_{key}": domain for arm in ARMS for key, domain in self.domains.items()},
            amounts=tuple(f"{arm}_{key}" for arm in ARMS for key in self.amounts),
            counts=tuple(f"{arm}_{key}" for arm in ARMS for key in self.counts),
            at_most={f"{arm}_{low}": f"{arm}_{high}" for arm in ARMS for low, high in self.at_most.items()},
        )


def columns_of(likelihood: Likelihood) -> StudyColumns:
    """Those of studies whose data have this likelihood."""
    domains = likelihood.inputs.study_columns
    amount = likelihood.inputs.amount.name
    if not isinstance(likelihood.outcomes, Counts):
        return StudyColumns(domains, (amount,), at_most={"ci_lower": "ci_upper"})
    (count,) = domains.keys() - {amount}
    is_within_size = likelihood.outcomes.most == likelihood.size
    return StudyColumns(domains, (amount,), (count,), {count: amount} if is_within_size else {})
