"""The numbers that decide this section's verdicts, each with its source."""

# Gaps in performance and decisions. Effect sizes are on the scale of a gap in ROC AUC.
GAP_LIMIT = 0.05  # chosen by judgement
RATE_SCALE = 2  # rates may differ by twice the limit, or 10 points; chosen by judgement
RELATIVE_SCALE = 5  # ratios may reach 1.25, which for selection rates is the four-fifths rule (29 CFR 1607.4(D))
MIN_CASES = 10  # in a metric's denominator, for its gap to be tested; chosen by judgement

# The family-wise level of each search. In a small group any significant gap is also large, so this alone sets the rate
# of false alarms. docs/subgroups.md gives the simulated rate.
SEARCH_ALPHA = 0.002
MAX_REMAINING_GAP = 0.5  # one group accounts for another's gap if less is left without it; chosen by judgement

# Power. Both are chosen by judgement.
MAX_HALF_WIDTH = 2  # of an interval, in limits; a wider one could hide a large gap
MAX_UNSETTLED_SHARE = 0.5  # of a column's rows, in groups with such intervals

# Case mix.
CLASS_MIX_GAP = 0.05  # the gap in a class's share from which a group has another class balance; chosen by judgement
MAX_UNEXPLAINED = 0.75  # the share of a gap that an explanation may leave; chosen by judgement
# With binormal scores d apart, a shift in the outcome's log odds shifts those of a rate about 1.7 / d times as far.
# This allows for a model as weak as d = 0.43, a ROC AUC of 0.62.
MAX_AMPLIFICATION = 4

# Calibration within groups.
SHIFT_LIMIT = 0.25  # in log odds, as for the calibration of the whole test set; chosen by judgement
MIN_INFORMATION = 5  # about five expected events, the usual minimum for a chi-squared test
MIN_CALIBRATION_ROWS = 20  # chosen by judgement

# Proxies, direct use and representation. All are chosen by judgement.
PROXY_AUC_LIMIT = 0.8
PROXY_AUC_MARGIN = 0.05  # how far below the limit the interval may reach
WEAK_PROXY_AUC = 0.6  # below this, the chapter says that the features reveal little
MIN_RELIANCE = 0.1  # in standard deviations of the output, for the model to count as using a proxy
MIN_HELD_OUT = 20  # rows in the group, and outside it
FLIP_LIMIT = 0.01  # the share of decisions that a sensitive attribute alone may change
SCARCITY_LIMIT = 2  # how many times scarcer than expected a group may be
