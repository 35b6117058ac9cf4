"""Turns the bytes of a card or a table into text."""

ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # the first that fits is taken: nearly anything fits the last


def decoded(raw: bytes) -> str | None:
    """None for bytes that are no text."""
    from charset_normalizer import from_bytes

    # The threshold is out of reach, because a table is nothing like the prose that it is meant for.
    fits = from_bytes(raw, cp_isolation=ENCODINGS, threshold=100, preemptive_behaviour=False)
    match = min(fits, key=lambda fit: ENCODINGS.index(fit.encoding), default=None)
    return None if match is None or "\0" in str(match) else str(match).removeprefix("\ufeff")
