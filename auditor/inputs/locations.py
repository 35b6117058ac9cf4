"""Resolves a card's data paths: relative to the card, or fsspec URLs."""

import re
from pathlib import Path
from typing import cast

from auditor.errors import InputError


def is_url(written: str) -> bool:
    return re.match(r"[\w+.:-]{2,}://", written) is not None


def locate(folder: Path, written: str) -> Path:
    """Return a path, or a path-like object for a URL. The caller must have checked that URLs are allowed."""
    if not is_url(written):
        return folder / written
    try:
        from upath import UPath

        location = UPath(written)
        location.fs  # noqa: B018 (loads the protocol's library)
    except ImportError as error:
        raise InputError(f'To read a URL, run pip install ".[dask]" in auditor\'s folder. ({error})') from None
    except ValueError:
        raise InputError(f"'{written.partition(':')[0]}' is no protocol that fsspec knows. Correct the URL.") from None
    return cast(Path, location)
