"""Generated source, as a notebook and a prompt show it."""

import re


class Source(str):
    """Python source. It is a plain string in all but how it is shown."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)

    def _repr_markdown_(self) -> str:
        """The notebook highlights a fenced block itself, in the colours of its theme."""
        fence = max(re.findall("`+", self) + ["``"], key=len) + "`"
        return f"{fence}python\n{self.rstrip()}\n{fence}"
