"""Calls of operations that have a rule."""

import contextlib
import operator
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import runtime
from ..errors import NotStatic, Unsupported
from ..ir import calls, dtypes
from ..ir.nodes import Aggregate, Block, Const, Value, Var, tuple_of, variables_in
from ..ir.types import (
    ANY_KEY,
    NONE,
    NOTHING,
    UNKNOWN,
    ContainerType,
    Numeric,
    Opaque,
    SingletonType,
    TupleOf,
    Type,
    is_foreign,
    is_reference,
    may_carry,
)
from ..objects import callables
from ..runtime.overwriting import Key
from ..semantics import options
from ..semantics.operators import INSPECTIONS, ROUNDINGS
from ..syntax.footprints import footprint
from ..templates.registry import rule_for
from ..templates.rule import Rule
from . import containers, inlining
from .callbacks import with_callbacks
from .context import Context, Diverged, Speculation
from .folding import fold, is_foldable
from .opaque import failing, opaque, runs_users_code
from .opaque_code import code_in
from .user_operations import pure_body
from .values import Iterator, Virtual

_RAISE_IN_PYTHON = {operator.truediv: np.divide, operator.pow: np.power, operator.floordiv: np.floor_divide}


@dataclass(frozen=True)
class _Call:
    function: Any  # as the generated code calls it: perhaps a `Method` or an `Attribute`
    operation: Any  # what the rule is registered for
    rule: Rule
    args: Sequence[Any]
    kwargs: Mapping[str, Any]

    @property
    def operands(self) -> tuple[Any, ...]:
        return (*self.args, *self.kwargs.values())

    @property
    def name(self) -> str:
        return callables.display_name(self.operation)

    def split(self) -> tuple[list[Any], dict[str, Any], dict[str, Any]]:
        return options.split_options(self.function, self.rule, self.args, self.kwargs)


def apply(
    cx: Context, function: Any, rule: Rule, args: Sequence[Any], kwargs: Mapping[str, Any], operation: Any = None
) -> Any:
    call = _Call(function, operation or function, rule, args, kwargs)
    if is_foldable(function, rule) and (folded := fold(function, args, kwargs)):
        return folded
    if any(each.type is NOTHING for each in call.operands):
        return failing(cx, function, args, kwargs)
    if _meets_users_objects(call):
        return opaque(cx, function, args, kwargs, f"{call.name} is given an object with methods of its own")
    if result := _with_out_or_where(cx, call):
        return result
    if places := options.overwrites(rule, args, kwargs, lambda each: calls.is_constant(each, False)):
        return _overwriting(cx, call, places)
    if not cx.differentiates and function in _RAISE_IN_PYTHON:
        call = _quietly(cx, call)
    if rule.constant and rule.effects and callables.is_ours(call.operation):
        kwargs = {name: with_callbacks(cx, each) for name, each in kwargs.items()}
        call = replace(call, args=[with_callbacks(cx, each) for each in args], kwargs=kwargs)
    if not rule.trusted and (result := _if_pure(cx, call)):
        return result
    if rule.is_checked:
        cx.opaque_code.append((cx.origin, [call.operation, *code_in(call.operands)]))
    if rule.constant:
        return _constant(cx, call)
    try:
        bound = _bind(call)
    except Unsupported as problem:
        return _plain(cx, call, f"{call.name}: {problem.cause}")
    if rule.composite:
        return _compose(cx, call)
    if rule.may_return_tuple:
        return opaque(cx, function, args, kwargs, f"the rule of {call.name} does not declare results=")
    if not rule.trusted and _may_keep_state(call, bound):
        return opaque(cx, function, args, kwargs, f"{call.name} may keep something for later")
    if _has_no_number(rule, bound):
        return failing(cx, function, args, kwargs)
    if not cx.differentiates or cx.site in cx.facts.inactive:
        return _plain(cx, call)
    return _with_numeric_operands(cx, call, bound)


