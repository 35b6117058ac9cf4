# The reviewers' own file, for the simulated study: auditor run card.yaml --policy policy.yaml
# No real organisation or decision is described.

name: Clinical model policy (simulated)
version: 3

requirements:                     # measured beside the card's
  - {metric: recall, min: 0.5, by: sex}
limits:                           # a card may lower these, and never raise them
  subgroup-gap: 0.05
  miscalibration: 0.2
confidence: 95%                   # the level of every interval
required_declarations: [purpose, excluded_uses, owners, oversight, lifecycle.rollback, data.*.lawful_basis]
undeclared_severity: medium       # or high
appendices: [eu_ai_act]

findings:                         # the validator's register
  - id: V-2026-01
    owner: Discharge services
    due: 2027-06-30
    severity: medium
    title: The benefit of a call rests on a planning figure
    message: The card assumes that a call prevents one readmission in five, and no trial supports that.
    advice: Ring a random half of the flagged patients for three months, and compare their returns.

comments:
  - by: Model risk office
    date: 2026-11-16
    comment: Why are blank blood results filled with the median?
    response: It was the library's default. The next version will mark them as missing.
  - by: Clinical safety committee
    date: 2026-11-23
    comment: Who makes the calls at weekends?   # no response, so it is shown as open

waivers:
  - code: claim-not-reproduced    # `group`, `columns` and `about` narrow a waiver to one finding
    reason: The figure of 0.82 is that of version 1, and the business case is being rewritten.
    owner: Discharge services
    expires: 2027-06-30           # after this day the finding counts again

sign_off:                         # on page one of the audit that it was given for, and of no later one
  - role: Independent validator
    name: Model risk office
    decision: Not yet approved
    date: 2026-11-30
    version: 2                    # of the model
    conditions: Transferred patients are to be reviewed by hand until the model serves them as well as the rest.
