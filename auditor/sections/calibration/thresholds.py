"""The numbers that decide the calibration verdicts. A card can change each check's limit."""

# Default limits, all chosen by judgement.
MISCALIBRATION_LIMIT = 0.25  # relative error of the odds, or of the calibration slope
BIAS_LIMIT = 0.5  # in root mean squared errors
FACTOR_LIMIT = 0.25  # relative excess of a level's outcomes over its predictions, or the reverse
GRADE_EXCESS_LIMIT = 0.25  # relative excess of a grade's observed rate over its prediction
GRADE_FALL_LIMIT = 0.2  # relative fall of the observed rate from one grade to the next
UNDERCOVERAGE_LIMIT = 0.5  # relative excess of the outcomes outside the model's own intervals

# Multiples of a check's limit. A fitted model is always a little off, so a finding needs evidence against an error of
# TOLERATED, not against a perfect model. A pass is an equivalence test: the interval must exclude RULED_OUT. Simulated
# in tests/sections/calibration/test_bias.py.
TOLERATED = 0.5
RULED_OUT = 1.5

# Predicted amounts. Multiples of the limit, with their size at its default in brackets.
BIAS_OF_TOTAL = 0.2  # (10%) the customary band for actual over expected claims, and for a forecast's bias
BIAS_IN_STD = 0.5  # (0.25 standard deviations) the shift of the mean that the drift section reports
BAND_GAPS_OF_TOTAL = 0.5  # (25% of the total, summed over the bands) matches MISCALIBRATION_LIMIT
NEGLIGIBLE_STD = 0.1  # standard deviations, at any limit: half of Cohen's "small" effect

# Probabilities, all chosen by judgement.
MIN_MEAN_GAP = 0.2  # times the limit and the minority outcome's share: a smaller mean gap is never a finding
BAND_GAP_FLOOR = 0.4  # times the same: a gap that is tolerated in any band
ONE_SIDED_SHARE = 0.8  # the net gap over the sum of absolute gaps, above which the errors have one direction
ALL_GRADES_EXCESS = 0.5  # times the limit, for all grades pooled: 12.5% by default, close to BIAS_OF_TOTAL

# A grade's traffic light, by its uncorrected p-value. The ECB asks for the p-value and sets no limits; these are
# customary, and the defaults of R's scorecraft.
AMBER_P, RED_P = 0.05, 0.01

# The chapter's remarks, chosen by judgement.
WORTHWHILE_BRIER_GAIN = 0.005  # as a share of the Brier score
COVERAGE_SLACK = 0.02  # conformal coverage also varies with the calibration sample

# Of the indices of concentration, as stored and as shown: rounding twice would change a digit.
INDEX_DECIMALS = 3
