"""What a check can declare about itself, so that nothing else has to know its code."""

from enum import StrEnum


class Tag(StrEnum):
    """The tags that several sections read. One that a single section reads is defined in its `results.py`."""

    LEAK = "leak"  # lets the answers into the test, and so flatters the score
    PROCEDURAL = "procedural"  # a leak that is known from the card alone
    LEAK_SEARCH = "leak_search"  # looks for a leak in the rows themselves
    LEAK_TOTAL = "leak_total"  # measures what all the leaks were worth
    INVALIDATES = "invalidates"  # a high finding puts all results in doubt, as any of the design section does
    EXTRACT_FAULT = "extract_fault"  # a fault in how the data was extracted
    SPLIT_FAULT = "split_fault"  # a fault in how it was split
    REQUIREMENT = "requirement"  # judges the declared requirements
    DECLARED_LIMIT = "declared_limit"  # judges limits that people set beforehand
    BASELINE = "baseline"  # the model's overall lead over its baselines
    POOR_FIT = "poor_fit"  # the model predicts worse than it should
    FIT = "fit"  # it learnt too much of its training rows, or too little
    UNANSWERED = "unanswered"  # cases without a prediction
    CALIBRATION = "calibration"  # predictions against outcomes, over all cases
    PROBABILITIES = "probabilities"  # that of probabilities
    GRADE_CALIBRATION = "grade_calibration"  # that of rating grades
    GROUP_CALIBRATION = "group_calibration"  # that within groups
    GROUP_GAP = "group_gap"  # gaps in performance or decisions between groups
    GROUP_RESULT = "group_result"  # a finding's group is one for which the overall result does not hold
    NEW_SITE = "new_site"  # what to expect at a site that was not tested
    FAULTY_INPUT = "faulty_input"  # the model's response to blanks and unseen categories
    DATA_SHIFT = "data_shift"  # the inputs or the outcomes moved from one set to the next
    DRIFT = "drift"  # that, or a change of performance
    LATER_RESULTS = "later_results"  # performance on later data
