# Four teams share one cluster for a quarter: trainbudget allocate FILE
# One run cannot meet its deadline, so the exit code is 1, and the report says what would help.
title: Sharing 384 GPUs for a quarter
kind: plan
pools:
  - {name: cluster, gpu: H100, gpu_count: 384, spare_gpus: 16, gpus_per_node: 8, days: 91, start_date: 2027-01-04}
quotas:
  - {team: foundation, gpu_hours: 300000}
  - {team: code, gpu_hours: 140000}
  - {team: speech, gpu_hours: 90000}
  - {team: science, gpu_hours: 120000}
defaults:
  mfu_percent: 30
  lost_time_percent: 4
  price_per_gpu_hour: 1.80  # the cluster's own rate
scenarios:
  - {name: recipe check, team: foundation, priority: 1, runs: 3, parameters_b: 3, tokens_b: 100, gpu_count: 64, deadline_days: 7}
  - {name: base 24B, team: foundation, priority: 1, parameters_b: 24, tokens_b: 1.5T, gpu_count: 256, after: recipe check, deadline_date: 2027-02-28, contingency_percent: 10}
  - {name: base cool-down, team: foundation, priority: 1, parameters_b: 24, tokens_b: 150, gpu_count: 128, after: base 24B}
  - {name: code 7B, team: code, priority: 1, parameters_b: 7, tokens_b: 1.6T, gpu_count: 96, deadline_days: 40}
  - {name: code from base, team: code, priority: 2, parameters_b: 24, tokens_b: 400, gpu_count: 192, after: base cool-down}
  - {name: speech 2B, team: speech, priority: 2, parameters_b: 2, tokens_b: 3T, gpu_count: 64, deadline_days: 75}
  - {name: speech tiny, team: speech, priority: 3, parameters_b: 0.5, tokens_b: 4T, gpu_count: 16, mfu_percent: 18, deadline_days: 35}
  - {name: proteins 8B, team: science, priority: 2, parameters_b: 8, tokens_b: 1.2T, gpu_count: 128, earliest_date: 2027-02-01}
  - {name: scaling sweep, team: science, priority: 3, runs: 5, parameters_b: 1.5, tokens_b: 600, gpu_count: 32, mfu_percent: 24}
  - {name: evaluation, team: science, fixed_gpu_hours: 15000, lost_time_percent: 0}
