"""The `tape` of an instrumented function: it decides how each call runs."""

import abc
import contextlib
import functools
import operator
import sys
import types
import weakref
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import Location, TangentishError, Unsupported, refusal
from ..ir.calls import PLAIN
from ..limits import MAX_CALLS, deep_stack
from ..objects import callables, classes
from ..objects.arrays import ARRAY, DeviceArray, is_array
from ..objects.registry import is_python_class
from ..runtime import derivative_order, snapshot
from ..runtime.checks import NUMBERS
from ..runtime.cupy_mapping import numpy_counterpart
from ..runtime.device import with_positions
from ..runtime.markers import insert_grad_of
from ..runtime.shadows import root_of, share_entries
from ..runtime.structures import is_inexact, leaves, leaves_by_path
from ..runtime.transfers import NoDeviceForm
from ..syntax import operators, source
from ..templates.registry import NOT_FOLLOWED, missing_rule, rule_for
from . import attributes, construction, containers, insertions, operations, protocols
from .anomalies import Moment
from .caches import Caches
from .escapes import Escapes
from .hooks import Hooks
from .instrument import Pattern, instrument, rewritten
from .kinks import Kinks
from .table import Run
from .tape import Tape


class Nested(abc.ABC):
    """A derivative. Called on a tape, it runs on a tape of its own whose operations go through the first."""

    is_one_entry = False  # it is to run in the static form if it can

    @abc.abstractmethod
    def call_within(self, run: Run, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any: ...


# The same for the functions that make derivatives: what to call in their place, with the tape's `call` first.
NESTED_FORMS: dict[object, Callable[..., Any]] = {}


# Given a function, its arguments, the positions of the active ones, a test for activity and perhaps tangents:
# a value, and a pullback or a tangent.
Compiled = Callable[[Any, tuple[Any, ...], tuple[int, ...], Callable[[list[Any]], bool], Any], tuple[Any, Any] | None]


class Interpreter(Hooks):
    def __init__(self, tape: Tape, entry: Location, compiled: Compiled | None, roots: Sequence[Any]) -> None:
        """`roots` are the function and its constant arguments, which outlive the call."""
        self.tape, self.entry, self.compiled = tape, entry, compiled
        self.run, self.table, self.watch = tape.run, tape.table, tape.watch
        outer = getattr(tape.run, "__self__", None)
        self.order: int = outer.order + 1 if isinstance(outer, Interpreter) else 1
        self.kinks: Kinks | None = None
        self.depth = 0  # of the calls that it is following
        self.escapes = Escapes(tape.table)
        self.caches = Caches(tape, self.escapes, roots, self.user_frame, self.location)
        self.memos: dict[Hashable, tuple[Any, Any]] = {}  # in place of `lru_cache`: the arguments and the result
        self.read_only: dict[int, list[tuple[Any, Unsupported]]] = {}  # by their roots, each array with the reason
        self.is_composing = False  # within a composition whose results will be laid out afterwards
        self.refusal: tuple[Location, TangentishError] | None = None  # kept, since the program may swallow it

    def follow_kinks(self, inputs: Any) -> None:
        """From here on, if this is a derivative inside another, and no part of that one's correction."""
        outer = getattr(self.run, "__self__", None)
        if isinstance(outer, Interpreter) and (outer.order == 1 or (outer.kinks and not outer.kinks.is_paused)):
            self.kinks = Kinks(self, outer.kinks.probe.run if outer.kinks else outer.run, inputs)

    # What instrumented code calls

    def call(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        try:
            return self.dispatch(function, args, kwargs)
        except Unsupported as problem:
            location = self.location()
            self.refusal = location, problem.at(location)
            raise self.refusal[1] from None

    def iterate(self, source: Any, pattern: Pattern = None) -> Any:
        items = protocols.iterate(self, source)
        return items if pattern is None else (self.unpack(item, pattern) for item in items)

    def unpack(self, value: Any, pattern: Pattern) -> Any:
        """The value with the nesting that the target expects, ready for Python's own unpacking."""
        if pattern is None:
            return value
        if not any(isinstance(part, tuple) for part in pattern):
            return self.iterate(value)
        items, star = list(self.iterate(value)), pattern.index("*") if "*" in pattern else len(pattern)
        for position, part in enumerate(pattern):
            if isinstance(part, tuple) and len(items) >= len(pattern) - (star < len(pattern)):
                place = position if position < star else position - len(pattern)
                items[place] = self.unpack(items[place], part)
        return items

    @contextlib.contextmanager
    def manage(self, manager: Any, pattern: Pattern) -> Iterator[Any]:
        if isinstance(manager, insert_grad_of):
            cause = "insert_grad_of is used under another name, or beside another context manager"
            raise refusal(self.location(), cause, "Write `with tangentish.insert_grad_of(x) as dx:`.")
        with contextlib.ExitStack() as stack:
            value = self.call(self.attribute(manager, "__enter__"))
            stack.push(self.callback(self.attribute(manager, "__exit__")))
            yield self.unpack(value, pattern)

    def insert(self, marker: Any, body: types.FunctionType, key: int) -> None:
        def keep(value: Any) -> Any:
            return self.run(snapshot, value) if isinstance(value, ARRAY) and self.table.slot(value) else value

        if not isinstance(marker, insert_grad_of):
            raise refusal(self.location(), "this insert_grad_of is not tangentish's", "Give yours another name.")
        tree, shared = rewritten[sys._getframe(1).f_code][key]
        self.tape.insert(marker._x, insertions.frozen(body, tree, shared, keep), self.moment())

    # Calls

    def dispatch(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if (counterpart := numpy_counterpart(function)) is not function and (rule := rule_for(counterpart)):
            return operations.apply(self, counterpart, rule, args, kwargs, functools.partial(self.run, function))
        rule = rule_for(function)
        if isinstance(function, types.BuiltinFunctionType | type):
            if function in _REFLECTIVE or (function is vars and not args):
                raise Unsupported(f"{function.__name__} hides what the code does", "Write the expression out.")
            if function is insert_grad_of:
                return function(*args, **kwargs)
            if function in _PROTOCOLS:
                return _PROTOCOLS[function](self, *args)
            if function is reversed and (method := protocols.method_of(args[0], "__reversed__")):
                return self.call(method, *args)
            if function in operators.SPECIAL_METHODS and args and function not in (iter, reversed):
                if not protocols.is_arithmetic(function, args):
                    return protocols.operate(self, function, args)
                if function in operators.OUT_OF_PLACE:
                    if is_array(args[0]):
                        return operations.update_in_place(self, function, *args)
                    return self.dispatch(operators.OUT_OF_PLACE[function], args, kwargs)
                if function in (operator.getitem, operator.setitem) and isinstance(args[0], DeviceArray):
                    args = with_positions(*args)
            elif function in operators.QUERY_METHODS and any(is_python_class(type(each)) for each in args):
                if (result := protocols.query(self, function, (*args, *kwargs.values()))) is not NotImplemented:
                    return result
            if function is operator.contains:
                return self.observe(function, args, kwargs)
        elif isinstance(function, types.WrapperDescriptorType | types.MethodDescriptorType):
            if function in _PROTOCOLS:
                return _PROTOCOLS[function](self, *args, **kwargs)
            if function.__objclass__ in (str, bytes):
                args = (args[0], list(self.iterate(args[1]))) if function.__name__ == "join" else args
                return self.observe(function, args, kwargs)
            if function.__objclass__ is float and not rule and (behind := _OPERATORS.get(function.__name__)):
                operands = tuple(map(protocols.as_builtin, args))
                if all(isinstance(each, float | int) for each in operands):
                    return self.dispatch(behind[0], operands[:: behind[1]], kwargs)
        if containers.only_moves(function):
            return containers.move(self, function, list(args), kwargs)
        if rule:
            return operations.apply(self, function, rule, args, kwargs)
        if isinstance(function, types.FunctionType):
            if function.__name__ == "__init__" and classes.is_generated(function):
                return construction.initialise_dataclass(self, function, *args, **kwargs)
            if function in NESTED_FORMS:
                return NESTED_FORMS[function](self.call, *args, **kwargs)
            if function is derivative_order:
                return self.order
            if callables.is_library(function):
                return self.call_library(function, args, kwargs)
            is_worth_compiling = self.compiled and not kwargs and not callables.is_ours(function)
            result = self.call_compiled(function, args) if is_worth_compiling and source.has_loop(function) else None
            return self.enter(function, args, kwargs) if result is None else result
        if type(function) is types.MethodWrapperType and function.__objclass__ is type:  # from a metaclass's `super()`
            return self.dispatch(getattr(type, function.__name__), (function.__self__, *args), kwargs)
        if bound := callables.unbind(function):
            method, owner = bound
            if type(method) is types.WrapperDescriptorType and method is type(owner).__call__:
                if method not in _PROTOCOLS and not rule_for(method):
                    return self.dispatch(owner, args, kwargs)
            if isinstance(owner, NUMBERS) and not self.table.holds((owner, args, kwargs)):
                return self.run(function, *args, **kwargs)
            if isinstance(owner, NUMBERS) and hasattr(np.ndarray, function.__name__):
                method, owner = getattr(np.ndarray, function.__name__), self.call(np.asarray, owner)
                result = self.dispatch(method, (owner, *args), kwargs)
                return self.call(operator.getitem, result, ()) if getattr(result, "ndim", 1) == 0 else result
            return self.dispatch(method, (owner, *args), kwargs)
        if isinstance(function, functools.partial):
            return self.dispatch(function.func, (*function.args, *args), {**function.keywords, **kwargs})
        if isinstance(function, Nested):
            result = self.call_compiled(function, args) if function.is_one_entry and not kwargs else None
            return function.call_within(self.call, args, kwargs) if result is None else result
        if type(function) in (weakref.ref, _SORT_KEY):  # they only hand back, or wrap, an object
            return function(*args, **kwargs)
        if isinstance(function, _LRU_CACHE) and self.table.holds((args, kwargs)):
            return self.call_memoised(function.__wrapped__, args, kwargs)
        if isinstance(function, type) and callables.is_library(function):
            if not self.table.holds((args, kwargs)) and not self.escapes.is_in_library(function):
                return self.run_unfollowed(function, args, kwargs)
        if method := protocols.method_of(function, "__call__"):
            return self.dispatch(method, (function, *args), kwargs)
        if isinstance(function, type):
            return construction.construct(self, function, *args, **kwargs)
        return self.call_library(function, args, kwargs)

    def observe(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """A method of text, or a test of membership: it looks at its arguments, and computes no number from them."""
        if not self.table.holds((args, kwargs)):
            result = self.run_unfollowed(function, args, kwargs)
            return self.caches.decide(function, args, kwargs, result) if function is operator.contains else result
        return operations.observe(self, function, args, kwargs, PLAIN, functools.partial(self.run, function))

    def run_unfollowed(self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """A call that can reach nothing active."""
        return self.escapes.run(function, (*args, *kwargs.values()), lambda: self.run(function, *args, **kwargs))

    def call_memoised(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """An `lru_cache` would answer by value. For active arguments, a cache of this call answers by identity."""
        parts = leaves_by_path((args, kwargs))
        key = function, *((path, (id(leaf),) if self.table.is_active(leaf) else leaf) for path, leaf in parts)
        if key not in self.memos:
            self.memos[key] = (args, kwargs), self.call(function, *args, **kwargs)
        return self.memos[key][1]

    def enter(self, function: types.FunctionType, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        try:
            instrumented = instrument(function, counts_iterations=bool(self.watch) and not callables.is_ours(function))
        except Unsupported:
            if self.table.holds((function, args, kwargs)):
                raise
            return self.run_unfollowed(function, args, kwargs)
        if not callables.is_ours(function):
            self.caches.entered[function.__code__] = function
        if self.depth >= MAX_CALLS:
            raise Unsupported(f"calls nest more than {MAX_CALLS:,} deep", "Write the recursion as a loop.")
        self.depth += 1
        try:
            with deep_stack() if self.depth == _SHALLOW else _UNCHANGED:
                return instrumented.bind(function, self)(*args, **kwargs)
        finally:
            self.depth -= 1

    def call_compiled(self, function: Any, args: tuple[Any, ...]) -> Any:
        """Run a helper in the static form, as one entry on the tape. None if that cannot be."""
        if not self.compiled or self.table.holds((function,)):  # through its closure, its defaults or its globals
            return None
        wrt = tuple(position for position, each in enumerate(args) if self.table.holds((each,)))
        parts = [leaf for position in wrt for leaf in leaves(args[position])]
        is_wholly_active = all(
            self.table.slot(leaf) if is_inexact(leaf) else isinstance(leaf, int | str) for leaf in parts
        )
        if not wrt or not is_wholly_active or self.escapes.sources_of((function, *args)):
            return None
        self.escapes.require_tracked((function, *args))
        run = functools.partial(self.compiled, function, args, wrt, self.table.holds)
        return self.tape.call_compiled(run, tuple(args[position] for position in wrt))

    def call_library(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Code with no rule runs as it is if it can reach nothing active. Otherwise its source is needed."""
        is_python = isinstance(function, types.FunctionType)
        if not self.table.holds((function, args, kwargs)) and not (is_python and self.escapes.is_in_library(function)):
            return self.run_unfollowed(function, args, kwargs)
        location, earlier = self.location(), self.refusal
        if is_python and callables.display_name(function) not in NOT_FOLLOWED:
            try:
                self.escapes.library_entered(function)
                return self.enter(function, args, kwargs)
            except TangentishError as error:
                if _lacks_device_form(error):
                    raise
                if self.refusal is earlier or (self.refusal and self.refusal[0] != location):
                    raise  # it is about the user's own callback
        raise missing_rule(function, None if callables.import_path(function) else self.spelling(function))

    # Refusals

    def forbid_writes(self, array: Any, reason: Unsupported) -> None:
        if isinstance(array, ARRAY):
            self.read_only.setdefault(id(root_of(array)), []).append((array, reason))

    def check_write(self, array: Any) -> None:
        root = root_of(array)
        for other, reason in self.read_only.get(id(root), ()):
            if share_entries(array, other):
                raise reason
        if isinstance(getattr(root, "base", None), np.nditer):
            raise Unsupported("this writes through np.nditer, which hides the array", "Use np.ndindex or a subscript.")

    def user_frame(self) -> types.FrameType | None:
        frame: types.FrameType | None = sys._getframe(1)
        while frame and not (
            frame.f_code.co_freevars  # rewritten code has the tape among them; hashing code is slow
            and frame.f_code in rewritten
            and callables.is_users(frame.f_globals, self.entry.file)
        ):
            frame = frame.f_back
        return frame

    def location(self) -> Location:
        frame = self.user_frame()
        return Location(frame.f_code.co_filename, frame.f_lineno) if frame else self.entry

    def moment(self) -> Moment:
        return self.watch.moment(self.location()) if self.watch else Moment(self.location())

    def spelling(self, function: object) -> str | None:
        frame = self.user_frame()
        names = {**frame.f_globals, **frame.f_locals} if frame else {}
        return next((name for name, value in names.items() if value is function), None)


_SHALLOW, _UNCHANGED = 20, contextlib.nullcontext()
_REFLECTIVE = (eval, exec, locals)
_LRU_CACHE, _SORT_KEY = type(functools.cache(len)), type(functools.cmp_to_key(operator.sub))

# What stands behind attribute syntax and calls of classes, and is followed by hand.
_PROTOCOLS: dict[Any, Callable[..., Any]] = {
    getattr: attributes.get,
    hasattr: attributes.has,
    setattr: attributes.assign,
    delattr: attributes.delete,
    operator.truth: Hooks.truth,
    operator.not_: lambda tape, value: not tape.truth(value),
    **{cls.__getattribute__: attributes.look_up for cls in (object, type, types.ModuleType, dict, list, tuple)},
    **{cls.__setattr__: attributes.store for cls in (object, type, types.ModuleType)},
    type.__call__: construction.construct,
    np.ndarray.__iter__: lambda tape, array: iter(tape.iterate(array)),
}

# The operator behind each special method of `float`, which a subclass reaches through `super()`, and its direction.
_OPERATORS = {
    name: (function, -1 if place else 1)
    for function, names in operators.SPECIAL_METHODS.items()
    for place, name in enumerate(names)
}


def _lacks_device_form(error: BaseException | None) -> bool:
    """Then a rule for the library's function would be no remedy."""
    return error is not None and (isinstance(error, NoDeviceForm) or _lacks_device_form(error.__context__))
