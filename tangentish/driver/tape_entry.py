"""A function that the tape calls in the static form, differentiated in whatever is active on the tape.

Each active number, array or list is an *operand*, wherever it is: in an argument, a global or a closure cell, and at
any depth of containers and objects. The function works on copies of those that it writes to, and returns the copies
after its result, so that the tape can store them back.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

from ..analysis.activity import Activity
from ..analysis.aliases import AliasClass
from ..analysis.escapes import Escapes, touches_files
from ..errors import Location, NotStatic
from ..frontend import containers
from ..frontend.context import Context
from ..frontend.entry import Argument, Goal, Lowered, OuterEntry
from ..frontend.shortcuts import Shortcuts
from ..frontend.signatures import TypeSignature, describe, entries_of
from ..frontend.values import Partial, Virtual
from ..ir import calls, walk
from ..ir.nodes import Aggregate, Attribute, Const, Op, Value, Var, tuple_of, variables_in
from ..ir.types import ANY_KEY, NONE, NOTHING, ContainerType, Numeric, TupleOf, Type
from ..objects.registry import parts_of
from ..runtime.structures import Path

# Whether anything active can be reached from some values.
Holds = Callable[[Sequence[Any]], bool]


def active_paths(value: Any, description: TypeSignature, holds: Holds, path: Path) -> Iterator[Path]:
    """The path of each operand in a value. A container that is not described item by item is one operand."""
    if not holds([value]):
        return
    if (entries := entries_of(description)) is None:
        yield path
    for key, item in entries or ():
        yield from active_paths((parts_of(value) or {})[key], item, holds, (*path, key))


class TapeEntry(OuterEntry):
    """A path starts with an argument's position, or with the reference to a captured value."""

    def __init__(
        self,
        function: Any,
        arguments: list[Argument],
        location: Location,
        goal: Goal,
        shortcuts: Shortcuts,
        active: Sequence[Path],
        holds: Holds,
    ) -> None:
        super().__init__(function, arguments, location, goal, shortcuts)
        self.holds, self.active = holds, set(active)
        self.receivers: set[Path] = set()  # constants on entry, into which differentiated values are written
        self.written: set[Path] = set()
        self.operands: dict[Path, Var] = {}
        self.roots: dict[Hashable, tuple[Var, TypeSignature]] = {}
        self.rebuilt: list[Aggregate] = []  # the containers around operands, of which the function has copies
        self.originals: dict[Any, Any] = {}  # what each reference stands for, before its operands are replaced
        self.varied: frozenset[Path] = frozenset()  # in the value that it returns
        self.may_return_input = self.has_user_rules = self.may_test_cache = False

    # Lowering

    def _enter(self, cx: Context, lowered: Lowered) -> tuple[Any, list[Any], dict[str, Any]]:
        self.operands, self.roots, self.rebuilt = {}, {}, []
        captured = self.captures.variables.items()
        split = {var: self._root(cx, lowered, each, var, describe(each.value)) for var, each in captured}
        self.captures.has_operands = bool(self.operands)
        for reference, value in self.captures.values.items():
            self.captures.values[reference] = _substituted(self.originals.setdefault(reference, value), split)
        _, args, kwargs = super()._enter(cx, lowered)
        values = [
            self._root(cx, lowered, position, value, argument.description) if value is parameter else value
            for position, (argument, parameter, value) in enumerate(
                zip(self.arguments, lowered.program.parameters, [*args, *kwargs.values()], strict=True)
            )
        ]
        lowered.remembered += (self.operands[path] for path in self.receivers if path in self.operands)
        return _substituted(self.root, split), values[: len(args)], dict(zip(kwargs, values[len(args) :], strict=True))

    def _root(self, cx: Context, lowered: Lowered, root: Hashable, var: Var, description: TypeSignature) -> Value:
        self.roots[root], cx.site = (var, description), ("operands", root)
        return self._split(cx, lowered, var, description, (root,))

    def _split(self, cx: Context, lowered: Lowered, value: Any, description: TypeSignature, path: Path) -> Value:
        """The value with each operand in it replaced by the function's own variable for it."""
        inside = [each for each in self.active | self.receivers if each[: len(path)] == path]
        if not inside:
            return value  # type: ignore[no-any-return]
        if (entries := entries_of(description)) is None:
            if not _is_data(value.type):
                raise cx.refuse("a differentiated value is inside an object that the static form cannot follow")
            leaf = self._leaf(cx, lowered, self.roots[path[0]][0], value)
            assert isinstance(leaf, Var)
            lowered.inputs[value] = self.operands[path] = leaf
            return leaf
        cls, items = description[0], []
        for key, item in entries:
            read = [] if issubclass(cls, list | tuple | dict) else [Attribute(str(key))]
            items.append(self._split(cx, lowered, containers.load(cx, value, Const(key), *read), item, (*path, key)))
        if issubclass(cls, tuple):
            return Aggregate(cls, tuple(items))
        rebuilt = containers.create(cx, cls, items, None if cls is list else [key for key, _ in entries])
        if not isinstance(rebuilt, Aggregate):
            raise cx.refuse("it changes a container or an object that holds differentiated values")
        self.rebuilt.append(rebuilt)
        return rebuilt

    def _finish(self, cx: Context, result: Any) -> tuple[Value, Value | None]:
        if _is_lazy(result):
            raise cx.refuse("it returns a generator, which must not run until it is read")
        result, _ = super()._finish(cx, result)
        return tuple_of([result, *(self.operands[path] for path in self.written_paths)]), None

    @property
    def written_paths(self) -> list[Path]:
        return [path for path in self.operands if path in self.written]

    # Analysis

    def learn_from(self, activity: Activity) -> bool:
        known, aliases = (len(self.active), len(self.receivers), len(self.written)), activity.aliases
        for reference in self.captures.variables.values():
            self.active.update(active_paths(reference.value, describe(reference.value), self.holds, (reference,)))
        for root, (var, description) in self.roots.items():
            self.receivers.update(_receiving(activity, aliases.class_of(var), description, (root,)))
        self.written.update(path for path, leaf in self.operands.items() if aliases.changes_after(leaf, leaf))
        has_new_roots = any(each not in self.roots for each in self.captures.variables.values())
        is_open = has_new_roots and not aliases.callers.isdisjoint(activity.varied)
        return is_open or known != (len(self.active), len(self.receivers), len(self.written))

    def check(self, lowered: Lowered, activity: Activity) -> None:
        """Raise NotStatic unless the tape can know all that a call does from its operands and its value."""
        forward, aliases = lowered.program.forward, activity.aliases
        ops = list(walk.operations(forward))
        if not all(op.move or (op.rule and not calls.assigns_global(op)) for op in ops) or touches_files(ops):
            raise NotStatic("it runs code that the tape must watch")
        if walk.consuming_loops(forward) or any(self._stores_object(op, activity) for op in ops):
            raise NotStatic("it changes an object from outside")
        if not aliases.callers.isdisjoint(activity.varied) or not self.active <= self.operands.keys():
            raise NotStatic("it writes differentiated values into an object from outside")
        self.may_test_cache = any(Escapes(activity, lowered.result, (), may_store=True).matches_with_remembered())
        for path in self.written:
            if not (calls.is_array(self.operands[path]) or self._is_list_of_numbers(path)):
                raise NotStatic("it changes a container of arrays")
        if not isinstance(lowered.result, Aggregate) or not self.active:
            raise NotStatic("it always raises, or has nothing to differentiate")
        self._check_result(lowered.result.items[0], activity, set(map(id, self.rebuilt)))
        self.varied = frozenset(_varied_paths(lowered.result, activity, ()))
        arrays = (var for var in variables_in(lowered.result.items[:1]) if not calls.is_scalar(var))
        classes = (each for var in arrays for each in aliases.class_of(var).with_descendants())
        self.may_return_input = any(each.is_external for each in classes)
        self.has_user_rules = any(op.rule and not op.rule.trusted for op in ops)

    @staticmethod
    def _stores_object(op: Op, activity: Activity) -> bool:
        if not (op.move and op.written and isinstance(op.args[0], Var)):
            return False
        return activity.aliases.class_of(op.args[0]) in activity.aliases.callers and not _is_data(op.args[0].type)

    def _is_list_of_numbers(self, path: Path) -> bool:
        """Whether it was one on entry. Replacing its items then disturbs no array that has another name."""
        description = self.roots[path[0]][1]
        for key in path[1:]:
            description = dict(entries_of(description) or ())[key]
        return description[0] is list and all(isinstance(each, type) for each in description[1])

    def _check_result(self, value: Value, activity: Activity, taken: set[Any]) -> None:
        """The tape rebuilds the result's containers, so each mutable one must have no other name."""
        is_mutable = isinstance(value.type, ContainerType) and value.type.cls is not tuple
        identity = activity.aliases.class_of(value) if isinstance(value, Var) else id(value)
        if is_mutable and (identity in taken or getattr(identity, "is_external", False)):
            raise NotStatic("it returns a container that has another name")
        taken.add(identity)
        if isinstance(value, Aggregate) and issubclass(value.cls, tuple | list | dict):
            for item in value.items:
                self._check_result(item, activity, taken)
        elif not (isinstance(value, Const) or _is_data(value.type)):
            raise NotStatic("it returns something other than numbers and arrays")


