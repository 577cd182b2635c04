"""The clock of the benchmarks."""

import time


def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start