def _if_pure(cx: Context, call: _Call) -> Value | None:
    """The result of an operation with a user's rule, if its source shows it to be pure."""
    rule = call.rule
    if not rule.has_formula or rule.effects or rule.writes or rule.view or rule.results or rule.may_return_tuple:
        return None
    try:
        _bind(call)
    except Unsupported:
        return None
    if not (body := pure_body(cx, call.function, call.args, call.kwargs)):
        return None
    result = cx.apply(call.function, call.args, call.kwargs, rule.as_pure, keep=body.may_raise and cx.frame.is_users)
    if isinstance(result, Var) and not (rule.elementwise and result.type.rank == body.result.type.rank):
        result.shape = body.result.shape if body.result.type.rank == 0 else Var.of(body.result.type).shape
    if isinstance(result, Var):
        result.type = body.result.type
    return result


def _bind(call: _Call) -> dict[str, Any]:
    bound = call.rule.bind(*call.split()[:2])
    for option, value in bound.items():
        with contextlib.suppress(LookupError):
            value = calls.literal(value)
        call.rule.check_option(option, value)
    return bound


def _meets_users_objects(call: _Call) -> bool:
    """A built-in rule is written for numbers and arrays. A composition's own operations each see to their operands."""
    rule = call.rule
    if not rule.numpy_like or rule.composite or call.function in INSPECTIONS or callables.is_ours(call.operation):
        return False
    return runs_users_code(call.operands, makes_text=rule.constant and (rule.effects or rule.dtype is str))


def _constant(cx: Context, call: _Call) -> Any:
    """An operand of unknown type may give a comparison or a rounding a result with a slope."""
    result = _plain(cx, call)
    unknown = [each for each in call.operands if isinstance(each.type, Opaque) and not each.type.is_inert]
    is_arithmetic = call.rule.numpy_like and (call.rule.elementwise or call.function in ROUNDINGS)
    if unknown and is_arithmetic and len(call.operands) > 1 and cx.differentiates and cx.site not in cx.facts.inactive:
        cx.speculations.append(Speculation(cx.site, (), None))
        args = [result, tuple_of(unknown), *map(Const, cx.origin.location)]
        cx.emit(runtime.check_discrete, args, None, keep=True)
    return result


def _may_keep_state(call: _Call, bound: Mapping[str, Any]) -> bool:
    """As a layer does that keeps its activations. The taped form sees what each call stores, and who reads that."""
    rule = call.rule
    types = {name: getattr(value, "type", None) for name, value in bound.items() if name not in rule.operands}
    objects = {
        name: of.cls for name, of in types.items() if isinstance(of, ContainerType | Opaque) and is_reference(of)
    }
    assigns = footprint([call.operation], filter(None, objects.values())).assigns
    if rule.effects and not objects.keys().isdisjoint(rule.read_options):
        return True
    return bool(assigns and objects) or any(name in assigns for name, _ in footprint([rule.template]).state())


def _has_no_number(rule: Rule, bound: Mapping[str, Any]) -> bool:
    """Whether None or a string stands where a number must, with no object beside it that could make sense of that."""
    required = [bound.get(name) for name in rule.operands if rule.default(name) is not None]
    others = {each.type for each in required if isinstance(each, Var | Const) and not calls.numeric(each)}
    return rule.numpy_like and bool(others) and others <= {NONE, Opaque(str)}


def _with_out_or_where(cx: Context, call: _Call) -> Any:
    """The result, if the call has one of these options; else None."""
    positional, named, engine = call.split()
    out, where = engine.pop("out", Const(None)), engine.pop("where", Const(True))
    out = out.items[0] if isinstance(out, Aggregate) and len(out.items) == 1 else out
    into_floats = isinstance(out.type, Numeric) and may_carry(out.type)
    is_masked = not calls.is_constant(where, True)
    if out.type != NONE and (getattr(call.function, "nout", 1) > 1 or (into_floats and call.rule.effects)):
        raise cx.refuse(f"{call.name} is given out=")
    is_cast = out.type == NONE and options.may_drop_imaginary(
        call.rule, engine, getattr(engine.get("casting"), "value", 0)
    )
    rewritten = options.rewriting(
        has_out=cx.differentiates and into_floats,
        is_masked=cx.differentiates and is_masked and (into_floats or call.rule.has_formula),
        drops_imaginary=is_cast and any(each.type.may_be_complex for each in positional),
    )
    if rewritten:
        return cx.run(rewritten, out, where, Const(call.operation), *positional, **named, **engine)
    if out.type == NONE:
        return None
    if not isinstance(out.type, Numeric):
        return opaque(cx, call.function, call.args, call.kwargs, "the type of out= is not known")
    place = "out" if "out" in call.kwargs else max(k for k, each in enumerate(call.args) if each is out)
    args, kwargs = containers.concrete_arguments(cx, call.args, call.kwargs)
    cx.emit(call.function, args, None, kwargs=kwargs, written=(place,))
    return out


