import numpy as np
import pandas as pd
import pytest

from nearkin import MetricRegressor, TableEncoder, find_drift


def homes(n, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "area": rng.lognormal(7.3, 0.4, n).round(),
            "lot": np.where(rng.random(n) < 0.2, np.nan, rng.lognormal(8.5, 1, n)),
            "baths": rng.integers(1, 4, n),
            "town": rng.choice(["Oslo", "Rome", "Graz"], n, p=[0.6, 0.3, 0.1]),
            "street": np.char.add("S", rng.zipf(1.6, n).astype(str)),
            "sold": pd.Timestamp("2023")
            + pd.to_timedelta(seed * 90 + rng.integers(365, size=n), "D"),
        }
    )


KNOWN = homes(800, 0).astype({"sold": str})
KNOWN.loc[0, ["area", "sold"]] = -999, "9999-12-31"
ENCODER, NEW = TableEncoder().fit(KNOWN), homes(120, 1)


@pytest.mark.parametrize("n", [1, 8, 100, 50_000])
def test_an_ordinary_batch_of_any_size_has_no_finding(n):
    assert find_drift(ENCODER, homes(n, 2)).empty


def test_a_slight_change_is_no_finding_however_significant():
    many = homes(50_000, 2)
    assert find_drift(ENCODER, many.assign(area=1.03 * many["area"])).empty


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ({"area": NEW["area"] * 0.0929}, "shifted"),
        ({"area": NEW["area"] * 1000}, "far off"),
        ({"baths": 0}, "shifted"),
        ({"area": NEW["lot"].fillna(5000) / 2, "lot": NEW["area"]}, "shifted"),
        ({"town": "Graz"}, "shifted"),
        ({"town": NEW["street"]}, "unknown"),
        ({"lot": np.nan}, "missing"),
        ({"sold": "1970-01-01"}, "far off"),
    ],
)
def test_each_changed_column_is_named(cells, kind):
    found = find_drift(ENCODER, NEW.assign(**cells))
    assert set(found["column"]) == set(cells)
    assert kind in found["kind"].tolist()


@pytest.mark.parametrize("columns", [["area", "baths"], ["area", "town"]])
def test_a_model_that_took_a_table_knows_its_columns(columns):
    model = MetricRegressor().fit(KNOWN[columns][1:200], KNOWN["area"][1:200] / 7)
    in_metres = NEW[columns].assign(area=NEW["area"] * 0.0929)
    assert find_drift(model, NEW[columns]).empty
    assert "100% of the rows are at most" in find_drift(model, in_metres)["note"].item()
