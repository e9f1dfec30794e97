# Which hardware, and how much of it, trains a 13B model on 2T tokens within 30 days?
title: Hardware for a 30-day deadline
defaults:
  parameters_b: 13
  tokens_b: 2T
  deadline_days: 30
  pue: 1.2
grid:
  gpu_count: {from: 128, to: 1024, times: 2}
  hardware:                 # the prices are only examples: put in your own quotes
    - {gpu: A100, mfu_percent: 42, price_per_gpu_hour: 1.79, power_w: 380}
    - {gpu: H100, mfu_percent: 35, price_per_gpu_hour: 3.29, power_w: 620}
    - {gpu: B200, mfu_percent: 26, price_per_gpu_hour: 5.99, power_w: 900}
