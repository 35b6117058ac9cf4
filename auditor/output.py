"""Writes files safely: only this tool's own are replaced, a failure restores them, and no CSV cell is a formula."""

import csv
import os
import re
import shutil
import tempfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from io import BytesIO, StringIO
from pathlib import Path, PurePath
from typing import Self
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

from auditor.errors import InputError

MANIFEST = ".auditor-files"
MANIFEST_HEADER = "# auditor replaces a file in this folder only while it has the digest that is listed here.\n"
Recogniser = Callable[[str, bytes], bool]  # given a file's name and content
# How each kind of file starts.
SIGNATURES = {
    ".html": rb'\s*<!DOCTYPE html>.{0,999}<meta name="generator" content="auditor">',
    ".json": rb'\{"format":1,"(provenance|old|as_of)":|\{\s+"bomFormat": "CycloneDX",.{0,400}"name": "auditor",',
    ".md": rb"## .{0,9999}\n\*\*Comparable\?\*\* ",
    ".xml": rb'<\?xml [^>]*>\s+<testsuites tests="\d+" failures="\d+" errors="\d+" (skipped="\d+" )?time="0" name=',
    ".csv": rb"\xef\xbb\xbf(metric,dataset,subject,group_by|code,severity,title,message|code,section,question,status"
    rb"|metric,group_by,group,at|against,metric,at,test|code,title,message,answered_by),",
    ".svg": rb'<svg xmlns="http://www.w3.org/2000/svg" role="img" viewBox="0 0 [^>]*><title>[^<]*</title><desc>',
}
AUTHOR = "auditor"  # of a Word or Excel file
STARTS_A_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def has_signature(name: str, content: bytes) -> bool:
    """Return whether a file looks like this tool's. It may be a copy without its manifest, or come from 0.2.0."""
    if (suffix := PurePath(name).suffix.lower()) == ".pdf":
        return _is_own_pdf(content)
    if suffix in (".docx", ".xlsx"):
        return _is_own_office_file(content)
    return suffix in SIGNATURES and re.match(SIGNATURES[suffix], content, re.DOTALL) is not None


def _is_own_pdf(content: bytes) -> bool:
    """Return whether this tool wrote the PDF. Signing or annotating one appends a revision, or changes its producer."""
    from pypdf import PdfReader
    from pypdf.errors import DependencyError, PyPdfError

    if not content.startswith(b"%PDF") or content.count(b"%%EOF") != 1:
        return False
    try:
        about = PdfReader(BytesIO(content), strict=True).metadata
    except (PyPdfError, DependencyError, NotImplementedError, ValueError, TypeError, LookupError, AttributeError):
        # Damaged or encrypted. pypdf lets the built-in errors through for a malformed object.
        return False
    return about is not None and about.creator == "auditor" and str(about.producer).startswith("WeasyPrint")


def _is_own_office_file(content: bytes) -> bool:
    """Return whether this tool was the last to save a Word or Excel file. Others sign it, or date its parts."""
    if not _is_credited(BytesIO(content), "lastModifiedBy"):
        return False
    with ZipFile(BytesIO(content)) as file:
        return all(part.date_time == ZipInfo().date_time for part in file.infolist())


def is_users_office_file(path: Path) -> bool:
    """Return whether a Word or Excel file is there that never was this tool's, as an edited dossier once was."""
    return os.path.lexists(path) and not (Manifest.read(path.parent).lists(path.name) or _is_credited(path, "creator"))


def _is_credited(source: Path | BytesIO, role: str) -> bool:
    """Return whether a Word or Excel file's properties name this tool in that role."""
    try:
        with ZipFile(source) as file:
            return f"{role}>{AUTHOR}<".encode() in file.read("docProps/core.xml")
    except (OSError, BadZipFile, KeyError, RuntimeError, zlib.error):
        return False


def check_folder(folder: Path, names: Collection[str], recognise: Recogniser = has_signature) -> None:
    """Raise InputError unless `write_files` could write or remove these files. It creates nothing."""
    with _reporting_os_errors(folder):
        existing = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
        tempfile.TemporaryFile(dir=existing).close()
        _read_own_files(folder, names, recognise)


