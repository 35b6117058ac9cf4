"""The numbers that decide this section's verdicts. Each was chosen by judgement, unless a source is named."""

# Default limits, which a card may change.
EXCESS_ERROR_LIMIT = 0.1  # how far a forecast's error may exceed a baseline's in one slice, as a share of it
CLAIM_LIMIT = 0.01  # how far a claim may be from the measured value
LOST_SHARE_LIMIT = 0.9  # the share whose follow-up may end before the horizon; each of the rest then stands for ten
MISSING_SHARE_LIMIT = 0.02  # the share of test cases that may lack a prediction

MIN_SLICE_ROWS = 10  # for a horizon or a kind of series to be judged
MIN_CLAIM_DECIMALS = 2  # a claim of 0.8 is read as 0.80

# Trials use the same scale for lost outcomes: under 5% is of little concern, and over 20% threatens validity (the
# "5 and 20" rule; Sackett et al. 2000). A model chooses which cases it leaves blank, so the high limit is half of that.
MISSING_MEDIUM, MISSING_HIGH = 0.05, 0.1
