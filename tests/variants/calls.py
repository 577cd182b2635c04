"""A single call of an operation as a program of its own, and the calls that the samples make."""

import ast
import copy
import functools
import importlib
import inspect
import linecache
import operator
import types
import zlib
from dataclasses import dataclass, replace

import numpy as np
from checker import moved, random_like

from tangentish.runtime.structures import is_inexact
from tangentish.templates.registry import rule_for


@dataclass(frozen=True)
class Differentiated:
    """Marks an argument of a call, or an item of one."""

    value: object


@dataclass(frozen=True)
class Call:
    """`function` is a callable, or the name of a method of the first argument."""

    function: object
    args: tuple
    kwargs: dict
    returns_operands: bool = True
    reads_layout: bool = False

    @property
    def name(self):
        owner = getattr(self.function, "__self__", None)
        prefix = getattr(owner, "name", None) or (owner.__name__ if isinstance(owner, np.ufunc) else "")
        own = self.function if isinstance(self.function, str) else getattr(self.function, "__name__", None)
        return f"{prefix}.{own}" if prefix else own or type(self.function).__name__

    @property
    def items(self):
        """The arguments, with lists and tuples taken apart."""
        found = []
        self.map(lambda _, item: found.append(item))
        return found

    def map(self, change):
        """The call with `change(position, item)` in place of each of its items."""
        positions = iter(range(10**6))

        def visit(item):
            if isinstance(item, list | tuple):
                return (list if isinstance(item, list) else tuple)(map(visit, item))
            return change(next(positions), item)

        return replace(self, args=visit(self.args), kwargs={name: visit(each) for name, each in self.kwargs.items()})

    def __repr__(self):
        def describe(_, item):
            mark, value = ("d:", item.value) if isinstance(item, Differentiated) else ("", item)
            if not isinstance(value, np.ndarray):
                return _Text(mark + repr(value)[:40])
            return _Text(f"{mark}{value.dtype}{list(value.shape)}{'F' if np.isfortran(value) else ''}")

        return self.map(describe)._spelt(self.name)

    def _spelt(self, callee):
        given = [*map(repr, self.args), *(f"{name}={each!r}" for name, each in self.kwargs.items())]
        if isinstance(self.function, str):
            return f"{given[0]}.{self.function}({', '.join(given[1:])})"
        return f"{callee}({', '.join(given)})"


class _Text(str):
    __repr__ = str.__str__


class Program:
    """A function that makes the call. It takes what is differentiated, and has the constants as globals."""

    def __init__(self, call):
        self.args, self._constants, names = [], {}, {}

        def spell(_, item):
            if type(item) in (bool, int, str, types.NoneType) or (type(item) is float and np.isfinite(item)):
                return item
            if isinstance(item, Differentiated) and id(item) not in names:
                names[id(item)] = f"x{len(self.args)}"
                self.args.append(item.value)
            elif id(item) not in names:
                names[id(item)] = f"c{len(self._constants)}"
                self._constants[names[id(item)]] = item
            return _Text(names[id(item)])

        spelt = call.map(spell)._spelt("operation")
        self.args = self.args or [1.0]  # a call of constants alone must have its effects too
        parameters = ", ".join(f"x{k}" for k in range(len(self.args)))
        returned = [*[parameters] * call.returns_operands, *["*in_memory_order(y)"] * call.reads_layout]
        text = f"def f({parameters}):\n    y = {spelt}\n    return y, [{', '.join(returned)}]\n"
        file = f"<call {zlib.crc32(text.encode())}>"
        linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
        self._namespace = {"operation": call.function, "in_memory_order": _in_memory_order}
        exec(compile(text, file, "exec"), self._namespace)

    def run(self, form, args):
        """What `form(function, args)` gives on fresh copies of everything, and the constants as it leaves them."""
        np.random.seed(0)
        constants = {name: _copied(each) for name, each in self._constants.items()}
        self._namespace.update(constants)
        with np.errstate(all="ignore"):
            result = form(self._namespace["f"], [_copied(each) for each in args])
        return result, [each for each in constants.values() if isinstance(each, np.ndarray)]


