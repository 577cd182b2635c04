"""Lower expressions, in Python's order of evaluation."""

import inspect
import operator
from typing import Any

import gast
import numpy as np

from ..ir.calls import EFFECTFUL
from ..ir.nodes import UNASSIGNED, Aggregate, Const, tuple_of
from ..ir.types import BOOL, Numeric, Opaque
from ..objects import callables
from ..objects.callables import MISSING
from ..runtime.markers import rarely
from ..runtime.structures import call_with_keywords
from ..semantics import operators as python_operators
from ..syntax.trees import Node
from . import containers, control_flow, inlining, iteration, objects, operators
from .context import Context
from .opaque import opaque
from .values import BuiltinMethod, Closure, Consumer, Generator, Iterator, Poison, Slot

_UNKNOWN_KEYWORDS = "the keywords after ** are not known"


def evaluate(cx: Context, node: Node) -> Any:
    def here() -> None:
        cx.site = cx.path, node

    here()
    match node:
        case gast.Constant():
            return Const(node.value)
        case gast.Name():
            return _read(cx, node.id)
        case gast.BinOp():
            return _arithmetic(cx, node)
        case gast.UnaryOp(op=gast.Not()):
            return control_flow.negation(cx, test(cx, node.operand))
        case gast.UnaryOp():
            return _apply(cx, node, python_operators.UNARY[type(node.op)], node.operand)
        case gast.Subscript():
            return _apply(cx, node, operator.getitem, node.value, node.slice)
        case gast.Attribute():
            owner = evaluate(cx, node.value)
            here()
            return objects.attribute(cx, owner, node.attr)
        case gast.Call():
            return _call(cx, node)
        case gast.Compare():
            return _compare(cx, node, evaluate(cx, node.left), 0)
        case gast.BoolOp():
            return _short_circuit(cx, node, node.values, evaluate)
        case gast.IfExp():
            condition = test(cx, node.test)
            return control_flow.branch(
                cx, condition, lambda: evaluate(cx, node.body), lambda: evaluate(cx, node.orelse)
            )
        case gast.NamedExpr():
            cx.assign(node.target, value := evaluate(cx, node.value))
            return value
        case gast.Slice():
            parts = (node.lower, node.upper, node.step)
            return Aggregate(slice, tuple(evaluate(cx, each) if each else Const(None) for each in parts))
        case gast.Tuple() | gast.List():
            return _sequence(cx, node)
        case gast.Dict():
            return _dictionary(cx, node)
        case gast.Set():
            return opaque(cx, set, [_sequence(cx, node)], {}, "a set holds a differentiated value")
        case gast.Lambda():
            return inlining.closure(cx, node)
        case gast.GeneratorExp() | gast.ListComp() | gast.DictComp() | gast.SetComp():
            generator = _comprehension(cx, node)
            here()
            consumer = {gast.ListComp: list, gast.DictComp: dict, gast.SetComp: set}.get(type(node))
            return cx.run(consumer, generator) if consumer else generator
        case gast.JoinedStr():
            fields: list[Any] = []
            template = _format_string(cx, node, fields)
            return cx.call(BuiltinMethod(Const(template), "format"), fields)
    raise cx.refuse(f"it uses the syntax {type(node).__name__}")


def test(cx: Context, node: Node) -> Any:
    """Lower an expression of which only the truth matters."""
    if isinstance(node, gast.BoolOp):
        return _short_circuit(cx, node, node.values, test)
    return control_flow.truth(cx, evaluate(cx, node))


def _read(cx: Context, name: str) -> Any:
    function = cx.frame.function
    if name in function.value.__code__.co_freevars and not name.isidentifier():
        return cx.captures.read_cell(function, name)
    if slot := cx.slot(name):
        value = cx.value_in(slot)
        if isinstance(value, Poison):
            raise cx.refuse(f"which function or iterator {name} is depends on the path taken")
        if cx.handlers and value.type.optional:  # it would read as None, where Python may raise
            raise cx.refuse(f"{name} may be unassigned inside a try statement")
        return cx.unreachable(f"{name} is read before it is assigned") if value is UNASSIGNED else value
    if name in function.value.__code__.co_freevars:
        value = cx.captures.read_cell(function, name)
    elif cx.global_slot(name) in cx.facts.assigned_globals:
        if (value := cx.value_in(cx.global_slot(name))) is UNASSIGNED:
            raise cx.refuse(f"a template reads {name}, which the function assigns to")
    else:
        value = cx.captures.read_global(function.value.__globals__, name)
    if isinstance(value, Const) and value.value is MISSING:
        raise cx.refuse(f"{name} is not defined")
    return value


def _apply(cx: Context, node: Node, function: Any, *operands: Node) -> Any:
    values = [evaluate(cx, each) for each in operands]
    cx.site = cx.path, node
    return cx.run(function, *values)


