"""Text search: accuracy with and without clicks, its probabilities, rare tokens, and speed."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from copy import copy
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.metrics import ndcg_score, roc_auc_score

from benchmarks import common
from benchmarks.tables import Publisher
from benchmarks.text import TEXT_MODEL
from nearkin import SearchIndex, TableEncoder

DESIGNED = "nfcorpus", "cranfield", "abt_buy"
SET_ASIDE = {"walmart_amazon": "title", "dblp_acm": "title", "itunes_amazon": "Song_Name"}
LONGEST = 2000
COLD_GROUPS = 8


class Task(NamedTuple):
    """Documents by their ids, and tables of `query_id`, `query`, `doc_id` and `score`."""

    documents: pd.Series
    train: pd.DataFrame
    test: pd.DataFrame


def read(path: Path) -> pd.DataFrame:
    return pd.read_csv(f"{path}.csv.gz", dtype=str, keep_default_na=False)


def search_task(folder: Path) -> Task:
    corpus, queries = read(folder / "corpus").set_index("doc_id"), read(folder / "queries")
    labels = read(folder / "qrels").astype({"score": float}).query("score > 0")
    labels = labels.merge(queries.rename(columns={"text": "query"}))
    labels = labels[labels["doc_id"].isin(corpus.index)]
    documents = (corpus["title"] + " " + corpus["text"]).str[:LONGEST]
    return Task(documents, *(labels[labels["split"] == each] for each in ("train", "test")))


def matching_task(path: Path, column: str) -> Task:
    """One source's names search the other's records. 60% of the queries train."""
    records = read(path).set_index("id")
    pairs = read(path.with_name(f"{path.name}_pairs")).query("same.isin(['1', 'yes', 'True'])")
    labels = pd.DataFrame({"query_id": pairs["first"], "doc_id": pairs["second"], "score": 1.0})
    labels["query"] = records.loc[labels["query_id"], column].to_numpy()
    is_train = np.random.default_rng(0).random(len(labels))[pd.factorize(labels["query"])[0]] < 0.6
    documents = records[records.index.str.startswith("b")].agg(" ".join, axis=1)
    return Task(documents, labels[is_train].drop_duplicates(), labels[~is_train].drop_duplicates())


def tasks(data: Path) -> Iterator[tuple[str, Task]]:
    yield from ((name, search_task(data / "search" / name)) for name in DESIGNED)
    for name, column in SET_ASIDE.items():
        yield f"{name} †", matching_task(data / "matching" / name, column)


def queries_of(labels: pd.DataFrame) -> pd.Series:
    return labels.groupby("query_id")["query"].first()


def ndcg(scores: np.ndarray, labels: pd.DataFrame, documents: pd.Series) -> float:
    """By scikit-learn, from each query's scores of all documents."""
    gains = labels.pivot_table("score", "query_id", "doc_id", fill_value=0)
    return 100 * ndcg_score(gains.reindex(columns=documents.index, fill_value=0), scores, k=10)


def ours(index: SearchIndex, labels: pd.DataFrame, documents: pd.Series) -> np.ndarray:
    hits = index.query(queries := queries_of(labels))
    scores = np.zeros((len(queries), len(documents)))
    scores[hits["row"], documents.index.get_indexer(hits["id"])] = 1 / hits["rank"]
    return scores


def plain_scores(task: Task, has_vectors: bool) -> dict[str, np.ndarray]:
    """Computed apart from the index, on all documents."""
    documents, queries = task.documents, queries_of(task.test)
    if has_vectors:
        encoder = TableEncoder(texts=["text"], text_model=TEXT_MODEL)
        V = encoder.fit_transform(documents.to_frame("text"))
        return {"vectors": encoder.transform(queries.to_frame("text")) @ V.T}
    words = CountVectorizer(token_pattern=r"\w+")
    counts = words.fit_transform(documents).tocoo()
    lengths, n = np.bincount(counts.row, counts.data, len(documents)), len(documents)
    idf = np.log((n + 1) / (np.bincount(counts.col) + 0.5))
    half_way = 1.2 * (0.25 + 0.75 * lengths[counts.row] / lengths.mean())
    counts.data = idf[counts.col] * counts.data / (counts.data + half_way)
    ngrams = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), sublinear_tf=True)
    D = ngrams.fit_transform(documents)
    return {
        "BM25": (words.transform(queries) @ counts.T).toarray(),
        "TF-IDF": (ngrams.transform(queries) @ D.T).toarray(),
    }


