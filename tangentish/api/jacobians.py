"""Whole Jacobians and Hessians, dense or sparse."""

import dataclasses
import itertools
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..backends.selection import running
from ..driver.request import Request, caller, resolve, where_defined, with_defaults
from ..errors import refusal
from ..frontend import prelude
from ..frontend.context import Context
from ..frontend.transforms import Transform
from ..ir import dtypes
from ..ir.nodes import Const
from ..runtime.jacobians import ComplexInComplex, NoRoomForAxes, assemble, cut_blocks, unit_vectors
from ..runtime.markers import is_differentiated
from ..sparsity.linear_map import LinearMap
from ..taped.table import Run
from ..tuning import BATCHING_GAIN
from . import foreign, pickling, repeats
from .derivative import Arguments, Derivative, Keywords, without_warnings
from .makers import Function, checked_argnums, nestable, require_function
from .products import Derivatives, Products, unit_seeds
from .wrapper import Wrapper


@nestable
def jacobian(
    f: Function, argnums: int | Sequence[int] = 0, *, mode: str = "auto", jit: bool = False, sparse: bool = False
) -> Any:
    """The derivative of every entry of the result in every entry of the argument, of shape `output + input`.

    `mode` is "forward" to compute it by columns, "reverse" by rows, or "auto" for whichever are fewer. With `sparse`,
    each block is a `scipy.sparse.csr_array` of shape `(output.size, input.size)`.
    """
    require_function(f, "jacobian")
    if mode not in ("auto", "forward", "reverse"):
        raise refusal(caller(), f"mode is {mode!r}", 'Pass "auto", "forward" or "reverse".')
    return Jacobian(f, _Options(checked_argnums(argnums), mode, jit, sparse))


@nestable
def hessian(f: Function, argnums: int | Sequence[int] = 0, *, jit: bool = False, sparse: bool = False) -> Any:
    """The second derivatives of a function that returns a real scalar, of shape `input + input`."""
    require_function(f, "hessian")
    return jacobian(Derivative(f, Request(checked_argnums(argnums))), argnums, jit=jit, sparse=sparse)


