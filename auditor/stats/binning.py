"""Binning and contingency tables."""

from collections.abc import Sequence
from math import prod
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

MAX_EDGES_TO_SCAN = 100
BLOCK_SIZE = 32_768  # values; a block stays in the CPU cache while it is compared with every edge


def quantile_edges(
    values: np.ndarray, count: int, method: Literal["linear", "lower", "higher"] = "linear", tails: ArrayLike = ()
) -> np.ndarray:
    """Return the `count - 1` edges between bins of equal frequency, or none for no values. Ties repeat an edge.

    Each share in `tails` adds an edge that far from either end.
    """
    shares = np.sort(np.r_[np.arange(1, count) / count, tails, np.subtract(1, tails)])
    return np.quantile(values, shares, method=method) if len(values) else np.empty(0)


def weighted_quantile(values: np.ndarray, weights: np.ndarray, levels: ArrayLike) -> np.ndarray:
    """Return the lowest value at which the cumulative weight reaches each level (the inverted CDF)."""
    order = np.argsort(values, kind="stable")
    reached = np.cumsum(weights[order])
    return values[order[np.searchsorted(reached / reached[-1], levels)]]


def band_starts(values: np.ndarray, bands: int, fewest: int = 1, *, by_total: bool = False) -> np.ndarray:
    """Return the lower edge of each band after the first.

    The bands have about equal counts or, `by_total`, equal sums. Unlike with plain quantiles, ties stay together and
    each band has at least `fewest` values.
    """
    ordered = np.sort(values[np.isfinite(values)])
    bands = min(bands, len(ordered) // fewest)
    if bands < 2:
        return ordered[:0]
    up_to = np.cumsum(ordered if by_total else np.ones(len(ordered)))
    at_cuts = ordered[np.searchsorted(up_to[:-1], np.arange(1, bands) * up_to[-1] / bands, side="right")]
    first, past = (np.searchsorted(ordered, at_cuts, side) for side in ("left", "right"))
    # A value that fills a band alone also ends it.
    places = [0]
    for place in np.union1d(first, past[(past - first) * bands >= len(ordered)]):
        if min(place - places[-1], len(ordered) - place) >= fewest:
            places.append(place)
    return ordered[places[1:]]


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
        cell = cell.astype(np.intp, copy=False) * size + each
    return np.bincount(cell.astype(np.intp, copy=False), weights, prod(shape)).reshape(shape)


def reverse_cumsum(by_bin: np.ndarray) -> np.ndarray:
    """Return the reverse cumulative sum along the last axis."""
    return np.cumsum(by_bin[..., ::-1], axis=-1)[..., ::-1]


def starts_of_runs(*ordered: np.ndarray) -> np.ndarray:
    """Return a mask of the first position and of each at which any of the arrays changes."""
    starts = np.ones(len(ordered[0]), bool)
    starts[1:] = np.logical_or.reduce([values[1:] != values[:-1] for values in ordered])
    return starts
