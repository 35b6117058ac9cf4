"""The dossier and the model card of an audit, as files."""

from collections.abc import Collection
from pathlib import Path

from jinja2 import TemplateError

from auditor.errors import InputError
from auditor.record.record import Record
from auditor.record.storage import RECORD_FILE, to_json
from auditor.report.dossier import write_dossier
from auditor.report.overview import overview
from auditor.report.pages import Rendered, describe, environment

__all__ = ["Rendered", "render"]


def render(record: Record, formats: Collection[str], *, templates: Path | None = None) -> Rendered:
    """Both documents in each of `formats` that is "html" or "pdf"."""
    if not {"html", "pdf"} & set(formats):
        return Rendered()
    try:
        jinja = environment(templates)
        dossier, problems = write_dossier(record, jinja)
        model_card = jinja.get_template("model-card.html").render(overview(record))
    except TemplateError as error:
        if templates is None:
            raise
        raise InputError(f"{templates}: {describe(error)}. Correct that template, or remove it.") from None
    rendered, created = Rendered(problems=problems), record.provenance.created
    rendered.add("dossier", dossier, formats, created, {RECORD_FILE: to_json(record)} if "pdf" in formats else None)
    rendered.add("model-card", model_card, formats, created)
    return rendered
