"""Free text as a feature: alone, by a sentence encoder, and beside numbers."""

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from benchmarks import common
from benchmarks.tables import Publisher
from nearkin import MetricClassifier, TableEncoder, subject_folds

TEXT_MODEL = "Xenova/all-MiniLM-L6-v2"


def main() -> None:
    args = common.arguments(__doc__).parse_args()
    table = pd.read_csv(args.data / "retrieval/banking77.csv.gz")
    folds, text = PredefinedSplit(subject_folds(table, "label")), table[["text"]]
    codes = pd.factorize(table["label"], sort=True)[0]

    def error(X, *steps) -> float:
        return 100 * (1 - cross_val_score(make_pipeline(*steps), X, codes, cv=folds).mean())

    def ours(X, **options) -> float:
        return error(X, TableEncoder(**options), MetricClassifier())

    ngrams = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), sublinear_tf=True)
    peers = {
        "n-grams": error(table["text"], ngrams, LinearSVC()),
        "sentence encoder": error(text, TableEncoder(text_model=TEXT_MODEL), LinearSVC()),
    }
    alone = {"n-grams": ours(text), "sentence encoder": ours(text, text_model=TEXT_MODEL)}
    publish = Publisher(args.write)
    publish("text", pd.DataFrame({"linear SVM": peers, "nearkin": alone}), 1)

    rng, rows = np.random.default_rng(0), {}
    centres, noise = rng.normal(size=(77, 8))[codes], rng.normal(size=(len(codes), 8))
    for name, size in {"noise": 0, "weak": 0.4, "strong": 1.5}.items():
        numbers = pd.DataFrame(1000 * (size * centres + noise)).add_prefix("x")
        rows[name] = {"numbers": ours(numbers), "both": ours(numbers.join(text))}
    publish("text-and-numbers", pd.DataFrame(rows).T, 1)


if __name__ == "__main__":
    main()
