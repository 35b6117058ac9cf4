"""Statistical power: which groups are too small to rule out a large gap, and which columns therefore cannot pass."""

import numpy as np

from auditor.analysis.banding import largest_groups
from auditor.analysis.impact import MIN_REFERENCE_SHARE
from auditor.sections.subgroups.effect_sizes import effect_size
from auditor.sections.subgroups.groupings import groupings, has_label, is_sensitive, pooled_sums
from auditor.sections.subgroups.results import UnderpoweredGroup
from auditor.sections.subgroups.thresholds import MAX_HALF_WIDTH, MAX_UNSETTLED_SHARE
from auditor.stats.contrasts import pool_all
from auditor.stats.metric import Metric
from auditor.stats.significance import rows_for_half_width
from auditor.stats.sums import ResampledSums
from auditor.study.groups import Grouping
from auditor.study.privacy import Disclosure
from auditor.study.study import Study

MAX_LISTED = 50


def blocks_pass(study: Study, grouping: Grouping, unsettled: np.ndarray) -> bool:
    """Return whether the `unsettled` groups keep their column from passing.

    They do if fewer than two other groups remain, if they hold most rows, or if one is a sizeable sensitive group.
    """
    shares = grouping.rows / grouping.rows.sum()
    is_sizeable = has_label(grouping) & (shares >= MIN_REFERENCE_SHARE) & is_sensitive(study, grouping)
    return bool(
        (~unsettled).sum() < 2 or shares[unsettled].sum() > MAX_UNSETTLED_SHARE or (unsettled & is_sizeable).any()
    )


def underpowered_groups(study: Study, metric: Metric, limit: float) -> tuple[list[UnderpoweredGroup], int, list[str]]:
    """Return the largest groups whose intervals are too wide, how many there are, and the columns that they block."""
    widest = MAX_HALF_WIDTH * limit

    def half_width(sums: ResampledSums) -> np.ndarray:
        found = sums.measure(metric)
        return effect_size(study, metric, found.reach, found.value)

    listed, count, columns = [], 0, list[str]()
    for grouping in groupings(study):
        sums = pooled_sums(study, grouping)
        whole = half_width(pool_all(sums))[0]
        # A withheld group's own spread must not show, so it is taken to be like the whole set's.
        by_size = whole * np.sqrt(len(study.test) / grouping.rows)
        own = np.where(grouping.disclosure == Disclosure.SHOWN, half_width(sums), by_size)
        too_wide = ~(own <= widest) | grouping.is_too_small
        count += int(too_wide.sum())
        if len(grouping.columns) == 1 and blocks_pass(study, grouping, too_wide):
            columns += grouping.columns
        for index in largest_groups(grouping, MAX_LISTED, too_wide):
            rows = int(grouping.rows[index])
            needed = rows_for_half_width(rows, np.fmax(own[index], by_size[index]), widest)
            listed.append(
                UnderpoweredGroup(group=grouping.groups[index], rows=rows, needed=needed and max(needed, rows + 1))
            )
    listed.sort(key=lambda each: (len(each.group), -each.rows))
    return listed[:MAX_LISTED], count, columns
