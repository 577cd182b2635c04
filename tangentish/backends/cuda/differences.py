"""The table of what CuPy does differently. Which names and keywords it lacks is read from CuPy itself."""

import enum
import operator
from typing import Any

import numpy as np

from ... import runtime
from ...ir.nodes import Attribute, Method
from ...objects import arrays
from ...runtime import checks, indexing, memory, structures, transfers
from ...semantics import operators
from .runtime import discarding, helpers, uploads


class Role(enum.Enum):
    """What CuPy wants of an argument."""

    AS_IS = enum.auto()
    HOST = enum.auto()  # a shape, an axis or an option
    OPERAND = enum.auto()  # an array on the device, or a scalar anywhere
    ARRAY = enum.auto()  # an array on the device, of rank 0 for a scalar
    ARRAYS = enum.auto()  # a sequence of those
    INDEX = enum.auto()


AS_IS, HOST, OPERAND, ARRAY, ARRAYS, INDEX = Role

# By the name of the parameter. Any other is an array if it is required, and for the host if it is not.
PARAMETERS = {
    name: role
    for role, names in {
        HOST: "shape newshape new_shape dims dimensions axis axis1 axis2 source destination pad_width reps repeats"
        " indices_or_sections shift kth window_shape n N deg d dtype q beta func func1d funclist",
        OPERAND: "indices a_min a_max fill_value val values weights fweights aweights prepend append to_begin to_end"
        " left right default bins start stop where sorter",
        ARRAYS: "tup condlist choicelist multi_index lu_and_piv",
        AS_IS: "out arrays_and_dtypes from_ to",
    }.items()
    for name in names.split()
}
EXCEPTIONS = {("delete", "indices"): INDEX, ("polygamma", "n"): ARRAY, ("take_along_axis", "indices"): ARRAY}
EXCEPTIONS |= {("put_along_axis", "indices"): ARRAY, ("unravel_index", "indices"): ARRAY, ("append", "values"): ARRAY}
OPTIONAL_OPERANDS = ("x", "y", "b", "r", "w")
METHODS_OF_OPERANDS = ("dot", "take", "put", "choose", "compress", "searchsorted", "clip", "fill")

# Options that change no result. CuPy's sorts are always stable.
IMMATERIAL = ("like", "device", "subok", "stable", "kind", "check_finite", "workers", "writeable")
UFUNC_KEYWORDS = ("out", "dtype", "casting")

# These create an array from host numbers. In a GPU program, buffers always belong there; the others may be indices.
MAKE_BUFFERS = (np.zeros, np.ones, np.empty, np.full, np.eye, np.identity, np.tri)
_WINDOWS = (np.bartlett, np.blackman, np.hamming, np.hanning, np.kaiser)
MAKE_ARRAYS = (*MAKE_BUFFERS, *_WINDOWS, np.arange, np.linspace, np.indices)

# These synchronise, so they stay on the host while their arguments are there.
WAIT = (
    *(np.nonzero, np.flatnonzero, np.argwhere, np.unique, np.bincount, np.delete, np.repeat, np.average),
    *(np.triu_indices, np.tril_indices, np.ix_, np.nanmax, np.nanmin),
)

# CuPy's take single matrices, or stacks without broadcasting.
MATRICES_ONLY = ("solve", "lu_factor")
# CuPy's need their operands prepared, by a definition or a composition: promoted, contiguous, scaled or made Hermitian.
_TO_REAL = [f"{name}{axes}" for name in ("irfft", "hfft") for axes in ("", "2", "n")]
NEED_PREPARING = ("solve_triangular", "lu_solve", "expm", "interp", "trim_zeros", *_TO_REAL)
# CuPy's fail unless a matrix that they make is Hermitian.
TOO_NARROW = ("roots", "poly")
# For some options, the values that CuPy takes.
_QUANTILE_METHODS = ("linear", "lower", "higher", "midpoint", "nearest")
TAKEN_VALUES = {
    **{(name, "method"): _QUANTILE_METHODS for name in ("quantile", "percentile")},
    **{(f"{way}{kind}{axes}", "type"): (2, 3) for way in ("", "i") for kind in ("dct", "dst") for axes in ("", "n")},
}

