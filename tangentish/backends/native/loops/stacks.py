"""Lower operations on tapes and mutable lists. An entry holds an array by reference, as in a Python list."""

from typing import Any

import numpy as np

from . import layouts
from . import opcodes as ops
from .code import Apply, Assign, Declaration, Expression, Use, Whole
from .integers import Linear, Variable
from .values import Stack, Uncompilable
from .writer import Flow, Writer


def create(w: Writer, key: Any, is_shared: bool) -> Stack:
    stack = Stack(Variable(w.hint, None), key, w.scope.depth, is_shared=is_shared)
    w.add(Assign((stack.variable,), ops.NEW_LIST(Declaration(stack)), w.origin))
    return stack


def length(w: Writer, stack: Stack) -> Linear:
    return w.integer(ops.LEN(Whole(stack.variable, Use.READ), dtype=np.int64), f"{stack.variable.hint}_length", 0)


def _entry(w: Writer, stack: Stack, value: Any) -> Expression:
    """Flatten a value into an entry. If that widens the list's layout, lowering has to start again."""
    if stack.is_given:
        raise Uncompilable("a change to a list that was made outside the compiled code")
    layout = layouts.layout_of(value, stack.depth)
    if earlier := stack.entry or w.assumptions.get(stack.key):
        layout = layouts.join(earlier, layout)
    if stack.key in w.tapes and not stack.key.is_named:
        layout = layouts.untagged(layout)
    if stack.entry and layouts.structure_key(layout) != layouts.structure_key(stack.entry):
        w.revise(stack.key, layouts.without_symbols(layout))
        stack.entry = None
    if not stack.entry:
        stack.entry, stack.slots = layout, list(layouts.slots_for(layout, "entry", stack.is_shared))
    values = list(layouts.flatten(w, value, layout, not w.operands_change, stack.is_shared))
    pairs = zip(values, stack.slots, strict=True)
    w.flows += [Flow(value.variable, slot) for value, slot in pairs if isinstance(value, Whole)]
    w.kept.update(stack.slots)
    return ops.one_or_tuple(values)


def push(w: Writer, stack: Stack, value: Any) -> None:
    w.do(ops.PUSH, Whole(stack.variable, Use.WRITE), _entry(w, stack, value))


def store(w: Writer, stack: Stack, position: Linear, value: Any) -> None:
    w.do(ops.SET_ENTRY, Whole(stack.variable, Use.WRITE), position, _entry(w, stack, value))


def _unflattened(w: Writer, stack: Stack, entry: Apply, hints: list[str]) -> Any:
    layout, in_full = stack.entry, stack.is_shared
    if not layout:
        raise Uncompilable("an item of a list that nothing has been put into yet")
    named = zip(layout.items, hints, strict=True) if hints else [(layout, w.hint)]
    slots = [slot for item, hint in named for slot in layouts.slots_for(item, hint, in_full)]
    w.add(Assign(tuple(slots), entry, w.origin))
    w.flows += [Flow(*pair) for pair in zip(stack.slots, slots, strict=True)]
    if stack.is_given:
        return layouts.unflatten_guarded(w, layout, slots)
    return layouts.unflatten(w, layout, iter(slots), in_full)


def load(w: Writer, stack: Stack, position: Linear) -> Any:
    return _unflattened(w, stack, ops.GET_ENTRY(Whole(stack.variable, Use.READ), position), [])


def pop(w: Writer, stack: Stack, hints: list[str]) -> Any:
    """Pop an entry. If it is a tuple that is unpacked, `hints` names its items."""
    if stack.is_given and not stack.may_pop:
        raise Uncompilable("a change to a list that was made outside the compiled code")
    return _unflattened(w, stack, ops.POP(Whole(stack.variable, Use.WRITE)), hints)
