# A request to a computing centre, justified run by run: trainbudget allocate FILE
title: Request for a year's node-hours
kind: plan
quotas:
  - {team: language lab, node_hours: 120000}   # the most that the call grants
defaults:
  team: language lab
  gpu: GH200
  gpus_per_node: 4
  batch_tokens: 4194304
  lost_time_percent: 5
  contingency_percent: 10
scenarios:
  - {name: data ablations, runs: 12, parameters_b: 1.3, tokens_b: 112, gpu_count: 32, mfu_percent: 22, batch_tokens: 1048576}
  - {name: pilots, runs: 3, parameters_b: 7, tokens_b: 140, gpu_count: 64, mfu_percent: 32}
  - {name: main run, parameters_b: 30, tokens_b: 2T, gpu_count: 512, mfu_percent: 36}
  - {name: annealing, runs: 2, parameters_b: 30, tokens_b: 100, gpu_count: 256, mfu_percent: 30}
  - {name: evaluation, fixed_gpu_hours: 12000, lost_time_percent: 0, contingency_percent: 0}
