"""Keeps resampled values in a record at a byte each, which lets a later diff pair two audits."""

from base64 import b64decode, b64encode

import numpy as np

from auditor.record.rows import Replicates
from auditor.wording import three_digits

KEPT = 200
MOST_STEPS = 126  # a signed byte holds one more, which leaves room for the rounding of the step


def pack(offsets: np.ndarray) -> Replicates | None:
    kept = offsets[:KEPT]
    step = three_digits(np.abs(kept).max() / MOST_STEPS)
    if not (np.isfinite(step) and step > 0):
        return None
    return Replicates(step=step, offsets=b64encode(np.rint(kept / step).astype(np.int8).tobytes()).decode())


def unpack(replicates: Replicates) -> np.ndarray:
    return np.frombuffer(b64decode(replicates.offsets), np.int8) * replicates.step


def is_whole(replicates: Replicates) -> bool:
    """Return whether `pack` could have made them."""
    try:
        return len(b64decode(replicates.offsets, validate=True)) == KEPT and 0 < replicates.step < np.inf
    except ValueError:
        return False
