# Which size reaches a loss of 2.2 with the least compute, once it has served 3T tokens?
title: A model that we will serve
defaults:
  scaling_law: own  # fitted to the ladder below
  target_loss: 2.2
  inference_tokens_b: 3T
  gpu: H100
  gpu_count: 512
  mfu_percent: 35
  price_per_gpu_hour: 2.00  # an example
grid:
  parameters_b: [3, 4, 5, 7, 10, 16, 26]
ladder:  # made-up runs: put your own here
  - {parameters_b: 0.15, tokens_b: 1.5, loss: 3.513}
  - {parameters_b: 0.15, tokens_b: 3, loss: 3.362}
  - {parameters_b: 0.15, tokens_b: 12, loss: 3.114}
  - {parameters_b: 0.15, tokens_b: 48, loss: 2.965}
  - {parameters_b: 0.4, tokens_b: 4, loss: 3.101}
  - {parameters_b: 0.4, tokens_b: 8, loss: 2.975}
  - {parameters_b: 0.4, tokens_b: 32, loss: 2.809}
  - {parameters_b: 0.4, tokens_b: 128, loss: 2.660}
  - {parameters_b: 1.3, tokens_b: 26, loss: 2.628}
  - {parameters_b: 1.3, tokens_b: 104, loss: 2.491}
  - {parameters_b: 1.3, tokens_b: 260, loss: 2.429}
  - {parameters_b: 3, tokens_b: 60, loss: 2.442}
  - {parameters_b: 3, tokens_b: 180, loss: 2.362}
