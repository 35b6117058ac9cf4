"""Rows that duplicate rows of an earlier set."""

from auditor.analysis import needs
from auditor.analysis.registry import Evidence, NotApplicable, analysis, check
from auditor.card.data import SET_NAMES
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.tags import Tag
from auditor.sections.leakage import overlaps
from auditor.sections.leakage.duplicate_search import Duplicates, find_duplicates
from auditor.sections.leakage.entity_overlap import entity_overlap
from auditor.sections.leakage.overlaps import RolePair
from auditor.sections.leakage.results import DuplicateOverlap, DuplicateRows, LeakageTag
from auditor.sections.leakage.row_hashes import row_hashers
from auditor.sections.leakage.thresholds import NEAR_OVER_EXACT, OVERLAP_LIMIT
from auditor.sections.leakage.trained_on_test import trained_on_test
from auditor.study.memoize import memoize
from auditor.study.study import Study


@memoize
def _duplicates(study: Study, role: str, against: str) -> Duplicates:
    """Return the exact duplicates between two sets, or the near duplicates if those are many more."""
    later, earlier = study.sets[role], study.sets[against]
    hasher, *rounded = row_hashers(study, role, against)
    # An entity that is meant to return may well have changed little.
    may_return = study.traits.has_series or (study.card.columns.entity and not study.card.expects_new_entities)
    near = None if may_return else find_duplicates(hasher.gridded(), later, earlier)
    # Rows that do not match on the grid cannot match exactly.
    equal = Duplicates(hasher) if near and not near.matches else find_duplicates(hasher, later, earlier)
    exact = max([equal, *(find_duplicates(each, later, earlier) for each in rounded)], key=lambda d: len(d.copies))
    return near if near and len(near.copies) > NEAR_OVER_EXACT * len(exact.copies) else exact


def duplicate_masks(study: Study) -> dict[RolePair, Duplicates]:
    """Return the duplicates for each pair of sets."""
    pairs = overlaps.role_pairs(study, *needs.features(study))
    if not row_hashers(study, *pairs[0])[0].features:
        raise NotApplicable("The model's only features are identifiers or the time.")
    return {pair: _duplicates(study, *pair) for pair in pairs}


@analysis("design.copied_rows", "Copied rows")
def find_duplicate_rows(study: Study) -> Evidence[DuplicateRows]:
    masks = duplicate_masks(study)
    part = DuplicateRows(overlaps=[_overlap(study, *pair, found) for pair, found in masks.items()])
    return Evidence(part, workpapers={"duplicate-rows": overlaps.workpaper(study, masks)})


def _overlap(study: Study, role: str, against: str, found: Duplicates) -> DuplicateOverlap:
    as_written = (row_hashers(study, each)[0].precisions for each in (role, against) if len(found.copies))
    rounded = found.hasher.is_gridded or any(each != found.hasher.precisions for each in as_written)
    return DuplicateOverlap(**dict(overlaps.measure(study, role, against, found)), alike=found.matches, rounded=rounded)


@check(
    "duplicate-rows",
    "Is the test set free of copies of earlier rows?",
    reads=find_duplicate_rows,
    limit=OVERLAP_LIMIT,
    related=[entity_overlap, trained_on_test],
    tags=[Tag.LEAK, Tag.LEAK_SEARCH, LeakageTag.DUPLICATES],
    fault="copied rows",
)
def duplicate_rows(found: DuplicateRows, record: Record, limit: float) -> list[Finding]:
    """Looks for rows with the same features and outcome in two of the training, validation and test sets.

    Rounding, slight noise, a change of type or letter case, and a new identifier or date do not hide a copy. Rows that
    are alike by chance, as in coarse data, do not count. Up to the limit, a share of the later set, the finding is low,
    as it is when the test set is not involved. It is high when a tenth of the test set comes from the training set, or
    the copies score clearly better.
    """
    worst = overlaps.most_severe(found.overlaps, lambda each: overlaps.severity(each, limit))
    if worst is None:
        return []
    later, earlier, rounded = SET_NAMES[worst.dataset], SET_NAMES[worst.against], ", once rounded" * worst.rounded
    return [
        Finding(
            severity=overlaps.severity(worst, limit),
            title=f"{worst.rows:,} {later} {record.terms.cases} are copies of {earlier} rows",
            message=f"{overlaps.describe_share(worst, record)} match a row of the {earlier} set in every "
            f"feature{rounded}, which chance does not explain. A model can score well on them from memory."
            f"{overlaps.describe_extent(found.overlaps, worst, record)}",
            advice="Remove repeated rows before splitting, and oversample only after it. Then fit and test again.",
        )
    ]
