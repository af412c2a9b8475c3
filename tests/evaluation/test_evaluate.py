"""What the commands do, from Python."""

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, naive_retrieval, things
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import (
    PredefinedSplit,
    cross_val_score,
    cross_validate,
)
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from nearkin import (
    MetricClassifier,
    MetricRegressor,
    TableEncoder,
    evaluate,
    find_drift,
    fit_file,
    subject_folds,
)
from nearkin.evaluation.retrieval_splits import retrieval_splits
from nearkin.evaluation.significance import corrected_p_value, verdict
from nearkin.tables.target import find_task

X, y = blobs([30, 30, 30], gap=1)
TABLE = pd.DataFrame(X.round(3), columns=list("abcd")).assign(kind=np.array(list("pqr"))[y])


def test_the_errors_are_scikit_learns_on_the_same_folds():
    scores, folds = evaluate(TABLE, "kind", folds=3), subject_folds(TABLE, "kind", 3)
    for name, metric in {"KGMML": None, "Euclidean": StandardScaler()}.items():
        right = cross_val_score(MetricClassifier(metric), X.round(3), y, cv=PredefinedSplit(folds))
        assert scores.loc[name, "error"] == pytest.approx(1 - right.mean())
        assert scores.loc[name, "spread"] == pytest.approx(right.std(ddof=1))
    assert scores.attrs == pytest.approx(
        {"rows": 90, "classes": 3, "folds": 3, "guessing_error": 2 / 3}
        | {"task": "classes", "beats_guessing": True}
    )


def test_the_other_scores_are_scikit_learns_too():
    scores, folds = (
        evaluate(TABLE, "kind", folds=3),
        PredefinedSplit(subject_folds(TABLE, "kind", 3)),
    )
    named = {
        "AUC": "roc_auc_ovr",
        "balanced accuracy": "balanced_accuracy",
        "log loss": "neg_log_loss",
    }
    for name, model in {
        "KGMML": MetricClassifier(),
        "boosted trees": HistGradientBoostingClassifier(),
    }.items():
        found = cross_validate(model, X.round(3), y, cv=folds, scoring=named)
        for score in named:
            assert scores.loc[name, score] == pytest.approx(abs(found[f"test_{score}"].mean()))

    table = TABLE.drop(columns="kind")
    scores, folds = evaluate(table, "d", folds=3), PredefinedSplit(subject_folds(table, "d", 3))
    named = ["r2", "neg_mean_absolute_error"]
    found = cross_validate(
        MetricRegressor(), table[list("abc")], table["d"], cv=folds, scoring=named
    )
    expected = found["test_r2"].mean(), -found[f"test_{named[1]}"].mean()
    assert scores.loc["KGMML", ["R2", "MAE"]].tolist() == pytest.approx(expected)
    assert 0.8 < scores.loc["KGMML", "coverage"] <= 1


@pytest.mark.parametrize(
    ("values", "task"),
    [
        (np.arange(900) % 5 + 1, "classes"),
        (np.arange(900) % 8 / 2, "classes"),
        (np.arange(900) % 77, "classes"),
        ([f"{i % 50:05d}" for i in range(900)], "classes"),
        (np.arange(900) % 300 * 500, "numbers"),
        ([f"{i % 99},5" for i in range(900)], "numbers"),
        (np.r_[np.zeros(900), 240.04, 352.43, 19.5], "numbers"),
        (np.arange(900) % 60 + 18, None),
        (np.arange(900) % 30 * 1013, None),
    ],
)
def test_the_task_is_told_or_asked_for(values, task):
    table = pd.DataFrame({"y": values})
    if task is None:
        with pytest.raises(ValueError, match='task="classes" or task="numbers"'):
            find_task(table, "y")
    assert find_task(table, "y", None if task else "numbers") == (task or "numbers")


def test_search_is_scored_on_seen_and_unseen_classes():
    rows, codes = things(20, 10)
    table = pd.DataFrame(rows).assign(kind=[f"{code:02d}" for code in codes])
    scores, held = evaluate(table, "kind"), subject_folds(table, "kind").to_numpy() < 2
    expected = [
        [
            naive_retrieval(StandardScaler().fit(rows[train]).transform(rows[r]), codes[r])
            for r in ranked
        ]
        for train, *ranked in retrieval_splits(codes, held, np.arange(200))
    ]
    search = scores[["seen Recall@1", "seen MAP@R", "unseen Recall@1", "unseen MAP@R"]]
    np.testing.assert_allclose(search.loc["Euclidean"], np.mean(expected, axis=0).ravel())
    assert (search.loc["KGMML"] > search.loc["Euclidean"]).all()


