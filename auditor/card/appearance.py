"""How the documents look. These keys reach a style sheet, so each admits only a closed set of values or plain text."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field

from auditor.card.base import Section, Text

LONGEST_MARK = 80  # letters: one line at the head of a page


def _as_colour(text: str) -> str:
    if not (match := re.fullmatch(r"#?([0-9a-f]{3}|[0-9a-f]{6})", text.strip().lower())):
        raise ValueError('a colour is six hexadecimal digits in quotes, such as "#00594c"')
    return "#" + "".join(digit * (6 // len(match[1])) for digit in match[1])


class Appearance(Section):
    paper: Literal["a4", "letter"] | None = None
    """The size of the PDFs' pages: a4, which is the default, or letter."""
    colour: Annotated[Text, AfterValidator(_as_colour)] | None = None
    """Your organisation's colour, in quotes: "#00594c". Text takes a darker shade of one that is too light to read."""
    mark: Annotated[str, Field(max_length=LONGEST_MARK)] | None = None
    """A confidentiality mark for the head of every page, such as: Internal use only."""

    def overridden_by(self, other: Self) -> Self:
        return self.model_copy(update=other.model_dump(exclude_none=True))
