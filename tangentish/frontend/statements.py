"""Lower statements. `jumps` has already taken out `break`, `continue` and `return`."""

import contextlib
import importlib.util
import linecache
import operator
import sys
import warnings
from typing import Any

import gast
import numpy as np

from ..errors import Location, NotStatic
from ..ir import calls, walk
from ..ir.calls import EFFECTFUL
from ..ir.nodes import UNASSIGNED, Block, Const, Form, Origin, Var, With
from ..ir.types import NOTHING, UNKNOWN
from ..semantics import operators as python_operators
from ..syntax import source
from ..syntax.trees import Node
from . import containers, control_flow, expressions, inlining, insertions, iteration, objects, operators
from .context import Context, Diverged
from .values import GradientOf, Slot

_HARMLESS_MANAGERS = (np.errstate, np.printoptions, warnings.catch_warnings, contextlib.nullcontext, open)


def execute(cx: Context, statements: list[Node]) -> None:
    for node in statements:
        if cx.frame.is_users and not getattr(node, "is_implied", False):
            cx.origin = getattr(node, "origin", None) or _origin(source.file_of(cx.frame.function.value), node)
        cx.site = cx.path, node
        _statement(cx, node)


def _origin(file: str, node: Node) -> Origin:
    if not hasattr(node, "quote"):
        header = getattr(node, "iter", None) or (node.test if isinstance(node, gast.If | gast.While) else None)
        last = header or node
        lines = [linecache.getline(file, number).encode() for number in range(node.lineno, last.end_lineno + 1)]
        lines[-1] = lines[-1][: last.end_col_offset]
        lines[0] = lines[0][node.col_offset :]
        text = b"".join(lines).decode(errors="replace") + (":" if header else "")
        first, *rest = [line.strip() for line in text.splitlines() if line.strip()] or [""]
        node.quote = (first, *(f"    {line}" for line in rest))
    return Origin(Location(file, node.lineno), node.quote)


def _statement(cx: Context, node: Node) -> None:
    match node:
        case gast.Assign() | gast.AnnAssign():
            if node.value:
                value = cx.evaluate(node.value)
                for target in getattr(node, "targets", None) or [node.target]:
                    assign(cx, target, value)
        case gast.AugAssign():
            _augmented(cx, node)
        case gast.Expr(value=gast.Yield(value=value)) if cx.frame.consume:
            item = cx.evaluate(value) if value else Const(None)
            cx.site = cx.path, node
            cx.frame.consume(item)
        case gast.Expr(value=gast.YieldFrom(value=value)) if cx.frame.consume:
            iteration.for_each(cx, cx.evaluate(value), cx.frame.consume)
        case gast.Expr():
            cx.evaluate(node.value)
        case gast.If():
            test = expressions.test(cx, node.test)
            control_flow.branch(cx, test, lambda: execute(cx, node.body), lambda: execute(cx, node.orelse))
        case gast.For():
            _for(cx, node)
        case gast.While():
            _while(cx, node)
        case gast.With() if getattr(node, "has_handlers", False):
            _try(cx, node)
        case gast.With():
            _with(cx, node, node.items)
        case gast.Raise(exc=exception) if exception:
            _raise(cx, *(cx.evaluate(each) for each in (exception, node.cause) if each))
        case gast.Assert():
            if not sys.flags.optimize:
                control_flow.branch(
                    cx,
                    control_flow.negation(cx, expressions.test(cx, node.test)),
                    lambda: _raise(cx, cx.run(AssertionError, *([cx.evaluate(node.msg)] if node.msg else []))),
                )
        case gast.FunctionDef():
            decorators = [cx.evaluate(each) for each in node.decorator_list]
            function = inlining.closure(cx, node)
            for decorator in reversed(decorators):
                function = cx.call(decorator, [function])
            _bind(cx, node.name, function)
        case gast.Delete():
            for target in node.targets:
                _delete(cx, target)
        case gast.Import() | gast.ImportFrom():
            _import(cx, node)
        case gast.Global() if cx.frame.parent:
            raise cx.refuse("a local function declares a global")
        case gast.Pass() | gast.Nonlocal() | gast.Global():
            pass
        case _:
            raise cx.refuse(f"it uses a {type(node).__name__.lower().removesuffix('def')} statement")


