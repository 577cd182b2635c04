"""Display generated source in a notebook or at a prompt."""

import re


class Source(str):
    """A string of Python source that a prompt shows unquoted and a notebook highlights."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)

    def _repr_markdown_(self) -> str:
        """A fenced block, which the notebook highlights in its own theme."""
        fence = max(re.findall("`+", self) + ["``"], key=len) + "`"
        return f"{fence}python\n{self.rstrip()}\n{fence}"
