"""The groups that are too small to judge, and the columns that therefore cannot pass."""

from typing import Any

import numpy as np

from auditor.analysis.banding import largest
from auditor.analysis.impact import SMALLEST_SHARE
from auditor.sections.subgroups.breakdowns import groupings, is_named, is_sensitive, safe_sums
from auditor.sections.subgroups.results import Unsettled
from auditor.sections.subgroups.sizes import gap_limit, size_of
from auditor.stats.contrasts import together
from auditor.stats.metric import Metric
from auditor.stats.significance import rows_to_settle
from auditor.stats.sums import Sums
from auditor.study.groups import Grouping
from auditor.study.privacy import Disclosure
from auditor.study.study import Study

MOST_UNSETTLED = 50
TOO_WIDE = 2  # limits; a group whose interval reaches further each way could hide a large gap


def is_open(study: Study, grouping: Grouping, unsettled: np.ndarray) -> bool:
    """Whether a column's unsettled groups deny it a pass: they hold most rows, or one is a sizeable sensitive group."""
    shares = grouping.rows / grouping.rows.sum()
    is_sizeable = is_named(grouping) & (shares >= SMALLEST_SHARE) & is_sensitive(study, grouping)
    return bool((~unsettled).sum() < 2 or shares[unsettled].sum() > 0.5 or (unsettled & is_sizeable).any())


def unsettled(study: Study, metric: Metric) -> dict[str, Any]:
    """Return the groups in which a gap of twice the limit could hide, and the rows that each would need."""
    enough = TOO_WIDE * gap_limit(study)

    def reach(sums: Sums) -> np.ndarray:
        found = sums.measure(metric)
        return size_of(study, metric, found.reach, found.value)

    listed, count, columns = [], 0, list[str]()
    for grouping in groupings(study):
        sums = safe_sums(study, grouping)
        whole = reach(together(sums))[0]
        # A withheld group's own spread must not show, so it is taken to be like the whole set's.
        by_size = whole * np.sqrt(len(study.test) / grouping.rows)
        own = np.where(grouping.disclosure == Disclosure.SHOWN, reach(sums), by_size)
        too_wide = ~(own <= enough) | grouping.is_too_small
        count += int(too_wide.sum())
        if len(grouping.columns) == 1 and is_open(study, grouping, too_wide):
            columns += grouping.columns
        for index in largest(grouping, MOST_UNSETTLED, too_wide):
            rows = int(grouping.rows[index])
            needed = rows_to_settle(rows, np.fmax(own[index], by_size[index]), enough)
            listed.append(Unsettled(group=grouping.groups[index], rows=rows, needed=needed and max(needed, rows + 1)))
    listed.sort(key=lambda each: (len(each.group), -each.rows))
    return {"unsettled": listed[:MOST_UNSETTLED], "unsettled_count": count, "unsettled_columns": columns}