def _arithmetic(cx: Context, node: Node) -> Any:
    """Lower a chain of binary operators without recursion, since a long sum leans far to the left."""
    chain = [node]
    while isinstance(chain[-1].left, gast.BinOp):
        chain.append(chain[-1].left)
    value = evaluate(cx, chain[-1].left)
    for link in reversed(chain):
        right = evaluate(cx, link.right)
        cx.site = cx.path, link
        value = cx.run(python_operators.BINARY[type(link.op)], value, right)
    return value


def _compare(cx: Context, node: Node, left: Any, position: int) -> Any:
    op, written = node.ops[position], node.comparators[position]
    is_among = isinstance(op, gast.In | gast.NotIn) and _is_set_of_literals(written) and isinstance(left, Const)
    if isinstance(op, gast.In | gast.NotIn) and len(node.ops) == 1 and _is_globals_call(cx, written):
        namespace = Const(cx.frame.function.value.__globals__)  # only its names are read, so no value escapes
        found = cx.emit(operator.contains, [namespace, containers.concrete(cx, left)], BOOL, rule=EFFECTFUL)
        return control_flow.negation(cx, found) if isinstance(op, gast.NotIn) else found
    right = tuple_of(evaluate(cx, each) for each in written.elts) if is_among else evaluate(cx, written)
    cx.site = cx.path, node, position
    if isinstance(op, gast.In | gast.NotIn):
        result = operators.compare(cx, operator.contains, right, left)
        result = control_flow.negation(cx, result) if isinstance(op, gast.NotIn) else result
    else:
        result = operators.compare(cx, python_operators.COMPARISONS[type(op)], left, right)
    if position + 1 == len(node.ops):
        return result
    return control_flow.branch(
        cx, control_flow.truth(cx, result), lambda: _compare(cx, node, right, position + 1), lambda: result
    )


def _is_globals_call(cx: Context, node: Node) -> bool:
    is_named = isinstance(node, gast.Call) and getattr(node.func, "id", None) == "globals" and not node.args
    return is_named and getattr(evaluate(cx, node.func), "value", None) is globals


def _is_set_of_literals(node: Node) -> bool:
    return isinstance(node, gast.Set) and all(isinstance(each, gast.Constant) for each in node.elts)


def _short_circuit(cx: Context, node: Node, operands: list[Node], lower: Any) -> Any:
    first = lower(cx, operands[0])
    if len(operands) == 1:
        return first
    decided = Const(isinstance(node.op, gast.Or)) if lower is test else first  # a test needs only its truth
    arms = [lambda: _short_circuit(cx, node, operands[1:], lower), lambda: decided]
    return control_flow.branch(
        cx, control_flow.truth(cx, first), *(arms if isinstance(node.op, gast.And) else arms[::-1])
    )


def _sequence(cx: Context, node: Node) -> Any:
    items: list[Any] = []
    growing = None  # a list, once a starred item of unknown length has been met
    for element in node.elts:
        starred = isinstance(element, gast.Starred)
        value = evaluate(cx, element.value if starred else element)
        cx.site = cx.path, node, element
        known = iteration.known_items(cx, value) if starred else [value]
        if known is None or growing:
            growing = growing or containers.create(cx, list, items)
            containers.call_list_method(cx, growing, "extend", [value if known is None else tuple_of(known)])
        else:
            items += known
    cx.site = cx.path, node
    if isinstance(node, gast.Tuple):
        return cx.run(tuple, growing) if growing else tuple_of(items)
    return growing or containers.create(cx, list, items)


def _dictionary(cx: Context, node: Node) -> Any:
    groups: list[Any] = []
    for key, value in zip(node.keys, node.values, strict=True):
        if key:
            groups.append(tuple_of([tuple_of([evaluate(cx, key), evaluate(cx, value)])]))
        elif containers.is_container(spread := evaluate(cx, value), dict):
            if _has_fixed_names(spread):
                groups.append(tuple_of(tuple_of([Const(k), item]) for k, item in _keywords(cx, spread).items()))
            else:
                groups.append(Iterator("items", (spread,), None))
        else:
            raise cx.refuse("what follows ** is not known to be a dict")

    def push(consume: Consumer, stop: Slot | None) -> None:
        for group in groups:
            iteration.for_each(cx, group, consume)

    cx.site = cx.path, node
    return cx.run(dict, Generator("generator", (), cx.loop_depth, push=push))


def _comprehension(cx: Context, node: Node) -> Generator:
    source, outer = evaluate(cx, node.generators[0].iter), cx.frame
    names = frozenset(
        each.id for clause in node.generators for each in gast.walk(clause.target) if isinstance(each, gast.Name)
    )
    cx.site = cx.path, node

    def push(consume: Consumer, stop: Slot | None) -> None:
        resume = inlining.in_current_frame(cx, consume)

        def clauses(position: int, conditions: list[Node]) -> None:
            if conditions:
                control_flow.branch(cx, test(cx, conditions[0]), lambda: clauses(position, conditions[1:]))
            elif position == len(node.generators):
                is_pair = isinstance(node, gast.DictComp)
                resume(
                    tuple_of([evaluate(cx, node.key), evaluate(cx, node.value)]) if is_pair else evaluate(cx, node.elt)
                )
            else:
                clause = node.generators[position]

                def step(item: Any) -> None:
                    cx.assign(clause.target, item)
                    clauses(position + 1, clause.ifs)

                items = evaluate(cx, clause.iter) if position else source
                cx.site = cx.path, clause
                iteration.for_each(cx, items, step, stop)

        frame = cx.new_frame(node, names, outer.function, outer.is_users, outer)
        frame.first_argument = outer.first_argument
        with cx.within(frame, frame.key):
            clauses(0, [])

    return Generator("generator", (), cx.loop_depth, push=push)


