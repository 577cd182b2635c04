"""`source` and `explain`: a derivative's generated code, and the reasons why it runs slowly."""

import functools
from typing import Any

import gast

from ..backends import native
from ..backends.python.printer import comment, to_source
from ..driver.cache import Specialisation
from ..driver.request import caller, where_defined
from ..errors import NotStatic, Unsupported, refusal
from ..objects import callables
from ..syntax import trees
from ..taped.instrument import instrument
from .annotations import as_annotated
from .derivative import Derivative, HessianProduct
from .foreign import call_with_foreign_arrays, has_foreign_arrays
from .highlighting import Source
from .jacobians import Jacobian
from .mapping import Mapped
from .seeds import vector_last
from .tangents import BudgetedProduct


def source(df: Any, /, *example_args: Any, **example_kwargs: Any) -> str:
    """The generated module that runs for these arguments.

    Without arguments it describes the latest call. Before any call it goes by annotations, or assumes float arrays.
    """
    if has_foreign_arrays(example_args, example_kwargs):
        return call_with_foreign_arrays(functools.partial(source, df), example_args, example_kwargs)  # type: ignore[no-any-return]
    variant, obstacle = _inspected(df, example_args, example_kwargs)
    return Source(variant.module.text if variant.module and not obstacle else _taped_source(df, obstacle))


def explain(df: Any, /, *example_args: Any, **example_kwargs: Any) -> list[str]:
    """Notes, each with a file and line, on whatever makes the derivative slower than it might be."""
    if has_foreign_arrays(example_args, example_kwargs):
        return call_with_foreign_arrays(functools.partial(explain, df), example_args, example_kwargs)  # type: ignore[no-any-return]
    variant, obstacle = _inspected(df, example_args, example_kwargs)
    if obstacle:
        return [f"{obstacle.location}: runs in the taped form: {obstacle.reason}"]
    given_up = native.given_up(variant.function, variant.module) if variant.module else ()
    return list(map(str, [*variant.notes, *given_up]))


def _inspected(df: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Specialisation, NotStatic | None]:
    if isinstance(df, Jacobian):
        df = df._shown(args, kwargs)
    elif isinstance(df, BudgetedProduct):
        df = df._gradient
    elif isinstance(df, Mapped):
        df, args = df._compiled, df._example(args) if args else ()
    elif not isinstance(df, Derivative):
        raise refusal(caller(), f"{df!r} is not a derivative", "Pass what grad, jacobian or the like returned.")
    elif df._transform.is_forward:
        if isinstance(df, HessianProduct) and "v" in kwargs:
            args, kwargs = vector_last(df._function, df._transform, args, kwargs)
        args = args[:-1]
    if args or kwargs:
        variant, inputs, _ = df._select(args, kwargs)
        is_static = inputs is not None
    else:
        variant, is_static = df._latest or (as_annotated(df), True)
    if not is_static and not variant.obstacle:
        return variant, NotStatic(
            "it writes into an array that shares memory with another input", variant.call.location
        )
    return variant, variant.obstacle


def _taped_source(df: Derivative, obstacle: NotStatic | None) -> str:
    function = callables.underlying_function(df._function)
    if not function:
        raise refusal(
            caller(), f"{df._function!r} is not written in Python", "Wrap the call in a function of your own."
        )
    try:
        instrumented = instrument(function)
    except Unsupported as problem:
        raise problem.at(where_defined(function)) from None
    tree = trees.clone(instrumented.tree)
    tree.name = tree.name.strip("<>").replace("lambda", "f")
    tree.args.defaults, tree.args.kw_defaults = [], [None] * len(tree.args.kwonlyargs)  # the original supplies them
    for name in (*tree.args.posonlyargs, *tree.args.args, *tree.args.kwonlyargs, tree.args.vararg, tree.args.kwarg):
        if name:
            name.annotation = None
    notes = [
        "The taped form: each operation runs through the tape, which records its adjoint.",
        *f"Reason: {obstacle}".splitlines(),
    ]
    outer = trees.function(f"{tree.name}_on", [instrumented.tape_name, *function.__code__.co_freevars], [tree])
    outer.body.append(gast.Return(trees.load(tree.name)))
    return to_source([*map(comment, notes), outer])
