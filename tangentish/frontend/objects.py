"""Attributes, methods and constructors."""

import contextlib
import dataclasses
import inspect
import operator
import sys
import types
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..ir import calls
from ..ir.nodes import Aggregate, Attribute, Const, Method, Value, Var
from ..ir.types import ANY_KEY, INT, NONE, NOTHING, UNKNOWN, UNSET, ContainerType, Numeric, Opaque, TupleOf, scalar
from ..objects import callables, classes
from ..objects.callables import MISSING, class_attribute
from ..objects.classes import has_own_methods
from ..objects.registry import fields_of
from ..semantics.attributes import Member, classify, intercepts
from ..templates.registry import static_rule_for
from . import containers, operations, prelude, stand_ins
from .context import Context
from .folding import fold
from .opaque import failing, observe, opaque
from .signatures import is_plain_class
from .values import BuiltinMethod, Iterator, Partial, Super, Virtual, stand_in_class

_LIMITS = np.finfo, np.iinfo, type(sys.float_info)


def attribute(cx: Context, owner: Any, name: str) -> Any:
    if isinstance(owner, Super):
        bases = cx.captures.bases_of(owner.instance.type.cls)
        base = cx.captures.defining_class(bases[bases.index(owner.after) + 1 :], name) or object
        return _class_member(cx, base, name, owner.instance)
    if stand_in_class(owner):
        if (found := stand_ins.member(cx, owner, name)) is None:
            raise cx.refuse(f"the attribute {name} of a library's object is followed only on the tape")
        return found
    if isinstance(owner, Virtual):
        raise cx.refuse(f"the attribute {name} of a local function or an iterator is read")
    if owner.type in (NOTHING, NONE, UNSET):
        return failing(cx, Attribute(name), [owner])
    if isinstance(owner, Aggregate) and owner.cls is slice and name in ("start", "stop", "step"):
        return owner.items[("start", "stop", "step").index(name)]
    if isinstance(owner.type, Numeric):
        return _of_number(cx, owner, name)
    if isinstance(owner, Const):
        containers.concrete(cx, owner)  # the attribute is this very function's, and not that of any with its code
        return _of_constant(cx, owner.value, name)
    if isinstance(owner.type, ContainerType | TupleOf):
        return _of_container(cx, owner, name)
    found = cx.captures.member(owner.type.cls, name) if owner.type.cls else MISSING
    if isinstance(found, property) and (rule := static_rule_for(found)):
        return operations.apply(cx, Attribute(name), rule, [owner], {}, found)
    if callable(found):
        return BuiltinMethod(owner, name)
    if owner.type.cls in _LIMITS and name in ("eps", "epsilon", "tiny", "max", "min"):
        return cx.emit(Attribute(name), [owner], _type_of_limit(cx, owner), rule=calls.PLAIN)
    if owner.type == Opaque(range) or (not owner.type.foreign and name in ("size", "ndim")):
        return cx.emit(Attribute(name), [owner], INT, rule=None, keep=True)
    return opaque(cx, Attribute(name), [owner], {}, f"the type whose {name} is read is not known", writes=False)


def _type_of_limit(cx: Context, limits: Any) -> Numeric:
    if limits.type.cls is not np.finfo:
        return scalar(int if limits.type.cls is np.iinfo else float)
    with contextlib.suppress(LookupError, TypeError, ValueError):
        return scalar(np.finfo(calls.literal(cx.definitions[limits].args[0])).dtype.type)
    return scalar(np.float16, np.float32, np.float64, np.longdouble)


def shape_of(cx: Context, value: Any) -> Value:
    rank = value.type.rank
    if rank == 0:
        return Aggregate(tuple, ())
    if rank:
        target = Var.of(TupleOf((INT,) * rank))
    else:
        cell = cx.new_cell()
        cell.store(ANY_KEY, INT)
        target = Var.of(ContainerType(tuple, cell))
    target.measures = value.shape
    has_attribute = not value.type.may_be_python and not value.type.optional
    return cx.emit(Attribute("shape") if has_attribute else np.shape, [value], target)


