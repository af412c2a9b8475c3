"""Clusters in plain words, beside the whole table."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nearkin.inputs.validation import label_column
from nearkin.numerics.arrays import Array, evenly_spaced, squared_norms
from nearkin.similarity.clusters.outcomes import outcomes
from nearkin.tables.encode.column import DATE, NUMBER, TEXT, VECTOR, Column
from nearkin.tables.encode.encoder import TableEncoder
from nearkin.tables.encode.parsed import ParsedTable
from nearkin.tables.frames import as_frame
from nearkin.tables.names import find_columns, name_list
from nearkin.tables.parse.dates import day_text
from nearkin.tables.parse.labels import Labels
from nearkin.tables.units import plain_scaler


class Trait(NamedTuple):
    """One way in which a cluster differs from the table, by a `size` from 0 to 1.

    `own` and `usual` are shares of the rows or, for amounts, mean ranks from 0 to 1. Traits of
    categories that hold for the very same rows have the same hash `rows`.
    """

    size: float
    column: str
    name: str
    figures: str
    own: float
    usual: float
    rows: int = 0


TOLD_TRAITS = 3
_TYPICAL_ROWS, _WORDS = 3, 5
_NOTABLE = 0.1
_READ_TEXTS = 2000
_LONGEST_VALUE = 50


def describe_clusters(
    table: Any, labels: Any, encoder: TableEncoder | None = None, profile: Sequence[str] = ()
) -> Any:
    """Say what sets each cluster apart from the whole table, as `nearkin cluster` does.

    Parameters
    ----------
    table : DataFrame (pandas, Polars or Arrow) or array
    labels : array of shape (n,)
    encoder : TableEncoder, optional
        A fitted one, which says what the columns are.
    profile : column names
        Outcomes, such as churn or revenue, to show for each cluster. They are in no description.

    Returns
    -------
    DataFrame
        For each cluster its `rows` and their `share`, a `description` by up to three columns, and
        the index labels of its most `typical` rows. With free text, also its typical `words`. Then
        come the `profile` columns: the mean of an amount, or the shares of a category's values.

    Examples
    --------
    >>> table = pd.DataFrame({"age": [20, 22, 24, 60, 62], "plan": list("aaabb")})
    >>> describe_clusters(table, [0, 0, 0, 1, 1]).loc[1, "description"]
    'age high (61 against 24); plan: b (100% against 40%)'
    """
    frame = as_frame(table)
    labels, shown = (
        label_column(labels, len(frame)),
        find_columns(name_list(profile), frame.columns),
    )
    parsed = TableEncoder(drop=shown).fit_parse(frame) if encoder is None else encoder.parse(frame)
    described = descriptions(parsed.without(shown), labels, frame.index)
    return described.join(outcomes(frame[shown]).groupby(labels).mean(), rsuffix=" (profile)")


def notable_traits(table: ParsedTable, labels: Array) -> dict[Any, list[Trait]]:
    """For each cluster, each column's largest difference from the table, from the largest."""
    pairs = zip(table.columns, table.values, strict=True)
    judges = [_traits_of(*pair) for pair in pairs if pair[0].role not in (TEXT, VECTOR)]
    found = {}
    for label, members in pd.Series(labels).groupby(labels).indices.items():
        traits = sorted((max(judge(members)) for judge in judges), key=lambda trait: -trait.size)
        distinct: dict[object, Trait] = {}
        for trait in traits:  # a fact that several columns repeat is told once
            distinct.setdefault(trait.rows or trait.column, trait)
        found[label] = [trait for trait in distinct.values() if trait.size >= _NOTABLE]
    return found


def descriptions(table: ParsedTable, labels: Array, names: Any) -> Any:
    """`describe_clusters` of parsed rows that go by these `names`."""
    X = table.features()
    X, columns = plain_scaler(X)(X), list(zip(table.columns, table.values, strict=True))
    texts = [values for column, values in columns if column.role == TEXT]
    usual_words = _word_shares(texts, np.arange(len(X)))
    traits, rows = notable_traits(table, labels), {}
    for label, members in pd.Series(labels).groupby(labels).indices.items():
        notable = [f"{trait.name} ({trait.figures})" for trait in traits[label][:TOLD_TRAITS]]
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
    if column.role == NUMBER and np.isin(values, (0, 1)).all():
        values = Labels(values.astype(np.intp), ["0", "1"])
    if isinstance(values, Labels):
        usual = values.counts() / len(values.codes)

        def of_labels(members: Array) -> Iterator[Trait]:
            own = np.bincount(values.codes[members], minlength=len(usual)) / len(members)
            text = values.texts[best := (own - usual).argmax()][:_LONGEST_VALUE]
            what = f"{name}: {text}" if text else f"{name} missing"
            rows = hash(np.packbits(values.codes == best).tobytes())
            yield _by_share(name, what, own[best], usual[best])._replace(rows=rows)

        return of_labels
    known = np.sort(values[~np.isnan(values)])
    ranks = (known.searchsorted(values) + known.searchsorted(values, "right")) / (
        2 * len(known) or 1
    )
    high, low = ("late", "early") if column.role == DATE else ("high", "low")

    def of_amounts(members: Array) -> Iterator[Trait]:
        filled = members[~np.isnan(values[members])]
        yield _by_share(
            name, f"{name} missing", 1 - len(filled) / len(members), 1 - len(known) / len(values)
        )
        if len(filled):
            lead = 2 * ranks[filled].mean() - 1  # the share of rows below it, less that above
            middle = np.median if np.median(values[filled]) != np.median(known) else np.mean
            own, whole = _spelled(middle(values[filled]), middle(known), column)
            figures = f"{'mean ' * (middle is np.mean)}{own} against {whole}"
            size, words = (
                abs(lead) * len(filled) / len(members),
                f"{name} {high if lead > 0 else low}",
            )
            yield Trait(size, name, words, figures, (1 + lead) / 2, 0.5)

    return of_amounts


def _by_share(column: str, what: str, own: float, usual: float) -> Trait:
    return Trait(own - usual, column, what, f"{own:.0%} against {usual:.0%}", own, usual)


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
