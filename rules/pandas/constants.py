"""What pandas reads from differentiated data without a slope, and its compiled descriptors."""

from typing import Any

import pandas as pd
from pandas.util import cache_readonly

from .registering import GROUPINGS, TABLES, WINDOWS, adjoint, methods

_DESCRIPTIONS = "__len__ __contains__ keys shape size ndim empty axes dtype dtypes name memory_usage"
_TESTS = """
    isna isnull notna notnull hasnans count nunique any all equals isin between duplicated eq ne lt le gt ge rank
    argsort argmin argmax idxmin idxmax first_valid_index last_valid_index searchsorted round __floordiv__ __rfloordiv__
    is_monotonic_increasing is_monotonic_decreasing
"""
_VIEWS = "loc iloc at iat rolling expanding resample"  # objects that only refer to the table
_PREDICATES = [each for name, each in vars(pd.api.types).items() if name.startswith("is_")]

adjoint(
    *methods(TABLES, f"{_DESCRIPTIONS} {_TESTS} {_VIEWS}"),
    *methods(GROUPINGS + WINDOWS, "size count ngroup ngroups cumcount groups indices idxmin idxmax nunique __len__"),
    *methods(GROUPINGS + WINDOWS, "__getitem__"),
    *(pd.DataFrame.__iter__, pd.isna, pd.notna, *_PREDICATES),
    type(vars(pd.Series)["index"]).__get__,
    constant=True,
)
adjoint(
    *methods(TABLES, "__repr__ to_string to_csv to_markdown to_latex to_json to_excel info"),
    constant=True,
    effects=True,
    numpy_like=True,
)


@adjoint(cache_readonly.__get__, composite=True)
def cached(self: Any, owner: Any, cls: Any = None) -> Any:
    """A cached property, which other packages borrow."""
    if owner is None:
        return self
    cache = vars(owner).setdefault("_cache", {})
    if self.name not in cache:
        cache[self.name] = self.fget(owner)
    return cache[self.name]
