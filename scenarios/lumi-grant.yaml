# A request to LUMI, and the grant that follows. docs/centres.md walks through both: trainbudget allocate FILE
title: A 7B model for the Baltic languages
kind: plan
start_date: 2027-01-01
account: project_465000999
quotas:
  - {units: 200000, per: quarter}
defaults:
  centre: lumi-g
  batch_tokens: 4194304
  queue_wait_hours: 6
  lost_time_percent: 4
  contingency_percent: 10
scenarios:
  - {name: data ablations, jobs: abl-*, runs: 6, parameters_b: 1.3, steps: 50000, batch_tokens: 1048576, nodes: 4, seconds_per_step: 4.6}
  - {name: pilot, after: data ablations, parameters_b: 7, tokens_b: 100, nodes: 16, seconds_per_step: 21.5}
  - {name: main run, jobs: main*, after: pilot, earliest_date: 2027-02-03, parameters_b: 7, tokens_b: 2.5T, nodes: 32, seconds_per_step: 11.2, storage_gb: 40000, storage_months: 6}
  - {name: annealing, after: main run, runs: 2, parameters_b: 7, tokens_b: 100, nodes: 16, seconds_per_step: 21.5}
  - {name: evaluation, jobs: eval-*, fixed_gpu_hours: 8000, lost_time_percent: 0, contingency_percent: 0}
