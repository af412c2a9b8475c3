"""`nearkin recommend`."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nearkin.cli.models import SavedModel
from nearkin.cli.notes import note
from nearkin.cli.options import Source
from nearkin.persistence.model_file import save
from nearkin.recommend.recommender import SimilarityRecommender
from nearkin.recommend.usage.ids import indices_of, number_ids
from nearkin.recommend.usage.orders import net_orders
from nearkin.runtime.messages import InputError
from nearkin.runtime.progress import show_progress
from nearkin.tables.names import find_columns, listed, loose
from nearkin.tables.parse.labels import as_labels, look_alikes
from nearkin.tables.parse.numbers import NumberReader
from nearkin.tables.read.delimited import UnevenRows
from nearkin.tables.read.header import HEAD_ROWS
from nearkin.tables.read.source import open_table
from nearkin.tables.read.table import read_table
from nearkin.tables.write import write_csv

_FORM = "Each row must hold one user or basket and one item, so a basket takes several rows."
_USUAL_NAMES = {
    "user": ("user", "customer", "client", "member"),
    "item": ("item", "product", "movie", "article", "book", "sku"),
}


def run(
    source: Source,
    n: int,
    user: str | None,
    item: str | None,
    weight: str | None,
    output: Path | None,
    model_file: Path | None,
) -> None:
    try:
        frame = read_table(source.file, **source.options)
    except UnevenRows as error:
        raise InputError(*error.args, f" {_FORM}") from None
    names = {"user": _column(frame, user, "user"), "item": _column(frame, item, "item")}
    table = pd.DataFrame({name: _ids(frame[name]) for name in names.values()})
    if weight is not None:
        (weight,) = find_columns([weight], frame.columns)
        table[weight] = NumberReader(frame).strictly([weight])[weight]
    if names["user"] == names["item"]:
        raise ValueError(f"Column {names['user']!r} cannot hold both the users and the items.")
    counting = "Each pair counts once." if weight is None else f"Weights: {weight!r}."
    note(f"Users: {names['user']!r}. Items: {names['item']!r}. {counting}")
    table = net_orders(table, names["user"], names["item"], weight)
    with show_progress():
        model = SimilarityRecommender(user=names["user"], item=names["item"], weight=weight).fit(
            table
        )
    if model_file is not None:
        save(model, model_file)
    _write_lists(model, table[names["user"]].unique(), n, output)


def run_saved(path: Path, source: Source, n: int, user: str | None, output: Path | None) -> None:
    """Lists for the users in the file, from the histories that the model was fitted on."""
    saved = SavedModel(path)
    saved.require(isinstance(saved.last, SimilarityRecommender), "recommend")
    model, known = saved.last, saved.last.users_.astype(str)  # from Python, they may be numbers
    with open_table(source.file, **source.options) as table:
        frame = table.whole(
            is_data=lambda cells: len(cells) == 1 and _is_among(cells.iloc[0], known)
        )
    column = _ids(_listed_users(frame, user, str(model.user), known))
    note(f"Users: {column.name!r}.")
    number_ids(column)  # names a row without an id
    texts = column.unique().astype(object)
    indices = indices_of(pd.Index(texts), known)
    users = np.where(indices >= 0, model.users_.astype(object)[indices], texts)
    if (indices < 0).any():
        note(f"Unknown users get popular items: {listed(texts[indices < 0].tolist(), 5)}.")
    _write_lists(model, users, n, output)


def _listed_users(frame: Any, asked: str | None, fitted: str, known: Any) -> Any:
    if frame.shape[1] > 1:
        return frame[_column(frame, asked or (fitted if fitted in frame else None), "user")]
    # In one column a title looks like a header, and the real header then like a user.
    column = frame.iloc[:, 0]
    for index, cell in enumerate(map(str, column.iloc[: min(HEAD_ROWS, len(column) - 1)])):
        if _is_among(cell, known):
            break
        if loose(cell) == loose(asked or fitted) or any(_is(cell, n) for n in _USUAL_NAMES["user"]):
            return column.iloc[index + 1 :].rename(cell)
    return frame[_column(frame, asked or column.name, "user")]


def _write_lists(model: SimilarityRecommender, users: Any, n: int, output: Path | None) -> None:
    """Scores are made of single-precision weights, so more digits would be noise."""
    lists = model.recommend_in_parts(users, n)
    write_csv((part.astype({"score": np.float32}) for part in lists), output)


def _is_among(cell: Any, known: Any) -> bool:
    return bool(indices_of(pd.Index([str(cell)]), known)[0] >= 0)


def _is(name: str, usual: str) -> bool:
    return loose(name).replace(" ", "") in (usual, f"{usual}id")


def _column(frame: Any, asked: str | None, role: str) -> str:
    if asked is not None:
        return find_columns([asked], frame.columns)[0]
    for usual in _USUAL_NAMES[role]:
        matches = [name for name in frame.columns if _is(name, usual)]
        if len(matches) == 1:
            return str(matches[0])
        if matches:
            break
    raise ValueError(
        f"Say which column holds the {role}s with --{role}: {listed(list(frame.columns))}. {_FORM}"
    )


def _ids(column: Any) -> Any:
    """Ids as typed."""
    codes, texts = as_labels(column)
    if alike := look_alikes(texts):
        note(f"In column {column.name!r}, {alike[0]!r} and {alike[1]!r} count as different ids.")
    return pd.Series(pd.Categorical.from_codes(codes, texts), column.index, name=column.name)
