"""Keep homes in an index, change it, and ask why a home's kin are as far away as they are."""

import numpy as np
import pandas as pd

from nearkin import KinIndex

rng = np.random.default_rng(0)
homes = pd.DataFrame(
    {
        "listing": [f"L{i}" for i in range(400)],
        "area": rng.integers(30, 200, 400),
        "town": rng.choice(["Aby", "Bor", "Cis"], 400),
        "door": rng.choice(["red", "green"], 400),
    }
)
prices = 2.5 * homes["area"] + 150 * (homes["town"] == "Bor") + rng.normal(0, 10, 400)
index = KinIndex().fit(homes, prices, ids="listing")

wanted = pd.DataFrame({"area": [80], "town": ["Bor"], "door": ["red"]})
print(index.query(wanted, k=3, why=1))

index.remove("L7").add(wanted.assign(area=120, door="green"), ["new"])
shares = index.explain(wanted, ["new"])[["area", "town", "door"]]
print("The main difference:", shares.idxmax(axis=1)[0])  # prints: The main difference: area
