"""Functions that the frontend evaluates itself, wholly or where the types allow.

Each takes the context and the call's arguments, and returns None to leave the call to its rule.
"""

from . import builders, differentiated, generated, sweep, type_queries
from .table import INTRINSICS

__all__ = ["INTRINSICS", "builders", "differentiated", "generated", "type_queries", "sweep"]
