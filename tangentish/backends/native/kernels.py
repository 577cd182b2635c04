"""Build a kernel. The input is a partition; the output is a function to compile, with its NumPy fallback.

Steps: lower to the loop IR, again while an attempt revises its assumptions; remove dead code; fuse loop nests; contract
temporaries; outline parallel nests; inline scalars; place arrays; add polls; print.
"""

import functools
from dataclasses import dataclass, field
from typing import Any

import gast
import numpy as np

from ...analysis.aliases import AliasAnalysis
from ...ir import walk
from ...ir.nodes import Block, Loop, Origin, Program, Statement, Var, tuple_of
from ...ir.types import ContainerType, is_reference
from ...optimize.dead_code import remove_dead_code
from ...syntax import trees
from ...syntax.trees import Node
from ..python.buffers import reuse_buffers
from ..python.constants import Constants, Subroutine
from ..python.faster_calls import use_faster_calls
from ..python.module import define_function
from .loops import code, layouts
from .loops import opcodes as ops
from .loops.code import Assign, Expression, Whole
from .loops.integers import Variable
from .loops.values import Handle, Stack, Uncompilable
from .lower import boundary, callbacks
from .lower.statements import Lowering
from .optimize import products, temporaries
from .optimize.aliasing import Aliasing
from .optimize.fusion import fuse
from .optimize.interchange import interchange
from .optimize.polling import add_polls
from .optimize.storage import place_arrays
from .optimize.threads import ParallelNest, parallelise
from .printing import Printer
from .unit_axes import UnitAxes, of_item


@dataclass
class ProgramInfo:
    """The results of whole-program analyses, which all kernels share."""

    aliases: AliasAnalysis
    units: UnitAxes
    tapes: dict[Var, layouts.Layout | None]  # with the layout of their entries, if that is known
    views_matter: bool  # the program depends on NumPy's memory layout, so any arrays may alias
    packed: set[Var] = field(default_factory=set)  # tapes that go from kernel to kernel without being unpacked
    own_tapes: set[Var] = field(default_factory=set)  # tapes made anew for each run of the loop that empties them


@dataclass
class Partition:
    """The statements of one kernel, by sweep, with the variables that cross its boundary."""

    forward: list[Statement]
    reverse: list[Statement]
    inputs: list[Var]
    outputs: list[Var]
    in_loop: bool

    @property
    def statements(self) -> list[Statement]:
        return self.forward + self.reverse


class Obstacle(Exception):
    """A top-level statement of a partition cannot be compiled. `origin` is where in it the cause lies."""

    def __init__(self, statement: Statement, origin: Origin, reason: str) -> None:
        self.statement, self.origin, self.reason = statement, origin, reason


