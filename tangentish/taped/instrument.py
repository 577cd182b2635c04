"""Instrumentation: rewrite a function so that each of its operations goes through the tape.

Input: a function with source. Output: code with the same control flow and line numbers, in which operators, calls,
attributes, subscripts and iteration are calls of `Hooks`. It reads the hooks from one extra closure cell.
"""

import types
import weakref
from dataclasses import dataclass
from typing import Any, NamedTuple

import gast

from ..limits import deep_stack
from ..objects import callables
from ..semantics import operators
from ..syntax import bytecode, source, trees
from ..syntax.trees import Node
from . import insertions, patterns
from .outlining import OutlinedLoop, outline_loops


class Rewritten(NamedTuple):
    """What instrumented code refers to by number."""

    insertions: list[tuple[Node, tuple[str, ...]]]  # each body's tree, and the function's free variables
    loops: list[OutlinedLoop]


# By the id of each instrumented code object, since equal ones come and go independently.
rewritten: dict[int, Rewritten] = {}
_generators: set[int] = set()
_cache: weakref.WeakKeyDictionary[types.CodeType, dict[tuple[str, bool], "Instrumented"]] = weakref.WeakKeyDictionary()
_latest = weakref.WeakKeyDictionary[types.FunctionType, tuple[types.CodeType, bool, "Instrumented"]]()


def is_instrumented(generator: types.CodeType) -> bool:
    return id(generator) in _generators


@dataclass(frozen=True)
class Instrumented:
    tree: Node
    code: types.CodeType
    tape_name: str
    cells: tuple[int, ...]  # where each free variable is in the original's closure; -1 for the tape

    def bind(self, original: types.FunctionType, tape: object) -> types.FunctionType:
        """The rewritten function, sharing the original's globals and closure cells."""
        closure = tuple(map((*(original.__closure__ or ()), types.CellType(tape)).__getitem__, self.cells))
        function = types.FunctionType(self.code, original.__globals__, None, original.__defaults__, closure)
        function.__kwdefaults__ = original.__kwdefaults__
        return function


def instrument(function: types.FunctionType, counts_iterations: bool = False) -> Instrumented:
    """Looks the function itself up first, since hashing and comparing code objects is slow."""
    latest = _latest.get(function)
    if not latest or latest[0] is not function.__code__ or latest[1] != counts_iterations:
        latest = _latest[function] = function.__code__, counts_iterations, _by_code(function, counts_iterations)
    return latest[2]


def _by_code(function: types.FunctionType, counts_iterations: bool) -> Instrumented:
    code, original = function.__code__, source.definition(function)
    variants, file = _cache.setdefault(code, {}), source.file_of(function)  # code objects compare equal across files
    if (file, counts_iterations) not in variants:
        with deep_stack():
            tree = trees.clone(original)
            rewriter = _Rewriter(tree, function.__globals__, counts_iterations)
            if not counts_iterations and not callables.is_ours(function):
                shadowed = {*function.__globals__, *code.co_varnames, *code.co_cellvars, *code.co_freevars}
                rewriter.outlined = outline_loops(tree, rewriter.fresh, shadowed)
            tree.body = rewriter.generic_visit(gast.Module(list(tree.body), [])).body
            compiled = trees.compile_function(tree, file, [*code.co_freevars, rewriter.tape], source.future_flags(code))
        inserted = [(body, code.co_freevars) for body in rewriter.inserted]
        rewritten[id(compiled)] = Rewritten(inserted, list(rewriter.outlined.values()))
        weakref.finalize(compiled, rewritten.pop, id(compiled))
        for each in (compiled, *(each for each in bytecode.nested_in(compiled) if each.co_name == "<genexpr>")):
            _generators.add(id(each))
            weakref.finalize(each, _generators.discard, id(each))
        cells = (-1 if name == rewriter.tape else code.co_freevars.index(name) for name in compiled.co_freevars)
        variants[file, counts_iterations] = Instrumented(tree, compiled, rewriter.tape, tuple(cells))
    return variants[file, counts_iterations]


_MEMBERSHIP = {gast.In: "in", gast.NotIn: "not in"}


