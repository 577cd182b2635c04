"""Translate a function in the kernels' language to LLVM IR.

The language is Python with numbers, arrays, tuples, `if`, `while` and `for` over a range. A variable has the type of
its first assignment. Globals are constants. A call is of a built-in function, an `Intrinsic` or a `Subroutine`.
"""

import ast
import builtins
import dataclasses
import functools
import types
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from . import operators, syntax
from .builder import Builder, Intrinsic, Module
from .values import (
    INT,
    POINTER,
    WORD,
    CompileError,
    Container,
    Number,
    View,
    parts_of,
    type_of,
    with_parts,
)


class Subroutine(Intrinsic):
    """Decorate a function in the kernels' language. A module gets one copy for each set of argument types.

    `attributes` are LLVM's. One of the runtime's serves arrays of any numbered alias group. One that `is_generated`
    keeps their groups.
    """

    def __init__(self, function: Any, attributes: tuple[str, ...] = (), is_generated: bool = False) -> None:
        super().__init__(self._call)
        self.function, self.attributes, self.is_generated = function, attributes, is_generated
        self._text = syntax.text_of(function.__code__) if is_generated else ""  # before `linecache` can forget it

    @property
    def text(self) -> str:
        return self._text or syntax.text_of(self.function.__code__)

    def attempt(self, b: Builder, *args: Any) -> tuple[Any, Callable[[], Any]]:
        """Emit a call. Returns its status, or None if it cannot fail, and a function that loads its result."""
        args = b.materialised(args if self.is_generated else tuple(map(_ungrouped, args)))
        if (key := (self, type_of(args))) not in b.module.known:
            b.module.known[key] = _translate(b.module, self, args)
        compiled: Compiled = b.module.known[key]
        result = b.slot(ir.LiteralStructType([each.type for each in parts_of(compiled.result)]))
        status = b.call(compiled.function, [result, *parts_of(args)])
        return status if compiled.may_fail else None, lambda: b.unpack(compiled.result, result)

    def _call(self, b: Builder, *args: Any) -> Any:
        status, result = self.attempt(b, *args)
        if status:
            b.pass_on(status)
        return result()


def cold(function: Any) -> Subroutine:
    """Decorate a subroutine that is rarely called, and should take no room in its caller."""
    return Subroutine(function, ("cold", "noinline"))


def generated(function: Any) -> Subroutine:
    """Decorate a kernel, or an outlined nest that is compiled and cached as part of one."""
    return Subroutine(function, ("noinline",), is_generated=True)


def _ungrouped(value: Any) -> Any:
    return dataclasses.replace(value, group=None) if isinstance(value, View) and type(value.group) is int else value


class Compiled(NamedTuple):
    function: Any  # of a pointer to the result, and the parts of the arguments
    result: Any
    may_fail: bool


def _translate(module: Module, subroutine: Subroutine, args: Sequence[Any]) -> Compiled:
    function, (tree, unchanging) = subroutine.function, syntax.parse(subroutine.text)
    b = Builder(module, function.__name__, [POINTER, *(each.type for each in parts_of(tuple(args)))])
    for each in subroutine.attributes:
        b.function.attributes.add(each)
    translator = _Translator(b, function.__globals__, unchanging)
    for parameter, value in zip(tree.args.args, with_parts(tuple(args), iter(b.function.args[1:])), strict=True):
        translator.bind(parameter.arg, value)
    translator.block(tree.body)
    b.ret(INT(0))
    return Compiled(b.function, translator.result, b.may_fail)


class _Variable(NamedTuple):
    model: Any  # a value of its type
    slots: list[Any]


