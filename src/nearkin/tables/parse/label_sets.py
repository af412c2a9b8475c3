"""Cells that list several labels, such as "billing;delivery"."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from nearkin.numerics.arrays import Array
from nearkin.tables.parse.labels import Labels, as_labels, label_of

JOINER, NO_LABELS = ";", "[]"
_LISTS = (list, tuple, set, frozenset, np.ndarray)
_BRACKETED = re.compile(r"\[(.*)\]|\{(.*)\}", re.DOTALL)


def as_label_sets(column: Any) -> Labels:
    """Each cell as its sorted labels with semicolons between them. A gap stays ""."""
    codes, texts = _as_text(column)
    separators = _separators(texts)
    cells = [_pieces(text, separators) for text in texts]
    known = {piece for pieces in cells for piece in pieces}

    def labels_in(piece: str) -> list[str]:
        """Among semicolons, a comma parts labels only if they are all known as such."""
        return parts if known.issuperset(parts := _pieces(piece, ",")) else [piece]

    sets = ({label for piece in pieces for label in labels_in(piece)} for pieces in cells)
    spelled = [
        (JOINER.join(sorted(own)) or NO_LABELS) * bool(t)
        for own, t in zip(sets, texts, strict=True)
    ]
    distinct, merged = np.unique(np.array(spelled, object), return_inverse=True)
    return Labels(merged[codes], distinct.tolist())


def lists_labels(column: Any) -> bool | None:
    """Whether the cells list labels, or None if they may or may not.

    Labels are free to stand alone or in different places. The parts of "Paris, France" are not.
    """
    texts = _as_text(column).texts
    if all(_BRACKETED.fullmatch(text) for text in texts if text) and any(texts):
        is_text = any(map(str.isalpha, "".join(texts)))
        return True if is_text or not isinstance(column.dropna().iloc[0], str) else None
    separators = _separators(texts)
    cells = [_pieces(text, separators) for text in texts]
    places: dict[str, set[int]] = defaultdict(set)
    for pieces in cells:
        for place, piece in enumerate(pieces):
            places[piece].add(place if len(pieces) > 1 else -1)
    listed = Counter(piece for pieces in cells if len(pieces) > 1 for piece in pieces)
    n_free = sum(count for piece, count in listed.items() if len(places[piece]) > 1)
    if 2 * n_free > listed.total():
        return True
    return None if n_free and separators != "," else False


def label_indicators(cells: Any, names: Sequence[str] | None = None) -> Any:
    """From the texts of `as_label_sets`, a DataFrame with a boolean column for each label."""
    codes, texts = pd.factorize(np.asarray(cells, object))
    sets = [set() if text == NO_LABELS else set(text.split(JOINER)) for text in texts]
    columns = pd.Index(sorted(set().union(*sets)) if names is None else names, dtype=object)
    return pd.DataFrame(np.array([columns.isin(each) for each in sets])[codes], columns=columns)


def joined_labels(Y: Array, names: Array) -> Array:
    """Each row of (n, c) indicators as one cell."""
    return np.array([JOINER.join(map(str, names[row > 0])) for row in Y], object)


def _as_text(column: Any) -> Labels:
    """A cell that is a list gets brackets, as it does in a file."""

    def spelled(cell: Any) -> Any:
        return f"[{JOINER.join(map(label_of, cell))}]" if isinstance(cell, _LISTS) else cell

    is_plain = pd.api.types.infer_dtype(column) in ("string", "categorical")
    return as_labels(column if is_plain else column.astype(object).map(spelled))


def _separators(texts: Iterable[str]) -> str:
    """Commas part labels only where nothing else does."""
    return ";|" if any(";" in text or "|" in text for text in texts) else ","


def _pieces(text: str, separators: str) -> list[str]:
    if inside := _BRACKETED.fullmatch(text):
        text = inside[1] or inside[2] or ""
    pieces = (piece.strip().strip("'\"") for piece in re.split(f"[{separators}]", text))
    return [piece for piece in pieces if piece]
