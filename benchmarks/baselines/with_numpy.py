"""The ten cheapest of one grid that finish in 30 days, a model size at a time. It prints their costs."""

import json

import numpy as np

# The axes start at the search's lower bounds, and a long one comes last, where NumPy is fastest.
tokens = np.arange(1_000, 10_001, 100.0).reshape(-1, 1, 1, 1)
peak, price = np.array([[312.0, 989.0, 989.0, 2250.0], [1.79, 3.29, 3.99, 5.99]]).reshape(2, -1, 1, 1)
mfu = np.arange(26, 51, 1.0).reshape(-1, 1)
count = np.arange(32, 3_201, 32.0)

best = np.empty(0)
for parameters in range(30, 101):
    hours = 6e18 * parameters * tokens / (peak * 1e12 * mfu / 100 * 3600)
    is_kept = hours <= 30 * 24 * count
    costs = np.concatenate([best, np.broadcast_to(hours * price, is_kept.shape)[is_kept]])
    best = np.partition(costs, 10)[:10]
print(json.dumps(sorted(best.tolist())))
