"""Puts values into bins, and adds up what falls into them."""

from collections.abc import Sequence
from math import prod
from typing import Literal

import numpy as np

FEW_EDGES = 100
BLOCK = 32_768  # values; a block stays in the processor's cache while it is held against every edge


def quantile_edges(
    values: np.ndarray, count: int, method: Literal["linear", "lower", "higher"] = "linear"
) -> np.ndarray:
    """Return the `count - 1` edges between bins of equal frequency, or none for no values. Ties repeat an edge."""
    return np.quantile(values, np.arange(1, count) / count, method=method) if len(values) else np.empty(0)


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


def crosstab(codes: Sequence[np.ndarray], shape: tuple[int, ...], weights: np.ndarray | None = None) -> np.ndarray:
    """The count, or the weight, of each combination of codes, with an axis for each array of them."""
    cell = codes[0]
    for each, size in zip(codes[1:], shape[1:], strict=True):
        cell = cell * np.intp(size) + each
    return np.bincount(cell.astype(np.intp, copy=False), weights, prod(shape)).reshape(shape)


def from_each_upwards(by_bin: np.ndarray) -> np.ndarray:
    """The total of each bin and all above it, along the last axis."""
    return np.cumsum(by_bin[..., ::-1], axis=-1)[..., ::-1]
