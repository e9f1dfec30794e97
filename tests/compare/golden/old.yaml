title: Spring plan
kind: plan
defaults: {gpu_count: 64, price_per_gpu_hour: 2, power_w: 700}
scenarios:
  - {name: pilot, parameters_b: 7, tokens_b: 140}
  - {name: main run, parameters_b: 13, tokens_b: 260, deadline_days: 10}
  - {name: probe, parameters_b: 1, tokens_b: 20}
  - {name: evaluation, fixed_gpu_hours: 500, labels: {owner: ann}}
  - {name: data, fixed_gpu_hours: 300}
  - {name: ablation, parameters_b: 3, tokens_b: 60}
