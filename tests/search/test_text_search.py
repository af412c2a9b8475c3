"""SearchIndex against plain formulas, and the laws of its changes, filters and clicks."""

import pickle
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from copy import copy

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import ndcg_score, roc_auc_score

from nearkin import SearchIndex, load, save
from nearkin.numerics.neighbors.postings import largest_products, listed_products
from nearkin.numerics.neighbors.retrieval import ndcg_and_first


def made_up_words(rng, n):
    return np.array(["".join(rng.choice(list("abcdefghiklmnoprstuvw"), 6)) for _ in range(n)])


@pytest.fixture(scope="module")
def shop():
    rng = np.random.default_rng(0)
    words = made_up_words(rng, 400)
    texts = [" ".join(words[rng.zipf(1.3, rng.integers(5, 30)) % 400]) for _ in range(300)]
    table = pd.DataFrame({"sku": [f"p{i}" for i in range(300)], "text": texts})
    queries = [" ".join(rng.choice(text.split(), 3)) for text in texts[:40]]
    return table.assign(price=np.arange(300) / 2, shelf=np.arange(300) % 7), queries


@pytest.fixture(scope="module")
def topics():
    """Queries share no word with the documents, so only clicks can connect them."""
    rng = np.random.default_rng(1)
    asked, written = (made_up_words(rng, 240).reshape(40, 6) for _ in range(2))
    documents = [" ".join(rng.choice(own, 12)) for own in written]
    topic = rng.integers(20, size=400)
    return documents, [" ".join(rng.choice(asked[each], 3, False)) for each in topic], topic


def test_the_words_part_is_bm25(shop):
    table, queries = shop
    hits = SearchIndex().fit(table["text"]).query(queries, 5, why=True)
    bags = [Counter(text.split()) for text in table["text"]]
    mean = np.mean([bag.total() for bag in bags])
    for row, document, part in hits[["row", "id", "words"]].itertuples(index=False):
        spread = {word: sum(word in bag for bag in bags) for word in queries[row].split()}
        idf = {word: np.log(1 + (300 - n + 0.5) / (n + 0.5)) for word, n in spread.items()}
        bag = bags[document]
        damping = 1.2 * (0.25 + 0.75 * bag.total() / mean)
        bm25 = sum(idf[word] * bag[word] / (bag[word] + damping) for word in idf)
        assert 2 * part == pytest.approx(bm25 / sum(idf.values()), rel=1e-4)


def test_the_ngrams_part_is_close_to_the_cosine_of_tf_idf(shop):
    table, queries = shop
    hits = SearchIndex().fit(table["text"]).query(queries, why=True)
    oracle = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), sublinear_tf=True)
    D = oracle.fit_transform(table["text"])
    cosines = (oracle.transform(queries) @ D.T).toarray()[hits["row"], hits["id"]]
    np.testing.assert_allclose(2 * hits["ngrams"], cosines, atol=0.03)


def test_the_candidates_hold_the_best_documents(shop):
    table, queries = shop
    index = SearchIndex().fit(table, "sku")
    everything = index.query(queries, 300).query("rank <= 10").reset_index(drop=True)
    is_same = index.query(queries)["id"] == everything["id"]
    assert is_same[everything["rank"] <= 5].all()
    assert is_same.mean() > 0.98


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("wh1000xm4", 0), ("WH 1000XM5", 1), ("cafe creme", 2), ("CRÈME", 2), ("hedphones xm5", 1),
        ("ноутбука", 3), ("東京", 4), ("京都の寺", 5),
    ],
)  # fmt: skip
def test_spellings_and_scripts(query, wanted):
    texts = (
        "Sony WH-1000XM4 headphones",
        "Sony WH-1000XM5 headphones",
        "Café Crème",
        "Новый ноутбук",
    )
    index = SearchIndex().fit([*texts, "東京は日本の首都です", "京都には寺が多い", "", None])
    assert index.query(query, 1)["id"].item() == wanted


def test_a_query_does_not_depend_on_its_batch_and_its_parts_add_up(shop):
    table, queries = shop
    index = SearchIndex().fit(table, "sku").learn(queries[:30], table["sku"][:30])
    hits = index.query([*queries, "", "?!"], why=True)
    np.testing.assert_allclose(hits.loc[:, "words":].sum(axis=1), hits["score"], atol=1e-9)
    assert hits["probability"].between(0, 1).all()
    assert (hits.groupby("row")[["score", "probability"]].diff().dropna() <= 0).all(axis=None)
    assert (hits.groupby("row").size() == 10).all()
    for row in (0, 35):
        alone = index.query(queries[row], why=True).drop(columns="row")
        pd.testing.assert_frame_equal(
            alone, hits[hits["row"] == row].iloc[:, 1:].reset_index(drop=True)
        )