def _overwriting(cx: Context, call: _Call, places: tuple[tuple[Key, Key], ...]) -> Any:
    """The options are dropped, unless it turns out that an operand may be read afterwards."""
    site, given = cx.site, dict[Key, Any]([*enumerate(call.args), *call.kwargs.items()])
    if site in cx.facts.shared:
        return cx.run(
            options.call_overwriting, Const(call.operation), calls.constant(places), *call.args, **call.kwargs
        )
    operands = [given[key] for _, key in places]
    given |= {option: Const(False) for option, _ in places}
    args, kwargs = [given[k] for k in range(len(call.args))], {name: given[name] for name in call.kwargs}
    result = apply(cx, call.function, call.rule, args, kwargs, call.operation)
    cx.site = site
    for each in operands:
        if isinstance(each, Var) and is_reference(each.type):
            cx.emit(options.discard, [each], None, keep=True)
    return result


def _quietly(cx: Context, call: _Call) -> _Call:
    """Python's own floats raise where NumPy's give infinity, and the reverse sweep must not raise."""
    left, right = call.args
    if not all(calls.numeric(each) and each.type.may_be_python for each in call.args):
        return call
    if call.function is not operator.truediv and not (left.type.inexact or right.type.inexact):
        return call  # arithmetic on indices
    if isinstance(right, Const) and (right.value in range(9) if call.function is operator.pow else right.value != 0):
        return call
    if calls.is_scalar(left) and not left.type.may_be_complex:
        return replace(call, args=[cx.apply(np.float64, [left]), right])
    return replace(call, function=_RAISE_IN_PYTHON[call.function])


def _plain(cx: Context, call: _Call, obstacle: str = "") -> Any:
    args, kwargs = containers.concrete_arguments(cx, call.args, call.kwargs)
    result = cx.apply(call.function, args, kwargs, call.rule, obstacle=obstacle, **_effects(cx, call))
    return _unshared(cx, result) if call.rule.is_checked and call.rule.has_formula else result


def _unshared(cx: Context, result: Any) -> Any:
    if isinstance(result, Aggregate):
        return result.map(lambda item: _unshared(cx, item))
    if isinstance(result, Var) and is_reference(result.type):
        return cx.emit(runtime.unshared, [result], result.clone(), rule=rule_for(runtime.unshared))
    return result


def _effects(cx: Context, call: _Call) -> dict[str, Any]:
    rule, package = call.rule, callables.package_of(call.function)
    # Dead arithmetic is dropped, but a failed factorisation is an exception that the user should get.
    is_arithmetic = rule.elementwise or rule.reduction or rule.linear or rule.multilinear or rule.constant
    may_raise = package == "math" or not rule.trusted or not (is_arithmetic or package == "builtins")
    # SciPy's `overwrite_a=True` and the like let it use its arguments as scratch space.
    overwrites = package != "tangentish" and any(
        name.startswith("overwrite") and not calls.is_constant(v, False) for name, v in call.kwargs.items()
    )
    written = (
        k for k, each in enumerate(call.args) if overwrites and isinstance(each, Var) and is_reference(each.type)
    )
    return {"keep": rule.runs_once or (may_raise and cx.frame.is_users), "written": (*written, *_output(call))}


def _output(call: _Call) -> list[int | str]:
    """Where the call has the array that scipy.ndimage writes its result to, if it has one."""
    names = list(call.rule.signature.parameters) if call.rule.composite and call.rule.numpy_like else []
    if "output" not in names:
        return []
    is_positional = names.index("output") < len(call.args)
    output = call.args[names.index("output")] if is_positional else call.kwargs.get("output")
    is_array = isinstance(output, Var) and is_reference(output.type)
    return [names.index("output") if is_positional else "output"] if is_array else []