def write_files(
    folder: Path, files: Mapping[str, bytes], replacing: Collection[str] = (), recognise: Recogniser = has_signature
) -> list[Path]:
    """Write `files` in their order, and then remove the others of `replacing`. Return the paths written.

    `recognise` says whether this tool wrote a file that the folder's manifest does not list.
    """
    names = list(dict.fromkeys([*files, *replacing]))
    with _reporting_os_errors(folder):
        earlier = _read_own_files(folder, names, recognise)
        folder.mkdir(parents=True, exist_ok=True)
        manifest = Manifest.read(folder)
        with _staging_folder(folder / f".auditor-writing-{min(names)}") as stage:
            old, new = _write_all(stage / "old", earlier), _write_all(stage / "new", files)
            # Until the swap is over the manifest lists both versions, so that a killed run blocks no later one.
            manifest.with_versions(names, earlier, files).write(stage, folder)
            try:
                _swap(new, folder, names)
            except BaseException:  # an interruption, too, must put the earlier files back
                _swap(old, folder, [name for name in names if not (new / name).exists()])
                manifest.write(stage, folder)
                raise
            manifest.with_versions(names, files).write(stage, folder)
    return [folder / name for name in files]


def _read_own_files(folder: Path, names: Collection[str], recognise: Recogniser) -> dict[str, bytes]:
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
    """Move the files from `source`, and delete those that it lacks. Each move is atomic, so no file is ever partial."""
    for name in sorted(names, key=lambda name: not (source / name).exists()):
        if (source / name).exists():
            (source / name).replace(folder / name)
        else:
            (folder / name).unlink(missing_ok=True)


def _write_all(place: Path, files: Mapping[str, bytes]) -> Path:
    place.mkdir()
    for name, content in files.items():
        (place / name).write_bytes(content)
    return place


@contextmanager
def _staging_folder(stage: Path) -> Iterator[Path]:
    """Yield an empty folder, then remove it. Its name is fixed, so a later run clears what a killed one left."""
    if stage.exists():
        shutil.rmtree(stage)
    stage.mkdir()
    try:
        yield stage
    finally:
        shutil.rmtree(stage)


@contextmanager
def _reporting_os_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{folder}: cannot write here ({error.strerror}). Free the space, close its files or choose another folder."
        ) from None


@dataclass(frozen=True)
class Manifest:
    """The files that this tool wrote in a folder, with their digests."""

    entries: frozenset[tuple[str, str]]  # a file's name and a digest of it

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / MANIFEST
        text = path.read_text("utf-8", errors="replace") if path.is_file() else ""
        return cls(frozenset((name, digest) for digest, name in re.findall(r"(?m)^(\w{64})  (.+)$", text)))

    def write(self, stage: Path, folder: Path) -> None:
        """Replace the folder's manifest atomically, by way of `stage`."""
        lines = [f"{digest}  {name}\n" for name, digest in sorted(self.entries)]
        (stage / MANIFEST).write_bytes("".join([MANIFEST_HEADER, *lines]).encode(errors="replace"))
        (stage / MANIFEST).replace(folder / MANIFEST)

    def lists(self, name: str) -> bool:
        return any(listed == name for listed, _ in self.entries)

    def matches(self, name: str, content: bytes) -> bool:
        return (name, _digest(content)) in self.entries

    def with_versions(self, names: Collection[str], *versions: Mapping[str, bytes]) -> Self:
        """Return a copy in which `names` have these contents and no others."""
        kept = {entry for entry in self.entries if entry[0] not in names}
        added = {(name, _digest(content)) for files in versions for name, content in files.items()}
        return type(self)(frozenset(kept | added))


def _digest(content: bytes) -> str:
    """Return the SHA-256, ignoring line endings, which Git may convert."""
    return sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def archive(parts: Mapping[str, bytes]) -> bytes:
    """Return a ZIP file, as Word's and Excel's are, with no dates: the same parts give the same bytes."""
    with ZipFile(saved := BytesIO(), "w") as file:
        for name, content in parts.items():
            file.writestr(ZipInfo(name), content, ZIP_DEFLATED)
    return saved.getvalue()


def unpacked(content: bytes) -> dict[str, bytes]:
    """Return the parts of a ZIP file by name. Raise BadZipFile if it is damaged."""
    try:
        with ZipFile(BytesIO(content)) as file:
            return {name: file.read(name) for name in file.namelist()}
    except (zlib.error, EOFError, RuntimeError) as error:  # the last is for a password or an unknown compression
        raise BadZipFile from error


def to_csv(rows: Iterable[Iterable[object]]) -> bytes:
    """Return the rows as CSV, with None as an empty cell. The byte-order mark tells Excel that this is UTF-8."""
    csv.writer(written := StringIO()).writerows(map(as_text, row) for row in rows)
    return written.getvalue().encode("utf-8-sig")


def as_text(value: object) -> object:
    """Prefix an apostrophe to text that would run as a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(STARTS_A_FORMULA) else value
