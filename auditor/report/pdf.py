"""Prints a page of HTML as an archival, tagged PDF."""

import gc
import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from datetime import UTC, date, datetime, time
from io import BytesIO, StringIO
from types import ModuleType

from auditor.wording import listed

NO_PANGO = (
    "No PDF was made, because the Pango library is missing. Install it with "
    "`sudo apt install libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0` (Debian, Ubuntu), `brew install pango` "
    "(macOS) or `conda install -c conda-forge pango`, then run `auditor render` on this audit."
)


class NoPdfError(Exception):
    """This machine cannot make PDFs. The message says what to install."""


def to_pdf(html: str, created: date, attachments: Mapping[str, bytes] | None = None) -> tuple[bytes, list[str]]:
    """The PDF, and notices about it. It can fetch nothing, and the same input gives the same bytes."""
    weasyprint = load_weasyprint()
    from weasyprint.urls import FatalURLFetchingError, URLFetcher

    moment = datetime.combine(created, time(), UTC)
    files = [
        weasyprint.Attachment(
            file_obj=BytesIO(content), name=name, description=name, created=moment, modified=moment, relationship="Data"
        )
        for name, content in (attachments or {}).items()
    ]
    fetcher = URLFetcher(allowed_protocols={"data"}, fail_on_errors=True)
    try:
        with _collector_paused(), _missing_letters() as missing:
            page = weasyprint.HTML(string=html, url_fetcher=fetcher)
            content = page.write_pdf(pdf_variant="pdf/a-3a", pdf_tags=True, attachments=files)
    except FatalURLFetchingError as error:  # a BaseException, which callers would not catch
        raise ValueError(f"a template refers to a file or an address ({error}); embed it as a data: URL") from None
    if not missing:
        return content, []
    letters = listed(f"U+{code:04X}" for code in sorted(missing))
    return content, [
        f"No installed font has {letters}, so the PDF shows boxes for them and is not valid PDF/A. Install a font "
        "that covers them (such as fonts-noto or fonts-noto-cjk), then run `auditor render` on this audit."
    ]


def load_weasyprint() -> ModuleType:
    try:
        with redirect_stdout(StringIO()), warnings.catch_warnings():  # without Pango it prints advice of its own
            warnings.filterwarnings("ignore", ".*Expect ugly output")  # of a machine with no fonts; ours are embedded
            import weasyprint
    except OSError:
        raise NoPdfError(NO_PANGO) from None
    return weasyprint


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Layout makes millions of objects and frees few; collecting meanwhile costs a quarter of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def _missing_letters() -> Iterator[set[int]]:
    """WeasyPrint tells of a letter that no font has only through its log."""
    missing: set[int] = set()

    def note(entry: logging.LogRecord) -> bool:
        if ".notdef" in str(entry.msg) and isinstance(entry.args, tuple):
            missing.update(code for code in entry.args if isinstance(code, int))
        return entry.levelno > logging.WARNING  # the other warnings are about rules meant for screens

    logger = logging.getLogger("weasyprint")
    logger.addFilter(note)
    try:
        yield missing
    finally:
        logger.removeFilter(note)
