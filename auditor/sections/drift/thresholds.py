"""The numbers that decide the drift section's verdicts, beside each check's own `limit`.

Those without a source are chosen by judgement. `tests/sections/drift` holds them to simulated steady and drifting data.
"""

DRIFT_ALPHA = 0.001  # strict, since several checks each look at two pairs of sets

# Inputs
NOTABLE_PSI = 0.1  # by the convention of credit scoring, a PSI under 0.1 is slight and one over 0.25 large
LARGE_PSI = 0.25
NOTABLE_BLANKS = 0.05  # a change in the share of blanks
NOTABLE_NEW_CATEGORIES = 0.02  # the share of rows with a new category
MIN_ROWS_TO_PASS = 100  # fewer rows allow too few bins to see a change of shape
MAX_SEASONAL_DISTANCE = 3  # in standard deviations of the earlier set, which has its own seasons in it
MIN_BIN_ROWS = 20  # in the smaller set; thinner bins would measure chance
MIN_LEVEL_ROWS = 10  # expected in the smaller set, for a category to get its own bin
CLOCK_CORRELATION = 0.995  # the rank correlation with time above which a number is skipped as a clock
FREE_TEXT_LEVELS = 50  # a text column with more values, most of them distinct, is skipped

# Performance. The limit is in points of a metric that runs from 0 to 1; these factors convert other changes to it.
NOTABLE_CHANGE = 0.05  # the check's default limit
ERROR_SCALE = 1 / 2  # for the relative change in an error
CALIBRATION_SCALE = 1 / 4  # for the relative change in calibration
GROUP_SCALE = 1 / 2  # for a change within one group
# The share of a change that the mix of cases may leave unexplained, and still count as its cause.
MAX_UNEXPLAINED = 1 / 2
MAX_UNEXPLAINED_IF_SIGNIFICANT = 1 / 4
NOTABLE_UNMATCHED = 0.02  # the share of pending rows with scores unlike any tested, above which the dossier says so

# Time steps
MIN_STEP_ROWS = 100
MIN_STEP_EVENTS = 15  # expected cases of the rarer class
MIN_DECLARED_STEP_ROWS = 30  # with `monitoring.window_days`, a step with fewer joins the next

# Proposed limits, in standard deviations: the warning and action limits of a Shewhart control chart
REVIEW_SIGMAS = 2
ROLLBACK_SIGMAS = 3
MIN_WINDOWS_FOR_VARIANCE = 4