def assign(cx: Context, target: Node, value: Any) -> None:
    match target:
        case gast.Name():
            _bind(cx, target.id, value)
        case gast.Tuple() | gast.List():
            cx.site = cx.path, target
            star = next((k for k, each in enumerate(target.elts) if isinstance(each, gast.Starred)), None)
            for each, item in zip(target.elts, iteration.unpack(cx, value, len(target.elts), star), strict=True):
                assign(cx, each.value if isinstance(each, gast.Starred) else each, item)
        case gast.Subscript():
            owner, key = cx.evaluate(target.value), cx.evaluate(target.slice)
            cx.site = cx.path, target
            cx.run(operator.setitem, owner, key, value)
        case gast.Attribute():
            owner = cx.evaluate(target.value)
            cx.site = cx.path, target
            objects.set_attribute(cx, owner, target.attr, value)


def _bind(cx: Context, name: str, value: Any) -> None:
    slot = cx.slot(name) or _assign_global(cx, name, value)
    if isinstance(value, Var) and not value.is_named and name.isidentifier() and value not in cx.captures.variables:
        if cx.frame.is_users or not value.name:
            value.name, value.is_named = name, cx.frame.is_users
    cx.variables[slot] = value


def _assign_global(cx: Context, name: str, value: Any) -> Slot:
    """Assign a number, such as a count of calls. An array could be written to from elsewhere, so is refused."""
    function, slot = cx.frame.function.value, cx.global_slot(name)
    if name in function.__code__.co_freevars or not calls.is_scalar(value):
        raise cx.refuse(f"it assigns to {name}, which lives outside the function")
    if slot not in cx.facts.assigned_globals:
        cx.facts.assigned_globals[slot] = function.__globals__
        cx.facts.progress.changes += 1
        raise cx.refuse(f"{name} was taken to be fixed")
    cx.emit(operator.setitem, [Const(function.__globals__), Const(name), value], None, rule=EFFECTFUL, keep=True)
    return slot


def _augmented(cx: Context, node: Node) -> None:
    function, target = python_operators.AUGMENTED[type(node.op)], node.target

    def operand() -> Any:
        value = cx.evaluate(node.value)
        cx.site = cx.path, node
        return value

    if isinstance(target, gast.Name):
        current = cx.evaluate(target)
        updated, slot = cx.run(function, current, operand()), cx.slot(target.id)
        if not (slot and updated is cx.value_in(slot)):  # an array is still itself, and a loop need not carry it
            _bind(cx, target.id, updated)
    elif isinstance(target, gast.Subscript):
        owner, key = cx.evaluate(target.value), cx.evaluate(target.slice)
        cx.site = cx.path, target
        operators.update_item(cx, function, owner, key, operand)
    else:
        owner = cx.evaluate(target.value)
        current = objects.attribute(cx, owner, target.attr)
        updated = cx.run(function, current, operand())
        if updated is not current or not objects.is_plain_field(cx, owner, target.attr):
            objects.set_attribute(cx, owner, target.attr, updated)


def _for(cx: Context, node: Node) -> None:
    def body(item: Any) -> None:
        assign(cx, node.target, item)
        execute(cx, node.body)

    items = cx.evaluate(node.iter)
    cx.site = cx.path, node
    iteration.for_each(cx, items, body, cx.slot(node.stop) if node.stop else None)


def _while(cx: Context, node: Node) -> None:
    going, stop = cx.slot(f"<going {node.lineno}>"), cx.slot(node.stop) if node.stop else None
    assert going
    origin = cx.origin

    def check() -> None:
        with cx.within(cx.frame, (cx.path, cx.loop_depth)):
            cx.origin = origin
            cx.variables[going] = expressions.test(cx, node.test)

    def body() -> None:
        execute(cx, node.body)
        control_flow.branch(
            cx, control_flow.negation(cx, control_flow.truth(cx, cx.value_in(stop))) if stop else Const(True), check
        )

    check()
    cx.site = cx.path, node
    control_flow.repeat(cx, body, test=going, stop=stop)


