"""Recommend items, and say why."""

import pandas as pd

from nearkin import SimilarityRecommender

baskets = {
    "c1": ["tea", "milk", "scones"],
    "c2": ["tea", "scones", "jam"],
    "c3": ["pasta", "basil", "tomatoes"],
    "c4": ["pasta", "tomatoes"],
    "c5": ["tea", "milk"],
}
bought = pd.DataFrame({"user": list(baskets), "item": list(baskets.values())}).explode("item")
model = SimilarityRecommender().fit(bought)

print(model.recommend(["c4", "c5"], n=2))
print(model.explain("c5", "scones"))
print("With basil:", model.recommend_from_history(["basil"], n=2)["item"].tolist())
# prints: With basil: ['pasta', 'tomatoes']
