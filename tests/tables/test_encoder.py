import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from nearkin import MetricClassifier, TableEncoder

N = 120
RNG = np.random.default_rng(0)
SIZE = RNG.normal(size=N)


def role_of(name, values, **options):
    return TableEncoder(**options).fit(pd.DataFrame({name: values, "size": SIZE})).columns_[0].role


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("Unnamed: 0", np.arange(N) % 60, "id"),
        ("x", np.arange(N), "id"),
        ("x", RNG.permutation(N) + 1000, "id"),
        ("x", np.sort(RNG.choice(10**6, N, replace=False)), "id"),
        ("PatientID", RNG.integers(10**9, size=N), "id"),
        ("Patient", RNG.integers(10**6, size=N), "id"),
        ("Sample code number", RNG.integers(10**9, size=N), "id"),
        ("x", [f"A-{i}" for i in range(N)], "id"),
        ("store_id", RNG.integers(4, size=N), "category"),
        ("patient_id", np.arange(N) // 4, "id"),
        ("patient_id", [f"P{i // 4}" for i in range(N)], "id"),
        ("Zip", [10001, 60601, 94105] * 40, "category"),
        ("x", ["00501", "02134", "94105"] * 40, "category"),
        ("x", ["05", "12", "30"] * 40, "number"),
        ("x", [f"{i / 7:.1f} g/dL" for i in range(N)], "number"),
        ("x", [f"{i % 30} year{'s' * (i % 30 != 1)}" for i in range(N)], "category"),
        ("sample_id", [f"{i}A" for i in range(N)], "id"),
        ("income_by_zip", SIZE, "number"),
        ("x", ["4G", "5G"] * 60, "category"),
        ("x", [f"{i // 2} {'MNOP'[i % 4]}ain" for i in range(N)], "id"),
        ("x", ["NA", "EU", "1"] * 40, "category"),
        ("x", ["1", "2", "3+"] * 40, "category"),
        ("income", RNG.integers(10**6, size=N), "number"),
        ("age", np.sort(RNG.integers(90, size=N)), "number"),
        ("acid", RNG.integers(10**6, size=N), "number"),
        ("index", RNG.random(N), "number"),
        ("x", pd.array([1, None] * 60, "Int64"), "number"),
        ("x", [None] * N, "left out"),
        ("x", ["2024-01-31", "31/01/2024"] * 60, "left out"),
        ("x", pd.date_range("2024", periods=N), "left out"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_roles(name, values, role):
    assert role_of(name, values) == role


def test_options_override_roles():
    assert role_of("id", np.arange(N), keep=["ID"]) == "number"
    assert role_of("x", SIZE, ids=["x"]) == "id"
    assert role_of("x", SIZE, drop="x") == "left out"
    assert role_of("x", [1, 2, 3] * 40, categories=["x"]) == "category"


def test_new_rows_use_only_what_training_rows_gave():
    encoder = TableEncoder().fit(
        pd.DataFrame({"a": [1, 2, 9, None], "ok": [True, False, "", True]})
    )
    new = pd.DataFrame({"extra": 0, "OK": ["TRUE", "maybe"], "a": [None, 100]})
    assert encoder.get_feature_names_out().tolist() == ["a", "ok=", "ok=false", "ok=true"]
    assert encoder.transform(new).tolist() == [[2, 0, 0, 1], [100, 0, 0, 0]]
    with pytest.raises(ValueError, match="no column 'a'"):
        encoder.transform(new.drop(columns="a"))


def test_a_unit_is_read_and_another_is_refused():
    encoder = TableEncoder().fit(pd.DataFrame({"w": [f"{i},5 kg" for i in range(20)]}))
    assert encoder.transform(pd.DataFrame({"w": ["3,25kg", "7", ""]})).tolist() == [
        [3.25],
        [7],
        [10],
    ]
    with pytest.raises(ValueError, match="'9 lb' is not a finite number"):
        encoder.transform(pd.DataFrame({"w": ["9 lb"]}))


def test_results_below_a_limit_do_not_make_a_category():
    with pytest.raises(ValueError, match="Row 0, column 'crp': '<2'"):
        TableEncoder().fit(pd.DataFrame({"crp": ["<2"] * 50 + [f"{i}.5" for i in range(30)]}))


def test_names_that_seldom_repeat_are_left_out():
    frame = pd.DataFrame({"name": [f"n{i // 3}" for i in range(6000)], "x": RNG.random(6000)})
    assert TableEncoder().fit(frame).get_feature_names_out().tolist() == ["x"]


def test_yes_and_no_in_another_spelling():
    encoder = TableEncoder().fit(pd.DataFrame({"a": ["TRUE", "FALSE"]}))
    assert encoder.transform(pd.DataFrame({"a": ["1", "No", "2"]})).tolist() == [
        [0, 1],
        [1, 0],
        [0, 0],
    ]


def test_a_category_in_another_case():
    encoder = TableEncoder().fit(pd.DataFrame({"a": ["New York", "Aa", "aa", "aa"]}))
    assert "'Aa' and 'aa' count as different" in encoder.columns_[0].note
    new = pd.DataFrame({"a": ["new york", "aa", "AA"]})
    assert encoder.transform(new).tolist() == [[0, 1, 0], [0, 0, 1], [0, 0, 0]]


def test_names_that_differ_only_in_case_stay_apart():
    frame = pd.DataFrame({"max": [1.5, 2], "Max": [3.5, 4]})
    encoder = TableEncoder().fit(frame)
    assert encoder.transform(frame[["Max", "max"]]).tolist() == [[1.5, 3.5], [2, 4]]
    with pytest.raises(ValueError, match="no column 'max'"):
        encoder.transform(frame[["Max"]])


def test_a_row_number_does_not_give_away_a_sorted_class():
    frame = pd.DataFrame({"n": range(N), "size": SIZE, "colour": RNG.choice(["r", "g", None], N)})
    model = make_pipeline(TableEncoder(), MetricClassifier())
    assert cross_val_score(model, frame, np.arange(N) // 40, cv=3).mean() < 0.55


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_every_kind_of_gap_is_the_empty_category(gap, dtype):
    encoder = TableEncoder().fit(pd.DataFrame({"a": pd.Series(["x", gap, "x"], dtype=dtype)}))
    assert encoder.columns_[0].categories == ("", "x")