class _Translator:
    def __init__(self, b: Builder, namespace: dict[str, Any], unchanging: frozenset[str]) -> None:
        self.b, self.namespace, self.unchanging = b, namespace, unchanging
        self.values: dict[str, Any] = {}
        self.variables: dict[str, _Variable] = {}
        self.loops: list[tuple[Any, Any]] = []  # where `continue` and `break` go
        self.result: Any = None

    # Statements

    def block(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            self.b.line = statement.lineno
            self.statement(statement)

    def statement(self, statement: ast.stmt) -> None:
        b = self.b
        match statement:
            case ast.Assign([target], value):
                self.assign(target, self.value(value))
            case ast.AugAssign(target, operator, value):
                self.assign(target, operators.binary(b, type(operator), self.value(target), self.value(value)))
            case ast.Expr(value):
                self.value(value)
            case ast.If(test, body, orelse):
                then, otherwise, after = (b.append_basic_block() for _ in range(3))
                b.cbranch(b.truth(self.value(test)), then, otherwise if orelse else after)
                self.arm(then, body, after)
                self.arm(otherwise, orelse, after)
                b.position_at_end(after)
            case ast.While(test, body, []):
                head, inside, after = (b.append_basic_block() for _ in range(3))
                self.jump(head, head)
                b.cbranch(b.truth(self.value(test)), inside, after)
                self.iteration(inside, body, head, after)
                b.position_at_end(after)
            case ast.For(ast.Name(counter), span, body, []):
                self.count(counter, self.value(span), body)
            case ast.Break() | ast.Continue():
                self.jump(self.loops[-1][isinstance(statement, ast.Break)], b.append_basic_block())
            case ast.Return(value):
                if value:
                    result = b.materialised(self.value(value))
                    self.result = result if self.result is None else self.result
                    b.pack(b.like(self.result, result), b.function.args[0])
                b.ret(INT(0))
                b.position_at_end(b.append_basic_block())
            case ast.Pass():
                pass
            case _:
                raise CompileError(ast.unparse(statement))

    def jump(self, target: Any, following: Any) -> None:
        self.b.branch(target)
        self.b.position_at_end(following)

    def arm(self, start: Any, body: list[ast.stmt], after: Any) -> None:
        self.b.position_at_end(start)
        self.block(body)
        self.b.branch(after)

    def iteration(self, start: Any, body: list[ast.stmt], following: Any, after: Any) -> None:
        self.loops.append((following, after))
        self.arm(start, body, following)
        self.loops.pop()

    def count(self, name: str, span: slice, body: list[ast.stmt]) -> None:
        """A loop over a range. Its counter is a constant within the body, and undefined after it."""
        b = self.b
        start, stop, step = map(b.word, (span.start, span.stop, span.step))
        head, inside, latch, after = (b.append_basic_block() for _ in range(4))
        before = b.block
        self.jump(head, head)
        counter = b.phi(WORD)
        counter.add_incoming(start, before)
        tests = [b.icmp_signed(each, counter, stop) for each in "<>"]
        goes_on = tests[span.step < 0] if isinstance(span.step, int) else b.select(_is_positive(b, step), *tests)
        b.cbranch(goes_on, inside, after)
        self.values[name] = Number(counter)
        self.iteration(inside, body, latch, after)
        del self.values[name]
        b.position_at_end(latch)
        counter.add_incoming(b.add(counter, step, flags=["nsw"]), latch)
        b.branch(head).set_metadata("llvm.loop", b.loop_hints())
        b.position_at_end(after)

    def assign(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Name(name):
                self.bind(name, value)
            case ast.Tuple(targets):
                for pair in zip(targets, value, strict=True):
                    self.assign(*pair)
            case ast.Subscript(owner, index):
                items = self.value(owner)
                store = items.store if isinstance(items, Container) else lambda b, *rest: b.set(items, *rest)
                store(self.b, self.value(index), value)
            case _:
                raise CompileError(ast.unparse(target))

    def bind(self, name: str, value: Any) -> None:
        b = self.b
        if name in self.unchanging:
            self.values[name] = value
            return
        if name not in self.variables:
            model = b.materialised(value)
            self.variables[name] = _Variable(model, [b.slot(each.type) for each in parts_of(model)])
        model, slots = self.variables[name]
        for pair in zip(parts_of(b.like(model, value)), slots, strict=True):
            b.store(*pair)

    # Expressions

    def value(self, node: ast.expr) -> Any:
        b = self.b
        match node:
            case ast.Name(name):
                return self.lookup(name)
            case ast.Constant(value):
                return value
            case ast.BinOp(left, operator, right):
                return operators.binary(b, type(operator), self.value(left), self.value(right))
            case ast.Subscript(owner, index):
                return self.item(self.value(owner), self.value(index))
            case ast.Call(function, args, []):
                return self.call(self.value(function), *map(self.value, args))
            case ast.Tuple(items):
                return tuple(map(self.value, items))
            case ast.Attribute(owner, name):
                return self.attribute(self.value(owner), name)
            case ast.UnaryOp(operator, operand):
                return operators.unary(b, type(operator), self.value(operand))
            case ast.Compare(first, signs, others):
                operands = list(map(self.value, [first, *others]))
                tests = map(functools.partial(operators.compare, b), map(type, signs), operands, operands[1:])
                return Number(b.all(list(tests)), np.bool_)
            case ast.BoolOp(operator, [first, *others]):
                rest = ast.BoolOp(operator, others) if others[1:] else others[0]
                arms = [lambda: b.number(self.value(rest), np.bool_), lambda: isinstance(operator, ast.Or)]
                return self.choose(first, *arms[:: 1 if isinstance(operator, ast.And) else -1])
            case ast.IfExp(test, then, otherwise):
                return self.choose(test, lambda: self.value(then), lambda: self.value(otherwise))
        raise CompileError(ast.unparse(node))

    def lookup(self, name: str) -> Any:
        if name in self.values:
            return self.values[name]
        if name in self.variables:
            model, slots = self.variables[name]
            return with_parts(model, (self.b.load(each, typ=each.allocated_type) for each in slots))
        if name not in self.namespace and not hasattr(builtins, name):
            raise CompileError(f"{name} is not defined")
        return self.namespace[name] if name in self.namespace else getattr(builtins, name)

    def choose(self, test: ast.expr, *arms: Callable[[], Any]) -> Any:
        """Evaluate one of two expressions. The result has the type of the first."""
        b = self.b
        *starts, after = (b.append_basic_block() for _ in range(3))
        b.cbranch(b.truth(self.value(test)), *starts)
        found: list[tuple[Any, Any]] = []
        for start, arm in zip(starts, arms, strict=True):
            b.position_at_end(start)
            value = b.like(found[0][0], arm()) if found else b.materialised(arm())
            found.append((value, b.block))
            self.jump(after, after)
        merged = [b.phi(each.type) for each in parts_of(value)]
        for value, block in found:
            for phi, part in zip(merged, parts_of(value), strict=True):
                phi.add_incoming(part, block)
        return with_parts(value, iter(merged))

    def item(self, items: Any, index: Any) -> Any:
        if isinstance(items, View):
            return self.b.get(items, index)
        return items.load(self.b, index) if isinstance(items, Container) else items[index]

    def attribute(self, owner: Any, name: str) -> Any:
        match owner, name:
            case View(), "shape":
                return tuple(map(Number, owner.shape))
            case Number(kind="c"), "real" | "imag":
                return self.b.real_and_imag(owner)[name == "imag"]
            case Number(kind="c"), "conjugate":
                return Intrinsic(lambda b: operators.conjugate(b, owner))
            case types.ModuleType() | type(), _:
                return getattr(owner, name)
        raise CompileError(f"the attribute {name}")

    def call(self, function: Any, *args: Any) -> Any:
        if isinstance(function, Intrinsic):
            return function.emit(self.b, *args)
        if function not in operators.FUNCTIONS:
            raise CompileError(f"a call of {function}")
        return operators.FUNCTIONS[function](self.b, *args)


def _is_positive(b: Builder, word: Any) -> Any:
    return b.icmp_signed(">", word, WORD(0))
