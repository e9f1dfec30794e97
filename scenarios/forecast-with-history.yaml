# No MFU is guessed here. It is forecast from published runs, and pulled towards the team's own.
title: Next year's runs, forecast
kind: plan
defaults:
  gpu: H100
  mfu_percent: auto
  sequence_length: 4096
  price_per_gpu_hour: 2.49  # an example
scenarios:
  - {name: 8B, parameters_b: 8, tokens_b: 2T, gpu_count: 256}
  - {name: 8B long context, parameters_b: 8, tokens_b: 100, gpu_count: 128, sequence_length: 32768}
  - {name: 30B experts, parameters_b: 30, active_parameters_b: 3, tokens_b: 3T, gpu_count: 256}
history:                    # made-up runs. mfu_percent is what was planned then
  - {name: spring 3B, parameters_b: 3, tokens_b: 600, mfu_percent: 40, actual_gpu_hours: 11200}
  - {name: summer 7B, parameters_b: 7, tokens_b: 1T, mfu_percent: 40, actual_gpu_hours: 36900}
  - {name: autumn 7B, parameters_b: 7, tokens_b: 300, actual_gpu_hours: 10400}
