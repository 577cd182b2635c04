"""Write a function that makes a series of tests, such as whether a value still has a type signature."""

import types
from collections.abc import Callable, Hashable
from typing import Any

from ..frontend.captures import code_of
from ..frontend.signatures import TypeSignature, describe, describe_argument, describe_in_full, entries_of
from ..ir.types import SingletonType
from ..objects.registry import parts_of
from ..tuning import MAX_UNROLLED_TESTS

_FACTORY = """
def factory({constants}):
    def check({parameters}):
        try:
            {body}
        except (LookupError, TypeError):  # a default or a closure cell is gone
            return None
    return check
"""


class CheckWriter:
    """The function returns None if a test fails. It closes over every object, so it has none of the user's text."""

    def __init__(self, *parameters: str) -> None:
        self.parameters, self.lines = parameters, list[str]()
        self.constants: dict[str, Any] = {}

    def name(self, value: Any) -> str:
        self.constants[name := f"constant_{len(self.constants)}"] = value
        return name

    def assign(self, expression: str) -> str:
        self.lines.append(f"{(name := f'part_{len(self.lines)}')} = {expression}")
        return name

    def require(self, test: str) -> None:
        self.lines.append(f"if not ({test}): return None")

    def require_summary(self, variable: str, summarise: Callable[[Any], Hashable], expected: Any) -> None:
        is_described = summarise in (describe, describe_argument, describe_in_full)
        if is_described and (is_host_array(expected) or any(expected is each for each in (float, int, str))):
            self._require_signature(variable, expected)
        elif summarise is code_of:
            cls, (code, namespace) = self.name(types.FunctionType), map(self.name, expected)
            self.require(f"type({variable}) is {cls} and id({variable}.__globals__) == {namespace}")
            self.require(f"{variable}.__code__ is {code} or {variable}.__code__ == {code}")
        else:
            unrolled = CheckWriter("value")
            is_unrolled = is_described and unrolled._require_signature("value", expected)
            shortcut = f"{self.name(unrolled.finish('True'))}({variable}) or " if is_unrolled else ""
            self.require(f"{shortcut}{self.name(summarise)}({variable}) == {self.name(expected)}")

    def _require_signature(self, variable: str, signature: TypeSignature) -> bool:
        """Test a value part by part, which is far quicker than describing it. Returns whether that was possible."""
        if isinstance(signature, SingletonType):
            self.require(f"{variable} is {self.name(signature.value)}")
            return True
        cls = signature[0] if type(signature) is tuple else signature
        if not isinstance(cls, type) or (len(self.lines) > MAX_UNROLLED_TESTS and entries_of(signature)):
            return False
        self.require(f"type({variable}) is {self.name(cls)}")
        if is_host_array(signature):
            self.require(f"{variable}.dtype == {self.name(signature[1])} and {variable}.ndim == {signature[2]}")
            return True
        return signature is cls or (len(signature) == 2 and self._require_items(variable, signature))

    def _require_items(self, variable: str, signature: TypeSignature) -> bool:
        (cls, kinds), entries = signature, entries_of(signature)
        if entries is None:
            self.require(f"set(map(type, {variable})) == {self.name(kinds)}")
            return cls is not dict and all(isinstance(each, type) for each in kinds)
        if cls in (list, tuple):
            self.require(f"len({variable}) == {len(entries)}")
        elif all(type(key) is str for key, _ in entries):
            variable = variable if cls is dict else self.assign(f"{self.name(parts_of)}({variable})")
            self.require(f"list({variable}) == {self.name([key for key, _ in entries])}")
        else:
            return False
        return all(self._require_signature(self.assign(f"{variable}[{self.name(key)}]"), item) for key, item in entries)

    def finish(self, result: str) -> Callable[..., Any]:
        text = _FACTORY.format(
            constants=", ".join(self.constants),
            parameters=", ".join(self.parameters),
            body="\n            ".join([*self.lines, f"return {result}"]),
        )
        defined: dict[str, Callable[..., Callable[..., Any]]] = {}
        exec(compile(text, "<tangentish guards>", "exec"), globals(), defined)
        return defined["factory"](*self.constants.values())


def is_host_array(signature: TypeSignature) -> bool:
    return type(signature) is tuple and len(signature) == 3
