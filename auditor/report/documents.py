"""The dossier and the model card of an audit, as files."""

from collections.abc import Collection
from pathlib import Path

from auditor.record.record import Record
from auditor.record.storage import RECORD_FILE, to_json
from auditor.report.dossier import write_dossier
from auditor.report.look import look_of
from auditor.report.overview import overview
from auditor.report.pages import Rendered, blamed_on, environment

__all__ = ["Rendered", "render"]


def render(
    record: Record, formats: Collection[str], *, templates: Path | None = None, logo: Path | None = None
) -> Rendered:
    """Both documents in each of `formats` that is "html" or "pdf"."""
    if not {"html", "pdf"} & set(formats):
        return Rendered()
    look = look_of(record.card.document, templates, logo)
    with blamed_on(templates):
        jinja = environment(templates, look)
        dossier, problems = write_dossier(record, jinja)
        model_card = jinja.get_template("model-card.html").render(overview(record))
    rendered, created = Rendered(problems=problems), record.provenance.created
    rendered.add("dossier", dossier, formats, created, {RECORD_FILE: to_json(record)} if "pdf" in formats else None)
    rendered.add("model-card", model_card, formats, created)
    return rendered
