"""One object for each kind of trial. It knows which code analyses, designs and shows that kind."""

from typing import Any

from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.kinds.kind import Kind
from borrowspec.kinds.ordinary import Ordinary
from borrowspec.kinds.protocols import Groups, SeveralArms
from borrowspec.loading.sources import Loaded

AnyKind = Kind[Any, Any, Any]


def kind_of(loaded: Loaded) -> AnyKind:
    if not isinstance(loaded.main, ProtocolTrial):
        return Ordinary(loaded)
    return SeveralArms(loaded) if loaded.main.protocol.has_control else Groups(loaded)
