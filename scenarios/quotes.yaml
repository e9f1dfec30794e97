# Three quotes for one run. The lowest price an hour is the highest bill, since its block is paid in full.
title: Three quotes for 7B on 1.4T tokens
defaults:
  parameters_b: 7
  tokens_b: 1.4T
  gpu: H100
  gpu_count: 256
  gpus_per_node: 8
  mfu_percent: 45
  deadline_days: 6
scenarios:
  - {name: on demand, price_per_gpu_hour: 3.29}
  - {name: spot, price_per_gpu_hour: 2.49, lost_time_percent: 5}
  - {name: reserved, price_per_gpu_hour: 2.00, billing_block_days: 30}
