"""What is raised for input that cannot be used. The command prints these without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Raised for unusable input. Each of its `problems` says where the fault lies, and how to mend it."""

    def __init__(self, *problems: str) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems


class ModelError(InputError):
    """The model raised, or returned something that is no prediction."""


class CallError(InputError, TypeError):
    """A function of the Python interface was given the wrong arguments."""


def nearest(word: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the closest known spelling, or lists the choices when none is close."""
    by_folded = {name.casefold(): name for name in known}
    if close := get_close_matches(word.casefold(), by_folded, n=1):
        return f"Did you mean '{by_folded[close[0]]}'?"
    names = list(by_folded.values())
    return f"Choose from: {', '.join(names[:20])}{', …' if len(names) > 20 else ''}."
