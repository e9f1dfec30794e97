# Sizing a model for a grant of 4,500 petaflop-days, as the BLOOM project did.
# Each scenario's capacity table gives the largest model that its tokens allow: 216B on 300B tokens.
title: A model for 4,500 petaflop-days
defaults:
  parameters_b: 176
  gpu: A100
  gpu_count: 384
  mfu_percent: 32
  budget_pf_days: 4500
grid:
  tokens_b: [300, 350, 400]
