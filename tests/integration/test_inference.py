"""What rules declare about their results, and what the frontend infers from that, holds for the real results."""

import operator

import numpy as np
import pytest
from forms import FORMS
from hypothesis import settings
from samples import ALL

from tangentish.errors import Location, NotStatic
from tangentish.frontend.context import Mode
from tangentish.frontend.entry import Argument, Goal, OuterEntry
from tangentish.frontend.lowering import until_stable
from tangentish.frontend.signatures import describe
from tangentish.ir import dtypes
from tangentish.ir.nodes import Aggregate, Var
from tangentish.ir.types import Numeric


def pairs(inferred, actual):
    if isinstance(inferred, Aggregate):
        assert len(inferred.items) == len(actual)
        for key, item in inferred.entries():
            yield from pairs(item, actual[key])
    elif isinstance(inferred, Var) and isinstance(inferred.type, Numeric):
        yield inferred, actual


@pytest.mark.parametrize("sample", ALL, ids=repr)
def test_types_and_shapes(sample):
    for seed, form in ((1, "default" if settings().max_examples > 2 else "taped"), (4, "taped")):  # compiling is dear
        args = sample.draw(seed)
        arguments = [Argument(f"arg{k}", describe(each), False, False) for k, each in enumerate(args)]
        try:
            entry = OuterEntry(sample.function, arguments, Location("", 0), Goal(Mode.PULLBACK))
            lowered = until_stable(entry.knowledge, entry.lower)
        except NotStatic:
            continue
        lengths = {}
        inputs = zip(lowered.program.parameters, args, strict=True)
        for var, value in (*inputs, *pairs(lowered.result, FORMS[form](sample.function, *args)[0])):
            is_array = isinstance(value, np.ndarray)
            dtype = value.dtype.type if is_array else type(value)
            is_whole = np.dtype(dtype).kind in "iu"  # their widths make no difference to a derivative
            assert dtype in var.type.dtypes or (is_whole and var.type.dtypes - var.type.inexact)
            assert var.type.rank in (None, np.ndim(value))
            assert var.type.is_array in (None, is_array)
            symbols = zip(var.shape, np.shape(value), strict=True) if var.type.rank else [(var.shape, np.shape(value))]
            assert all(lengths.setdefault(symbol, length) == length for symbol, length in symbols)


def test_a_python_complex_times_a_float64_is_still_pythons():
    assert type(1j * np.float64(2.0)) in dtypes.of_ufunc(operator.mul, frozenset({complex}), frozenset({np.float64}))
