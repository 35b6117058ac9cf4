# A card for a forecast. The study is simulated: no real shop, product or team is described.

model:
  name: Weekly demand
  version: 1
  path: model.skops
task: forecast

purpose: >
  Forecasts the weekly sales of each product in each store, a quarter ahead (a simulated study).
intended_uses:
  - Planning each quarter's orders from suppliers, given the planned prices and promotions.
excluded_uses:
  - Products with less than a year of sales.
  - Setting prices.
limitations:
  - Sales stand in for demand, so a week without stock looks like a week without customers.
  - The model knows the seasons of a category, and not those of a product.
owners:
  owner: Supply planning
  developer: Forecasting team
  validator: Model risk office
terms:
  cases: weekly forecasts
  entities: products

data:                             # the sets before the test are also the baselines' history
  train:
    path: train.parquet
    source: Simulated sales of 400 products in 20 stores, January 2025 to June 2026.
  validation:
    path: validation.parquet
    source: The next three months.
  test:
    path: test.parquet
    source: The last three months, forecast at their start.

columns:
  target: units
  series: item                    # one product in one store
  entity: product                 # its stores rise and fall together, so intervals resample whole products
  time: week
  segments: [category, store]

privacy:
  series_are_people: false        # items may be named; series that may be people go by pseudonyms

deployment:
  new_entities: false             # the model forecasts the products that it was trained on

evaluation:
  season: 52                      # for the seasonal naive forecast, and the scale of MASE

requirements:
  - {metric: wape, max: 0.35}
  - {metric: mase, max: 1}
