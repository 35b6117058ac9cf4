"""Tells numbers that were handed out in turn from numbers that were measured."""

import numpy as np

UNIQUE = 0.9  # the share of distinct values, by judgement; duplicated rows keep it below 1
FEWEST_NEIGHBOURS = 20  # pairs of consecutive values, by judgement


def is_counter(values: np.ndarray) -> bool:
    """Return whether the values look like serial numbers: many are consecutive, and almost none tie.

    Measurements that lie so close together would tie at least half as often as they are consecutive.
    """
    steps = np.diff(np.sort(values))
    neighbours = np.count_nonzero(steps == steps[steps > 0].min(initial=np.inf))
    return bool(neighbours >= FEWEST_NEIGHBOURS and np.count_nonzero(steps == 0) <= (1 - UNIQUE) * neighbours)
