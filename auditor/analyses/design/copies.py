"""Rows that are in two sets, beyond those that are alike by chance.

In coarse data many rows have a twin by chance, but then still more have a near miss: a row that differs in one
column. Copies have none. So rows are ranked by how unusual their values are, and twins count as copies only as far
down that ranking as they clearly outnumber what the near misses predict, or else the twins that the earlier set
has within itself. The first finds rows that were repeated before the split, and the second copies in coarse data.
Copies with slight noise are sought among blurred rows, by the second rule alone: like cases are no repeated ones.
"""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from auditor.analyses import needs
from auditor.analyses.design import overlaps
from auditor.analyses.design.overlaps import Marker
from auditor.analyses.design.row_keys import Recipe, recipes
from auditor.analyses.registry import Evidence, NotApplicable, analysis, check
from auditor.card.data import SET_NAMES
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.sections.design import CopiedRows, Copies
from auditor.stats.merging import Distinct
from auditor.study.dataset import Dataset
from auditor.study.once import once
from auditor.study.rows import Rows
from auditor.study.sampling import SEARCH_ROWS
from auditor.study.study import Study

DEPENDENCE = 10  # related columns make twins likelier than near misses suggest; this factor allows for it
UNUSUAL = 0.1  # the most twins that a row may expect, were its columns unrelated, and still count as a copy
DEFAULT = 0.05  # a value this common, such as 0, may stand in many columns at once
FEWEST = 3
FEWEST_IN_COARSE_DATA = 10
BANDS = 10
UNSEEN = 0.25  # twins allowed for in a band of rarity that shows none


@dataclass(frozen=True, eq=False)
class Twins:
    recipe: Recipe
    known: Distinct  # the keys of the earlier set
    alike: int = 0
    shares: list[pd.Series] = field(default_factory=list)  # of each value of each column, in the earlier set
    least_rarity: float = np.inf

    def rarity(self, rows: Rows) -> np.ndarray:
        """Minus the log of the chance of each row's values. A column's default value counts for nothing."""
        total = np.zeros(len(rows))
        for cells, shares in zip(self.recipe.cells(rows), self.shares, strict=True):
            place = shares.index.get_indexer(pd.Index(cells))
            total -= np.log(np.where((place == 0) & (shares.iloc[0] > DEFAULT), 1, shares.to_numpy()[place]))
        return total

    def __call__(self, rows: Rows) -> np.ndarray:
        if np.isinf(self.least_rarity):
            return overlaps.nothing(rows)
        marks = self.known.holds(self.recipe.keys(rows))
        marks[marks] = self.rarity(rows.take(marks)) >= self.least_rarity
        return marks


@once
def copied(study: Study, role: str, against: str) -> Twins:
    """Marks the rows of one set that are copies of rows of the other."""
    later, earlier = study.sets[role], study.sets[against]
    found = [_twins(recipe, later, earlier) for recipe in recipes(study, role, against)]
    exact = found[0] if len(found) == 1 else max(found, key=lambda twins: overlaps.count(later, twins))
    if study.task.name == "forecast" or (study.card.columns.entity and not study.card.expects_new_entities):
        return exact  # an entity that is meant to return may well have changed little
    near = _twins(found[0].recipe.blurred(), later, earlier)
    return near if overlaps.count(later, near) > 2 * overlaps.count(later, exact) else exact


def _twins(recipe: Recipe, later: Dataset, earlier: Dataset) -> Twins:
    known = earlier.fold(lambda rows: Distinct.of(recipe.keys(rows)))
    alike = overlaps.count(later, lambda rows: known.holds(np.sort(recipe.keys(rows))))
    if alike < FEWEST:
        return Twins(recipe, known, alike)
    history, rows = earlier.sample(SEARCH_ROWS), later.sample(SEARCH_ROWS)
    counts = [pd.Series(cells).value_counts() for cells in recipe.cells(history)]
    shares = [each / len(history) for each in counts]
    twins = Twins(recipe, known, alike, shares)
    rarity = twins.rarity(rows)
    unusual = np.flatnonzero(rarity >= np.log(len(earlier) / UNUSUAL))
    unusual = unusual[np.argsort(-rarity[unusual], kind="stable")]
    is_twin = known.holds(recipe.keys(rows)[unusual])
    if is_twin.sum() < FEWEST:
        return twins
    doubts = np.minimum(DEPENDENCE * _near_misses(recipe, rows.take(unusual), earlier, counts), DEPENDENCE)
    within = _twins_within(twins, history, rarity[unusual]) * len(earlier) / len(history)
    surpluses = (
        np.cumsum(is_twin - doubts.max(axis=0)) - FEWEST + 0.5,
        np.cumsum(is_twin - 2 * within - (doubts[-1] if recipe.outcome else 0)) - FEWEST_IN_COARSE_DATA,
    )
    ends = [surplus.argmax() for surplus in surpluses[bool(recipe.steps) :] if surplus.max() > 0]
    return replace(twins, least_rarity=rarity[unusual[max(ends)]]) if ends else twins


