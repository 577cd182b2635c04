"""Hold a compiled derivative against the default one, and see whether its compiled functions really ran."""

import contextlib
import copy
from unittest import mock

import numpy as np

import tangentish
from tangentish.backends.native.runtime.kernel import CompiledKernel
from tangentish.runtime.structures import leaves


@contextlib.contextmanager
def giving_up():
    """Its `called` says whether a compiled function has handed a call to NumPy."""
    with mock.patch.object(CompiledKernel, "in_numpy", autospec=True, side_effect=CompiledKernel.in_numpy) as undo:
        yield undo


def running_kernels():
    """Its `called` says whether any compiled function has been called."""
    return mock.patch.object(CompiledKernel, "__call__", autospec=True, side_effect=CompiledKernel.__call__)


def assert_alike(got, want, is_single=False):
    for mine, theirs in zip(leaves(got), leaves(want), strict=True):
        if isinstance(theirs, np.ndarray | np.number | float):
            assert (np.result_type(mine), np.shape(mine)) == (np.result_type(theirs), np.shape(theirs))
            tolerance = 1e-4 if is_single or np.result_type(theirs) in (np.float32, np.complex64) else 1e-9
            scale = np.abs(theirs * 1.0)[np.isfinite(theirs)].max(initial=1e-3) if np.ndim(theirs) else 1.0
            np.testing.assert_allclose(mine, theirs, rtol=tolerance, atol=tolerance * scale)


def compare(function, *args, transform=tangentish.value_and_grad, **options):
    """The results and what is left in the arguments must agree. Returns whether no compiled function gave up."""
    mine, theirs = copy.deepcopy(args), copy.deepcopy(args)
    with giving_up() as undo:
        got = transform(function, jit=True, **options)(*mine)
    assert_alike((got, mine), (transform(function, **options)(*theirs), theirs))
    return not undo.called


def check_compiled(function, *args, transform=tangentish.value_and_grad, **options):
    """As `compare`, for a function that has to run as compiled code throughout."""
    derivative = transform(function, jit=True, **options)
    assert compare(function, *args, transform=transform, **options)
    assert "@native_kernel" in tangentish.source(derivative, *args)
    assert tangentish.explain(derivative, *args) == []
