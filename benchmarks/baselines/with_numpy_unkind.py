"""Two searches of a grid in which no axis can be cut short, a model size at a time. It prints the ten best keys."""

import json
import sys

import numpy as np

tokens = np.arange(100, 10_001, 100.0).reshape(-1, 1, 1)
mfu = (20.3 + 0.3 * np.arange(100)).reshape(-1, 1)
count = np.arange(32, 3_201, 32.0)

best = np.empty(0)
for parameters in range(1, 101):
    hours = 6e18 * parameters * tokens / (989e12 * mfu / 100 * 3600)
    is_kept = hours <= 30 * 24 * count
    keys = hours / (24 * count) if sys.argv[1] == "days" else np.broadcast_to(hours * 3.29, is_kept.shape)
    best = np.partition(np.concatenate([best, keys[is_kept]]), -10)[-10:]
print(json.dumps(sorted(best.tolist(), reverse=True)))
