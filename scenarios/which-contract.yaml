# A year of work that grows, and three ways to pay for it. The first lines of the output say which to sign.
# If the euro falls:  trainbudget run FILE --set EUR.rate=0.85
title: Which contract
start_date: 2027-01-01
currency: USD
rates:
  - {currency: EUR, rate: 1.1}
compare_by: pool
grid:
  pool: [Nimbus ramp, Fjord flat, by the hour]
pools:
  # One contract that grows from 128 to 512 GPUs, and gets cheaper at its last step.
  - {name: Nimbus ramp, gpu: H100, gpu_count: 128, gpus_per_node: 8, term_months: 12, price_per_gpu_hour: 2.3,
     prepay_percent: 20, overflow_price_per_gpu_hour: 3.5}
  - {name: Nimbus ramp, available_from: 2027-04-01, gpu_count: 256}
  - {name: Nimbus ramp, available_from: 2027-07-01, gpu_count: 512, price_per_gpu_hour: 2.1}
  # Any size for the whole year. auto finds the one that costs least.
  - {name: Fjord flat, gpu: H100, gpu_count: auto, gpus_per_node: 8, term_months: 12, price_per_gpu_hour: €1.85,
     overflow_price_per_gpu_hour: $3.5}
  - {name: by the hour, gpu: H100, gpu_count: 1024, gpus_per_node: 8, term_months: 12}
defaults:
  mfu_percent: 35
  contingency_percent: 10
  price_per_gpu_hour: 3.5  # A priced pool beats it, so it counts only by the hour.
scenarios:
  - {name: ablations, runs: 12, parameters_b: 3, tokens_b: 1.2T, gpu_count: 32, deadline_date: 2027-03-31}
  - {name: pilot, parameters_b: 8, tokens_b: 12T, gpu_count: 256, earliest_date: 2027-04-01, deadline_date: 2027-06-30}
  - {name: main run, parameters_b: 30, tokens_b: 12T, gpu_count: 512, earliest_date: 2027-07-01,
     deadline_date: 2027-11-30}
  - {name: post-training, gpu_count: 256, duration_days: 28, after: main run, deadline_date: 2027-12-31}
