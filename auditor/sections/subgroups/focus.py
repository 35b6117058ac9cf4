"""The columns and groups that deserve a closer look."""

import numpy as np

from auditor.sections.subgroups.breakdowns import declared, safe_sums
from auditor.sections.subgroups.gaps import gaps_found
from auditor.stats.metric import ROWS
from auditor.stats.metrics.binary import EVENTS, NON_EVENTS
from auditor.study.groups import Grouping
from auditor.study.study import Study

MOST_COLUMNS = 3
MOST_GROUPS = 6
FEWEST_OF_EACH_OUTCOME = 40  # fewer would trace single cases, and leave too few to choose a threshold on


def in_focus(study: Study) -> dict[Grouping, list[int]]:
    """The columns with a gap, or else the first; in each, the groups with a gap and then the largest."""
    flagged = [gap.group for gap in gaps_found(study).gaps]
    columns = [column for group in sorted(flagged, key=len) for column in group] or declared(study)[:1]
    chosen = {}
    for grouping in map(study.grouping, list(dict.fromkeys(columns))[:MOST_COLUMNS]):
        sums = safe_sums(study, grouping)
        scarcer = np.minimum(sums[EVENTS][0], sums[NON_EVENTS][0]) * sums.rows / sums[ROWS][0]
        usable = np.flatnonzero(grouping.has_results & (scarcer >= FEWEST_OF_EACH_OUTCOME)).tolist()
        usable.sort(key=lambda index: (grouping.groups[index] not in flagged, -grouping.rows[index]))
        if len(usable) > 1:
            chosen[grouping] = sorted(usable[:MOST_GROUPS])
    return chosen
