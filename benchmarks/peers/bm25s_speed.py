"""bm25s as its README uses it. The texts come one on each line, and the seconds go to an .npz."""

import sys
import time
from pathlib import Path

import bm25s
import numpy as np

_, made, documents, queries, backend = sys.argv[1:]
documents, queries = (Path(path).read_text("utf-8").splitlines() for path in (documents, queries))
quiet = {"show_progress": False}

start = time.perf_counter()
peer = bm25s.BM25(backend=backend)
peer.index(bm25s.tokenize(documents, stopwords="en", **quiet), **quiet)
build = time.perf_counter() - start


def seconds(texts):
    start = time.perf_counter()
    peer.retrieve(bm25s.tokenize(texts, stopwords="en", return_ids=False, **quiet), k=10, **quiet)
    return time.perf_counter() - start


seconds(queries[:2])
one = np.mean([seconds([query]) for query in queries])
np.savez(made, build=build, one=one, batch=seconds(queries) / len(queries))
