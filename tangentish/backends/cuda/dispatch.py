"""Run-time dispatch: run one operation with its NumPy meaning, on values that may be on the GPU.

The taped form does this for every operation, and the static form where the types do not decide the route.
"""

import contextlib
import functools
import operator
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ... import runtime
from ...errors import Unsupported
from ...ir.inference import MAKE_BOXES
from ...ir.nodes import Attribute, Method
from ...objects import callables
from ...objects.arrays import DeviceArray, boxed, is_array
from ...objects.devices import defining_library, numpy_counterpart
from ...runtime.memory import root_of
from ...runtime.transfers import has_device_array, to_host
from ...semantics import operators, options
from ...taped.hooks import Hooks
from ...taped.instrument import instrument
from ...templates.registry import rule_for
from ...templates.rule import Rule
from . import differences
from .definitions import definition_of
from .differences import Role
from .runtime import discarding, uploads
from .spelling import Spelling, package_behind, respell

CONVERSIONS: dict[Role, Callable[[Any], Any]] = {
    Role.HOST: to_host,
    Role.OPERAND: uploads.to_device,
    Role.ARRAY: uploads.device_array,
    Role.ARRAYS: uploads.device_arrays,
    Role.INDEX: uploads.device_index,
}
_SUBSCRIPTS = (operator.getitem, operator.setitem, operator.delitem)
_UNCHANGED = (*differences.QUERIES, *differences.NEUTRAL, *differences.READERS)


class TwoDevices(Unsupported):
    def __init__(self, names: Mapping[int, str]) -> None:
        found = " and ".join(f"{name} is on GPU {number}" for number, name in sorted(names.items()))
        remedy = "Bring them to one device first: `with cupy.cuda.Device(0): x = cupy.asarray(x)`."
        super().__init__(f"the arrays are on different devices: {found}", remedy)


def on_device(function: Any) -> Callable[..., Any]:
    """Wrap a function so that it accepts arguments on the GPU, on the host or on both."""
    return lambda *args, **kwargs: Dispatcher().call(function, *args, **kwargs)


