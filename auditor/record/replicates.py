"""Keeps resampled values in a record at a byte each, which lets a later diff pair two audits."""

from base64 import b64decode, b64encode

import numpy as np

from auditor.record.rows import Replicates

KEPT = 200


def pack(offsets: np.ndarray) -> Replicates | None:
    kept = offsets[:KEPT]
    step = float(f"{np.abs(kept).max() / 126:.3g}")
    if not (np.isfinite(step) and step > 0):
        return None
    return Replicates(step=step, offsets=b64encode(np.rint(kept / step).astype(np.int8).tobytes()).decode())


def unpack(replicates: Replicates) -> np.ndarray:
    return np.frombuffer(b64decode(replicates.offsets), np.int8) * replicates.step


def is_whole(replicates: Replicates) -> bool:
    """Whether `pack` could have made them."""
    try:
        return len(b64decode(replicates.offsets, validate=True)) == KEPT and 0 < replicates.step < np.inf
    except ValueError:
        return False
