"""Replace `break`, `continue` and early `return` by nesting and flags, so that every block runs to its end."""

import copy
import functools
from dataclasses import dataclass

import gast

from ..syntax import trees
from ..syntax.trees import Node

RESULT, RETURNED = "<result>", "<returned>"


@dataclass(frozen=True)
class _Flags:
    """The variables of the innermost loop, or of the function outside any loop."""

    skip: str  # the rest of this iteration, or of the function
    stop: str | None = None


@functools.lru_cache(maxsize=4096)
def structured(function: Node) -> list[Node]:
    """A body that leaves its result in RESULT. A loop that can end early has `stop`, the name of its flag."""
    ending = trees.placed(gast.Return(None), function.body[-1])
    ending.is_implied = True
    return [_set(RETURNED, False, function), *_block([*function.body, ending], _Flags(RETURNED))]


def _set(name: str, value: bool, like: Node) -> Node:
    return _implied(trees.assign(trees.store(name), trees.constant(value)), like)


def _implied(node: Node, like: Node) -> Node:
    node.is_implied = True
    return trees.placed(node, like)


def _unless(flag: str, body: list[Node], like: Node) -> Node:
    return _implied(gast.If(gast.UnaryOp(gast.Not(), trees.load(flag)), body, []), like)


def _contains(block: list[Node], kinds: tuple[type, ...]) -> bool:
    """Whether a jump of one of these kinds can leave the block."""
    for statement in block:
        if isinstance(statement, kinds):
            return True
        if isinstance(statement, gast.For | gast.While):
            returns = gast.Return in kinds and _contains(statement.body, (gast.Return,))
            if returns or _contains(statement.orelse, kinds):
                return True
        elif isinstance(statement, gast.If | gast.With):
            if _contains(statement.body, kinds) or _contains(getattr(statement, "orelse", []), kinds):
                return True
    return False


_JUMPS = (gast.Break, gast.Continue, gast.Return)


def _always_leaves(block: list[Node]) -> bool:
    for statement in block:
        match statement:
            case gast.Break() | gast.Continue() | gast.Return() | gast.Raise():
                return True
            case gast.If() if _always_leaves(statement.body) and _always_leaves(statement.orelse):
                return True
            case gast.With() if _always_leaves(statement.body):
                return True
            case gast.While(test=gast.Constant(value=True)) if not _contains(statement.body, (gast.Break,)):
                return True
    return False


def _block(block: list[Node], flags: _Flags) -> list[Node]:
    done: list[Node] = []
    for position, statement in enumerate(block):
        if isinstance(statement, _JUMPS):
            return done + _jump(statement, flags)
        jumps = _contains([statement], _JUMPS)
        rest = block[position + 1 :] if jumps and not _always_leaves([statement]) else []
        statement = copy.copy(statement)
        if isinstance(statement, gast.For | gast.While):
            loop, after = _loop(statement)
            done += loop + _block(after + rest, flags)
        elif isinstance(statement, gast.If | gast.With):
            # Where only one branch goes on, the rest moves into it and no flag is needed.
            if isinstance(statement, gast.If) and _always_leaves(statement.body):
                statement.orelse, rest = statement.orelse + rest, []
            elif isinstance(statement, gast.If) and _always_leaves(statement.orelse):
                statement.body, rest = statement.body + rest, []
            statement.body = _block(statement.body, flags)
            statement.orelse = _block(getattr(statement, "orelse", []), flags)
            done += [statement, _unless(flags.skip, _block(rest, flags), statement)] if rest else [statement]
        else:
            done.append(statement)
        if jumps:
            break
    return done


def _jump(statement: Node, flags: _Flags) -> list[Node]:
    steps, raised = [], [flags.skip]
    if isinstance(statement, gast.Return) and not getattr(statement, "passes_on", False):
        steps.append(
            gast.copy_location(trees.assign(trees.store(RESULT), statement.value or trees.constant(None)), statement)
        )
        steps[0].is_implied = getattr(statement, "is_implied", False)
        raised.append(RETURNED)
    if flags.stop and not isinstance(statement, gast.Continue):
        raised.append(flags.stop)
    return steps + [_set(name, True, statement) for name in dict.fromkeys(raised)]


def _loop(loop: Node) -> tuple[list[Node], list[Node]]:
    """The loop, and the statements that finish its work: its `else`, and passing on a `return` from inside it."""
    place = f"{loop.lineno}:{loop.col_offset}"
    ends_early, returns = _contains(loop.body, (gast.Break, gast.Return)), _contains(loop.body, (gast.Return,))
    endless = _always_leaves([loop])
    flags = _Flags(f"<skip {place}>", f"<stop {place}>" if ends_early else None)
    resets = [_set(name, False, loop) for name in (flags.skip, flags.stop) if name]
    after = [_unless(flags.stop, loop.orelse, loop)] if flags.stop and loop.orelse else loop.orelse
    if returns:
        onward = trees.placed(gast.Return(None), loop)
        onward.passes_on = True
        after = [onward] if endless else [_implied(gast.If(trees.load(RETURNED), [onward], []), loop), *after]
    loop.body, loop.orelse, loop.stop = resets + _block(loop.body, flags), [], flags.stop
    return [*resets[1:], loop], after
