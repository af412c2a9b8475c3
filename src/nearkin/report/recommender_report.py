"""The report on a recommender."""

from typing import Any

import numpy as np

from nearkin.numerics.arrays import evenly_spaced
from nearkin.recommend.recommender import SimilarityRecommender
from nearkin.recommend.wording import comparison_tables
from nearkin.report.figures import bars
from nearkin.report.page import Section
from nearkin.report.sections import SAMPLE_ROWS

_LISTED = 5
_USERS_MEASURED = 100


def recommender_sections(
    model: SimilarityRecommender, scores: Any, tested: str, excluded: list[str]
) -> list[Section]:
    """`scores` are from `compare`, and `tested` says on what."""
    sections = [
        Section("Beside lists that need no learning", tested, None, *table)
        if not number
        else Section("With repeats", "Items that the user had before count too.", None, *table)
        for number, table in enumerate(comparison_tables(scores))
    ]
    by_length = model.users_[np.argsort(np.diff(model.histories_.indptr), kind="stable")]
    if model.blend_ is not None:
        sections.append(_parts(model, evenly_spaced(by_length, _USERS_MEASURED), excluded))
    users = evenly_spaced(by_length, SAMPLE_ROWS + 2)
    return [
        *sections,
        _sample_lists(model, users[1:-1] if len(users) > SAMPLE_ROWS else users, excluded),
        _similar_items(model, excluded),
    ]


def _parts(model: SimilarityRecommender, users: Any, excluded: list[str]) -> Section:
    title = "What the scores are made of"
    parts: dict[str, float] = {}
    for row in model.recommend(users, 3, excluded=excluded).itertuples():
        explained = model.explain(row.user, row.item)
        for name, size in zip(explained["part"], explained["contribution"].abs(), strict=True):
            parts[name] = parts.get(name, 0) + size
    if not parts:
        return Section(title, "No item is left to list.")
    text = f"Each part's share in the first three items of {len(users):,} users."
    return Section(
        title, text, bars(list(parts), np.array([*parts.values()]) / sum(parts.values()))
    )


def _sample_lists(model: SimilarityRecommender, users: Any, excluded: list[str]) -> Section:
    lists = model.recommend(users, _LISTED, excluded=excluded, why=True)
    table = lists[["user", "rank", "item", "source", "why"]]
    text = "From users with short histories to users with long ones."
    group = _LISTED if len(table) == _LISTED * len(users) else 0
    rows = table.to_numpy(object).tolist()
    return Section("Sample lists", text, None, table.columns.tolist(), rows, group, is_prose=True)


def _similar_items(model: SimilarityRecommender, excluded: list[str]) -> Section:
    leading = model.popular_order_[: 2 * SAMPLE_ROWS]
    users = np.bincount(model.histories_.indices, minlength=len(model.items_))[leading]
    rows = [
        [item, f"{count:,}", "; ".join(map(str, similar["item"]))]
        for item, count in zip(model.items_[leading], users, strict=True)
        for similar in [model.similar_items(item, _LISTED, excluded=excluded)]
    ]
    text, header = "With the items that are most like each.", ["item", "users", "similar items"]
    return Section("The most used items", text, None, header, rows, is_prose=True)
