# Name a model, and the peak memory, a layout that fits and the cheapest GPU count follow.
title: Llama 3.1 70B on a trillion tokens
defaults:
  base_model: Llama-3.1-70B
  tokens_b: 1T
  sequence_length: 8192
  batch_tokens: 16777216
  gpu: H100
  gpus_per_node: 8
  price_per_gpu_hour: 2.50
  mfu_percent: 35
  measured_gpu_count: 64     # the speed falls by 2 % for each doubling beyond this
  failure_gpu_hours: 50000   # and more GPUs lose more time to failures
  deadline_days: 45
scenarios:
  - {name: cheapest on time, gpu_count: auto}
  - {name: weekly blocks, gpu_count: auto, billing_block_days: 7}
  - {name: 1024 GPUs, gpu_count: 1024}
  - {name: 2048 GPUs, gpu_count: 2048}
  - {name: torchtitan, gpu_count: 1024, framework: torchtitan}
  - {name: our usual layout, gpu_count: 512, tensor_parallel: 8, pipeline_parallel: 4, micro_batch: 2}
