"""Turns the bytes of a card or a table into UTF-8."""

from codecs import BOM_UTF8

ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # the first that fits is taken: nearly anything fits the last


def in_utf8(raw: bytes) -> bytes | None:
    """Return the bytes re-encoded as UTF-8, or None if they fit none of the encodings."""
    from charset_normalizer import from_bytes

    # The threshold is out of reach, because a table is nothing like the prose that it is meant for.
    fits = from_bytes(raw, cp_isolation=ENCODINGS, threshold=100, preemptive_behaviour=False)
    if (match := min(fits, key=lambda fit: ENCODINGS.index(fit.encoding), default=None)) is None:
        return None
    return (raw if match.encoding == "utf_8" else str(match).encode()).removeprefix(BOM_UTF8)
