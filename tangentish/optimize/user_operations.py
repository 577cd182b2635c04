"""Inline the source of each pure operation that has a user's rule, once that rule has done its work."""

from ..errors import NotStatic
from ..frontend.context import Facts
from ..frontend.entry import Entry
from ..frontend.lowering import Lowering, until_stable
from ..frontend.user_operations import PureBody, pure_body
from ..ir import calls, walk
from ..ir.nodes import Form, Op, Program, Statement


def inline_user_operations(program: Program, entry: Entry) -> None:
    """Inline them. The program must not be differentiated again, since that would bypass the rules."""
    for sweep in program.blocks:
        bodies: dict[Statement, list[Statement]] = {}
        for op in walk.operations(sweep):
            if op.rule and op.rule.pure and not op.rule.trusted and (body := _body_of(op, entry)):
                if set(walk.free_variables(body.block)) <= {*program.parameters, *walk.inputs(op)}:
                    result = Op(Form.NAME, (body.result,), op.origin, targets=op.targets, rule=calls.MAY_ALIAS)
                    bodies[op] = [*body.block.statements, result]
        walk.replace(sweep, bodies)


def _body_of(op: Op, entry: Entry) -> PureBody | None:
    facts = Facts()

    def attempt() -> list[PureBody | None]:
        cx = Lowering(op.origin, facts, entry.captures, entry.order, differentiates=False)
        return [pure_body(cx, op.function, op.args, op.kwargs)]

    try:
        return until_stable(lambda: facts.progress.changes, attempt)[0] if len(op.targets) == 1 else None
    except NotStatic:
        return None
