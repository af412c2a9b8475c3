"""A file of pairs: two rows and whether they are alike."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nearkin.io.cells import as_labels
from nearkin.io.header import listed, loose
from nearkin.io.tables import read_table
from nearkin.numerics.arrays import Array

_MARKS = dict.fromkeys(
    ("1", "+1", "1.0", "true", "yes", "y", "same", "similar"), True
) | dict.fromkeys(("0", "-1", "0.0", "-1.0", "false", "no", "n", "different", "dissimilar"), False)


def read_pairs(path: Path, ids: Any) -> tuple[Array, Array]:
    """Row numbers and marks. Pairs name rows by id or, if there is none, count them from 1."""
    try:
        return _pairs(read_table(path), ids)
    except ValueError as error:
        raise ValueError(f"In {path}: {error}") from None


def _pairs(table: Any, ids: Any) -> tuple[Array, Array]:
    names = [name for name in table.columns if not name.startswith("Unnamed: ")]
    if len(names) != 3:
        raise ValueError(f"Expected three columns: two rows and their mark. Found {listed(names)}.")
    mark = next((n for n in names if loose(n) in ("similar", "same", "match", "label")), names[2])
    real_ids = [name for name in ids.columns if not name.startswith("Unnamed: ")] or list(
        ids.columns
    )
    if real_ids:
        codes, texts = as_labels(ids[real_ids[0]])
        known, meaning = pd.Index(texts)[codes], f"in the id column {real_ids[0]!r}"
        if known.has_duplicates:
            raise ValueError(f"{known[known.duplicated()][0]!r} stands twice {meaning}. Pass --id.")
    else:
        known = pd.RangeIndex(1, len(ids) + 1).astype(str)
        meaning = f"a row number from 1 to {len(ids)}, as the table has no id column"

    def looked_up(name: str, options: Any, expected: str) -> Array:
        codes, texts = as_labels(table[name])
        places = options.get_indexer([text.lower() for text in texts] if name == mark else texts)[
            codes
        ]
        for place in np.flatnonzero(places < 0)[:1]:
            row, text = table.index[place], texts[codes[place]]
            raise ValueError(f"Row {row}, column {name!r}: {text!r} is not {expected}.")
        return np.asarray(places)

    pairs = np.column_stack([looked_up(name, known, meaning) for name in names if name != mark])
    marks = looked_up(mark, pd.Index(list(_MARKS)), "yes or no, true or false, or 1, 0 or -1")
    return pairs, np.array(list(_MARKS.values()))[marks]