def test_changes_give_the_scores_of_a_fresh_fit(shop):
    table, queries = shop
    index = SearchIndex().fit(
        table[:200].assign(text=lambda t: t["text"].mask(t.index < 9, "old")), "sku"
    )
    index.add(table[200:290]).add(table[290:]).remove(table["sku"][100:120]).add(
        table[:9], replace=True
    )
    fresh = SearchIndex().fit(table.set_index("sku").loc[index.ids_])
    hits = [
        each.query(queries, 300).set_index(["row", "id"]).sort_index() for each in (index, fresh)
    ]
    pd.testing.assert_frame_equal(*(each.loc[:, "score":] for each in hits), rtol=1e-4)
    pd.testing.assert_frame_equal(
        index.documents(["p295", "p3"]).iloc[:, 1:], fresh.documents(["p295", "p3"])
    )


def test_filters_give_k_hits_whenever_k_exist(shop):
    table, queries = shop
    index = SearchIndex().fit(table[:250], "sku").add(table[250:]).learn(queries, table["sku"][:40])
    where = {"shelf": 3, "price": slice(100, None)}
    passing = set(table.query("shelf == 3 and price >= 100")["sku"])
    for k in (5, 100):
        hits = index.query([*queries, "unheard of"], k, where)
        assert set(hits["id"]) <= passing
        assert (hits.groupby("row")["id"].nunique() == min(k, len(passing))).all()
    assert index.query(queries, where={"shelf": 9}).empty
    assert index.query("unheard of", where={"sku": "p7"})["probability"].item() < 0.1


def test_clicks_teach_words_that_no_document_has(topics):
    documents, queries, topic = topics
    index = SearchIndex().fit(documents)
    assert np.mean(index.query(queries[300:], 1)["id"] == topic[300:]) < 0.2
    index.learn(queries[:300], topic[:300])
    assert np.mean(index.query(queries[300:], 1)["id"] == topic[300:]) > 0.95
    unclicked = [" ".join(text.split()[:3]) for text in documents[20:]]
    assert index.query(unclicked, 1)["id"].tolist() == list(range(20, 40))


def test_learning_in_parts_is_learning_at_once(topics):
    documents, queries, topic = topics
    index = SearchIndex().fit(documents)
    parts = copy(index).learn(queries[:100], topic[:100]).learn(queries[100:], topic[100:])
    pd.testing.assert_frame_equal(
        parts.query(queries), index.learn(queries, topic).query(queries), rtol=1e-3
    )


def test_a_repeated_query_gets_its_favourite_first():
    index = SearchIndex().fit(["red shoes", "red shoes sale", "crimson boots", "hats"])
    index.learn(["red shoes", "Shoes, red", "red shoes"], [2, 3, 0], [20, 1, 0])
    assert index.query("RED shoes")["id"].tolist() == [2, 0, 1, 3]


def test_one_stray_click_does_not_hide_an_exact_match():
    index = SearchIndex().fit({"pin": "pin blocked", "age": "age limit", "fee": "card fee"})
    hits = index.learn("pin blocked", "age").query("pin blocked")
    assert hits["id"].tolist() == ["pin", "age", "fee"]
    assert 0.4 < hits["probability"][1] < 0.8


def test_probabilities_rise_with_what_clicks_have_taught(topics):
    documents, queries, topic = topics
    top = SearchIndex().fit(documents).learn(queries[:200], topic[:200]).query(queries[200:], 1)
    assert top["probability"].mean() > 0.85


def test_evaluation_holds_the_queries_out(topics):
    documents, queries, topic = topics
    index = SearchIndex().fit(documents)
    scores = copy(index).learn(queries, topic).evaluate()["Recall@1"]
    assert scores["learned"] > 0.9 > 0.2 > scores[["BM25", "character TF-IDF"]].max()
    codes = made_up_words(np.random.default_rng(2), 400)
    assert index.learn(codes.repeat(2), topic.repeat(2)).evaluate()["Recall@1"].max() < 0.2


def test_probabilities_are_calibrated_and_tell_when_nothing_matches():
    rng = np.random.default_rng(3)
    names = made_up_words(rng, 150)[rng.integers(150, size=(800, 5))]
    queries = np.array([" ".join(row[: rng.integers(2, 5)]) for row in names])
    index = SearchIndex().fit(map(" ".join, names)).learn(queries[:400], range(400))
    top = index.query(queries[400:], 1)
    assert top["probability"].mean() == pytest.approx(
        np.mean(top["id"] == np.arange(400, 800)), abs=0.07
    )
    assert roc_auc_score(top["id"] == np.arange(400, 800), top["probability"]) > 0.9
    top = index.remove(range(600, 800)).query(queries[400:], 1)
    assert roc_auc_score(np.arange(400) < 200, top["probability"]) > 0.7