def _of_number(cx: Context, owner: Any, name: str) -> Any:
    of = owner.type
    if cx.handlers and cx.frame.is_users and of.may_be_python and not hasattr(0.0, name):
        raise cx.refuse(f"inside a try statement, a number may lack the attribute {name}")
    if name == "shape":
        return shape_of(cx, owner)
    if name == "ndim" and of.rank is not None:
        return Const(of.rank)
    if name == "dtype" and len(of.dtypes) == 1 and of.inexact:
        return Const(np.dtype(of.dtype))
    if name == "real" and not of.may_be_complex:
        return owner
    if of.may_be_python and not cx.frame.is_users:
        owner = cx.apply(np.asarray, [owner])  # a template takes every operand for a NumPy value
    if name in ("ndim", "size", "dtype"):
        return cx.emit(Attribute(name), [owner], Opaque(np.dtype) if name == "dtype" else INT)
    descriptor = class_attribute(np.ndarray, name)
    if callable(descriptor):
        return BuiltinMethod(owner, name)
    if rule := static_rule_for(descriptor):
        return operations.apply(cx, Attribute(name), rule, [owner], {}, descriptor)
    return opaque(cx, Attribute(name), [owner], {}, f"the attribute {name} has no rule", writes=False)


def _of_constant(cx: Context, owner: Any, name: str) -> Any:
    if isinstance(owner, str):
        return BuiltinMethod(Const(owner), name)
    if owner is sys and name == "modules":  # a guard would go through it on every call, and any import changes it
        return cx.emit(Attribute(name), [Const(sys)], UNKNOWN, rule=calls.PLAIN)
    is_namespace = isinstance(owner, types.ModuleType | type)
    if is_namespace and callables.is_users_own(owner) and not hasattr(type(owner), name):
        if isinstance(owner, type) and cx.captures.member(owner, name) is not MISSING:
            return _class_member(cx, owner, name, None)
        if (slot := (id(vars(owner)), name)) in cx.facts.assigned_globals:
            return cx.value_in(slot)
        if isinstance(owner, types.ModuleType) and name in vars(owner):
            return cx.captures.read_global(vars(owner), name)
    if may_compute(owner, name) or (found := getattr(owner, name, MISSING)) is MISSING:
        raise cx.refuse(f"there is no plain attribute {name}")
    is_indexer = static_rule_for(getattr(type(found), "__getitem__", None))  # such as `np.r_`
    is_code = callable(found) or isinstance(found, types.ModuleType) or is_indexer
    package = callables.package_of(owner)
    is_fixed = package in ("numpy", "math", "scipy") and (is_namespace or isinstance(owner, np.ufunc))
    if is_code or (is_fixed and not isinstance(found, np.ndarray)) or isinstance(owner, np.dtype):
        return cx.captures.read_library_attribute(owner, name, is_guarded=cx.frame.is_users)
    if cx.frame.is_users:
        cx.packages_read.add(package)
        if package in cx.facts.changing_packages and not is_fixed:
            return opaque(cx, Attribute(name), [Const(owner)], {}, f"{name} may change", writes=False)
    return cx.captures.follow(None, (id(owner), "." + name), lambda _: getattr(owner, name, MISSING), name)


def may_compute(owner: Any, name: str) -> bool:
    """Whether reading the attribute of a constant may run the user's code, which must not happen while compiling."""
    if isinstance(owner, types.ModuleType) and callables.is_users_own(owner):
        return name not in vars(owner) and "__getattr__" in vars(owner)
    return has_own_methods(type(owner)) and name not in fields_of(owner)


def _of_container(cx: Context, owner: Any, name: str) -> Any:
    cls = owner.type.cls
    fields = (
        getattr(cls, "_fields", None) or (owner.keys if isinstance(owner, Aggregate) and cls is tuple else None) or ()
    )
    if name in fields:
        return containers.load(cx, owner, Const(fields.index(name)))
    if cls in (list, dict, tuple) or (
        classes.is_named_tuple(cls) and name in ("_replace", "_asdict", "index", "count")
    ):
        return BuiltinMethod(owner, name)
    if name == "__class__":
        return Const(cls)
    member = cx.captures.member(cls, name)
    held = (
        owner.keys or ()
        if isinstance(owner, Aggregate)
        else owner.type.cell.find().entries
        if isinstance(owner.type, ContainerType)
        else ()
    )
    if cx.captures.member(cls, "__getattribute__") not in (
        object.__getattribute__,
        tuple.__getattribute__,
        types.SimpleNamespace.__getattribute__,
    ):
        raise cx.refuse(f"{cls.__name__} defines __getattribute__")
    is_field = classify(member) in (Member.ABSENT, Member.SLOT)
    if name in held or (ANY_KEY in held and member is MISSING):
        is_default = name in getattr(cls, "__dataclass_fields__", ()) and not intercepts(member)
        if not is_field and not is_default:
            raise cx.refuse(f"{name} is an attribute both of {cls.__name__} and of its instance")
        return containers.load(cx, owner, Const(name), Attribute(name))
    if is_field:
        return cx.unreachable(f"{cls.__name__} has no plain attribute {name}")
    return _class_member(cx, cls, name, owner)


