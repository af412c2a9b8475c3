"""Clusters in plain words, beside the whole table."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from nearkin.inputs.validation import label_column
from nearkin.numerics.arrays import Array, evenly_spaced, squared_norms
from nearkin.tables.encode.column import DATE, TEXT, VECTOR, Column
from nearkin.tables.encode.encoder import TableEncoder
from nearkin.tables.encode.parsed import ParsedTable
from nearkin.tables.frames import as_frame
from nearkin.tables.parse.dates import day_text
from nearkin.tables.parse.labels import Labels
from nearkin.tables.units import plain_scaler

Trait = tuple[float, str]
"""By how much a cluster differs from the table, from 0 to 1, and the words for it."""

_TRAITS, _TYPICAL_ROWS, _WORDS = 3, 3, 5
_NOTABLE = 0.1
_READ_TEXTS = 2000
_LONGEST_VALUE = 50


def describe_clusters(table: Any, labels: Any, encoder: TableEncoder | None = None) -> Any:
    """Say what sets each cluster apart from the whole table, as `nearkin cluster` does.

    Parameters
    ----------
    table : DataFrame (pandas, Polars or Arrow) or array
    labels : array of shape (n,)
    encoder : TableEncoder, optional
        A fitted one, which says what the columns are.

    Returns
    -------
    DataFrame
        For each cluster its `rows` and their `share`, a `description` by up to three columns, and
        the index labels of its most `typical` rows. With free text, also its typical `words`.

    Examples
    --------
    >>> table = pd.DataFrame({"age": [20, 22, 24, 60, 62], "plan": list("aaabb")})
    >>> describe_clusters(table, [0, 0, 0, 1, 1]).loc[1, "description"]
    'age high (61 against 24); plan: b (100% against 40%)'
    """
    frame = as_frame(table)
    parsed = TableEncoder().fit_parse(frame) if encoder is None else encoder.parse(frame)
    return descriptions(parsed, label_column(labels, len(frame)), frame.index)


def descriptions(table: ParsedTable, labels: Array, names: Any) -> Any:
    """`describe_clusters` of parsed rows that go by these `names`."""
    X = table.features()
    X, columns = plain_scaler(X)(X), list(zip(table.columns, table.values, strict=True))
    texts = [values for column, values in columns if column.role == TEXT]
    usual_words = _word_shares(texts, np.arange(len(X)))
    judges = [_traits_of(*pair) for pair in columns if pair[0].role not in (TEXT, VECTOR)]
    rows = {}
    for label, members in pd.Series(labels).groupby(labels).indices.items():
        traits = sorted((max(judge(members)) for judge in judges), key=lambda trait: -trait[0])
        notable = [words for size, words in traits[:_TRAITS] if size >= _NOTABLE]
        central = squared_norms(X[members] - X[members].mean(axis=0)).argsort(kind="stable")
        rows[label] = {
            "rows": len(members),
            "share": len(members) / len(X),
            "description": "; ".join(notable) or "no single column stands out",
            "typical": names[members[central[:_TYPICAL_ROWS]]].tolist(),
        }
        if texts:
            rows[label]["words"] = _telling_words(_word_shares(texts, members), usual_words)
    return pd.DataFrame.from_dict(rows, "index").rename_axis("cluster")


def _traits_of(column: Column, values: Any) -> Callable[[Array], Iterator[Trait]]:
    """Each trait's size is the difference of two shares, so that all columns compare fairly."""
    name = column.name
    if isinstance(values, Labels):
        usual = values.counts() / len(values.codes)

        def of_labels(members: Array) -> Iterator[Trait]:
            own = np.bincount(values.codes[members], minlength=len(usual)) / len(members)
            text = values.texts[best := (own - usual).argmax()][:_LONGEST_VALUE]
            yield _by_share(
                f"{name}: {text}" if text else f"{name} missing", own[best], usual[best]
            )

        return of_labels
    known = np.sort(values[~np.isnan(values)])
    ranks = (known.searchsorted(values) + known.searchsorted(values, "right")) / (
        2 * len(known) or 1
    )
    high, low = ("late", "early") if column.role == DATE else ("high", "low")

    def of_amounts(members: Array) -> Iterator[Trait]:
        filled = members[~np.isnan(values[members])]
        yield _by_share(
            f"{name} missing", 1 - len(filled) / len(members), 1 - len(known) / len(values)
        )
        if len(filled):
            lead = 2 * ranks[filled].mean() - 1  # the share of rows below it, less that above
            middle = np.median if np.median(values[filled]) != np.median(known) else np.mean
            own, whole = _spelled(middle(values[filled]), middle(known), column)
            figures = f"{'mean ' * (middle is np.mean)}{own} against {whole}"
            words = f"{name} {high if lead > 0 else low} ({figures})"
            yield abs(lead) * len(filled) / len(members), words

    return of_amounts


def _by_share(what: str, own: float, usual: float) -> Trait:
    return own - usual, f"{what} ({own:.0%} against {usual:.0%})"


def _spelled(own: float, whole: float, column: Column) -> list[str]:
    """With as many digits as tell them apart."""
    both = float(own), float(whole)
    if column.role == DATE:
        return [day_text(days if abs(own - whole) < 1 else np.floor(days)) for days in both]
    digits = next((n for n in range(3, 12) if f"{own:.{n}g}" != f"{whole:.{n}g}"), 3)
    return [f"{v:.0f}" if 10**digits <= abs(v) < 1e15 else f"{v:.{digits}g}" for v in both]


def _word_shares(texts: list[Labels], rows: Array) -> dict[str, float]:
    """The share of the rows in which each word stands."""
    rows, counts = evenly_spaced(rows, _READ_TEXTS), Counter[str]()
    for row in rows if texts else ():
        whole = " ".join(each.texts[each.codes[row]] for each in texts)
        counts.update(set(re.findall(r"\w\w+", whole.lower())))
    return {word: count / len(rows) for word, count in counts.items()}


def _telling_words(own: dict[str, float], usual: dict[str, float]) -> list[str]:
    """Those that are both common in the cluster, and commoner there than in the table."""
    gains = {w: p * np.log(p / usual.get(w, 1 / _READ_TEXTS)) for w, p in own.items()}
    return sorted((w for w in gains if gains[w] > 0), key=lambda w: (-gains[w], w))[:_WORDS]
