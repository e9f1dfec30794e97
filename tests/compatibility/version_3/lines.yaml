currency: USD
rates: [{currency: EUR, rate: 1.25}]
scenarios:
  - {name: cluster, gpu_count: 8, price_per_gpu_hour: €1.60, earliest_date: 2027-01-01, deadline_date: 2027-01-31}
  - {name: storage, monthly_cost: 1000, earliest_date: 2027-01-01, deadline_date: 2027-03-31}
