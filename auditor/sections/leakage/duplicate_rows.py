"""Rows that duplicate rows of an earlier set, or look like further records of the same people or things."""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from auditor import wording
from auditor.analysis import needs, reference_models
from auditor.analysis.registry import Evidence, NotApplicable, NotAssessed, analysis, check
from auditor.card.data import SET_NAMES
from auditor.probes.encoding import encoded_values
from auditor.record.record import Record
from auditor.record.rows import Finding, Question
from auditor.record.tags import Tag
from auditor.sections.leakage import near_copies, overlaps, split_cost, thresholds
from auditor.sections.leakage.duplicate_search import NO_KEYS, Duplicates, find_duplicates
from auditor.sections.leakage.entity_overlap import entity_overlap
from auditor.sections.leakage.fold_splits import largest_split, splits
from auditor.sections.leakage.interpolation import find_interpolated, gathering_classes
from auditor.sections.leakage.leak_search import search_of
from auditor.sections.leakage.near_copies import FURTHER, Neighbourhoods, find_near_copies, neighbourhoods
from auditor.sections.leakage.outcome_statistics import has_target_encoding
from auditor.sections.leakage.overlaps import RolePair, RowMask
from auditor.sections.leakage.results import DuplicateOverlap, DuplicateRows, HiddenEntity, LeakageTag
from auditor.sections.leakage.row_hashes import row_hashers
from auditor.sections.leakage.text_copies import find_text_copies
from auditor.sections.leakage.trained_on_test import trained_on_test
from auditor.stats.binning import crosstab
from auditor.stats.merging import Distinct
from auditor.study.dataset import SEARCH_ROWS
from auditor.study.memoize import memoize
from auditor.study.rows import Rows
from auditor.study.study import Study


@dataclass(frozen=True, eq=False)
class Copies:
    """The exact and the near copies in the later of two sets. Calling it returns their row mask."""

    exact: Duplicates
    near: Distinct = NO_KEYS  # by `Rows.key`
    sample: Distinct | None = None  # the rows in which near copies were found, if those are not all
    by_text: bool = False
    interpolated: bool = False

    def __call__(self, rows: Rows) -> np.ndarray:
        return self.exact(rows) | self.near.holds(rows.key)


@memoize
def _duplicates(study: Study, role: str, against: str) -> Duplicates:
    """Return the exact duplicates between two sets, at the precision that finds most."""
    hashers = row_hashers(_searched(study, against), role, against)

    def in_split(split: Study) -> Duplicates:
        found = (find_duplicates(each, split.sets[role], split.sets[against]) for each in hashers)
        return max(found, key=lambda each: len(each.copies))

    def merged(first: Duplicates, other: Duplicates) -> Duplicates:
        return replace(first, matches=first.matches + other.matches, copies=first.copies + other.copies)

    return reduce(merged, map(in_split, splits(study, against)))


def _searched(study: Study, against: str) -> Study:
    return next(splits(study, against))


@memoize
def _copies(study: Study, role: str, against: str) -> Copies:
    split = _searched(study, against)
    exact, found = _duplicates(study, role, against), neighbourhoods(split, role, against)
    if (precision := row_hashers(split, role, against)[0].outcome) is None:
        return Copies(exact)
    searches = []
    if found:
        is_exact = exact(found.later)
        is_near = find_near_copies(found, precision, is_exact)
        is_made = find_interpolated(split, found, role, against) & ~is_exact
        searches.append((found.later.key, is_near | is_made, False, bool(is_made.sum() > is_near.sum())))
    if study.texts and not near_copies.entities_return(study):
        rows, is_copy = find_text_copies(study, role, against, precision)
        searches.append((rows.key, is_copy & ~exact(rows), True, False))
    if not searches:
        return Copies(exact)
    keys, is_near, by_text, interpolated = max(searches, key=lambda each: each[1].mean())
    if is_near.any() and has_target_encoding(search_of(study, thresholds.LEAK_AUC)):
        return Copies(exact)  # a feature that holds the outcome draws rows of one outcome together
    is_sampled = is_near.any() and len(keys) < len(study.sets[role])
    return Copies(exact, Distinct.of(keys[is_near]), Distinct.of(keys) if is_sampled else None, by_text, interpolated)


