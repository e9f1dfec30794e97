"""Report who needs how much, whether it fits, and when each run goes.

  trainbudget allocate quarter.yaml

This is `run` for a plan, with the same options. A plan may have pools and quotas:

  pools: [{name: main, gpu: H100, gpu_count: 512, spare_gpus: 32, gpus_per_node: 8, days: 91}]
  quotas: [{team: core, gpu_hours: 200000}]
  scenarios:
    - {name: pilot, team: core, priority: 1, parameters_b: 7, tokens_b: 140, gpu_count: 64, deadline_days: 7}
    - {name: main, team: core, parameters_b: 30, tokens_b: 1000, gpu_count: 256, after: pilot}
"""

from trainbudget_batch.cli.run import add_arguments, execute

__all__ = ["add_arguments", "execute"]
