# The first year's review (simulated). review.yaml says how to use it.

opinion:
  rating: Fit for use
  text: The grades rank risk well, and the master scale holds on later loans. The challenger is no better.
  by: Model validation
  date: 2025-02-28

findings:
  - id: V-2025-01
    severity: medium
    title: Overrides of a grade are not logged
    owner: Retail credit
    due: 2025-09-30
    response: The next release of the rating tool will ask for a reason.
  - id: V-2025-02
    severity: low
    title: The master scale has not been tested against a downturn
    owner: Credit modelling
    due: 2025-12-31

waivers:
  - code: no-better-than-baseline
    reason: The scorecard need only match the challenger, since its points can be explained to a borrower.
    owner: Model risk committee
    expires: 2026-03-31

sign_off:
  - {role: Independent validator, name: Model validation, decision: Approved, date: 2025-02-28}
  - {role: Approver, name: Model risk committee, decision: Approved for one year, date: 2025-03-14}
