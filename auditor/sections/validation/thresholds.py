"""The numbers that decide the verdicts on the test set and the fit. Those without a source are chosen by judgement."""

CLASS_SHARE_LIMIT = 0.25  # default limit: the difference between two sets' shares of a class, over the larger

FIT_GAP_LIMIT = 0.05  # default limit of over- and underfitting: a difference in ROC AUC or a like metric
ERROR_GAP_FACTOR = 3  # a relative difference between errors is divided by this before it meets that limit
OVERCONFIDENT_SLOPE = 0.5  # a calibration slope; sound forests and boosted trees often lie between this and 1

HARD_SHARE = 0.1  # of the training rows of each class, those with the largest loss
HARDEST_SHARE = 0.03  # the end of that tail, which dropping outliers empties
EMPTY_TAIL_P_VALUE = 1e-5  # of its Poisson count; strict, since the cut-off is itself estimated
FEW_HARD_LEFT = 0.6  # the test set's share of hard cases over the training set's, up to which it is asked about
OVERWHELMING_P_VALUE = 1e-6  # about five standard errors; below it, a random split cannot be the cause
FLATTERING_GAIN = 0.02  # of the test result over the training result: in ROC AUC, or as a share of the error
MIN_HARD_CASES = 10  # expected in the test set, for a pass; with fewer, even none at all is hardly significant

PERMUTATION_ALPHA = 0.05  # the conventional level
MIN_SHUFFLED_UNITS = 10  # with fewer, a failed permutation test is inconclusive

# The target widths of intervals in a binary task are in `small_test_set.WIDTHS`.
ERROR_INTERVAL_WIDTH = 0.2  # relative to the error, which is then known to within a tenth either way
MIN_OUTCOME_CASES = 100  # events and non-events: the rule of thumb of Vergouwe et al. (2005)
MIN_CASES_FOR_WIDTH = 30  # of each outcome; with fewer, a narrow interval may only be luck
SERIOUS_SHORTFALL = 2  # the rows needed over the rows given, above which the finding is medium

BLANK_SHARE_GAP_LIMIT = 0.05  # default limit: a group's share of blank outcomes, minus that of the rest
MANY_BLANKS_SHARE = 0.05  # from which censored blanks could overstate a binary outcome by a twentieth
HIGH_BLANK_SHARE = 0.2  # of the test set, from which the finding is high
MIN_BLANK_OUTCOMES = 30  # with fewer, a difference within chance is inconclusive
