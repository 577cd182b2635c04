"""The hooks behind an instrumented function's `tape`. They classify each call and choose how it runs."""

import abc
import contextlib
import functools
import operator
import sys
import types
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import Location, TangentishError, Unsupported, refusal
from ..ir.calls import PLAIN
from ..limits import MAX_CALLS, deep_stack
from ..objects import callables
from ..objects.arrays import ARRAY
from ..objects.devices import numpy_counterpart
from ..runtime import derivative_order, snapshot
from ..runtime.checks import NUMBERS
from ..runtime.markers import (
    assume_constant,
    differentiated_in,
    followed,
    insert_grad_of,
    is_differentiated,
    outer_order,
)
from ..runtime.structures import leaves_by_path
from ..runtime.transfers import NoDeviceForm
from ..semantics.calls import Callee, cached_function, classify, source_function
from ..syntax import forwarding, source
from ..syntax.reachability import reachable
from ..templates.registry import may_follow, missing_rule, rule_for
from . import attributes, builtins, construction, containers, insertions, operations, protocols, static_calls
from .context import DECLINED, FindStatic, TapeContext
from .fast import attributes as fast_attributes
from .fast.calls import CALLABLES, FastCalls
from .hot_loops import LoopRun
from .instrument import Pattern, instrument, rewritten
from .kinks import Kinks
from .refusals import InLibrary
from .table import Run
from .tape import Tape


