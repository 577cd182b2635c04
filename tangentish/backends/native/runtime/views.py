"""Arrays as Numba sees them: a pointer and a shape, with no reference count, strides or checks to compile.

Lowering has guarded every index. An array's alias group tells LLVM which accesses are independent.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.imputils import lower_builtin, lower_cast
from numba.core.typeconv import Conversion
from numba.core.typing import templates
from numba.extending import NativeValue, box, make_attribute_wrapper, models, register_model, unbox
from numba.np.numpy_support import as_dtype, from_dtype

from . import notation

WORD = ir.IntType(64)

intrinsic: Callable[[Callable[..., Any]], Any] = numba.extending.intrinsic(prefer_literal=True)


class View(types.Type):  # type: ignore[misc]
    """The type of a C-ordered array. If it is `flipped`, its last two axes are swapped."""

    def __init__(self, dtype: Any, rank: int, group: int | None = None, flipped: bool = False) -> None:
        self.dtype, self.rank, self.group, self.flipped = dtype, rank, group, flipped
        super().__init__(f"view({dtype}, {rank}, {group}, {flipped})")

    @property
    def ungrouped(self) -> "View":
        return View(self.dtype, self.rank, None, self.flipped)

    def can_convert_to(self, context: Any, other: Any) -> Any:
        return Conversion.safe if other == self.ungrouped else None


class _ViewModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, of: View) -> None:
        shape = types.UniTuple(types.int64, of.rank)
        # The owner is the NumPy array that is exactly this, if there is one.
        super().__init__(manager, of, [("data", types.voidptr), ("shape", shape), ("owner", types.voidptr)])


register_model(View)(_ViewModel)
make_attribute_wrapper(View, "shape", "shape")
lower_cast(View, View)(lambda context, builder, source, target, value: value)


def type_of(declared: Any) -> Any:
    if isinstance(declared, notation.Array):
        return View(from_dtype(declared.dtype), declared.rank, declared.group)
    if isinstance(declared, notation.Number):
        return from_dtype(declared.dtype)
    items = [type_of(each) for each in notation.leaves(declared)]
    return items[0] if len(items) == 1 else types.Tuple(items)


def make_view(context: Any, builder: Any, of: View, data: Any, shape: Sequence[Any], owner: Any = None) -> Any:
    fields = [data, cgutils.pack_array(builder, shape, WORD), owner or cgutils.voidptr_t(None)]
    return cgutils.make_anonymous_struct(builder, fields, context.get_value_type(of))


def data_of(builder: Any, view: Any) -> Any:
    return builder.extract_value(view, 0)


def entries_of(context: Any, builder: Any, of: View, view: Any) -> Any:
    return builder.bitcast(data_of(builder, view), context.get_data_type(of.dtype).as_pointer())


def shape_of(builder: Any, of: View, view: Any) -> list[Any]:
    return [builder.extract_value(view, [1, axis]) for axis in range(of.rank)]


def integers(context: Any, builder: Any, of: Any, value: Any) -> list[Any]:
    """The items of a tuple, or one integer."""
    if not isinstance(of, types.BaseTuple):
        return [context.cast(builder, value, of, types.int64)]
    return [context.cast(builder, builder.extract_value(value, k), each, types.int64) for k, each in enumerate(of)]


def tagged(builder: Any, access: Any, group: object) -> Any:
    """Mark a load or a store with its alias group, as TBAA metadata."""
    if group is not None:
        add = builder.module.add_metadata
        kind = add([f"group {group}", add(["tangentish"]), WORD(0)])
        access.set_metadata("tbaa", add([kind, kind, WORD(0)]))
    return access


def pointer_to(context: Any, builder: Any, of: View, view: Any, indices: list[Any]) -> Any:
    pairs = list(zip(indices, shape_of(builder, of, view), strict=True))
    offset = WORD(0)
    for index, length in [*pairs[:-2], *pairs[:-3:-1]] if of.flipped else pairs:
        offset = builder.add(builder.mul(offset, length, flags=["nsw"]), index, flags=["nsw"])
    return builder.gep(entries_of(context, builder, of, view), [offset], inbounds=True)


def declare(function: Any, typer: Callable[..., Any]) -> None:
    """Type an operator directly: `overload` would compile a function for each signature."""
    body = {"key": function, "generic": lambda self, args, kwargs: typer(*args), "metadata": {"target": "cpu"}}
    templates.infer_global(function)(type("Template", (templates.AbstractTemplate,), body))


declare(operator.getitem, lambda a, index: a.dtype(a, types.unliteral(index)) if isinstance(a, View) else None)
declare(
    operator.setitem,
    lambda a, index, value: types.none(a, types.unliteral(index), a.dtype) if isinstance(a, View) else None,
)


def _load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    of, indices = signature.args[0], integers(context, builder, signature.args[1], args[1])
    stored = tagged(builder, builder.load(pointer_to(context, builder, of, args[0], indices)), of.group)
    return context.data_model_manager[of.dtype].from_data(builder, stored)


def _store(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    of, indices = signature.args[0], integers(context, builder, signature.args[1], args[1])
    stored = context.data_model_manager[of.dtype].as_data(builder, args[2])
    tagged(builder, builder.store(stored, pointer_to(context, builder, of, args[0], indices)), of.group)


for _index in (types.Integer, types.BaseTuple):
    lower_builtin(operator.getitem, View, _index)(_load)
    lower_builtin(operator.setitem, View, _index, types.Any)(_store)


@intrinsic
def part(typing: Any, array: Any, start: Any, shape: Any) -> Any:
    """The entries from the index `start` on, as an array of this shape."""
    result = View(array.dtype, len(shape), array.group)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = pointer_to(context, builder, array, args[0], integers(context, builder, start, args[1]))
        data = builder.bitcast(first, cgutils.voidptr_t)
        return make_view(context, builder, result, data, integers(context, builder, shape, args[2]))

    return result(array, start, shape), generate


@intrinsic
def transposed(typing: Any, array: Any) -> Any:
    result = View(array.dtype, array.rank, array.group, not array.flipped)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        *stack, rows, columns = shape_of(builder, array, args[0])
        return make_view(context, builder, result, data_of(builder, args[0]), [*stack, columns, rows])

    return result(array), generate


@intrinsic
def count_matrices(typing: Any, stack: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return functools.reduce(builder.mul, shape_of(builder, stack, args[0])[:-2], WORD(1))

    return types.int64(stack), generate


@intrinsic
def matrix_at(typing: Any, stack: Any, index: Any) -> Any:
    """One matrix of a stack, by its flat index in C order."""
    result = View(stack.dtype, 2, stack.group, stack.flipped)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        shape = shape_of(builder, stack, args[0])[-2:]
        first = builder.gep(entries_of(context, builder, stack, args[0]), [builder.mul(args[1], builder.mul(*shape))])
        return make_view(context, builder, result, builder.bitcast(first, cgutils.voidptr_t), shape)

    return result(stack, types.int64), generate


def call_c(builder: Any, name: str, result: Any, *args: Any) -> Any:
    signature = ir.FunctionType(result, [each.type for each in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _unbox(of: View, array: Any, c: Any) -> Any:
    """View a NumPy array. The caller has checked its dtype, rank and order, and keeps it alive."""
    fields = c.context.make_array(types.Array(of.dtype, of.rank, "C"))(c.context, c.builder)
    where = c.builder.bitcast(fields._getpointer(), cgutils.voidptr_t)
    call_c(c.builder, "numba_adapt_ndarray", cgutils.int32_t, array, where)
    data, shape = c.builder.bitcast(fields.data, cgutils.voidptr_t), cgutils.unpack_tuple(c.builder, fields.shape)
    return NativeValue(make_view(c.context, c.builder, of, data, shape, array))


def _box(of: View, view: Any, c: Any) -> Any:
    """The NumPy array for a view: its owner, or else a new one that borrows its memory."""
    builder, dtype = c.builder, as_dtype(of.dtype)
    owner = builder.extract_value(view, 2)
    boxed = cgutils.alloca_once_value(builder, owner)
    c.pyapi.incref(owner)
    with builder.if_then(cgutils.is_null(builder, owner)):
        shape = shape_of(builder, of, view)
        shape = [*shape[:-2], *shape[:-3:-1]] if of.flipped else shape
        lengths = cgutils.alloca_once_value(builder, cgutils.pack_array(builder, shape, WORD))
        rank, kind, size = map(cgutils.int32_t, (of.rank, dtype.num, dtype.itemsize))
        layout = builder.bitcast(lengths, cgutils.voidptr_t), cgutils.voidptr_t(None), data_of(builder, view)
        array = call_c(builder, "numba_ndarray_new", c.pyapi.pyobj, rank, *layout, kind, size)
        builder.store(c.pyapi.object_getattr_string(array, "mT") if of.flipped else array, boxed)
        if of.flipped:
            c.pyapi.decref(array)
    return builder.load(boxed)


unbox(View)(_unbox)
box(View)(_box)
