"""Write values and operations as expressions."""

import operator
import types
from typing import Any

import gast
import numpy as np

from ... import runtime
from ...ir import calls
from ...ir.nodes import Aggregate, Attribute, Const, Form, If, Method, Op, Value, Var
from ...semantics import operators
from ...syntax import trees
from ...syntax.trees import Node
from .constants import Constants
from .names import Names

_BINARY = {function: node for node, function in operators.BINARY.items()}
_UNARY = {function: node for node, function in operators.UNARY.items()}
_COMPARISONS = {function: node for node, function in operators.COMPARISONS.items()}
_OPPOSITES = {gast.Is: gast.IsNot, gast.IsNot: gast.Is, gast.In: gast.NotIn, gast.NotIn: gast.In}


def negated(test: Node) -> Node:
    match test:
        case gast.UnaryOp(op=gast.Not()):
            return test.operand
        case gast.Compare(ops=[op]) if type(op) in _OPPOSITES:
            return gast.Compare(test.left, [_OPPOSITES[type(op)]()], test.comparators)
    return gast.UnaryOp(gast.Not(), test)


class Expressions:
    def __init__(self, names: Names, constants: Constants) -> None:
        self.names, self.inline, self.spell = names, names.nesting.inline, constants.spell

    def value(self, value: Value) -> Node:
        if isinstance(value, Const):
            return self.spell(value.value)
        if isinstance(value, Aggregate):
            return self._display(value)
        made = self.inline.get(value)
        if made is None:
            return trees.load(self.names.of[value])
        return self.operation(made) if isinstance(made, Op) else self.conditional(made)

    def test(self, value: Value) -> Node:
        made = self.inline.get(value) if isinstance(value, Var) else None
        return self.value(made.args[0] if isinstance(made, Op) and made.function is bool else value)

    def index(self, index: Value) -> Node:
        if isinstance(index, Aggregate) and index.cls is slice:
            return gast.Slice(*(None if calls.is_constant(each, None) else self.value(each) for each in index.items))
        if isinstance(index, Aggregate) and index.cls is tuple and index.items:
            return trees.tuple_of(
                self.index(each) if getattr(each, "cls", None) is slice else self.value(each) for each in index.items
            )
        return self.value(index)

    def _display(self, aggregate: Aggregate) -> Node:
        cls, items = aggregate.cls, [self.value(item) for item in aggregate.items]
        if cls is tuple and aggregate.keys:
            return trees.call(self.spell(runtime.with_fields), trees.tuple_of(items), self.spell(aggregate.keys))
        if cls is tuple or cls is list:
            return (gast.Tuple if cls is tuple else gast.List)(items, gast.Load())
        if cls is dict:
            return gast.Dict([self.spell(key) for key in aggregate.keys or ()], items)
        if cls is slice or issubclass(cls, tuple):
            return trees.call(self.spell(cls), *items)
        fields = [gast.keyword(key, item) for key, item in zip(aggregate.keys or (), items, strict=True)]
        if cls is types.SimpleNamespace:
            return gast.Call(self.spell(cls), [], fields)
        return gast.Call(self.spell(runtime.rebuild), [self.spell(cls)], fields)

    def conditional(self, statement: If) -> Node:
        test, (then,), (orelse,) = statement.test, statement.then.results, statement.orelse.results
        if orelse is test or (
            calls.is_constant(orelse, False) and then.type.dtypes == test.type.dtypes if calls.numeric(then) else False
        ):
            return gast.BoolOp(gast.And(), [self.value(test), self.value(then)])
        if then is test:
            return gast.BoolOp(gast.Or(), [self.value(test), self.value(orelse)])
        return gast.IfExp(self.test(test), self.value(then), self.value(orelse))

    def _numpy_argument(self, value: Value) -> Node:
        is_dtype = isinstance(value, Const) and isinstance(value.value, np.dtype) and value.value.kind in "fc"
        return self.spell(value.value.type) if isinstance(value, Const) and is_dtype else self.value(value)

    def operation(self, op: Op) -> Node:
        function: Any = op.function
        if function is operator.getitem:
            return gast.Subscript(self.value(op.args[0]), self.index(op.args[1]), gast.Load())
        if function is operator.not_ and calls.is_scalar(op.args[0]):
            return (
                negated(self.test(op.args[0]))
                if isinstance(self.test(op.args[0]), gast.Compare)
                else gast.UnaryOp(gast.Not(), self.test(op.args[0]))
            )
        argument = self._numpy_argument if op.rule and op.rule.template else self.value
        args = [argument(each) for each in op.args]
        keywords = [gast.keyword(name, argument(each)) for name, each in op.kwargs.items()]
        if isinstance(function, types.BuiltinFunctionType):
            if function in _BINARY:
                return gast.BinOp(args[0], _BINARY[function](), args[1])
            if function in _UNARY:
                return gast.UnaryOp(_UNARY[function](), args[0])
            if function in _COMPARISONS:
                return gast.Compare(args[0], [_COMPARISONS[function]()], [args[1]])
            if function is operator.contains:
                return gast.Compare(args[1], [gast.In()], [args[0]])
        match function:
            case Form.NAME | Form.UNPACK:
                return args[0]
            case Form.CALL:
                return gast.Call(args[0], args[1:], keywords)
            case Attribute(name):
                return trees.attribute(args[0], name)
            case Method("__matmul__") if op.rule:  # of a sparse matrix
                return gast.BinOp(args[0], gast.MatMult(), args[1])
            case Method("__rmatmul__") if op.rule:
                return gast.BinOp(args[1], gast.MatMult(), args[0])
            case Method(name):
                return gast.Call(trees.attribute(args[0], name), args[1:], keywords)
        return gast.Call(self.spell(function), args, keywords)
