"""Puts values into bins."""

import numpy as np

FEW_EDGES = 100
BLOCK = 32_768  # values; a block stays in the processor's cache while it is held against every edge


def bin_of(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """How many of the rising edges each value has reached; all of them for NaN.

    It is `np.searchsorted(edges, values, "right")`, whose branches make it several times slower for few edges.
    """
    if len(edges) > FEW_EDGES:
        return np.searchsorted(edges, values, side="right")
    bins, column = np.empty(len(values), np.intp), np.asarray(edges)[:, None]
    for start in range(0, len(values), BLOCK):
        short_of = (values[start : start + BLOCK] < column).view(np.uint8).sum(axis=0, dtype=np.uint8)
        bins[start : start + BLOCK] = len(edges) - short_of
    return bins
