"""Functions to differentiate, each with its inputs. Every float among the inputs is differentiated."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Case:
    function: Callable
    args: tuple
    is_ordinary: bool  # and so must come out in the static form


CASES = {}


def case(*args, ordinary=True):
    def register(function):
        name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        assert name not in CASES
        CASES[name] = Case(function, args, ordinary)
        return function

    return register
