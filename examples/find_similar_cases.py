"""Find the past cases that are most like a new one, from a table with text and gaps."""

import numpy as np
from sklearn.datasets import load_wine

from nearkin import MetricClassifier, TableEncoder

table, grower = load_wine(return_X_y=True, as_frame=True)
table["style"] = np.where(table.pop("color_intensity") > 5, "dark", "pale")
table.loc[::9, "alcohol"] = None
past, new = table[1:], table[:1]

encoder = TableEncoder().fit(past)
model = MetricClassifier().fit(encoder.transform(past), grower[1:])
distances, rows = model.kneighbors(encoder.transform(new), n_neighbors=3)

print(past.iloc[rows[0]].assign(distance=distances[0])[["alcohol", "style", "distance"]])
print("Their growers:", grower[1:].iloc[rows[0]].tolist())  # prints: Their growers: [0, 0, 0]
