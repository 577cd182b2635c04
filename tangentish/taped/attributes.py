"""Python's attribute protocol, reimplemented so that properties and descriptors run on the tape."""

import operator
import sys
import types
import weakref
from typing import Any

import numpy as np

from ..errors import Unsupported
from ..objects.arrays import ARRAY, DeviceArray
from ..objects.callables import MISSING, class_attribute, package_of
from ..objects.extensions import extension_of
from ..objects.registry import fields_of, per_class
from ..runtime.checks import NUMBERS
from ..semantics.attributes import Member, classify, intercepts
from ..syntax.reachability import referent_of
from ..templates.registry import rule_for
from . import operations
from .context import TapeContext
from .protocols import method_of


def get(tape: TapeContext, owner: Any, name: str, *default: Any) -> Any:
    """`getattr`."""
    owner = _behind_proxy(owner)
    try:
        if getter := method_of(owner, "__getattribute__"):
            return tape.call(getter, owner, name)
        return look_up(tape, owner, name)
    except AttributeError:
        if not (fallback := method_of(owner, "__getattr__")):
            if default:
                return default[0]
            raise
    try:
        return tape.call(fallback, owner, name)
    except AttributeError:
        if default:
            return default[0]
        raise


def has(tape: TapeContext, owner: Any, name: str) -> bool:
    if isinstance(owner, ARRAY):
        return hasattr(owner, name)
    return get(tape, owner, name, MISSING) is not MISSING


def look_up(tape: TapeContext, owner: Any, name: str) -> Any:
    """`object.__getattribute__`, or that of a class, a module or `super()`."""
    cls = type(owner)
    member = class_attribute(cls, name)
    is_number = isinstance(owner, (np.ndarray, NUMBERS)) and (cls is np.ndarray or not _is_computed(member))
    if is_number or isinstance(owner, DeviceArray):
        return _of_number(tape, owner, name)
    if cls is super:
        return _of_super(tape, owner, name)
    own = class_attribute(owner, name) if issubclass(cls, type) else MISSING
    if _is_computed(member) and (intercepts(member) or (own is MISSING and name not in fields_of(owner))):
        return _compute(tape, member, owner, cls)
    if getter := method_of(own, "__get__"):
        return tape.call(getter, own, None, owner)
    if isinstance(member, types.GetSetDescriptorType) and (rule := rule_for(member)):
        return operations.apply(tape, member, rule, (owner,), {}, lambda of: tape.run(getattr, of, name))
    _expose(tape, owner, name)
    return tape.escapes.attribute_read(owner, _compiled(cls, getattr, "__getattribute__", "__getattr__")(owner, name))


def _expose(tape: TapeContext, owner: Any, name: str) -> None:
    if (extension := extension_of(type(owner))) and name in extension.storage:
        tape.call(extension.expose, owner)


def _of_number(tape: TapeContext, owner: Any, name: str) -> Any:
    descriptor = class_attribute(np.ndarray, name)
    if name == "__class__" or not (isinstance(descriptor, types.GetSetDescriptorType) and tape.table.is_active(owner)):
        return tape.run(getattr, owner, name)
    if not (rule := rule_for(descriptor)):
        return tape.call_library(descriptor, (owner,), {})
    return operations.apply(tape, descriptor, rule, (owner,), {}, lambda of: tape.run(getattr, of, name))


def _of_super(tape: TapeContext, proxy: Any, name: str) -> Any:
    after, owner, cls = (vars(super)[each].__get__(proxy) for each in ("__thisclass__", "__self__", "__self_class__"))
    bases = cls.__mro__[cls.__mro__.index(after) + 1 :] if cls and owner is not cls else ()
    member = next((vars(base)[name] for base in bases if name in vars(base)), MISSING)
    return _compute(tape, member, owner, cls) if _is_computed(member) else getattr(proxy, name)