def _twins_within(twins: Twins, history: Rows, rarity: np.ndarray) -> np.ndarray:
    """The share of the earlier set's own rows, of about this rarity, that have a twin in it."""
    own = twins.rarity(history)
    edges = np.quantile(own, np.arange(1, BANDS) / BANDS)
    band, has_twin = np.searchsorted(edges, own), pd.Index(twins.recipe.keys(history)).duplicated(keep=False)
    shares = (np.bincount(band, has_twin, BANDS) + UNSEEN) / (np.bincount(band, minlength=BANDS) + 1)
    return shares[np.searchsorted(edges, rarity)]


def _near_misses(recipe: Recipe, rows: Rows, earlier: Dataset, counts: list[pd.Series]) -> np.ndarray:
    """The twins to expect, by column and row: those that differ in that column alone, times the odds of agreeing."""
    keys = recipe.keys(rows)
    wanted = [keys - cells for cells in recipe.cells(rows)]

    def matches(part: Rows) -> np.ndarray:
        whole = recipe.keys(part)
        all_but_one = [
            _occurrences(whole - cells, each) for cells, each in zip(recipe.cells(part), wanted, strict=True)
        ]
        return np.array(all_but_one) - _occurrences(whole, keys)

    agree = np.array([(each * (each - 1)).sum() / max(each.sum() * (each.sum() - 1), 1) for each in counts])
    return earlier.fold(matches) * (agree / np.maximum(1 - agree, 0.5))[:, None]


def _occurrences(values: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return pd.Series(values).value_counts(sort=False).reindex(wanted, fill_value=0).to_numpy(np.int32)


def markers(study: Study) -> dict[tuple[str, str], Twins]:
    pairs = overlaps.pairs_with(study, *needs.features(study))
    if not recipes(study, *pairs[0])[0].features:
        raise NotApplicable("The model's only features are identifiers or the time.")
    return {pair: copied(study, *pair) for pair in pairs}


@analysis("Copied rows")
def copied_rows(study: Study) -> Evidence[CopiedRows]:
    marked: list[tuple[Copies, Marker]] = []
    for pair, twins in markers(study).items():
        fields = overlaps.counted(study, *pair, twins)
        own = {tuple(recipes(study, role)[0].precisions) for role in pair} if fields["rows"] else set()
        rounded = bool(twins.recipe.steps) or any(each != tuple(twins.recipe.precisions) for each in own)
        marked.append((Copies(**fields, alike=twins.alike, rounded=rounded), twins))
    papers = overlaps.workpapers(study, "duplicate-rows", marked)
    return Evidence(CopiedRows(overlaps=[overlap for overlap, _ in marked]), workpapers=papers)


@check(
    "duplicate-rows",
    "Is the test set free of copies of earlier rows?",
    reads=copied_rows,
    limit=0.01,
    related=["entity-overlap", "trained-on-test"],
)
def duplicate_rows(found: CopiedRows, record: Record, limit: float) -> list[Finding]:
    """Looks for rows with the same features and outcome in two of the training, validation and test sets.

    Rounding, slight noise, a change of type or letter case, and a new identifier or date do not hide a copy. Rows that
    are alike by chance, as in coarse data, do not count. Up to the limit, a share of the later set, the finding is low.
    It is high when a tenth of the test set comes from the training set, or the copies score clearly better.
    """
    told = overlaps.gravest(found.overlaps, lambda each: overlaps.severity(each, limit))
    if told is None:
        return []
    later, earlier, rounded = SET_NAMES[told.dataset], SET_NAMES[told.against], ", once rounded" * told.rounded
    return [
        Finding(
            severity=overlaps.severity(told, limit),
            title=f"{told.rows:,} {later} {record.terms.cases} are copies of {earlier} rows",
            message=f"{overlaps.share_of(told, record)} match a row of the {earlier} set in every feature{rounded}, "
            f"which chance does not explain. A model can score well on them from memory."
            f"{overlaps.worth(told.effect, record)}{overlaps.elsewhere(found.overlaps, told, record)}",
            advice="Remove repeated rows before splitting, and oversample only after it. Then fit and test again.",
        )
    ]
