"""Rewrite a function so that each of its operations goes through the tape."""

import types
import weakref
from dataclasses import dataclass
from typing import Any

import gast

from ..limits import deep_stack
from ..syntax import operators, source, trees
from ..syntax.trees import Node
from . import insertions

# The rewritten code objects. A frame that runs one of them knows the line in the original.
# With each, for its `insert_grad_of` statements, the body's tree and the variables that the function does not own.
rewritten: weakref.WeakKeyDictionary[types.CodeType, list[tuple[Node, tuple[str, ...]]]] = weakref.WeakKeyDictionary()
_cache: weakref.WeakKeyDictionary[types.CodeType, dict[tuple[str, bool], "Instrumented"]] = weakref.WeakKeyDictionary()


@dataclass(frozen=True)
class Instrumented:
    tree: Node
    code: types.CodeType
    tape_name: str

    def bind(self, original: types.FunctionType, tape: object) -> types.FunctionType:
        """The rewritten function, sharing the original's globals and closure cells."""
        cells = dict(zip(original.__code__.co_freevars, original.__closure__ or (), strict=True))
        cells[self.tape_name] = types.CellType(tape)
        closure = tuple(cells[name] for name in self.code.co_freevars)
        function = types.FunctionType(self.code, original.__globals__, None, original.__defaults__, closure)
        function.__kwdefaults__ = original.__kwdefaults__
        return function


def instrument(function: types.FunctionType, counts_trips: bool = False) -> Instrumented:
    code, original = function.__code__, source.definition(function)
    variants, file = _cache.setdefault(code, {}), source.file_of(function)  # code objects compare equal across files
    if (file, counts_trips) not in variants:
        with deep_stack():
            tree = trees.clone(original)
            rewriter = _Rewriter(tree, function.__globals__, counts_trips)
            tree.body = rewriter.generic_visit(gast.Module(list(tree.body), [])).body
            compiled = trees.compile_function(tree, file, [*code.co_freevars, rewriter.tape], source.future_flags(code))
        rewritten[compiled] = [(body, code.co_freevars) for body in rewriter.inserted]
        variants[file, counts_trips] = Instrumented(tree, compiled, rewriter.tape)
    return variants[file, counts_trips]


