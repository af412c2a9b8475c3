"""Fit LensKit's SLIM on 200 candidates. Runs in the environment of slim.txt."""

import sys
import time

import numpy as np
import pandas as pd
from lenskit.data import from_interactions_df
from lenskit.knn import SLIMScorer
from lenskit.training import TrainingOptions

given = np.load(sys.argv[1])
data = from_interactions_df(pd.DataFrame({"user_id": given["user"], "item_id": given["item"]}))
model = SLIMScorer(l1_reg=0.1, l2_reg=float(sys.argv[3]), max_nbrs=200)
start = time.perf_counter()
model.train(data, TrainingOptions())
seconds = time.perf_counter() - start
weights, ids = model.weights.tocoo(), model.items.ids()
np.savez(
    sys.argv[2], seconds=seconds, row=ids[weights.row], col=ids[weights.col], data=weights.data
)
