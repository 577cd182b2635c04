"""The builder of one LLVM function, with conversions, memory accesses, calls and failure.

Every function returns a *status*: 0 if it ran to its end, `RAISED` if a Python exception is pending, and otherwise the
number of the line whose guard failed.
"""

import contextlib
import dataclasses
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np
from llvmlite import ir

from .values import (
    BIT,
    BYTE,
    INT,
    POINTER,
    WORD,
    CompileError,
    Number,
    View,
    llvm_type,
    parts_of,
    type_of,
    with_parts,
)

RAISED = -1
_OF_LITERAL = {bool: np.bool_, int: np.int64, float: np.float64}
_KINDS = "biufc"


class Intrinsic:
    """Decorate a function of a builder and operands. A kernel that calls it has it emit code in that place."""

    def __init__(self, emit: Callable[..., Any]) -> None:
        self.emit = emit

    def __call__(self, *args: Any) -> Any:
        raise TypeError("only a kernel can call this")


class Module(ir.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.known: dict[Hashable, Any] = {}  # what is emitted once


class _Freeze(ir.Instruction):  # type: ignore[misc]
    def descr(self, buffer: list[str]) -> None:
        buffer.append(f"freeze {self.type} {self.operands[0].get_reference()}\n")


class Builder(ir.IRBuilder):  # type: ignore[misc]
    def __init__(self, module: Module, name: str, parameters: Sequence[Any], result: Any = INT) -> None:
        function = ir.Function(module, ir.FunctionType(result, parameters), module.get_unique_name(name))
        function.linkage = "internal"
        function.attributes.add("nounwind")
        self.prologue = ir.IRBuilder(function.append_basic_block())
        super().__init__(function.append_basic_block())
        self.prologue.position_before(self.prologue.branch(self.block))
        self.line = 1
        self.known: dict[Hashable, Any] = {}  # what is emitted once
        self._status: Any = None  # the phi node of the block through which the function fails

    # Numbers

    def number(self, value: Any, dtype: Any = None) -> Number:
        """A number or a constant as a `Number`, converted as by `astype`."""
        if not isinstance(value, Number):
            if type(value) not in _OF_LITERAL:
                raise CompileError(f"{type_of(value)} is not a number")
            own = _OF_LITERAL[type(value)]
            value = Number(llvm_type(own)(value), own)
        return value if dtype in (None, value.dtype) else Number(self._converted(value, dtype), dtype)

    def word(self, value: Any) -> Any:
        return self.number(value, np.int64).value

    def truth(self, value: Any) -> Any:
        return self.number(value, np.bool_).value

    def _converted(self, x: Number, dtype: Any) -> Any:
        kind, wanted = np.dtype(dtype).kind, llvm_type(dtype)
        if kind == "c":
            return self.complex(x, 0.0).value
        if x.kind == "c":
            if kind != "b":
                raise CompileError("a complex number is taken as a real one")
            return self.or_(*map(self.truth, self.real_and_imag(x)))
        if kind == "b":
            return (self.fcmp_unordered if x.kind == "f" else self.icmp_signed)("!=", x.value, x.value.type(0))
        if x.kind == "f" and kind == "f":
            return (self.fpext if dtype is np.float64 else self.fptrunc)(x.value, wanted)
        if x.kind == "f":  # frozen, as the guard of its range may come later
            self._insert(frozen := _Freeze(self.block, WORD, "freeze", [self.fptosi(x.value, WORD)]))
            return self.trunc(frozen, wanted)
        if kind == "f":
            return (self.sitofp if x.kind == "i" else self.uitofp)(x.value, wanted)
        if wanted.width < x.value.type.width:
            return self.trunc(x.value, wanted)
        return (self.sext if x.kind == "i" else self.zext)(x.value, wanted)

    def complex(self, real: Any, imag: Any) -> Number:
        value = llvm_type(np.complex128)(ir.Undefined)
        for place, part in enumerate((real, imag)):
            value = self.insert_value(value, self.number(part, np.float64).value, place)
        return Number(value, np.complex128)

    def real_and_imag(self, z: Number) -> tuple[Number, Number]:
        return Number(self.extract_value(z.value, 0), np.float64), Number(self.extract_value(z.value, 1), np.float64)

    def materialised(self, value: Any) -> Any:
        """The value with each constant number made a `Number`."""
        if isinstance(value, tuple):
            return tuple(map(self.materialised, value))
        return self.number(value) if type(value) in _OF_LITERAL else value

    def like(self, model: Any, value: Any) -> Any:
        """The value, converted for a variable that has the type of `model`. Only a number's width may narrow."""
        value = self.materialised(value)
        if isinstance(model, tuple) and isinstance(value, tuple):
            return tuple([self.like(*pair) for pair in zip(model, value, strict=True)])
        if isinstance(model, Number) and isinstance(value, Number):
            if _KINDS.index(value.kind) <= _KINDS.index(model.kind.replace("i", "u")):
                return self.number(value, model.dtype)
        elif isinstance(model, View) and isinstance(value, View):
            value = dataclasses.replace(value, group=model.group)
        if type_of(model) != type_of(value):
            raise CompileError(f"{type_of(value)} is stored as {type_of(model)}")
        return value

    # Memory

    def slot(self, of: Any, count: int | None = None) -> Any:
        """A pointer to memory in the function's frame."""
        slot = self.prologue.alloca(of, count)
        slot.type = POINTER
        return slot

    def offset(self, pointer: Any, count: Any, of: Any = BYTE) -> Any:
        return self.gep(pointer, [WORD(count) if isinstance(count, int) else count], True, source_etype=of)

    def read(self, pointer: Any, dtype: Any, group: Hashable = None) -> Number:
        loaded = self.tagged(self.load(pointer, typ=_stored_type(dtype)), group)
        return Number(self.icmp_signed("!=", loaded, BYTE(0)) if dtype is np.bool_ else loaded, dtype)

    def write(self, pointer: Any, x: Number, group: Hashable = None) -> None:
        self.tagged(self.store(self.zext(x.value, BYTE) if x.dtype is np.bool_ else x.value, pointer), group)

    def tagged(self, access: Any, group: Hashable) -> Any:
        """Mark a load or a store with its alias group, as TBAA metadata."""
        if group is not None:
            if (key := ("group", group)) not in self.module.known:
                add = self.module.add_metadata
                kind = add([f"group {group}", add(["tangentish"]), WORD(0)])
                self.module.known[key] = add([kind, kind, WORD(0)])
            access.set_metadata("tbaa", self.module.known[key])
        return access

    def entry(self, array: View, index: Any) -> Any:
        """A pointer to an entry."""
        indices = array.as_stored(list(map(self.word, index if isinstance(index, tuple) else (index,))))
        if len(indices) != len(array.shape):
            raise CompileError("an array has another number of axes")
        place = indices[0] if indices else WORD(0)
        for each, length in zip(indices[1:], array.stored_shape[1:], strict=True):
            place = self.add(self.mul(place, length, flags=["nsw"]), each, flags=["nsw"])
        return self.offset(array.data, place, _stored_type(array.dtype))

    def get(self, array: View, index: Any) -> Number:
        return self.read(self.entry(array, index), array.dtype, array.group)

    def set(self, array: View, index: Any, value: Any) -> None:
        self.write(self.entry(array, index), self.number(value, array.dtype), array.group)

    def pack(self, value: Any, pointer: Any = None) -> Any:
        """Store the parts of a value side by side, by default in the function's frame."""
        parts = parts_of(value)
        packed = ir.LiteralStructType([each.type for each in parts])
        pointer = pointer or self.slot(packed)
        for place, each in enumerate(parts):
            self.store(each, self.gep(pointer, [INT(0), INT(place)], True, source_etype=packed))
        return pointer

    def unpack(self, model: Any, pointer: Any) -> Any:
        packed = ir.LiteralStructType([each.type for each in parts_of(model)])
        fields = (self.gep(pointer, [INT(0), INT(k)], True, source_etype=packed) for k in range(len(packed)))
        return with_parts(model, (self.load(each, typ=of) for each, of in zip(fields, packed, strict=True)))

    def loop_hints(self) -> Any:
        """Metadata for one loop. Unrolling a loop of unknown length costs compile time, and slows short ones down."""
        hint = self.module.add_metadata(["llvm.loop.unroll.runtime.disable"])
        node = ir.MDValue(self.module, [], str(len(self.module.metadata)))
        node.operands = node, hint
        return node

    # Symbols

    def symbol(self, name: str) -> Any:
        """The address that the linker gives this name."""
        if name not in self.module.globals:
            ir.GlobalVariable(self.module, BYTE, name).type = POINTER
        return self.module.globals[name]

    def text(self, text: str) -> Any:
        if (key := ("text", text)) not in self.module.known:
            data = bytearray(text.encode() + b"\0")
            constant = ir.GlobalVariable(
                self.module, ir.ArrayType(BYTE, len(data)), self.module.get_unique_name("text")
            )
            constant.initializer, constant.global_constant = constant.value_type(data), True
            constant.linkage, constant.type = "private", POINTER
            self.module.known[key] = constant
        return self.module.known[key]

    def call_c(self, name: str, result: Any, *args: Any, fixed: int | None = None, is_pure: bool = False) -> Any:
        """Call a C function or an LLVM intrinsic. A variadic one has `fixed` named parameters."""
        if name not in self.module.globals:
            signature = ir.FunctionType(result, [each.type for each in args[:fixed]], var_arg=fixed is not None)
            attributes = ir.Function(self.module, signature, name).attributes
            for each in ("nounwind", "readnone")[: 1 + is_pure]:
                attributes.add(each)
        return self.call(self.module.globals[name], args)

    # Failure

    @property
    def may_fail(self) -> bool:
        return self._status is not None

    def fail_unless(self, condition: Any, status: Any = None) -> None:
        """Leave the function, by default with the present line as its status."""
        if not self.may_fail:
            leaving = ir.IRBuilder(self.append_basic_block())
            self._status = leaving.phi(INT)
            leaving.ret(self._status)
        self._status.add_incoming(status or INT(self.line), self.block)
        onward = self.append_basic_block()
        self.cbranch(condition, onward, self._status.parent).set_weights([1 << 20, 1])
        self.position_at_end(onward)

    def pass_on(self, status: Any) -> None:
        """Fail if a callee has, at the present line."""
        own = self.select(self.icmp_signed("==", status, INT(RAISED)), status, INT(self.line))
        self.fail_unless(self.icmp_signed("==", status, INT(0)), own)

    @contextlib.contextmanager
    def rarely(self, condition: Any) -> Iterator[None]:
        with self.if_then(condition, likely=False):
            yield

    def all(self, conditions: Sequence[Any]) -> Any:
        found = conditions[0] if conditions else BIT(1)
        for each in conditions[1:]:
            found = self.and_(found, each)
        return found


def _stored_type(dtype: Any) -> Any:
    return BYTE if dtype is np.bool_ else llvm_type(dtype)
