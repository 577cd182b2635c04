"""The functions that CuPy shares with NumPy and SciPy: those in signatures.txt, with the parameters given there."""

import functools
import inspect
import operator
import pathlib

import numpy as np

from . import replay
from .arrays import counts, ndarray, prepare_index, unwrap, upload, wrap
from .quirks import QUIRKS
from .record import host_of

LINES = pathlib.Path(__file__).with_name("signatures.txt").read_text().splitlines()


def _words(text):
    return frozenset(text.split())


# Any other parameter that is required has to be an array on the device.
_ON_HOST = _words("""shape newshape new_shape dims dimensions axis axis1 axis2 axes source destination pad_width reps
    repeats indices_or_sections shift kth window_shape n N M d deg dtype q beta func func1d funclist num s k""")
_MAY_BE_SCALAR = _words("a_min a_max min max fill_value val value values start stop src element from_ indices")
_SEQUENCES = _words("tup condlist choicelist multi_index lu_and_piv")
_TAKE_ANYTHING = _words("shape ndim result_type iscomplexobj isrealobj isscalar can_cast")
_UPLOAD = _words("array asarray asanyarray atleast_1d atleast_2d atleast_3d")
_KEEP_ORDER = _words("copy astype asfortranarray empty zeros ones full empty_like zeros_like ones_like full_like")
_WAIT = _words("""nonzero flatnonzero argwhere unique unique_all unique_counts unique_inverse unique_values bincount
    histogram histogram2d histogramdd delete extract compress place nanmax nanmin unravel_index ravel_multi_index
    triu_indices tril_indices trim_zeros setdiff1d union1d intersect1d setxor1d asarray_chkfinite sliding_window_view
    expm lstsq cond shares_memory item tolist tobytes array_str array_repr array2string save savez savetxt""")
_FAIL_SILENTLY = _words("cholesky inv solve solve_triangular")
_REAL = "efd" + "iIlLqQ"
_AT = {"add": _REAL, "subtract": "iI", "maximum": _REAL[1:], "minimum": _REAL[1:]}


class Ufunc:
    __module__ = "cupy._core._kernel"

    def __init__(self, twin, takes_complex=True):
        self.twin, self.__name__, self.types = twin, twin.__name__, ["d->d", *["D->D"] * takes_complex]

    def __call__(self, *args, out=None, dtype=None, casting="same_kind"):
        for each in args:
            if not isinstance(each, ndarray | int | float | complex | np.generic):
                raise TypeError(f"Unsupported type {type(each)}")
            if np.iscomplexobj(each) and "D->D" not in self.types:
                raise TypeError(f"Wrong type of arguments for {self.__name__}")
        found, options = [], {"dtype": dtype, "casting": casting} if isinstance(self.twin, np.ufunc) else {}
        options |= {} if out is None else {"out": unwrap(out, found)}
        counts.launches += out is not None
        with np.errstate(all="ignore"):
            return wrap(self.twin(*unwrap(args, found), **options), found)

    def at(self, a, indices, b=None):
        if a.dtype.char not in _AT.get(self.__name__, ""):
            raise TypeError(f"cupy.{self.__name__}.at does not support {a.dtype}")
        counts.launches += 1
        self.twin.at(unwrap(a, []), prepare_index(indices, a.shape)[0], unwrap(b, []))

    def _only_for(self, names, method, array, *args, **options):
        if self.__name__ not in names:
            raise NotImplementedError(f"`{self.__name__}.{method}` is not supported yet")
        return wrap(getattr(self.twin, method)(unwrap(array, []), *unwrap(args, []), **options))

    def reduce(self, array, axis=0, dtype=None, out=None, keepdims=False):
        return self._only_for(("add", "multiply"), "reduce", array, axis, dtype, out, keepdims)

    def accumulate(self, array, axis=0, dtype=None, out=None):
        return self._only_for(("add", "multiply"), "accumulate", array, axis, dtype, out)

    def reduceat(self, array, indices, axis=0, dtype=None, out=None):
        return self._only_for(("add",), "reduceat", array, indices, axis, dtype, out)

    def outer(self, a, b, **options):
        return self(a.reshape(a.shape + (1,) * b.ndim), b, **options)


