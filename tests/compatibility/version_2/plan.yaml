title: A month on two nodes
kind: plan
start_date: 2027-01-01
group_by: phase
accelerators:
  - {name: Round, bf16_tflops: 1000, memory_gb: 192}
pools:
  - {name: main, gpu: Round, nodes: 2, gpus_per_node: 8, term_months: 1, price_per_node_month: 11904, prepay_percent: 25}
outages:
  - {pool: main, from: 2027-01-28, days: 1}
quotas:
  - {team: core, gpu_hours: 9000}
laws:
  - {name: roots, e: 2, a: 10000, b: 60000, alpha: 0.5, beta: 0.5}
models:
  - {name: nine, parameters_b: 9, layers: 32, hidden_size: 4096}
defaults: {team: core, gpu: Round, nodes: 1, mfu_percent: 50}
scenarios:
  - {name: base, parameters_b: 10, tokens_b: 90, scaling_law: roots, status: running, percent_done: 50, jobs: base-*,
     labels: {phase: pre}}
  - {name: adapter, method: lora, base_model: nine, dataset_tokens_b: 25, epochs: 2, after: base,
     deadline_date: 2027-01-31, labels: {phase: post}}
  - {name: tuning, method: sft, base_model: config.json, examples: 1M, tokens_per_example: 3000, status: cancelled,
     labels: {phase: post}}
  - {name: evaluation, duration_days: 2, labels: {phase: post}}
  - {name: licence, fixed_cost: 5000, labels: {phase: pre}}