@dataclasses.dataclass(frozen=True)
class _Options(Transform):
    argnums: int | tuple[int, ...]
    mode: str
    jit: bool
    sparse: bool

    def lower_call(self, cx: Context, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if self.sparse or isinstance(self.argnums, tuple) or self.argnums not in range(len(args)):
            raise cx.refuse("an inner Jacobian is sparse, or not in one positional argument")
        request = Request((self.argnums,), wants_pullback=True, has_sparse_seeds=True)
        (value, pullback), point = request.lower_call(cx, function, args, kwargs).items, args[self.argnums]
        are_real = all(each.type.only(float, np.floating) and not each.type.optional for each in (value, point))
        if not are_real or len(found := dtypes.promote([value.type.dtypes, point.type.dtypes])) > 1:
            raise cx.refuse("an inner Jacobian is not that of one real array in another")
        return cx.run(prelude.jacobian_by_rows, value, pullback, point, Const(np.dtype(next(iter(found)))))


class Jacobian(Wrapper):
    _transform: _Options

    def __init__(self, function: Function, options: _Options) -> None:
        super().__init__(function, options)
        argnums = options.argnums if isinstance(options.argnums, tuple) else (options.argnums,)
        self._derivatives = Derivatives(function, Request(argnums, jit=options.jit))
        self._forward, self._reverse = self._derivatives.get(True), self._derivatives.get(False)
        self._patterns: Any = None
        self._repeat: repeats.Repeat | None = None

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if (repeat := self._repeat) and not kwargs and (matrix := repeat(args)) is not None:
            return matrix
        if foreign.has_foreign_arrays(args, kwargs):
            return foreign.call_with_foreign_arrays(self, args, kwargs, self._reverse._usage)
        return self.call_within(operator.call, args, kwargs)

    def call_within(self, run: Run, args: Arguments, kwargs: Keywords) -> Any:
        inputs = self._inputs(args, kwargs)
        point = inputs if isinstance(self._transform.argnums, tuple) else inputs[0]
        try:
            if self._transform.sparse:
                if run(is_differentiated, (self._function, args, kwargs)):
                    raise refusal(caller(), "a sparse Jacobian cannot be differentiated again", "Use a dense one.")
                return self._sparse(Products(self._derivatives, args, kwargs, inputs), point)
            if run is not operator.call:
                return self._by_rows(run, args, kwargs, point)
            with running((args, kwargs), where_defined(self._function)):
                products = Products(self._derivatives, args, kwargs, inputs)
                is_forward, is_batched = self._choose(products)
                if is_batched:
                    return self._at_once(products, point, is_forward)
                if is_forward:
                    return self._by_columns(args, kwargs, inputs, point)
                return self._by_rows(run, args, kwargs, point)
        except NoRoomForAxes as error:
            raise refusal(where_defined(self._function), str(error), "Pass or return its data instead.") from None
        except ComplexInComplex as error:
            remedy = "Return the real and imaginary parts, or take them as two real arguments."
            raise refusal(where_defined(self._function), str(error), remedy) from None

    def _inputs(self, args: Arguments, kwargs: Keywords) -> Arguments:
        function, request = self._function, self._reverse._transform
        if len(request.chosen) == 1 and request.chosen[0] in range(len(args)):  # the usual case
            return (args[operator.index(request.chosen[0])],)  # type: ignore[arg-type]
        kwargs = kwargs | with_defaults(function, request, args, kwargs)
        return tuple([*args, *kwargs.values()][position] for position in resolve(function, request, args, kwargs).wrt)

    def _choose(self, products: Products) -> tuple[bool, bool]:
        """Whether to use forward mode, and whether that mode takes its seeds in batches."""
        mode = self._transform.mode
        if (mode == "reverse" or (mode == "auto" and products.was_wide)) and products.static(False, True):
            return False, True
        is_forward = mode != "reverse" and products.inputs > 0 and products.can_push
        if is_forward and mode == "auto" and products.outputs < products.inputs:
            is_close = products.inputs < BATCHING_GAIN * products.outputs
            is_forward = is_close and products.is_pushed_at_once and not products.static(False, True)
        return is_forward, products.is_pushed_at_once if is_forward else bool(products.static(False, True))

    def _shown(self, args: Arguments, kwargs: Keywords) -> Derivative:
        """The derivative that runs for these arguments, or else the latest."""
        if not args and not kwargs:
            return self._derivatives.latest or (self._reverse if self._transform.mode == "reverse" else self._forward)
        is_forward, is_batched = self._choose(Products(self._derivatives, args, kwargs, self._inputs(args, kwargs)))
        return self._derivatives.get(is_forward, is_batched, not (is_forward and is_batched))

    def _at_once(self, products: Products, point: Any, is_forward: bool) -> Any:
        if is_forward:
            matrix = products.push(unit_seeds(products.inputs), products.inputs).T
        elif count := products.current_outputs(is_forward=False):
            matrix = products.pull(unit_seeds(count), count)
        else:
            matrix = np.zeros((0, products.inputs))
        self._repeat = repeats.of_dense(products, is_forward) if type(point) is np.ndarray else None
        return cut_blocks(products.value, point, matrix)

    def _by_columns(self, args: Arguments, kwargs: Keywords, inputs: Arguments, point: Any) -> Any:
        self._derivatives.latest, quietly = self._forward, without_warnings()
        runs = (quietly(self._forward)(*args, seed, **kwargs) for seed in unit_vectors(inputs))
        value, first = next(runs)
        return assemble(value, point, itertools.chain([first], (column for _, column in runs)), is_by_rows=False)

    def _by_rows(self, run: Run, args: Arguments, kwargs: Keywords, point: Any) -> Any:
        self._derivatives.latest = self._reverse
        value, pullback = run(self._reverse, *args, **kwargs)
        return assemble(value, point, map(pullback, unit_vectors(value)), is_by_rows=True, run=run)

    def _sparse(self, products: Products, point: Any) -> Any:
        if not self._patterns:
            from ..sparsity.compression import Patterns  # here, since SciPy is optional

            is_hessian = getattr(self._function, "_transform", None) == Request(self._transform.argnums)
            self._patterns = Patterns(is_symmetric=is_hessian)
        mode = self._transform.mode
        right = products.push if mode != "reverse" and products.can_push else None
        left = products.pull if mode != "forward" or not right else None
        if right and self._patterns.is_symmetric:
            left = right

        def linear_map(shape: tuple[int, int] | None) -> LinearMap:
            return LinearMap(shape or (products.current_outputs(bool(right)), products.inputs), right, left)

        matrix = self._patterns.matrix(products.key, products.structure if right else None, linear_map)
        known = self._patterns.known.get(products.key) if right and type(point) is np.ndarray else None
        self._repeat = known and repeats.of_sparse(products, known)
        return cut_blocks(products.value, point, matrix)

    def __reduce__(self) -> str | tuple[Any, ...]:
        return pickling.reduce(self, (restore, (self._function, *dataclasses.astuple(self._transform))))


def restore(function: Any, argnums: Any, mode: str, jit: bool, sparse: bool = False) -> Jacobian:
    """Rebuild a pickled Jacobian. Its module and its parameters must not change."""
    return Jacobian(function, _Options(argnums, mode, jit, sparse))
