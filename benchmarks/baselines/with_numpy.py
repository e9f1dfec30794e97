"""The ten cheapest of one grid that finish in 30 days, by broadcasting. It prints their costs."""

import json

import numpy as np

parameters = np.arange(1, 101, 1.0).reshape(-1, 1, 1, 1, 1)
tokens = np.arange(100, 10_001, 100.0).reshape(-1, 1, 1, 1)
count = np.arange(32, 3_201, 32.0).reshape(-1, 1, 1)
mfu = np.arange(26, 51, 1.0).reshape(-1, 1)
peak, price = np.array([312.0, 989.0, 989.0, 2250.0]), np.array([1.79, 3.29, 3.99, 5.99])

hours = 6e18 * parameters * tokens / (peak * 1e12 * mfu / 100 * 3600)
is_kept = (hours / (24 * count) <= 30) & (parameters >= 30) & (tokens >= 1_000)
costs = np.broadcast_to(hours * price, is_kept.shape)[is_kept]
best = np.argpartition(costs, 10)[:10]
print(json.dumps(sorted(costs[best].tolist())))
