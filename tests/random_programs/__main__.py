"""Check the mixed programs of a range of seeds, and print each one that fails, and then the counts."""

import argparse
import ast
import collections
import gc
import sys
import time
import traceback

from .checks import check_program, checks_for
from .generate import mixed_program
from .shrinking import shrink


def main():
    parser = argparse.ArgumentParser(prog="python -m random_programs", description=__doc__)
    parser.add_argument("start", type=int, help="the first seed")
    parser.add_argument("stop", type=int, help="one past the last seed")
    parser.add_argument("--rotate", action="store_true", help="compile each program in only one of the four forms")
    parser.add_argument("--shrink", action="store_true", help="cut each failing program down before printing it")
    options = parser.parse_args()
    gc.set_threshold(100_000, 20, 100)  # syntax trees pile up, and by default Python walks them again and again

    seeds, counts, lines = range(options.start, options.stop), collections.Counter(), 0
    for seed in seeds:
        program, checks = mixed_program(seed), checks_for(seed, options.rotate)
        lines += body_length(program)
        try:
            counts[outcome_of(check_program(program, checks))] += 1
        except Exception as error:
            counts["failed"] += 1
            error.__notes__ = [repr(shrink(program, checks) if options.shrink else program)]
            print(f"Seed {seed}", "".join(traceback.format_exception(error, limit=-6)), sep="\n", flush=True)
    print(", ".join(f"{counts[name]} {name}" for name in ("static", "taped", "refused", "not smooth", "failed")))
    print(f"{lines / len(seeds):.1f} lines and {time.process_time() / len(seeds):.2f} s of CPU a program")
    return int(counts["failed"] > 0)


def outcome_of(trial):
    if not trial:
        return "not smooth"
    return "refused" if trial.is_refused else "static" if trial.is_static else "taped"


def body_length(program):
    function = ast.parse(program.text).body[-1]
    return function.end_lineno - function.lineno


if __name__ == "__main__":
    sys.exit(main())
