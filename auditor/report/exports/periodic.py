"""The page of the periodic review, as a document of its own."""

from auditor.errors import InputError
from auditor.record.record import Record


def files(record: Record) -> dict[str, bytes]:
    # The other exports draw nothing, and should not wait for these.
    from auditor.report.look import look_of
    from auditor.report.overview import overview
    from auditor.report.periodic import periodic_review
    from auditor.report.rendered import in_formats
    from auditor.report.templating import FigureCounter, environment

    if (review := periodic_review(record)) is None:
        raise InputError(
            "This audit has one period alone. Run it with `data.monitoring` in the card, or with --against."
        )
    jinja = environment(look=look_of(record.card.document, None, None))
    values = {"review": review, "figure": FigureCounter(jinja).place(review.figure)}
    html = jinja.get_template("periodic-review.html").render(overview(record), values=values)
    rendered = in_formats("periodic-review", html, ["pdf"], record.provenance.created)
    if rendered.problems:
        raise InputError(*rendered.problems)
    return rendered.files
