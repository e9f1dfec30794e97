# One quarter on a shared cluster: trainbudget allocate FILE
# As the quarter goes, give rows a status, percent_done and spent_gpu_hours, and plan again with --from and --as-of.
title: First quarter on 256 GPUs
kind: plan
pools:
  - {name: main, gpu: H100, gpu_count: 256, gpus_per_node: 8, days: 91, start_date: 2027-01-04}
  - {name: annex, gpu: A100, gpu_count: 64, gpus_per_node: 8, days: 60, available_from: 2027-02-01}
outages:
  - {pool: main, from: 2027-03-15, days: 2, note: firmware}
quotas:
  - {team: core, gpu_hours: 330000}
  - {team: code, gpu_hours: 130000}
  - {team: research, gpu: H100, gpu_hours: 40000}
defaults: {gpu: H100, mfu_percent: 35, price_per_gpu_hour: 2}
scenarios:
  - {name: pilot, team: core, priority: 1, parameters_b: 3, tokens_b: 800, gpu_count: 128}
  - {name: base, team: core, priority: 1, parameters_b: 20, tokens_b: 2000, gpu_count: 192, after: pilot}
  - {name: anneal, team: core, priority: 1, parameters_b: 20, tokens_b: 300, gpu_count: 192, after: base}
  - {name: coder, team: code, priority: 2, parameters_b: 7, tokens_b: 1600, gpu_count: 64, deadline_date: 2027-02-28}
  - {name: repair, team: code, priority: 2, parameters_b: 7, tokens_b: 500, gpu_count: 64, after: coder}
  - {name: sweep, team: research, priority: 3, runs: 3, parameters_b: 1, tokens_b: 1500, gpu_count: 64}
  - {name: probes, team: research, priority: 3, gpu: A100, gpu_count: 32, duration_days: 14}
