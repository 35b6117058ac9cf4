"""The numbers that decide the checks of outputs. Each was chosen by judgement, unless its comment says otherwise."""

# The model's own decisions.
DECISION_MISMATCH_LIMIT = 0.02  # share of the cases that either rule flags

# Repeated calls. Differences are in probability, or shares of the predictions' standard deviation.
REPEAT_NOISE = 1e-5  # single precision, summed in another order
REPEAT_LIMIT = 0.001

# Stored predictions, on the same scale.
STORED_NOISE = 1e-4  # another machine, or features that were rounded when they were saved
MAX_PROBABILITY_STEP = 0.1  # 0 and 1 alone are not taken for rounded probabilities
MATERIAL_DIFFERENCE = 0.005
DIFFERING_SHARE_LIMIT = 0.01

# The scale of predictions. These were set by simulating poor and biased models that are on the right scale;
# `tests/sections/outputs/test_prediction_scale.py` repeats that in small.
Z_CERTAIN = 4.0  # strict, since several readings are tried and a finding is high
Z_BETTER_THAN_BIAS = 2.5  # for a reading to beat mere bias, once the level is known to be wrong
WRONG_LEVEL = 1.2  # ratio of mean outcome and mean prediction, from which other readings are tried
GROSS_LEVEL = 5.0  # from which the ratio is beyond any bias
RIGHT_LEVEL = 1.1  # within which a reading must bring it
FITTED_LEVEL = 0.02  # standard deviations: the mean residual of a model on its own training set
MIN_ERROR_LEFT = 0.01  # a column that leaves a smaller share of the error was computed from the outcome

# Other bounds on a transformation or an offset.
MIN_IN_DOMAIN = 0.99  # share of outcomes for which the transformation is finite
GROSS_GAP_STDS = 3  # of the outcome's logarithm; so large a gap is hardly closed by chance
GROSS_RELATIVE_BIAS = 0.05  # of the transformed mean, which may remain once such a gap is closed
MAX_BIAS_STDS = 0.1  # of the transformed outcome, which may remain once a smaller gap is closed
Z_NO_WORSE = -1
ERROR_RATIO = 2  # of squared errors, from which one fit counts as clearly worse than another
MIN_OFFSET_STDS = 0.5  # mean error, in standard deviations of the errors, from which an added offset is sought
MAX_ERROR_LEFT = 0.5  # share of the error variance that an offset may leave
UNEXPLAINED_LEVEL = 2.0  # with a log link, a model's training total is near the outcomes' unless it had an offset

# Sentinels for missing values.
MIN_SENTINEL_SHARE = 0.01  # of rows with a sentinel, or a missing value, from which the other is tried
MIN_ERROR_REMOVED = 0.03

# Slipped predictions. Agreement is a correlation over a stretch of the file. A test simulates the false alarms.
MIN_SLIPPED_ROWS = 50
MIN_AGREEMENT_GAIN = 0.1  # of the neighbour's outcome over the row's own
MAX_OWN_AGREEMENT = 0.5  # as a share of the neighbour's; in a smooth series the two are about equal

# By judgement. Overrides move about a tenth of the grades, and each also displaces a case at the edge of a grade.
MOST_OVERRIDDEN = 0.25
