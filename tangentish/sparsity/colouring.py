"""Colour the columns of a pattern, so that no row has two entries of one colour."""

from typing import Any

import numpy as np


def colour_columns(pattern: Any) -> Any:
    """Greedy colouring of a SciPy sparse matrix, in time proportional to its entries."""
    by_columns = pattern.tocsc()
    starts, rows = by_columns.indptr.tolist(), by_columns.indices.tolist()
    used, colours = [0] * pattern.shape[0], []  # for each row, a bit for each colour in it
    for start, stop in zip(starts, starts[1:], strict=False):
        own, forbidden = rows[start:stop], 0
        for row in own:
            forbidden |= used[row]
        lowest_free = ~forbidden & (forbidden + 1)
        for row in own:
            used[row] |= lowest_free
        colours.append(lowest_free.bit_length() - 1)
    return np.array(colours, np.intp)