# These run on the host. CuPy lacks them, and either they are sequential or their matrices are small.
_SOLVERS = "banded sylvester continuous_lyapunov discrete_lyapunov continuous_are discrete_are"
BY_WAY_OF_HOST = (
    *(f"scipy.linalg.solve_{name}" for name in _SOLVERS.split()),
    *(f"scipy.linalg.{name}" for name in ("solveh_banded", "sqrtm", "logm", "fractional_matrix_power")),
    "tangentish_rules.scipy.linalg_decompositions.column_pivots",
    "tangentish_rules.scipy.stats_multivariate.check_dirichlet",
)

# These answer on the host from the shape, dtype or identity of an array.
QUERIES = (
    *(len, type, id, hasattr, callable, isinstance, operator.is_, operator.is_not),
    *(np.isscalar, np.shape, np.ndim, np.size, np.iscomplexobj, np.isrealobj),
    *map(Attribute, ("shape", "ndim", "size", "dtype", "strides", "flags", "itemsize", "nbytes", "device")),
    *(runtime.adjoint_dtype, runtime.shares_memory, memory.overlaps_itself, structures.is_inexact, checks.is_numeric),
    *(arrays.may_have_any, arrays.is_array),
)
DTYPE_QUERIES = (np.result_type, np.can_cast, np.common_type)  # NumPy's do not take both kinds of array at once
# These bring the entries to the host by themselves.
READERS = (float, int, complex, bool, operator.not_, Method("item"), Method("tolist"), Method("get"))
HOST_ONLY = (range, round, operator.index)  # as is all of `math`

AUGMENTED = tuple(operators.OUT_OF_PLACE)
OPERATORS = (*operators.OUT_OF_PLACE.values(), operator.neg, operator.pos, operator.invert, operator.abs, abs)
OPERATORS += (operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne)

# The device version of each function, with the roles of its leading arguments.
SUBSTITUTES: dict[Any, tuple[Any, tuple[Role, ...]]] = {
    operator.getitem: (helpers.load, (ARRAY, INDEX)),
    operator.setitem: (helpers.store, (ARRAY, INDEX, OPERAND)),
    indexing.add_in_place: (helpers.add_in_place, (ARRAY, INDEX, OPERAND)),
    indexing.subtract_in_place: (helpers.subtract_in_place, (ARRAY, INDEX, OPERAND)),
    runtime.scatter_add: (helpers.scatter_add, (ARRAY, INDEX, OPERAND)),
    np.add.at: (helpers.scatter_add, (ARRAY, INDEX, OPERAND)),
    runtime.last_writes: (helpers.last_writes, (HOST, INDEX)),
    runtime.is_basic_index: (helpers.is_basic_index, (AS_IS,)),
    runtime.unbroadcast: (helpers.unbroadcast, (ARRAY, HOST)),
    runtime.expand: (helpers.expand, (OPERAND, HOST)),
    runtime.cast_like: (helpers.cast_like, (ARRAY, HOST)),
    runtime.drop_discarded: (discarding.drop_discarded, (ARRAY, OPERAND)),
    runtime.share_of_larger: (discarding.share_of_larger, (OPERAND, OPERAND, OPERAND)),
    runtime.shadow_like: (helpers.shadow_like, (AS_IS,)),
    np.array: (uploads.assemble, (AS_IS, HOST)),
}
# These helpers accept arrays of either library. Each group is named after the argument whose residency the result has.
LIKE_THEIR_FIRST = (
    *(runtime.copy_with_strides, runtime.snapshot, runtime.unshared, runtime.copy_of, runtime.finish_gradient),
    *(runtime.check_numeric, runtime.check_scalar, runtime.check_shape),
    *(runtime.zero_tangent, runtime.finish_tangent, runtime.detached),
)
LIKE_THEIR_SECOND = (runtime.fit_tangent, uploads.delivered)
LIKE_EITHER = (runtime.laid_out_like, runtime.tangent_like)
NEUTRAL = (
    *(*LIKE_THEIR_FIRST, *LIKE_THEIR_SECOND, *LIKE_EITHER),
    *(runtime.rebuild, runtime.shadow_of_view, runtime.add_items, runtime.buffers_in, runtime.clear),
    *(uploads.to_device, uploads.device_array, transfers.to_host, uploads.assemble, helpers.true_positions),
    uploads.by_way_of_host,
    *(memory.layout_of, memory.view_at, memory.address),
)
