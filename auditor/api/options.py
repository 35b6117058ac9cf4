"""Options that choose from a list, given as a list or as text with commas."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from auditor.errors import InputError, nearest

Choice = str | Iterable[str] | None
Name = TypeVar("Name", bound=str)

AUDIT_FORMATS = ("html", "pdf", "json")
OFFICE_FORMATS = ("docx", "xlsx")  # written only when asked for
DIFF_FORMATS = ("html", "pdf", "md", "json")


def audit_formats(given: Choice, option: str) -> list[str]:
    return chosen(given, (*AUDIT_FORMATS, *OFFICE_FORMATS), option, AUDIT_FORMATS)


def chosen(given: Choice, known: Sequence[Name], option: str, default: Sequence[Name] = ()) -> list[Name]:
    """Return the chosen names in their known order, and refuse unknown ones."""
    if given is None:
        return list(default)
    words = [given] if isinstance(given, str) else given
    names = [name.strip().lower() for word in words for name in word.split(",") if name.strip()]
    if unknown := [name for name in names if name not in known]:
        raise InputError(*(f"{option}: '{name}' is not known. {nearest(name, known)}" for name in unknown))
    return [name for name in known if name in names]
