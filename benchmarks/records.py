"""Matching records: marked lists, a few marks, and half a million records."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score, precision_recall_curve

from benchmarks import common
from benchmarks.people import balanced_marks, people, true_pairs
from benchmarks.tables import Publisher
from nearkin import MetricClassifier, RecordMatcher, match
from nearkin.search.records.marks import Tables

SETS = "abt_buy", "walmart_amazon", "dblp_acm", "itunes_amazon"
ENDS = ["first", "second"]
TEXT_MODEL = "Xenova/all-MiniLM-L6-v2"


def marked_lists(folder: Path, publish: Publisher) -> None:
    scores = {}
    for name in SETS:
        table = pd.read_csv(folder / f"{name}.csv.gz", index_col="id")
        pairs = pd.read_csv(folder / f"{name}_pairs.csv.gz")
        train, test = (pairs[pairs["split"] == part] for part in ("train", "test"))
        ours = RecordMatcher().fit(table, train[ENDS], train["same"])
        reading = RecordMatcher(text_model=TEXT_MODEL).fit(table, train[ENDS], train["same"])
        tables = Tables.of(table)
        known, new = (ours.reader_(tables).compare(tables.numbers(p[ENDS])) for p in (train, test))
        answers = {
            "character TF-IDF": by_threshold(table, train, test),
            "`MetricClassifier` on our comparisons": MetricClassifier()
            .fit(known, train["same"])
            .predict(new),
            "`RecordMatcher`": ours.predict(table, test[ENDS]),
            "with the sentence encoder": reading.predict(table, test[ENDS]),
        }
        scores[name] = {way: 100 * f1_score(test["same"], each) for way, each in answers.items()}
    table = pd.DataFrame(scores)
    publish("match-lists", table.assign(**{"**mean**": table.mean(axis=1)}), 1)


def by_threshold(table: pd.DataFrame, train: pd.DataFrame, test: pd.DataFrame) -> np.ndarray:
    """The cosine of whole records, cut where F1 is best on the training pairs."""
    texts = table.astype(object).fillna("").astype(str).agg(" ".join, axis=1)
    V = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4)).fit_transform(texts)

    def cosines(pairs: pd.DataFrame) -> np.ndarray:
        first, second = (V[table.index.get_indexer(pairs[end])] for end in ENDS)
        return np.asarray(first.multiply(second).sum(axis=1)).ravel()

    precision, recall, cuts = precision_recall_curve(train["same"], cosines(train))
    return cosines(test) >= cuts[np.argmax((precision * recall / (precision + recall + 1e-9))[:-1])]


def quality(found: pd.DataFrame, entity: np.ndarray) -> dict[str, float]:
    """Of all candidates, against all true pairs of the table."""
    is_right, chances = entity[found["first"]] == entity[found["second"]], found["probability"]
    hits, n_true = is_right[chances >= 0.5], len(true_pairs(entity))
    return {
        "precision": hits.mean(),
        "recall": hits.sum() / n_true,
        "expected / true": chances.sum() / n_true,
    }


def few_marks(folder: Path, publish: Publisher) -> None:
    febrl = pd.read_csv(folder / "febrl3.csv.gz", index_col="id").reset_index(drop=True)
    entity = febrl.pop("entity").to_numpy()
    halves = [(febrl[h].reset_index(drop=True), entity[h]) for h in (entity < 1000, entity >= 1000)]
    rows = {}
    for name, (known, new) in {
        "febrl3": halves,
        "people": (people(10_000), people(10_000, 1)),
    }.items():
        fits = [RecordMatcher().fit(known[0], *balanced_marks(known[1], 200, s)) for s in range(5)]
        ways = {"balanced": fits, "suggested": [from_suggestions(*known)]}
        for way, matchers in ways.items():
            found = pd.DataFrame([quality(each.duplicates(new[0], 0), new[1]) for each in matchers])
            rows[f"{name}, {way}"] = found.mean()
            if len(found) > 1:
                rows[f"{name}, {way}, worst"] = found[["precision", "recall"]].min()
    publish("match-few", pd.DataFrame(rows).T[["precision", "recall", "expected / true"]], 3)


def from_suggestions(table: pd.DataFrame, entity: np.ndarray, other: Any = None) -> RecordMatcher:
    """Two rounds of 100 suggested pairs, marked by the `entity` of both tables' records."""
    with tempfile.TemporaryDirectory() as folder:
        path, matcher = Path(folder, "pairs.csv"), RecordMatcher()
        for pairs in (None, path):
            asked = match(table, other, pairs=pairs, suggest=100)
            ends = asked[ENDS].to_numpy() - 1 + [0, 0 if other is None else len(table)]
            asked.assign(same=np.equal(*entity[ends.T])).to_csv(path, index=False)
        match(table, other, pairs=path, matcher=matcher)
    return matcher


def measure(n: int) -> dict[str, Any]:
    def run(table: pd.DataFrame, marks: Any) -> pd.DataFrame:
        return RecordMatcher().fit(table, *marks).duplicates(table)

    for size in (2000, n):  # the first loads the compiled loops
        table, person = people(size)
        seconds, found = common.timed(partial(run, table, balanced_marks(person, 200)))
    scores = quality(found, person)
    del scores["expected / true"]
    return {"seconds": f"{seconds:.1f}", "peak, GB": f"{common.peak_bytes() / 1e9:.1f}", **scores}


def growth(folder: Path, publish: Publisher) -> None:
    rows = {f"{n:,}": common.alone(measure, n) for n in (50_000, 500_000)}
    publish("match-growth", pd.DataFrame(rows).T.rename_axis("records"), 3)


def main() -> None:
    common.run_parts(__doc__, {"lists": marked_lists, "few": few_marks, "growth": growth})


if __name__ == "__main__":
    main()
