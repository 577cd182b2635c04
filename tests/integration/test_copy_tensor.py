"""`copy_tensor` between every pair of libraries and layouts."""

import array
import itertools
from contextlib import nullcontext
from importlib import import_module

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import standin
import torch
from numpy.testing import assert_array_equal

from tangentish import TangentishError
from tangentish.interop import copy_tensor

VALUES = np.arange(1.0, 7.0, dtype=np.float32).reshape(2, 3)


class OnlyDLPack:
    def __init__(self, values):
        self.values, self.__dlpack__, self.__dlpack_device__ = values, values.__dlpack__, values.__dlpack_device__


class OnlyInterface:
    def __init__(self, values):
        self.values, self.__array_interface__ = values, values.__array_interface__


class OnlyArray:
    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return self.values


class OnlyCopies(OnlyArray):
    def __array__(self, dtype=None, copy=None):
        return self.values.copy()


def strided(values):
    return np.repeat(values, 2, axis=1)[:, ::2]


def backwards(values):
    return values[::-1, ::-1].copy()[::-1, ::-1]


def in_a_record(values):
    records = np.zeros(values.shape, [("flag", "i1"), ("value", "f4")])
    records["value"] = values
    return records["value"]


WRITEABLE = {
    "numpy": np.array,
    "transposed": np.asfortranarray,
    "strided": strided,
    "reversed": backwards,
    "big-endian": lambda values: values.astype(">f8"),
    "unaligned": in_a_record,
    "torch": torch.tensor,
    "torch transposed": lambda values: torch.tensor(values.T.copy()).T,
    "torch strided": lambda values: torch.from_numpy(strided(values)),
    "torch negated": lambda values: torch.tensor(-1j * values).conj().imag,
    "torch parameter": lambda values: torch.nn.Parameter(torch.tensor(values)),
    "torch bfloat16": lambda values: torch.tensor(values).bfloat16(),
    "dlpack": lambda values: OnlyDLPack(backwards(values)),
    "interface": lambda values: OnlyInterface(backwards(values)),
    "array": lambda values: OnlyArray(backwards(values)),
}
READABLE = WRITEABLE | {
    "read-only": lambda values: np.broadcast_to(values, values.shape),
    "jax": jnp.array,
    "jax bfloat16": lambda values: jnp.array(values, jnp.bfloat16),
    "copies": OnlyCopies,
    "list": np.ndarray.tolist,
}


def as_list(held):
    held = held.values if isinstance(held, OnlyDLPack | OnlyInterface | OnlyArray) else held
    return held if isinstance(held, list) else held.tolist()


@pytest.mark.parametrize("kind", WRITEABLE)
def test_from_every_source(kind):
    for name, make in READABLE.items():
        destination, source = WRITEABLE[kind](np.zeros_like(VALUES)), make(VALUES.copy())
        copy_tensor(destination, source)
        assert as_list(destination) == as_list(source) == VALUES.tolist(), name
        copy_tensor(destination, -VALUES)
        assert as_list(source) == VALUES.tolist(), name


@pytest.mark.parametrize("shape", [(), (0, 2)])
def test_no_axes_and_no_entries(shape):
    for make_destination, make_source in itertools.product([np.zeros, torch.zeros], [np.ones, torch.ones, jnp.ones]):
        copy_tensor(destination := make_destination(shape), make_source(shape))
        assert_array_equal(np.asarray(destination), np.ones(shape))


@pytest.fixture(params=["stand-in", pytest.param("real", marks=pytest.mark.gpu)])
def cp(request):
    with standin.installed() if request.param == "stand-in" else nullcontext(import_module("cupy")) as cupy:
        yield cupy


@pytest.mark.parametrize(
    "layout",
    [lambda a: a[:2, :3], lambda a: a[:3, :2].T, lambda a: a[::3, ::2], lambda a: a[1::-1, 2::-1]],
    ids=["rows", "transposed", "strided", "reversed"],
)
def test_to_and_from_cupy(cp, layout):
    for name, make in READABLE.items():
        copy_tensor(on_device := layout(cp.zeros((6, 6), np.float32)), make(VALUES.copy()))
        assert on_device.tolist() == VALUES.tolist(), name
    for name, make in WRITEABLE.items():
        copy_tensor(on_host := make(np.zeros_like(VALUES)), on_device)
        assert as_list(on_host) == VALUES.tolist(), name


def test_overlap_in_cupy(cp):
    memory = cp.arange(5.0)
    copy_tensor(memory[1:], memory[:-1])
    assert memory.tolist() == [0.0, 0.0, 1.0, 2.0, 3.0]


def test_a_buffer():
    copy_tensor(destination := array.array("d", [0.0, 0.0]), torch.tensor([1, 2]))
    assert list(destination) == [1.0, 2.0]


def test_conjugate_views():
    z = torch.tensor([1 + 2j])
    copy_tensor(plain := np.zeros(1, complex), z.conj())
    copy_tensor(z.conj(), np.array([3 + 4j]))
    assert (plain[0], z.item()) == (1 - 2j, 3 - 4j)


@pytest.mark.parametrize("as_destination", [np.asarray, torch.from_numpy])
@pytest.mark.parametrize("as_source", [np.asarray, torch.from_numpy])
def test_overlap(as_destination, as_source):
    memory = np.arange(100.0)
    copy_tensor(as_destination(memory[1:]), as_source(memory[:-1]))
    assert_array_equal(memory[1:], np.arange(99.0))


def test_pytorch_notices_the_write():
    x = torch.ones(2, requires_grad=True)
    y = (x * x).sum()
    copy_tensor(x, np.zeros(2))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.backward()


@pytest.mark.parametrize(
    ("destination", "source", "cause"),
    [
        (np.zeros((2, 3)), torch.ones(3), r"the shape \(2, 3\), and the source \(3,\)"),
        (torch.zeros(2, 3), np.ones((3, 2)), r"the shape \(2, 3\), and the source \(3, 2\)"),
        (jnp.zeros(2), np.ones(2), "a JAX array, which is immutable"),
        (np.broadcast_to(0.0, 2), np.ones(2), "read-only numpy.ndarray"),
        (OnlyCopies(np.zeros(2)), np.ones(2), "OnlyCopies"),
        ([0.0, 0.0], np.ones(2), "list"),
        (torch.zeros(1).expand(2), np.ones(2), "share memory"),
        (np.lib.stride_tricks.as_strided(np.zeros(1), (2,), (0,)), np.ones(2), "share memory"),
        (np.zeros(2, int), torch.ones(2), "cannot hold"),
        (torch.zeros(2), np.ones(2, complex), "cannot hold"),
        (np.zeros(2), ["a", "b"], "not an array of numbers"),
    ],
)
def test_refusals(destination, source, cause):
    with pytest.raises(TangentishError, match=rf"test_copy_tensor.py:\d+: .*{cause}"):
        copy_tensor(destination, source)
    assert not np.any(as_list(destination))


def test_a_tracer_is_refused():
    with pytest.raises(TangentishError, match="tracer"):
        jax.jit(lambda x: copy_tensor(np.zeros(2), x))(jnp.ones(2))
