"""The `tape` of an instrumented function: it decides how each call runs."""

import abc
import contextlib
import functools
import operator
import sys
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import Location, TangentishError, Unsupported, refusal
from ..limits import MOST_CALLS, deep_stack
from ..runtime import derivative_order, snapshot
from ..runtime.arrays import ARRAY, DeviceArray, is_array
from ..runtime.checks import NUMBERS
from ..runtime.device import with_positions
from ..runtime.markers import insert_grad_of
from ..runtime.shadows import root_of, share_entries
from ..runtime.structures import is_inexact, leaves
from ..runtime.transfers import NoDeviceForm
from ..runtime.twins import numpy_twin
from ..syntax import callables, operators, source
from ..templates.registry import missing_rule, rule_for
from . import containers, insertions, objects, operations
from .anomalies import Moment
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


class Interpreter:
    index = np.s_

    def __init__(self, tape: Tape, entry: Location, compiled: Compiled | None) -> None:
        self.tape, self.entry, self.compiled = tape, entry, compiled
        self.run, self.table, self.watch = tape.run, tape.table, tape.watch
        outer = getattr(tape.run, "__self__", None)
        self.order: int = outer.order + 1 if isinstance(outer, Interpreter) else 1
        self.kinks: Kinks | None = None
        self.depth = 0  # of the calls that it is following
        self.shared: dict[int, list[Any]] = {}  # arrays that must not be written to, by their roots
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

    def operate(self, name: str, *operands: Any) -> Any:
        return self.call(getattr(operator, name), *operands)

    def compare(self, name: str, left: Any, right: Any) -> Any:
        """It has no derivative, but its operands may be on different devices."""
        return self.run(getattr(operator, name), left, right)

    def attribute(self, owner: Any, name: str) -> Any:
        return self.call(getattr, owner, name)

    def target(self, owner: Any) -> objects.Target:
        return objects.Target(self, owner)

    def callback(self, function: Any) -> Any:
        return function and functools.partial(self.call, function)

    def iterate(self, source: Any, pattern: Pattern = None) -> Any:
        items = objects.iterate(self, source)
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
            value = self.call(manager.__enter__)
            stack.push(self.callback(manager.__exit__))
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
        if (twin := numpy_twin(function)) is not function and (rule := rule_for(twin)):
            return operations.apply(self, twin, rule, args, kwargs, functools.partial(self.run, function))
        rule = rule_for(function)
        if isinstance(function, types.BuiltinFunctionType | type):
            if function in _REFLECTIVE or (function is vars and not args):
                raise Unsupported(f"{function.__name__} hides what the code does", "Write the expression out.")
            if function is insert_grad_of:
                return function(*args, **kwargs)
            if function is getattr:
                return self.get_attribute(*args)
            if function is setattr:
                return objects.set_attribute(self, *args)
            if function in operators.SPECIAL_METHODS and args and function not in (iter, reversed):
                if not objects.is_arithmetic(function, args):
                    return objects.operate(self, function, args)
                if function in operators.OUT_OF_PLACE:
                    if is_array(args[0]):
                        return operations.update_in_place(self, function, *args)
                    return self.dispatch(operators.OUT_OF_PLACE[function], args, kwargs)
                if function in (operator.getitem, operator.setitem) and isinstance(args[0], DeviceArray):
                    args = with_positions(*args)
        if containers.only_moves(function):
            return self.move(function, list(args), kwargs)
        if rule:
            return operations.apply(self, function, rule, args, kwargs)
        if isinstance(function, types.FunctionType):
            if function in NESTED_FORMS:
                return NESTED_FORMS[function](self.call, *args, **kwargs)
            if function is derivative_order:
                return self.order
            if callables.is_library(function):
                return self.call_library(function, args, kwargs)
            is_worth_compiling = self.compiled and not kwargs and not callables.is_ours(function)
            result = self.call_compiled(function, args) if is_worth_compiling and source.has_loop(function) else None
            return self.enter(function, args, kwargs) if result is None else result
        if bound := callables.unbind(function):
            method, owner = bound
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
        if isinstance(function, type):
            if callables.is_library(function) and not self.table.holds((args, kwargs)):
                return self.run(function, *args, **kwargs)
            return objects.construct(self, function, args, kwargs)
        method = callables.class_attribute(type(function), "__call__")
        if isinstance(method, types.FunctionType) or rule_for(method):
            return self.dispatch(method, (function, *args), kwargs)
        return self.call_library(function, args, kwargs)

    def enter(self, function: types.FunctionType, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        try:
            instrumented = instrument(function, counts_trips=bool(self.watch) and not callables.is_ours(function))
        except Unsupported:
            if self.table.holds((function, args, kwargs)):
                raise
            return self.run(function, *args, **kwargs)
        if self.depth >= MOST_CALLS:
            raise Unsupported(f"calls nest more than {MOST_CALLS:,} deep", "Write the recursion as a loop.")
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
        if not wrt or not is_wholly_active:
            return None
        run = functools.partial(self.compiled, function, args, wrt, self.table.holds)
        return self.tape.call_compiled(run, tuple(args[position] for position in wrt))

    def call_library(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Code with no rule runs as it is if it can reach nothing active. Otherwise its source is needed."""
        if not self.table.holds((function, args, kwargs)):
            return self.run(function, *args, **kwargs)
        location, earlier = self.location(), self.refusal
        if isinstance(function, types.FunctionType):
            try:
                return self.enter(function, args, kwargs)
            except TangentishError as error:
                if _lacks_device_form(error):
                    raise
                if self.refusal is earlier or (self.refusal and self.refusal[0] != location):
                    raise  # it is about the user's own callback
        raise missing_rule(function, None if callables.import_path(function) else self.spelling(function))

    def move(self, function: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        if function is reversed and isinstance(args[0], ARRAY):
            return self.iterate(args[0][::-1])
        if function is reversed and not isinstance(args[0], containers.CONTAINERS):
            return objects.operate(self, function, tuple(args))
        iterated = slice(len(args) == 1) if function in (min, max) else containers.ITERATES.get(function, slice(0))
        args[iterated] = map(self.iterate, args[iterated])
        if function in containers.CALLS_BACK and args:
            args[0] = self.callback(args[0])
        if function in containers.TAKES_PAIRS and args and not hasattr(args[-1], "keys"):
            args[-1] = (tuple(pair) for pair in self.iterate(args[-1], (None, None)))
        return function(*args, **kwargs)

    def get_attribute(self, owner: Any, name: str, *default: Any) -> Any:
        try:
            return objects.attribute(self, owner, name)
        except AttributeError:
            if not default:
                raise
            return default[0]

    # Refusals

    def check_write(self, array: Any) -> None:
        if self.shared and any(share_entries(array, each) for each in self.shared.get(id(root_of(array)), ())):
            raise Unsupported(
                "this writes into memory that a differentiated argument shares with another array",
                "Pass a copy of one of the two.",
            )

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


def _lacks_device_form(error: BaseException | None) -> bool:
    """Then a rule for the library's function would be no remedy."""
    return error is not None and (isinstance(error, NoDeviceForm) or _lacks_device_form(error.__context__))
