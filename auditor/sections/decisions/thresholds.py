"""The numbers that decide this section's verdicts. Each was chosen by judgement, unless a source is named."""

from auditor.stats.significance import ALPHA

# Default limits, which a card may change.
SHORTFALL_LIMIT = 0.02  # another action's lead, as a share of what perfect foresight would add
OVER_CAPACITY_LIMIT = 0.1  # flags beyond the capacity, as a share of it
IMBALANCE_LIMIT = 0.1  # a standardised mean difference; the usual convention for covariate balance (Austin 2009)
OVERSTATEMENT_LIMIT = 0.25  # how far the measured value may fall short of the assumed one, as a share of it

# In a small trial any significant imbalance is also large, so the limit guards against nothing and the level must.
IMBALANCE_ALPHA = ALPHA / 5
MIN_LEVEL_SHARE = 0.02  # for a category, or a column's blanks, to be compared between the arms
MIN_ARM_ROWS = 25  # in each band of prediction
MIN_TUNING_ROWS = 50  # to choose a better threshold on

# The scenarios of the sensitivity analysis.
ODDS_FACTOR = 1.5  # thresholds and prevalences are illustrated at the tested odds times, and divided by, this
PERIODS = 4
MIN_PERIOD_ROWS = 30
MIN_UNITS_REMOVED = 10  # as the most influential; enough that none of them can be identified
MIN_UNITS_PER_REMOVED = 10  # so at most a tenth of the test set is removed
