"""Matching records, and its parts beside plain Python."""

import re
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse, special
from sklearn.ensemble import GradientBoostingRegressor

from benchmarks.people import balanced_marks, people, true_pairs
from nearkin import RecordMatcher, load, save
from nearkin.numerics.neighbors.postings import largest_products
from nearkin.numerics.trees import Forest, Tree
from nearkin.search.records.compare.comparisons import Rarities, Records
from nearkin.search.records.compare.fields import Asked, choose_fields, read_fields
from nearkin.search.records.judging.odds import Odds
from nearkin.tables.parse.tokens import GRAMS, Tokens


def records_of(*columns):
    tokens = Tokens.of([pa.array(column, pa.large_string()) for column in columns])
    return Records(tokens, Rarities.of(tokens).weights(), np.empty((len(tokens), 0)), None)


def pairs_in(found):
    return set(zip(found["first"], found["second"], strict=True))


@pytest.fixture(scope="module")
def fitted():
    table, person = people(3000)
    return table, person, RecordMatcher().fit(table, *balanced_marks(person, 200))


def test_the_cosine_of_ngrams_is_that_of_plain_python():
    texts = [
        "kd-55x sony tv",
        "sony kd55x",
        "иван петров",
        "петрова иван",
        "東京 都",
        "東京",
        "",
        "a",
    ]

    def grams(text):
        words = (f" {word} " for word in re.sub("-", "", text).split())
        return {w[i : i + n] for w in words for n in (3, 4) for i in range(len(w) - n + 1)}

    spread = Counter(gram for text in texts for gram in grams(text))

    def size(some):
        return sum((1 + np.log(9 / (1 + spread[gram]))) ** 2 for gram in some)

    pairs, records = np.argwhere(np.ones((8, 8))), records_of(texts)
    sets = [(grams(texts[a]), grams(texts[b])) for a, b in pairs]
    expected = [size(a & b) / (np.sqrt(size(a) * size(b)) or 1) for a, b in sets]
    np.testing.assert_allclose(
        records.cosines(records.compare(pairs))[:, GRAMS], expected, atol=1e-6
    )


def test_case_accents_signs_and_the_order_of_a_pair_do_not_count():
    records = records_of(["José  O'Neil", "JOSE\xa0o\u2019neil", "Jo"], ["x1", "Ｘ１", "José"])  # noqa: RUF001
    same, copy, forth, back = records.compare(np.array([[0, 1], [0, 0], [0, 2], [2, 0]]))
    np.testing.assert_array_equal(same, copy)
    np.testing.assert_array_equal(forth, back)


def test_the_inverted_index_finds_the_largest_products(rng):
    X, Y = (sparse.random_array((n, 300), density=0.02, rng=rng, format="csr") for n in (40, 200))
    products = (X @ Y.T).toarray()
    best = np.argsort(-products)[:, :5]
    expected = np.where(np.take_along_axis(products, best, 1) > 0, best, -1)
    np.testing.assert_array_equal(largest_products(X, Y.T.tocsr(), 5, 4000), expected)


def test_a_forest_is_the_sum_of_scikit_learns_trees(rng):
    X = rng.normal(size=(200, 4)).astype(np.float32)
    boosted = GradientBoostingRegressor(init="zero", n_estimators=9).fit(X, X[:, 0] * X[:, 1])
    forest = Forest.of([Tree.of(each.tree_) for each in boosted.estimators_[:, 0]], 0.1)
    np.testing.assert_allclose(forest(X), boosted.predict(X), atol=1e-9)
    with pytest.raises(IndexError):
        forest(X[:, :1])


