"""Which columns of a table of records are compared, and their cells in one spelling."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.numerics.arrays import Array
from nearkin.runtime.messages import InputError, Parameter, logger, warn
from nearkin.tables.encode.column import DATE, NUMBER, TEXT, VECTOR
from nearkin.tables.encode.ids import counted_id, is_named_as_index, named_id
from nearkin.tables.encode.roles import is_whole, role_of_type
from nearkin.tables.limits import MOST_FIELDS, require_within
from nearkin.tables.names import find_columns, listed, loose
from nearkin.tables.parse.dates import looks_like_dates, read_dates
from nearkin.tables.parse.labels import all_as_text, is_empty, is_gap
from nearkin.tables.parse.numbers import numbers_in

_EXACT_NUMBERS = 2.0**53
_DAYS = 365  # that set dates as far apart as a factor of e sets numbers


class Fields(NamedTuple):
    """Each column as Arrow text; and (n, a) `amounts`, of those that are numbers or dates."""

    texts: list[Any]
    amounts: Array


class Asked(NamedTuple):
    """`RecordMatcher`'s parameters of these names."""

    ids: list[str]
    drop: list[str]
    keep: list[str]


def naming_columns(frame: Any, ids: Sequence[str]) -> tuple[list[str], list[str]]:
    """The columns that only tell the rows apart: the `ids` and any numbering; and other keys.

    Ids often follow the order in which duplicates were gathered, and would give them away. A column
    such as a tax id, in which values repeat, is evidence.
    """
    numberings = [name for name in frame.columns if loose(name) in map(loose, ids)]
    keys: list[str] = []
    for name in frame.columns.difference(numberings, sort=False):
        if role_of_type(frame[name]) == VECTOR:
            continue
        is_filled = ~is_empty(text := field_text(frame[name]))
        if not (n := int(is_filled.sum())) or len(text.filter(pa.array(is_filled)).unique()) < n:
            continue
        values = numbers_in(frame, name).values[is_filled]
        is_count = bool(np.isfinite(values).all()) and is_whole(values)
        is_named, counts = named_id(name, n, n, is_count), is_count and counted_id(name, values, n)
        if counts or is_named:
            (numberings if counts or is_named_as_index(name) else keys).append(name)
    return numberings, keys


def choose_fields(frames: Sequence[Any], asked: Asked) -> dict[str, str]:
    """The role of each column that is compared, in one table or in either of two."""
    by_name = _first_owners(frames, list(chain(*asked)))
    for name in asked.drop:
        by_name.pop(loose(name), None)
    require_within(len(by_name), MOST_FIELDS, "columns to compare")
    idle, roles, skipped = _idle(frames, asked), {}, []
    for key, (frame, name) in by_name.items():
        if key in idle or (role := field_role(frame, name)) == VECTOR:
            skipped.append(name)
        elif not all(
            is_empty(field_text(f[n])).all() for f in frames for n in f if loose(n) == key
        ):
            roles[name] = role
    if not roles:
        raise InputError("No column is left to compare. Name one with ", Parameter("keep"), ".")
    logger.info("Compared: %s.", listed(list(roles)))
    if skipped:
        logger.info("Not compared: %s. %s adds one.", listed(skipped), Parameter("keep"))
    return roles


def _idle(frames: Sequence[Any], asked: Asked) -> set[str]:
    """A key is unique within each of two tables, and links them if either has another id."""
    naming = [naming_columns(frame, asked.ids) for frame in frames]
    idle = {loose(name) for numberings, keys in naming for name in numberings + keys}
    if len(frames) == 2:
        spare = {loose(name) for numberings, keys in naming for name in keys[not numberings :]}
        idle -= spare.intersection(*(map(loose, frame.columns) for frame in frames))
    return idle - set(map(loose, asked.keep))


def _first_owners(frames: Sequence[Any], needed: list[str]) -> dict[str, tuple[Any, str]]:
    """Each column by its loose name, with the first table that has it and its name there."""
    owners: dict[str, tuple[Any, str]] = {}
    for frame in frames:
        for name in frame.columns:
            owners.setdefault(loose(name), (frame, name))
    for name in needed:
        find_columns([name], [own for _, own in owners.values()])
    return owners


def field_role(frame: Any, name: str) -> str:
    if (typed := role_of_type(frame[name])) in (DATE, VECTOR):
        return str(typed)
    text = field_text(frame[name])
    text = text.filter(pa.array(~is_empty(text)))
    if 2 * np.isfinite(numbers_in(frame, name).values).sum() > len(text):
        return NUMBER
    return DATE if 2 * looks_like_dates(text).sum() > len(text) else TEXT


def read_fields(frames: Sequence[Any], roles: dict[str, str]) -> Fields:
    """The records of all tables, one under another. A column is empty in a table that lacks it."""
    _first_owners(frames, list(roles))
    if lone := [n for n in roles if any(loose(n) not in map(loose, f.columns) for f in frames)]:
        warn(
            f"Only one of the tables has {listed(lone)}. If the other has it too, name both alike."
        )
    texts, amounts = [], [np.empty(sum(map(len, frames)))]
    for name, role in roles.items():
        parts = [_read(frame, name, role) for frame in frames]
        texts.append(pa.concat_arrays([text for text, _ in parts]))
        amounts += [np.concatenate([values for _, values in parts])] * (role != TEXT)
    return Fields(texts, np.column_stack(amounts)[:, 1:])


def _read(frame: Any, wanted: str, role: str) -> tuple[Any, Array]:
    """A number or a date is spelled anew, so that it is the same from a sheet as from text."""
    if loose(wanted) not in map(loose, frame.columns):
        return pa.repeat(pa.scalar("", pa.large_string()), len(frame)), np.full(len(frame), np.nan)
    (name,) = find_columns([wanted], frame.columns)
    text = field_text(frame[name])
    if role == TEXT:
        return text, np.empty(0)
    if role == NUMBER:
        values = numbers_in(frame, name).values
        is_read = abs(values) < _EXACT_NUMBERS
        plain, amounts = _number_texts(np.where(is_read, values, 0)), np.arcsinh(values)
    else:
        dates = read_dates(frame[name], frame.attrs.get("date_order"))
        if dates.unclear:
            raise InputError(f"Column {name!r}: ", *dates.doubt(), ".")
        is_read, amounts = np.isfinite(dates.values), dates.values / _DAYS
        moments = pa.array((86400 * np.nan_to_num(dates.values)).round().astype("datetime64[s]"))
        plain = pc.replace_substring_regex(moments.cast(text.type), "^1970-01-01 | 00:00:00$", "")
    return pc.if_else(pa.array(is_read), plain, text), np.where(is_read, amounts, np.nan)


def _number_texts(values: Array) -> Any:
    whole, fractions = (
        pa.array(v).cast(pa.large_string()) for v in (values.astype(np.int64), values)
    )
    return pc.if_else(pa.array(values % 1 == 0), whole, fractions)


def field_text(cells: Any) -> Any:
    """Arrow text, in which a gap is empty."""
    text = all_as_text(cells)
    text = text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text
    return pc.if_else(pa.array(is_gap(text)), "", text)
