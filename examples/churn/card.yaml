# A card with a business case, and a trial that tests it. The study is simulated: no real customer is described.

model:
  name: Churn risk
  version: 1
  path: model.skops
task: binary

purpose: >
  Chooses the customers who get a retention offer (a simulated study).
  It estimates the risk that a customer cancels in the coming month.
intended_uses:
  - Choosing whom the retention team rings with an offer.
excluded_uses:
  - Setting a customer's price or level of service.
limitations:
  - It predicts who will leave, and not whom an offer would keep.
owners:
  owner: Retention team
  developer: Customer analytics team
  validator: Model risk office
terms:
  cases: customer-months
  entities: customers
  events: cancellations

data:
  train:
    path: train.csv
    source: Simulated customers, January to August 2025. None had the offer.
  validation:
    path: validation.csv
    source: Other simulated customers, October and November 2025. None had the offer.
  test:
    path: test.csv
    source: Other simulated customers, January to April 2026. A random half had the offer every month.

columns:
  target: cancelled
  entity: customer_id
  time: month
  sensitive: [age]
  segments: [plan]

decision:
  threshold: 0.17
  currency: £
  value:                          # a customer who is kept is worth 53, which is 45 after the offer
    cost: 8
    benefit: 53
    success_rate: 100%            # what the business case assumes
  ranges:                         # how far each assumption could be out
    cost: [6, 12]
    success_rate: [30%, 100%]
    prevalence: [5%, 11%]
  capacity: 12%
  treatment: offer                # who had the offer, at random; other chapters use the holdout alone
  other_outcomes: [cancelled_or_paused]

calibration:
  bands: [0.02, 0.05, 0.1, 0.2, 0.5]  # the risk bands that the team reports

baselines:
  - name: price-rise rule
    score: price_rise
    threshold: 10

requirements:
  - {metric: roc_auc, min: 0.8}
  - {metric: calibration_slope, min: 0.8, max: 1.25}