class KernelBuilder:
    """Lowers a partition on construction, or raises `Obstacle`. Call `optimise` and then `subroutine`."""

    def __init__(self, partition: Partition, info: ProgramInfo) -> None:
        self.partition, self.info = partition, info
        assumptions: dict[object, object] = {}
        while True:
            self.w = Lowering(partition.statements[0].origin, assumptions, info.aliases, info.units)
            try:
                self._lower()
            except Uncompilable as cause:
                if not self.w.must_retry:
                    raise Obstacle(self.blamed, self.w.origin, str(cause)) from None
            if not self.w.must_retry:
                break
        self.body = self.w.finish()
        temporaries.remove_unused(self.body, Aliasing(self.body, self.w.flows, self.w.sources))
        unused = self.w.reshapes.keys() - {each.variable for each in code.accesses(self.body)}
        self.aliasing = Aliasing(
            self.body, [each for each in self.w.flows if each.target not in unused], self.w.sources
        )
        self.nest_count = sum(isinstance(each, code.For) for each in self.body)
        self.has_loop = any(isinstance(each, Loop) for each in walk.statements(Block(partition.statements)))

    def _lower(self) -> None:
        w, partition, aliases = self.w, self.partition, self.info.aliases
        w.tapes = set(self.info.tapes)
        w.shared = {each for var in partition.outputs for each in aliases.class_of(var).with_descendants()}
        self.parameters = []
        for var in partition.inputs:
            self.blamed = next(each for each in partition.statements if var in walk.free_variables(Block([each])))
            w.origin = Origin(_first_use(self.blamed, var).location)
            self.parameters.append(self._receive(var))
        for self.blamed in partition.statements:
            w.statement(self.blamed)
        values: list[Expression] = []
        self.fresh: set[Variable] = set()
        declarations = []
        for var in partition.outputs:
            self.blamed = next(each for each in partition.statements if var in walk.defined_by(each))
            w.origin = self.blamed.origin
            declarations.append(boundary.add_result(w, w.values[var], self._may_copy(var), values, self.fresh))
        self.result = declarations[0] if len(declarations) == 1 else tuple(declarations)
        w.origin = Origin(w.origin.location)
        w.add(Assign((), ops.RETURN(ops.one_or_tuple(values)), w.origin, ends_iteration=True))

    def _receive(self, var: Var) -> boundary.Parameter:
        w, aliases, units, hint = self.w, self.info.aliases, self.info.units, var.name or "value"
        sources: set[object] = set(aliases.class_of(var).with_descendants()) if is_reference(var.type) else set()
        if self.info.views_matter:
            sources = {"any memory"}
        if var.type == callbacks.GENERATOR:
            w.values[var] = Handle(Variable(hint, None))
            return boundary.Parameter(w.values[var].variable, np.random.Generator)
        if not isinstance(var.type, ContainerType):
            if var.type.rank == 0 and getattr(var.type, "is_array", False) is None and aliases.is_written(var):
                raise Uncompilable("a value that may be a number or an array")
            layout = boundary.with_units(boundary.layout_for(var.type, units.shape(var)), units.patterns.get(var))
            parameter, w.values[var] = boundary.receive(w, hint, layout, sources)
            return parameter
        items = aliases.class_of(var).with_descendants() - {aliases.class_of(var)}
        entry = self.info.tapes.get(var) or boundary.entry_for(var.type, any(each.last_written >= 0 for each in items))
        entry = boundary.with_units(entry, of_item(units.patterns.get(var)))
        parameter, stack = boundary.receive_list(w, hint, entry, sources)
        stack.may_pop = var in (self.info.own_tapes if self.partition.in_loop else self.info.tapes)
        w.values[var] = stack
        return parameter

    def _may_copy(self, var: Var) -> bool:
        """Whether a copy may be returned in the place of this output: no later write is seen through an alias."""
        aliases, partition = self.info.aliases, self.partition
        if not is_reference(var.type) or not aliases.changes_after(var, partition.statements[-1]):
            return True
        mine = aliases.class_of(var).with_descendants()
        others = (
            each for each in (*partition.inputs, *partition.outputs) if each is not var and is_reference(each.type)
        )
        return len(mine) == 1 and all(mine.isdisjoint(aliases.class_of(each).with_descendants()) for each in others)

    def entries(self) -> dict[Var, layouts.Layout]:
        """The layout of the entries of each list that the kernel returns."""
        stacks = ((var, self.w.values[var]) for var in self.partition.outputs)
        return {var: layouts.portable(stack.entry) for var, stack in stacks if isinstance(stack, Stack)}

    def optimise(self) -> None:
        products.accumulate_products(self.body, self.aliasing)
        fuse(self.body, self.aliasing)
        if interchange(self.body, self.aliasing):
            fuse(self.body, self.aliasing)
        temporaries.contract(self.body, self.aliasing)
        products.skip_last_products(self.body, self.aliasing)
        calls = (each.value for each in self.body if isinstance(each, Assign))
        operands = code.parts_of(*(each for each in calls if code.applies(each, *ops.PRODUCTS)))
        arrays = (each.variable for each in operands if isinstance(each, Whole))
        self.factors = list(filter(self._is_callers, arrays))
        self.parallel = parallelise(self.body, self.aliasing)
        self.aliasing.add_sites(self.body)
        bodies = self.body, *(each.body for each in self.parallel)
        self.inlined = [temporaries.inline(body, self.aliasing) for body in bodies]
        for body in bodies:
            place_arrays(body, self.aliasing, self.w.kept, self.fresh)
        self.written, self.undone = self._written_inputs()
        for body, inlined in zip(bodies, self.inlined, strict=True):
            add_polls(body, inlined)  # last: a poll never bails out, so it must not count as needing an undo

    def _written_inputs(self) -> tuple[list[Variable], list[Variable]]:
        """The variables through which the caller's memory is written, and those of them that a bailout must restore."""
        written, undone, may_fail = list[Variable](), list[Variable](), False
        for statement in reversed(self.body[:-1]):
            may_fail |= any(map(code.has_effects, code.statements_in([statement])))
            outer = [each for each in code.written_by(statement) if self._is_callers(each)]
            written += outer
            undone += outer if may_fail else []
        leaving = [each for each in (*self.fresh, *self.w.kept) if self._is_callers(each)]
        last = self.partition.statements[-1]
        if any(is_reference(var.type) and self.info.aliases.changes_after(var, last) for var in self.partition.outputs):
            written += leaving
        return written, undone

    def _is_callers(self, variable: Variable) -> bool:
        return any(not isinstance(root, Variable) for root in self.aliasing.roots[variable])

    def subroutine(self, name: str) -> Subroutine:
        partition = self.partition
        result = partition.outputs[0] if len(partition.outputs) == 1 else tuple_of(partition.outputs)
        program = Program(list(partition.inputs), Block(partition.forward), Block(partition.reverse, [result]))
        remove_dead_code(program)
        use_faster_calls(program)
        reuse_buffers(program)
        otherwise = Subroutine(f"{name}_in_numpy", functools.partial(define_function, program))
        return Subroutine(name, lambda name, constants: self._definitions(name, constants, otherwise))

    def _definitions(self, name: str, constants: Constants, otherwise: Subroutine) -> list[Node]:
        printer = Printer(self.body, self.inlined[0], self.aliasing, constants)
        for number, (each, inlined) in enumerate(zip(self.parallel, self.inlined[1:], strict=True), 1):
            define = functools.partial(self._nest_definition, each, inlined, printer)
            printer.nests[each] = constants.spell(Subroutine(f"{name}_nest_{number}", define)).id
        printer.taken.update(printer.nests.values())
        printer.packed = {self.w.values[var].variable for var in self.partition.outputs if var in self.info.packed}
        parameters = [trees.parameter("memory"), *(printer.parameter(*each) for each in self.parameters)]
        function = trees.function(name, gast.arguments(parameters, [], None, [], [], None, []), [])
        function.body = printer.block(self.body, ())
        function.returns = trees.load(f' "{printer.notation(self.result)}"')  # astor would leave out the space
        options = {
            "otherwise": otherwise,
            "writes": tuple(sorted(set(map(printer.group, self.written)))),
            "undoes": tuple(sorted(set(map(printer.group, self.undone)))),
            "multiplies": () if self.has_loop else tuple(sorted(set(map(printer.group, self.factors)))),
        }
        keywords = [gast.keyword(key, constants.spell(value)) for key, value in options.items() if value]
        function.decorator_list = [gast.Call(constants.from_module(ops.RUNTIME, "native_kernel"), [], keywords)]
        return [function]

    def _nest_definition(
        self, nest: ParallelNest, inlined: Any, outer: Printer, name: str, constants: Constants
    ) -> list[Node]:
        printer = Printer(nest.body, inlined, self.aliasing, constants)
        printer.groups = outer.groups
        function = trees.function(name, ["memory", *map(printer.name, nest.parameters)], [])
        function.body = printer.block(nest.body, ())
        function.decorator_list = [constants.from_module(ops.RUNTIME, "native_nest")]
        return [function]


def _first_use(statement: Statement, var: Var) -> Origin:
    return next(each.origin for each in walk.statements(Block([statement])) if var in walk.inputs(each))