class Dispatcher(Hooks):
    """Dispatches the operations of one call of a derivative. Once it has seen a GPU, it creates new buffers there."""

    def __init__(self, number: int | None = None) -> None:
        self.number = number
        self.upload_cache: dict[Any, Any] = {}
        self.relocated: dict[int, Any] = {}  # by id, the memory on the GPU that a plain call would have on the host
        self.expanding: list[Any] = []  # the functions whose definitions are running

    def call(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if isinstance(function, functools.partial):
            return self.call(function.func, *function.args, *args, **{**function.keywords, **kwargs})
        if (bound := callables.unbind(function)) and isinstance(bound[1], (np.ndarray, np.generic, DeviceArray)):
            if not has_device_array((bound[1], args, *kwargs.values())):
                return function(*args, **kwargs)
            function, args = getattr(np.ndarray, function.__name__, bound[0]), (bound[1], *args)
        elif bound and rule_for(bound[0]) and not rule_for(function):
            function, args = bound[0], (bound[1], *args)
        was_cupys = bool(defining_library(function)) and not isinstance(function, type)
        function = numpy_counterpart(function)
        is_buffer = self.number is not None and function in differences.MAKE_BUFFERS
        if not (was_cupys or is_buffer or has_device_array((args, *kwargs.values()))):
            return function(*args, **kwargs)
        arrays = _device_arrays((*args, *kwargs.values()))
        is_relocated = not was_cupys and all(id(root_of(each)) in self.relocated for each in arrays)
        if is_relocated and function is uploads.device_array and arrays:  # a plain call's upload is a copy
            return arrays[0].copy()
        for number in (each.device.id for each in arrays):
            if self.number not in (None, number):
                raise TwoDevices({self.number: "one array", number: "another"})
            self.number = number
        result = self._on_device(function, args, kwargs)
        if is_relocated and isinstance(result, DeviceArray):
            self.relocated[id(root_of(result))] = root_of(result)
        return boxed(result) if getattr(result, "ndim", 1) == 0 and _gives_array(function, args) else result

    def _on_device(self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if function is isinstance:
            return isinstance(*args) or _is_instance_in_numpy(*args)
        if function in (np.isscalar, type) and isinstance(args[0], DeviceArray) and not is_array(args[0]):
            return True if function is np.isscalar else args[0].dtype.type
        if function in (np.shape, np.ndim, np.size, np.iscomplexobj):
            return function(uploads.to_device(args[0]), *args[1:], **kwargs)
        if function is getattr or function in _UNCHANGED:
            return function(*args, **kwargs)
        if function is runtime.guarded_product and callable(args[0]):
            multiply = "matmul" if args[0] is np.matmul else functools.partial(self.call, args[0])
            return discarding.guarded_product(multiply, *map(self._uploaded, args[1:]), **kwargs)
        is_operator = function in operators.SPECIAL_METHODS or function in operators.COMPARISONS.values()
        if is_operator and not _is_arithmetic(function, args):
            keys = [to_host(args[1])] if function in _SUBSCRIPTS and isinstance(args[0], list | tuple | range) else []
            return function(args[0], *keys, *args[1 + len(keys) :])
        if function in operators.OUT_OF_PLACE and not is_array(args[0]):
            function = operators.OUT_OF_PLACE[function]
        if isinstance(_written(function, args, kwargs), np.ndarray):
            return uploads.on_host(function, *args, **kwargs)
        if spelling := respell(_as_syntax(function), args, kwargs, is_prepared=function in self.expanding):
            return _with_field_names(function, self._run(spelling, is_kept=_may_be_kept(function)))
        return self._without_counterpart(function, args, kwargs)

    def _run(self, spelling: Spelling, is_kept: bool) -> Any:
        def convert(value: Any, role: Role) -> Any:
            if role in (Role.OPERAND, Role.ARRAY, Role.INDEX) and not is_kept:
                value = self._uploaded(value)
            return CONVERSIONS[role](value) if role in CONVERSIONS else value

        function, args = spelling.function, [convert(*each) for each in spelling.args]
        if isinstance(function, Method):
            function = getattr(args.pop(0), function.name)
        return function(*args, **{name: convert(*each) for name, each in spelling.kwargs.items()})

    def _uploaded(self, value: Any) -> Any:
        """Upload a NumPy array, reusing the upload of an equal one."""
        if not isinstance(value, np.ndarray):
            return value
        if (key := (value.shape, value.dtype, value.tobytes())) not in self.upload_cache:
            self.upload_cache[key] = uploads.to_device(value)
        return self.upload_cache[key]

    def _without_counterpart(self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        rule = found if (found := rule_for(function)) and not found.dynamic else None
        if callables.display_name(function) in differences.BY_WAY_OF_HOST:
            return uploads.by_way_of_host(function, *args, **kwargs)
        if isinstance(function, types.FunctionType) and (callables.is_ours(function) or _is_template(function)):
            return self._expand(None, definition_of(function) or function, args, kwargs)
        if rule and rule.numpy_like and not rule.constant and not rule.effects:
            positional, named, engine = options.split_options(function, rule, args, kwargs)
            out, where = engine.pop("out", None), engine.pop("where", True)
            if out is not None or where is not True:
                result = self.call(function, *positional, **named, **engine)
                result = result if where is True else self.call(np.where, where, result, 0 if out is None else out)
                return result if out is None else self.call(options.call_into, out, np.asarray, result)
        definition = definition_of(function) or (rule.template if rule and rule.composite else None)
        if definition and function not in self.expanding:
            return self._expand(function, definition, args, kwargs)
        if defining_library(function) or (rule and not rule.numpy_like):
            return function(*map(self._uploaded, args), **kwargs)
        if _is_for_the_host(function, rule):
            return uploads.on_host(function, *args, **kwargs)
        if package_behind(function) in ("numpy", "scipy") or _is_for_a_solver(function, rule):
            raise uploads.no_device_form(callables.display_name(function))
        return function(*args, **kwargs)

    def _expand(self, function: Any, definition: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """Run a NumPy definition or template, instrumented so that each of its operations is dispatched."""
        if isinstance(definition, functools.partial):
            definition, args = definition.func, (*definition.args, *args)
        self.expanding.append(function)
        try:
            return instrument(definition).bind(definition, self)(*args, **kwargs)
        finally:
            self.expanding.pop()

    # What instrumented code calls, apart from `call`

    def truth(self, value: Any) -> bool:
        return bool(value)

    def attribute(self, owner: Any, name: str) -> Any:
        return getattr(owner, name)

    def iterate(self, source: Any, pattern: Any = None) -> Any:
        return source

    unpack = iterate

    @contextlib.contextmanager
    def manage(self, manager: Any, pattern: Any) -> Iterator[Any]:
        with manager as value:
            yield value


def _device_arrays(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return [array for item in value for array in _device_arrays(item)]
    return [value] if isinstance(value, DeviceArray) else []


def _is_for_the_host(function: Any, rule: Rule | None) -> bool:
    """Whether the function must run on the host: scalar arithmetic, or NumPy's printing, saving, testing or drawing."""
    if package_behind(function) in ("math", "cmath") or function in differences.HOST_ONLY:
        return True
    only_looks = rule and (rule.effects or rule.dtype is str or "testing" in str(getattr(function, "__module__", "")))
    return bool(only_looks) and package_behind(function) in ("numpy", "scipy")


def _is_for_a_solver(function: Any, rule: Rule | None) -> bool:
    """Whether it is a method of an object in which SciPy or a rule keeps host memory, such as a factorisation."""
    is_compiled = isinstance(function, types.MethodDescriptorType) and bool(rule and rule.has_formula)
    return is_compiled or (isinstance(function, types.MethodType) and package_behind(function) == "tangentish_rules")


def _is_instance_in_numpy(value: Any, classes: Any) -> bool:
    return isinstance(value, DeviceArray) and issubclass(
        np.ndarray if is_array(value) else np.result_type(value).type, classes
    )


def _gives_array(function: Any, args: Sequence[Any]) -> bool:
    """Whether NumPy's result would be an array, given that its rank is 0."""
    if function is operator.getitem:
        return any(part is ... for part in (args[1] if isinstance(args[1], tuple) else (args[1],)))
    rule = rule_for(function)
    copies = function in (np.ndarray.copy, runtime.snapshot, runtime.copy_with_strides)
    return function in MAKE_BOXES or bool((copies or (rule and rule.view)) and is_array(args[0]))


def _is_template(function: types.FunctionType) -> bool:
    """Whether the function was generated from a template. Such code has locals that are not identifiers."""
    return not all(map(str.isidentifier, function.__code__.co_varnames))


def _is_arithmetic(function: Any, args: Sequence[Any]) -> bool:
    if function in _SUBSCRIPTS:
        return isinstance(args[0], (np.ndarray, np.generic, DeviceArray))
    repeats = function in (operator.mul, operator.iadd) and isinstance(args[0], list)
    return any(isinstance(each, DeviceArray) for each in args) and not repeats


def _as_syntax(function: Any) -> Any:
    is_method = getattr(function, "__objclass__", None) is np.ndarray
    if isinstance(function, types.GetSetDescriptorType):
        return Attribute(function.__name__)
    return Method(function.__name__) if is_method else function


def _written(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    rule = rule_for(function)
    writes_first = function in operators.OUT_OF_PLACE or (rule and rule.writes)
    return args[0] if writes_first and args else kwargs.get("out")


def _may_be_kept(function: Any) -> bool:
    """Whether the result may be a view of an argument, which then needs an upload of its own."""
    rule = rule_for(function)
    return bool(rule and rule.view) and function is not operator.getitem


def _with_field_names(function: Any, result: Any) -> Any:
    """Restore the named tuple that NumPy would return, where CuPy returns a plain one."""
    rule = rule_for(function) if type(result) is tuple else None
    return runtime.with_fields(result, rule.results) if rule and isinstance(rule.results, tuple) else result