def duplicate_masks(study: Study) -> dict[RolePair, Duplicates]:
    """Return the exact duplicates for each pair of sets."""
    pairs = overlaps.role_pairs(study, *needs.features(study))
    if study.card.columns.count:
        raise NotAssessed("A table of counts does not tell its cases apart, so copies cannot be traced in it.")
    if not row_hashers(_searched(study, pairs[0][1]), *pairs[0])[0].features:
        raise NotApplicable("The model's only features are identifiers or the time.")
    return {pair: _duplicates(study, *pair) for pair in pairs}


def counted_copy_masks(study: Study) -> dict[RolePair, RowMask]:
    """Return the copies for each pair of sets, leaving out a pair whose copies are known only in a sample."""
    return {pair: found for pair in duplicate_masks(study) if (found := _copies(study, *pair)).sample is None}


@analysis("design.copied_rows", "Copied rows")
def find_duplicate_rows(study: Study) -> Evidence[DuplicateRows]:
    masks = {pair: _copies(study, *pair) for pair in duplicate_masks(study)}
    measured = {pair: _overlap(study, *pair, found) for pair, found in masks.items()}
    tested = measured.get(("test", "train"))
    # Copies look like entities too, and are the better explanation.
    hidden = (
        _hidden_entity(largest_split(study))
        if tested and tested.rows <= thresholds.OVERLAP_LIMIT * tested.total
        else None
    )
    part = DuplicateRows(overlaps=list(measured.values()), hidden_entity=hidden)
    return Evidence(part, workpapers={"duplicate-rows": overlaps.workpaper(study, masks)})


def _overlap(study: Study, role: str, against: str, found: Copies) -> DuplicateOverlap:
    exact, sample, total = found.exact, found.sample, len(study.sets[role])
    as_written = (
        row_hashers(_searched(study, against), each)[0].precisions for each in (role, against) if len(exact.copies)
    )
    near = round(len(found.near) * (total / len(sample) if sample else 1))
    count = min(overlaps.count(study.sets[role], exact) + near, total)
    within = (lambda rows: sample.holds(rows.key)) if sample else None
    oversampled = oversampled_classes(study) if count and (role, against) == ("test", "train") else []
    return DuplicateOverlap(
        dataset=role,
        against=against,
        rows=count,
        total=total,
        effect=overlaps.effect(study, found, within) if count and role == "test" and not oversampled else None,
        oversampled=oversampled,
        alike=exact.matches,
        rounded=any(each != exact.hasher.precisions for each in as_written),
        near=near,
        by_text=found.by_text and near > 0,
        interpolated=found.interpolated,
        searched=len(sample) if sample else None,
    )


@memoize
def oversampled_classes(study: Study) -> list[str]:
    """Return the classes of which many test rows are copies, while another class has few.

    The rest of such a class is mostly made from training rows too, or is their source, so it gives no honest score.
    """
    if not (study.traits.has_classes and study.test.has_outcomes and ("test", "train") in duplicate_masks(study)):
        return []
    found, rows, classes = _copies(study, "test", "train"), study.test.sample(SEARCH_ROWS), study.task.classes
    rows = rows.take(found.sample.holds(rows.key)) if found.sample else rows
    counts = crosstab((rows.outcomes.actual, found(rows)), (len(classes), 2))
    min_rows = max(thresholds.MIN_CATEGORY_ROWS, study.card.privacy.min_group)
    return [classes[index] for index in gathering_classes(counts[:, 1], counts.sum(axis=1), min_rows).tolist()]


def _hidden_entity(study: Study) -> HiddenEntity | None:
    """Return the sign of an entity that the card does not name, if there is one.

    Rows of one entity have alike outcomes, and rows that are only a little less similar do not: in the terms of
    geostatistics, the variogram of the outcome jumps near zero. In smooth data it rises gradually.
    """
    if study.card.columns.entity or study.task.needs_whole_units or not reference_models.can_be_fitted(study):
        return None
    if (found := neighbourhoods(study, "test", "train")) is None:
        return None
    if column := _identifying_feature(study, found.later):
        return HiddenEntity(column=column, reference=reference_models.headline_without(study, [column]))
    # A quick model that cannot read every feature misses what any neighbour knows.
    if not reference_models.unread(study) and _nearest_row_tells_more(study, found):
        return HiddenEntity(reference=reference_models.headline_without(study, []))
    return None


def _outcome_vectors(study: Study, rows: Rows) -> np.ndarray:
    """Return the outcomes as rows by classes, or as one column of numbers."""
    actual = rows.outcomes.actual[:, None]
    return (actual == np.arange(len(study.task.classes))).astype(float) if study.traits.has_classes else actual


