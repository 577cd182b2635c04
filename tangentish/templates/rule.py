"""One operation's rule: its template, and what was declared about the operation."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import gast

from ..errors import Unsupported
from ..syntax import source, trees
from ..syntax.trees import Node

DType: TypeAlias = Literal["same", "float", "real", "complex"] | type | None
Rank: TypeAlias = int | Callable[..., int] | None

UFUNC_OPTIONS = ("out", "where", "dtype", "casting", "order", "subok")


def derivative_of(node: Node) -> str | None:
    """The `x` of `d[x]`."""
    match node:
        case gast.Subscript(value=gast.Name(id="d") | gast.Attribute(attr="d"), slice=gast.Name(id=name)):
            return str(name)
    return None


def changed_since(name: str) -> Unsupported:
    cause = f"the template of this operation reads {name}, which is changed afterwards"
    return Unsupported(cause, f"Pass {name} to the operation as an argument.")


@dataclass(frozen=True, eq=False)
class Rule:
    """The fields are the keywords of `adjoint`, which docs/writing-rules.md describes."""

    template: Any = None  # a Python function: the adjoint, a composition or, if there is nothing else, the tangent
    tangent: Any = None
    # What the derivative is like.
    elementwise: bool = False
    holomorphic: bool = True
    reduction: bool = False
    stacks: bool = False
    linear: bool = False
    multilinear: bool = False
    discards: bool = False
    overflows: bool = False
    poles: bool = False
    pole: Any = None
    promotes: bool = True
    kink: Any = None
    constant: bool = False
    composite: bool = False
    dynamic: bool = False
    around: Any = None
    unsearched: bool = False
    # What the operation does to memory.
    view: Literal["always", "sometimes", "overlapping"] | None = None
    writes: str | None = None
    effects: bool = False
    pure: bool = False
    reads_layout: bool = False
    ignores_out: bool = False
    # What the operation returns.
    dtype: DType | tuple[DType, ...] = None
    rank: Rank | tuple[Rank, ...] = None
    shape: str | tuple[str | None, ...] | None = None
    results: int | tuple[str, ...] | None = None
    # How far the engine may rely on the rule.
    trusted: bool = False  # its templates and declarations have been tested, so nothing is checked
    numpy_like: bool = False  # the operation takes its operands and options as NumPy's functions do
    takes_iterables: bool = False  # an operand may be an iterator, which a second call would find empty
    packaged: bool = False  # importing its package registers it, so no pickle need carry it
    trusted_tangent: bool = False  # not a keyword: the value of `trusted` that `tangent` was given
    fallback: "Rule | None" = None  # not a keyword: a dynamic rule, for the calls that this one cannot take

    @property
    def has_formula(self) -> bool:
        return not (self.constant or self.composite)

    @property
    def may_be_infinite(self) -> bool:
        return self.overflows or self.poles or bool(self.pole)

    @property
    def has_adjoint(self) -> bool:
        return self.template is not self.tangent

    @property
    def is_general(self) -> bool:
        """Whether nothing is declared about which operand entries each result entry depends on."""
        return not (self.elementwise or self.reduction or self.linear or self.multilinear)

    @property
    def converts(self) -> bool:
        """Whether the operation is linear and takes a `dtype`, so that an integer dtype rounds its result."""
        return self.linear and "dtype" in self.signature.parameters

    @property
    def is_checked(self) -> bool:
        """Whether each call is checked for writes and views that the rule does not declare."""
        return not (self.trusted or self.pure or self.composite or self.writes or self.view)

    @property
    def runs_once(self) -> bool:
        """Whether a call may not be dropped, merged or repeated. Linear operations are repeated on tangents."""
        return self.effects or (self.is_checked and not (self.linear or self.multilinear))

    @functools.cached_property
    def as_pure(self) -> "Rule":
        return self if self.pure else replace(self, pure=True)

    @functools.cached_property
    def has_users_formula(self) -> bool:
        return self.has_formula and not self.trusted

    @functools.cached_property
    def pole_inputs(self) -> tuple[str, ...]:
        return tuple(inspect.signature(self.pole).parameters)

    def pole_arguments(self, named: Mapping[str, Any], result: Any) -> list[Any]:
        return [result if name == "result" else named[name] for name in self.pole_inputs]

    @property
    def pole_operands(self) -> tuple[str, ...]:
        """Those in which the slope may be infinite: the first that `pole=` takes, unless that is the result."""
        return self.pole_inputs[:1] if self.pole and self.pole_inputs[0] != "result" else self.differentiable_operands

    @functools.cached_property
    def has_poles_by_entry(self) -> bool:
        """Whether the entries with an infinite slope can be found. A user's elementwise rule need not declare any."""
        is_steep = self.poles or not (self.trusted or self.linear or self.overflows)
        return not (self.writes or self.accumulators) and bool(self.pole or (self.elementwise and is_steep))

    @functools.cached_property
    def may_be_repeated(self) -> bool:
        """Whether the engine may call the operation beside its composition, to learn the results' memory layout."""
        return self.composite and self.numpy_like and not (self.takes_iterables or self.effects or self.writes)

    @functools.cached_property
    def tree(self) -> Node:
        assert self.template
        return source.definition(self.template)

    @functools.cached_property
    def result(self) -> str:
        """The template's name for what the operation returns."""
        return trees.parameter_names(self.tree.args)[0]

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        """The parameters of the operation itself."""
        assert self.template
        parameters = list(inspect.signature(self.template).parameters.values())
        return inspect.Signature(parameters[self.has_formula :])

    @functools.cached_property
    def operands(self) -> tuple[str, ...]:
        """The parameters that a derivative flows to."""
        named = {derivative_of(node) for node in gast.walk(self.tree)} if self.has_formula else set()
        return tuple(name for name in self.signature.parameters if name in named)

    @functools.cached_property
    def stores(self) -> tuple[Node, ...]:
        return tuple(node for node in gast.walk(self.tree) if isinstance(getattr(node, "ctx", None), gast.Store))

    @functools.cached_property
    def mentioned(self) -> frozenset[str]:
        """The names in the template's body, nested functions included."""
        body = (node for statement in self.tree.body for node in gast.walk(statement))
        return frozenset(node.id for node in body if isinstance(node, gast.Name))

    @functools.cached_property
    def read_options(self) -> tuple[str, ...]:
        return tuple(name for name in self.signature.parameters if name in self.mentioned and name not in self.operands)

    @functools.cached_property
    def differentiable_operands(self) -> tuple[str, ...]:
        """The operands, except those for which the template says `d[x] = None`."""
        statements = (each for each in self.tree.body if isinstance(each, gast.Assign))
        flat = {derivative_of(each.targets[0]) for each in statements if getattr(each.value, "value", 0) is None}
        return tuple(name for name in self.operands if name not in flat)

    @functools.cached_property
    def tangent_names(self) -> dict[str, str]:
        """The tangent template's name for the result and for each parameter, by the adjoint's name."""
        own = list(inspect.signature(self.tangent).parameters)
        return dict(zip([self.result, *self.signature.parameters], own, strict=True))

    @functools.cached_property
    def tangent_operands(self) -> frozenset[str]:
        named = set(map(derivative_of, gast.walk(source.definition(self.tangent))))
        return frozenset(name for name, own in self.tangent_names.items() if own in named)

    @functools.cached_property
    def accumulators(self) -> frozenset[str]:
        """The operands whose adjoint the template updates in place, as in `d[x][i] += ...`."""
        if not self.has_adjoint:
            return frozenset()
        return frozenset(self.operands) - {derivative_of(node) for node in self.stores}

    @functools.cached_property
    def sequences(self) -> frozenset[str]:
        """The operands that stay lists or tuples; the others reach the template as arrays."""
        return frozenset(
            name
            for name, parameter in self.signature.parameters.items()
            if "Sequence[" in str(parameter.annotation) or parameter.kind is parameter.VAR_POSITIONAL
        )

    @functools.cached_property
    def unhandled(self) -> frozenset[str]:
        """Options that the template lists only to keep the order of the rest."""
        mentioned = {node.id for node in trees.walk_scope(self.tree.body) if isinstance(node, gast.Name)}
        optional = {name for name, each in self.signature.parameters.items() if each.default is not each.empty}
        mentioned |= {"out", "dtype"} if self.has_formula else {"out"}
        mentioned |= {"axis", "keepdims"} if self.reduction and self.has_formula else set()
        return frozenset(() if self.constant else optional - mentioned)

    @functools.cached_property
    def _destructurings(self) -> list[Node]:
        """Where a template with no declared result type treats the result as a tuple: `a, b = y` or `d[y][0]`."""
        declared = self.results or self.elementwise or self.reduction or self.dtype or self.shape
        if declared or self.rank is not None or self.trusted or not self.has_formula:
            return []
        found = []
        for node in gast.walk(self.tree):
            match node:
                case gast.Assign(targets=[gast.Tuple()]) | gast.Subscript(slice=gast.Constant()):
                    if self.result in (derivative_of(node.value), getattr(node.value, "id", None)):
                        found.append(node)
        return found

    @property
    def may_return_tuple(self) -> bool:
        return bool(self._destructurings)

    @property
    def unpacked_results(self) -> int | None:
        """The number of results, if the template shows it by unpacking the result or its adjoint."""
        items = next((each.targets[0].elts for each in self._destructurings if isinstance(each, gast.Assign)), None)
        return None if items is None or any(isinstance(each, gast.Starred) for each in items) else len(items)

    def bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments of a call by parameter name, without defaults."""
        if (shape := (len(args), *kwargs)) not in self._places:
            keywords = {name: place for place, name in enumerate(kwargs, len(args))}
            self._places[shape] = self._bind(range(len(args)), keywords)
        given = (*args, *kwargs.values())
        return {
            name: given[place] if type(place) is int else _at_places(given, place)
            for name, place in self._places[shape].items()
        }

    @functools.cached_property
    def _places(self) -> dict[tuple[Any, ...], dict[str, Any]]:
        """For each count of positional arguments and list of keywords, where each parameter's argument is."""
        return {}

    def _bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        try:
            return self.signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise Unsupported(f"its rule does not take these arguments ({error})", self._usage()) from None

    def default(self, name: str) -> Any:
        parameter = self.signature.parameters[name]
        empty: dict[object, Any] = {parameter.VAR_POSITIONAL: (), parameter.VAR_KEYWORD: {}}
        return empty.get(parameter.kind, parameter.default)

    def check_option(self, name: str, value: object) -> None:
        default = self.signature.parameters[name].default
        if name in self.unhandled and not (type(value) is type(default) and value == default):
            raise Unsupported(f"its rule does not handle the option {name}", self._usage())

    def describe_output(self, operand: str) -> str:
        return f"d[{operand}] from the template {self.tree.name}"

    def describe_tangent(self) -> str:
        if self.tangent:
            return f"d[{self.tangent_names[self.result]}] from the template {self.tangent.__name__}"
        return f"the tangent that follows from the template {self.tree.name}"

    def _usage(self) -> str:
        handled = ", ".join(name for name in self.signature.parameters if name not in self.unhandled)
        return f"Call it with no more than ({handled}), or register a rule of your own with tangentish.adjoint."


def _at_places(given: tuple[Any, ...], places: Any) -> Any:
    """The arguments for `*args` or `**kwargs`."""
    if type(places) is tuple:
        return given[places[0] : places[-1] + 1]
    return {name: given[place] for name, place in places.items()}
