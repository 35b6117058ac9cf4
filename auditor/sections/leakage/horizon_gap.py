"""Whether the training outcomes were already known when the test period began."""

from auditor.analysis.registry import NotApplicable, NotAssessed, check
from auditor.card.data import SET_NAMES
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.tags import Tag
from auditor.sections.leakage.results import LeakageTag, TimeOverlaps
from auditor.sections.leakage.thresholds import OVERLAP_LIMIT
from auditor.sections.leakage.time_overlap import describe_duration, time_overlaps


@check(
    "horizon-gap",
    "Were the training outcomes known when the test began?",
    reads=time_overlaps,
    limit=OVERLAP_LIMIT,
    tags=[Tag.LEAK, Tag.PROCEDURAL, LeakageTag.TEMPORAL],
    fault="too short a gap before the test",
)
def horizon_gap(found: TimeOverlaps, record: Record, limit: float) -> list[Finding]:
    """An outcome takes `validation.horizon_days` to be known, so the test period should start that long after training.

    Otherwise the model has learnt from events that lay in the future of the first test rows. The finding is medium,
    or low up to the limit, a share of the test set.
    """
    horizon = record.card.validation.horizon_days
    gaps = found.overlaps
    if not (record.card.expects_future and found.in_days and gaps) or any(each.rows > each.ties for each in gaps):
        raise NotApplicable("It applies to a test set of later dates than the training set's.")
    if horizon is None:
        if record.traits.has_series:
            raise NotApplicable("A forecast's outcome is known at its own time.")
        raise NotAssessed("It is not said how long an outcome takes. Give `validation.horizon_days`.")
    worst = max(gaps, key=lambda each: (each.within_horizon > 0, each.against == "train"))
    if not worst.within_horizon or worst.length is None:
        return []
    earlier = SET_NAMES[worst.against]
    gap, takes = (describe_duration(each, in_days=True) for each in (worst.length, horizon))
    return [
        Finding(
            severity="medium" if worst.within_horizon / worst.total > limit and worst.against == "train" else "low",
            title=f"The test starts {gap} after the {earlier} set, but outcomes take {takes}",
            message=f"When the first {record.cases(worst.within_horizon, 'test')} were due a prediction, the "
            f"last {earlier} outcomes were not yet known. A model in use could not have learnt from them.",
            advice=f"Ask for a split with a gap of {takes} between the {earlier} and test periods.",
            columns=[str(record.card.columns.time)],
        )
    ]
