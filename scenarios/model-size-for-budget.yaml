# What does $250,000 buy? Each scenario's capacity table gives the tokens that the budget pays for.
# To keep only the sizes within it: trainbudget run FILE --where "total_cost <= 250000"
title: A model size for $250,000
defaults:
  gpu: H100
  gpu_count: 256
  mfu_percent: 30
  price_per_gpu_hour: 2.49  # an example
  budget_cost: $250k
grid:
  parameters_b: [3, 7, 13, 30]
  tokens_per_parameter: [20, 60, 200]