def _class_member(cx: Context, cls: type, name: str, instance: Any) -> Any:
    member, read = cx.captures.member(cls, name), cx.captures.read_class_attribute
    match classify(member):
        case Member.PROPERTY if instance:
            return cx.call(read(cls, name, "fget"), [instance])
        case Member.STATIC_METHOD:
            return read(cls, name, "__func__")
        case Member.CLASS_METHOD:
            return Partial(read(cls, name, "__func__"), (Const(instance.type.cls if instance else cls),), {})
        case Member.METHOD if instance:
            return Partial(read(cls, name), (instance,), {})
        case Member.METHOD | Member.VALUE | Member.ABSENT:
            return read(cls, name)
    raise cx.refuse(f"{cls.__name__}.{name} is a descriptor")


def special_method(cx: Context, owner: Any, name: str) -> Any:
    """The bound method behind an operator, if it is written in Python or has a rule; else None."""
    cls = type(owner.value) if isinstance(owner, Const) else getattr(owner.type, "cls", None)
    member = cx.captures.member(cls, name) if cls and not isinstance(owner.type, Numeric) else MISSING
    if static_rule_for(member):
        return BuiltinMethod(owner, name) if isinstance(owner, Var) else Partial(Const(member), (owner,), {})
    if isinstance(member, types.FunctionType) and isinstance(owner.type, ContainerType | TupleOf):
        return _class_member(cx, owner.type.cls, name, owner)
    return None


def is_plain_field(cx: Context, owner: Any, name: str) -> bool:
    """Whether assigning to the attribute stores the value and does nothing else."""
    if not isinstance(owner.type, ContainerType):
        return False
    setter, member = (cx.captures.member(owner.type.cls, each) for each in ("__setattr__", name))
    return member is MISSING and isinstance(setter, types.WrapperDescriptorType)


def set_attribute(cx: Context, owner: Any, name: str, value: Any, plainly: bool = False) -> None:
    if isinstance(owner.type, Numeric) and name in ("real", "imag"):
        cx.run(operator.setitem, attribute(cx, owner, name), Const(...), value)
    elif isinstance(owner.type, Opaque) or owner.type is NOTHING:
        opaque(cx, setattr, [owner, Const(name), value], {}, f"the type whose {name} is set is not known")
    elif not isinstance(owner.type, ContainerType) or not is_plain_class(cls := owner.type.cls):
        raise cx.refuse(f"the attribute {name} of an array, a function, a class or a module is set")
    elif not plainly and (method := special_method(cx, owner, "__setattr__")):
        cx.call(method, [Const(name), value])
    elif classify(member := cx.captures.member(cls, name)) is Member.PROPERTY:
        cx.call(cx.captures.read_class_attribute(cls, name, "fset"), [owner, value])
    elif intercepts(member):
        raise cx.refuse(f"{cls.__name__}.{name} is a descriptor")
    else:
        containers.change(
            cx, object.__setattr__ if plainly else setattr, [owner, Const(name), value], Const(name), stores=2
        )


