# A plan with risks: what budget is enough four times in five, and how likely is the date?
title: The 30B model, with its risks
kind: plan
start_date: 2027-01-01
pools:
  - {name: reserved, gpu: H100, nodes: 64, gpus_per_node: 8, price_per_node_month: 13400, term_months: 6,
     overflow_price_per_gpu_hour: 3.5}
defaults: {contingency_percent: 10}
scenarios:
  - {name: data licence, fixed_cost: 250k, fixed_cost_low: 200k, fixed_cost_high: 450k}
  - {name: pilot, parameters_b: 8, tokens_b: 3T, gpu_count: 512, mfu_percent: 35}
  - {name: main run, parameters_b: 30, tokens_b: 10T, gpu_count: 512, mfu_percent: 35, after: pilot}
  - {name: evaluation, gpu_count: 64, duration_days: 14, after: main run, deadline_date: 2027-07-31}
risks:
  - {name: speed, applies_to: main run, field: mfu_percent, low: 28, high: 40}
  - {name: restart, applies_to: main run, field: tokens_b, chance_percent: 30, value: +50%}
  - {name: market, applies_to: reserved, field: overflow_price_per_gpu_hour, low: -10%, high: +25%}
  - {name: late delivery, applies_to: reserved, field: available_from, chance_percent: 25, value: 2027-02-15}
