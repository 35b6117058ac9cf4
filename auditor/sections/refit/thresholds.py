"""The numbers that decide what refitting reports. All are chosen by judgement."""

DROP_LIMIT = 0.02  # default limit: the drop of the headline metric without the leaks; relative, for an error
MIN_LEAK_SHARE = 0.01  # of the test rows: a leak that affects fewer gets no step of its own
# A training set counts as oversampled if its share of repeated rows is this far above twice the share of test rows
# that match a training row.
OVERSAMPLED_SHARE = 0.05

HIGH_VARIANCE_GAP = 0.15  # the gap between training and held-out error, as a share of the latter
STILL_IMPROVING = 0.03  # the share of the error that the last doubling of the rows removed
