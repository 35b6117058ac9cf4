"""The bundled example studies: a folder each, with its cards and the script that makes its data and model."""

import ast
import runpy
import shutil
from pathlib import Path

from auditor.bundled import bundled
from auditor.errors import InputError, nearest

SCRIPT = "build.py"
NEWEST_CARD = "card.yaml"
MARKER = "EXAMPLE.txt"
NOTICE = "`auditor demo` wrote this folder, and writes over it. Copy it elsewhere to keep your changes.\n"


def examples() -> dict[str, str]:
    """Each example's name, with the first line of its script's docstring."""
    scripts = sorted(bundled("examples").glob(f"*/{SCRIPT}"))
    docstrings = {script.parent.name: ast.get_docstring(ast.parse(script.read_bytes())) or "" for script in scripts}
    return {name: docstring.partition("\n")[0] for name, docstring in docstrings.items()}


def build(name: str, folder: Path) -> list[Path]:
    """Writes an example's cards, data and models into the folder. Returns the cards, oldest version first."""
    if name not in (known := examples()):
        raise InputError(f"There is no example '{name}'. {nearest(name, known)}")
    source = bundled("examples") / name
    cards = [*sorted(source.glob("card-*.yaml")), source / NEWEST_CARD]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()) and not (folder / MARKER).exists():
            raise InputError(f"{folder} holds other files, which the example could replace. Choose another folder.")
        (folder / MARKER).write_text(NOTICE)
        for file in source.glob("*.yaml"):
            shutil.copyfile(file, folder / file.name)
    except OSError as error:
        raise InputError(f"{folder}: cannot be written ({error.strerror or error}). Choose another folder.") from None
    runpy.run_path(str(source / SCRIPT))["build"](folder)
    return [folder / card.name for card in cards]
