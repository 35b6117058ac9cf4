"""Documents as files, with whatever went wrong in making them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Self

from auditor.report.fonts import with_fonts
from auditor.report.pdf import NoPdfError, to_pdf
from auditor.report.prose import printable


@dataclass(frozen=True)
class Rendered:
    files: dict[str, bytes] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)  # why something that was asked for is missing
    notices: list[str] = field(default_factory=list)

    def __add__(self, other: Self) -> Self:
        """What both have to say is said once."""
        problems, notices = dict.fromkeys(self.problems + other.problems), dict.fromkeys(self.notices + other.notices)
        return type(self)(self.files | other.files, list(problems), list(notices))


def in_formats(
    name: str, html: str, formats: Collection[str], created: date, attached: Mapping[str, bytes] | None = None
) -> Rendered:
    """A page as HTML, as PDF or both. Where no PDF can be made, the HTML stands in for it."""
    html = with_fonts(printable(html))
    page = Rendered({f"{name}.html": html.encode()})
    if "pdf" not in formats:
        return page
    try:
        content, notices = to_pdf(html, created, attached)
    except Exception as error:  # the HTML and the record are still worth having
        problem = str(error) if isinstance(error, NoPdfError) else f"{name}.pdf could not be made: {error}"
        return page + Rendered(problems=[problem])
    printed = Rendered({f"{name}.pdf": content}, notices=notices)
    return printed + page if "html" in formats else printed
