"""Operations on scalars whose class depends on the path taken, such as a total that starts as the integer 0.

Most operations give the same whichever class such a scalar has, and are lowered once. The others are lowered for each
class, under a test of the scalar's tag.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ....ir import dtypes
from ....ir.dtypes import DTypes, in_numpy
from ....ir.types import PYTHON_SCALARS
from ..loops import layouts, values
from ..loops import opcodes as ops
from ..loops.code import Branch, Element, Expression, Literal
from ..loops.integers import Scope
from ..loops.values import Array, Scalar, Uncompilable, held_type, kind_of, map_scalars, scalar_class, tag_for
from ..loops.writer import Writer

Operands = Sequence[Any]


def mixed_in(value: Any) -> list[Scalar]:
    return [each for each in values.leaves(value) if isinstance(each, Scalar) and len(each.dtypes) > 1]


def has_class(value: Scalar, classes: DTypes) -> Expression:
    tags = sorted((tag_for(each) for each in classes), key=lambda tag: tag.value)
    tests = [ops.EQ(value.actual, tag, dtype=np.bool_) for tag in tags]
    return ops.OR(*tests, dtype=np.bool_) if tests else Literal(False, np.bool_)


def with_dtype(classes: DTypes, dtype: Any) -> DTypes:
    return frozenset(each for each in classes if np.dtype(each) == np.dtype(dtype))


def _narrowed(w: Writer, operands: Operands, value: Scalar, classes: DTypes) -> Any:
    """The operands, with `value` narrowed to these classes."""
    expression, wanted = value.expression, held_type(classes)
    if kind_of(value.dtype) == "c" and wanted is not value.dtype:
        expression = ops.REAL(expression, dtype=np.float64)
    known = w.scalar(expression, frozenset({wanted})) if wanted is not value.dtype else value
    narrow = Scalar(known.expression, classes, tag=value.tag)
    return map_scalars(lambda each: narrow if each is value else each, operands)


def once(operands: Operands, lower: Callable[[Operands], Any]) -> Any:
    """Lower an operation once, ignoring the tags. An operand that it returns unchanged keeps its tag."""
    plain = {each: each.plain for each in mixed_in(operands)}
    original = {new: old for old, new in plain.items()}
    result = lower(map_scalars(lambda each: plain.get(each, each), operands))
    return map_scalars(lambda each: original.get(each, each), result)


def assuming(w: Writer, operands: Operands) -> Operands:
    """The operands, each guarded to have its likeliest dtype. An array's dtype cannot depend on the path."""
    for value in dict.fromkeys(mixed_in(operands)):
        if (classes := with_dtype(value.dtypes, scalar_class(value.dtypes))) != value.dtypes:
            w.require(ops.IDENTITY, has_class(value, classes))
            operands = _narrowed(w, operands, value, classes)
    return operands


def split(w: Writer, operands: Operands, lower: Callable[[Operands], Any]) -> Any:
    """Lower an operation with a scalar result in both arms of a branch on one operand's class."""
    value = max(mixed_in(operands), key=lambda each: len(in_numpy(each.dtypes)))
    likeliest = scalar_class(value.dtypes)
    first = with_dtype(value.dtypes, likeliest) if len(in_numpy(value.dtypes)) > 1 else frozenset({likeliest})
    arms, results = (Scope(w.scope), Scope(w.scope)), []
    for arm, classes in zip(arms, (first, value.dtypes - first), strict=True):
        with w.inside(arm):
            results.append(lower(_narrowed(w, operands, value, classes)))
    if not all(isinstance(each, Scalar) for each in results):
        raise Uncompilable("a result whose type depends on the path taken")
    layout = layouts.Number(results[0].dtypes | results[1].dtypes)
    slots = list(layouts.slots_for(layout, w.hint))
    for arm, result in zip(arms, results, strict=True):
        with w.inside(arm):
            layouts.fill(w, slots, list(layouts.flatten(w, result, layout, may_copy=False)))
    w.add(Branch(has_class(value, first), w.origin, arms[0].statements, arms[1].statements))
    return layouts.unflatten(w, layout, iter(slots))


def ufunc(w: Writer, function: Any, operands: Operands, lower: Callable[[Operands], Any]) -> Any:
    """Lower a ufunc or an operator."""
    if not (mixed := mixed_in(operands)) or not all(isinstance(each, Scalar | Array) for each in operands):
        return once(operands, lower)
    given = [each.dtypes for each in operands]
    result = dtypes.of_ufunc(function, *given)
    plain = [values.plain_classes(each) if len(each) > 1 else each for each in given]
    if len(set(_computed_in(function, given, plain))) > 1:
        if any(isinstance(each, Array) for each in operands):
            return once(assuming(w, operands), lower)
        return split(w, operands, lambda known: ufunc(w, function, known, lower))
    value = once(operands, lower)
    if not isinstance(value, Scalar):
        return value
    if len(result) == 1:
        return Scalar(value.expression, result)
    # An operator gives a Python number if all its operands are.
    in_python = ops.AND(*(has_class(each, each.dtypes & PYTHON_SCALARS) for each in dict.fromkeys(mixed)))
    tags = (tag_for(*each) for each in (result & PYTHON_SCALARS, result - PYTHON_SCALARS))
    tag = w.temporary(ops.WHERE(in_python, *tags, dtype=np.int64), f"{w.hint}_type")
    return Scalar(value.expression, result, tag=tag)


def _computed_in(function: Any, *choices: list[DTypes]) -> Iterator[Any]:
    """For each class that the operands may have: the result's dtype, and whether they are rounded to float32 first."""
    for classes in (each for choice in choices for each in itertools.product(*choice)):
        given = [frozenset({each}) for each in classes]
        for result in in_numpy(dtypes.of_ufunc(function, *given)):
            yield from ((result, each is np.float32) for each in dtypes.promote(given))


def chosen(w: Writer, test: Scalar, one: Scalar, other: Scalar) -> Scalar:
    """`one if test else other`, without a branch."""
    layout = layouts.Number(one.dtypes | other.dtypes)
    slots = list(layouts.slots_for(layout, w.hint))
    choices = (list(layouts.flatten(w, each, layout, may_copy=False)) for each in (one, other))
    for slot, *pair in zip(slots, *choices, strict=True):
        w.store(Element(slot), ops.WHERE(test.expression, *pair, dtype=slot.dtype))
    result: Scalar = layouts.unflatten(w, layout, iter(slots))
    return result