def _is_lazy(value: Any) -> bool:
    return any(map(_is_lazy, value.items)) if isinstance(value, Aggregate) else isinstance(value, Virtual)


def _substituted(value: Any, split: dict[Var, Value]) -> Any:
    if isinstance(value, Partial):
        args = tuple(_substituted(each, split) for each in value.args)
        kwargs = {name: _substituted(each, split) for name, each in value.kwargs.items()}
        return Partial(_substituted(value.function, split), args, kwargs)
    return split.get(value, value)


def _is_data(of: Type, is_item: bool = False) -> bool:
    """Whether it is a number, an array, a tuple of those, or one list of those."""
    if isinstance(of, TupleOf):
        return all(_is_data(each, is_item=True) for each in of.items)
    if isinstance(of, ContainerType):
        return not is_item and of.cls in (list, tuple) and _is_data(of.cell.load(ANY_KEY), is_item=True)
    return isinstance(of, Numeric) or of in (NONE, NOTHING)


def _receiving(activity: Activity, held: AliasClass, description: TypeSignature, path: Path) -> Iterator[Path]:
    """The paths of the caller's arrays and lists into which differentiated values are written."""
    held = held.find()
    if (entries := entries_of(description)) is None:
        yield from [path] if held in activity.varied and held.last_written >= 0 else ()
    for key, item in entries or ():
        if child := held.children.get(key) or held.children.get(ANY_KEY):
            yield from _receiving(activity, child, item, (*path, key))


def _varied_paths(value: Value, activity: Activity, path: Path) -> Iterator[Path]:
    if isinstance(value, Aggregate):
        for key, item in value.entries():
            yield from _varied_paths(item, activity, (*path, key))
    elif activity.is_varied(value):
        yield path
