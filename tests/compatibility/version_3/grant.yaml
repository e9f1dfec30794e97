title: A grant in credits
kind: plan
start_date: 2027-01-01
centres:
  - {name: campus, gpu: H100, gpus_per_node: 8, unit: credit, units_per_node_hour: 80, max_walltime_hours: 24}
quotas:
  - {units: 50000, per: quarter}
scenarios:
  - {name: pilot, centre: campus, nodes: 2, duration_days: 10, queue_wait_hours: 12}
