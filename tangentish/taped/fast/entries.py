"""Record an operation by its plan, and run its adjoint."""

import functools
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...errors import Location, Unsupported
from ...runtime import snapshot, unbroadcast
from ...runtime.memory import address, overlaps_itself, root_of, zeros_with_strides
from ...runtime.shadows import shadow_of_view
from ...templates.pushforward import with_operands
from ...tuning import MIN_SHARED_SNAPSHOT
from ..context import DECLINED, TapeContext
from ..table import AdjointRef, AdjointSlot
from ..tape import NEVER, AdjointRefs, Application, Entry, OperationEntry
from .plans import ACTIVE_REAL, OPTION, Plan, operations

FLOAT64, COMPLEX128 = np.dtype(np.float64), np.dtype(np.complex128)

_IN_NUMPY: dict[type, Any] = {float: np.float64, int: np.float64, bool: np.float64, complex: np.complex128}
_REALS, _NUMBERS = (np.float64, float), (np.float64, float, np.complex128, complex)

Slots = list[Any]  # for each argument its `AdjointSlot`, None if it is constant, or a list for its items


def record(tape: TapeContext, plan: Plan, result: Any, values: tuple[Any, ...], slots: Slots) -> Any:
    """Make the result of a call without effects active. `slots` has one for each of its arguments that is."""
    if type(result) is np.ndarray:
        if result.dtype is not FLOAT64 and not (plan.is_complex and result.dtype is COMPLEX128):
            return DECLINED
        if result.base is None and result is not values[0] and result is not values[-1]:
            own = tape.table.slots[id(result)] = AdjointSlot(result)
        elif plan.rule.view and type(slots[0]) is AdjointSlot and root_of(result) is slots[0].value:
            return result
        else:
            result = tape.tape.register(result, [each for each in values if type(each) is np.ndarray])
            own = tape.table.slots[id(root_of(result))]
    elif type(result) in (_NUMBERS if plan.is_complex else _REALS):
        if result is values[0] or result is values[-1]:
            result = -(-result)  # noqa: B002
        own = tape.table.slots[id(result)] = AdjointSlot(result)
    else:
        return DECLINED
    _append(tape, plan, own, result, values, slots)
    return result


def record_write(tape: TapeContext, plan: Plan, values: tuple[Any, ...], slots: Slots) -> None:
    """The same, for a write into the first argument."""
    tape.table.activate(values[0])
    own = slots[0] = tape.table.slots[id(root_of(values[0]))]
    _append(tape, plan, own, values[0], values, slots)


def _append(tape: TapeContext, plan: Plan, own: AdjointSlot, result: Any, values: Any, slots: Slots) -> None:
    inputs, values = [], (*values, result)
    for position, default, is_operand, is_read in plan.inputs:
        value = default if position is None else values[position]
        if (cls := type(value)) is np.ndarray:
            if not is_read:
                value = value.view()
            else:
                value = value.copy("K") if value.size < MIN_SHARED_SNAPSHOT else tape.tape.shared_copy(value)
        elif cls in _IN_NUMPY:
            value = _IN_NUMPY[cls](value) if is_operand else value
        elif cls is tuple or cls is list:
            value = snapshot(value) if is_read else value
        inputs.append(value)
    if plan.rule.has_poles_by_entry:
        tape.tape.poles.append((len(tape.tape.entries), own))
    entry = functools.partial(_reverse, plan, own, inputs, values, slots)
    tape.tape.entries.append(functools.partial(_located, entry, tape.location()) if plan.may_refuse else entry)


def is_addressable(array: Any) -> bool:
    return array.base is None or array.flags.forc or not overlaps_itself(array)


def _buffer(slot: AdjointSlot, array: Any) -> Any:
    if slot.adjoint is None:
        slot.adjoint = zeros_with_strides(slot.value)
    if array is slot.value:
        return slot.adjoint
    if slot.adjoint.base is None and array.size and slot.adjoint.flags.c_contiguous:  # the usual view, with no checks
        return np.ndarray(array.shape, array.dtype, slot.adjoint, address(array) - address(slot.value), array.strides)
    return shadow_of_view(slot.adjoint, array, slot.value)


def _located(entry: Any, location: Location) -> None:
    try:
        entry()
    except NotImplementedError as error:
        raise Unsupported.case(error).at(location) from None


