"""Answer each `differentiated_in`.

Input: a program's activity, and the variables for what it reads from outside. Output: each `parts_at` in the program
has the paths of the varied parts of its operands, besides those that an inner derivative has given it.
"""

from collections.abc import Iterable, Iterator

from ..ir import calls, walk
from ..ir.nodes import Value, Var
from ..ir.types import ANY_KEY
from ..runtime.markers import parts_at
from ..runtime.structures import Path
from .activity import Activity, is_container
from .aliases import AliasClass


def locate_differentiated(activity: Activity, captured: Iterable[Var]) -> None:
    outside = [var for var in captured if activity.is_varied(var)]
    for op in walk.operations(activity.program.forward):
        if op.function is parts_at:
            values = *op.args[1:], *outside
            found = (path for k, value in enumerate(values) for path in _varied_paths(activity, value, (k,)))
            op.args = calls.constant(tuple(dict.fromkeys([*calls.literal(op.args[0]), *found]))), *values


def _varied_paths(activity: Activity, value: Value, path: Path) -> Iterator[Path]:
    def inside(holder: AliasClass, path: Path, around: tuple[AliasClass, ...]) -> Iterator[Path]:
        children = {key: child.find() for key, child in holder.children.items() if child.find() in activity.varied}
        if not children or ANY_KEY in children or not all(isinstance(key, int | str) for key in children):
            yield path
        else:
            for key, child in children.items():
                yield from () if child in around else inside(child, (*path, key), (*around, child))

    if isinstance(value, Var) and is_container(value) and activity.is_varied(value):
        yield from inside(activity.aliases.class_of(value), path, ())
    elif activity.is_varied(value):
        yield path
