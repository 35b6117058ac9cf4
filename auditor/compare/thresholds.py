"""The numbers that decide a diff's verdicts. All are chosen by judgement.

`tests/compare/test_measures.py` simulates how often equally good models are then called materially different.
"""

# The smallest material change in a measure.
MATERIAL_POINTS = 0.01  # on a scale from 0 to 1
MATERIAL_SHARE_OF_HEADROOM = 0.25  # near an end of that scale: this share of the distance to the end
MIN_MATERIAL_POINTS = 0.001  # however near the end
MATERIAL_RELATIVE = 0.02  # for an error or an amount, as a share of its old value
MATERIAL_FROM_IDEAL = 0.05  # for a metric that is best near one value
STRESS_MULTIPLIER = 5  # under a built-in scenario, where two fits of one model can differ widely

# A finding is resolved only if its gap, or its distance from the ideal, shrinks by this share. In a large test set a
# tiny change is significant too, and could carry it just under the limit.
MIN_RESOLVING_SHARE = 0.25

# A version answers fewer cases only if the rise in unanswered ones exceeds both of these.
MIN_UNANSWERED_RISE = MIN_MATERIAL_POINTS  # as a share of the test cases
UNANSWERED_SIGMAS = 3  # standard deviations of the difference of two Poisson counts

MIN_LOST_GROUP = 30  # rows; a smaller group can be absent from another test set by chance

# Among candidates.
MIN_IMPACT_SHARE = 0.02  # of the rows; a smaller group's impact ratio is left out, as 6 RCNY 5-301 allows
NOTABLE_SELECTION_GAP = 0.02  # between two candidates' shares flagged, from which it is named beside their ratios
