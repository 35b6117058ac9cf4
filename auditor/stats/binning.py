"""Binning and contingency tables."""

from collections.abc import Sequence
from math import prod
from typing import Literal

import numpy as np

MAX_EDGES_TO_SCAN = 100
BLOCK_SIZE = 32_768  # values; a block stays in the CPU cache while it is compared with every edge


def quantile_edges(
    values: np.ndarray, count: int, method: Literal["linear", "lower", "higher"] = "linear"
) -> np.ndarray:
    """Return the `count - 1` edges between bins of equal frequency, or none for no values. Ties repeat an edge."""
    return np.quantile(values, np.arange(1, count) / count, method=method) if len(values) else np.empty(0)


def bin_of(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Return each value's bin, given ascending edges. NaN goes into the last bin.

    Equivalent to `np.searchsorted(edges, values, "right")`, and several times faster for few edges.
    """
    if len(edges) > MAX_EDGES_TO_SCAN:
        return np.searchsorted(edges, values, side="right")
    bins, column = np.empty(len(values), np.intp), np.asarray(edges)[:, None]
    for start in range(0, len(values), BLOCK_SIZE):
        edges_above = (values[start : start + BLOCK_SIZE] < column).view(np.uint8).sum(axis=0, dtype=np.uint8)
        bins[start : start + BLOCK_SIZE] = len(edges) - edges_above
    return bins


def crosstab(codes: Sequence[np.ndarray], shape: tuple[int, ...], weights: np.ndarray | None = None) -> np.ndarray:
    """Return the contingency table of counts or weights, with one axis per array of codes."""
    cell = codes[0]
    for each, size in zip(codes[1:], shape[1:], strict=True):
        cell = cell * np.intp(size) + each
    return np.bincount(cell.astype(np.intp, copy=False), weights, prod(shape)).reshape(shape)


def reverse_cumsum(by_bin: np.ndarray) -> np.ndarray:
    """Return the reverse cumulative sum along the last axis."""
    return np.cumsum(by_bin[..., ::-1], axis=-1)[..., ::-1]