def test_the_odds_are_those_of_the_table_and_not_of_the_marks(rng):
    """Scores of 6 +- 1.5 for matches, and of 0 +- 1.5 for 20 times as many others."""
    matches, others = rng.normal(6, 1.5, 3000), rng.normal(0, 1.5, 60_000)
    marked = np.r_[matches[:500], rng.normal(-9, 1, 500)]
    odds = Odds.fit(marked, np.arange(1000) < 500, np.r_[matches[500:], others], 1, 100)
    scores = np.linspace(0, 9, 19)
    truth = special.expit(6 / 1.5**2 * (scores - 3) - np.log(20))
    np.testing.assert_allclose(odds(scores, 100), truth, atol=0.12)
    assert odds(np.array([4.0]), 1000) < odds(np.array([4.0]), 100) == odds(np.array([4.0]), 10)


def test_balanced_marks_find_the_duplicates_of_a_new_table(fitted):
    table, person = people(3000, seed=1)
    found, truth = fitted[2].duplicates(table, 0), set(map(tuple, true_pairs(person)))
    listed = pairs_in(found[found["probability"] >= 0.5])
    assert len(listed & truth) >= 0.98 * max(len(listed), len(truth))
    assert found["probability"].sum() == pytest.approx(len(truth), rel=0.03)
    assert found["probability"].is_monotonic_decreasing
    assert len(found) < 10 * len(table)


def test_the_groups_of_the_listed_pairs_are_the_entities(fitted):
    found, entity = fitted[2].duplicates(fitted[0]), fitted[2].resolve(fitted[0])["entity"]
    first, second = (entity[found[end]].to_numpy() for end in ("first", "second"))
    np.testing.assert_array_equal(found["group"].notna(), first == second)
    numbers = 1 + pd.factorize(first[first == second])[0]
    assert found["group"].dropna().tolist() == numbers.tolist()


def test_a_pair_has_one_probability_however_it_is_asked_for(fitted, tmp_path):
    table, matcher = people(3000, seed=1)[0], fitted[2]  # whose pairs have no marks
    named = table.set_axis([f"r{i}" for i in table.index])
    left, right = named[:1000], named[1000:]
    links = matcher.link(left, right)
    assert pairs_in(links) == {
        (a, b)
        for a, b in pairs_in(matcher.duplicates(named))
        if a in left.index and b in right.index
    }
    save(matcher, tmp_path / "matcher")
    for chances in (
        load(tmp_path / "matcher").predict_proba(named, links[["second", "first"]]),
        matcher.predict_proba(left, links[["first", "second"]], other=right[right.columns[::-1]]),
    ):
        np.testing.assert_allclose(chances[:, 1], links["probability"])
    assert matcher.predict(pl.from_pandas(table), [(0, 0), (0, 1)]).tolist() == [True, False]
    assert matcher.predict(table, []).shape == (0,)


def test_many_copies_form_one_group_without_all_of_their_pairs(fitted):
    table = pd.concat(
        [fitted[0][:1]] * 5000 + [fitted[0][1:9].map(lambda _: "")], ignore_index=True
    )
    found = fitted[2].duplicates(table)
    assert {*found["first"], *found["second"]} == {*range(5000)}
    assert (found["group"] == 1).all()
    assert len(found) < 50_000


def test_a_table_of_one_record_or_of_strangers_has_no_duplicates(fitted):
    assert fitted[2].duplicates(fitted[0][:1]).columns.tolist() == [
        "first",
        "second",
        "probability",
        "group",
    ]
    assert fitted[2].link(fitted[0][:1], fitted[0][1:3]).empty


def test_ids_are_not_compared_but_a_repeated_or_second_key_is():
    table = pd.DataFrame(
        {"rec_id": [*"abcdef"], "n": range(6), "tax_id": [*"uuvwxy"], "x": [*"pqrstu"]}
    )

    def compared(*frames, ids=(), drop=(), keep=()):
        return [*choose_fields(frames, Asked(ids, drop, keep))]

    assert compared(table) == compared(table.assign(rec_id=[*"abcd", "", None])) == ["tax_id", "x"]
    assert compared(table, ids=["X"], keep=["n"]) == ["n", "tax_id"]
    left = table[1:][["tax_id", "x"]]
    assert compared(left, left) == ["x"]
    assert compared(left.assign(id=[*"abcde"]), left.assign(y="z")) == ["tax_id", "x", "y"]


