"""Hand a kernel the transpose of a matrix that is stored by columns, so that BLAS can read it where it is."""

import collections
import operator
from collections.abc import Iterable

import numpy as np

from ....ir import calls, walk
from ....ir.nodes import Attribute, Method, Op, Program, Statement, Var
from ....templates.registry import rule_for

_PRODUCTS = operator.matmul, np.matmul, np.dot, Method("dot")
_TRANSPOSES = np.transpose, Attribute("T"), Attribute("mT")


def transpose_factors(program: Program, matrices: Iterable[Var]) -> list[Statement]:
    """Have each matrix that is only multiplied read as `matrix.T.T`. Returns the first transposes, for NumPy to run.

    A loop nest would step through such a view against its order, so any other matrix is copied.
    """
    users = collections.defaultdict[Var, list[Statement]](list)
    for statement in walk.statements(*program.blocks):
        for var in walk.inputs(statement):
            users[var].append(statement)

    def is_only_multiplied(var: Var) -> bool:
        return all(
            isinstance(op, Op)
            and (
                op.function in _PRODUCTS
                or calls.is_measure(op)
                or (op.function in _TRANSPOSES and is_only_multiplied(op.target))
            )
            for op in users[var]
        )

    firsts: list[Statement] = []
    for matrix in [each for each in matrices if users[each] and is_only_multiplied(each)]:
        stored, view, origin = matrix.clone(), matrix.clone(), users[matrix][0].origin
        stored.name, stored.shape = f"{matrix.name}_T", matrix.shape[::-1]  # type: ignore[index]
        for block in program.blocks:
            walk.substitute(block, {matrix: view})
        pairs = (matrix, stored), (stored, view)
        both = [Op(np.transpose, (one,), origin, targets=(other,), rule=rule_for(np.transpose)) for one, other in pairs]
        program.forward.statements[:0] = both
        firsts.append(both[0])
    return firsts