def _format_string(cx: Context, node: Node, fields: list[Any]) -> str:
    """An f-string as a template for `str.format`."""
    text = ""
    for part in node.values:
        if isinstance(part, gast.Constant):
            text += part.value.replace("{", "{{").replace("}", "}}")
        else:
            fields.append(evaluate(cx, part.value))
            conversion = f"!{chr(part.conversion)}" if part.conversion > 0 else ""
            text += (
                "{"
                + conversion
                + (":" + _format_string(cx, part.format_spec, fields) if part.format_spec else "")
                + "}"
            )
    return text


def _call(cx: Context, node: Node) -> Any:
    callee, args, kwargs = evaluate(cx, node.func), list[Any](), dict[str, Any]()
    for position, argument in enumerate(node.args):
        if isinstance(argument, gast.Starred):
            source = evaluate(cx, argument.value)
            cx.site = cx.path, argument
            args += _spread(cx, source, callee, node, len(args) + len(node.args) - position - 1)
        else:
            args.append(evaluate(cx, argument))
    for keyword in node.keywords:
        value = evaluate(cx, keyword.value)
        if not keyword.arg and keyword is node.keywords[-1] and _is_plain_call(callee, value):
            cx.site = cx.path, node
            return opaque(cx, call_with_keywords, [callee, value, *args], kwargs, _UNKNOWN_KEYWORDS)
        named = {keyword.arg: value} if keyword.arg else _keywords(cx, value)
        if kwargs.keys() & named.keys():
            raise cx.refuse("a keyword argument is given twice")
        kwargs.update(named)
    cx.site = cx.path, node
    return cx.call(callee, args, kwargs)


def _spread(cx: Context, source: Any, callee: Any, call: Node, others: int) -> list[Any]:
    """The items of `*source`. If their number is not known, it must be the number that the callee still needs."""
    if isinstance(source, Generator):
        source = iteration.collect(cx, source)
    if (items := iteration.known_items(cx, source)) is not None:
        return items
    function, keywords = callee.value if isinstance(callee, Const) else None, [each.arg for each in call.keywords]
    names, optional = None, 0
    if inspect.isfunction(function) and not function.__code__.co_flags & inspect.CO_VARARGS:
        names, optional = (
            function.__code__.co_varnames[: function.__code__.co_argcount],
            len(function.__defaults__ or ()),
        )
    elif isinstance(callee, Closure) and not callee.defaults and not callee.tree.args.vararg:
        names = tuple(each.id for each in (*callee.tree.args.posonlyargs, *callee.tree.args.args))
    if sum(isinstance(each, gast.Starred) for each in call.args) == 1:
        if isinstance(function, np.ufunc) and isinstance(source.type, Numeric):  # a list might also hold the output
            return iteration.unpack(cx, source, function.nin - others)
        if names is not None and all(keywords):
            count = len([name for name in names[: len(names) - optional] if name not in keywords]) - others
            if not optional or (count > 0 and _has_length(cx, source, count)):
                return iteration.unpack(cx, source, count)
    raise cx.refuse("the number of starred arguments is not known")


def _has_length(cx: Context, source: Any, count: int) -> bool:
    """Whether the code may go on as if the sequence had so many items, and start again if it has not."""
    if not (isinstance(source.type, Numeric) or containers.is_container(source, list, tuple)):
        return False
    differs = cx.run(rarely, cx.run(operator.ne, cx.run(len, source), Const(count)))
    return isinstance(differs, Const) and not differs.value


def _has_fixed_names(table: Any) -> bool:
    """Whether it is a dict from outside, whose keys are strings that the guards have checked."""
    cell = None if isinstance(table, Aggregate) else table.type.cell.find()
    return bool(cell and cell.keys_are_fixed and all(type(key) is str for key in cell.entries))


def _keywords(cx: Context, table: Any) -> dict[str, Any]:
    if isinstance(table, Aggregate) and table.cls is dict:
        return {str(key): item for key, item in table.entries()}
    if containers.is_container(table, dict) and table.type.cell.find().keys_are_fixed:
        return {key: containers.load(cx, table, Const(key)) for key in table.type.cell.find().entries}
    raise cx.refuse(_UNKNOWN_KEYWORDS)


def _is_plain_call(callee: Any, table: Any) -> bool:
    """Whether a library's function gets keywords that come from code that is not followed, and so can run as it is."""
    return isinstance(table.type, Opaque) and isinstance(callee, Const) and callables.is_library(callee.value)
