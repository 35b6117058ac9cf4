"""The numbers that decide the leakage checks. Each was chosen by judgement, unless its comment says otherwise.

`tests/sections/leakage` holds them to simulated studies with and without each leak.
"""

# Overlaps between sets: duplicates, entities and time.
OVERLAP_LIMIT = 0.01  # share of the later set up to which a finding is low
HIGH_OVERLAP = 0.1  # share of the test set from which a finding is high, whatever its effect
MATERIAL_GAIN = 0.02  # in the headline metric, of the affected rows over the others
MAX_BOUNDARY_SHARE = 0.5  # of test rows on the last training date, for the sets to count as merely meeting

# Duplicates against chance matches. Set on about 90 public data sets, sound and with copies planted.
MIN_DUPLICATES = 3  # distinct rows
MATCHES_OVER_CHANCE = 25  # leaves room for dependence between more than two columns
MAX_EXPECTED_MATCHES = 0.1  # of a row that counts as rare
MIN_SHARE_OF_MATCHES = 0.05  # a smaller excess among many chance matches is more likely an error of their estimate
DEFAULT_ROW_SHARE = 0.05  # of the earlier set; a row this common is a kind of case, such as all zeros
MIN_DEFAULT_ROWS = 20
MIN_KEY_COLLISIONS = 10  # that chance should give on some columns, for their absence to show a key
MAX_CHANCE_SHARE = 0.2  # of the duplicates, going by the rows that match in their features alone
PAIR_CUTOFFS = (1, 0.1, 0.01)  # expected matches of a row, up to which pairs of equal rows are counted in turn
MIN_PARTED_SHARE = 2 / 3  # of those pairs, that lie across the sets; at least half of these are then copies
MIN_ROUNDED_SHARE = 0.005  # of a set's rows that are rounded further than the rest, to search at their precision too
MIN_DROPPED_DIGITS = 3  # in a row, for it to count as rounded; one row in 1,000 ends in so many zeros by chance
MIN_OVERSAMPLED_SHARE = 0.2  # of a class, traced as copies...
MIN_OVERSAMPLED_RATIO = 5  # ...and how many times the share of another class that is
MAX_BALANCED_RATIO = 1.1  # up to which two classes are of equal size; ADASYN leaves them a little apart
MIN_NOVEL_SHARE = 0.9  # of the values between a column's steps, that lie at a fraction of their own
MIN_ORIGINAL_SHARE = 0.01  # of an oversampled class, that is still on those steps; chance puts 0.002 there
MAX_DIRECTION_SHARE = 0.02  # of a class's rows, whose lines may be parallel

# Near copies and unnamed entities. Set on about 80 public data sets, sound and with copies or entities planted.
COPY_DISTANCE_RATIOS = (1 / 3, 1 / 10, 1 / 30, 1 / 100)  # of the distance to the nearest, over that to the tenth
NEIGHBOUR_ALPHA = 1e-4  # of each binomial test; strict, since several ratios, distances and features are tried
MIN_NEAR_COPIES = 10
# The largest share of the suspects that chance may account for, by the p-value of their outcomes' agreement.
MAX_FALSE_DISCOVERY_RATES = {NEIGHBOUR_ALPHA: 0.1, 1e-9: 1 / 3}
MIN_COPY_KAPPA = 0.85  # agreement with the nearest row's outcome, beyond that with further rows; sound sets reach 0.7
MIN_NEIGHBOUR_CORRELATION = 0.15  # of the nearest row's outcome with a quick model's error; panels give 0.2 to 0.3
MIN_NEIGHBOUR_Z = 3
MIN_IDENTIFYING_VALUES = 50  # of a feature, for one of them to stand for an entity
MIN_RECURRING_SHARE = 0.3  # of test rows whose value is a rare value of the training set
MAX_SAME_VALUE_ERROR = 2 / 3  # of guessing the outcome from a row with the same value, over one with the next value
MIN_NEXT_VALUE_ERROR = 0.4  # of the latter, over a row with a distant value; less marks a smooth relation

# Target leakage. A strength is a ROC AUC or a correlation on held-out rows.
LEAK_AUC = 0.97
LEAK_RANK_CORRELATION = 0.95
LEAK_FLAG_AUC = 0.9  # a flag or a missing value seldom says this much unless the outcome decided it
BLANK_TOLERANCE = 0.01  # in ROC AUC, by which a feature may explain blanks worse than the outcome, and still count
MIN_MISSING_SHARE = 0.05  # fewer missing values may legitimately lie at one end of a numeric outcome
MIN_CATEGORY_ROWS = 25
MIN_CATEGORY_PURITY = 0.95
MIN_CATEGORY_COVERAGE = 0.15  # share of the class that lies in the category
MIN_CATEGORY_ODDS_RATIO = 100
EXCEPTION_PSEUDOCOUNT = 3  # the rule of three: the 95% upper bound on a count that was observed as zero
MAX_CLASS_SHARE = 0.6  # a pure category of a commoner class is no surprise
EXACT_CORRELATION = 0.999995  # of a linear combination with the outcome; leaves room for rounding only
EQUAL_WEIGHT_STRENGTH = 0.995  # enough when the terms have equal weights
MAX_WEIGHT_RATIO = 1.1  # up to which weights count as equal
NEAR_PERFECT_ERROR = 0.005  # a feature that errs less is a leak, whatever the others achieve
MIN_ERROR_RATIO = 2.5  # of all other features together over the suspect, for it to stand out
EASY_TASK_STRENGTH = 0.95  # where the other features reach this, a pure category is no surprise
MIN_SEARCHED_ROWS = 30  # for a pass
MIN_VOUCHING_AUC = 0.85  # of the unsuspected features, for suspects to vouch for each other; iris's sepals reach 0.87

