"""Several labels a row."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special
from sklearn.decomposition import PCA
from sklearn.metrics import log_loss, roc_auc_score

from nearkin import KGMML, MetricClassifier
from nearkin.tables.parse.label_sets import as_label_sets, lists_labels

rng = np.random.default_rng(0)
X = rng.normal(size=(2600, 6))
CHANCES = special.expit(3 * X[:, :4] - [0, 1, 3, 6])
Y = (rng.random(CHANCES.shape) < CHANCES).astype(int)


@pytest.mark.parametrize(("metric", "slack"), [(None, 0.03), (PCA(), 0.08)], ids=repr)
def test_probabilities_are_near_the_true_ones(metric, slack):
    model = MetricClassifier(metric).fit(X[:600], Y[:600])
    found, truth = model.predict_proba(X[600:]), Y[600:].ravel()
    assert log_loss(truth, found.ravel()) < log_loss(truth, CHANCES[600:].ravel()) + slack
    np.testing.assert_allclose(found.mean(axis=0), Y[600:].mean(axis=0), atol=0.04)
    np.testing.assert_array_equal(model.predict(X[600:]), found > 0.5)


def test_every_form_of_the_labels_gives_one_model():
    named = pd.DataFrame(Y[:100] > 0, columns=[*"dcba"])
    forms = Y[:100], named, sparse.csr_array(Y[:100]), Y[:100].tolist()
    first, *others = (MetricClassifier().fit(X[:100], each) for each in forms)
    for other in others:
        np.testing.assert_array_equal(other.predict_proba(X[:9]), first.predict_proba(X[:9]))
    assert others[0].classes_.tolist() == [*"dcba"]


def test_a_label_that_no_row_or_every_row_has():
    found = MetricClassifier().fit(X[:100], np.c_[Y[:100, :2], [0] * 100, [1] * 100]).predict(X)
    assert found[:, 2:].mean(axis=0).tolist() == [0, 1]


@pytest.mark.parametrize("model", [MetricClassifier(), KGMML(), KGMML(target="classes")], ids=repr)
def test_a_missed_label_is_doubted(model):
    given = Y[:300, :3].copy()
    rows = X[:300, :3] + 6 * given
    given[np.flatnonzero(given[:, 1])[:20], 1] = 0
    doubts, is_wrong = model.fit(rows, given).doubt_, given != Y[:300, :3]
    assert roc_auc_score(is_wrong.ravel(), doubts.ravel()) > 0.99
    assert doubts[~is_wrong].max() < 0.5 < np.median(doubts[is_wrong])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["a;b", "b; a", "a", "c"], True),
        (["a|b", "a", "b"], True),
        (["red, green", "green", "red"], True),
        (["['a', 'b']", "[]", "['b']", ""], True),
        ([["a", "b"], [], np.array(["b"])], True),
        (["Paris, France", "Lyon, France", "Bern, Switzerland"], False),
        (["Other", "Other, specify", "Billing"], False),
        (["low", "high"], False),
        (["late;refund", "late", "late;no refund"], None),
    ],
)
def test_lists_are_recognised(cells, expected):
    assert lists_labels(pd.Series(cells, dtype=object)) is expected


def test_a_set_has_one_spelling():
    codes, texts = as_label_sets(pd.Series(["b;a", " a ; b;", "a|b|a", "['b'; 'a']", None, "[]"]))
    assert [texts[code] for code in codes] == ["a;b"] * 4 + ["", "[]"]
    assert as_label_sets(pd.Series(["a;b", "b, a", "a;c, d"])).texts == ["a;b", "a;c, d"]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.where(Y[:9], 1, np.nan), "only 0 and 1"),
        (pd.Series([["a"], ["b", "a"], []] * 3), "lists"),
    ],
)
def test_other_forms_of_several_labels_are_refused_by_name(y, message):
    with pytest.raises(ValueError, match=message):
        MetricClassifier().fit(X[:9], y)
