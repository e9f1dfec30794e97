# What should we train for $2M? Each size trains on as many tokens as the budget buys.
title: What to train for $2M
defaults:
  scaling_law: chinchilla
  tokens_b: budget
  budget_cost: $2M
  gpu: H100
  gpu_count: 1024
  mfu_percent: 35
  price_per_gpu_hour: 2.00  # an example
  contingency_percent: 15
grid:
  parameters_b: [8, 14, 32, 70, 100, 140, 230, 400]
