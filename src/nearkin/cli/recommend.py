"""`nearkin recommend`."""

import re
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nearkin.cli.shared.console import print_table
from nearkin.cli.shared.models import SavedModel
from nearkin.cli.shared.notes import note
from nearkin.cli.shared.options import Listing, Source, Usage
from nearkin.persistence.model_file import save
from nearkin.recommend.comparison import Split, compare
from nearkin.recommend.recommender import SimilarityRecommender
from nearkin.recommend.usage.ids import number_ids
from nearkin.recommend.usage.order_files import (
    FORM,
    OrderColumns,
    as_fitted,
    is_among,
    listed_ids,
    model_rows,
    named_like,
    share_of_repeats,
    typed_ids,
    typed_users,
    usual_column,
)
from nearkin.recommend.usage.orders import net_orders
from nearkin.recommend.usage.ratings import names_counts, names_opinions
from nearkin.recommend.usage.times import lacks_days, read_moments
from nearkin.recommend.wording import about_model, about_test, comparison_tables
from nearkin.runtime.messages import InputError, InputWarning
from nearkin.runtime.progress import show_progress
from nearkin.tables.names import listed
from nearkin.tables.read.delimited import UnevenRows
from nearkin.tables.read.source import open_table
from nearkin.tables.read.table import read_table
from nearkin.tables.write import write_csv

_MANY_REPEATS = 0.15
_TIME_NAME = re.compile(r"(?i)date|time|when")


def run(
    source: Source,
    usage: Usage,
    listing: Listing,
    evaluates: bool,
    output: Path | None,
    model_file: Path | None,
    report: Path | None,
) -> None:
    try:
        frame = read_table(source.file, **source.options)
    except UnevenRows as error:
        raise InputError(*error.args, f" {FORM}") from None
    columns = OrderColumns(usage.user, usage.item, usage.weight, usage.time).found_in(frame)
    if usage.dislike is not None and columns.weight is None:
        raise ValueError("--dislike needs ratings. Name their column with --weight.")
    _tell(columns)
    table = columns.typed(frame)
    orders = net_orders(table, **vars(columns), date_order=source.date_order)
    _suggest(frame, orders, columns, usage.repeats)
    excluded = _excluded(listing, columns.item, pd.Index(table[columns.item].cat.categories))
    dislike = "auto" if usage.dislike is None else usage.dislike
    model = SimilarityRecommender(
        **vars(columns), dislike=dislike, date_order=source.date_order, repeats=usage.repeats
    )
    if evaluates or report:
        scores, tested = _evaluate(model, table, columns, listing.n)
    if evaluates and not (output or model_file or report):
        _print_scores(scores, tested)
        return
    with show_progress():
        model.fit(orders)
    note(about_model(model))
    if model_file is not None:
        save(model, model_file)
    if report is not None:
        from nearkin.report.page import write_page
        from nearkin.report.recommender_report import recommender_sections

        sections = recommender_sections(model, scores, tested, excluded)
        write_page(report, f"Recommendations from {source.name}", about_model(model), sections)
    if output or not evaluates:
        _write_lists(model, orders[columns.user].unique(), listing, excluded, output)
    if evaluates:  # last, in case a pipe is closed
        _print_scores(scores, tested)


def run_saved(
    path: Path,
    source: Source,
    usage: Usage,
    listing: Listing,
    output: Path | None,
    model_file: Path | None,
) -> None:
    """Lists for the users in the file. If it has items too, its rows join the histories."""
    saved = SavedModel(path)
    saved.require(isinstance(saved.last, SimilarityRecommender), "recommend")
    model, known = saved.last, saved.last.users_.astype(str)  # from Python, they may be numbers
    items = model.items_.astype(str)
    frame = _read_list(
        source.file, known.union(items) if listing.similar else known, **source.options
    )
    adds_rows = usage.weight or usage.time or model_file or _has_usage(frame, model)
    has_users = usage.user or named_like(frame, model.user) or usual_column(frame, "user")
    if listing.similar and not (has_users or adds_rows):
        asked = typed_ids(listed_ids(frame, "item", usage.item, str(model.item), items))
        _write_similar(model, asked, listing, items, output)
        return
    column = typed_ids(listed_ids(frame, "user", usage.user, str(model.user), known))
    item = usage.item or named_like(frame, model.item) or usual_column(frame, "item")
    if item is not None and frame.shape[1] > 1:
        column = _update(model, frame, replace(usage, user=column.name, item=item), source)
        if model_file is None:
            note("The model's file stays as it was. To keep the new rows, add --save.")
    elif usage.item or adds_rows:
        raise ValueError(
            f"{source.name} has no column of items, so there are no rows to add. Name it with "
            "--item, or give the users alone."
        )
    else:
        unread = " No rows are added, unless --item names their items." * (frame.shape[1] > 1)
        note(f"Users: {column.name!r}.{unread}")
    number_ids(column)  # names a row without an id
    users, is_known = as_fitted(column.unique(), model.users_)
    if not (is_known.all() or listing.similar or listing.similar_to):
        note(f"Unknown users get popular items: {listed(users[~is_known].tolist(), 5)}.")
    with _saving_last(saved.whole, model_file):
        _write_lists(model, users, listing, _excluded(listing, str(model.item), items), output)


