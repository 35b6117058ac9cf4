# The organisation's rules, which hold for every rating system in every year. No real lender is described.

name: Model risk policy (simulated)
version: 1

requirements:
  - {metric: roc_auc, min: 0.7}
  - {metric: impact_ratio, min: 0.8, by: sex}
  - {metric: impact_ratio, min: 0.8, by: age}
bands: {age: [30, 62]}
required_declarations: [purpose, owners, risk_tier, oversight, lifecycle.rollback]