# Compositions


def _compose(cx: Context, call: _Call) -> Any:
    """Inline the composition, unless no derivative flows through the call. Then it serves only to find the type."""
    rule, site = call.rule, cx.site
    if any(isinstance(each, Virtual) for each in call.operands) or inlining.is_generator(rule.template):
        return _expand(cx, call)
    if (known := cx.facts.inactive.get(site)) and known[0] == [each.type for each in call.operands]:
        return _as_written(cx, call, known[1])
    is_constant = not cx.differentiates or not any(map(_may_carry, call.operands))
    is_declared = rule.dtype and (rule.shape or rule.rank is not None)
    if is_constant and (rule.effects or (is_declared and not cx.differentiates)):
        return _plain(cx, call)
    outer, has_callback = cx.block, cx.differentiates and runs_users_code(call.operands, makes_text=False)
    try:
        with cx.inside(Block()) as expansion, cx.tentatively() as assigned:
            result = _expand(cx, call)
    except NotStatic as problem:
        if has_callback:
            return opaque(cx, call.function, call.args, call.kwargs, f"{call.name}: {problem.reason}")
        return _plain(cx, call, f"{call.name}: {problem.reason}")
    except Diverged:
        if getattr(expansion.statements[-1], "function", None) is runtime.unsupported:
            return _plain(cx, call, f"{call.name} has no derivative in this case")
        outer.statements += expansion.statements
        raise
    if has_callback and rule.effects and not rule.view and not calls.numeric(result):
        # There is no telling later that such a call is constant, and then it must run as written.
        return opaque(cx, call.function, call.args, call.kwargs, f"{call.name} returns more than numbers")
    if calls.numeric(result) and expansion.statements and not rule.writes:
        if is_constant:
            return _as_written(cx, call, result.type)
        if rule.effects or not has_callback:  # as written, the user's code would run out of sight
            cx.speculations.append(Speculation(site, call.operands, result))
    outer.statements += expansion.statements
    cx.variables.update(assigned)
    is_repeatable = rule.may_be_repeated and not has_callback and not callables.is_ours(call.operation)
    return _laid_out(cx, call, site, result) if cx.differentiates and is_repeatable else result


def _laid_out(cx: Context, call: _Call, site: Hashable, result: Any) -> Any:
    """Where the program can tell, the results get the layouts that the operation itself gives them."""
    is_tuple = isinstance(result, Aggregate) and issubclass(result.cls, tuple)
    parts = list(result.items) if is_tuple else [result]
    cx.facts.composed[site] = matrices = [each for each in parts if _is_new_matrix(cx, call, each)]
    if site not in cx.facts.laid_out or not matrices:
        return result
    args, kwargs = containers.concrete_arguments(cx, call.args, call.kwargs)
    plain = cx.emit(call.function, args, Opaque(tuple) if is_tuple else result.clone(), kwargs=kwargs)
    for place, part in enumerate(parts):
        if part in matrices:
            like = cx.emit(operator.getitem, [plain, Const(place)], part.clone()) if is_tuple else plain
            parts[place] = cx.emit(
                runtime.laid_out_like, [part, like], part.clone(), rule=rule_for(runtime.laid_out_like)
            )
    return replace(result, items=tuple(parts)) if is_tuple else parts[0]


def _is_new_matrix(cx: Context, call: _Call, value: Any) -> bool:
    """Whether it is of floats, may have several axes, and is not an argument or a view of one."""
    if not isinstance(value, Var) or not calls.numeric(value) or value.type.optional or value.type.rank in (0, 1):
        return False
    bases = list(cx.bases(value))
    made = cx.definitions.get(bases[-1])
    may_be_given = (call.rule.view or "output" in call.rule.signature.parameters) and (not made or made.move)
    return may_carry(value.type) and not may_be_given and not set(bases) & set(variables_in(call.operands))


