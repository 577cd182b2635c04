"""Compute a result into the memory of a dead temporary. For large arrays, fresh memory costs more than arithmetic."""

import collections

from ..analysis.memory import Memory
from ..ir import calls, dtypes, walk
from ..ir.nodes import Op, Program, Value, Var, variables_in


def reuse_buffers(program: Program) -> None:
    """Only outside loops, and only between values that have names anyway: NumPy itself reuses nested temporaries."""
    memory = Memory(program)
    members = collections.Counter(
        memory.family(var) for var in memory.position if isinstance(var, Var) and calls.numeric(var)
    )
    uses: collections.Counter[Var] = collections.Counter()
    last_user: dict[Var, object] = {}
    for statement in walk.statements(*program.blocks):
        uses.update(walk.inputs(statement))
        last_user.update(dict.fromkeys(walk.inputs(statement), statement))
    for block in program.blocks:
        for statement in block.statements:  # a region reads its results after everything in it
            last_user.update(dict.fromkeys(walk.inputs(statement) if not isinstance(statement, Op) else ()))
        uses.update(2 * list(variables_in(block.results)))
        last_user.update(dict.fromkeys(variables_in(block.results)))

    fresh: set[Var] = set()
    for block in program.blocks:
        fresh = set() if program.cotangent else fresh  # a pullback may run again
        for op in block.statements:
            if not isinstance(op, Op) or not op.rule or not op.rule.is_built_in or len(op.targets) != 1:
                continue
            target, ufunc = op.target, dtypes.as_ufunc(op.function)

            def is_like_result(value: Value) -> bool:
                return calls.is_array(value) and value.type == target.type and value.shape == target.shape  # noqa: B023

            if (
                ufunc
                and not op.kwargs
                and op.is_pure
                and len(op.args) == ufunc.nin
                and (target.is_named or uses[target] > 1)
            ):
                like = [var for var in variables_in(op.args) if is_like_result(var) and var in fresh]
                nested = any(uses[var] == 1 and not var.is_named for var in like)
                dead = [var for var in like if last_user[var] is op]
                # The result takes the buffer's layout, which only a write through a reshaped view could tell.
                if (
                    dead
                    and not nested
                    and len(target.type.dtypes) == 1
                    and not (block is program.forward and memory.is_written(target))
                ):
                    op.function, op.kwargs, op.written = ufunc, {"out": dead[0]}, ("out",)
            is_arithmetic = ufunc or op.rule.multilinear
            if (
                is_arithmetic
                and members[memory.family(target)] == 1
                and not memory.family(target).is_held
                and not memory.family(target).is_external
            ):
                fresh.add(target)