class Nested(abc.ABC):
    """A derivative that may be called on a tape.

    It records on a tape of its own, whose operations run on the outer one.
    """

    is_one_entry = False  # whether to try the static form first

    @abc.abstractmethod
    def call_within(self, run: Run, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any: ...


# For each function that makes a derivative, its replacement on a tape, which takes the tape's `call` first.
NESTED_FORMS: dict[object, Callable[..., Any]] = {}


class Interpreter(TapeContext):
    def __init__(self, tape: Tape, entry: Location, find_static: FindStatic | None, roots: Sequence[Any]) -> None:
        super().__init__(tape, entry, find_static, roots)
        is_plain = self.run is operator.call and not self.watch  # a first derivative, on the host
        self.fast = FastCalls(self) if is_plain else None
        self.bound: dict[types.FunctionType, types.FunctionType] = {}  # the instrumented form of each function

    def follow_kinks(self, inputs: Any) -> None:
        """Start correcting curvature at kinks, if this is an inner derivative and not part of a correction."""
        outer = getattr(self.run, "__self__", None)
        if isinstance(outer, Interpreter) and (outer.order == 1 or (outer.kinks and not outer.kinks.is_paused)):
            self.kinks = Kinks(self, self.tape, self.order, inputs)

    # What instrumented code calls

    def call(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        try:
            if fast := self.fast:
                if (cls := type(function)) in CALLABLES or (cls is types.FunctionType and rule_for(function)):
                    if (result := self._call_fast(fast, function, args, kwargs)) is not DECLINED:
                        return result
            return self.dispatch(function, args, kwargs)
        except Unsupported as problem:
            raise self.refuse(problem) from None

    def _call_fast(self, fast: FastCalls, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if function is setattr:
            return fast_attributes.assign(self, *args)
        if function is not getattr and function is not hasattr:
            return fast.call(function, args, kwargs)
        try:
            found = fast_attributes.read(self, *args[:2])
        except AttributeError:
            if function is getattr and len(args) == 2:
                raise
            return function is getattr and args[2]
        return found if function is getattr or found is DECLINED else True

    def operate(self, name: str, *operands: Any) -> Any:
        function = getattr(operator, name)
        try:
            if fast := self.fast:
                result = fast.subscript(*operands) if name == "getitem" else fast.call(function, operands, _NO_KEYWORDS)
                if result is not DECLINED:
                    return result
            return self.dispatch(function, operands, {})
        except Unsupported as problem:
            raise self.refuse(problem) from None

    def attribute(self, owner: Any, name: str) -> Any:
        try:
            if self.fast and (found := fast_attributes.read(self, owner, name)) is not DECLINED:
                return found
            return attributes.get(self, owner, name)
        except Unsupported as problem:
            raise self.refuse(problem) from None

    def iterate(self, source: Any, pattern: Pattern = None) -> Any:
        items = protocols.iterate(self, source)
        return items if pattern is None else (self.unpack(item, pattern) for item in items)

    def start_loop(self, key: int) -> LoopRun:
        return LoopRun(self, rewritten[id(sys._getframe(1).f_code)].loops[key])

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
        tree, shared = rewritten[id(sys._getframe(1).f_code)].insertions[key]
        self.tape.insert(marker._x, insertions.frozen(body, tree, shared, keep), self.moment())

    # Calls

    def dispatch(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if type(function) is types.MethodType and not isinstance(function.__self__, NUMBERS) and not rule_for(function):
            if numpy_counterpart(function) is function:
                function, args = function.__func__, (function.__self__, *args)
        if (counterpart := numpy_counterpart(function)) is not function and (rule := rule_for(counterpart)):
            return operations.apply(self, counterpart, rule, args, kwargs, functools.partial(self.run, function))
        kind = classify(function)
        if type(function) is types.FunctionType and self.fast and not containers.only_moves(function):  # the usual case
            if kind is Callee.LIBRARY_FUNCTION:
                return self.call_library(function, args, kwargs)
            if kind is Callee.FUNCTION:
                return self.call_function(function, args, kwargs)
        if (result := builtins.call(self, kind, function, args, kwargs)) is not DECLINED:
            return result
        if rule := rule_for(function):
            return operations.apply(self, function, rule, args, kwargs)
        match kind:
            case Callee.FUNCTION:
                return self.call_function(function, args, kwargs)
            case Callee.GENERATED_INIT:
                return construction.initialise_dataclass(self, function, *args, **kwargs)
            case Callee.COMPILED_FROM_SOURCE if self.table.holds((args, kwargs)):
                return self.dispatch(source_function(function), args, kwargs)
            case Callee.COMPILED_FROM_SOURCE:
                return self.run_unfollowed(function, args, kwargs)
            case Callee.BOUND_METHOD:
                return self.call_method(function, args, kwargs)
            case Callee.PARTIAL:
                return self.dispatch(function.func, (*function.args, *args), {**function.keywords, **kwargs})
            case Callee.LIBRARY_FUNCTION:
                return self.call_library(function, args, kwargs)
        return self.call_object(function, args, kwargs)

    def call_function(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if function in NESTED_FORMS:
            return NESTED_FORMS[function](self.call, *args, **kwargs)
        if function is derivative_order or function is outer_order:
            return self.order
        if function is followed:
            return self.callback(*args)
        if function is is_differentiated:
            return self.table.holds(args) or self.run(function, *args)
        if function is assume_constant:
            value, cause, remedy = args
            if self.table.is_active(value):
                self.assumed.append((self.tape.copy_now(value), refusal(self.location(), cause, remedy)))
            return self.run(function, *args)
        if function is differentiated_in:
            return *filter(self.table.is_active, reachable(args)), *self.run(function, *args)
        if "prefers_static" in vars(function) or (source.has_loop(function) and not callables.is_ours(function)):
            if (result := static_calls.call(self, function, args, kwargs)) is not DECLINED:
                return result
        return self.enter(function, args, kwargs)

    def call_method(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        bound = callables.unbind(function)
        assert bound
        method, owner = bound
        if type(method) is types.WrapperDescriptorType and method is type(owner).__call__:
            if method is not type.__call__ and not rule_for(method):
                return self.dispatch(owner, args, kwargs)
        if isinstance(owner, NUMBERS) and not self.table.holds((owner, args, kwargs)):
            return self.run(function, *args, **kwargs)
        if isinstance(owner, NUMBERS) and hasattr(np.ndarray, function.__name__):
            method, owner = getattr(np.ndarray, function.__name__), self.call(np.asarray, owner)
            result = self.dispatch(method, (owner, *args), kwargs)
            return self.call(operator.getitem, result, ()) if getattr(result, "ndim", 1) == 0 else result
        return self.dispatch(method, (owner, *args), kwargs)

    def call_object(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Call a class, an instance with `__call__`, or a compiled function."""
        if isinstance(function, Nested):
            result = static_calls.call(self, function, args, kwargs) if function.is_one_entry else DECLINED
            return function.call_within(self.call, args, kwargs) if result is DECLINED else result
        if type(function) in (weakref.ref, _SORT_KEY):  # they only hand back, or wrap, an object
            return function(*args, **kwargs)
        if (cached := cached_function(function)) is not None and self.table.holds((args, kwargs)):
            return self.call_memoised(cached, args, kwargs)
        if isinstance(function, type) and callables.is_library(function):
            if not self.table.holds((args, kwargs)) and not self.escapes.is_in_library(function):
                return self.run_unfollowed(function, args, kwargs)
        if method := protocols.method_of(function, "__call__"):
            return self.dispatch(method, (function, *args), kwargs)
        if isinstance(function, type):
            return construction.construct(self, function, *args, **kwargs)
        return self.call_library(function, args, kwargs)

    def observe(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Run a string method or a membership test, which reads its arguments and computes no number from them."""
        if not self.table.holds((args, kwargs)):
            result = self.run_unfollowed(function, args, kwargs)
            return self.caches.decide(function, args, kwargs, result) if function is operator.contains else result
        return operations.observe(self, function, args, kwargs, PLAIN, functools.partial(self.run, function))

    def run_unfollowed(self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """Run a call that can reach nothing active, without instrumenting it."""
        return self.escapes.run(function, (*args, *kwargs.values()), lambda: self.run(function, *args, **kwargs))

    def call_memoised(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Call an `lru_cache` function on active arguments, through a per-call cache that goes by identity."""
        parts = leaves_by_path((args, kwargs))
        key = function, *((path, (id(leaf),) if self.table.is_active(leaf) else leaf) for path, leaf in parts)
        if key not in self.memos:
            self.memos[key] = (args, kwargs), self.call(function, *args, **kwargs)
        return self.memos[key][1]

    def enter(self, function: types.FunctionType, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if not (bound := self.bound.get(function)):
            try:
                counts_iterations = bool(self.watch) and not callables.is_ours(function)
                bound = self.bound[function] = instrument(function, counts_iterations).bind(function, self)
            except Unsupported:
                if not self.table.holds((function, args, kwargs)):
                    return self.run_unfollowed(function, args, kwargs)
                if not (wrapper := forwarding.with_target(function, self.callback)):
                    raise
                return wrapper(*args, **kwargs)
            if not callables.is_ours(function):
                self.caches.entered[function.__code__] = function
        bound.__defaults__, bound.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
        if self.depth >= MAX_CALLS:
            raise Unsupported(f"calls nest more than {MAX_CALLS:,} deep", "Write the recursion as a loop.")
        self.depth += 1
        try:
            if self.depth != _SHALLOW:
                return bound(*args, **kwargs)
            with deep_stack():
                return bound(*args, **kwargs)
        finally:
            self.depth -= 1

    def call_library(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Call a library's function that has no rule: unchanged if it reaches nothing active, else by its source."""
        is_python = isinstance(function, types.FunctionType)
        if not self.table.holds((function, args, kwargs)) and not (is_python and self.escapes.is_in_library(function)):
            return self.run_unfollowed(function, args, kwargs)
        if is_python and function.__module__ == "inspect" and function.__name__ not in _READ_VALUES:
            return function(*args, **kwargs)
        if not is_python or not may_follow(function):
            raise self.missing_rule(function)
        earlier = self.refusal
        try:
            self.escapes.library_entered(function)
            return self.enter(function, args, kwargs)
        except TangentishError as error:
            refused = self.refusal
            if not refused or refused is earlier or refused.location != self.location() or _lacks_device_form(error):
                raise  # it is about the user's own callback, or a rule would be no remedy
        # The user cannot edit the library, but can give a rule to the function that they call.
        raise InLibrary(refused.problem, refused.chain, self.missing_rule(function).remedy)

    def missing_rule(self, function: Any) -> Unsupported:
        return missing_rule(function, None if callables.import_path(function) else self.spelling(function))


_NO_KEYWORDS: dict[str, Any] = {}
# The rest of `inspect` only describes objects, or moves references to them.
_READ_VALUES = ("getmembers", "currentframe", "stack", "trace", "getargvalues", "getgeneratorlocals")
_SHALLOW = 20
_SORT_KEY = type(functools.cmp_to_key(operator.sub))


def _lacks_device_form(error: BaseException | None) -> bool:
    """Whether the error comes from a missing device implementation, which a new rule would not remedy."""
    return error is not None and (isinstance(error, NoDeviceForm) or _lacks_device_form(error.__context__))
