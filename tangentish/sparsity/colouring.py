"""Colour the columns of a pattern, so that no row has two entries of one colour."""

from typing import Any

import numpy as np

from ..tuning import RECOLOURINGS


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


def fewest_colours(pattern: Any) -> Any:
    """Greedy colouring, repeated with the colours taken in reverse order, which never needs more (Culberson)."""
    by_columns, colours = pattern.tocsc(), colour_columns(pattern)
    longest_row = np.bincount(by_columns.indices).max(initial=0)
    for _ in range(RECOLOURINGS):
        if colours.max(initial=0) >= longest_row:
            order = np.argsort(-colours, kind="stable")
            colours[order] = colour_columns(by_columns[:, order])
    return colours


def colour_symmetric(pattern: Any) -> Any:
    """Restricted star colouring of a symmetric CSR matrix.

    Two columns may share a colour if every row that has both has a lower one. So an entry can be read from the product
    for the lower of the colours of its row and its column.
    """
    starts, columns, size = pattern.indptr.tolist(), pattern.indices.tolist(), pattern.shape[0]
    counts = np.diff(pattern.indptr)
    used, own = [0] * size, [0] * size  # for each row, a bit for each colour in it; and the bit for its own
    for vertex in np.argsort(counts <= 2 * np.median(counts), kind="stable").tolist():  # dense rows go first
        neighbours, forbidden = columns[starts[vertex] : starts[vertex + 1]], 0
        for each in neighbours:
            forbidden |= own[each] | (used[each] & (own[each] - 1) if each != vertex else 0)
        own[vertex] = lowest_free = ~forbidden & (forbidden + 1)
        for each in neighbours:
            used[each] |= lowest_free
    return np.array([each.bit_length() - 1 for each in own], np.intp)