class Function:
    def __init__(self, namespace, name, parameters, twin):
        self.__module__, self.__name__, self.__qualname__, self.twin = namespace, name, name, twin
        self.__signature__ = inspect.signature(eval(f"lambda {parameters[1:-1]}: None", {"_": ...}))

    def __call__(self, *args, **kwargs):
        name, found = self.__name__, []
        given = self.__signature__.bind(*args, **kwargs).arguments
        if name in _UPLOAD and args and not isinstance(args[0], ndarray):
            return self(_from_host(args[0], given.get("dtype")), *args[1:], **kwargs)
        if name in _TAKE_ANYTHING:
            return self.twin(*[each._values if isinstance(each, ndarray) else each for each in args], **kwargs)
        self._check(given)
        is_method = getattr(self.twin, "__objclass__", None) is np.ndarray
        replay.note(f"{self.__module__}:{'ndarray.' * is_method}{name}", args, kwargs)
        for option in ("blocking", "plan"):
            kwargs.pop(option, None)
        if name in ("argmax", "argmin", "nanargmax", "nanargmin", "histogram", "histogram2d"):  # in another order
            args, kwargs = args[:2], dict(list(given.items())[len(args[:2]) :])
        hosted = [value for key, value in given.items() if key in _ON_HOST]

        def convert(value):
            return (
                value
                if isinstance(value, np.ndarray) and any(value is each for each in hosted)
                else unwrap(value, found)
            )

        args, kwargs = [convert(each) for each in args], {key: convert(each) for key, each in kwargs.items()}
        counts.waits += (
            name in _WAIT or (name == "where" and len(args) == 1) or (name == "average" and "weights" in given)
        )
        kwargs |= {"kind": "stable"} if name == "argsort" and len(args) < 3 else {}
        kwargs |= {"mode": "wrap"} if name == "take" else {}
        counts.waits += name == "repeat" and not np.isscalar(given["repeats"])
        with np.errstate(all="ignore"):
            try:
                result = QUIRKS.get(name, operator.call)(self.twin, *args, **kwargs)
            except np.linalg.LinAlgError:
                if name not in _FAIL_SILENTLY:
                    raise
                result = np.full_like(args[1] if "solve" in name else args[0], np.nan)
        if name in ("count_nonzero", "array_equal", "allclose"):
            result = np.asarray(result)
        return wrap(result, found, keeps_order=name in _KEEP_ORDER or name in _UPLOAD)

    def _check(self, given):
        name, parameters = self.__name__, self.__signature__.parameters
        for position, (key, value) in enumerate(given.items()):
            is_spread = parameters[key].kind is inspect.Parameter.VAR_POSITIONAL
            values = value if is_spread or (key in _SEQUENCES and not isinstance(value, ndarray)) else [value]
            if key in _ON_HOST and not (key == "M" and name.startswith("matrix")) and name != "polygamma":
                if unwrap_finds(value) and key != "q":
                    raise TypeError(f"{name}: an array on the device cannot be interpreted as an integer")
            elif parameters[key].kind is inspect.Parameter.VAR_KEYWORD:
                assert "out" not in value, f"{name} takes no out="
            elif parameters[key].default is inspect.Parameter.empty and (
                key not in _MAY_BE_SCALAR or key == "val" and not position
            ):
                if not all(isinstance(each, ndarray | str) for each in values) and name not in ("gradient", "einsum"):
                    raise TypeError(f"{name}: {key} must be a cupy.ndarray, not {type(value)}")
            elif isinstance(value, list) and key in _MAY_BE_SCALAR | {"x", "y", "b", "weights"}:
                raise TypeError(f"{name}: unsupported type {type(value)}")
        if name in ("solve", "solve_triangular") and given["b"].ndim > 1:
            assert given["a"].shape[:-1] == given["b"].shape[:-1], "stacks do not broadcast"
        if name in ("expm", "lu_factor"):
            assert given["a"].ndim == 2, "stacks are not supported"


def unwrap_finds(value):
    return isinstance(value, ndarray) or (isinstance(value, list | tuple) and any(map(unwrap_finds, value)))


def _from_host(value, dtype):
    def entries(value):
        return [each for item in value for each in entries(item)] if isinstance(value, list | tuple) else [value]

    if unwrap_finds(value) and all(isinstance(each, ndarray) for each in entries(value)):
        return wrap(np.array(unwrap(value, []), dtype))
    return upload(value, dtype)  # NumPy refuses a list that mixes the two kinds


def _method(name, parameters):
    function = Function("cupy", name, parameters.replace("self, *", "self, /, *"), getattr(np.ndarray, name))
    if name in ("reshape", "transpose"):
        function._check = lambda given: None

    def method(*args, **kwargs):
        counts.launches += name in ("fill", "sort", "put")
        return function(*args, **kwargs)

    method.__name__, method.__qualname__, method.__module__ = name, f"ndarray.{name}", "cupy"
    return method


def _add_operators():
    def define(name, function):
        setattr(ndarray, name, functools.partialmethod(function))  # CuPy's are compiled, and have no source to follow

    def forward(ufunc):
        return lambda self, *other: ufunc(self, *other) if not any(map(_has_priority, other)) else NotImplemented

    names = """add:add sub:subtract mul:multiply truediv:divide floordiv:floor_divide mod:remainder pow:power
        matmul:matmul and:bitwise_and or:bitwise_or xor:bitwise_xor lshift:left_shift rshift:right_shift lt:less
        le:less_equal gt:greater ge:greater_equal eq:equal ne:not_equal neg:negative pos:positive abs:absolute
        invert:invert"""
    for position, (special, name) in enumerate(word.split(":") for word in names.split()):
        ufunc = Ufunc(getattr(np, name))
        define(f"__{special}__", forward(ufunc))
        if position < 13:
            define(f"__r{special}__", lambda self, other, ufunc=ufunc: ufunc(other, self))
            define(f"__i{special}__", lambda self, other, ufunc=ufunc: ufunc(self, other, out=self))


def _has_priority(other):
    return getattr(other, "__array_priority__", 0) > ndarray.__array_priority__


def _copyto(dst, src, casting="same_kind", where=None):
    counts.launches += 1
    np.copyto(dst, src, casting, True if where is None else where)


def shared_with_numpy():
    made, ufuncs = {}, {}
    _add_operators()
    for line in LINES:
        dotted, separator, rest = line.partition("(") if "(" in line else line.partition(" ")
        namespace, _, name = dotted.rpartition(".")
        if namespace == "cupy.ndarray":
            if rest != "attribute":
                setattr(ndarray, name, _method(name, separator + rest))
        elif (twin := getattr(host_of(namespace), name, None)) is None:
            continue  # this release of NumPy or SciPy lacks it
        elif rest.endswith("ufunc") or name == "matmul":
            made[dotted] = ufuncs.setdefault(twin, Ufunc(twin, rest != "real_ufunc"))
        else:
            twin = _copyto if name == "copyto" else twin
            made[dotted] = twin if rest == "same" else Function(namespace, name, separator + rest, twin)
    return made
