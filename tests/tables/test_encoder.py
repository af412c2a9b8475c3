import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from nearkin import MetricClassifier, TableEncoder, find_drift

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.runtime.messages.InputWarning")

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
        ("x", np.sort(RNG.choice(10**6, N, replace=False)), "number"),
        ("x", np.r_[np.arange(N - 1), N - 2], "id"),
        ("x", np.r_[N : N // 2 : -1, N // 2 : 0 : -1] * 1.0, "id"),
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
        ("x", ["1", "2", "3+"] * 40, "number"),
        ("x", ["1", "1+", "2", "3"] * 30, "category"),
        ("x", [f"20{i % 20:02d}-{i % 20 + 1:02d}" for i in range(N)], "category"),
        ("x", ["\uff11\uff0e\uff15", "2"] * 60, "number"),
        ("x", ["<5", ">5"] * 60, "category"),
        ("x", ["1", "2", "3"] * 38 + ["other"] * 6, "category"),
        ("x", [f"{i * 7919 % 9973}" if i % 4 else f"QX {i}" for i in range(N)], "id"),
        ("x", [f"{i % 50}" if i % 8 else "unknown" for i in range(N)], "number"),
        ("x", [True, False] * 60, "boolean"),
        ("x", ["Yes", "no", ""] * 40, "boolean"),
        ("x", [0, 1] * 60, "number"),
        ("x", [f"my card number {i} does not work" for i in range(N)], "text"),
        ("x", [f"カードが届きません。{i}日待っています" for i in range(N)], "text"),
        ("x", ["would not say at all", "has a degree or more"] * 60, "category"),
        ("x", [f"Doe{i}, Mrs. Ann Mary" for i in range(N)], "id"),
        ("x", [f"{i:08x}-aa-bb-cc" for i in range(N)], "id"),
        ("x", [f"1.{i % 3}.1{i % 2}" for i in range(N)], "category"),
        ("x", list(RNG.random((N, 3))), "vector"),
        ("x", [str(v) for v in RNG.random((N, 3))], "vector"),
        ("x", [[1] * (i % 3 + 1) for i in range(N)], "left out"),
        ("x", [["a", "b"]] * N, "left out"),
        ("x", [{"a": 1}] * N, "left out"),
        ("x", pd.to_timedelta(SIZE, "h"), "number"),
        ("x", ["01/02/2024", "03/04/2024"] * 60, "left out"),
        ("income", RNG.integers(10**6, size=N), "number"),
        ("age", np.sort(RNG.integers(90, size=N)), "number"),
        ("acid", RNG.integers(10**6, size=N), "number"),
        ("index", RNG.random(N), "number"),
        ("x", pd.array([1, None] * 60, "Int64"), "number"),
        ("x", [None] * N, "left out"),
        ("x", ["2024-01-31", "31/01/2024"] * 60, "date"),
        ("x", pd.date_range("2024", periods=N), "date"),
        ("x", np.arange(N) % 24, "number"),
        ("x", np.r_[RNG.permutation(N - 1), 999_999], "id"),
        ("Year", np.arange(N) + 1900, "number"),
        ("x", [f"77{'10' if i % 9 else 'AB'}{i * 7919:07d}" for i in range(N)], "id"),
        ("x", [f"{i % 9 + 10_000}{'7' if i % 5 else 'C'}" for i in range(N)], "category"),
        ("x", [f"{i % 20}h {i % 12 * 5}m" for i in range(N)], "number"),
        ("x", ["2D", "3D"] * 60, "category"),
        ("x", [f"{i % 9 + 2}{'CDHS'[i % 4]}" for i in range(N)], "category"),
        ("x", ["18-29", "30-44", "45+"] * 40, "category"),
        ("x", [f"{30 + i % 40},000 - {45 + i % 40},500.0" for i in range(N)], "number"),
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
    assert role_of("x", [f"Ann {i}" for i in range(N)], texts=["x"]) == "text"
    assert role_of("x", ["01/02/2024", "03/04/2024"] * 60, date_order="mdy") == "date"


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 2**32 - 1), st.sampled_from([12, 60, 1500]), st.booleans())
def test_no_role_depends_on_the_order_of_rows_or_columns(seed, n, as_text):
    rng = np.random.default_rng(seed)
    y, subject = rng.integers(2, size=n), rng.integers(n // 3, size=n)

    def mixed(usual, other):
        return np.where(rng.random(n) < rng.random(), usual.astype(str), other)

    amounts, days = rng.integers(10 ** rng.integers(1, 7), size=n), rng.integers(1, 15, size=n)
    table = pd.DataFrame(
        {
            "amount": amounts,
            "measure": rng.normal(size=n // 3)[subject].round(2),
            "who": np.char.add("P", subject.astype(str)),
            "code": mixed(amounts, np.char.add("Q", rng.permutation(n).astype(str))),
            "count": mixed(amounts % 20, rng.choice(["5+", "unknown", ""])),
            "padded": np.char.zfill((amounts + 9990).astype(str), 5),
            "day": mixed(np.char.add(days.astype(str), "/03/2024"), "never"),
            "note": mixed(np.char.add("it was late by ", days.astype(str)), "ok"),
            "weight": mixed(np.char.add(amounts.astype(str), " kg"), "NA"),
        }
    )
    y = rng.integers(2, size=n // 3)[subject] if seed % 2 else y
    table = table.astype(str) if as_text else table

    def roles(rows, names):
        try:
            encoder = TableEncoder().fit(table.iloc[rows][names], y[rows])
        except ValueError as error:
            return sorted(re.findall(r"column '(\w+)'", str(error)))
        return {column.name: (column.role, column.names_subjects) for column in encoder.columns_}

    expected = roles(np.arange(n), table.columns)
    for name in rng.choice(table.columns[1:], 2):
        assert roles(np.argsort(table[name]), rng.permutation(table.columns)) == expected
    assert (
        roles(np.argsort(np.where(np.ptp(amounts) > 3 * n, amounts, 0)), table.columns) == expected
    )


def test_a_guess_is_told_in_python():
    with pytest.warns(UserWarning, match=r"'n': id \(a row number\).*keep="):
        TableEncoder().fit(pd.DataFrame({"n": range(N), "size": SIZE}))
    with pytest.warns(UserWarning, match='day or the month.*date_order="dmy"'):
        role_of("x", ["01/02/2024", "03/04/2024"] * 60)


def test_new_rows_use_only_what_training_rows_gave():
    encoder = TableEncoder().fit(
        pd.DataFrame({"a": [1, 2, 9, None], "ok": [True, False, "", True]})
    )
    new = pd.DataFrame({"extra": 0, "OK": ["TRUE", "maybe"], "a": [None, 100]})
    assert encoder.get_feature_names_out().tolist() == ["a", "a is missing", "ok", "ok is missing"]
    with pytest.warns(UserWarning, match="1 of 2 rows") as caught:
        assert encoder.transform(new).tolist() == [[2, 1, 1, 0], [100, 0, 2 / 3, 1]]
    assert [str(each.message) for each in caught] == find_drift(encoder, new)["note"][1:].tolist()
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


def test_a_bound_is_its_number_and_a_repeated_word_is_a_gap():
    cells = ["<2"] * 50 + ["40+"] + ["refused"] * 5 + [f"{i}.5" for i in range(30)]
    X = (encoder := TableEncoder()).fit_transform(pd.DataFrame({"crp": cells}))
    assert X[[0, 50, 51, 56]].tolist() == [[2, 0], [40, 0], [2, 1], [0.5, 0]]
    assert (
        "'40+', '<2' read without the sign; 'refused' read as missing" in encoder.columns_[0].note
    )


def test_all_columns_with_slips_are_named_at_once():
    table = pd.DataFrame({name: SIZE.astype(str) for name in "abc"})
    table.loc[[3, 9], "a"], table.loc[5, "c"] = "1O", "x"
    with pytest.raises(ValueError, match=r"Row 3, column 'a': '1O'.*1 more. Row 5, column 'c'"):
        TableEncoder().fit(table)


def test_rare_categories_each_get_a_code():
    values = [f"v{i}" for i in range(256)] * 3 + ["odd", "odder"]
    encoder = TableEncoder().fit(pd.DataFrame({"a": values}))
    X = encoder.transform(pd.DataFrame({"a": ["odd", "odder", "new", "v0", " ODD"]}))
    assert X.shape == (5, 256 + 16)
    np.testing.assert_allclose(np.linalg.norm(X, axis=1), 1)
    assert len(np.unique(X[:4], axis=0)) == 4
    np.testing.assert_array_equal(X[0], X[4])
    is_rare = X[:, encoder.get_feature_names_out() == "a is rare"].ravel() > 0
    assert is_rare.tolist() == [True, True, True, False, True]


@pytest.mark.parametrize("decimal", ".,")
def test_a_wide_table_reads_as_its_columns_do_alone(decimal):
    values = RNG.normal(size=(6, 40)).round(2) * 1000
    values[RNG.random(values.shape) < 0.1] = np.nan
    cells = pd.DataFrame(values).map(lambda v: f"{v:.1f}".replace(".", decimal))
    alone = [TableEncoder().fit_transform(cells[[name]]) for name in cells]
    np.testing.assert_array_equal(TableEncoder().fit_transform(cells), np.hstack(alone))
    np.testing.assert_allclose(TableEncoder().fit_transform(pd.DataFrame(values)), np.hstack(alone))


def test_names_are_features_unless_they_hardly_repeat():
    rows = np.arange(6000)
    names = {"hardly": rows * 19 // 20, "seldom": rows * 2 // 3, "often": rows // 3}
    frame = pd.DataFrame({name: [f"n{i}" for i in codes] for name, codes in names.items()})
    roles = [column.role for column in TableEncoder().fit(frame).columns_]
    assert roles == ["id", "category", "category"]


def test_yes_and_no_in_another_spelling():
    encoder = TableEncoder(categories=["a"]).fit(pd.DataFrame({"a": ["TRUE", "FALSE"]}))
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
    assert encoder.columns_[0].encoder.categories == ("", "x")
