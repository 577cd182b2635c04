"""Write passes.md by watching the pipeline at work: `.venv/bin/python docs/show_passes.py`."""

import collections
import contextlib
import difflib
import inspect
import textwrap
from pathlib import Path
from unittest import mock

import numpy as np

import tangentish
from tangentish.backends.python import backend
from tangentish.driver import pipeline
from tangentish.ir.nodes import Aggregate, Attribute, Const, Form, If, Loop, Method


def decay(rate, u, steps):
    u = u.copy()
    for _ in range(steps):
        u[1:] *= 1.0 - rate * u[:-1]
    return np.sum(u * u)


ARGUMENTS = 0.1, np.ones(4), 3

# What is said about each pass, in the order in which they first run.
PASSES = {
    "prepare": "The frontend lowers the function to typed operations in single-assignment form, and the analyses find "
    "what is active and what is written to. A differentiated argument is copied, in case it is.",
    "pull_back": "Each operation's template is inlined into the reverse sweep. `u` is written to, so its adjoint "
    "is a buffer, and what the sweep reads of `u` is copied at the point of use.",
    "remove_dead_code": "Nobody asked for the value.",
    "propagate_copies": "Variables that only rename another go.",
    "remove_dead_stores": "In forward mode, an array that nothing reads is not filled in.",
    "eliminate_common_subexpressions": "What is computed twice is computed once.",
    "derive_shapes": "No array is computed for its shape alone.",
    "hoist_invariants": "An array that is the same on every iteration is computed before its loop.",
    "merge_overwrites": "Clearing entries and then adding to them is a store.",
    "drop_needless_copies": "A copy that is used up before its original changes is no copy.",
    "batch_outer_products": "A loop's sum of outer products becomes one matrix product.",
    "recompute_checkpoints": "The reverse sweep gets a copy of each checkpointed stretch.",
    "save_values": "What the reverse sweep reads from inside a loop is recomputed if cheap, and else goes on a tape.",
    "use_faster_calls": "Calls are spelt the way that NumPy runs fastest.",
    "reuse_buffers": "A result is computed into the memory of a dead temporary.",
    "restore_unpacking": "Subscripts merge back into the unpacking that they came from.",
}


class Listing:
    """The IR as text. A variable keeps its label from one pass to the next."""

    def __init__(self):
        self.labels, self.counts = {}, collections.Counter()

    def label(self, var):
        if var not in self.labels:
            self.counts[name := var.name or "t"] += 1
            self.labels[var] = name if self.counts[name] == 1 else f"{name}.{self.counts[name]}"
        return self.labels[var]

    def value(self, value):
        if isinstance(value, Const):
            return "..." if value.value is ... else repr(value.value)
        if not isinstance(value, Aggregate):
            return self.label(value)
        items = [self.value(item) for item in value.items]
        if value.cls is slice:
            return ":".join(item.replace("None", "") for item in items).removesuffix(":" * (items[2] == "None"))
        return f"[{', '.join(items)}]" if value.cls is list else f"({', '.join(items)})"

    def values(self, values):
        return ", ".join(map(self.value, values))

    def block(self, block, ending="yield"):
        for statement in block.statements:
            targets = f"{self.values(statement.targets)} = " if statement.targets else ""
            if isinstance(statement, Loop):
                pairs = zip(statement.params, statement.inits, strict=True)
                carried = "".join(f", {self.value(param)} from {self.value(init)}" for param, init in pairs)
                yield f"{targets}loop {self.value(statement.item)} in {self.value(statement.iterable)}{carried}:"
                yield from (f"    {line}" for line in self.block(statement.body))
            else:
                assert not isinstance(statement, If)
                yield f"{targets}{spelling(statement.function)}({self.values(statement.operands)})"
        yield from [f"{ending} {self.values(block.results)}"] if block.results else []

    def program(self, program):
        reverse = list(self.block(program.reverse, "return")) if program.reverse.results else []
        return [*self.block(program.forward, "return"), *["# the reverse sweep"] * bool(reverse), *reverse]


def spelling(function):
    if isinstance(function, Method | Attribute):
        return f".{function.name}"
    return "same" if function is Form.NAME else function.__name__


def snapshots():
    """The program after each pass."""
    listing, found, programs = Listing(), [], []

    def watched(name, original):
        def run(*args, **kwargs):
            result = original(*args, **kwargs)
            programs.extend([result[0].program] if name == "prepare" else [])
            listing.values(programs[0].parameters)
            found.append((name, listing.program(programs[0])))
            return result

        return run

    with contextlib.ExitStack() as stack:
        for name in PASSES:
            home = pipeline if hasattr(pipeline, name) else backend
            stack.enter_context(mock.patch.object(home, name, watched(name, getattr(home, name))))
        return found, tangentish.source(tangentish.grad(decay), *ARGUMENTS)


def page():
    found, text = snapshots()
    lines = [
        "# One function through every pass",
        "",
        "`docs/show_passes.py` writes this page from a run of the compiler.",
    ]
    lines += ["", "```python", inspect.getsource(decay).strip(), "```"]
    before, changed = [], set()
    for name, after in found:
        if after != before:
            lines += ["", f"## `{name}`", "", "Again." if name in changed else textwrap.fill(PASSES[name], 120), ""]
            if name in ("prepare", "pull_back"):
                lines += ["```text", *after, "```"]
            else:
                changes = difflib.unified_diff(before, after, n=0, lineterm="")
                lines += ["```diff", *(line for line in list(changes)[2:] if not line.startswith("@@")), "```"]
            before, changed = after, changed | {name}
    lines += ["", "## `write_module`", "", "Temporaries with one use are nested, and the rest get names.", ""]
    lines += [
        "```python",
        text.strip(),
        "```",
        "",
        "## Passes with nothing to do here",
        "",
        "| Pass | Job |",
        "|---|---|",
    ]
    return "\n".join([*lines, *(f"| `{name}` | {job} |" for name, job in PASSES.items() if name not in changed)]) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("passes.md").write_text(page(), encoding="utf-8")
