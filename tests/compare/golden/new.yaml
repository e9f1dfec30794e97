title: Spring plan
kind: plan
defaults: {gpu_count: 64, price_per_gpu_hour: 2, power_w: 700}
scenarios:
  - {name: pilot, parameters_b: 7, tokens_b: 140}
  - {name: main run, parameters_b: 13, tokens_b: 520, deadline_days: 10, price_per_gpu_hour: 1.5}
  - {name: smoke test, parameters_b: 1, tokens_b: 20}
  - {name: evaluation, fixed_gpu_hours: 500, labels: {owner: bob}}
  - {name: data, fixed_gpu_hours: 300, pue: 15}
  - {name: sweep, parameters_b: 1, tokens_b: 40, runs: 8}
