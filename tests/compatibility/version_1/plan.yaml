title: Format version 1
kind: plan
currency: EUR
accelerators: [{name: Own chip, bf16_tflops: 100, memory_gb: 64, tdp_w: 500}]
prices: [{provider: Own cloud, gpu: Own chip, price_per_gpu_hour: 2, as_of: 2026-12}]
pools: [{name: main, gpu: Own chip, gpu_count: 64, gpus_per_node: 8, days: 30, start_date: 2027-01-04}]
quotas: [{team: core, gpu_hours: 9000}]
history: [{name: before, parameters_b: 1, tokens_b: 36, gpu: Own chip, mfu_percent: 60, actual_gpu_hours: 1250}]
defaults: {parameters_b: 1, tokens_b: 36, mfu_percent: 60, gpu_count: 16, provider: Own cloud, team: core}
scenarios:
  - {name: first, power_w: tdp, pue: 0.9, deadline_date: 2027-01-08, labels: {Cost: about 2k}}
  - {name: second, runs: 2, lost_time_percent: 20, discount_percent: 10, after: first}
  - {name: data, fixed_gpu_hours: 500}
  - {name: broken, tokens_b: lots}