def _with(cx: Context, node: Node, items: list[Node]) -> None:
    """Lower a `with` whose managers neither swallow exceptions nor run the user's code."""
    if not items:
        start = len(cx.block.statements)
        execute(cx, node.body)
        for op in walk.operations(Block([] if cx.frame.is_generated else cx.block.statements[start:])):
            op.keep |= bool(op.rule and op.rule.has_formula)  # under `errstate`, dead arithmetic may raise
        return
    manager = cx.evaluate(items[0].context_expr)
    if isinstance(manager, GradientOf) and len(items) == 1:
        insertions.lower_insertion(cx, manager.subject, items[0].optional_vars, node.body)
        return
    made = cx.definitions.get(manager) if isinstance(manager, Var) else None
    if not made or not any(made.function is each for each in _HARMLESS_MANAGERS):
        raise cx.refuse("it uses a with statement")
    if "record" in made.kwargs:
        raise cx.refuse("it records warnings, which may hold differentiated values")
    made.keep = made.function is not np.errstate
    targets = (Var.of(UNKNOWN),) if items[0].optional_vars else ()
    region = With(Block(), cx.origin, manager, targets=targets, keep=made.keep)
    cx.append(region)
    with cx.inside(region.body):
        if region.targets:
            assign(cx, items[0].optional_vars, region.targets[0])
        _with(cx, node, items[1:])


def _try(cx: Context, node: Node) -> None:
    """Lower the body of a `try`. If it raises, the call starts again on the tape, which runs the handlers."""
    shortcuts, start = cx.facts.shortcuts, len(cx.block.statements)
    if not shortcuts.may_skip_handlers:
        raise cx.refuse("it uses a try statement, and has effects or runs on a GPU")
    shortcuts.skipped_handlers, origin = True, cx.origin
    shortcuts.skipped_stores |= node.handlers_may_store
    cx.handlers += 1
    try:
        execute(cx, node.body)
    except Diverged:
        raise NotStatic("the body of a try statement always raises", origin.location) from None
    finally:
        cx.handlers -= 1
    for op in walk.operations(Block(cx.block.statements[start:])):
        op.keep |= bool(op.targets) and op.function is not Form.NAME  # what is dead may still raise
        if any(var.type is NOTHING for var in op.targets) and op.function is not Form.UNPACK:
            cx.unreachable("the body of a try statement reads something that is missing")


def _raise(cx: Context, *exceptions: Any) -> None:
    cx.emit(Form.RAISE, [containers.concrete(cx, each) for each in exceptions], None, rule=EFFECTFUL, keep=True)
    raise Diverged


def _delete(cx: Context, target: Node) -> None:
    if isinstance(target, gast.Name):
        _bind(cx, target.id, UNASSIGNED)
    elif isinstance(target, gast.Subscript):
        cx.run(operator.delitem, cx.evaluate(target.value), cx.evaluate(target.slice))
    else:
        raise cx.refuse("it deletes an attribute")


def _import(cx: Context, node: Node) -> None:
    """Lower an import of a module that is already loaded. A first import may do anything."""
    package = cx.frame.function.value.__globals__.get("__package__")
    for alias in node.names:
        if isinstance(node, gast.Import):
            name, top = alias.name, alias.name.partition(".")[0]
        else:
            name = top = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
        if name not in sys.modules:
            raise cx.refuse(f"it imports {name} for the first time")
        if isinstance(node, gast.Import):
            _bind(cx, alias.asname or top, Const(sys.modules[name if alias.asname else top]))
        else:
            _bind(cx, alias.asname or alias.name, objects.attribute(cx, Const(sys.modules[name]), alias.name))
