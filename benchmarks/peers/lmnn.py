"""Fit metric-learn's and mlpack's LMNN. Runs in the environment of lmnn.txt."""

import sys
import time

import metric_learn
import mlpack
import numpy as np

data = np.load(sys.argv[1])
X, y = data["X"], data["y"]
peers = {
    "metric_learn": lambda: metric_learn.LMNN(n_neighbors=3, random_state=0).fit(X, y).components_,
    "mlpack": lambda: mlpack.lmnn(input_=X, labels=y, k=3, optimizer="lbfgs", seed=1)["output"],
}
results = {}
for name, fit in peers.items():
    start = time.perf_counter()
    results[f"{name}_map"] = fit()
    results[f"{name}_seconds"] = time.perf_counter() - start
np.savez(sys.argv[2], **results)
