"""The numbers that decide this section's verdicts. Each is chosen by judgement, unless a source is given."""

# Weak slices.
EXCESS_LOSS_LIMIT = 0.3  # over the loss of all cases with similar predictions
MIN_SLICE_ROWS = 30  # in the half that is searched; half as many must be held out
MIN_SLICE_SHARE, MAX_SLICE_SHARE = 0.005, 0.6
MIN_SEARCH_Z = 3.0  # the z-score in the searched half from which a slice is tested on the other
MAX_OVERLAP = 0.5  # the share of a slice's excess loss that may lie in better slices
MIN_ROWS_TO_PASS = 400  # with fewer, finding nothing says little

# A weak slice that looks like noise is a low finding.
BASELINE_LOSS_RATIO = 1 + EXCESS_LOSS_LIMIT / 2  # model's loss over the baseline's: inside the slice, against outside
MAX_LINEAR_SHARE = 0.1  # if a straight line removes more of the slice's squared error, the model is at fault
SIMILAR_ERROR_RATIO = 1.15  # of the mean absolute error, inside against outside
MIN_BIN_ROWS = 20  # for a bin to count in the test of gradual change

# Patterns in the residuals.
CORRELATION_LIMIT = 0.15  # for curvature and autocorrelation
SPREAD_RATIO_LIMIT = 1.5  # between the top and the bottom third of predictions
OUTLIER_DEVIATIONS = 3  # the three-sigma rule: 0.3% of normal errors lie beyond
OUTLIER_SHARE_LIMIT = 0.02
MIN_RESIDUALS = 100