def _in_memory_order(result):
    parts = result if isinstance(result, tuple) else (result,)
    return [each.flatten("K") for each in parts if isinstance(each, np.ndarray)]


def _copied(item):
    return copy.deepcopy(item) if isinstance(item, np.ndarray | np.random.Generator | np.random.RandomState) else item


# Recording

_OPERATORS = {ast.Mult: "mul", ast.Div: "truediv", ast.Pow: "pow", ast.Mod: "mod", ast.MatMult: "matmul"}
_OPERATORS |= {ast.Add: "add", ast.Sub: "sub"}
_log = []


class _ThroughRecorder(ast.NodeTransformer):
    def visit_Call(self, node):
        self.generic_visit(node)
        return ast.Call(ast.Name("_record", ast.Load()), [node.func, *node.args], node.keywords)

    def visit_BinOp(self, node):
        self.generic_visit(node)
        if type(node.op) not in _OPERATORS:
            return node
        function = ast.Attribute(ast.Name("_operator", ast.Load()), _OPERATORS[type(node.op)], ast.Load())
        return ast.Call(ast.Name("_record", ast.Load()), [function, node.left, node.right], [])


def _record(function, /, *args, **kwargs):
    owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "__call__")
    rule, call = rule_for(function), Call(function, args, kwargs)
    if not rule and isinstance(owner, np.ndarray | np.random.Generator | np.random.RandomState):
        rule, call = rule_for(getattr(type(owner), name)), Call(name, (owner, *args), kwargs)
    rule = rule or rule_for(getattr(type(function if owner is None else owner), name, None))
    is_public = not str(getattr(function, "__module__", "")).startswith("tangentish")
    if rule and is_public and not any(map(_is_unrepeatable, call.items)):
        _log.append(call.map(lambda _, item: _copied(item)))
    return function(*args, **kwargs)


def _is_unrepeatable(item):
    """Code of the sample's own, an iterator, or the mode of padding that leaves memory as it finds it."""
    return inspect.isfunction(item) or hasattr(item, "__next__") or (isinstance(item, str) and item == "empty")


@functools.cache
def _recording_samples(module_name):
    module = importlib.import_module(module_name)
    tree = ast.fix_missing_locations(_ThroughRecorder().visit(ast.parse(inspect.getsource(module))))
    namespace = {"__name__": module_name, "__package__": "samples", "_record": _record, "_operator": operator}
    exec(compile(tree, "<recording>", "exec"), namespace)
    return dict(zip(module.SAMPLES, namespace["SAMPLES"], strict=True))


def _calls_made(sample, args):
    function = _recording_samples(sample.function.__module__)[sample].function
    _log.clear()
    with np.errstate(all="ignore"):
        function(*args)
    return list(_log)


def _marked(call, nearby):
    """What moves with the sample's arguments is what can be differentiated."""
    others = nearby.items

    def mark(position, item):
        has_moved = is_inexact(item) and not np.array_equal(item, others[position], equal_nan=True)
        return Differentiated(item) if has_moved else item

    return call.map(mark)


@functools.cache
def recorded_calls(samples):
    """Calls that differ in more than their entries: real ones, and complex ones where a sample allows."""
    found = {}
    for sample in samples:
        for seed in (0, 1):
            args = sample.draw(seed)
            nearby = moved(args, random_like(args, np.random.default_rng(0)), 1e-9)
            for call, other in zip(_calls_made(sample, args), _calls_made(sample, nearby), strict=True):
                marked = _marked(call, other)
                if any(isinstance(each, Differentiated) for each in marked.items):
                    found.setdefault(_kind(marked), marked)
    return list(found.values())


def _kind(call):
    def kind(_, item):
        value = item.value if isinstance(item, Differentiated) else item
        if isinstance(value, np.ndarray) or is_inexact(value):
            return value is item, np.ndim(value), np.result_type(value).kind
        return value if isinstance(value, int | str | None) else type(value)

    owner = getattr(call.function, "__module__", None)
    return owner, call.map(kind)._spelt(call.name)
