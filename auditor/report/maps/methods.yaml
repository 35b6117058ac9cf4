# The appendix of methods. An entry is printed only where one of its checks or parts is in the audit.
- asks: >-
    **Intervals.** Estimates use every test row. Their spread comes from about 1,000 seeded reweightings of the
    resampled units (a Bayesian bootstrap). All measures share the weights, so differences are paired.
  parts: [measures]
- asks: >-
    **Findings.** A statistical finding needs evidence (p below 0.005, once Holm’s method has allowed for every
    comparison in its check) and size (past the check’s limit). Whatever a search finds is confirmed on other rows.
  parts: [checks]
- asks: >-
    **Requirements.** One is met when its whole interval is within the limit, not met when all of it is outside, and
    otherwise inconclusive. The audit cannot know when a requirement was set.
  parts: [requirements]
- asks: >-
    **Baselines** are scored on the same cases. DeLong’s and McNemar’s tests are used only for independent, unweighted
    rows; other comparisons use the paired resampling.
  parts: [comparisons]
- asks: >-
    **Leakage.** Copies, shared entities and dates are compared on every row; near copies and leaking features are
    searched for in a seeded sample.
  parts: [design.copied_rows, design.shared_entities, design.giveaways]
- asks: >-
    **Censoring.** Each known outcome is weighted by one over its chance of being seen, from a reverse Kaplan–Meier
    curve, within groups where censoring differs. This assumes that cases who leave follow-up are like those who stay.
    A competing event counts as no event.
  parts: [performance.follow_up]
- asks: >-
    **Cross-validation.** All out-of-fold predictions are measured together, each case once. Of several repeats, the one
    nearest their mean is audited. Intervals hold the fitted models fixed.
  parts: [design.by_fold]
- asks: >-
    **Sites** are pooled by a random-effects model (Paule–Mandel, with the Hartung–Knapp interval), on the logit scale
    for shares and the ROC AUC, and the log scale for ratios and errors. The range at a new site allows for the
    uncertainty in how much sites differ.
  parts: [performance.sites]
- asks: >-
    **Calibration** compares outcomes with predicted risk, overall and by a logistic fit on the log odds.
  parts: [calibration.reliability]
- asks: >-
    **Groups.** Each is held against its own outcomes, and then against the other groups.
  parts: [subgroups.gaps]
- asks: >-
    **Stress tests** change a seeded sample of the test rows, and compare each case with itself unchanged.
  checks: [fragile-to-noise, fails-on-input]
- asks: >-
    **Drift** is judged by the size of a shift, and not by a p-value alone.
  checks: [covariate-shift, prevalence-shift]
- asks: >-
    **Explanations** come from changing the model’s inputs. They describe the model, not causes in the world.
  parts: [explanations.importance]
