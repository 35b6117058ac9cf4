"""The numbers that decide whether a column is unusable. All are chosen by judgement, unless a source is given."""

MAX_WORD_SHARE = 0.05  # of the cells: with more words than this, a column is text and not spoilt numbers
MIN_DISTINCT_NUMBERS = 20  # fewer may be codes, such as 1, 2 and 3+

MIN_GROUP_UNITS = 20  # independent cases, for a group to be searched for stuck values
STUCK_ALPHA = 1e-6  # the chance of a group being constant by luck; small, since every feature and group is tried
CHANGED_ALPHA = 0.005  # the same at the group's own earlier rate; equals `stats.significance.ALPHA`
FILLER_SHARE = 0.1  # a value this rare in other groups is a filler, not a usual value such as "not pregnant"

OUT_OF_RANGE_LIMIT = 0.01  # default limit: the share of a set that lies a whole range outside the training values
MAX_OUT_OF_RANGE_SHARE = 0.5  # from here the column has moved as a whole, as a year or a running total does
CODE_SHARE = 0.8  # of the values beyond one end of the training range, that a code for a blank holds
OUT_OF_RANGE_EFFECT = 0.02  # on the headline metric, or as a share of an error, from which the finding is high

NOTABLE_DIFFERENCE = 0.1  # the standardised difference that is commonly taken to matter (Austin 2009)
SKEWED = 0.2  # standard deviations between mean and median, from which the median describes a column better
