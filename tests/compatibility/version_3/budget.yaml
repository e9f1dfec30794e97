title: A quarter's budget
start_date: 2027-01-01
currency: USD
rates:
  - {currency: EUR, rate: 1.25}
accelerators:
  - {name: Round, bf16_tflops: 1000, memory_gb: 192}
pools:
  - {name: main, gpu: Round, gpu_count: 8, gpus_per_node: 8, term_months: 3, price_per_gpu_hour: €1.60,
     overflow_price_per_gpu_hour: $4}
  - {name: main, available_from: 2027-03-01, gpu_count: 16}
risks:
  - {name: second language, applies_to: licence, field: fixed_cost, chance_percent: 25, value: +50%}
scenarios:
  - {name: base, team: core, gpu: Round, gpu_count: 8, parameters_b: 10, tokens_b: 90, mfu_percent: 50,
     mfu_percent_low: 45, mfu_percent_high: 55, earliest_date: 2027-02-01}
  - {name: storage, team: platform, monthly_cost: 1000, earliest_date: 2027-01-01, deadline_date: 2027-03-31}
  - {name: licence, team: core, fixed_cost: €4000, earliest_date: 2027-02-01, deadline_date: 2027-02-28}
  - {name: credit, team: platform, fixed_cost: -600, earliest_date: 2027-03-01, deadline_date: 2027-03-31}
