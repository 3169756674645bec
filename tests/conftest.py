"""Fixtures that tests of every part may use."""

from collections.abc import Iterator
from typing import Literal

import pytest
from likelihoods.relapses import OVERDISPERSED
from pydantic._internal._mock_val_ser import set_model_mocks
from pydantic.fields import FieldInfo

from borrowspec.likelihoods import LIKELIHOODS
from borrowspec.spec.schema.base import Keys
from borrowspec.spec.schema.data import DataKeys, OutcomeKeys, outcome_keys
from borrowspec.spec.schema.likelihoods import LikelihoodKeys, likelihood_keys
from borrowspec.spec.schema.priors import PriorKeys
from borrowspec.spec.schema.structure import StructureKeys
from borrowspec.spec.schema.studies import StudyKeys


def _descendants(node) -> Iterator[type[Keys]]:
    for child in node.__subclasses__():
        yield child
        yield from _descendants(child)


def _forget_validators():
    """Pydantic builds each one again when it is next used."""
    for node in set(_descendants(Keys)):
        if node.__pydantic_complete__:
            del node.__pydantic_core_schema__, node.__pydantic_validator__, node.__pydantic_serializer__
            set_model_mocks(node)
            node.__pydantic_complete__ = False


@pytest.fixture
def overdispersed():
    """The likelihood of likelihoods/relapses.py, as an entry of LIKELIHOODS for one test.

    The schema's classes are made from LIKELIHOODS when they are imported, so they are given the fields that the same
    functions make now.
    """
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(LIKELIHOODS, OVERDISPERSED.key, OVERDISPERSED)
        remade = {
            LikelihoodKeys: likelihood_keys(),
            **dict.fromkeys((OutcomeKeys, DataKeys, StudyKeys), outcome_keys()),
        }
        for node, source in remade.items():
            for key, field in source.model_fields.items():
                patch.setitem(node.model_fields, key, field)
        priors = FieldInfo.from_annotated_attribute(dict[Literal[tuple(LIKELIHOODS)], PriorKeys] | None, None)
        patch.setitem(StructureKeys.model_fields, "priors", priors)
        _forget_validators()
        yield OVERDISPERSED
    _forget_validators()
