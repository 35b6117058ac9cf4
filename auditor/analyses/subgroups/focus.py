"""The columns and groups that deserve a closer look."""

import numpy as np

from auditor.analyses.subgroups.breakdowns import declared, safe_sums
from auditor.analyses.subgroups.gaps import gaps_found
from auditor.stats.metric import ROWS
from auditor.stats.metrics.binary import EVENTS, NON_EVENTS
from auditor.study.groups import Grouping
from auditor.study.study import Study

MOST_COLUMNS = 3
MOST_GROUPS = 6
FEWEST_OF_EACH_OUTCOME = 40  # fewer would trace single cases, and leave too few to choose a threshold on


def in_focus(study: Study) -> dict[Grouping, list[int]]:
    """The columns with a gap, or else the first; in each, the groups with a gap and then the largest."""
    _, hits = gaps_found(study)
    singles = [hit for hit in hits if len(hit.group) == 1]
    columns = [column for hit in (*singles, *hits) for column in hit.group] or declared(study)[:1]
    chosen = {}
    for grouping in map(study.grouping, list(dict.fromkeys(columns))[:MOST_COLUMNS]):
        sums = safe_sums(study, grouping)
        scarcer = np.minimum(sums[EVENTS][0], sums[NON_EVENTS][0]) * sums.rows / sums[ROWS][0]
        usable = np.flatnonzero(grouping.has_results & (scarcer >= FEWEST_OF_EACH_OUTCOME)).tolist()
        flagged = [hit.index for hit in hits if hit.grouping is grouping]
        usable.sort(key=lambda index: (index not in flagged, -grouping.rows[index]))
        if len(usable) > 1:
            chosen[grouping] = sorted(usable[:MOST_GROUPS])
    return chosen
