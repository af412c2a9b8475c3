"""Cluster rows that are described in several ways, of which one is useless."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score

from nearkin import MKLM, SimilarityClustering

pixels, digit = load_digits(n_class=5, return_X_y=True)
X = np.hstack([pixels, np.random.default_rng(0).normal(size=(len(pixels), 20))])
views = {"top half": range(32), "bottom half": range(32, 64), "noise": range(64, 84)}

model = SimilarityClustering(5, MKLM(views=list(views.values()))).fit(X)

for name, share in zip(views, model.graph_.view_weights_, strict=True):
    print(f"{name}: {share:.0%} of the weight")  # prints: noise: 0% of the weight
print(f"Agreement with the digits: {adjusted_rand_score(digit, model.labels_):.2f}")