def test_a_number_or_a_date_reads_the_same_from_text_as_with_its_type():
    typed = pd.DataFrame(
        {"zip": [2119, np.nan], "cost": [1.5, 1200], "day": pd.to_datetime(["2020-01-31", None])}
    )
    text = pd.DataFrame(
        {"zip": ["02119", "N/A"], "cost": ["$1.50", "1,200.00"], "day": ["Jan 31, 2020", ""]}
    )
    fields = read_fields([typed, text], choose_fields([text], Asked([], [], [])))
    expected = [["2119", ""] * 2, ["1.5", "1200"] * 2, ["2020-01-31", ""] * 2]
    assert [each.to_pylist() for each in fields.texts] == expected
    np.testing.assert_array_equal(fields.amounts[:2], fields.amounts[2:])


@pytest.mark.parametrize(
    ("pairs", "same", "message"),
    [
        ([(0, 1), (2, 99)], None, "id 99 is in the pairs, and not in the table's index"),
        ([(0, 1), (2, 3)], [1], "2 pairs, and the marks have shape"),
        ([(0, 1), (2, 3)], [1, "maybe"], "A mark is yes or no"),
        ([(0, 1), (2, 3)], [1, np.nan], "got nan"),
        ([(0, 1), (1, 0), (2, 2), (3, 4), (5, 6)], [1, 1, 1, 1, -1], "must be matches; got 2"),
        ([(0, 1, 2)], None, r"shape \(m, 2\)"),
    ],
)
def test_bad_marks_are_named(pairs, same, message):
    with pytest.raises(ValueError, match=message):
        RecordMatcher().fit(people(40)[0], pairs, same)


def test_bad_tables_are_named(fitted):
    table, _, matcher = fitted
    with pytest.raises(ValueError, match="no column 'phone'"):
        matcher.duplicates(table.drop(columns="phone"))
    with pytest.warns(UserWarning, match="Only one of the tables has 'phone'"):
        matcher.link(table[:9], table[9:99].rename(columns={"phone": "tel"}))
    with pytest.raises(ValueError, match="id 0 is in the table's index twice"):
        matcher.duplicates(table.iloc[[0, 0]])
    with pytest.raises(ValueError, match="201 columns to compare"):
        RecordMatcher().fit(pd.DataFrame(np.ones((6, 201))), [(0, 1), (2, 3), (4, 5)])


def test_a_pair_marked_both_ways_is_skipped():
    table, person = people(200)
    pairs = true_pairs(person)
    with pytest.warns(UserWarning, match="both ways are skipped: 1"):
        torn = RecordMatcher().fit(table, [*pairs, pairs[-1, ::-1]], [1] * len(pairs) + [0])
    expected = RecordMatcher().fit(table, pairs[:-1]).predict_proba(table, pairs)
    np.testing.assert_array_equal(torn.predict_proba(table, pairs), expected)
    with pytest.raises(ValueError, match="contradict each other"):
        torn.duplicates(table)


def test_a_sentence_encoder_adds_a_comparison(tmp_path):
    table, person = people(60)
    matcher = RecordMatcher(text_model="Xenova/all-MiniLM-L6-v2").fit(table, true_pairs(person))
    assert matcher.judge_.slopes[-1] > 0
    save(matcher, tmp_path / "matcher")
    assert pairs_in(load(tmp_path / "matcher").duplicates(table)) == {
        *map(tuple, true_pairs(person))
    }


def test_the_order_of_the_columns_and_an_empty_one_do_not_count():
    table, person = people(200)
    other = table[table.columns[::-1]].assign(blank=None)
    found = [RecordMatcher().fit(t, true_pairs(person)[:9]).duplicates(t) for t in (table, other)]
    pd.testing.assert_frame_equal(*found)