def _reverse(plan: Plan, own: AdjointSlot, inputs: list[Any], values: Sequence[Any], slots: Any) -> None:
    if (seed := own.adjoint) is None:
        return
    rule, result = plan.rule, values[-1]
    if result is not own.value:
        seed = _buffer(own, result)
    if plan.accumulators:
        inputs = [*inputs, *[_buffer(slots[each], values[each]) for each in plan.accumulators]]
    for position, contribution in zip(plan.outputs, plan.pullback.function(seed, *inputs), strict=True):
        if contribution is None:
            continue
        operand, slot = values[position], slots[position]
        if type(slot) is list:
            for place, each in enumerate(slot):
                if each:
                    _accumulate(each, operand[place], contribution[place])
            continue
        is_array = type(operand) is np.ndarray
        if (rule.elementwise or rule.writes) and (is_array or type(result) is np.ndarray):
            shape, found = operand.shape if is_array else (), getattr(contribution, "shape", ())
            if rule.elementwise and shape != (whole := getattr(result, "shape", ())) and found != whole:
                contribution, found = np.broadcast_to(contribution, whole), whole
            if found != shape and (rule.writes or found == whole):
                contribution = unbroadcast(contribution, shape)
        _accumulate(slot, operand, contribution)


def _accumulate(slot: AdjointSlot, operand: Any, contribution: Any) -> None:
    if getattr(contribution, "dtype", None) is not FLOAT64 and not np.iscomplexobj(operand):
        contribution = np.real(contribution)
    if type(operand) is not np.ndarray:
        if type(contribution) is not np.float64:
            contribution = (np.float64 if type(operand) in _REALS else np.complex128)(contribution)
        slot.adjoint = contribution if slot.adjoint is None else slot.adjoint + contribution
    elif is_addressable(operand):
        buffer = _buffer(slot, operand)
        buffer += contribution
    else:
        AdjointRef(slot, operand).add(contribution, operator.call)


def record_entry(tape: TapeContext, slot: AdjointSlot, array: Any, index: Any) -> Any:
    """Read one entry of an active array."""
    result = array[index]
    own = tape.table.slots[id(result)] = AdjointSlot(result)
    tape.tape.entries.append(functools.partial(_reverse_entry, own, slot, array, index))
    return result


def _reverse_entry(own: AdjointSlot, slot: AdjointSlot, array: Any, index: Any) -> None:
    if own.adjoint is not None:
        _buffer(slot, array)[index] += own.adjoint


def in_full(entry: Any) -> Entry:
    """The entry as the general path would have recorded it."""
    if type(entry) is not functools.partial:
        return entry  # type: ignore[no-any-return]
    if entry.func is _located:
        return in_full(entry.args[0])
    if entry.func is _reverse:
        return _operation_entry(*entry.args)
    own, slot, array, index = entry.args
    subscript, kinds = operations[operator.getitem], ACTIVE_REAL * 8 + OPTION
    assert subscript and (plan := subscript.plans.get(kinds) or subscript.plan(kinds, ()))
    values = array, index, own.value
    inputs = [each.default if each.position is None else values[each.position] for each in plan.inputs]
    return _operation_entry(plan, own, inputs, values, [slot, None])


def _operation_entry(plan: Plan, own: AdjointSlot, inputs: list[Any], values: Any, slots: Slots) -> OperationEntry:
    rule, made, (*given, result) = plan.rule, plan.pullback, values
    count = len(given) - len(plan.keywords)
    args, kwargs = given[:count], dict(zip(plan.keywords, given[count:], strict=True))

    def call_with(replacements: Mapping[str, Any]) -> Any:
        positional, named = with_operands(rule, args, kwargs, replacements)
        return plan.function(*positional, **named)

    places = zip((*made.accumulators, *made.outputs), (*plan.accumulators, *plan.outputs), strict=True)
    operands = {name: _refs(slots[place], values[place]) for name, place in places if slots[place]}
    application = Application(plan.function, rule, rule.bind(args, kwargs), call_with)
    return OperationEntry(application, made, inputs, operands, AdjointRef(own, result), result, NEVER, {})


def _refs(slot: Any, value: Any) -> AdjointRefs:
    return list(map(_refs, slot, value)) if type(slot) is list else slot and AdjointRef(slot, value)
