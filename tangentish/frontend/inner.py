"""A function that is differentiated inside another. What it takes from the outer one becomes its parameters."""

import dataclasses
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from ..ir import calls
from ..ir.nodes import Aggregate, Const, Value, Var, key_of, tuple_of
from ..ir.types import ContainerType, SingletonType, TupleOf, Type, may_carry
from ..objects.registry import is_structure
from . import containers, iteration
from .context import Context, Facts
from .entry import Entry, Goal, Lowered, with_own_containers
from .transforms import Transform
from .values import BuiltinMethod, Choice, Closure, Partial, Poison, Slot, slots_read_by


class InnerEntry(Entry):
    """A callee with the types of one call. Entries with equal `key` share their code, and differ in `given`."""

    is_inlined = True

    def __init__(
        self,
        outer: Context,
        callee: Any,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        wrt: Sequence[int],
        goal: Goal,
    ) -> None:
        if outer.captures.has_operands:
            raise outer.refuse("a function that is compiled on its own might read a differentiated closure cell")
        facts = Facts(outer.facts.progress, outer.facts.shortcuts)
        super().__init__(outer.origin, goal, facts, outer.captures, outer.order + goal.mode.order)
        self.outer = outer
        self.given: dict[Var, Value] = {}  # the outer value for each parameter
        self.variables: dict[Slot, Any] = {}  # what its closures see
        self.seen: list[Hashable] = [goal, *wrt, *kwargs]
        self.taken: dict[Any, Any] = {}
        self.root, self.keywords = self._take(callee), list(kwargs)
        values = [*args, *kwargs.values()]
        self.values = [self._split(each) if k in wrt else self._take(each) for k, each in enumerate(values)]
        self.wrt = sorted(wrt)

    @property
    def key(self) -> Hashable:
        return tuple(self.seen)

    def _parameter(self, value: Any) -> Var:
        parameter = Var.of(value.type, getattr(value, "name", "") or "x")
        self.given[parameter] = value
        self.seen.append(outline(value.type))
        return parameter

    def _split(self, value: Any) -> Any:
        """A differentiated argument, with a parameter of its own for each leaf."""
        if isinstance(value, Var) and isinstance(value.type, TupleOf):
            value = Aggregate(value.type.cls, tuple(iteration.known_items(self.outer, value) or ()))
        if isinstance(value, Aggregate) and is_structure(value.cls):
            self.seen.append((value.cls, value.keys, len(value.items)))
            return Aggregate(value.cls, tuple(map(self._split, value.items)), value.keys)
        if isinstance(value.type, SingletonType):
            return self._take(value)
        return self._parameter(containers.stored(self.outer, value))

    def _take(self, value: Any) -> Any:
        """The same value, in terms of the parameters."""
        if value in self.taken:
            self.seen.append(list(self.taken).index(value))
        elif isinstance(value, Const) and isinstance(value.value, Transform):  # it may be made anew in each pass
            self.seen.append(value.value)
            return value
        elif isinstance(value, Const) or value in self.captures.variables:
            self.seen.append((key_of(value), getattr(value, "reference", None)))
            return value
        else:
            self.taken[value] = value  # a closure may see itself
            self.taken[value] = self._parameter(value) if isinstance(value, Var) else self._take_parts(value)
        return self.taken[value]

    def _take_parts(self, value: Any) -> Any:
        def each(named: Mapping[str, Any]) -> dict[str, Any]:
            self.seen.append(tuple(named))
            return {name: self._take(item) for name, item in named.items()}

        self.seen.append(type(value).__name__)
        match value:
            case Aggregate():
                self.seen.append((value.cls, value.keys, len(value.items)))
                return value.map(self._take)
            case Partial():
                self.seen.append(len(value.args))
                return Partial(self._take(value.function), tuple(map(self._take, value.args)), each(value.kwargs))
            case Choice():
                self.seen.append(len(value.functions))
                return Choice(self._take(value.number), tuple(map(self._take, value.functions)))
            case BuiltinMethod():
                self.seen.append(value.name)
                return BuiltinMethod(self._take(value.owner), value.name)
            case Closure():
                self.seen.append((value.tree, value.frame.key, value.frame.function.reference))
                for slot in slots_read_by(value):
                    self.variables[slot] = self._take(self.outer.value_in(slot))
                return dataclasses.replace(value, defaults=each(value.defaults))
        return Poison()

    def _enter(self, cx: Context, lowered: Lowered) -> tuple[Any, list[Any], dict[str, Any]]:
        cx.home_package, cx.frames = self.outer.home_package, self.outer.frames
        cx.serials |= self.outer.serials
        cx.variables.update(self.variables)
        lowered.program.parameters += self.given
        values = list(self.values)
        for k in self.wrt:
            cx.site, whole = k, Var.of(values[k].type, getattr(values[k], "name", ""), values[k].shape)
            lowered.inputs[whole] = self._leaves(cx, lowered, values[k])
            values[k] = with_own_containers(cx, lowered.inputs[whole])
        count = len(values) - len(self.keywords)
        return self.root, values[:count], dict(zip(self.keywords, values[count:], strict=True))

    def _leaves(self, cx: Context, lowered: Lowered, value: Any) -> Any:
        if isinstance(value, Aggregate):
            return value.map(lambda item: self._leaves(cx, lowered, item))
        return self._leaf(cx, lowered, value, value) if isinstance(value, Var) else value

    def _finish(self, cx: Context, result: Any) -> tuple[Value, Value | None]:
        assigns = any(cx.value_in(slot) is not value for slot, value in self.variables.items())
        if assigns or self.facts.assigned_globals or self.outer.facts.assigned_globals:
            raise cx.refuse("a function that is differentiated inside another shares an assigned variable with it")
        return super()._finish(cx, result)


class HelperEntry(InnerEntry):
    """A helper that is compiled on its own, with a derivative in every float that it is given or closes over."""

    def __init__(self, outer: Context, callee: Any, args: Sequence[Any], kwargs: Mapping[str, Any], goal: Goal) -> None:
        super().__init__(outer, callee, args, kwargs, (), goal)
        self.order, self.inlining = outer.order, outer.inlining
        self.is_inlined = outer.order > 1
        self.floats = [var for var in self.given if may_carry(var.type)]
        self.is_possible = all(calls.numeric(var) and not var.type.optional for var in self.floats)
        self.result: Value = Const(None)
        self.facts.callees = outer.facts.callees

    def _enter(self, cx: Context, lowered: Lowered) -> tuple[Any, list[Any], dict[str, Any]]:
        call, parameters = super()._enter(cx, lowered), lowered.program.parameters
        for leaf in self.floats:  # the call is in terms of these, so it is the parameters that are new
            parameters[parameters.index(leaf)] = parameter = leaf.clone()
            lowered.inputs[parameter] = leaf
            lowered.copy_on_entry(cx, parameter, parameter, leaf)
        return call

    def _finish(self, cx: Context, result: Any) -> tuple[Value, Value | None]:
        self.result, _ = super()._finish(cx, result)
        return self.result if isinstance(self.result, Aggregate) else tuple_of([self.result]), None


def outline(of: Type, depth: int = 8) -> Hashable:
    """A snapshot of a type, to tell later whether the contents of its containers have widened."""
    if isinstance(of, TupleOf):
        return of.cls, of.optional, tuple(outline(item, depth) for item in of.items)
    if isinstance(of, ContainerType) and depth:
        cell = of.cell.find()
        entries = tuple((key, outline(held, depth - 1)) for key, held in cell.entries.items())
        return of.cls, of.optional, cell.mutated, cell.is_mixed, entries
    return of