def _expand(cx: Context, call: _Call) -> Any:
    positional, named, engine = call.split()
    result = inlining.inline(cx, Const(call.rule.template), positional, named)
    return result if engine.get("dtype", Const(None)).type == NONE else cx.run(np.asarray, result, engine["dtype"])


def _may_carry(value: Any) -> bool:
    """A user's function may read a global that holds differentiated values."""
    if isinstance(value, Const) and code_in([value]):
        return True
    return any(map(_may_carry, value.items)) if isinstance(value, Aggregate) else may_carry(value.type)


def _as_written(cx: Context, call: _Call, result: Type) -> Value:
    if not result.rank and callables.package_of(call.function) != "builtins":
        # A composition need not agree with the original on how a scalar is boxed.
        result = Numeric(dtypes.in_numpy(result.dtypes) | dtypes.in_python(result.dtypes), result.rank)
    args, kwargs = containers.concrete_arguments(cx, call.args, call.kwargs)
    return cx.emit(call.function, args, result, kwargs=kwargs, rule=call.rule, **_effects(cx, call))


# Operands


def _with_numeric_operands(cx: Context, call: _Call, bound: Mapping[str, Any]) -> Any:
    """A template expects each operand to be a number or an array."""
    converted: dict[Any, Any] = {}
    for name in call.rule.operands:
        given = bound.get(name, ())
        for value in given if isinstance(given, tuple) else (given,):
            if is_foreign(value.type) or _holds_objects(value):
                return _plain(cx, call, "an operand is an object with arithmetic of its own")
            converted[value] = _as_operand(cx, value, name in call.rule.sequences)
    args = [converted.get(each, each) for each in call.args]
    kwargs = {name: converted.get(each, each) for name, each in call.kwargs.items()}
    result = _plain(cx, replace(call, args=args, kwargs=kwargs))
    if (
        call.rule.sequences
        and isinstance(result, Var)
        and calls.numeric(result)
        and any(map(_may_hold_others, args[:1]))
    ):
        cx.speculations.append(Speculation(cx.site, (), None))
        cx.emit(runtime.check_numeric, [result, *map(Const, cx.origin.location)], None, keep=True)
    return result


def _item_types(of: Type, depth: int = 8) -> list[Type]:
    """Those of what nested lists and tuples hold."""
    if depth and isinstance(of, TupleOf):
        return [each for item in of.items for each in _item_types(item, depth - 1)]
    if depth and isinstance(of, ContainerType) and issubclass(of.cls, list | tuple):
        return _item_types(of.cell.load(ANY_KEY), depth - 1)
    return [of]


def _items_of(value: Any) -> list[Type]:
    if isinstance(value, Aggregate) and issubclass(value.cls, list | tuple):
        return [each for item in value.items for each in _items_of(item)]
    return _item_types(value.type)


def _holds_objects(value: Any) -> bool:
    """Whether NumPy would make an array of objects or of text from it, or unpack an object."""
    items = _items_of(value)
    is_sequence = containers.is_container(value, list, tuple)
    is_odd = is_sequence and any(
        isinstance(each, SingletonType) or is_foreign(each) or each == Opaque(str) for each in items
    )
    return is_odd or any(isinstance(each, ContainerType) and each.cls is not dict for each in items)


def _may_hold_others(value: Any) -> bool:
    is_sequence = containers.is_container(value, list, tuple)
    return is_sequence and any(each.optional or each == UNKNOWN for each in _items_of(value))


def _as_operand(cx: Context, value: Any, stays_sequence: bool) -> Any:
    if isinstance(value, Iterator):
        value = cx.run(list, value)
    if isinstance(value.type, Numeric) or value.type == NONE:
        return value
    if value.type == Opaque(range):
        return cx.apply(np.asarray, [value])
    if isinstance(value.type, ContainerType | TupleOf):
        if stays_sequence and isinstance(value, Aggregate):
            return value.map(lambda item: _as_operand(cx, item, True))
        return value if stays_sequence else cx.run(np.asarray, value)
    cx.speculations.append(Speculation(cx.site, (), None))
    args = [containers.concrete(cx, value), *map(Const, cx.origin.location)]
    return cx.emit(runtime.check_numeric, args, Numeric(), rule=calls.MAY_ALIAS)
