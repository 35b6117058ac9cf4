"""Rows that are copies of rows of an earlier set."""

from auditor.analysis import needs
from auditor.analysis.registry import Evidence, NotApplicable, analysis, check
from auditor.card.data import SET_NAMES
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.tags import Tag
from auditor.sections.leakage import overlap_findings, overlaps
from auditor.sections.leakage.duplicate_search import Twins, twins_of
from auditor.sections.leakage.overlaps import Pair
from auditor.sections.leakage.results import CopiedRows, Copies
from auditor.sections.leakage.row_hashes import recipes
from auditor.study.memoize import memoize
from auditor.study.study import Study


@memoize
def _copies(study: Study, role: str, against: str) -> Twins:
    later, earlier = study.sets[role], study.sets[against]
    plain, *coarser = recipes(study, role, against)
    # An entity that is meant to return may well have changed little.
    may_return = study.traits.has_series or (study.card.columns.entity and not study.card.expects_new_entities)
    near = None if may_return else twins_of(plain.blurred(), later, earlier)
    # Where no rows are alike when blurred, none is equal.
    equal = Twins(plain) if near and not near.alike else twins_of(plain, later, earlier)
    exact = max([equal, *(twins_of(each, later, earlier) for each in coarser)], key=lambda twins: len(twins.copies))
    return near if near and len(near.copies) > 2 * len(exact.copies) else exact


def markers(study: Study) -> dict[Pair, Twins]:
    pairs = overlaps.pairs_with(study, *needs.features(study))
    if not recipes(study, *pairs[0])[0].features:
        raise NotApplicable("The model's only features are identifiers or the time.")
    return {pair: _copies(study, *pair) for pair in pairs}


@analysis("design.copied_rows", "Copied rows")
def copied_rows(study: Study) -> Evidence[CopiedRows]:
    marked = markers(study)
    part = CopiedRows(overlaps=[_overlap(study, *pair, twins) for pair, twins in marked.items()])
    return Evidence(part, workpapers={"duplicate-rows": overlaps.workpaper(study, marked)})


def _overlap(study: Study, role: str, against: str, twins: Twins) -> Copies:
    as_written = (recipes(study, each)[0].precisions for each in (role, against) if len(twins.copies))
    rounded = twins.recipe.is_blurred or any(each != twins.recipe.precisions for each in as_written)
    return Copies(**dict(overlaps.overlap(study, role, against, twins)), alike=twins.alike, rounded=rounded)


@check(
    "duplicate-rows",
    "Is the test set free of copies of earlier rows?",
    reads=copied_rows,
    limit=0.01,
    related=["entity-overlap", "trained-on-test"],
    tags=[Tag.LEAK, Tag.LEAK_SEARCH],
    fault="copied rows",
)
def duplicate_rows(found: CopiedRows, record: Record, limit: float) -> list[Finding]:
    """Looks for rows with the same features and outcome in two of the training, validation and test sets.

    Rounding, slight noise, a change of type or letter case, and a new identifier or date do not hide a copy. Rows that
    are alike by chance, as in coarse data, do not count. Up to the limit, a share of the later set, the finding is low,
    as it is when the test set is not involved. It is high when a tenth of the test set comes from the training set, or
    the copies score clearly better.
    """
    told = overlap_findings.gravest(found.overlaps, lambda each: overlap_findings.severity(each, limit))
    if told is None:
        return []
    later, earlier, rounded = SET_NAMES[told.dataset], SET_NAMES[told.against], ", once rounded" * told.rounded
    return [
        Finding(
            severity=overlap_findings.severity(told, limit),
            title=f"{told.rows:,} {later} {record.terms.cases} are copies of {earlier} rows",
            message=f"{overlap_findings.share_of(told, record)} match a row of the {earlier} set in every feature{rounded}, "
            f"which chance does not explain. A model can score well on them from memory."
            f"{overlap_findings.extent(found.overlaps, told, record)}",
            advice="Remove repeated rows before splitting, and oversample only after it. Then fit and test again.",
        )
    ]
