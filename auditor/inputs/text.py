"""The bytes of a text file, decompressed and in UTF-8."""

import bz2
import codecs
import gzip
import lzma
import zipfile
from pathlib import Path
from typing import Any, BinaryIO

from auditor.decoding import decoded
from auditor.errors import InputError

MAX_BYTES = 8 * 2**30  # once decompressed
HEAD_BYTES = 2**20
BLOCK = 2**24


def read_text(path: Path) -> bytes:
    blocks, size = [], 0
    with path.open("rb") as file, _unpacked(file, path.name) as stream:
        while block := stream.read(BLOCK):
            blocks.append(block)
            size += len(block)
            if max(size, path.stat().st_size) > MAX_BYTES:
                raise InputError(f"{path.name} holds over {MAX_BYTES >> 30} GB of text, the limit. Save it as Parquet.")
    return _utf8(b"".join(blocks), path.name)


def read_head(path: Path) -> bytes:
    """The first lines, whole."""
    with path.open("rb") as file, _unpacked(file, path.name) as stream:
        head = stream.read(HEAD_BYTES)
    if len(head) == HEAD_BYTES and (end := max(head.rfind(b"\n"), head.rfind(b"\r"))) > 0:
        head = head[: end - head.startswith(codecs.BOM_UTF16_BE)]
    return _utf8(head, path.name)


def _unpacked(file: BinaryIO, name: str) -> Any:
    start = file.read(6)
    file.seek(0)
    for magic, opener in ((b"\x1f\x8b", gzip.open), (b"BZh", bz2.open), (b"\xfd7zXZ", lzma.open)):
        if start.startswith(magic):
            return opener(file)
    if start.startswith(b"\x28\xb5\x2f\xfd"):
        import pyarrow as pa

        return pa.input_stream(file, compression="zstd")
    if start.startswith(b"PK\3\4"):
        with zipfile.ZipFile(file) as archive:
            members = [each for each in archive.namelist() if not each.endswith("/") and "__MACOSX" not in each]
            if len(members) != 1:
                raise InputError(f"{name} holds {len(members)} files. Unpack it, and name the one with the table.")
            return archive.open(members[0])
    return file


def _utf8(data: bytes, name: str) -> bytes:
    if data.isascii() and b"\0" not in data[:BLOCK]:  # most large files, which are spared two copies
        return data
    if (text := decoded(data)) is None:
        raise InputError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV in UTF-8.")
    return text.encode()
