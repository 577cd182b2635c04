"""The words through which a kernel and the worker threads coordinate, and atomic accesses to them."""

import ctypes
import os
from typing import Any

import numpy as np

from ..llvm.builder import Builder, Intrinsic
from ..llvm.values import WORD, Number
from . import symbols
from .memory import words_at

(
    SIZE,  # the most threads that a nest is shared among, with the kernel's own
    IS_TAKEN,  # by a kernel. Any other does without workers meanwhile
    FUNCTION,  # that runs a share
    OPERANDS,
    SHARES,
    UNCLAIMED,  # the shares from 1 up to this one have not been started
    UNFINISHED,
    HAS_FAILED,  # so the other shares stop
    AWAKE,  # workers that are looking for a share, or running one
    STATUS,  # of the shares that the kernel's own thread has run
    SAVED,  # nanoseconds that the workers have saved lately
    ALONE_UNTIL,  # the time until which kernels do without workers
) = range(12)

WORDS = (ctypes.c_int64 * 12)()
_SYMBOL = symbols.at_address("team", ctypes.addressof(WORDS))


def count_threads() -> int:
    """One for each core, unless the variable is set that limits Numba's, as joblib and Dask do in their workers."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, int(os.environ.get("NUMBA_NUM_THREADS") or cores))


def reset() -> None:
    """Start without workers. In the child of a fork, a kernel that was waiting for some bails out."""
    WORDS[:] = [0] * len(WORDS)
    WORDS[SIZE], WORDS[HAS_FAILED] = count_threads(), True


reset()


def _pointer(b: Builder, place: int) -> Any:
    return b.entry(words_at(b.symbol(_SYMBOL)), place)


@Intrinsic
def read(b: Builder, place: int) -> Number:
    return Number(b.load_atomic(_pointer(b, place), "seq_cst", 8, typ=WORD))


@Intrinsic
def write(b: Builder, place: int, value: Any) -> None:
    b.atomic_rmw("xchg", _pointer(b, place), b.word(value), "seq_cst")


@Intrinsic
def add(b: Builder, place: int, value: Any) -> None:
    b.atomic_rmw("add", _pointer(b, place), b.word(value), "seq_cst")


@Intrinsic
def replace(b: Builder, place: int, expected: Any, value: Any) -> Number:
    """Compare and swap. Returns whether the word was as expected."""
    outcome = b.cmpxchg(_pointer(b, place), b.word(expected), b.word(value), "seq_cst")
    return Number(b.extract_value(outcome, 1), np.bool_)