# Statistics of the outcome inside a feature.
CENTRE_TOLERANCE = 0.2  # standard deviations, between a value and the mean or median that it may be
ENCODING_TOLERANCES = (0.05, 0.001)  # standard errors; an honest value comes this near 4 times in 100, and in 5,000
MIN_ENCODED_VALUES = 8
MIN_ENCODED_SHARE = 0.7  # of the values; chance gives 6 of 8 about once in ten million
MIN_EXACT_SHARE = 0.2  # of the values, within the finer tolerance
BALANCE_TOLERANCE = 0.001  # in rows, between a feature's total and its class's count; chance gives 1 in 10,000 or less
# Neighbouring values whose statistic is out of order. For an honest feature, doubling the rows removes about half.
MIN_DISORDER, MIN_DISORDER_SHARE = 10, 0.2  # in the test rows alone, and in the others alone
MAX_POOLED_DISORDER = 0.1  # in all rows, as a share of the lesser of those
MATERIAL_ENCODING = 0.005  # categories per row, which is about the share of variance that the leak explains
MIN_MEASURED_VALUES = 15  # a feature with fewer is a category, whose levels may well differ from their neighbours
MIN_FILL_ROWS = 10
MIN_FILL_PROMINENCE = 3  # times as common as any value that is as pure, and times as pure as its neighbours
FILL_P_VALUE = 1e-8  # leaves room for thousands of features and classes

# A leak in one subgroup. Skill runs from 0 to 1: the Gini coefficient (2 AUC - 1), or the squared correlation.
MIN_SUBGROUP_ROWS = 80
MIN_SUBGROUP_SHARE = 0.02
SUBGROUP_SCREEN = 0.5  # the share of variance explained in sample, from which a subgroup is cross-validated
MAX_SKILL_ELSEWHERE = 0.4
MAX_VON_NEUMANN_RATIO = 1.4  # of the outcome along a measurement; 2 without order, and at most about 1 for a leak

# Features that carry the result.
MIN_DOMINANT_SKILL = 0.55  # of the strongest feature alone, from which models are fitted without it
DOMINANT_ERROR_RATIO = 2.5  # of the error without them to the error with them; most sound public sets stay below 2
CLUSTER_SKILL_SHARE = 0.85  # of the strongest feature's skill, for another to be left out with it
MAX_CLUSTER_SIZE = 4  # more strong features than this, or than half of all, make an easy task
CUT_AUC = 0.999  # of the outcome for a category; leaves room for rounding only

# Late features.
LATE_DATE_SHARE = 0.5  # of a feature's dates that follow the row's own time

# Training on the test rows.
ADVANTAGE_LIMIT = 0.3  # share of the reference model's error that the audited model avoids
SCREENING_SHARE = 2 / 3  # of that limit, from which stronger reference models are fitted
MAX_RELATIVE_GAP = 0.4  # a result is "as in training" within this share of the way to the reference's

# Preprocessing.
FLOAT32_RTOL = 2e-7  # about twice the machine epsilon of single precision
MEAN_TOLERANCE = 1e-4  # as a share of the distance between the training and the test mean
REFIT_RTOL = 1e-6  # between a step's fitted values and those of its clone
MAX_MEDIAN_TIES = 3  # a median with more ties can match by chance...
MIN_MATCHING_COLUMNS = 3  # ...but not in this many columns at once
STANDARDISED_STD = (0.8, 1.25)  # of a feature that may have been standardised

# Features selected on all rows, by the z-scores of their links with the outcome.
MIN_SELECTED_Z = 1.5  # the lowest cut-off that is tried; features without any effect bunch below it
CALIPER = 0.5  # holds three quarters of the best 1% of null z-scores, by the normal tail
CALIPER_MARGIN = 1.0  # one standard error on either side
MAX_FEATURE_CORRELATION = 0.3  # up to which two features count as independent

# The declared procedure.
TEST_USES_LIMIT = 3

# Undeclared entity and time columns.
MIN_OVERLAP_TO_REPORT = 0.05  # share of test rows
HIGH_SPLIT_COST = 0.15  # in ROC AUC, or as a share of the error; the finding is medium from MATERIAL_GAIN
MIN_SPLIT_ROWS = 50  # to fit a quick model on, and to test it on
MIN_SERIAL_Z = 3  # of the rise of the outcome's variogram along a column...
MIN_SERIAL_SHARE = 0.02  # ...and its share of the variance; an outcome that only rises gives 0.015
MIN_TURNS = 10  # rises, and falls, of the outcome along a column; the row numbers of a file sorted by it have fewer
MIN_ROWS_PER_PERIOD = 5  # for values to be periods, such as months; dates of birth are shared by fewer
MIN_ENTITIES = 20
MIN_NAMED_ENTITIES = 10  # in a column of text that is no feature, such as hospitals
MIN_REPEATS = 30
MIN_FIXED_COLUMNS = 2  # that are constant within each value, as sex and birthplace are for a person
NEAR_CONSTANT_SHARE = 0.9  # a column whose mode is this common is constant within anything

# Near copies of free text. Set on simulated templates and stock sentences, and on public tweets with copies planted.
MIN_TEXT_RESEMBLANCE = 0.6  # Dice's coefficient of two texts' shingles; one changed word in ten leaves about 0.7
MIN_STOCK_RESEMBLANCE = 0.8  # more than one long sentence of two gives
RARE_SHINGLE_SHARE, RARE_SHINGLE_TEXTS = 0.001, (2, 20)  # of the earlier texts, and the bounds on their number
MIN_RARE_SHINGLES = 6  # a name or a number in a template makes three or four
MIN_RARE_SHARE = 0.5  # of a text's rare shingles, that its source must have
