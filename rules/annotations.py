from typing import Any, TypeAlias

# An array of any library, or a scalar.
Array: TypeAlias = Any
Axis: TypeAlias = Any
