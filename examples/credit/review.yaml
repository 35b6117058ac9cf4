# The second year's review (simulated). It starts as a copy of the first, and keeps each finding's id.
#
#   auditor run card.yaml --policy rules.yaml --policy review.yaml --against ../version-1
#
# `auditor demo` dates each audit on the day of its opinion. An audit that you run later is another audit, and shows
# neither this opinion nor these sign-offs until you date them anew.

opinion:
  rating: Fit for use with conditions
  text: >
    The grades still rank risk well, but the riskier ones now understate it. Provisions must carry an overlay until
    the master scale is recalibrated.
  by: Model validation
  date: 2026-02-27

findings:
  - id: V-2025-01
    severity: medium
    title: Overrides of a grade are not logged
    owner: Retail credit
    due: 2025-09-30
    status: closed
    response: Every override has had a reason since August 2025.
  - id: V-2025-02                 # reworded and overdue, and still the same finding
    severity: low
    title: No downturn test of the master scale has been made
    owner: Credit modelling
    due: 2025-12-31
    response: It will be part of the recalibration.
  - id: V-2026-01
    severity: high
    title: The master scale understates the riskier grades
    adopts: grade-understated     # it follows the audit's own evidence
    owner: Credit modelling
    due: 2026-09-30
    response: The scale will be recalibrated on the loans of 2023 and 2024.

comments:
  - chapter: calibration
    by: Model validation
    date: 2026-02-27
    comment: The inputs are stable, so only the outcomes could have shown this.
    response: Defaults will be tracked by grade each month.

waivers:
  - code: no-better-than-baseline
    reason: The scorecard need only match the challenger, since its points can be explained to a borrower.
    owner: Model risk committee
    expires: 2027-03-31

sign_off:
  - {role: Independent validator, name: Model validation, decision: Approved with conditions, date: 2026-02-27}
  - role: Approver
    name: Model risk committee
    decision: Approved until September 2026
    date: 2026-03-13
    conditions: Provisions for grades D to F carry an overlay.
