"""From a table as a file gave it to the columns that a recommender takes."""

from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
import pandas as pd

from nearkin.numerics.arrays import Array
from nearkin.recommend.usage.ids import indices_of
from nearkin.recommend.usage.orders import net_orders
from nearkin.recommend.usage.ratings import top_rating
from nearkin.recommend.usage.times import present, read_moments
from nearkin.runtime.messages import InputError, Parameter, logger
from nearkin.tables.names import find_columns, listed, loose
from nearkin.tables.parse.labels import GAPS, as_labels, look_alikes
from nearkin.tables.parse.numbers import NumberReader
from nearkin.tables.read.header import HEAD_ROWS

FORM = "Each row must hold one user or basket and one item, so a basket takes several rows."

_USUAL_NAMES = {
    "user": ("user", "customer", "client", "member"),
    "item": ("item", "product", "movie", "article", "book", "sku"),
}


@dataclass(frozen=True)
class OrderColumns:
    """The names of a table's columns, by what they hold."""

    user: Any
    item: Any
    weight: Any
    time: Any

    def found_in(self, frame: Any) -> "OrderColumns":
        """The names as the table spells them. A user or item of None is found by its usual name."""
        user, item = (_column(frame, getattr(self, role), role) for role in ("user", "item"))
        others = (name and find_columns([name], frame.columns)[0] for name in astuple(self)[2:])
        found = OrderColumns(user, item, *others)
        names = [name for name in astuple(found) if name is not None]
        for name in (name for name in names if names.count(name) > 1):
            roles = [f"the {role}s" for role, each in vars(found).items() if each == name]
            raise ValueError(f"Column {name!r} cannot hold both {roles[0]} and {roles[1]}.")
        return found

    def typed(self, frame: Any) -> Any:
        """These columns alone: ids as typed, weights as numbers, and times as they are."""
        ids = {self.user: typed_users(frame[self.user]), self.item: typed_ids(frame[self.item])}
        table = pd.DataFrame(ids)
        if self.weight is not None:
            table[self.weight] = NumberReader(frame).strictly([self.weight])[self.weight]
        if self.time is not None:
            table[self.time] = frame[self.time]
        return table


def model_rows(model: Any, table: Any, columns: OrderColumns, date_order: str | None) -> Any:
    """More rows for a fitted model, netted, and with its names and spellings.

    Without their column, a weight is 1 or the top rating, and a time is the model's latest.
    """
    table = net_orders(table, columns.user, columns.item)  # a guest's row need have no time
    rows = pd.DataFrame(index=table.index)
    for role, known in (("user", model.users_), ("item", model.items_)):
        codes, texts = pd.factorize(table[getattr(columns, role)])
        rows[getattr(model, role)] = np.r_[as_fitted(texts, known)[0], [None]][codes]
    if model.weight is not None:
        usual = top_rating(model.dislike_)
        if columns.weight is None:
            logger.info("With no column %r, each row has the weight %g.", model.weight, usual)
        rows[model.weight] = usual if columns.weight is None else table[columns.weight]
    if model.time is not None:
        clock, times = model.occasions_.clock, np.full(len(table), present(model.occasions_.times))
        if columns.time is None:
            logger.info("With no column %r, the rows count as the latest.", model.time)
        else:
            times = read_moments(table, columns.time, date_order or model.date_order, clock)[0]
        rows[model.time] = clock.column(times)
    return net_orders(rows, model.user, model.item, model.weight, model.time)


def as_fitted(texts: Any, known: Any) -> tuple[Array, Array]:
    """Typed ids as a model has them, which from Python may be as numbers, and which it has."""
    texts = np.asarray(texts, object)
    indices = indices_of(pd.Index(texts), known.astype(str))
    return np.where(indices >= 0, np.asarray(known, object)[indices], texts), indices >= 0


def share_of_repeats(table: Any, columns: OrderColumns) -> float:
    """The share of the rows that repeat a pair from another time, where there are times."""
    names = [columns.user, columns.item]
    orders = table if columns.time is None else table.drop_duplicates([*names, columns.time])
    return float(orders.duplicated(names).mean())


def usual_column(frame: Any, role: str) -> str | None:
    """The one column with a name that is usual for users, or for items."""
    for usual in _USUAL_NAMES[role]:
        if matches := [name for name in frame.columns if _is(name, usual)]:
            return str(matches[0]) if len(matches) == 1 else None
    return None


def listed_ids(frame: Any, role: str, asked: str | None, fitted: str, known: Any) -> Any:
    """The ids in a file that lists users or items, with a header or without."""
    if frame.shape[1] > 1:
        return frame[_column(frame, asked or named_like(frame, fitted), role)]
    # In one column a title looks like a header, and the real header then like an id.
    column = frame.iloc[:, 0]
    for index, cell in enumerate(map(str, column.iloc[: min(HEAD_ROWS, len(column) - 1)])):
        if is_among(cell, known):
            break
        if loose(cell) == loose(asked or fitted) or any(_is(cell, n) for n in _USUAL_NAMES[role]):
            return column.iloc[index + 1 :].rename(cell)
    return column


def named_like(frame: Any, name: Any) -> str | None:
    """The column with this name, or the only one that has it but for case and gaps."""
    if name is None or str(name) in frame:
        return None if name is None else str(name)
    matches = [each for each in frame.columns if loose(each) == loose(str(name))]
    return str(matches[0]) if len(matches) == 1 else None


def is_among(cell: Any, known: Any) -> bool:
    return bool(indices_of(pd.Index([str(cell)]), known)[0] >= 0)


def typed_ids(column: Any) -> Any:
    codes, texts = as_labels(column)
    if alike := look_alikes(texts):
        logger.info("In column %r, %r and %r count as different ids.", column.name, *alike[:2])
    return pd.Series(pd.Categorical.from_codes(codes, texts), column.index, name=column.name)


def typed_users(column: Any) -> Any:
    """Among numbers and codes, a word such as NULL or n/a is no user."""
    ids = typed_ids(column)
    texts = ids.cat.categories.astype(str)
    is_gap = texts.str.lower().isin(GAPS)
    is_coded = texts[~is_gap].str.contains(r"\d").sum() > len(texts) / 2
    return ids.cat.remove_categories(texts[is_gap & is_coded])


def _is(name: str, usual: str) -> bool:
    return loose(name).replace(" ", "") in (usual, f"{usual}id")


def _column(frame: Any, asked: str | None, role: str) -> str:
    if asked is not None:
        return find_columns([asked], frame.columns)[0]
    if (name := usual_column(frame, role)) is None:
        question = f"Say which column holds the {role}s with ", Parameter(role)
        raise InputError(*question, f": {listed(list(frame.columns))}. {FORM}")
    return name
