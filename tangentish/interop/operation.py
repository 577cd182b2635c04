"""One call of a function as frameworks see it: a flat list of arrays in, and a flat list out."""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..api.derivative import Derivative
from ..driver.request import Request, where_defined
from ..errors import refusal
from ..objects.arrays import ARRAY
from ..runtime.structures import Path, leaves, leaves_by_path, map_leaves

Arrays = Sequence[Any]
Wanted = tuple[int, ...]  # the positions of the differentiated arrays


@dataclass(frozen=True)
class Spec:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]


class Placeholder(int):
    """Stands in a structure for the array at this position in the flat list."""


def flatten(value: Any, is_taken: Callable[[Any], object]) -> tuple[Any, list[Any]]:
    """The value's skeleton, with a placeholder for each leaf that is taken, and the list of those leaves."""
    taken: list[Any] = []

    def take(leaf: Any) -> Any:
        if not is_taken(leaf):
            return leaf
        taken.append(leaf)
        return Placeholder(len(taken) - 1)

    return map_leaves(take, value), taken


def unflatten(skeleton: Any, arrays: Arrays) -> Any:
    return map_leaves(lambda leaf: arrays[leaf] if isinstance(leaf, Placeholder) else leaf, skeleton)


class Operation:
    """One call. `arguments` has every argument by position or keyword, and `skeletons` has those that hold arrays."""

    def __init__(self, function: Any, arguments: dict[int | str, Any], skeletons: dict[int | str, Any]) -> None:
        self.function, self.arguments, self.skeletons = function, arguments, skeletons
        self.input_paths = {
            int(leaf): path for path, leaf in leaves_by_path(skeletons) if isinstance(leaf, Placeholder)
        }
        self.location = where_defined(function)
        self.result: Any = None  # the skeleton of the result
        self.specs: list[Spec] | None = None  # of the outputs, from the first run on
        self.recorded: tuple[Wanted, Callable[[Any], Any]] | None = None

    @staticmethod
    def of_call(
        function: Any, args: Sequence[Any], kwargs: dict[str, Any], is_taken: Callable[[Any], object]
    ) -> tuple["Operation", list[Any]]:
        given: dict[Any, Any] = {**dict(enumerate(args)), **kwargs}
        skeletons, arrays = flatten(
            {k: each for k, each in given.items() if any(map(is_taken, leaves(each)))}, is_taken
        )
        return Operation(function, given | skeletons, skeletons), arrays

    def run(self, arrays: Arrays) -> list[Any]:
        return self.outputs(self.call(self.function, arrays), arrays)

    def start(self, arrays: Arrays, wanted: Wanted) -> list[Any]:
        """Run for the framework's forward pass, recording if any derivative is wanted."""
        return self.record(arrays, wanted) if wanted else self.run(arrays)

    def record(self, arrays: Arrays, wanted: Wanted) -> list[Any]:
        """Run it, and keep what its derivative will need."""
        value, pullback = self.call(self.derivative(wanted), arrays)
        self.recorded = wanted, pullback
        return self.outputs(value, arrays)

    def wanted(self, flags: Iterable[bool]) -> Wanted:
        return tuple(k for k, flag in enumerate(flags) if flag and k in self.input_paths)

    def fresh(self) -> Self:
        """The same operation, for other arrays of the same shapes."""
        other = copy.copy(self)
        other.recorded = None
        return other

    def chosen(self, wanted: Wanted) -> list[int | str]:
        """The arguments that hold the wanted arrays, the positional ones first."""
        holding = {self.input_paths[each][0] for each in wanted}
        return [key for key in self.arguments if key in holding]

    def output_paths(self) -> list[Path]:
        return [path for path, leaf in leaves_by_path(self.result) if isinstance(leaf, Placeholder)]

    def derivative(self, wanted: Wanted) -> Derivative:
        chosen = self.chosen(wanted)
        positions, names = (k for k in chosen if isinstance(k, int)), (k for k in chosen if isinstance(k, str))
        # A result that goes unused has a cotangent of zeros, which must cancel its poles.
        request = Request(tuple(positions), tuple(names), wants_pullback=True, has_sparse_seeds=True)
        return Derivative(self.function, request)

    def call(self, function: Any, arrays: Arrays) -> Any:
        own = [each.copy(order="K") if isinstance(each, ARRAY) else each for each in arrays]  # it may write into them
        arguments = self.arguments | unflatten(self.skeletons, own)
        args = [value for key, value in arguments.items() if isinstance(key, int)]
        return function(*args, **{key: value for key, value in arguments.items() if isinstance(key, str)})

    def outputs(self, value: Any, arrays: Arrays) -> list[Any]:
        result, found = flatten(value, lambda leaf: not isinstance(leaf, str | None))
        outputs = [self._output(each, arrays) for each in found]
        if self.specs is None:
            self.result, self.specs = result, [Spec(each.shape, each.dtype) for each in outputs]
        is_alike = list(leaves_by_path(result)) == list(leaves_by_path(self.result))
        if not is_alike or not all(map(_fits, outputs, self.specs)):
            got, expected = (", ".join(f"{k.dtype}{list(k.shape)}" for k in each) for each in (outputs, self.specs))
            raise refusal(
                self.location,
                f"the form of the result depends on the arguments' values: it has ({got}), and had ({expected})",
                "Make its structure, shapes and dtypes depend only on those of the arguments.",
            )
        return [each.astype(spec.dtype, order="C") for each, spec in zip(outputs, self.specs, strict=True)]

    def _output(self, leaf: Any, arrays: Arrays) -> Any:
        """Convert a result to an array no wider than the arguments, so that a float32 network stays in float32."""
        output = leaf if isinstance(leaf, ARRAY) or not np.isscalar(leaf) else np.asarray(leaf)
        if not isinstance(output, ARRAY) or output.dtype.kind not in "fciub":
            raise refusal(
                self.location,
                f"the function returns a {type(leaf).__name__} that is not made of numbers",
                "Return numbers and arrays, alone or in tuples, lists, dicts, named tuples and dataclasses.",
            )
        reals = [np.finfo(each.dtype).dtype for each in arrays if each.dtype.kind in "fc"]
        if not reals or output.dtype.kind not in "fc":
            return output
        widest = np.result_type(*reals, *([np.complex64] if output.dtype.kind == "c" else []))
        return output.astype(widest) if widest.itemsize < output.dtype.itemsize else output

    def check_repeat(self, outputs: Arrays, earlier: Arrays) -> None:
        """Refuse a second run whose outputs differ from the first's, since it is not of the same function."""
        if not all(map(_agrees, outputs, earlier)):
            raise refusal(
                self.location,
                "the function had to run again for this derivative, and gave another result",
                "Make it depend on its arguments alone: pass in its random numbers, or their seed, and its state.",
            )


def _fits(output: Any, spec: Spec) -> bool:
    return output.shape == spec.shape and np.can_cast(output.dtype, spec.dtype, "same_kind")


def _agrees(output: Any, earlier: Any) -> bool:
    """Compare to within rounding, since two forms of a derivative may order their arithmetic differently."""
    if earlier.dtype.kind not in "fc":
        return bool((output == earlier).all())
    tolerance = np.finfo(earlier.dtype).eps ** (2 / 3)
    with np.errstate(invalid="ignore"):
        scale = float(np.where(np.isfinite(earlier), abs(earlier), 0).max()) if earlier.size else 0.0
        return bool(np.allclose(output, earlier, 0.0, 8 * tolerance * scale, equal_nan=True))
