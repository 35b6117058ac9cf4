"""Turns a page of HTML into files: self-contained HTML, and archival, tagged PDF."""

import gc
import logging
import re
import warnings
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time
from io import BytesIO, StringIO
from types import ModuleType
from typing import Any, Self

from auditor.report.fonts import with_fonts, with_linked_fonts
from auditor.report.prose import printable
from auditor.report.table_layout import with_joints
from auditor.wording import listed

WIDEST_NAME = 24  # ems; a wider one may not fit a heading's line, and wraps between its parts
ARCHIVAL = {"pdf_variant": "pdf/a-3a", "pdf_tags": True}


@dataclass(frozen=True)
class Rendered:
    """The content of each file by name, with the problems and notices that arose in rendering."""

    files: dict[str, bytes] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)  # why a requested file or chapter is missing
    notices: list[str] = field(default_factory=list)

    def __add__(self, other: Self) -> Self:
        """Merge two results, without repeating a message."""
        problems, notices = dict.fromkeys(self.problems + other.problems), dict.fromkeys(self.notices + other.notices)
        return type(self)(self.files | other.files, list(problems), list(notices))


def in_formats(
    name: str,
    html: str,
    formats: Collection[str],
    created: date,
    attached: Mapping[str, bytes] | None = None,
    for_print: Callable[[], Any] | None = None,
) -> Rendered:
    """Return a page as HTML, PDF or both. If the PDF fails, return the HTML and report the problem.

    `for_print` returns the laid-out document, where print needs other markup than the screen.
    """
    page = Rendered({f"{name}.html": with_fonts(printable(html)).encode()})
    if "pdf" not in formats:
        return page
    try:
        with _gc_paused(), _missing_glyphs() as missing:
            content = to_pdf(for_print() if for_print else lay_out(html), created, attached)
    except Exception as error:  # the HTML and the record are still worth having
        problem = str(error) if isinstance(error, NoPdfError) else f"{name}.pdf could not be made: {error}"
        return page + Rendered(problems=[problem])
    printed = Rendered({f"{name}.pdf": content}, notices=[_missing_font(missing)] if missing else [])
    return printed + page if "html" in formats else printed


NO_PANGO = (
    "No PDF was made, because the Pango library is missing. Install it with "
    "`sudo apt install libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0` (Debian, Ubuntu), `brew install pango` "
    "(macOS) or `conda install -c conda-forge pango`, then run `auditor render` on this audit."
)


class NoPdfError(Exception):
    """This machine cannot make PDFs. The message says what to install."""


def lay_out(html: str) -> Any:
    """Return WeasyPrint's pages for some markup, with the bundled fonts. No file or address is read."""
    weasyprint = load_weasyprint()
    from weasyprint.urls import FatalURLFetchingError, URLFetcher, URLFetcherResponse

    markup, fonts = with_linked_fonts(_for_weasyprint(html))

    class FontFetcher(URLFetcher):
        def fetch(self, url: str, headers: Mapping[str, str] | None = None) -> URLFetcherResponse:
            return URLFetcherResponse(url, fonts[url]) if url in fonts else super().fetch(url, headers)

    fetcher = FontFetcher(allowed_protocols={"data"}, fail_on_errors=True)
    try:
        return weasyprint.HTML(string=markup, url_fetcher=fetcher).render(**ARCHIVAL)
    except FatalURLFetchingError as error:  # a BaseException, which callers would not catch
        raise ValueError(f"a template refers to a file or an address ({error}); embed it as a data: URL") from None


def _for_weasyprint(html: str) -> str:
    """Return the markup with places to wrap long names, and without what only costs time in print."""
    # Beside a <wbr> element WeasyPrint breaks words anywhere, so it gets a zero-width space.
    html = str(with_joints(html, WIDEST_NAME)).replace("<wbr>", "\N{ZERO WIDTH SPACE}")
    html = re.sub(r'<td data-title="[^"]*"', "<td", html)  # it is for narrow screens
    html = html.replace("</b> <span", " </b><span")  # a lone space would be laid out as a box of its own
    return printable(html)


def to_pdf(document: Any, created: date, attachments: Mapping[str, bytes] | None = None) -> bytes:
    """Return laid-out pages as a PDF/A-3a file. The same input gives the same bytes."""
    moment = datetime.combine(created, time(), UTC)
    files = [
        load_weasyprint().Attachment(
            file_obj=BytesIO(content), name=name, description=name, created=moment, modified=moment, relationship="Data"
        )
        for name, content in (attachments or {}).items()
    ]
    return document.write_pdf(attachments=files, finisher=_compress_streams, **ARCHIVAL)


def _compress_streams(_: Any, pdf: Any) -> None:
    """Compress each stream once. pydyf would do it at zlib's slowest level, and again to make the file's id."""
    for stream in (each for each in pdf.objects if getattr(each, "compress", False)):
        stream.compress = False
        content = stream.data.partition(b"\nstream\n")[2].removesuffix(b"\nendstream")
        stream.stream = [zlib.compress(content)]
        stream.extra["Filter"] = "/FlateDecode"


def _missing_font(codes: Collection[int]) -> str:
    letters = listed(f"U+{code:04X}" for code in sorted(codes))
    return (
        f"No installed font has {letters}, so the PDF shows boxes for them and is not valid PDF/A. Install a font "
        "that covers them (such as fonts-noto or fonts-noto-cjk), then run `auditor render` on this audit."
    )


def load_weasyprint() -> ModuleType:
    """Import WeasyPrint, or raise `NoPdfError` if its system libraries are missing."""
    try:
        with redirect_stdout(StringIO()), warnings.catch_warnings():  # without Pango it prints advice of its own
            warnings.filterwarnings("ignore", ".*Expect ugly output")  # of a machine with no fonts; ours are embedded
            import weasyprint
    except OSError:
        raise NoPdfError(NO_PANGO) from None
    return weasyprint


@contextmanager
def _gc_paused() -> Iterator[None]:
    """Pause garbage collection. Layout makes millions of objects, and collecting takes a quarter of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def _missing_glyphs() -> Iterator[set[int]]:
    """Collect the code points that no font covers, which WeasyPrint reports only in its log."""
    missing: set[int] = set()

    def log_filter(entry: logging.LogRecord) -> bool:
        if ".notdef" in str(entry.msg) and isinstance(entry.args, tuple):
            missing.update(code for code in entry.args if isinstance(code, int))
        return entry.levelno > logging.WARNING  # the other warnings are about rules meant for screens

    logger = logging.getLogger("weasyprint")
    logger.addFilter(log_filter)
    try:
        yield missing
    finally:
        logger.removeFilter(log_filter)
