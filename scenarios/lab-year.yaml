# A lab's year on a reserved cluster, for finance. `trainbudget allocate` gives its spend by month and by quarter.
title: The lab's 2027
kind: plan
group_by: phase
start_date: 2027-01-01
pools:
  - {name: reserved, gpu: H100, nodes: 64, gpus_per_node: 8, price_per_node_month: 13400, term_months: 12,
     prepay_percent: 25, overflow_price_per_gpu_hour: 3.5}
defaults: {mfu_percent: 35, contingency_percent: 15}
scenarios:
  - {name: data licence, fixed_cost: 250k, deadline_date: 2027-01-31, labels: {phase: data}}
  - {name: ablations, runs: 12, parameters_b: 1.3, tokens_b: 300, gpu_count: 64, labels: {phase: research}}
  - {name: pilot, parameters_b: 8, tokens_b: 4T, gpu_count: 512, after: ablations, labels: {phase: research}}
  - {name: main run, parameters_b: 30, tokens_b: 15T, gpu_count: 512, after: pilot, storage_gb: 400TB,
     storage_months: 9, labels: {phase: pre-training}}
  - {name: evaluation, gpu_count: 64, duration_days: 21, after: main run, labels: {phase: post-training}}