def _write_similar(
    model: SimilarityRecommender, asked: Any, listing: Listing, items: Any, output: Path | None
) -> None:
    """For a column of items, besides any that the listing names."""
    number_ids(asked)  # names a row without an id
    note(f"Items: {asked.name!r}.")
    listing = replace(listing, similar_to=[*(listing.similar_to or ()), *asked.unique()])
    _write_lists(model, None, listing, _excluded(listing, str(model.item), items), output)


@contextmanager
def _saving_last(model: Any, path: Path | None) -> Iterator[None]:
    """A failed command will be run again, and would add its rows twice. `| head` is no failure."""
    try:
        yield
    except BrokenPipeError:
        if path is not None:
            save(model, path)
        raise
    if path is not None:
        save(model, path)


def _has_usage(frame: Any, model: SimilarityRecommender) -> bool:
    return any(named_like(frame, name) for name in (model.weight, model.time))


def _update(model: SimilarityRecommender, frame: Any, usage: Usage, source: Source) -> Any:
    """Add the rows that have an item, and return the users of all."""
    for role in ("weight", "time"):
        if getattr(usage, role) and getattr(model, role) is None:
            raise ValueError(f"The model was fitted without --{role}, so it cannot take one now.")
    weight = usage.weight or named_like(frame, model.weight)
    time = usage.time or named_like(frame, model.time)
    columns = OrderColumns(usage.user, usage.item, weight, time).found_in(frame)
    _tell(columns)
    users, items = typed_users(frame[columns.user]), typed_ids(frame[columns.item])
    rows, before = frame[items.notna() & (items != "")], model.histories_.shape
    if len(rows):
        rows = model_rows(model, columns.typed(rows), columns, source.date_order)
    if len(rows):
        with show_progress():
            model.partial_fit(rows)
    news = np.subtract(model.histories_.shape, before)
    note(f"Rows added: {len(rows):,}. New users: {news[0]:,}. New items: {news[1]:,}.")
    return users[users.notna() & (users != "")]


def _evaluate(
    model: SimilarityRecommender, table: Any, columns: OrderColumns, n: int
) -> tuple[Any, str]:
    """Each side is netted on its own, so that no later return reaches the fit."""
    with warnings.catch_warnings(action="ignore", category=InputWarning):  # given for the whole
        table = net_orders(table, columns.user, columns.item)
        if columns.time is not None:  # one side alone may not tell days from months
            times, clock = read_moments(table, columns.time, model.date_order)
            table = table.assign(**{columns.time: clock.column(times)})
        split = Split.for_model(model, table)
        train, test = (
            net_orders(rows, **vars(columns), date_order=model.date_order)
            for rows in (split.train, split.test)
        )
    with show_progress():
        return compare(model, train, n, test), about_test(split, n)


def _print_scores(scores: Any, tested: str) -> None:
    print(textwrap.fill(tested, 79))
    for header, rows in comparison_tables(scores):
        print()
        print_table(header, rows)


def _tell(columns: OrderColumns) -> None:
    names = (f"{role.title()}s: {name!r}." for role, name in vars(columns).items() if name)
    note(" ".join(names))


def _suggest(frame: Any, orders: Any, columns: OrderColumns, repeats: bool) -> None:
    if not repeats and (share := share_of_repeats(orders, columns)) >= _MANY_REPEATS:
        note(
            f"{share:.0%} of the rows repeat an item that their user had before. "
            "Lists leave such items out, unless you add --repeats."
        )
    others = [name for name in frame.columns if name not in vars(columns).values()]
    weights = (name for name in others if names_opinions(name) or names_counts(name))
    if columns.weight is None and (name := next(weights, None)):
        note(
            f"{name!r} is not used, so every row counts the same. To use it, name it with --weight."
        )
    times = (name for name in others if _TIME_NAME.search(name) and not lacks_days(frame[name]))
    if columns.time is None and (name := next(times, None)):
        note(f"If {name!r} says when, name it with --time, and recent rows will count for more.")


def _read_list(file: Path, known: Any, **options: Any) -> Any:
    with open_table(file, **options) as table:
        return table.whole(is_data=lambda cells: len(cells) == 1 and is_among(cells.iloc[0], known))


def _excluded(listing: Listing, item: str, known: Any) -> list[str]:
    items = list(listing.exclude or ())
    if listing.exclude_file is not None:
        frame = _read_list(listing.exclude_file, known)
        items += typed_ids(listed_ids(frame, "item", None, item, known)).dropna().tolist()
    ids, is_known = as_fitted(items, known)
    if unknown := ids[~is_known].tolist():
        note(f"These excluded items are not in the data: {listed(unknown, 5)}.")
    return items


def _write_lists(
    model: SimilarityRecommender,
    users: Any,
    listing: Listing,
    excluded: list[str],
    output: Path | None,
) -> None:
    """Scores are made of single-precision weights, so more digits would be noise."""
    barred = as_fitted(excluded, model.items_)[0]
    lists: Any
    if listing.similar or listing.similar_to:
        items = list(as_fitted(listing.similar_to, model.items_)[0]) if listing.similar_to else None
        lists = [model.similar_items(items, listing.n, excluded=barred)]
    else:
        lists = model.recommend_in_parts(users, listing.n, excluded=barred, why=listing.why)
    write_csv((part.astype({"score": np.float32}) for part in lists), output)