class _Rewriter(gast.NodeTransformer):  # type: ignore[misc]
    """Nested functions stay as they are: each is rewritten when the tape calls it."""

    def __init__(self, function: Node, namespace: dict[str, Any], counts_trips: bool) -> None:
        self.function, self.namespace, self.counts_trips = function, namespace, counts_trips
        self.inserted: list[Node] = []
        self.taken = {node.id for node in gast.walk(function) if isinstance(node, gast.Name)}
        self.tape = self.fresh("tape")
        self.parameters = trees.parameter_names(function.args)

    def fresh(self, name: str) -> str:
        while name in self.taken:
            name += "_"
        self.taken.add(name)
        return name

    def ask(self, like: Node, method: str, *args: Node) -> Node:
        return trees.placed(trees.call(trees.attribute(trees.load(self.tape), method), *args), like)

    def operate(self, like: Node, function: operators.Function, *operands: Node) -> Node:
        return self.ask(like, "operate", trees.constant(function.__name__), *operands)

    def index(self, node: Node) -> Node:
        """A subscript as an ordinary expression."""
        if any(isinstance(each, gast.Slice) for each in (node, *getattr(node, "elts", ()))):
            return gast.Subscript(trees.attribute(trees.load(self.tape), "index"), node, gast.Load())
        return node

    # Expressions

    def visit_BinOp(self, node: Node) -> Node:
        self.generic_visit(node)
        return self.operate(node, operators.BINARY[type(node.op)], node.left, node.right)

    def visit_Compare(self, node: Node) -> Node:
        self.generic_visit(node)
        function = operators.COMPARISONS.get(type(node.ops[0]))
        if len(node.ops) > 1 or not function or isinstance(node.ops[0], gast.Is | gast.IsNot):
            return node
        return self.ask(node, "compare", trees.constant(function.__name__), node.left, *node.comparators)

    def visit_UnaryOp(self, node: Node) -> Node:
        self.generic_visit(node)
        if isinstance(node.op, gast.Not) or isinstance(node.operand, gast.Constant):
            return node
        return self.operate(node, operators.UNARY[type(node.op)], node.operand)

    def visit_Call(self, node: Node) -> Node:
        self.generic_visit(node)
        match node:  # these two look at the frame that calls them
            case gast.Call(func=gast.Name(id="super"), args=[]):
                node.args = [trees.load("__class__"), trees.load(self.parameters[0])]
                return node
            case gast.Call(func=gast.Name(id="globals"), args=[]):
                return node
        call = self.ask(node, "call", node.func, *node.args)
        call.keywords = node.keywords
        return call

    def visit_Subscript(self, node: Node) -> Node:
        self.generic_visit(node)
        if isinstance(node.ctx, gast.Load):
            return self.ask(node, "operate", trees.constant("getitem"), node.value, self.index(node.slice))
        node.value = self.ask(node, "target", node.value)
        return node

    def visit_Attribute(self, node: Node) -> Node:
        self.generic_visit(node)
        if isinstance(node.ctx, gast.Load):
            return self.ask(node, "attribute", node.value, trees.constant(node.attr))
        node.value = self.ask(node, "target", node.value)
        return node

    def visit_Starred(self, node: Node) -> Node:
        self.generic_visit(node)
        if isinstance(node.ctx, gast.Load):
            node.value = self.ask(node, "iterate", node.value)
        return node

    def visit_YieldFrom(self, node: Node) -> Node:
        node.value = self.ask(node, "iterate", self.visit(node.value))
        return node

    # Statements

    def visit_For(self, node: Node) -> Node:
        self.generic_visit(node)
        pattern = _pattern(node.target)
        node.iter = self.ask(node.iter, "iterate", node.iter, *([trees.constant(pattern)] if pattern else []))
        if self.counts_trips:
            node.iter = self.counted(node.iter, node.iter, getattr(node.target, "id", None))
        return node

    def visit_While(self, node: Node) -> Node:
        self.generic_visit(node)
        if not self.counts_trips:
            return node
        trips = self.fresh("trips")
        node.test = gast.BoolOp(gast.And(), [trees.call(trees.attribute(trees.load(trips), "__next__")), node.test])
        start = trees.assign(trees.store(trips), self.counted(node, trees.constant(None), None))
        end = gast.Expr(trees.call(trees.attribute(trees.load(trips), "close")))
        return [trees.placed(each, node) for each in (start, node, end)]

    def counted(self, loop: Node, items: Node, name: str | None) -> Node:
        counted = trees.attribute(trees.attribute(trees.load(self.tape), "watch"), "counted")
        return trees.placed(trees.call(counted, items, trees.constant(loop.lineno), trees.constant(name)), loop)

    visit_comprehension = visit_For

    def visit_Assign(self, node: Node) -> Node:
        self.generic_visit(node)
        if not any(map(_pattern, node.targets)):
            return node
        statements = []
        if len(node.targets) > 1:
            name = self.fresh("value")
            statements.append(trees.assign(trees.store(name), node.value))
            node.value = trees.load(name)
        for target in node.targets:
            statements.append(
                trees.assign(target, self.ask(node, "unpack", node.value, trees.constant(_pattern(target))))
            )
        return [trees.placed(statement, node) for statement in statements]

    def visit_AnnAssign(self, node: Node) -> Node:
        node.target, node.value = self.visit(node.target), node.value and self.visit(node.value)
        return node

    def visit_AugAssign(self, node: Node) -> Node:
        statements, target = [], node.target

        def once(value: Node, hint: str) -> Node:
            name = self.fresh(hint)
            statements.append(trees.assign(trees.store(name), value))
            return trees.load(name)

        if not isinstance(target, gast.Name):
            target.value = once(self.visit(target.value), "owner")
        if isinstance(target, gast.Subscript):
            target.slice = once(self.index(self.visit(target.slice)), "key")
        current = trees.clone(trees.placed(target, node))
        current.ctx = gast.Load()
        updated = self.operate(node, operators.AUGMENTED[type(node.op)], self.visit(current), self.visit(node.value))
        statements.append(trees.assign(self.visit(target), updated))
        return [trees.placed(statement, node) for statement in statements]

    def visit_With(self, node: Node) -> Node:
        if not insertions.is_insertion(node, self.namespace):
            return self.generic_visit(node)
        body = insertions.as_function(node, self.fresh("inserted"), self.fresh("gradient"), self.function)
        marker, key = self.visit(node.items[0].context_expr), trees.constant(len(self.inserted))
        self.inserted.append(body)
        return [body, trees.placed(gast.Expr(self.ask(node, "insert", marker, trees.load(body.name), key)), node)]

    def visit_withitem(self, node: Node) -> Node:
        self.generic_visit(node)
        pattern = trees.constant(_pattern(node.optional_vars))
        node.context_expr = self.ask(node.context_expr, "manage", node.context_expr, pattern)
        return node

    def visit_match_case(self, node: Node) -> Node:
        pattern, node.pattern = node.pattern, None
        self.generic_visit(node).pattern = pattern
        return node

    def visit_Lambda(self, node: Node) -> Node:
        node.args.defaults = [self.visit(each) for each in node.args.defaults]
        node.args.kw_defaults = [each and self.visit(each) for each in node.args.kw_defaults]
        return node

    def visit_FunctionDef(self, node: Node) -> Node:
        node.decorator_list = [self.ask(each, "callback", self.visit(each)) for each in node.decorator_list]
        return self.visit_Lambda(node)

    visit_AsyncFunctionDef = visit_FunctionDef


Pattern = tuple[Any, ...] | None


def _pattern(target: Node) -> Pattern:
    """How a target unpacks: None for a plain one, else an entry for each element, "*" for a starred one."""
    if not isinstance(target, gast.Tuple | gast.List):
        return None
    return tuple("*" if isinstance(each, gast.Starred) else _pattern(each) for each in target.elts)
