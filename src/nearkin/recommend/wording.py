"""What a recommender and its scores come to, in words."""

from typing import Any

import numpy as np

from nearkin.recommend.comparison import Split

_ITEMS = {"new": "items new to the user", "all": "all items"}
_SCORES = {"recall": "recall", "ndcg": "NDCG", "hit_rate": "hit rate", "coverage": "coverage"}


def about_model(model: Any) -> str:
    sizes = len(model.users_), len(model.items_), model.histories_.nnz
    text = "{:,} users, {:,} items and {:,} pairs of them.".format(*sizes)
    if model.time is not None:
        life = model.occasions_.clock.span(model.half_life_)
        text += f" In a history, an item's recent part halves in {life}."
    if model.dislike_ is not None:
        dislikes = np.count_nonzero(model.histories_.data == 0)
        text += f" Ratings up to {model.dislike_:g} are dislikes, and {dislikes:,} pairs are such."
    if model.unrated_ is not None:
        text += f" The commonest rating, {model.unrated_:g}, is taken for a use without a rating."
    return text


def about_test(split: Split, n: int) -> str:
    return (
        f"Lists of {n:,}, learned from {len(split.train):,} rows and tested on {split.text}. "
        "Recall is the share of a user's test items that the list holds. Higher is better."
    )


def comparison_tables(scores: Any) -> list[tuple[list[str], list[list[str]]]]:
    """A header and rows for each kind of test item in the result of `compare`."""
    tables = []
    for items, table in scores.groupby("items", sort=False):
        header = [f"{_ITEMS[items]}, {table['users'].iloc[0]:,} users", *_SCORES.values()]
        cells = table[list(_SCORES)].map("{:.3f}".format)
        tables.append((header, [[method, *row] for (_, method), row in cells.iterrows()]))
    return tables
