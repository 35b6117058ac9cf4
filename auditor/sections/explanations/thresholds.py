"""The numbers that decide this section's verdicts and their wording. All were chosen by judgement."""

REVERSAL_LIMIT = 0.1  # the default limit on a move against the expected direction, in standard deviations of the output
REVERSAL_SHARE = 0.05  # the share of single cases that must reverse; the documents call it "one case in twenty"

NOTABLE_INTERACTION = 0.01  # the lower confidence bound of a pair's share of the output's variance
MIN_FIDELITY = 0.7  # the held-out R² at which a surrogate tree is called a fair summary
MIN_AGREEMENT = 0.8  # the correlation at which methods, samples and seeds are said to agree

# A stretch of a feature is marked as sparse below this many cases, or below this fraction of a uniform density.
SPARSE_CASES, SPARSE_DENSITY = 30, 0.25