def call_method(cx: Context, method: BuiltinMethod, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    owner, name = method.owner, method.name
    if cx.site in cx.facts.stood_in or any(map(stand_in_class, args)):
        if stand_in_class(adopted := stand_ins.adopted(cx, owner) if isinstance(owner, Var) else None):
            return cx.call(attribute(cx, adopted, name), args, kwargs)
    if containers.is_container(owner):
        return _call_container_method(cx, owner, name, args, kwargs)
    if isinstance(owner, Const) and isinstance(owner.value, str):
        if folded := fold(getattr(owner.value, name), args, kwargs):
            return folded
    if owner.type == Opaque(str):
        return observe(cx, Method(name), [owner, *args], Opaque(str if name in ("format", "join") else None), kwargs)
    operation = class_attribute(np.ndarray if isinstance(owner.type, Numeric) else owner.type.cls, name)
    if rule := static_rule_for(operation):
        return operations.apply(cx, Method(name), rule, [owner, *args], kwargs, operation)
    return opaque(cx, Method(name), [owner, *args], kwargs, f"the method {name} has no rule")


def _call_container_method(cx: Context, owner: Any, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    cls = owner.type.cls
    if name in ("index", "count"):
        return observe(cx, Method(name), [owner, *args], INT, keep=True)
    if name in ("_replace", "_asdict"):
        fields = {field: attribute(cx, owner, field) for field in cls._fields}
        return construct(cx, cls, [], {**fields, **kwargs}) if name == "_replace" else cx.run(dict, **fields)
    if cls is list and not kwargs:
        return containers.call_list_method(cx, owner, name, args)
    if name in ("keys", "values", "items"):
        return Iterator(name, (owner,), None)
    if cls is dict and name in prelude.DICT_METHODS:
        return cx.call(Const(prelude.DICT_METHODS[name]), [owner, *args], kwargs)
    if cls is dict and name == "copy":
        return cx.run(dict, owner)
    raise cx.refuse(f"the {cls.__name__} method {name} is called")


def construct(cx: Context, cls: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    new, call = cx.captures.member(cls, "__new__"), cx.captures.member(type(cls), "__call__")
    if call is not type.__call__ or inspect.isabstract(cls) or (isinstance(new, staticmethod) and is_plain_class(cls)):
        raise cx.refuse(f"{cls.__name__} has a metaclass or a __new__ that makes its instances")
    if classes.is_named_tuple(cls):
        given = {**dict(zip(cls._fields, args, strict=False)), **kwargs}
        if len(given) != len(args) + len(kwargs) or {*given, *cls._field_defaults} != set(cls._fields):
            raise cx.refuse(f"the arguments do not fit {cls.__name__}")
        defaults = Const(cls.__new__)
        items = (
            given.get(name) or cx.captures.read_default(defaults, name, k - len(cls._fields))
            for k, name in enumerate(cls._fields)
        )
        return Aggregate(cls, tuple(items))
    if cls is types.SimpleNamespace and not args:
        return containers.create(cx, cls, list(kwargs.values()), list(kwargs))
    if hasattr(cls, "__dataclass_fields__") and classes.is_generated(cx.captures.member(cls, "__init__")):
        return _construct_dataclass(cx, cls, args, kwargs)
    instance = containers.create(cx, cls, [], [])
    cx.call(_class_member(cx, cls, "__init__", instance), args, kwargs)
    return instance


def _construct_dataclass(cx: Context, cls: type, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    try:
        given, fields, passed_on = classes.dataclass_arguments(cls, args, kwargs)
    except TypeError as error:
        raise cx.refuse(f"the arguments do not fit {cls.__name__}: {error}") from None
    for field in fields:
        if field.name not in given:
            given[field.name] = _default_of(cx, field)
    names, is_frozen = [field.name for field in fields], cls.__dataclass_params__.frozen  # type: ignore[attr-defined]
    setters = [cx.captures.member(type(cx.captures.member(cls, name)), "__set__") for name in names]
    has_setattr = not is_frozen and cx.captures.member(cls, "__setattr__") is not object.__setattr__
    if has_setattr or any(each not in (MISSING, types.MemberDescriptorType.__set__) for each in setters):
        instance = containers.create(cx, cls, [], [])
        for name in names:
            set_attribute(cx, instance, name, given[name], plainly=is_frozen)
    else:
        instance = containers.create(cx, cls, [given[name] for name in names], names)
    if cx.captures.member(cls, "__post_init__") is not MISSING:
        extra = [given.get(name) or cx.captures.read_class_attribute(cls, name) for name in passed_on]
        cx.call(_class_member(cx, cls, "__post_init__", instance), extra)
    return instance


def _default_of(cx: Context, field: dataclasses.Field[Any]) -> Any:
    if field.default_factory is not dataclasses.MISSING:
        return cx.run(field.default_factory)
    return cx.captures.follow(None, field, lambda _: field.default, field.name, fixed=True)
