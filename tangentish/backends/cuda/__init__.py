"""The CUDA backend: run a program, lowered and differentiated as NumPy code, on CuPy arrays with the same meaning.

The steps are mask resolution, placement, hoisting of host values, rewriting with transfers, repair of scalar semantics
and, with `jit`, fusion. They run before the tapes are placed, so that transfers and copies are saved.
"""

import contextlib
import dataclasses
import sys
from collections.abc import Iterator
from typing import Any

from ...errors import Location, Note
from ...frontend.entry import Entry, Lowered
from ...frontend.signatures import describe, devices_in
from ...ir import calls, walk
from ...ir.builder import Builder
from ...ir.nodes import Aggregate, Block, Const, Op, Program, Value, Var, With
from ...ir.types import INTERNAL
from ...optimize.copy_propagation import propagate_copies
from ...optimize.dead_code import remove_dead_code
from ...optimize.licm import hoist
from ...taped.table import Run
from ..interface import Backend
from .dispatch import Dispatcher, TwoDevices, on_device
from .fusion import fuse
from .masks import resolve_masks
from .placement import Placement, cupy_functions
from .residency import is_sparse
from .rewriting import Rewriter
from .runtime.uploads import cupy, delivered
from .scalars import copy_elements, copy_results, mark_arrays, retype_scalars, tested_for_arrays

__all__ = ["CudaBackend", "on_device"]


class CudaBackend(Backend):
    may_batch = False
    may_restart = False  # looking at a result would mean waiting for the GPU
    may_call_helpers = False  # placement needs the whole program

    @staticmethod
    def is_needed(entry: Entry) -> bool:
        return bool(entry.captures.devices or cupy_functions(entry))

    @staticmethod
    def is_imported() -> bool:
        return "cupy" in sys.modules

    @staticmethod
    @contextlib.contextmanager
    def running(arguments: Any, location: Location) -> Iterator[Run]:
        numbers = devices_in(describe(arguments))
        _require_one_device(dict.fromkeys(numbers, "an argument"), location)
        with cupy().cuda.Device(*numbers) if numbers else contextlib.nullcontext():
            yield Dispatcher(*numbers).call

    def deliver_results(self, lowered: Lowered) -> None:
        _deliver_derivatives(lowered, self.entry)

    def before_saving(self, program: Program) -> list[Note]:
        return _move_to_device(program, self.entry, self.jit)


def _deliver_derivatives(lowered: Lowered, entry: Entry) -> None:
    """Move each gradient to its argument's device, and each tangent to its value's, where they may differ."""
    program, builder = lowered.program, Builder(entry.origin)
    builder.block = program.forward if program.is_forward_mode else program.reverse

    def deliver(derivative: Value, value: Value) -> Value:
        if isinstance(derivative, Aggregate) and isinstance(value, Aggregate):
            return dataclasses.replace(derivative, items=tuple(map(deliver, derivative.items, value.items)))
        if calls.is_constant(derivative, None):
            return derivative
        is_argument = isinstance(value, Var) and value in lowered.copies and not program.is_forward_mode
        target = derivative.clone() if isinstance(derivative, Var) else Var.of(value.type)
        original = lowered.copies[value].args[0] if isinstance(value, Var) and is_argument else value
        return builder.emit(delivered, [derivative, original], target, rule=calls.MAY_ALIAS)

    values = [lowered.result] if program.is_forward_mode else lowered.inputs.values()
    program.reverse.results = list(map(deliver, program.reverse.results, values))


def _move_to_device(program: Program, entry: Entry, jit: bool) -> list[Note]:
    """Run the steps that this module's docstring lists."""
    _require_one_device(_inputs_by_device(entry), entry.origin.location)
    resolve_masks(program)
    placement = Placement(program, entry)
    if _hoist_host_values(program, placement):
        placement = Placement(program, entry)
    tested = tested_for_arrays(placement)
    originals = Rewriter(placement, entry.captures).rewrite(program)
    copy_elements(program, placement)
    copy_results(program, placement, entry.origin)
    mark_arrays(program, placement, tested)
    retype_scalars(program, placement)
    propagate_copies(program)
    remove_dead_code(program)
    notes = fuse(program, placement, originals) if jit else []
    for number in entry.captures.devices:
        for block in program.blocks:
            _select_device(block, number, entry)
    return notes


def _hoist_host_values(program: Program, placement: Placement) -> bool:
    """Hoist loop-invariant host computations, so that their results are uploaded once."""
    for op in walk.operations(*program.blocks):
        op.keep &= not (op.is_pure and op.targets and is_sparse(getattr(op.target.type, "cls", None)))

    def is_host_value(op: Op) -> bool:
        is_data = calls.numeric(op.target) or is_sparse(getattr(op.target.type, "cls", None))
        return bool(is_data) and not placement.may_be_on_device(*op.operands)

    return hoist(program, is_host_value, is_wanted=lambda op: True)


def _inputs_by_device(entry: Entry) -> dict[int, str]:
    inputs = [(each.name, each.description) for each in entry.arguments]
    inputs += [(each.name, describe(each.value)) for each in entry.captures.variables.values()]
    return {number: name for name, each in reversed(inputs) for number in devices_in(each)}


def _require_one_device(names: dict[int, str], location: Location) -> None:
    if len(names) > 1:
        raise TwoDevices(names).at(location)


def _select_device(block: Block, number: int, entry: Entry) -> None:
    """Run the block with the arguments' device as the current one, which is where CuPy allocates and launches."""
    if all(isinstance(each, Op) and calls.is_trivial(each) for each in block.statements):
        return
    entry.captures.paths[id(cupy().cuda.Device)] = cupy().cuda.Device, "cupy", "cuda.Device"
    builder = Builder(entry.origin)
    manager = builder.emit(cupy().cuda.Device, [Const(number)], INTERNAL)
    builder.append(With(Block(block.statements), entry.origin, manager))
    block.statements = builder.block.statements
