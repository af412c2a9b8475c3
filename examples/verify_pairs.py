"""Learn "are these two the same?" from pairs alone, and ask it of rows that it has not seen."""

import numpy as np
from sklearn.datasets import load_wine

from nearkin import PairClassifier

X, y = load_wine(return_X_y=True)
pairs = 2 * np.random.default_rng(0).integers(89, size=(400, 2))  # of the even rows
model = PairClassifier().fit(X[pairs], np.where(y[pairs[:, 0]] == y[pairs[:, 1]], 1, -1))

print(model.predict(X[[[1, 9], [1, 175]]]).tolist())  # prints: [1, -1]