def test_three_classes_leave_none_unseen():
    scores = evaluate(TABLE, "kind", folds=2)[:2]
    assert scores.columns[scores.isna().any()].tolist() == ["unseen Recall@1", "unseen MAP@R"]


def test_no_class_or_subject_is_on_both_sides_of_a_search(rng):
    subjects = np.arange(600) // 3
    codes = np.where(rng.random(600) < 0.8, subjects % 8, rng.integers(8, size=600))
    splits = list(retrieval_splits(codes, subjects % 5 < 2, subjects))
    assert sorted(c for split in splits for c in set(codes[split.unseen])) == list(range(8))
    for train, seen, unseen in splits:
        assert set(codes[seen]) == set(codes[train]) == set(range(8)) - set(codes[unseen])
        for rows in (seen, unseen):
            assert len(set(subjects[rows]) - set(subjects[train])) == len(rows)


def test_columns_in_one_unit_are_compared_as_they_are(digits):
    rows, codes = digits[0][:200], digits[1][:200]
    table = pd.DataFrame(rows).assign(kind=codes)
    folds = PredefinedSplit(subject_folds(table, "kind", 2))
    right = cross_val_score(MetricClassifier(FunctionTransformer()), rows, codes, cv=folds)
    error = evaluate(table, "kind", folds=2).loc["Euclidean", "error"]
    assert error == pytest.approx(1 - right.mean())


def test_a_file_a_frame_and_any_index_give_the_same_errors(tmp_path):
    TABLE.to_csv(tmp_path / "table.csv", sep=";", index=False)
    expected = evaluate(TABLE, "kind")["error"]
    assert evaluate(tmp_path / "table.csv", "KIND", delimiter=";")["error"].equals(expected)
    assert evaluate(TABLE.set_axis([0] * 90).set_axis(range(5), axis=1), 4)["error"].equals(
        expected
    )


def test_rows_without_a_label_are_skipped_aloud():
    table = TABLE.assign(kind=TABLE["kind"].where(TABLE.index != 7))
    with pytest.warns(UserWarning, match="no 'kind': row 7"):
        assert evaluate(table, "kind").attrs["rows"] == 89
    assert subject_folds(table, "kind").eq(-1).tolist() == (table.index == 7).tolist()


def test_a_named_subject_stays_in_one_fold():
    table = TABLE.assign(who=np.arange(90) // 3).set_axis(np.arange(90)[::-1])
    folds = subject_folds(table, "kind", encoder=TableEncoder(ids=["who"]))
    assert folds.groupby(table["who"]).nunique().eq(1).all()
    assert folds.value_counts().eq(18).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [({"folds": 1}, "folds must"), ({"folds": 50}, "too few"), ({"fold": 3}, "'fold' is not a")],
)
def test_bad_options_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        evaluate(TABLE, "kind", **options)


def test_a_file_in_parts_gives_the_model_of_the_table(tmp_path, monkeypatch, caplog):
    TABLE.to_csv(tmp_path / "table.csv", index=False)
    monkeypatch.setattr("nearkin.tables.read.source.CELLS_IN_MEMORY", 100)
    monkeypatch.setattr("nearkin.tables.read.delimited.LONGEST_LINE", 512)
    with caplog.at_level("INFO", "nearkin"):
        model = fit_file(tmp_path / "table.csv", "kind", encoder=TableEncoder(drop="d"))
    expected = MetricClassifier().fit(X[:, :3].round(3), y).predict_proba(X[:, :3].round(3))
    np.testing.assert_allclose(model.predict_proba(TABLE), expected, atol=1e-6)
    assert "'d': left out (as asked)" in caplog.text
    assert find_drift(model, TABLE).empty
    found = find_drift(model, TABLE.assign(a=1e6, b=[None, 0] * 45))
    assert found[["column", "kind", "rows"]].to_numpy().tolist() == [
        ["a", "far off", 90],
        ["b", "missing", 45],
    ]
    with pytest.raises(ValueError, match="either target= or pairs="):
        fit_file(tmp_path / "table.csv")


def test_the_corrected_t_test_equals_a_case_worked_out():
    # The variance 2.5 times (1/5 + 1/4) gives t = sqrt(8), for which 4 degrees of freedom give:
    assert corrected_p_value([1, 2, 3, 4, 5], 5) == pytest.approx(1 - (2 / 3) ** 0.5 * 7 / 6)
    assert [verdict([1, 2, 3, 4, 5], other, 5) for other in (0, 3, 7)] == ["loss", "tie", "win"]


def test_a_constant_number_is_no_target():
    with pytest.raises(ValueError, match=r"'price' holds the constant number 9\.5"):
        evaluate(TABLE.assign(price=9.5), "price")
