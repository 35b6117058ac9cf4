"""The dossier for Word and Excel. Both are converted from its markup, so a new chapter needs nothing here."""

from importlib.util import find_spec
from pathlib import Path

from auditor import wording
from auditor.errors import InputError
from auditor.record.record import Record
from auditor.report.dossier import Dossier
from auditor.report.look import look_of
from auditor.report.rendered import NoPdfError, Rendered
from auditor.report.table_layout import whole_tables
from auditor.report.templating import environment, template_errors

NO_WORD = 'dossier.docx needs the extra `word`. In auditor\'s folder, run: pip install ".[word]"'
NO_PICTURES = (
    "dossier.docx was not made, because its figures need the Pango library. Install that as for the PDFs, then run "
    "`auditor render` on this audit."
)


def can_write_word() -> bool:
    return all(map(find_spec, ("docx", "pypdfium2")))


def check_word(templates: Path | None) -> None:
    """Raise InputError if Word's libraries are missing, or the organisation's styles cannot be read."""
    if not can_write_word():
        raise InputError(NO_WORD)
    from auditor.report.office.word_styles import house_document

    house_document(templates)


def word_file(record: Record, templates: Path | None, logo: Path | None) -> Rendered:
    """Return `dossier.docx`, which has what the PDF has, and the detail that the PDF only names."""
    check_word(templates)
    from auditor.report.office.word import to_word

    look = look_of(record.card.document, templates, logo)
    with template_errors(templates):
        dossier = Dossier(record, environment(templates, look))
        html = dossier.html(dossier.sheet, is_print=True, is_unabridged=True)
    try:
        return Rendered({"dossier.docx": to_word(html, record.provenance.created, look, templates)}, dossier.problems)
    except NoPdfError:
        return Rendered(problems=[NO_PICTURES])
    except ValueError as error:
        return Rendered(problems=[f"dossier.docx could not be made: {error}"])


def excel_file(record: Record, templates: Path | None, logo: Path | None) -> Rendered:
    """Return `dossier.xlsx`, which has every table that the HTML has, with all of its rows and digits."""
    from auditor.report.office.excel import to_excel

    look = look_of(record.card.document)
    with template_errors(templates), whole_tables(), wording.tracing() as trace:
        dossier = Dossier(record, environment(templates, look))
        html = dossier.html(dossier.sheet)
    return Rendered({"dossier.xlsx": to_excel(html, trace, record, look)}, [*map(trace.removed, dossier.problems)])
