"""Tells numbers that were handed out in turn from numbers that were measured."""

import numpy as np

UNIQUE = 0.9  # the share of values that are distinct; copied rows leave it short of 1
FEWEST_NEIGHBOURS = 20


def is_counter(values: np.ndarray) -> bool:
    """Measurements that lie this close together also tie, at least half as often. Running numbers do not."""
    steps = np.diff(np.sort(values))
    neighbours = np.count_nonzero(steps == steps[steps > 0].min(initial=np.inf))
    return bool(neighbours >= FEWEST_NEIGHBOURS and np.count_nonzero(steps == 0) <= (1 - UNIQUE) * neighbours)
