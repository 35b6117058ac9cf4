"""The list, kept in each output folder, of the files that this tool wrote there."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Self

MANIFEST = ".auditor-files"
HEADER = "# auditor replaces a file in this folder only while it has the digest that is listed here.\n"


@dataclass(frozen=True)
class Manifest:
    entries: frozenset[tuple[str, str]]  # a file's name and a digest of it

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / MANIFEST
        text = path.read_text("utf-8", errors="replace") if path.is_file() else ""
        return cls(frozenset((name, digest) for digest, name in re.findall(r"(?m)^(\w{64})  (.+)$", text)))

    def write(self, stage: Path, folder: Path) -> None:
        """Replace the folder's manifest in one step, by way of `stage`."""
        lines = [f"{digest}  {name}\n" for name, digest in sorted(self.entries)]
        (stage / MANIFEST).write_bytes("".join([HEADER, *lines]).encode(errors="replace"))
        (stage / MANIFEST).replace(folder / MANIFEST)

    def lists(self, name: str) -> bool:
        return any(listed == name for listed, _ in self.entries)

    def matches(self, name: str, content: bytes) -> bool:
        return (name, _digest(content)) in self.entries

    def listing(self, names: Collection[str], *versions: Mapping[str, bytes]) -> Self:
        """Return a copy in which `names` have these contents and no others."""
        kept = {entry for entry in self.entries if entry[0] not in names}
        added = {(name, _digest(content)) for files in versions for name, content in files.items()}
        return type(self)(frozenset(kept | added))


def _digest(content: bytes) -> str:
    """Line endings do not count, since Git may convert them."""
    return sha256(content.replace(b"\r\n", b"\n")).hexdigest()
