"""Writes sets of files into a folder. It replaces only this tool's own, and a failure leaves the earlier set whole."""

import os
import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from auditor.errors import InputError
from auditor.output.manifest import MANIFEST, Manifest
from auditor.output.signatures import Recogniser, has_signature


def check_folder(folder: Path, names: Collection[str], recognise: Recogniser = has_signature) -> None:
    """Raise InputError unless `write_files` could write or remove these files. It creates nothing."""
    with _refusing(folder):
        existing = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
        tempfile.TemporaryFile(dir=existing).close()
        _own_files(folder, names, recognise)


def write_files(
    folder: Path, files: Mapping[str, bytes], replacing: Collection[str] = (), recognise: Recogniser = has_signature
) -> list[Path]:
    """Write `files` in their order, and then remove the others of `replacing`. Return the paths written.

    `recognise` says whether this tool wrote a file that the folder's manifest does not list.
    """
    names = list(dict.fromkeys([*files, *replacing]))
    with _refusing(folder):
        earlier = _own_files(folder, names, recognise)
        folder.mkdir(parents=True, exist_ok=True)
        manifest = Manifest.read(folder)
        with _staging(folder / f".auditor-writing-{min(names)}") as stage:
            old, new = _staged(stage / "old", earlier), _staged(stage / "new", files)
            # Until the swap is over the manifest lists both versions, so that a killed run blocks no later one.
            manifest.listing(names, earlier, files).write(stage, folder)
            try:
                _swap(new, folder, names)
            except BaseException:  # an interruption, too, must put the earlier files back
                _swap(old, folder, [name for name in names if not (new / name).exists()])
                manifest.write(stage, folder)
                raise
            manifest.listing(names, files).write(stage, folder)
    return [folder / name for name in files]


def _own_files(folder: Path, names: Collection[str], recognise: Recogniser) -> dict[str, bytes]:
    """Return the content of those files that exist. Raise InputError if any is not as this tool wrote it."""
    manifest, found, problems = Manifest.read(folder), {}, []
    for path in (folder / name for name in names if os.path.lexists(folder / name)):
        if path.is_symlink() or not path.is_file():
            problems.append(f"{path}: this is no plain file, so it was kept.")
            continue
        content = found[path.name] = path.read_bytes()
        if manifest.lists(path.name):
            if not manifest.matches(path.name, content):
                problems.append(f"{path}: this file has changed since auditor wrote it, so it was kept.")
        elif path.name == MANIFEST or not recognise(path.name, content):
            problems.append(f"{path}: auditor did not write this file as it is, so it was kept.")
    if problems:
        raise InputError(*(f"{problem} Move it away, or write to another place." for problem in problems))
    return found


def _swap(source: Path, folder: Path, names: Collection[str]) -> None:
    """Each file is replaced in one step, so a reader finds it even if this process is killed."""
    for name in sorted(names, key=lambda name: not (source / name).exists()):
        if (source / name).exists():
            (source / name).replace(folder / name)
        else:
            (folder / name).unlink(missing_ok=True)


def _staged(place: Path, files: Mapping[str, bytes]) -> Path:
    place.mkdir()
    for name, content in files.items():
        (place / name).write_bytes(content)
    return place


@contextmanager
def _staging(stage: Path) -> Iterator[Path]:
    """The folder's name is fixed, so that the next run clears what a killed one left."""
    if stage.exists():
        shutil.rmtree(stage)
    stage.mkdir()
    try:
        yield stage
    finally:
        shutil.rmtree(stage)


@contextmanager
def _refusing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{folder}: cannot write here ({error.strerror}). Free the space, close its files or choose another folder."
        ) from None
