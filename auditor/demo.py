"""The bundled example studies: a folder each, with its cards and the script that makes its data and model."""

import ast
import runpy
import tempfile
from calendar import timegm
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml

from auditor.environment import bundled, variables
from auditor.errors import InputError, nearest
from auditor.output import write_files

SCRIPT = "build.py"
NEWEST_CARD = "card.yaml"
RULES = "rules.yaml"  # an organisation's policy, beside the review of each card
MARKER = "EXAMPLE.txt"  # 0.2.0 wrote no manifest, and marked its folder with this file


def examples() -> dict[str, str]:
    """Each example's name, with the first line of its script's docstring."""
    scripts = sorted(bundled("examples").glob(f"*/{SCRIPT}"))
    docstrings = {script.parent.name: ast.get_docstring(ast.parse(script.read_bytes())) or "" for script in scripts}
    return {name: docstring.partition("\n")[0] for name, docstring in docstrings.items()}


def cards_of(name: str) -> list[Path]:
    """Return an example's bundled cards, oldest version first."""
    if name not in (known := examples()):
        raise InputError(f"There is no example '{name}'. {nearest(name, known)}")
    source = bundled("examples") / name
    return [*sorted(source.glob("card-*.yaml")), source / NEWEST_CARD]


def build(name: str, folder: Path) -> list[Path]:
    """Write an example's cards, data and models into the folder. Return the cards, oldest version first."""
    cards = cards_of(name)
    source = cards[0].parent
    with tempfile.TemporaryDirectory() as built:
        runpy.run_path(str(source / SCRIPT))["build"](Path(built))
        files = {path.name: path.read_bytes() for path in [*source.glob("*.yaml"), *Path(built).iterdir()]}
    is_marked = (folder / MARKER).is_file() and (folder / MARKER).read_bytes().startswith(b"`auditor demo` wrote")
    write_files(folder, files, [MARKER] if is_marked else [], recognise=lambda name, content: is_marked)
    return [folder / card.name for card in cards]


@contextmanager
def review_of(card: Path) -> Iterator[list[Path] | None]:
    """Yield the policy files of a built example's card, or None if it has no review.

    A review holds only for the audit that it was written for, so an audit within the block has the opinion's date.
    """
    rules, review = card.with_name(RULES), card.with_name(card.name.replace("card", "review"))
    if not (rules.is_file() and review.is_file()):
        yield None
        return
    day = yaml.safe_load(review.read_bytes())["opinion"]["date"]
    with variables(SOURCE_DATE_EPOCH=str(timegm(day.timetuple()))):
        yield [rules, review]