def _is_computed(member: Any) -> bool:
    """Whether reading this attribute of a class through an instance runs code."""
    if isinstance(member, property) and member.fget is not None:
        return True
    return method_of(member, "__get__") is not None or _is_extension_descriptor(type(member))


@per_class
def _is_extension_descriptor(cls: type) -> bool:
    """Whether it is a compiled class of computed attributes from outside Python, which may call anything."""
    getter, is_method = class_attribute(cls, "__get__"), class_attribute(cls, "__call__") is not MISSING
    if is_method or type(getter) is not types.WrapperDescriptorType:
        return False
    return package_of(getter.__objclass__) not in sys.stdlib_module_names


def _compute(tape: TapeContext, member: Any, owner: Any, cls: type) -> Any:
    if classify(member) is Member.CACHED_PROPERTY:
        return vars(owner).setdefault(member.attrname, tape.call(member.func, owner))
    if getter := method_of(member, "__get__"):
        return tape.call(getter, member, owner, cls)
    if isinstance(member, property):
        return tape.call(member.fget, owner)
    return tape.call_library(type(member).__get__, (member, owner, cls), {})


def bind(tape: TapeContext, member: Any, owner: Any, cls: type | None = None) -> Any:
    """The `__get__` of a built-in descriptor."""
    if owner is not None and isinstance(member, property) and member.fget:
        return tape.call(member.fget, owner)
    if isinstance(member, types.GetSetDescriptorType) and isinstance(owner, (np.ndarray, NUMBERS)):
        return _of_number(tape, owner, member.__name__)
    return member.__get__(owner, cls)


def assign(tape: TapeContext, owner: Any, name: str, value: Any) -> None:
    """`setattr`."""
    owner = _behind_proxy(owner)
    if isinstance(owner, ARRAY) and name in ("real", "imag", "flat"):
        tape.call(operator.setitem, get(tape, owner, name), slice(None) if name == "flat" else ..., value)
    elif isinstance(owner, ARRAY) and hasattr(np.ndarray, name) and tape.table.is_active(owner):
        raise Unsupported(f"the {name} of a differentiated array is changed in place", "Use reshape or astype.")
    elif setter := method_of(owner, "__setattr__"):
        tape.call(setter, owner, name, value)
    else:
        store(tape, owner, name, value)


def store(tape: TapeContext, owner: Any, name: str, value: Any) -> None:
    """`object.__setattr__`, or that of a class or a module."""
    member = class_attribute(type(owner), name)
    if setter := method_of(member, "__set__"):
        tape.call(setter, member, owner, value)
    elif isinstance(member, property) and member.fset:
        tape.call(member.fset, owner, value)
    elif isinstance(member, types.GetSetDescriptorType) and name[:2] != "__" and not isinstance(owner, BaseException):
        tape.call_library(member.__set__, (owner, value), {})  # compiled code, which may convert the value
    else:
        _expose(tape, owner, name)
        _compiled(type(owner), setattr, "__setattr__")(owner, name, value)
        tape.escapes.attribute_stored(owner, value)
        tape.caches.note_store(owner, value)


def delete(tape: TapeContext, owner: Any, name: str) -> None:
    """`delattr`."""
    member = class_attribute(type(owner), name)
    if deleter := method_of(owner, "__delattr__"):
        tape.call(deleter, owner, name)
    elif deleter := method_of(member, "__delete__"):
        tape.call(deleter, member, owner)
    elif isinstance(member, property) and member.fdel:
        tape.call(member.fdel, owner)
    else:
        delattr(owner, name)


def _compiled(cls: type, builtin: Any, *names: str) -> Any:
    """The built-in implementation of an attribute method, bypassing any override that the class has in Python."""
    if not any(isinstance(class_attribute(cls, name), types.FunctionType) for name in names):
        return builtin
    return next(each for base in cls.__mro__ if type(each := vars(base).get(names[0])) is types.WrapperDescriptorType)


def _behind_proxy(owner: Any) -> Any:
    return owner if type(owner) not in weakref.ProxyTypes or (found := referent_of(owner)) is None else found
