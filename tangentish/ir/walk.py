"""Visit and rewrite statements."""

import collections
from collections.abc import Callable, Iterable, Iterator, Mapping

from .nodes import Aggregate, Block, If, Loop, Op, Program, Region, Statement, Value, Var, With, variables_in
from .types import Opaque, is_reference


def blocks_of(statement: Statement) -> tuple[Block, ...]:
    if isinstance(statement, If):
        return statement.then, statement.orelse
    return (statement.body,) if isinstance(statement, Loop | Region) else ()


def statements(*blocks: Block) -> Iterator[Statement]:
    """Every statement in order, each before those nested in it."""
    for block in blocks:
        for statement in block.statements:
            yield statement
            if not isinstance(statement, Op):
                yield from statements(*blocks_of(statement))


def operations(*blocks: Block) -> Iterator[Op]:
    return (statement for statement in statements(*blocks) if isinstance(statement, Op))


def all_blocks(*blocks: Block) -> list[Block]:
    return [*blocks, *(inner for statement in statements(*blocks) for inner in blocks_of(statement))]


def scopes(*blocks: Block) -> list[Block]:
    """All blocks but the bodies of regions."""
    compound = (each for each in statements(*blocks) if not isinstance(each, Region))
    return [*blocks, *(inner for statement in compound for inner in blocks_of(statement))]


def in_scope(sequence: Iterable[Statement]) -> Iterator[Statement]:
    """The statements with the bodies of their regions, but not those of their branches and loops."""
    for statement in sequence:
        yield statement
        if isinstance(statement, Region):
            yield from in_scope(statement.body.statements)


def defined_by(*sequence: Statement) -> list[Var]:
    """The variables that the statements leave for those that follow."""
    return [var for statement in in_scope(sequence) for var in statement.targets]


def consuming_loops(block: Block) -> list[Loop]:
    """The loops that may exhaust an iterator from outside the block, and so cannot be run twice."""

    def is_object(value: Value | None) -> bool:
        return isinstance(value, Var) and isinstance(value.type, Opaque) and is_reference(value.type)

    makers = (op for op in operations(block) if not op.move and not any(map(is_object, op.operands)))
    made = {var for op in makers for var in op.targets}
    loops = (each for each in statements(block) if isinstance(each, Loop))
    return [each for each in loops if is_object(each.iterable) and each.iterable not in made]


def definitions(*blocks: Block) -> dict[Value, Op]:
    return {target: op for op in operations(*blocks) for target in op.targets}


def inputs(statement: Statement) -> Iterator[Var]:
    """The variables that a statement itself reads: if it has blocks, those at its entry and at their ends."""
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


def joins(statement: Statement) -> Iterator[tuple[Var, Value]]:
    """Each variable that a branch or a loop defines by choosing among values, with each of those values."""
    if isinstance(statement, If):
        for block in blocks_of(statement):
            yield from zip(statement.targets, block.results, strict=True)
    elif isinstance(statement, Loop):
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
    elif isinstance(statement, With):
        statement.manager = replace(statement.manager)
    elif isinstance(statement, Loop):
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
    """The scope in which each variable of the forward sweep is defined."""
    found = dict.fromkeys(program.parameters, program.forward)
    for block in scopes(program.forward):
        for statement in in_scope(block.statements):
            found.update(dict.fromkeys(statement.targets, block))
            if isinstance(statement, Loop):
                found.update(dict.fromkeys(statement.bound, statement.body))
    return found


def replace(block: Block, replacements: Mapping[Statement, list[Statement]]) -> None:
    """Put sequences in the place of statements, at any depth. A sequence may hold the statement that it replaces."""

    def replaced(statement: Statement) -> list[Statement]:
        sequence = replacements.get(statement, [statement])
        return [new for each in sequence for new in ([each] if each is statement else replaced(each))]

    for inner in all_blocks(block) if replacements else ():
        inner.statements = [new for each in inner.statements for new in replaced(each)]


def use_counts(*blocks: Block) -> collections.Counter[Var]:
    """How often each variable is an input of a statement."""
    return collections.Counter(var for each in statements(*blocks) for var in inputs(each))