def test_a_removed_document_and_its_queries_are_in_no_saved_file(shop, tmp_path):
    table, queries = shop
    index = SearchIndex().fit(table, "sku").add({"sku": "x", "text": "secretword", "price": 1})
    index.learn([*queries, "privatequery"], [*table["sku"][:40], "x"])
    save(index, tmp_path / "before")
    save(index.remove("x"), tmp_path / "after")
    for word in (b"secretword", b"privatequery"):
        assert word in (tmp_path / "before").read_bytes()
        assert word not in (tmp_path / "after").read_bytes() + pickle.dumps(index)
    for other in (load(tmp_path / "after"), pickle.loads(pickle.dumps(index))):
        pd.testing.assert_frame_equal(other.query(queries), index.query(queries))


def test_a_replaced_document_keeps_its_clicks_and_is_never_missing():
    index = SearchIndex().fit(["apples", "pears"], ["a", "p"]).learn(["cider"], ["p"])

    def replace_often():
        for number in range(30):
            index.add([f"pears {number}"], ["p"], replace=True)

    with ThreadPoolExecutor(3) as pool:
        changes = pool.submit(replace_often)
        lists = list(pool.map(lambda _: index.query("cider")["id"].tolist(), range(60)))
        changes.result()
    assert lists == [["p", "a"]] * 60


def test_an_emptied_index_can_be_filled_again():
    index = SearchIndex().fit(["one"]).learn("uno", 0).remove(0)
    assert list(index.query("one")) == ["row", "rank", "id", "score", "probability"]
    assert index.add(["two", ""], [5, 6]).query("two")["id"].tolist() == [5, 6]
    assert index.query([]).empty
    assert SearchIndex().fit([""]).query("one")["score"].tolist() == [0]


def test_which_columns_are_searched():
    table = {"id": ["a", "b"], "name": ["Tea", "Jam"], "day": ["2 May 2024"] * 2, "n": ["1", "2"]}
    for frame in (pd.DataFrame(table), pl.DataFrame(table)):
        assert SearchIndex().fit(frame, "id").texts_ == ["name"]
        assert clone(SearchIndex(texts=["N"])).fit(frame, "id").query("2", 1)["id"].item() == "b"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda index: index.learn(["a", "b"], [0]), "2 queries and 1 ids"),
        (lambda index: index.learn(["a"], [7]), "id 7 is not in the index"),
        (lambda index: index.learn(["a"], [0], [-1]), "at least 0"),
        (lambda index: index.add(["a"], [0]), "replace=True"),
        (lambda index: index.add(pd.DataFrame({"body": ["a"]}), [0], True), "no column 'text'"),
        (lambda index: index.query("a", where={"colour": 1}), "no column 'colour'"),
        (lambda index: index.query("a", where="x=1"), "must be a dict"),
        (lambda index: index.query(np.eye(2)), "not lists or vectors"),
        (lambda index: index.evaluate(), "no clicks"),
        (lambda index: index.fit([]), "no documents"),
        (lambda index: index.fit(pd.DataFrame(np.eye(2))), "holds text"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(call, message):
    index = SearchIndex().fit(["one", "two"])
    before = index.query("one")
    with pytest.raises(ValueError, match=message):
        call(index)
    pd.testing.assert_frame_equal(index.query("one"), before)


def test_sparse_products_and_ndcg_agree_with_dense_ones():
    rng = np.random.default_rng(0)
    X, Y = (sparse.random_array((n, 30), density=0.4, rng=rng, format="csr") for n in (9, 50))
    products, among = (X @ Y.T).toarray(), rng.random(50) < 0.5
    found = largest_products(X, Y.T.tocsr(), 3, 10_000, among)
    np.testing.assert_array_equal(found, np.argsort(-products * among)[:, :3])
    listed = listed_products(X, np.arange(9)[:, None], Y, found)[:, 0]
    np.testing.assert_allclose(listed, np.take_along_axis(products, found, 1), rtol=1e-6)
    gains = sparse.random_array((9, 50), density=0.2, rng=rng, format="csr")
    ndcg = ndcg_and_first(np.argsort(-products)[:, :10], gains)[:, 0].mean()
    assert ndcg == pytest.approx(ndcg_score(gains.toarray(), products, k=10))
