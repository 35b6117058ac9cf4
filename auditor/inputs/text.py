"""Reads the bytes of a text file, decompressed and converted to UTF-8."""

import bz2
import codecs
import gzip
import lzma
import zipfile
from pathlib import Path
from typing import Any, BinaryIO

from auditor.decoding import in_utf8
from auditor.errors import InputError

MAX_BYTES = 8 * 2**30  # once decompressed
# Tables compress by a factor of 3 to 30. A factor of 100 suggests a decompression bomb, unless the result is small.
MAX_EXPANSION, ALWAYS_UNPACKED = 100, 2**28
HEAD_BYTES = 2**20
SMALLEST_BLOCK = 2**24
ZIP = b"PK\3\4"  # the magic number of a zip archive


def read_text(path: Path) -> bytes:
    return _utf8(_contents(path), path.name)


def read_head(path: Path) -> bytes:
    """Return the first lines, without a partial last one."""
    with path.open("rb") as file, _decompress(file, path.name) as stream:
        head = stream.read(HEAD_BYTES)
    if len(head) == HEAD_BYTES and (end := max(head.rfind(b"\n"), head.rfind(b"\r"))) > 0:
        head = head[: end - head.startswith(codecs.BOM_UTF16_BE)]  # there, a line break starts a byte earlier
    return _utf8(head, path.name)


def _contents(path: Path) -> bytes:
    """Return the decompressed bytes. An uncompressed file is read as one block, so that joining does not copy it."""
    blocks: list[bytes] = []
    size = path.stat().st_size
    with path.open("rb") as file, _decompress(file, path.name) as stream:
        while max(size, sum(map(len, blocks))) <= MAX_BYTES:
            if not (block := stream.read(max(size, SMALLEST_BLOCK))):
                return b"".join(blocks)
            blocks.append(block)
            check_expansion(file.tell(), sum(map(len, blocks)), path.name)
    raise InputError(f"{path.name} holds over {MAX_BYTES >> 30} GB of text, the limit. Save it as Parquet.")


def check_expansion(packed: int, unpacked: int, name: str) -> None:
    """Refuse a decompression bomb, given the bytes read and produced so far."""
    if unpacked > max(ALWAYS_UNPACKED, MAX_EXPANSION * packed):
        raise InputError(
            f"{name} unpacks to over {ALWAYS_UNPACKED >> 20} MB and over {MAX_EXPANSION} times its size, the limit. "
            "If it really holds such a table, save it as Parquet."
        )


def _decompress(file: BinaryIO, name: str) -> Any:
    start = file.read(6)
    file.seek(0)
    for magic, opener in ((b"\x1f\x8b", gzip.open), (b"BZh", bz2.open), (b"\xfd7zXZ", lzma.open)):
        if start.startswith(magic):
            return opener(file)
    if start.startswith(b"\x28\xb5\x2f\xfd"):
        import pyarrow as pa

        return pa.input_stream(file, compression="zstd")
    if start.startswith(ZIP):
        with zipfile.ZipFile(file) as archive:
            members = [each for each in archive.namelist() if not each.endswith("/") and "__MACOSX" not in each]
            if len(members) != 1:
                raise InputError(f"{name} holds {len(members)} files. Unpack it, and name the one with the table.")
            return archive.open(members[0])
    return file


def _utf8(data: bytes, name: str) -> bytes:
    if (text := in_utf8(data)) is None:
        raise InputError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV in UTF-8.")
    if (nul := text.find(b"\0")) >= 0:
        line = text.count(b"\n", 0, nul) + 1
        raise InputError(f"{name}, line {line}: a NUL character is not text. Remove it, or save as CSV in UTF-8.")
    return text
