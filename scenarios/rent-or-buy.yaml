# The same year of work, paid for in three ways. `trainbudget run` gives the whole plan under each.
# The owned cluster counts one of its four years of depreciation. For its cash, purchase included:
#   trainbudget allocate FILE --set pool=owned
title: Rent or buy
kind: plan
compare_by: pool
start_date: 2027-01-01
pools:
  - {name: by the hour, gpu: H100, nodes: 64, gpus_per_node: 8, term_months: 12}
  - {name: reserved, gpu: H100, nodes: 64, gpus_per_node: 8, term_months: 12, price_per_node_month: 13400,
     prepay_percent: 25, overflow_price_per_gpu_hour: 3.5}
  - {name: owned, gpu: H100, nodes: 64, gpus_per_node: 8, term_months: 12, purchase_cost: 18M, life_years: 4,
     running_cost_per_month: 150k, overflow_price_per_gpu_hour: 3.5}
defaults:
  mfu_percent: 35
  contingency_percent: 15
  price_per_gpu_hour: 3.5  # A priced pool beats it, so it counts only by the hour.
scenarios:
  - {name: ablations, runs: 24, parameters_b: 1.3, tokens_b: 300, gpu_count: 32}
  - {name: small model, parameters_b: 8, tokens_b: 15T, gpu_count: 256}
  - {name: large model, parameters_b: 30, tokens_b: 12T, gpu_count: 512}
grid:
  pool: [by the hour, reserved, owned]
