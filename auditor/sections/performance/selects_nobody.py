"""A model that flags no case, or every case."""

from auditor.analysis import needs
from auditor.analysis.registry import NotAssessed, check
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.sections.performance.overall import overall
from auditor.sections.performance.results import Overall, PerformanceTag
from auditor.wording import exact


@check("selects-nobody", "Does the model flag some cases, and not all?", reads=overall, tags=[PerformanceTag.CONFUSION])
def selects_nobody(found: Overall, record: Record, limit: None) -> list[Finding]:
    """A model that flags no case, or every case, makes no decision at all, and ratios between groups are undefined.

    The finding is medium, or low where the card gave no threshold and one was assumed.
    """
    needs.trait(record, record.traits.has_positive_class)
    rate, study = record.measure("selection_rate"), record.study
    if rate is None:
        raise NotAssessed(needs.remedy("predicted"))
    if rate.value not in (0, 1):
        return []
    assumed = "assumed " * study.threshold_assumed
    where = "" if study.threshold is None else f" at the {assumed}threshold of {exact(study.threshold)}"
    return [
        Finding(
            severity="low" if study.threshold_assumed else "medium",
            title=f"The model selects {'everybody' if rate.value else 'nobody'}{where}",
            message=f"It flags {'all' if rate.value else 'none'} of the {record.cases(rate.n)}, so it makes "
            "no decision, and the measures of decisions say nothing about it.",
            advice="Set `decision.threshold` to the one that will be used, on the scale of the model's output.",
        )
    ]
