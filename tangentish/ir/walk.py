"""Visit and rewrite statements."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from .nodes import Aggregate, Block, If, Loop, Op, Program, Statement, Value, Var, variables_in
from .types import Opaque, is_reference


def blocks_of(statement: Statement) -> tuple[Block, ...]:
    if isinstance(statement, If):
        return statement.then, statement.orelse
    return (statement.body,) if isinstance(statement, Loop) else ()


def statements(*blocks: Block) -> Iterator[Statement]:
    """Every statement in order, each region before what is in it."""
    for block in blocks:
        for statement in block.statements:
            yield statement
            if not isinstance(statement, Op):
                yield from statements(*blocks_of(statement))


def operations(*blocks: Block) -> Iterator[Op]:
    return (statement for statement in statements(*blocks) if isinstance(statement, Op))


def all_blocks(*blocks: Block) -> list[Block]:
    return [*blocks, *(inner for statement in statements(*blocks) for inner in blocks_of(statement))]


def spending_loops(block: Block) -> list[Loop]:
    """Those that may use up an iterator which the block did not make, and so would not run the same way again."""

    def is_object(value: Value | None) -> bool:
        return isinstance(value, Var) and isinstance(value.type, Opaque) and is_reference(value.type)

    makers = (op for op in operations(block) if not op.move and not any(map(is_object, op.operands)))
    made = {var for op in makers for var in op.targets}
    loops = (each for each in statements(block) if isinstance(each, Loop))
    return [each for each in loops if is_object(each.iterable) and each.iterable not in made]


def definitions(*blocks: Block) -> dict[Value, Op]:
    return {target: op for op in operations(*blocks) for target in op.targets}


def inputs(statement: Statement) -> Iterator[Var]:
    """The variables that a statement itself reads: for a region, those at its entry and at the ends of its blocks."""
    yield from variables_in(statement.operands)
    if not isinstance(statement, Op):
        yield from variables_in(result for block in blocks_of(statement) for result in block.results)
    if isinstance(statement, Loop):
        yield from variables_in((statement.stop, statement.test))


def bound_by(statement: Statement) -> Iterable[Var]:
    return (*statement.targets, *statement.bound) if isinstance(statement, Loop) else statement.targets


def free_variables(block: Block) -> list[Var]:
    """What the block reads and does not define, in order of first use."""
    every = list(statements(block))
    defined = {var for statement in every for var in bound_by(statement)}
    read = [*(var for statement in every for var in inputs(statement)), *variables_in(block.results)]
    return [var for var in dict.fromkeys(read) if var not in defined]


def joins(statement: If | Loop) -> Iterator[tuple[Var, Value]]:
    """Each variable that a region defines by choosing among values, with each of those values."""
    if isinstance(statement, If):
        for block in blocks_of(statement):
            yield from zip(statement.targets, block.results, strict=True)
    else:
        for chosen in (statement.params, statement.targets):
            for values in (statement.inits, statement.body.results):
                yield from zip(chosen, values, strict=True)


def replacer(mapping: Mapping[Var, Value]) -> Callable[[Value], Value]:
    def replace(value: Value) -> Value:
        if isinstance(value, Aggregate):
            return value.map(replace)
        return mapping.get(value, value) if isinstance(value, Var) else value

    return replace


def substitute_inputs(statement: Statement, mapping: Mapping[Var, Value]) -> None:
    replace = replacer(mapping)
    if isinstance(statement, Op):
        statement.args = tuple(map(replace, statement.args))
        statement.kwargs = {name: replace(value) for name, value in statement.kwargs.items()}
    elif isinstance(statement, If):
        statement.test = replace(statement.test)
    else:
        statement.inits = list(map(replace, statement.inits))
        statement.iterable = statement.iterable and replace(statement.iterable)
        statement.stop = statement.stop and replace(statement.stop)
    for block in blocks_of(statement):
        block.results = list(map(replace, block.results))


def substitute(block: Block, mapping: Mapping[Var, Value]) -> None:
    if mapping:
        for statement in statements(block):
            substitute_inputs(statement, mapping)
        block.results = list(map(replacer(mapping), block.results))


def homes(program: Program) -> dict[Var, Block]:
    """The block in which each variable of the forward sweep is defined."""
    found = dict.fromkeys(program.parameters, program.forward)
    for block in all_blocks(program.forward):
        for statement in block.statements:
            found.update(dict.fromkeys(statement.targets, block))
            if isinstance(statement, Loop):
                found.update(dict.fromkeys(statement.bound, statement.body))
    return found
