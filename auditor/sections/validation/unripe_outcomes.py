"""Label maturity: counts the rows too recent for their outcome to be known, which every measure leaves out."""

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.registry import Evidence, NotApplicable, NotAssessed, analysis, check
from auditor.analysis.views import is_dated
from auditor.card.data import SET_NAMES
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.sections.validation.results import LabelMaturity, ValidationTag
from auditor.study.preparation import ExclusionReason
from auditor.study.study import Study


@analysis("design.ripeness", "Outcomes that are not yet known")
def label_maturity(study: Study) -> Evidence[LabelMaturity]:
    declared, has_dates = study.card.validation, is_dated(study.test.example)
    if not declared.horizon_days and (not has_dates or study.traits.has_series):
        raise NotApplicable("It applies to dated rows whose outcome takes time.")
    if not (declared.horizon_days and declared.as_of):
        raise NotAssessed(
            "It is not said when outcomes are known. Give `validation.horizon_days` and `validation.as_of`."
        )
    if not has_dates:
        raise NotAssessed("The rows have no dates. Give a column of them as `columns.time`.")
    needs.cases(study, "actual")
    sets = {role: dataset for role, dataset in study.sets.items() if role != "monitoring"}
    return Evidence(
        LabelMaturity(unripe={role: each.excluded.get(ExclusionReason.IMMATURE, 0) for role, each in sets.items()})
    )


@check(
    "unripe-outcomes",
    "Has every outcome had time to be known?",
    reads=label_maturity,
    tags=[ValidationTag.LABEL_MATURITY],
)
def unripe_outcomes(found: LabelMaturity, record: Record, limit: None) -> list[Finding]:
    """Rows that are less than `validation.horizon_days` older than `validation.as_of` are left out, and counted.

    Among them an event that is still to come looks like none. The finding is low, since the audit's measures are right.
    """
    counts = [f"{rows:,} in the {SET_NAMES[role]} set" for role, rows in found.unripe.items() if rows]
    if not counts:
        return []
    horizon = record.card.validation.horizon_days
    assert horizon is not None  # the analysis requires it
    training_note = " If the model was fitted on them, it has learnt too low a risk." * bool(found.unripe.get("train"))
    return [
        Finding(
            severity="low",
            title=f"It is too soon to know the outcome of {record.cases(sum(found.unripe.values()))}",
            message=f"They were left out of every measure: {wording.listed(counts)}. Results that include them will "
            f"differ from this audit's.{training_note}",
            advice=f"Audit again once {wording.exact(horizon)} days have passed for "
            "all of them, or leave them out of any quoted result.",
        )
    ]