def taught(index: SearchIndex, clicks: pd.DataFrame) -> SearchIndex:
    return copy(index).learn(clicks["query"], clicks["doc_id"])


def accuracy_of(task: Task, text_model: str | None) -> dict[str, float]:
    documents, train, test = task
    index = SearchIndex(text_model).fit(documents)
    found = plain_scores(task, text_model is not None)
    found["no clicks"] = ours(index, test, documents)
    found["20 clicks"] = ours(taught(index, train.sample(20, random_state=0)), test, documents)
    found["all clicks"] = ours(taught(index, train), test, documents)
    cold = []
    for ids in np.array_split(queries_of(test).index.to_numpy(), COLD_GROUPS):
        some = test[test["query_id"].isin(ids)]
        cold.append(
            ours(taught(index, train[~train["doc_id"].isin(some["doc_id"])]), some, documents)
        )
    found["never clicked"] = np.vstack(cold)
    return {name: ndcg(scores, test, documents) for name, scores in found.items()}


def accuracy(data: Path, publish: Publisher, text_model: str | None = None) -> None:
    rows = {name: accuracy_of(task, text_model) for name, task in tasks(data)}
    publish("search-vectors" if text_model else "search-words", pd.DataFrame(rows).T, 1)


def probabilities(data: Path, publish: Publisher) -> None:
    """The answers of every second test query are removed from the index."""
    rows: dict[str, dict[str, float]] = {}
    for name, (documents, train, test) in list(tasks(data))[2:]:
        queries, index = queries_of(test), SearchIndex().fit(documents)
        gone = test.loc[test["query_id"].isin(queries.index[::2]), "doc_id"].unique()
        is_answered = queries.index.isin(test.loc[~test["doc_id"].isin(gone), "query_id"])
        rows[name] = {}
        for label, each in (("no clicks", copy(index)), ("clicks", taught(index, train))):
            top = each.remove(gone).query(queries, k=1)
            rows[name][f"AUC, {label}"] = roc_auc_score(is_answered, top["probability"])
        top = taught(index, train).query(queries, k=1).assign(query_id=queries.index)
        right = top.merge(test, left_on=["query_id", "id"], right_on=["query_id", "doc_id"])
        rows[name] |= {"said": top["probability"].mean(), "right": len(right) / len(top)}
    publish("search-probabilities", pd.DataFrame(rows).T, 2)


def rare_tokens(data: Path, publish: Publisher) -> None:
    """`nearkin fit --pairs` and `nearkin neighbors` on the names alone."""
    rows = {}
    for name, task in list(tasks(data))[2:4]:
        records = (
            read(data / "matching" / name.split()[0]).set_index("id").iloc[:, 0].rename("name")
        )
        documents, queries = records[task.documents.index], queries_of(task.test).rename("name")
        with tempfile.TemporaryDirectory() as folder:
            for file, texts in (("all", records), ("documents", documents), ("queries", queries)):
                texts.rename_axis("id").to_csv(Path(folder, f"{file}.csv"))
            task.train[["query_id", "doc_id"]].to_csv(Path(folder, "pairs.csv"), index=False)
            for command in (
                "fit all.csv --pairs pairs.csv -o model",
                "neighbors model queries.csv --among documents.csv -k 1 -o found.csv",
            ):
                command = [sys.executable, "-m", "nearkin", *command.split()]
                subprocess.run(command, cwd=folder, check=True, capture_output=True)
            found = pd.read_csv(Path(folder, "found.csv"))["neighbor_id"]
        by_ngrams = plain_scores(task._replace(documents=documents), False)["TF-IDF"].argmax(axis=1)
        answers = set(zip(task.test["query_id"], task.test["doc_id"], strict=True))
        rows[name] = {
            method: 100
            * np.mean([pair in answers for pair in zip(queries.index, ids, strict=True)])
            for method, ids in (("nearkin", found), ("TF-IDF", documents.index[by_ngrams]))
        }
    publish("search-rare-tokens", pd.DataFrame(rows).T, 1)


