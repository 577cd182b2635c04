"""Find whether the pattern of a Jacobian can depend on floats.

Input: a lowered program without effects. Output: true if its pattern follows from its shapes and integer inputs.
That holds if no float is turned into a condition or an index, and no operation picks among entries by their values.
"""

import numpy as np

from ..ir import calls, walk
from ..ir.nodes import Form, Op, Program, Value, variables_in
from ..ir.types import Numeric, may_carry
from ..objects.callables import package_of
from ..runtime import copy_with_strides

# These take nothing from the entries of a float operand, or hand them on as they are.
_INERT = (Form.NAME, Form.UNPACK, Form.RAISE, copy_with_strides, np.zeros_like, np.ones_like, np.empty_like)


def has_fixed_pattern(program: Program) -> bool:
    if not all(isinstance(var.type, Numeric) for var in program.parameters):
        return False
    tests = (getattr(each, "test", None) for each in walk.statements(*program.blocks))
    return not any(map(_has_floats, variables_in(tests))) and all(map(_is_rigid, walk.operations(*program.blocks)))


def _has_floats(value: Value) -> bool:
    return may_carry(value.type)


def _is_rigid(op: Op) -> bool:
    """Whether it is always the same entries of the operands that each entry of its result depends on."""
    if op.move or op.function in _INERT or calls.is_measure(op) or not any(map(_has_floats, variables_in(op.operands))):
        return True
    rule, are_floats = op.rule, all(var.type.only(float, complex, np.inexact) for var in op.targets)
    if not rule or not rule.trusted or rule.kink or not are_floats:
        return False
    if package_of(op.function) == "scipy":  # its filters skip the weights that are zero
        return rule.elementwise and not rule.discards
    return bool(rule.linear or rule.multilinear or rule.view or (rule.elementwise and not rule.discards))