def _identifying_feature(study: Study, test: Rows) -> str | None:
    """Return a numeric feature whose exact value tells the outcome, while the next value tells little."""
    train = reference_models.training_rows(study)
    known, wanted = _outcome_vectors(study, train), _outcome_vectors(study, test)
    gains = {}
    for feature in row_hashers(study, "test", "train")[0].features:
        if not feature.is_number:
            continue
        values, first, counts = np.unique(encoded_values(train, feature), return_index=True, return_counts=True)
        if len(values) < thresholds.MIN_IDENTIFYING_VALUES:
            continue
        own = encoded_values(test, feature)
        place = np.searchsorted(values, own).clip(max=len(values) - 2)
        recurs = (values[place] == own) & (counts[place] <= len(train) / thresholds.MIN_IDENTIFYING_VALUES)
        if recurs.mean() < thresholds.MIN_RECURRING_SHARE:
            continue
        same, beside, far = (
            np.abs(wanted[recurs] - known[first[(place[recurs] + step) % len(values)]]).sum(axis=1)
            for step in (0, 1, len(values) // 2)
        )
        if (
            same.sum() < thresholds.MAX_SAME_VALUE_ERROR * beside.sum()
            and beside.sum() > thresholds.MIN_NEXT_VALUE_ERROR * far.sum()
            and near_copies.exceeds_chance(int((same < beside).sum()), int((same != beside).sum()), 0.5)
        ):
            gains[feature.name] = 1 - same.sum() / beside.sum()
    return max(gains, key=gains.__getitem__, default=None)


def _nearest_row_tells_more(study: Study, found: Neighbourhoods) -> bool:
    """Return whether rows cluster, and the nearest one predicts what further ones and a quick model both miss."""
    neighbours, ratio = found.by_all, max(thresholds.COPY_DISTANCE_RATIOS)
    differs = neighbours.distances[:, 0] > 0
    isolated = int((near_copies.is_isolated(neighbours, ratio) & differs).sum())
    if not near_copies.exceeds_chance(isolated, int(differs.sum()), near_copies.chance_of_isolation(neighbours, ratio)):
        return False
    outcomes, known = _outcome_vectors(study, found.later), _outcome_vectors(study, found.earlier)
    usual = known[neighbours.positions[:, FURTHER]].mean(axis=1)
    lead = known[neighbours.positions[:, 0]] - usual
    if not _are_correlated(lead[differs], (outcomes - usual)[differs]):
        return False
    quick = reference_models.quick_booster(study, tuple(study.features))
    predicted = (quick.probability if study.traits.has_classes else quick.predicted).reshape(len(quick), -1)
    _, ours, theirs = np.intersect1d(found.later.key, reference_models.tested_rows(study).key, return_indices=True)
    ours, theirs, classes = ours[differs[ours]], theirs[differs[ours]], slice(-predicted.shape[1], None)
    return _are_correlated(lead[ours, classes], outcomes[ours, classes] - predicted[theirs])


def _are_correlated(first: np.ndarray, second: np.ndarray) -> bool:
    """Return whether two matrices are materially correlated, by a test that allows for unequal variances."""
    first, second = first - first.mean(axis=0), second - second.mean(axis=0)
    products = (first * second).sum(axis=1)
    material = thresholds.MIN_NEIGHBOUR_CORRELATION * np.linalg.norm(first) * np.linalg.norm(second)
    return bool(products.sum() > max(material, thresholds.MIN_NEIGHBOUR_Z * np.linalg.norm(products - products.mean())))


@check(
    "duplicate-rows",
    "Is the test set free of copies of earlier rows?",
    reads=find_duplicate_rows,
    limit=thresholds.OVERLAP_LIMIT,
    related=[entity_overlap, trained_on_test],
    explains=[Tag.CALIBRATION],
    tags=[Tag.LEAK, Tag.LEAK_SEARCH, LeakageTag.DUPLICATES],
    fault="copied rows",
)
def duplicate_rows(found: DuplicateRows, record: Record, limit: float) -> list[Finding | Question]:
    """Looks for rows with the same features and outcome in two of the training, validation and test sets, or folds.

    Rounding, a change of type or letter case, and a new identifier or date do not hide a copy. Near copies, made by
    noise, by SMOTE or by editing one field, are found by their nearest neighbours, in a sample if the sets are large.
    SMOTE also shows where one class alone has values between a column's steps, or rows exactly in line.
    Those of free text are found by the rare runs of three words that they share.
    Rows that are alike by chance, as in coarse data, do not count. Up to the limit, a share of the later set, the
    finding is low, as it is when the test set is not involved. It is high when a tenth of the test set comes from the
    training set, the copies score clearly better, or a class was oversampled.

    Where test rows look like further records of people or things in the training set, and the card names no entity, it
    asks. `columns.entity` answers that, as does `deployment.new_entities: false`.
    """
    worst = overlaps.most_severe(found.overlaps, lambda each: overlaps.severity(each, limit))
    findings = [_finding(found, worst, record, limit)] if worst else []
    if found.hidden_entity is None or _has_named_cause(record):
        return [*findings]
    return [*findings, _question(found.hidden_entity, record)]


def _has_named_cause(record: Record) -> bool:
    """Return whether a column that is reported elsewhere explains why neighbouring rows share their outcome."""
    design = record.sections.design
    columns = [
        each for part in (design.undeclared_entities, design.undeclared_clocks) if part for each in part.suspects
    ]
    leaks = design.giveaways.giveaways if design.giveaways else []
    return any(split_cost.severity(each) != "low" for each in columns) or any(
        each.stands_out and each.is_material and each.how in ("encoded", "product", "sum") for each in leaks
    )


def _finding(found: DuplicateRows, worst: DuplicateOverlap, record: Record, limit: float) -> Finding:
    later, earlier = SET_NAMES[worst.dataset], SET_NAMES[worst.against]
    other, rows = f"the {earlier} set", f"{earlier} rows"
    if overlaps.is_between_folds(worst, record):
        other, rows = "another fold", "rows in other folds"
    kind, how = "copies", f"match a row of {other} in every feature{', once rounded' * worst.rounded}"
    if worst.near:
        kind = "near copies" if worst.near == worst.rows else "copies or near copies"
        how = f"have the outcome of a row of {other} and almost the same {'text' if worst.by_text else 'features'}"
    if worst.interpolated:
        how = "repeat other rows, or hold values that were worked out between two of them"
    sources = (
        "Edited, reposted and augmented texts" if worst.by_text else "Added noise, SMOTE and records entered twice"
    )
    causes = f" {sources} leave such rows, and not all of them can be traced."
    sampled = f" The numbers are estimated from a sample of {worst.searched:,}." if worst.searched else ""
    severity = overlaps.severity(worst, limit)
    if worst.oversampled:
        severity = "low" if severity == "low" else "high"
        causes = (
            f" They gather where the outcome is {wording.in_quotes(worst.oversampled, 4)}, as after oversampling or "
            "SMOTE before the split. Not all such rows can be traced, so leaving these out gives no honest score: it "
            "may be far lower."
        )
    return Finding(
        severity=severity,
        title=f"{'About ' * bool(sampled)}{worst.rows:,} {later} {record.terms.cases} are {kind} of {rows}",
        message=f"{overlaps.describe_share(worst, record)} {how}, which chance does not explain. "
        f"A model can score well on them from memory.{causes * bool(worst.near or worst.oversampled)}"
        f"{overlaps.describe_extent(found.overlaps, worst, record)}{sampled}",
        advice="Ask the developers to remove repeated rows before splitting, and to oversample or add noise only "
        "after it. Then audit the refitted model.",
    )


def _question(found: HiddenEntity, record: Record) -> Question:
    cases, metric = record.terms.cases, record.study.headline
    sign = (
        f"Test {cases} have outcomes like those of training rows with exactly the same “{found.column}”, and unlike "
        "those with the next value."
        if found.column
        else f"The outcomes of test {cases} follow the most similar training row more than the features explain."
    )
    named = record.sections.design.undeclared_entities
    unused = [each.column for each in named.suspects if each.column not in record.study.features] if named else []
    stake, hint = "", f" (perhaps “{unused[0]}”)" if unused else ""
    if metric and (reported := record.measure(metric)) and found.reference:
        quick = f"without “{found.column}”" if found.column else "that is too small to memorise much"
        stake = (
            f" If not, the {record.label(metric)} of {wording.point(reported)} stands. As a guide to the other case, "
            f"a quick model {quick} scores {wording.estimate(found.reference)}."
        )
    return Question(
        title="Are the same people or things in both the training and the test set?",
        message=f"{sign} Repeated records of one person or thing do that. If there are such, the test result may be "
        f"too good for new ones.{stake} Name the column that identifies them{hint}, or set "
        "`deployment.new_entities: false` if the model will meet no new ones.",
        answered_by="columns.entity",
        columns=[found.column] if found.column else unused[:1],
    )
