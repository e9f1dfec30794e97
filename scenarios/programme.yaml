# A model's whole programme, from ablations to evaluation, with no hours worked out by hand.
# `trainbudget run FILE` sums it, and `trainbudget allocate FILE` schedules it on the pool.
title: An 8B model, from ablations to release
kind: plan

pools:
  - {name: cluster, gpu: H100, gpu_count: 512, gpus_per_node: 8, days: 120}

defaults:
  price_per_gpu_hour: 2.50  # an example
  mfu_percent: 35           # rl and generate never take this: they have their own speed, or a forecast
  contingency_percent: 10

scenarios:
  - {name: data licence, fixed_cost: 250000}
  - {name: ablations, runs: 48, parameters_b: 0.4, tokens_b: 8, gpu_count: 2, mfu_percent: 25, shares_nodes: yes}
  - {name: pre-training, parameters_b: 8, tokens_b: 6T, nodes: 48, after: ablations}
  - {name: annealing, parameters_b: 8, dataset_tokens_b: 100, epochs: 2, nodes: 32, after: pre-training}
  - {name: synthetic data, method: generate, parameters_b: 70, examples: 5M, tokens_per_example: 2000, nodes: 4}
  - name: instruction tuning
    method: sft
    parameters_b: 8
    examples: 5M
    tokens_per_example: 2400
    epochs: 2
    nodes: 4
    after: annealing; synthetic data
  - name: preferences
    method: dpo
    parameters_b: 8
    examples: 400k
    tokens_per_example: 3000  # both responses
    nodes: 2
    fixed_cost: 40000         # annotating the pairs
    after: instruction tuning
  - name: RL
    method: grpo
    parameters_b: 8
    steps: 2000
    prompts_per_step: 512
    rollouts: 16
    tokens_per_example: 4000
    nodes: 8
    after: preferences
  - {name: customer adapters, method: lora, runs: 6, parameters_b: 8, dataset_tokens_b: 0.5, epochs: 3, nodes: 1, after: RL}
  - {name: benchmarks, method: score, runs: 10, parameters_b: 8, examples: 200k, tokens_per_example: 1500, nodes: 1, after: RL}
  - {name: red teaming, gpu_count: 32, duration_days: 14, after: RL}
