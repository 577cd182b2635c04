"""What reading or assigning an attribute does, going by what the class holds under that name."""

import enum
import functools
import types
from typing import Any

from ..objects.callables import MISSING


class Member(enum.Enum):
    ABSENT = enum.auto()
    SLOT = enum.auto()
    PROPERTY = enum.auto()
    CACHED_PROPERTY = enum.auto()
    METHOD = enum.auto()
    STATIC_METHOD = enum.auto()
    CLASS_METHOD = enum.auto()
    DESCRIPTOR = enum.auto()  # of any other kind
    VALUE = enum.auto()


_KINDS: dict[type, Member] = {
    types.MemberDescriptorType: Member.SLOT,
    property: Member.PROPERTY,
    functools.cached_property: Member.CACHED_PROPERTY,
    types.FunctionType: Member.METHOD,
    types.WrapperDescriptorType: Member.METHOD,
    staticmethod: Member.STATIC_METHOD,
    classmethod: Member.CLASS_METHOD,
}


def classify(member: Any) -> Member:
    if member is MISSING:
        return Member.ABSENT
    return _KINDS.get(type(member)) or (Member.DESCRIPTOR if hasattr(type(member), "__get__") else Member.VALUE)


def intercepts(member: Any) -> bool:
    """Whether it is a data descriptor other than a slot, and so runs in place of any access to the instance's field."""
    return hasattr(type(member), "__set__") and classify(member) is not Member.SLOT
