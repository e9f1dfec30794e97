# A year's programme, summed: node-hours, money, energy and carbon, from clean compute to the total.
title: Research plan for a 30B model
kind: plan
currency: EUR
defaults:
  gpu: H100
  gpus_per_node: 4
  price_per_gpu_hour: 2.10  # an example
  discount_percent: 10
  contingency_percent: 15
  power_w: 600
  host_power_w: 250
  pue: 1.15
  region: Finland
scenarios:
  - {name: ablations, runs: 12, parameters_b: 1.3, tokens_b: 112, gpu_count: 32, mfu_percent: 22}
  - {name: pilots, runs: 3, parameters_b: 7, tokens_b: 140, gpu_count: 64, mfu_percent: 32}
  - name: main run
    parameters_b: 30
    tokens_b: 2T
    gpu_count: 512
    mfu_percent: 38
    tensor_parallel: 4
    failure_gpu_hours: 50000
    storage_gb: 60 TB
    storage_months: 12
    storage_price_per_gb_month: 0.015
  - {name: annealing, runs: 2, parameters_b: 30, tokens_b: 100, gpu_count: 256, mfu_percent: 30}
  - {name: data and evaluation, fixed_gpu_hours: 20000, contingency_percent: 0}
