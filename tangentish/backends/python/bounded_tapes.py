"""Charge the tapes that hold arrays to the call's allowance. Tapes of numbers are plain lists, which are faster."""

from ...ir import calls, walk
from ...ir.nodes import Form, Method, Program, variables_in
from ...runtime import bounded_tape


def bound_tapes(program: Program) -> None:
    ops = list(walk.operations(*program.blocks))
    pushes = [op for op in ops if op.function == Method("append")]
    large = {op.args[0] for op in pushes if any(map(calls.is_array, variables_in(op.args[1:])))}
    in_kernels = {var for op in ops if not op.move for var in variables_in(op.operands)}
    for op in ops:
        if op.function is Form.NAME and op.move and op.target.name == "tape" and op.target in large - in_kernels:
            if getattr(op.args[0], "items", None) == ():
                op.function, op.args, op.move, op.rule = bounded_tape, (), None, calls.EFFECTFUL