class _Rewriter(gast.NodeTransformer):  # type: ignore[misc]
    """Rewrites one function's body. A nested function is left alone until the tape calls it."""

    def __init__(self, function: Node, namespace: dict[str, Any], counts_iterations: bool) -> None:
        self.function, self.namespace, self.counts_iterations = function, namespace, counts_iterations
        self.inserted: list[Node] = []
        self.outlined: dict[Node, OutlinedLoop] = {}
        self.taken = {node.id for node in gast.walk(function) if isinstance(node, gast.Name)}
        self.tape = self.fresh("tape")
        self.parameters = trees.parameter_names(function.args)

    def fresh(self, name: str) -> str:
        while name in self.taken:
            name += "_"
        self.taken.add(name)
        return name

    def ask(self, like: Node, method: str, *args: Node) -> Node:
        return gast.copy_location(trees.call(self.field(method), *args), like)

    def field(self, name: str) -> Node:
        return trees.attribute(trees.load(self.tape), name)

    def operate(self, like: Node, function: operators.Function, *operands: Node) -> Node:
        return self.ask(like, "operate", trees.constant(function.__name__), *operands)

    def index(self, node: Node) -> Node:
        """A subscript's index as an ordinary expression."""
        if any(isinstance(each, gast.Slice) for each in (node, *getattr(node, "elts", ()))):
            return gast.Subscript(self.field("index"), node, gast.Load())
        return node

    # Expressions

    def visit_BinOp(self, node: Node) -> Node:
        self.generic_visit(node)
        return self.operate(node, operators.BINARY[type(node.op)], node.left, node.right)

    def visit_Compare(self, node: Node) -> Node:
        self.generic_visit(node)
        names = [_MEMBERSHIP.get(type(op)) or operators.COMPARISONS[type(op)].__name__ for op in node.ops]
        if names in (["is_"], ["is_not"]):
            return node
        if len(names) == 1 and type(node.ops[0]) not in _MEMBERSHIP:
            return self.ask(node, "operate", trees.constant(names[0]), node.left, *node.comparators)
        lefts = [node.left, *(self.field("middle") for _ in names[1:])]
        *links, last = zip(map(trees.constant, names), lefts, node.comparators, strict=True)
        chain = self.ask(node, "compare", *last)
        for link in reversed(links):
            chain = gast.IfExp(self.ask(node, "link", *link), chain, self.field("tested"))
        return trees.placed(chain, node)

    def visit_BoolOp(self, node: Node) -> Node:
        *earlier, result = map(self.visit, node.values)
        for operand in reversed(earlier):
            arms = [result, self.field("tested")]
            result = gast.IfExp(self.ask(operand, "keeps", operand), *arms[:: 1 if type(node.op) is gast.And else -1])
        return trees.placed(result, node)

    def test(self, node: Node) -> Node:
        """Rewrite a condition: an expression of which only the truth value is used."""
        match node:
            case gast.BoolOp():
                node.values = list(map(self.test, node.values))
            case gast.UnaryOp(op=gast.Not()):
                node.operand = self.test(node.operand)
            case gast.Constant():
                pass
            case gast.Compare(ops=[gast.Is() | gast.IsNot()]):
                return self.visit(node)
            case _:
                return self.ask(node, "truth", self.visit(node))
        return node

    def with_tests(self, node: Node) -> Node:
        """Visit a node whose `test` or `ifs` are conditions."""
        name = "ifs" if isinstance(node, gast.comprehension) else "test"
        tests = getattr(node, name)
        setattr(node, name, None)
        self.generic_visit(node)
        setattr(node, name, list(map(self.test, tests)) if name == "ifs" else self.test(tests))
        return node

    visit_If = visit_IfExp = visit_Assert = with_tests

    def visit_UnaryOp(self, node: Node) -> Node:
        if isinstance(node.op, gast.Not):
            return self.test(node)
        self.generic_visit(node)
        if isinstance(node.operand, gast.Constant):
            return node
        return self.operate(node, operators.UNARY[type(node.op)], node.operand)

    def visit_JoinedStr(self, node: Node) -> Node:
        return self.ask(node, "text", *map(self.visit, node.values))

    def visit_FormattedValue(self, node: Node) -> Node:
        specification = [self.visit(node.format_spec)] if node.format_spec else []
        return self.ask(node, "field", self.visit(node.value), trees.constant(node.conversion), *specification)

    def visit_Set(self, node: Node) -> Node:
        return self.ask(node, "new_set", gast.List(self.generic_visit(node).elts, gast.Load()))

    def visit_SetComp(self, node: Node) -> Node:
        self.generic_visit(node)
        return self.ask(node, "new_set", gast.ListComp(node.elt, node.generators))

    def visit_Dict(self, node: Node) -> Node:
        self.generic_visit(node)
        pairs = list(zip(node.keys, node.values, strict=True))
        if all(node.keys) and not all(isinstance(key, gast.Constant) for key in node.keys):
            return self.ask(node, "new_dict", trees.tuple_of(map(trees.tuple_of, pairs)))
        node.values = [value if key else self.ask(value, "mapping", value) for key, value in pairs]
        return node

    def visit_DictComp(self, node: Node) -> Node:
        self.generic_visit(node)
        return self.ask(node, "new_dict", gast.ListComp(trees.tuple_of([node.key, node.value]), node.generators))

    def visit_keyword(self, node: Node) -> Node:
        node.value = self.visit(node.value) if node.arg else self.ask(node.value, "mapping", self.visit(node.value))
        return node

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
        """An outlined loop is skipped if the static form has run it."""
        if not (loop := self.outlined.get(node)):
            return self.iterating(node)
        sources = [trees.assign(trees.store(name), self.visit(each)) for name, each in loop.sources.items()]
        node.iter = trees.clone(loop.tree.iter)
        start, is_done, results = self.handing_over(node, trees.clone(loop.counted))
        release = [gast.Delete([gast.Name(name, gast.Del(), None, None)]) for name in loop.sources]
        statements = [*sources, start, gast.If(is_done, [results], [self.iterating(node)]), *release]
        return [trees.placed(each, node) for each in statements]

    def handing_over(self, node: Node, *counted: Node) -> tuple[Node, Node, Node]:
        """A statement that starts a `LoopRun`, the test of whether that has run the loop, and the assignment after."""
        run, key = self.fresh("loop"), trees.constant(list(self.outlined).index(node))
        targets = gast.Tuple(list(map(trees.store, self.outlined[node].results)), gast.Store())
        return (
            trees.assign(trees.store(run), self.ask(node, "start_loop", key)),
            trees.call(trees.attribute(trees.load(run), "is_done"), *counted),
            trees.assign(targets, trees.attribute(trees.load(run), "results")),
        )

    def iterating(self, node: Node) -> Node:
        (self.generic_visit if isinstance(node, gast.For) else self.with_tests)(node)
        pattern = _pattern(node.target)
        node.iter = self.ask(node.iter, "iterate", node.iter, *([trees.constant(pattern)] if pattern else []))
        if self.counts_iterations:
            node.iter = self.counted(node.iter, node.iter, getattr(node.target, "id", None))
        return node

    def visit_While(self, node: Node) -> Node:
        self.with_tests(node)
        if node in self.outlined:  # it can be handed over at the start of any iteration
            start, is_done, results = self.handing_over(node)
            leave = gast.If(gast.UnaryOp(gast.Not(), node.test), [gast.Break()], [])
            node.test, node.body = (
                trees.constant(True),
                [gast.If(is_done, [results, gast.Break()], []), leave, *node.body],
            )
            return [trees.placed(each, node) for each in (start, node)]
        if not self.counts_iterations:
            return node
        iterations = self.fresh("iterations")
        node.test = gast.BoolOp(
            gast.And(), [trees.call(trees.attribute(trees.load(iterations), "__next__")), node.test]
        )
        start = trees.assign(trees.store(iterations), self.counted(node, trees.constant(None), None))
        end = gast.Expr(trees.call(trees.attribute(trees.load(iterations), "close")))
        return [trees.placed(each, node) for each in (start, node, end)]

    def counted(self, loop: Node, items: Node, name: str | None) -> Node:
        counted = trees.attribute(self.field("watch"), "counted")
        return trees.placed(trees.call(counted, items, trees.constant(loop.lineno), trees.constant(name)), loop)

    visit_comprehension = iterating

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

    def visit_Match(self, node: Node) -> Node:
        """Each pattern becomes a guard, which makes the captures and then tests the case's own guard."""
        subject, node.subject = self.fresh("subject"), self.visit(node.subject)
        for case in node.cases:
            like, captured = case.pattern, self.field("captured")
            found = self.ask(like, "matches", trees.load(subject), patterns.as_data(like))
            items = (
                (name, gast.Subscript(captured, trees.constant(name), gast.Load())) for name in patterns.captures(like)
            )
            captures = trees.tuple_of([trees.constant(True), *(gast.NamedExpr(trees.store(k), v) for k, v in items)])
            guard = gast.BoolOp(gast.And(), [found, captures, *([self.test(case.guard)] if case.guard else [])])
            case.pattern, case.guard = trees.placed(gast.MatchAs(None, subject), like), trees.placed(guard, like)
            case.body = self.generic_visit(gast.Module(case.body, [])).body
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
