# Run this with: trainbudget run FILE
# `trainbudget catalog fields` lists every field, and `trainbudget catalog` the GPUs.
title: Training options
kind: alternatives          # or plan, if every scenario will run. Only a plan is summed
currency: USD

defaults:                   # for whatever a scenario leaves out
  mfu_percent: 35           # the share of the GPU's peak that the run reaches; auto forecasts it
  deadline_days: 21

scenarios:
  - {name: 7B, parameters_b: 7, tokens_b: 1400}
  - {name: 13B, parameters_b: 13, tokens_per_parameter: 20}

grid:                       # every scenario is tried with every value of every axis
  gpu_count: [64, 128, 256]
  hardware:                 # values that change together. The prices are only examples
    - {gpu: H100, price_per_gpu_hour: 3.29, power_w: 700}
    - {gpu: A100, price_per_gpu_hour: 1.79, power_w: 400}
