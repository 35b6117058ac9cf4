"""The numbers that decide the verdicts on the test set and the fit. Those without a source are chosen by judgement."""

CLASS_SHARE_LIMIT = 0.25  # default limit: the difference between two sets' shares of a class, over the larger

FIT_GAP_LIMIT = 0.05  # default limit of over- and underfitting: a difference in ROC AUC or a like metric
ERROR_GAP_FACTOR = 3  # a relative difference between errors is divided by this before it meets that limit
OVERCONFIDENT_SLOPE = 0.5  # a calibration slope; sound forests and boosted trees often lie between this and 1

PERMUTATION_ALPHA = 0.05  # the conventional level
MIN_SHUFFLED_UNITS = 10  # with fewer, a failed permutation test is inconclusive

# The target widths of intervals in a binary task are in `stats.sample_size.WIDTHS`.
ERROR_INTERVAL_WIDTH = 0.2  # relative to the error, which is then known to within a tenth either way
MIN_OUTCOME_CASES = 100  # events and non-events: the rule of thumb of Vergouwe et al. (2005)
MIN_CASES_FOR_WIDTH = 30  # of each outcome; with fewer, a narrow interval may only be luck
SERIOUS_SHORTFALL = 2  # the rows needed over the rows given, above which the finding is medium

BLANK_SHARE_GAP_LIMIT = 0.05  # default limit: a group's share of blank outcomes, minus that of the rest
HIGH_BLANK_SHARE = 0.2  # of the test set, from which the finding is high
MIN_BLANK_OUTCOMES = 30  # with fewer, a difference within chance is inconclusive
