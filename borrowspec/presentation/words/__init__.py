"""The one vocabulary of the report, the terminal and `diff`: a model and its rule in plain words."""

from borrowspec.graph.derivation.names import label
from borrowspec.presentation.words.data import (
    amount_words,
    data_words,
    has_planned_count,
    likelihood_words,
    outcome_label,
    outcome_noun,
    planned_words,
    size_symbol,
    size_words,
    unit_of,
)
from borrowspec.presentation.words.parameters import (
    arm_label,
    glyph,
    parameter_label,
    parameter_words,
    ratio_name,
    working_name,
)
from borrowspec.presentation.words.phrases import capital, lowered, sentence, with_article, with_unit
from borrowspec.presentation.words.priors import (
    arm_words,
    component_words,
    model_words,
    prior_words,
    whole_prior_words,
    why_no_prior,
)
from borrowspec.presentation.words.rules import (
    benefit,
    benefit_words,
    conditions_words,
    event_words,
    first_probability,
    rule_words,
    target_words,
)

__all__ = [
    "amount_words",
    "arm_label",
    "arm_words",
    "benefit",
    "benefit_words",
    "capital",
    "component_words",
    "conditions_words",
    "data_words",
    "event_words",
    "first_probability",
    "glyph",
    "has_planned_count",
    "label",
    "likelihood_words",
    "lowered",
    "model_words",
    "outcome_label",
    "outcome_noun",
    "parameter_label",
    "parameter_words",
    "planned_words",
    "prior_words",
    "ratio_name",
    "rule_words",
    "sentence",
    "size_symbol",
    "size_words",
    "target_words",
    "unit_of",
    "whole_prior_words",
    "why_no_prior",
    "with_article",
    "with_unit",
    "working_name",
]