def many_documents(data: Path, n: int) -> list[str]:
    """Each is five random runs of 16 words from the real documents, and a code of its own."""
    rng = np.random.default_rng(0)
    words = " ".join(
        " ".join(search_task(data / "search" / name).documents) for name in DESIGNED
    ).split()
    starts, codes = rng.integers(len(words) - 16, size=(n, 5)), rng.integers(1 << 28, size=n)
    return [
        " ".join([*(word for start in own for word in words[start : start + 16]), f"{code:x}"])
        for own, code in zip(starts.tolist(), codes.tolist(), strict=True)
    ]


def own_speed(documents_file: Path, queries: list[str], clicks: list[str]) -> dict[str, Any]:
    documents = documents_file.read_text("utf-8").splitlines()
    SearchIndex().fit(documents[:9]).learn(queries[:9], range(9))  # loads the compiled loops

    def built() -> SearchIndex:
        index = SearchIndex().fit(documents)
        index.query("the first query prepares the statistics")
        return index

    def milliseconds() -> dict[str, float]:
        one = np.mean([common.timed(lambda q=q: index.query(q))[0] for q in queries])
        return {"one": one, "batch": common.timed(lambda: index.query(queries))[0] / len(queries)}

    seconds, index = common.timed(built)
    rows = {"nearkin": {"build": seconds} | milliseconds()}
    hits = index.query(clicks, k=3)
    seconds, _ = common.timed(lambda: index.learn(np.array(clicks)[hits["row"]], hits["id"]))
    rows["nearkin, with clicks"] = {"build": seconds} | milliseconds()
    return {name: row | {"GB": common.peak_bytes() / 1e9} for name, row in rows.items()}


def speed(data: Path, publish: Publisher, peer: str | None) -> None:
    sets = [search_task(data / "search" / name) for name in DESIGNED]
    queries = [query for task in sets for query in queries_of(task.test)[:75]]
    clicks, rows = [query for task in sets for query in queries_of(task.train)], {}
    for n in (5000, 500_000):
        with tempfile.TemporaryDirectory() as folder:
            files = Path(folder, "documents"), Path(folder, "queries")
            for file, lines in zip(files, (many_documents(data, n), queries), strict=True):
                file.write_text("\n".join(lines), "utf-8")
            found = common.alone(own_speed, files[0], queries, clicks)
            for backend in ("numpy", "numba") if peer else ():
                found[f"bm25s, {backend}"] = common.run_peer(
                    peer, "bm25s_speed.py", *files, backend
                )
        rows |= {f"{n:,}: {name}": row for name, row in found.items()}
    table = pd.DataFrame(rows).T.astype(float)
    table[["one", "batch"]] *= 1000
    names = {"build": "build, s", "one": "one query, ms", "batch": "in a batch, ms"}
    publish("search-speed", table.rename(columns=names), 2)


def main() -> None:
    parser = common.arguments(__doc__)
    parser.add_argument("--peer-python", help="a Python with benchmarks/peers/bm25s.txt installed")
    parts = {
        "words": accuracy,
        "vectors": lambda *given: accuracy(*given, TEXT_MODEL),
        "probabilities": probabilities,
        "rare-tokens": rare_tokens,
        "speed": lambda *given: speed(*given, args.peer_python),
    }
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    args = parser.parse_args()
    for part in args.parts:
        parts[part](args.data, Publisher(args.write))


if __name__ == "__main__":
    main()
