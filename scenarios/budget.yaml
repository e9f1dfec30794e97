# A year's budget: trainbudget run FILE
# Keep the approved one with --json, and forecast again with --from approved.json --actuals invoices.csv.
title: Budget for 2027
scenarios:
  - {name: training cluster, team: research, earliest_date: 2027-01-01, deadline_date: 2027-12-31, gpu: H100, gpu_count: 64, price_per_gpu_hour: 2.10}
  - {name: evaluation GPUs, team: research, earliest_date: 2027-05-01, deadline_date: 2027-08-31, gpu: H100, gpu_count: 16, price_per_gpu_hour: 2.40}
  - {name: object storage, team: platform, earliest_date: 2027-01-01, deadline_date: 2027-12-31, monthly_cost: 10000}
  - {name: experiment tracking, team: platform, earliest_date: 2027-01-01, deadline_date: 2027-12-31, monthly_cost: 4000}
  - {name: cloud credits, team: platform, earliest_date: 2027-01-01, deadline_date: 2027-06-30, monthly_cost: -10000}
  - {name: data licence, team: data, earliest_date: 2027-02-01, deadline_date: 2027-02-28, fixed_cost: 250000}
  - {name: annotation, team: data, earliest_date: 2027-03-01, deadline_date: 2027-06-30, fixed_cost: 180000}
