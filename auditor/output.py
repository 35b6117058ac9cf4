"""Puts finished files in place, so that a failed run leaves the earlier ones whole."""

import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path

from auditor.errors import InputError


def write_files(folder: Path, files: Mapping[str, bytes], replacing: Collection[str] = ()) -> list[Path]:
    """Write `files` into `folder`, and remove those of `replacing` that an earlier run left there."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".writing-") as aside:
            _swap(folder, Path(aside), files, {*files, *replacing})
    except OSError as error:
        raise InputError(
            f"{folder}: cannot write here ({error.strerror}). Free the space, close its files or choose another folder."
        ) from None
    return [folder / name for name in files]


def _swap(folder: Path, aside: Path, files: Mapping[str, bytes], outdated: Collection[str]) -> None:
    for name, content in files.items():
        (aside / name).write_bytes(content)
    moves = [(folder / name, aside / f"{name}.old") for name in outdated if (folder / name).is_file()]
    moves += [(aside / name, folder / name) for name in files]
    try:
        for source, target in moves:
            source.rename(target)
    except BaseException:  # an interruption, too, must put the earlier files back
        for source, target in reversed(moves):
            if target.is_file() and not source.exists():
                target.rename(source)
        raise
