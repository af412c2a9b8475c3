"""Export the learned distance to a vector index. Any index of Euclidean distance will do."""

import faiss
from sklearn.datasets import load_digits

from nearkin import KGMML

X, y = load_digits(return_X_y=True)
metric = KGMML(n_components=16).fit(X[10:600], y[10:600])

index = faiss.IndexFlatL2(16)
index.add(metric.transform(X[10:]).astype("float32"))
_, found = index.search(metric.transform(X[:2]).astype("float32"), 3)

print(y[10:][found].tolist())  # prints: [[0, 0, 0], [1, 1, 1]]
