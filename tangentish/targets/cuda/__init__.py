"""Run a program on CuPy arrays. It was lowered and differentiated as NumPy's, and keeps that meaning."""

import dataclasses
from typing import Any

from ... import runtime
from ...errors import Note, refusal
from ...frontend.descriptions import Description, describe, devices_in, entries_of, leaves_of
from ...frontend.entry import Entry, Lowered
from ...ir import calls, walk
from ...ir.builder import Builder
from ...ir.nodes import Block, Const, Display, Form, Program, Value, Var
from ...ir.types import Opaque
from ...optimize.copies import propagate_copies
from ...optimize.dead_code import remove_dead_code
from ...runtime import transfers
from ...runtime.arrays import cupy
from .dispatch import Device, on_device
from .invariants import hoist_host_arrays
from .masks import resolve_masks
from .placement import Placement
from .rewriting import Rewriter
from .scalars import copy_elements, retype_scalars

__all__ = ["Device", "deliver_gradients", "is_wanted", "move_to_device", "on_device"]


def is_wanted(entry: Entry) -> bool:
    return bool(entry.outside.devices or entry.outside.from_cupy)


def deliver_gradients(lowered: Lowered, entry: Entry) -> None:
    """Each gradient goes where its argument is. A transfer that turns out to be needless is dropped again."""
    program, builder = lowered.program, Builder(entry.origin)
    builder.block = program.reverse

    def deliver(gradient: Value, argument: Any, description: Description) -> Value:
        if isinstance(gradient, Display):
            described = (each for _, each in entries_of(description) or ())
            return dataclasses.replace(gradient, items=tuple(map(deliver, gradient.items, argument.items, described)))
        if not isinstance(gradient, Var):
            return gradient
        if calls.numeric(gradient) and devices_in(description):
            return builder.emit(transfers.device_array, [gradient], gradient.twin(), rule=calls.MAY_ALIAS)
        is_finished = made.get(gradient) and made[gradient].function in (runtime.finish_gradient, float, complex)
        if is_finished or all(map(devices_in, leaves_of(description))):  # shadows are made on the GPU
            return gradient
        return builder.emit(runtime.finish_gradient, [lowered.copies[argument].args[0], gradient], gradient.twin())

    made = walk.definitions(program.reverse)
    described = (each.description for each in entry.arguments if each.is_differentiated)
    program.reverse.results = list(map(deliver, program.reverse.results, lowered.inputs.values(), described))


def move_to_device(program: Program, entry: Entry, jit: bool) -> list[Note]:
    """Comes before the tapes are placed, so that what was transferred or copied is saved and not made again."""
    _refuse_two_devices(entry)
    resolve_masks(program)
    hoist_host_arrays(program, Placement(program, entry))
    copy_elements(program, Placement(program, entry))
    placement = Placement(program, entry)
    Rewriter(placement, entry.outside).rewrite(program)
    retype_scalars(program, placement)
    propagate_copies(program)
    remove_dead_code(program)
    notes: list[Note] = []
    for number in entry.outside.devices:
        for block in program.blocks:
            _select_device(block, number, entry)
    return notes


def _refuse_two_devices(entry: Entry) -> None:
    if len(entry.outside.devices) > 1:
        inputs = [(each.name, each.description) for each in entry.arguments]
        inputs += [(each.name, describe(each.value)) for each in entry.outside.variables.values()]
        names = {number: name for name, each in reversed(inputs) for number in devices_in(each)}
        found = " and ".join(f"{name} is on GPU {number}" for number, name in sorted(names.items()))
        remedy = "Bring them to one device first: `with cupy.cuda.Device(0): x = cupy.asarray(x)`."
        raise refusal(entry.origin.location, f"the arrays are on different devices: {found}", remedy)


def _select_device(block: Block, number: int, entry: Entry) -> None:
    """CuPy makes arrays and launches kernels on the current device, which need not be that of the arguments."""
    if not block.statements:
        return
    entry.outside.paths[id(cupy().cuda.Device)] = cupy().cuda.Device, "cupy", "cuda.Device"
    statements, block.statements = block.statements, []
    builder = Builder(entry.origin)
    builder.block = block
    manager = builder.emit(cupy().cuda.Device, [Const(number)], Opaque(range))
    builder.emit(Form.ENTER, [manager], Opaque(range), rule=calls.EFFECTFUL, keep=True)
    block.statements += statements
    builder.emit(Form.EXIT, [], None, rule=calls.EFFECTFUL, keep=True)
